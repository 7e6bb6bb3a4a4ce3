from numpy import bitwise_or, uint32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import uncounted
from segmill.kernels.cpu.lines import LINE, widen_line
from segmill.kernels.cpu.pixels import fade

STRETCH = 2048  # pixels, which stay in the first cache between the two passes


@uncounted
def premultiply(atlas: Host, entries: Host, colour: Host, alpha: Host) -> None:
    for entry in entries:
        for start in range(0, entry.pixels, STRETCH):
            out = atlas[entry.address + start : entry.address + min(start + STRETCH, entry.pixels)]
            rgb, cover = colour[3 * (entry.source + start) :], alpha[entry.source + start :]
            whole = len(out) - len(out) % LINE
            for i in range(0, whole, LINE):
                widen_line(rgb, 3 * i, out, i)
            for i in range(whole, len(out)):
                out[i] = rgb[3 * i] | rgb[3 * i + 1] << 8 | rgb[3 * i + 2] << 16
            for i in range(len(out)):
                out[i] = fade(bitwise_or(out[i], uint32(0xFF000000)), uint32(cover[i]))

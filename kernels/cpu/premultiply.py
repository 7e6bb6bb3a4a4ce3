from numpy import bitwise_or, uint32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import uncounted
from segmill.kernels.cpu.pixels import fade, widen

STRETCH = 2048  # pixels, which stay in the first cache between the two passes


@uncounted
def premultiply(atlas: Host, entries: Host, colour: Host, alpha: Host) -> None:
    for entry in entries:
        for start in range(0, entry.pixels, STRETCH):
            out = atlas[entry.address + start : entry.address + min(start + STRETCH, entry.pixels)]
            rgb, cover = colour[3 * (entry.source + start) :], alpha[entry.source + start :]
            widen(rgb, out)
            for i in range(len(out)):
                out[i] = fade(bitwise_or(out[i], uint32(0xFF000000)), uint32(cover[i]))

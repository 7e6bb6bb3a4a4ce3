from numpy import uint32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled
from segmill.kernels.cpu.pixels import fade


@compiled
def premultiply(atlas: Host, entries: Host, colour: Host, alpha: Host) -> None:
    for entry in entries:
        out = atlas[entry.address : entry.address + entry.pixels]
        rgb = colour[3 * entry.colour : 3 * (entry.colour + entry.pixels)]
        for i in range(len(out)):
            out[i] = uint32(rgb[3 * i]) | uint32(rgb[3 * i + 1]) << 8 | uint32(rgb[3 * i + 2]) << 16 | 0xFF000000
        if entry.alpha >= 0:
            cover = alpha[entry.alpha : entry.alpha + entry.pixels]
            for i in range(len(out)):
                out[i] = fade(out[i], uint32(cover[i]))

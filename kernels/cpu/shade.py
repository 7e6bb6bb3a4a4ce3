from numpy import int32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled


@compiled
def shade(images: Host, owners: Host, rows: Host, columns: Host, tints: Host, out: Host) -> None:
    for b in range(len(images)):
        first, second, tint = columns[b, 0], columns[b, 1], (tints[b, 0], tints[b, 1], tints[b, 2])
        for y in range(images.shape[1]):
            source, target, ids, near, far = images[b, y], out[b, y], owners[b, y], rows[b, 0, y], rows[b, 1, y]
            for x in range(len(ids)):
                gain, owned = int32(int32(near * first[x] + far * second[x]) >> 8), ids[x] != 0
                for c in range(3):
                    factor = int32(gain * (tint[c] if owned else int32(256)))
                    target[3 * x + c] = min(int32(int32(source[3 * x + c] * factor + 32768) >> 16), int32(255))

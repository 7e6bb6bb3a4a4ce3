"""One row of a layer's box, resampled from its level.

Only fetching pixels from here and there has to be done one at a time. So that is a loop of its own, which copies them
side by side, and the arithmetic before and after it is on vectors. A row function returns the range of columns that it
wrote; the others are transparent.
"""

from typing import Any

from numpy import add, bitwise_and, int32, minimum, multiply, right_shift, subtract, uint32, uint64

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import inlined, uncounted
from segmill.kernels.cpu.lines import LINE, copy_pair, is_clear, prefetch
from segmill.kernels.cpu.pixels import HALVES, high_bytes, join, low_bytes
from segmill.kernels.records import MAX_SIDE, ONE

MARGIN = 2  # transparent pixels on each side of a filtered row, for the taps that fall outside the level
PIECE = 128  # columns at a time. Tables at fixed distances in one array are known not to overlap, and so vectorise
GATHERED = MAX_SIDE + 2 * MARGIN + LINE  # where the tables start in the scratch array
SCRATCH = GATHERED + 21 * PIECE


@inlined
def _upto(rest: Any, sharpness: Any) -> Any:
    return minimum(int32(256), right_shift(add(multiply(rest, sharpness), int32(ONE // 2)), int32(16)))


@inlined
def _taps(position: Any, sharpness: Any) -> tuple[Any, Any, Any, Any]:
    """The first of the three pixels under a square that starts at `position`, and their shares of it out of 256."""
    rest = subtract(int32(ONE), bitwise_and(position, int32(ONE - 1)))
    first, both = _upto(rest, sharpness), _upto(add(rest, int32(ONE)), sharpness)
    return (
        right_shift(position, int32(16)),
        uint32(first),
        uint32(subtract(both, first)),
        uint32(subtract(int32(256), both)),
    )


@inlined
def _clip(index: Any, weight: Any, size: Any) -> tuple[Any, Any]:
    """A tap outside the level reads its first pixel, and has no weight."""
    inside = uint32(index) < uint32(size)
    return uint32(index) if inside else uint32(0), weight if inside else uint32(0)


@inlined
def _inside(start: int, step: int, low: int, high: int, count: int) -> tuple[int, int]:
    """The range of i, within range(count), for which low <= start + i * step < high."""
    if step == 0:
        return 0, count if low <= start < high else 0
    near, far = (low - start, high - 1 - start) if step > 0 else (start - high + 1, start - low)
    return max(0, -(-near // abs(step))), min(count, far // abs(step) + 1)


@inlined
def _sum(p: Any, q: Any, r: Any, a: Any, b: Any, c: Any) -> Any:
    return add(add(multiply(p, a), multiply(q, b)), add(multiply(r, c), HALVES))


@inlined
def _weigh(p: Any, q: Any, r: Any, a: Any, b: Any, c: Any) -> Any:
    even = _sum(low_bytes(p), low_bytes(q), low_bytes(r), a, b, c)
    return join(even, _sum(high_bytes(p), high_bytes(q), high_bytes(r), a, b, c))


@inlined
def _clear(first: Host, second: Host, third: Host, start: int) -> bool:
    return bool(is_clear(first, start) & is_clear(second, start) & is_clear(third, start))


@uncounted
def column_taps(layer: Any, table: Host) -> None:
    """Fill the [4,N] table with the taps of an upright layer's columns, which are the same in every row."""
    for i in range(layer.right - layer.left):
        first, table[1, i], table[2, i], table[3, i] = _taps(int32(layer.u + i * layer.ux), int32(layer.sharpness))
        table[0, i] = first + MARGIN


@uncounted
def upright_row(atlas: Host, layer: Any, j: int, table: Host, scratch: Host, out: Host) -> tuple[int, int]:
    """Without rotation the filter is separable: three whole rows are weighed at once, then three columns."""
    level, width, height, v = atlas[layer.address :], layer.width, layer.height, layer.v + j * layer.vy
    y, a, b, c = _taps(int32(v), int32(layer.sharpness))
    (y0, a), (y1, b), (y2, c) = _clip(y, a, height), _clip(y + 1, b, height), _clip(y + 2, c, height)
    first, second, third = level[y0 * width :], level[y1 * width :], level[y2 * width :]
    for x in range((((v + layer.vy) >> 16) + 3) * width, (((v + 2 * layer.vy) >> 16) + 3) * width, LINE):
        prefetch(level, x)
    low, high = 0, width
    while high - low >= LINE and _clear(first, second, third, low):
        low += LINE
    while high - low >= LINE and _clear(first, second, third, high - LINE):
        high -= LINE
    if low == high:
        return 0, 0

    first, second, third, filtered = first[low:], second[low:], third[low:], scratch[MARGIN + low :]
    for x in range(high - low):
        filtered[x] = _weigh(first[x], second[x], third[x], a, b, c)
    for x in range(MARGIN):
        scratch[low + x] = scratch[MARGIN + high + x] = 0

    # The columns whose first tap is from low - 2 to high - 1. Their others fall in the margins.
    start, stop = _inside(layer.u, layer.ux, (low - 2) * ONE, high * ONE, len(out))
    t = scratch[GATHERED:]
    for left in range(start, stop, PIECE):
        piece, at, d, e, f = (
            out[left : min(left + PIECE, stop)],
            table[0, left:],
            table[1, left:],
            table[2, left:],
            table[3, left:],
        )
        for i in range(len(piece)):
            tap = uint64(at[i])
            copy_pair(scratch, tap, t, PIECE + 2 * i)
            t[i] = scratch[tap + uint64(2)]
        for i in range(len(piece)):
            piece[i] = _weigh(t[PIECE + 2 * i], t[PIECE + 2 * i + 1], t[i], d[i], e[i], f[i])
    return start, max(start, stop)


@uncounted
def rotated_row(atlas: Host, layer: Any, j: int, scratch: Host, out: Host) -> tuple[int, int]:
    level, width, height, sharpness = atlas[layer.address :], layer.width, layer.height, int32(layer.sharpness)
    u, v, ux, vx = layer.u + j * layer.uy, layer.v + j * layer.vy, layer.ux, layer.vx
    across, down = _inside(u, ux, -2 * ONE, width * ONE, len(out)), _inside(v, vx, -2 * ONE, height * ONE, len(out))
    start, stop = max(across[0], down[0]), min(across[1], down[1])
    for i in range(start, stop, 2):  # what the fourth row from here will read
        prefetch(level, ((v + 4 * layer.vy + i * vx >> 16) + 1) * width + (u + 4 * layer.uy + i * ux >> 16) + 1)

    # Tables: three columns, three rows' offsets, their six weights, and the nine pixels.
    t = scratch[GATHERED:]
    for left in range(start, stop, PIECE):
        piece = out[left : min(left + PIECE, stop)]
        for i in range(len(piece)):
            x, d, e, f = _taps(int32(u + (left + i) * ux), sharpness)
            y, a, b, c = _taps(int32(v + (left + i) * vx), sharpness)
            _note_tap(t, 0, i, x, d, width, 1)
            _note_tap(t, 1, i, x + 1, e, width, 1)
            _note_tap(t, 2, i, x + 2, f, width, 1)
            _note_tap(t, 3, i, y, a, height, width)
            _note_tap(t, 4, i, y + 1, b, height, width)
            _note_tap(t, 5, i, y + 2, c, height, width)
        for i in range(len(piece)):
            rows = uint64(t[3 * PIECE + i]), uint64(t[4 * PIECE + i]), uint64(t[5 * PIECE + i])
            for n in range(3):
                column, at = uint64(t[uint64(n * PIECE + i)]), uint64((12 + 3 * n) * PIECE + i)
                t[at] = level[rows[0] + column]
                t[at + uint64(PIECE)] = level[rows[1] + column]
                t[at + uint64(2 * PIECE)] = level[rows[2] + column]
        for i in range(len(piece)):
            d, e, f = t[6 * PIECE + i], t[7 * PIECE + i], t[8 * PIECE + i]
            piece[i] = _weigh(_column(t, 12, i), _column(t, 15, i), _column(t, 18, i), d, e, f)
    return start, max(start, stop)


@inlined
def _column(t: Host, first: int, i: int) -> Any:
    p, q, r = t[first * PIECE + i], t[(first + 1) * PIECE + i], t[(first + 2) * PIECE + i]
    return _weigh(p, q, r, t[9 * PIECE + i], t[10 * PIECE + i], t[11 * PIECE + i])


@inlined
def _note_tap(t: Host, n: int, i: int, index: Any, weight: Any, size: int, stride: int) -> None:
    inside, t[(6 + n) * PIECE + i] = _clip(index, weight, size)
    t[n * PIECE + i] = multiply(inside, uint32(stride))

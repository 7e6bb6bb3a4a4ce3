"""One row of a layer's box, resampled from its level.

A filtered pixel is held in a uint64 with 16 bits a channel, so that one multiplication weighs all four.
"""

from typing import Any

from numpy import add, multiply, uint32, uint64

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import inlined, uncounted
from segmill.kernels.cpu.lines import LINE, is_clear, prefetch
from segmill.kernels.cpu.pixels import HALVES, high_bytes, join, low_bytes
from segmill.kernels.records import ONE

LANES, LANE_HALVES = uint64(0x00FF00FF00FF00FF), uint64(0x0080008000800080)
MARGIN = 2  # transparent pixels on each side of a filtered row, for the taps that fall outside the level


@inlined
def taps(position: int, sharpness: int) -> tuple[int, int, int, int]:
    """The first of the three pixels under a square that starts at `position`, and their shares of it out of 256."""
    part = position & (ONE - 1)
    first = min(256, ((ONE - part) * sharpness + ONE // 2) >> 16)
    both = min(256, ((2 * ONE - part) * sharpness + ONE // 2) >> 16)
    return position >> 16, first, both - first, 256 - both


@inlined
def _clipped_taps(position: int, sharpness: int, size: int) -> tuple[Any, Any, Any, Any, Any, Any]:
    """Three indices inside the level, then their weights: 0 for a tap that lay outside."""
    i, a, b, c = taps(position, sharpness)
    last = size - 1
    return (
        uint64(min(max(i, 0), last)),
        uint64(min(max(i + 1, 0), last)),
        uint64(min(max(i + 2, 0), last)),
        uint32(a if 0 <= i <= last else 0),
        uint32(b if 0 <= i + 1 <= last else 0),
        uint32(c if 0 <= i + 2 <= last else 0),
    )


@uncounted
def _weigh(p: Any, q: Any, r: Any, a: Any, b: Any, c: Any) -> Any:
    return high_bytes(add(add(multiply(p, a), multiply(q, b)), add(multiply(r, c), HALVES)))


@uncounted
def _weigh_rows(p: Any, q: Any, r: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    even = _weigh(low_bytes(p), low_bytes(q), low_bytes(r), a, b, c)
    return even, _weigh(high_bytes(p), high_bytes(q), high_bytes(r), a, b, c)


@uncounted
def narrow(halves: Host, i: int) -> Any:
    """Pixel i of a row of weighted sums, seen as uint32."""
    return join(add(halves[2 * i], HALVES), add(halves[2 * i + 1], HALVES))


@uncounted
def column_taps(layer: Any, table: Host) -> None:
    """Fill four entries of the table with the taps of an upright layer's column i, which are the same in every row."""
    for i in range(layer.right - layer.left):
        first, a, b, c = taps(layer.u + i * layer.ux, layer.sharpness)
        table[4 * i], table[4 * i + 1], table[4 * i + 2], table[4 * i + 3] = first + MARGIN, a, b, c


@inlined
def _clear(first: Host, second: Host, third: Host, start: int) -> bool:
    return bool(is_clear(first, start) & is_clear(second, start) & is_clear(third, start))


@uncounted
def upright_row(atlas: Host, layer: Any, j: int, table: Host, filtered: Host, out: Host) -> tuple[int, int]:
    """Without rotation the filter is separable: three whole rows are weighed at once, then three columns.

    Only the columns from the first to the second number returned are written. The others are transparent.
    """
    width, v = layer.width, layer.v + j * layer.vy
    i0, i1, i2, a, b, c = _clipped_taps(v, layer.sharpness, layer.height)
    first, second, third = (
        atlas[layer.address + int(i0) * width :],
        atlas[layer.address + int(i1) * width :],
        atlas[layer.address + int(i2) * width :],
    )
    for x in range((((v + layer.vy) >> 16) + 3) * width, (((v + 2 * layer.vy) >> 16) + 3) * width, LINE):
        prefetch(atlas, layer.address + x)
    low, high = 0, width
    while high - low >= LINE and _clear(first, second, third, low):
        low += LINE
    while high - low >= LINE and _clear(first, second, third, high - LINE):
        high -= LINE
    if low == high:
        return 0, 0

    first, second, third, inner = first[low:], second[low:], third[low:], filtered[MARGIN + low :].view(uint32)
    for x in range(high - low):
        inner[2 * x], inner[2 * x + 1] = _weigh_rows(first[x], second[x], third[x], a, b, c)
    for x in range(MARGIN):
        filtered[low + x] = filtered[MARGIN + high + x] = 0

    # The columns whose first tap is from low - 2 to high - 1. Their others fall in the margins.
    start, stop = _inside(layer.u, layer.ux, (low - 2) * ONE, high * ONE, len(out))
    taps, totals = table[4 * start :], out[start:stop]
    if layer.sharpness == 256:
        for i in range(stop - start):
            at = uint64(taps[4 * i])
            totals[i] = filtered[at] * taps[4 * i + 1] + filtered[at + uint64(1)] * taps[4 * i + 2]
    else:
        for i in range(stop - start):
            at = uint64(taps[4 * i])
            totals[i] = (
                filtered[at] * taps[4 * i + 1]
                + filtered[at + uint64(1)] * taps[4 * i + 2]
                + filtered[at + uint64(2)] * taps[4 * i + 3]
            )
    return start, max(start, stop)


@inlined
def _column(p: Any, q: Any, r: Any, a: Any, b: Any, c: Any) -> Any:
    """What `_weigh_rows` gives, in one uint64."""
    p, q, r = (p | p << uint64(24)) & LANES, (q | q << uint64(24)) & LANES, (r | r << uint64(24)) & LANES
    return (p * uint64(a) + q * uint64(b) + r * uint64(c) + LANE_HALVES) >> uint64(8) & LANES


@uncounted
def _inside(start: int, step: int, low: int, high: int, count: int) -> tuple[int, int]:
    """The range of i, within range(count), for which low <= start + i * step < high."""
    if step == 0:
        return 0, count if low <= start < high else 0
    near, far = (low - start, high - 1 - start) if step > 0 else (start - high + 1, start - low)
    return max(0, -(-near // abs(step))), min(count, far // abs(step) + 1)


@uncounted
def rotated_row(atlas: Host, layer: Any, j: int, out: Host) -> tuple[int, int]:
    level, width, height, sharpness = atlas[layer.address :], layer.width, layer.height, layer.sharpness
    u, v, ux, vx = layer.u + j * layer.uy, layer.v + j * layer.vy, layer.ux, layer.vx
    across, down = _inside(u, ux, -2 * ONE, width * ONE, len(out)), _inside(v, vx, -2 * ONE, height * ONE, len(out))
    start, stop = max(across[0], down[0]), min(across[1], down[1])
    later = (v + 4 * layer.vy) >> 16, (u + 4 * layer.uy) >> 16  # where the row after the next three will read
    for i in range(start, stop, 2):
        prefetch(level, (later[0] + (i * vx >> 16) + 1) * width + later[1] + (i * ux >> 16) + 1)
    for i in range(start, stop):
        (x, d, e, f), (y, a, b, c) = taps(u + i * ux, sharpness), taps(v + i * vx, sharpness)
        if 0 <= x < width - 2 and 0 <= y < height - 2:
            x0, x1, x2, y0, y1, y2 = uint64(x), uint64(x + 1), uint64(x + 2), uint64(y), uint64(y + 1), uint64(y + 2)
        else:
            x0, x1, x2, d, e, f = _clipped_taps(u + i * ux, sharpness, width)
            y0, y1, y2, a, b, c = _clipped_taps(v + i * vx, sharpness, height)
        y0, y1, y2 = y0 * uint64(width), y1 * uint64(width), y2 * uint64(width)
        total = _column(level[y0 + x0], level[y1 + x0], level[y2 + x0], a, b, c) * uint64(d)
        total += _column(level[y0 + x1], level[y1 + x1], level[y2 + x1], a, b, c) * uint64(e)
        if sharpness < 256:
            total += _column(level[y0 + x2], level[y1 + x2], level[y2 + x2], a, b, c) * uint64(f)
        out[uint64(i)] = total
    return start, max(start, stop)

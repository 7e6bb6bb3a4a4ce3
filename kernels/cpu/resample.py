"""One row of a layer's box, resampled from its level.

A filtered pixel is held in a uint64 with 16 bits a channel, so that one multiplication weighs all four.
"""

from typing import Any

from numpy import uint32, uint64

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled
from segmill.kernels.cpu.pixels import HALVES, PAIR
from segmill.kernels.records import ONE

MARGIN = 3  # transparent pixels on each side of a filtered row, for the taps that fall outside the level


@compiled
def taps(position: int, sharpness: int) -> tuple[int, int, int, int]:
    """The first of the three pixels under a square that starts at `position`, and their shares of it out of 256."""
    part = position & (ONE - 1)
    first = min(256, ((ONE - part) * sharpness + ONE // 2) >> 16)
    both = min(256, ((2 * ONE - part) * sharpness + ONE // 2) >> 16)
    return position >> 16, first, both - first, 256 - both


@compiled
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


@compiled
def _weigh_rows(p: Any, q: Any, r: Any, a: Any, b: Any, c: Any) -> Any:
    eight = uint32(8)
    even = uint32((p & PAIR) * a + (q & PAIR) * b + (r & PAIR) * c + HALVES)
    odd = uint32((p >> eight & PAIR) * a + (q >> eight & PAIR) * b + (r >> eight & PAIR) * c + HALVES)
    return uint64(even >> eight & PAIR) | uint64(odd >> eight & PAIR) << uint64(32)


@compiled
def narrow(total: Any) -> Any:
    """The pixel for a weighted sum of three filtered columns."""
    even = uint32(uint32(total) + HALVES) >> uint32(8) & PAIR
    odd = uint32(uint32(total >> uint64(32)) + HALVES) >> uint32(8) & PAIR
    return uint32(even | odd << uint32(8))


@compiled
def column_taps(layer: Any, table: Host) -> None:
    """Fill table[i] with the taps of an upright layer's column i, which are the same in every row."""
    for i in range(layer.right - layer.left):
        first, a, b, c = taps(layer.u + i * layer.ux, layer.sharpness)
        table[i, 0] = min(max(first, -MARGIN), layer.width) + MARGIN
        table[i, 1], table[i, 2], table[i, 3] = a, b, c


@compiled
def upright_row(atlas: Host, layer: Any, j: int, table: Host, filtered: Host, out: Host) -> None:
    """Without rotation the filter is separable: three whole rows are weighed at once, then three columns."""
    width = layer.width
    i0, i1, i2, a, b, c = _clipped_taps(layer.v + j * layer.vy, layer.sharpness, layer.height)
    first, second, third = (
        atlas[layer.address + int(i0) * width :],
        atlas[layer.address + int(i1) * width :],
        atlas[layer.address + int(i2) * width :],
    )
    inner = filtered[MARGIN:]
    for x in range(width):
        inner[x] = _weigh_rows(first[x], second[x], third[x], a, b, c)
    for x in range(MARGIN):
        inner[width + x] = 0
    flat = table.reshape(-1)
    for i in range(len(out)):
        at = uint64(flat[4 * i])
        out[i] = (
            filtered[at] * flat[4 * i + 1]
            + filtered[at + uint64(1)] * flat[4 * i + 2]
            + filtered[at + uint64(2)] * flat[4 * i + 3]
        )


@compiled
def rotated_row(atlas: Host, layer: Any, j: int, out: Host) -> None:
    level = atlas[layer.address :]
    width, height, sharpness = layer.width, layer.height, layer.sharpness
    u, v, ux, vx = layer.u + j * layer.uy, layer.v + j * layer.vy, layer.ux, layer.vx
    for i in range(len(out)):
        across, down = u + i * ux, v + i * vx
        if not (-2 * ONE <= across < width * ONE and -2 * ONE <= down < height * ONE):
            out[i] = 0
            continue
        x0, x1, x2, d, e, f = _clipped_taps(across, sharpness, width)
        y0, y1, y2, a, b, c = _clipped_taps(down, sharpness, height)
        y0, y1, y2 = y0 * uint64(width), y1 * uint64(width), y2 * uint64(width)
        out[i] = (
            _weigh_rows(level[y0 + x0], level[y1 + x0], level[y2 + x0], a, b, c) * d
            + _weigh_rows(level[y0 + x1], level[y1 + x1], level[y2 + x1], a, b, c) * e
            + _weigh_rows(level[y0 + x2], level[y1 + x2], level[y2 + x2], a, b, c) * f
        )

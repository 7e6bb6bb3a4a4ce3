"""From JPEG data to planes of samples.

Blocks queue up, each in a lane of its own, and are transformed when the lanes are full. A flat block is just filled in.
Damaged data gives wrong samples, and nothing worse.
"""

from functools import lru_cache
from typing import Any

import numba
import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import inlined, uncounted
from segmill.kernels.cpu.jpeg import dct
from segmill.kernels.cpu.jpeg.markers import LONGEST_BLOCK
from segmill.kernels.cpu.pixels import GROUP
from segmill.kernels.cpu.vectors import Memory, Vector, read, vectorised, write
from segmill.kernels.jpeg_tables import (
    LONGEST_CODE,
    QUICK_BITS,
    TABLE,
    UNREAD,
    ZIGZAG,
    Header,
    decoding_tables,
    quantisation_steps,
)

# One array holds the rest of what a component needs, for each step along the coded order. Steps past the 64th go to a
# row of the queue that is never read.
STEPS = 0
PLACES = 128
COMPONENT = 256
QUEUE = 65 * GROUP
TARGETS = QUEUE  # after the queue: where each lane's block goes, then the strides there
WORK = QUEUE + 2 * GROUP


def tables_of(header: Header) -> tuple[Host, Host]:
    return decoding_tables(header.coding.huffman), _step_tables(header.coding.quantisation)


@lru_cache(8)
def _step_tables(definitions: bytes) -> Host:
    """[luma or chroma, COMPONENT] int32."""
    tables = np.full((2, COMPONENT), 64 * GROUP, np.int32)
    tables[:, STEPS : STEPS + 64] = quantisation_steps(definitions)[:, ZIGZAG]
    tables[:, PLACES : PLACES + 64] = ZIGZAG * GROUP
    return tables


@vectorised(numba.int64)
def _high_first(data: Memory, at: Vector) -> Vector:
    return (data + at).load(8).view(np.uint64).byte_swapped()


@inlined
def _top(window: int, count: int) -> int:
    return int(np.int64(np.uint64(window) >> np.uint64(64 - count)))


@inlined
def _next(data: Host, codes: Host, table: int, window: int, held: int, at: int) -> tuple[int, int, int, int, int]:
    """A run and a value, and the reader's new state: `held` bits at the top of `window`, and more from data[at] on."""
    # Enough bits are left for the look-up, so it need not wait for the refill.
    entry = read(codes, table + _top(window, QUICK_BITS))
    window |= _top(_high_first(data, at), 64 - held)
    at += (held ^ 63) >> 3
    held |= 56
    value = entry >> 16
    length = entry & 63
    if entry & UNREAD:
        if length > QUICK_BITS:
            entry = read(codes, table + (1 << QUICK_BITS) + _top(window, LONGEST_CODE))
            length = entry & 63
        size = entry >> 16
        value = _top(window, length + size) & (1 << size) - 1
        if 2 * value < 1 << size:
            value += 1 - (1 << size)
        length += size
    return entry >> 8 & 255, value, window << length, held - length, at


@vectorised()
def _transform_column(work: Memory, at: Vector) -> None:
    places = [work + at + y * GROUP for y in range(8)]
    for place, value in zip(places, dct.inverse([place.load(GROUP) for place in places], -dct.EXTRA_BITS), strict=True):
        place.store(value)


@vectorised()
def _finish_row(work: Memory, y: Vector, planes: Memory) -> None:
    places = [work + y * GROUP + 8 * x * GROUP for x in range(8)]
    row = dct.inverse([place.load(GROUP) for place in places], dct.EXTRA_BITS + 3)
    for place in places:
        place.store(row[0].like(0))
    a, b, c, d, e, f, g, h = ((sample + 128).clamped(0, 255) for sample in row)
    left = a | b << 8 | c << 16 | d << 24
    right = e | f << 8 | g << 16 | h << 24
    for lane in range(GROUP):
        target = (work + TARGETS + lane).load(1) + (work + TARGETS + GROUP + lane).load(1) * y
        (planes + target).store(left.pick([lane, GROUP + lane], right))


@uncounted
def flush(work: Host, lanes: int, planes: Host) -> None:
    """Transform the blocks in so many lanes. The others write to the planes' last 8 bytes, which must be spare."""
    for lane in range(lanes, GROUP):
        work[TARGETS + lane] = len(planes) - 8
        work[TARGETS + GROUP + lane] = 0
    for x in range(8):
        _transform_column(work, 8 * x * GROUP)
    for y in range(8):
        _finish_row(work, y, planes)


@vectorised()
def _fill_block(planes: Memory, at: Vector, stride: Vector, dc: Vector) -> None:
    row = ((dc + 4 >> 3) + 128).clamped(0, 255) * 0x0101010101010101
    for y in range(8):
        (planes + at + stride * y).store(row)


@uncounted
def decode_blocks(data: Host, length: int, blocks: Host, tables: Any, work: Host, lanes: int, planes: Host) -> int:
    """Decode one restart interval, unstuffed. `blocks` [N,3] has each block's component, place and stride in `planes`.

    `data` needs LONGEST_BLOCK spare bytes, twice over. `work` starts as zeros. Returns how many lanes now wait.
    """
    codes, steps = tables
    window = _high_first(data, 0) & -256
    held = 56
    at = 7
    luma = blue = red = 0
    for block in range(len(blocks)):
        at = min(at, length + LONGEST_BLOCK // 2)
        component = blocks[block, 0]
        table = 2 * TABLE if component else 0
        own = COMPONENT if component else 0
        _, dc, window, held, at = _next(data, codes, table, window, held, at)
        if component == 0:
            luma = dc = luma + dc
        elif component == 1:
            blue = dc = blue + dc
        else:
            red = dc = red + dc
        dc *= read(steps, own + STEPS)
        n = 0
        count = 0
        while n < 63:
            run, value, window, held, at = _next(data, codes, table + TABLE, window, held, at)
            n += run + 1
            count += 1
            write(work, read(steps, own + PLACES + n) + lanes, value * read(steps, own + STEPS + n))
        if count == 1:
            _fill_block(planes, blocks[block, 1], blocks[block, 2], dc)
            continue
        write(work, lanes, dc)
        write(work, TARGETS + lanes, blocks[block, 1])
        write(work, TARGETS + GROUP + lanes, blocks[block, 2])
        lanes += 1
        if lanes == GROUP:
            flush(work, lanes, planes)
            lanes = 0
    return lanes

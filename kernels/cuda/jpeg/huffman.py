"""From coefficients to a file's bytes. Every coefficient and byte has a lane, and nothing is atomic.

Codes that share a 32-bit word occupy different bits of it, so the word is their sum. One prefix sum of their lengths
places the codes, and a second adds them up. A cell's slot gets that running sum, modulo 2**32, as it stands at the end
of each word. Each entry thus has one writer and needs no clearing, and a word is the difference of two entries.
"""

import triton
import triton.language as tl

from segmill.kernels.cuda.iou import popcount
from segmill.kernels.cuda.jpeg.tables import ABSENT, CELL_BLOCKS, FIRST, LENGTH_BITS, MCU_BLOCKS, SYMBOLS

# A coefficient writes one entry of `codes` or none: the end of a block, and a run of 16 zeros, are written by a zero.
# No entry is longer than a code of 16 bits and a value of 10, so a slot can't overflow whatever the coefficients are.
# Stuffed bytes never lie in a slot: they are counted, and go to a buffer of the counted size.
LONGEST_CODE = 26
SLOT_WORDS = tl.constexpr(CELL_BLOCKS.value * 64 * LONGEST_CODE // 32 + 1)

RST0 = tl.constexpr(0xD0)
EOI = tl.constexpr(0xD9)


@triton.jit(do_not_specialize=["batch", "cells"])
def huffman_kernel(
    coefficients: tl.tensor,
    zigzag: tl.tensor,
    predictors: tl.tensor,
    codes: tl.tensor,
    slots: tl.tensor,
    lengths: tl.tensor,
    batch: tl.tensor,
    cells: tl.tensor,
    CELLS: tl.constexpr,
) -> None:
    """Code each cell into its slot, four blocks at a time, and store its length in bytes."""
    cell = tl.program_id(0) * CELLS + tl.arange(0, CELLS)
    inside = cell < batch * cells
    slot = slots.to(tl.pointer_type(tl.uint32)) + cell.to(tl.int64) * SLOT_WORDS
    own_predictors = (predictors + cell % cells * CELL_BLOCKS)[:, None]
    own_blocks = (coefficients + cell.to(tl.int64) * (CELL_BLOCKS * 64))[:, None]
    # Loaded at the tile's full shape, it makes newer Tritons give each thread eight coefficients in a row.
    order = tl.load(tl.broadcast_to(zigzag + tl.arange(0, 64)[None, None, :], (CELLS, 4, 64))).to(tl.int32)
    written = tl.zeros((CELLS,), tl.int32)
    total = tl.zeros((CELLS,), tl.uint32)
    for first in range(0, CELL_BLOCKS, 4):
        block = first + tl.arange(0, 4)[None, :]
        predictor = tl.load(own_predictors + block, inside[:, None], other=ABSENT)
        table = tl.where(block % MCU_BLOCKS < 4, codes, codes + 2 * SYMBOLS)
        bits, length = code_blocks(own_blocks + 64 * block, order, predictor, table)
        bits = tl.reshape(bits, (CELLS, 256))
        length = tl.reshape(length, (CELLS, 256))

        end = written[:, None] + tl.cumsum(length, 1)
        # A code ends `over` bits into a word. What comes before those bits, if anything, completes the word before.
        over = (end & 31).to(tl.uint32)
        head = bits >> over
        placed = head | (bits << ((32 - over) & 31))
        before = total[:, None] + tl.cumsum(placed, 1) - placed
        tl.store(slot[:, None] + ((end >> 5) - 1), before + head, (end & 31) < length)
        written += tl.sum(length, 1)
        total += tl.sum(placed, 1)
    padding = tl.full((CELLS,), 0xFFFFFFFF, tl.uint32) >> (written & 31).to(tl.uint32)
    tl.store(slot + (written >> 5), total + padding, inside)
    tl.store(lengths + cell, (written + 7) >> 3, inside)


@triton.jit
def code_blocks(
    blocks: tl.tensor, order: tl.tensor, predictor: tl.tensor, table: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The bits that each coefficient of [CELLS,4] blocks adds to the stream, and how many they are."""
    k = tl.arange(0, 64)[None, None, :]
    value = tl.load(blocks[:, :, None] + order, (predictor >= FIRST)[:, :, None], other=0).to(tl.int32)
    prediction = tl.load(blocks - 64 * predictor, predictor > FIRST, other=0).to(tl.int32)
    value -= tl.where(k == 0, prediction[:, :, None], 0)

    # A block's marks have a bit for each coefficient that ends a run of zeros, from the top bit down.
    marked = (value != 0) | (k == 0)
    place = (63 - k).to(tl.uint64)
    marks = tl.sum(tl.where(marked, tl.full((1, 1, 1), 1, tl.uint64) << place, 0), 2)[:, :, None]
    run = trailing_zeros(marks >> 1 >> place) & 15
    before_end = (marks << k.to(tl.uint64)) != 0

    # The number of bits in the magnitude is its exponent as a float.
    size = tl.maximum((tl.abs(value).to(tl.float32).to(tl.int32, bitcast=True) >> 23) - 126, 0)
    # A 16th zero has a run of 15 and a size of 0, which is its symbol. The end of a block has the symbol 0.
    symbol = tl.where(k == 0, size, tl.where(before_end, run << 4 | size, 0) + SYMBOLS)
    coded = (marked | (k == 63) | (before_end & (run == 15))) & (predictor != ABSENT)[:, :, None]
    entry = tl.load(table[:, :, None] + symbol, coded, other=0)
    digits = tl.where(value < 0, value + (1 << size) - 1, value)
    return (entry.to(tl.uint32) >> LENGTH_BITS | digits).to(tl.uint32), entry & 31


@triton.jit
def trailing_zeros(word: tl.tensor) -> tl.tensor:
    below = (word | (word - 1)) ^ word
    return (popcount(below.to(tl.uint32)) + popcount((below >> 32).to(tl.uint32))).to(tl.int32)


@triton.jit(do_not_specialize=["batch", "cells", "header"])
def stuff_kernel(
    slots: tl.tensor,
    lengths: tl.tensor,
    ends: tl.tensor,
    files: tl.tensor,
    batch: tl.tensor,
    cells: tl.tensor,
    header: tl.tensor,
    WRITE: tl.constexpr,
    CELLS: tl.constexpr,
    BYTES: tl.constexpr,
) -> None:
    """Count each cell's share of its file into `ends` or, with WRITE and their prefix sums, store it in `files`.

    That share is its bytes, with a zero after each 0xFF, and a marker. A first cell's begins with room for the header.
    """
    cell = tl.program_id(0) * CELLS + tl.arange(0, CELLS)
    inside = cell < batch * cells
    number = cell % cells
    slot = (slots.to(tl.pointer_type(tl.uint32)) + cell.to(tl.int64) * SLOT_WORDS)[:, None]
    length = tl.load(lengths + cell, inside, other=0)
    added = tl.where(number == 0, header, 0)
    if WRITE:
        out = files + tl.load(ends + cell - 1, inside & (cell > 0), other=0)
    longest = tl.max(length)
    first = 0
    while first < longest:
        i = first + tl.arange(0, BYTES)[None, :]
        used = i < length[:, None]
        word = tl.load(slot + (i >> 2), used, other=0) - tl.load(slot + (i >> 2) - 1, used & (i >= 4), other=0)
        byte = (word >> (24 - 8 * (i & 3)).to(tl.uint32)) & 255
        zeros = (byte == 255).to(tl.int32)
        if WRITE:
            at = out[:, None] + (i + added[:, None] + tl.cumsum(zeros, 1) - zeros)
            tl.store(at, byte.to(tl.uint8), used)
            tl.store(at + 1, 0, byte == 255)
        added += tl.sum(zeros, 1)
        first += BYTES
    if WRITE:
        tl.store(out + length + added, 255, inside)
        tl.store(out + length + added + 1, tl.where(number == cells - 1, EOI, number % 8 + RST0).to(tl.uint8), inside)
    else:
        tl.store(ends + cell, (length + added + 2).to(tl.int64), inside)

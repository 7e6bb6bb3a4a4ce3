"""A sheet's cells as JPEG data, each with room for a marker after it. The bytes are libjpeg-turbo's."""

from functools import lru_cache

import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.draw import CELLS_AT_ONCE
from segmill.kernels.cpu.jit import compiled, inlined, uncounted
from segmill.kernels.cpu.jpeg.forward import BLOCK, BLOCKS, quantisers, transform
from segmill.kernels.cpu.jpeg.markers import LONGEST_BLOCK, MARKER_BYTES, STRIDE, stuff
from segmill.kernels.cpu.paste import flatten_cell, prefetch_cell
from segmill.kernels.cpu.pixels import GROUP
from segmill.kernels.cpu.vectors import Memory, Vector, lowest_bit, read, vectorised
from segmill.kernels.jpeg_tables import LENGTH_BITS, Header, huffman_codes
from segmill.kernels.records import CELL_PIXELS, RESTART_INTERVAL

LONGEST_CELL = RESTART_INTERVAL * BLOCKS * LONGEST_BLOCK

# An entry for each value, with each run of zeros before it, spares the loop from working out sizes and signs.
VALUES = 4096  # from -2048 on
RUNS = 16
DC_COLUMN = RUNS * VALUES  # where a component's DC entries start, after its AC entries
COMPONENT = DC_COLUMN + VALUES
ZERO = VALUES // 2
END_OF_BLOCK = ZERO * RUNS
SIXTEEN_ZEROS = END_OF_BLOCK + 15


def tables_of(header: Header) -> tuple[Host, Host]:
    return quantisers(header.coding.quantisation), _entries(header.coding.huffman)


@lru_cache(4)
def _entries(definitions: bytes) -> Host:
    """Those of `huffman_codes`, with the value's own bits filled in."""
    codes = huffman_codes(definitions)
    values = np.arange(VALUES) - ZERO
    sizes = np.frexp(values)[1]
    bits = (np.where(values < 0, values - 1, values) & (1 << sizes) - 1) << LENGTH_BITS
    ac = codes[:, 1, sizes[:, None] + 16 * np.arange(RUNS)] | bits[:, None]
    dc = codes[:, 0, sizes] | bits
    return np.concatenate([ac.reshape(2, -1), dc], 1).astype(np.uint32, "C")


@vectorised()
def _store_high_first(out: Memory, at: Vector, word: Vector) -> None:
    (out + at).store(word.byte_swapped())


@inlined
def _put(entry: int, pending: int, bits: int, out: Host) -> tuple[int, int]:
    """Append an entry to the `bits` so far, whose last are the low ones of `pending`. No branch to mispredict."""
    length = entry & (1 << LENGTH_BITS) - 1
    pending = pending << length | entry >> LENGTH_BITS
    _store_high_first(out, bits >> 3, pending << (-((bits & 7) + length) & 63))
    return pending, bits + length


@uncounted
def _code_cell(coefficients: Host, masks: Host, first_lane: int, table: Host, out: Host) -> int:
    """Returns the length in bytes."""
    pending = 0
    bits = 0
    for lane in range(first_lane, first_lane + RESTART_INTERVAL):
        for block in range(BLOCKS):
            at = block * BLOCK + lane
            component = 0 if block < 4 else COMPONENT
            # A DC is coded as the change from its component's last in the cell.
            change = read(coefficients, at)
            if 0 < block < 4:
                change -= read(coefficients, at - BLOCK)
            elif lane > first_lane:
                change -= read(coefficients, at - 1 + (3 * BLOCK if block == 0 else 0))
            pending, bits = _put(read(table, component + DC_COLUMN + ZERO + change), pending, bits, out)

            nonzero = read(masks, 2 * block * GROUP + lane) & ~1 | read(masks, (2 * block + 1) * GROUP + lane) << 32
            following = 1
            while nonzero:
                n = lowest_bit(nonzero)
                nonzero &= nonzero - 1
                run = n - following
                following = n + 1
                while run >= RUNS:
                    pending, bits = _put(read(table, component + SIXTEEN_ZEROS), pending, bits, out)
                    run -= RUNS
                value = read(coefficients, at + n * GROUP)
                pending, bits = _put(read(table, component + (ZERO + value) * RUNS + run), pending, bits, out)
            if following < 64:
                pending, bits = _put(read(table, component + END_OF_BLOCK), pending, bits, out)
    _put(0x7F << LENGTH_BITS | 7, pending, bits, out)  # the last byte is filled with ones
    return (bits + 7) >> 3


@compiled
def encode_sheet(pixels: Host, places: Host, photo: Host, columns: int, steps: Host, table: Host) -> tuple[Host, Host]:
    """Put the cells over those of a photo with so many columns, from the canvas's first on, and code them.

    Returns the data, and where each cell starts. The photo is fetched from memory while earlier cells are coded.
    """
    cells = len(pixels)
    behind = np.full(cells + CELLS_AT_ONCE, -1)
    for row in range(places.shape[0]):
        for column in range(places.shape[1]):
            behind[places[row, column] // CELL_PIXELS] = row * columns + column
    behind[0] = -1
    out = np.empty(cells * (2 * LONGEST_CELL + MARKER_BYTES) + STRIDE, np.uint8)
    starts = np.zeros(cells + 1, np.int64)
    samples = np.empty(BLOCKS * BLOCK, np.int32)
    coefficients = np.empty(BLOCKS * BLOCK, np.int32)
    masks = np.empty(BLOCKS * 2 * GROUP, np.uint32)
    unstuffed = np.empty(LONGEST_CELL + 2 * STRIDE, np.uint8)
    for cell in range(cells):
        lane = cell * RESTART_INTERVAL % GROUP
        if lane == 0:
            for ready in range(cell, cell + CELLS_AT_ONCE):
                if behind[ready] >= 0:
                    flatten_cell(pixels, ready, photo, behind[ready])
            transform(pixels, cell * CELL_PIXELS, steps, samples, coefficients, masks)
        prefetch_cell(photo, behind[cell + CELLS_AT_ONCE])
        length = _code_cell(coefficients, masks, lane, table, unstuffed)
        starts[cell + 1] = stuff(unstuffed, length, out, starts[cell]) + MARKER_BYTES
    return out, starts

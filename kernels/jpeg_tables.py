"""A JPEG's header, and the tables in it. Both encoders take theirs from a file that libjpeg-turbo writes."""

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from segmill.kernels.arrays import Host

SYMBOLS = 256
LENGTH_BITS = 6  # of a Huffman entry, below the code

# In `decoding_tables`:
QUICK_BITS = 11  # a code and its value that are this short together take one look-up
LONGEST_CODE = 16
TABLE = (1 << QUICK_BITS) + (1 << LONGEST_CODE)
PAST_THE_END = 63  # the run that stands for the end of a block
UNREAD = 128  # in an entry whose value is still to be read. Its size is then in the value's place

_SEGMENT = struct.Struct(">xBH")  # its marker and length
_FRAME = 0xC0
_HUFFMAN = 0xC4
_SCAN = 0xDA
_QUANTISATION = 0xDB
_RESTART = 0xDD
# Three components, each with its id, its blocks across and down in an MCU, and its quantisation table.
_SAMPLINGS = {bytes([3, 1, 0x11 * blocks, 0, 2, 0x11, 1, 3, 0x11, 1]): blocks for blocks in (1, 2)}


def _zigzag() -> Host:
    column, row = np.divmod(np.arange(64), 8)
    diagonal = row + column
    return np.lexsort((np.where(diagonal % 2, row, column), diagonal)).astype(np.int16)


ZIGZAG = _zigzag()  # where in a block, stored column by column, each coefficient of the coded order is


class Coding(NamedTuple):
    """What files of any size can share."""

    sampling: int  # 2 for 4:2:0, and 1 for 4:4:4
    restart: int  # MCUs from one restart marker to the next, or 0 if there are none
    quantisation: bytes  # the definitions of its tables
    huffman: bytes


_shared_coding = lru_cache(16)(Coding)  # so that a batch's files pickle each only once


class Located(NamedTuple):
    """A file among others in one buffer."""

    start: int
    scan: int
    end: int
    width: int
    height: int
    coding: Coding


class Header(NamedTuple):
    """A file up to its first cell."""

    data: bytes
    size_at: int  # where it has the height and the width
    coding: Coding

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        field = self.data[self.size_at : self.size_at + 4]
        return int.from_bytes(field[2:]), int.from_bytes(field[:2])

    def resized(self, width: int, height: int) -> bytes:
        return self.data[: self.size_at] + height.to_bytes(2) + width.to_bytes(2) + self.data[self.size_at + 4 :]


def quantisation_steps(definitions: bytes) -> Host:
    """[luma or chroma, 64] quantisation steps, column by column."""
    coded_order = np.frombuffer(definitions, np.uint8).reshape(2, 65)[:, 1:]
    return coded_order[:, np.argsort(ZIGZAG)]


def huffman_codes(definitions: bytes) -> Host:
    """[luma or chroma, DC or AC, SYMBOLS]. A symbol's low four bits give the size of the value after its code:

    entry = code << size << LENGTH_BITS | (the code's length + size)
    """
    codes = np.zeros((2, 2, SYMBOLS), np.uint32)
    stream = iter(definitions)
    for name in stream:
        counts = [next(stream) for _ in range(16)]
        code = 0
        for length, count in enumerate(counts, 1):
            for _ in range(count):
                symbol = next(stream)
                size = symbol & 15
                codes[name & 15, name >> 4, symbol] = code << size << LENGTH_BITS | (length + size)
                code += 1
            code <<= 1
    return codes


@lru_cache(4)
def decoding_tables(definitions: bytes) -> Host:
    """[luma or chroma, DC or AC, TABLE] int32, by the next QUICK_BITS bits and then by the next LONGEST_CODE bits:

    entry = value << 16 | the run of zeros before it << 8 | the length in bits
    """
    codes = huffman_codes(definitions).astype(np.int64)
    tables = np.empty((2, 2, TABLE), np.int32)
    prefixes = np.arange(1 << QUICK_BITS)
    for chroma, ac in np.ndindex(2, 2):
        slow = np.full(1 << LONGEST_CODE, PAST_THE_END << 8 | UNREAD | LONGEST_CODE)
        for symbol in np.flatnonzero(codes[chroma, ac]).tolist():
            run, size = divmod(symbol, 16)
            code, length = divmod(codes[chroma, ac, symbol], 1 << LENGTH_BITS)
            spare = LONGEST_CODE - (length - size)
            first = code >> size << spare
            run = PAST_THE_END if ac and symbol == 0 else run
            slow[first : first + (1 << spare)] = size << 16 | run << 8 | UNREAD | length - size
        entries = slow[prefixes << LONGEST_CODE - QUICK_BITS]
        sizes = entries >> 16
        lengths = (entries & UNREAD - 1) + sizes
        bits = prefixes >> np.maximum(QUICK_BITS - lengths, 0) & (1 << sizes) - 1
        values = np.where(2 * bits < 1 << sizes, bits + 1 - (1 << sizes), bits)
        quick = np.where(lengths <= QUICK_BITS, values << 16 | entries & 0xFF00 | lengths, entries)
        tables[chroma, ac] = np.concatenate([quick, slow])
    return tables


def read_header(jpeg: bytes) -> Header:
    tables = {_QUANTISATION: b"", _HUFFMAN: b""}
    components = b""
    size_at = 0
    restart = 0
    marker = 0
    at = 2
    while marker != _SCAN:
        marker, length = _SEGMENT.unpack_from(jpeg, at)
        end = at + 2 + length
        if marker in tables:
            tables[marker] += jpeg[at + 4 : end]
        elif marker == _FRAME:
            size_at = at + 5
            components = jpeg[size_at + 4 : end]
        elif marker == _RESTART:
            restart = int.from_bytes(jpeg[at + 4 : end])
        at = end
    if components not in _SAMPLINGS:
        raise ValueError("not a baseline JPEG in 4:2:0 or 4:4:4")
    coding = _shared_coding(_SAMPLINGS[components], restart, tables[_QUANTISATION], tables[_HUFFMAN])
    return Header(jpeg[:at], size_at, coding)


def locate(jpeg: bytes, start: int) -> Located:
    header = read_header(jpeg)
    return Located(start, start + len(header.data), start + len(jpeg), *header.size, header.coding)

"""An id map as an RGB PNG, in time that follows its runs and not its pixels.

Under PNG's Up filter every byte is zero except where a run down a column begins. A general compressor would have to
read the three million zeros of a 1024 px image to learn that, so the deflate stream (RFC 1951) is written directly.
"""

import struct
import zlib

import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled

_UP = 2
_END = 256
_LONGEST = 258
_ADLER = 65521


def _fixed_code(symbol: int) -> tuple[int, int]:
    """A symbol's bits in the order in which they are sent, and their number."""
    ranges = (280, 0xC0, 8), (256, 0, 7), (144, 0x190, 9), (0, 0x30, 8)
    first, code, bits = next(row for row in ranges if symbol >= row[0])
    return int(f"{code + symbol - first:0{bits}b}"[::-1], 2), bits


def _repeat_code(length: int) -> tuple[int, int]:
    """Repeat the last byte: a length symbol, its extra bits, and five zero bits for the distance 1."""
    extra = 0 if length == _LONGEST else max(0, (length - 3).bit_length() - 3)
    code, bits = _fixed_code(285 if length == _LONGEST else 257 + 4 * extra + (length - 3 >> extra))
    return code | (length - 3) % (1 << extra) << bits, bits + extra + 5


# Rows 0 to 255 are bytes, row 256 ends the block, and row 254 + n repeats a byte n times, for n from 3.
_CODES = np.array([*map(_fixed_code, range(_END + 1)), *map(_repeat_code, range(3, _LONGEST + 1))])


def id_png(x: Host, y: Host, ids: Host, width: int, height: int) -> bytes:
    """The image in which ids[i] begins at (x[i], y[i]) and goes down. Runs are in order of x, then y."""
    order = np.argsort(y.astype(np.uint16), kind="stable")
    stream, checksum = _deflate(*_nonzero(x, y, ids, order, width, height), (3 * width + 1) * height)
    chunks = (
        b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0),
        b"IDAT\x78\x01" + stream.tobytes() + struct.pack(">I", checksum),
        b"IEND",
    )
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@compiled
def _nonzero(x: Host, y: Host, ids: Host, order: Host, width: int, height: int) -> tuple[Host, Host]:
    """The places and values of the filtered scanlines' bytes that are not zero. `order` sorts the runs by y."""
    places = np.empty(3 * len(x) + height, np.int64)
    values = np.empty(3 * len(x) + height, np.int64)
    count = 0
    i = 0
    for row in range(height):
        start = row * (3 * width + 1)
        places[count] = start
        values[count] = _UP
        count += 1
        while i < len(x) and y[order[i]] == row:
            run = order[i]
            above = ids[run - 1] if row else 0
            for channel in range(3):
                step = (ids[run] >> 8 * channel) - (above >> 8 * channel) & 255
                if step:
                    places[count] = start + 1 + 3 * x[run] + channel
                    values[count] = step
                    count += 1
            i += 1
    return places[:count], values[:count]


@compiled
def _deflate(places: Host, values: Host, size: int) -> tuple[Host, int]:
    """One block with the fixed codes, and the Adler-32, of `size` bytes that are zero but at those places."""
    out = np.empty(8 * len(places) + size // 128 + 16, np.uint8)
    length = 0
    held = 3  # the header's bits are "last block" and "fixed codes"
    bits = 3
    position = 0
    low = 1  # 1 + sum(byte)
    high = size  # size + sum(byte * (size - place))
    for i in range(len(places) + 1):
        place, value = (places[i], values[i]) if i < len(places) else (size, _END)
        began = position
        while position <= place:
            if position == place:
                row = value
                step = 1
            elif position == began or place - position < 3:
                row = 0
                step = 1
            else:
                step = min(place - position, _LONGEST)
                row = 254 + step
            held |= _CODES[row, 0] << bits
            bits += _CODES[row, 1]
            position += step
            while bits >= 8:
                out[length] = held & 255
                length += 1
                held >>= 8
                bits -= 8
        if place < size:
            low += value
            high = (high + value * (size - place)) % _ADLER
    if bits:
        out[length] = held
        length += 1
    return out[:length], high << 16 | low % _ADLER

"""From a JPEG's bytes to its pixels, in integers that round exactly as libjpeg-turbo's do.

A program finds its file's `JPEG_FILE` record, and its tables by the record's `coding`. Damaged data gives wrong pixels,
and nothing worse.
"""

import triton
import triton.language as tl

from segmill.kernels import jpeg_tables as shared
from segmill.kernels.cuda.jpeg.forward import join4, rotate_even, rotate_odd, split4
from segmill.kernels.records import JPEG_FILE

QUICK_BITS = tl.constexpr(shared.QUICK_BITS)
TABLE = tl.constexpr(shared.TABLE)
UNREAD = tl.constexpr(shared.UNREAD)
FIELDS = tl.constexpr(len(JPEG_FILE.descr))
# The fields of JPEG_FILE, in order.
SCAN, END, WIDTH, HEIGHT, SAMPLING, CODING, BLOCKS, INTERVAL_BLOCKS, FIRST_BLOCK, FIRST_INTERVAL, FIRST_PIXEL = map(
    tl.constexpr, range(FIELDS.value)
)


@triton.jit(do_not_specialize=["marker_count"])
def coefficients_kernel(
    data: tl.tensor,
    files: tl.tensor,
    owners: tl.tensor,
    markers: tl.tensor,
    marker_count: tl.tensor,
    first_markers: tl.tensor,
    codes: tl.tensor,
    coefficients: tl.tensor,
) -> None:
    """Read one restart interval, a code at a time, into `coefficients`: [blocks,64] zeros, in the coded order.

    `owners` has each interval's file, `markers` where in `data` each restart marker is, and `first_markers` how many
    of them come before each file's scan.
    """
    owner = tl.load(owners + tl.program_id(0))
    file = files + FIELDS * owner
    interval = tl.program_id(0) - tl.load(file + FIRST_INTERVAL)
    marker = tl.load(first_markers + owner) + interval - 1
    restarts = (interval > 0) & (marker < marker_count)
    scan = tl.load(file + SCAN)
    at = tl.where(restarts, tl.load(markers + marker, restarts, other=0) + 2, scan)
    last = tl.load(file + END) - 1
    skipped = interval * tl.load(file + INTERVAL_BLOCKS)
    out = coefficients + 64 * (tl.load(file + FIRST_BLOCK) + skipped)
    blocks = tl.minimum(tl.load(file + INTERVAL_BLOCKS), tl.load(file + BLOCKS) - skipped).to(tl.int32)
    luma_blocks = (tl.load(file + SAMPLING) * tl.load(file + SAMPLING)).to(tl.int32)
    tables = codes + 4 * TABLE * tl.load(file + CODING)

    zero = blocks * 0
    window = zero.to(tl.uint64)  # its lowest `held` bits are still to be read
    held = zero
    ahead = tl.load(data + tl.minimum(at, last))  # loaded early, so that nothing waits for it
    part = zero  # of the MCU
    luma = zero
    blue = zero
    red = zero
    while blocks > 0:
        dc_table = tables + tl.where(part < luma_blocks, 0, 2 * TABLE)
        window, held, at, ahead = refill(data, last, window, held, at, ahead)
        _, step, held = next_code(dc_table, window, held)
        luma += tl.where(part < luma_blocks, step, 0)
        blue += tl.where(part == luma_blocks, step, 0)
        red += tl.where(part > luma_blocks, step, 0)
        tl.store(out, tl.where(part < luma_blocks, luma, tl.where(part == luma_blocks, blue, red)).to(tl.int16))
        n = zero
        while n < 63:
            window, held, at, ahead = refill(data, last, window, held, at, ahead)
            run, value, held = next_code(dc_table + TABLE, window, held)
            n += run + 1
            tl.store(out + n, value.to(tl.int16), n < 64)
        part = tl.where(part > luma_blocks, 0, part + 1)
        out += 64
        blocks -= 1


@triton.jit
def refill(
    data: tl.tensor, last: tl.tensor, window: tl.tensor, held: tl.tensor, at: tl.tensor, ahead: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """To 32 bits at least. The zero that follows each 0xFF is passed over."""
    while held < 32:
        window = window << 8 | ahead.to(tl.uint64)
        held += 8
        at += tl.where(ahead == 255, 2, 1)
        ahead = tl.load(data + tl.minimum(at, last))
    return window, held, at, ahead


@triton.jit
def next_code(table: tl.tensor, window: tl.tensor, held: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A run of zeros, the value after it, and the bits that are then held. `decoding_tables` sets out the entries."""
    top = (window >> (held - 32).to(tl.uint64)).to(tl.uint32)
    entry = tl.load(table + (top >> (32 - QUICK_BITS)))
    value = entry >> 16
    length = entry & 63
    if (entry & UNREAD) != 0:
        if length > QUICK_BITS:
            entry = tl.load(table + (1 << QUICK_BITS.value) + (top >> 16))
        size = entry >> 16
        length = (entry & 63) + size
        value = (top >> (32 - length).to(tl.uint32)).to(tl.int32) & ((1 << size) - 1)
        value += tl.where(2 * value < 1 << size, 1 - (1 << size), 0)
    return (entry >> 8) & 255, value, held - length


@triton.jit
def samples_kernel(
    files: tl.tensor,
    coefficients: tl.tensor,
    coded_order: tl.tensor,
    steps: tl.tensor,
    samples: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    """Fill `samples`, [blocks,8,8] uint8. A file's programs take TILE blocks each, in turn."""
    file = files + FIELDS * tl.program_id(0)
    blocks = tl.load(file + BLOCKS).to(tl.int32)
    luma_blocks = (tl.load(file + SAMPLING) * tl.load(file + SAMPLING)).to(tl.int32)
    first = 64 * tl.load(file + FIRST_BLOCK)
    own_steps = steps + 128 * tl.load(file + CODING)
    k = tl.arange(0, 64)[None, :]
    places = tl.load(coded_order + k)
    start = tl.program_id(1) * TILE
    while start < blocks:
        block = (start + tl.arange(0, TILE))[:, None]
        levels = tl.load(coefficients + first + 64 * block + places, block < blocks, other=0)
        step = tl.load(own_steps + tl.where(block % (luma_blocks + 2) < luma_blocks, 0, 64) + k)
        # Columns come first and keep two bits of fraction.
        down = inverse_dct(tl.reshape(levels.to(tl.int32) * step, (TILE, 8, 8)), 11)
        centred = tl.reshape(inverse_dct(tl.permute(down, (0, 2, 1)), 18), (TILE, 64))
        tl.store(samples + first + 64 * block + k, to_byte(centred + 128), block < blocks)
        start += tl.num_programs(1) * TILE


@triton.jit
def inverse_dct(terms: tl.tensor, SHIFT: tl.constexpr) -> tl.tensor:
    """Along the last of three axes. Its matrix is the transpose of `dct`'s."""
    even, odd = tl.split(tl.reshape(terms, (terms.shape[0], 8, 4, 2)))
    y0, y2, y4, y6 = split4(even)
    y1, y3, y5, y7 = split4(odd)
    outer, inner = rotate_even(y2, y6)
    s0 = 8192 * (y0 + y4) + outer
    s1 = 8192 * (y0 - y4) + inner
    s2 = 8192 * (y0 - y4) - inner
    s3 = 8192 * (y0 + y4) - outer
    d0, d1, d2, d3 = rotate_odd(y1, y3, y5, y7)
    sums = tl.join(join4(s0 + d0, s2 + d2, s3 - d3, s1 - d1), join4(s1 + d1, s3 + d3, s2 - d2, s0 - d0))
    return (tl.reshape(sums, terms.shape) + (1 << (SHIFT - 1))) >> SHIFT


@triton.jit
def pixels_kernel(files: tl.tensor, samples: tl.tensor, rgb: tl.tensor, TILE: tl.constexpr) -> None:
    """Fill `rgb`, [pixels,3] uint8. A file's programs take TILE pixels each, in turn."""
    file = files + FIELDS * tl.program_id(0)
    width = tl.load(file + WIDTH).to(tl.int32)
    height = tl.load(file + HEIGHT).to(tl.int32)
    halved = tl.load(file + SAMPLING) == 2
    own = samples + 64 * tl.load(file + FIRST_BLOCK)
    out = rgb + 3 * tl.load(file + FIRST_PIXEL)
    start = tl.program_id(1) * TILE
    while start < width * height:
        i = tl.minimum(start + tl.arange(0, TILE), width * height - 1)
        y = i // width
        x = i - y * width
        if halved:
            columns = (width + 15) >> 4
            mcus = own + 384 * ((y >> 4) * columns + (x >> 4))
            luma = tl.load(mcus + 16 * (y & 8) + 8 * (x & 8) + 8 * (y & 7) + (x & 7)).to(tl.int32)
            cb = upsampled(own + 256, x, y, width, height)
            cr = upsampled(own + 320, x, y, width, height)
        else:
            place = own + sample_place(x, y, (width + 7) >> 3, 192)
            luma = tl.load(place).to(tl.int32)
            cb = tl.load(place + 64).to(tl.int32)
            cr = tl.load(place + 128).to(tl.int32)
        cb -= 128
        cr -= 128
        tl.store(out + 3 * i, to_byte(luma + ((91881 * cr + 32768) >> 16)))
        tl.store(out + 3 * i + 1, to_byte(luma + ((32768 - 22554 * cb - 46802 * cr) >> 16)))
        tl.store(out + 3 * i + 2, to_byte(luma + ((116130 * cb + 32768) >> 16)))
        start += tl.num_programs(1) * TILE


@triton.jit
def upsampled(chroma: tl.tensor, x: tl.tensor, y: tl.tensor, width: tl.tensor, height: tl.tensor) -> tl.tensor:
    """A pixel's chroma is 3 parts its own sample and 1 part the nearer neighbour's, down and then across."""
    columns = (width + 15) >> 4
    reach = tl.where(width > 4, 2, 0)  # in a narrower image, libjpeg-turbo repeats the samples
    beside = tl.minimum(tl.maximum(x + reach * (2 * (x & 1) - 1), 0), width - 1) >> 1
    beyond = tl.minimum(tl.maximum(y + reach * (2 * (y & 1) - 1), 0), height - 1) >> 1
    total = 9 * tl.load(chroma + sample_place(x >> 1, y >> 1, columns, 384)).to(tl.int32)
    total += 3 * tl.load(chroma + sample_place(x >> 1, beyond, columns, 384)).to(tl.int32)
    total += 3 * tl.load(chroma + sample_place(beside, y >> 1, columns, 384)).to(tl.int32)
    total += tl.load(chroma + sample_place(beside, beyond, columns, 384)).to(tl.int32)
    return (total + 8 - (x & 1)) >> 4


@triton.jit
def sample_place(x: tl.tensor, y: tl.tensor, columns: tl.tensor, MCU_SAMPLES: tl.constexpr) -> tl.tensor:
    """For a component that has one block in each MCU."""
    return MCU_SAMPLES * ((y >> 3) * columns + (x >> 3)) + 8 * (y & 7) + (x & 7)


@triton.jit
def to_byte(value: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(value, 0), 255).to(tl.uint8)

"""From pixels to quantised coefficients, in integers that round exactly as libjpeg-turbo's do."""

import triton
import triton.language as tl

from segmill.kernels.cuda.jpeg.tables import MCU_BLOCKS, RECIPROCAL_BITS
from segmill.kernels.cuda.pixels import unpack_rgb


@triton.jit(do_not_specialize=["batch", "mcus"])
def transform_kernel(
    images: tl.tensor,
    reciprocals: tl.tensor,
    coefficients: tl.tensor,
    batch: tl.tensor,
    mcus: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    WIDE: tl.constexpr,
    MCUS: tl.constexpr,
) -> None:
    """Fill `coefficients`, [batch, mcus, MCU_BLOCKS, 64] int16. A thread starts with two rows of an MCU."""
    mcu = tl.program_id(0) * MCUS + tl.arange(0, MCUS)
    columns = (width + 15) // 16
    column = (mcu % mcus % columns)[:, None]
    y = (mcu % mcus // columns * 16)[:, None] + 2 * tl.arange(0, 8)[None, :]
    first_row = (tl.minimum(mcu // mcus, batch - 1).to(tl.int64) * height)[:, None]

    # Below the image, chroma repeats what the last pair of rows gave, but luma repeats the last row alone.
    upper_y = tl.minimum(y, (height - 1) // 2 * 2)
    lower_y = tl.minimum(y + 1, height - 1)
    upper_luma, upper_cb, upper_cr = to_ycbcr(load_rows(images, first_row + upper_y, column, width, WIDE))
    lower_luma, lower_cb, lower_cr = to_ycbcr(load_rows(images, first_row + lower_y, column, width, WIDE))
    upper_luma = tl.where((y < height)[:, :, None], upper_luma, lower_luma)

    luma = tl.reshape(tl.permute(tl.join(upper_luma, lower_luma), (0, 1, 3, 2)), (MCUS, 2, 8, 2, 8))
    luma = tl.reshape(tl.permute(luma, (0, 1, 3, 2, 4)), (MCUS, 4, 8, 8))
    pairs = tl.permute(tl.join(upper_cb + lower_cb, upper_cr + lower_cr), (0, 3, 1, 2))
    left, right = tl.split(tl.reshape(pairs, (MCUS, 2, 8, 8, 2)))
    # The bias alternates between 1 and 2, so that halves round neither way on average.
    chroma = (left + right + (1 + tl.arange(0, 8) % 2)[None, None, None, :]) >> 2

    out = coefficients + mcu.to(tl.int64) * (MCU_BLOCKS * 64)
    store_blocks(out, luma, reciprocals, mcu < batch * mcus)
    store_blocks(out + 4 * 64, chroma, reciprocals + 64, mcu < batch * mcus)


@triton.jit
def load_rows(images: tl.tensor, row: tl.tensor, column: tl.tensor, width: tl.tensor, WIDE: tl.constexpr) -> tl.tensor:
    """[MCUS,8,16] pixels, with the last repeated past the right edge. With WIDE, a row is three loads of 16 bytes."""
    if WIDE:
        start = (row * (width // 16) + column) * 12
        words = images.to(tl.pointer_type(tl.uint32)) + start[:, :, None] + tl.arange(0, 4)[None, None, :]
        w0, w1, w2, w3 = split4(tl.load(words))
        w4, w5, w6, w7 = split4(tl.load(words + 4))
        w8, w9, w10, w11 = split4(tl.load(words + 8))
        fours = unpack_rgb(join4(w0, w3, w6, w9), join4(w1, w4, w7, w10), join4(w2, w5, w8, w11))
        pixels = tl.reshape(fours, (row.shape[0], 8, 16))
    else:
        x = tl.minimum(16 * column[:, :, None] + tl.arange(0, 16)[None, None, :], width - 1)
        red = images + (3 * row * width)[:, :, None] + 3 * x
        pixels = tl.load(red).to(tl.uint32) | tl.load(red + 1).to(tl.uint32) << 8 | tl.load(red + 2).to(tl.uint32) << 16
    return pixels


@triton.jit
def to_ycbcr(pixels: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """JFIF's weights in 16 bits, with each result less 128. Chroma rounds halves down, so it stops at 127."""
    red = (pixels & 255).to(tl.int32)
    green = ((pixels >> 8) & 255).to(tl.int32)
    blue = ((pixels >> 16) & 255).to(tl.int32)
    luma = (19595 * red + 38470 * green + 7471 * blue + (32768 - (128 << 16))) >> 16
    cb = (32768 * blue - 11059 * red - 21709 * green + 32767) >> 16
    cr = (32768 * red - 27439 * green - 5329 * blue + 32767) >> 16
    return luma, cb, cr


@triton.jit
def store_blocks(out: tl.tensor, samples: tl.tensor, reciprocals: tl.tensor, inside: tl.tensor) -> None:
    """Transform and quantise [MCUS,BLOCKS,8,8] samples, and store each block column by column."""
    MCUS: tl.constexpr = samples.shape[0]
    BLOCKS: tl.constexpr = samples.shape[1]
    # Rows come first and keep two bits of fraction. The result is 8 times the true transform.
    across = dct(samples, 11)
    scaled = tl.reshape(dct(tl.permute(across, (0, 1, 3, 2)), 15), (MCUS, BLOCKS, 64))
    k = tl.arange(0, 64)[None, None, :]
    levels = quantise(scaled, tl.load(reciprocals + k)).to(tl.int16)
    blocks = out[:, None, None] + 64 * tl.arange(0, BLOCKS)[None, :, None]
    tl.store(blocks + k, levels, inside[:, None, None])


@triton.jit
def quantise(scaled: tl.tensor, reciprocal: tl.tensor) -> tl.tensor:
    """scaled / (8 * step), with halves rounded away from zero."""
    level = ((tl.abs(scaled) >> 2) * reciprocal + (1 << RECIPROCAL_BITS.value)) >> (RECIPROCAL_BITS + 1)
    return tl.where(scaled < 0, -level, level)


@triton.jit
def dct(samples: tl.tensor, SHIFT: tl.constexpr) -> tl.tensor:
    """The 8-point DCT along the last of four axes, with weights of about 2**13 * sqrt(2) * cos(n * pi / 16).

    libjpeg's `islow` rounds only at the end of a pass, so it is a matrix, and this is that matrix. Some weights are
    off by one from their twins because they are sums of its rounded factors.
    """
    even, odd = tl.split(tl.reshape(samples, (samples.shape[0], samples.shape[1], 8, 4, 2)))
    x0, x2, x4, x6 = split4(even)
    x1, x3, x5, x7 = split4(odd)
    s0 = x0 + x7
    s1 = x1 + x6
    s2 = x2 + x5
    s3 = x3 + x4
    d0 = x0 - x7
    d1 = x1 - x6
    d2 = x2 - x5
    d3 = x3 - x4
    y0 = 8192 * ((s0 + s3) + (s1 + s2))
    y4 = 8192 * ((s0 + s3) - (s1 + s2))
    y2, y6 = rotate_even(s0 - s3, s1 - s2)
    y1, y3, y5, y7 = rotate_odd(d0, d1, d2, d3)
    sums = tl.reshape(tl.join(join4(y0, y2, y4, y6), join4(y1, y3, y5, y7)), samples.shape)
    return (sums + (1 << (SHIFT - 1))) >> SHIFT


@triton.jit
def rotate_even(a: tl.tensor, b: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """This rotation, like the next, is the same in both directions."""
    return 10703 * a + 4433 * b, 4433 * a - 10704 * b


@triton.jit
def rotate_odd(a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor) -> tuple[tl.tensor, ...]:
    first = 11363 * a + 9633 * b + 6437 * c + 2260 * d
    second = 9633 * a - 2259 * b - 11362 * c - 6436 * d
    third = 6437 * a - 11362 * b + 2261 * c + 9633 * d
    fourth = 2260 * a - 6436 * b + 9633 * c - 11363 * d
    return first, second, third, fourth


@triton.jit
def split4(fours: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The four entries along the last axis."""
    even, odd = tl.split(tl.reshape(fours, fours.shape[:-1] + (2, 2)))  # noqa: RUF005 (Triton 3.6 can't unpack)
    first, third = tl.split(even)
    second, fourth = tl.split(odd)
    return first, second, third, fourth


@triton.jit
def join4(first: tl.tensor, second: tl.tensor, third: tl.tensor, fourth: tl.tensor) -> tl.tensor:
    fours = tl.join(tl.join(first, third), tl.join(second, fourth))
    return tl.reshape(fours, first.shape + (4,))  # noqa: RUF005

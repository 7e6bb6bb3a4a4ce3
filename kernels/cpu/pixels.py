"""Arithmetic on RGBA pixels in a uint32, two channels at a time.

Numba's operators widen integers to 64 bits, which halves the vector lanes. NumPy's functions keep the type.
"""

from typing import Any

from numpy import add, bitwise_and, bitwise_or, left_shift, multiply, right_shift, subtract, uint32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import uncounted
from segmill.kernels.cpu.lines import LINE, widen_line

PAIR, HALVES, EIGHT = uint32(0x00FF00FF), uint32(0x00800080), uint32(8)


@uncounted
def low_bytes(pair: Any) -> Any:
    """Of a pixel, red and blue."""
    return bitwise_and(pair, PAIR)


@uncounted
def high_bytes(pair: Any) -> Any:
    """Of a pixel, green and alpha. Of two 16-bit sums, each over 256."""
    return bitwise_and(right_shift(pair, EIGHT), PAIR)


@uncounted
def join(even: Any, odd: Any) -> Any:
    """The pixel of the high bytes of two pairs of sums."""
    return bitwise_or(high_bytes(even), left_shift(high_bytes(odd), EIGHT))


@uncounted
def alpha_of(pixel: Any) -> Any:
    return right_shift(pixel, uint32(24))


@uncounted
def fade(pixel: Any, factor: Any) -> Any:
    """round(channel * factor / 255) for all four channels."""
    even, odd = add(multiply(low_bytes(pixel), factor), HALVES), add(multiply(high_bytes(pixel), factor), HALVES)
    return join(add(even, high_bytes(even)), add(odd, high_bytes(odd)))


@uncounted
def over(top: Any, under: Any) -> Any:
    return add(top, fade(under, subtract(uint32(255), alpha_of(top))))


@uncounted
def widen(rgb: Host, out: Host) -> None:
    """Fill `out` with pixels from RGB bytes. Their alpha means nothing."""
    whole = len(out) - len(out) % LINE
    for i in range(0, whole, LINE):
        widen_line(rgb, 3 * i, out, i)
    for i in range(whole, len(out)):
        out[i] = rgb[3 * i] | rgb[3 * i + 1] << 8 | rgb[3 * i + 2] << 16

"""Arithmetic on RGBA pixels in a uint32, two channels at a time.

Numba widens integers to 64 bits at every step. The casts back to uint32 let LLVM vectorise with 32-bit lanes.
"""

from typing import Any

from numpy import uint32

from segmill.kernels.cpu.jit import compiled

PAIR = uint32(0x00FF00FF)
HALVES = uint32(0x00800080)


@compiled
def fade(pixel: Any, factor: Any) -> Any:
    """round(channel * factor / 255) for all four channels."""
    even = uint32((pixel & PAIR) * factor + HALVES)
    odd = uint32((pixel >> uint32(8) & PAIR) * factor + HALVES)
    even = uint32(even + (even >> uint32(8) & PAIR)) >> uint32(8) & PAIR
    odd = uint32(odd + (odd >> uint32(8) & PAIR)) >> uint32(8) & PAIR
    return uint32(even | odd << uint32(8))


@compiled
def over(top: Any, under: Any) -> Any:
    return uint32(top + fade(under, uint32(~top) >> uint32(24)))

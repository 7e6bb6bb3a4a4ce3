"""A user's PNG mask, to paint on in its own mode and palette."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from segmill.kernels.arrays import Host

_COLOURED = ("RGB", "RGBA")
_GREY = 0x010101


class Ink(NamedTuple):
    """What stands for a class or an object. A mask goes by the colour, 0xRRGGBB, if there is one."""

    number: int
    colour: int | None = None


def voc_colour(number: int) -> int:
    """VOC's palette deals the number's bits to red, green and blue in turn, from their highest."""
    return sum((number >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(24))


class IdImage:
    def __init__(self, path: Path, size: tuple[int, int] | None = None) -> None:
        with Image.open(path) as image:
            self._mode = image.mode
            self._transparency = image.info.get("transparency")
            colours = np.reshape(image.getpalette() or [], (-1, 3)).astype(np.int32) @ (1 << 16, 1 << 8, 1)
            self._palette: list[int] = colours.tolist()
            self._pixels = np.array(image.resize(size or image.size, Image.Resampling.NEAREST))

    @property
    def values(self) -> Host:
        """[H,W] numbers, or colours if it has three channels."""
        if self._mode in _COLOURED:
            return np.asarray(self._pixels[..., :3].astype(np.int32) @ np.array((1 << 16, 1 << 8, 1), np.int32))
        return self._pixels[..., 0] if self._mode == "LA" else self._pixels

    @property
    def largest(self) -> int:
        """The largest number that it can hold."""
        return 65534 if self._mode.startswith("I") else 254

    def ink_of(self, value: int) -> Ink:
        return Ink(value & 255, value) if self._mode in _COLOURED and value % _GREY else Ink(self._number(value))

    def _number(self, value: int) -> int:
        return value & 255 if self._mode in _COLOURED else value

    def paint(self, window: tuple[slice, slice], mask: Host | bool, ink: Ink) -> None:
        self._pixels[window][mask] = self._pixel(ink)

    def has(self, window: tuple[slice, slice], ink: Ink) -> Host:
        """[h,w] bool: the window's pixels that are of this ink."""
        pixels = self._pixels[window]
        return np.asarray((pixels == self._pixel(ink)).reshape(*pixels.shape[:2], -1).all(-1))

    def _pixel(self, ink: Ink) -> int | tuple[int, ...]:
        if self._mode in _COLOURED:
            colour = ink.number * _GREY if ink.colour is None else ink.colour
            return (colour >> 16, colour >> 8 & 255, colour & 255, 255)[: len(self._mode)]
        if self._mode == "P":
            return self._index(ink)
        number = ink.number if ink.colour is None else ink.colour & 255
        return (number, 255) if self._mode == "LA" else number

    def _index(self, ink: Ink) -> int:
        palette = self._palette
        palette += map(voc_colour, range(len(palette), ink.number + 1))
        if ink.colour is None or palette[ink.number] == ink.colour:
            return ink.number
        if ink.colour not in palette:
            free = min(set(range(256)).difference(np.unique(self._pixels).tolist()))
            palette[free : free + 1] = [ink.colour]
        return palette.index(ink.colour)

    def png(self) -> bytes:
        image = Image.fromarray(self._pixels)
        if self._mode == "P":
            image.putpalette(b"".join(colour.to_bytes(3) for colour in self._palette))
        file = io.BytesIO()
        options = {} if self._transparency is None else {"transparency": self._transparency}
        image.save(file, "PNG", compress_level=3, **options)
        return file.getvalue()

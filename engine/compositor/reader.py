"""Reading and decoding a batch's levels and backgrounds. Nothing here knows of the cache, so any thread may do it.

A level's key is `segment << 4 | level`, and a background's is `-1 - number`.
"""

import math
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np
import simplejpeg

from segmill.engine.backgrounds.base import Backgrounds
from segmill.engine.compositor.backends import Backends
from segmill.engine.compositor.decoders import Decoder, Size, make_decoder
from segmill.engine.compositor.staging import Staging
from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError
from segmill.engine.layout.choice.catalogue import Catalogue
from segmill.kernels.arrays import Array, Host, empty
from segmill.kernels.jpeg_tables import Located, locate, read_header
from segmill.kernels.levels import decode_level

Hand = list[tuple[int, int, Size]]  # each image's key, first pixel and size

# The room for a share's JPEGs starts at so many bytes a pixel, and grows with what they have needed.
PIXEL_BYTES = 0.3
MOST_PIXEL_BYTES = 3
HEADROOM = 1 << 20


class Decoded(NamedTuple):
    starts: dict[int, int]  # each key's first pixel
    colour: Array  # flat RGB bytes, on the device
    alpha: Array  # of the levels, which come first


class Share(NamedTuple):
    """The part of a batch that one thread or helper reads."""

    images: Hand
    staging: Staging  # the levels' alpha goes at its start
    colour_at: int  # where the batch's RGB goes in it, or this share's JPEGs
    jpeg_room: int | None  # bytes. With None they are decoded


class Files(NamedTuple):
    catalogue: Catalogue
    backgrounds: Backgrounds | None

    def read(self, share: Share) -> list[Located]:
        """Where the JPEGs lie in the staging. Those that end past their room are not there."""
        staged = share.staging.array
        colour = staged[share.colour_at :]
        located = []
        used = 0
        for key, start, size in share.images:
            if key < 0:
                jpeg = self.background(key, size)
            else:
                jpeg, alpha = self.level(key)
                staged[start : start + len(alpha)] = np.frombuffer(alpha, np.uint8)
            if share.jpeg_room is None:
                simplejpeg.decode_jpeg(jpeg, buffer=colour[3 * start :][: 3 * size[0] * size[1]])
                continue
            located.append(locate(jpeg, share.colour_at + used))
            if used + len(jpeg) <= share.jpeg_room:
                colour[used : used + len(jpeg)] = np.frombuffer(jpeg, np.uint8)
            used += len(jpeg)
        return located

    def level(self, key: int) -> tuple[bytes, bytes]:
        return self.catalogue.level(key >> 4, key & 15)

    def background(self, key: int, size: Size) -> bytes:
        assert self.backgrounds
        try:
            jpeg = self.backgrounds.jpeg(-1 - key)
            if read_header(jpeg).size != size:
                raise UnusableError("it has another shape")
        except UnusableError as error:
            raise SegmillError(f"The background {self.backgrounds.name(-1 - key)} has changed: {error}.") from None
        return jpeg


@dataclass(frozen=True)
class HostReader:
    """For the CPU's kernels: each image goes straight into its room in the atlas."""

    files: Files
    pool: Executor
    device = None

    def fill(self, rooms: Mapping[int, Host], sizes: Mapping[int, Size]) -> None:
        def decode(key: int, room: Host) -> None:
            if key < 0:
                simplejpeg.decode_jpeg(self.files.background(key, sizes[key]), buffer=room.view(np.uint8))
            else:
                decode_level(*self.files.level(key), room)

        list(self.pool.map(decode, rooms.keys(), rooms.values()))


class DeviceReader:
    """For Triton's kernels. Without a `decoder`, whoever reads a JPEG also decodes it, with libjpeg-turbo."""

    def __init__(
        self,
        device: str,
        decoder: Decoder | None,
        read: Callable[[list[Share]], Iterable[list[Located]]],
        shares: int,
    ) -> None:
        """`read` calls `Files.read` on each of so many `shares`, side by side."""
        self.device = device
        self._decoder = decoder
        self._read = read
        self._shares = shares
        self._decoding = threading.Lock()
        self._idle = list[Staging]()
        self._pixel_bytes = PIXEL_BYTES

    def decode(self, keys: list[int], sizes: Mapping[int, Size]) -> Decoded:
        levels = [key for key in keys if key >= 0]
        keys = levels + [key for key in keys if key < 0]
        shapes = [sizes[key] for key in keys]
        starts = list(accumulate((width * height for width, height in shapes), initial=0))
        alpha_bytes = starts[len(levels)]

        # Dealt in turn, so that each share gets as many large images as the others.
        images = list(zip(keys, starts, shapes, strict=False))
        hands = [images[first :: self._shares] for first in range(min(self._shares, len(images)))]
        if self._decoder:
            staging, located = self._read_jpegs(hands, alpha_bytes, starts[-1])
            if [(file.width, file.height) for file in located] != shapes:
                raise ValueError("a level's colour and its record differ in size")
            colour = empty((3 * starts[-1],), "uint8", self.device)
            with self._decoding:
                self._decoder(staging, located, colour)
        else:
            staging = self._staging(alpha_bytes + 3 * starts[-1])
            list(self._read([Share(hand, staging, alpha_bytes, None) for hand in hands]))
            colour = staging.send(alpha_bytes, alpha_bytes + 3 * starts[-1])
        alpha = staging.send(0, alpha_bytes)
        self._idle.append(staging)
        return Decoded(dict(zip(keys, starts, strict=False)), colour, alpha)

    def _read_jpegs(self, hands: list[Hand], start: int, pixels: int) -> tuple[Staging, list[Located]]:
        """In the order in which they were dealt. Their sizes are a guess until they have been read."""
        room = HEADROOM + math.ceil(self._pixel_bytes * pixels / len(hands))
        while True:
            staging = self._staging(start + room * len(hands))
            shares = [Share(hand, staging, start + room * number, room) for number, hand in enumerate(hands)]
            read = list(self._read(shares))
            needed = max(files[-1].end - files[0].start for files in read)
            if needed <= room:
                return staging, [file for turn in zip_longest(*read) for file in turn if file]
            self._idle.append(staging)
            self._pixel_bytes = min(MOST_PIXEL_BYTES, 1.25 * needed * len(hands) / pixels)
            room = needed

    def _staging(self, size: int) -> Staging:
        """Pinning memory is slow, so it is used again, and has room for a somewhat larger batch."""
        try:
            staging = self._idle.pop()
            if len(staging.array) >= size:
                return staging
        except IndexError:
            pass
        return Staging(1 + size * 5 // 4, self.device)


def threaded_reader(files: Files, backends: Backends, pool: Executor, threads: int) -> HostReader | DeviceReader:
    if backends.device is None:
        return HostReader(files, pool)
    return DeviceReader(backends.device, make_decoder(backends, threads), partial(pool.map, files.read), threads)

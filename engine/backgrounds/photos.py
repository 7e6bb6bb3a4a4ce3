"""Users' photos as backgrounds.

A photo is prepared when it is first drawn: made upright sRGB, scaled to just cover the canvas, and kept in the cache
folder as a JPEG in cells. So a large folder costs only its hashes up front, which are remembered, and every decoder
sees the same simple files.
"""

import contextlib
import hashlib
import math
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import msgspec
import numpy as np
import PIL
import simplejpeg
import xxhash

from segmill.engine.backgrounds.base import Canvas
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.files import printable, walk
from segmill.engine.io.folders import cache_folder, write_whole
from segmill.engine.io.images import SUFFIXES, UnusableError, read_rgba
from segmill.engine.io.likeness import likenesses
from segmill.engine.layout.choice.split import Split
from segmill.engine.rng import Purpose, shuffled, stream
from segmill.engine.sources.finding.split_lists import listed_as_held_out
from segmill.engine.sources.finding.splits import splits_by_folder
from segmill.engine.sources.finding.tree import folder_tree
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host
from segmill.kernels.splice import encode_cells

MAX_OVERHANG = 3  # a photo that covers the canvas may be this many times as long

_SIZE = struct.Struct("<II")  # a prepared photo is a checksum of the rest, its width and height, and the JPEG
_CHECKSUM_BYTES = 8


class Photos:
    def __init__(self, folder: Path, names: list[str], object_free: bool, seed: int, canvas: Canvas) -> None:
        self.folder = folder.resolve()
        self.object_free = object_free
        self.skipped = dict[str, str]()
        self.passed_over = list[str]()  # the folder's files that are not images of a format that is read
        self.notes = list[str]()
        self._names = names
        self._digests = digests(folder, names)
        self._drawn: Sequence[int] = range(len(names))
        self._seed = seed
        self._canvas = canvas.width, canvas.height
        self._quality = canvas.quality
        self._sizes: dict[int, tuple[int, int] | None] = {}
        self.fingerprint = xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode([self._printable(), self._digests]))

    @property
    def files(self) -> Sequence[str]:
        """Below the folder, by number."""
        return self._names

    @property
    def hashes(self) -> Sequence[bytes]:
        return self._digests

    def _printable(self) -> list[str]:
        return list(map(printable, self._names))

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        """From now on, pick none of these files. The others' numbers stay."""
        if reasons:
            self._drawn = [number for number in self._drawn if self._names[number] not in reasons]
            self.skipped |= {printable(file): reason for file, reason in reasons.items()}
            self.fingerprint = xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode([self.fingerprint, self._drawn]))
        if not self._drawn:
            raise self._none_usable(*min(self.skipped.items()))

    def _none_usable(self, name: str, reason: str) -> SegmillError:
        return SegmillError(f"No background in {self.folder} is usable. For one, {name}: {reason}.")

    def keep_side(self, split: Split, side: str) -> None:
        """From now on, pick only the photos on the "train" or "validation" side. Their numbers stay."""
        names = self._printable()
        held_out = split.photos_held_out(printable(str(self.folder)), names, likenesses(self.folder, self._names))
        self._drawn = [number for number in self._drawn if held_out[number] == (side == "validation")]
        torn = [name for name, held in zip(names, held_out, strict=True) if held is None]
        self.skipped |= dict.fromkeys(torn, "segments on both sides of the split may be cut from it")
        photos = counted(len(names), "photo")
        if not self._drawn:
            raise SegmillError(
                f'selection.split leaves "{side}" none of the {photos} in {self.folder}. No photo serves both sides, '
                "and one goes with its copies and the segments cut from it. Add photos."
            )
        self.notes.append(f'The "{side}" side has {len(self._drawn):,} of the {photos}.')

    def name(self, number: int) -> str:
        return printable(self._names[number])

    def pick(self, index: int) -> tuple[int, int, int]:
        """Every photo comes once before any repeats. An unusable one gives its turn to another."""
        total = len(self._drawn)
        lap, position = divmod(index, total)
        for turn in range(total + 1):
            key = stream(self._seed, Purpose.SHUFFLE, index if turn else lap, 2 if turn else 1)[0]
            number = self._drawn[shuffled(turn - 1 if turn else position, total, key)]
            if size := self._size(number):
                return number, *size
        name = self.name(self._drawn[0])
        raise self._none_usable(name, self.skipped.get(name, "it can't be read"))

    def _size(self, number: int) -> tuple[int, int] | None:
        if number not in self._sizes:
            try:
                self._sizes[number] = _SIZE.unpack_from(self._prepared(number))
            except UnusableError as error:
                self._sizes[number] = None
                self.skipped[self.name(number)] = str(error)
        return self._sizes[number]

    def _cover(self, width: int, height: int) -> tuple[int, int]:
        scale = max(self._canvas[0] / width, self._canvas[1] / height)
        return max(self._canvas[0], round(scale * width)), max(self._canvas[1], round(scale * height))

    def jpeg(self, number: int) -> bytes:
        return bytes(self._prepared(number)[_SIZE.size :])

    def small(self, number: int) -> Host:
        """[H,W,3] RGB, at an eighth of the prepared size."""
        return _small(self, number)

    def _prepared(self, number: int) -> memoryview:
        if not self._digests[number]:
            raise UnusableError("the file is missing or can't be read")
        made_from = self._digests[number], self._frame(number), self._quality
        key = xxhash.xxh3_128_hexdigest(repr((made_from, cv2.__version__, PIL.__version__)).encode())
        with contextlib.suppress(OSError):
            stored = memoryview((cache_folder("backgrounds") / key).read_bytes())
            if xxhash.xxh3_64_digest(stored[_CHECKSUM_BYTES:]) == stored[:_CHECKSUM_BYTES]:
                return stored[_CHECKSUM_BYTES:]
        try:
            prepared = self._prepare(self._read(number, self.folder / self._names[number]))
        finally:
            self._require_unchanged(number)
        with contextlib.suppress(OSError):
            write_whole(cache_folder("backgrounds") / key, xxhash.xxh3_64_digest(prepared) + prepared, durable=False)
        return memoryview(prepared)

    def _require_unchanged(self, number: int) -> None:
        """Other pixels must get into neither the dataset nor the cache under the hash that the job began with."""
        path = self.folder / self._names[number]
        with contextlib.suppress(OSError), path.open("rb") as file:
            if hashlib.file_digest(file, xxhash.xxh3_128).digest() == self._digests[number]:
                return
        raise SegmillError(
            f"The background {path} has changed or gone since the job began. Put it back, or start afresh."
        )

    def _frame(self, number: int) -> tuple[int, ...]:
        """What the prepared pixels depend on, besides the file."""
        return self._canvas

    def _read(self, number: int, path: Path) -> Host:
        return self.framed(read_rgba(path, at_least=max(self._canvas)))

    def framed(self, image: Host) -> Host:
        """The part of a photo, or of a mask of its shape, that is used: all but the ends of a panorama."""
        height, width = image.shape[:2]
        aspect = self._canvas[0] / self._canvas[1]
        w = min(width, math.ceil(MAX_OVERHANG * aspect * height))
        h = min(height, math.ceil(MAX_OVERHANG / aspect * width))
        return image[(height - h) // 2 :, (width - w) // 2 :][:h, :w]

    def _prepare(self, rgba: Host) -> bytes:
        bgr = cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR)
        alpha = cv2.extractChannel(rgba, 3)[..., None]
        if alpha.min() < 255:
            bgr = (255 - ((255 - bgr) * alpha.astype(np.uint16) + 127) // 255).astype(np.uint8)  # over white
        size = self._cover(bgr.shape[1], bgr.shape[0])
        return _SIZE.pack(*size) + encode_cells(bgr, size, self._quality)


@lru_cache(64)
def _small(photos: Photos, number: int) -> Host:
    """A batch of scenes may be tried many times."""
    return np.asarray(simplejpeg.decode_jpeg(photos.jpeg(number), min_height=1, min_width=1))


def photos_in(folder: Path, object_free: bool, seed: int, canvas: Canvas) -> Photos:
    if not folder.is_dir():
        raise SegmillError(f"`backgrounds`: there is no folder {folder}.")
    files = list(walk(folder, ("",)))
    names = [name for name in files if name.lower().endswith(SUFFIXES)]
    others = [printable(name) for name in files if not name.lower().endswith(SUFFIXES)]
    if not names:
        rest = f" of a format that is read, only {counted(len(others), 'file')} such as {others[0]}" if others else ""
        raise SegmillError(f"`backgrounds`: {folder} holds no images{rest}.")
    held_out = {name for name, split in splits_by_folder(names).items() if split != "train"}
    with contextlib.suppress(SegmillError):  # a file that can't be read as a split may be of another task
        listed = listed_as_held_out(folder_tree(folder, files), names)
        if len(listed) < len(names):  # else they were asked for, or the lists are a task's folds
            held_out |= listed
    if len(held_out) == len(names):
        raise SegmillError(
            f"`backgrounds`: {folder} has only validation or test photos. To use them, give their folder."
        )
    photos = Photos(folder, [name for name in names if name not in held_out], object_free, seed, canvas)
    photos.skipped |= dict.fromkeys(map(printable, sorted(held_out)), "a validation or test photo")
    photos.passed_over = others
    return photos

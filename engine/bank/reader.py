"""An open bank. Opening maps the index and makes no object for a segment; the rest is read by offset."""

import os
import re
import weakref
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
import xxhash
import zstandard

from segmill.engine.bank import format as bank
from segmill.engine.bank.levels import level_size
from segmill.engine.errors import SegmillError
from segmill.engine.folders import write_whole
from segmill.kernels.arrays import Host


class _File:
    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor)


class Bank:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.header = header = bank.read_header(self.folder)
        self.categories = header.categories
        self.index = self._map(bank.INDEX, bank.ROW, sum(header.counts))
        self.members = self._map(bank.order_name(len(self)), bank.MEMBER, len(self))
        for name, size in [
            (bank.RECORDS, header.records),
            *((bank.part_name(i), n) for i, n in enumerate(header.parts)),
        ]:
            self._require(name, size)
        self._starts, self._lengths = self.index["record"], self.index["length"]
        self._open = lru_cache(200)(lambda name: _File(self.folder / name))
        self.segment = lru_cache(8192)(self._read_segment)

    def __len__(self) -> int:
        return len(self.index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bank, (self.folder.resolve(),)

    def _damaged(self, name: str, how: str) -> SegmillError:
        return SegmillError(f"The bank file {self.folder / name} is damaged: {how}. Copy or import the bank again.")

    def _require(self, name: str, size: int) -> None:
        if size and not ((self.folder / name).is_file() and (self.folder / name).stat().st_size >= size):
            raise self._damaged(name, "it is missing or cut short")

    def _map(self, name: str, dtype: np.dtype[Any], count: int) -> Host:
        self._require(name, count * dtype.itemsize)
        return np.asarray(np.memmap(self.folder / name, dtype, "r", shape=count)) if count else np.empty(0, dtype)

    def _read(self, name: str, offset: int, size: int) -> bytes:
        file = self._open(name)
        return os.pread(file.descriptor, size, offset)

    def _read_segment(self, row: int) -> bank.Segment:
        start, length = self._starts.item(row), self._lengths.item(row)
        if start + length > self.header.records:
            raise self._damaged(bank.INDEX, f"row {row} points outside the records")
        if segment := bank.unpack(self._read(bank.RECORDS, start, length)):
            return segment
        raise self._damaged(bank.RECORDS, f"record {row} fails its checksum")

    def coarse_masks(self, rows: Host) -> Host:
        """[N, GRID * GRID] uint8. Planning needs nothing else of a record, which is checked when it is read whole."""
        file, size = self._open(bank.RECORDS), bank.GRID**2
        descriptor, read = file.descriptor, os.pread
        cells = b"".join([read(descriptor, size, at) for at in (self._starts[rows] + bank.COARSE_AT).tolist()])
        return np.frombuffer(cells, np.uint8).reshape(len(rows), size)

    def level(self, row: int, level: int) -> tuple[bytes, bytes]:
        """A level's colour as JPEG, and its alpha as one byte a pixel."""
        segment = self.segment(row)
        stored, name = segment.levels[level], bank.part_name(segment.part)
        data = self._read(name, segment.offset + stored.offset, stored.colour + stored.alpha)
        if xxhash.xxh3_64_intdigest(data) != stored.checksum:
            raise self._damaged(name, f"the pixels of {segment.key} fail their checksum")
        return data[: stored.colour], zstandard.decompress(data[stored.colour :])

    def rgba(self, row: int, level: int = 0) -> Host:
        """[H,W,4] with straight alpha."""
        colour, alpha = self.level(row, level)
        width, height = level_size(self.segment(row).width, self.segment(row).height, level)
        return np.dstack([simplejpeg.decode_jpeg(colour), np.frombuffer(alpha, np.uint8).reshape(height, width)])

    def score_names(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / bank.SCORES).glob("*.f32"))

    def scores(self, name: str) -> Host:
        """One float32 a segment, higher for better; NaN for a segment that has not been scored."""
        if name not in self.score_names():
            raise SegmillError(
                f"{self.folder} has no score {name!r}. It has: {', '.join(self.score_names()) or 'none'}."
            )
        values = np.fromfile(self.folder / bank.SCORES / f"{name}.f32", "<f4", len(self))
        return np.pad(values, (0, len(self) - len(values)), constant_values=np.nan)

    def write_scores(self, name: str, values: Host) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise SegmillError(f"A score's name has letters, digits, _ and - only, unlike {name!r}.")
        if np.shape(values) != (len(self),):
            raise SegmillError(f"{self.folder} has {len(self)} segments, but the scores have shape {np.shape(values)}.")
        (self.folder / bank.SCORES).mkdir(exist_ok=True)
        write_whole(self.folder / bank.SCORES / f"{name}.f32", np.asarray(values, "<f4").tobytes())

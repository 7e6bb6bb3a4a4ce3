"""Knowing a photo again after it was renamed, re-encoded or resized.

Two files are one photo if their thumbnails differ nowhere by more than a few levels. So another frame of the same
scene is another photo, as soon as anything in it has moved.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segmill.engine.io.digests import digests, remembered
from segmill.engine.io.images import UnusableError, read_shrunk, shrunk
from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled

SIDE = 24  # cells of brightness each way
BLOCKS = 4  # cells of colour each way
LENGTH = SIDE**2 + 3 * BLOCKS**2  # bytes in a thumbnail
UNKNOWN = 0  # the value of a cell that is not opaque
LEAST_KNOWN = 32  # cells of brightness
LEAST_CONTRAST = 4  # their standard deviation. Any blank wall is like any other
ALIKE = 6  # levels, by which a cell may differ. A dull picture's may by less:
CONTRAST_SHARE = 0.25
MEAN_SHARE = 0.2  # of what a cell may differ by, for the mean over all
STRETCH = 128  # thumbnails that are ruled out at a time
LUMA = 0.299, 0.587, 0.114


class Likeness(NamedTuple):
    """Either may be empty, and is then like no other."""

    digest: bytes  # of the file
    thumbnail: bytes

    @property
    def whole(self) -> bool:
        return bool(self.thumbnail) and UNKNOWN not in self.thumbnail

    @property
    def provenance(self) -> dict[str, str]:
        """For a segment that was cut from this picture."""
        return {"photo_hash": self.digest.hex(), "thumbnail": self.thumbnail.hex()}


def likeness_in(provenance: dict[str, str]) -> Likeness:
    return Likeness(bytes.fromhex(provenance.get("photo_hash", "")), bytes.fromhex(provenance.get("thumbnail", "")))


def likenesses(folder: Path, names: Sequence[str]) -> list[Likeness]:
    """Each file is decoded once, and remembered."""
    thumbnails = remembered("thumbnails", lambda path: file_thumbnail(Path(os.fsdecode(path))), folder, names)
    return list(map(Likeness, digests(folder, names), thumbnails))


def file_thumbnail(path: Path) -> bytes:
    try:
        return _cells(read_shrunk(path, SIDE))
    except UnusableError:
        return b""


def thumbnail(rgba: Host) -> bytes:
    """A cut-out that still has its photo's frame is like that photo wherever it is opaque."""
    return _cells(shrunk(rgba, SIDE))


def _cells(small: Host) -> bytes:
    opaque = small[..., 3] >= 250
    brightness = small[..., :3] @ LUMA
    if opaque.sum() < LEAST_KNOWN or brightness[opaque].std() < LEAST_CONTRAST:
        return b""
    blocks = BLOCKS, SIDE // BLOCKS, BLOCKS, SIDE // BLOCKS, -1
    colours = small[..., :3].reshape(blocks).mean((1, 3))
    values = np.append(brightness, colours).round().clip(UNKNOWN + 1, 255)
    known = np.append(opaque, opaque.reshape(blocks).all((1, 3)).repeat(3))
    return np.where(known, values, UNKNOWN).astype(np.uint8).tobytes()


def originals(pictures: Sequence[Likeness], among: Sequence[Likeness]) -> list[int | None]:
    """For each picture, the place of the first among the others that it is a copy of, or is cut from."""
    first = {one.digest: place for place, one in reversed(list(enumerate(among))) if one.digest}
    found = [first.get(one.digest) for one in pictures]
    ours, our_cells = _stacked(pictures)
    theirs, their_cells = _stacked(among)
    if ours and theirs:
        usual = their_cells.mean(0).astype(np.int64)
        rows = _first_alike(our_cells, their_cells, their_cells.T.copy(), usual)
        for place, row in zip(ours, rows.tolist(), strict=True):
            found[place] = theirs[row] if row >= 0 else found[place]
    return found


def _stacked(pictures: Sequence[Likeness]) -> tuple[list[int], Host]:
    """The places of those that have a thumbnail, and their [N,LENGTH] cells."""
    places = [place for place, one in enumerate(pictures) if len(one.thumbnail) == LENGTH]
    cells = b"".join(pictures[place].thumbnail for place in places)
    return places, np.frombuffer(cells, np.uint8).reshape(-1, LENGTH)


@compiled
def _first_alike(ours: Host, theirs: Host, columns: Host, usual: Host) -> Host:
    """A row of theirs for each of ours, or -1. The least usual cell in each half of a thumbnail rules out most."""
    rows = np.empty(len(ours), np.int64)
    for i in range(len(ours)):
        own = ours[i]
        upper = _least_usual(own, usual, 0, SIDE**2 // 2)
        lower = _least_usual(own, usual, SIDE**2 // 2, SIDE**2)
        upper = upper if own[upper] != UNKNOWN else lower
        lower = lower if own[lower] != UNKNOWN else upper
        rows[i] = _search(own, theirs, columns[upper], own[upper], columns[lower], own[lower])
    return rows


@compiled
def _search(own: Host, theirs: Host, uppers: Host, upper: int, lowers: Host, lower: int) -> int:
    limit = _tolerance(own)
    for start in range(0, len(theirs), STRETCH):
        if _any_near(uppers[start : start + STRETCH], upper, lowers[start : start + STRETCH], lower):
            for row in range(start, min(start + STRETCH, len(theirs))):
                near = _gap(uppers[row], upper) <= ALIKE and _gap(lowers[row], lower) <= ALIKE
                if near and _alike(own, theirs[row], limit):
                    return row
    return -1


@compiled
def _any_near(uppers: Host, upper: int, lowers: Host, lower: int) -> bool:
    """In bytes and with no branch, so that it compiles to vector instructions."""
    least = np.uint8(255)
    for row in range(len(uppers)):
        above = np.uint8(max(uppers[row], upper) - min(uppers[row], upper))
        below = np.uint8(max(lowers[row], lower) - min(lowers[row], lower))
        least = min(least, max(above, below))
    return bool(least <= ALIKE)


@compiled
def _gap(one: int, other: int) -> int:
    return int(abs(np.int64(one) - np.int64(other)))


@compiled
def _least_usual(own: Host, usual: Host, start: int, stop: int) -> int:
    best = start
    for cell in range(start, stop):
        if own[best] == UNKNOWN or (
            own[cell] != UNKNOWN and _gap(own[cell], usual[cell]) > _gap(own[best], usual[best])
        ):
            best = cell
    return best


@compiled
def _tolerance(own: Host) -> float:
    count = total = squares = 0.0
    for cell in range(SIDE**2):
        count += own[cell] != UNKNOWN
        total += own[cell]
        squares += float(own[cell]) ** 2
    return float(min(ALIKE, CONTRAST_SHARE * (squares / count - (total / count) ** 2) ** 0.5))


@compiled
def _alike(own: Host, other: Host, limit: float) -> bool:
    count = total = 0
    for cell in range(LENGTH):
        if own[cell] != UNKNOWN:
            gap = _gap(own[cell], other[cell])
            if gap > limit:
                return False
            count += 1
            total += gap
    return total <= max(1.0, MEAN_SHARE * limit) * count

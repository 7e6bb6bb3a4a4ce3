"""Knowing a photo again after it was renamed, re-encoded or resized.

Two files are one photo if their thumbnails differ nowhere by more than a few levels. A thumbnail misses a small object
before a fixed camera, so where both files are at hand, their details must agree too.
"""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from segmill.engine.io.digests import digests, remembered
from segmill.engine.io.images import UnusableError, read_header, read_shrunk, shrunk
from segmill.engine.io.thumbnail_search import BLOCKS, LENGTH, SIDE, UNKNOWN, first_alike
from segmill.kernels.arrays import Host

LEAST_KNOWN = 32  # cells of brightness
LEAST_CONTRAST = 4  # their standard deviation. Any blank wall is like any other
LUMA = 0.299, 0.587, 0.114
DETAIL_SIDE = 96  # cells of brightness each way, with half as many of colour
DETAIL_PIXELS = 360  # on the shorter side. Making a copy that is smaller changes its details
DETAIL_ALIKE = 24  # levels. Programs that resize put a sharp edge in slightly different places
COLOUR_GAIN = 2  # saving again changes a cell's colour less than its brightness
SAME_SHAPE = 0.03  # between two ratios of width to height
CORRELATED = 0.95  # the brightness of two thumbnails that something else says are of one picture
TWINS = 0.98
NEAR = 0.9
MOST_NEAR = 3
ASKEW = 0.8
ANGLES = range(-30, 31, 6)  # degrees
SCALES = 0.8, 0.9, 1, 1.1, 1.25
AT_ONCE = 1 << 22  # correlations

Name = TypeVar("Name")


class Likeness(NamedTuple):
    """An empty digest or thumbnail is like no other."""

    digest: bytes  # of the file
    thumbnail: bytes
    file: tuple[Path, str] | None = None  # a folder and a name below it, if the picture is at hand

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
    return list(map(Likeness, digests(folder, names), thumbnails, ((folder, name) for name in names)))


def at_hand(
    pictures: Sequence[tuple[Name, Likeness]], folder: Path, files: Sequence[str]
) -> list[tuple[Name, Likeness]]:
    """A bank doesn't know where its photos are. These are its pictures, each with the file here that has its bytes."""
    known = {digest: (folder, file) for digest, file in zip(digests(folder, files), files, strict=True) if digest}
    return [(name, one._replace(file=one.file or known.get(one.digest))) for name, one in pictures]


def file_thumbnail(path: Path | bytes) -> bytes:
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


def turns(picture: Likeness) -> list[Likeness]:
    """The thumbnails of its seven other poses, by flips and quarter turns."""
    if len(picture.thumbnail) != LENGTH:
        return []
    cells = np.frombuffer(picture.thumbnail, np.uint8)
    grids = [cells[: SIDE**2].reshape(SIDE, SIDE), cells[SIDE**2 :].reshape(BLOCKS, BLOCKS, 3)]
    return [Likeness(b"", own.tobytes() + colours.tobytes()) for own, colours in zip(*map(poses, grids), strict=True)][
        1:
    ]


def poses(grid: Host) -> list[Host]:
    """All eight: as it is and flipped, and then the same once transposed."""
    return [own[::down, ::across] for own, down, across in product((grid, grid.swapaxes(0, 1)), (1, -1), (1, -1))]


def poses_alike(first: Likeness, second: Likeness) -> list[int]:
    """The poses in which the first looks like the second, whatever their brightness and contrast. 0 is its own."""
    if not (first.whole and second.whole):
        return []
    cells = [np.frombuffer(one.thumbnail, np.uint8, SIDE**2) for one in (second, first, *turns(first))]
    return np.flatnonzero(np.asarray(np.corrcoef(cells))[0, 1:] >= CORRELATED).tolist()


def lone_twins(pictures: Sequence[Likeness], among: Sequence[Likeness]) -> Iterator[tuple[int, int, int]]:
    """Places of two that agree in the pattern of their brightness, and how many pictures come near, if those are few.

    That outlasts greying and rough resampling. Frames of one camera agree too, but there are many of those.
    """
    (ours, our_patterns), (theirs, their_patterns) = _patterns(pictures), _patterns(among)
    step = 1 + AT_ONCE // max(len(ours), 1)
    for start in range(0, len(theirs), step):
        correlations = their_patterns[start : start + step] @ our_patterns.T
        near = np.count_nonzero(correlations >= NEAR, axis=1)
        for other, own in np.argwhere((near[:, None] <= MOST_NEAR) & (correlations >= TWINS)).tolist():
            yield ours[own], theirs[start + other], int(near[other])


def _patterns(pictures: Sequence[Likeness]) -> tuple[list[int], Host]:
    """The places of those that have a thumbnail, and its brightness at half the side, as a unit vector about 0."""
    places, cells = _stacked(pictures)
    halved = cells[:, : SIDE**2].reshape(-1, SIDE // 2, 2, SIDE // 2, 2).mean((2, 4), np.float32)
    centred = (halved - halved.mean((1, 2), keepdims=True)).reshape(-1, SIDE**2 // 4)
    return places, centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)


def alike_askew(first: Likeness, second: Likeness) -> bool:
    """Whether their middles agree once one is turned and scaled a little. Chance does that too, if seldom."""
    if not (first.whole and second.whole):
        return False
    ours, theirs = (np.frombuffer(one.thumbnail, np.uint8, SIDE**2).reshape(SIDE, SIDE) for one in (first, second))
    centre = ((SIDE - 1) / 2,) * 2
    moves = (cv2.getRotationMatrix2D(centre, angle, scale) for angle, scale in product(ANGLES, SCALES))
    middle = np.s_[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    moved = (cv2.warpAffine(ours, move, (SIDE, SIDE))[middle] for move in moves)
    return any(cv2.matchTemplate(one, theirs[middle], cv2.TM_CCOEFF_NORMED).item() >= ASKEW for one in moved)


def plainly_differ(first: Path, second: Path) -> bool:
    return unlike(*(Likeness(b"", file_thumbnail(file)) for file in (first, second)))


def unlike(first: Likeness, second: Likeness) -> bool:
    """Whether they are other pictures as they lie. Of a dull or unreadable one there is no telling."""
    return first.whole and second.whole and 0 not in poses_alike(first, second)


def originals(pictures: Sequence[Likeness], among: Sequence[Likeness]) -> list[int | None]:
    """For each picture, the place of the first among the others that it is a copy of, or is cut from."""
    found = _look_alikes(pictures, among)
    firsts = ((place, among[first]) for place, first in enumerate(found) if first is not None)
    doubtful = [place for place, first in firsts if first.file and first.digest != pictures[place].digest]
    ours = _details(pictures, doubtful)
    if not ours:
        return found
    looked_at = [pictures[place] for place in ours]
    rivals = {place for place, first in enumerate(_look_alikes(among, looked_at)) if first is not None}
    rivals |= {first for place in ours if (first := found[place]) is not None}
    theirs = _details(among, sorted(rivals))
    plain = sorted(rivals - theirs.keys())  # of which only the thumbnails can be compared
    by_thumbnail = _look_alikes(looked_at, [among[place] for place in plain])
    for place, first, row in zip(ours, _first_by_details(ours, theirs), by_thumbnail, strict=True):
        found[place] = plain[row] if first is None and row is not None else first
    return found


def same_picture(first: Path, second: Path) -> bool:
    """Whether two files agree in their shapes and details, transparency too."""
    try:
        shapes = [width / height for width, height, _ in map(read_header, (first, second))]
        ours, theirs = (read_shrunk(path, DETAIL_SIDE) for path in (first, second))
    except UnusableError:
        return False
    return math.isclose(*shapes, rel_tol=SAME_SHAPE) and same_details(ours, theirs)


def same_details(ours: Host, theirs: Host) -> bool:
    """Of two shrunk RGBA pictures."""
    gaps = abs(ours.astype(np.int16) - theirs)
    opaque = np.minimum(ours[..., 3], theirs[..., 3]) == 255
    return bool(gaps[opaque].max(initial=0) <= DETAIL_ALIKE and gaps[..., 3].max() <= 2 * DETAIL_ALIKE)


def _details(pictures: Sequence[Likeness], places: Sequence[int]) -> dict[int, Host]:
    """The cells of those at these places that are at hand, opaque and large enough."""
    names = defaultdict[Path, dict[int, str]](dict)
    for place in places:
        if (file := pictures[place].file) and pictures[place].whole:
            folder, name = file
            names[folder][place] = name
    found = dict[int, bytes]()
    for folder, own in names.items():
        found |= zip(own, remembered("details", _file_details, folder, list(own.values())), strict=True)
    return {place: np.frombuffer(found[place], np.uint8) for place in places if found.get(place)}


def _file_details(name: bytes) -> bytes:
    path = Path(os.fsdecode(name))
    try:
        if min(read_header(path)[:2]) < DETAIL_PIXELS:
            return b""
        small = cv2.cvtColor(read_shrunk(path, DETAIL_SIDE)[..., :3], cv2.COLOR_RGB2YCrCb)
    except UnusableError:
        return b""
    colours = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)[..., 1:]
    vivid = (COLOUR_GAIN * (colours - 128.0) + 128).clip(0, 255).astype(np.uint8)
    return small[..., 0].tobytes() + vivid.tobytes()


def _first_by_details(ours: dict[int, Host], theirs: dict[int, Host]) -> list[int | None]:
    """The first of theirs for each of ours. Either one's least usual cell, which is on its object, rules out most."""
    if not theirs:
        return [None] * len(ours)
    places = list(theirs)
    cells = np.stack(list(theirs.values()))
    usual = cells.mean(0).astype(np.int16)
    peaks = np.array([abs(row - usual).argmax() for row in cells])
    at_peaks = cells[np.arange(len(cells)), peaks]
    found = []
    for row in ours.values():
        own = row.astype(np.int16)
        peak = abs(own - usual).argmax()
        gaps = np.maximum(abs(cells[:, peak] - own[peak]), abs(at_peaks - own[peaks]))
        near = np.flatnonzero(gaps <= DETAIL_ALIKE)
        found.append(next((places[other] for other in near if abs(cells[other] - own).max() <= DETAIL_ALIKE), None))
    return found


def _look_alikes(pictures: Sequence[Likeness], among: Sequence[Likeness]) -> list[int | None]:
    """As `originals`, by digests and thumbnails alone."""
    first = {one.digest: place for place, one in reversed(list(enumerate(among))) if one.digest}
    found = [first.get(one.digest) for one in pictures]
    ours, our_cells = _stacked(pictures)
    theirs, their_cells = _stacked(among)
    if ours and theirs:
        usual = their_cells.mean(0).astype(np.int64)
        rows = first_alike(_cores(our_cells), their_cells, their_cells.T.copy(), usual)
        for place, row in zip(ours, rows.tolist(), strict=True):
            found[place] = theirs[row] if row >= 0 else found[place]
    return found


def _cores(cells: Host) -> Host:
    """Cut-outs' thumbnails without their outermost cells, which may be a little less opaque in a resized copy."""
    known = np.pad(cells[:, : SIDE**2].reshape(-1, SIDE, SIDE) != UNKNOWN, ((0, 0), (1, 1), (1, 1)), "edge")
    core = known[:, 1:-1, 1:-1] & known[:, :-2, 1:-1] & known[:, 2:, 1:-1] & known[:, 1:-1, :-2] & known[:, 1:-1, 2:]
    blocks = core.reshape(-1, BLOCKS, SIDE // BLOCKS, BLOCKS, SIDE // BLOCKS).all((2, 4))
    kept = np.hstack([core.reshape(len(cells), -1), blocks.reshape(len(cells), -1).repeat(3, 1)])
    too_small = core.sum((1, 2)) < LEAST_KNOWN
    return np.where(kept | too_small[:, None], cells, UNKNOWN)


def _stacked(pictures: Sequence[Likeness]) -> tuple[list[int], Host]:
    """The places of those that have a thumbnail, and their [N,LENGTH] cells."""
    places = [place for place, one in enumerate(pictures) if len(one.thumbnail) == LENGTH]
    cells = b"".join(pictures[place].thumbnail for place in places)
    return places, np.frombuffer(cells, np.uint8).reshape(-1, LENGTH)

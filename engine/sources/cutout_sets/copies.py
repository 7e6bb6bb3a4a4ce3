"""Files in a folder of cut-outs that show one picture of an object: resized, padded, trimmed, mirrored or turned."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from segmill.engine.io.digests import digests, remembered
from segmill.engine.io.images import UnusableError, read_rgba, shrunk
from segmill.engine.io.likeness import (
    DETAIL_SIDE,
    SAME_SHAPE,
    Likeness,
    originals,
    poses,
    same_details,
    thumbnail,
    turns,
)
from segmill.engine.io.thumbnail_search import SIDE
from segmill.kernels.arrays import Host

MOST_COMPARED = 2000  # files, since each is decoded for it. Of more, only the bytes are compared
REACH = 2  # standard deviations of an object's pixels, from its centre to the side of its frame


class Copies(NamedTuple):
    """From the hash of each file that has a copy, to the first such file's."""

    plain: dict[bytes, bytes]
    posed: dict[bytes, bytes]  # mirrored and turned ones too, which may rightly be of another class


class _Framed(NamedTuple):
    rgba: Host
    shape: float  # its width over its height, before it was made square
    side: int  # the shorter, in the file's pixels


def find_copies(folder: Path, files: Sequence[str]) -> Copies:
    files = files if len(files) <= MOST_COMPARED else []
    hashes = digests(folder, files)
    pictures = [Likeness(b"", cells) for cells in remembered("objects", _thumbnail, folder, files)]
    turned = [(place, pose) for place, picture in enumerate(pictures) for pose in (picture, *turns(picture))]
    found = originals([pose for _, pose in turned], pictures)
    framed = lru_cache(64)(lambda place: _framed(folder / files[place], DETAIL_SIDE))
    copies = Copies({}, {})
    for place, first in dict.fromkeys((place, first) for (place, _), first in zip(turned, found, strict=True)):
        if first is None or hashes[first] == hashes[place]:
            continue
        pose = _same_pose(framed(place), framed(first))
        if pose is not None:
            _link(copies.posed, hashes[first], hashes[place])
        if pose == 0:
            _link(copies.plain, hashes[first], hashes[place])
    return copies


def _link(firsts: dict[bytes, bytes], first: bytes, copy: bytes) -> None:
    head = firsts.get(first) or firsts.get(copy) or first
    firsts |= {first: head, copy: head}


def _thumbnail(path: bytes) -> bytes:
    try:
        return thumbnail(_framed(Path(os.fsdecode(path)), SIDE).rgba)
    except UnusableError:
        return b""


def _framed(path: Path, side: int) -> _Framed:
    """The frame goes by the object's moments, which neither a margin nor resizing moves by even a pixel."""
    rgba = read_rgba(path, managed=False, at_least=4 * side)
    moments = cv2.moments(cv2.extractChannel(rgba, 3))
    if not (moments["mu20"] and moments["mu02"]):
        raise UnusableError("an empty mask")
    centre = np.divide((moments["m10"], moments["m01"]), moments["m00"]) + 0.5
    reach = REACH * np.sqrt(np.divide((moments["mu20"], moments["mu02"]), moments["m00"]))
    margin = 1 + max(0, int(np.max([reach - centre, centre + reach - rgba.shape[1::-1]])))
    padded = cv2.copyMakeBorder(rgba, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    left, top = centre + margin - reach
    right, bottom = centre + margin + reach
    return _Framed(shrunk(padded, side, (left, top, right, bottom)), reach[0] / reach[1], int(2 * reach.min()))


def _same_pose(own: _Framed, other: _Framed) -> int | None:
    """The first of `poses` in which the one is the other, as far as the smaller file shows details."""
    side = int(np.clip(min(own.side, other.side) // 3, SIDE, DETAIL_SIDE))
    theirs = shrunk(other.rgba, side)
    for number, pose in enumerate(poses(shrunk(own.rgba, side))):
        shape = own.shape if number < 4 else 1 / own.shape
        if abs(shape / other.shape - 1) <= SAME_SHAPE and same_details(pose, theirs):
            return number
    return None

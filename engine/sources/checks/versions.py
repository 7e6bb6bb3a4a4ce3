"""Photos of a dataset that are one picture, perhaps mirrored, turned or retouched. Their labels lead to them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segmill.engine.io.likeness import likenesses, poses_alike
from segmill.engine.sources.labelled import LabelledPhoto, places
from segmill.kernels.arrays import Host

MOST_VERSIONS = 12  # of a photo. More with the same boxes show things in a fixed place
MOST_BOXES = 200  # of a photo, that are compared
BINS = 147.3  # along a side. With a round number, round shares would lie on the bins' edges
SAME_PLACE = 0.005  # of a photo's side


class Versions(NamedTuple):
    first: LabelledPhoto
    second: LabelledPhoto
    turned: bool  # or mirrored
    # The classes of each two boxes that lie on one object. None if the boxes have not turned with the picture.
    classes: list[tuple[int | None, int | None]] | None


def versions_among(folder: Path, photos: Sequence[LabelledPhoto]) -> Iterator[Versions]:
    """Each two that have the same boxes, as they lie or once turned, and pictures that are alike in some pose."""
    by_signature = defaultdict[tuple[float, ...], list[LabelledPhoto]](list)
    for entry in photos:
        if entry.file and entry.objects and all(item.box for item in entry.objects):
            by_signature[_signature(entry)].append(entry)
    groups = (group for group in by_signature.values() if len(group) <= MOST_VERSIONS)
    pairs = [(*pair, _matches(*pair)) for group in groups for pair in combinations(group, 2)]
    pairs = [pair for pair in pairs if pair[2]]
    files = sorted({entry.file for first, second, _ in pairs for entry in (first, second)})
    pictures = dict(zip(files, likenesses(folder, files), strict=True))
    for first, second, matches in pairs:
        poses = poses_alike(pictures[first.file], pictures[second.file])
        if agreed := [pose for pose in poses if pose in matches]:
            yield Versions(first, second, agreed[0] != 0, matches[agreed[0]])
        elif poses and 0 in matches:
            yield Versions(first, second, True, None)


def _signature(entry: LabelledPhoto) -> tuple[float, ...]:
    """What no flip or quarter turn changes: the number of boxes, and the largest's size and offset from the middle."""
    x, y, w, h = max((item.box for item in entry.objects if item.box), key=lambda box: box[2] * box[3])
    axes = sorted([_binned(x, w, max(entry.photo.width, 1)), _binned(y, h, max(entry.photo.height, 1))])
    return len(entry.objects), *axes[0], *axes[1]


def _binned(start: float, size: float, side: int) -> tuple[int, int]:
    offset = abs(start + size / 2 - side / 2)
    return round(BINS * size / side), round(BINS * offset / side)


def _matches(first: LabelledPhoto, second: LabelledPhoto) -> dict[int, list[tuple[int | None, int | None]]]:
    """For each pose of the first in which its boxes lie on the second's, the classes of each two."""
    our_classes, ours = zip(*places(first)[:MOST_BOXES], strict=True)
    their_classes, theirs = zip(*places(second), strict=True)
    other_class = np.not_equal.outer(our_classes, their_classes)
    found = {}
    for pose, boxes in enumerate(_poses(np.array(ours))):
        gaps = abs(boxes[:, None] - np.array(theirs)).max(2)
        if gaps.min(1).max() <= SAME_PLACE:
            nearest = (2 * (gaps > SAME_PLACE) + other_class).argmin(1)  # one box may have two classes
            found[pose] = [(own, their_classes[at]) for own, at in zip(our_classes, nearest.tolist(), strict=True)]
    return found


def _poses(boxes: Host) -> Iterator[Host]:
    """[N,4] in shares, as they are and then in the order of `poses_alike`."""
    for own, upside_down, mirrored in product((boxes, boxes[:, [1, 0, 3, 2]]), (False, True), (False, True)):
        x, y, w, h = own.T
        yield np.stack([1 - x - w if mirrored else x, 1 - y - h if upside_down else y, w, h], 1)

"""A converted dataset often keeps its first labels beside the new ones. They tell where the conversion went wrong."""

from collections import Counter
from pathlib import Path

import numpy as np
from pycocotools import mask as coco

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.language.inflection import loose_spelling
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, places
from segmill.engine.sources.source import Skipped
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

SAME_BOX = 0.9  # their IoU
SAME_OBJECT = 0.5
FEW = 2  # objects, which may have been corrected in one format only


def compare_formats(path: Path, dataset: LabelledDataset, other: LabelledDataset, formats: tuple[str, str]) -> None:
    """Skip each photo with more objects or other classes in the other. Refuse a set whose classes have moved.

    The other's splits count if the dataset has none. A class may have been renamed, or merged into another, but one
    that is still listed must have kept its name.
    """
    ours, theirs = (_names(own) for own in (dataset, other))
    listed = set(ours.values())
    shared = listed.intersection(theirs.values())
    twins = {entry.file: entry for entry in other.photos if entry.file and entry.objects and not entry.fault}
    unsplit = len(dataset.training) == len(dataset.photos)
    splits = {entry.file: entry.split for entry in other.photos if entry.file and unsplit}
    if unread := sorted(twins.keys() - {entry.file for entry in dataset.photos}):
        photos = counted(len(unread), "photo")
        dataset.notes.append(f"Labelled only in {formats[1]}, and left out: {photos}, such as {printable(unread[0])}.")
    pairs = Counter[tuple[str, str]]()
    for entry in dataset.photos:
        if entry.split == "train":
            entry.split = splits.get(entry.file, "train")
        if entry.fault or not (twin := twins.get(entry.file)):
            continue
        overlaps = _overlaps(entry, twin)
        same = ((entry.objects[row], twin.objects[column]) for row, column in np.argwhere(overlaps >= SAME_BOX))
        classes = [(ours.get(first.category_id, ""), theirs.get(second.category_id, "")) for first, second in same]
        pairs.update(classes)
        if any(own != name and {own, name} <= shared for own, name in classes):
            entry.fault = Skipped(entry.photo.name, f"one of its objects has another class in {formats[1]}")
        lacking = (item for item, own in zip(twin.objects, overlaps.T, strict=True) if not (own >= SAME_OBJECT).any())
        if any(
            item.box and not (item.crowd or item.difficult) and theirs.get(item.category_id) in listed
            for item in lacking
        ):
            reason = f"it has objects in {formats[1]} that it lacks in {formats[0]} (move one format's files away)"
            entry.fault = Skipped(entry.photo.name, reason)
    lost = listed - {name for own, name in pairs if own == name}
    for (own, name), count in pairs.most_common():
        if name in lost and count >= FEW:
            raise SegmillError(
                f"In {path}, objects that are {own!r} in {formats[0]} are {name!r} in {formats[1]}, so one of the two "
                "seems to number the classes in another order. Mend it, or move its files away."
            )


def _names(dataset: LabelledDataset) -> dict[int | None, str]:
    return {category.id: loose_spelling(category.name) for category in dataset.categories}


def _overlaps(first: LabelledPhoto, second: LabelledPhoto) -> Host:
    """The IoU of each two boxes, as shares of the photo, since that may have been resized."""
    rows, columns = (np.array([box for _, box in places(entry)]) for entry in (first, second))
    return np.reshape(coco.iou(rows, columns, [0] * len(columns)) if len(rows) else [], (len(rows), len(columns)))

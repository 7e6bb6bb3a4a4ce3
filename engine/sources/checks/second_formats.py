"""A converted dataset often keeps its first labels beside the new ones. They tell where the conversion went wrong."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, compress
from pathlib import Path

import numpy as np
from pycocotools import mask as coco

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.images import UnusableError, read_ids
from segmill.engine.language.inflection import loose_spelling
from segmill.engine.sources.id_masks import READERS, distinct, object_ids, pieces
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, places
from segmill.engine.sources.source import Skipped
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

SAME_BOX = 0.9  # their IoU
SAME_OBJECT = 0.5
SAMPLED = 200  # masks. The rest are read only if one of these shows a fault
LEAST_SIDE = 8  # pixels, of a region that is surely an object
MOST_CLASSES = 64  # in one mask. More values are what smoothing leaves
FEW = 2  # objects, which may have been corrected in one format only


def compare_formats(path: Path, dataset: LabelledDataset, other: LabelledDataset, formats: tuple[str, str]) -> None:
    """Skip each photo with other objects or classes in the other. Refuse a set whose classes have moved.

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
        reason = ""
        if any(own != name and {own, name} <= shared for own, name in classes):
            reason = f"one of its objects has another class in {formats[1]}"
        elif classes and _is_sideways(entry, twin):
            reason = f"by its size in {formats[1]}, its labels lie on it as it is stored, not as its EXIF turns it"
        elif _has_more(twin, theirs, overlaps.T, listed):
            reason = f"it has objects in {formats[1]} that it lacks in {formats[0]} (move one format's files away)"
        elif _has_more(entry, ours, _overlaps(entry, twin, within=True), shared):
            reason = f"it has objects in {formats[0]} that it lacks in {formats[1]} (move one format's files away)"
        entry.fault = Skipped(entry.photo.name, reason) if reason else None
    lost = listed - {name for own, name in pairs if own == name}
    for (own, name), count in pairs.most_common():
        if name in lost and count >= FEW:
            raise SegmillError(
                f"In {path}, objects that are {own!r} in {formats[0]} are {name!r} in {formats[1]}, so one of the two "
                "seems to number the classes in another order. Mend it, or move its files away."
            )


def _is_sideways(entry: LabelledPhoto, twin: LabelledPhoto) -> bool:
    width, height = entry.photo.width, entry.photo.height
    return width != height and (twin.photo.height, twin.photo.width) == (width, height)


def _has_more(entry: LabelledPhoto, names: dict[int | None, str], overlaps: Host, classes: set[str]) -> bool:
    """Whether an object of these classes meets none of the other format's. `overlaps` has a row for each."""
    alone = (item for item, own in zip(entry.objects, overlaps, strict=True) if not (own >= SAME_OBJECT).any())
    return any(
        item.box and not (item.crowd or item.difficult) and names.get(item.category_id) in classes for item in alone
    )


def _names(dataset: LabelledDataset) -> dict[int | None, str]:
    return {category.id: loose_spelling(category.name) for category in dataset.categories}


def _overlaps(first: LabelledPhoto, second: LabelledPhoto, *, within: bool = False) -> Host:
    """The IoU of each two boxes, as shares of the photo, since that may have been resized.

    Or how much of the first's lies `within` the second's, since a converter may make an object of each piece.
    """
    rows, columns = (np.array([box for _, box in places(entry)]) for entry in (first, second))
    return np.reshape(coco.iou(rows, columns, [within] * len(columns)) if len(rows) else [], (len(rows), len(columns)))


def doubt_unboxed(photos: list[tuple[LabelledPhoto, Path]]) -> None:
    """Each comes with a mask of classes. Skip it if a class that is mostly boxed has a region there in no box."""
    if len(photos) <= SAMPLED or _unboxed(photos[:: 1 + len(photos) // SAMPLED]):
        for entry in _unboxed(photos):
            entry.fault = Skipped(entry.photo.name, "its mask of classes has an object that it has no box for")


def _unboxed(photos: list[tuple[LabelledPhoto, Path]]) -> list[LabelledPhoto]:
    with ThreadPoolExecutor(READERS) as readers:
        found = list(readers.map(lambda pair: _regions_by_box(*pair), photos))
    boxed = Counter[int]()
    for value, is_boxed in chain.from_iterable(found):
        boxed[value] += 1 if is_boxed else -1
    lacking = (any(boxed[value] > 0 and not is_boxed for value, is_boxed in own) for own in found)
    return [entry for entry, _ in compress(photos, lacking)]


def _regions_by_box(entry: LabelledPhoto, path: Path) -> list[tuple[int, bool]]:
    """Each sizeable one's value, and whether it meets a box."""
    try:
        ids = object_ids(read_ids(path)[0])
    except UnusableError:
        return []
    if ids.shape != (entry.photo.height, entry.photo.width) or len(distinct(ids)) > MOST_CLASSES:
        return []
    regions = [(region.box, value) for region, value in pieces(ids) if min(region.box[2:]) >= LEAST_SIDE]
    boxes = [list(item.box) for item in entry.objects if item.box]
    return [(value, bool(boxes and coco.iou([list(box)], boxes, [0] * len(boxes)).any())) for box, value in regions]

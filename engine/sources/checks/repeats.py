"""Labels that are there twice: on one object, or on another photo too."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from msgspec import structs
from pycocotools import mask as coco

from segmill.engine.bank.prepare import photo_family
from segmill.engine.io.images import UnusableError, read_shrunk
from segmill.engine.io.likeness import DETAIL_SIDE, plainly_differ
from segmill.engine.sources.checks.second_formats import SAME_BOX
from segmill.engine.sources.checks.versions import MOST_VERSIONS
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import rasterise, read_rles, read_segmentation
from segmill.engine.sources.source import Skipped
from segmill.kernels.arrays import Host

REPEATED = 0.8  # the IoU of two masks, and of their boxes
USUAL = 0.5  # of the rarer class's objects
MOST_COMPARED = 500  # objects in a photo
LEAST_POINTS = 8  # in an outline that is on two photos by no chance
OTHER_COLOUR = 40  # levels


def drop_repeats(photos: Sequence[LabelledPhoto]) -> None:
    """Merged exports list an object twice, and so do two annotators. It would count as two.

    One that has two classes was corrected by drawing it again, unless that is usual for them, or the set is LVIS.
    """
    doubled = [(entry, pair) for entry in photos if not entry.panoptic_png for pair in _drop_repeats(entry)]
    times = Counter(pair for _, pair in doubled)
    totals = Counter(item.category_id for entry in (photos if doubled else ()) for item in entry.objects)
    for entry, pair in doubled:
        usual = times[pair] >= USUAL * min(totals[number] for number in pair)
        if entry.split == "train" and not (usual or entry.fault or entry.photo.neg_category_ids is not None):
            entry.fault = Skipped(entry.photo.name, "it has one mask twice, with two classes")


def _drop_repeats(entry: LabelledPhoto) -> list[frozenset[int | None]]:
    """Returns the two classes of each mask that has two."""
    doubled = []
    firsts = dict[LabelledObject, LabelledObject]()
    for item in entry.objects:
        firsts.setdefault(structs.replace(item, id=""), item)
    kept = {id(item) for item in firsts.values()}
    for first, second in _look_alikes(list(firsts.values())):
        if first.category_id != second.category_id:
            if _mask_iou(entry, first, second) >= REPEATED:
                doubled.append(frozenset((first.category_id, second.category_id)))
        elif first.segmentation and second.segmentation:
            if id(first) in kept and _mask_iou(entry, first, second) >= REPEATED:
                kept.discard(id(second))
        elif entry.split == "train" and not entry.fault:
            entry.fault = Skipped(entry.photo.name, "it has two boxes that may be one object's")
    repeats = (item for item in entry.objects if id(item) not in kept)
    entry.left_out += [Skipped(f"{entry.photo.name}#{item.id}", "a repeat of another annotation") for item in repeats]
    entry.objects = [item for item in entry.objects if id(item) in kept]
    uses = Counter(item.id for item in entry.objects)
    for place, item in enumerate(entry.objects):
        if uses[item.id] > 1:  # a scene knows its host's objects by their ids
            entry.objects[place] = structs.replace(item, id=f"{item.id}.{place}")
    return doubled


def _look_alikes(objects: list[LabelledObject]) -> Iterator[tuple[LabelledObject, LabelledObject]]:
    """Each two that have nearly the same box. Crossed oriented boxes may rightly have that."""
    boxed = [item for item in objects if item.box and not (item.crowd or item.corners)]
    if not 1 < len(boxed) <= MOST_COMPARED:
        return
    boxes = np.array([item.box for item in boxed], float)
    overlaps = coco.iou(boxes, boxes, [0] * len(boxes))
    near = overlaps >= REPEATED
    for row, column in np.argwhere(near).tolist() if np.count_nonzero(near) > len(boxed) else ():
        first, second = boxed[row], boxed[column]
        least = REPEATED if first.segmentation and second.segmentation else SAME_BOX
        if row < column and overlaps[row, column] >= least:
            yield first, second


def _mask_iou(entry: LabelledPhoto, first: LabelledObject, second: LabelledObject) -> float:
    """A mask that can't be read is named when it is cut."""
    with suppress(UnusableError):
        parts = [read_rles(item.segmentation, entry.photo.width, entry.photo.height) for item in (first, second)]
        if all(parts):
            return float(coco.iou([coco.merge(parts[0])], [coco.merge(parts[1])], [0])[0, 0])
    return 0


def doubt_shared_outlines(dataset: LabelledDataset) -> None:
    """A few photos that have the very same outlines, round other things, have one photo's labels."""
    photos = [entry for entry in dataset.training if entry.objects and not entry.fault]
    alike = defaultdict[tuple[tuple[int | None, bytes], ...], list[LabelledPhoto]](list)
    for entry in photos:
        if entry.objects[0].segmentation.count(b",") >= 2 * LEAST_POINTS - 1:
            alike[tuple((item.category_id, item.segmentation) for item in entry.objects)].append(entry)
    groups = [group for group in alike.values() if len(group) > 1]
    if 2 * sum(map(len, groups)) > len(photos):  # as in a set with a thermal picture of each scene
        return
    for group in groups:
        if len(group) <= MOST_VERSIONS and _show_other_things(dataset.folder, group):
            for entry in group:
                entry.fault = Skipped(entry.photo.name, "another picture has the very same outlines")


def _show_other_things(folder: Path, group: list[LabelledPhoto]) -> bool:
    with suppress(UnusableError):
        for first, second in combinations(group, 2):
            versions = photo_family(first.file) == photo_family(second.file)
            if not versions and plainly_differ(folder / first.file, folder / second.file):
                return bool(abs(_colour(folder, first) - _colour(folder, second)).max() > OTHER_COLOUR)
    return False


def _colour(folder: Path, entry: LabelledPhoto) -> Host:
    """The mean under its first outline."""
    size = entry.photo.width, entry.photo.height
    mask = rasterise(read_segmentation(entry.objects[0].segmentation, *size), *size)
    cells = cv2.resize(mask, (DETAIL_SIDE, DETAIL_SIDE), interpolation=cv2.INTER_NEAREST)
    return np.array(cv2.mean(read_shrunk(folder / entry.file, DETAIL_SIDE), cells))

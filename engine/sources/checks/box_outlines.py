"""Masks that are no outlines of their objects: they repeat their boxes, miss them, or are tangled."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median

import cv2
import msgspec
import numpy as np
from pycocotools import mask as coco

from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.labelled import LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import (
    MOST_POINTS,
    four_points,
    in_box,
    is_tangled,
    rasterise,
    read_rles,
    read_segmentation,
)
from segmill.engine.wording import counted

FEW = 10  # objects. Fewer show no habit of their file's
STRAYING = 0.15  # of the masks
SAMPLED = 200  # masks
NEARLY_ALL = 0.9
FEW_OUTLINES = 3
RECTANGULAR = 0.85  # of the least rectangle round a mask. An ellipse fills 0.79
FILLED = 0.9  # of the least rectangle, by a mask that is one
THIN = 10  # pixels. Any outline so thin is nearly its box
ROUNDING = 1  # pixels


def refuse_stray_masks(path: Path, photos: Sequence[LabelledPhoto]) -> None:
    """Where many masks miss their own boxes, those that happen to meet theirs are no better."""
    usable = (entry for entry in photos if not entry.fault)
    masked = [(item, entry.photo) for entry in usable for item in entry.objects if item.segmentation and item.box]
    sampled = masked[:: 1 + len(masked) // SAMPLED]
    strays = sum(_misses_box(item, photo.width, photo.height) for item, photo in sampled)
    if len(sampled) >= FEW and strays > STRAYING * len(sampled):
        raise SegmillError(
            f"In {path}, {strays / len(sampled):.0%} of the masks lie outside their own boxes, so either may be "
            "scaled, shifted or transposed throughout. Make them agree."
        )


def _misses_box(item: LabelledObject, width: int, height: int) -> bool:
    """A mask that can't be read is named when it is cut."""
    try:
        parts = read_rles(item.segmentation, width, height)
    except UnusableError:
        return False
    if not parts:
        return False
    whole = coco.merge(parts)
    return not in_box(coco.toBbox(whole).tolist(), item.box, lambda: coco.decode(whole))


def refuse_tangled(path: Path, photos: Sequence[LabelledPhoto]) -> None:
    """A converter that sorts an outline's points, or writes all the x first, makes it cross itself again and again."""
    some = photos[:: 1 + len(photos) // SAMPLED]
    drawn = [(item, entry.photo) for entry in some for item in entry.objects if item.segmentation.startswith(b"[")]
    outlines = [_first_outline(item, photo) for item, photo in drawn[:: 1 + len(drawn) // SAMPLED]]
    tangled = [is_tangled(outline) for outline in outlines if 0 < len(outline) <= 2 * MOST_POINTS]
    if len(tangled) >= FEW and 2 * sum(tangled) > len(tangled):
        raise SegmillError(
            f"In {path}, most outlines cross themselves many times, so their points seem to be out of order. Write "
            "each point's x and then its y, going round the object."
        )


def _first_outline(item: LabelledObject, photo: Photo) -> list[float]:
    """It may have no points."""
    with suppress(UnusableError):
        polygons = read_segmentation(item.segmentation, photo.width, photo.height)
        if isinstance(polygons, list) and polygons:
            return polygons[0]
    return []


def drop_box_outlines(path: Path, photos: Sequence[LabelledPhoto]) -> list[str]:
    """Where nearly all polygons of a file or a class only repeat their boxes, those are no masks. Returns notes."""
    masked = [item for entry in photos for item in entry.objects if item.segmentation]
    by_class = defaultdict[int | None, list[LabelledObject]](list)
    for item in masked:
        by_class[item.category_id].append(item)
    groups = (group for group in (masked, *by_class.values()) if _mostly_boxes(group))
    boxed = {item.category_id for group in groups for item in group}
    if not boxed:
        return []
    for entry in photos:
        for place, item in enumerate(entry.objects):
            if item.category_id in boxed and _repeats_box(item):
                entry.objects[place] = msgspec.structs.replace(item, segmentation=b"")
    which = "" if len(boxed) == len(by_class) else f" with the category id {' or '.join(sorted(map(str, boxed)))}"
    return [f"The polygons of {path.name}{which} only repeat their boxes, so the objects are taken to have no masks."]


def drop_boxes_among_outlines(photos: Sequence[LabelledPhoto]) -> list[str]:
    """In a class whose outlines are far from filling their boxes, a polygon that is its box was drawn as one."""
    placed = ((entry, at, item) for entry in photos if not entry.fault for at, item in enumerate(entry.objects))
    wide = ((entry, at, item) for entry, at, item in placed if item.box and min(item.box[2:]) > THIN)
    repeats = [(entry, at) for entry, at, item in wide if _repeats_box(item)]
    fills = {entry.objects[at].category_id: list[float]() for entry, at in repeats}
    for entry in photos if repeats else ():
        for item in entry.objects:
            own = fills.get(item.category_id)
            if own is not None and len(own) < FEW and not _repeats_box(item):
                own += _fill(item, entry.photo.width, entry.photo.height)
    shaped = {number for number, own in fills.items() if len(own) >= FEW_OUTLINES and median(own) < RECTANGULAR}
    dropped = [(entry, at) for entry, at in repeats if entry.objects[at].category_id in shaped]
    for entry, at in dropped:
        entry.objects[at] = msgspec.structs.replace(entry.objects[at], segmentation=b"")
    note = f"Taken to have no mask, since its polygon only repeats its box: {counted(len(dropped), 'object')}."
    return [note] if dropped else []


def note_rectangles(photos: Sequence[LabelledPhoto]) -> list[str]:
    """Masks that were painted from boxes can't be told from those of rectangular things."""
    masked = [(item, entry.photo) for entry in photos if not entry.fault for item in entry.objects if item.segmentation]
    sampled = masked[:: 1 + len(masked) // SAMPLED]
    fills = (_fill(item, photo.width, photo.height) for item, photo in sampled)
    if len(sampled) < FEW or any(fill and fill[0] < FILLED for fill in fills):
        return []
    return [
        "Every mask is a rectangle, and is cut out as such. If they are only boxes, give them as boxes, so that the "
        "objects get masks."
    ]


def _fill(item: LabelledObject, width: int, height: int) -> list[float]:
    """The share of the least rectangle round a mask, at any angle, that it fills. Nothing if it has none."""
    try:
        mask = rasterise(read_segmentation(item.segmentation, width, height), width, height)
    except UnusableError:
        return []
    if not mask.any():
        return []
    _, (across, down), _ = cv2.minAreaRect(cv2.findNonZero(np.ascontiguousarray(mask)))
    return [np.count_nonzero(mask) / ((across + 1) * (down + 1))]


def _mostly_boxes(group: Sequence[LabelledObject]) -> bool:
    """It stops at the first few polygons too many, so that a file of true outlines is hardly read."""
    others = (item for item in group if not _repeats_box(item))
    allowed = len(group) - math.ceil(NEARLY_ALL * len(group))
    return len(group) >= FEW and next(islice(others, allowed, None), None) is None


def _repeats_box(item: LabelledObject) -> bool:
    """Its points are the four corners."""
    if not (item.box and (points := four_points(item.segmentation))):
        return False
    x, y, w, h = item.box
    own = list(zip(points[::2], points[1::2], strict=True))
    corners = [(x, y), (x + w, y), (x + w, y + h), (x, y + h)]
    near = [[max(abs(a - c), abs(b - d)) <= ROUNDING for c, d in corners] for a, b in own]
    return all(map(any, near)) and all(map(any, zip(*near, strict=True)))

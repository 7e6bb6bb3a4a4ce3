"""A polygon can't hold a hole, so a converter that traces masks may write each hole as an object of its own."""

from collections.abc import Sequence
from contextlib import suppress

import cv2
import msgspec
import numpy as np
from pycocotools import mask as coco

from segmill.engine.io.images import UnusableError
from segmill.engine.sources.labelled import LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import rasterise, read_segmentation, rle_json
from segmill.engine.sources.source import Skipped
from segmill.kernels.arrays import Host

SAMPLED = 200  # photos
FEW = 3  # holes

_decode = msgspec.json.Decoder(tuple[list[float]]).decode


def cut_holes(photos: Sequence[LabelledPhoto]) -> None:
    """A tracer goes one way round every object, and the other way round every hole. People go either way."""
    usable = [entry for entry in photos if not entry.fault]
    some = list(map(_outlined, usable[:: 1 + len(usable) // SAMPLED]))
    ways = [(item, outlined, _is_clockwise(item)) for outlined in some for item in outlined]
    for outer in (False, True):
        holes = [(item, outlined) for item, outlined, clockwise in ways if clockwise != outer]
        if len(holes) >= FEW and all(_around(item, outlined) for item, outlined in holes):
            for entry in usable:
                _cut(entry, outer)


def _outlined(entry: LabelledPhoto) -> list[LabelledObject]:
    """The objects that are one polygon each."""
    found = []
    for item in entry.objects:
        with suppress(msgspec.DecodeError, ValueError):
            if len(_points(item)) >= 3 and not item.corners:
                found.append(item)
    return found


def _is_clockwise(item: LabelledObject) -> bool:
    return cv2.contourArea(_points(item), oriented=True) > 0


def _points(item: LabelledObject) -> Host:
    return np.array(_decode(item.segmentation), np.float32).reshape(-1, 2)


def _around(item: LabelledObject, others: Sequence[LabelledObject]) -> LabelledObject | None:
    """The least of its class whose outline holds its own."""

    def holds(other: LabelledObject) -> bool:
        (x, y, w, h), (left, top, width, height) = item.box or (0, 0, 0, 0), other.box or (0, 0, 0, 0)
        if not (left < x and top < y and x + w < left + width and y + h < top + height):
            return False
        outline = _points(other)
        return all(cv2.pointPolygonTest(outline, point, False) >= 0 for point in _points(item).tolist())

    around = (other for other in others if other.category_id == item.category_id and holds(other))
    return min(around, key=lambda other: other.box[2] if other.box else 0, default=None)


def _cut(entry: LabelledPhoto, outer: bool) -> None:
    size = entry.photo.width, entry.photo.height
    outlined = _outlined(entry)
    outlines = [item for item in outlined if _is_clockwise(item) == outer]
    objects = {id(item): item for item in entry.objects}  # their own ids may repeat
    for hole in outlined:
        if hole not in outlines and (owner := _around(hole, outlines)):
            with suppress(UnusableError):
                both = objects[id(owner)].segmentation, hole.segmentation
                whole, gap = (rasterise(read_segmentation(one, *size), *size) for one in both)
                rest = rle_json(coco.encode(np.asfortranarray(whole > gap, np.uint8)))
                objects[id(owner)] = msgspec.structs.replace(owner, segmentation=rest)
                entry.left_out.append(
                    Skipped(f"{entry.photo.name}#{objects.pop(id(hole)).id}", "a hole in another object")
                )
    entry.objects = list(objects.values())

"""An oriented box is written as a polygon of four points is, so only a whole set tells which it has."""

import math
from collections.abc import Sequence

import msgspec

from segmill.engine.sources.checks.box_outlines import NEARLY_ALL
from segmill.engine.sources.labelled import LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import four_points

SKEW = 2  # pixels by which rounding may keep an oriented box from being a parallelogram


def are_oriented(photos: Sequence[LabelledPhoto]) -> bool:
    """Whether nearly every polygon has four points, and most of those are parallelograms.

    A rectangle stays one when its photo is stretched. The others may have been clipped by the photo's edge.
    """
    outlines = [four_points(item.segmentation) for entry in photos for item in entry.objects if item.segmentation]
    regular = [_is_parallelogram(points) for points in outlines if points]
    return 2 * sum(regular) > len(regular) >= NEARLY_ALL * len(outlines)


def _is_parallelogram(points: Sequence[float]) -> bool:
    across, down = (points[axis] - points[axis + 2] + points[axis + 4] - points[axis + 6] for axis in (0, 1))
    return math.hypot(across, down) <= SKEW


def make_oriented(photos: Sequence[LabelledPhoto]) -> None:
    for entry in photos:
        entry.objects = list(map(_as_oriented, entry.objects))


def _as_oriented(item: LabelledObject) -> LabelledObject:
    if points := four_points(item.segmentation):
        return msgspec.structs.replace(item, segmentation=b"", corners=tuple(points) if item.box else ())
    return item

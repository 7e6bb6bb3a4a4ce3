"""Users' polygons and RLE, checked before any C code sees them."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import cv2
import msgspec
import numpy as np
from pycocotools import mask as coco

from segmill.engine.io.images import UnusableError
from segmill.engine.sources.labelled import Box
from segmill.kernels.arrays import Host
from segmill.kernels.cpu.runs import parse_rle


class AstrayError(UnusableError):
    """A mask is so wrong that its box may be too."""


class _Rle(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


_decode = msgspec.json.Decoder(list[list[float] | float | _Rle] | _Rle | None, strict=False).decode
_decode_polygons = msgspec.json.Decoder(list[list[float]]).decode

Polygons = list[list[float]]
BOX_SLACK = 2  # pixels
LEAST_INSIDE = 0.7  # of a mask's bounds
NEARLY_ALL = 0.95  # of its pixels
TANGLED = 0.2  # crossings for each point
SURELY_TANGLED = 3  # crossings
FEW_POINTS = 6
MOST_POINTS = 200  # of an outline that is looked at
LEAST_SPAN = 0.75  # of a box's side, less a few pixels


def read_segmentation(raw: msgspec.Raw | bytes, width: int, height: int) -> Polygons | Host:
    """Polygons of three points or more, or the [height,width] uint8 mask of an RLE."""
    rles, polygons = _read(raw, width, height)
    if rles:
        return reduce(np.bitwise_or, (_expand(counts, width, height) for counts in rles))
    return polygons


def read_rles(raw: msgspec.Raw | bytes, width: int, height: int) -> list[Any]:
    """The same mask's parts as pycocotools' RLE, with no pixels drawn."""
    rles, polygons = _read(raw, width, height)
    parts: list[Any] = [{"size": [height, width], "counts": counts} for counts in rles] or polygons
    return list(coco.frPyObjects(parts, height, width)) if parts else []


def _read(raw: msgspec.Raw | bytes, width: int, height: int) -> tuple[list[list[int]], Polygons]:
    """Each RLE's counts or, if there is none, the polygons."""
    try:
        found = _decode(raw)
    except msgspec.DecodeError:
        raise UnusableError("a malformed mask") from None
    if not found:
        raise UnusableError("no mask")
    found = [found] if isinstance(found, _Rle) else found
    if rles := [_counts(part, width, height) for part in found if isinstance(part, _Rle)]:
        return rles, []
    polygons = [part for part in found if isinstance(part, list)] or [[x for x in found if isinstance(x, float)]]
    if all(len(part) == 2 for part in polygons):  # one polygon, written as points
        polygons = [[value for point in polygons for value in point]]
    reach = 4 * max(width, height)
    if any(len(part) % 2 or not all(math.fabs(x) <= reach for x in part) for part in polygons):
        raise UnusableError("a malformed mask")
    return [], [part for part in polygons if len(part) >= 6]


def _counts(rle: _Rle, width: int, height: int) -> list[int]:
    if rle.size != (height, width):
        raise UnusableError("the mask's size differs from the photo's")
    text = rle.counts
    counts = parse_rle(np.frombuffer(text.encode(), np.uint8)).tolist() if isinstance(text, str) else text
    if sum(counts) != width * height or min(counts, default=-1) < 0:
        raise UnusableError("a malformed mask")
    return list(counts)


def _expand(counts: list[int], width: int, height: int) -> Host:
    return np.repeat((np.arange(len(counts)) & 1).astype(np.uint8), counts).reshape(width, height).T


def require_in_box(bounds: Sequence[float], box: Sequence[float] | None, draw: Callable[[], Host]) -> None:
    """A mask that its own box contradicts is in another frame, or another unit."""
    if not in_box(bounds, box, draw):
        raise AstrayError("a mask that lies outside its own box")


def require_untangled(shape: Polygons | Host) -> None:
    """A hand may cross its own line a few times."""
    outlines = (
        (own for own in shape if 2 * FEW_POINTS <= len(own) <= 2 * MOST_POINTS) if isinstance(shape, list) else ()
    )
    if any(is_tangled(outline, SURELY_TANGLED) for outline in outlines):
        raise AstrayError("an outline whose points are out of order")


def is_tangled(outline: Sequence[float], least: int = 2) -> bool:
    """Whether it crosses itself so many times, and often for its length."""
    points = np.reshape(outline, (-1, 2)) @ np.array([1, 1j])
    edges = np.roll(points, -1) - points
    # [edges,points]: which side of each edge's line each point is on
    sides = np.sign((edges.conjugate()[:, None] * (points - points[:, None])).imag.round(6))
    straddles = sides * np.roll(sides, -1, 1) < 0
    return bool((straddles & straddles.T).sum() / 2 >= max(least, TANGLED * len(points)))


def require_whole(bounds: Sequence[float], box: Sequence[float] | None) -> None:
    """A mask that is far shorter than its own box has lost a piece, or is of an object that is mostly hidden."""
    if box and any(own < LEAST_SPAN * side - 2 * BOX_SLACK for own, side in zip(bounds[2:], box[2:], strict=True)):
        raise UnusableError("a mask that spans only a part of its own box")


def in_box(bounds: Sequence[float], box: Sequence[float] | None, draw: Callable[[], Host]) -> bool:
    """Whether most of a mask's bounds lie in its box, or else nearly all its pixels: a box may leave out an aerial.

    Both are x, y, w, h, and `draw` gives the whole mask.
    """
    if not box or in_shares(box):  # which says nothing of pixels
        return True
    shared = 1.0
    for axis in (0, 1):
        start = max(bounds[axis], box[axis] - BOX_SLACK)
        end = min(bounds[axis] + bounds[axis + 2], box[axis] + box[axis + 2] + BOX_SLACK)
        shared *= max(0, end - start)
    if shared >= LEAST_INSIDE * bounds[2] * bounds[3]:
        return True
    mask = draw()
    boxed = mask & box_mask(box, mask.shape[1], mask.shape[0])
    return bool(np.count_nonzero(boxed) >= NEARLY_ALL * np.count_nonzero(mask))


def inside(box: Box | None, width: int, height: int) -> Box | None:
    """The part that is in the photo. Ultralytics drops a photo for one box that is far over its edge."""
    if not box:
        return None
    x, y, w, h = box
    w = min(w, w + x, width - x, width)
    h = min(h, h + y, height - y, height)
    return (max(x, 0), max(y, 0), w, h) if w > 0 and h > 0 else None


def in_shares(box: Sequence[float] | None) -> bool:
    """Whether an x, y, w, h is in shares of the photo."""
    return box is not None and max(box) <= 1


def box_mask(box: Sequence[float] | None, width: int, height: int) -> Host:
    """[height,width] uint8: where an object with this x, y, w, h may lie. With no box, that is anywhere."""
    if not box:
        return np.ones((height, width), np.uint8, order="F")
    x, y, w, h = box
    mask = np.zeros((height, width), np.uint8, order="F")
    mask[max(0, int(y)) : max(0, math.ceil(y + h)), max(0, int(x)) : max(0, math.ceil(x + w))] = 1
    return mask


def polygons_json(polygons: Polygons) -> bytes:
    """A segmentation, as COCO writes it."""
    return msgspec.json.encode(polygons)


def four_points(segmentation: bytes) -> list[float]:
    """Their x and y, if it is one polygon of four points, of which the first may come again. Otherwise nothing."""
    if segmentation.count(b",") not in (7, 9):
        return []
    try:
        (points,) = _decode_polygons(segmentation)
    except (msgspec.DecodeError, ValueError):
        return []
    return points[:8] if len(points) == 8 or (len(points) == 10 and points[:2] == points[8:]) else []


def rle_json(rle: dict[str, Any]) -> bytes:
    """A segmentation, from pycocotools' RLE."""
    return msgspec.json.encode({"size": rle["size"], "counts": rle["counts"].decode()})


def rasterise(segmentation: Polygons | Host, width: int, height: int) -> Host:
    if not isinstance(segmentation, list):
        return segmentation
    if not segmentation:
        return np.zeros((height, width), np.uint8)
    return np.asarray(coco.decode(coco.merge(coco.frPyObjects(segmentation, height, width))))


def with_holes(segmentation: Polygons | Host, width: int, height: int) -> Host:
    """As `rasterise`, but a polygon that lies within the others and runs the other way is a hole."""
    if not isinstance(segmentation, list) or len(segmentation) < 2:
        return rasterise(segmentation, width, height)
    areas = [cv2.contourArea(np.reshape(part, (-1, 2)).astype(np.float32), oriented=True) for part in segmentation]
    if min(areas) * max(areas) >= 0:
        return rasterise(segmentation, width, height)
    largest, *rest = sorted(range(len(areas)), key=lambda at: -abs(areas[at]))
    mask = rasterise([segmentation[largest]], width, height)
    for at in rest:
        own = rasterise([segmentation[at]], width, height)
        is_hole = areas[at] * areas[largest] < 0 and not (own > mask).any()
        mask = mask - own if is_hole else mask | own
    return mask

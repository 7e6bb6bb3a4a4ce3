"""A host photo's objects on the canvas: through the crop, and less the pasted pixels."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
import numpy as np
from pycocotools import mask as coco

from segmill.engine.io.images import UnusableError
from segmill.engine.sample import Rle
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.labelled import LabelledObject
from segmill.engine.sources.masks import (
    BOX_SLACK,
    Polygons,
    polygons_json,
    rasterise,
    read_segmentation,
    require_in_box,
    require_untangled,
)
from segmill.kernels.arrays import Host

THINNING = 0.9  # a scale below which thin parts may be lost
FAINTEST = 16  # of 255: the share of a scaled pixel that a thin part covers


class CroppedObject(NamedTuple):
    annotation_id: str
    category_id: int
    crowd: bool
    mask: dict[str, Any]  # pycocotools' RLE, on the canvas
    area: int
    whole_area: int  # before the crop
    boxed: bool  # whether only its box is known, which `mask` then fills


class HostView(NamedTuple):
    """What a crop shows of a host."""

    photo: Photo
    objects: list[CroppedObject]
    labelled: set[int]  # the categories of all the photo's objects, in the crop or not
    unusable: set[int]  # the categories of objects that are too thin to have a mask at this scale
    unchecked: tuple[int, ...] = ()  # the dataset's categories that the photo's own file doesn't list


class VisiblePart(NamedTuple):
    mask: Rle
    area: int
    bbox: tuple[int, int, int, int]


def view_of(
    photo: Photo, labelled: Sequence[LabelledObject], crop: tuple[int, ...], canvas: tuple[int, int], keep_boxes: bool
) -> HostView:
    """`crop` is the photo's number, its scaled width and height, and the canvas's x and y on it.

    With `keep_boxes`, an object that has no usable mask goes by its box.
    """
    objects = []
    unusable = set()
    for item in labelled:
        category_id = item.category_id or 0
        shapes = [(item.segmentation, False)] + ([(_outline_of_box(item), True)] if keep_boxes and item.box else [])
        for segmentation, boxed in shapes:
            with suppress(UnusableError):
                mask, whole_area = _crop(shape_of(segmentation, item, photo), photo, canvas, *crop[1:])
                if not whole_area:
                    continue  # too thin for this scale, though it may still show
                if area := int(coco.area(mask)):
                    objects.append(CroppedObject(item.id, category_id, item.crowd, mask, area, whole_area, boxed))
                break
        else:
            unusable.add(category_id)
    return HostView(photo, objects, {item.category_id or 0 for item in labelled}, unusable)


def shape_of(segmentation: bytes, item: LabelledObject, photo: Photo) -> Polygons | Host:
    """As `read_segmentation`, if it draws anything in the photo, and does so where the object's box is."""
    shape = read_segmentation(segmentation, photo.width, photo.height)
    require_untangled(shape)
    if not isinstance(shape, list):
        y, x, h, w = cv2.boundingRect(shape.T)
    elif shape:
        x, y, w, h = coco.toBbox(coco.merge(coco.frPyObjects(shape, photo.height, photo.width))).tolist()
    else:
        raise UnusableError("no mask")
    if not w * h:
        raise UnusableError("an empty mask")
    require_in_box((x, y, w, h), item.box, lambda: rasterise(shape, photo.width, photo.height))
    return shape


def _outline_of_box(item: LabelledObject) -> bytes:
    x, y, w, h = item.box or (0, 0, 0, 0)
    w, h = max(w, 1), max(h, 1)  # a hairline may hold no pixel's centre
    return polygons_json([list(item.corners or (x, y, x + w, y, x + w, y + h, x, y + h))])


def _crop(
    shape: Polygons | Host, photo: Photo, canvas: tuple[int, int], w: int, h: int, x: int, y: int
) -> tuple[dict[str, Any], int]:
    """The mask on the canvas, and its area before the crop. Polygons are drawn at the new scale, not resampled."""
    width, height = canvas
    shrinks = w < THINNING * photo.width
    if isinstance(shape, list):
        parts = [np.reshape(part, (-1, 2)) * (w / photo.width, h / photo.height) for part in shape]
        whole = coco.merge(coco.frPyObjects([part.ravel().tolist() for part in parts], h, w))
        if not (shrinks and _falls_short(coco.toBbox(whole)[2:], np.ptp(np.vstack(parts).clip(0, (w, h)), axis=0))):
            moved = [(part - (x, y)).ravel().tolist() for part in parts]
            return coco.merge(coco.frPyObjects(moved, height, width)), int(coco.area(whole))
    columns = rasterise(shape, photo.width, photo.height).T * np.uint8(255)
    scaled = cv2.resize(columns, (h, w), interpolation=cv2.INTER_LINEAR) >= 128
    if shrinks:
        spans = np.multiply(cv2.boundingRect(columns)[2:], w / photo.width)
        if _falls_short(cv2.boundingRect(scaled.view(np.uint8))[2:], spans):
            scaled |= _thin_parts(columns, scaled)
    return coco.encode(np.asfortranarray(scaled.T[y : y + height, x : x + width], np.uint8)), int(scaled.sum())


def _falls_short(sides: Sequence[float], expected: Host) -> bool:
    return bool((expected - sides).max() > 2 * BOX_SLACK)


def _thin_parts(mask: Host, scaled: Host) -> Host:
    """What fell between the pixels of the scaled mask, as a wire may, though it still shows in the photo."""
    touched = cv2.resize(mask, scaled.shape[::-1], interpolation=cv2.INTER_AREA) >= FAINTEST
    return np.asarray(touched > cv2.dilate(scaled.view(np.uint8), np.ones((3, 3), np.uint8)))


def visible_part(item: CroppedObject, uncovered: str) -> VisiblePart:
    """`uncovered` has the RLE counts of the pixels that no pasted object owns."""
    height, width = item.mask["size"]
    visible = coco.merge([item.mask, {"size": [height, width], "counts": uncovered}], intersect=True)
    x, y, w, h = map(int, coco.toBbox(visible))
    return VisiblePart(Rle((height, width), visible["counts"].decode()), int(coco.area(visible)), (x, y, w, h))

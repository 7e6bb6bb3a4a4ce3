"""Boxes that are in another unit, order or frame than their format's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError, read_header
from segmill.engine.sources.labelled import LabelledObject, LabelledPhoto, places
from segmill.engine.sources.masks import BOX_SLACK, in_shares, read_segmentation
from segmill.engine.sources.source import Skipped

FEW = 10  # boxes. Fewer show no habit of their set's
FAR_OVER = 0.05  # of a photo's side
MOST_FAR_OVER = 0.3  # of the boxes. Sets that box what is out of sight have fewer
MOST_OVER = 0.1  # of the boxes, where all would fit as corners
FEW_SPILLING = 3  # photos
MOST_SPILLING = 0.1  # of the photos
MOST_PHOTOS = 500  # that are looked at
CORNER = 0.51  # of a photo's side


def check_boxes(path: Path, folder: Path, photos: Sequence[LabelledPhoto]) -> None:
    """Refuse a set in which it is a habit. In a merged set it may be only some photos', which get a fault."""
    usable = [entry for entry in photos if not entry.fault]
    _refuse_placeless(path, usable)
    _refuse_shares(path, usable)
    _refuse_overhanging(path, usable)
    _refuse_enlarged(path, usable)
    _refuse_crowded_corner(path, usable)
    _doubt_sideways(folder, usable)
    for entry in usable:
        _doubt(entry)


def refuse_corners(path: Path, photos: Sequence[LabelledPhoto]) -> None:
    """Of a COCO file. Every box fits its photo as x1, y1, x2, y2, and many don't as x, y, w, h."""
    boxes = [(item.box, entry.photo) for entry in photos if not entry.fault for item in entry.objects if item.box]
    overhanging = 0
    for (x, y, w, h), photo in boxes:
        width = photo.width + BOX_SLACK
        height = photo.height + BOX_SLACK
        if not (x < w <= width and y < h <= height):
            return
        overhanging += x + w > width or y + h > height
    if len(boxes) >= FEW and overhanging > MOST_OVER * len(boxes):
        raise SegmillError(
            f"The boxes of {path} seem to be x1, y1, x2, y2: all fit their photos that way, and {overhanging:,} of "
            f"{len(boxes):,} don't as x, y, width, height. Write each `bbox` in that second way."
        )


def _refuse_placeless(path: Path, photos: list[LabelledPhoto]) -> None:
    """Where most boxes have no width or no height, they are written in another way, and so are the rest."""
    objects = [item for entry in photos if not entry.panoptic_png for item in entry.objects]
    placeless = sum(item.shape == "nothing" for item in objects)
    if placeless >= FEW and 2 * placeless > len(objects):
        raise SegmillError(
            f"In {path}, {placeless:,} of {len(objects):,} objects have neither a mask nor a usable box. A box is "
            "four numbers, with a width and a height above 0: see that its ends are not swapped."
        )


def _refuse_shares(path: Path, photos: list[LabelledPhoto]) -> None:
    """They may give a corner or the centre. Objects that have masks do without them."""
    boxed = [item for entry in photos for item in entry.objects if item.box]
    if all(in_shares(item.box) for item in boxed) and not all(item.segmentation for item in boxed):
        raise SegmillError(f"The boxes of {path} seem to be shares of their photos' sides. Write them in pixels.")


def _refuse_overhanging(path: Path, photos: list[LabelledPhoto]) -> None:
    """Boxes that are corners, or that were drawn on larger photos, give themselves away at the edges."""
    boxes = [(item.box, entry.photo) for entry in photos for item in entry.objects if item.box and not item.corners]
    over = sum(max((x + w) / photo.width, (y + h) / photo.height) > 1 + FAR_OVER for (x, y, w, h), photo in boxes)
    if len(boxes) >= FEW and over > MOST_FAR_OVER * len(boxes):
        raise SegmillError(
            f"In {path}, {over:,} of {len(boxes):,} boxes reach far outside their photos, so all may be written in "
            "another way than the format's, or for photos of another size. Mend them, or clip them if they are right."
        )


def _refuse_enlarged(path: Path, photos: list[LabelledPhoto]) -> None:
    """Labels for larger photos, or with width and height swapped, spill out only to the right and below.

    The photos in which none does are no better. A right box of a whole body may lie mostly below its photo.
    """
    beyond = before = 0
    for entry in photos:
        boxes = [item.box for item in entry.objects if item.box]
        beyond += any(x + w / 2 > entry.photo.width or y >= entry.photo.height for x, y, w, _ in boxes)
        before += any(x + w / 2 < 0 or y + h / 2 < 0 for x, y, w, h in boxes)
    enough = sum(len(entry.objects) for entry in photos) >= FEW
    if enough and beyond >= max(FEW_SPILLING, MOST_SPILLING * len(photos), 5 * before):
        raise SegmillError(
            f"In {path}, {beyond:,} of {len(photos):,} photos have a box that lies mostly beyond the right or bottom "
            "edge, so all the labels may be for photos of another size, or have x and y swapped. Mend them, or clip "
            "them if they are right."
        )


def _refuse_crowded_corner(path: Path, photos: list[LabelledPhoto]) -> None:
    """Labels in per cent, or for smaller photos, crowd into the top left corner of every photo."""
    labelled = [entry for entry in photos if entry.objects]
    some = labelled[:: 1 + len(labelled) // MOST_PHOTOS]
    boxes = np.array([box for entry in some for _, box in places(entry) if box.any()]).reshape(-1, 4)
    if len(some) < FEW or len(np.unique(boxes, axis=0)) < 3 * FEW:
        return
    if (boxes[:, :2].min(0) < FAR_OVER).all() and (boxes[:, :2] + boxes[:, 2:]).max() <= CORNER:
        raise SegmillError(
            f"In {path}, every object lies in the top left quarter of its photo, so the labels seem to be in per cent, "
            "or for smaller photos. Write them in the photos' own pixels."
        )


def _doubt_sideways(folder: Path, photos: list[LabelledPhoto]) -> None:
    """A converter may give the size as stored for labels on the upright photo. One that spills shows it for all."""

    def is_sideways(entry: LabelledPhoto) -> bool:
        with suppress(UnusableError):
            width, height, rotated = read_header(folder / entry.file)
            return rotated and width != height and (height, width) == (entry.photo.width, entry.photo.height)
        return False

    if any(map(is_sideways, filter(_fits_only_turned, photos))):
        for entry in filter(is_sideways, photos):
            entry.fault = Skipped(
                entry.photo.name, "its size is as it is stored, but its labels may be as its EXIF turns it"
            )


def _fits_only_turned(entry: LabelledPhoto) -> bool:
    boxes = [item.box for item in entry.objects if item.box]
    right = max((x + w for x, _, w, _ in boxes), default=0) / (1 + FAR_OVER)
    bottom = max((y + h for _, y, _, h in boxes), default=0) / (1 + FAR_OVER)
    width, height = entry.photo.width, entry.photo.height
    return (right > width or bottom > height) and right <= height and bottom <= width


def _doubt(entry: LabelledPhoto) -> None:
    for item in entry.objects:
        x, y, w, h = item.box or (0, 0, 2, 2)
        if in_shares(item.box) and (item.shape == "box" or _outlined_in_shares(item)):
            entry.fault = Skipped(entry.photo.name, "it has a box that is not in pixels")
        elif not (-w < x < entry.photo.width and -h < y < entry.photo.height):
            entry.fault = Skipped(entry.photo.name, "it has a box that lies outside it")


def _outlined_in_shares(item: LabelledObject) -> bool:
    """Whether its outline would fit a photo of one pixel."""
    with suppress(UnusableError):
        return isinstance(read_segmentation(item.segmentation, 1, 1), list)
    return False

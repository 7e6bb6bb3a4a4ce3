"""A user's labelled photo as a sample, with the training set's categories."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pycocotools import mask as coco

from segmill.engine.categories import Category
from segmill.engine.io.images import UnusableError, read_annotated
from segmill.engine.sample import Rle, Sample, SceneObject
from segmill.engine.sources.labelled import Box, LabelledObject, LabelledPhoto, bounds
from segmill.engine.sources.masks import Polygons, in_shares, inside, read_segmentation
from segmill.exporters.exporting.format import Need
from segmill.exporters.exporting.given import GivenObject
from segmill.exporters.exporting.upright import Frame
from segmill.kernels.arrays import Host


@dataclass(frozen=True)
class Relabeller:
    listed: Mapping[int, str]  # the user's classes, by id
    into: Mapping[int, Category]  # the training set's category for each that has one
    complete: bool  # whether every category of the training set is among those
    needs: Need
    panoptic_folder: Path | None

    def sample(self, entry: LabelledPhoto, frame: Frame, left_out: Counter[str]) -> Sample:
        """A photo with a label that can't be kept is unusable: finding that object would count as a mistake."""
        segments = self._segment_ids(entry)
        objects = list[SceneObject]()
        for item in entry.objects:
            if item.category_id is None or item.category_id not in self.listed:
                raise UnusableError("it has an object of an unlisted category")
            if item.category_id not in self.into:
                left_out["objects of classes that the training set lacks"] += 1
                continue
            shape = _shape(item, entry, frame, segments)
            given = _object(len(objects) + 1, item, self.into[item.category_id], shape, frame)
            if not given:
                left_out["objects with no area inside their photo"] += 1
            elif self.needs == "boxes" or given.segmentation.counts or (self.needs == "outlines" and given.corners):
                objects.append(given)
            else:
                raise UnusableError("it has an object with no mask")
        left_out.update(f"marks ({mark.reason})" for mark in entry.left_out)

        # Only LVIS says which classes a photo was checked for. Elsewhere a score takes it to be all its file's.
        checked = entry.photo.neg_category_ids
        partial = self._ids(entry.photo.not_exhaustive_category_ids)
        absent = self._ids(tuple(self.into) if checked is None else checked) - {item.category_id for item in objects}
        unchecked = self._ids(tuple(entry.unchecked))
        return Sample(
            width=frame.width,
            height=frame.height,
            exhaustive=self.complete and checked is None and not unchecked,
            objects=objects,
            expressions=[],
            neg_category_ids=tuple(sorted(absent - partial - unchecked)),
            not_exhaustive_category_ids=tuple(sorted(partial)),
        )

    def _ids(self, own: tuple[int, ...]) -> set[int]:
        return {self.into[number].id for number in own if number in self.into}

    def _segment_ids(self, entry: LabelledPhoto) -> Host | None:
        """[H,W], from a panoptic photo's PNG."""
        if not (self.panoptic_folder and entry.panoptic_png):
            return None
        if entry.panoptic_png.fault:
            raise UnusableError("its PNG of segments is missing")
        path = self.panoptic_folder / entry.panoptic_png.name
        rgba = read_annotated(path, entry.photo.width, entry.photo.height, managed=False)
        return np.asarray(rgba[..., :3] @ np.array([1, 1 << 8, 1 << 16], np.int32))


def _shape(item: LabelledObject, entry: LabelledPhoto, frame: Frame, segments: Host | None) -> Polygons | Host:
    """Its upright polygons, of which there may be none, or its upright mask."""
    if segments is not None:
        return frame.mask(segments == int(item.id)) if item.id.isdecimal() else []
    if not item.segmentation:
        return []
    found = read_segmentation(item.segmentation, entry.photo.width, entry.photo.height)
    return list(map(frame.points, found)) if isinstance(found, list) else frame.mask(found)


def _object(
    number: int, item: LabelledObject, category: Category, shape: Polygons | Host, frame: Frame
) -> GivenObject | None:
    size = frame.height, frame.width
    if isinstance(shape, list):
        polygons = shape
        mask = coco.merge(coco.frPyObjects(polygons, *size)) if polygons else None
        around = bounds([value for polygon in polygons for value in polygon])
    else:
        polygons = []
        mask = coco.encode(np.asfortranarray(shape, np.uint8)) if shape.any() else None
        around = tuple(coco.toBbox(mask).tolist()) if mask else None
    box = inside(
        frame.box(item.box) if item.box and not (around and in_shares(item.box)) else around, frame.width, frame.height
    )
    if not box:
        return None
    return GivenObject(
        id=number,
        category_id=category.id,
        category=category.name,
        phrase=category.name,
        segment=item.id,
        bbox=whole_pixels(box, frame),
        area=int(coco.area(mask)) if mask else round(box[2] * box[3]),
        visible_fraction=1.0,
        iscrowd=int(item.crowd),
        origin="host",
        segmentation=Rle(size, mask["counts"].decode() if mask else ""),
        box=box,
        polygons=polygons,
        corners=tuple(frame.points(list(item.corners))),
        truncated=item.truncated,
        difficult=item.difficult,
    )


def whole_pixels(box: Box, frame: Frame) -> tuple[int, int, int, int]:
    x, y, w, h = box
    left = min(round(x), frame.width - 1)
    top = min(round(y), frame.height - 1)
    return left, top, max(1, round(x + w) - left), max(1, round(y + h) - top)

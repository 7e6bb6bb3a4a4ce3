"""Running torchvision's transforms on an example, so that every field of its target stays true."""

from collections.abc import Sequence
from typing import Any

import torch
from torchvision import tv_tensors
from torchvision.ops import box_convert

from segmill.engine.errors import SegmillError
from segmill.engine.expressions.scene import Vocabulary
from segmill.engine.expressions.views.sides import speaks_of_sides
from segmill.engine.expressions.views.truth import still_true, true_phrase
from segmill.engine.expressions.views.view import Box, View, corners
from segmill.engine.sample import Sample, SceneObject
from segmill.exporters.masks.bitmaps import boxed_mask
from segmill.exporters.targets import Example, Target, Transforms, by_row
from segmill.exporters.training.probe import probe_of, view_of

_PER_OBJECT = ("labels", "category_ids", "area", "iscrowd", "visible_fraction")
_LOOSE = 2  # pixels between a box and its mask, beyond what resizing explains
_TOLERANCE = 0.05  # pixels: boxes are float32


def transformed(
    transforms: Transforms, example: Example, sample: Sample, objects: Sequence[SceneObject], vocabulary: Vocabulary
) -> Example:
    """`objects` are those of the sample that have rows.

    Transforms v2 move only what is wrapped, and drop an object only from `boxes`, `masks` and `labels`.
    So they get row numbers as labels, and those that come back tell what to keep of the other fields.
    """
    image, target = example
    device = target["boxes"].device
    wrapped = {
        "boxes": tv_tensors.BoundingBoxes(target["boxes"], format="XYXY", canvas_size=tuple(image.shape[1:])),
        "labels": torch.arange(len(objects), device=device),
        "probe": probe_of(View.of(sample), len(objects), device),
    }
    if "masks" in target:
        wrapped["masks"] = tv_tensors.Mask(target["masks"])
    image, moved = transforms(tv_tensors.Image(image), wrapped)
    image = image.as_subclass(torch.Tensor)
    boxes = _corners(moved["boxes"])
    moved, shown = _fitted(moved)
    boxes = boxes[shown]
    noted = view_of(moved.get("probe")) or View.of(sample)
    moved = {key: value.as_subclass(torch.Tensor) for key, value in moved.items() if key != "probe"}
    rows = moved.pop("labels")
    kept = [objects[row] for row in rows.tolist()]

    # What was dropped may still show in part.
    if dropped := set(range(len(objects))) - set(rows.tolist()):
        partial = {*target["not_exhaustive"], *target["labels"][sorted(dropped)].tolist()}
        target = target | {"exhaustive": False, "not_exhaustive": sorted(partial)}
    target = target | {key: target[key][rows] for key in _PER_OBJECT} | moved
    if "masks" in moved:
        target["area"] = moved["masks"].sum((1, 2))
    else:
        target["area"] = (boxes[:, 2:] - boxes[:, :2]).prod(1).long()

    # An empty box is how a crop marks an object for SanitizeBoundingBoxes, which may not have followed.
    pairs = zip(kept, boxes.tolist(), strict=False)
    placed = [(item, box) for item, box in pairs if box[0] < box[2] and box[1] < box[3]]
    labelled = {item.id for item, _ in placed}
    view = _confirmed(noted, sample, placed, len(placed) == len(objects), image)
    if len(boxes) != len(kept) or len(labelled) != len(placed):  # no telling which row a target is
        view = view._replace(distorted=True)
    if view.mirrored or noted.mirrored:
        _refuse_twins(kept, vocabulary)
    expressions = still_true(sample, view, labelled, vocabulary, boxed_mask)
    if not noted.mirrored and _fits(view.flip(), placed, image):
        # A flip by hand goes past the probe, and here the boxes wouldn't show it. Rules go by the boxes alone.
        expressions = [said for said in expressions if said.source == "rule" or not speaks_of_sides(said.text)]
    target["expressions"] = by_row(expressions, kept)
    target["phrases"] = [true_phrase(item, view, vocabulary) for item in kept]
    return image, target


def _refuse_twins(objects: Sequence[SceneObject], vocabulary: Vocabulary) -> None:
    if twin := next((item.category for item in objects if item.category in vocabulary.mirror_twins), None):
        raise SegmillError(f"A flip in `transforms` would make a {twin!r} into another class. Leave the flip out.")


def _fitted(moved: Target) -> tuple[Target, torch.Tensor | slice]:
    """With boxes that fit the masks, and which rows are left. A crop only clamps a box, and may leave it no pixel."""
    boxes = moved["boxes"]
    masks = moved.get("masks")
    if masks is None and len(boxes) == len(moved["labels"]):
        corners = _corners(boxes)
        shown = (corners[:, 2:] > corners[:, :2]).all(1)
        return moved | {"boxes": boxes[shown], "labels": moved["labels"][shown]}, shown
    if masks is None or not len(masks) == len(boxes) == len(moved["labels"]):
        return moved, slice(None)
    if not isinstance(boxes, tv_tensors.BoundingBoxes) or tuple(boxes.canvas_size) != masks.shape[1:]:
        return moved, slice(None)
    plain = masks.as_subclass(torch.Tensor)
    columns = plain.amax(1) > 0
    rows = plain.amax(2) > 0
    (left, right), (top, bottom) = _extent(columns), _extent(rows)
    tight = torch.stack([left, top, right, bottom], 1).to(boxes.dtype)
    corners = _corners(boxes)
    corners = torch.where((corners - tight).abs() > _LOOSE, tight, corners)
    shown = columns.any(1)
    fitted = box_convert(corners[shown], "xyxy", boxes.format.name.lower())
    return moved | {"boxes": fitted, "masks": plain[shown], "labels": moved["labels"][shown]}, shown


def _extent(filled: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Where each row of bools begins and ends."""
    return filled.byte().argmax(1), filled.shape[1] - filled.flip(1).byte().argmax(1)


def _confirmed(
    noted: View, sample: Sample, placed: list[tuple[SceneObject, Box]], all_placed: bool, image: torch.Tensor
) -> View:
    """The view that the boxes bear out. A transform of the user's own may move things without moving the probe."""
    views = [noted]
    if all_placed and noted.frames(sample):
        resized = noted.resize(image.shape[-1], image.shape[-2])
        views.append(resized)
        if not noted.mirrored:
            views.append(resized.flip())
    return next((view for view in views if _fits(view, placed, image)), noted._replace(distorted=True))


def _fits(view: View, placed: list[tuple[SceneObject, Box]], image: torch.Tensor) -> bool:
    if not placed or (view.height, view.width) != image.shape[-2:]:
        return False
    return all(
        abs(expected - found) < _TOLERANCE
        for item, box in placed
        for expected, found in zip(view.place(corners(item)), box, strict=True)
    )


def _corners(boxes: Any) -> torch.Tensor:
    """XYXY, in whichever format a transform has left the boxes."""
    plain: torch.Tensor = boxes.as_subclass(torch.Tensor)
    name = boxes.format.name if hasattr(boxes, "format") else "XYXY"
    start = plain[:, :2]
    size = plain[:, 2:]
    start = start - size / 2 if name == "CXCYWH" else start
    return plain if name == "XYXY" else torch.cat([start, start + size], 1)

"""LabelMe: a JSON file of shapes for each photo."""

import base64
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as coco

from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import remembered
from segmill.engine.io.files import printable, read_json
from segmill.engine.io.images import MAX_PIXELS, SUFFIXES, UnusableError, read_ids
from segmill.engine.io.likeness import Likeness, file_thumbnail, likenesses, unlike
from segmill.engine.sources.class_files import CLASS_FILES, class_name, find_class_file
from segmill.engine.sources.coco_file import NO_CLASS
from segmill.engine.sources.dataset import DatasetFormat
from segmill.engine.sources.drafts import Draft, assemble, find_photos, read_drafts, stated_path
from segmill.engine.sources.finding.splits import says_unfinished, split_of_folder, strictest
from segmill.engine.sources.finding.tree import Tree, sample
from segmill.engine.sources.labelled import UNSURE, LabelledDataset, LabelledObject, bounds, is_unsure
from segmill.engine.sources.masks import polygons_json, rasterise, read_segmentation, rle_json
from segmill.engine.sources.source import Skipped
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

UNOUTLINED = "one of its objects has only a line or point, and would go unlabelled"
FEW_GROUPS = 5  # that may have several shapes by chance
_OUTLINES = ("polygon", "circle", "mask")
_TURNED_BOXES = ("oriented_rectangle", "rotation")  # the second is X-AnyLabeling's
_BOXES = ("rectangle", *_TURNED_BOXES)
_MARKS = ("point", "points", "line", "linestrip")
_UNKEPT = ("description", "difficult", "score", "attributes")
_SCORE = re.compile(r'"score":\s*(0\.\d+)(?![\de])')
_CIRCLE_POINTS = 96
_REACH = 1e7
_OTHER_PICTURE = "its photo is not the picture that it was labelled on (if the labels fit, set imageData to null)"


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None  # early releases had only polygons
    group_id: int | str | None = None
    mask: str | None = None
    description: str | None = None
    flags: dict[str, bool] | None = None
    difficult: Any = None  # this and the next two are X-AnyLabeling's
    score: Any = None
    attributes: Any = None

    @property
    def kind(self) -> str:
        return (self.shape_type or "polygon").strip().lower()

    @property
    def confidence(self) -> object:
        """labelme keeps its model's in the description."""
        found = _SCORE.search(self.description or "")
        return float(found[1]) if found else self.score

    @property
    def flat(self) -> list[float]:
        return [value for point in self.points for value in point]


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: int | None = None
    image_height: int | None = None
    image_data: msgspec.Raw = msgspec.Raw(b"null")
    flags: Any = None


def read(tree: Tree) -> LabelledDataset:
    class_files = set(tree.called(*CLASS_FILES))
    drafts = read_drafts(tree, [name for name in tree.ending(".json") if name not in class_files], read_draft)
    photos = tree.ending(*SUFFIXES)
    pairs = find_photos(photos, drafts)
    present = set(map(printable, photos))
    for name, file in pairs.photos.items():
        stated = stated_path(name, drafts[name])
        if stated in present and stated != printable(file):
            drafts[name].fault = Skipped(printable(name), "it is named after one photo, but its imagePath is another")
    embedded = {name: file for name, file in pairs.photos.items() if drafts[name].embedded}
    for name in _of_other_pictures(tree.root, embedded):
        drafts[name].fault = Skipped(printable(name), _OTHER_PICTURE)
    outlined = {label for draft in drafts.values() for label, _ in draft.objects}.difference(NO_CLASS)
    for name, draft in drafts.items():
        if not draft.fault and outlined.intersection(draft.lone_marks):
            draft.fault = Skipped(printable(name), UNOUTLINED)
    _refuse_idle_groups(tree.root, list(drafts.values()))
    others = [name for name in drafts if name not in pairs.photos and not tree.holds(name, b'"shapes"')]
    for name in others:
        del drafts[name]
    dataset = assemble(tree, "labelme", drafts, pairs, find_class_file(tree), shown_upright=True)
    if others:
        dataset.notes.append(
            f"Not read as labels: {counted(len(others), 'JSON file')}, such as {printable(others[0])}."
        )
    return dataset


def _refuse_idle_groups(root: Path, drafts: list[Draft]) -> None:
    """Some converters give every shape one `group_id`, or its class's number."""
    groups = [group for draft in drafts for group in draft.groups]
    ids = {(name, group_id) for name, group_id, _ in groups}
    several = sum(count > 1 for _, _, count in groups)
    if len(ids) == len({name for name, _ in ids}) and several >= FEW_GROUPS and 2 * several > len(groups):
        raise SegmillError(
            f"In {root}, all the shapes of a class have one `group_id`, which would make one object of them in each "
            "photo. Remove the ids, or give each object its own."
        )


def read_draft(path: Path) -> Draft:
    """Shapes with the same label and `group_id` are one object."""
    content: _File = read_json(path, _File, "a LabelMe file")
    size = content.image_width or 0, content.image_height or 0
    draft = Draft(content.image_path, size, embedded=len(content.image_data) > len("null"))
    groups = defaultdict[tuple[str, str], dict[int, _Shape]](dict)
    for number, shape in enumerate(content.shapes, 1):
        name = class_name(shape.label)
        if not name or not all(abs(value) < _REACH for value in shape.flat):
            raise SegmillError(f"shape {number} has no label, or a point that is nowhere")
        if shape.kind not in (*_OUTLINES, *_BOXES, *_MARKS):
            raise SegmillError(f"shape {number} is of the unknown type {shape.kind[:40]!r}")
        if shape.kind in _MARKS:
            draft.left_out.append((str(number), "a line or point, not an outline"))
            continue
        groups[name, f"shape {number}" if shape.group_id in (None, "") else f"group {shape.group_id}"][number] = shape
        draft.fields += [field for field in _UNKEPT if getattr(shape, field)]
        draft.fields += ["flags"] * any((shape.flags or {}).values())
    for (name, group), shapes in groups.items():
        draft.groups.append((name, group, max(Counter(shape.kind for shape in shapes.values()).values())))
        draft.objects.append((name, _object(str(min(shapes)), list(shapes.values()), size)))
    flags = [flag for flag, is_set in content.flags.items() if is_set] if isinstance(content.flags, dict) else []
    # `valid` alone says that the photo is sound.
    draft.split = strictest(split_of_folder(flag) for flag in flags if flag != "valid" or "train" in content.flags)
    if any(is_unsure(shape.confidence) for shape in content.shapes):
        draft.fault = Skipped(printable(path.name), UNSURE)
    if any(map(says_unfinished, flags)) or _has_placeholder(content):
        draft.fault = Skipped(printable(path.name), "a flag or a placeholder says that its labels are unfinished")
        draft.objects.clear()
    marks = (shape for shape in content.shapes if shape.kind in _MARKS)
    draft.lone_marks = [class_name(mark.label) for mark in marks if not _is_on_object(mark, groups, draft)]
    return draft


def _has_placeholder(content: _File) -> bool:
    """AnyLabeling's, for what its model has outlined and nobody has named yet."""
    return any(shape.label.startswith("AUTOLABEL_") for shape in content.shapes)


def _of_other_pictures(root: Path, photos: dict[str, str]) -> list[str]:
    """Of these label files. labelme shows the copy in its own file, and so hides that the photo has been edited."""
    copies = remembered("embedded", _embedded_thumbnail, root, list(photos))
    found = zip(photos, copies, likenesses(root, list(photos.values())), strict=True)
    return [name for name, copy, photo in found if unlike(Likeness(b"", copy), photo)]


def _embedded_thumbnail(path: bytes) -> bytes:
    with suppress(SegmillError, msgspec.DecodeError):
        content = read_json(Path(os.fsdecode(path)), _File, "a LabelMe file")
        return file_thumbnail(msgspec.json.decode(content.image_data, type=bytes))
    return b""


def _is_on_object(mark: _Shape, groups: Container[tuple[str, str]], draft: Draft) -> bool:
    """Whether it is in the group of an object with its own label, or has a point in the box of one."""
    label = class_name(mark.label)
    boxes = [item.box for name, item in draft.objects if name == label and item.box]
    within = any(0 <= px - x <= w and 0 <= py - y <= h for x, y, w, h in boxes for px, py in mark.points)
    return within or (label, f"group {mark.group_id}") in groups


def _object(name: str, shapes: list[_Shape], size: tuple[int, int]) -> LabelledObject:
    """A rectangle is a box, and never a mask."""
    polygons = [_polygon(shape) for shape in shapes if shape.kind in ("polygon", "circle")]
    if patches := [shape for shape in shapes if shape.kind == "mask"]:
        rle = coco.encode(np.asfortranarray(_painted(name, patches, polygons, *size)))
        x, y, w, h = coco.toBbox(rle).tolist()
        return LabelledObject(name, None, rle_json(rle), bounds([x, y, x + w, y + h]))
    if polygons:
        return LabelledObject(name, None, polygons_json(polygons), bounds([value for one in polygons for value in one]))
    points = [value for shape in shapes for value in shape.flat]
    box = bounds(points)
    oriented = box and shapes[0].kind in _TURNED_BOXES and len(points) == 8
    return LabelledObject(name, None, box=box, corners=tuple(points) if oriented else ())


def _polygon(shape: _Shape) -> list[float]:
    """A circle is given as its centre and a point on it."""
    if shape.kind != "circle" or len(shape.points) != 2:
        return shape.flat
    angles = np.linspace(0, math.tau, _CIRCLE_POINTS, endpoint=False)
    points = shape.points[0] + math.dist(*shape.points) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return list(points.round(2).ravel().tolist())


def _painted(name: str, patches: list[_Shape], polygons: list[list[float]], width: int, height: int) -> Host:
    """[height,width] uint8. A mask shape is a PNG of its box, whose first point is the top left pixel."""
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise SegmillError(f"shape {name} is a mask, and the photo's size is missing or over the limit")
    try:
        outlines = read_segmentation(polygons_json(polygons), width, height) if polygons else []
        mask = rasterise(outlines, width, height)
        for shape in patches:
            patch = read_ids(base64.b64decode(shape.mask or ""))[0] != 0
            left, top = map(round, shape.points[0])
            patch = patch[max(0, -top) :, max(0, -left) :]
            window = mask[max(0, top) :, max(0, left) :][: patch.shape[0], : patch.shape[1]]
            window |= patch[: window.shape[0], : window.shape[1]]
    except (UnusableError, ValueError, IndexError):
        raise SegmillError(f"shape {name} has a malformed mask") from None
    return mask


def recognises(tree: Tree) -> bool:
    return any(tree.holds(name, b'"shapes"', b'"imagePath"') for name in sample(tree.ending(".json")))


FORMAT = DatasetFormat(name="LabelMe", rank=3, recognises=recognises, read=read)

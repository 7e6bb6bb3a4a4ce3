"""Pascal VOC: an XML file of boxes for each photo, and perhaps its masks in `SegmentationObject`."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from xml.etree.ElementTree import Element, ParseError, fromstring

import msgspec
import numpy as np
from pycocotools import mask as coco

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.images import SUFFIXES, UnusableError, read_ids
from segmill.engine.sources import id_masks
from segmill.engine.sources.checks.box_outlines import refuse_stray_masks
from segmill.engine.sources.checks.mask_checks import require_one_palette
from segmill.engine.sources.checks.second_formats import SAME_BOX, SAME_OBJECT, doubt_unboxed
from segmill.engine.sources.class_files import ClassFile, class_name, find_class_file
from segmill.engine.sources.dataset import DatasetFormat
from segmill.engine.sources.drafts import Draft, assemble, find_photos, read_drafts
from segmill.engine.sources.finding.pairing import Pairs, bare
from segmill.engine.sources.finding.tree import Tree, sample
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto, turned, usable_box
from segmill.engine.sources.masks import polygons_json
from segmill.engine.sources.source import Skipped

MAX_BYTES = 64 << 20
AS_GOOD = 0.1  # of IoU: a box that fits a mask so much worse than another may still be its own

_MASK_FOLDER = re.compile(r"(?:^|(?<=/))segmentation(object|class)/", re.IGNORECASE)
_ROOT = re.compile(rb"<annotation[\s>/]")
_WHOLE = re.compile(r"-?\d{1,9}")
_READ = ("name", "bndbox", "polygon", "truncated", "difficult")
_DEFAULTS = ("", "0", "unspecified", "false")


def read(tree: Tree) -> LabelledDataset:
    drafts = read_drafts(tree, tree.ending(".xml"), _draft)
    _promote_parts(list(drafts.values()))
    first_pixel = _count_from_zero(list(drafts.values()))
    pairs = find_photos([name for name in tree.ending(*SUFFIXES) if not _MASK_FOLDER.search(name)], drafts)
    _doubt_renumbered(drafts, pairs)
    classes = find_class_file(tree)
    dataset = assemble(tree, "voc", drafts, pairs, classes, shown_upright=False)
    refuse_stray_masks(tree.root, dataset.photos)
    masks = {}
    for name in tree.ending(".png"):
        if folder := _MASK_FOLDER.search(name):
            masks[folder[1].lower(), bare(_MASK_FOLDER.sub("", name))] = name
    for entry in dataset.photos:
        keys = [(kind, bare(entry.labels)) for kind in ("object", "class")]
        entry.masks = tuple(masks[key] for key in keys if key in masks) if keys[0] in masks else ()
    if classes and classes.has_background and not classes.colours:
        require_one_palette(tree.root, [name for entry in dataset.photos for name in entry.masks[1:]])
    id_masks.read_each(dataset.photos, partial(_add_masks, tree.root, classes))
    only_classes = [(entry, masks.get(("class", bare(entry.labels)))) for entry in dataset.training if not entry.masks]
    if unread := [(entry, tree.root / name) for entry, name in only_classes if name and not entry.fault]:
        doubt_unboxed(unread)
    return replace(dataset, first_pixel=first_pixel, unread_formats=("SegmentationClass",) if unread else ())


def _draft(path: Path) -> Draft:
    """Its boxes are as written, until `_count_from_zero`."""
    root = _parse(path)
    width, height = (_number(root, f"size/{side}") for side in ("width", "height"))
    size = (int(width), int(height)) if 0 < width * height < math.inf else (0, 0)
    draft = Draft((root.findtext("filename") or "").strip(), size)
    if len(root.findall(".//bndbox")) > len(root.findall("object//bndbox")):
        raise SegmillError("it has a box that is in no <object> of the top level")
    for number, element in enumerate(root.findall("object"), 1):  # not the heads and hands that are their parts
        if len(element.findall("bndbox")) > 1:
            raise SegmillError(f"object {number} has several boxes")
        name = class_name(element.findtext("name") or "")
        if not name:
            raise SegmillError(f"object {number} has no name")
        if _flag(element, "deleted"):
            draft.left_out.append((str(number), "marked as deleted"))
            continue
        draft.objects.append((name, _object(str(number), element)))
        for place, part in enumerate(element.findall("part[bndbox]"), 1):
            draft.parts.append((class_name(part.findtext("name") or ""), _object(f"{number}.{place}", part)))
        filled = (child.tag for child in element if "".join(child.itertext()).strip().lower() not in _DEFAULTS)
        draft.fields += set(filled).difference(_READ)
    return draft


def _promote_parts(drafts: list[Draft]) -> None:
    """A person's head is an object, if heads are objects anywhere in the dataset."""
    classes = {name for draft in drafts for name, _ in draft.objects}
    for draft in drafts:
        draft.objects += [(name, item) for name, item in draft.parts if name in classes]


def _doubt_renumbered(drafts: dict[str, Draft], pairs: Pairs) -> None:
    """A <filename> is often stale. But if each names another of the photos, the files may have been renamed alone."""
    stated = {name: PureWindowsPath(drafts[name].stated).stem for name in pairs.photos}
    own = {name: PurePosixPath(printable(file)).stem for name, file in pairs.photos.items()}
    for name in own if sorted(stated.values()) == sorted(own.values()) else ():
        if stated[name] != own[name]:
            drafts[name].fault = Skipped(printable(name), "it is named after one photo, but its <filename> is another")


def _parse(path: Path) -> Element:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise SegmillError(f"no file, or over the limit of {MAX_BYTES >> 20} MB")
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
    if b"<!ENTITY" in text.replace(b"\0", b""):
        raise SegmillError("it declares XML entities")
    try:
        root = fromstring(text)
    except (ParseError, ValueError, LookupError) as error:
        raise SegmillError(f"not XML{'' if text.isascii() else ', or not saved as UTF-8'}: {error}") from None
    if root.tag != "annotation":
        raise SegmillError(f"not Pascal VOC: it starts with <{root.tag}>")
    return root


def _number(element: Element, path: str) -> float:
    """An int only if it is written as one."""
    text = (element.findtext(path) or "").strip()
    try:
        return int(text) if _WHOLE.fullmatch(text) else float(text)
    except ValueError:
        return math.nan


def _flag(element: Element, tag: str) -> bool:
    return (element.findtext(tag) or "").strip().lower() in ("1", "true")


def _object(name: str, element: Element) -> LabelledObject:
    left, top, right, bottom = (_number(element, f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax"))
    # Roboflow adds an outline, as <x1>, <y1>, <x2> and so on.
    outline = element.find("polygon")
    points = range(1, 1 + len(outline) // 2) if outline is not None else ()
    written = {child.tag: child for child in (outline if outline is not None else ())}
    polygon = [_number(written.get(f"{axis}{n}", element), ".") for n in points for axis in "xy"]
    item = LabelledObject(
        id=name,
        category_id=None,
        segmentation=polygons_json([polygon]) if polygon else b"",
        box=(left, top, right - left, bottom - top) if math.isfinite(left + top + right + bottom) else None,
        truncated=_flag(element, "truncated"),
        difficult=_flag(element, "difficult"),
    )
    return turned(item, _number(element, "attributes/attribute[name='rotation']/value"))


def _count_from_zero(drafts: list[Draft]) -> int:
    """Bring the boxes to COCO's coordinates, and return what the files call the first pixel.

    VOC counts pixels from 1, and a box includes its last. CVAT and labelme write edges from 0: a 0 gives them away, and
    so do decimal points in most boxes.
    """
    boxes = [item.box for draft in drafts for _, item in draft.objects if item.box and not item.corners]
    fractional = sum(any(isinstance(value, float) for value in box) for box in boxes)
    first = 0 if any(0 <= min(box[:2]) < 1 for box in boxes) or 2 * fractional > len(boxes) else 1
    for draft in drafts:
        for place, (name, item) in enumerate(draft.objects):
            if item.box and not item.corners:
                x, y, w, h = item.box
                box = usable_box(x - first, y - first, w + first, h + first)
                draft.objects[place] = name, msgspec.structs.replace(item, box=box)
    return first


def _add_masks(root: Path, classes: ClassFile | None, entry: LabelledPhoto) -> None:
    """A mask that fits no box is an object of its own, as CVAT writes them, if a mask of classes tells which."""
    pixels, _ = read_ids(root / entry.masks[0])
    ids = id_masks.object_ids(pixels)
    if ids.shape != (entry.photo.height, entry.photo.width):
        raise UnusableError("the mask's size differs from the photo's")
    found = id_masks.object_regions(ids)
    id_masks.note_voids(entry, pixels)
    categories: list[int | None] = [None] * len(found)
    if classes and (classes.has_background or classes.colours) and len(entry.masks) > 1:
        class_ids = id_masks.class_ids_of(*read_ids(root / entry.masks[1]), classes)
        categories = [id_masks.class_of(region, ids, class_ids) for region in found]
        id_masks.note_unnumbered(entry, ids, class_ids)
    owners = _owners(found, categories, entry.objects)
    spare = [list(item.box) for at, item in enumerate(entry.objects) if item.box and at not in owners.values()]
    for place, region in enumerate(found):
        if place in owners:
            item = entry.objects[owners[place]]
            entry.objects[owners[place]] = msgspec.structs.replace(item, segmentation=region.segmentation)
        elif spare and coco.iou([list(region.box)], spare, [0] * len(spare)).max() >= SAME_BOX:
            raise UnusableError("an object has one class by its box, and another by its mask")
        else:
            entry.objects.append(region.as_object(f"mask {region.value}", categories[place]))


def _owners(
    found: list[id_masks.Region], categories: list[int | None], objects: list[LabelledObject]
) -> dict[int, int]:
    """For each mask that fits a box, its object's place.

    In VOC's own files the value n is the nth object, though the void band may leave little of a thin one. In other
    tools' it need not be, so the box must bear that out.
    """
    if not found or not objects:
        return {}
    boxes = np.array([item.box or (0, 0, 0, 0) for item in objects], float)
    fits = np.asarray(coco.iou(np.array([region.box for region in found], float), boxes, [0] * len(boxes)))
    for row, region, category_id in zip(fits, found, categories, strict=True):
        row *= [category_id in (None, item.category_id) for item in objects]
        if region.value <= len(objects):
            own = row[region.value - 1]
            row[region.value - 1] += own >= max(SAME_OBJECT, row.max() - AS_GOOD) or 0 < own == row.max()
    owners = dict[int, int]()
    taken = set[int]()
    for mask, place in sorted(np.argwhere(fits >= SAME_OBJECT).tolist(), key=lambda at: -fits[at[0], at[1]]):
        if mask not in owners and place not in taken:
            owners[mask] = place
            taken.add(place)
    return owners


def recognises(tree: Tree) -> bool:
    return any(_ROOT.search(tree.head(name).replace(b"\0", b"")) for name in sample(tree.ending(".xml")))


FORMAT = DatasetFormat(name="Pascal VOC", rank=4, recognises=recognises, read=read)

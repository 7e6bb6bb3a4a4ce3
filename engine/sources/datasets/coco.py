"""COCO, LVIS and panoptic files, alone or in a folder: Roboflow's, CVAT's or COCO's own."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

import msgspec

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.sources.checks.box_outlines import drop_box_outlines, refuse_stray_masks
from segmill.engine.sources.checks.box_units import refuse_corners
from segmill.engine.sources.checks.unlabelled import doubt_owners
from segmill.engine.sources.coco_file import (
    Annotation,
    CocoFile,
    Photo,
    fields_left_out,
    read_coco,
    read_images,
)
from segmill.engine.sources.coco_parts import joined_categories, stated_split, without_repeats
from segmill.engine.sources.dataset import Beside, DatasetFormat
from segmill.engine.sources.finding.matching import Match, match_files
from segmill.engine.sources.finding.nearby_splits import splits_near
from segmill.engine.sources.finding.photo_folders import own_folder, photo_folder, photo_folders
from segmill.engine.sources.finding.split_lists import apply_lists
from segmill.engine.sources.finding.splits import (
    Split,
    held_out_siblings,
    split_of_folder,
    split_of_list,
    split_of_path,
    split_of_stem,
    strictest,
)
from segmill.engine.sources.finding.tree import Tree, sample
from segmill.engine.sources.labelled import (
    UNSURE,
    Box,
    LabelledDataset,
    LabelledObject,
    LabelledPhoto,
    is_unsure,
    measure,
    turned,
    usable_box,
)
from segmill.engine.sources.source import Skipped
from segmill.engine.wording import counted

SAMPLED = 6  # photos by which a folder is judged

_KEYS = b'"images"', b'"annotations"', b'"categories"'
_OTHER_TASKS = ("person_keypoints_", "captions_", "stuff_", "panoptic_", "labels_", "image_info_")
_OUTSIDE = re.compile(rb'"outside"\s*:\s*true')  # CVAT's, of a tracked object
_DIGIT = re.compile(rb"\d")


class _Attributes(msgspec.Struct):
    rotation: float = 0


_decode_box = msgspec.json.Decoder(Box, strict=False).decode
_decode_attributes = msgspec.json.Decoder(_Attributes, strict=False).decode


def read_file(path: Path, beside: Beside) -> LabelledDataset:
    """A file that is asked for by name is for training, whatever it is called, but for what its siblings hold out."""
    content = read_coco(path)
    if beside.images:
        folder = photo_folder(path, beside.images, beside.images_setting)
        dataset = _dataset(path, content, folder, content.find_photos(folder), beside.masks)
    else:
        dataset = _dataset(path, content, *_find_photos(path, content), beside.masks)
    _heed_records(content, dataset.training)
    for sibling, split in held_out_siblings(path).items():
        _hold_out(dataset, sibling, split)
    if not split_of_stem(path.stem):
        _heed_splits(dataset, splits_near(path, dataset.folder))
    return dataset


def _heed_records(content: CocoFile, training: list[LabelledPhoto]) -> None:
    """An image's own record holds it out of a training file, unless all say so: that only tells where they are from."""
    splits = [content.splits.get(entry.photo.id) or "train" for entry in training]
    for entry, split in zip(training, splits, strict=True) if "train" in splits else ():
        entry.split = split


def _heed_splits(dataset: LabelledDataset, tree: Tree) -> None:
    """Unless they hold out every photo, as the folds of a cross-validation do."""
    before = dataset.training
    for name in tree.ending(".json"):
        if (split := split_of_list(name)) and split != "train":
            _hold_out(dataset, tree.root / name, split)
    dataset.notes.extend(apply_lists(tree, dataset.photos, only_hold_out=True))
    for entry in () if dataset.training else before:
        entry.split = "train"


def _hold_out(dataset: LabelledDataset, path: Path, split: Split) -> None:
    """The photos that this other file has too, unless those are all. Its namesakes may lie in another folder."""
    with suppress(SegmillError):
        content = read_images(path)
        names = {PureWindowsPath(photo.name).name for photo, _ in content.photos}
        suspects = [entry for entry in dataset.training if PurePosixPath(entry.file).name in names]
        if not suspects:
            return
        folder, matches = _find_photos(path, content)
        found = ((photo, match.name) for (photo, _), match in zip(content.photos, matches, strict=True) if match.name)
        widths = {(folder / name).resolve(): photo.width for photo, name in found}
        shared = [one for one in suspects if widths.get((dataset.folder / one.file).resolve()) in (0, one.photo.width)]
        if not widths:  # its photos are not where it is
            records = {(photo.id, photo.name, photo.width) for photo, _ in content.photos}
            shared = [one for one in suspects if (one.photo.id, one.photo.name, one.photo.width) in records]
        for entry in shared if len(shared) < len(dataset.training) else ():
            entry.split = split


def _dataset(path: Path, content: CocoFile, folder: Path, matches: list[Match], masks: Path | None) -> LabelledDataset:
    photos = [_entry(*pair, match, path.name) for pair, match in zip(content.photos, matches, strict=True)]
    backgrounds = content.stuff - {category.id for category in content.categories}
    for entry in photos:
        entry.ignored = [item for item in entry.objects if item.category_id in content.ignored]
        _drop_backgrounds(entry, backgrounds)
        if entry.photo.id in content.unfinished and not entry.fault:
            entry.fault = Skipped(entry.photo.name, "its record says that its labels are unfinished")
        measure(entry, folder)
    doubt_owners(photos, content.orphans)
    refuse_corners(path, photos)
    refuse_stray_masks(path, photos)
    notes = drop_box_outlines(path, photos)
    empty = [entry.photo.name for entry in photos if not (entry.objects or entry.fault or entry.left_out)]
    if 0 < len(empty) < len(photos):
        notes.append(f"With no annotation, and so no objects: {counted(len(empty), 'photo')}, such as {empty[0]}.")
    masks = (masks or path.with_suffix("")) if content.panoptic else None
    if masks:
        names = [[one.file_name for one in found[:1] if one.segments_info] for _, found in content.photos]
        for entry, name, match in zip(photos, names, match_files(masks, names, "the file"), strict=True):
            entry.panoptic_png = match if name else None
    return LabelledDataset(
        format="coco",
        root=path.parent,
        folder=folder,
        categories=content.categories,
        photos=photos,
        stuff=content.stuff,
        strays=[Skipped(f"annotation {stray.id}", "its image is not listed") for stray in content.orphans],
        notes=notes + fields_left_out(path, [entry.photo for entry in photos if not entry.fault]),
        panoptic_folder=masks,
    )


def _find_photos(path: Path, content: CocoFile, root: Path | None = None) -> tuple[Path, list[Match]]:
    """In a folder within `root`, if that is given."""
    usual = photo_folders(path, panoptic=content.panoptic)
    folder, matches = _best_folder(content, [one for one in usual if not root or one.is_relative_to(root)])
    found = [match.name for match in matches if not match.fault]
    names = found or [PureWindowsPath(photo.name).name for photo, _ in content.photos]
    if not names or "/" in names[0]:  # the paths tell
        return folder, matches
    some = [*names[:: 1 + len(names) // SAMPLED], names[-1]]
    own = own_folder(path, folder if found else None, some, root)
    return (own, content.find_photos(own)) if own and own != folder else (folder, matches)


def _best_folder(content: CocoFile, folders: list[Path]) -> tuple[Path, list[Match]]:
    """The first that has over half of them, by the longest ends of their paths. Failing that, the one with the most."""
    paths = any(re.search(r"[/\\]", photo.file_name or "") for photo, _ in content.photos)
    tried = []
    for folder in folders:
        matches = content.find_photos(folder)
        depths = [match.name.count("/") for match in matches if not match.fault]
        enough = 2 * len(depths) > len(matches)
        tried.append(((enough, max(depths) if enough else len(depths)), folder, matches))
        if enough and not paths:
            break
    return max(tried, key=lambda one: one[0])[1:]


def _entry(photo: Photo, annotations: list[Annotation], match: Match, labels: str) -> LabelledPhoto:
    fault = match.fault
    segments = annotations[0].segments_info if annotations else None
    if segments is not None and len(annotations) > 1:
        fault = "it has several panoptic entries"
    if any(is_unsure(one.score) or is_unsure(one.confidence) for one in annotations):
        fault = fault or UNSURE
    if any(map(_has_area_of_corners, annotations)):
        fault = fault or "by its area, one of its boxes is x1, y1, x2, y2"
    if segments is None:
        objects = [_object(str(n if one.id is None else one.id), one) for n, one in enumerate(annotations)]
    else:
        objects = [_object("" if one.id is None else str(one.id), one) for one in segments]
    entry = LabelledPhoto(photo, match.name, labels, "train", fault=Skipped(photo.name, fault) if fault else None)
    for item, annotation in zip(objects, annotations if segments is None else segments, strict=True):
        if annotation.deleted in (1, "1", "true") or _OUTSIDE.search(annotation.attributes):
            entry.left_out.append(Skipped(f"{photo.name}#{item.id}", "marked as deleted, or as out of the picture"))
        else:
            entry.objects.append(item)
    return entry


def _has_area_of_corners(annotation: Annotation) -> bool:
    """A merged file may have only some boxes so. The `area` of one with no mask is its box's."""
    if not isinstance(annotation.area, int | float) or _DIGIT.search(annotation.segmentation):
        return False
    with suppress(msgspec.DecodeError):
        x, y, w, h = _decode_box(annotation.bbox)
        return 0 < annotation.area < 0.9 * w * h and math.isclose(annotation.area, (w - x) * (h - y), abs_tol=1)
    return False


def _object(name: str, annotation: Annotation) -> LabelledObject:
    segmentation = bytes(annotation.segmentation)
    box = None
    with suppress(msgspec.DecodeError):
        box = usable_box(*_decode_box(annotation.bbox))
    item = LabelledObject(
        id=name,
        category_id=annotation.category_id,
        segmentation=segmentation if _DIGIT.search(segmentation) else b"",  # not null, [] or [[]]
        box=box,
        crowd=bool(annotation.iscrowd),
    )
    if item.shape == "box":
        with suppress(msgspec.DecodeError):
            return turned(item, _decode_attributes(annotation.attributes).rotation)
    return item


def _drop_backgrounds(entry: LabelledPhoto, backgrounds: frozenset[int]) -> None:
    dropped = [item for item in entry.objects if item.category_id in backgrounds]
    entry.left_out += [Skipped(f"{entry.photo.name}#{item.id}", "background, not an object") for item in dropped]
    entry.objects = [item for item in entry.objects if item.category_id not in backgrounds]


def read(tree: Tree) -> LabelledDataset:
    found = [name for name in tree.ending(".json") if tree.holds(name, *_KEYS)]
    names = [name for name in found if not _is_of_another_task(PurePosixPath(name).stem)] or found
    root = tree.root.absolute()
    parts = {name: _part(root, name) for name in names}
    panoptic = [part.panoptic_folder for part in parts.values() if part.panoptic_folder]
    if panoptic and len(parts) > 1:
        raise SegmillError(f"{tree.root} has several annotation files, and some are panoptic. Give one file.")
    categories = joined_categories(tree.root, parts)
    for part in parts.values():
        unlisted = frozenset(one.id for one in categories) - {one.id for one in part.categories}
        for entry in part.photos:
            entry.unchecked = unlisted
    photos, repeats = without_repeats([entry for part in parts.values() for entry in part.photos])
    notes = [note for part in parts.values() if part.training for note in part.notes]
    # Where files or folders tell the splits, a list beside them may be of anything, and can only hold photos out.
    told = any(stated_split(entry.labels) or split_of_path(entry.file) for entry in photos)
    notes += apply_lists(tree, photos, only_hold_out=told)
    if repeats:
        notes.append(f"Left out: {counted(repeats, 'entry', 'entries')} for photos that a split's own file labels.")
    if others := sorted(set(tree.ending(".json")) - set(names)):
        files = counted(len(others), "JSON file")
        notes.append(f"Not read as labels, being no whole COCO set: {files}, such as {printable(others[0])}.")
    dataset = LabelledDataset(
        format="coco",
        root=tree.root,
        folder=tree.root,
        categories=categories,
        photos=photos,
        stuff=frozenset[int]().union(*(part.stuff for part in parts.values())),
        strays=[stray for part in parts.values() if part.training for stray in part.strays],
        notes=notes,
        panoptic_folder=panoptic[0] if panoptic else None,
    )
    for name in sample(others):  # such as COCO's `image_info_test.json`, which has no labels
        if (split := split_of_list(name)) and split != "train" and not tree.holds(name, b'"annotations"'):
            _hold_out(dataset, root / name, split)
    return dataset


def _is_of_another_task(stem: str) -> bool:
    """`labels_val` is only a split."""
    return stem.startswith(_OTHER_TASKS) and not split_of_folder(stem)


def _part(root: Path, name: str) -> LabelledDataset:
    """One file of a folder, with its photos' splits, and their paths from the root."""
    path = root / name
    content = read_coco(path)
    part = _dataset(path, content, *_find_photos(path, content, root), None)
    above = part.folder.relative_to(root).parts
    for entry in part.photos:
        entry.labels = name
        written = split_of_folder(PureWindowsPath(entry.photo.file_name or "").parent.name)
        if entry.file:
            entry.file = "/".join([*above, entry.file])
            entry.photo.file_name = printable(entry.file)
        own = strictest([split_of_path(entry.file), content.splits.get(entry.photo.id)])
        entry.split = stated_split(name) or own or written or "train"
    _heed_records(content, part.training)
    return replace(part, root=root, folder=root)


FORMAT = DatasetFormat(
    name="COCO",
    rank=2,
    recognises=lambda tree: any(tree.holds(name, *_KEYS) for name in sample(tree.ending(".json"))),
    read=read,
    suffixes=(".json",),
    read_file=read_file,
)

"""YOLO: a text file for each photo, with a box, a polygon or an oriented box in each row."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from segmill.engine.categories import Category
from segmill.engine.class_lists import read_class_list
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable, read_text
from segmill.engine.io.images import SUFFIXES
from segmill.engine.sources.checks.unlabelled import doubt_unlabelled
from segmill.engine.sources.checks.yolo.classes import ClassNumbers, compare_lists
from segmill.engine.sources.checks.yolo.columns import RowHabits, are_glued, begins_with_box
from segmill.engine.sources.checks.yolo.oriented import are_oriented, make_oriented
from segmill.engine.sources.class_files import CLASS_FILES, only_list, require_list_for_all
from segmill.engine.sources.coco_file import fields_note
from segmill.engine.sources.dataset import Beside, DatasetFormat, note_unlabelled, refuse_folders
from segmill.engine.sources.drafts import malformed
from segmill.engine.sources.finding.pairing import TIED, Pairs, bare, pair, stem_of
from segmill.engine.sources.finding.split_lists import apply_lists, hold_out_tests, split_lists
from segmill.engine.sources.finding.splits import split_of_path
from segmill.engine.sources.finding.tree import SAMPLE, Tree, folder_tree
from segmill.engine.sources.labelled import (
    UNSURE,
    LabelledDataset,
    LabelledObject,
    LabelledPhoto,
    bounds,
    is_unsure,
    measure,
    photo_entry,
    usable_box,
)
from segmill.engine.sources.masks import polygons_json
from segmill.engine.sources.source import Skipped
from segmill.engine.sources.yolo_config import Config, find_config, read_config, root_of, splits_of
from segmill.engine.wording import counted

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
OVERHANG = 0.5  # of the photo's side. An oriented box's corner may lie outside, but pixels taken for shares lie far out
KEYPOINTS = "keypoints"

_ROW = re.compile(rb"\d+(\.0*)?([ \t]+[-+.\deE]+){4}")
# With a name for its class, or with commas. It is refused, but as YOLO.
_LIKE_A_ROW = re.compile(_ROW.pattern + rb"|[^\s,;]+([ \t,;]+[01][.,]\d+){4}")
_LAST_IMAGES = re.compile(r"^(.*/|)images/")
_OTHER_LABELS = re.compile(r"(?<=labels)[^/]+(?=/)")
_IN_LABELS = re.compile(r"(^|/)labels/", re.IGNORECASE)


def _pairs(tree: Tree) -> Pairs:
    """First as Ultralytics pairs them: by `labels` in place of the last `images`, or else side by side."""
    rules = [(lambda photo: _LAST_IMAGES.sub(r"\1labels/", stem_of(photo)), stem_of), (stem_of, stem_of), (bare, bare)]
    return pair(tree.ending(*SUFFIXES), tree.ending(".txt"), rules)


def recognises(tree: Tree) -> bool:
    """Captions are text files beside images too, so it takes a row of numbers, or a data.yaml and `labels/`."""
    if tree.ending(".yaml", ".yml") and any(map(_IN_LABELS.search, tree.ending(".txt"))):
        return True
    pairs = _pairs(tree)
    names = (
        name for name in tree.ending(".txt") if name in pairs.photos or name in pairs.tied or _IN_LABELS.search(name)
    )
    heads = filter(None, map(tree.head, names))
    return any(_LIKE_A_ROW.match(head) for _, head in zip(range(SAMPLE), heads, strict=False))


def read_file(path: Path, beside: Beside) -> LabelledDataset:
    refuse_folders(path, beside)
    config = read_config(path)
    tree = folder_tree(root_of(config))
    dataset = _dataset(tree, config)
    note_unlabelled(tree, dataset)
    return dataset


def read(tree: Tree) -> LabelledDataset:
    if path := find_config(tree):
        return _dataset(tree, read_config(path))
    if path := only_list(tree, NAME_LISTS):
        if not all(line.strip() for line in read_text(path).rstrip().splitlines()):
            raise SegmillError(f"{path} has a blank line, which leaves the later classes' numbers in doubt.")
        dataset = _dataset(tree, Config(path, read_class_list(path), "", [], 0, ""))
        require_list_for_all(tree, path, [entry.labels for entry in dataset.training if entry.file and entry.labels])
        return dataset
    raise SegmillError(
        f"{tree.root} has YOLO labels, but nothing names their classes. Give the folder that has the data.yaml, "
        "or add a classes.txt with one name on each line."
    )


def _dataset(tree: Tree, config: Config) -> LabelledDataset:
    photos, notes = _entries(tree, config)
    extras = Counter[str]()
    numbers = ClassNumbers(config)
    habits = RowHabits()
    for entry in photos:
        entry.shown_upright = True
        measure(entry, tree.root)
        if entry.labels and not entry.fault:
            try:
                rows = _rows(tree.root / entry.labels)
                numbers.add(entry.split, (row for _, row in rows))
                habits.add(row for _, row in rows if _extra(row, config) != KEYPOINTS)
                _read_rows(rows, entry, config, extras if entry.split == "train" else Counter())
            except SegmillError as error:
                entry.fault = malformed(tree, entry.labels, error)
    compare_lists(tree, config, photos)
    numbers.refuse_other_list()
    habits.refuse_other_columns(tree.root)
    if config.task == "obb" or (config.task != "segment" and are_oriented(photos)):
        make_oriented(photos)
        if not config.task:
            notes.append("The rows are taken for oriented boxes. For outlines, put `task: segment` in data.yaml.")
    categories = [Category(number, name) for number, name in enumerate(config.names, 1)]
    notes += fields_note("the label files", extras)
    return LabelledDataset("yolo", tree.root, tree.root, categories, photos, True, config.file, notes=notes)


def _entries(tree: Tree, config: Config) -> tuple[list[LabelledPhoto], list[str]]:
    """The photos, with no objects yet, and notes."""
    pairs = _pairs(tree)
    labels = {file: name for name, file in pairs.photos.items()}
    files = tree.ending(*SUFFIXES)
    if any(split == "train" for split, _ in config.entries):
        splits, notes = splits_of(config, tree, files)
        photos = [photo_entry(file, labels.get(file, ""), splits[file]) for file in files if file in splits]
        if set(splits.values()) == {"train"}:
            notes += apply_lists(tree, photos, only_hold_out=True)
        elif "test" not in splits.values():
            hold_out_tests(tree, photos)
    else:
        files = [file for file in files if file in labels or file in pairs.tied]
        photos = [photo_entry(file, labels.get(file, ""), split_of_path(file)) for file in files]
        notes = apply_lists(tree, photos)
    strays = _strays(tree, pairs)
    seconds = {stem_of(stray.labels): stray.labels for stray in strays}
    for entry in photos:
        second = seconds.get(stem_of(entry.file))
        if entry.file in pairs.tied or (second and not _same_rows(tree.root / second, tree.root / entry.labels)):
            entry.fault = Skipped(entry.photo.name, TIED)
    strays = _without_second_labels(tree, photos, strays, notes)
    orphaned = any(stray.split == "train" and _ROW.match(tree.head(stray.labels)) for stray in strays)
    doubt_unlabelled(tree, photos, [stray.labels for stray in strays], orphaned)
    if empty := [entry.photo.name for entry in photos if entry.split == "train" and not (entry.labels or entry.fault)]:
        notes.append(f"With no label file, and so no objects: {counted(len(empty), 'photo')}, such as {empty[0]}.")
    return photos + strays, notes


def _strays(tree: Tree, pairs: Pairs) -> list[LabelledPhoto]:
    """Label files that have no photo."""
    known = {*pairs.photos, *pairs.tied, *tree.called(*NAME_LISTS, *CLASS_FILES), *split_lists(tree, pairs.photos)}
    strays = []
    for name in tree.ending(".txt"):
        if name not in known and (_IN_LABELS.search(name) or _ROW.match(tree.head(name))):
            strays.append(photo_entry("", name, split_of_path(name)))
            strays[-1].fault = Skipped(printable(name), pairs.fault(name))
    return strays


def _without_second_labels(
    tree: Tree, photos: list[LabelledPhoto], strays: list[LabelledPhoto], notes: list[str]
) -> list[LabelledPhoto]:
    """`labels_fixed/` is not read beside `labels/`. A photo with other classes or more objects there is in doubt."""
    owners = {entry.labels: entry for entry in photos}
    seconds = {stray.labels: owner for stray in strays if (owner := owners.get(_OTHER_LABELS.sub("", stray.labels)))}
    for name, entry in seconds.items():
        with suppress(SegmillError):
            theirs, ours = ({row[1:]: row[0] for _, row in _rows(tree.root / one)} for one in (name, entry.labels))
            renamed = any(ours.get(place, number) != number for place, number in theirs.items())
            if (renamed or Counter(theirs.values()) - Counter(ours.values())) and not entry.fault:
                entry.fault = Skipped(entry.photo.name, "a second folder of labels has objects that its own file lacks")
    if seconds:
        notes.append(
            f"Only compared with `labels`: {counted(len(seconds), 'file')}, such as {printable(min(seconds))}."
        )
    return [stray for stray in strays if stray.labels not in seconds]


def _rows(path: Path) -> list[tuple[int, tuple[float, ...]]]:
    """Each with its line's number."""
    lines = [line.split() for line in read_text(path).splitlines()]
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows.append((number, tuple(map(float, line))))
        except ValueError:
            raise SegmillError(f"line {number} is not numbers with spaces between them") from None
    if are_glued(lines):
        raise SegmillError("two rows seem to have no line break between them")
    return [(number, row) for number, row in rows if row]


def _same_rows(first: Path, second: Path) -> bool:
    try:
        return {row for _, row in _rows(first)} == {row for _, row in _rows(second)}
    except SegmillError:
        return False


def _read_rows(
    rows: list[tuple[int, tuple[float, ...]]], entry: LabelledPhoto, config: Config, extras: Counter[str]
) -> None:
    """One bad row leaves an object unlabelled, so it spoils the photo, as it does for Ultralytics."""
    objects = dict[tuple[float, ...], LabelledObject]()
    for place, (number, row) in enumerate(rows, 1):
        if row in objects:
            entry.left_out.append(Skipped(f"{entry.photo.name}#{place}", "a repeated row"))
            continue
        if extra := _extra(row, config):
            extras[extra] += 1
        if fault := _fault(row[:5] if extra else row, config):
            raise SegmillError(f"line {number} {fault}")
        objects[row] = _object(str(place), row[:5] if extra else row, entry.photo.width, entry.photo.height)
    entry.objects = list(objects.values())
    if any(len(row) == 6 and is_unsure(row[5]) for row in objects):
        entry.fault = Skipped(entry.photo.name, UNSURE)


def _extra(row: tuple[float, ...], config: Config) -> str:
    """What follows the box, in a row that has more."""
    if config.keypoint_columns and len(row) == 5 + config.keypoint_columns:
        return KEYPOINTS
    return "a score or track id" if len(row) == 6 else ""


def _fault(row: tuple[float, ...], config: Config) -> str:
    if len(row) < 5 or len(row) % 2 == 0:
        return f"has {counted(len(row), 'number')}, which is neither a box nor a polygon"
    if not (row[0].is_integer() and 0 <= row[0] < len(config.names)):
        return f"has class {row[0]:g}, but {config.file.name} names 0 to {len(config.names) - 1}"
    if not all(-OVERHANG <= value <= 1 + OVERHANG for value in row[1:]):
        return "has coordinates that are not shares of the photo's size"
    if begins_with_box(row):
        return "has a box before its outline"
    return ""


def _object(name: str, row: tuple[float, ...], width: int, height: int) -> LabelledObject:
    category_id = int(row[0]) + 1
    values = [round(value * (height if place % 2 else width), 2) for place, value in enumerate(row[1:])]
    if len(values) == 10 and values[:2] == values[8:]:  # Roboflow closes a box's outline
        del values[8:]
    if len(values) > 4:
        return LabelledObject(name, category_id, polygons_json([values]), bounds(values))
    x, y, w, h = values
    return LabelledObject(name, category_id, box=usable_box(round(x - w / 2, 3), round(y - h / 2, 3), w, h))


FORMAT = DatasetFormat(
    name="YOLO",
    rank=1,
    recognises=recognises,
    read=read,
    suffixes=(".yaml", ".yml"),
    read_file=read_file,
    names_classes=lambda tree: bool(tree.called(*NAME_LISTS) or tree.ending(".yaml", ".yml")),
)

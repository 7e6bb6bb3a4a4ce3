"""YOLO's rows only number their classes. These are the signs that they go by another list than the dataset's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from segmill.engine.categories import read_categories
from segmill.engine.class_lists import read_class_list
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import read_text
from segmill.engine.language.inflection import loose_spelling
from segmill.engine.sources.checks.numbering import counted_from, skips_first
from segmill.engine.sources.checks.yolo.columns import Row
from segmill.engine.sources.class_files import class_name, is_background
from segmill.engine.sources.coco_file import IGNORE, NO_CLASS
from segmill.engine.sources.finding.tree import Tree
from segmill.engine.sources.labelled import LabelledPhoto
from segmill.engine.sources.yolo_config import Config

FEW_FILES = 3
MOST_BEYOND = 0.1  # of the label files, that may have a class beyond the list by a slip

_TEXT_LIST = re.compile(r"(_|predefined_)?(class(es)?|labels)([ _](names|list|\(\d+\)))?\.txt|.*\.(names|labels)")
_STOCK_LIST = re.compile(r"(coco|voc|openimages|9k|imagenet)\.names|predefined_classes\.txt")
_FIELD = re.compile(r"""\b(id|name): *['"]?((?<=['"])[^'"]*|\d{1,9})""")
_JSON_LISTS = "notes.json", "classes.json"  # the first is Label Studio's

Lists = dict[Path, list[str]]


class ClassNumbers:
    """Those that the rows have."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._used = defaultdict[str, set[int]](set)  # by split, since each may have been converted apart
        self._beyond = Counter[bool]()  # label files, by whether they have a class that the list lacks

    def add(self, split: str, rows: Iterable[Row]) -> None:
        """One label file's."""
        numbers = {int(row[0]) for row in rows if len(row) >= 5 and row[0].is_integer()}
        self._used[split] |= numbers
        self._beyond[max(numbers, default=0) >= len(self._config.names)] += 1

    def refuse_other_list(self) -> None:
        for numbers in self._used.values():
            _require_same_numbers(self._config, numbers)
        beyond = self._beyond[True]
        files = self._beyond.total()
        if beyond >= max(FEW_FILES, MOST_BEYOND * files):
            raise SegmillError(
                f"{beyond:,} of {files:,} label files have a class that {self._config.file} lacks or repeats, so the "
                "others' numbers may go by a longer list too. Give each class of the rows a name of its own."
            )


def _require_same_numbers(config: Config, used: set[int]) -> None:
    """Rows that count otherwise than the list does would each get a neighbour's name."""
    count = len(config.names)
    if counted_from(used, range(count)):
        raise SegmillError(
            f"{config.file} names the classes 0 to {count - 1}, but the rows have a class {count} and no class 0, so "
            "they seem to count from 1. Number them from 0, or add the name that is missing."
        )
    named = used.intersection(range(count))
    if count in used and (gaps := set(range(max(named, default=0))) - named):
        raise SegmillError(
            f"{config.file} names the classes 0 to {count - 1}, but the rows have a class {count} and no class "
            f"{min(gaps)}, so a name seems to be missing before the last. Make the list and the rows agree."
        )
    marks = [name for number, name in enumerate(config.names) if name in NO_CLASS and number in used]
    marks += [name for name in config.names[:1] if is_background(name) and skips_first(used, range(count))]
    if marks and _TEXT_LIST.fullmatch(config.file.name.lower()):
        raise SegmillError(
            f"By {config.file}, some rows are {marks[0]}, which is no class, so they seem to go by another list. "
            "Give the rows' own classes in a data.yaml."
        )


def compare_lists(tree: Tree, config: Config, photos: list[LabelledPhoto]) -> None:
    """labelImg leaves the list that it numbered by among the label files, and merged sets keep their own lists."""
    lists = _other_lists(tree, config, photos)
    _refuse_moved(config, lists)
    _refuse_partly_renamed(tree, config, lists, photos)
    _note_unchecked(tree, config, lists, photos)


def _other_lists(tree: Tree, config: Config, photos: list[LabelledPhoto]) -> Lists:
    """Those in the folders that hold the label files."""
    labels = {entry.labels for entry in photos if entry.file and entry.labels}
    parents = {PurePosixPath(name).parent for name in labels}
    folders = {above for folder in parents for above in (folder, *folder.parents)}
    lists = {}
    for name in tree.ending(".txt", ".names", ".labels", ".yaml", ".yml", ".pbtxt", *_JSON_LISTS):
        if name not in labels and PurePosixPath(name).parent in folders and tree.root / name != config.file:
            with suppress(SegmillError):
                lists[tree.root / name] = _names_in(tree, name, config)
    lists = {path: names for path, names in lists.items() if not all(map(str.isdecimal, names))}
    return {path: names for path, names in lists.items() if not _is_stock(path, names, config)}


def _is_stock(path: Path, names: list[str], config: Config) -> bool:
    """Darknet and labelImg come with lists, such as `coco.names`, that may share a few names with any dataset."""
    own = set(map(loose_spelling, config.names))
    return bool(_STOCK_LIST.fullmatch(path.name.lower())) and 2 * len(
        own.intersection(map(loose_spelling, names))
    ) < len(names)


def _names_in(tree: Tree, name: str, config: Config) -> list[str]:
    """None in a file that is no list. A YAML file beside the dataset's own is a variant of that."""
    path = tree.root / name
    if _TEXT_LIST.fullmatch(path.name.lower()):
        names = list(map(class_name, tree.lines(name)))
        return [] if IGNORE in names else names  # labelme's list, which a converter has numbered anew
    if path.suffix.lower() == ".pbtxt":  # TensorFlow's
        items = (dict(_FIELD.findall(item)) for item in read_text(path).split("}"))
        labels = {int(item["id"]): item.get("name", "") for item in items if item.get("id", "").isdecimal()}
        return [labels[number] for number in sorted(labels)]
    if path.name.lower() in _JSON_LISTS:
        return [one.name for one in sorted(read_categories(path), key=lambda one: one.id)]
    if path.suffix.lower() in (".yaml", ".yml") and not config.file.resolve().is_relative_to(path.parent.resolve()):
        return read_class_list(path)
    return []


def _refuse_moved(config: Config, lists: Lists) -> None:
    numbers = {loose_spelling(name): number for number, name in enumerate(config.names)}
    for path, names in lists.items():
        for number, name in enumerate(names):
            if name not in config.names[number : number + 1] and numbers.get(loose_spelling(name), number) != number:
                raise SegmillError(
                    f"{name!r} is class {numbers[loose_spelling(name)]} in {config.file}, but {number} in {path}. "
                    "Make them agree, or keep the one that the rows go by."
                )


def _refuse_partly_renamed(tree: Tree, config: Config, lists: Lists, photos: list[LabelledPhoto]) -> None:
    """The dataset's list may rename a class for all the training rows. A list for only some must agree with it."""
    labels = [entry.labels for entry in photos if entry.labels and entry.split == "train"]
    for number, own in enumerate(config.names):
        others = {path: names[number] for path, names in lists.items() if number < len(names)}
        for path, name in others.items():
            if loose_spelling(name) == loose_spelling(own):
                continue
            folders = tuple(tree.folder_of(other) for other, same in others.items() if same == name)
            if not all(file.startswith(folders) for file in labels):
                raise SegmillError(
                    f"Class {number} is {name!r} in {path}, but {own!r} in {config.file}. "
                    "Number all the rows by one list, and keep only that."
                )


def _note_unchecked(tree: Tree, config: Config, lists: Lists, photos: list[LabelledPhoto]) -> None:
    """A part of a merged set whose own list is shorter was not labelled for the later classes."""
    for path, names in lists.items():
        if len(names) < len(config.names) and path.parent != tree.root:
            own = [entry for entry in photos if entry.labels.startswith(tree.folder_of(path))]
            later = frozenset(range(len(names) + 1, len(config.names) + 1))
            if later.isdisjoint(item.category_id for entry in own for item in entry.objects):
                for entry in own:
                    entry.unchecked = later

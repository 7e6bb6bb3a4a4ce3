"""The file in which a dataset of named objects or of masks lists its classes."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from segmill.engine.categories import Category, read_categories
from segmill.engine.class_lists import read_class_list
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import read_text
from segmill.engine.sources.finding.tree import Tree

# CVAT's, Roboflow's, labelme's two, labelImg's, PaddleDetection's and segmill's own.
CLASS_FILES = (
    "labelmap.txt",
    "_classes.csv",
    "class_names.txt",
    "labels.txt",
    "classes.txt",
    "label_list.txt",
    "label_map.json",
)

_BACKGROUND = re.compile(r"_*(background|bg|unlabell?ed|void)_*", re.IGNORECASE)
_COLOURED = re.compile(r"([^:]+):\s*(?:(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3}))?\s*(:.*)?")


class ClassFile(NamedTuple):
    path: Path
    categories: list[Category]  # from id 1, or with their values in a mask
    has_background: bool  # if so, each id is a mask's value
    colours: dict[int, int]  # from a mask's 0xRRGGBB to an id, or to 0 for the background
    backgrounds: tuple[int, ...] = ()  # values besides 0 that it calls background


def class_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def is_background(name: str) -> bool:
    """Further down a list, `void` may well be a defect."""
    return name.strip("_").casefold() == "background"


def only_list(tree: Tree, names: tuple[str, ...]) -> Path | None:
    """The file with the first of these names that any has. Tools leave one in each split, and those must agree."""
    found = next(filter(None, map(tree.called, names)), None)
    if not found:
        return None
    first, *others = (tree.root / name for name in found)
    if other := next((path for path in others if read_text(path).split() != read_text(first).split()), None):
        raise SegmillError(f"{first} and {other} list different classes. Make them agree, or keep one.")
    return first


def require_list_for_all(tree: Tree, path: Path, labels: Iterable[str]) -> None:
    """Of training labels that only number their classes. A list that lies among some is not the others' too."""
    folders = tuple(tree.folder_of(tree.root / name) for name in tree.called(path.name.lower()))
    covered = {name.startswith(folders): name for name in labels}
    if len(covered) > 1:
        raise SegmillError(
            f"{path} lies with only some of the labels, so {tree.root / covered[False]} may number other classes. "
            f"If the list is for all, move it to {tree.root}."
        )


def find_class_file(tree: Tree) -> ClassFile | None:
    path = only_list(tree, CLASS_FILES)
    if not path:
        return None
    names, colours = _read(path)
    for other in tree.called("id2label.json"):
        values = {one.name: one.id for one in read_categories(tree.root / other)}
        if any(values.get(name, value) != value for value, name in names.items()):
            raise SegmillError(f"{path} and {tree.root / other} number the classes apart. Make them agree.")
    has_background = bool(_BACKGROUND.fullmatch(names.get(0, "background")))
    shift = 0 if has_background else 1
    categories = [Category(value + shift, name) for value, name in names.items() if value + shift]
    ids = {colour: value + shift for colour, value in colours.items()}
    if colours and not has_background:  # CVAT lists it among the classes, in order of name
        backgrounds = {category.id for category in categories if category.name == "background"}
        categories = [category for category in categories if category.id not in backgrounds]
        ids = {colour: 0 if number in backgrounds else number for colour, number in ids.items()}
    others = tuple(one.id for one in categories if has_background and is_background(one.name))
    categories = [category for category in categories if category.id not in others]
    ids = {colour: 0 if number in others else number for colour, number in ids.items()}
    if len({category.name for category in categories}) < len(categories):
        raise SegmillError(f"{path} lists a class twice.")
    return ClassFile(path, categories, has_background, ids, others)


def _read(path: Path) -> tuple[dict[int, str], dict[int, int]]:
    """Names by value, and values by colour."""
    if path.suffix.lower() == ".json":
        return {category.id: category.name for category in read_categories(path)}, {}
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if path.suffix.lower() == ".csv":
        return _numbered(path, lines), {}
    if lines and re.fullmatch(r"0[\s:,]+_*background_*", lines[0], re.IGNORECASE):
        return _numbered(path, [re.sub(r"[\s:,]+", ",", line, count=1) for line in lines]), {}
    entries = [_COLOURED.fullmatch(line) for line in lines if not line.startswith("#")]
    if path.name.lower() != "labelmap.txt" or not any(entries):
        return dict(enumerate(name for name in read_class_list(path) if name != "__ignore__")), {}
    names = {}
    colours = dict[int, int]()
    for value, entry in enumerate(entries):
        if not entry:
            raise SegmillError(f"{path}: class {value} is not written as name:red,green,blue::")
        names[value] = class_name(entry[1])
        if entry[2] and colours.setdefault(int(entry[2]) << 16 | int(entry[3]) << 8 | int(entry[4]), value) != value:
            raise SegmillError(f"{path} gives {names[value]!r} the colour of another class.")
    return names, colours


def _numbered(path: Path, lines: list[str]) -> dict[int, str]:
    rows = [row for row in csv.reader(lines, skipinitialspace=True) if any(row)]
    names = dict[int, str]()
    for place, (value, *rest) in enumerate(rows):
        if place == 0 and not value.strip().isdecimal():  # the heading
            continue
        if not value.strip().isdecimal() or not rest or not rest[0].strip() or any(rest[1:]) or int(value) in names:
            raise SegmillError(
                f"{path}: {','.join([value, *rest])[:60]!r} is not a new pixel value, a comma and a name."
            )
        names[int(value)] = class_name(rest[0])
    return names

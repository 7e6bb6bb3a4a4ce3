"""A YOLO `data.yaml`: which photos are in which split, and what the rows mean."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

from segmill.engine.class_lists import read_class_list
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import plain, printable, read_text
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.split_lists import listed
from segmill.engine.sources.finding.splits import Split, settle, split_of_folder, split_of_path, splits_by_folder
from segmill.engine.sources.finding.tree import Tree

_NOTHING = ("", "null", "None", "~")


class Config(NamedTuple):
    file: Path
    names: list[str]
    base: str  # its `path`
    entries: list[tuple[Split, str]]  # folders and lists, as written
    keypoint_columns: int
    task: str


def read_config(path: Path) -> Config:
    names = read_class_list(path)
    content = yaml.load(read_text(path), yaml.BaseLoader)  # it makes only strings, lists and dicts
    entries = []
    for key, split in split_keys(content).items():
        value = content[key]
        written = value if isinstance(value, list) else [value]
        if not all(isinstance(entry, str) for entry in written):
            raise SegmillError(f"{path}: `{key}` must be a path, or a list of paths.")
        entries += [(split, entry.replace("\\", "/")) for entry in written if entry not in _NOTHING]
    shape = content.get("kpt_shape", ["0", "0"])
    if not isinstance(shape, list) or len(shape) != 2 or not all(str(number).isdecimal() for number in shape):
        raise SegmillError(f"{path}: `kpt_shape` must be two numbers.")
    base = str(content.get("path", "")).replace("\\", "/")
    return Config(path, names, base, entries, int(shape[0]) * int(shape[1]), str(content.get("task", "")))


def split_keys(keys: Iterable[object]) -> dict[str, Split]:
    """Those such as `val` and `Eval`. `train_labels` says where no photos are."""
    words = (key for key in keys if isinstance(key, str) and key.isalpha())
    return {key: split for key in words if (split := split_of_folder(key))}


def find_config(tree: Tree) -> Path | None:
    """The YAML file with `names` that is nearest the root."""
    found = [name for name in tree.ending(".yaml", ".yml") if tree.holds(name, b"names")]
    depth = min((name.count("/") for name in found), default=0)
    found = [name for name in found if name.count("/") == depth]
    found = [name for name in found if re.search(r"(^|/)data(set)?\.ya?ml$", name.lower())] or found
    if len(found) > 1:
        raise SegmillError(f"{tree.root} has both {found[0]} and {found[1]}. Give the one that is meant.")
    return tree.root / found[0] if found else None


def root_of(config: Config) -> Path:
    """The file's own folder, unless it puts the training photos elsewhere."""
    own = plain(config.file.parent)
    places = [(split, locate_entry(config, entry, Path(own.anchor))) for split, entry in config.entries]
    if all(place.is_relative_to(own) for split, place in places if place and split == "train"):
        return config.file.parent
    tops = []
    for place in filter(None, (place for _, place in places)):
        # The labels lie beside the last `images`.
        images = next((folder for folder in (place, *place.parents) if folder.name.lower() == "images"), None)
        tops.append(images.parent if images else place if place.is_dir() else place.parent)
    return Path(os.path.commonpath(tops))


def splits_of(config: Config, tree: Tree, photos: list[str]) -> tuple[dict[str, Split], list[str]]:
    """The split of each photo that is in one, and notes. A `val/` within a training folder is held out."""
    root = plain(tree.root)
    members = defaultdict[Split, list[str]](list)
    notes = []
    lost = set[Split]()
    for split, entry in config.entries:
        place = locate_entry(config, entry, root)
        if not place and split == "train":
            raise SegmillError(
                f"{config.file} puts the training photos in {entry}, which is not in {tree.root}. Correct the path, "
                "or give the YAML file itself if they lie elsewhere."
            )
        if not place:
            lost.add(split)
            notes.append(f"The {split} photos of {printable(config.file.name)} are not there: {entry}.")
        elif place.is_dir():
            above = "".join(f"{part}/" for part in place.relative_to(root).parts)
            within = [name.removeprefix(above) for name in photos if name.startswith(above)]
            filed = splits_by_folder(within) if split == "train" else {}
            for name in within:
                members[filed.get(name, split)].append(above + name)
        else:
            keys = list(map(bare, photos))
            found, remarks = listed(tree, place.relative_to(root).as_posix(), set(keys))
            wanted = set(found)
            members[split] += [name for name, key in zip(photos, keys, strict=True) if key in wanted]
            notes += remarks
    for name in members["train"] if lost else ():  # they may be in the training list, by another path
        if (own := split_of_path(name)) and own in lost:
            members[own].append(name)
    splits, remarks = settle(members)
    return splits, notes + remarks


def locate_entry(config: Config, entry: str, root: Path) -> Path | None:
    """Where a folder or list is, within `root`.

    Roboflow's `../train/images` means `train/images`. A path from another machine stands for its longest end that is
    there, but a last word such as `images` alone proves nothing.
    """
    own = plain(config.file.parent)
    parts = [part for part in entry.split("/") if part not in ("", ".", "..")]
    ends = [parts[start:] for start in range(1, len(parts))]
    ends = [end for end in ends if len(end) > 1 or split_of_folder(end[0].removesuffix(".txt"))]
    stated = [own / config.base / entry, own / "datasets" / config.base / entry] if config.base else []
    places = [*stated, own.joinpath(*parts), own / entry, *(own.joinpath(*end) for end in ends)]
    if root != Path(own.anchor):
        places += [root.joinpath(*end) for end in [parts, *ends]]
    within = (place for place in map(plain, places) if place.is_relative_to(root))
    found = next((place for place in within if os.path.exists(place)), None)  # noqa: PTH110  (it takes any name)
    written = plain(own / entry)
    if found and found not in (written, own.joinpath(*parts), *map(plain, stated)) and os.path.exists(written):  # noqa: PTH110
        raise SegmillError(
            f"In {config.file}, {entry} could mean {written} or {found}. Keep all the photos in the dataset's folder, "
            "and give their paths from there."
        )
    return found

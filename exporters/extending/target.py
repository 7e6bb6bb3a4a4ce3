"""Where in a user's dataset new images go: beside one of its training photos, and wherever that is listed."""

import os
import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import plain, printable, walk
from segmill.engine.sources.checks.added import free_prefix
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.split_lists import darknet_lists, listed, split_lists
from segmill.engine.sources.finding.split_tables import split_tables
from segmill.engine.sources.finding.splits import split_of_folder
from segmill.engine.sources.finding.tree import Tree, folder_tree
from segmill.engine.sources.finding.zips import is_zip
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, Shape
from segmill.engine.sources.yolo_config import read_config

_SUBSET = re.compile(r"(^|/)imagesets/(main|segmentation)/", re.IGNORECASE)  # CVAT's may have any name, as `default`
_FLAGGED = re.compile(rb"[ \t]-?[01]\r?$", re.MULTILINE)  # VOC's list for a class says which photos show it


@dataclass(frozen=True)
class Target:
    dataset: LabelledDataset
    root: Path  # the folder that `dest` is a copy of
    dest: Path
    copied: Path | None  # the folder in it that is copied. None for a COCO file given alone, with just its photos
    example: LabelledPhoto  # the training photo that new ones are filed like
    shape: Shape  # of most training objects
    prefix: str  # of the new files' names
    lists: dict[str, bool]  # the text files that list a split, and whether each must list the new images

    def name_of(self, path: Path) -> str:
        """A file's path in the copy."""
        return plain(path).relative_to(self.root).as_posix()

    @property
    def photo(self) -> str:
        return self.name_of(self.dataset.folder / self.example.file)

    @property
    def labels(self) -> str:
        return self.name_of(self.dataset.root / self.example.labels)

    def key(self, index: int) -> str:
        return f"{self.prefix}{index:06}"

    def tables(self) -> list[str]:
        """Those that list training photos. Their other columns can't be filled in for a new image."""
        labels = {entry.labels for entry in self.dataset.photos if entry.file}
        tables = split_tables(self.tree(), labels) if self.copied else ()
        return [printable(name) for name, members in tables if members.get("train")]

    def tree(self) -> Tree:
        return _tree(self.root, self.copied or self.root)


def beside(name: str, file: str) -> str:
    return posixpath.join(posixpath.dirname(name), file)


def stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def target_of(source: Path, dataset: LabelledDataset, dest: Path) -> Target:
    root = Path(os.path.commonpath([plain(dataset.root), plain(dataset.folder)]))
    usable = [entry for entry in dataset.training if entry.labels and not entry.fault]
    if not usable:
        faults = (f"{entry.fault.name}: {entry.fault.reason}" for entry in dataset.training if entry.fault)
        raise SegmillError(f"{source} has no usable training photo. For one, {next(faults, 'none has labels')}.")
    copied = _copied(source, dataset, root)
    tree = _tree(root, copied) if copied else folder_tree(dataset.folder, [entry.file for entry in dataset.photos])
    members = _lists(dataset, tree) if copied else {}
    listings = Counter(key for keys in members.values() for key in keys)
    label_files = Counter(entry.labels for entry in usable)

    def merit(entry: LabelledPhoto) -> tuple[int, ...]:
        return listings[bare(entry.file)], bool(entry.objects), len(entry.masks), label_files[entry.labels]

    example = max(usable, key=merit)
    shapes = Counter[Shape](item.shape for entry in usable for item in entry.objects if item.shape != "nothing")
    return Target(
        dataset=dataset,
        root=root,
        dest=plain(dest),
        copied=copied,
        example=example,
        shape=max(shapes, key=shapes.__getitem__, default="box"),
        prefix=free_prefix(tree.names),
        lists=_to_extend(members, usable, example, dataset.configured, darknet_lists(tree)["train"]),
    )


def _to_extend(
    members: dict[str, set[str]],
    usable: list[LabelledPhoto],
    example: LabelledPhoto,
    configured: bool,
    in_use: set[str],
) -> dict[str, bool]:
    """New images are made from all the training photos, so they don't belong in another fold's list or a subset's.

    But a plain `train.txt` may list only those that have masks, and several lists may share the photos between them.
    """
    keys = {bare(entry.file) for entry in usable}
    whole = {name for name, own in members.items() if own >= keys or posixpath.basename(name) in in_use}
    parts = {name for name in members if not configured and (not whole or split_of_folder(stem(name)))}
    return {name: name in whole | parts and bare(example.file) in own for name, own in members.items()}


def _copied(source: Path, dataset: LabelledDataset, root: Path) -> Path | None:
    """A data.yaml may lie among a project's other files, with the dataset in the folder that its `path` names."""
    if source.is_dir() or is_zip(source):
        return root
    if dataset.format == "coco":
        return None
    base = read_config(source).base
    files = (name for entry in dataset.photos if entry.file for name in (entry.file, entry.labels) if name)
    folders = set(map(posixpath.dirname, files))
    for folder in (plain(root / base), plain(root / "datasets" / base)):
        if folder.is_relative_to(root) and all((root / name).is_relative_to(folder) for name in folders):
            return folder
    return root


def _tree(root: Path, folder: Path) -> Tree:
    above = "".join(f"{part}/" for part in folder.relative_to(root).parts)
    return folder_tree(root, [above + name for name in walk(folder, ("",))])


def _lists(dataset: LabelledDataset, tree: Tree) -> dict[str, set[str]]:
    """The training photos that each list has. One that holds photos out counts as having none."""
    lists = split_lists(tree, {entry.labels for entry in dataset.photos})
    known = {bare(entry.file) for entry in dataset.photos if entry.file}
    members = {name: set(listed(tree, name, known)[0] if split == "train" else ()) for name, split in lists.items()}
    held_out = {bare(entry.file) for entry in dataset.photos if entry.split != "train"}
    for name in tree.ending(".txt"):
        if name not in lists and _SUBSET.search(name) and not _FLAGGED.search(tree.head(name)):
            keys = set(listed(tree, name, known)[0])
            members[name] = set() if keys & held_out else keys
    return members

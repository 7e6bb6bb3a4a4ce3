"""Files that list a split's photos: VOC's `ImageSets/Main/val.txt`, or YOLO's `train.txt`."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path, PurePosixPath

from segmill.engine.io.files import printable, read_text
from segmill.engine.io.images import SUFFIXES
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.split_tables import named_for_splits, split_tables
from segmill.engine.sources.finding.splits import (
    Split,
    joins_splits,
    marked_held_out,
    settle,
    split_of_folder,
    split_of_list,
    split_of_path,
    splits_by_name,
    strictest,
)
from segmill.engine.sources.finding.tree import Tree
from segmill.engine.sources.finding.unread_splits import refuse_unread_splits
from segmill.engine.sources.labelled import LabelledPhoto, photo_entry
from segmill.engine.sources.source import Skipped
from segmill.engine.wording import counted

MOST_NUMBERS = 0.7  # of a list of numbers, that must be photos'. Some photos may have been deleted since

_PHOTO = re.compile(rf"(.*?({'|'.join(map(re.escape, SUFFIXES))}))(\s.*)?", re.IGNORECASE)
_LABEL_SUFFIX = re.compile(r"\.(xml|json|txt)$", re.IGNORECASE)
_IMAGE_SETS = re.compile(r"(^|(?<=/))imagesets/.*", re.IGNORECASE)
_OTHER_TASKS = re.compile(r"imagesets/(action|layout)/", re.IGNORECASE)
_ONE_NUMBER = re.compile(r"\D*0*(\d+)")
_VOC_FLAG = re.compile(r"\s+-?[01]$")  # in a class's own list
_NUMBERS = re.compile(rb"([-+.\deE]+[ \t]+){4}")


def listed(tree: Tree, name: str, known: Collection[str]) -> tuple[list[str], list[str]]:
    """Those of the `known` photos that a list has, each as `bare` gives it, and notes.

    Lists are often made on another machine, so a line stands for the photo that has the longest end of its path.
    """
    lines = read_text(tree.root / name).splitlines() if _plain_split(name) else tree.lines(name)
    return _found(tree, name, lines, known)


def _found(tree: Tree, name: str, lines: Iterable[str], known: Collection[str]) -> tuple[list[str], list[str]]:
    own = _IMAGE_SETS.sub("", name.removesuffix(PurePosixPath(name).name))
    shared = _shared_folder(known)
    namesakes = _by_name(known)
    in_folders = cache(partial(_by_folder, known))
    folder, own_name = posixpath.split(name)
    plain = posixpath.join(folder, own_name.rpartition("_")[2])  # `val.txt`, for VOC's `dog_val.txt`
    flagged = split_of_list(name) not in (None, "train") and plain not in tree.names
    found = []
    unknown = []
    for line in filter(None, map(str.strip, lines)):
        if line.startswith(("# ", "#.", "#/")):
            continue
        path = (_VOC_FLAG.sub("", line) if flagged else line).strip('"').replace("\\", "/")
        named = _PHOTO.fullmatch(path)
        parts = [part for part in (named[1] if named else f"{path}.jpg").split("/") if part not in ("", ".", "..")]
        keys = (bare(base + "/".join(parts[start:])) for start in range(len(parts)) for base in (own, "", shared))
        if named and _is_another_file(tree, name, named[1], parts):
            unknown.append(line)
        elif key := next((key for key in keys if key in known), None) or _as_stem(own, path, known):
            found.append(key)
        elif len(parts) == 1 and bare(parts[0]) in namesakes:
            found += namesakes[bare(parts[0])]
        elif not named and (within := in_folders().get(path.strip("/").casefold())):
            found += within
        else:
            unknown.append(line)
    if not unknown:
        return found, []
    return found, [f"{printable(name)} lists {counted(len(unknown), 'photo')} not found, such as {unknown[0][:80]}."]


def _shared_folder(keys: Collection[str]) -> str:
    """A list need not name the folder that all the photos lie in, unless that is one split's."""
    folders = {key.rpartition("/")[0] for key in keys}
    shared = f"{posixpath.commonpath(folders or [''])}/".lstrip("/")
    return "" if split_of_path(shared) else shared


def _by_name(keys: Iterable[str]) -> dict[str, list[str]]:
    """A line with no folder stands for the only photo of that name, or for all whose folders give no split."""
    namesakes = defaultdict[str, list[str]](list)
    for key in keys:
        namesakes[key.rpartition("/")[2]].append(key)
    kept = ((name, [key for key in own if len(own) == 1 or not split_of_path(key)]) for name, own in namesakes.items())
    return {name: own for name, own in kept if own}


def _by_folder(keys: Iterable[str]) -> dict[str, list[str]]:
    """A line may name the folder of a video or a patient. One that is only a number may be anything."""
    within = defaultdict[str, list[str]](list)
    for key in keys:
        folder = posixpath.basename(posixpath.dirname(key))
        if not (folder.isdecimal() or split_of_path(key)):
            within[folder].append(key)
    return within


def _is_another_file(tree: Tree, name: str, path: str, parts: list[str]) -> bool:
    """Whether a list's path leads out of the dataset, to a file of which no namesake inside could be a copy."""
    if not path.startswith(("/", "..")):
        return False
    own = (tree.root / name).parent
    written = os.path.abspath(own / path)  # noqa: PTH100  (links stay as they are)
    size = _size(written)
    if size is None or PurePosixPath(written).is_relative_to(os.path.abspath(tree.root)):  # noqa: PTH100
        return False
    return all(_size(base.joinpath(*parts[start:])) != size for base in (own, tree.root) for start in range(len(parts)))


def _size(path: str | Path) -> int | None:
    try:
        return Path(path).stat().st_size
    except (OSError, ValueError):
        return None


def _as_stem(own: str, path: str, known: Container[str]) -> str:
    """`a.jpg` may stand for `a.jpg.png`, and a label file for its photo."""
    stems = path, _LABEL_SUFFIX.sub("", path)
    return next((key for stem in stems if (key := bare(f"{own}{stem}.jpg")) in known), "")


def split_lists(tree: Tree, labels: Container[str]) -> dict[str, Split]:
    """The text files that have a split in their names, but for photos' `labels`, captions and other rows of numbers."""
    names = (
        name for name in tree.ending(".txt", ".lst", ".list") if name not in labels and not _OTHER_TASKS.search(name)
    )
    by_darknet: dict[str, Split] = dict.fromkeys(darknet_lists(tree)["valid"], "validation")
    lists = {
        name: split for name in names if (split := split_of_list(name) or by_darknet.get(posixpath.basename(name)))
    }
    photos = set(map(bare, tree.ending(*SUFFIXES))) if lists else ()
    return {
        name: split
        for name, split in lists.items()
        if _plain_split(name) or not (bare(name) in photos or _NUMBERS.match(tree.head(name)))
    }


def darknet_lists(tree: Tree) -> dict[str, set[str]]:
    """The names of the files that an `obj.data` gives as `train` and `valid`, whatever they are called."""
    text = "\n".join(tree.head(name).decode(errors="replace") for name in tree.ending(".data"))
    return {key: set(re.findall(rf"^{key}\s*=\s*(?:.*[/\\])?(\S+)", text, re.MULTILINE)) for key in ("train", "valid")}


def _plain_split(name: str) -> Split | None:
    """`val.txt` is surely meant for a list. `val_notes.txt` is one only if it names photos."""
    return split_of_folder(PurePosixPath(name).stem)


def apply_lists(tree: Tree, photos: Sequence[LabelledPhoto], *, only_hold_out: bool = False) -> list[str]:
    """Set the splits that the dataset's lists give, and return notes. A plain training list leaves out what it lacks.

    A table, such as `train.csv`, leaves nothing out: it may have a row for each object, and so none for an empty photo.
    With no list, photos' own names may give their splits.
    """
    lists = split_lists(tree, {entry.labels for entry in photos})
    complete = "train" in map(_plain_split, lists) and not only_hold_out
    keys = [bare(entry.file or entry.labels) for entry in photos]
    members = defaultdict[Split, list[str]](list)
    notes = []
    read = set[str]()
    for name, split, found, remarks in _listings(tree, lists, photos, set(keys)):
        if found:
            read.add(name)
        if found or _plain_split(name) or named_for_splits(name):
            members[split] += found
            notes += remarks
    splits, remarks = settle(members, quiet=any(map(joins_splits, lists)))
    if not splits and not only_hold_out:
        unsplit = [key for key in keys if not split_of_path(key)]
        splits = splits_by_name(unsplit) or marked_held_out(unsplit)
    for entry, key in zip(photos, keys, strict=True):
        entry.split = strictest([entry.split, splits.get(key)]) or "train"
        if key not in splits and complete and not entry.fault:
            entry.fault = Skipped(entry.photo.name, "no split's list has the photo")
    if all(entry.split == "train" for entry in photos):
        refuse_unread_splits(tree, photos, read)
    return notes + remarks


def listed_as_held_out(tree: Tree, files: Collection[str]) -> set[str]:
    """Of images that have no labels, by the lists among them or by their own names."""
    if len(tree.names) == len(files) and not any("train" in file.lower() for file in files):
        return set()
    photos = [photo_entry(file, "", None) for file in files]
    apply_lists(tree, photos)
    return {entry.file for entry in photos if entry.split != "train"}


def hold_out_tests(tree: Tree, photos: Sequence[LabelledPhoto]) -> None:
    """A data.yaml needs no test split, so a `test.txt` at the top counts without it, unless it lists every photo."""
    if "test.txt" not in tree.names:
        return
    tests = set(listed(tree, "test.txt", {bare(entry.file) for entry in photos})[0])
    training = [entry for entry in photos if entry.split == "train"]
    shared = [entry for entry in training if bare(entry.file) in tests]
    for entry in shared if len(shared) < len(training) else ():
        entry.split = "test"


def _listings(
    tree: Tree, lists: dict[str, Split], photos: Sequence[LabelledPhoto], known: set[str]
) -> Iterator[tuple[str, Split, list[str], list[str]]]:
    """Each file and a split of it, with the photos and notes that `listed` gives."""
    by_id = {entry.photo.id: entry.file for entry in photos if entry.file}
    stems = set(map(posixpath.basename, known))
    by_text = {str(number): file for number, file in by_id.items() if str(number) not in stems} | by_id
    for name, split in lists.items():
        found, notes = listed(tree, name, known)
        stem = PurePosixPath(name).stem.casefold()
        numbers = [] if found or stem.endswith(("idx", "indices")) else list(map(str.strip, tree.lines(name)))
        if numbers and all(map(str.isdecimal, numbers)):  # images' ids, or the numbers that end their names
            numbered = by_text if stem.endswith("ids") else _by_number(photos)
            if len(numbered.keys() & numbers) >= MOST_NUMBERS * len(set(numbers)):
                found, notes = _found(tree, name, (numbered.get(number, number) for number in numbers), known)
        yield name, split, found, notes
    for name, members in split_tables(tree, {entry.labels for entry in photos if entry.file}):
        # A `test.csv` may number its own rows.
        files = by_id if split_of_list(name) or not members else _by_number(photos) | by_text
        for split, written in members.items():
            lines = dict.fromkeys(files.get(one, str(one)) for one in written)
            yield name, split, *_found(tree, name, lines, known)


def _by_number(photos: Sequence[LabelledPhoto]) -> dict[int | str, str]:
    """`7` stands for `img_007.jpg`, if no two photos' names have one number. `2008_000007.jpg` has two."""
    found = [(_ONE_NUMBER.fullmatch(PurePosixPath(entry.file).stem), entry.file) for entry in photos if entry.file]
    files: dict[int | str, str] = {match[1]: file for match, file in found if match}
    return files if len(files) == len(found) else {}

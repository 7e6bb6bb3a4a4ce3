"""Opening a labelled dataset: a folder, a ZIP, or the file that describes it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from segmill.engine import plugins
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable, require_text_file
from segmill.engine.io.images import SUFFIXES
from segmill.engine.sources.checks.added import skip_earlier_images
from segmill.engine.sources.checks.box_outlines import refuse_tangled
from segmill.engine.sources.checks.box_units import check_boxes
from segmill.engine.sources.checks.class_names import refuse_misfiled, refuse_numbered_names
from segmill.engine.sources.checks.held_out import keep_out_of_training
from segmill.engine.sources.checks.holes import cut_holes
from segmill.engine.sources.checks.merged import refuse_merged
from segmill.engine.sources.checks.repeats import doubt_shared_outlines, drop_repeats
from segmill.engine.sources.checks.rival_copies import doubt_versions, skip_lesser_copies
from segmill.engine.sources.checks.second_formats import compare_formats
from segmill.engine.sources.checks.unlabelled import doubt_conflicts, doubt_further_labels, note_empty, refuse_shifted
from segmill.engine.sources.checks.versions import versions_among
from segmill.engine.sources.class_files import CLASS_FILES
from segmill.engine.sources.finding.tree import Tree, folder_tree, zip_tree
from segmill.engine.sources.finding.zips import is_zip, unpacked
from segmill.engine.sources.labelled import LabelledDataset
from segmill.engine.wording import counted

FORMATS = "segmill.engine.sources.datasets"

_RUNS = re.compile(r"(^|/)runs/(detect|segment|obb|pose)/")
_kept = ContextVar[dict[Path, LabelledDataset]]("kept")


class Beside(NamedTuple):
    """The folders that a user gave with an annotation file."""

    images: Path | None = None
    masks: Path | None = None
    images_setting: str = "`images`"  # what the user calls the first


@dataclass(frozen=True)
class DatasetFormat:
    name: str  # for messages
    rank: int  # of several in one folder, the lowest is read
    recognises: Callable[[Tree], bool]
    read: Callable[[Tree], LabelledDataset]
    suffixes: tuple[str, ...] = ()  # of a file that describes a whole dataset
    read_file: Callable[[Path, Beside], LabelledDataset] | None = None
    names_classes: Callable[[Tree], bool] = lambda _: True  # if not, a later format is read
    has_boxes: bool = True  # False if its objects must be worked out from pixels


def is_dataset(path: Path) -> bool:
    """Whether a folder or a ZIP has labels in any format. Nothing is unpacked."""
    if path.is_dir():
        return bool(_formats_in(_without_runs(folder_tree(path))))
    with zip_tree(path) as tree:
        return bool(_formats_in(tree))


def open_dataset(path: Path, beside: Beside | None = None, *, to_train_on: bool = True) -> LabelledDataset:
    """One `to_train_on` has training photos. Its notes count whatever else is there."""
    beside = beside or Beside()
    if (kept := _kept.get({}).get(path)) and not (beside.images or beside.masks):
        return replace(kept, notes=list(kept.notes))
    dataset = _read_folder(path, beside) if path.is_dir() or is_zip(path) else _read_file(path, beside)
    check_boxes(path, dataset.folder, dataset.photos)
    for split in {entry.split for entry in dataset.photos}:  # each may have been converted apart
        cut_holes([entry for entry in dataset.photos if entry.split == split])
    drop_repeats(dataset.photos)
    refuse_tangled(path, dataset.photos)
    refuse_merged(path, dataset)
    refuse_shifted(path, dataset)
    refuse_misfiled(path, dataset)
    refuse_numbered_names(path, dataset)
    doubt_conflicts(dataset.photos)
    doubt_further_labels(dataset.photos)
    versions = list(versions_among(dataset.folder, dataset.photos))
    keep_out_of_training(dataset, versions)
    doubt_versions(path, dataset.folder, versions)
    skip_lesser_copies(dataset)
    doubt_shared_outlines(dataset)
    skip_earlier_images(dataset)
    note_empty(dataset)
    splits = Counter(entry.split for entry in dataset.photos if entry.split != "train" and entry.file)
    held_out = " and ".join(counted(count, f"{split} photo") for split, count in sorted(splits.items(), reverse=True))
    if held_out and to_train_on and not dataset.training:
        problem = f"{path} has no training photos, only {held_out}. To use those, give their folder or file."
        raise SegmillError(" ".join([problem, *dataset.notes]))
    if held_out:
        dataset.notes.append(f"Only training photos are used. Left alone: {held_out}.")
    return dataset


@contextmanager
def kept_open(path: Path) -> Iterator[LabelledDataset]:
    """For a job of several steps: within it, `open_dataset` doesn't read this dataset again."""
    dataset = open_dataset(path)
    token = _kept.set(_kept.get({}) | {path: dataset})
    try:
        yield dataset
    finally:
        _kept.reset(token)


def _formats() -> list[DatasetFormat]:
    return sorted((plugins.load(FORMATS, name).FORMAT for name in plugins.choices(FORMATS)), key=lambda one: one.rank)


def _formats_in(tree: Tree) -> list[DatasetFormat]:
    return [one for one in _formats() if one.recognises(tree)]


def _read_file(path: Path, beside: Beside) -> LabelledDataset:
    """A file with any other suffix is taken for JSON."""
    if not path.exists():
        raise SegmillError(f"There is no file or folder {path}.")
    require_text_file(path)
    alone = _formats_in(folder_tree(path.parent, [path.name]))
    if path.suffix.lower() == ".txt" or (alone and not alone[0].read_file):
        raise SegmillError(f"{path} is only a part of a dataset. Give the folder that has all the photos and labels.")
    readers = {suffix: one.read_file for one in _formats() for suffix in one.suffixes if one.read_file}
    return readers.get(path.suffix.lower(), readers[".json"])(path, beside)


def _read_folder(path: Path, beside: Beside) -> LabelledDataset:
    refuse_folders(path, beside)
    whole = folder_tree(unpacked(path) if is_zip(path) else path)
    tree = _without_runs(whole)
    found = _formats_in(tree)
    if not found:
        names = ", ".join(one.name for one in _formats())
        raise SegmillError(f"{path} has no labels in a format that segmill reads: {names}.")
    chosen = next((one for one in found if one.names_classes(tree)), found[0])
    others = [one for one in found if one is not chosen]
    try:
        dataset = chosen.read(tree)
    except SegmillError as error:  # a file in a ZIP goes by the ZIP's name
        raise SegmillError(str(error).replace(str(tree.root), str(path))) from None
    for other in others:
        if other.has_boxes and (twin := _read_if_sound(other, tree)):
            compare_formats(path, dataset, twin, (chosen.name, other.name))
    dataset = replace(dataset, unread_formats=(*dataset.unread_formats, *(other.name for other in others)))
    rest = f" Its labels in {' and '.join(dataset.unread_formats)} are not read." if dataset.unread_formats else ""
    dataset.notes.insert(0, f"{printable(path.resolve().name)} is read as {chosen.name}.{rest}")
    note_unlabelled(whole, dataset)
    return dataset


def _without_runs(tree: Tree) -> Tree:
    """Ultralytics leaves its predictions wherever it is run, and they look like a dataset."""
    return replace(tree, names=[name for name in tree.names if not _RUNS.search(name)])


def _read_if_sound(unused: DatasetFormat, tree: Tree) -> LabelledDataset | None:
    """Labels that are not used need not be sound, nor go by the class file."""
    class_files = set(tree.called(*CLASS_FILES))
    try:
        return unused.read(replace(tree, names=[name for name in tree.names if name not in class_files]))
    except SegmillError:
        return None


def refuse_folders(path: Path, beside: Beside) -> None:
    if beside.images or beside.masks:
        setting = beside.images_setting if beside.images else "`masks`"
        raise SegmillError(f"{setting} goes with a COCO, LVIS or panoptic file, but {path} is a whole dataset.")


def note_unlabelled(tree: Tree, dataset: LabelledDataset) -> None:
    used = {name for entry in dataset.photos for name in (entry.file, *entry.masks)}
    if others := [name for name in tree.ending(*SUFFIXES, ".heic", ".heif") if name not in used]:
        images = counted(len(others), "image")
        dataset.notes.append(f"Left out, with no labels or in no split: {images}, such as {printable(others[0])}.")
        dataset.unlabelled.extend(others)

"""Nothing in a background is labelled, so it should show none of the classes. This is what tells that one does."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from string import digits

import numpy as np

from segmill.engine.backgrounds.photos import Photos
from segmill.engine.bank.format import Segment
from segmill.engine.bank.origins import cut_from_photos, photo_stem, source_stems
from segmill.engine.categories import Category, Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable, walk
from segmill.engine.io.likeness import likeness_in
from segmill.engine.layout.choice.catalogue import Catalogue
from segmill.engine.layout.distractors import Classes
from segmill.engine.sources.dataset import is_dataset, open_dataset
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.splits import split_of_folder
from segmill.engine.sources.labelled import LabelledDataset

MOST_FILES = 20_000  # of a dataset round the folder, and of a bank's photos, that are looked through
MOST_CUTOUTS = 5000  # in a bank, since each one's record is read

_LABELS = re.compile(r"labels|annotations?|masks|segmentation(class|object)|data\.ya?ml|.*\.json", re.IGNORECASE)
_FIRST_OF_SERIES = re.compile(r"(\D*)0*[01]")  # files that were renamed from 1 say nothing of their photos

Shown = Iterator[tuple[str, str]]  # a file below the folder, and a class that it shows


def keep_bare(photos: Photos, catalogue: Catalogue) -> None:
    """Leave out those that are known to show a class. Where most do, the folder is meant all the same."""
    require_no_class(catalogue.categories, photos.folder, ", or give these as `hosts`")
    shown = dict(shown_in(catalogue.categories, photos.folder, photos.files)) | dict(_cut_from(catalogue, photos))
    if 2 * len(shown) <= len(photos.files):
        photos.leave_out({file: f"it shows {name!r}, which would go unlabelled" for file, name in shown.items()})
        return
    file, name = min(shown.items())
    photos.notes.append(
        f"{len(shown):,} of the {len(photos.files):,} backgrounds show the classes with no label, as {printable(file)} "
        f"shows {name!r}. No sample counts as fully labelled. To keep their labels, give their dataset as `hosts`."
    )
    photos.object_free = False


def require_no_class(categories: Sequence[Category], folder: Path, remedy: str = "") -> None:
    """Of a folder that has labels in it."""
    if not is_dataset(folder):
        return
    try:
        labelled = open_dataset(folder)
    except SegmillError as error:
        raise SegmillError(
            f"`backgrounds` has labels, which may be of the dataset's classes. If they are not, give only the photos' "
            f"folder. {error}"
        ) from None
    for file, name in _by_labels(Classes(categories), labelled):
        raise SegmillError(
            f"`backgrounds`: by the labels in {folder}, {printable(file)} shows {name!r}, which would go unlabelled. "
            f"Give only photos with none of the classes in them{remedy}."
        )


def shown_in(categories: Sequence[Category], folder: Path, files: Sequence[str]) -> Shown:
    """By their own names and their folders', and by the labels of a dataset that the folder is a part of."""
    classes = Classes(categories)
    inner = {part for file in files for part in file.split("/")[:-1]}
    named = {part for part in inner if part.isalpha() and _is_telling(part) and classes.named_in(part)}
    for file in files if named else ():
        yield from ((file, part) for part in file.split("/")[:-1] if part in named)
    stems = {file: photo_stem(file).rstrip("0123456789 _-()") for file in files}
    names = Names(categories)
    called = {stem for stem in set(stems.values()) if _is_telling(stem) and names.find(stem)}
    yield from ((file, stem) for file, stem in stems.items() if stem in called)
    for root in _roots(folder):
        below = f"{folder.resolve().relative_to(root).as_posix()}/"
        own = {below + file: file for file in files}
        with suppress(SegmillError):  # what lies beside the folder may be none of its business
            labelled = _by_labels(classes, open_dataset(root, to_train_on=False))
            yield from ((own[file], name) for file, name in labelled if file in own)


def _is_telling(word: str) -> bool:
    """`a/` and `train/` only sort the photos."""
    return len(word) > 2 and not split_of_folder(word)


def _by_labels(classes: Classes, dataset: LabelledDataset) -> Shown:
    shared = {category.id: category.name for category in dataset.categories if classes.may_have(category)}
    for entry in dataset.photos:
        for item in entry.objects:
            if entry.file and item.category_id in shared:
                yield entry.file, shared[item.category_id]


def _roots(folder: Path) -> Iterator[Path]:
    """The folders that have labels beside this one, as a dataset's does beside `images/train`."""

    def holds_photos(path: Path) -> bool:
        return bool(path.name and (split_of_folder(path.name) or bare(f"{path.name}/a") == "a"))

    root = folder.resolve()
    root = root.parent if holds_photos(root.parent) and not holds_photos(root) else root  # as `images/default` is
    while holds_photos(root):
        root = root.parent
        labelled = any(_LABELS.fullmatch(path.name) for path in root.glob("*"))
        if labelled and not any(islice(walk(root, ("",)), MOST_FILES, None)):
            yield root


def _cut_from(catalogue: Catalogue, photos: Photos) -> Shown:
    """A photo shows whatever was cut from it. A cut-out knows its photo by its hash, or is named after it."""
    by_hash = dict[bytes, str]()
    by_cutout = dict[str, str]()
    for segment, name in _one_of_each_photo(catalogue):
        if digest := likeness_in(segment.provenance).digest:
            by_hash[digest] = name
        if not segment.annotated:
            by_cutout[segment.key] = name
    series = {found[1] for key in by_cutout if (found := _FIRST_OF_SERIES.fullmatch(photo_stem(key)))}
    named = (key for key in by_cutout if photo_stem(key).rstrip(digits) not in series)
    by_stem = {stem: by_cutout[key] for key in named for stem in source_stems(key)}
    for file, digest in zip(photos.files, photos.hashes, strict=True) if by_hash or by_stem else ():
        if shown := by_hash.get(digest) or by_stem.get(photo_stem(file).casefold()):
            yield file, shown


def _one_of_each_photo(catalogue: Catalogue) -> Iterator[tuple[Segment, str]]:
    """Of the segments that are pasted with labels, each with its category's name."""
    for bank, positions in zip(catalogue.banks, catalogue.positions, strict=True):
        if cut_from_photos(bank) or len(bank) <= MOST_CUTOUTS:
            labelled = np.flatnonzero(positions[bank.index["category"]] >= 0)
            _, firsts = np.unique(bank.index["family"][labelled], return_index=True)
            for row in labelled[firsts[:MOST_FILES]].tolist():
                yield bank.segment(row), bank.categories[bank.index["category"][row]].name

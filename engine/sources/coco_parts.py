"""Joining the COCO files of one folder, which may list the same categories and label the same photos."""

from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path, PurePosixPath

import msgspec

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.sources.checks.second_formats import LEAST_SIDE
from segmill.engine.sources.finding.splits import (
    Split,
    split_of_path,
    split_of_stem,
)
from segmill.engine.sources.labelled import (
    LabelledDataset,
    LabelledPhoto,
)
from segmill.engine.sources.source import Skipped

RIVALS = "several files label the photo differently: give the one that is right"


@lru_cache(256)
def stated_split(name: str) -> Split | None:
    return split_of_path(name) or split_of_stem(PurePosixPath(name).stem)


def joined_categories(root: Path, parts: dict[str, LabelledDataset]) -> list[Category]:
    """In the order of the training files. All the files must mean the same by an id."""
    known = dict[int, tuple[str, Category]]()
    for name in sorted(parts, key=lambda name: not parts[name].training):
        for category in parts[name].categories:
            source, other = known.setdefault(category.id, (name, category))
            if other.name != category.name:
                raise SegmillError(
                    f"In {root}, category {category.id} is {other.name!r} in {source}, but {category.name!r} in "
                    f"{name}. Make the files agree, or give one of them."
                )
    return [category for _, category in known.values()]


def without_repeats(photos: list[LabelledPhoto]) -> tuple[list[LabelledPhoto], int]:
    """A photo that several files label goes with the one that holds it out, or else the one that is for training."""
    by_file = defaultdict[str, list[LabelledPhoto]](list)
    for entry in photos:
        if entry.file:
            by_file[entry.file].append(entry)
    owners = {file: _owners(entries) for file, entries in by_file.items() if len(entries) > 1}
    kept = [entry for entry in photos if entry.file not in owners or entry in owners[entry.file]]
    for entry in kept:
        if len(owners.get(entry.file, ())) > 1 or any(_lacks(entry, other) for other in by_file.get(entry.file, ())):
            entry.fault = Skipped(f"{entry.photo.name} in {printable(entry.labels)}", RIVALS)
    return kept, len(photos) - len(kept)


def _lacks(entry: LabelledPhoto, other: LabelledPhoto) -> bool:
    """Whether a training photo has more objects in another file, of a class that its own file lists.

    Crowds and specks don't count, since a training file is often the other one cleaned of them.
    """
    if other is entry or entry.split != "train":
        return False
    whole = (item for item in other.objects if not (item.crowd or (item.box and min(item.box[2:]) < LEAST_SIDE)))
    theirs, ours = (Counter(item.category_id for item in objects) for objects in (whole, entry.objects))
    return not entry.unchecked.issuperset(theirs - ours)


def _owners(entries: list[LabelledPhoto]) -> list[LabelledPhoto]:
    """Those with the best claim to one photo. If they agree, `train.json` stands for `trainval.json` too."""

    def claim(entry: LabelledPhoto) -> tuple[bool, bool]:
        return entry.split != "train", stated_split(entry.labels) is not None

    best = max(map(claim, entries))
    rivals = [entry for entry in entries if claim(entry) == best]
    versions = {frozenset(msgspec.structs.replace(item, id="") for item in entry.objects) for entry in rivals}
    if len(versions) > 1 or len({entry.split for entry in rivals}) > 1:
        return rivals
    return [min(rivals, key=lambda entry: len(entry.labels))]

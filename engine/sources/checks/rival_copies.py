"""A picture that is in one split twice, with labels that disagree."""

import filecmp
from collections import Counter, defaultdict
from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.likeness import likenesses, originals, same_picture
from segmill.engine.sources.checks.copies import TINY
from segmill.engine.sources.checks.versions import Versions
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, places
from segmill.engine.sources.source import Skipped

LESSER = "a copy of it has labels that it lacks"
OTHER_CLASSES = "a copy of it gives the same objects other classes"
UNTURNED = "a mirrored or turned copy of it has the same boxes"
FEW_CLASHES = 3  # pictures
SAME_PLACE = 0.02  # of a photo's side, by which two boxes of one object may differ


def skip_lesser_copies(dataset: LabelledDataset) -> None:
    """A training photo shows an object unlabelled if a copy of it has more of some class."""
    photos = [entry for entry in dataset.training if entry.file and not entry.fault]
    copies = defaultdict[bytes, list[LabelledPhoto]](list)
    for entry, content in zip(photos, digests(dataset.folder, [entry.file for entry in photos]), strict=True):
        if content:
            copies[content].append(entry)
    for group in (group for group in copies.values() if len(group) > 1):
        counts = [Counter(item.category_id for item in entry.objects) for entry in group]
        most = Counter[int | None]()
        for own in counts:
            most |= own
        for entry, own in zip(group, counts, strict=True):
            if own != most:
                entry.fault = Skipped(entry.photo.name, LESSER)
    for entry in _lesser_look_alikes(dataset.folder, photos):
        entry.fault = Skipped(entry.photo.name, LESSER)


def _lesser_look_alikes(folder: Path, photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
    """Each is set beside its look-alike that has the most labels."""
    ranked = sorted(photos, key=lambda entry: -len(entry.objects))
    fewer = [entry for entry in ranked if len(entry.objects) < len(ranked[0].objects)]
    if not fewer:
        return []
    fuller = [entry for entry in ranked if len(entry.objects) > len(ranked[-1].objects)]
    own = likenesses(folder, [entry.file for entry in fewer])
    found = originals(own, likenesses(folder, [entry.file for entry in fuller]))
    pairs = zip(fewer, found, strict=True)
    return [entry for entry, place in pairs if place is not None and _has_only_some(entry, fuller[place])]


def _has_only_some(entry: LabelledPhoto, other: LabelledPhoto) -> bool:
    """Looks are not enough, since two labelled photos may differ in nothing but where their tiny defects are."""
    if len(entry.objects) >= len(other.objects):
        return False
    theirs = places(other)
    return all(
        any(category == twin and abs(box - twin_box).max() <= SAME_PLACE for twin, twin_box in theirs)
        for category, box in places(entry)
    )


def doubt_versions(path: Path, folder: Path, versions: list[Versions]) -> None:
    """Skip both versions of a picture if their labels can't both be right."""
    usable = (pair for pair in versions if not (pair.first.fault or pair.second.fault))
    found = [pair for pair in usable if pair.first.split == pair.second.split]
    clashes = [pair for pair in found if _gives_other_classes(folder, pair)]
    for pair in (*clashes, *(pair for pair in found if pair.classes is None)):
        for entry in (pair.first, pair.second):
            entry.fault = Skipped(entry.photo.name, OTHER_CLASSES if pair.classes else UNTURNED)
    if len(clashes) >= FEW_CLASHES and 2 * len(clashes) > len(found):
        first, second, *_ = clashes[0]
        raise SegmillError(
            f"In {path}, {len(clashes):,} pictures are there twice with other classes on the same objects, such as "
            f"{first.photo.name} and {second.photo.name}. It seems to join sets that number their classes apart. "
            "Number all the labels by one list."
        )


def _gives_other_classes(folder: Path, pair: Versions) -> bool:
    """Only to the very same picture, since a fixed camera sees a valve now open and now shut."""
    if pair.turned or all(ours == theirs for ours, theirs in pair.classes or ()):
        return False
    files = folder / pair.first.file, folder / pair.second.file
    seen = all(box[2:].min() > TINY for _, box in places(pair.first))
    return same_picture(*files) if seen else filecmp.cmp(*files, shallow=False)

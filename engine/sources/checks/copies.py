"""Training photos that are copies of held-out ones, by their pixels, their labels or their names."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from pathlib import PurePosixPath

import numpy as np
from pycocotools import mask as coco

from segmill.engine.bank.origins import before_retouching, is_roboflows, photo_stem, telling_stems
from segmill.engine.bank.prepare import photo_family
from segmill.engine.io.likeness import Likeness, alike_askew, likenesses, lone_twins, originals, poses_alike
from segmill.engine.sources.checks.second_formats import SAME_OBJECT
from segmill.engine.sources.checks.versions import MOST_VERSIONS, Versions
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.split_tables import named_for_splits
from segmill.engine.sources.finding.splits import (
    in_held_out_folder,
    split_of_folder,
)
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, places
from segmill.kernels.arrays import Host

TINY = 0.03  # of a photo's side. A comparison of pictures may miss an object so small


def copies_of_held_out(
    dataset: LabelledDataset, training: list[LabelledPhoto], versions: list[Versions]
) -> list[LabelledPhoto]:
    held_out = [entry.file for entry in dataset.photos if entry.split != "train" and entry.file]
    held_out += _unlabelled_tests(dataset, training)
    if not held_out:
        return []
    own = likenesses(dataset.folder, [entry.file for entry in training])
    theirs = likenesses(dataset.folder, held_out)
    is_version = named_after(held_out)
    found = chain(
        _alike(dataset, training, own, theirs),
        _relabelled(dataset, training, own, theirs),
        _dull(dataset, training, own),
        _retouched(versions),
        _turned_namesakes(training, own, held_out, theirs),
        _roboflows_versions(dataset, training, own, theirs),
        (entry for entry in training if is_version(entry.file)),
    )
    # Roboflow saves each version of a photo under its name and a hash, so the others go with one that is a copy.
    families = {photo_family(entry.file) for entry in found}
    copies = [entry for entry in training if photo_family(entry.file) in families]
    if copies and len(copies) == len(training):
        dataset.notes.append("Every training photo has a copy among those held out, so nothing is really held out.")
        return []
    return copies


def _alike(
    dataset: LabelledDataset, training: list[LabelledPhoto], own: list[Likeness], theirs: list[Likeness]
) -> Iterator[LabelledPhoto]:
    """Frames from a fixed camera look the same if their objects are tiny. Those are told apart by where they lie."""
    held_out = [entry for entry in dataset.photos if entry.split != "train" and entry.file]
    boxes = np.array([box for entry in held_out for _, box in places(entry)]).reshape(-1, 4)
    boxes = boxes[boxes[:, 0].argsort()]
    lefts = boxes[:, 0].copy()
    contents = {one.digest for one in theirs}
    for entry, likeness, place in zip(training, own, originals(own, theirs), strict=True):
        if place is None:
            continue
        labelled = entry.objects and place < len(held_out) and held_out[place].objects
        apart = labelled and all(_is_tiny_and_apart(box, boxes, lefts) for _, box in places(entry))
        if likeness.digest in contents or not apart:
            yield entry


def _relabelled(
    dataset: LabelledDataset, training: list[LabelledPhoto], own: list[Likeness], theirs: list[Likeness]
) -> Iterator[LabelledPhoto]:
    """A retouched copy has its boxes in about the same places. With none to compare, it is like no other photo."""
    held_out = [entry for entry in dataset.photos if entry.split != "train" and entry.file]
    for place, other, near in lone_twins(own, theirs):
        ours = [box for _, box in places(training[place])]
        boxes = [box for _, box in places(held_out[other])] if other < len(held_out) else []
        if ours and boxes:
            overlaps = coco.iou(np.array(ours), np.array(boxes), [0] * len(boxes))
            is_copy = np.median(overlaps.max(1)) >= SAME_OBJECT
        else:
            is_copy = near == 1
        if is_copy:
            yield training[place]


def _is_tiny_and_apart(box: Host, others: Host, lefts: Host) -> bool:
    """All are in shares of their photos' sides, and the others in order of their `lefts`."""
    side = box[2:].max()
    start, stop = np.searchsorted(lefts, (box[0] - side, box[0] + side))
    return bool(0 < side <= TINY and (abs(others[start:stop] - box).max(1) > side).all())


def _dull(dataset: LabelledDataset, training: list[LabelledPhoto], own: list[Likeness]) -> Iterator[LabelledPhoto]:
    """A photo that is too dull to be known by its pixels is known by its labels."""

    def labelling(entry: LabelledPhoto) -> tuple[object, ...]:
        return tuple((item.category_id, item.box) for item in entry.objects)

    held_out = {labelling(entry) for entry in dataset.photos if entry.split != "train" and entry.objects}
    for entry, likeness in zip(training, own, strict=True):
        if not likeness.thumbnail and labelling(entry) in held_out:
            yield entry


def _retouched(versions: list[Versions]) -> Iterator[LabelledPhoto]:
    """Those that have a held-out photo's labels and, mirrored or brightened, its picture."""
    for first, second, turned, classes in versions:
        relabelled = classes and not turned and any(ours != theirs for ours, theirs in classes)  # as a parking space is
        training = [entry for entry in (first, second) if entry.split == "train"]
        if len(training) == 1 and not relabelled:
            yield from training


def _turned_namesakes(
    training: list[LabelledPhoto], own: list[Likeness], held_out: list[str], theirs: list[Likeness]
) -> Iterator[LabelledPhoto]:
    """Names alone collide too often, and a fixed camera's frames look alike as they are. But not only once turned."""
    by_name = defaultdict[str, list[Likeness]](list)
    for file, picture in zip(held_out, theirs, strict=True):
        by_name[_family_name(file)].append(picture)
    for entry, picture in zip(training, own, strict=True):
        poses = (poses_alike(picture, other) for other in by_name.get(_family_name(entry.file), [])[:MOST_VERSIONS])
        if any(found and 0 not in found for found in poses):
            yield entry


def _roboflows_versions(
    dataset: LabelledDataset, training: list[LabelledPhoto], own: list[Likeness], theirs: list[Likeness]
) -> Iterator[LabelledPhoto]:
    """Other photos may share a name, but not their classes and, turned or cropped, their middles too."""

    def key(entry: LabelledPhoto) -> tuple[str, frozenset[int | None]]:
        return _family_name(entry.file), frozenset(item.category_id for item in entry.objects)

    held_out = (entry for entry in dataset.photos if entry.split != "train" and entry.file)
    pictures = {key(entry): one for entry, one in zip(held_out, theirs, strict=False) if is_roboflows(entry.file)}
    for entry, picture in zip(training, own, strict=True) if pictures else ():
        if (other := pictures.get(key(entry))) and alike_askew(picture, other):
            yield entry


def named_after(held_out: Collection[str]) -> Callable[[str], bool]:
    """A test of files. `IMG_0012_b` is made from `IMG_0012`, and so are both `aug_IMG_0012` and `IMG_0012_flip2`."""
    stems = {photo_stem(_family_name(file)) for file in held_out}
    sources = {source for file in held_out for source in _sources(file)}
    retouched = set(map(before_retouching, held_out)) - {""}

    def is_version(file: str) -> bool:
        own = photo_stem(_family_name(file))
        return own in sources or not stems.isdisjoint(_sources(file)) or before_retouching(file) in retouched

    return is_version


def _sources(file: str) -> set[str]:
    name = _family_name(file)
    return {*telling_stems(name), before_retouching(file)} - {photo_stem(name), ""}


def _unlabelled_tests(dataset: LabelledDataset, training: list[LabelledPhoto]) -> list[str]:
    """A `test` folder beside the training photos is held out, even with no labels or no place in a data.yaml."""

    def place(file: str) -> tuple[str, ...]:
        return tuple(
            part for part in bare(file).split("/")[:-1] if not (split_of_folder(part) or named_for_splits(part))
        )

    tests = list(filter(in_held_out_folder, dataset.unlabelled))
    own = {place(entry.file) for entry in training} if tests else ()
    above = {parts[:end] for parts in own for end in range(len(parts) + 1)}
    return [file for file in tests if place(file) in above]


def _family_name(file: str) -> str:
    return photo_family(PurePosixPath(file).name)

"""Photos that a dataset files under training, but that may be, or are, among those that it holds out."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np

from segmill.engine.bank.prepare import photo_family
from segmill.engine.io.likeness import Likeness, likenesses, originals, turns
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.splits import (
    in_held_out_folder,
    split_of_folder,
    split_of_path,
    split_of_stem,
    splits_by_folder,
)
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, places
from segmill.engine.sources.source import Skipped
from segmill.kernels.arrays import Host

TINY = 0.03  # of a photo's side. A comparison of pictures may miss an object so small


def keep_out_of_training(dataset: LabelledDataset) -> None:
    """Each gets a split or a fault, and so is counted and neither cut from nor pasted on."""
    _hold_out_twins(dataset)
    training = [entry for entry in dataset.training if not entry.fault]
    for entry in _beside_training(dataset, training):
        entry.fault = Skipped(entry.photo.name, "it lies beside the training folder, in no known split")
    for entry in _copies(dataset, training):
        entry.fault = Skipped(entry.photo.name, "a copy of a validation or test photo")


def _is_configured(dataset: LabelledDataset) -> bool:
    return bool(dataset.class_file and dataset.class_file.suffix.lower() in (".yaml", ".yml"))


def _hold_out_twins(dataset: LabelledDataset) -> None:
    """Folders' names come after what a data.yaml or the name of a COCO file says."""
    if _is_configured(dataset):
        return
    splits = splits_by_folder([entry.file for entry in dataset.photos])
    if all(splits.get(entry.file, "train") != "train" for entry in dataset.training):
        return  # a COCO file of one split was asked for by name
    for entry in dataset.training:
        if not (dataset.format == "coco" and split_of_stem(entry.labels)):
            entry.split = splits.get(entry.file, "train")


def _beside_training(dataset: LabelledDataset, training: list[LabelledPhoto]) -> list[LabelledPhoto]:
    """Beside `train/`, a folder called `unseen/` is not to be trained on for want of a known name."""
    if _is_configured(dataset) or not any(split_of_path(entry.file) for entry in training):
        return []
    # A COCO file's own name may give its split.
    named = {entry.labels for entry in training if dataset.format == "coco" and split_of_stem(entry.labels)}
    named |= {entry.labels for entry in training if split_of_path(entry.file)}
    return [entry for entry in training if entry.labels not in named and not split_of_path(entry.labels)]


def _copies(dataset: LabelledDataset, training: list[LabelledPhoto]) -> list[LabelledPhoto]:
    held_out = [entry.file for entry in dataset.photos if entry.split != "train" and entry.file]
    held_out += _unlabelled_tests(dataset, training)
    if not held_out:
        return []
    own = likenesses(dataset.folder, [entry.file for entry in training])
    theirs = likenesses(dataset.folder, held_out)
    # Roboflow saves each version of a photo under its name and a hash, so the others go with one that is a copy.
    families = {photo_family(entry.file) for entry in _alike(dataset, training, own, theirs)}
    families |= _turned_families(
        dict(zip((entry.file for entry in training), own, strict=True)), dict(zip(held_out, theirs, strict=True))
    )
    labelled = {_labelling(entry) for entry in dataset.photos if entry.split != "train" and entry.objects}
    dull = (entry for entry, likeness in zip(training, own, strict=True) if not likeness.thumbnail)
    families |= {photo_family(entry.file) for entry in dull if _labelling(entry) in labelled}
    # A version that Roboflow has retouched still has the name and the labels.
    named = {(_family_name(entry.file), _labelling(entry)) for entry in dataset.photos if entry.split != "train"}
    twins = (entry for entry in training if entry.objects and (_family_name(entry.file), _labelling(entry)) in named)
    families |= {photo_family(entry.file) for entry in twins if photo_family(entry.file) != entry.file}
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
    contents = {one.digest for one in theirs}
    for entry, likeness, place in zip(training, own, originals(own, theirs), strict=True):
        if place is None:
            continue
        labelled = entry.objects and place < len(held_out) and held_out[place].objects
        apart = labelled and all(_is_tiny_and_apart(box, boxes) for _, box in places(entry))
        if likeness.digest in contents or not apart:
            yield entry


def _is_tiny_and_apart(box: Host, others: Host) -> bool:
    """All are in shares of their photos' sides."""
    return bool(0 < box[2:].max() <= TINY and (abs(others - box).max(1) > box[2:].max()).all())


def _unlabelled_tests(dataset: LabelledDataset, training: list[LabelledPhoto]) -> list[str]:
    """A `test` folder beside the training photos is held out, even with no labels or no place in a data.yaml."""

    def place(file: str) -> tuple[str, ...]:
        return tuple(part for part in bare(file).split("/")[:-1] if not split_of_folder(part))

    tests = list(filter(in_held_out_folder, dataset.unlabelled))
    places = {place(entry.file) for entry in training} if tests else ()
    return [file for file in tests if place(file) in places]


def _labelling(entry: LabelledPhoto) -> tuple[object, ...]:
    """A photo that is too dull to be known by its pixels is known by its labels."""
    return tuple((item.category_id, item.box) for item in entry.objects)


def _turned_families(training: dict[str, Likeness], held_out: dict[str, Likeness]) -> set[str]:
    """Names alone collide too often, but a namesake that matches once it is flipped or turned is the same photo."""
    namesakes = defaultdict[str, list[Likeness]](list)
    for file, picture in held_out.items():
        namesakes[_family_name(file)].append(picture)
    suspects = defaultdict[str, list[str]](list)
    for file in training:
        suspects[_family_name(file)].append(file)
    families = set[str]()
    for name in suspects.keys() & namesakes.keys():
        poses = [(file, pose) for file in suspects[name] for pose in turns(training[file])]
        found = originals([pose for _, pose in poses], namesakes[name])
        families |= {photo_family(file) for (file, _), place in zip(poses, found, strict=True) if place is not None}
    return families


def _family_name(file: str) -> str:
    return photo_family(PurePosixPath(file).name)

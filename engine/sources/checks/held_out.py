"""Photos that a dataset files under training, but that may be, or are, among those that it holds out."""

import filecmp
import re

from segmill.engine.categories import spelling
from segmill.engine.sources.checks.copies import copies_of_held_out
from segmill.engine.sources.checks.unlabelled import namesakes
from segmill.engine.sources.checks.versions import Versions
from segmill.engine.sources.finding.splits import (
    SET_ASIDE,
    is_set_aside,
    split_of_path,
    split_of_stem,
    splits_by_folder,
)
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto
from segmill.engine.sources.source import Skipped

_VERDICT = re.compile(r"pass(ed)?|ok|good|accept|recycl\w*", re.IGNORECASE)
_OTHER_VERDICT = re.compile(r"reject(s|ed)?|trash|wrong", re.IGNORECASE)


def keep_out_of_training(dataset: LabelledDataset, versions: list[Versions]) -> None:
    """Each gets a split or a fault, and so is counted and neither cut from nor pasted on."""
    _hold_out_twins(dataset)
    _hold_out_claimed(dataset)
    _skip_set_aside(dataset)
    training = [entry for entry in dataset.training if not entry.fault]
    for entry in _beside_training(dataset, training):
        entry.fault = Skipped(entry.photo.name, "it lies beside the training folder or file, in no known split")
    for entry in copies_of_held_out(dataset, training, versions):
        entry.fault = Skipped(entry.photo.name, "a copy of a validation or test photo")


def _hold_out_claimed(dataset: LabelledDataset) -> None:
    """A split's labels may lie where their photos aren't found. They are of the photos with their names and labels."""

    def has_same_labels(first: LabelledPhoto, second: LabelledPhoto) -> bool:
        if first.objects:
            return {item.box for item in first.objects} == {item.box for item in second.objects}
        return bool(second.objects) and filecmp.cmp(dataset.root / first.labels, dataset.root / second.labels)

    named = namesakes(dataset.photos, (entry for entry in dataset.photos if entry.split != "train"))
    claimed = [pair for pair in named if has_same_labels(*pair)]
    for claim, entry in claimed if len(claimed) < sum(bool(entry.file) for entry in dataset.training) else ():
        entry.split = claim.split


def _skip_set_aside(dataset: LabelledDataset) -> None:
    """`trash/` may be a class's folder, and `reject/` beside `pass/` an inspector's verdict.

    Labels that a data.yaml takes in are meant, and so is a folder that has them all.
    """
    classes = {spelling(category.name) for category in dataset.categories}
    training = [entry for entry in dataset.training if not entry.fault]
    folders = {folder for entry in training for folder in entry.file.split("/")[:-1]}
    if any(map(_VERDICT.fullmatch, folders)):
        folders = {folder for folder in folders if not _OTHER_VERDICT.fullmatch(folder)}
    marked = {folder for folder in folders if is_set_aside(folder) and spelling(folder) not in classes}
    aside = [entry for entry in training if not marked.isdisjoint(entry.file.split("/")[:-1])]
    meant = dataset.configured or _objects(aside) == _objects(training)
    for entry in aside if len(aside) < len(training) else ():
        if not (meant and entry.objects):
            entry.fault = Skipped(entry.photo.name, SET_ASIDE)


def _objects(photos: list[LabelledPhoto]) -> int:
    return sum(len(entry.objects) for entry in photos)


def _hold_out_twins(dataset: LabelledDataset) -> None:
    """Folders' names come after what a data.yaml or the name of a COCO file says."""
    if dataset.configured:
        return
    splits = splits_by_folder([entry.file for entry in dataset.photos])
    if all(splits.get(entry.file, "train") != "train" for entry in dataset.training):
        return  # a COCO file of one split was asked for by name
    for entry in dataset.training:
        if not (dataset.format == "coco" and split_of_stem(entry.labels)):
            entry.split = splits.get(entry.file, "train")


def _beside_training(dataset: LabelledDataset, training: list[LabelledPhoto]) -> list[LabelledPhoto]:
    """Beside `train/`, a folder called `unseen/` is not to be trained on for want of a known name."""
    # A COCO file's own name may give its split.
    files = {entry.labels for entry in training} if dataset.format == "coco" else ()
    named = set(filter(split_of_stem, files)) | {entry.labels for entry in training if split_of_path(entry.file)}
    if dataset.configured or not named:
        return []
    return [entry for entry in training if entry.labels not in named and not split_of_path(entry.labels)]

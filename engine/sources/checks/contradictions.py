"""Where a dataset's labels disagree with each other, or with how its photos are filed."""

from collections import Counter, defaultdict
from pathlib import Path

from segmill.engine.categories import spelling
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.likeness import likenesses, originals
from segmill.engine.sources.finding.splits import split_of_folder
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto
from segmill.engine.sources.source import Skipped

LESSER = "a copy of it has labels that it lacks"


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
    for entry in _empty_copies(dataset.folder, photos):
        entry.fault = Skipped(entry.photo.name, LESSER)


def _empty_copies(folder: Path, photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
    """Only these are doubted for their looks. Two labelled photos may differ in nothing but a tiny defect."""
    empty = [entry for entry in photos if not entry.objects]
    labelled = [entry.file for entry in photos if entry.objects]
    if not (empty and labelled):
        return []
    found = originals(likenesses(folder, [entry.file for entry in empty]), likenesses(folder, labelled))
    return [entry for entry, place in zip(empty, found, strict=True) if place is not None]


def refuse_one_number_for_all(path: Path, dataset: LabelledDataset) -> None:
    """Where each class's folder was labelled on its own, every object has the first class's number."""
    photos = [entry for entry in dataset.photos if entry.objects and not entry.fault]
    used = {item.category_id for entry in photos for item in entry.objects}
    if len(used) != 1:
        return
    folders = {spelling(part) for entry in photos for part in entry.file.split("/")[:-1] if not split_of_folder(part)}
    filed = [category for category in dataset.categories if spelling(category.name) in folders]
    labelled = [category.name for category in dataset.categories if category.id in used]
    if labelled and len(filed) > 1:
        raise SegmillError(
            f"{path} has folders of {filed[0].name!r} and of {filed[1].name!r}, but by its labels every object is "
            f"{labelled[0]!r}. Give each class its own number, or make a dataset of each folder."
        )

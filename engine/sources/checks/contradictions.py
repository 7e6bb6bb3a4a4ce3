"""Where a dataset's labels disagree with each other, or with how its photos are filed."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from segmill.engine.categories import spelling
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.likeness import likenesses, originals
from segmill.engine.sources.finding.splits import split_of_folder
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, places
from segmill.engine.sources.source import Skipped

LESSER = "a copy of it has labels that it lacks"
SAME_PLACE = 0.02  # of a photo's side, by which two boxes of one object may differ
FAR_OVER = 0.05  # of a photo's side
MOST_OVER = 0.3  # of the boxes. Sets that box what is out of sight have fewer
FEW_BOXES = 10

_NUMBERED = re.compile(r"(.*[^\d _#-])[ _#-]?(\d{1,3})")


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


def refuse_overhanging(path: Path, dataset: LabelledDataset) -> None:
    """Boxes that are corners, or that were drawn on larger photos, give themselves away at the edges."""
    usable = (entry for entry in dataset.photos if not entry.fault)
    boxes = [(item.box, entry.photo) for entry in usable for item in entry.objects if item.box and not item.corners]
    over = sum(max((x + w) / photo.width, (y + h) / photo.height) > 1 + FAR_OVER for (x, y, w, h), photo in boxes)
    if len(boxes) >= FEW_BOXES and over > MOST_OVER * len(boxes):
        raise SegmillError(
            f"In {path}, {over:,} of {len(boxes):,} boxes reach far outside their photos, so all may be written in "
            "another way than the format's, or for photos of another size. Mend them, or clip them if they are right."
        )


def refuse_placeless(path: Path, dataset: LabelledDataset) -> None:
    """Where most boxes have no width or no height, they are written in another way, and so are the rest."""
    objects = [item for entry in dataset.photos if not (entry.fault or entry.panoptic_png) for item in entry.objects]
    placeless = sum(item.shape == "nothing" for item in objects)
    if placeless >= FEW_BOXES and 2 * placeless > len(objects):
        raise SegmillError(
            f"In {path}, {placeless:,} of {len(objects):,} objects have neither a mask nor a usable box. A box is "
            "four numbers, with a width and a height above 0: see that its ends are not swapped."
        )


def refuse_numbered_names(path: Path, dataset: LabelledDataset) -> None:
    """`apple-1` and `apple-2` count a photo's apples if every photo has them once each, and from the first on."""
    if dataset.given_ids:
        return
    numbered = {one.id: found for one in dataset.categories if (found := _NUMBERED.fullmatch(one.name))}
    runs = defaultdict[str, list[list[int]]](list)  # for each name, its numbers in each photo
    for entry in dataset.photos if numbered else ():
        own = defaultdict[str, list[int]](list)
        for item in entry.objects:
            if item.category_id in numbered:
                name, number = numbered[item.category_id].groups()
                own[name].append(int(number))
        for name, numbers in own.items():
            runs[name].append(sorted(numbers))
    for name, photos in runs.items():
        first = min(numbers[0] for numbers in photos)
        counting = all(numbers == list(range(first, first + len(numbers))) for numbers in photos)
        if counting and first <= 1 and len(set(map(len, photos))) > 1:
            raise SegmillError(
                f"In {path}, the numbers after {name!r} seem to count each photo's objects, and each would become a "
                f"class. Call them all {name!r} or, if they are classes, list them in a classes.txt."
            )

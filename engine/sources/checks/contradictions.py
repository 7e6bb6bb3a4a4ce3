"""Where a dataset's labels disagree with each other, or with how its photos are filed."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from segmill.engine.categories import spelling
from segmill.engine.errors import SegmillError
from segmill.engine.sources.finding.pairing import stem_of
from segmill.engine.sources.finding.splits import split_of_folder
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto, places
from segmill.engine.sources.masks import in_shares
from segmill.engine.sources.source import Skipped

FAR_OVER = 0.05  # of a photo's side
MOST_OVER = 0.3  # of the boxes. Sets that box what is out of sight have fewer
FEW_BOXES = 10
MOST_PHOTOS = 500  # that are looked at
CORNER = 0.51  # of a photo's side

_NUMBERED = re.compile(r"(.{2,}[^\d _#-])[ _#-]?(\d{1,3})")  # not `L1`


def refuse_misfiled(path: Path, dataset: LabelledDataset) -> None:
    """Photos that are filed or named by class tell whether the labels' numbers go by the dataset's list."""
    ids: dict[str, int | None] = {spelling(category.name): category.id for category in dataset.categories}
    names: dict[int | None, str] = {category.id: category.name for category in dataset.categories}
    labelled = defaultdict[int | None, Counter[int | None]](Counter)  # by the class that their photos are filed under
    for entry in dataset.photos:
        *folders, stem = stem_of(entry.file).split("/")
        words = [stem.rstrip("0123456789 _-()"), *(folder for folder in folders if not split_of_folder(folder))]
        for number in {ids[word] for word in map(spelling, words) if word in ids} if not entry.fault else ():
            labelled[number].update(item.category_id for item in entry.objects)
    one_for_all = len(set[int | None]().union(*labelled.values())) == 1
    for number, counts in labelled.items() if len(labelled) > 1 else ():
        for other, _ in counts.most_common(1):
            # One class's photos may be close-ups of another. A wrong order leaves that one's photos wrong too.
            if number not in counts and other in labelled and (one_for_all or other not in labelled[other]):
                raise SegmillError(
                    f"{path} has photos filed under {names[number]!r}, but by its labels they show {names[other]!r} "
                    "instead. Give each class its own number, in the order of the list of classes."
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


def refuse_cornered(path: Path, dataset: LabelledDataset) -> None:
    """Labels in per cent, or for smaller photos, crowd into the top left corner of every photo."""
    photos = [entry for entry in dataset.photos if entry.objects and not entry.fault]
    some = photos[:: 1 + len(photos) // MOST_PHOTOS]
    boxes = np.array([box for entry in some for _, box in places(entry) if box.any()]).reshape(-1, 4)
    if len(some) < FEW_BOXES or len(np.unique(boxes, axis=0)) < 3 * FEW_BOXES:
        return
    if (boxes[:, :2].min(0) < FAR_OVER).all() and (boxes[:, :2] + boxes[:, 2:]).max() <= CORNER:
        raise SegmillError(
            f"In {path}, every object lies in the top left quarter of its photo, so the labels seem to be in per cent, "
            "or for smaller photos. Write them in the photos' own pixels."
        )


def doubt_boxes(entry: LabelledPhoto) -> None:
    """In a merged set, only some photos' boxes may be in another unit or frame."""
    for item in () if entry.fault else entry.objects:
        x, y, w, h = item.box or (0, 0, 2, 2)
        if item.shape == "box" and in_shares(item.box):
            entry.fault = Skipped(entry.photo.name, "it has a box that is not in pixels")
        elif not (-w < x < entry.photo.width and -h < y < entry.photo.height):
            entry.fault = Skipped(entry.photo.name, "it has a box that lies outside it")

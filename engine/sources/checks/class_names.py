"""Where a dataset's photos show that its class names don't mean what they would be read as."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from segmill.engine.categories import spelling
from segmill.engine.errors import SegmillError
from segmill.engine.sources.finding.pairing import stem_of
from segmill.engine.sources.finding.splits import split_of_folder
from segmill.engine.sources.labelled import LabelledDataset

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

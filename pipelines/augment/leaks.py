"""What is added to a dataset must not bring its own photos in by another way, nor its classes with no label."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pycocotools import mask as coco

from segmill.engine.bank.origins import looked_for
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category, Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable, walk
from segmill.engine.io.images import SUFFIXES
from segmill.engine.io.likeness import likenesses
from segmill.engine.language.parts import Parts
from segmill.engine.sources.finding.splits import in_held_out_folder
from segmill.engine.sources.labelled import LabelledDataset
from segmill.pipelines.compose.bare_backgrounds import require_no_class, shown_in
from segmill.pipelines.compose.leaks import copies_among, require_none_held_out

PHOTOS_READ = 2000
WITHIN = 0.9  # of a box
OFTEN = 0.45  # of a class's objects
FEW = 3


def check_backgrounds(dataset: LabelledDataset, folder: Path) -> None:
    if not folder.is_dir():
        raise SegmillError(f"`backgrounds`: there is no folder {folder}.")
    names = list(walk(folder, SUFFIXES))
    if not names:
        raise SegmillError(f"`backgrounds`: {folder} holds no images.")
    # A training photo that is known to be empty loses nothing as a background.
    own = (entry for entry in dataset.photos if entry.objects or entry.fault or entry.split != "train")
    for name, entry in copies_among(list(zip(names, likenesses(folder, names), strict=True)), dataset, own):
        raise SegmillError(
            f"`backgrounds`: {printable(str(folder / name))} is the dataset's {entry.split} photo "
            f"{entry.photo.name}. Give only other photos, with none of the classes in them."
        )
    held_out = filter(in_held_out_folder, dataset.unlabelled)
    tests = {(dataset.root / name).resolve() for name in held_out}
    for name in names if tests else ():
        if (folder / name).resolve() in tests:
            raise SegmillError(f"`backgrounds`: {printable(str(folder / name))} is held out. Give other photos.")
    require_no_class(dataset.categories, folder)
    shown = dict(shown_in(dataset.categories, folder, names))
    if 2 * len(shown) > len(names):  # fewer are left out when the job opens
        file, name = min(shown.items())
        raise SegmillError(
            f"`backgrounds`: by its labels or its path, {printable(str(folder / file))} shows {name!r}, which "
            "would go unlabelled. Give only photos with none of the classes in them."
        )


def check_cutouts(dataset: LabelledDataset, banks: Sequence[str | Path]) -> None:
    """Of these, only the dataset's classes are pasted."""
    classes = Names(dataset.categories)
    for bank in map(Bank, banks):
        _require_no_parts(dataset, bank, [one for one in _filled(bank) if classes.find(one.name)], "cutouts")
        require_none_held_out(dataset, bank, "`cutouts`")


def check_distractors(dataset: LabelledDataset, path: str | Path) -> None:
    bank = Bank(path)
    _require_no_parts(dataset, bank, _filled(bank), "distractors")
    require_none_held_out(dataset, bank, "`distractors`")


def _filled(bank: Bank) -> list[Category]:
    return [category for category, segments in zip(bank.categories, bank.header.counts, strict=True) if segments]


def _require_no_parts(dataset: LabelledDataset, bank: Bank, pasted: Sequence[Category], argument: str) -> None:
    """A car shows wheels. Only a bank that was cut from photos with that class knows which of its cars do."""
    parts = Parts(dataset.categories)
    classes = Names(dataset.categories)
    known = looked_for(bank)
    enclosed = _usually_enclosed(dataset)
    used = {item.category_id for entry in dataset.training for item in entry.objects}
    for category in pasted:
        shown = parts.of(category) & used
        if own := classes.find(category.name):
            shown |= enclosed.get(own.id, set())
        for part in dataset.categories:
            if part.id in shown and not known.find(part.name):
                raise SegmillError(
                    f"`{argument}`: a {category.name!r} of {bank.folder} shows the dataset's {part.name!r}, which "
                    "would go unlabelled. Give a bank without that category."
                )


def _usually_enclosed(dataset: LabelledDataset) -> dict[int, set[int]]:
    """For each class, the others that its boxes often hold in the dataset's own photos, as a person's hold helmets."""
    totals = Counter[int]()
    holding = Counter[tuple[int, int]]()
    for entry in dataset.training[:: 1 + len(dataset.training) // PHOTOS_READ]:
        items = [item for item in entry.objects if item.box and item.category_id is not None]
        classes = np.array([item.category_id for item in items])
        totals.update(classes.tolist())
        if len(set(classes)) < 2:
            continue
        boxes = np.array([item.box for item in items], float)
        areas = boxes[:, 2] * boxes[:, 3]
        within = coco.iou(boxes, boxes, [True] * len(boxes)) >= WITHIN  # each row's box, in each column's
        inner, outer = np.nonzero(within & (2 * areas[:, None] < areas) & (classes[:, None] != classes))
        holding.update((int(classes[at]), part) for at, part in set(zip(outer, classes[inner].tolist(), strict=True)))
    enclosed = defaultdict[int, set[int]](set)
    for (whole, part), count in holding.items():
        if count >= max(FEW, OFTEN * totals[whole]):
            enclosed[whole].add(part)
    return enclosed

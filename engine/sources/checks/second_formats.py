"""A converted dataset often keeps its first labels. Where those name other classes, the conversion mixed them up."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pycocotools import mask as coco

from segmill.engine.categories import spelling
from segmill.engine.errors import SegmillError
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.tree import Tree
from segmill.engine.sources.labelled import LabelledDataset

SAMPLED = 100  # photos
SAME_OBJECT = 0.9  # the IoU of two boxes
FEW = 2  # objects, which may have been corrected in one format only


def sampled_tree(tree: Tree, dataset: LabelledDataset) -> Tree:
    """With only some of the photos and their own files, so that another format's labels are quick to read."""
    keys = [bare(entry.file) for entry in dataset.photos if entry.file]
    rest = set(keys) - set(keys[:: 1 + len(keys) // SAMPLED])
    return replace(tree, names=[name for name in tree.names if bare(name) not in rest])


def require_one_order(path: Path, dataset: LabelledDataset, other: LabelledDataset, formats: tuple[str, str]) -> None:
    """A class may have been renamed, or merged into another. But one that is still listed must have kept its name."""
    pairs = Counter(_classes(dataset, other))
    ours = {spelling(category.name) for category in dataset.categories}
    lost = ours - {theirs for own, theirs in pairs if own == theirs}
    moved = Counter({(own, theirs): count for (own, theirs), count in pairs.items() if theirs in lost})
    for (own, theirs), count in moved.most_common(1):
        if count >= FEW:
            raise SegmillError(
                f"In {path}, objects that are {own!r} in {formats[0]} are {theirs!r} in {formats[1]}, so one of the "
                "two seems to number the classes in another order. Mend it, or move its files away."
            )


def _classes(dataset: LabelledDataset, other: LabelledDataset) -> Iterator[tuple[str, str]]:
    """Each object's class in the one and in the other."""
    ours, theirs = ({one.id: spelling(one.name) for one in own.categories} for own in (dataset, other))
    twins = {entry.file: entry for entry in other.photos if entry.file and not entry.fault}
    for entry in [entry for entry in dataset.photos if entry.file in twins and not entry.fault][:SAMPLED]:
        first = [(item.box, ours[item.category_id]) for item in entry.objects if item.box and item.category_id in ours]
        others = twins[entry.file].objects
        second = [(item.box, theirs[item.category_id]) for item in others if item.box and item.category_id in theirs]
        if first and second:
            boxes = (np.array([box for box, _ in own], float) for own in (first, second))
            for row, column in np.argwhere(np.asarray(coco.iou(*boxes, [0] * len(second))) >= SAME_OBJECT).tolist():
                yield first[row][1], second[column][1]

"""gIoU and cIoU, with no-target expressions scored as in gRefCOCO."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pycocotools import mask as coco


class MaskScores(NamedTuple):
    """A figure is None where there is nothing to take it over."""

    expressions: int
    missing: int
    giou: float | None  # the mean of the IoUs
    ciou: float | None  # summed intersection over summed union
    no_target_accuracy: float | None  # the share of no-target expressions given an empty mask
    target_accuracy: float | None  # the share of the others given a mask that is not empty


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass
class Overlaps:
    expressions: int = 0
    missing: int = 0
    iou: float = 0
    intersection: int = 0
    union: int = 0
    no_target: int = 0
    rightly_empty: int = 0
    rightly_filled: int = 0

    def add(self, truth: int, predicted: int | None, shared: int) -> None:
        """Count an expression by its areas. `predicted` is None where there is no prediction, which is always wrong."""
        union = truth + (predicted or 0) - shared
        self.expressions += 1
        self.intersection += shared
        self.union += union
        if union:
            self.iou += shared / union
        if predicted is None:
            self.missing += 1
        if truth == 0:
            self.no_target += 1
            if predicted == 0:
                self.rightly_empty += 1
                self.iou += 1
        elif predicted:
            self.rightly_filled += 1

    def scores(self) -> MaskScores:
        return MaskScores(
            expressions=self.expressions,
            missing=self.missing,
            giou=ratio(self.iou, self.expressions),
            ciou=ratio(self.intersection, self.union),
            no_target_accuracy=ratio(self.rightly_empty, self.no_target),
            target_accuracy=ratio(self.rightly_filled, self.expressions - self.no_target),
        )


def areas(truth: Any, predicted: Any | None) -> tuple[int, int | None, int]:
    """The arguments of `Overlaps.add`, from two masks in pycocotools' RLE."""
    if predicted is None:
        return int(coco.area(truth)), None, 0
    shared = coco.merge([truth, predicted], intersect=True)
    return int(coco.area(truth)), int(coco.area(predicted)), int(coco.area(shared))

"""SOS's intra-class metrics: how much surer a detector is of the right object than of others of its category."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from pycocotools import mask as coco

from segmill.engine.metrics.overlap import ratio
from segmill.engine.sample import Expression, Sample, SceneObject
from segmill.engine.settings import Share

MATCH = 0.5  # the IoU from which a box is an object's
WORST = -1.0

_Length = Annotated[float, msgspec.Meta(ge=0)]


class Box(msgspec.Struct, gc=False):
    bbox: tuple[float, float, _Length, _Length]  # x, y, w, h in pixels
    score: Share


class GapScores(NamedTuple):
    expressions: int
    missing: int
    average_gap: float | None
    positive_gap_ratio: float | None


def candidates(sample: Sample, expression: Expression) -> list[SceneObject]:
    """The one target, then its distractors. Empty if the expression has no distractor, or not exactly one target."""
    single = [item for item in sample.objects if not item.iscrowd]
    target = next((item for item in single if [item.id] == expression.targets), None)
    others = [item for item in single if target and item is not target and item.category_id == target.category_id]
    return [target, *others] if target and others else []


def gap(objects: Sequence[SceneObject], boxes: Sequence[Box]) -> float:
    """The first object's confidence less the best of the others'. An object that no box matches has confidence 0."""
    confidence = np.zeros(len(objects))
    if boxes:
        given, true = (np.array([one.bbox for one in listed], np.float64) for listed in (boxes, objects))
        ious = coco.iou(given, true, [0] * len(objects))
        # Objects' boxes may overlap, so a box counts only for the one that it fits best.
        matched = ious.max(1) >= MATCH
        np.maximum.at(confidence, ious.argmax(1)[matched], np.array([box.score for box in boxes])[matched])
    return float(confidence[0] - confidence[1:].max())


def gap_scores(gaps: Sequence[float | None]) -> GapScores:
    """None stands for a missing prediction, which gets the worst gap."""
    values = [WORST if value is None else value for value in gaps]
    positive = sum(value > 0 for value in values)
    return GapScores(len(gaps), gaps.count(None), ratio(sum(values), len(gaps)), ratio(positive, len(gaps)))

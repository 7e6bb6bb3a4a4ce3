"""How far a class's objects lean in a user's photos, and so how far its segments may be turned."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from segmill.engine.io.images import UnusableError
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.labelled import LabelledObject
from segmill.engine.sources.masks import rasterise, read_segmentation
from segmill.kernels.arrays import Host

ELONGATED = 1.2  # a shape that is less than this many times as long as it is wide has no axis
FEWEST_AXES = 4
ANY_WAY_AXES = 12  # it takes this many to be sure that a class has no usual way up
ANY_WAY_SPREAD = 40.0  # degrees. Axes that point every way have a spread of 52
ANY_WAY_DIAGONAL = 0.3  # of the axes. Upright things that are now wide and now tall have none
ANY_WAY = 90.0
LEANING_AXES = 8
MOST_LEAN = 30.0  # degrees, of a class that is always askew
SLACK = 5.0  # degrees beyond what the photos show


def learnt_angle(objects: Sequence[tuple[Photo, LabelledObject]], boxes: Host, usual: float) -> float:
    """In degrees. It is above the `usual` limit only for a class that is seen to lie any way round."""
    axes = np.array([axis for photo, item in objects if (axis := _axis(photo, item)) is not None])
    if len(axes) < max(FEWEST_AXES, len(objects) / 2):
        return min(usual, _allowed_by_boxes(boxes))
    # An axis is the same after half a turn, so its angle is doubled to find the mean.
    doubled = np.exp(2j * axes)
    spread = math.degrees(np.sqrt(np.mean(np.angle(doubled * doubled.sum().conjugate()) ** 2)) / 2)
    diagonal = np.mean(np.cos(4 * axes) < 0)
    if len(axes) >= ANY_WAY_AXES and spread >= ANY_WAY_SPREAD and diagonal >= ANY_WAY_DIAGONAL:
        return ANY_WAY
    leans = np.degrees(abs(np.angle(doubled**2)) / 4)  # from upright or level
    if len(axes) >= LEANING_AXES and leans.min() > SLACK and leans.max() < MOST_LEAN:
        return float(round(leans.min() / 3))  # its lean may be what tells it from another class
    return min(usual, round(2 * spread + SLACK))


def _allowed_by_boxes(boxes: Host) -> float:
    """Only an upright object has a tall, narrow box: it leans less than the box's diagonal. So with wide ones."""
    diagonals = np.degrees(np.arctan2(boxes[:, 2], boxes[:, 3]))
    most = min(np.quantile(diagonals, 0.9), np.quantile(90 - diagonals, 0.9))
    return float(max(SLACK, round(2 * most / 3)))


def _axis(photo: Photo, item: LabelledObject) -> float | None:
    """The angle of a mask's or an oriented box's long axis, if it has one."""
    try:
        moments = _moments(photo, item)
    except UnusableError:
        return None
    total = moments["mu20"] + moments["mu02"]
    lean = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    if total + abs(lean) <= ELONGATED**2 * (total - abs(lean)):
        return None
    return math.atan2(lean.imag, lean.real) / 2


def _moments(photo: Photo, item: LabelledObject) -> dict[str, float]:
    if item.corners:
        return cv2.moments(np.array(item.corners, np.float32).reshape(-1, 2))
    shape = read_segmentation(item.segmentation, photo.width, photo.height)
    if isinstance(shape, list) and len(shape) == 1:
        return cv2.moments(np.array(shape[0], np.float32).reshape(-1, 2))
    return cv2.moments(np.ascontiguousarray(rasterise(shape, photo.width, photo.height)), binaryImage=True)

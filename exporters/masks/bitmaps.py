"""Objects' masks as pixels. Only what is inside an object's box is touched."""

from collections.abc import Sequence

import numpy as np

from segmill.engine.errors import SegmillError
from segmill.engine.sample import SceneObject
from segmill.exporters.masks.runs import runs_of
from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled
from segmill.kernels.cpu.streaming import zeros


@compiled
def _fill(runs: Host, box: tuple[int, int, int, int], out: Host) -> None:
    """`out` is zero, and has the box's size.

    Writing down columns is slow. So only the runs' ends are marked, and each row then takes over the one above.
    """
    x, y, w, h = box
    for r in range(len(runs)):
        start = max(runs[r, 1], y)
        stop = min(runs[r, 2], y + h)
        if x <= runs[r, 0] < x + w and start < stop:
            out[start - y, runs[r, 0] - x] ^= 1
            if stop < y + h:
                out[stop - y, runs[r, 0] - x] ^= 1
    for row in range(1, h):
        above = out[row - 1]
        own = out[row]
        for i in range(len(own)):
            own[i] ^= above[i]


def _box_within(item: SceneObject, height: int, width: int) -> tuple[int, int, int, int]:
    """A stored box is not trusted: compiled code checks no bounds."""
    x, y, w, h = item.bbox
    if min(x, y, w, h) < 0 or x + w > width or y + h > height:
        raise SegmillError(f"the box of object {item.id} reaches outside the image")
    return x, y, w, h


def boxed_mask(item: SceneObject) -> Host:
    """[h,w] uint8 of 0 and 1: the mask inside `item.bbox`."""
    x, y, w, h = _box_within(item, *item.segmentation.size)
    mask = np.zeros((h, w), np.uint8)
    _fill(runs_of(item.segmentation), (x, y, w, h), mask)
    return mask


def full_masks(objects: Sequence[SceneObject], height: int, width: int) -> Host:
    """[N,height,width] uint8 of 0 and 1."""
    masks = zeros((len(objects), height, width))
    for mask, item in zip(masks, objects, strict=True):
        x, y, w, h = _box_within(item, height, width)
        mask[y : y + h, x : x + w] = boxed_mask(item)
    return masks

"""A labelled photo with its objects painted out, as a background that has room for others."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from segmill.engine.backgrounds.whole_hosts import fitted
from segmill.engine.io.images import UnusableError, read_annotated, read_ids
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.id_masks import VOID
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import rasterise, read_segmentation
from segmill.kernels.arrays import Host

MARGIN = 0.06  # of a box's longer side, on every side: boxes are drawn tight, and objects cast shadows
LEAST_MARGIN = 3  # pixels
MOST_CLEARED = 0.6  # of a photo; the rest must fill it


def cleared(dataset: LabelledDataset, entry: LabelledPhoto) -> Host:
    """[H,W,3] RGB. Whole boxes go, even where there are masks, so that no outline is left to learn from."""
    photo = entry.photo
    marked = entry.objects + entry.ignored
    if not all(item.box for item in marked):
        raise UnusableError("an object has no box")
    size = fitted(photo.width, photo.height)
    holes = np.zeros(size[::-1], bool)
    for box in (box for item in marked for box in _boxes(item, photo)):
        x, y, w, h = np.multiply(box, size[0] / photo.width).tolist()
        margin = max(LEAST_MARGIN, MARGIN * max(w, h))
        holes[_span(y, h, margin), _span(x, w, margin)] = True
    for name in entry.masks:
        holes |= _void(dataset.root / name, size)
    if holes.mean() > MOST_CLEARED:
        raise UnusableError("its objects fill it")
    rgba = read_annotated(dataset.folder / entry.file, photo.width, photo.height, shown_upright=entry.shown_upright)
    alpha = rgba[..., 3:].astype(np.uint16)
    over_white = (255 - ((255 - rgba[..., :3]) * alpha + 127) // 255).astype(np.uint8)
    return _filled(cv2.resize(over_white, size, interpolation=cv2.INTER_AREA), holes)


def _boxes(item: LabelledObject, photo: Photo) -> list[Sequence[float]]:
    """Its own and its mask's, since one of them may have been edited without the other."""
    boxes: list[Sequence[float]] = [item.box] if item.box else []
    with suppress(UnusableError):
        mask = rasterise(read_segmentation(item.segmentation, photo.width, photo.height), photo.width, photo.height)
        y, x, h, w = cv2.boundingRect(mask.T)
        boxes += [(x, y, w, h)] if w else []
    return boxes


def _span(start: float, length: float, margin: float) -> slice:
    return slice(max(0, math.floor(start - margin)), max(0, math.ceil(start + length + margin)))


def _void(path: Path, size: tuple[int, int]) -> Host:
    """What a PNG mask leaves unlabelled may be an object."""
    void = np.isin(read_ids(path)[0], VOID).astype(np.uint8)
    return np.asarray(cv2.resize(void, size, interpolation=cv2.INTER_NEAREST) > 0)


def _filled(image: Host, holes: Host) -> Host:
    """Each hole mirrors what is around it, from its edge inwards. Nothing that was in a hole is ever copied."""
    height, width = holes.shape
    while holes.any():
        _, labels = cv2.distanceTransformWithLabels(
            holes.astype(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        known = np.flatnonzero(~holes)  # in the order of their labels
        ys, xs = np.nonzero(holes)
        edge_ys, edge_xs = np.divmod(known[labels[ys, xs].astype(np.int64) - 1], width)
        # The edge's own pixel is mirrored too, so every pass fills something.
        from_ys = 2 * edge_ys - ys + np.sign(ys - edge_ys)
        from_xs = 2 * edge_xs - xs + np.sign(xs - edge_xs)
        usable = (from_ys >= 0) & (from_ys < height) & (from_xs >= 0) & (from_xs < width)
        usable[usable] = ~holes[from_ys[usable], from_xs[usable]]
        image[ys[usable], xs[usable]] = image[from_ys[usable], from_xs[usable]]
        holes[ys[usable], xs[usable]] = False
    return image

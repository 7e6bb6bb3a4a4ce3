"""Stray pixels on a cut-out's page, which would stretch its box."""

import math

import cv2
import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

FAINT = 4  # matting tools leave alpha below this all over the frame; it doesn't widen the crop
VISIBLE = 32  # a gauzy wing joins its tip to the body, and haze doesn't
TINY_SHARE = 0.001  # of the mask
TINY_PIXELS = 4  # a piece this small is tiny beside any object
FAR = 10  # times the root of the piece's own area
CRUMB_SHARE = 0.01  # a piece up to this large is dirt too, if it is further from the object than that is long
HAIRLINE = 2  # pixels from the page's edge
MOST = 0.05  # of the mask. More than this in tiny pieces is what the object is made of, as with a spray


def without_dirt(rgba: Host) -> Host:
    """The cut-out, less hairlines along its page, and the pieces that are both tiny beside it and far from it."""
    whole = np.ascontiguousarray(rgba[..., 3])
    alpha = _without_hairlines(whole)
    area = int(np.count_nonzero(alpha >= OWNING_ALPHA))
    tiny = max(TINY_PIXELS, TINY_SHARE * area)
    clean = _sweep(alpha, VISIBLE, tiny)
    clean = _sweep(clean, FAINT, tiny)
    clean = _sweep(clean, VISIBLE, CRUMB_SHARE * area, very_far=True)
    # A stray pixel in a smudge only leaves the mask.
    if (solid := _sweep(clean, OWNING_ALPHA, TINY_PIXELS)) is not clean:
        clean = np.maximum(solid, np.minimum(clean, OWNING_ALPHA - 1))
    if np.count_nonzero(clean >= OWNING_ALPHA) < (1 - MOST) * area:
        clean = alpha
    return rgba if clean is whole else np.dstack([rgba[..., :3], clean])


def _without_hairlines(alpha: Host) -> Host:
    """Cropping and removing a background often leave a line along the page's edge, apart from the object."""
    mask = (alpha >= VISIBLE).view(np.uint8)
    inner = np.s_[HAIRLINE:-HAIRLINE, HAIRLINE:-HAIRLINE]
    if not 0 < np.count_nonzero(mask[inner]) < np.count_nonzero(mask):
        return alpha
    count, labels = cv2.connectedComponents(mask)
    pieces = np.asarray(labels, np.int32)
    kept = np.arange(count) == 0
    kept[pieces[inner]] = True
    # What is shorter than this is a dot or a tip, in a cut-out that was trimmed to it.
    kept |= np.bincount(pieces.ravel()) < min(alpha.shape) / 2
    return alpha if kept.all() else np.asarray(alpha * kept[pieces])


def _sweep(alpha: Host, level: int, tiny: float, *, very_far: bool = False) -> Host:
    """Each tiny piece is grown by its reach. It stays if it then joins a larger one, be that through other pieces."""
    mask = (alpha >= level).view(np.uint8)
    if cv2.connectedComponents(mask)[0] <= 2:
        return alpha
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask)
    large = np.append(False, statistics[1:, cv2.CC_STAT_AREA] > tiny)
    if large[1:].all():
        return alpha
    least_reach = statistics[large, cv2.CC_STAT_WIDTH : cv2.CC_STAT_HEIGHT + 1].max(initial=0) if very_far else 0
    for x, y, width, height, area in statistics[1:][~large[1:]].tolist():
        reach = round(max(least_reach, FAR * math.sqrt(area)))
        mask[max(0, y - reach) : y + height + reach, max(0, x - reach) : x + width + reach] = 1
    count, labels = cv2.connectedComponents(mask)
    groups = np.asarray(labels, np.int32)
    kept = np.arange(count) == 0
    kept[groups[large[np.asarray(pieces, np.int32)]]] = True
    return alpha if kept.all() else np.asarray(alpha * kept[groups])

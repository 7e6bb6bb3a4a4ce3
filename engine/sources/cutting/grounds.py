"""A mask that is really the ground that the object lies on: a page, a sheet of paper or a coloured disc."""

import cv2
import numpy as np

from segmill.engine.categories import Category
from segmill.engine.io.images import UnusableError
from segmill.engine.language.inflection import stems
from segmill.engine.sources.cutting import backdrop
from segmill.engine.sources.cutting.borders import is_pictured
from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

PAGE = "a picture on a plain page, which may be the object or only its photo (a 1-pixel margin keeps it whole)"
FLAT = 12  # levels: the spread of colour in a printed symbol
FILLED = 1  # and in a painted ground
SIDE = 160  # pixels, at which a mask is looked at
CONVEX = 0.975  # of its hull
SHEET = 0.97  # of the least rectangle round a mask, at any angle
INSET = 0.04  # of the mask's longer side: its blurred edge, or a frame
PLAIN_RIM = 0.95  # of the band within that
DARKEST = 0.97, 0.7  # of the ground's brightness: in even light, and in a shadow
TINT = 10  # levels, by which the ground may differ from a shade of its colour
MOST_PICTURED = 0.7
MOST_SPANNED = 0.85  # of a page's width and height
ALONE = 0.998  # of all that is on a page, in its largest piece
LEAST_PICTURED = 0.05  # of a page. A smaller thing on it is a logo
# The same two for a thing that is not flat, and lies within this much of a page's sides from its middle.
CENTRAL = 0.25
MOSTLY_ALONE = 0.97
LEAST_PHOTOGRAPHED = 0.015
SQUARE = backdrop.SQUARE

_WITH_A_MIDDLE = "badge ball button cap clock coaster coin dish egg emblem eye icon lid logo phone plate token wheel"


def refuse_ground(rgba: Host, kind: Category) -> None:
    """A convex shape that is plain all round, and shows one thing in the middle, may be that thing's backdrop."""
    x, y, width, height = cv2.boundingRect((rgba[..., 3] >= OWNING_ALPHA).view(np.uint8))
    if min(width, height) < backdrop.LEAST_SIDE:
        return
    scale = min(1, SIDE / max(width, height))
    size = max(1, round(scale * width)), max(1, round(scale * height))
    small = cv2.resize(rgba[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA)
    mask = small[..., 3] >= OWNING_ALPHA
    points = cv2.findNonZero(mask.view(np.uint8))
    if points is None:
        return
    hull = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), cv2.convexHull(points), (1,))
    if mask.sum() < CONVEX * hull.sum():
        return
    rectangular = cv2.contourArea(cv2.convexHull(points)) >= SHEET * np.prod(cv2.minAreaRect(points)[1])
    if not rectangular and (is_pictured(kind) or stems(kind.name) & stems(_WITH_A_MIDDLE)):
        return
    four_cornered = len(cv2.approxPolyDP(cv2.convexHull(points), 0.03 * max(size), closed=True)) == 4
    rgb = small[..., :3]
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1] / (INSET * max(size))
    for darkest in DARKEST:
        pictured = _pictured(rgb, depth, darkest)
        if pictured.sum() > MOST_PICTURED * mask.sum() or is_print(rgb, pictured, depth > 1):
            continue
        # Many round things have a plain rim. Only an editor's fill has no shading at all.
        filled = spread(rgb[(depth > 1) & (depth <= 2)]) <= FILLED
        if rectangular or ((four_cornered or filled) and not _is_flat(rgb, pictured)):
            raise UnusableError(PAGE)


def _pictured(rgb: Host, depth: Host, darkest: float) -> Host:
    """[H,W] bool: what differs from the ground, with its holes filled. Nothing, if the rim is not plain."""
    rim = (depth > 1) & (depth <= 2)
    if not rim.any():
        return rim
    y, x = np.indices(depth.shape)
    terms = np.dstack([np.ones(depth.shape), x, y])
    ground = terms @ np.linalg.lstsq(terms[rim], rgb[rim].astype(float))[0]
    light = (rgb * ground).sum(2) / ((ground**2).sum(2) + 1)
    differs = abs(rgb - light.clip(darkest, 1.03)[..., None] * ground).max(2) > TINT
    if 1 - differs[rim].mean() < PLAIN_RIM:
        return np.zeros_like(rim)
    closed = cv2.morphologyEx((differs & (depth > 1)).view(np.uint8), cv2.MORPH_CLOSE, SQUARE)
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(closed, outlines, -1, (1,), cv2.FILLED) > 0)


def is_print(rgb: Host, pictured: Host, page: Host) -> bool:
    """Cards, signs and phones are plain all round too. Their print is in pieces, small, all over them, or flat."""
    sizes = cv2.connectedComponentsWithStats(pictured.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    if not len(sizes):
        return True
    own, whole = (np.reshape(cv2.boundingRect(one.view(np.uint8)), (2, 2)) for one in (pictured, page))
    if (own[1] / whole[1]).min() > MOST_SPANNED and sizes.sum() > MOST_PICTURED * own[1].prod():
        return True
    flat = _is_flat(rgb, pictured)
    central = (abs((own - whole).T @ (1, 0.5)) < CENTRAL * whole[1]).all()
    alone, least = (MOSTLY_ALONE, LEAST_PHOTOGRAPHED) if central and not flat else (ALONE, LEAST_PICTURED)
    if sizes.max() < max(alone * sizes.sum(), least * page.sum()):
        return True
    return bool(flat and np.median(rgb[page & ~pictured], 0).min() < backdrop.WHITE)


def _is_flat(rgb: Host, pictured: Host) -> bool:
    """Within its blurred edge."""
    return spread(rgb[cv2.erode(pictured.view(np.uint8), SQUARE, iterations=2) > 0]) < FLAT


def spread(colours: Host) -> float:
    """Of [N,3]."""
    return float(np.quantile(abs(colours - np.median(colours, 0)).max(1), 0.75)) if len(colours) else 0

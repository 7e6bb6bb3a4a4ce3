"""Finds the object on a plain backdrop, with no model.

The backdrop is a smooth surface of colour, fitted to the frame. It is flooded from there, shadows and all, up to the
first edge. That is done twice, heeding faint edges and ignoring them: if the masks differ, the outline is in doubt.
"""

import cv2
import numpy as np

from segmill.engine.io.images import UnusableError
from segmill.kernels.arrays import Host

NAME = "plain backdrop"
BUSY = "no transparency or plain backdrop (try --matte sam)"
TINY = "no transparency, and too small to cut out"
BLANK = "no transparency, and nothing on its backdrop"
BARRED = "no transparency, and a whole picture between bars"
FAINT = "an outline too faint against its backdrop"
HOLLOW = "a patch that may be a hole or part of the object"

# Lengths are in pixels at the working size, and colours in levels of 255.
SIDE = 800  # larger photos are worked on at this size
LEAST_SIDE = 24
GRID = 64  # samples along a side, to which the backdrop is fitted
MATCH = 6  # a colour this near the backdrop's is the backdrop's
WHITE = 215
BLACK = 40
LEAST_FRAME = 0.6  # the share of the frame that must be backdrop
DARKEST_SHADOW = 0.4  # of the backdrop's brightness
TINT = 10  # how far a shadow's colour may be from a darker backdrop's
EDGES = 1.5, 3.5  # the detail that stops the flood: faint, and clear. A step of c levels has a detail of about c / 5
FAINTEST = 0.45  # detail that only casts doubt
MOST_PALE = 0.2  # of the object
CREVICES = 14, SIDE  # how far each flood follows the backdrop's very colour between edges
MOST_GRAIN = 2.5  # detail in the backdrop itself
RINGING = 7  # how far an edge's detail and JPEG's ringing reach
DISTINCT = 48  # a colour this far from the backdrop beside it is no ringing
LEAST_STEP = 16  # across a clear outline
MOST_FAINT = 0.08  # of the outline
LEAST_AGREEMENT = 0.97  # the IoU of the two masks
LEAST_RECTANGLE = 0.95  # of its box
THIN_WALL = 0.3  # of the radius of the largest disc in the object
LEAST_LIT = 0.125  # the share of a gap that is out of the shadow
LEAST_WALLED = 0.35  # the share of a gap's outline that is thin wall, as a mug's handle is
SLIGHT_GAP = 0.002  # of the object
LARGEST_GAP = 0.25  # of the object
SQUARE = np.ones((3, 3), np.uint8)


def matte(rgb: Host) -> Host:
    """From [H,W,3] to [H,W] alpha. Raises UnusableError if the backdrop isn't plain or the outline is in doubt."""
    scale = min(1, SIDE / max(rgb.shape[:2]))
    if scale * min(rgb.shape[:2]) < LEAST_SIDE:
        raise UnusableError(TINY)
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    alpha = _soft_edge(small, _mask(small))
    return cv2.resize(alpha, rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def without_wide_fringe(rgba: Host) -> Host:
    """A large photo's edge is wider than `remove_fringe` reaches. It takes the colour of what lies just inside it."""
    scale = SIDE / max(rgba.shape[:2])
    if scale >= 1:
        return rgba
    small = cv2.resize(rgba, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    core = cv2.erode(small[..., 3], SQUARE) == 255
    edge = ~core & (_distance_to(core) <= 4)
    inner = _mean_nearby(np.ascontiguousarray(small[..., :3]), core, 5).round().astype(np.uint8)
    size = rgba.shape[1::-1]
    where = cv2.resize(edge.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    clean = rgba.copy()
    clean[where, :3] = cv2.resize(inner, size, interpolation=cv2.INTER_LINEAR)[where]
    return clean


def _mask(rgb: Host) -> Host:
    smooth = cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), 1)
    backdrop = _fit_backdrop(smooth)
    matches = _length(smooth - backdrop) < MATCH
    shaded = matches | _is_shadow(smooth, backdrop)
    detail = _length(smooth - cv2.GaussianBlur(smooth, (0, 0), 2))
    grain = float(np.median(_frame(detail)))
    if grain > MOST_GRAIN:
        raise UnusableError(BUSY)

    masks = []
    for edge, crevice in zip(EDGES, CREVICES, strict=True):
        edges = cv2.dilate((detail > edge + 2 * grain).view(np.uint8), SQUARE) > 0
        flood = _flood(shaded & ~edges, matches, backdrop, crevice)
        masks.append(_up_to_outline(rgb, flood, matches))
    keen, lax = masks
    if not keen.any():
        raise UnusableError(BLANK)
    if keen[[0, 0, -1, -1], [0, -1, 0, -1]].any():  # a table top, or a second wall
        raise UnusableError(BUSY)
    if _lies_between_bars(keen):
        raise UnusableError(BARRED)
    if (keen & lax).sum() < LEAST_AGREEMENT * (keen | lax).sum() or _faint_share(rgb, keen) > MOST_FAINT:
        raise UnusableError(FAINT)
    if _lies_on_pale_thing(keen, shaded & (cv2.dilate((detail > FAINTEST + 2 * grain).view(np.uint8), SQUARE) == 0)):
        raise UnusableError(FAINT)
    return keen


def _lies_on_pale_thing(mask: Host, passable: Host) -> bool:
    """Whether the faintest of outlines encloses much besides the mask, as a white bottle's does besides its label."""
    outline = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    beyond = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), outline, (1,)) == 0  # a gap in the object is within
    enclosed = passable & ~_reaching_frame(passable) & beyond
    return bool(np.count_nonzero(enclosed) > MOST_PALE * np.count_nonzero(mask))


def _fit_backdrop(smooth: Host) -> Host:
    """[H,W,3]: a quadratic in x and y, which holds a gradient and a vignette. It may be clipped at white or black."""
    rows, columns = (np.linspace(0, side - 1, GRID).round().astype(int) for side in smooth.shape[:2])
    samples = smooth[np.ix_(rows, columns)]
    y, x = np.meshgrid(np.linspace(-1, 1, GRID), np.linspace(-1, 1, GRID), indexing="ij")
    terms = np.dstack([np.ones_like(x), x, y, x * y, x * x, y * y])
    on_frame = np.maximum(abs(x), abs(y)) == 1
    surface = np.broadcast_to(np.median(samples[on_frame], 0), samples.shape)
    for reach in (5, 3, 2, 1.5, 1):
        near = on_frame & (_length(samples - surface) < reach * MATCH)
        surface = terms @ np.linalg.lstsq(terms[near], samples[near])[0]
    if near.sum() < LEAST_FRAME * on_frame.sum():
        raise UnusableError(BUSY)
    for _ in range(4):
        near = _reaching_frame(_length(samples - surface) < MATCH)
        surface = (terms @ np.linalg.lstsq(terms[near], samples[near])[0]).clip(0, 255)
    return cv2.resize(surface.astype(np.float32), smooth.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def _is_shadow(smooth: Host, backdrop: Host) -> Host:
    """The backdrop's colour in less light, or in a little more."""
    light = np.einsum("hwc,hwc->hw", smooth, backdrop) / (np.einsum("hwc,hwc->hw", backdrop, backdrop) + 1)
    return _length(smooth - light.clip(DARKEST_SHADOW, 1.05)[..., None] * backdrop) < TINT


def _flood(passable: Host, matches: Host, backdrop: Host, crevice: int) -> Host:
    """What is surely backdrop: that which is reached from the frame, and gaps in the object."""
    outside = _reaching_frame(passable, matches)
    if not outside.any():
        raise UnusableError(BUSY)
    outside |= _reaching_frame(outside | matches & (_distance_to(outside) < crevice))
    enclosed = passable & ~outside
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(enclosed.view(np.uint8), connectivity=4)
    pieces = np.asarray(labels, np.int32)
    matching = np.bincount(pieces[matches], minlength=count)
    patches = np.flatnonzero(matching[1:] > np.maximum(LEAST_LIT * statistics[1:, cv2.CC_STAT_AREA], RINGING)) + 1
    colour = np.median(_frame(backdrop), 0)
    # Many things are white or black in part. Few have the very colour of any other backdrop.
    if colour.min() <= WHITE and colour.max() >= BLACK:
        return outside | np.isin(pieces, patches)
    depth = _distance_to(outside)
    gaps = np.isin(pieces, [patch for patch in patches if _is_gap(pieces == patch, depth)])
    if np.array_equal(gaps, np.isin(pieces, patches)):
        return outside | gaps
    # The object has parts of this colour, so what looks like a gap may be one more.
    if gaps.sum() > SLIGHT_GAP * np.count_nonzero(depth):
        raise UnusableError(HOLLOW)
    return outside


def _is_gap(piece: Host, depth: Host) -> bool:
    """A patch of the backdrop's colour is part of the object, unless only a thin wall parts it from the outside."""
    outlines, _ = cv2.findContours(piece.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    x, y = outlines[0][:, 0].T
    walls = depth[y, x] - 2 * RINGING
    if np.mean(walls < THIN_WALL * (depth.max() - RINGING)) < LEAST_WALLED:
        return False
    if cv2.contourArea(outlines[0]) > piece.sum():  # something is printed on it
        return False
    if piece.sum() > LARGEST_GAP * np.count_nonzero(depth):
        raise UnusableError(HOLLOW)
    return True


def _up_to_outline(rgb: Host, flood: Host, matches: Host) -> Host:
    """The flood stops short of the object. A watershed takes it on to the steepest step between the two."""
    distance = _distance_to(flood)
    distinct = _length(rgb - _mean_nearby(rgb, flood, 2 * RINGING)) > DISTINCT
    distinct &= cv2.erode((~matches).view(np.uint8), SQUARE) > 0
    inside = (distance > 3 * RINGING) | (~matches & (distance > 1.5 * RINGING)) | (distinct & (distance < 2 * RINGING))
    markers = np.where(flood, 1, 2 * inside).astype(np.int32)
    # OpenCV keeps the outermost pixels for itself.
    padded = np.pad(rgb, ((1, 1), (1, 1), (0, 0)), "edge")
    basins = cv2.watershed(padded, np.pad(markers, 1))
    return np.asarray(basins[1:-1, 1:-1] != 1)


def _lies_between_bars(mask: Host) -> bool:
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    spans = width == mask.shape[1] or height == mask.shape[0]
    return spans and bool(mask.sum() > LEAST_RECTANGLE * width * height)


def _faint_share(rgb: Host, mask: Host) -> float:
    outline = mask & (cv2.erode(mask.view(np.uint8), SQUARE) == 0)
    steps = _length(cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, SQUARE, iterations=2))
    return float(np.mean(steps[outline] < LEAST_STEP))


def _soft_edge(rgb: Host, mask: Host) -> Host:
    """An edge pixel is I = a·F + (1 − a)·B, with F and B the colours just inside and outside it."""
    core = cv2.erode(mask.view(np.uint8), SQUARE, iterations=2) > 0
    clear = cv2.dilate(mask.view(np.uint8), SQUARE) == 0
    edge = ~(core | clear)
    behind = _mean_nearby(rgb, clear, 4)[edge]
    # What is too thin to have a core is its own colour.
    has_core = _distance_to(core) <= 4
    own = np.where(has_core[edge][:, None], _mean_nearby(rgb, core, 4)[edge], _mean_nearby(rgb, mask, 2)[edge])
    contrast = ((own - behind) ** 2).sum(1)
    cover = ((rgb[edge] - behind) * (own - behind)).sum(1) / np.maximum(contrast, 1)
    # A pixel that is far from the backdrop's colour in another way is the object's too.
    cover = np.maximum(cover, np.sqrt(((rgb[edge] - behind) ** 2).sum(1) / np.maximum(contrast, 1)) * mask[edge])
    alpha = mask.astype(np.float32)
    alpha[edge] = np.where(contrast > DISTINCT**2, (1.25 * cover - 0.125).clip(0, 1), alpha[edge])
    return np.asarray((255 * alpha).round(), np.uint8)


def _reaching_frame(region: Host, through: Host | None = None) -> Host:
    """The pieces of a region that touch the frame, at a pixel of `through` if that is given."""
    count, labels = cv2.connectedComponents(region.view(np.uint8), connectivity=4)
    pieces = np.asarray(labels, np.int32)
    reaches = np.zeros(count, bool)
    reaches[_frame(pieces)[_frame(region if through is None else region & through)]] = True
    return np.asarray(reaches[pieces])


def _mean_nearby(rgb: Host, among: Host, reach: int) -> Host:
    window = (2 * reach + 1,) * 2
    sums = cv2.boxFilter(cv2.copyTo(rgb, among.view(np.uint8)), cv2.CV_32F, window, normalize=False)
    counts = cv2.boxFilter(among.view(np.uint8), cv2.CV_32F, window, normalize=False)
    return np.asarray(sums / np.maximum(counts, 1)[..., None])


def _distance_to(region: Host) -> Host:
    return cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)


def _frame(image: Host) -> Host:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _length(difference: Host) -> Host:
    """Of a difference of colours: that of the channel which differs most."""
    red, green, blue = np.moveaxis(abs(difference), -1, 0)
    return np.asarray(np.maximum(np.maximum(red, green), blue))

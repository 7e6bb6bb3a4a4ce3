"""A cut-out that shows more than its object: a second one, a badge or a frame. They would all get one box."""

import math

import cv2
import numpy as np

from segmill.engine.bank.captions import without_captions
from segmill.engine.bank.dirt import VISIBLE, without_dirt
from segmill.engine.categories import Category
from segmill.engine.io.images import UnusableError
from segmill.engine.language import nouns
from segmill.engine.sources.cutting.grounds import FLAT, spread
from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

SEVERAL = "it seems to show several things (give each a file, and erase any badge or frame)"
PEER = 0.5  # of the largest piece: one as large may be another object, wherever it lies
LEAST_OWN_OBJECT = 0.25  # of the mask. Many small pieces are a word or a spray
LEAST_EXTRA = 0.02  # of the largest piece
LARGE_EXTRA = 0.15
CLEAR = 0.15, 0.07  # of the largest piece's longer side: the gap beside a small extra, and beside a large one
LEAST_BOXED = 0.9  # of the whole box, that the largest piece's takes
RULED = 0.1  # of the square on its longer side, that a line or a frame fills at most
OWN_COLOURS = 0.3  # of a part that is not flat, that has colours of the largest piece
OFF_AXIS = 0.04  # of the largest piece's width
COMMON = 0.003  # of that piece, for each such colour
SHARED_COLOUR = 0.25  # of the largest piece, that has a flat part's colour


def alone(rgba: Host, opaque: Host, category: Category) -> Host:
    """The cut-out less any small marks. Raises UnusableError for larger things. Logos are flat, and skis are pairs."""
    mask = opaque.view(np.uint8)
    if cv2.connectedComponents(mask)[0] <= 2 or nouns.kind(category).nouns[0].plural_verb:
        return rgba
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask)
    sizes = statistics[1:, cv2.CC_STAT_AREA]
    second, first = np.argsort(sizes)[-2:]
    main = pieces == first + 1
    peers = sizes[second] >= max(PEER * sizes[first], LEAST_OWN_OBJECT * sizes.sum())
    if not (peers or _stretches(opaque, main)) or spread(rgba[main][:, :3]) < FLAT:
        return rgba
    if peers and spread(rgba[pieces == second + 1][:, :3]) >= FLAT:
        raise UnusableError(SEVERAL)

    alpha = without_dirt(without_captions(rgba, VISIBLE))[..., 3]
    _, shown = cv2.connectedComponents((alpha >= VISIBLE).view(np.uint8))
    joined = shown == shown[main][0]  # be it only by a gauzy wing
    rest = (alpha >= OWNING_ALPHA) & ~joined
    if not _stretches(joined | rest, joined):
        return rgba
    distances = cv2.distanceTransform((~joined).view(np.uint8), cv2.DIST_L2, 3) / max(_sides(joined))
    if _is_part(rgba[..., :3], main, rest, float(distances[rest].min())):
        return rgba
    if rest.sum() >= LEAST_EXTRA * main.sum():
        raise UnusableError(SEVERAL)
    return np.dstack([rgba[..., :3], rgba[..., 3] * (distances < min(CLEAR))])


def _is_part(rgb: Host, main: Host, rest: Host, gap: float) -> bool:
    """Whether what stands apart from the main piece belongs to it, as a wing's tip does."""
    share = rest.sum() / main.sum()
    if spread(rgb[rest]) >= FLAT:
        near = gap <= CLEAR[int(share >= LARGE_EXTRA)]
        belongs = _is_stacked(main, rest) or _share_in_palette(rgb[rest], rgb[main]) >= OWN_COLOURS
        return bool(share < LEAST_EXTRA or (near and belongs))
    if share < LEAST_EXTRA and gap <= min(CLEAR):
        return True
    shared = (abs(rgb[main] - np.median(rgb[rest], 0)).max(1) < 2 * FLAT).mean()
    return bool(shared >= SHARED_COLOUR and rest.sum() >= RULED * max(_sides(rest)) ** 2)


def _is_stacked(main: Host, rest: Host) -> bool:
    """Whether they have one upright axis, as a bottle and its cap do where matting has taken the neck."""
    (left, _, width, _), (start, _, span, _) = (cv2.boundingRect(mask.view(np.uint8)) for mask in (main, rest))
    return abs(2 * (start - left) + span - width) <= 2 * OFF_AXIS * width


def _share_in_palette(colours: Host, others: Host) -> float:
    """Of [N,3]: how many are common among the others, in 8 steps of each channel."""
    ours, theirs = ((own // 32) @ np.array([64, 8, 1]) for own in (colours, others))
    return float(np.mean(np.bincount(theirs, minlength=512)[ours] >= COMMON * len(theirs)))


def _stretches(whole: Host, part: Host) -> bool:
    return math.prod(_sides(part)) < LEAST_BOXED * math.prod(_sides(whole))


def _sides(mask: Host) -> tuple[int, int]:
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    return width, height

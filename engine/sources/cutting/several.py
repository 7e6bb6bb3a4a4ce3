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
SHARED_COLOUR = 0.01  # of the largest piece


def refuse_several(rgba: Host, opaque: Host, category: Category) -> None:
    """A logo's letters are flat, and skis come in pairs."""
    mask = opaque.view(np.uint8)
    if cv2.connectedComponents(mask)[0] <= 2 or nouns.kind(category).nouns[0].plural_verb:
        return
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask)
    sizes = statistics[1:, cv2.CC_STAT_AREA]
    second, first = np.argsort(sizes)[-2:]
    main = pieces == first + 1
    peers = sizes[second] >= max(PEER * sizes[first], LEAST_OWN_OBJECT * sizes.sum())
    if not (peers or _stretches(opaque, main)) or spread(rgba[main][:, :3]) < FLAT:
        return
    if (peers and spread(rgba[pieces == second + 1][:, :3]) >= FLAT) or _has_extra(rgba, main):
        raise UnusableError(SEVERAL)


def _has_extra(rgba: Host, main: Host) -> bool:
    """Whether the box is set by things that not even a gauzy wing joins to the main piece, and that are no part."""
    alpha = without_dirt(without_captions(rgba, VISIBLE))[..., 3]
    _, shown = cv2.connectedComponents((alpha >= VISIBLE).view(np.uint8))
    joined = shown == shown[main][0]
    rest = (alpha >= OWNING_ALPHA) & ~joined
    if not _stretches(joined | rest, joined):
        return False
    share = rest.sum() / main.sum()
    colours = rgba[rest][:, :3]
    gap = cv2.distanceTransform((~joined).view(np.uint8), cv2.DIST_L2, 3)[rest].min() / max(_sides(joined))
    if spread(colours) >= FLAT:
        return bool(share >= LEAST_EXTRA and gap > CLEAR[int(share >= LARGE_EXTRA)])
    shared = (abs(rgba[main][:, :3] - np.median(colours, 0)).max(1) < 2 * FLAT).mean()
    foreign = shared < SHARED_COLOUR or rest.sum() < RULED * max(_sides(rest)) ** 2
    return bool(foreign and (share >= LEAST_EXTRA or gap > min(CLEAR)))


def _stretches(whole: Host, part: Host) -> bool:
    return math.prod(_sides(part)) < LEAST_BOXED * math.prod(_sides(whole))


def _sides(mask: Host) -> tuple[int, int]:
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    return width, height

"""A whole scene in a plain border, which has the outline of a flat product seen head on."""

import cv2
import numpy as np

from segmill.engine.categories import Category
from segmill.engine.io.images import UnusableError
from segmill.engine.language.inflection import stems
from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

BORDERED = "a whole picture in a plain border"
LEAST_FILL = 0.9  # of its box. Where a scene has the border's colour, the mask lacks a piece
CORNER = 0.005  # of the box's longer side, and a pixel more: how far in a square corner is looked for
LEAST_CORNERS = 3
SIDE = 48  # samples along a face
RIM = 2  # samples in from its blurred edge
GROUNDS = 2  # colours that a printed or plain face has along its rim
SHADE = 14  # levels, by which such a colour varies
LEAST_GROUND = 0.8  # of the rim
# Things that may be all picture, from edge to edge.
_PICTURED = (
    "album banknote board book box calendar card carpet carton comic cover magazine map mat pack package packet "
    "painting photo photograph picture postcard poster print puzzle rug sign stamp sticker ticket tile"
)


def is_pictured(kind: Category) -> bool:
    return not stems(kind.name).isdisjoint(stems(_PICTURED))


def refuse_bordered(rgba: Host, kind: Category) -> None:
    """An upright rectangle with square corners is a scene, unless it has a ground or its category is such a thing."""
    mask = rgba[..., 3] >= OWNING_ALPHA
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    if not is_pictured(kind) and _is_upright_rectangle(mask[box]) and _ground_share(rgba[box][..., :3]) < LEAST_GROUND:
        raise UnusableError(BORDERED)


def _is_upright_rectangle(mask: Host) -> bool:
    inset = min(1 + round(CORNER * max(mask.shape)), min(mask.shape) - 1)
    ends = [inset, -1 - inset]
    return bool(mask.mean() >= LEAST_FILL and mask[np.ix_(ends, ends)].sum() >= LEAST_CORNERS)


def _ground_share(face: Host) -> float:
    """The share of its rim that has one of its commonest colours."""
    small = cv2.resize(face, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.int32)[RIM:-RIM, RIM:-RIM]
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    alike = abs(rim[:, None] - rim).max(2) <= SHADE
    left = np.ones(len(rim), bool)
    for _ in range(GROUNDS):
        left &= ~alike[(alike & left).sum(1).argmax()]
    return float(1 - left.mean())

"""What an editor adds round a cut-out: a drop shadow, a glow, a reflection or a ghost. None of them is the object."""

import math

import cv2
import numpy as np

from segmill.engine.bank.dirt import VISIBLE
from segmill.engine.io.images import UnusableError
from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

OPAQUE = 240
DARK = 64  # in every channel
SHADOW_WIDTH = 0.03  # of the root of the mask's area. Anything thinner is an edge
SHADOW_SHARE = 0.03  # of the mask
SHADOW_ALPHA = 112  # far enough below OWNING_ALPHA for resampling to keep it there
GLOW_TINT = 12  # levels, by which a glow's colour varies
GLOWING_RIM = 0.75  # of the opaque part's rim. If more is near that colour, it is the object's own blurred edge
LEVEL = 0.3  # of a see-through part, within 16 levels of alpha
GLOW_DIMMING = 4
LEAST_REFLECTED = 8  # rows
FADING = 0.85  # of the alpha further up
MIRRORED = 0.75  # the IoU of a reflection and what it reflects
SQUARE = np.ones((5, 5), np.uint8)


def without_effects(rgba: Host) -> Host:
    """The cut-out, with any of them erased or made too faint to join the mask."""
    alpha = rgba[..., 3]
    if np.count_nonzero(cv2.inRange(alpha, (VISIBLE,), (OPAQUE - 1,))) <= SHADOW_SHARE * np.count_nonzero(alpha):
        return rgba
    return _with_faint_glow(_with_faint_shadow(_without_reflection(_without_ghosts(rgba))))


def _without_ghosts(rgba: Host) -> Host:
    """Matting leaves a doubtful neighbour half erased. It stands apart, and none of it is in the mask."""
    alpha = rgba[..., 3]
    count, labels = cv2.connectedComponents((alpha >= VISIBLE).view(np.uint8))
    pieces = np.asarray(labels, np.int32)
    owned = np.bincount(pieces[alpha >= OWNING_ALPHA], minlength=count)
    lit = np.bincount(pieces[rgba[..., :3].max(2) > DARK], minlength=count)  # a shadow may stand apart too
    ghosts = np.flatnonzero((owned == 0) & (lit > SHADOW_SHARE * owned.sum()))
    ghosts = ghosts[ghosts > 0]
    if not (len(ghosts) and owned.any()):
        return rgba
    haunted = np.isin(pieces, ghosts)
    to_ghost, to_rest = (
        cv2.distanceTransform((~own).view(np.uint8), cv2.DIST_L2, 3) for own in (haunted, (pieces > 0) & ~haunted)
    )
    return np.dstack([rgba[..., :3], alpha * (to_rest < to_ghost)])


def _without_reflection(rgba: Host) -> Host:
    """One lies under all that is opaque, has its outline upside down, and starts faint and fades on."""
    alpha = rgba[..., 3]
    peaks = alpha.max(1)
    foot = 1 + np.flatnonzero(peaks >= OPAQUE).max(initial=-1)
    rows = foot + np.flatnonzero(peaks[foot:] >= VISIBLE)[:foot]
    if len(rows) < LEAST_REFLECTED:
        return rgba
    start, middle, end = peaks[rows[[len(rows) // 8, len(rows) // 2, len(rows) * 7 // 8]]].tolist()
    if not (peaks[rows[2]] < FADING * OPAQUE and middle < FADING * start and end < FADING * middle):
        return rgba
    below = alpha[rows] >= peaks[rows, None] // 2
    above = alpha[foot - 1 :: -1][: len(rows)] >= OWNING_ALPHA
    if np.count_nonzero(below & above) < MIRRORED * np.count_nonzero(below | above):
        return rgba
    return rgba[:foot]


def _with_faint_shadow(rgba: Host) -> Host:
    """A shadow with a hard edge might be smoked glass, and is refused."""
    alpha = rgba[..., 3]
    dark = cv2.inRange(rgba, (0, 0, 0, 0), (DARK, DARK, DARK, 255)) > 0
    opaque = alpha >= OPAQUE
    if 2 * np.count_nonzero(opaque & dark) >= np.count_nonzero(opaque):  # a dark thing's own blurred edge
        return rgba
    shadow = _wide_veil(alpha, dark)
    if shadow is None:
        return rgba
    if not _is_soft(alpha, shadow):
        raise UnusableError("a dark see-through part with a hard edge, which may be a shadow")
    _, pieces = cv2.connectedComponents(((alpha >= OWNING_ALPHA) & ~opaque & dark).view(np.uint8))
    return np.dstack([rgba[..., :3], np.where(np.isin(pieces, np.unique(pieces[shadow])), SHADOW_ALPHA, alpha)])


def _with_faint_glow(rgba: Host) -> Host:
    """One has a single colour, which is not that of the object's rim, and fades. A gauzy wing has an edge."""
    alpha = rgba[..., 3]
    opaque = alpha >= OPAQUE
    veiled = (alpha >= OWNING_ALPHA) & ~opaque
    if _wide_veil(alpha, veiled) is None:
        return rgba
    colour = np.median(rgba[veiled][:, :3], 0)
    tinted = cv2.inRange(rgba, (*(colour - GLOW_TINT), 0), (*(colour + GLOW_TINT), 255)) > 0
    rim = opaque > cv2.erode(opaque.view(np.uint8), SQUARE)
    if not rim.any() or np.mean(abs(rgba[rim][:, :3] - colour).max(1) < DARK) > GLOWING_RIM:
        return rgba
    glow = _wide_veil(alpha, tinted)
    if glow is None or not _is_soft(alpha, glow) or _is_level(alpha, tinted):
        return rgba
    _, pieces = cv2.connectedComponents((tinted & (alpha < 255)).view(np.uint8))
    glowing = np.isin(pieces, np.unique(pieces[glow]))
    return np.dstack([rgba[..., :3], np.where(glowing, alpha // GLOW_DIMMING, alpha)])


def _is_level(alpha: Host, veil: Host) -> bool:
    """Whether much of it has one alpha. A glow fades all the way out."""
    counts = np.bincount(alpha[veil & (alpha >= VISIBLE) & (alpha < OPAQUE)] // 16)
    return bool(counts.max() > LEVEL * counts.sum())


def _wide_veil(alpha: Host, coloured: Host) -> Host | None:
    """[H,W] bool: the mask's see-through parts of that colour, if they are many and more than an edge."""
    mask = alpha >= OWNING_ALPHA
    veiled = mask & (alpha < OPAQUE) & coloured
    least = SHADOW_SHARE * np.count_nonzero(mask)
    if np.count_nonzero(veiled) <= least:
        return None
    wide = _open_to(cv2.morphologyEx(veiled.view(np.uint8), cv2.MORPH_OPEN, _edge_square(mask)), ~mask)
    return wide if np.count_nonzero(wide) > least else None


def _is_soft(alpha: Host, veil: Host) -> bool:
    """Whether it goes on, fainter, beyond the mask."""
    mask = alpha >= OWNING_ALPHA
    around = cv2.dilate(veil.view(np.uint8), _edge_square(mask)) > mask
    return bool(2 * np.count_nonzero(alpha[around] >= VISIBLE) >= np.count_nonzero(around))


def _edge_square(mask: Host) -> Host:
    side = max(5, round(SHADOW_WIDTH * math.sqrt(np.count_nonzero(mask)))) | 1
    return np.ones((side, side), np.uint8)


def _open_to(marked: Host, outside: Host) -> Host:
    """[H,W] bool: the pieces of what is marked that touch `outside`. A lens in its rim doesn't."""
    _, pieces = cv2.connectedComponents(marked)
    touching = np.unique(pieces[cv2.dilate(outside.view(np.uint8), SQUARE) > 0])
    return np.isin(pieces, touching[touching > 0])

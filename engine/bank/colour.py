"""The basic colour names of a cut-out, where one or two clearly dominate, and how light it is."""

from collections.abc import Iterator
from itertools import combinations

import cv2
import numpy as np

from segmill.engine.language.adjectives import NEAR_COLOURS
from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

DOMINANT = 0.7
LESSER = 0.2  # each of two colours
BOTH = 0.7
BORNE_OUT = 0.5
FLAT = 12  # levels, between nearly all of a silhouette's pixels

# name: (hues in degrees, saturation, value). A pixel in the first ranges can be the colour in light or shade. The
# median of those pixels must also lie in the second ranges, where people agree on the name.
_Ranges = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]
_ANY = (0, 360)
_COLOURS: dict[str, tuple[_Ranges, _Ranges]] = {
    "red": (((338, 374), (0.45, 1), (0.2, 1)), ((346, 368), (0.65, 1), (0.45, 1))),
    "orange": (((12, 44), (0.5, 1), (0.5, 1)), ((18, 36), (0.72, 1), (0.78, 1))),
    "yellow": (((36, 68), (0.35, 1), (0.45, 1)), ((44, 62), (0.55, 1), (0.72, 1))),
    "green": (((66, 170), (0.2, 1), (0.12, 1)), ((78, 155), (0.38, 1), (0.3, 1))),
    "blue": (((186, 255), (0.28, 1), (0.15, 1)), ((198, 240), (0.52, 1), (0.4, 1))),
    "purple": (((252, 310), (0.22, 1), (0.15, 1)), ((264, 295), (0.4, 1), (0.3, 1))),
    "pink": (((305, 358), (0.15, 0.8), (0.5, 1)), ((315, 346), (0.28, 0.68), (0.78, 1))),
    "brown": (((8, 42), (0.25, 1), (0.12, 0.75)), ((16, 34), (0.45, 0.82), (0.28, 0.58))),
    "white": ((_ANY, (0, 0.16), (0.62, 1)), (_ANY, (0, 0.09), (0.84, 1))),
    "grey": ((_ANY, (0, 0.12), (0.26, 0.7)), (_ANY, (0, 0.06), (0.36, 0.56))),
    "black": ((_ANY, (0, 1), (0, 0.24)), (_ANY, (0, 0.4), (0, 0.15))),
}
_LOOSE, _STRICT = (np.array(ranges, np.float32) for ranges in zip(*_COLOURS.values(), strict=True))


def dominant_colour(rgba: Host) -> str:
    """The name, or "" if there is no clear one."""
    return next((name for name, votes in _votes(rgba, DOMINANT)), "")


def colour_pair(rgba: Host) -> str:
    """As in "red and white", or "" unless two distinct colours make up nearly all of it."""
    found = dict(_votes(rgba, LESSER))
    for first, second in combinations(sorted(found, key=lambda name: name == "white"), 2):
        if second not in NEAR_COLOURS[first] and (found[first] | found[second]).mean() >= BOTH:
            return f"{first} and {second}"
    return ""


def borne_out(name: str, rgba: Host) -> str:
    """A name or a pair, or "" unless much of these pixels may have it. Shrunk, a black and white check is grey."""
    solid = _solid(rgba)
    if not name or not solid.size:
        return name
    own = np.isin(list(_COLOURS), name.split(" and "))
    return name if _loose_votes(solid)[0][own].any(0).mean() >= BORNE_OUT else ""


def lightness(rgba: Host) -> tuple[int, int] | None:
    """The lower and upper quartiles of CIE L*, from 0 to 100."""
    solid = _solid(rgba)
    if not solid.size:
        return None
    ranked = np.sort(cv2.cvtColor(solid, cv2.COLOR_RGB2Lab)[0, :, 0])
    return round(ranked[len(ranked) // 4]), round(ranked[3 * len(ranked) // 4])


def flat_colour(rgba: Host, *, from_photo: bool = False) -> tuple[int, int, int] | None:
    """The RGB of a silhouette, which has neither shading nor an outline.

    One from a photo has some of its ground. If it was labelled on a ground much like itself, it is meant to be faint.
    """
    solid = _solid(rgba)[0]
    if not solid.size:
        return None
    odd = len(solid) // (6 if from_photo else 100)  # pixels at either end
    low, middle, high = np.sort(255 * solid, 0)[[odd, len(solid) // 2, -1 - odd]]
    if (high - low).max() > FLAT or (from_photo and _is_like_ground(rgba, middle)):
        return None
    red, green, blue = map(round, middle.tolist())
    return red, green, blue


def _is_like_ground(rgba: Host, colour: Host) -> bool:
    ground = rgba[rgba[..., 3] == 0][:, :3]
    return bool(len(ground) and abs(np.median(ground, 0) - colour).max() <= 2 * FLAT)


def _solid(rgba: Host) -> Host:
    """[1,N,3] from 0 to 1. Too few pixels are none, as are a see-through thing's solid parts, such as a cap."""
    pixels = rgba.reshape(-1, 4)
    solid = pixels.compress(pixels[:, 3] >= 192, 0)[:, :3]
    enough = len(solid) >= max(16, np.count_nonzero(pixels[:, 3] >= OWNING_ALPHA) / 2)
    return solid[None, : len(solid) if enough else 0].astype(np.float32) / 255


def _loose_votes(solid: Host) -> tuple[Host, Host, Host, Host]:
    """[colours,N] bools and hues, and then the [N] saturations and values."""
    hue, saturation, value = np.ascontiguousarray(cv2.cvtColor(solid, cv2.COLOR_RGB2HSV)[0].T)
    lows, highs = _LOOSE.T[..., None]  # each [3, colours, 1]
    turned = hue + np.float32(360) * (hue < lows[0])  # a range of hues may pass 360
    votes = turned <= highs[0]
    votes &= (saturation >= lows[1]) & (saturation <= highs[1])
    votes &= (value >= lows[2]) & (value <= highs[2])
    return votes, turned, saturation, value


def _votes(rgba: Host, least: float) -> Iterator[tuple[str, Host]]:
    """The colours that at least that share of the pixels has, each with a bool for every pixel."""
    solid = _solid(rgba)
    if not solid.size:
        return
    votes, turned, saturation, value = _loose_votes(solid)
    for name, own, hues, strict in zip(_COLOURS, votes, turned, _STRICT, strict=True):
        if np.count_nonzero(own) >= least * len(own):
            median = np.median([hues[own], saturation[own], value[own]], 1)
            if ((median >= strict[:, 0]) & (median <= strict[:, 1])).all():
                yield name, own

"""The basic colour name of a cut-out, where one clearly dominates."""

import cv2
import numpy as np

from segmill.kernels.arrays import Host

DOMINANT = 0.7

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
_LOOSE, _STRICT = (np.array(ranges) for ranges in zip(*_COLOURS.values(), strict=True))


def dominant_colour(rgba: Host) -> str:
    """The name, or "" if there is no clear one."""
    solid = rgba[rgba[..., 3] >= 192][:, :3]
    if len(solid) < 16:
        return ""
    hsv = cv2.cvtColor(solid[None].astype(np.float32) / 255, cv2.COLOR_RGB2HSV)[0]
    for name, loose, strict in zip(_COLOURS, _LOOSE, _STRICT, strict=True):
        turned = hsv.copy()
        turned[turned[:, 0] < loose[0, 0], 0] += 360
        votes = turned[_within(turned, loose)]
        if len(votes) >= DOMINANT * len(hsv) and _within(np.median(votes, 0), strict):
            return name
    return ""


def _within(hsv: Host, ranges: Host) -> Host:
    return np.asarray(((hsv >= ranges[:, 0]) & (hsv <= ranges[:, 1])).all(-1))

"""A cut-out at halving sizes, with its colour bled outwards."""

import cv2
import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled
from segmill.kernels.records import OWNING_ALPHA

SMALLEST = 8  # halving stops when neither side is longer
UNSEEN = 16  # the alpha of a line that no longer shows
SOLID = 200  # alpha that is still in the mask once the level is resampled
HAIRLINE = 0.2  # squares of 2x2 in the mask, for each pixel. A line that is two wide has 0.5
SHORTEST_LINE = 10  # pixels in a piece, on average. A spray has fewer
FADED = 0.7  # of its alpha at full size: a part that is left with less is thin


def level_size(width: int, height: int, level: int) -> tuple[int, int]:
    """An odd side is padded with transparency, so that a level is at exactly 1 / 2**level of the scale."""
    return -(-width >> level), -(-height >> level)


def widened(rgba: Host) -> Host:
    """An object that is mostly one pixel wide, as a traced crack is, becomes two. Resampled, it would be dots."""
    mask = (rgba[..., 3] >= OWNING_ALPHA).view(np.uint8)
    wide = cv2.erode(mask, np.ones((2, 2), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    area = cv2.countNonZero(mask)
    if cv2.countNonZero(wide) >= HAIRLINE * area or area < SHORTEST_LINE * (cv2.connectedComponents(mask)[0] - 1):
        return rgba
    padded = np.pad(rgba, ((0, 1), (0, 1), (0, 0)))
    for axis in (0, 1):
        shifted = np.roll(padded, 1, axis)
        padded = np.where(shifted[..., 3:] > padded[..., 3:], shifted, padded)
    return padded


def pyramid(rgba: Host) -> list[Host]:
    """Straight RGBA at each level. Nothing of the colour under transparent pixels reaches the result.

    Those pixels take their colour from the next smaller level instead. JPEG then has no false edge to ring at, and
    far from the object the blocks are flat, which makes them small and quick to decode.
    """
    levels = [np.array(rgba)]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(_halve(levels[-1]))
    for fine, coarse in zip(levels[-2::-1], levels[:0:-1], strict=True):
        _bleed(fine, coarse)
    levels = levels[: 1 + sum(max(level.shape[:2]) > SMALLEST for level in levels)]
    peaks = np.ascontiguousarray(rgba[..., 3])
    for level in levels[1:]:
        peaks = cv2.dilate(peaks, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2]
        level[..., 3] = _with_thin_parts(np.ascontiguousarray(level[..., 3]), peaks)
    return levels


def _with_thin_parts(alpha: Host, peaks: Host) -> Host:
    """An antenna that has shrunk to under a pixel would show faintly, outside mask and box. It stays a pixel wide.

    `peaks` is the highest alpha under each pixel at full size. Spokes and nets, within the outline, fade as in a photo.
    """
    nearby = cv2.dilate(alpha, np.ones((3, 3), np.uint8))
    thin = (peaks >= OWNING_ALPHA) & (nearby >= UNSEEN) & (nearby < FADED * peaks)
    if not thin.any():
        return alpha
    outlines, _ = cv2.findContours((alpha >= SOLID).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        cv2.fillConvexPoly(thin.view(np.uint8), cv2.convexHull(outline), (0,))
    alpha[thin] = alpha[thin].astype(np.int32) * peaks[thin] // nearby[thin]
    return alpha


@compiled
def _halve(rgba: Host) -> Host:
    height, width = rgba.shape[:2]
    out = np.zeros(((height + 1) // 2, (width + 1) // 2, 4), np.uint8)
    for j in range(out.shape[0]):
        for i in range(out.shape[1]):
            red = green = blue = weight = 0
            for y in range(2 * j, min(2 * j + 2, height)):
                for x in range(2 * i, min(2 * i + 2, width)):
                    alpha = int(rgba[y, x, 3])
                    red += alpha * rgba[y, x, 0]
                    green += alpha * rgba[y, x, 1]
                    blue += alpha * rgba[y, x, 2]
                    weight += alpha
            if weight:
                share = 1 / weight
                out[j, i, 0] = red * share + 0.5
                out[j, i, 1] = green * share + 0.5
                out[j, i, 2] = blue * share + 0.5
                out[j, i, 3] = max(1, (weight + 2) >> 2)  # 0 would mean that the pixel has no colour
    return out


@compiled
def _bleed(fine: Host, coarse: Host) -> None:
    for y in range(fine.shape[0]):
        for x in range(fine.shape[1]):
            if fine[y, x, 3] == 0:
                for c in range(3):
                    fine[y, x, c] = coarse[y >> 1, x >> 1, c]

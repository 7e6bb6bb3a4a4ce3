"""The masks of one photo, and what they tell of each other."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segmill.kernels.arrays import Host

REACH = 3  # pixels. Annotators' polygons stop about this far short of the photo's edge, and of each other
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * REACH + 1, 2 * REACH + 1))
_THICK = np.ones((5, 5), np.uint8)  # neighbours' outlines stray over each other by less
LEAST_CROSSING = 20  # pixels of a thin object, such as a wire, well within another's outline
NEARLY_ALL = 0.9
BLACK = 4  # levels, after JPEG


class Patch(NamedTuple):
    """A mask, cut to its box."""

    left: int
    top: int
    right: int
    bottom: int
    mask: Host

    def common(self, other: "Patch") -> tuple[Host, Host] | None:
        """Views of this mask and the other where their boxes overlap."""
        left = max(self.left, other.left)
        top = max(self.top, other.top)
        width = min(self.right, other.right) - left
        height = min(self.bottom, other.bottom) - top
        if width <= 0 or height <= 0:
            return None
        ours, theirs = (patch.mask[top - patch.top :, left - patch.left :][:height, :width] for patch in (self, other))
        return ours, theirs

    def holds(self, other: "Patch", share: float = 0.5) -> bool:
        """Whether at least that share of the other mask lies in this one."""
        both = self.common(other)
        return both is not None and bool(np.count_nonzero(both[0] & both[1]) >= share * np.count_nonzero(other.mask))

    def surrounds(self, other: "Patch") -> bool:
        """Whether the other mask fills a hole in this one, as a scratch's does in its part's."""
        if not (
            self.left < other.left and self.top < other.top and other.right < self.right and other.bottom < self.bottom
        ):
            return False
        outlines, _ = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        filled = cv2.drawContours(np.zeros_like(self.mask), outlines, -1, (1,), cv2.FILLED)
        return self._replace(mask=filled).holds(other, NEARLY_ALL)

    def shows(self, other: "Patch", *, exact: bool) -> bool:
        """Whether this mask encloses a real part of the other: half of it, or more than a sliver along an edge.

        An `exact` mask, one object's own, that has nearly all of this one in it lies behind, as a table does a cup.
        """
        both = self.common(other)
        if both is None:
            return False
        if self.holds(other):
            return True
        if exact and other.holds(self, NEARLY_ALL):
            return False
        overlap = np.asarray(both[0] & both[1], np.uint8)
        if np.count_nonzero(overlap) < LEAST_CROSSING:
            return False
        if _eroded(overlap, 1).any():
            return True
        within = self._replace(mask=_eroded(self.mask, 2)).common(other)
        return within is not None and bool(np.count_nonzero(within[0] & within[1]) >= LEAST_CROSSING)

    def is_blacked_out(self, photo: Host) -> bool:
        """Whether most of the mask is pure black, and so is most of the rest of its box."""
        black = photo[self.top : self.bottom, self.left : self.right, :3].max(2) <= BLACK
        inside = self.mask > 0
        return all(2 * np.count_nonzero(black & part) > np.count_nonzero(part) for part in (inside, ~inside))


def _eroded(mask: Host, times: int) -> Host:
    return cv2.erode(mask, _THICK, iterations=times, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))


def patch_of(mask: Host) -> Patch:
    y, x, h, w = cv2.boundingRect(mask.T)  # pycocotools' masks lie column by column
    return Patch(left=x, top=y, right=x + w, bottom=y + h, mask=mask[y : y + h, x : x + w].copy())


def surroundings(patch: Patch, others: Sequence[Patch], width: int, height: int) -> dict[str, str]:
    """What only the photo can tell about a mask, as provenance for `segmill score`. docs/score.md has the terms."""
    if not patch.mask.any():
        return {}
    touching, covered = _neighbours(patch, others)
    facts = {"edge": _on_edge(patch, width, height), "touching": touching, "covered": covered}
    return {name: f"{value:.3g}" for name, value in facts.items()}


def _on_edge(patch: Patch, width: int, height: int) -> float:
    """The length of the photo's edge that the mask reaches, over the root of its area."""
    mask = patch.mask
    gaps = patch.top, height - patch.bottom, patch.left, width - patch.right
    sides = mask, mask[::-1], mask.T, mask.T[::-1]
    length = sum(np.count_nonzero(side[: max(0, REACH - gap)].any(0)) for side, gap in zip(sides, gaps, strict=True))
    return float(length / np.sqrt(np.count_nonzero(mask)))


def _neighbours(patch: Patch, others: Sequence[Patch]) -> tuple[float, float]:
    """The share of the mask's outline that other masks touch, and the share of its convex hull that they cover."""
    mask = cv2.copyMakeBorder(patch.mask, REACH, REACH, REACH, REACH, cv2.BORDER_CONSTANT)
    around = Patch(
        left=patch.left - REACH,
        top=patch.top - REACH,
        right=patch.right + REACH,
        bottom=patch.bottom + REACH,
        mask=mask * 0,
    )
    for other in others:
        both = around.common(other)
        # A mask that holds this one, as a table's holds its cups, lies behind it.
        if both and not (other.holds(patch) or other.surrounds(patch)):
            np.bitwise_or(*both, out=both[0])
    if not around.mask.any():
        return 0, 0
    outline = np.concatenate(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
    hull = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(outline), (1,))
    touching = cv2.dilate(around.mask, _DISC)[tuple(outline.T[::-1].astype(np.intp))].mean()
    return float(touching), float(np.count_nonzero(hull & around.mask) / np.count_nonzero(hull))

"""Masks for objects that have only a box: what a model guesses, and when that is too doubtful to use."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from segmill.engine.compositor.backends import choose_device
from segmill.engine.models.extras import needs_extra
from segmill.engine.sources.cutting.patches import Patch, patch_of
from segmill.engine.sources.labelled import Box, LabelledObject
from segmill.engine.sources.masks import rasterise
from segmill.kernels.arrays import Host

SAM = "facebook/sam2.1-hiera-tiny"
LEAST_CONFIDENCE = 0.85
LEAST_STABILITY = 0.7  # a mask's area with its logits cut at 1, over that with them cut at -1
SPECK = 0.005  # of a mask's area. Smaller pieces and holes are the model's noise
LEAST_SPAN = 0.7  # the share of the given box that the mask's own box must fill
SAME_OBJECT = 0.8  # the share of each of two masks that lies in the other


class Guess(NamedTuple):
    logits: Host  # square, over the whole photo
    confidence: float  # the model's own estimate of the IoU


class Segmenter(Protocol):
    name: str
    fingerprint: str

    def guess(self, rgb: Host, boxes: Sequence[Box]) -> list[Guess]: ...


def load_sam(source: str, device: str) -> Segmenter:
    with needs_extra("models"):
        from segmill.engine.models.runtime.backend import choose_backend
        from segmill.engine.models.sam.model import Sam
    # Eager is the one runtime that several threads can call at once.
    return Sam(source, choose_backend(choose_device(device) or "cpu", "eager"))


def guessed_masks(
    model: Segmenter, rgb: Host, items: Sequence[LabelledObject], known: Sequence[Patch] = ()
) -> list[Patch | None]:
    """A mask for each item's box, or None where it is in doubt. `known` are the photo's other masks."""
    height, width = rgb.shape[:2]
    guesses = model.guess(rgb, [item.box for item in items if item.box])
    patches = [_mask_in_box(guess, item, width, height) for guess, item in zip(guesses, items, strict=True)]
    found = [*filter(None, patches), *known]

    def claimed_twice(patch: Patch) -> bool:
        """In the box of a chair, the model may well find the person who sits on it."""
        others = (other for other in found if other is not patch)
        return any(patch.holds(other, SAME_OBJECT) and other.holds(patch, SAME_OBJECT) for other in others)

    return [patch if patch and not claimed_twice(patch) else None for patch in patches]


def without_specks(mask: Host) -> Host:
    """uint8, 0 or 1."""
    least = SPECK * np.count_nonzero(mask)
    pieces, areas = _regions(mask > 0, connectivity=8)
    kept = (pieces > 0) & (areas >= least)[pieces]
    gaps, areas = _regions(np.pad(~kept, 1, constant_values=True), connectivity=4)
    filled = areas < least
    filled[gaps[0, 0]] = False  # the outside is no hole
    return np.asarray((kept | filled[gaps[1:-1, 1:-1]]).view(np.uint8))


def _regions(mask: Host, connectivity: int) -> tuple[Host, Host]:
    """Each pixel's connected region, numbered from 1, and the area for each number."""
    _, numbers, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    return numbers, statistics[:, cv2.CC_STAT_AREA]


def _mask_in_box(guess: Guess, item: LabelledObject, width: int, height: int) -> Patch | None:
    """The box is the user's word, so no pixel outside it counts."""
    assert item.box
    x, y, w, h = item.box
    left = max(0, round(x))
    top = max(0, round(y))
    size = min(width, round(x + w)) - left, min(height, round(y + h)) - top
    if min(size) < 1 or guess.confidence < LEAST_CONFIDENCE:
        return None
    across = guess.logits.shape[1] / width
    down = guess.logits.shape[0] / height
    to_logits = np.array([[across, 0, (left + 0.5) * across - 0.5], [0, down, (top + 0.5) * down - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    logits = cv2.warpAffine(guess.logits, to_logits, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    inside = np.ones(size[::-1], np.uint8)
    if item.corners:
        inside = rasterise([(np.reshape(item.corners, (4, 2)) - (left, top)).ravel().tolist()], *size)
    if np.count_nonzero(inside & (logits > 1)) < LEAST_STABILITY * np.count_nonzero(inside & (logits > -1)):
        return None
    patch = patch_of(without_specks(inside & (logits > 0)))
    if patch.mask.size < max(1, LEAST_SPAN * np.count_nonzero(inside)):
        return None
    return Patch(left + patch.left, top + patch.top, left + patch.right, top + patch.bottom, patch.mask)

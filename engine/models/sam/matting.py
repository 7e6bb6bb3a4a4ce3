"""The object in the middle of a busy photo. Nothing says how large it is, so SAM is asked about several boxes."""

import cv2
import numpy as np

from segmill.engine.io.images import UnusableError
from segmill.engine.sources.cutting.boxes import Segmenter, without_specks
from segmill.kernels.arrays import Host

DOUBTFUL = "no one object in the middle that the model is sure of"
# Each box's margins, as shares of the photo's width and height.
MARGINS = (0.04, 0.04), (0.1, 0.1), (0.17, 0.17), (0.25, 0.25), (0.25, 0.1), (0.1, 0.25)
LEAST_CONFIDENCE = 0.95  # parts of an object, and groups of objects, often score 0.9
MOST_FRAME = 0.1  # a mask with more of the frame than this is of the background
LEAST_AREA = 0.02  # of the photo


class SamMatting:
    def __init__(self, segmenter: Segmenter) -> None:
        self.name = segmenter.name
        self.fingerprint = segmenter.fingerprint
        self._segmenter = segmenter

    def matte(self, rgb: Host) -> Host:
        """From [H,W,3] to [H,W] alpha. Raises UnusableError if the model is in doubt."""
        height, width = rgb.shape[:2]
        boxes = [(x * width, y * height, (1 - 2 * x) * width, (1 - 2 * y) * height) for x, y in MARGINS]
        guesses = [guess for guess in self._segmenter.guess(rgb, boxes) if _is_central(guess.logits > 0)]
        best = max(guesses, key=lambda guess: guess.confidence, default=None)
        if best is None or best.confidence < LEAST_CONFIDENCE:
            raise UnusableError(DOUBTFUL)
        logits = cv2.resize(best.logits, (width, height), interpolation=cv2.INTER_LINEAR)
        return cv2.GaussianBlur(255 * without_specks(logits > 0), (3, 3), 0)


def _is_central(mask: Host) -> bool:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    middle = len(mask) / 2
    frame = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    round_the_middle = x < middle < x + width and y < middle < y + height
    return round_the_middle and bool(mask.mean() >= LEAST_AREA and frame.mean() <= MOST_FRAME)

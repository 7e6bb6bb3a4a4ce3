"""Captions and watermarks beside a cut-out's object, which would join its mask."""

import cv2
import numpy as np

from segmill.kernels.arrays import Host

TALLEST = 0.2  # of the object's longer side, for a line of text
HEAVIEST = 0.35  # of the object's area, for all the text
LEAST_LENGTH = 2  # times the line's height
LEAST_STROKES = 6  # that a row through the line crosses: three or four letters
THICKEST = 0.45  # of the line's height, for a stroke
EVEN = 0.15  # strokes whose spacing varies by less are a pattern, as rain or a row of rays is
INK = 60  # levels between a banner and its letters
SAME_INK = 6  # levels
LEAST_INKED = 0.3  # of an emblem
BANNER = 0.95  # of its box

Box = tuple[slice, slice]


def without_captions(rgba: Host, level: int) -> Host:
    """The cut-out, less each line of small text that stands clear of its largest piece. Alpha counts from `level`."""
    shown = (rgba[..., 3] >= level).view(np.uint8)
    if cv2.connectedComponents(shown)[0] <= 2:
        return rgba
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(shown)
    pieces = np.asarray(labels, np.int32)
    main = 1 + int(statistics[1:, cv2.CC_STAT_AREA].argmax())
    small = statistics[:, cv2.CC_STAT_HEIGHT] <= TALLEST * statistics[main, 2:4].max()
    small[[0, main]] = False
    # What lies within the object's outline is its own, as a dial's numbers are.
    hull = cv2.convexHull(cv2.findNonZero((pieces == main).view(np.uint8)))
    small[pieces[cv2.fillConvexPoly(np.zeros_like(shown), hull, (1,)) > 0]] = False
    letters = small[pieces]
    text = np.zeros_like(letters)
    for box in _lines(statistics[small], letters.shape):
        if _is_text(_ink(rgba[box], letters[box])) and not _is_wordmark(rgba[box][letters[box]], rgba[pieces == main]):
            text[box] |= letters[box]
    if not 0 < text.sum() <= HEAVIEST * statistics[main, cv2.CC_STAT_AREA]:
        return rgba
    # The letters' faint edges go with them.
    erased = (cv2.dilate(text.view(np.uint8), np.ones((5, 5), np.uint8)) > 0) & (text | (shown == 0))
    return np.dstack([rgba[..., :3], rgba[..., 3] * ~erased])


def _lines(statistics: Host, shape: tuple[int, ...]) -> list[Box]:
    """Each piece reaches two thirds of its height to either side, and a little way up for a dot or an accent."""
    reached = np.zeros(shape, np.uint8)
    for x, y, width, height, _ in statistics.tolist():
        reach = 1 + height * 2 // 3
        reached[max(0, y - 1 - height // 4) : y + height, max(0, x - reach) : x + width + reach] = 1
    boxes = cv2.connectedComponentsWithStats(reached)[2][1:].tolist()
    return [np.s_[y : y + height, x : x + width] for x, y, width, height, _ in boxes]


def _ink(rgba: Host, letters: Host) -> Host:
    """The pieces themselves or, on a solid banner, what is printed on it."""
    x, y, width, height = cv2.boundingRect(letters.astype(np.uint8))
    if letters.sum() < BANNER * width * height:
        return np.asarray(letters & (rgba[..., 3] > rgba[letters, 3].max() // 2))
    colours = rgba[y : y + height, x : x + width, :3]
    apart = abs(colours - np.median(colours, (0, 1))).max(2)
    return np.asarray((apart > INK) & (np.median(apart) <= SAME_INK))


def _is_wordmark(letters: Host, emblem: Host) -> bool:
    """A logo's name is printed in the very ink of its emblem. Both are [N,4] pixels."""
    ink = np.median(letters[letters[:, 3] == letters[:, 3].max()], 0)
    return bool(np.mean(abs(emblem - ink).max(1) <= SAME_INK) >= LEAST_INKED)


def _is_text(ink: Host) -> bool:
    """Long and low, of many thin strokes at uneven steps. Beads, toes and crumbs are not thin."""
    x, y, width, height = cv2.boundingRect(ink.astype(np.uint8))
    if not height or width < LEAST_LENGTH * height:
        return False
    line = np.pad(ink[y : y + height, x : x + width], 1).astype(np.uint8)
    thickness = 2 * cv2.distanceTransform(line, cv2.DIST_L2, 3).max() - 1
    starts = line[:, 1:] > line[:, :-1]
    steps = np.diff(np.flatnonzero(starts[starts.sum(1).argmax()]))
    return bool(
        thickness <= THICKEST * height and len(steps) + 1 >= LEAST_STROKES and steps.std() > EVEN * steps.mean()
    )

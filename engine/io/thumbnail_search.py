"""What a thumbnail holds, and the search for one that is alike among many."""

import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled

SIDE = 24  # cells of brightness each way
BLOCKS = 4  # cells of colour each way
LENGTH = SIDE**2 + 3 * BLOCKS**2  # bytes in a thumbnail
UNKNOWN = 0  # the value of a cell that is not opaque
ALIKE = 6  # levels, by which a cell may differ. A dull picture's may by less:
CONTRAST_SHARE = 0.25
MEAN_SHARE = 0.2  # of what a cell may differ by, for the mean over all
STRETCH = 128  # thumbnails that are ruled out at a time


@compiled
def first_alike(ours: Host, theirs: Host, columns: Host, usual: Host) -> Host:
    """A row of theirs for each of ours, or -1. The least usual cell in each half of a thumbnail rules out most."""
    rows = np.empty(len(ours), np.int64)
    for i in range(len(ours)):
        own = ours[i]
        upper = _least_usual(own, usual, 0, SIDE**2 // 2)
        lower = _least_usual(own, usual, SIDE**2 // 2, SIDE**2)
        upper = upper if own[upper] != UNKNOWN else lower
        lower = lower if own[lower] != UNKNOWN else upper
        rows[i] = _search(own, theirs, columns[upper], own[upper], columns[lower], own[lower])
    return rows


@compiled
def _search(own: Host, theirs: Host, uppers: Host, upper: int, lowers: Host, lower: int) -> int:
    limit = _tolerance(own)
    for start in range(0, len(theirs), STRETCH):
        if _any_near(uppers[start : start + STRETCH], upper, lowers[start : start + STRETCH], lower):
            for row in range(start, min(start + STRETCH, len(theirs))):
                near = _gap(uppers[row], upper) <= ALIKE and _gap(lowers[row], lower) <= ALIKE
                if near and _alike(own, theirs[row], limit):
                    return row
    return -1


@compiled
def _any_near(uppers: Host, upper: int, lowers: Host, lower: int) -> bool:
    """In bytes and with no branch, so that it compiles to vector instructions."""
    least = np.uint8(255)
    for row in range(len(uppers)):
        above = np.uint8(max(uppers[row], upper) - min(uppers[row], upper))
        below = np.uint8(max(lowers[row], lower) - min(lowers[row], lower))
        least = min(least, max(above, below))
    return bool(least <= ALIKE)


@compiled
def _gap(one: int, other: int) -> int:
    return int(abs(np.int64(one) - np.int64(other)))


@compiled
def _least_usual(own: Host, usual: Host, start: int, stop: int) -> int:
    best = start
    for cell in range(start, stop):
        if own[best] == UNKNOWN or (
            own[cell] != UNKNOWN and _gap(own[cell], usual[cell]) > _gap(own[best], usual[best])
        ):
            best = cell
    return best


@compiled
def _tolerance(own: Host) -> float:
    count = total = squares = 0.0
    for cell in range(SIDE**2):
        count += own[cell] != UNKNOWN
        total += own[cell]
        squares += float(own[cell]) ** 2
    return float(min(ALIKE, CONTRAST_SHARE * (squares / count - (total / count) ** 2) ** 0.5))


@compiled
def _alike(own: Host, other: Host, limit: float) -> bool:
    count = total = 0
    for cell in range(LENGTH):
        if own[cell] != UNKNOWN:
            gap = _gap(own[cell], other[cell])
            if gap > limit:
                return False
            count += 1
            total += gap
    return total <= max(1.0, MEAN_SHARE * limit) * count

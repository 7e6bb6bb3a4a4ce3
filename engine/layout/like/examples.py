"""A user's boxes as examples to draw sizes and places from. The fewer there are, the more each is varied.

A class with few examples also borrows the other classes', moved by as much as its own are seen to differ.
"""

import numpy as np

from segmill.engine.io.sharing import Shared
from segmill.engine.language.pose import told_by_size
from segmill.engine.layout.like.survey import Survey
from segmill.kernels.arrays import Host

# An example's columns. The log of its box's longer side over the photo's shorter; then, as shares of the photo, its
# centre from the left, its lower edge from the top, and its height.
LENGTH = 0
ACROSS = 1
FOOT = 2
TALL = 3

UNIFORMS = 4  # for each object
FEW = 4  # a class with this many examples borrows half of the time
CENTRED = 0.5  # how far the foot drops as a box grows about its centre
SLOPE_PRIOR = 0.02  # a slope's weight, as a sum of squares, against what the boxes say
STEADY = 0.15  # the spread of the log of a class's lengths
DISTINCT = 0.12  # between two classes' means of that
FILLS_FRAME = 0.95  # no example grows beyond this length
LEAST_REACH = np.array([0.05, 0.02])  # across and down


class Examples:
    """Classes go by their places in the survey. The one after the last stands for any class that it lacks."""

    def __init__(self, survey: Survey) -> None:
        x, y, w, h, width, height = survey.boxes.T
        length = np.log(np.maximum(w, h) / np.minimum(width, height))
        order = np.argsort(survey.classes, kind="stable")
        rows = np.stack([length, (x + w / 2) / width, (y + h) / height, h / height], 1)[order]
        classes = survey.classes[order]
        self.counts = np.bincount(classes, minlength=len(survey.categories) + 1)
        self._starts = np.cumsum(self.counts) - self.counts
        self._rows = Shared(rows.round(7).ravel())

        means = self._sums(classes, rows) / np.maximum(self.counts, 1)[:, None]
        offsets = rows - means[classes]
        self._centres = self._trusted(means, offsets).round(7)
        self._slopes = self._fitted_slopes(classes, offsets).round(7)
        offsets[:, FOOT] -= self._slopes[classes] * offsets[:, TALL]
        self._reaches = self._widened(classes, offsets[:, ACROSS:TALL], survey.photos).round(7)
        by_size = set[str]().union(*told_by_size([category.name for category in survey.categories]))
        # For each class, whether it keeps to its own examples' sizes, since another size would be another class.
        self.sized = np.array([*(one.name in by_size for one in survey.categories), False]) & (self.counts > 0)
        self.sized |= self._of_distinct_sizes(means[:, LENGTH], self._sums(classes, offsets**2)[:, LENGTH])
        self._growth = round(max(0.15, 1.2 / survey.photos ** (1 / 3)), 7)

    def _sums(self, classes: Host, values: Host) -> Host:
        """Of each column, for each class."""
        return np.stack([np.bincount(classes, column, len(self.counts)) for column in values.T], 1)

    def _of_distinct_sizes(self, means: Host, squares: Host) -> Host:
        """The classes that are always of one size, as under a fixed camera, where another is always of a second."""
        spreads = np.sqrt(squares / np.maximum(self.counts - 1, 1))
        steady = (self.counts > FEW) & (spreads < STEADY)
        if not steady.any():
            return np.asarray(steady)
        return np.asarray(steady & (np.ptp(means[steady]) > max(DISTINCT, 2 * spreads[steady].max())))

    def _trusted(self, means: Host, offsets: Host) -> Host:
        """Each class's mean, drawn towards that of all as far as chance could explain the difference."""
        seen = self.counts > 0
        within = (offsets**2).sum(0) / max(1, len(offsets) - seen.sum())
        chance = within / np.maximum(self.counts, 1)[:, None]
        between = (means[seen].var(0) - chance[seen].mean(0)).clip(0)
        trust = seen[:, None] * between / (between + chance + 1e-12)
        overall = means[seen].mean(0)
        return np.asarray(overall + trust * (means - overall))

    def _fitted_slopes(self, classes: Host, offsets: Host) -> Host:
        """How far each class's foot drops as its box gets taller: nearer objects stand lower."""
        products, squares = self._sums(classes, offsets[:, FOOT:] * offsets[:, TALL:]).T
        pooled = (products.sum() + SLOPE_PRIOR * CENTRED) / (squares.sum() + SLOPE_PRIOR)
        return np.asarray((products + SLOPE_PRIOR * pooled) / (squares + SLOPE_PRIOR))

    def _widened(self, classes: Host, offsets: Host, photos: int) -> Host:
        """How far from its example an object of each class may stand: Silverman's rule, and more for few photos."""
        squares = offsets**2
        pooled = squares.sum(0) / max(1, len(squares) - np.count_nonzero(self.counts))
        counts = self.counts[:, None] + FEW
        spread = np.sqrt((self._sums(classes, squares) + FEW * pooled) / counts)
        return np.asarray(np.maximum(2.5 * spread / counts**0.2, LEAST_REACH * (1 + 10 / photos)))

    def draw(self, classes: Host, uniforms: Host) -> tuple[Host, Host, Host]:
        """For [B,K] classes and [B,K,UNIFORMS] numbers: lengths, [B,K,2] feet, and how far those may move."""
        borrow, which, first, second = np.moveaxis(uniforms, -1, 0)
        rows = self._rows.array.reshape(-1, 4)
        counts = self.counts[classes]
        borrowed = (borrow * (counts**2 + FEW**2) < FEW**2) & ~self.sized[classes]
        picks = np.where(borrowed, which * len(rows), self._starts[classes] + which * counts).astype(np.int64)
        owners = np.searchsorted(self._starts, picks, "right") - 1
        moved = self._centres[classes] - self._centres[owners]
        drawn = rows[picks] + moved

        growth = self._growth * (first - second) * ~self.sized[classes]
        growth = np.where(drawn[..., LENGTH] + growth > np.log(FILLS_FRAME), -abs(growth), growth)
        tall = rows[picks, TALL] * np.exp(moved[..., LENGTH])
        drawn[..., FOOT] += self._slopes[classes] * tall * np.expm1(growth)
        # Rounded, so that no machine's last bit of a power can change a mask.
        return np.exp(drawn[..., LENGTH] + growth).round(7), drawn[..., ACROSS:TALL].round(7), self._reaches[classes]

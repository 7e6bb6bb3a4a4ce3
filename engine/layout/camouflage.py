"""A silhouette on a ground of its own colour, such as a white logo on a page, would be a label on nothing."""

import numpy as np

from segmill.engine.layout.placement import SAME_COLOUR
from segmill.kernels.arrays import Host

MOST_ALIKE = 0.5  # of what lies under an object's box
SAMPLES = 12  # along each side of that box


def hidden(colours: Host, layers: Host, ground: Host, crop: tuple[int, ...]) -> Host:
    """[K] bool, for one scene's [K,3] flat colours or NaN, and its layers. `ground` is its photo, at any scale."""
    _, width, height, left, top = crop
    steps = (np.arange(SAMPLES) + 0.5) / SAMPLES

    def spread(start: Host, stop: Host, offset: int, side: int, pixels: int) -> Host:
        along = offset + start[:, None] + steps * (stop - start)[:, None]
        return np.asarray((along * pixels / side).astype(np.int64).clip(0, pixels - 1))

    columns = spread(layers["left"], layers["right"], left, width, ground.shape[1])
    rows = spread(layers["top"], layers["bottom"], top, height, ground.shape[0])
    under = ground[rows[:, :, None], columns[:, None, :]]
    alike = abs(under - colours[:, None, None]).sum(3) < SAME_COLOUR
    return np.asarray(alike.mean((1, 2)) > MOST_ALIKE)

"""Which pasted objects plainly hide which: where two visible masks meet, the later one lies over the earlier."""

from collections.abc import Sequence

from segmill.engine.sample import SceneObject
from segmill.kernels.runs import Runs

LEAST_CONTACT = 0.02  # of the canvas's width
FEWEST_COLUMNS = 5
LEAST_OUTLINE = 0.2  # of the smaller one's. With less, the two barely touch
MOST_VISIBLE = 0.95  # an object that shows more of itself than this doesn't look hidden


def mark_hidden(pasted: Sequence[SceneObject], slots: Sequence[int], runs: Runs, scene: int) -> None:
    """Set their `hidden_by`. `slots` are theirs in the scene, which may have distractors in others."""
    if len(pasted) < 2:
        return
    height, width = pasted[0].segmentation.size
    every = runs.areas.shape[1]
    by_slot = dict(zip(slots, pasted, strict=True))
    columns = max(FEWEST_COLUMNS, round(LEAST_CONTACT * width))
    for under, over in runs.contacts(scene, every, height, columns, LEAST_OUTLINE):
        if under in by_slot and over in by_slot and by_slot[under].visible_fraction <= MOST_VISIBLE:
            by_slot[under].hidden_by += (by_slot[over].id,)

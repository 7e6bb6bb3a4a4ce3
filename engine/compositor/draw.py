"""A plan's pixels and masks, with the visibility promise checked on the real masks."""

from typing import NamedTuple

import numpy as np

from segmill.engine.compositor.loader import Loader
from segmill.engine.layout.plan import Plan
from segmill.engine.layout.planner import Planner
from segmill.engine.layout.settings import LayoutSettings
from segmill.engine.stopwatch import Stopwatch
from segmill.kernels.arrays import Host, to_host
from segmill.kernels.paste import Pasted, paste
from segmill.kernels.runs import Runs, scan

# A net or a wire basket can shrink until most of its alpha is under the threshold. It would show with hardly a mask.
LEAST_OF_EXPECTED_AREA = 0.5


class Masks(NamedTuple):
    """All that labelling needs. It is small, and on the host."""

    plan: Plan
    runs: Runs
    placed: Host


def draw(plan: Plan, planner: Planner, loader: Loader, watch: Stopwatch, foreground: bool) -> tuple[Pasted, Masks]:
    """Scenes that break the promise are planned again, in place. That is rare enough to paste the whole batch again."""
    while True:
        with watch("decode"):
            loaded = loader.load(plan)
        with watch("paste"):
            pasted = paste(*loaded, planner.height, planner.width, foreground=foreground)
        with watch("masks"):
            masks = Masks(plan, scan(pasted.owners, plan.layers.shape[1]), to_host(pasted.placed))
            broken = breaks_promise(masks, planner.layout)
        if not broken.any():
            return pasted, masks
        with watch("plan"):
            plan.put(broken, planner.plan(plan.indices[broken], plan.attempts[broken] + 1))


def breaks_promise(masks: Masks, layout: LayoutSettings) -> Host:
    """[B] bool."""
    plan, visible = masks.plan, masks.runs.areas / np.maximum(masks.placed, 1)
    wrong = (visible < layout.min_visible) | (masks.placed < LEAST_OF_EXPECTED_AREA * plan.areas)
    return np.asarray((wrong & plan.used).any(1) | (visible.sum(1) < layout.mean_visible * plan.counts))

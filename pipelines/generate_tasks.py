"""Runs numbered tasks of a generation plan. It touches no bank, so several devices can each take their own numbers."""

from collections.abc import Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from segmill.engine.generation.finish import Outcome, Picture, finish
from segmill.engine.generation.plan import Plan
from segmill.pipelines.workers import ahead

if TYPE_CHECKING:
    from segmill.engine.generation.studio import Studio

AHEAD = 1  # tasks that the host finishes while the device draws the next


def run_tasks(
    studio: "Studio", plan: Plan, numbers: Iterable[int], done: Container[int] = ()
) -> Iterator[list[Outcome]]:
    """Each task's outcomes, in order, less the pictures whose identities are `done`."""

    def on_device(number: int) -> list[Picture]:
        drawings = [drawing for drawing in plan.task(number) if drawing.identity not in done]
        return list(studio.pictures(drawings)) if drawings else []

    def on_host(pictures: list[Picture]) -> list[Outcome]:
        return list(finishers.map(lambda picture: finish(picture, plan.settings), pictures))

    # The device's work stays in this thread, which CUDA graphs require. OpenCV, Numba and the codecs release the GIL.
    with ThreadPoolExecutor(4) as finishers, ThreadPoolExecutor(1) as host:
        yield from ahead(host, on_host, map(on_device, numbers), AHEAD)

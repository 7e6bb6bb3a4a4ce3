"""`segmill compose`: banks and a recipe in, a dataset out.

To follow a sample, read on in `composer.py`, then in `engine`: `layout/planner.py`, `compositor/draw.py`, `labels.py`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from segmill.engine.compositor.backends import Backends, choose_backends
from segmill.engine.errors import SegmillError
from segmill.engine.io.stores import locate
from segmill.engine.stopwatch import Stopwatch
from segmill.exporters.dataset.output import Output
from segmill.exporters.exporting.inputs import remember_inputs
from segmill.pipelines.compose.composer import ShardWork
from segmill.pipelines.compose.job import Job, Report, open_job
from segmill.pipelines.compose.machine import check_cache
from segmill.pipelines.compose.shortfall import few_expressions
from segmill.pipelines.recipes.keywords import Banks, RecipeKeywords, recipe_from
from segmill.pipelines.recipes.recipe import Recipe, RecipeSource
from segmill.pipelines.run.dataset import Division, Missing, Outcome, cut, write_dataset
from segmill.pipelines.run.placement import placement
from segmill.pipelines.run.progress import Progress

MAX_SHARDS = 1_000_000


@dataclass(frozen=True)
class ComposeSummary:
    finished: bool  # False while other ranks have shards to write; the rest is then of this rank's alone
    count: int  # images in the dataset
    made: int  # of those, by this run
    shards: int
    bytes: int
    seconds: float
    backends: str
    tally: dict[str, int]  # objects, small, medium, large, expressions, replanned
    stages: dict[str, float]  # seconds, summed over workers
    rarer: dict[str, float]  # categories that lack large segments, and how often they come for their weight
    skipped: dict[str, str]  # unusable backgrounds, with the reasons
    notes: tuple[str, ...] = ()  # on the inputs and settings, as `progress` was told them
    few_expressions: str = ""  # if there are hardly any, a line with the likely cause


class ComposeKeywords(RecipeKeywords, total=False):
    """Beside the recipe's, how the job is run. None of these changes a label."""

    workers: int | None
    rank: int | None
    world_size: int | None
    ray: str | None
    repair: bool
    overwrite: bool
    device: str | Backends
    decoder: str
    encoder: str
    cache_mb: int | None
    progress: Progress | None


def compose(
    bank: Banks,
    out: str | Path,
    count: int | None = None,
    recipe: RecipeSource = None,
    **keywords: Unpack[ComposeKeywords],
) -> ComposeSummary:
    """Write `count` samples to the folder `out`, or finish what an earlier call began there.

    Keywords override `settings`, any recipe settings by dotted name, which override the `recipe`.
    """
    began = time.perf_counter()
    resolved = recipe_from(bank, count, recipe, keywords, ComposeKeywords)
    wanted = _checked_count(resolved)
    progress = keywords.get("progress") or Progress()
    cache_mb = check_cache(keywords.get("cache_mb"))
    where = placement(keywords.get("workers"), keywords.get("rank"), keywords.get("world_size"), keywords.get("ray"))
    backends = _backends(keywords)
    if where.ray:  # this machine then needs none of the hardware
        used = "Back ends as each actor finds them"
        kind = str(keywords.get("device", "auto"))
    else:
        used = str(backends())
        kind = backends().device or "cpu"
    job = open_job(resolved)
    if job.relighter.model_settings and kind == "cpu":
        where = replace(where, workers=1)  # torch uses every core
    notes = tuple(job.notes())
    for note in (*notes, f"{used}, {where}."):
        progress.note(note)

    def divide(output: Output) -> Division:
        held = output.held(resolved.shard_size)
        if held > wanted:
            progress.note(f"{out} already reaches {held:,} images, and keeps them all.")
        return Division(cut(max(wanted, held), resolved.shard_size))

    def write(missing: Missing) -> list[Report]:
        return missing.write(ShardWork(job, missing.output.sink, sum(missing.sizes), backends, cache_mb), kind)

    draft = job.draft()
    remember_inputs(draft, job.planner.catalogue, job.planner.backgrounds)
    outcome = write_dataset(
        locate(out),
        draft,
        divide,
        write,
        where=where,
        progress=progress,
        repair=keywords.get("repair", False),
        overwrite=keywords.get("overwrite", False),
    )
    return _summary(outcome, job, notes, used, time.perf_counter() - began)


def _checked_count(recipe: Recipe) -> int:
    if not recipe.count:
        raise SegmillError("Say how many images to make, with `count`.")
    if recipe.count > MAX_SHARDS * recipe.shard_size:
        raise SegmillError(f"That is over the limit of {MAX_SHARDS:,} shards. Raise `shard_size`.")
    return recipe.count


def _backends(keywords: ComposeKeywords) -> Callable[[], Backends]:
    """They are chosen where the work is done."""
    device = keywords.get("device", "auto")
    if isinstance(device, Backends):
        return partial(Backends, *device)
    return partial(choose_backends, device, keywords.get("decoder", "auto"), keywords.get("encoder", "auto"))


def _summary(outcome: Outcome, job: Job, notes: tuple[str, ...], backends: str, seconds: float) -> ComposeSummary:
    watch = Stopwatch()
    skipped = job.skipped()
    for report in outcome.results:
        watch.add(report.seconds)
        skipped |= report.skipped
    return ComposeSummary(
        finished=outcome.finished,
        count=outcome.count,
        made=outcome.done,
        shards=len(outcome.shards),
        bytes=sum(shard.bytes for shard in outcome.shards),
        seconds=seconds,
        backends=backends,
        tally=dict(outcome.tally),
        stages=watch.take(),
        rarer=job.planner.rarer_categories(),
        skipped=skipped,
        notes=notes,
        few_expressions=few_expressions(job, outcome.count, outcome.tally["expressions"]),
    )

"""`segmill compose`: banks and a recipe in, a dataset out.

To follow a sample, read on in `mill.py`, then `engine/layout/planner.py`, `engine/compositor/draw.py` and `labels.py`.
"""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segmill.engine.compositor.backends import Backends, choose_backends
from segmill.engine.errors import SegmillError
from segmill.engine.stopwatch import Stopwatch
from segmill.exporters.output import open_output
from segmill.pipelines.job import Job, open_job
from segmill.pipelines.launch import make_shards, share_out
from segmill.pipelines.progress import Progress
from segmill.pipelines.recipe import make_recipe
from segmill.pipelines.workers import worker_count

MAX_SHARDS = 1_000_000
MAX_CACHE_MB = 1 << 18


@dataclass(frozen=True)
class ComposeSummary:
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


def compose(
    bank: str | Path | Sequence[str | Path],
    out: str | Path,
    count: int | None = None,
    *,
    size: int | tuple[int, int] | str | None = None,
    seed: int | None = None,
    objects: int | tuple[int, int] | str | None = None,
    backgrounds: str | Path | None = None,
    hosts: str | Path | None = None,
    shard_size: int | None = None,
    relight: str | None = None,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    device: str = "auto",
    decoder: str = "auto",
    encoder: str = "auto",
    cache_mb: int | None = None,
    progress: Progress | None = None,
) -> ComposeSummary:
    """Write `count` samples to the folder `out`, or finish what an earlier call began there.

    Arguments override `settings`, any recipe settings by dotted name, which override the `recipe`.
    """
    began = time.perf_counter()
    flags: dict[str, Any] = {
        "count": count,
        "size": size,
        "seed": seed,
        "shard_size": shard_size,
        "layout.objects": objects,
    }
    flags |= {"relight.method": relight, "backgrounds.folder": backgrounds, "backgrounds.annotations": hosts}
    given = {**(settings or {}), **{name: value for name, value in flags.items() if value is not None}}
    resolved = make_recipe(recipe, [bank] if isinstance(bank, str | Path) else bank, given)
    if not resolved.count:
        raise SegmillError("Say how many images to make, with --count.")
    if resolved.count > MAX_SHARDS * resolved.shard_size:
        raise SegmillError(f"That is over the limit of {MAX_SHARDS:,} shards. Raise --shard-size.")
    if cache_mb is not None and not 0 <= cache_mb <= MAX_CACHE_MB:
        raise SegmillError(f"cache_mb must be from 0 to {MAX_CACHE_MB}, not {cache_mb}.")
    backends, workers = choose_backends(device, decoder, encoder), worker_count(workers)
    return run_job(open_job(resolved), Path(out), backends, workers, cache_mb, progress or Progress(), began)


def run_job(
    job: Job, out: Path, backends: Backends, workers: int, cache_mb: int | None, progress: Progress, began: float
) -> ComposeSummary:
    asked, size = job.recipe.count or 0, job.recipe.shard_size
    watch, skipped = Stopwatch(), dict[str, str]()
    for note in job.planner.catalogue.notes:
        progress.note(note)
    with open_output(out, job.draft(backends.device)) as output:
        if (count := max(asked, output.held(size))) > asked:
            progress.note(f"{out} already reaches {count:,} images. None is removed, so the dataset has that many.")
        everything = [range(start, min(start + size, count)) for start in range(0, count, size)]
        spans = {number: everything[number] for number in output.missing(list(map(len, everything)))}
        made = sum(map(len, spans.values()))
        mills, machine = share_out(job, backends, workers, len(spans), cache_mb)
        progress.note(f"{backends}, {workers} worker{'s' * (workers > 1)}.")
        progress.start(count, count - made, "images")
        if spans:
            output.begin(list(spans))
            with closing(make_shards(job, mills, machine, out, spans, progress.advance)) as shards:
                for shard, report in shards:
                    output.commit(shard)
                    watch.add(report.seconds)
                    skipped |= report.skipped
        manifest = output.finish()

    tally = sum((Counter(shard.tally) for shard in manifest.shards), Counter[str]())
    stored, seconds = sum(shard.bytes for shard in manifest.shards), time.perf_counter() - began
    rarer = job.planner.rarer_categories()
    return ComposeSummary(
        count, made, len(manifest.shards), stored, seconds, str(backends), dict(tally), watch.take(), rarer, skipped
    )

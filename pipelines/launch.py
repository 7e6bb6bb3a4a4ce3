"""Spreading a job's shards over this machine."""

import os
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path
from typing import Any

import loky

from segmill.engine.compositor.backends import Backends
from segmill.exporters.manifest import Shard
from segmill.pipelines.job import Job, Report
from segmill.pipelines.mill import Machine, Mill
from segmill.pipelines.workers import processes

CPU_CACHE_MB = 768  # for each process
GPU_CACHE_MB = 16384


def share_out(job: Job, backends: Backends, workers: int, shards: int, cache_mb: int | None) -> tuple[int, Machine]:
    """How many mills to run, and how. With fewer shards than workers, the spare cores become threads."""
    if backends.device:
        cache_mb = _gpu_cache_mb(backends.device) if cache_mb is None else cache_mb
        return 1, Machine(backends, cache_mb, threads=workers, helpers=max(0, workers - 2))
    mills = 1 if job.recipe.relight.method == "ic-light" else max(1, min(workers, shards))  # torch uses every core
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    cache_mb = min(CPU_CACHE_MB, memory_mb // (4 * mills)) if cache_mb is None else cache_mb
    return mills, Machine(backends, cache_mb, threads=min(4, workers // mills))


def _gpu_cache_mb(device: str) -> int:
    import torch

    return min(GPU_CACHE_MB, torch.cuda.mem_get_info()[0] >> 22) if device != "cpu" else CPU_CACHE_MB


def make_shards(
    job: Job, mills: int, machine: Machine, folder: Path, spans: dict[int, range], advance: Callable[[int], None]
) -> Generator[tuple[Shard, Report], None, None]:
    """Write the shards under their temporary names, and yield each when it is whole."""
    if mills == 1:
        with Mill(job, machine) as mill:
            for shard in mill.shards(folder, spans, advance):
                yield shard, mill.report()
        return
    ticks, waiting = loky.backend.get_context().SimpleQueue(), iter(spans.items())
    with processes(mills, _open_mill, job, machine, ticks) as pool:
        running: set[Any] = set()
        while True:
            while len(running) < 2 * mills and (task := next(waiting, None)):
                running.add(pool.submit(_make_shard, folder.resolve(), *task))
            if not running:
                return
            done, running = wait(running, 0.25, FIRST_COMPLETED)
            while not ticks.empty():
                advance(ticks.get())
            yield from (future.result() for future in done)


_mill: Mill
_ticks: Any


def _open_mill(job: Job, machine: Machine, ticks: Any) -> None:
    global _mill, _ticks
    _mill, _ticks = Mill(job, machine), ticks


def _make_shard(folder: Path, number: int, span: range) -> tuple[Shard, Report]:
    unsent = 0

    def advance(count: int) -> None:
        nonlocal unsent
        if (unsent := unsent + count) >= 32:
            _ticks.put(unsent)
            unsent = 0

    (shard,) = _mill.shards(folder, {number: span}, advance)
    _ticks.put(unsent)
    return shard, _mill.report()

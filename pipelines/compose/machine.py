"""How much of a machine one composer takes."""

import os
from typing import NamedTuple

from segmill.engine.compositor.backends import Backends
from segmill.engine.errors import SegmillError

CPU_CACHE_MB = 768
GPU_CACHE_MB = 16384
MAX_CACHE_MB = 1 << 18
MOST_HELPERS = 16
CPU_BATCH_PIXELS = 8 << 20
WHOLE_BATCH_PIXELS = 1 << 20  # on a CPU, for a consumer of whole images, so that they stay in its cache
GPU_BATCH_PIXELS = 128 << 20


class Machine(NamedTuple):
    """How a composer runs. None of this changes a label."""

    backends: Backends
    cache_mb: int
    threads: int = 1  # that decode and encode
    helpers: int = 0  # processes that plan and label
    whole_images: bool = False  # are taken, and no JPEG

    @property
    def batch_pixels(self) -> int:
        if self.backends.device:
            return GPU_BATCH_PIXELS
        return WHOLE_BATCH_PIXELS if self.whole_images else CPU_BATCH_PIXELS


def check_cache(cache_mb: int | None) -> int | None:
    if cache_mb is not None and not 0 <= cache_mb <= MAX_CACHE_MB:
        raise SegmillError(f"`cache_mb` must be from 0 to {MAX_CACHE_MB}, not {cache_mb}.")
    return cache_mb


def machine_for(backends: Backends, cores: int, cache_mb: int | None) -> Machine:
    """By default, all the composers' caches together take a quarter of the memory at most."""
    if cache_mb is None and backends.device == "cuda":
        import torch

        cache_mb = min(GPU_CACHE_MB, torch.cuda.mem_get_info()[0] >> 22)
    elif cache_mb is None:
        memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
        cache_mb = min(CPU_CACHE_MB, memory_mb * cores // (4 * (os.cpu_count() or 1)))
    if backends.device == "cpu" and backends.encoder == "triton":
        # Triton's interpreter keeps its state in globals, so the encoder can't run in a thread beside the paste.
        return Machine(backends, cache_mb)
    if backends.device:
        # nvJPEG's threads spin while they wait for the GPU, so they and the helpers get half the cores each.
        threads = max(min(cores, 2), cores // 2) if backends.encoder == "nvjpeg" else cores
        # The Triton encoder needs no threads, which leaves labelling as the host's main work.
        helpers = 3 * cores // 4 if backends.encoder == "triton" else cores // 2
        return Machine(backends, cache_mb, threads, min(MOST_HELPERS, helpers) if cores > 2 else 0)
    return Machine(backends, cache_mb, threads=min(4, cores))

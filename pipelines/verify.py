"""`segmill verify`: is a dataset what its manifest says, and does each sample agree with itself?"""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from segmill.engine.errors import SegmillError
from segmill.engine.io.stores import locate
from segmill.exporters.dataset.checks import image_faults, label_faults, mask_faults
from segmill.exporters.dataset.indexes import Sizes, dali_index, dali_name
from segmill.exporters.dataset.manifest import MANIFEST, Manifest, Shard, read_manifest
from segmill.exporters.dataset.shards import Stored, read_shard
from segmill.pipelines.run.by_shard import Task, by_shard, tasks_of
from segmill.pipelines.run.progress import Progress


class Fault(NamedTuple):
    file: str
    key: str  # the sample's, or empty for a fault of the whole file
    problem: str

    def __str__(self) -> str:
        return f"{self.file}{f', sample {self.key}' if self.key else ''}: {self.problem}"


@dataclass(frozen=True)
class VerifySummary:
    shards: int
    samples: int  # that could be read
    faults: list[Fault]
    seconds: float


def verify(dataset: str | Path, *, workers: int | None = None, progress: Progress | None = None) -> VerifySummary:
    """Check every byte. Faults are returned; only a dataset with no readable manifest raises."""
    began = time.perf_counter()
    folder = locate(dataset).resolve()
    manifest = read_manifest(locate(dataset))
    faults = list(_manifest_faults(folder, manifest))
    samples = 0
    last = ""
    check = partial(_check_shard, folder, {category.id: category.name for category in manifest.categories})
    with closing(by_shard(check, tasks_of(manifest.shards), workers, progress or Progress())) as results:
        for shard, (keys, found) in zip(manifest.shards, results, strict=True):
            # Keys that rise are unique, and that takes no memory to see.
            unordered = [key for before, key in pairwise([last, *keys]) if key <= before]
            faults += found + [Fault(shard.name, key, "its key is repeated or out of order") for key in unordered]
            samples += len(keys)
            last = keys[-1] if keys else last
    return VerifySummary(len(manifest.shards), samples, faults, time.perf_counter() - began)


def _manifest_faults(folder: Path, manifest: Manifest) -> Iterator[Fault]:
    if (total := sum(shard.count for shard in manifest.shards)) != manifest.count:
        yield Fault(MANIFEST, "", f"its count is {manifest.count}, but its shards' counts add up to {total}")
    if len({category.id for category in manifest.categories}) < len(manifest.categories):
        yield Fault(MANIFEST, "", "two categories have the same id")
    for name in sorted({path.name for path in folder.glob("shard-*.tar")} - {shard.name for shard in manifest.shards}):
        yield Fault(name, "", "it is not in the manifest, but a reader of shard-*.tar would take it")


def _check_shard(folder: Path, names: Mapping[int, str], task: Task) -> tuple[list[str], list[Fault]]:
    shard = task.shard
    faults = list[Fault]()
    sizes = list[Sizes]()
    tally = Counter[str]()
    try:
        for stored in read_shard(folder, shard):
            sizes.append(stored.sizes())
            faults += [Fault(shard.name, stored.key, problem) for problem in _sample_faults(stored, names, tally)]
        faults = faults or list(_record_faults(folder, shard, sizes, tally))
    except (SegmillError, OSError) as error:
        faults.append(Fault(shard.name, "", str(error)))
    return [key for key, _, _ in sizes], faults


def _sample_faults(stored: Stored, names: Mapping[int, str], tally: Counter[str]) -> list[str]:
    try:
        sample = stored.labels()
    except SegmillError as error:
        return [str(error)]
    tally.update(objects=len(sample.objects), expressions=len(sample.expressions))
    return list(label_faults(sample, names)) or [*mask_faults(sample), *image_faults(stored.jpeg, sample)]


def _record_faults(folder: Path, shard: Shard, sizes: list[Sizes], tally: Counter[str]) -> Iterator[Fault]:
    """Whether what is recorded of a sound shard is true of it."""
    for name, count in tally.items():
        if shard.tally.get(name, count) != count:
            yield Fault(shard.name, "", f"it has {count} {name}, but the manifest says {shard.tally[name]}")
    index = folder / dali_name(shard.name)
    if index.is_file() and index.read_bytes() != dali_index(sizes):
        yield Fault(index.name, "", "it is not the index of its shard. Remove it, and compose again to make another")

"""A segmill dataset as a side of an export, a shard to a process."""

from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.sample import Sample
from segmill.exporters.dataset.checks import label_faults
from segmill.exporters.dataset.manifest import Manifest
from segmill.exporters.dataset.shards import Stored, read_shard
from segmill.exporters.exporting.format import Scene
from segmill.exporters.exporting.inputs import Pictures, held_out_origins, pictures_of, unseen_note
from segmill.exporters.exporting.leaks import Watch, origins_of, same_input
from segmill.exporters.exporting.side import Side
from segmill.exporters.exporting.spool import Spool, Tally
from segmill.pipelines.run.by_shard import Task, by_shard, tasks_of
from segmill.pipelines.run.progress import Progress


@dataclass(frozen=True)
class Shards:
    folder: Path
    manifest: Manifest
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return self.manifest.count

    def write(self, side: Side, workers: int | None, progress: Progress, watch: Watch | None = None) -> Tally:
        job = _Job(self.folder.resolve(), side, watch)
        tally = Tally()
        with closing(by_shard(job.convert, tasks_of(self.manifest.shards, side.images), workers, progress)) as tallies:
            for more in tallies:
                tally.add(more)
        return tally

    def watch(self, tally: Tally, training: "Shards") -> Watch:
        pictures = self.pictures(self.notes)
        used = [(one.name, likeness) for one, likeness in pictures if one in tally.origins or one.role == "distractor"]
        copies = held_out_origins(training.pictures(self.notes), used)
        return Watch(tally.origins, same_input(training.manifest, self.manifest), copies=copies)

    def pictures(self, notes: list[str]) -> Pictures:
        """Those that it may have been made from. If they are not at hand, a note is added."""
        pictures = pictures_of(self.manifest)
        if pictures is None:
            notes.append(unseen_note(self.folder))
        return pictures or []


@dataclass(frozen=True)
class _Job:
    dataset: Path
    side: Side
    watch: Watch | None

    def convert(self, task: Task) -> Tally:
        tally = Tally()
        part_size = self.side.part_size
        samples = read_shard(self.dataset, task.shard)
        for _, indices in groupby(task.span, lambda index: part_size and index // part_size):
            span = list(indices)
            with self.side.spool(span[0], task.shard.name, tally) as spool:
                for index, stored in zip(span, samples, strict=False):
                    try:
                        sample = self._write(index, stored, spool)
                    except SegmillError as error:
                        place = f"sample {stored.key} of {self.dataset / task.shard.name}"
                        raise SegmillError(f"Can't export the damaged {place}: {error}") from None
                    if self.watch:
                        tally.origins.update(self.watch.shared(sample, stored.jpeg))
                    elif self.side.context.side == "val":
                        tally.origins.update(origins_of(sample))
        for _ in samples:  # the checksum is tested after the last, even if a limit has been reached
            pass
        return tally

    def _write(self, index: int, stored: Stored, spool: Spool) -> Sample:
        sample = stored.labels()
        if fault := next(label_faults(sample, self.side.context.names), None):
            raise SegmillError(fault)
        self.side.write(Scene(self.side.first_id + index, self.side.key(stored.key), sample), stored.jpeg, spool)
        return sample

"""One device's production line: plan, draw, encode and label, write.

    helpers   plan -> decode ->        -> label  ->
    device                      draw ->            -> write
    encoder                            -> encode ->

On the CPU the helpers are this thread. Beside a GPU they are processes, and the stages overlap.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, pairwise
from typing import Any, TypeVar

from segmill.engine.compositor.backends import Backends
from segmill.engine.compositor.decoders import make_decoder
from segmill.engine.compositor.draw import Masks, draw, draw_spliced
from segmill.engine.compositor.encoders import make_encoder
from segmill.engine.compositor.loader import Loader
from segmill.engine.compositor.reader import DeviceReader, HostReader, threaded_reader
from segmill.engine.effects.look import Look
from segmill.engine.effects.relighter import relight
from segmill.engine.io.stores import on_store
from segmill.engine.layout.plan import Plan
from segmill.engine.sample import Sample
from segmill.engine.stopwatch import Stopwatch
from segmill.exporters.dataset.manifest import sample_key
from segmill.exporters.dataset.shards import Stored
from segmill.exporters.dataset.sink import ShardSink
from segmill.kernels.arrays import Array
from segmill.kernels.paste import Pasted
from segmill.kernels.splice import can_splice
from segmill.pipelines.compose.job import Job, Report
from segmill.pipelines.compose.machine import Machine, machine_for
from segmill.pipelines.compose.writing import WRITERS, Batch, write_shards
from segmill.pipelines.run.pool import function_pool
from segmill.pipelines.run.slots import Runner
from segmill.pipelines.run.workers import Inline, Threads, ahead, finished

T = TypeVar("T")
R = TypeVar("R")

STORE_READERS = 32  # threads, which mostly wait
PLANS = 64  # scenes planned in one call, at least


def _step(job: Job, task: tuple[Callable[[Job, Any], Any], Any]) -> Any:
    """A helper's task is one of the job's methods, and its argument."""
    method, argument = task
    return method(job, argument)


class Composer(ExitStack):
    def __init__(self, job: Job, machine: Machine) -> None:
        super().__init__()
        self.job = job
        self.watch = Stopwatch()
        self.skipped = dict[str, str]()
        backends, cache_mb, threads, helpers, _ = machine
        planner = job.planner
        self._light = job.light(backends.device) if job.relighter.changes_pixels else None
        self._look = Look(job.relighter.leaves(job.recipe.look), planner.seed)
        self._may_splice = not (backends.device or self._light)
        self._pixels = machine.batch_pixels
        self._batch = self._batch_at(planner.width, planner.height)
        if job.relighter.model_settings:
            self._batch = job.recipe.relight.batch
        self._lookahead = 2 * helpers
        self._in_flight = max(helpers, 2 if threads > 1 else 0)

        self._helpers = self.enter_context(function_pool(partial(_step, job), helpers))
        self._codecs = self._threads("codec", threads)
        self._encoding = self._threads("encode", threads, 1)
        self._writing = self._threads("write", threads, WRITERS)
        self._loader = Loader(self._reader(machine), cache_mb)
        self._decoding = self.enter_context(Threads(2, "decode")) if backends.device else None
        self._encoder = make_encoder(backends, job.recipe.quality, self._codecs, threads)

    def _reader(self, machine: Machine) -> HostReader | DeviceReader:
        """Reading a level is mostly Python, so threads can't feed a GPU. They do suit a store, where it is waiting."""
        backends, _, threads, helpers, _ = machine
        remote = any(on_store(bank.folder) for bank in self.job.planner.catalogue.banks)
        if backends.device and helpers and not remote:
            read = partial(ahead, partial(self._help, Job.read), depth=helpers)
            return DeviceReader(backends.device, make_decoder(backends, threads), read, helpers)
        readers = STORE_READERS if remote else threads
        return threaded_reader(self.job.files, backends, self._threads("read", readers), readers)

    def _threads(self, name: str, threads: int, most: int | None = None) -> Executor:
        return self.enter_context(Threads(most or threads, name)) if threads > 1 else Inline()

    def _batch_at(self, width: int, height: int) -> int:
        return max(1, min(256, self._pixels // (width * height)))

    def _batches(self, plan: Plan) -> Iterator[Plan]:
        """In order. A batch's scenes have one size."""
        planner = self.job.planner
        start = 0
        for size, alike in groupby(map(planner.size_of, plan.crops.tolist())):
            stop = start + len(list(alike))
            step = self._batch_at(*size) if planner.own_sizes else self._batch
            for first in range(start, stop, step):
                yield plan.part(first, min(first + step, stop))
            start = stop

    def _plans(self, spans: Iterable[range]) -> Iterator[Plan]:
        """A plan for each batch. No batch crosses from one span to the next."""
        step = self._batch * -(-PLANS // self._batch)
        chunks = (span[start : start + step] for span in spans for start in range(0, len(span), step))
        for plan, report in ahead(partial(self._help, Job.plan), chunks, self._lookahead):
            self._note(report)
            yield from self._batches(plan)

    def drawn(self, spans: Iterable[range]) -> Iterator[tuple[Pasted, Masks]]:
        """Batches of whole scenes, on the device, with their masks."""
        return self._drawn(self._plans(spans))

    def _drawn(self, plans: Iterable[Plan]) -> Iterator[tuple[Pasted, Masks]]:
        for plan, following in pairwise(chain(plans, [None])):
            assert plan is not None
            if self._decoding and following is not None:
                self._loader.expect(following, self._decoding)
            pasted, masks = draw(plan, self.job.planner, self._loader, self.watch, bool(self._light), self._look)
            if self._light:
                with self.watch("relight"):
                    pasted = relight(self._light, self.job.recipe.relight, pasted, masks)
            yield pasted, masks

    def _encoded(self, spans: Iterable[range]) -> Iterator[tuple[Future[list[bytes]], Masks]]:
        """Batches of JPEGs, which another thread may still be making."""
        planner = self.job.planner
        for spliced, plans in groupby(self._plans(spans), self._splices):
            if spliced:
                for plan in plans:
                    jpegs, masks = draw_spliced(plan, planner, self._loader, self.watch, self._codecs, self._look)
                    yield finished(jpegs), masks
            else:
                for pasted, masks in self._drawn(plans):
                    yield self._encoding.submit(self._encode, pasted.images), masks

    def _splices(self, plan: Plan) -> bool:
        """The answer is the same for all the scenes of one background, so the loader keeps each in only one form."""
        return self._may_splice and can_splice(self.job.planner.sized_for(plan).width)

    def _encode(self, images: Array) -> list[bytes]:
        with self.watch("encode"):
            return self._encoder(images)

    def labelled(self, spans: Iterable[range]) -> Iterator[tuple[Pasted, Masks, list[Sample]]]:
        """The same batches with their labels, for a consumer that wants no JPEG."""
        pending: deque[tuple[Pasted, Masks]] = deque()

        def masks_alone() -> Iterator[Masks]:
            for batch in self.drawn(spans):
                pending.append(batch)
                yield batch[1]

        for samples in ahead(partial(self._help, Job.samples), masks_alone(), self._in_flight):
            yield *pending.popleft(), samples

    def _help(self, method: Callable[[Job, T], R], argument: T) -> Future[R]:
        return self._helpers.submit((method, argument))

    def _note(self, report: Report) -> None:
        self.watch.add(report.seconds)
        self.skipped |= report.skipped

    def report(self) -> Report:
        """What has been timed and skipped since the last report."""
        skipped = self.skipped
        self.skipped = {}
        return Report(self.watch.take(), skipped)

    def stored(self, spans: Iterable[range]) -> Iterator[Batch]:
        """Batches of finished samples, in order, with their tallies."""
        pending: deque[tuple[list[int], Future[Any], Future[Any]]] = deque()

        def oldest() -> Batch:
            indices, encoding, labelling = pending.popleft()
            jpegs = encoding.result()
            texts, tally, labelled = labelling.result()
            self._note(labelled)
            return list(map(Stored, map(sample_key, indices), jpegs, texts)), tally

        for encoding, masks in self._encoded(spans):
            pending.append((masks.plan.indices.tolist(), encoding, self._help(Job.serialise, masks)))
            if len(pending) > self._in_flight:
                yield oldest()
        while pending:
            yield oldest()

    def shards(self, sink: ShardSink, spans: dict[int, range], advance: Callable[[int], None]) -> None:
        """Write and commit each numbered span of samples."""
        batches = self.stored(spans.values())

        def own(span: range) -> Iterator[Batch]:
            left = len(span)
            while left:
                batch = next(batches)
                left -= len(batch[0])
                yield batch
                advance(len(batch[0]))

        for seconds in write_shards(sink, ((number, own(span)) for number, span in spans.items()), self._writing):
            self.watch.add(seconds)


@dataclass(frozen=True)
class ShardWork:
    """What a pool's workers open: called with its cores, it gives a function of shard numbers."""

    job: Job
    sink: ShardSink
    count: int
    backends: Callable[[], Backends]  # chosen where the work is done
    cache_mb: int | None

    @contextmanager
    def __call__(self, cores: int) -> Iterator[Runner]:
        size = self.job.recipe.shard_size
        with Composer(self.job, machine_for(self.backends(), cores, self.cache_mb)) as composer:

            def run(numbers: list[int], advance: Callable[[int], None]) -> Report:
                spans = {n: range(n * size, min(n * size + size, self.count)) for n in numbers}
                composer.shards(self.sink, spans, advance)
                return composer.report()

            yield run

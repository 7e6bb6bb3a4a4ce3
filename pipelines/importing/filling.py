"""Filling a bank from a source's items, with commits to go on from."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import xxhash

from segmill.engine.bank import format as layout
from segmill.engine.bank.prepare import Prepared, prepare
from segmill.engine.bank.skipped import SKIPPED_LIST, skip_list
from segmill.engine.bank.writer import BankWriter, writing
from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError
from segmill.engine.models.licences import licence_of
from segmill.engine.sources.source import Item, Skipped, Source
from segmill.pipelines.run.pool import function_pool
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.run.workers import ahead, batched

RULES = 8  # in a bank's progress. It goes up when the same source comes to give other segments or identities
ITEMS_A_TASK = 4
ITEMS_A_WORKER = 24  # fewer don't pay for starting it
COMMIT_SECONDS = 120
MATTING_THREADS = 4  # they share one model, and each holds a photo and its activations
CAPTION = "text beside an object, erased as a caption"

Read = tuple[list[str], list[Prepared | Skipped]]  # some items' identities, and what came of them


@dataclass(frozen=True)
class ImportSummary:
    segments: int
    categories: int  # that have segments
    skipped: dict[str, int]  # by reason
    seconds: float
    names: tuple[str, ...] = ()  # of those categories
    notes: tuple[str, ...] = ()  # on the source, as `progress` was told them


def fill_bank(
    source: Source,
    name: str,
    bank: Path,
    min_area: int,
    workers: int,
    progress: Progress | None = None,
    *,
    threads: bool = False,
    save: Callable[[], None] = lambda: None,
) -> ImportSummary:
    """`threads` is for items that hold a model, and so can't be sent to other processes. `save` follows a commit."""
    began = time.perf_counter()
    progress = progress or Progress()
    existed = bank.exists()
    with writing(bank, source.categories, given_ids=source.given_ids, source=name) as writer:
        writer.header.models |= {model: licence_of(model) for model in source.models}
        writer.header.held_out = source.held_out
        skipped = _fill(writer, source, min_area, workers, threads, progress, save)
        counts = writer.header.counts
        if not any(counts):
            ours = (layout.HEADER, layout.INDEX, layout.RECORDS, layout.order_name(0), SKIPPED_LIST)
            for file in ours:
                (bank / file).unlink(missing_ok=True)
            if not existed:
                bank.rmdir()
            causes = "; ".join(f"{count} × {reason}" for reason, count in skipped.most_common()) or "it is empty"
            raise SegmillError(f"Nothing in {name} can be imported: {causes}.")
    names = tuple(category.name for category, count in zip(source.categories, counts, strict=True) if count)
    seconds = time.perf_counter() - began
    return ImportSummary(sum(counts), len(names), dict(skipped.most_common()), seconds, names, source.notes)


def _fill(
    writer: BankWriter,
    source: Source,
    min_area: int,
    workers: int,
    threads: bool,
    progress: Progress,
    save: Callable[[], None],
) -> Counter[str]:
    state = writer.header.progress
    items = source.items()
    done = state.get("done", 0)
    skipped = Counter[str](state.get("skipped", {}))
    seen = xxhash.xxh3_128(f"{min_area}".encode())
    for item in islice(items, done):
        seen.update(item.identity().encode())
    if "drawn" in state:
        raise SegmillError(
            f"{writer.folder} holds generated segments. Import to a new folder; `compose` takes several."
        )
    if writer.header.categories != source.categories or state.get("seen", seen.hexdigest()) != seen.hexdigest():
        if done and state.get("rules") != RULES:
            raise layout.OtherSourceError(
                f"{writer.folder} was imported by another release of segmill, so there is no telling whether it holds "
                "these files. It still opens as it is. Import to a new folder, or replace it with `overwrite`."
            )
        raise layout.OtherSourceError(
            f"{writer.folder} is a bank of other segments, or of {writer.header.source} as it was before a change. "
            "Import to a new folder, or replace a local one with `overwrite`; `compose` can take several banks."
        )
    for note in source.notes:
        progress.note(note)
    progress.start(source.total, done, "files")

    workers = min(workers, MATTING_THREADS if threads else (source.total - done) // ITEMS_A_WORKER)
    with _reading(min_area, workers, threads) as submit, skip_list(writer) as log:
        due = time.monotonic() + COMMIT_SECONDS
        tasks = ahead(submit, batched(items, ITEMS_A_TASK), 4 * workers if workers > 1 else 0)
        for identities, results in tasks:
            for result in results:
                if isinstance(result, Prepared):
                    writer.add(result)
                    continue
                skipped[result.reason] += 1
                log.add(result)
                if skipped[result.reason] <= 3:
                    progress.note(f"Skipped {result.name}: {result.reason}.")
            seen.update("".join(identities).encode())
            done += len(identities)
            progress.advance(len(identities))
            state = {"done": done, "seen": seen.hexdigest(), "skipped": skipped, "logged": log.size, "rules": RULES}
            if time.monotonic() > due:
                writer.commit(state)
                save()
                due = time.monotonic() + COMMIT_SECONDS
        writer.commit(state, complete=True)
    return skipped


@contextmanager
def _reading(min_area: int, workers: int, threads: bool) -> Iterator[Callable[[list[Item]], Future[Read]]]:
    read = partial(_read, min_area)
    if threads and workers > 1:
        with ThreadPoolExecutor(workers) as readers:
            yield partial(readers.submit, read)
    else:
        with function_pool(read, workers if workers > 1 else 0) as pool:
            yield pool.submit


def _read(min_area: int, items: list[Item]) -> Read:
    return [item.identity() for item in items], [result for item in items for result in _results(item, min_area)]


def _results(item: Item, min_area: int) -> Iterator[Prepared | Skipped]:
    try:
        for found in item.read():
            if isinstance(found, Skipped):
                yield found
                continue
            try:
                prepared = prepare(found, min_area)
                yield prepared
                if prepared.captioned:
                    yield Skipped(f"{found.key}#caption", CAPTION)
            except UnusableError as error:
                yield Skipped(found.key, str(error))
    except UnusableError as error:
        yield Skipped(item.name, str(error))

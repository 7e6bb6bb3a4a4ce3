"""`segmill describe`: a dataset in, and a copy out with expressions that a model wrote and the labels bear out."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from math import ceil
from pathlib import Path

import msgspec
import xxhash

from segmill.engine.errors import SegmillError
from segmill.engine.expressions.naming import Glossary, Naming
from segmill.engine.llm.client import Client, connect
from segmill.engine.llm.describing import WORDING, Reply, keep, prompt
from segmill.engine.llm.replies import Journal, Unusable
from segmill.engine.llm.server import Server
from segmill.exporters.manifest import Manifest, Shard, read_manifest
from segmill.exporters.output import open_output
from segmill.exporters.shards import Stored, new_shard, read_shard
from segmill.pipelines.progress import Progress

REPLIES = "replies"  # a folder in the dataset, with a journal for each shard
TRIAL = 4  # samples that may fail before a model has given its first usable reply
_DROPPED = "dropped: "


@dataclass(frozen=True)
class DescribeSummary:
    count: int  # images in the dataset
    asked: int  # of those, by this run
    undescribed: int  # with no usable reply, or no object clear enough to ask about
    written: int  # the model's expressions that were kept
    dropped: dict[str, int]  # the rest, by reason, commonest first
    seconds: float


def describe(
    dataset: str | Path,
    out: str | Path,
    server: Server,
    *,
    replace: bool = False,
    guidance: str = "",
    max_undescribed: float = 0.05,
    progress: Progress | None = None,
) -> DescribeSummary:
    """Write a described copy of `dataset` to the folder `out`, or finish what an earlier call began there.

    `replace` leaves out the rule-made expressions. `guidance` is added to the prompt. The job stops when more than the
    share `max_undescribed` of a shard's samples get no usable reply.
    """
    began, dataset, out, progress = time.perf_counter(), Path(dataset), Path(out), progress or Progress()
    if not 0 <= max_undescribed <= 1:
        raise SegmillError(f"max_undescribed must be from 0 to 1, not {max_undescribed}.")
    source = read_manifest(dataset)
    if out.resolve() == dataset.resolve():
        raise SegmillError("A dataset can't be described in place. Choose another folder.")
    glossary, asked = Glossary(source.categories), 0
    with open_output(out, _draft(source, server, replace, guidance)) as output:
        numbers = output.missing([shard.count for shard in source.shards])
        progress.start(source.count, source.count - sum(source.shards[number].count for number in numbers), "images")
        # The folder is claimed only once there is something to keep, so that a bad first choice of model can change.
        begin = cache(lambda: output.begin(numbers))
        if numbers:
            with connect(server) as client:
                progress.note(f"{server}, {server.concurrency} at a time.")
                for shard in (source.shards[number] for number in numbers):
                    journal = Journal((out / REPLIES / shard.name).with_suffix(".jsonl"), Reply)
                    questions = _questions(dataset, shard, glossary, journal)
                    progress.advance(shard.count - len(questions))
                    allowed = ceil(max_undescribed * shard.count)
                    _collect(client, questions, guidance, journal, allowed, begin, progress)
                    asked += len(questions)
                    begin()
                    with new_shard(out, shard.name) as file:
                        for stored in read_shard(dataset, shard):
                            file.write(_described(stored, journal.replies.get(stored.key), glossary, replace))
                        written = file.finish()
                    tally = Counter(_carried(shard)) + Counter(written.tally)
                    output.commit(msgspec.structs.replace(written, tally=dict(sorted(tally.items()))))
        manifest = output.finish()

    tally = sum((Counter(shard.tally) for shard in manifest.shards), Counter[str]())
    dropped = {name.removeprefix(_DROPPED): n for name, n in tally.most_common() if name.startswith(_DROPPED)}
    seconds = time.perf_counter() - began
    return DescribeSummary(manifest.count, asked, tally["undescribed"], tally["written"], dropped, seconds)


def _draft(source: Manifest, server: Server, replace: bool, guidance: str) -> Manifest:
    """The server's address is no part of it: the same model may be served elsewhere when the job goes on."""
    settings = {"model": server.model, "temperature": server.temperature, "guidance": guidance, "replace": replace}
    fingerprints = {
        "source dataset": xxhash.xxh3_128_hexdigest(msgspec.json.encode([source.categories, source.shards])),
        "prompt": xxhash.xxh3_128_hexdigest(WORDING.encode()),
    }
    return msgspec.structs.replace(
        source,
        segmill_version=version("segmill"),
        recipe=source.recipe | {"describe": [*source.recipe.get("describe", []), settings]},
        fingerprints=source.fingerprints | fingerprints,
        models={server.model: "licence not known to segmill"} | source.models,
        count=0,
        shards=[],
    )


def _questions(dataset: Path, shard: Shard, glossary: Glossary, journal: Journal[Reply]) -> dict[str, Naming]:
    """The samples yet to be asked about. Reading them all first finds a damaged shard before any is paid for."""
    fresh = (stored for stored in read_shard(dataset, shard) if stored.key not in journal.replies)
    namings = {stored.key: Naming(stored.labels(), glossary) for stored in fresh}
    return {key: naming for key, naming in namings.items() if any(naming.scene.clear)}


def _collect(
    client: Client,
    questions: dict[str, Naming],
    guidance: str,
    journal: Journal[Reply],
    allowed: int,
    begin: Callable[[], None],
    progress: Progress,
) -> None:
    """Store a reply to every question but `allowed` of them. Failures aren't stored, so the next run asks again."""

    def vet(key: str, reply: Reply) -> None:
        kept, dropped = keep(reply, questions[key], [])
        if not kept:
            raise Unusable(f"none of its expressions holds ({', '.join(dropped) or 'it has none'})")

    prompts = ((key, prompt(naming.scene, guidance)) for key, naming in questions.items())
    faults, proven = list[Unusable](), journal.path.parent.exists()
    with closing(client.ask(prompts, Reply, vet)) as replies:
        for key, reply in replies:
            if isinstance(reply, Unusable):
                faults.append(reply)
            else:
                begin()
                journal.add(key, reply)
                proven = True
            progress.advance(1)
            if len(faults) > (allowed if proven else TRIAL - 1):
                break
    if len(faults) > (allowed if proven else 0):
        advice = "Run the same command to go on, or raise --max-undescribed" if proven else "Nothing was written"
        raise SegmillError(
            f"{client.server} gave no usable reply for {len(faults)} sample{'s' * (len(faults) > 1)}. "
            f"As for the last, {faults[-1]}. {advice}."
        )


def _described(
    stored: Stored, reply: Reply | None, glossary: Glossary, replace: bool
) -> tuple[list[Stored], Counter[str]]:
    sample = stored.labels()
    earlier = [expression for expression in sample.expressions if not replace or expression.source != "rule"]
    kept, dropped = keep(reply or Reply(), Naming(sample, glossary), earlier)
    tally = Counter({_DROPPED + reason: count for reason, count in dropped.items()})
    tally.update(expressions=len(earlier) + len(kept), written=len(kept), undescribed=int(reply is None))
    # The other fields are copied as they stand, whether or not this version knows them.
    fields = msgspec.json.decode(stored.json, type=dict[str, msgspec.Raw])
    return [stored._replace(json=msgspec.json.encode({**fields, "expressions": earlier + kept}))], tally


def _carried(shard: Shard) -> dict[str, int]:
    """The source's counts that describing doesn't change."""
    own = ("expressions", "written", "undescribed", _DROPPED)
    return {name: count for name, count in shard.tally.items() if not name.startswith(own)}

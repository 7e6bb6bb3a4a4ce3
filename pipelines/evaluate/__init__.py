"""`segmill evaluate`: scores of predicted masks and boxes, and the attributes in a set of expressions."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec
import xxhash
from pycocotools import mask as coco

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import read_text
from segmill.engine.io.folders import cache_folder
from segmill.engine.io.images import UnusableError
from segmill.engine.io.stores import locate, on_store
from segmill.engine.llm.replies import Journal, Unusable
from segmill.engine.llm.server import Server
from segmill.engine.metrics import attributes
from segmill.engine.metrics.gap import GapScores, candidates, gap, gap_scores
from segmill.engine.metrics.overlap import MaskScores, Overlaps, areas
from segmill.engine.sample import ExpressionType
from segmill.engine.sources.masks import read_rles
from segmill.engine.synres.refs_file import read_refs
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines.evaluate.predictions import Case, PredictedBoxes, PredictedMask, paired
from segmill.pipelines.run.progress import Progress

ROWS = ("all", *get_args(ExpressionType), "no target", "one target", "several targets")
TRIAL = 8  # expressions that may fail before a model has given its first usable reply


class AttributeCounts(NamedTuple):
    expressions: int  # that were counted
    unanswered: int  # left out, for lack of a usable reply
    kinds: dict[str, int]  # attributes of each kind
    histogram: dict[int, int]  # expressions with each number of attributes
    mean: float  # attributes an expression


def evaluate_masks(
    dataset: str | Path, predictions: str | Path, *, progress: Progress | None = None
) -> dict[str, MaskScores]:
    """gIoU and cIoU for each of `ROWS` that has expressions."""
    rows = defaultdict[str, Overlaps](Overlaps)
    for case, found in paired(locate(dataset), Path(predictions), PredictedMask, progress or Progress()):
        masks = [item.segmentation for item in case.sample.objects if item.id in case.expression.targets]
        truth = _union(map(msgspec.json.encode, masks), case, "dataset's")
        predicted = None
        if found:
            empty = b"".join(bytes(found.segmentation)[:100].split()) in (b"null", b"[]")
            predicted = _union([] if empty else [found.segmentation], case, "predicted")
        measured = areas(truth, predicted)
        for row in "all", case.expression.type, ROWS[-3:][min(len(masks), 2)]:
            rows[row].add(*measured)
    if not rows:
        raise SegmillError(f"{dataset} has no expressions.")
    return {row: rows[row].scores() for row in ROWS if row in rows}


def _union(segmentations: Iterable[bytes | msgspec.Raw], case: Case, whose: str) -> Any:
    """As pycocotools' RLE."""
    size = case.sample.width, case.sample.height
    parts = coco.frPyObjects([{"size": size[::-1], "counts": [size[0] * size[1]]}], *size[::-1])  # an empty mask
    try:
        for segmentation in segmentations:
            parts += read_rles(segmentation, *size)
    except UnusableError as error:
        raise SegmillError(f"The {whose} mask for {case.name} ({size[0]}x{size[1]}) can't be used: {error}.") from None
    return coco.merge(parts)


def evaluate_gap(
    dataset: str | Path, predictions: str | Path, *, progress: Progress | None = None
) -> dict[str, GapScores]:
    """The average gap and positive gap ratio, over expressions with one target among others of its category."""
    rows = defaultdict[str, list[float | None]](list)
    for case, found in paired(locate(dataset), Path(predictions), PredictedBoxes, progress or Progress()):
        if objects := candidates(case.sample, case.expression):
            value = gap(objects, found.boxes) if found else None
            for row in "all", case.expression.type:
                rows[row].append(value)
    if not rows:
        raise SegmillError(f"No expression in {dataset} has one target beside others of its category.")
    return {row: gap_scores(rows[row]) for row in ROWS if row in rows}


def read_expressions(source: str | Path) -> list[str]:
    """From a dataset, a `.txt` file with one a line, or a refs file. Repeats are kept."""
    source = locate(source)
    if on_store(source) or source.is_dir():
        return [expression.text for stored in read_dataset(source) for expression in stored.labels().expressions]
    if source.suffix.lower() == ".txt":
        return [line.strip() for line in read_text(source).splitlines() if line.strip()]
    return [text for ref in read_refs(source) or [] for text in ref.texts]


def count_attributes(texts: Iterable[str], server: Server, *, progress: Progress | None = None) -> AttributeCounts:
    """Each distinct text is asked about once. Replies stay in the cache folder, so a second run asks only the rest."""
    uses = Counter(texts)
    if not uses:
        raise SegmillError("There are no expressions to count.")
    asked = xxhash.xxh3_64_hexdigest(msgspec.json.encode([server.model, server.temperature, attributes.INSTRUCTIONS]))
    journal = Journal(cache_folder("attributes") / f"{asked}.jsonl", attributes.Attributes)
    if waiting := [text for text in uses if text not in journal.replies]:
        _ask(waiting, len(uses) - len(waiting), server, journal, progress or Progress())
    kinds = dict.fromkeys(attributes.KINDS, 0)
    histogram = Counter[int]()
    for text in uses.keys() & journal.replies.keys():
        counts = attributes.count(text, journal.replies[text])
        kinds = {kind: total + uses[text] * counts[kind] for kind, total in kinds.items()}
        histogram[sum(counts.values())] += uses[text]
    counted = histogram.total()
    mean = sum(kinds.values()) / counted
    return AttributeCounts(counted, uses.total() - counted, kinds, dict(sorted(histogram.items())), mean)


def _ask(
    texts: list[str], done: int, server: Server, journal: Journal[attributes.Attributes], progress: Progress
) -> None:
    from segmill.engine.llm.client import connect  # needs an extra that scoring doesn't

    progress.start(done + len(texts), done, "expressions")
    questions = ((text, attributes.prompt(text)) for text in texts)
    failed = 0
    with connect(server) as client, closing(client.ask(questions, attributes.Attributes, attributes.vet)) as replies:
        for text, reply in replies:
            if isinstance(reply, Unusable):
                failed += 1
                if not done and failed == min(TRIAL, len(texts)):
                    raise SegmillError(f"{server} gave no usable reply. As for the last, {reply}.")
            else:
                journal.add(text, reply)
                done += 1
            progress.advance(1)

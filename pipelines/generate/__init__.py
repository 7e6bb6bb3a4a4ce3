"""`segmill generate`: from category names to a bank."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segmill.engine.bank.format import HEADER, read_header
from segmill.engine.bank.skipped import skip_list
from segmill.engine.bank.working_copy import editable
from segmill.engine.bank.writer import place_categories, writing
from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.engine.generation.category_list import CategoryList, read_category_list
from segmill.engine.generation.descriptions import Description, authors, from_file, from_templates
from segmill.engine.generation.finish import Outcome
from segmill.engine.generation.plan import Plan, interleaved
from segmill.engine.generation.settings import DESCRIPTIONS, GenerateSettings
from segmill.engine.io.files import printable
from segmill.engine.io.folders import require_empty
from segmill.engine.io.stores import locate, require_writable
from segmill.engine.layout.choice.catalogue import listing
from segmill.engine.models.licences import licence_of
from segmill.pipelines.generate.ledger import Ledger
from segmill.pipelines.generate.prompts import written_descriptions
from segmill.pipelines.generate.recipe import generate_settings
from segmill.pipelines.generate.tasks import LOTS, Draw, DrawingWork, Lot, drawing_pool
from segmill.pipelines.importing.filling import COMMIT_SECONDS
from segmill.pipelines.run.placement import placement
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.run.workers import batched

REPLIES = "replies.jsonl"


@dataclass(frozen=True)
class GenerateSummary:
    bank: str
    segments: int  # in the bank
    added: int  # by this run
    rejected: dict[str, int]  # by this run, by reason
    empty: list[str]  # categories of the list that have no segment
    seconds: float  # of drawing


def generate(
    categories: str | Path,
    bank: str | Path,
    *,
    dis: str | Path | None = None,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    rank: int | None = None,
    world_size: int | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> GenerateSummary:
    """Draws whichever of the pictures asked for `bank` has not seen. `settings` override the recipe, by dotted name.

    A bank has one writer. So each of several ranks takes a share of the categories, into `bank`/rank-N.
    """
    source = Path(categories)
    progress = progress or Progress()
    where = placement(None, rank, world_size, ray)
    place = locate(bank) / f"rank-{where.rank:05}" if where.world_size > 1 else locate(bank)
    chosen = generate_settings(recipe, {**(settings or {}), **({"dis.checkpoint": dis} if dis else {})})
    # Whatever can be refused is refused before FLUX is loaded, and nothing is written until it has been.
    whole = read_category_list(source)
    if not (share := whole.categories[where.rank :: where.world_size]):
        raise SegmillError(f"{source} has fewer categories than there are ranks.")
    listed = _fit(CategoryList(share, whole.given_ids), place)
    if chosen.dis.checkpoint:
        chosen.dis.file()
    require_writable(place)
    texts = None if chosen.llm else _own_descriptions(listed.categories, chosen, progress)
    with ExitStack() as stack:
        if chosen.llm:
            from segmill.engine.llm.client import connect

            client = stack.enter_context(connect(chosen.llm))
        loaded, draw = stack.enter_context(drawing_pool(DrawingWork(chosen, device), where, progress))
        progress.note(loaded.summary)

        name = printable(source.name)
        copy = stack.enter_context(editable(place))
        writer = stack.enter_context(writing(copy.folder, listed.categories, given_ids=listed.given_ids, source=name))
        positions = writer.add_categories(listed.categories, given_ids=listed.given_ids)
        writer.header.models |= {model: licence_of(model) for model in (loaded.model, *loaded.others, *_llms(chosen))}
        ledger = Ledger(writer, stack.enter_context(skip_list(writer)), loaded.judge)
        ledger.commit()
        texts = texts or written_descriptions(client, listed.categories, chosen, copy.folder / REPLIES, progress)

        plan = Plan(chosen, interleaved(positions, listed.categories, texts), loaded.fingerprint, loaded.guided)
        began = time.perf_counter()
        _draw(draw, plan, ledger, copy.save, progress)
    counts = writer.header.counts
    empty = [category.name for category, at in zip(listed.categories, positions, strict=True) if not counts[at]]
    rejected = dict(ledger.rejected.most_common())
    return GenerateSummary(str(place), sum(counts), ledger.added, rejected, empty, time.perf_counter() - began)


def _fit(listed: CategoryList, bank: Path) -> CategoryList:
    """The list in the bank's own terms, so that "mouse" is drawn in the sense that its label will have."""
    if not (bank / HEADER).is_file():
        require_empty(bank)
        return listed
    header = read_header(bank)
    if not header.complete and "seen" in header.progress and "drawn" not in header.progress:
        raise SegmillError(f"The import of {bank} is unfinished. Run it again before adding to the bank.")
    new, positions = place_categories(header.categories, listed.categories, given_ids=listed.given_ids)
    joined = header.categories + new
    return CategoryList([joined[position] for position in dict.fromkeys(positions)], listed.given_ids)


def _llms(settings: GenerateSettings) -> list[str]:
    if settings.llm:
        return [settings.llm.public_model]
    return authors(Path(settings.prompt_file).expanduser()) if settings.prompt_file else []


def _own_descriptions(
    categories: list[Category], settings: GenerateSettings, progress: Progress
) -> list[list[Description]]:
    if not settings.prompt_file:
        return [from_templates(category, settings.descriptions or DESCRIPTIONS) for category in categories]
    texts, unknown = from_file(Path(settings.prompt_file).expanduser(), categories)
    if unknown:
        progress.note(f"In the prompt file but not in the list, and left out: {listing(unknown)}.")
    return [own[: settings.descriptions] for own in texts]


def _draw(draw: Draw, plan: Plan, ledger: Ledger, save: Callable[[], None], progress: Progress) -> None:
    lacking = [sum(drawing.identity not in ledger.done for drawing in plan.task(n)) for n in range(plan.tasks)]
    progress.start(plan.pictures, plan.pictures - sum(lacking), "pictures")

    groups = list(batched((number for number, count in enumerate(lacking) if count), LOTS))

    def lots(group: list[int]) -> list[Lot]:
        return [[drawing for drawing in plan.task(n) if drawing.identity not in ledger.done] for n in group]

    def tasks() -> Iterator[list[Outcome]]:
        try:
            yield from draw(map(lots, groups))
        except (Exception, KeyboardInterrupt, SystemExit):
            # Raised in here, it came between two tasks' writes, so all that is written is whole.
            ledger.commit()
            raise

    due = time.monotonic() + COMMIT_SECONDS
    for outcomes in tasks():
        for outcome in outcomes:
            ledger.add(outcome)
        if time.monotonic() > due:
            ledger.commit()
            save()
            due = time.monotonic() + COMMIT_SECONDS
    ledger.commit(complete=True)

"""`segmill export`: a dataset in, the files that a trainer's own loader reads out."""

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from segmill.engine import plugins
from segmill.engine.categories import Category
from segmill.engine.class_lists import gives_ids
from segmill.engine.errors import SegmillError
from segmill.engine.io.stores import locate, on_store
from segmill.exporters.dataset.integrity import whole_manifest
from segmill.exporters.dataset.manifest import Manifest
from segmill.exporters.exporting.destination import SUMMARY, staged, write_pieces
from segmill.exporters.exporting.format import Context, Format
from segmill.exporters.exporting.leaks import shared_note
from segmill.exporters.exporting.side import Side
from segmill.exporters.exporting.spool import Tally, encode
from segmill.pipelines.export.shards import Shards
from segmill.pipelines.export.validation import HeldOut, open_validation
from segmill.pipelines.run.progress import Progress

_PACKAGE = "segmill.exporters.formats"
FORMATS: dict[str, Format] = {name: plugins.load(_PACKAGE, name).FORMAT for name in plugins.choices(_PACKAGE)}
MAX_NEGATIVES = 2000  # all of LVIS's 1,203 fit; all of 47,000 would outweigh the image


@dataclass(frozen=True)
class SideSummary:
    images: int
    written: dict[str, int]  # annotations, refs and so on
    left_out: dict[str, int]  # what the format could not hold


@dataclass(frozen=True)
class ExportSummary(SideSummary):
    """Its own counts are the training side's."""

    format: str
    parts: int
    validation: SideSummary | None
    notes: list[str]
    seconds: float


class _Outcome(NamedTuple):
    training: SideSummary
    validation: SideSummary | None
    notes: list[str]


def export(
    dataset: str | Path,
    dest: str | Path,
    format: str = "coco",
    *,
    validation: str | Path | None = None,
    masks: str | None = None,
    limit: int | None = None,
    part_size: int | None = None,
    phrase_share: float | None = None,
    max_negatives: int | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> ExportSummary:
    """Write the first `limit` samples, or all, to the new or empty folder `dest`.

    `validation` is a labelled set of real photos, or a second dataset. It is written whole, as the validation side.
    With `part_size`, each `dest/part-NNNNN` is a whole export of that many images.
    """
    began = time.perf_counter()
    progress = progress or Progress()
    dataset = locate(dataset)
    chosen = _choose(format, masks, phrase_share, max_negatives)
    _check_sizes(limit, part_size)
    _check_validation(format, validation, part_size)
    if on_store(locate(dest)):
        raise SegmillError(
            "An export is many small files, and goes to a local folder. Copy it to the store afterwards."
        )
    manifest = whole_manifest(dataset)
    _check_boxes(format, manifest)
    context = Context(
        _in_class_order(manifest),
        masks or next(iter(chosen.masks), ""),
        phrase_share or 0.0,
        MAX_NEGATIVES if max_negatives is None else max_negatives,
        validated=validation is not None,
    )
    source = Shards(dataset, manifest)
    held_out = None if validation is None else open_validation(locate(validation), source, chosen.validation.needs)

    with staged(Path(dest), overwrite=overwrite) as stage:
        side = Side(stage, chosen, context, min(len(source), limit or len(source)), part_size)
        side.write_fixed()
        side.make_folders()
        if held_out is None:
            trained, scored, notes = _write_alone(source, side, workers, progress)
        else:
            trained, scored, notes = _write_both(source, held_out, side, workers, progress)
        parts = len(side.parts())
        facts = {"format": format, "parts": parts} | asdict(trained) | ({"validation": scored} if scored else {})
        write_pieces(stage / SUMMARY, [msgspec.json.format(encode(facts), indent=1), b"\n"])
    for note in notes:
        progress.note(note)
    seconds = time.perf_counter() - began
    return ExportSummary(**asdict(trained), format=format, parts=parts, validation=scored, notes=notes, seconds=seconds)


def _write_alone(source: Shards, side: Side, workers: int | None, progress: Progress) -> _Outcome:
    tally = source.write(side, workers, progress)
    side.write_documents(tally, tally)
    return _Outcome(_summary(tally), None, [side.format.unvalidated] if side.format.unvalidated else [])


def _write_both(source: Shards, held_out: HeldOut, side: Side, workers: int | None, progress: Progress) -> _Outcome:
    """Validation comes first, so that a leak stops the export at the first training sample that shows it."""
    other = replace(side, context=replace(side.context, side="val"), images=len(held_out))
    other.make_folders()
    scored = held_out.write(other, workers, progress)
    together = other.root == side.root
    if together:  # validation keeps the ids by which `evaluate` knows its sentences
        side = replace(side, first_id=other.images + 1)
    trained = source.write(side, workers, progress, held_out.watch(scored, source))
    side.write_documents(trained, trained)
    if not together:
        other.write_documents(scored, trained)
    return _Outcome(_summary(trained), _summary(scored), held_out.notes + shared_note(trained.origins))


def _summary(tally: Tally) -> SideSummary:
    return SideSummary(tally.scenes, dict(sorted(tally.written.items())), dict(sorted((+tally.left_out).items())))


def _in_class_order(manifest: Manifest) -> list[Category]:
    """The order that the user gave, which the manifest keeps, or else that of the ids."""
    listed = manifest.recipe.get("selection", {}).get("categories")
    if manifest.ordered or (listed and not gives_ids(listed)):  # the first release has no `ordered`
        return manifest.categories
    return sorted(manifest.categories, key=lambda category: category.id)


def _choose(format: str, masks: str | None, phrase_share: float | None, max_negatives: int | None) -> Format:
    """The format, if the options are ones that it has."""
    if format not in FORMATS:
        raise SegmillError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    choices = FORMATS[format].masks
    if masks is not None and masks not in choices:
        problem = f"must be {' or '.join(choices)}, not {masks!r}" if choices else f"does not apply to {format}"
        raise SegmillError(f"`masks` {problem}.")
    if phrase_share is not None and not (format == "odvg" and 0 <= phrase_share <= 1):
        raise SegmillError("`phrase_share` is a number from 0 to 1, and only for odvg.")
    if max_negatives is not None and not (format == "lvis" and max_negatives >= 0):
        raise SegmillError("`max_negatives` is 0 or more, and only for lvis.")
    return FORMATS[format]


def _check_boxes(format: str, manifest: Manifest) -> None:
    keeps_boxes = manifest.recipe.get("backgrounds", {}).get("keep_boxes")
    if keeps_boxes and FORMATS[format].validation.needs in ("masks", "expressions"):
        raise SegmillError(
            f"{format} needs a mask for every object, and this dataset was composed with backgrounds.keep_boxes. "
            "Choose a `format` that has boxes."
        )


def _check_sizes(limit: int | None, part_size: int | None) -> None:
    for name, value in (("limit", limit), ("part_size", part_size)):
        if value is not None and value < 1:
            raise SegmillError(f"`{name}` must be 1 or more, not {value}.")


def _check_validation(format: str, validation: str | Path | None, part_size: int | None) -> None:
    if validation is None and FORMATS[format].validation.required:
        raise SegmillError(
            f"The trainer that reads {format} doesn't start without a validation set. Give `validation` your labelled "
            'photos, or a dataset composed with selection.split set to "validation".'
        )
    if validation is not None and part_size:
        raise SegmillError("`part_size` can't go with `validation`, since each part is a whole export.")

"""`segmill augment`: a labelled dataset in, and the same with more training images out.

It is `import`, `compose` and `export` in a row. The bank and the shards stay in a hidden folder, to go on from.
"""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from segmill.engine.errors import SegmillError
from segmill.engine.io.folders import locked
from segmill.engine.sources.dataset import kept_open
from segmill.engine.sources.labelled import LabelledDataset
from segmill.exporters.dataset.identity import OtherJobError
from segmill.exporters.extending.formats import extension_for
from segmill.exporters.extending.target import target_of
from segmill.pipelines.augment.cutouts import own_cutouts
from segmill.pipelines.augment.folders import check_places, require_local, work_folder
from segmill.pipelines.augment.leaks import check_backgrounds, check_cutouts, check_distractors
from segmill.pipelines.augment.recipes import check_settings, recipes_for
from segmill.pipelines.augment.writing import UNCHANGED, preview_of, write_copy
from segmill.pipelines.compose import compose
from segmill.pipelines.recipes.keywords import Banks
from segmill.pipelines.recipes.recipe import MAX_COUNT, Recipe
from segmill.pipelines.run.progress import Progress


class ClassCount(NamedTuple):
    """Objects in the training images."""

    name: str
    before: int
    after: int
    cutouts: int  # of the dataset's own that were fit to paste


@dataclass(frozen=True)
class AugmentSummary:
    format: str
    photos: int  # training photos that the dataset had
    added: int
    classes: list[ClassCount]  # in the dataset's order
    skipped: dict[str, str]  # photos that were not pasted on, with the reasons. They are copied all the same
    preview: Path
    notes: list[str]
    seconds: float


class _Notes(Progress):
    """Each step reads the dataset, and would say the same of it."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.told = list[str]()

    def start(self, total: int, done: int, unit: str) -> None:
        self._progress.start(total, done, unit)

    def advance(self, count: int) -> None:
        self._progress.advance(count)

    def note(self, message: str) -> None:
        if message not in self.told:
            self.told.append(message)
            self._progress.note(message)


def augment(
    dataset: str | Path,
    dest: str | Path,
    count: int,
    *,
    cutouts: Banks = (),
    backgrounds: str | Path | None = None,
    like: str | Path | None = None,
    distractors: str | Path | None = None,
    clear: bool = True,
    seed: int | None = None,
    objects: int | tuple[int, int] | str | None = None,
    settings: Mapping[str, Any] | None = None,
    sam: str | Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> AugmentSummary:
    """Write `dataset` to `dest` with `count` more training images, or finish what an earlier call began there.

    `cutouts` are banks, and `backgrounds` a folder of photos with none of the classes. `like` is another dataset to
    take the layout from, and `distractors` a bank of things to paste with no label. Without `clear`, no photo's
    own objects are ever painted out. `settings` are a recipe's.
    """
    began = time.perf_counter()
    source = require_local(dataset)
    dest = require_local(dest)
    banks = [cutouts] if isinstance(cutouts, str | Path) else list(cutouts)
    photos = Path(backgrounds) if backgrounds else None
    notes = _Notes(progress or Progress())
    if not 1 <= count <= MAX_COUNT:
        raise SegmillError(f"`count` must be from 1 to {MAX_COUNT:,}, not {count}.")
    flags = {"seed": seed, "layout.objects": objects, "layout.like": like, "distractors.path": distractors}
    given = dict(settings or {}) | {name: value for name, value in flags.items() if value is not None}
    check_settings(given)
    with ExitStack() as stack:
        labelled = stack.enter_context(kept_open(source))
        extension = extension_for(source, target_of(source, labelled, dest))
        check_places(source, extension.target, photos)
        check_cutouts(labelled, banks)
        if given.get("distractors.path"):
            check_distractors(labelled, str(given["distractors.path"]))
        if photos:
            check_backgrounds(labelled, photos)
        for note in (*labelled.notes, *extension.notes):
            notes.note(note)

        work = work_folder(dest, overwrite)
        stack.enter_context(locked(work))
        own = own_cutouts(source, labelled, work, bool(banks), sam, device, overwrite, workers, notes)
        recipes = recipes_for(source, labelled, work, count, own, banks, photos, clear, given)
        skipped = dict[str, str]()
        for folder, recipe in recipes.items():
            skipped |= _compose(recipe, folder, dest, device, overwrite, workers, notes)
        tally = write_copy(extension, {folder: recipe.count or 0 for folder, recipe in recipes.items()}, workers, notes)
    if unchanged := tally.written[UNCHANGED]:
        notes.note(f"In {unchanged:,} of the new images the host's own objects left no room to paste any.")
    return AugmentSummary(
        format=labelled.format,
        photos=sum(bool(entry.file) for entry in labelled.training),
        added=tally.scenes,
        classes=_class_counts(labelled, tally.instances, own.counts if own else Counter()),
        skipped=skipped,
        preview=dest / preview_of(extension.target),
        notes=notes.told,
        seconds=time.perf_counter() - began,
    )


def _compose(
    recipe: Recipe, folder: Path, dest: Path, device: str, overwrite: bool, workers: int | None, progress: Progress
) -> dict[str, str]:
    try:
        made = compose((), folder, None, recipe, device=device, overwrite=overwrite, workers=workers, progress=progress)
    except OtherJobError as error:
        raise SegmillError(
            f"{dest} holds a dataset made otherwise: {error.changes}. Choose another folder, or use `overwrite`."
        ) from None
    return made.skipped


def _class_counts(dataset: LabelledDataset, added: Counter[int], cutouts: Counter[int]) -> list[ClassCount]:
    before = Counter(item.category_id for entry in dataset.training for item in entry.objects)
    return [
        ClassCount(one.name, before[one.id], before[one.id] + added[one.id], cutouts[one.id])
        for one in dataset.categories
    ]

"""A dataset's own objects as a bank, and which of them are fit to paste."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from segmill.engine.bank.format import GRID, HEADER, OtherSourceError, Segment
from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.sources.labelled import LabelledDataset
from segmill.kernels.arrays import Host
from segmill.pipelines.importing import import_bank
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.score import score

FIT = "fit_to_paste"  # a score of 0 or 1
STRAY = 0.01  # of a mask
LEAST_BOXED = 0.7  # of its box, that the rest must take
# The least of each score that passes, and what is wrong with an object below it.
LEAST = {
    "uncut": (0.5, "cut by the photo's edge"),
    "one_piece": (0.5, "in pieces"),
    "unhidden": (0.25, "partly hidden"),
}


class OwnCutouts(NamedTuple):
    bank: Path
    counts: Counter[int]  # of those that are fit to paste, by category id


def own_cutouts(
    source: Path,
    dataset: LabelledDataset,
    work: Path,
    optional: bool,
    sam: str | Path | None,
    device: str,
    overwrite: bool,
    workers: int | None,
    progress: Progress,
) -> OwnCutouts | None:
    """None if there are none, which is an error unless they are `optional`."""
    folder = work / "bank"
    run = partial(import_bank, source, folder, sam=sam, device=device, workers=workers, progress=progress)
    try:
        run()  # first without `overwrite`, since a model's masks are slow to make again
    except SegmillError as error:
        if (folder / HEADER).is_file() and overwrite:
            run(overwrite=True)
        elif isinstance(error, OtherSourceError):
            raise SegmillError(
                f"{work.parent} was made from another dataset, or from {source} before a change or by another release. "
                "Choose another folder, or use `overwrite`."
            ) from None
        elif optional and not sam and not (folder / HEADER).is_file():
            progress.note(f"Only `cutouts` are pasted. {error}")
            return None
        else:
            raise
    score(folder, workers=workers, progress=progress)
    bank = Bank(folder)
    fit, unfit = _judge(bank, dataset)
    bank.write_scores(FIT, fit.astype(np.float32))
    causes = "; ".join(f"{count:,} × {cause}" for cause, count in unfit.most_common())
    if not (fit.any() or optional):
        raise SegmillError(f"No object of {source} is fit to paste: {causes}. Give a bank of others as `cutouts`.")
    if unfit:
        progress.note(f"{fit.sum():,} of {len(bank):,} cut-outs are fit to paste. The rest: {causes}.")
    ids = [category.id for category in bank.categories]
    counts = Counter(ids[position] for position in bank.index["category"][fit].tolist())
    return OwnCutouts(folder, counts) if counts else None


def _judge(bank: Bank, dataset: LabelledDataset) -> tuple[Host, Counter[str]]:
    """A bool for each segment, and how many fail for each cause."""
    entries = dataset.training
    objects = ((entry.photo.name, item) for entry in entries for item in entry.objects)
    keys = {f"{name}#{item.id}" for name, item in objects if item.truncated or item.difficult}
    facts = [(one.key in keys, bool(one.shows), _has_stray(one)) for one in map(bank.segment, range(len(bank)))]
    marked, enclosing, stretched = np.array(facts, bool).T
    faults = {cause: bank.scores(name) < least for name, (least, cause) in LEAST.items()}
    faults["with a box that a few stray pixels stretch"] = stretched
    faults["marked as truncated or difficult"] = marked
    faults["showing another object, which would go unlabelled"] = enclosing
    fit = np.ones(len(bank), bool)
    unfit = Counter[str]()
    for cause, faulty in faults.items():
        unfit[cause] = int((fit & faulty).sum())
        fit &= ~faulty
    return fit, +unfit


def _has_stray(segment: Segment) -> bool:
    cells = np.frombuffer(segment.coarse, np.uint8).reshape(GRID, GRID)
    count, pieces, statistics, _ = cv2.connectedComponentsWithStats(cells)
    if count <= 2:
        return False
    weights = np.bincount(np.asarray(pieces, np.int32).ravel(), cells.ravel())
    _, _, width, height, _ = statistics[weights.argmax()]
    return bool(weights.max() > (1 - STRAY) * weights.sum() and width * height < LEAST_BOXED * cells.size)

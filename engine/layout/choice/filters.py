"""Which of a bank's segments a recipe allows: by score, by what they show, and by split."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.engine.language.mentions import Mentions
from segmill.engine.layout.choice.split import Split
from segmill.engine.layout.settings import BankSettings
from segmill.kernels.arrays import Host


def allowed_rows(
    bank: Bank, settings: BankSettings, classes: Sequence[Category], side: str, split: Split | None
) -> Host | None:
    """A bool for each row, or None for all. A segment that has no score passes no filter on it."""
    tests = [bank.scores(name) >= np.float32(least) for name, least in settings.min_scores.items()]
    if not settings.enclosing:
        tests.append(_alone(bank, Mentions(classes)))
    if settings.keep_top < 1:
        names = settings.scores or bank.score_names()
        if not names:
            raise SegmillError(f"banks.keep_top: {bank.folder} has no scores.")
        mean = reduce(np.add, map(bank.scores, names)) / len(names)
        top = np.zeros(len(bank), bool)
        top[np.argsort(-mean, kind="stable")[: math.ceil(round(settings.keep_top * len(bank), 6))]] = True
        tests.append(top & ~np.isnan(mean))
    if split:
        held_out = split.held_out(bank.index["family"])
        tests.append(held_out if side == "validation" else ~held_out)
    return np.logical_and.reduce(tests) if tests else None


def _alone(bank: Bank, mentions: Mentions) -> Host:
    """For each row, whether neither its photo's labels nor its text put another object in it."""
    alone = np.empty(len(bank), bool)
    for row, position in enumerate(bank.index["category"].tolist()):
        segment = bank.segment(row)
        alone[row] = not (segment.shows or mentions.of(segment.text, bank.categories[position]))
    return alone

"""Puts generated pictures into a bank, and remembers each one, kept or rejected, so that none is drawn twice."""

from collections import Counter
from typing import Any

import numpy as np

from segmill.engine.bank.prepare import Prepared
from segmill.engine.bank.reader import Bank
from segmill.engine.bank.skipped import SkipList
from segmill.engine.bank.writer import BankWriter
from segmill.engine.errors import SegmillError
from segmill.engine.generation.finish import Outcome
from segmill.kernels.arrays import Host

LEDGER = "drawn.bin"
SCORE = "clip"
ENTRY = np.dtype([("identity", "<u8"), ("row", "<i4"), ("score", "<f4")])  # the row is −1 for a rejected picture


class Done:
    """The identities of the pictures that earlier runs drew, with no Python object for each."""

    def __init__(self, identities: Host, judge: int) -> None:
        self._sorted = np.sort(identities)
        self._judge = judge

    def __contains__(self, identity: Any) -> bool:
        return self._holds(identity) or self._holds(identity ^ self._judge)

    def _holds(self, identity: int) -> bool:
        at = int(self._sorted.searchsorted(np.uint64(identity)))
        return at < len(self._sorted) and self._sorted.item(at) == identity


class Ledger:
    """Like the bank's own files, it counts only as far as the last commit."""

    def __init__(self, writer: BankWriter, skipped: SkipList, judge: int) -> None:
        """A rejection is stored with `judge`, a hash of the matting and the limits, so that others may try again."""
        self._judge = judge
        self._writer = writer
        self._skipped = skipped
        self._path = writer.folder / LEDGER
        self._count = writer.header.progress.get("drawn", 0)
        self._rows = sum(writer.header.counts)
        if self._count and not (self._path.is_file() and self._path.stat().st_size >= self._count * ENTRY.itemsize):
            raise SegmillError(f"{self._path} is missing or cut short. Copy it again, or generate into a new bank.")
        self._file = writer.append(LEDGER, self._count * ENTRY.itemsize)
        self.done = Done(np.fromfile(self._path, ENTRY)["identity"], judge)
        self.added = 0
        self.rejected = Counter[str]()

    def add(self, outcome: Outcome) -> None:
        row = -1
        identity = outcome.identity
        if isinstance(outcome.result, Prepared):
            self._writer.add(outcome.result)
            row = self._rows + self.added
            self.added += 1
        else:
            self._skipped.add(outcome.result)
            self.rejected[outcome.result.reason] += 1
            identity ^= self._judge
        self._file.write(np.array((identity, row, outcome.score), ENTRY).tobytes())
        self._count += 1

    def commit(self, *, complete: bool = False) -> None:
        progress = self._writer.header.progress | {"drawn": self._count, "logged": self._skipped.size}
        self._writer.commit(progress, complete=complete)
        # Scores are copied from the ledger, so any that a crash kept from their file get there at the next commit.
        entries = np.fromfile(self._path, ENTRY)
        if len(scored := entries[(entries["row"] >= 0) & np.isfinite(entries["score"])]):
            bank = Bank(self._writer.folder)
            scores = bank.scores(SCORE) if SCORE in bank.score_names() else np.full(len(bank), np.nan, np.float32)
            scored = scored[np.isnan(scores[scored["row"]])]
            scores[scored["row"]] = scored["score"]
            bank.write_scores(SCORE, scores)

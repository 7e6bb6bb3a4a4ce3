"""The segments that a job may paste, arranged for drawing. A segment's number is `bank << 32 | row`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from segmill.engine.bank.format import GRID, Segment
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category, joins_note
from segmill.engine.errors import SegmillError
from segmill.engine.io.sharing import Shared
from segmill.engine.language.nouns import same_things
from segmill.engine.layout.choice.filters import allowed_rows
from segmill.engine.layout.choice.merging import merge_categories
from segmill.engine.layout.choice.split import Split
from segmill.engine.layout.settings import BankSettings, SelectionSettings
from segmill.kernels.arrays import Host

# The members that one bank has for one category, by rising area.
GROUP = np.dtype([("start", "i8"), ("stop", "i8"), ("largest", "f8"), ("weight", "f8")])
# A category's groups. Shelves are sorted by falling `largest`, and `upto` sums the weights so far.
SHELF = np.dtype([("start", "i8"), ("stop", "i8"), ("largest", "f8"), ("upto", "f8"), ("category", "i8")])


class Tables(NamedTuple):
    members: Shared
    bank_starts: Host
    groups: Host
    shelves: Host

    def numbers(self, picks: Host) -> Host:
        """Of the segments at these positions among the members."""
        banks = np.searchsorted(self.bank_starts, picks, "right") - 1
        return np.asarray(banks << 32 | self.members.array["row"][picks])

    def shelf_of(self, picks: Host) -> Host:
        order = np.argsort(self.groups["start"])
        groups = order[np.searchsorted(self.groups["start"][order], picks, "right") - 1]
        return np.asarray(np.searchsorted(self.shelves["start"], groups, "right") - 1)


@dataclass(frozen=True)
class Catalogue:
    banks: list[Bank]
    categories: list[Category]
    positions: list[Host]
    tables: Tables
    fingerprint: str
    notes: list[str]
    split: Split | None = None  # of all the banks together, which may share photos
    ordered: bool = False  # whether the categories are in an order that the user gave, which their ids need not have
    distractors: Tables | None = None  # of the last bank, whose segments get no label

    def segment(self, number: int) -> Segment:
        return self.banks[number >> 32].segment(number & 0xFFFFFFFF)

    def coarse_masks(self, numbers: Host, used: Host) -> Host:
        masks = np.zeros((*numbers.shape, GRID * GRID), np.uint8)
        for b, bank in enumerate(self.banks):
            own = used & (numbers >> 32 == b)
            masks[own] = bank.coarse_masks(numbers[own] & 0xFFFFFFFF)
        return masks

    def flat_colours(self, numbers: Host, used: Host) -> Host:
        """[B,K,3] RGB of those that are silhouettes, and NaN for the rest."""
        colours = np.full((*numbers.shape, 3), np.nan)
        if used.any() and any(bank.header.silhouettes for bank in self.banks):
            segments = map(self.segment, numbers[used].tolist())
            colours[used] = [segment.appearance.flat or (np.nan,) * 3 for segment in segments]
        return colours

    @property
    def distractor_bank(self) -> int | None:
        return len(self.banks) - 1 if self.distractors else None

    def level(self, number: int, level: int) -> tuple[bytes, bytes]:
        return self.banks[number >> 32].level(number & 0xFFFFFFFF, level)

    def category(self, number: int) -> Category:
        own = self.banks[number >> 32].index["category"].item(number & 0xFFFFFFFF)
        if number >> 32 == self.distractor_bank:
            return self.banks[-1].categories[int(own)]
        return self.categories[int(self.positions[number >> 32][own])]

    def shown(self, number: int) -> list[Category]:
        """The dataset's categories of the unlabelled objects that a segment is known to show."""
        positions = (self.positions[number >> 32][own] for own in self.segment(number).shows)
        return [self.categories[position] for position in positions if position >= 0]

    def pasted_categories(self) -> list[Category]:
        return [self.categories[position] for position in sorted(self.tables.shelves["category"].tolist())]


def open_catalogue(
    sources: Sequence[BankSettings], selection: SelectionSettings, hosts: Sequence[Category] = ()
) -> Catalogue:
    banks = [Bank(source.path) for source in sources]
    merged = merge_categories(list(zip(banks, sources, strict=True)), selection, hosts)
    digest = xxhash.xxh3_128(repr((merged.categories, merged.weights.tolist())).encode())
    notes = [f"The job that makes {bank.folder} is unfinished." for bank in banks if not bank.header.complete]
    for names, fate in ((merged.added, "become new categories"), (merged.dropped, "are left out")):
        if names:
            notes.append(f"These match no other name, and {fate} (selection.merge can join them): {listing(names)}.")
    notes += joins_note(merged.joins)
    if len(banks) > 1 and (pairs := same_things([category.name for category in merged.categories])):
        notes.append(f"These stay apart, but may each be one class (selection.merge can join them): {listing(pairs)}.")
    notes += [f"Never drawn, since {cause}: {listing(names)}." for cause, names in merged.undrawn.items() if names]
    split = None if selection.split == "all" else Split(banks, selection.validation_share)
    parts = []
    found = dict[int, list[tuple[int, int, float, float]]]()
    offered = set[int]()
    start = 0
    for bank, source, positions in zip(banks, sources, merged.positions, strict=True):
        counts = np.array(bank.header.counts, np.int64)
        used = np.append(merged.weights, 0)[positions] > 0
        offered |= set(positions[used & (counts > 0)].tolist())
        allowed = allowed_rows(bank, source, merged.categories, selection.split, split)
        members, counts = _members(bank, counts, used, allowed)
        digest.update(bank.header.fingerprint.encode() + positions.tobytes())
        if len(members) < len(bank):
            digest.update(members.view(np.uint8).data)
        stops = np.cumsum(counts)
        present = np.flatnonzero(counts)
        # A bank's weight in a category is divided between those of its own categories that were merged into it.
        weights = source.weight * counts[present] / np.bincount(positions[present], counts[present])[positions[present]]
        columns = positions[present], counts[present], start + stops[present], members["area"][stops[present] - 1]
        for position, count, stop, largest, weight in zip(*(c.tolist() for c in (*columns, weights)), strict=True):
            found.setdefault(position, []).append((stop - count, stop, largest, weight))
        parts.append(members)
        start += len(members)
    if not found:
        cause = "The recipe's categories, scores and split leave" if any(map(len, banks)) else "The bank has"
        raise SegmillError(" ".join([f"{cause} no segment to paste.", *notes]))
    if emptied := sorted(merged.categories[position].name for position in offered - set(found)):
        notes.append(f"The scores or the split leave no segment of {listing(emptied)}.")
    bare = sorted(set(np.flatnonzero(merged.weights).tolist()) - offered)
    if bare:
        notes.append(f"No bank has a segment of {listing([merged.categories[i].name for i in bare])}.")

    members = parts[0] if len(parts) == 1 else np.concatenate(parts)
    groups, shelves = shelve(found, merged.weights)
    tables = Tables(
        members=Shared(members, (banks[0], "members") if members is banks[0].members else None),
        bank_starts=np.cumsum([0, *map(len, parts)]),
        groups=groups,
        shelves=shelves,
    )
    return Catalogue(
        banks=banks,
        categories=merged.categories,
        positions=merged.positions,
        tables=tables,
        fingerprint=digest.hexdigest(),
        notes=notes,
        split=split,
        ordered=merged.ordered,
    )


def _members(bank: Bank, counts: Host, used: Host, allowed: Host | None) -> tuple[Host, Host]:
    """The bank's members that may be pasted, and their number in each of its categories."""
    if allowed is None and used.all():
        return bank.members, counts
    keep = np.repeat(used, counts)
    if allowed is not None:
        keep &= allowed[bank.members["row"]]
    kept_before = np.searchsorted(np.flatnonzero(keep), np.cumsum([0, *counts]))
    return bank.members[keep], np.diff(kept_before)


def shelve(found: dict[int, list[tuple[int, int, float, float]]], weights: Host) -> tuple[Host, Host]:
    largest = {position: max(group[2] for group in groups) for position, groups in found.items()}
    groups = list[tuple[int, int, float, float]]()
    shelves = []
    upto = 0.0
    for position in sorted(found, key=lambda position: (-largest[position], position)):
        upto += weights[position]
        shelves.append((len(groups), len(groups) + len(found[position]), largest[position], upto, position))
        groups += found[position]
    return np.array(groups, GROUP), np.array(shelves, SHELF)


def listing(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")

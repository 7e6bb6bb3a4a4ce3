"""One list of categories for a dataset, from its banks, its class list or category file, and its host photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from segmill.engine.bank.origins import cut_from_photos
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category, Names, kept_apart, read_categories, spelling
from segmill.engine.class_lists import gives_ids, read_class_list
from segmill.engine.errors import SegmillError
from segmill.engine.layout.settings import BankSettings, SelectionSettings
from segmill.kernels.arrays import Host


@dataclass(frozen=True)
class Merged:
    categories: list[Category]
    ordered: bool  # whether they are in an order that the user gave, which their ids need not have
    positions: list[Host]  # for each bank: where each of its categories is in the list, or -1
    weights: Host  # for each category; 0 if it is not to be pasted
    added: list[str]  # banks' categories that the hosts or the category file lack, and that the dataset gains
    dropped: list[str]  # the same, but left out
    joins: list[tuple[str, str]]  # a name, and that of the category which it was matched with
    undrawn: dict[str, list[str]]  # by cause: other categories that have segments, and are not pasted


class _Union:
    """Lists joined by name. An earlier list keeps its names and ids; a later one keeps its ids where they are free."""

    def __init__(self, apart: set[str], merged: Iterable[str]) -> None:
        self.by_id: dict[int, Category] = {}
        self.counted = set[int]()  # the ids that no file gave
        self.joins = list[tuple[str, str]]()
        self._apart = apart
        self._went = dict[str, Category]()
        self._merged = set(map(spelling, merged))

    def join(
        self,
        categories: Sequence[Category],
        where: str,
        *,
        given_ids: bool = True,
        adds: bool = True,
        empty: Iterable[Category] = (),
    ) -> list[int | None]:
        merged = {category for category in categories if spelling(category.name) in self._merged}
        pairs = Names(self.by_id.values()).pair(
            categories,
            where,
            "Rename them, or ask for that in selection.merge.",
            given_ids=given_ids,
            apart=self._apart,
            yielding=merged.union(empty),
        )
        for place, category in enumerate(categories):
            # Where an earlier list's `car` went to `car_(automobile)`, so does this one's.
            earlier = self._went.get(category.name)
            if earlier and not pairs[place] and earlier not in pairs:
                pairs[place] = earlier
        ids = list[int | None]()
        free = max([*self.by_id, *(category.id for category in categories if given_ids)], default=0) + 1
        for category, known in zip(categories, pairs, strict=True):
            if known:
                self.joins.append((category.name, known.name))
                self._went.setdefault(category.name, known)
                ids.append(known.id)
            elif adds or category in merged:
                if not given_ids or category.id in self.by_id:
                    category = msgspec.structs.replace(category, id=free)
                    self.counted.add(free)
                    free += 1
                self.by_id[category.id] = category
                ids.append(category.id)
            else:
                ids.append(None)
        return ids


def merge_categories(
    banks: Sequence[tuple[Bank, BankSettings]], settings: SelectionSettings, hosts: Sequence[Category]
) -> Merged:
    listed = _listed(settings.categories)
    numbered = gives_ids(settings.categories)
    lists = [hosts, listed, *(bank.categories for bank, _ in banks)]
    union = _Union(kept_apart([category.name for category in each] for each in lists), settings.merge)
    union.join(hosts, "The hosts")
    wanted = union.join(listed, "selection.categories") if numbered else []
    given = set(union.by_id)
    ids = _join_banks(union, banks)
    if listed and not numbered:
        if not isinstance(settings.categories, str):  # a file may list classes that the banks lack; a typo may not
            names = Names(union.by_id.values())
            for category in listed:
                names.require(category.name, "selection.categories")
        wanted = union.join(listed, "selection.categories", given_ids=False)

    names = Names(union.by_id.values())
    host_ids = {category.id for category in hosts}
    into = _merges(settings, names, union, host_ids)
    excluded = {names.require(name, "selection.exclude").id for name in settings.exclude}
    chosen = [i for i in wanted if i is not None] if settings.categories else list(union.by_id)
    pasted = set(chosen) - set(into) - excluded
    kept = pasted | host_ids
    # An excluded class that a file gave a place holds it, or the classes after it would move.
    first = chosen if listed and not numbered else []
    if hosts and not first:
        first = _overruled(listed, wanted) if listed else _mapped_order(banks, ids)
    if first:
        order = list(dict.fromkeys([*(i for i in first if i not in into), *(i for i in union.by_id if i in kept)]))
    else:
        placed = excluded.intersection(chosen) - union.counted - set(into)
        order = [i for i in union.by_id if i in kept or i in placed]
    while order and order[-1] not in kept:
        order.pop()
    categories = [union.by_id[i] for i in order]
    position = {i: place for place, i in enumerate(order)}
    weights = _weights(settings, names, categories, pasted)
    positions = [
        np.array([-1 if i is None else position.get(into.get(i, i), -1) for i in own], np.int64) for own in ids
    ]

    added = list[str]()
    dropped = list[str]()
    undrawn = dict[str, list[str]]()
    for (bank, _), own, places in zip(banks, ids, positions, strict=True):
        for category, segments, joined, at in zip(bank.categories, bank.header.counts, own, places, strict=True):
            if not segments:
                continue
            if joined is None or (given and joined not in given and joined not in into):
                (dropped if at < 0 else added).append(category.name)
                if joined is None or at < 0:
                    continue
            if at < 0 or not weights[at]:
                cause = _cause(into.get(joined, joined), excluded, pasted)
                undrawn.setdefault(cause, []).append(category.name)
    return Merged(
        categories=_renumbered(categories, union.counted) if listed and not numbered else categories,
        ordered=bool(first),
        positions=positions,
        weights=weights,
        added=added,
        dropped=dropped,
        joins=union.joins,
        undrawn={cause: list(dict.fromkeys(found)) for cause, found in undrawn.items()},
    )


def _mapped_order(banks: Sequence[tuple[Bank, BankSettings]], ids: list[list[int | None]]) -> list[int]:
    """That of the first bank of cut-outs that was imported with a category map."""
    for (bank, settings), own in zip(banks, ids, strict=True):
        imported = "drawn" not in bank.header.progress and not cut_from_photos(bank)
        if imported and bank.header.given_ids and settings.adds_categories:
            return _overruled(bank.categories, own)
    return []


def _overruled(categories: Sequence[Category], ids: Sequence[int | None]) -> list[int]:
    """The hosts' ids win over a file's, but not its order. Empty if the file's ids all stand."""
    pairs = sorted(
        (category.id, joined) for category, joined in zip(categories, ids, strict=True) if joined is not None
    )
    return [joined for _, joined in pairs] if any(given != joined for given, joined in pairs) else []


def _listed(setting: Sequence[str] | str) -> list[Category]:
    if isinstance(setting, str) and gives_ids(setting):
        return read_categories(Path(setting))
    names = read_class_list(Path(setting)) if setting and isinstance(setting, str) else dict.fromkeys(setting)
    return [Category(number, name) for number, name in enumerate(names, 1)]


def _join_banks(union: _Union, banks: Sequence[tuple[Bank, BankSettings]]) -> list[list[int | None]]:
    ids = dict[int, list[int | None]]()
    for b in sorted(
        range(len(banks)), key=lambda b: (not banks[b][1].adds_categories, not banks[b][0].header.given_ids)
    ):
        bank, own = banks[b]
        ids[b] = union.join(
            bank.categories,
            f"The bank {bank.folder}",
            given_ids=bank.header.given_ids,
            adds=own.adds_categories,
            empty=[one for one, segments in zip(bank.categories, bank.header.counts, strict=True) if not segments],
        )
    return [ids[b] for b in range(len(banks))]


def _merges(settings: SelectionSettings, names: Names, union: _Union, host_ids: set[int]) -> dict[int, int]:
    into = {
        names.require(old, "selection.merge").id: names.require(new, "selection.merge").id
        for old, new in settings.merge.items()
    }
    into = {old: new for old, new in into.items() if old != new}  # two names of one category
    if chained := [old for old, new in into.items() if new in into or old in host_ids]:
        name = union.by_id[chained[0]].name
        raise SegmillError(f"selection.merge: {name!r} is a host's category, or goes into one that is merged itself.")
    return into


def _weights(settings: SelectionSettings, names: Names, categories: list[Category], pasted: set[int]) -> Host:
    by_frequency = {str(key): weight for key, weight in settings.frequency_weights.items()}
    if by_frequency and not any(category.frequency for category in categories):
        raise SegmillError("selection.frequency_weights: no category has a frequency. They come from an LVIS file.")
    weights = {c.id: by_frequency.get(c.frequency, 1.0) if c.id in pasted else 0.0 for c in categories}
    for name, weight in settings.weights.items():
        category = names.require(name, "selection.weights")
        if category.id not in pasted:
            raise SegmillError(f"selection.weights: {name!r} is left out by the other settings.")
        weights[category.id] *= weight
    return np.array(list(weights.values()))


def _cause(category_id: int, excluded: set[int], pasted: set[int]) -> str:
    if category_id in excluded:
        return "selection.exclude names them"
    return "their weight is 0" if category_id in pasted else "selection.categories lacks them"


def _renumbered(categories: list[Category], counted: set[int]) -> list[Category]:
    """The ids that no file gave follow the list's order, after those that one did."""
    free = count(max((category.id for category in categories if category.id not in counted), default=0) + 1)
    return [msgspec.structs.replace(one, id=next(free)) if one.id in counted else one for one in categories]

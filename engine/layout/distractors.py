"""A bank of objects that are pasted with no label. None of them may be, or show, one of the dataset's classes."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xxhash

from segmill.engine.bank.origins import looked_for
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category, Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.sharing import Shared
from segmill.engine.language.inflection import stems
from segmill.engine.language.nouns import kind
from segmill.engine.language.parts import Parts
from segmill.engine.layout.choice.catalogue import Catalogue, Tables, listing, shelve
from segmill.kernels.arrays import Host

MOST_READ = 20_000  # of a larger bank's segments, so many are taken, since each one's record is read
MOST_LISTED = 100  # categories

_LONG_WORD = re.compile(r"[^\W\d_]{3,}")


class Classes:
    """The labelled ones."""

    def __init__(self, categories: Sequence[Category]) -> None:
        self._heads = frozenset[str]().union(*(kind(one).heads for one in categories))
        self._words = frozenset[str]().union(*(kind(one).words for one in categories))
        self._said = self._heads.union(*(kind(one).kin for one in categories))
        self._names = Names(categories)
        self._realms = {kind(one).nouns[0].one for one in categories if kind(one).broad}  # such as "vehicle"

    def named_in(self, text: str) -> bool:
        return not self._said.isdisjoint(stems(text))

    def may_have(self, other: Category) -> bool:
        """Whether an object of this category may be of one of them."""
        spoken = kind(other)
        if spoken.realm in self._realms:
            return True
        return bool(self._names.find(other.name) or spoken.words & self._heads or spoken.heads & self._words)


def with_distractors(catalogue: Catalogue, path: str, side: str) -> Catalogue:
    """The bank becomes the catalogue's last. `side` is that of its split, if it has one."""
    bank = Bank(path)
    classes = Classes(_classes(catalogue))
    barred = np.array([classes.may_have(one) for one in bank.categories])
    people = np.array([kind(one).person for one in bank.categories])
    if not people[np.flatnonzero(bank.header.counts)].all():
        barred |= people  # they may be, wear or hold almost anything, as a `driver` or a `helmet`
    members = bank.members[:: max(1, -(-len(bank) // MOST_READ))]
    members = members[np.array([_harmless(bank, row, barred, classes) for row in members["row"].tolist()], bool)]
    if not len(members):
        raise SegmillError(f"`distractors`: {path} has no segment that surely neither is nor shows one of the classes.")
    if catalogue.split:
        members = members[catalogue.split.held_out(bank.index["family"][members["row"]]) == (side == "validation")]
        if not len(members):
            raise SegmillError(f'selection.split leaves "{side}" none of the `distractors`. Give it more, or none.')

    used = [bank.categories[at].name for at in np.unique(bank.index["category"][members["row"]]).tolist()]
    notes = [f"Pasted with no label: {listing(used, MOST_LISTED)}."]
    counts = bank.header.counts
    if left_out := [one.name for one, bar, count in zip(bank.categories, barred, counts, strict=True) if bar and count]:
        notes.append(f"These are no distractors, since they may be or show a labelled class: {listing(left_out)}.")
    if broad := [one.name for one in catalogue.categories if kind(one).broad]:
        notes.append(f"Names can't tell whether a distractor is one of these, so see that none is: {listing(broad)}.")
    places = {category: place for place, category in enumerate(catalogue.categories)}
    twins = map(Names(catalogue.categories).find, (one.name for one in bank.categories))
    identity = catalogue.fingerprint + bank.header.fingerprint
    return replace(
        catalogue,
        banks=[*catalogue.banks, bank],
        positions=[*catalogue.positions, np.array([places[twin] if twin else -1 for twin in twins], np.int64)],
        fingerprint=xxhash.xxh3_128_hexdigest(identity.encode() + members.tobytes()),
        notes=catalogue.notes + notes,
        distractors=_tables(bank, members, len(catalogue.banks)),
    )


def require_always_labelled(label: str, catalogue: Catalogue) -> None:
    """Refuse a caller's class of which a distractor may be one, or which a pasted thing has as a part."""
    own = [Category(0, label)]
    classes = Classes(own)
    parts = Parts(own)
    for bank, positions in zip(catalogue.banks, catalogue.positions, strict=True):
        distracts = bool(catalogue.distractors) and bank is catalogue.banks[-1]
        if catalogue.distractors and distracts:
            pasted = catalogue.distractors.shelves["category"]
        else:
            pasted = np.flatnonzero(np.isin(positions, catalogue.tables.shelves["category"]))
        for other in (bank.categories[at] for at in pasted.tolist()):
            if distracts and classes.may_have(other):
                raise SegmillError(
                    f"The distractor {other.name!r} may be a {label!r} of your `labels`, and would go unlabelled. "
                    "List all your classes in selection.categories."
                )
            if parts.of(other) and not looked_for(bank).find(label):
                raise SegmillError(
                    f"A {other.name!r} of {bank.folder} shows a {label!r} of your `labels`, which would go unlabelled. "
                    "Give a bank without that category, or one cut from photos in which both are labelled."
                )


def _classes(catalogue: Catalogue) -> Sequence[Category]:
    """The dataset's categories, and the banks' that are labelled as one of them."""
    classes = list(catalogue.categories)
    for bank, positions in zip(catalogue.banks, catalogue.positions, strict=True):
        classes += [one for one, position in zip(bank.categories, positions, strict=True) if position >= 0]
    return list({category.name: category for category in reversed(classes)}.values())


def _harmless(bank: Bank, row: int, barred: Host, classes: Classes) -> bool:
    if barred[bank.index["category"][row]]:
        return False
    segment = bank.segment(row)
    path = [] if segment.annotated else _LONG_WORD.findall(segment.key.partition("/")[2])
    return not barred[list(segment.shows)].any() and not classes.named_in(" ".join([segment.text, *path]))


def _tables(bank: Bank, members: Host, place: int) -> Tables:
    """Every category comes as often as any other. `place` is the bank's in the catalogue."""
    categories, starts, counts = np.unique(
        bank.index["category"][members["row"]], return_index=True, return_counts=True
    )
    found = {
        category: [(start, stop, float(members["area"][stop - 1]), 1.0)]
        for category, start, stop in zip(categories.tolist(), starts.tolist(), (starts + counts).tolist(), strict=True)
    }
    bank_starts = np.array([0] * (place + 1) + [len(members)])
    return Tables(Shared(members), bank_starts, *shelve(found, np.ones(len(bank.categories))))

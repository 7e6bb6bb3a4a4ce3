"""What is known of each category in a sample: that it is fully labelled, that it is absent, or nothing.

Every source of a sample's pixels gives evidence: the background or host, each pasted segment's own source, and a
relighter that invents a background. A category is settled only if all of them settle it.
"""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from segmill.engine.backgrounds.host_masks import HostView
from segmill.engine.language.mentions import Mentions
from segmill.engine.language.nouns import kind
from segmill.engine.language.parts import Parts
from segmill.engine.layout.choice.catalogue import Catalogue

Ids = frozenset[int]


class Evidence(NamedTuple):
    checked: Ids | None  # the categories of which it would have labelled any object; None is all
    unlabelled: Ids = frozenset()  # those that it is known to show without a label
    others: bool = False  # whether it is known to show an object of none of the dataset's categories


NOTHING_ELSE = Evidence(None)  # a cut-out or a plain backdrop
ANYTHING = Evidence(frozenset())  # a photo that nobody has looked through


def combined(sources: Iterable[Evidence]) -> Evidence:
    checked = None
    unlabelled: Ids = frozenset()
    others = False
    for source in sources:
        others |= source.others
        if source.checked is not None:
            checked = source.checked if checked is None else checked & source.checked
        if source.unlabelled:
            unlabelled |= source.unlabelled
    return Evidence(checked, unlabelled, others)


class Knowledge(NamedTuple):
    """As a sample stores it. In an exhaustive one, every category that has no object and is not listed is absent."""

    exhaustive: bool
    absent: tuple[int, ...]
    not_exhaustive: tuple[int, ...]


def conclude(
    evidence: Evidence, every: Ids, hosted: Collection[int], pasted: Collection[int], related: Callable[[int], Ids]
) -> Knowledge:
    """`hosted` and `pasted` are the categories of the sample's objects, and `every` those of the dataset."""
    if evidence.checked is None or evidence.checked >= every:
        return Knowledge(True, (), tuple(sorted(evidence.unlabelled)))
    present = {*hosted, *pasted}
    absent = evidence.checked - present - evidence.unlabelled
    if absent:
        # A host was checked with its own objects in view. But a pasted school bus may well count as a bus.
        absent = absent.difference(*map(related, evidence.unlabelled.union(pasted)))
    return Knowledge(False, tuple(sorted(absent)), tuple(sorted(evidence.unlabelled | present - evidence.checked)))


def of_host(view: HostView, listed: Ids, complete: bool) -> Evidence:
    """LVIS says for which categories each photo was checked. COCO doesn't, and misses small and distant objects."""
    photo = view.photo
    unlabelled = listed.intersection([*view.unusable, *photo.not_exhaustive_category_ids])
    if complete:
        return Evidence(listed.difference(view.unchecked), unlabelled)
    if photo.neg_category_ids is None:
        return Evidence(frozenset(), unlabelled)
    return Evidence(listed.intersection([*photo.neg_category_ids, *view.labelled]), unlabelled)


class SegmentEvidence:
    """A segment cut from a photo may enclose other objects. Only its source's own categories were looked for."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        ids = [category.id for category in catalogue.categories]
        # For each bank, the dataset's id for each of its categories, or None.
        self._ids = [[ids[at] if at >= 0 else None for at in own.tolist()] for own in catalogue.positions]
        self._by_default = [self._default(b) for b in range(len(catalogue.banks))]

    def _default(self, b: int) -> Ids | None:
        """For segments that don't say what their photos were checked for."""
        if any(category.frequency for category in self._catalogue.banks[b].categories):
            return frozenset()  # LVIS's, of which that is known only photo by photo
        checked = frozenset(number for number in self._ids[b] if number is not None)
        return None if len(checked) == len(self._catalogue.categories) else checked

    def __call__(self, number: int) -> Evidence:
        evidence = self._of_segment(number)
        if number >> 32 != self._catalogue.distractor_bank:
            return evidence
        return combined([evidence, self._of_distractors])

    @cached_property
    def _of_distractors(self) -> Evidence:
        """No name tells whether a distractor is an "animal" or a "tool"."""
        categories = self._catalogue.categories
        return Evidence(frozenset(one.id for one in categories if not kind(one).broad), others=True)

    def _of_segment(self, number: int) -> Evidence:
        segment = self._catalogue.segment(number)
        if "image_id" not in segment.provenance:
            category = self._catalogue.category(number)
            mentioned = self._mentions.of(segment.text, category)
            return Evidence(None, mentioned | self._parts.of(category))
        ids = self._ids[number >> 32]
        unlabelled = frozenset(category.id for category in self._catalogue.shown(number))
        others = any(ids[own] is None for own in segment.shows)
        if segment.checked is None:
            return Evidence(self._by_default[number >> 32], unlabelled, others)
        # Where several of the bank's categories are merged into one, each of them must have been checked.
        found = [ids[own] for own in segment.checked]
        checked = (one for one in set(found) if one is not None and found.count(one) == ids.count(one))
        return Evidence(frozenset(checked), unlabelled, others)

    @cached_property
    def _parts(self) -> Parts:
        return Parts(self._catalogue.categories)

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self._catalogue.categories)

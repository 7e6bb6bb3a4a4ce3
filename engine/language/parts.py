"""Which of a dataset's categories are parts of a thing: a cut-out of a car shows wheels."""

from collections import defaultdict
from collections.abc import Iterable

from segmill.engine.categories import Category, spelling
from segmill.engine.language.inflection import singular, stem
from segmill.engine.language.nouns import kind, noun, plain
from segmill.engine.language.related import PARTS
from segmill.engine.language.tokens import word_set

_ALSO_THINGS = word_set("plate helmet collar saddle label bicycle bike motorcycle motorbike")  # as a `paper plate` is


class Parts:
    def __init__(self, categories: Iterable[Category]) -> None:
        names = {category.id: spelling(plain(category.name)) for category in categories}
        self._ids = defaultdict[str, set[int]](set)  # by the stem of a whole
        any_part = set[str]()
        for wholes, parts in PARTS:
            said = parts | {noun(part).many for part in parts}
            any_part |= said
            ids = {number for number, name in names.items() if name in said}
            for whole in wholes if ids else ():
                self._ids[stem(whole)] |= ids
        for number, name in names.items():
            *before, last = name.split() or [name]
            if before and last in any_part and singular(last) not in _ALSO_THINGS:  # as in `dog face`
                self._ids[stem(before[-1])].add(number)

    def of(self, category: Category) -> frozenset[int]:
        """Their ids."""
        parts = frozenset[int]().union(*(self._ids.get(head, ()) for head in kind(category).heads))
        return parts - {category.id}

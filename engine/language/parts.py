"""Which of a dataset's categories are parts of a thing: a cut-out of a car shows wheels."""

from collections.abc import Iterable

from segmill.engine.categories import Category, spelling
from segmill.engine.language.inflection import stem
from segmill.engine.language.nouns import kind, noun, plain
from segmill.engine.language.related import PARTS


class Parts:
    def __init__(self, categories: Iterable[Category]) -> None:
        names = {category.id: spelling(plain(category.name)) for category in categories}
        self._table = []
        for wholes, parts in PARTS:
            said = parts | {noun(part).many for part in parts}
            if ids := frozenset(number for number, name in names.items() if name in said):
                self._table.append((frozenset(map(stem, wholes)), ids))

    def of(self, category: Category) -> frozenset[int]:
        """Their ids."""
        return frozenset[int]().union(*(ids for wholes, ids in self._table if kind(category).heads & wholes))

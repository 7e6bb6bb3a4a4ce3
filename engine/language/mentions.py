"""The other categories that a cut-out's text names: a "cat with a ball" shows a ball."""

from collections import defaultdict
from collections.abc import Iterable

from segmill.engine.categories import Category
from segmill.engine.language.adjectives import NEAR_COLOURS
from segmill.engine.language.inflection import stems
from segmill.engine.language.nouns import kind, plain


class Mentions:
    def __init__(self, categories: Iterable[Category]) -> None:
        self._by_head = defaultdict[str, list[tuple[frozenset[str], int]]](list)  # each name's words, and its id
        for category in categories:
            for name in (category.name, *category.synonyms):
                for head in stems(plain(name).rpartition(" ")[2]):
                    self._by_head[head].append((stems(plain(name)), category.id))
            for word in kind(category).kin:
                self._by_head[word].append((frozenset(), category.id))

    def of(self, text: str, own: Category) -> frozenset[int]:
        """The ids of those that it calls by name, by a synonym or by a word such as "man" for a person."""
        if text.isspace():
            return frozenset()
        words = stems(text)
        heads = words - kind(own).words - NEAR_COLOURS.keys()
        return frozenset(other for head in heads for name, other in self._by_head.get(head, ()) if name <= words)

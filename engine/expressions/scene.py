"""A sample as its expressions see it: which objects each noun may name, and what a clause is true of."""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np

from segmill.engine.categories import Category
from segmill.engine.expressions.form import Clause
from segmill.engine.expressions.geometry import DOUBT, RANKS, REGIONS, RELATIONS, SIZES, YES
from segmill.engine.expressions.logic import CLAUSE, IN_DOUBT, NONE, World, evaluate, room_for_rows
from segmill.engine.expressions.things import (
    COLOURS,
    LOOK,
    PAIR_SHARE,
    TRAITS,
    Look,
    coded,
    described,
    hidden_pairs,
    things_of,
)
from segmill.engine.language.adjectives import TAIL
from segmill.engine.language.inflection import stems
from segmill.engine.language.nouns import Kind, kind
from segmill.engine.language.position import mirror_twins
from segmill.engine.sample import Sample, SceneObject
from segmill.kernels.arrays import Host


@lru_cache(1 << 14)
def _with_text(words: frozenset[str], text: tuple[str, ...], colour: str) -> frozenset[str]:
    return words | (stems(" ".join(text)) - {colour})


class Vocabulary(dict[int, Kind]):
    """Each category's kind by id, worked out when first asked for."""

    def __init__(self, categories: list[Category]) -> None:
        self.categories: Mapping[int, Category] = {category.id: category for category in categories}
        self.ids = list(self.categories)
        self.mirror_twins = mirror_twins(category.name for category in categories)

    def __missing__(self, category_id: int) -> Kind:
        self[category_id] = kind(self.categories[category_id])
        return self[category_id]


class Scene:
    """Objects are known by their positions in the sample's list."""

    def __init__(self, sample: Sample, vocabulary: Vocabulary, unlabelled: set[int], *, others: bool = False) -> None:
        """The image is known to show the `unlabelled` categories without a label, and with `others`, things of none."""
        self.sample = sample
        self.objects = sample.objects
        self.vocabulary = vocabulary
        self.things = things_of(self.objects, sample.width, sample.height)
        self.ids = [item.id for item in self.objects]
        self.aspect = sample.width / sample.height
        self.clear: list[bool] = self.things["clear"].tolist()
        self.hidden = hidden_pairs(self.objects)
        self._categories = [item.category_id for item in self.objects]
        # "Object" can be said only where nothing but the labelled objects is in sight.
        hosted = any(item.origin != "pasted" for item in self.objects)
        self.all_labelled = sample.exhaustive and not (unlabelled or others or hosted or sample.distractors)
        self._unlabelled_words = frozenset[str]().union(*(vocabulary[other].words for other in unlabelled))
        self._words = [self._words_of(item) for item in self.objects]
        self._candidates: dict[int | None, list[tuple[int, bool]] | None] = {}
        self._any_broad = any(vocabulary[item.category_id].broad for item in self.objects)
        self.nouns: list[int | None] = [
            one for one in dict.fromkeys(self._categories) if self.candidates(one) is not None
        ]
        self.nouns.append(None)
        self.described = [
            described(
                vocabulary.categories[item.category_id],
                item.phrase,
                item.colour or (item.colour_pair if item.visible_fraction >= PAIR_SHARE else ""),
                item.features,
                item.description,
            )
            for item in self.objects
        ]

    def _words_of(self, item: SceneObject) -> frozenset[str]:
        """What the object might be called, or might show: "cat with a ball" puts "the ball" in doubt."""
        spoken = self.vocabulary[item.category_id]
        if " " in item.phrase or item.description or item.features:
            return _with_text(spoken.words, (item.phrase, item.description, *item.features), item.colour)
        return spoken.words

    def complete(self, category: int | None) -> bool:
        """Whether every object of the category is labelled, so that "all", "leftmost" and "not" can be known."""
        return self.all_labelled if category is None else category not in self.sample.not_exhaustive_category_ids

    def candidates(self, category: int | None) -> list[tuple[int, bool]] | None:
        """The objects that the category's noun might refer to, each with whether it surely does. None if unknowable."""
        if category not in self._candidates:
            self._candidates[category] = self._find(category)
        return self._candidates[category]

    def _find(self, category: int | None) -> list[tuple[int, bool]] | None:
        if category is None:
            return list(enumerate(self.clear)) if self.all_labelled else None
        spoken = self.vocabulary[category]
        heads = spoken.heads
        if not heads.isdisjoint(self._unlabelled_words) or (spoken.broad and self._unlabelled_words):
            return None
        found = [i for i, words in enumerate(self._words) if not heads.isdisjoint(words)]
        if spoken.broad or self._any_broad:
            found = [i for i in range(len(self.objects)) if i in found or self._may_include(spoken, i)]
        return [(i, self.clear[i] and self.objects[i].category_id == category) for i in found]

    def _may_include(self, spoken: Kind, i: int) -> bool:
        """An `animal` may be a dog, but is no vehicle, unless it comes with a text that might speak of one."""
        item = self.objects[i]
        own = self.vocabulary[item.category_id]
        if not (spoken.broad or own.broad):
            return False
        has_text = spoken.broad and self._words[i] != own.words and (item.description or TAIL.search(item.phrase))
        return bool(has_text) or not (spoken.realm and own.realm) or spoken.realm == own.realm

    @property
    def looks(self) -> Host:
        """[N * MOST_LOOKS] LOOK."""
        return np.frombuffer(b"".join([one.coded_looks for one in self.described]), LOOK)

    @cached_property
    def world(self) -> World:
        return self._world(self.nouns)

    def _world(self, nouns: list[int | None]) -> World:
        count = len(self.objects)
        named = bytearray(len(nouns) * count)
        for number, noun in enumerate(nouns):
            for i, sure in self.candidates(noun) or ():
                named[number * count + i] = YES if sure else DOUBT
        numbers = {noun: number for number, noun in enumerate(nouns)}
        return World(
            things=self.things,
            traits=np.frombuffer(b"".join([one.traits for one in self.described]), TRAITS),
            hidden=self.hidden,
            aspect=self.aspect,
            named=np.frombuffer(named, np.int8).reshape(len(nouns), count),
            complete=np.array(list(map(self.complete, nouns))),
            noun_of=np.array([numbers.get(category, NONE) for category in self._categories], np.int64),
        )

    def evaluate(self, clause: Clause) -> list[int] | None:
        """The objects of which the clause is true, or None if that isn't certain of them all."""
        anchors = [self.evaluate(inner) if inner else [NONE] for inner in (clause.anchor, clause.second)]
        if self.candidates(clause.category) is None or not all(found and len(found) == 1 for found in anchors):
            return None
        nouns = self.nouns if clause.category in self.nouns else [*self.nouns, clause.category]
        world = self.world if nouns is self.nouns else self._world(nouns)
        look = coded(Look(clause.colour, clause.feature, clause.phrase))
        qualified = COLOURS.index(clause.not_colour), SIZES.index(clause.size)
        placed = REGIONS.index(clause.region), RELATIONS.index(clause.relation), RANKS.index(clause.rank)
        rows = [found[0] for found in anchors if found]
        row = nouns.index(clause.category), *look, *qualified, *placed, clause.place, clause.take, *rows, NONE, 0
        found = room_for_rows(len(self.objects))
        count = evaluate(world, np.array([row], CLAUSE)[0], found)
        return None if count == IN_DOUBT else found[:count].tolist()

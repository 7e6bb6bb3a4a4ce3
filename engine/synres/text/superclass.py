"""Step 3's text augmentation: nouns become their superclasses, where that leaves the expression true and no broader."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from segmill.engine.categories import Category
from segmill.engine.expressions.english import Uniform, pick
from segmill.engine.language.grammar import BOUNDARIES, COUNTERS, NEGATIONS, NOUNS_LIKE_VERBS, PLURAL_VERBS
from segmill.engine.language.inflection import article, plural, singular
from segmill.engine.language.nouns import plain
from segmill.engine.language.people import GENDERS, PRONOUNS, STANDING_ALONE
from segmill.engine.language.related import FALSE_FRIENDS, RELATED_NAMES
from segmill.engine.language.tokens import TOKEN, tokens_of
from segmill.engine.synres.text.superclass_table import SUPERCLASSES, Superclass


def _members(own: frozenset[str]) -> frozenset[str]:
    """With their kinds: a pug is a dog. People's lines are left out, since they run from "man" to "boy"."""
    return own.union(
        *(line for line in RELATED_NAMES if line[0] in own and line[0] not in SUPERCLASSES["person"].covers)
    )


_MEMBERS = {name: _members(entry.replaces | entry.covers) for name, entry in SUPERCLASSES.items()}
_OPENERS = (BOUNDARIES | COUNTERS) - {"and", "or"}  # as in "a black and white cake"
_NAMES = FALSE_FRIENDS.union(*_MEMBERS.values())


class _Mention(NamedTuple):
    name: str  # in the singular
    start: int  # in tokens
    end: int


@lru_cache(1 << 16)
def covers(superclass: str, category: Category | str) -> bool:
    """Whether the superclass may be true of an object of that category. A "person" may be a child, or an adult."""
    category = Category(0, category) if isinstance(category, str) else category
    names = [plain(name).lower() for name in (category.name, *category.synonyms)]
    names += re.findall(r"\((.*?)\)", category.name.lower())  # LVIS's "ram_(animal)"
    for tokens in map(tokens_of, names):
        if any(found.end == len(tokens) and found.name in _MEMBERS[superclass] for found in _mentions(tokens)):
            return True
    return category.supercategory.lower() in _MEMBERS[superclass]


def generalise(text: str, uniform: Uniform, probability: float = 0.7, beside: Iterable[Category | str] = ()) -> str:
    """The text with each noun of the paper's table C replaced with that probability. `uniform` gives numbers in [0, 1).

    `beside` are the categories of the objects in the picture that are not targets. A superclass that may be true of
    one of them, or of something else that the text names, is not used.
    """
    spans = list(TOKEN.finditer(text))
    beside = list(beside)
    tokens = tokens_of(text)
    mentions = list(_mentions(tokens))
    edits = dict[int, tuple[int, str]]()
    for mention in mentions:
        rivals = [*beside, *(other.name for other in mentions if other != mention and other.end != mention.start)]
        fitting = [name for name, entry in SUPERCLASSES.items() if mention.name in entry.replaces]
        options = [name for name in fitting if not any(covers(name, rival) for rival in rivals)]
        if options and _replaceable(tokens, mention, mentions) and uniform() < probability:
            edits |= _replace(tokens, mention, SUPERCLASSES[pick(options, uniform)])
    for gender in PRONOUNS:
        # While a noun of that gender is left, a pronoun may be its.
        named = [mention.start in edits for mention in mentions if GENDERS.get(mention.name) == gender]
        if named and all(named):
            edits |= {i: (i + 1, word) for i, word in _pronouns(tokens, gender)}
    shouted = text.isupper() and len(text) > 2
    for start, (end, word) in sorted(edits.items(), reverse=True):
        old = spans[start][0]
        if shouted:
            word = word.upper()
        elif old.istitle():
            word = word.capitalize()
        text = text[: spans[start].start()] + word + text[spans[end - 1].end() :]
    return text


def things_named(text: str) -> list[str]:
    """The known nouns that head a phrase, in order and in the singular."""
    tokens = tokens_of(text)
    mentions = list(_mentions(tokens))
    return [mention.name for mention in mentions if all(other.start != mention.end for other in mentions)]


@lru_cache(1 << 16)
def _known_name(words: str) -> str | None:
    """The name in the singular, if the words are one."""
    if words in _NAMES:
        return words
    one = singular(words)
    # "Fishes" is a plural, but "a mans hand" has only lost its apostrophe.
    return one if one in _NAMES and words in (plural(one), f"{one}es") else None


def _mentions(tokens: list[str]) -> Iterator[_Mention]:
    """Known names, in whole words. The longest wins, so "hot dog" holds no dog."""
    start = 0
    while start < len(tokens):
        ends = range(min(start + 3, len(tokens)), start, -1)
        names = ((_known_name(" ".join(tokens[start:end]).replace("-", " ")), end) for end in ends)
        name, end = next(((name, end) for name, end in names if name), (None, start + 1))
        if name:
            yield _Mention(name, start, end)
        start = end


def _ends_phrase(tokens: list[str], at: int) -> bool:
    return at >= len(tokens) or tokens[at] in BOUNDARIES or not tokens[at][0].isalnum()


def _is_head(tokens: list[str], mention: _Mention) -> bool:
    """Whether the word names a thing, as it doesn't in "bus stop" or "female player"."""
    if _ends_phrase(tokens, mention.end) or mention.name in ("man", "woman", "guy"):
        return True
    after = tokens[mention.end]
    return after.endswith(("ing", "ed")) and after not in NOUNS_LIKE_VERBS


def _replaceable(tokens: list[str], mention: _Mention, mentions: list[_Mention]) -> bool:
    before = tokens[: mention.start]
    gender = GENDERS.get(mention.name)
    if NEGATIONS.intersection(before):  # "without a dog" may be true where "without an animal" is not
        return False
    if any(other.end == mention.start and other.name not in ("male", "female", "orange") for other in mentions):
        return False  # a "truck bed" is no furniture
    if mention.name in ("male", "female") and len(mentions) > 1 and not _ends_phrase(tokens, mention.end):
        return False
    if mention.name in ("male", "female") and any(covers("animal", other.name) for other in mentions):
        return False
    # "They" takes another form of the verb, which is known only for a few.
    verbs = [after for word, after in zip(tokens, [*tokens[1:], ""], strict=True) if word == gender]
    return _is_head(tokens, mention) and all(verb in PLURAL_VERBS for verb in verbs)


def _replace(tokens: list[str], mention: _Mention, superclass: Superclass) -> dict[int, tuple[int, str]]:
    """Edits as {first token: (end token, words)}, for the noun and for an article that stands next to it."""
    several = " ".join(tokens[mention.start : mention.end]).replace("-", " ") != mention.name
    opener = next((word for word in reversed(tokens[: mention.start]) if word in _OPENERS), "")
    single = superclass.one if opener in COUNTERS else superclass.uncounted or superclass.one
    word = superclass.many if several else single
    edits = {mention.start: (mention.end, word)}
    if mention.start and tokens[mention.start - 1] in ("a", "an"):
        edits[mention.start - 1] = mention.start, article(word)
    return edits


def _pronouns(tokens: list[str], gender: str) -> Iterator[tuple[int, str]]:
    for i, word in enumerate(tokens):
        if word in PRONOUNS[gender]:
            alone = _ends_phrase(tokens, i + 1) and tokens[i + 1 : i + 2] not in (["left"], ["right"])
            if alone and word in STANDING_ALONE:
                yield i, STANDING_ALONE[word]
            else:
                yield i, PRONOUNS[gender][word]
        if word == gender:
            yield i + 1, PLURAL_VERBS[tokens[i + 1]]

"""Category names as English nouns."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from segmill.engine.categories import Category
from segmill.engine.language.inflection import article, plural, singular, stem, stems
from segmill.engine.language.people import PEOPLE
from segmill.engine.language.related import BROAD, REALMS, RELATED_NAMES, SAME_THING
from segmill.engine.language.tokens import words_of
from segmill.engine.language.uncounted import MASS, PAIRS, PLURAL_ONLY

OR = " or "
_JOINED = re.compile(r"(?<=[A-Za-z][a-z]{2})(?=[A-Z][a-z]{2})")
_BEFORE_CODE = re.compile(r"(?<=[a-z]{3})(?=[A-Z]?\d)")  # `screwM4` is a screw
_CODE = re.compile(r"[A-Z]{1,3}|\d*[A-Za-z]?[Ss]")  # `GPS` and the cards `AS` and `10s` are no plurals
_MACHINES = ("CD player", "DVD player", "record player", "music player", "MP3 player", "cassette player")


class Noun(NamedTuple):
    one: str
    many: str
    plural_verb: bool = False  # "the scissors are", even of one


class Kind(NamedTuple):
    """How a category is spoken of."""

    nouns: tuple[Noun, ...]  # its name, then its synonyms
    sayable: tuple[Noun, ...]  # those of them that are true of every one of its objects
    heads: frozenset[str]  # the words that say what it is
    words: frozenset[str]  # the heads of all categories that one of its objects might be taken for
    kin: frozenset[str]  # those of them that are listed as other words for it, as "puppy" is for a dog
    broad: bool  # a word such as "animal", which may be true of objects of other categories
    person: bool
    realm: str  # "animal", "vehicle" and so on, or nothing if that isn't known


def plain(name: str) -> str:
    """`Bath_Towel` and `BathTowel` are "bath towel", and `ram_(animal)` is "ram". `TV` and `iPhone` stay.

    `Pen/Pencil` is "pen or pencil". Commas part synonyms, of which the first is enough, unless an "or" follows.
    """
    text = re.sub(r"(?i)^(.+?)[ _]?\((missing|absent)\)$", r"\2 \1", name)
    text = re.split(r"(?<=.)\(", text)[0].replace("_", " ")
    text = _JOINED.sub(" ", text)
    text = re.sub(r"^[Nn][Oo] (?=\w)", "no-", text)  # "no vest" would deny that there is one
    text = re.sub(r"(?<=[^\W\d]{2}) ?/ ?(?=[^\W\d]{2})", OR, text)
    text = re.sub(r",( or)? *", OR, text) if OR in text else re.split(r"(?<=.),", text)[0]
    words = text.split() or [name]
    return " ".join("TV" if word == "tv" else word.lower() if word[1:].islower() else word for word in words)


@cache
def _related_stems() -> dict[str, set[str]]:
    """Made at first use, so that importing this module doesn't import inflect."""
    related: dict[str, set[str]] = {}
    for line in RELATED_NAMES:
        for word in line[1:]:
            related.setdefault(stem(word), set()).add(stem(line[0]))
            related.setdefault(stem(line[0]), set()).add(stem(word))
    return related


def _split(name: str) -> tuple[str, str, str]:
    """What comes before the head word, that word, and what follows: "tin ", "can", " of soup"."""
    start, link, rest = (*re.split(r"( (?:of|with|for|in|on) )", name, maxsplit=1), "", "")[:3]
    before, space, head = start.rpartition(" ")
    return before + space, head, link + rest


def noun(name: str) -> Noun:
    if OR in name and " " not in name.rpartition(OR)[2]:  # but a "black or white cat" is one noun
        choices = [noun(choice) for choice in name.split(OR)]
        return Noun(OR.join(choice.one for choice in choices), OR.join(choice.many for choice in choices))
    before, head, after = _split(name)
    word = head.lower()
    if word in PAIRS:
        return Noun(name, f"pairs of {name}", plural_verb=True)
    if word in MASS:
        return Noun(name, f"{MASS[word]} of {name}")
    if word in PLURAL_ONLY:
        return Noun(name, f"sets of {name}", plural_verb=True)
    if _CODE.fullmatch(head) and singular(head) != head:
        return Noun(name, f"{before}{head}'s{after}")
    if singular(head) != head:  # a folder called `dogs`
        return Noun(before + singular(head) + after, name)
    return Noun(name, before + plural(head) + after)


def indefinite(words: str, spoken: Noun) -> str:
    """The words that end in this noun, said of any one such object: "an old key", but "some red scissors"."""
    if spoken.many.endswith(f" of {spoken.one}"):
        return f"some {words}"
    return f"{article(words.partition(' ')[0])} {words}"


def _bare(name: str) -> list[str]:
    """The name's words up to its head, less what only numbers it or says what it is doing: `Person-walking_2`."""
    before, head, _ = _split(name.lower())
    words = re.findall(r"[^\W\d]+", before + head)
    return words[:-1] if len(words) > 1 and words[-1].endswith("ing") else words


def _is_broad(name: str) -> bool:
    word = name.lower().rstrip("0123456789 -")
    return word in BROAD or singular(word) in BROAD


def _is_person(name: str) -> bool:
    words = _bare(name)
    if not words or noun(name).one.endswith(_MACHINES):
        return False
    return words[-1] in PEOPLE or singular(words[-1]) in PEOPLE


@lru_cache(1 << 17)
def kind(category: Category) -> Kind:
    name = plain(category.name)
    if name in PEOPLE and "person" in category.synonyms:  # LVIS v0.5 calls everyone a baby
        name = "person"
    names = [name, *(other for other in dict.fromkeys(map(plain, category.synonyms)) if other.lower() != name.lower())]
    names[1:] = [other for other in names[1:] if not _is_broad(other)]
    choices = [choice for each in names for choice in each.split(OR)]
    heads = frozenset(stem(word) for each in choices for word in words_of(_split(each)[1])[-1:] or [each])
    words = stems(" ".join([category.name, _BEFORE_CODE.sub(" ", name), *names, category.supercategory])) | heads
    heads |= {joined for each in names if (joined := stem(each.replace(" ", ""))) in _related_stems()}  # "hotdog"
    kin = frozenset(other for word in heads for other in _related_stems().get(word, ()))
    # A pocketknife is a knife.
    related = {stem(head[start:]) for each in names for head in [_split(each)[1]] for start in range(3, len(head) - 2)}
    nouns = tuple(map(noun, names))
    same = next((group for group in SAME_THING if {name.lower(), nouns[0].one.lower()} & set(group)), ())
    kin |= {stem(_split(other)[1]) for other in same}
    # LVIS's synonyms include narrower words, such as "girl" for a person. A list of the user's own is trusted.
    sayable = nouns[0], *(other for other in nouns[1:] if other.one.lower() in same or not category.frequency)
    broad = any(map(_is_broad, name.split(OR)))
    person = any(map(_is_person, name.split(OR)))
    realm = "person" if person else REALMS.get(nouns[0].one) or REALMS.get(singular(category.supercategory.lower()), "")
    return Kind(
        nouns=nouns,
        sayable=sayable,
        heads=heads,
        words=words | kin | related,
        kin=kin,
        broad=broad,
        person=person,
        realm=realm,
    )


def same_things(names: Iterable[str]) -> list[str]:
    """Such as "dog and dogs", or "donut and doughnut"."""
    firsts = {name: group[0] for group in SAME_THING for name in group}
    alike = defaultdict[str, list[str]](list)
    for name in names:
        one = singular(name.lower().replace("_", " "))
        alike[firsts.get(one, one)].append(name)
    return [" and ".join(own) for own in alike.values() if len(own) > 1]


class RelatedCategories:
    """Called with a category's id, gives the ids of those whose names might be true of its objects, its own too."""

    def __init__(self, categories: Iterable[Category]) -> None:
        self._kinds = {category.id: kind(category) for category in categories}
        self._broad = frozenset(number for number, spoken in self._kinds.items() if spoken.broad)
        self._headed: dict[str, set[int]] = {}
        for number, spoken in self._kinds.items():
            for head in spoken.heads:
                self._headed.setdefault(head, set()).add(number)

    def __call__(self, category_id: int) -> frozenset[int]:
        return self._broad.union(*(self._headed.get(word, ()) for word in self._kinds[category_id].words))

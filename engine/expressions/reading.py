"""Reading what free English claims of an object: the reverse of `english.py`, for text that a model wrote."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from segmill.engine.language.adjectives import NEAR_COLOURS, PATTERN_SPELLINGS, SIZE_WORDS, SMALL_WORDS
from segmill.engine.language.grammar import ARTICLES, NUMBERS, ORDINALS
from segmill.engine.language.position import PLACE_WORDS
from segmill.engine.language.tokens import words_of
from segmill.engine.language.uncounted import PAIRS

LONGEST_NOUN = 6  # words


class Unreadable(Exception):
    """The text claims something that can't be told from labels, such as contact, or is not a plain noun phrase."""


@dataclass
class Reading:
    """One noun phrase. Regions, sizes, relations and ranks have `geometry.py`'s names; "near" is a relation too."""

    noun: str = ""
    count: int = 0  # as in "both" or "the three"; 0 if not said
    every: bool = False
    colours: list[str] = field(default_factory=list)
    not_colours: list[str] = field(default_factory=list)
    sizes: list[str] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)
    relations: list[tuple[str, "Reading"]] = field(default_factory=list)
    rank: str = ""
    place: int = 0  # as in "second"; 0 if not said
    origin: "Reading | None" = None  # what "nearest" and "farthest" are measured from
    details: list[str] = field(default_factory=list)  # the other words that mean something

    def parts(self) -> list["Reading"]:
        """This phrase and all those inside it."""
        inner = [self.origin, *(anchor for _, anchor in self.relations)]
        return [self, *(part for reading in inner if reading for part in reading.parts())]


_SPELLINGS = PATTERN_SPELLINGS | {
    "gray": "grey",
    "crimson": "red",
    "scarlet": "red",
    "violet": "purple",
    "center": "centre",
    "furthest": "farthest",
    "further": "farther",
}
_COUNTS = {word: n for n, word in NUMBERS.items()} | {"both": 2}
_PLACES = {word: n for n, word in ORDINALS.items() if n <= 5}
_SIDES = {"upper": "top", "lower": "bottom", "middle": "centre", "central": "centre", "centered": "centre"}

_THE = r"(?:the|an?|some|both|all|every|each|any|two|three|four|five|six)\b"
_SIDE = "(left|right|top|bottom)"
_FRAME = r"(?: hand)?(?: (?:side|half|part|edge|corner|area))?"
_PADDING = re.compile(
    r" (?:of|in|within) (?:the|this) (?:image|picture|photo|frame|scene|canvas)\b"
    r"|(?:(?<=\ball)|(?<=\bboth)|(?<=\beach)) of\b|\b(?:pair|piece|set|serving|pile)s? of\b"
)
_TWO = re.compile(r"\b(?:an? )?(?:pair|couple) of\b")  # unless of scissors
_UNPLACED = re.compile(r" on top of | (?:its|their|his|her) (?:left|right)\b")
_RELATIONS = {
    "left": rf"(?:(?:to|on) the )?left(?: hand)?(?: side)? of(?= {_THE})",
    "right": rf"(?:(?:to|on) the )?right(?: hand)?(?: side)? of(?= {_THE})",
    "above": "(?:right )?above|higher than",
    "below": "(?:right )?(?:below|beneath|underneath|under)|lower than",
    "behind": "(?:partly |partially )?(?:behind|hidden by)",
    "front": "in front of",
    "larger": "(?:larger|bigger) than",
    "smaller": "smaller than",
    "nearest": rf"(?:closest|nearest)(?: to)?(?= {_THE})",
    "farthest": rf"farthest(?: away)? from(?= {_THE})",
    "near": "(?:right )?(?:next to|beside)|near|close to|adjacent to|alongside",
}
# "Near the top" is a region, and "closest to the top" a rank.
_RELATION = re.compile(
    rf" (and (?:is |are )?)?(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _RELATIONS.items())})"
    r" (?!the (?:left|right|top|bottom|upper|lower|centre|middle)\b(?! most| \S*#))"
)
_RANK_BY_SIDE = re.compile(
    rf"\b(?:{_SIDE} ?most|(?:farthest(?: to| on)?|(?:closest|nearest)(?: to)?)(?: the)? {_SIDE}{_FRAME}"
    rf"|(?P<counted>from) (?:the )?{_SIDE})\b"
)
_RANKS = {
    **dict.fromkeys(("highest", "uppermost", "higher"), "top"),
    **dict.fromkeys(("lowest", "lowermost"), "bottom"),
    **dict.fromkeys(("largest", "biggest", "larger", "bigger"), "largest"),
    **dict.fromkeys(("smallest", "tiniest", "smaller"), "smallest"),
    **{word: f"{stem}est" for stem in ("tall", "wid", "light", "dark") for word in (f"{stem}er", f"{stem}est")},
}
_REGION = re.compile(
    r"\b(?:(?:on|at|in|near|to|towards?|close to) the (?:far |very )?)?"
    rf"((?:top|bottom|upper|lower) (?:left|right)|left|right|top|bottom|centre|{'|'.join(_SIDES)}){_FRAME}\b"
)
_NOT_COLOUR = re.compile(rf"\b(?:not|non|isn t|aren t) ({'|'.join(NEAR_COLOURS)})\b")
_LINKS = frozenset(
    words_of("with of in on at by for from that which who whose is are has have having wearing made featuring")
)
_FILLER = _LINKS | frozenset(
    words_of(
        """the a an some and its their this these those to located positioned placed situated seen shown visible found
        appears appear appearing lies just directly slightly very find color colour colored coloured all every each any
        only single lone"""
    )
)
_UNREADABLE = (PLACE_WORDS | _PLACES.keys()) | frozenset(
    words_of(
        """not no non without except but or nor neither other another than s t between among amid over atop inside
        within outside across opposite around against along beyond touching overlapping covering hiding hidden occluded
        facing edge side half last closer nearer farther away distant nearby shortest shorter longest
        longer most least up down high low id ids it them"""
    )
)


def read(text: str, is_noun: Callable[[str], bool]) -> list[Reading]:
    """The noun phrases that "and" joins. `is_noun` knows the names of things, as lower-case words."""
    words = words_of(text)
    text = " ".join(words)
    if PAIRS.isdisjoint(words):
        text = _TWO.sub("two", text)
    marked = _mark(_PADDING.sub("", text).split(), is_noun)
    if _UNPLACED.search(marked):
        raise Unreadable
    parts = list[str]()
    for piece in re.split(rf" and (?={_THE}|\S+#)", marked):
        # In "with a lid and a handle", the second half is no object of its own.
        if parts and any(_head(_REGION.sub("", half).split(), is_noun) is None for half in (parts[-1], piece)):
            parts[-1] += f" and {piece}"
        else:
            parts.append(piece)
    return [_phrase(part, is_noun) for part in parts]


def spelt(words: list[str]) -> list[str]:
    return [_SPELLINGS.get(word, word) for word in words]


def _mark(words: list[str], is_noun: Callable[[str], bool]) -> str:
    """Each noun becomes one token, as in `tank_top#`, so that its words are not taken for places or colours."""
    tokens = []
    i = 0
    while i < len(words):
        length = next((n for n in range(LONGEST_NOUN, 0, -1) if is_noun(" ".join(words[i : i + n]))), 0)
        named = words[i : i + length]
        noun = len(named) > 1 or (named and named[0] not in NEAR_COLOURS)
        tokens.append("_".join(named) + "#" if noun else _SPELLINGS.get(words[i], words[i]))
        i += len(named) or 1
    return " ".join(tokens)


def _phrase(text: str, is_noun: Callable[[str], bool]) -> Reading:
    """Each relation is said of the noun before it or, after "and", of the first."""
    links = list(_RELATION.finditer(text))
    ends = [link.start() for link in links] + [len(text)]
    first = _simple(text[: ends[0]], is_noun)
    last = first
    for link, end in zip(links, ends[1:], strict=True):
        subject = first if link[1] else last
        last = _simple(text[link.end() : end], is_noun)
        if (name := str(link.lastgroup)) not in ("nearest", "farthest"):
            subject.relations.append((name, last))
        elif subject.rank:
            raise Unreadable
        else:
            subject.rank = name
            subject.origin = last
    return first


def _head(words: list[str], is_noun: Callable[[str], bool]) -> int | None:
    """The last noun before any link: "bowl" in "the dog bowl with a bone". "Orange" is one if nothing else is."""
    start = words[: next((i for i, word in enumerate(words) if word in _LINKS), None)]
    nouns = [i for i, word in enumerate(start) if word.endswith("#")]
    nouns = [i for i in nouns if not ARTICLES & set(start[nouns[0] : i])]
    return max(nouns or (i for i, word in enumerate(start) if is_noun(word)), default=None)


def _simple(text: str, is_noun: Callable[[str], bool]) -> Reading:
    found = Reading(not_colours=_NOT_COLOUR.findall(text))
    by_side = list(_RANK_BY_SIDE.finditer(text))
    text = _RANK_BY_SIDE.sub("that", _NOT_COLOUR.sub("", text))
    # "Away from the left" is no rank.
    if any(match["counted"] for match in by_side) and _PLACES.keys().isdisjoint(text.split()):
        raise Unreadable
    found.regions = [" ".join(_SIDES.get(w, w) for w in region.split()) for region in _REGION.findall(text)]
    words = _REGION.sub("that", text).split()
    if " that of " in f" {' '.join(words)} ":  # the top of something else is not the image's
        raise Unreadable
    # What was cut out from before the noun leaves no link behind.
    begun = next((i for i, word in enumerate(words) if word.endswith("#") or is_noun(word)), 0)
    words = [word for i, word in enumerate(words) if word != "that" or i > begun]
    if (head := _head(words, is_noun)) is None:
        raise Unreadable
    found.noun = words[head].rstrip("#").replace("_", " ")
    ranks = [match[match.lastindex or 0] for match in by_side] + [_RANKS[word] for word in words if word in _RANKS]
    if len(ranks) > 1:
        raise Unreadable
    found.rank = "".join(ranks)

    # After "with" and the like, colours and sizes are those of a part.
    own = next((i for i in range(head, len(words)) if words[i] in _LINKS - {"that", "which", "is", "are"}), len(words))
    for i, word in enumerate(words):
        if i == head or word in _RANKS:
            continue
        if i < head and word in _COUNTS:
            found.count = _COUNTS[word]
        elif word in _PLACES and not found.place:
            found.place = _PLACES[word]
        elif i < own and word in NEAR_COLOURS:
            found.colours.append(word)
        elif i < own and word in SIZE_WORDS:
            found.sizes.append("small" if word in SMALL_WORDS else "large")
        elif word in _FILLER:
            continue
        elif word in _UNREADABLE or (i == head + 1 and not word.endswith(("ing", "ed"))):  # "the dog leash" is no dog
            raise Unreadable
        else:
            found.details += word.rstrip("#").split("_")
    found.every = not {"all", "every", "each", "any", "both", "only"}.isdisjoint(words[:head])
    return found

"""What a segment's metadata says that stays true wherever it is pasted."""

from typing import NamedTuple

from segmill.engine.categories import Category
from segmill.engine.language.adjectives import NEAR_COLOURS, PATTERN_SPELLINGS, SIZE_WORDS, TAIL
from segmill.engine.language.grammar import ARTICLES
from segmill.engine.language.inflection import stems
from segmill.engine.language.nouns import kind
from segmill.engine.language.people import SKIN
from segmill.engine.language.position import PLACE_WORDS
from segmill.engine.language.tokens import words_of


class Attributes(NamedTuple):
    phrase: str
    colour: str
    description: str
    features: tuple[str, ...]


def attributes(category: Category, phrase: str, colour: str, description: str, features: tuple[str, ...]) -> Attributes:
    """With no `phrase` that can be kept, the phrase is the colour and the noun."""
    spoken = kind(category)
    name = spoken.nouns[0].one
    own = set(words_of(" ".join(noun.one for noun in spoken.nouns)))
    phrase = _placeless(phrase, own)
    kept = (PATTERN_SPELLINGS.get(text, text) for text in (_placeless(f, own).lower() for f in features))
    features = tuple(dict.fromkeys(text.replace("gray", "grey") for text in kept if text))

    # A colour that the text contradicts is in doubt. No person is described by the colour of their pixels.
    said = _colours_in(phrase, *features) - own
    if not colour and len(said) == 1 and said <= set(features):
        (colour,) = said
    opening = _colours_in(TAIL.split(phrase, 1)[0])
    if colour and said & opening and not said & {colour, *NEAR_COLOURS[colour]}:
        phrase = ""  # "red mug" is no name for one that is plainly blue
    if _shows_skin(category) or (said and colour not in said):
        colour = ""
    if not phrase:
        phrase = f"{colour} {name}" if colour and not own & NEAR_COLOURS.keys() else name
    return Attributes(phrase=phrase, colour=colour, description=description, features=features)


def true_pair(category: Category, known: Attributes, colour_pair: str) -> str:
    """The two measured colours, unless the object is a person or its text names another colour."""
    said = _colours_in(known.phrase, *known.features)
    return "" if _shows_skin(category) or known.colour or said - set(colour_pair.split()) else colour_pair


def _colours_in(*texts: str) -> set[str]:
    return NEAR_COLOURS.keys() & words_of(" ".join(texts).replace("gray", "grey"))


def _placeless(text: str, own: set[str]) -> str:
    """Text without its article and words of size; or nothing if it speaks of a place, which can't just be cut out."""
    words = text.replace("_", " ").strip().rstrip(".").split()
    if (set(words_of(text)) - own) & PLACE_WORDS:
        return ""
    head = len(TAIL.split(" ".join(words), 1)[0].split())
    sizing = (SIZE_WORDS | ARTICLES | {"very", "extra"}) - own
    words[:head] = [word for word in words[:head] if word.lower().rstrip(",") not in sizing]
    if words and words[0][1:].islower():
        words[0] = words[0].lower()
    return "" if words[:1] == ["and"] else " ".join(words)


def names_its_kind(phrase: str, category: Category) -> bool:
    """Whether the phrase can stand for the object: "red mug with a lid" for a mug, not "ship with map" for a card."""
    start = TAIL.split(phrase, 1)[0]
    return bool(stems(start.rpartition(" ")[2]) & kind(category).heads)


def _shows_skin(category: Category) -> bool:
    spoken = kind(category)
    return spoken.person or spoken.nouns[0].one in SKIN

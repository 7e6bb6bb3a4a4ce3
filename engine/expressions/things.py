"""A sample's objects as the records that the compiled predicates read."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
import xxhash

from segmill.engine.categories import Category
from segmill.engine.expressions.attributes import names_its_kind
from segmill.engine.language.adjectives import ADJECTIVES, LINKS, NEAR_COLOURS, PATTERN_SPELLINGS, PATTERNS
from segmill.engine.language.nouns import kind
from segmill.engine.language.tokens import words_of
from segmill.engine.sample import SceneObject
from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled

RECOGNISABLE_SHARE = 0.3  # less visible than this, an object is neither named nor ruled out
RECOGNISABLE_AREA = 1 / 4000  # of the canvas
PAIR_SHARE = 0.9  # less visible than this, the lesser of two colours may be all that is hidden
ATTRIBUTE_SHARE = 0.5  # less visible than this, what shows may not have the colour or feature of the whole
MOST_FEATURES = 8  # of an object's, which can be said
MOST_LOOKS = 8

# A clause has a colour or a pattern by its position here, and any other text by its hash.
COLOURS = ("", *NEAR_COLOURS, *map(" and ".join, permutations(NEAR_COLOURS, 2)))
COLOUR_BITS = np.array([sum(1 << COLOURS.index(one) for one in name.split(" and ") if one) for name in COLOURS])
PATTERN_NAMES = ("", *sorted(PATTERNS))

THING = np.dtype(
    [
        ("row", np.int64),
        # The visible mask's box and area, as shares of the canvas. x and y are the box's centre.
        *((name, np.float64) for name in ("x", "y", "left", "top", "right", "bottom", "area", "box_area")),
        ("dark", np.float64),  # the quartiles of its lightness
        ("light", np.float64),
        ("clear", np.bool_),  # whether it can be named, or ruled out
        ("readable", np.bool_),  # and described
    ],
    align=True,
)
LOOK = np.dtype([(name, np.int64) for name in ("colour", "feature", "pattern", "phrase")])
TRAITS = np.dtype(
    [
        ("colour", np.int64),
        ("maybe", np.int64),  # the COLOUR_BITS of those that it might be taken to have
        ("patterned", np.int64),
        ("phrase", np.int64),
        ("features", np.int64, MOST_FEATURES),
        ("count", np.int64),  # of its looks
    ]
)


class Look(NamedTuple):
    """Words for an object that read well together."""

    colour: str
    feature: str
    phrase: str


class Described(NamedTuple):
    traits: bytes  # a TRAITS
    coded_looks: bytes  # [MOST_LOOKS] LOOK
    looks: list[Look]


def code_of(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="replace")) >> 1 if text else 0


def coded(look: Look) -> tuple[int, int, int, int]:
    pattern = PATTERN_NAMES.index(look.feature) if look.feature in PATTERNS else 0
    return COLOURS.index(look.colour), code_of(look.feature), pattern, code_of(look.phrase)


def things_of(objects: Sequence[SceneObject], width: int, height: int) -> Host:
    """[N] THING. Unknown quartiles are NaN, so that no comparison of them holds."""
    numbers = [
        number
        for item in objects
        for number in (*item.bbox, item.area, item.visible_fraction, item.iscrowd, *(item.lightness or (np.nan,) * 2))
    ]
    things = np.empty(len(objects), THING)
    _measure(np.array(numbers, np.float64).reshape(-1, 9), width, height, things)
    return things


@compiled
def _measure(numbers: Host, width: int, height: int, things: Host) -> None:
    for row in range(len(things)):
        x, y, w, h, area, visible, crowd, dark, light = numbers[row]
        thing = things[row]
        thing.row = row
        thing.left = x / width
        thing.top = y / height
        thing.right = (x + w) / width
        thing.bottom = (y + h) / height
        thing.x = (thing.left + thing.right) / 2
        thing.y = (thing.top + thing.bottom) / 2
        thing.area = area / (width * height)
        thing.box_area = w * h / (width * height)
        thing.dark = dark
        thing.light = light
        thing.clear = not crowd and visible >= RECOGNISABLE_SHARE and thing.area >= RECOGNISABLE_AREA
        thing.readable = visible >= ATTRIBUTE_SHARE


def hidden_pairs(objects: Sequence[SceneObject]) -> Host:
    """[N,N] bool: whether the column's object plainly covers a part of the row's."""
    rows = {item.id: row for row, item in enumerate(objects)}
    hidden = np.zeros((len(objects), len(objects)), np.bool_)
    for row, item in enumerate(objects):
        for other in item.hidden_by:
            if other in rows:
                hidden[row, rows[other]] = True
    return hidden


@lru_cache(1 << 14)
def described(category: Category, phrase: str, colour: str, features: tuple[str, ...], description: str) -> Described:
    """`colour` may be a pair."""
    colour = colour if colour in COLOURS else ""
    own = set(colour.split(" and "))
    text = f"{phrase} {description}"
    maybe = [name for name, near in NEAR_COLOURS.items() if not colour or name in own or own & near or name in text]
    looks = _looks(category, phrase, colour, features)[:MOST_LOOKS]
    # What its looks say comes first, so that there is room for it.
    known = list(dict.fromkeys([*filter(None, (look.feature for look in looks)), *features]))[:MOST_FEATURES]
    traits = np.zeros((), TRAITS)
    traits["colour"] = COLOURS.index(colour)
    traits["maybe"] = sum(1 << COLOURS.index(name) for name in maybe)
    traits["patterned"] = len(features) <= MOST_FEATURES and _lists_its_patterns(features, text)
    traits["phrase"] = code_of(phrase)
    traits["features"][: len(known)] = list(map(code_of, known))
    traits["count"] = len(looks)
    coded_looks = np.array(list(map(coded, looks)), LOOK).tobytes().ljust(MOST_LOOKS * LOOK.itemsize, b"\0")
    return Described(traits.tobytes(), coded_looks, looks)


def _lists_its_patterns(features: tuple[str, ...], text: str) -> bool:
    """Whether it has one, and its text speaks of no other, as "with thin stripes" may."""
    said = " ".join([text, *features]).lower()
    spellings = {pattern: pattern for pattern in PATTERNS} | PATTERN_SPELLINGS
    hinted = {pattern for word, pattern in spellings.items() if re.sub("(t?ed|ered|y|al)$", "", word) in said}
    return not PATTERNS.isdisjoint(features) and hinted <= set(features)


def _looks(category: Category, phrase: str, colour: str, features: tuple[str, ...]) -> list[Look]:
    """One that is listed twice is said twice as often."""
    name = kind(category).nouns[0].one
    own = set(words_of(" ".join(noun.one for noun in kind(category).nouns)))
    colours = [colour] if colour and own.isdisjoint(NEAR_COLOURS) else []
    looks = [Look(one, "", "") for one in 2 * colours]
    if phrase not in (name, f"{colour} {name}") and names_its_kind(phrase, category):
        words = words_of(phrase)
        said_feature = next((feature for feature in features if feature in words), "")
        looks += 2 * [Look(colour if colour in words else "", said_feature, phrase)]
    usable = [text for text in features if (text in ADJECTIVES and text not in own) or text.startswith(LINKS)]
    return looks + [Look(one, text, "") for one in ["", *colours] for text in usable]

"""What a category's name says of the poses and sizes that its objects may take. Doubt counts against a change."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from segmill.engine.language.inflection import singular
from segmill.engine.language.people import PEOPLE
from segmill.engine.language.position import gives_direction
from segmill.engine.language.tokens import word_set, words_of

_ATTITUDES = word_set(
    """up down upward downward upwards downwards north south top bottom upright upside inverted reversed flipped
    horizontal vertical diagonal straight tilted slanted leaning crooked skewed rotated aligned misaligned angle degree
    degrees deg standing lying fallen fall arrow arrows ahead forward backward sideways upsidedown
    thumbsup thumbsdown tipped toppled knocked overturned italic oclock oval elongated
    longitudinal transverse oblique angled askew"""
)
_ATTITUDE = re.compile(rf"\b(\d+ ?deg(rees?)?|{'|'.join(sorted(_ATTITUDES))})\b")
_SOUND = r"\b(good|ok|okay|normal|regular|correct|proper|pass)\b"
_ATTITUDE_OR_NONE = re.compile(f"{_ATTITUDE.pattern}|{_SOUND}")
# A turn or a stretch makes one of these into another.
_FIGURES = word_set(
    "square diamond rhombus rectangle parallelogram circle oval ellipse plus cross times minus slash backslash x"
)
_UNHANDED = PEOPLE | word_set(
    """animal dog cat horse cow sheep goat pig deer bear elephant zebra giraffe lion tiger monkey rabbit fox wolf bird
    chicken duck fish insect bee butterfly"""
)
_SIZE = re.compile(
    r"\b(tiny|mini|small|little|medium|large|big|jumbo|peewee|giant|extra|(under|over) ?sized?|thin|thick|wide|narrow"
    r"|size \w+|m ?\d+|x*[sl]|m|a{2,4}|(short|long|tall)(?! (sleeve|hair|ear|tail))"
    r"|\d+( \d+)? ?(mm|cm|inch|ml|cl|l|g|kg|oz))\b"
)
_SIZE_OR_NONE = re.compile(f"{_SIZE.pattern}|{_SOUND}")
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z0-9])")


@lru_cache(1 << 17)
def gives_pose(name: str) -> bool:
    """Whether a name, such as `thumbsUp`, `diamond` or `+`, could be false of a turned or stretched object."""
    words = _spaced(name).split()
    if not words or gives_direction(name):
        return True
    # `squares` and `red square` are figures, and `ace of diamonds` is none.
    name = " ".join(words)
    figure = singular(name) in _FIGURES or (len(words) <= 2 and words[-1] in _FIGURES)
    return figure or bool(_ATTITUDE.search(name))


def told_by_pose(names: Collection[str]) -> set[str]:
    """Those that give a pose, and those that differ from one only by that, as `good_pole` does from `leaning_pole`."""
    posed = set(filter(gives_pose, names))
    groups = _differing_only_by(_ATTITUDE_OR_NONE, names).values() if posed else ()
    return posed.union(*(group for group in groups if group & posed))


def told_by_size(names: Collection[str]) -> list[set[str]]:
    """Groups that differ only by a size, as `small_egg` and `large_egg` do, or `cola 330ml` and `cola`.

    Names that are nothing but a size count only if all are: `S`, `M` and `L` are also among the letters.
    """
    groups = (own for rest, own in _differing_only_by(_SIZE_OR_NONE, names).items() if rest or own == set(names))
    return [own for own in groups if any(_SIZE.search(_spaced(name)) for name in own)]


def _differing_only_by(pattern: re.Pattern[str], names: Iterable[str]) -> dict[str, set[str]]:
    """By the words that they share."""
    alike = defaultdict[str, dict[str, str]](dict)
    for name in names:
        words = _spaced(name)
        alike[" ".join(pattern.sub("", words).split())][name] = words
    return {rest: set(own) for rest, own in alike.items() if len(set(own.values())) > 1}


def _spaced(name: str) -> str:
    return " ".join(words_of(_CAPITAL.sub(" ", name)))


def survives_mirror(name: str) -> bool:
    """Whether it is surely a person or an animal, which is as good an example either way round."""
    words = " ".join(words_of(name))
    return words in _UNHANDED or singular(words) in _UNHANDED

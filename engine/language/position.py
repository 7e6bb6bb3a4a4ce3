"""Words of absolute position and order, which stop being true when a thing is moved. Doubt counts against a word."""

import re
from collections import Counter
from collections.abc import Iterable

from segmill.engine.language.adjectives import NEAR_COLOURS
from segmill.engine.language.grammar import ARTICLES, BOUNDARIES, NEGATIONS, ORDINALS
from segmill.engine.language.tokens import word_set, words_of

# True of where a segment was, or how large it was, but not of where it is pasted.
PLACE_WORDS = word_set(
    """left right leftmost rightmost topmost bottommost top bottom upper lower middle center centre central front back
    foreground background nearest closest farthest furthest far near next beside behind above below under corner"""
)

_FRAME = r"(?:image|picture|pic|photo|photograph|frame|screen|scene|shot|camera|viewer|view|us|you|me)\b"
_SIDE = r"(?:left|right|top|bottom|upper|lower|middle|center|centre|front|back|rear|foreground|background)"
_MOST = r"(?:(?:left|right|top|bottom|upper|lower|front|back|rear|fore|center)[- ]?most)"
_ORDINAL = rf"(?:{'|'.join(ORDINALS.values())}|last|\d+(?:st|nd|rd|th))"
_PLACE = rf"(?:(?:far|very|extreme) )?{_SIDE}(?:[- ]{_SIDE})*(?:[- ]hand)?(?: (?:side|corner|half|edge|part))?"
_THING = rf"(?!(?:(?:the|this) )?{_FRAME})\w"

_POSITION = re.compile(
    rf"""\b(?:{_SIDE}|{_MOST}|{_ORDINAL}|corner|edge|mid|central|centered|centred|far|lefthand|righthand|lft|rt|rght
    |(?:clos|near|farth|furth|high|low|larg|bigg|small|tall|short|long)(?:est|er)
    |(?:on|at|to)\sthe\s(?:side|end)(?!\sof)
    |o\W?clock|\d\W?(?:pm|am)|(?:cut|cropped)\s(?:off|out)|(?:of|to|from)\s(?:the\s|this\s)?{_FRAME})\b""",
    re.IGNORECASE | re.VERBOSE,
)
# The same words where they relate two things, or name a part of one.
_HARMLESS = re.compile(
    "|".join(
        rf"\b(?:{pattern})"
        for pattern in (
            rf"(?:{_PLACE}|corner|edge) of (?={_THING})(?!(?:the )?(?:two|three|four|five|\d|group|row|them)\b)",
            rf"(?:closest|nearest|closer|nearer) to (?={_THING})",
            r"(?:his|her|its|their) (?:left|right|back|front)\b",
            r"(?:left|right|front|back|rear) (?:arm|leg|foot|paw|ear|eye|wheel|tire|wing)s?\b",
            r"(?:facing|looking|pointing|turned|heading) (?:to the )?(?:left|right)\b",
            r"(?:tank|crop|halter|bikini|table|counter|stove) top\b",
            rf"(?:in|wearing|with) (?:an? )?(?:{'|'.join(NEAR_COLOURS)}|gray) top\b"
            rf"(?! {_SIDE})",
            r"right (?:next to|beside|behind|above|below|under)\b",
        )
    ),
    re.IGNORECASE,
)
_REMOVABLE = re.compile(
    rf"(?:\b(?:that is|which is|who is|located|positioned) )?"
    rf"\b(?:(?:(?:{_ORDINAL}|farthest|furthest|closest) )?(?:on|in|at|to|from|near|towards?) (?:the )?{_PLACE}"
    rf"(?: of (?:the |this )?{_FRAME})?)(?=$|[,.]| (?:in|with|wearing|holding|on|next to|near|that|who)\b)"
    rf"|(?:^|(?<=^the ))(?:{_MOST}|(?:far )?(?:(?:top|bottom|upper|lower) )?(?:left|right)|middle)"
    r"(?:[- ]hand)? (?!(?:of|most|side|hand|half|part|corner|edge|end|aged?|handed|facing)\b)",
    re.IGNORECASE,
)
_EMPTY = BOUNDARIES | {"one", "ones", "thing", "object", "item", "it", "this", "corner", "side", "half", "part"}


def _tidy(text: str) -> str:
    """RefCOCOg writes "left - most"."""
    return " ".join(text.split()).replace(" - ", "-")


def has_position(text: str) -> bool:
    """True of "the left dog" and "the second cup", but not of "the dog left of the cup" or "a cat on top of a car"."""
    return bool(_POSITION.search(_HARMLESS.sub("_ ", _tidy(text))))


def without_position(text: str) -> str | None:
    """The text less its position, or None where that can't be cut out cleanly or nothing would be left.

    What remains is still true of the target, but may now fit other objects of the real photo: "the left dog" is "the
    dog". Use it only where the photo has no other object of the target's category.
    """
    if not has_position(text):
        return text
    rest = " ".join(_REMOVABLE.sub("", _tidy(text)).split()).replace(" ,", ",").strip(" ,.")
    said = words_of(rest)
    if has_position(rest) or NEGATIONS.intersection(words_of(text)) or _EMPTY.issuperset(said):
        return None
    return None if said[-1] in BOUNDARIES or said[0] in BOUNDARIES - ARTICLES else rest


OPPOSITE = {"left": "right", "right": "left"}
# Generous, since a false match only spares something a flip.
_DIRECTION = re.compile(
    r"left|right|east|west|(?:(?:anti|counter).?)?clockwise|starboard|(?<![a-z])(?:c?cw|[lr]h?s?|port)(?![a-z])", re.I
)


def mirror_twins(names: Iterable[str]) -> set[str]:
    """Those that a mirror makes into another of them, as it does `left_hand` and `right_hand`."""
    rests = {name: _DIRECTION.sub("#", name).casefold() for name in names if gives_direction(name)}
    counts = Counter(rests.values())
    return {name for name, rest in rests.items() if counts[rest] > 1}


def gives_direction(name: str) -> bool:
    """Whether a category's name, such as `left_arrow` or `turnRight`, would be false of a mirror image."""
    return bool(_DIRECTION.search(name))

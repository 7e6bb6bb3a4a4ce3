"""Swapping "left" and "right" in a text, for a mirrored picture. The categories' `names` stay as they are."""

import re
from collections.abc import Sequence

from segmill.engine.expressions.form import Clause
from segmill.engine.language.position import OPPOSITE
from segmill.engine.language.tokens import words_of

_SIDE = re.compile(r"\b(?:left|right)(?=(?:most)?\b)", re.IGNORECASE)

# What a mirror may falsify, though it has no word to swap: writing, clock faces, the compass, an order that is counted
# from the left without saying so, and the short and misspelt sides of typed text.
_HANDED = re.compile(
    r"""["\d]|(?<!\w)'|clockwise|\b(?:o\W?clock|(?:north|south)?(?:east|west)\w*|port|starboard|says?|saying|reads?"""
    r"|reading|written|words?|letters?|numbers?|text|l|r|lt|rt|[lr]hs|lft|lef|letf|rght|righ|rite|rigth|riht)\b"
    r"|\b(?!(?:left|right)(?:most)?\b|(?:up|b|f)right|leftover)\w*(?:left|right)",
    re.IGNORECASE,
)
_ORDINAL = re.compile(r"\b(?:first|second|third|fourth|fifth|sixth|seventh|eighth|last)\b", re.IGNORECASE)
_COUNTED = re.compile(r"\bfrom (?:the )?(?:left|right|top|bottom)\b", re.IGNORECASE)

# The uses of "left" and "right" that can only be sides of the picture, unlike "right behind" and "his left hand".
_FURTHER = r"(?:far|farthest|furthest|very|top|bottom|upper|lower|middle|front|back)[ -]"
_BEFORE_PLACE = re.compile(rf"(?:\b(?:on|to|at|in|from|towards?|near) (?:the )?|^(?:the )?|\b{_FURTHER})$")
_AFTER_PLACE = re.compile(
    r"$|[,.;]|(?:[ -]hand)? (?:side|half|corner|edge)(?! of (?:his|her|its|their))\b"
    r"| (?:of|and|with|wearing|holding|that|who|which)\b"
)
_AFTER_ALWAYS = re.compile(r"[ -]?most\b")
_AFTER_RELATION = re.compile(r" of (?:the|an?)\b")
_BEFORE_NOUN = re.compile(rf"^(?:the )?(?:{_FURTHER})?$")
_ANYONE = ("one", "man", "woman", "guy", "lady", "boy", "girl", "kid", "child", "person")
# Things that are left or right wherever they lie.
_CHIRAL = re.compile(r" (?:hand|arm|leg|foot|eye|ear|wing|shoe|boot|glove|whale|angle|triangle|turn|arrow)")


def speaks_of_sides(text: str, names: Sequence[str] = ()) -> bool:
    """Of the sides of the picture, that is, and not as part of one of the names."""
    rest = _unnamed(text, names)
    return any(re.match(r"(?:left|right)(?!over)", word) for word in words_of(rest))


def mirrored_by_form(text: str, parts: list[Clause], names: list[str]) -> str | None:
    """A text that was written from these clauses, which are mirrored in place. None where that is in doubt."""
    if any(speaks_of_sides(words, names) for part in parts for words in (part.phrase, part.feature) if words):
        return None
    sides = list(_SIDE.finditer(_unnamed(text, names)))
    # A name such as "left side" can hide a word that has to be swapped.
    if len(sides) != sum(map(_mirror, parts)):
        return None
    return _swap(text, sides)


def mirrored_freely(text: str, names: list[str]) -> str | None:
    """A text that has no form. None where a mirror may make it false."""
    rest = _unnamed(text, names)
    if not rest.isascii() or _HANDED.search(rest) or (_ORDINAL.search(rest) and not _COUNTED.search(rest)):
        return None
    sides = list(_SIDE.finditer(rest))
    nouns = [*_ANYONE, *names]
    if all(_is_place(rest[: side.start()].lower(), rest[side.end() :].lower(), nouns) for side in sides):
        return _swap(text, sides)
    return None


def _unnamed(text: str, names: Sequence[str]) -> str:
    """The text, at the same length, with names such as "right whale" blanked out."""
    for name in sorted(filter(_SIDE.search, names), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "#" * len(name), text, flags=re.IGNORECASE)
    return text


def _swap(text: str, sides: list[re.Match[str]]) -> str:
    for side in reversed(sides):
        other = OPPOSITE[side[0].lower()]
        if side[0].isupper():
            other = other.upper()
        elif side[0].istitle():
            other = other.title()
        text = text[: side.start()] + other + text[side.end() :]
    return text


def _mirror(clause: Clause) -> int:
    """Swaps the sides in one clause, and tells how many there were."""
    count = 0
    for field in ("region", "relation", "rank"):
        start, space, side = getattr(clause, field).rpartition(" ")
        if side in OPPOSITE:
            setattr(clause, field, start + space + OPPOSITE[side])
            count += 1
    return count


def _is_place(before: str, after: str, nouns: list[str]) -> bool:
    """Whether the "left" or "right" between these is surely a side of the picture."""
    if re.search(r"(?:\b(?:his|her|its|their|my|your)|'s) (?:\w+ )?$", before):
        return False
    if _AFTER_ALWAYS.match(after) or _AFTER_RELATION.match(after):
        return True
    if _BEFORE_PLACE.search(before) and _AFTER_PLACE.match(after):
        return True
    if not _BEFORE_NOUN.match(before) or _CHIRAL.match(after):
        return False
    return any(f"{after} ".startswith(f" {noun.lower()} ") for noun in nouns)

"""Logical forms. An expression's form is a list of clauses, and its targets are the union of theirs."""

import msgspec

from segmill.engine.sample import ExpressionType


class Clause(msgspec.Struct, omit_defaults=True, gc=False):
    """The objects of which every field that is set is true. `rank` then picks one of them.

    docs/expressions.md gives each field's meaning in pixels.
    """

    category: int | None = None  # None is any object
    colour: str = ""
    not_colour: str = ""
    feature: str = ""
    phrase: str = ""
    size: str = ""  # small, large
    region: str = ""  # left, right, top, bottom, centre, "top left" and the other corners
    relation: str = ""  # to the anchor: left, right, above, below, larger, smaller
    rank: str = ""  # left, right, top, bottom, largest, smallest; or, from the anchor, nearest, farthest
    place: int = 1  # 2 for second from the left
    anchor: "Clause | None" = None  # true of exactly one object


_BY_SIZE = ("larger", "smaller", "largest", "smallest")


def _spatial(clause: Clause) -> bool:
    own = clause.region or (clause.relation or clause.rank or _BY_SIZE[0]) not in _BY_SIZE
    return bool(own or (clause.anchor and _spatial(clause.anchor)))


def _descriptive(clause: Clause) -> bool:
    own = clause.colour or clause.not_colour or clause.feature or clause.phrase or clause.size
    by_size = clause.relation in _BY_SIZE or clause.rank in _BY_SIZE
    return bool(own or by_size or (clause.anchor and _descriptive(clause.anchor)))


def type_of(form: list[Clause]) -> ExpressionType:
    if not any(map(_spatial, form)):
        return "attribute"
    return "mixed" if any(map(_descriptive, form)) else "spatial"

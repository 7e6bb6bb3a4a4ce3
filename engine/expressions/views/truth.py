"""What can still be said of a sample once it is mirrored, cropped, padded or scaled. Doubt drops an expression."""

import re
from collections.abc import Callable, Collection
from math import ceil, floor
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from segmill.engine.expressions.form import BY_LIGHT, Clause
from segmill.engine.expressions.scene import Scene, Vocabulary
from segmill.engine.language.tokens import words_of
from segmill.engine.sample import Expression, Sample, SceneObject, count_rivals
from segmill.kernels.arrays import Host

Box = tuple[float, float, float, float]  # left, top, right, bottom

HUE_LIMIT = 0.02  # of the colour wheel; past it, a clear red may be an orange
STRETCH_LIMIT = 0.02  # sides that are rounded to whole pixels differ in scale by less
_DISTANCE = re.compile(r"\b(?:near|clos|f[au]rth)e(?:r|st)\b|\b(?:near|between|above|below)\b", re.IGNORECASE)
_SLACK = 1e-6  # pixels of rounding error

_decode_form = msgspec.json.Decoder(list[Clause]).decode


class View(NamedTuple):
    """Where a sample's pixels went: (x, y) is now at (x * scale_x + shift_x, y * scale_y + shift_y)."""

    width: float
    height: float
    # The part of the sample that still shows, in the sample's own pixels.
    left: float
    top: float
    right: float
    bottom: float
    scale_x: float = 1  # negative in a mirror
    scale_y: float = 1
    shift_x: float = 0
    shift_y: float = 0
    hue: float = 0  # how far colours have turned, as a share of the wheel
    distorted: bool = False  # by something that the other fields can't describe

    @classmethod
    def of(cls, sample: Sample) -> "View":
        return cls(sample.width, sample.height, 0, 0, sample.width, sample.height)

    @property
    def mirrored(self) -> bool:
        return self.scale_x < 0

    @property
    def stretched(self) -> bool:
        return abs(abs(self.scale_x) / self.scale_y - 1) > STRETCH_LIMIT

    @property
    def recoloured(self) -> bool:
        return self.hue > HUE_LIMIT

    def flip(self) -> "View":
        return self._replace(scale_x=-self.scale_x, shift_x=self.width - self.shift_x)

    def resize(self, width: float, height: float) -> "View":
        across = width / self.width
        down = height / self.height
        return self._replace(
            width=width,
            height=height,
            scale_x=self.scale_x * across,
            scale_y=self.scale_y * down,
            shift_x=self.shift_x * across,
            shift_y=self.shift_y * down,
        )

    def crop(self, left: float, top: float, width: float, height: float) -> "View":
        """What lies beyond the canvas is blank, so this pads too."""
        shift_x = self.shift_x - left
        shift_y = self.shift_y - top
        sides = (-shift_x / self.scale_x, (width - shift_x) / self.scale_x)
        return self._replace(
            width=width,
            height=height,
            left=max(self.left, min(sides)),
            top=max(self.top, -shift_y / self.scale_y),
            right=min(self.right, max(sides)),
            bottom=min(self.bottom, (height - shift_y) / self.scale_y),
            shift_x=shift_x,
            shift_y=shift_y,
        )

    def place(self, box: Box) -> Box:
        """Where the part of a box that still shows is now."""
        xs = [min(max(x, self.left), self.right) * self.scale_x + self.shift_x for x in box[::2]]
        ys = [min(max(y, self.top), self.bottom) * self.scale_y + self.shift_y for y in box[1::2]]
        return min(xs), ys[0], max(xs), ys[1]

    def holds(self, box: Box) -> bool:
        """Whether all of a box still shows."""
        return max(self.left - box[0], self.top - box[1], box[2] - self.right, box[3] - self.bottom) < _SLACK

    def frames(self, sample: Sample) -> bool:
        """Whether the canvas is the whole sample and nothing more."""
        whole = (0, 0, sample.width, sample.height)
        padding = max(
            self.width - sample.width * abs(self.scale_x),
            self.height - sample.height * self.scale_y,
        )
        return self.holds(whole) and padding < _SLACK


def corners(item: SceneObject) -> Box:
    x, y, w, h = item.bbox
    return x, y, x + w, y + h


def still_true(
    sample: Sample, view: View, labelled: Collection[int], vocabulary: Vocabulary, mask: Callable[[SceneObject], Host]
) -> list[Expression]:
    """The expressions that are true, in the view, of the same targets as before. They come without forms.

    `labelled` has the ids of the objects that keep a label, and `mask` gives an object's pixels inside its box.
    """
    if view.distorted or not sample.expressions:
        return []
    # Every test is the same in a mirror and goes by shares of the canvas, so only a new framing needs a new look.
    reframed = not view.frames(sample) or any(item.id not in labelled and not item.iscrowd for item in sample.objects)
    scene = None
    if reframed or view.stretched:
        seen = (_seen(item, view, item.id in labelled, mask) for item in sample.objects)
        framed = replace(sample, width=int(view.width), height=int(view.height), objects=list(filter(None, seen)))
        # The nouns of these expressions have already been cleared of whatever the sample shows unlabelled.
        scene = Scene(framed, vocabulary, set())
    kept = []
    for said in sample.expressions:
        if not all(target in labelled for target in said.targets):
            continue
        # A stretch alone changes nothing but distances, and directions that rest on them.
        judge = scene if reframed or _DISTANCE.search(said.form or said.text) else None
        if said.form:
            text = _rule_text(said, view, judge, vocabulary)
        else:
            text = _free_text(said, view, judge, vocabulary, sample)
        if text:
            kept.append(
                Expression(
                    text,
                    said.type,
                    said.targets,
                    said.source,
                    rivals=count_rivals(scene.objects if scene else sample.objects, said.targets),
                )
            )
    return kept


def true_phrase(item: SceneObject, view: View, vocabulary: Vocabulary) -> str:
    """The object's phrase, or its bare noun where the view may have made the phrase false."""
    turned = view.mirrored or view.distorted
    if view.recoloured or (turned and _speaks_of_sides(item.phrase, _names(item.category_id, vocabulary))):
        return vocabulary[item.category_id].nouns[0].one
    return item.phrase


def sided(text: str) -> bool:
    """Whether a mirror might change what the text says."""
    return _speaks_of_sides(text, [])


def _seen(item: SceneObject, view: View, labelled: bool, mask: Callable[[SceneObject], Host]) -> SceneObject | None:
    """The object as it shows in the view, if it does. Its `segmentation` is not brought up to date."""
    box = corners(item)
    area = item.area
    if not view.holds(box):
        x, y, w, h = item.bbox
        left = max(floor(view.left + _SLACK) - x, 0)
        top = max(floor(view.top + _SLACK) - y, 0)
        right = min(ceil(view.right - _SLACK) - x, w)
        bottom = min(ceil(view.bottom - _SLACK) - y, h)
        if left >= right or top >= bottom:
            return None
        # A box cut to the frame can be far larger than the box of the cut mask.
        pixels = mask(item)[top:bottom, left:right]
        xs = (x + left + np.flatnonzero(pixels.any(0))).tolist()
        ys = (y + top + np.flatnonzero(pixels.any(1))).tolist()
        if not xs:
            return None
        box = (xs[0], ys[0], xs[-1] + 1, ys[-1] + 1)
        area = int(np.count_nonzero(pixels))
    left, top, right, bottom = map(round, view.place(box))
    return replace(
        item,
        bbox=(left, top, right - left, bottom - top),
        area=round(area * abs(view.scale_x) * view.scale_y),
        # What shows without a label can be neither named nor ruled out, like something that is nearly hidden.
        visible_fraction=item.visible_fraction * (area / max(item.area, 1)) if labelled else 0.0,
        hidden_by=item.hidden_by if view.holds(corners(item)) else (),  # the place where they meet may be cut off
    )


_SIDE = re.compile(r"\b(?:left|right)(?=(?:most)?\b)", re.IGNORECASE)
_OPPOSITE = {"left": "right", "right": "left"}


def _names(category: int | None, vocabulary: Vocabulary) -> list[str]:
    if category is None:
        return []
    return [name for noun in vocabulary[category].nouns for name in (noun.one, noun.many)]


def _unnamed(text: str, names: list[str]) -> str:
    """The text, at the same length, with names such as "right whale" blanked out."""
    for name in sorted(filter(_SIDE.search, names), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "#" * len(name), text, flags=re.IGNORECASE)
    return text


def _swap(text: str, sides: list[re.Match[str]]) -> str:
    for side in reversed(sides):
        other = _OPPOSITE[side[0].lower()]
        if side[0].isupper():
            other = other.upper()
        elif side[0].istitle():
            other = other.title()
        text = text[: side.start()] + other + text[side.end() :]
    return text


def _rule_text(said: Expression, view: View, scene: Scene | None, vocabulary: Vocabulary) -> str | None:
    form = _decode_form(said.form)
    parts = [part for clause in form for part in clause.parts()]
    if view.recoloured and any(map(_speaks_of_colour, parts)):
        return None
    text = said.text
    if view.mirrored:
        names = [name for part in parts for name in _names(part.category, vocabulary)]
        if any(_speaks_of_sides(words, names) for part in parts for words in (part.phrase, part.feature) if words):
            return None
        sides = list(_SIDE.finditer(_unnamed(text, names)))
        # A name such as "left side" can hide a word that has to be swapped.
        if len(sides) != sum(map(_mirror, parts)):
            return None
        text = _swap(text, sides)
    if scene:
        found = set[int]()
        for clause in form:
            if (objects := scene.evaluate(clause)) is None:
                return None
            found.update(scene.ids[i] for i in objects)
        # With the same targets, "both", "the three" and the plural are still right.
        if found != set(said.targets):
            return None
    return text


def _speaks_of_colour(clause: Clause) -> bool:
    return bool(clause.colour or clause.not_colour or clause.feature or clause.phrase) or clause.rank in BY_LIGHT


def _mirror(clause: Clause) -> int:
    """Swaps the sides in one clause, and tells how many there were."""
    count = 0
    for field in ("region", "relation", "rank"):
        start, space, side = getattr(clause, field).rpartition(" ")
        if side in _OPPOSITE:
            setattr(clause, field, start + space + _OPPOSITE[side])
            count += 1
    return count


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
_PLAIN_WORDS = frozenset({"the", "a", "an", "all", "both", "every", "each", "of", "and", "with", "that", "is", "are"})


def _speaks_of_sides(text: str, names: list[str]) -> bool:
    """Of the sides of the picture, that is, and not as part of one of the names."""
    rest = _unnamed(text, names)
    return any(re.match(r"(?:left|right)(?!over)", word) for word in words_of(rest))


def _free_text(said: Expression, view: View, scene: Scene | None, vocabulary: Vocabulary, sample: Sample) -> str | None:
    if view.recoloured or (scene and not _self_contained(said, view, vocabulary, sample, scene)):
        return None
    if not view.mirrored:
        return said.text
    names = [name for item in sample.objects for name in _names(item.category_id, vocabulary)]
    rest = _unnamed(said.text, names)
    if not rest.isascii() or _HANDED.search(rest) or (_ORDINAL.search(rest) and not _COUNTED.search(rest)):
        return None
    sides = list(_SIDE.finditer(rest))
    nouns = [*_ANYONE, *names]
    if all(_is_place(rest[: side.start()].lower(), rest[side.end() :].lower(), nouns) for side in sides):
        return _swap(said.text, sides)
    return None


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


def _self_contained(said: Expression, view: View, vocabulary: Vocabulary, sample: Sample, scene: Scene) -> bool:
    """Whether the text says only what is recorded of its targets, and the view cuts none of them, nor their like.

    Any other word may be of a place, of a size, or of something that is now out of sight.
    """
    targets = [item for item in sample.objects if item.id in said.targets]
    categories = {item.category_id for item in targets}
    clear = {number for number, sure in zip(scene.ids, scene.clear, strict=True) if sure}
    if not targets or not clear.issuperset(said.targets):
        return False
    alike = (item for item in sample.objects if item.category_id in categories and item.id in scene.ids)
    if not all(view.holds(corners(item)) for item in alike):
        return False
    text = said.text
    for item in targets:
        # Whole names and features, or the "top" of a tank top would pass for a place.
        recorded = [item.phrase, item.colour, *item.features, *_names(item.category_id, vocabulary)]
        for words in sorted(filter(None, recorded), key=len, reverse=True):
            text = re.sub(rf"\b{re.escape(words)}\b", " ", text, flags=re.IGNORECASE)
    return _PLAIN_WORDS.issuperset(words_of(text))

"""What can still be said of a sample once it is mirrored, cropped, padded or scaled. Doubt drops an expression."""

import re
from collections.abc import Callable, Collection
from math import ceil, floor

import msgspec
import numpy as np
from msgspec.structs import replace

from segmill.engine.expressions.form import BY_LIGHT, Clause
from segmill.engine.expressions.scene import Scene, Vocabulary
from segmill.engine.expressions.views.sides import mirrored_by_form, mirrored_freely, speaks_of_sides
from segmill.engine.expressions.views.view import SLACK, View, corners
from segmill.engine.language.tokens import words_of
from segmill.engine.sample import Expression, Sample, SceneObject, count_rivals
from segmill.kernels.arrays import Host

_DISTANCE = re.compile(r"\b(?:near|clos|f[au]rth)e(?:r|st)\b|\b(?:near|between|above|below)\b", re.IGNORECASE)
_PLAIN_WORDS = frozenset({"the", "a", "an", "all", "both", "every", "each", "of", "and", "with", "that", "is", "are"})

_decode_form = msgspec.json.Decoder(list[Clause]).decode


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
    if view.recoloured or (turned and speaks_of_sides(item.phrase, _names(item.category_id, vocabulary))):
        return vocabulary[item.category_id].nouns[0].one
    return item.phrase


def _seen(item: SceneObject, view: View, labelled: bool, mask: Callable[[SceneObject], Host]) -> SceneObject | None:
    """The object as it shows in the view, if it does. Its `segmentation` is not brought up to date."""
    box = corners(item)
    area = item.area
    if not view.holds(box):
        x, y, w, h = item.bbox
        left = max(floor(view.left + SLACK) - x, 0)
        top = max(floor(view.top + SLACK) - y, 0)
        right = min(ceil(view.right - SLACK) - x, w)
        bottom = min(ceil(view.bottom - SLACK) - y, h)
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


def _names(category: int | None, vocabulary: Vocabulary) -> list[str]:
    if category is None:
        return []
    return [name for noun in vocabulary[category].nouns for name in (noun.one, noun.many)]


def _rule_text(said: Expression, view: View, scene: Scene | None, vocabulary: Vocabulary) -> str | None:
    form = _decode_form(said.form)
    parts = [part for clause in form for part in clause.parts()]
    if view.recoloured and any(map(_speaks_of_colour, parts)):
        return None
    text: str | None = said.text
    if view.mirrored:
        names = [name for part in parts for name in _names(part.category, vocabulary)]
        text = mirrored_by_form(said.text, parts, names)
    if text and scene:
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


def _free_text(said: Expression, view: View, scene: Scene | None, vocabulary: Vocabulary, sample: Sample) -> str | None:
    if view.recoloured or (scene and not _self_contained(said, view, vocabulary, sample, scene)):
        return None
    if not view.mirrored:
        return said.text
    names = [name for item in sample.objects for name in _names(item.category_id, vocabulary)]
    return mirrored_freely(said.text, names)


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

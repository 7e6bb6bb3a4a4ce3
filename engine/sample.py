"""A sample's labels, as stored in `KEY.json`. Every sample has every field, always of the same type."""

from collections.abc import Collection, Sequence
from typing import Literal

import msgspec

ExpressionType = Literal["attribute", "spatial", "mixed"]


class Rle(msgspec.Struct, gc=False):
    size: tuple[int, int]  # height, width
    counts: str


class SceneObject(msgspec.Struct, gc=False):
    id: int
    category_id: int
    category: str
    phrase: str
    segment: str  # its key in the bank, or a host annotation's id
    bbox: tuple[int, int, int, int]  # x, y, w, h of the visible mask
    area: int
    visible_fraction: float
    iscrowd: int
    origin: str  # "pasted", "host", "box" for a host's object with no mask, or "pseudo" for a model's mask
    segmentation: Rle
    colour: str = ""  # empty where no colour is known to dominate
    description: str = ""
    features: tuple[str, ...] = ()
    colour_pair: str = ""  # as in "black and white"
    lightness: tuple[int, ...] = ()  # the quartiles of its L*, where they are known
    hidden_by: tuple[int, ...] = ()  # the ids of objects that plainly cover a part of it


class Expression(msgspec.Struct, gc=False):
    text: str
    type: ExpressionType
    targets: list[int]
    source: Literal["rule", "model", "given"] = "rule"  # "given": from the user's own refs or files
    form: str = ""  # a rule-made expression's logical form, as JSON
    rivals: int = 0  # objects of the targets' categories that are no targets


def count_rivals(objects: Sequence[SceneObject], targets: Collection[int]) -> int:
    categories = {item.category_id for item in objects if item.id in targets}
    return sum(item.category_id in categories and item.id not in targets for item in objects)


class Sample(msgspec.Struct):
    width: int
    height: int
    exhaustive: bool  # whether every object of the dataset's categories in the image is labelled
    objects: list[SceneObject]
    expressions: list[Expression]
    background: str = ""  # the photo's name, or empty
    neg_category_ids: tuple[int, ...] = ()  # known to be absent from a sample that is not exhaustive
    not_exhaustive_category_ids: tuple[int, ...] = ()  # present, and perhaps also present unlabelled
    light_prompt: str = ""
    light_direction: str = ""
    distractors: int = 0  # pasted things that show and have no label, being of no category

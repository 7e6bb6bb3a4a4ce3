"""Backgrounds that come with labels of their own tell what they show."""

from collections.abc import Sequence
from pathlib import Path

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.engine.layout.distractors import Classes
from segmill.engine.sources.dataset import is_dataset, open_dataset


def require_no_class(categories: Sequence[Category], folder: Path, remedy: str = "") -> None:
    if not is_dataset(folder):
        return
    try:
        labelled = open_dataset(folder)
    except SegmillError as error:
        raise SegmillError(f"`backgrounds` has labels, which may be of the dataset's classes. {error}") from None
    classes = Classes(categories)
    shared = {category.id: category.name for category in labelled.categories if classes.may_have(category)}
    for entry in labelled.photos:
        for item in entry.objects:
            if entry.file and item.category_id in shared:
                raise SegmillError(
                    f"`backgrounds`: by the labels in {folder}, {entry.photo.name} shows {shared[item.category_id]!r}, "
                    f"which would go unlabelled. Give only photos with none of the classes in them{remedy}."
                )

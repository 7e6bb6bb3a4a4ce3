"""A recipe's scenes as NumPy arrays, with no files and no torch. docs/python.md is the reference."""

import itertools
import operator
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, SupportsIndex, Unpack

import numpy as np

from segmill.engine.compositor.backends import CPU
from segmill.engine.sample import ExpressionType, Sample
from segmill.exporters.masks.bitmaps import full_masks
from segmill.kernels.arrays import Host, to_host
from segmill.pipelines.compose.composer import Composer
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.compose.machine import check_cache, machine_for
from segmill.pipelines.recipes.keywords import Banks, RecipeKeywords, recipe_from
from segmill.pipelines.recipes.recipe import MAX_COUNT, RecipeSource

STRETCH = 64  # scenes that an iterator makes at a time


class Reference(NamedTuple):
    """A referring expression."""

    text: str
    targets: list[int]  # rows of the scene's masks, boxes and labels
    type: ExpressionType


@dataclass(frozen=True, eq=False)
class Scene:
    """Its N rows are the objects from back to front."""

    image: Host  # [H,W,3] uint8, RGB
    masks: Host | None  # [N,H,W] bool: what is visible. None if `Paste` was given boxes
    boxes: Host  # [N,4] float32: left, top, right, bottom. The last two are exclusive
    labels: list[Any]  # category names; `Paste` hands the caller's own back as they came
    pasted: Host  # [N] bool: False for a photo's own objects
    expressions: list[Reference]
    sample: Sample | None = None  # from `Scenes`: all the labels, as a dataset stores them


class Scenes:
    """`scenes[i]` is sample i of the dataset that `compose` makes of the same arguments, before its JPEG.

    Without a count there is no end. Threads may share one, and it can be pickled.
    """

    def __init__(
        self,
        bank: Banks,
        count: int | None = None,
        recipe: RecipeSource = None,
        *,
        cache_mb: int | None = None,
        **keywords: Unpack[RecipeKeywords],
    ) -> None:
        self._job = open_job(recipe_from(bank, count, recipe, keywords, RecipeKeywords), encoded=False)
        self._machine = machine_for(CPU, 1, check_cache(cache_mb))._replace(whole_images=True)
        self._composers = threading.local()
        self.count = self._job.recipe.count
        self.notes = self._job.notes()
        self.categories = self._job.planner.catalogue.categories

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_composers": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_composers": threading.local()}

    def __len__(self) -> int:
        if self.count is None:
            raise TypeError("these scenes have no end: give a count")
        return self.count

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: SupportsIndex) -> Scene:
        number = operator.index(index)
        if number < 0 and self.count:
            number += self.count
        if not 0 <= number < (self.count or MAX_COUNT):
            raise IndexError(f"there is no scene {index}")
        return next(self._made(range(number, number + 1)))

    def __iter__(self) -> Iterator[Scene]:
        every = range(self.count or MAX_COUNT)
        return itertools.chain.from_iterable(self._made(every[start : start + STRETCH]) for start in every[::STRETCH])

    def _made(self, indices: range) -> Iterator[Scene]:
        if not hasattr(self._composers, "own"):
            self._composers.own = Composer(self._job, self._machine)
        composer: Composer = self._composers.own
        for pasted, masks, samples in composer.labelled([indices]):
            for b, sample in enumerate(samples):
                # A copy, since a scene that is kept would else keep its whole batch.
                image = to_host(pasted.images[b])
                yield _scene(image.copy() if len(samples) > 1 else image, len(masks.showing(b)), sample)


def corners(boxes: Host) -> Host:
    return np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1, dtype=np.float32)


def _scene(image: Host, pasted: int, sample: Sample) -> Scene:
    """The `pasted` objects are the sample's last."""
    objects = sample.objects
    boxes = np.array([item.bbox for item in objects], np.int64).reshape(-1, 4)
    rows = {item.id: row for row, item in enumerate(objects)}
    return Scene(
        image=image,
        masks=full_masks(objects, sample.height, sample.width).view(np.bool_),
        boxes=corners(boxes),
        labels=[item.category for item in objects],
        pasted=np.arange(len(objects)) >= len(objects) - pasted,
        expressions=[Reference(one.text, [rows[n] for n in one.targets], one.type) for one in sample.expressions],
        sample=sample,
    )

"""Pasting onto the caller's own images, as a transform for their loader. docs/python.md is the reference."""

import operator
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, SupportsIndex, Unpack

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike

from segmill.engine.backgrounds.base import MIN_SIDE
from segmill.engine.compositor.backends import CPU
from segmill.engine.compositor.draw import Masks, breaks_promise
from segmill.engine.compositor.loader import Loader
from segmill.engine.compositor.reader import Files, HostReader
from segmill.engine.effects.look import Look
from segmill.engine.errors import SegmillError
from segmill.engine.layout.distractors import require_always_labelled
from segmill.engine.layout.planner import CROWDED_ATTEMPTS, Planner
from segmill.engine.layout.protected import HOST_MAY_HIDE, Protected, protect_boxes, protect_masks
from segmill.kernels.arrays import Host
from segmill.kernels.bitmaps import copy_masks, cover
from segmill.kernels.cells import Cells, draw_cells
from segmill.kernels.paste import over_photo
from segmill.kernels.records import MAX_SIDE
from segmill.kernels.runs import gather, scan_cells
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.compose.machine import check_cache, machine_for
from segmill.pipelines.recipes.keywords import Banks, ObjectKeywords, recipe_from
from segmill.pipelines.recipes.recipe import RecipeSource
from segmill.pipelines.run.workers import Inline
from segmill.pipelines.scenes import Scene, corners

ATTEMPTS = 2 * CROWDED_ATTEMPTS  # after these, the image has no room, and comes back as it was
STRIDE = 7  # pixels between those of a mask whose values are checked


class _Drawn(NamedTuple):
    cells: Cells
    covered: Host  # the boxes of all that shows, distractors too
    slots: Host  # of the labelled objects that show
    boxes: Host  # theirs, as x, y, w, h
    names: list[str]


class Paste:
    """Called with an image and its objects, it gives a `Scene` that has those first and then the pasted ones.

    The result depends only on the inputs, the seed and `index`. Threads may share one, and it can be pickled.
    """

    def __init__(
        self,
        bank: Banks,
        recipe: RecipeSource = None,
        *,
        cache_mb: int | None = None,
        **keywords: Unpack[ObjectKeywords],
    ) -> None:
        resolved = recipe_from(bank, None, recipe, keywords, ObjectKeywords)
        if resolved.backgrounds.folder or resolved.backgrounds.annotations or resolved.relight.method != "none":
            raise SegmillError("Paste keeps your image as it is, so its recipe can have no backgrounds or relighting.")
        if "selection.group" not in (keywords.get("settings") or {}):  # groups serve only expressions
            resolved = structs.replace(resolved, selection=structs.replace(resolved.selection, group=1))
        # A `Scene` can't say that an object within a segment has no label.
        banks = tuple(structs.replace(one, enclosing=False) for one in resolved.banks)
        job = open_job(structs.replace(resolved, banks=banks))
        self.notes = job.notes()
        self._planner = replace(job.planner, backgrounds=None)
        self._look = Look(resolved.look, job.planner.seed)
        self._cache_mb = machine_for(CPU, 1, check_cache(cache_mb)).cache_mb
        self._loaders = threading.local()
        self._harmless = set[str]()  # labels of which nothing pasted shows one unlabelled
        self.categories = self._planner.catalogue.categories

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_loaders": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_loaders": threading.local()}

    def __call__(
        self,
        image: ArrayLike,
        masks: ArrayLike | None = None,
        boxes: ArrayLike | None = None,
        labels: Sequence[Any] = (),
        *,
        index: SupportsIndex,
    ) -> Scene:
        """At least half of each of the `masks` stays visible. With `boxes`, nothing is pasted over any of them."""
        photo = _photo(image)
        height, width = photo.shape[:2]
        if masks is not None and boxes is not None:
            raise SegmillError("Give `masks` or `boxes`, not both: boxes are worked out from the masks.")
        given = _masks(() if masks is None else masks, height, width)
        own = len(given)
        all_masks = np.empty((own + self._planner.kind.slots, height, width), np.uint8)
        areas, own_boxes = copy_masks(given, all_masks)
        if boxes is not None:
            boxes = _boxes(boxes, height, width)
        protected = protect_masks(given, own_boxes) if boxes is None else protect_boxes(boxes)
        if len(labels) != protected.counts[0]:
            raise SegmillError(f"There are {protected.counts[0]} objects, but {len(labels)} `labels`.")

        self._check_labels(labels)

        for drawn in self._attempts(photo, _index(index), protected):
            pasted, owners = over_photo(drawn.cells, photo)
            visible = areas.copy()
            cover(all_masks[:own], visible, own_boxes, owners, drawn.covered)
            if (visible >= (1 - HOST_MAY_HIDE) * areas).all():
                break
            areas, own_boxes = copy_masks(given, all_masks)

        if boxes is None:
            scene_masks = all_masks[: own + len(drawn.slots)].view(np.bool_)
            scene_masks[own:] = False
            _fill_masks(scene_masks[own:], owners, drawn.slots, drawn.boxes)
        else:
            scene_masks = None
            own_boxes = boxes
        return Scene(
            image=pasted,
            masks=scene_masks,
            boxes=np.concatenate([own_boxes, corners(drawn.boxes)], dtype=np.float32),
            labels=[*labels, *drawn.names],
            pasted=np.arange(len(labels) + len(drawn.names)) >= len(labels),
            expressions=[],
        )

    def _check_labels(self, labels: Sequence[Any]) -> None:
        """The recipe may not have all of the caller's classes."""
        for label in {label for label in labels if isinstance(label, str)} - self._harmless:
            require_always_labelled(label, self._planner.catalogue)
            self._harmless.add(label)

    def _attempts(self, photo: Host, index: int, protected: Protected) -> Iterator[_Drawn]:
        """Those that keep the promise of the pasted objects' own visibility. The last has no object at all."""
        height, width = photo.shape[:2]
        planner = replace(self._planner, width=width, height=height)
        for attempt in range(ATTEMPTS + 1):
            plan = planner.attempt(np.array([index]), np.array([attempt]), protected, photo)
            if attempt == ATTEMPTS:
                plan.counts[0] = 0
            elif not (plan.labelled.any() or planner.left_empty(plan.indices)[0]):
                continue
            atlas, _, layers = self._loader(planner).load(plan)
            looks = self._look.records(plan, width, height, lambda _, columns, rows: photo[rows, columns])
            own = None if looks is None else looks[0]
            cells = draw_cells(np.asarray(atlas), layers[0], plan.counts[0], height, width, own)
            runs = gather([scan_cells(cells)], layers.shape[1])
            masks = Masks(plan, runs, cells.placed[None])
            if not breaks_promise(masks, planner.layout)[0]:
                slots = masks.showing(0)
                names = [planner.catalogue.category(number).name for number in plan.segments[0, slots].tolist()]
                yield _Drawn(cells, runs.boxes[0, runs.areas[0] > 0], slots, runs.boxes[0, slots], names)

    def _loader(self, planner: Planner) -> Loader:
        if not hasattr(self._loaders, "own"):
            reader = HostReader(Files(planner.catalogue, None), Inline())
            self._loaders.own = Loader(reader, self._cache_mb)
        loader: Loader = self._loaders.own
        return loader


def _fill_masks(masks: Host, owners: Host, slots: Host, boxes: Host) -> None:
    """Set the zeroed masks of these slots from an owner map. `boxes` are theirs, as x, y, w, h."""
    for mask, slot, (x, y, w, h) in zip(masks, slots.tolist(), boxes.tolist(), strict=True):
        np.equal(owners[y : y + h, x : x + w], slot + 1, out=mask[y : y + h, x : x + w])


def _index(index: SupportsIndex) -> int:
    number = operator.index(index)
    if not 0 <= number < 1 << 56:
        raise SegmillError(f"`index` must be from 0 to 2**56 - 1, not {number}.")
    return number


def _photo(image: ArrayLike) -> Host:
    photo = np.ascontiguousarray(image)
    if photo.ndim != 3 or photo.shape[2] != 3 or photo.dtype != np.uint8:
        raise SegmillError(f"The image must be [H,W,3] uint8 RGB, not {list(photo.shape)} {photo.dtype}.")
    if not all(MIN_SIDE <= side <= MAX_SIDE for side in photo.shape[:2]):
        size = f"{photo.shape[1]}x{photo.shape[0]}"
        raise SegmillError(f"The image's sides must be from {MIN_SIDE} to {MAX_SIDE:,} pixels, not {size}.")
    return photo


def _masks(masks: ArrayLike, height: int, width: int) -> Host:
    """[N,H,W] uint8, not 0 on the object."""
    try:
        stack = np.asarray(masks)
    except ValueError:
        raise SegmillError(f"`masks` must all have the image's size, [{height},{width}].") from None
    if stack.ndim and not len(stack):
        return np.empty((0, height, width), np.uint8)
    if stack.shape[1:] != (height, width):
        raise SegmillError(f"`masks` must be [N,{height},{width}], one for each object, not {list(stack.shape)}.")
    if stack.dtype.kind == "f" and ((stack != 0) & (stack != 1)).any():
        raise SegmillError("`masks` has values between 0 and 1. Choose a threshold, and give it as bool.")
    if stack.dtype.kind in "iu" and _has_several_values(stack[:, ::STRIDE, ::STRIDE]):
        raise SegmillError("One of the `masks` has several values besides 0. Give each object its own, as bool.")
    if stack.dtype.itemsize > 1:
        stack = stack != 0
    return np.ascontiguousarray(stack).view(np.uint8)


def _has_several_values(masks: Host) -> bool:
    """As a map of ids has, or a mask with void or with JPEG's ringing."""
    highest = masks.max((1, 2), keepdims=True)
    return bool(highest.max() > 1 and ((masks != 0) & (masks != highest)).any())


def _boxes(boxes: ArrayLike, height: int, width: int) -> Host:
    form = getattr(getattr(boxes, "format", None), "name", "XYXY")  # torchvision's boxes know theirs
    if form != "XYXY":
        raise SegmillError(f"`boxes` must be corners, not {form}. Convert them to XYXY.")
    given = np.asarray(boxes, np.float64)
    if given.ndim and not len(given):
        return np.empty((0, 4))
    if given.shape[1:] != (4,) or not np.isfinite(given).all() or (given[:, 2:] < given[:, :2]).any():
        raise SegmillError("`boxes` must be [N,4] corners in pixels: left, top, right, bottom.")
    if given.max() < 2 and (given % 1).any():
        raise SegmillError(
            f"`boxes` must be in pixels, not shares of the image. Multiply them by {width} and {height}."
        )
    if (given[:, :2] > (width, height)).any():
        raise SegmillError(f"One of the `boxes` lies outside the {width}x{height} image. Scale or crop them with it.")
    return given

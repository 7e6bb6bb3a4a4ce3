"""A scene's labels in the terms of the user's dataset. What pasting left alone is as the user drew it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from msgspec.structs import asdict, replace

from segmill.engine.io.images import UnusableError
from segmill.engine.sample import Sample, SceneObject
from segmill.engine.sources.labelled import LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import inside, read_segmentation
from segmill.exporters.exporting.given import GivenObject
from segmill.exporters.exporting.real import whole_pixels
from segmill.exporters.exporting.upright import Frame


def as_labelled(sample: Sample, host: LabelledPhoto | None, *, masks: bool) -> Sample:
    """Without `masks`, pasted objects have only their boxes."""
    originals = {one.id: one for one in host.objects} if host else {}
    objects = list[SceneObject]()
    for item in sample.objects:
        if item.origin == "pasted":
            objects.append(item if masks else _boxed(item))
            continue
        assert host
        original = originals[item.segment]
        given = _as_left(item) if item.visible_fraction < 1 else _as_given(item, original, host, sample)
        objects.append(replace(given, truncated=original.truncated, difficult=original.difficult))
    return replace(sample, objects=objects)


def _boxed(item: SceneObject) -> SceneObject:
    return replace(item, origin="box", area=item.bbox[2] * item.bbox[3])


def on_scene(host: LabelledPhoto, sample: Sample, points: Sequence[float]) -> list[float]:
    """x, y and so on. A scene is smaller than a photo that is over the limit."""
    size = host.photo.width, host.photo.height
    if size == (sample.width, sample.height):
        return list(points)
    return list((np.reshape(points, (-1, 2)) * (sample.width, sample.height) / size).round(2).ravel().tolist())


def _as_left(item: SceneObject) -> GivenObject:
    """With only the pixels that pasting left it."""
    return GivenObject(**asdict(item), box=item.bbox, polygons=[], corners=())


def _as_given(item: SceneObject, original: LabelledObject, host: LabelledPhoto, sample: Sample) -> GivenObject:
    size = host.photo.width, host.photo.height
    frame = Frame(sample.width, sample.height, rotated=False)
    scaled = partial(on_scene, host, sample)
    x, y, w, h = scaled(original.box) if original.box else item.bbox
    box = inside((x, y, w, h), frame.width, frame.height) or item.bbox
    polygons = list[list[float]]()
    if b"counts" not in original.segmentation:
        with suppress(UnusableError):
            polygons = list(read_segmentation(original.segmentation, *size))
    return GivenObject(
        **asdict(replace(item, bbox=whole_pixels(box, frame))),
        box=box,
        polygons=list(map(scaled, polygons)),
        corners=tuple(scaled(original.corners)),
    )

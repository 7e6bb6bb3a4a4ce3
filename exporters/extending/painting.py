"""A scene's PNG masks: its host's own, void and all, with the pasted objects in the dataset's values or colours."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from statistics import mode

import cv2
import numpy as np

from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError, read_ids
from segmill.engine.sample import Sample, SceneObject
from segmill.engine.sources import id_masks
from segmill.engine.sources.class_files import ClassFile, find_class_file
from segmill.engine.sources.datasets.png_masks import OBJECT_FOLDER
from segmill.engine.sources.labelled import LabelledPhoto
from segmill.engine.sources.masks import rasterise, read_segmentation
from segmill.exporters.exporting.format import Scene
from segmill.exporters.exporting.spool import Spool
from segmill.exporters.extending.id_image import IdImage, Ink, voc_colour
from segmill.exporters.extending.target import Target, beside, stem
from segmill.exporters.masks.bitmaps import boxed_mask, full_masks
from segmill.kernels.arrays import Host

VOTERS = 7  # photos

_EVERYWHERE = np.s_[:, :]


class Painter:
    def __init__(self, target: Target) -> None:
        self._target = target
        dataset = target.dataset
        self._usable = [entry for entry in dataset.training if entry.masks and not entry.fault]
        classes = find_class_file(target.tree())
        by_value = bool(classes and classes.backgrounds)
        self._one_class = dataset.format == "png_masks" and len(dataset.categories) == 1 and not by_value
        self._examples = self._by_kind(target.example)
        self._inks = self._class_inks(classes) if "classes" in self._examples else {}
        numbered = self._examples.get("objects")
        found = self._inks_in(IdImage(target.root / numbered)) if numbered else []
        self._coloured = any(ink.colour is not None for ink in found)
        # A 1 among greys that are spread out to be seen would make their 255 void.
        self._lowest = 1 if self._coloured or dataset.format == "voc" else min((ink.number for ink in found), default=2)

    def can_paint(self, sample: Sample, host: LabelledPhoto | None) -> bool:
        if host and (not host.masks or self._by_kind(host).keys() - self._examples.keys()):
            return False
        if host and any(item.shape != "mask" for item in host.objects):
            return False
        return "classes" not in self._examples or all(item.category_id in self._inks for item in _pasted(sample))

    def paint(self, scene: Scene, host: LabelledPhoto | None, spool: Spool) -> None:
        sample = scene.sample
        pasted = _pasted(sample)
        blank = _hidden(sample, host) if host else True
        for kind, name in (self._by_kind(host) if host else self._examples).items():
            image = IdImage(self._target.root / name, (sample.width, sample.height))
            ground = self._inks.get(0, Ink(0)) if kind == "classes" else Ink(0)
            image.paint(_EVERYWHERE, blank, ground)
            inks: Iterator[Ink]
            if kind == "classes":
                inks = (self._inks[item.category_id] for item in pasted)
            else:
                inks = self._free_inks(image, name, len(sample.objects) - len(pasted))
            for item, ink in zip(pasted, inks, strict=False):
                if kind == "classes" and self._target.dataset.in_pieces:
                    _leave_gap(image, item, ink, ground, sample)
                x, y, w, h = item.bbox
                image.paint(np.s_[y : y + h, x : x + w], boxed_mask(item) > 0, ink)
            example = self._examples[kind]
            ending = posixpath.basename(example)[len(stem(self._target.photo)) :]
            spool.save(beside(example, scene.key + (ending if "mask" in ending.lower() else ".png")), image.png())

    def _by_kind(self, entry: LabelledPhoto) -> dict[str, str]:
        """Its masks, by what their values stand for. Beside a mask of objects, another is of classes."""
        numbered = self._target.dataset.numbered and len(entry.masks) == 1
        return {"objects" if numbered or OBJECT_FOLDER.search(name) else "classes": name for name in entry.masks}

    def _inks_in(self, image: IdImage) -> list[Ink]:
        """Of its objects."""
        inks = map(image.ink_of, id_masks.distinct(image.values).astype(int).tolist())
        return [ink for ink in inks if (ink.number if ink.colour is None else ink.colour) not in (0, *id_masks.VOID)]

    def _free_inks(self, image: IdImage, name: str, objects: int) -> Iterator[Ink]:
        """In VOC the value n is the nth object, so numbers go on after the host's."""
        used = set(self._inks_in(image))
        first = max(self._lowest, objects + 1)
        for number in chain(range(first, image.largest + 1), range(min(self._lowest, 2), first)):
            ink = Ink(voc_colour(number) & 255, voc_colour(number)) if self._coloured else Ink(number)
            if ink not in used and number != id_masks.VOID[0]:
                yield ink
        raise SegmillError(f"{self._target.root / name} has no values left for more objects. Save it with 16 bits.")

    def _class_inks(self, classes: ClassFile | None) -> dict[int, Ink]:
        """By category id. The class file tells, or else the masks do."""
        if classes and not self._one_class:
            with suppress(UnusableError):
                example = self._target.root / self._examples["classes"]
                id_masks.class_ids_of(*read_ids(example), classes._replace(has_background=False))
                return {number: Ink(number, colour) for colour, number in classes.colours.items()}
            if classes.has_background:
                inks = {category.id: Ink(category.id) for category in classes.categories}
                return inks | {0: Ink(max(classes.backgrounds, default=0))}
        return self._learned_inks()

    def _learned_inks(self) -> dict[int, Ink]:
        """What most pixels of each class's objects have, in most of its first few photos."""
        votes = defaultdict[int, list[Ink]](list)
        for entry in self._usable:
            name = self._by_kind(entry).get("classes")
            size = entry.photo.width, entry.photo.height
            for item in {item.category_id: item for item in entry.objects if item.segmentation}.values():
                if name and item.category_id is not None and len(votes[item.category_id]) < VOTERS:
                    image = IdImage(self._target.root / name, size)
                    mask = rasterise(read_segmentation(item.segmentation, *size), *size)
                    values, counts = np.unique(image.values[mask > 0], return_counts=True)
                    votes[item.category_id].append(image.ink_of(int(values[counts.argmax()])))
        return {category_id: mode(inks) for category_id, inks in votes.items()}


def _leave_gap(image: IdImage, item: SceneObject, ink: Ink, ground: Ink, sample: Sample) -> None:
    """Take a pixel's width from whatever of its class the object touches, or the two would be one piece."""
    x, y, w, h = item.bbox
    grown = cv2.dilate(np.pad(boxed_mask(item), 1), np.ones((3, 3), np.uint8)) > 0
    left = max(x - 1, 0)
    top = max(y - 1, 0)
    right = min(x + w + 1, sample.width)
    bottom = min(y + h + 1, sample.height)
    window = np.s_[top:bottom, left:right]
    near = grown[top - y + 1 : bottom - y + 1, left - x + 1 : right - x + 1]
    image.paint(window, near & image.has(window, ink), ground)


def _hidden(sample: Sample, host: LabelledPhoto) -> Host | bool:
    """[H,W] bool: the pixels of the host's objects that are covered. Only under a distractor are they not repainted."""
    if not sample.distractors:
        return False
    covered = [item for item in sample.objects if item.origin == "host" and item.visible_fraction < 1]
    size = host.photo.width, host.photo.height
    whole = np.zeros(size[::-1], np.uint8)
    for original in host.objects:
        if any(item.segment == original.id for item in covered):
            whole |= rasterise(read_segmentation(original.segmentation, *size), *size)
    scaled = cv2.resize(whole, (sample.width, sample.height), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(scaled > full_masks(covered, sample.height, sample.width).any(0))


def _pasted(sample: Sample) -> Sequence[SceneObject]:
    return [item for item in sample.objects if item.origin == "pasted"]

"""Annotated photos to paste onto, as in Simple Copy-Paste. Their masks follow the crop and lose the pasted pixels."""

from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.host_masks import HostView, shape_of, view_of
from segmill.engine.backgrounds.photos import MAX_OVERHANG, Photos
from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError, read_annotated
from segmill.engine.io.sharing import Shared
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.dataset import Beside, open_dataset
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import AstrayError
from segmill.engine.sources.source import Skipped
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

VIEWS_KEPT = 512


class _Record(msgspec.Struct, array_like=True):
    photo: Photo
    objects: list[LabelledObject]
    shown_upright: bool
    unchecked: tuple[int, ...] = ()


def _packed(entry: LabelledPhoto) -> bytes:
    """A `_Record`. The fingerprint is of these bytes, so the last field is there only where it matters."""
    unchecked = [sorted(entry.unchecked)] if entry.unchecked else []
    return msgspec.msgpack.encode([entry.photo, entry.objects, entry.shown_upright, *unchecked])


class Hosts(Photos):
    def __init__(
        self,
        source: Path,
        folder: Path | None,
        complete: bool,
        seed: int,
        canvas: Canvas,
        *,
        keep_boxes: bool = False,
        keep_ignored: bool = False,
    ) -> None:
        """The training photos of a dataset.

        With `keep_boxes`, an object that has only a box keeps it, nothing is pasted over it, and its origin is "box".
        Its segmentation is then no mask, so whatever reads the samples must go by that origin.
        """
        dataset = open_dataset(source, Beside(folder, images_setting="`backgrounds`"))
        if dataset.panoptic_folder:
            raise SegmillError(f"`hosts` takes instances, but {source} is panoptic.")
        self.categories = dataset.categories
        listed = {category.id for category in dataset.categories}
        usable = []
        missing = dict[str, str]()
        for entry in dataset.training:
            if fault := entry.fault or _fault(entry, listed, keep_boxes) or _ignored(entry, keep_ignored):
                name = f"{fault.name} (image {entry.photo.id})" if fault.name in missing else fault.name
                missing[name] = fault.reason
            else:
                usable.append(entry)
        if not usable:
            causes = "; ".join(f"{count} × {why}" for why, count in Counter(missing.values()).most_common())
            where = f", with `backgrounds` {dataset.folder}" if source.suffix.lower() == ".json" else ""
            first = f" The first is {next(iter(missing))}." if missing else ""
            raise SegmillError(f"No photo of {source} can be a host{where}: {causes or 'it has none'}.{first}")
        super().__init__(dataset.folder, [entry.file for entry in usable], False, seed, canvas)
        self.complete = complete
        self.notes: list[str] = dataset.notes + _left_out(source, dataset, usable, keep_ignored)
        self._keep_boxes = keep_boxes
        records = list(map(_packed, usable))
        self._views: dict[tuple[int, ...], HostView] = {}
        self.skipped |= missing
        self._starts = np.cumsum([0, *map(len, records)])
        packed = b"".join(records)
        self._records = Shared(np.frombuffer(packed, np.uint8))
        labels = xxhash.xxh3_128_digest(packed, seed=keep_boxes)
        self.fingerprint = xxhash.xxh3_128_hexdigest(labels + self.fingerprint.encode())

    def _record(self, number: int) -> _Record:
        return msgspec.msgpack.decode(self._records.array[slice(*self._starts[number : number + 2])].data, type=_Record)

    def _size(self, number: int) -> tuple[int, int] | None:
        """Masks are checked at a photo's first use, since a job may never come to most of them."""
        if number not in self._sizes:
            record = self._record(number)
            for item in record.objects:
                try:
                    shape_of(item.segmentation, item, record.photo)
                except UnusableError as error:
                    if not (self._keep_boxes and item.box) or isinstance(error, AstrayError):
                        self._sizes[number] = None
                        self.skipped[self.name(number)] = f"one of its objects has no usable mask ({error})"
                        break
        return super()._size(number)

    def _frame(self, number: int) -> tuple[int, ...]:
        record = self._record(number)
        return *self._canvas, record.photo.width, record.photo.height, record.shown_upright

    def _read(self, number: int, path: Path) -> Host:
        record = self._record(number)
        photo = record.photo
        rgba = read_annotated(path, photo.width, photo.height, shown_upright=record.shown_upright)
        cover = self._cover(photo.width, photo.height)
        if np.prod(cover) > MAX_OVERHANG * np.prod(self._canvas_on(cover)):
            raise UnusableError("too long and narrow for the canvas")
        return rgba

    def framed(self, image: Host) -> Host:
        return image

    def _canvas_on(self, cover: tuple[int, int]) -> tuple[int, int]:
        """The size of a scene whose photo is scaled to `cover`."""
        return self._canvas

    def view(self, crop: tuple[int, ...]) -> HostView:
        """What a CROP shows. Planning, checking and labelling each ask, so the latest are kept."""
        if crop not in self._views:
            if len(self._views) >= VIEWS_KEPT:
                del self._views[next(iter(self._views))]
            record = self._record(crop[0])
            canvas = self._canvas_on((crop[1], crop[2]))
            view = view_of(record.photo, record.objects, crop, canvas, self._keep_boxes)
            self._views[crop] = view._replace(unchecked=record.unchecked)
        return self._views[crop]


def _fault(entry: LabelledPhoto, listed: set[int], keep_boxes: bool) -> Skipped | None:
    """Why one of the photo's objects would go unlabelled."""
    if not all(item.category_id in listed for item in entry.objects):
        return Skipped(entry.photo.name, "it has an object of an unlisted category")
    if any(item.shape == "nothing" if keep_boxes else item.shape != "mask" for item in entry.objects):
        return Skipped(entry.photo.name, "it has an object with no mask")
    return None


def _ignored(entry: LabelledPhoto, keep_ignored: bool) -> Skipped | None:
    """A sample has no place for such a region."""
    if entry.ignored and not keep_ignored:
        return Skipped(entry.photo.name, "it has a region to ignore, which would become background")
    return None


def _left_out(source: Path, dataset: LabelledDataset, usable: list[LabelledPhoto], keep_ignored: bool) -> list[str]:
    marks = Counter(mark.reason for entry in usable for mark in entry.left_out)
    if not keep_ignored:
        marks.update("the mark `difficult`" for entry in usable for item in entry.objects if item.difficult)
    causes = [f"{count:,} × {reason}" for reason, count in marks.most_common()]
    if dataset.strays:
        causes.append(f"{counted(len(dataset.strays), 'annotation')} whose image is not listed")
    return [f"Left out of {source.name}: {'; '.join(causes)}."] if causes else []

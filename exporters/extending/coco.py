"""COCO: new entries go at the ends of the training file's lists. Every byte that it had stays."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import msgspec

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.sources.coco_file import SplitFields
from segmill.engine.sources.labelled import LabelledPhoto
from segmill.exporters.exporting.format import Context, Documents, Scene
from segmill.exporters.exporting.given import has_mask
from segmill.exporters.exporting.spool import Records, Spool, encode
from segmill.exporters.extending.extension import Extension
from segmill.exporters.extending.target import Target
from segmill.exporters.formats import coco
from segmill.kernels.records import MAX_OBJECTS

_BOM = b"\xef\xbb\xbf"
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity')
_LAST_PART = re.compile(r"[^/\\]*$")


class _Entry(SplitFields, gc=False):
    id: int | str | None = None
    image_id: int | str | None = None
    file_name: str | None = None


class _File(msgspec.Struct):
    images: list[_Entry]
    annotations: list[_Entry]
    categories: list[_Entry]


class Coco(Extension):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        dataset = target.dataset
        path = target.root / self.labels
        if dataset.panoptic_folder:
            raise SegmillError(f"{path} is panoptic, which augment can't write. Use `import`, `compose` and `export`.")
        if target.example.photo.neg_category_ids is not None:
            raise SegmillError(f"{path} is LVIS, which augment can't write. Use `import`, `compose` and `export`.")
        content = msgspec.json.decode(_as_json(path.read_bytes()), type=_File, strict=False)
        example = next(entry for entry in content.images if entry.id == target.example.photo.id)
        self._folder = _LAST_PART.sub("", example.file_name or "").replace(f"{target.root}/", f"{target.dest}/", 1)
        self._split = example.split_fields() if example.stated_split() else {}
        self._ids_are_text = type(example.id) is str
        # An annotation may still have the id of an image that was removed.
        meant = {one.image_id for one in content.annotations}
        listed = chain((one.id for one in content.images), (entry.photo.id for entry in dataset.photos))
        self._first_image = max(_next_id(listed), _next_id(meant))
        self._first_annotation = _next_id(one.id for one in content.annotations)
        self._ids_an_image = MAX_OBJECTS + max(len(entry.objects) for entry in dataset.training)
        self._listed = {str(entry.id): entry.id for entry in content.categories}  # a file may write them as text

    @cached_property
    def context(self) -> Context:
        """Masks are polygons or runs, as most of the file's are."""
        objects = (item for entry in self.target.dataset.training for item in entry.objects)
        as_runs = [b"counts" in item.segmentation for item in objects if item.segmentation and not item.crowd]
        return Context(self.target.dataset.categories, "rle" if 2 * sum(as_runs) > len(as_runs) else "polygon", 0, 0)

    def write(self, scene: Scene, host: LabelledPhoto | None, spool: Spool) -> None:
        number = self._first_image + scene.id
        image_id = str(number) if self._ids_are_text else number
        image = coco.image_record(scene) | {"id": image_id, "file_name": printable(self._folder) + scene.file_name}
        first = self._first_annotation + scene.id * self._ids_an_image
        annotations = []
        for annotation_id, item in enumerate(scene.sample.objects, first):
            mask = coco.segmentation(item, self.context) if has_mask(item) else []
            record = coco.annotation_record(item, annotation_id, image_id, mask)
            record["category_id"] = self._listed.get(str(item.category_id), item.category_id)
            annotations.append(record)
        spool.extend("images", [image | self._split])
        spool.extend("annotations", annotations)

    def documents(self, records: Records) -> Documents:
        # Only another split's file may list a class.
        used = (one for one in self.context.categories if records.tally.instances[one.id])
        lacking = [b"," + encode(coco.category_record(one)) for one in used if str(one.id) not in self._listed]
        more = {name: records.stream(name) for name in ("images", "annotations")} | {"categories": iter(lacking)}
        extended = _with_more((self.target.root / self.labels).read_bytes(), more)
        return super().documents(records) | {self.labels: extended}


def _as_json(text: bytes) -> bytes:
    """Of the same length, with blanks for a byte order mark, and 0 for the NaN and Infinity that Python writes."""
    if text.startswith(_BOM):
        text = b" " * len(_BOM) + text[len(_BOM) :]
    if b"NaN" in text or b"Infinity" in text:
        text = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"0".ljust(len(found[0])), text)
    return text


def _next_id(taken: Iterable[int | str | None]) -> int:
    """An entry with no id may go by its place."""
    ids = list(map(str, taken))
    return 1 + max([len(ids), *(int(own) for own in ids if own.isdecimal())])


def _with_more(original: bytes, more: dict[str, Iterator[bytes]]) -> Iterator[bytes]:
    """`more` has, for some of the file's lists, further entries that each begin with a comma."""
    text = _as_json(original)
    copied = 0
    end = 0
    for key, raw in msgspec.json.decode(text, type=dict[str, msgspec.Raw]).items():
        value = bytes(raw)
        start = text.index(value, end)
        end = start + len(value)
        if key in more:
            entries = value[:-1].rstrip()
            yield original[copied : start + len(entries)]
            copied = start + len(entries)
            first = next(more[key], b"")
            yield first[1:] if entries == b"[" else first
            yield from more[key]
    yield original[copied:]

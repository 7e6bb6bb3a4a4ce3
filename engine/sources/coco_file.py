"""A COCO, LVIS or panoptic annotation file. Masks stay as unparsed JSON until a worker needs them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from segmill.engine.categories import Category, as_categories, has_placeholder
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import parse_json, read_text
from segmill.engine.sources.checks.numbering import counted_from, skips_first
from segmill.engine.sources.finding.matching import Match, match_files
from segmill.engine.sources.finding.split_tables import split_in
from segmill.engine.sources.finding.splits import Split, says_unfinished, split_of_folder, strictest
from segmill.engine.wording import counted

IGNORE = "__ignore__"
NO_CLASS = ("_background_", "__background__", IGNORE)  # labelme's and torchvision's names

_NULL = msgspec.Raw(b"null")
_EMPTY = (b"null", b"[]", b"{}", b'""')
_ANNOTATIONS = re.compile(r'"annotations"\s*:\s*\[')
_STRING_OR_NOT_FINITE = re.compile(r'("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity')
_PLAIN_RUNS = re.compile(rb'"counts"\s*:\s*\[')
_SAID_TO_BE_A_CROWD = re.compile(rb'"is_?crowd"\s*:\s*"?(true|1)', re.IGNORECASE)


class Annotation(msgspec.Struct, gc=False):
    """An instance, a panoptic image's segments, or one of those segments."""

    id: int | str | None = None
    image_id: int | str | None = None
    category_id: int | None = None
    iscrowd: bool | float | None = None
    bbox: msgspec.Raw = _NULL
    segmentation: msgspec.Raw = _NULL
    file_name: str = ""
    segments_info: "list[Annotation] | None" = None
    attributes: msgspec.Raw = _NULL  # CVAT's
    ignore: Any = None  # which detectors' loaders take as they take a crowd
    deleted: Any = None
    area: Any = None
    score: Any = None
    confidence: Any = None
    category_name: Any = None


class Photo(msgspec.Struct, gc=False):
    id: int | str
    width: int  # 0 where it is not known
    height: int
    file_name: str | None = None
    coco_url: str | None = None
    neg_category_ids: tuple[int, ...] | None = None  # only LVIS has these
    not_exhaustive_category_ids: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.file_name or (self.coco_url or "").rpartition("/")[2] or f"image {self.id}"


class SplitFields(msgspec.Struct, gc=False, kw_only=True):
    """In which a COCO image may state its split."""

    split: Any = None
    subset: Any = None
    set: Any = None
    partition: Any = None
    usage: Any = None
    is_train: Any = None
    is_val: Any = None
    tags: Any = None

    def split_fields(self) -> dict[str, Any]:
        """With only those tags that name a split."""
        tags = [tag for tag in self.tags if split_of_folder(str(tag))] if isinstance(self.tags, list) else []
        fields = {name: getattr(self, name) for name in SplitFields.__struct_fields__} | {"tags": tags or None}
        return {name: value for name, value in fields.items() if value is not None}

    def stated_split(self) -> Split | None:
        fields = self.split_fields()
        said = (split_in(name, str(value)) for name, value in fields.items())
        return strictest([*said, *map(split_of_folder, fields.get("tags", ()))])


class _Image(SplitFields, gc=False):
    """A `Photo` as files give it. Label Studio's may have no size."""

    id: int | str
    width: int | None = None
    height: int | None = None
    file_name: str | None = None
    coco_url: str | None = None
    neg_category_ids: tuple[int, ...] | None = None
    not_exhaustive_category_ids: tuple[int, ...] = ()
    status: Any = None

    @property
    def unfinished(self) -> bool:
        """LVIS says so of some categories in most photos, and has its own way to be right about the rest."""
        partly = self.not_exhaustive_category_ids and self.neg_category_ids is None
        return bool(partly or (isinstance(self.status, str) and says_unfinished(self.status)))

    def photo(self) -> Photo:
        return Photo(
            id=self.id,
            width=self.width or 0,
            height=self.height or 0,
            file_name=self.file_name,
            coco_url=self.coco_url,
            neg_category_ids=self.neg_category_ids,
            not_exhaustive_category_ids=self.not_exhaustive_category_ids,
        )


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[Annotation]
    categories: list[dict[str, Any]]


class _Images(msgspec.Struct):
    images: list[_Image]


class _Unparsed(msgspec.Struct):
    annotations: list[msgspec.Raw]


@dataclass(frozen=True)
class CocoFile:
    categories: list[Category]
    stuff: frozenset[int]  # ids of categories that aren't things. A background's is here, and not among the categories
    ignored: frozenset[int]  # those among them that are called `__ignore__`
    photos: list[tuple[Photo, list[Annotation]]]
    orphans: list[Annotation]  # whose image is not in the file
    splits: dict[int | str, Split]  # by id, of the images that state theirs
    unfinished: frozenset[int | str] = frozenset()  # the images that say so of their labels

    @property
    def panoptic(self) -> bool:
        return any(found[0].segments_info is not None for _, found in self.photos if found)

    def find_photos(self, folder: Path) -> list[Match]:
        """Each photo's file. LVIS's `file_name` may be absent or stale, so `coco_url` counts too."""
        paths = [(photo.file_name or "", photo.coco_url or "") for photo, _ in self.photos]
        return match_files(folder, paths, "the photo")


def read_coco(path: Path) -> CocoFile:
    content: _File = _parse(path, _File)
    by_image: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in content.annotations:
        if annotation.iscrowd and _is_brushed(annotation):
            annotation.iscrowd = False
        if annotation.ignore in (1, "1"):
            annotation.iscrowd = True
        by_image[str(annotation.image_id)].append(annotation)
    photos: dict[str, Photo] = {}
    for photo in map(_Image.photo, content.images):
        if (other := photos.setdefault(str(photo.id), photo)) != photo:
            raise SegmillError(f"{path} gives the image id {photo.id} to both {other.name} and {photo.name}.")
    _require_same_image_ids(path, by_image, photos)
    _refuse_bad_merge(path, content, by_image)
    categories = as_categories(content.categories, path)
    _require_same_names(path, content, categories)
    used = _used_ids(content)
    if (first := counted_from(used, [category.id for category in categories])) is not None:
        unlisted = min(used - {category.id for category in categories})
        raise SegmillError(
            f"{path} uses the category id {unlisted}, which it doesn't list. Its annotations seem to count the "
            f"categories from {first}, whatever their ids, so any may name the wrong one. Make the ids agree."
        )
    if has_placeholder(categories) and skips_first(used, [category.id for category in categories]):
        raise SegmillError(
            f"In {path}, annotations have the category 0, which seems to be no class, and none has the last, so each "
            "may name its neighbour. Make the ids agree."
        )
    if has_placeholder(categories) and 0 not in used:
        categories = [category for category in categories if category.id != 0]
    stuff = frozenset(int(entry["id"]) for entry in content.categories if entry.get("isthing") in (0, "0"))
    backgrounds = {category.id for category in categories if category.name in NO_CLASS}
    ignored = frozenset(category.id for category in categories if category.name == IGNORE)
    categories = [category for category in categories if category.id not in backgrounds]
    stuff |= backgrounds
    paired = [(photo, by_image.pop(key, [])) for key, photo in photos.items()]
    orphans = [annotation for rest in by_image.values() for annotation in rest]
    stated = ((image.id, image.stated_split()) for image in content.images)
    splits = {image_id: split for image_id, split in stated if split}
    unfinished = frozenset(image.id for image in content.images if image.unfinished)
    return CocoFile(categories, stuff, ignored, paired, orphans, splits, unfinished)


def read_images(path: Path) -> CocoFile:
    """With no annotation or category."""
    content: _Images = _parse(path, _Images)
    return CocoFile([], frozenset(), frozenset(), [(image.photo(), []) for image in content.images], [], {})


def _require_same_image_ids(path: Path, used: Collection[str], listed: Collection[str]) -> None:
    if not all(number.isdecimal() for number in (*used, *listed)):
        return
    first = counted_from(set(map(int, used)), set(map(int, listed)))
    if first is not None:
        raise SegmillError(
            f"{path} uses image ids that it doesn't list. Its annotations seem to count the images from {first}, "
            "whatever their ids, so any may lie on the wrong photo. Make the ids agree."
        )


def _refuse_bad_merge(path: Path, content: _File, labelled: Container[str]) -> None:
    """Where two files were joined and only the images got new ids, the annotations start over on the first photo."""
    first, *rest = content.annotations or [Annotation()]
    if first.id is None or any(str(image.id) in labelled for image in content.images[-2:]):
        return
    for before, one in zip(content.annotations, rest, strict=False):
        if (one.id, one.image_id) == (first.id, first.image_id) and before.image_id != one.image_id:
            raise SegmillError(
                f"In {path}, the annotations start over at the first photo and the last photos have none, as when "
                "files are joined and only the images are numbered anew. Give each annotation its own photo's id."
            )


def _require_same_names(path: Path, content: _File, categories: list[Category]) -> None:
    names = {category.id: category.name for category in categories}
    named = {(one.category_id, one.category_name) for one in content.annotations if isinstance(one.category_name, str)}
    for number, name in sorted(named, key=str):
        if number in names and name != names[number] and name in names.values():
            raise SegmillError(f"In {path}, a {name!r} has the id of {names[number]!r}. Make the ids and names agree.")


def _parse(path: Path, shape: Any) -> Any:
    """Python's `json` writes NaN and Infinity, which JSON lacks. As nulls, they spoil only what they are part of."""
    text = read_text(path)
    if "NaN" in text or "Infinity" in text:
        text = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or "null", text)
    content = parse_json(text, path, shape, "a COCO, LVIS or panoptic annotation file")
    if len(_ANNOTATIONS.findall(text)) > 1 and _top_keys(text).count("annotations") > 1:
        raise SegmillError(f"{path} has two lists of annotations, and JSON keeps only the last. Join them.")
    return content


def _top_keys(text: str) -> list[str]:
    keys: list[str] = json.loads(text, object_pairs_hook=lambda pairs: [key for key, _ in pairs])
    return keys


def _is_brushed(annotation: Annotation) -> bool:
    """CVAT marks every mask that it stores as runs as a crowd. COCO's own crowds have no `attributes`."""
    attributes = bytes(annotation.attributes)
    if not attributes.startswith(b"{") or _SAID_TO_BE_A_CROWD.search(attributes):
        return False
    return bool(_PLAIN_RUNS.search(bytes(annotation.segmentation)))


def _used_ids(content: _File) -> set[int]:
    ids = (one.category_id for entry in content.annotations for one in entry.segments_info or [entry])
    return {number for number in ids if number is not None}


def fields_left_out(path: Path, photos: Collection[Photo]) -> list[str]:
    """A line that counts and names what these photos' annotations hold besides what segmill reads, if anything."""
    image_ids = {str(photo.id) for photo in photos}
    read = set(Annotation.__struct_fields__) - {
        "attributes",
        "score",
        "confidence",
        "category_name",
    }  # areas are measured anew
    fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    annotation_of = msgspec.json.Decoder(Annotation, strict=False).decode
    counts = Counter[str]()
    for raw in _parse(path, _Unparsed).annotations:
        fields = fields_of(raw)
        names = [name for name in fields.keys() - read if bytes(fields[name]) not in _EMPTY]
        if names and str(annotation_of(raw).image_id) in image_ids:
            counts.update(names)
    return fields_note(path.name, counts)


def fields_note(source: str, counts: Counter[str]) -> list[str]:
    listed = ", ".join(f"{name} ({counted(count, 'annotation')})" for name, count in sorted(counts.items()))
    return [f"Fields of {source} that are left out: {listed}."] if counts else []

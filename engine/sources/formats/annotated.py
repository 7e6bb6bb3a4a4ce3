"""Cut-outs from the training photos of a labelled dataset."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash
from msgspec import structs

from segmill.engine.bank.format import HASH_START
from segmill.engine.bank.prepare import Cutout, photo_family
from segmill.engine.categories import spelling
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.images import UnusableError, read_annotated
from segmill.engine.io.likeness import Likeness, file_thumbnail
from segmill.engine.sources.checks.box_outlines import drop_box_outlines, drop_boxes_among_outlines, note_rectangles
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.cutting.boxes import SAM, Segmenter, guessed_masks, load_sam
from segmill.engine.sources.cutting.patches import Patch, patch_of, surroundings
from segmill.engine.sources.dataset import Beside, is_dataset, open_dataset
from segmill.engine.sources.drafts import TO_IGNORE
from segmill.engine.sources.finding.listing import is_archive
from segmill.engine.sources.finding.matching import Match
from segmill.engine.sources.finding.zips import is_zip
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import (
    box_mask,
    inside,
    read_segmentation,
    require_in_box,
    require_untangled,
    require_whole,
    with_holes,
)
from segmill.engine.sources.reader import Options, Reader
from segmill.engine.sources.source import Item, Skipped, Source
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

_TO_IGNORE = re.compile(r"don'?t ?care|ignored?( (regions?|areas?))?")  # KITTI's and VisDrone's classes
_NO_MASK = {"box": "only a box, no mask", "oriented box": "only an oriented box, no mask", "nothing": "no mask"}


class Instance(NamedTuple):
    item: LabelledObject
    category: int  # a position in the bank's list


class Outline(NamedTuple):
    instance: Instance
    patch: Patch
    exact: bool  # False for a crowd, and for the box of an object with no usable mask


class File(NamedTuple):
    folder: Path
    match: Match
    digest: bytes

    @property
    def path(self) -> Path:
        return self.folder / self.match.name


@dataclass(frozen=True)
class AnnotatedPhoto:
    name: str
    photo: Photo
    file: File
    shown_upright: bool
    instances: list[Instance]
    left_out: list[Skipped]
    checked: tuple[int, ...] | None
    panoptic_png: File | None
    model: Segmenter | None
    ignored: list[LabelledObject]

    def identity(self) -> str:
        files = [(file.match.fault, file.digest) for file in (self.file, self.panoptic_png) if file]
        model = self.model and self.model.fingerprint
        made_from = self.photo, files, self.instances, self.left_out, self.checked, model, self.ignored
        return xxhash.xxh3_64_hexdigest(repr(made_from).encode())

    def read(self) -> Iterator[Cutout | Skipped]:
        width = self.photo.width
        height = self.photo.height
        yield from self.left_out
        if all(instance.item.crowd for instance in self.instances):
            return
        pixels = read_annotated(self.file.path, width, height, shown_upright=self.shown_upright)
        ids = self._panoptic_ids(self.panoptic_png) if self.panoptic_png else None
        found = [self._try(instance.item, ids) for instance in self.instances]
        if self.model:
            self._guess(self.model, pixels, found)
        outlines = []
        for instance, patch in zip(self.instances, found, strict=True):
            item = instance.item
            if isinstance(patch, Patch):
                outlines.append(Outline(instance, patch, not item.crowd))
                continue
            if not item.crowd:
                yield Skipped(f"{self.name}#{item.id}", patch)
            if ids is None:  # a panoptic pixel has one owner
                outlines.append(Outline(instance, patch_of(box_mask(item.box, width, height)), False))
        likeness = Likeness(self.file.digest, file_thumbnail(self.file.path))
        ignored = list(map(self._region, self.ignored))
        for outline in outlines:
            if outline.exact and any(outline.patch.shows(region, exact=True) for region in ignored):
                yield Skipped(f"{self.name}#{outline.instance.item.id}", "it encloses a region to ignore")
            elif outline.exact and photo_family(self.name) != self.name and outline.patch.is_blacked_out(pixels):
                yield Skipped(f"{self.name}#{outline.instance.item.id}", "under a black box of Roboflow's Cutout")
            elif outline.exact:
                yield self._cut(pixels, likeness, outline, [other for other in outlines if other is not outline])

    def _guess(self, model: Segmenter, pixels: Host, found: list[Patch | str]) -> None:
        """Put the model's masks in the places of the objects that have only a box."""
        boxed = {at: item for at, (item, _) in enumerate(self.instances) if _only_boxed(item)}
        if boxed:
            known = [patch for patch in found if isinstance(patch, Patch)]
            masks = guessed_masks(model, pixels[..., :3], list(boxed.values()), known)
            for at, patch in zip(boxed, masks, strict=True):
                found[at] = patch or "the model's mask for its box is doubtful"

    def _region(self, item: LabelledObject) -> Patch:
        """Its mask or, failing that, its box."""
        patch = self._try(item, None)
        return patch if isinstance(patch, Patch) else patch_of(box_mask(item.box, self.photo.width, self.photo.height))

    def _try(self, item: LabelledObject, ids: Host | None) -> Patch | str:
        """Its mask, or why it has none."""
        try:
            return self._patch(item, ids)
        except UnusableError as error:
            return str(error)

    def _patch(self, item: LabelledObject, ids: Host | None) -> Patch:
        size = self.photo.width, self.photo.height
        if ids is not None:
            mask = (ids == (int(item.id) if item.id.isdecimal() else -1)).view(np.uint8)
        elif item.shape == "mask":
            shape = read_segmentation(item.segmentation, *size)
            require_untangled(shape)
            mask = with_holes(shape, *size)
        else:
            raise UnusableError(_NO_MASK[item.shape])
        patch = patch_of(mask)
        if not patch.mask.size:
            raise UnusableError("an empty mask")
        bounds = patch.left, patch.top, *patch.mask.shape[::-1]
        require_in_box(bounds, item.box, lambda: mask)
        require_whole(bounds, inside(item.box, *size))
        return patch

    def _cut(self, pixels: Host, likeness: Likeness, outline: Outline, others: list[Outline]) -> Cutout:
        (item, category), patch, _ = outline
        rgba = pixels[patch.top : patch.bottom, patch.left : patch.right].copy()
        rgba[..., 3] *= patch.mask
        shows = {other.instance.category for other in others if patch.shows(other.patch, exact=other.exact)}
        neighbours = [other.patch for other in others if other.exact]
        provenance = {"image_id": str(self.photo.id), "annotation_id": item.id} | likeness.provenance
        if self.model and _only_boxed(item):
            provenance["matte"] = self.model.name
        provenance |= surroundings(patch, neighbours, self.photo.width, self.photo.height)
        return Cutout(
            key=f"{self.name}#{item.id}",
            category=category,
            rgba=rgba,
            family=photo_family(self.name),
            shows=tuple(sorted(shows)),
            provenance=provenance,
            checked=self.checked,
            annotated=True,
        )

    def _panoptic_ids(self, png: File) -> Host:
        try:
            if png.match.fault:
                raise UnusableError(png.match.fault)
            colours = read_annotated(png.path, self.photo.width, self.photo.height, managed=False)
        except UnusableError as error:
            raise UnusableError(f"its panoptic PNG: {error}") from None
        return np.asarray(np.ascontiguousarray(colours).view("<u4")[..., 0] & 0xFFFFFF)


def _only_boxed(item: LabelledObject) -> bool:
    return bool(item.box) and not (item.segmentation or item.crowd)


def annotated_source(dataset: LabelledDataset, model: Segmenter | None = None) -> Source:
    things = [category for category in dataset.categories if category.id not in dataset.stuff]
    positions = {category.id: i for i, category in enumerate(things)}
    ignored = {category.id for category in things if _TO_IGNORE.fullmatch(spelling(category.name))}
    photos = dataset.training
    files = _files(dataset.folder, [Match(entry.file) for entry in photos])
    pngs = _files(dataset.panoptic_folder or dataset.root, [entry.panoptic_png or Match("") for entry in photos])

    def items() -> Iterator[Item]:
        for entry, file, png in zip(photos, files, pngs, strict=True):
            if entry.fault:
                yield entry.fault
                continue
            instances, left_out = _instances(entry, positions, dataset.stuff, ignored)
            yield AnnotatedPhoto(
                name=entry.photo.name,
                photo=entry.photo,
                file=file,
                shown_upright=entry.shown_upright,
                instances=instances,
                left_out=left_out,
                checked=_checked(entry, positions),
                panoptic_png=png if entry.panoptic_png else None,
                model=model,
                ignored=entry.ignored + [item for item in entry.objects if item.category_id in ignored],
            )
        yield from dataset.strays

    total = len(photos) + len(dataset.strays)
    models = (model.name,) if model else ()
    unseen = digests(dataset.folder, [entry.file for entry in dataset.photos if entry.split != "train" and entry.file])
    held_out = b"".join(digest[:HASH_START] for digest in unseen)
    return Source(things, dataset.given_ids, items, total, tuple(dataset.notes), models, held_out)


def _instances(
    entry: LabelledPhoto, positions: Mapping[int, int], stuff: frozenset[int], ignored: Container[int | None]
) -> tuple[list[Instance], list[Skipped]]:
    """The things, with crowds since other masks may show them, and all that won't be cut out."""
    uses = Counter(item.id for item in entry.objects)
    instances = []
    left_out = list(entry.left_out)
    for place, item in enumerate(entry.objects):
        key = f"{entry.photo.name}#{item.id or place}"
        if item.category_id in ignored:
            left_out.append(Skipped(key, TO_IGNORE))
            item = structs.replace(item, crowd=True)
        elif item.crowd:
            left_out.append(Skipped(key, "a crowd"))
        if item.category_id is None or item.category_id not in positions:
            reason = "stuff, not a thing" if item.category_id in stuff else "an unlisted category"
        elif entry.panoptic_png and (not item.id or uses[item.id] > 1):
            reason = "a panoptic segment with no id of its own"
        else:
            instances.append(Instance(item, positions[item.category_id]))
            continue
        if not item.crowd:
            left_out.append(Skipped(key, reason))
    return instances, left_out


def _files(folder: Path, matches: Sequence[Match]) -> list[File]:
    names = [match.name for match in matches if match.name]
    hashes = dict(zip(names, digests(folder, names), strict=True))
    return [File(folder, match, hashes.get(match.name, b"")) for match in matches]


def _checked(entry: LabelledPhoto, positions: Mapping[int, int]) -> tuple[int, ...] | None:
    """A photo vouches only for its own file's categories: in LVIS, those that it denies or labels in full."""
    photo = entry.photo
    if photo.neg_category_ids is None:
        if not entry.unchecked:
            return None
        return tuple(position for number, position in positions.items() if number not in entry.unchecked)
    known = {*photo.neg_category_ids, *(item.category_id for item in entry.objects)}
    known -= set(photo.not_exhaustive_category_ids)
    return tuple(position for number, position in positions.items() if number in known)


def _open(path: Path, options: Options) -> Source:
    dataset = open_dataset(path, Beside(options.images, options.masks))
    # Polygons that only repeat their boxes are a host's own labels, and stay. They are no masks to cut by.
    dataset = replace(dataset, photos=[structs.replace(entry, objects=list(entry.objects)) for entry in dataset.photos])
    dataset.notes.extend(drop_box_outlines(path, dataset.photos) + drop_boxes_among_outlines(dataset.training))
    dataset.notes.extend(note_rectangles(dataset.training))
    masks = dataset.panoptic_folder
    if masks and not masks.is_dir():
        raise SegmillError(f"{path} is panoptic, and there is no folder {masks}. Give its PNGs as `masks`.")
    objects = [item for entry in dataset.training if not entry.fault for item in entry.objects]
    boxes = 0 if masks else sum(map(_only_boxed, objects))
    # A few masks that a file lacks are not worth a model, unless the user names one.
    if not boxes or (not options.sam and boxes < sum(item.shape == "mask" for item in objects)):
        dataset.notes.extend(["`sam` has no effect: no object has only a box."] if options.sam else [])
        return annotated_source(dataset)
    found = f"{path} has {counted(boxes, 'box', 'boxes')} with no mask"
    try:
        model = load_sam(options.sam or SAM, options.device)
    except SegmillError as error:
        raise SegmillError(f"{found}, which SAM makes. {error}") from error
    dataset.notes.append(f"{found}. {model.name} makes theirs, and doubtful ones are left out.")
    return annotated_source(dataset, model)


def _recognises(path: Path) -> bool:
    return is_dataset(path) if path.is_dir() or is_zip(path) else not is_archive(path)


READER = Reader(name="a labelled dataset", recognises=_recognises, open=_open, options=("images", "masks", "sam"))

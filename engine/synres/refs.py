"""SynRES's targets: the objects of real photos that refs, or plain annotations, point at."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import xxhash

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError
from segmill.engine.sources.coco_file import Annotation, CocoFile, Photo, read_coco
from segmill.engine.sources.finding.photo_folders import photo_folder
from segmill.engine.sources.masks import rasterise, read_segmentation
from segmill.engine.sources.source import Skipped
from segmill.engine.synres.refs_file import Ref, read_refs
from segmill.kernels.arrays import Host


@dataclass(frozen=True)
class RefTarget:
    name: str  # unique: "PHOTO#ANNOTATION", with "+ANNOTATION" for each further one and " (SPLIT)" if it has one
    photo: Photo
    path: Path
    annotations: tuple[Annotation, ...]  # one, or in gRefCOCO several
    others: tuple[Annotation, ...]  # the rest of the photo's, crowds included
    sentences: tuple[str, ...]  # none for a plain annotation
    split: str

    @property
    def key(self) -> str:
        """Unique, and safe as a folder's name: "IMAGE_ANNOTATION", with any "+ANNOTATION" and "_SPLIT"."""
        image, split, *own = (
            quote(str(part), safe="").replace("_", "%5F")
            for part in (self.photo.id, self.split, *(annotation.id for annotation in self.annotations))
        )
        key = f"{image}_{'+'.join(sorted(own))}"
        if split:
            key += f"_{split}"
        return key if len(key) < 250 else xxhash.xxh3_128_hexdigest(key.encode())

    def mask(self) -> Host:
        """[height,width] bool. Raises UnusableError if a mask is malformed or empty."""
        masks = [annotation_mask(annotation, self.photo) for annotation in self.annotations]
        if not all(mask.any() for mask in masks):
            raise UnusableError("an empty mask")
        return np.asarray(np.logical_or.reduce(masks))


@dataclass(frozen=True)
class RefTargets:
    categories: list[Category]
    targets: list[RefTarget]
    skipped: list[Skipped]
    folder: Path  # the photos lie below it

    @property
    def reasons(self) -> Counter[str]:
        return Counter(skipped.reason for skipped in self.skipped)


class _Wanted(NamedTuple):
    image_id: str
    annotation_ids: tuple[str, ...]
    split: str


def annotation_mask(annotation: Annotation, photo: Photo) -> Host:
    size = photo.width, photo.height
    return rasterise(read_segmentation(annotation.segmentation, *size), *size).astype(bool)


def read_targets(
    path: Path,
    images: Path | None = None,
    *,
    annotations: Path | None = None,
    splits: Collection[str] = (),
    training: bool = False,
) -> RefTargets:
    """The targets of a refs file, in its order, or every object of a COCO or LVIS file. No photo is opened.

    Refs point into `annotations`, by default the `instances.json` beside them. Those of the same objects and split are
    merged. `splits` chooses among them; by default all are taken, or with `training` the train split of refs that
    have splits, so that no benchmark's photos are trained on unasked.
    """
    refs = read_refs(path)
    if refs == []:
        raise SegmillError(f"{path} holds no refs.")
    annotations = path if refs is None else annotations or path.with_name("instances.json")
    if not annotations.is_file():
        raise SegmillError(f"The refs in {path} need their annotations, but there is no file {annotations}.")
    coco = read_coco(annotations)
    folder = photo_folder(annotations, images, "`images`")
    if coco.panoptic:
        raise SegmillError(f"{annotations} is panoptic. Give instance annotations.")
    if refs is None:
        found = [*(annotation for _, listed in coco.photos for annotation in listed), *coco.orphans]
        refs = [Ref(str(annotation.image_id), str(annotation.id)) for annotation in found]
    present = {ref.split or "" for ref in refs}
    splits = splits or (["train"] if training and any(present) else [])
    if unknown := sorted(set(splits) - present):
        raise SegmillError(f"{path} has no split {unknown[0]!r}. It has {', '.join(sorted(present - {''})) or 'none'}.")
    return _resolve(_merge(ref for ref in refs if not splits or (ref.split or "") in splits), coco, folder)


def _merge(refs: Iterable[Ref]) -> dict[_Wanted, list[str]]:
    sentences: dict[_Wanted, list[str]] = {}
    for ref in refs:
        sentences.setdefault(_Wanted(str(ref.image_id), ref.annotation_ids, ref.split or ""), []).extend(ref.texts)
    return sentences


def _resolve(wanted: dict[_Wanted, list[str]], coco: CocoFile, folder: Path) -> RefTargets:
    photos = {str(photo.id): (photo, listed) for photo, listed in coco.photos}
    matches = dict(zip(photos, coco.find_photos(folder), strict=True))
    categories = {category.id for category in coco.categories}
    result = RefTargets(coco.categories, [], [], folder)
    for (image_id, ids, split), sentences in wanted.items():
        photo, listed = photos.get(image_id, (None, []))
        image = photo.name if photo else f"image {image_id}"
        name = f"{image}#{'+'.join(ids)}"
        if split:
            name += f" ({split})"
        try:
            if not photo:
                raise UnusableError("the photo is not in the annotation file")
            own = _choose(ids, listed, categories)
            if fault := matches[image_id].fault:
                raise UnusableError(fault)
            others = tuple(a for a in listed if str(a.id) not in ids)
            texts = tuple(dict.fromkeys(sentences))
            target = RefTarget(
                name=name,
                photo=photo,
                path=folder / matches[image_id].name,
                annotations=own,
                others=others,
                sentences=texts,
                split=split,
            )
            result.targets.append(target)
        except UnusableError as error:
            result.skipped.append(Skipped(name, str(error)))
    return result


def _choose(ids: tuple[str, ...], listed: list[Annotation], categories: set[int]) -> tuple[Annotation, ...]:
    own = tuple(annotation for annotation in listed if str(annotation.id) in ids)
    faults = {
        "no target": not ids,
        "the annotation is missing": len({str(annotation.id) for annotation in own}) < len(ids),
        "several annotations have that id": len(own) > len(ids),
        "a crowd": any(annotation.iscrowd for annotation in own),
        "an unknown category": any(annotation.category_id not in categories for annotation in own),
    }
    if reason := next((reason for reason, found in faults.items() if found), None):
        raise UnusableError(reason)
    return own

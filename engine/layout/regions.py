"""Where objects may stand on a background: a PNG mask, or the shapes of a LabelMe file."""

import math
import posixpath
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import xxhash

from segmill.engine.backgrounds.base import Backgrounds
from segmill.engine.backgrounds.photos import Photos
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable, walk
from segmill.engine.io.images import UnusableError, read_header, read_ids, read_rgba
from segmill.engine.io.sharing import Shared
from segmill.engine.layout.placement import REGION_GRID
from segmill.engine.sources.coco_file import NO_CLASS
from segmill.engine.sources.datasets.labelme import read_draft
from segmill.engine.sources.masks import box_mask, polygons_json, rasterise, read_segmentation
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

SUFFIXES = (".png", ".json")
KEPT_SIDE = 256  # a region is kept as so many bits each way
SHAPE_SLACK = 0.03  # between the shapes of a photo and its region
MOSTLY = 192  # of 255: so much of a cell must be in the region


class Regions:
    """One file is for every background. In a folder, each file is for the photo that has its name."""

    def __init__(self, path: Path, backgrounds: Backgrounds | None) -> None:
        self._photos = backgrounds if isinstance(backgrounds, Photos) else None
        self._rows = dict[int, int]()  # by a background's number
        self._for_all = not path.is_dir()
        self.notes = list[str]()
        kept = [self._kept(_read(path))] if self._for_all else self._read_folder(path)
        self._bits = Shared(np.concatenate(kept))
        self.fingerprint = xxhash.xxh3_128_hexdigest(repr(self._rows).encode() + self._bits.array.tobytes())

    def _read_folder(self, folder: Path) -> list[Host]:
        photos = self._photos
        if not photos:
            raise SegmillError(f"layout.regions: {folder} is a folder, but there are no photos. Give one file.")
        files = defaultdict[str, list[str]](list)
        for name in walk(folder, SUFFIXES):
            files[posixpath.splitext(name)[0]].append(name)
        kept = list[Host]()
        for number, name in enumerate(photos.files):
            stem = posixpath.splitext(name)[0]
            found = files.get(stem) or files.get(name) or files.get(posixpath.basename(stem), [])
            found = [one for one in found if (folder / one).resolve() != (photos.folder / name).resolve()]
            if len(found) > 1:
                raise SegmillError(f"layout.regions: {printable(' and '.join(found))} are for one photo. Remove one.")
            if found:
                region = _read(folder / found[0])
                _require_shape(region, folder / found[0], photos.folder / name)
                self._rows[number] = len(kept)
                kept.append(self._kept(region))
        if not kept:
            example = printable(posixpath.splitext(posixpath.basename(photos.files[0]))[0])
            raise SegmillError(
                f"layout.regions: no file in {folder} is named after a photo, as {example}.png would be."
            )
        if free := len(photos.files) - len(kept):
            self.notes.append(f"With no file in layout.regions, objects stand anywhere on {counted(free, 'photo')}.")
        return kept

    def _kept(self, region: Host) -> Host:
        framed = self._photos.framed(region) if self._photos else region
        small = cv2.resize(framed * np.uint8(255), (KEPT_SIDE, KEPT_SIDE), interpolation=cv2.INTER_AREA)
        return np.packbits(small >= MOSTLY)

    def cells(self, crops: Host, width: int, height: int) -> Host:
        """[B,REGION_GRID * REGION_GRID] bool: where on the canvas a foot may be, for each CROP."""
        allowed = np.ones((len(crops), REGION_GRID, REGION_GRID), bool)
        centres = (np.arange(REGION_GRID) + 0.5) / REGION_GRID
        bits = self._bits.array.reshape(-1, KEPT_SIDE, KEPT_SIDE // 8)
        for b, (number, whole_width, whole_height, left, top) in enumerate(crops.tolist()):
            if not (self._for_all or number in self._rows):
                continue
            if not self._photos:
                whole_width, whole_height, left, top = width, height, 0, 0
            columns = ((left + centres * width) * KEPT_SIDE / whole_width).astype(np.int64)
            rows = ((top + centres * height) * KEPT_SIDE / whole_height).astype(np.int64)
            allowed[b] = np.unpackbits(bits[self._rows.get(number, 0), rows], 1)[:, columns]
        return allowed.reshape(len(crops), -1)


def _read(path: Path) -> Host:
    """[H,W] uint8: 1 in the region."""
    if not path.is_file():
        raise SegmillError(f"layout.regions: there is no file or folder {path}.")
    if path.suffix.lower() not in SUFFIXES:
        raise SegmillError(f"layout.regions: {path} is neither a .png mask nor a LabelMe .json file.")
    try:
        region = _read_mask(path) if path.suffix.lower() == ".png" else _read_shapes(path)
    except SegmillError as error:
        raise SegmillError(f"layout.regions: {path} can't be used: {error}") from None
    if not region.any():
        raise SegmillError(f"layout.regions: {path} allows no place. Paint the region white on black, or outline it.")
    return region


def _read_mask(path: Path) -> Host:
    values, palette = read_ids(path)
    painted = (values if palette is None else palette[values]) != 0
    return np.asarray(painted & (read_rgba(path, managed=False)[..., 3] > 0), np.uint8)


def _read_shapes(path: Path) -> Host:
    draft = read_draft(path)
    width, height = draft.size
    if not 0 < min(draft.size) <= max(draft.size) <= 1 << 14:
        raise UnusableError("its imageWidth or imageHeight is missing or too large")
    region = np.zeros((height, width), np.uint8)
    holes = np.zeros_like(region)
    for name, item in draft.objects:
        own = holes if name in NO_CLASS else region
        if outline := item.segmentation or (item.corners and polygons_json([list(item.corners)])):
            own |= rasterise(read_segmentation(outline, width, height), width, height)
        elif item.box:
            own |= box_mask(item.box, width, height)
    return np.asarray(region > holes, np.uint8)


def _require_shape(region: Host, path: Path, photo: Path) -> None:
    """A photo that can't be read is skipped when it is drawn."""
    with suppress(UnusableError):
        width, height, _ = read_header(photo)
        if abs(math.log(region.shape[1] * height / (region.shape[0] * width))) > SHAPE_SLACK:
            size = f"{region.shape[1]}x{region.shape[0]}"
            raise SegmillError(
                f"layout.regions: {path} is {size}, which is not the shape of its {width}x{height} photo."
            )

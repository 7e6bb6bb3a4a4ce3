"""PNG masks whose pixels are the numbers of objects or of classes."""

from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
from pycocotools import mask as coco

from segmill.engine.io.files import printable
from segmill.engine.io.images import UnusableError
from segmill.engine.sources.class_files import ClassFile
from segmill.engine.sources.labelled import Box, LabelledObject, LabelledPhoto
from segmill.engine.sources.masks import rle_json
from segmill.engine.sources.source import Skipped
from segmill.kernels.arrays import Host

VOID = (255, 0xE0E0C0)  # VOC's band around each object, as a number and as a colour
READERS = 4
SMOOTHED = "the mask was smoothed or compressed, so its values are no ids"
_GREY = 0x010101
_FEW_IDS = 8
_RIM = 2  # pixels
_BAND = 8  # pixels from an object, within which void only marks its edge
_SOLID = np.ones((3, 3), np.uint8)
_SECOND_CLASS = 0.1  # of an object's pixels
_FEW_RIMS = 16
_MOST_RIMS = 0.125  # of the steps between values. The masks of COCO and LVIS have under 0.1, and 0.3 once smoothed


class Region(NamedTuple):
    value: int
    segmentation: bytes
    box: Box

    def as_object(self, name: str, category_id: int | None) -> LabelledObject:
        return LabelledObject(name, category_id, self.segmentation, self.box)


def object_ids(pixels: Host, void: Iterable[int] = VOID) -> Host:
    """[H,W], with 0 where there is no object."""
    return np.where(_is_void(pixels, void), 0, pixels)


def _is_void(pixels: Host, void: Iterable[int]) -> Host:
    """In a mask whose numbers count up past it, 255 is an object like any other."""
    counted_past = (pixels == VOID[0] + 1).any() and (pixels == VOID[0] - 1).any()
    return np.isin(pixels, [] if counted_past else list(void))


def class_ids_of(pixels: Host, palette: Host | None, classes: ClassFile) -> Host:
    """[H,W] category ids, with 0 for the background. The mask may have the classes' colours or their numbers."""
    values = distinct(pixels)
    by_colour = {0: 0, VOID[1]: 0} | classes.colours
    by_number = dict.fromkeys((0, VOID[0], *classes.backgrounds), 0)
    by_number |= {category.id: category.id for category in classes.categories}
    as_colours = [values, values.astype(np.int64) * _GREY] if palette is None else [palette[values]]
    readings = [(by_colour, keys) for keys in as_colours if classes.colours]
    readings += [(by_number, values)] * classes.has_background
    for table, keys in readings:
        if all(key in table for key in keys.tolist()):
            if table is by_number:
                _require_numbers(pixels, palette, by_number)
            return np.array([table[key] for key in keys.tolist()], np.int32)[np.searchsorted(values, pixels)]
    raise UnusableError(f"the mask has a value or colour that {classes.path.name} lacks")


def _require_numbers(pixels: Host, palette: Host | None, numbers: Container[int]) -> None:
    """An optimiser moves a grey mask's values into a palette. No palette that is meant to be seen is so dark."""
    if _has_rims(pixels):
        raise UnusableError(SMOOTHED)
    if palette is None or (palette % _GREY).any():
        return
    greys = palette // _GREY
    dark = set(greys.tolist()) - {0, VOID[0]}
    values = distinct(pixels)
    if dark and all(grey in numbers for grey in dark) and (greys[values] != values).any():
        raise UnusableError("the mask's palette has other classes' numbers than its pixels (save it as grey)")


def _has_rims(ids: Host) -> bool:
    """Interpolation lines an edge with the values between those on its two sides."""
    rims = 0
    steps = 0
    for flat in (ids.ravel(), ids.T.ravel()):
        starts = np.flatnonzero(flat[1:] != flat[:-1]) + 1
        rises = flat[starts] > flat[starts - 1]
        rims += int(np.count_nonzero((rises[1:] == rises[:-1]) & (np.diff(starts) <= _RIM)))
        steps += len(starts)
    return rims > max(_FEW_RIMS, _MOST_RIMS * steps)


def distinct(pixels: Host) -> Host:
    """As `np.unique`, but it sorts only the pixels that differ from the one before."""
    flat = pixels.ravel()
    return np.unique(np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]]))


def regions(ids: Host) -> list[Region]:
    """Of each value but 0, in order. It takes one pass, however many there are."""
    height, width = ids.shape
    flat = ids.T.ravel()
    edges = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    owners = flat[edges[:-1]]
    order = np.argsort(owners, kind="stable")
    runs = np.stack([edges[:-1], edges[1:]], axis=1)[order]
    values, firsts = np.unique(owners[order], return_index=True)
    found = []
    for value, own in zip(values.tolist(), np.split(runs, firsts[1:]), strict=True):
        if value:
            counts = np.trim_zeros(np.diff(own.ravel(), prepend=0, append=flat.size), "b")
            rle = coco.frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)
            found.append(Region(value, rle_json(rle), tuple(coco.toBbox(rle).tolist())))
    return found


def object_regions(ids: Host) -> list[Region]:
    """Smoothing or JPEG makes up many values, which lie along edges and hardly ever twice in a row."""
    values = distinct(ids)
    if len(values) > _FEW_IDS:
        same = (ids[1:, 1:] == ids[:-1, 1:]) & (ids[1:, 1:] == ids[1:, :-1]) & (ids[1:, 1:] == ids[:-1, :-1])
        if 2 * len(distinct(ids[1:, 1:][same])) < len(values):
            raise UnusableError(SMOOTHED)
    if _has_rims(ids):
        raise UnusableError(SMOOTHED)
    return regions(ids)


def pieces(class_ids: Host) -> list[tuple[Region, int]]:
    """Each connected piece of each class, with its category's id."""
    found = []
    for category_id in distinct(class_ids).tolist():
        if category_id:
            _, numbered = cv2.connectedComponents((class_ids == category_id).view(np.uint8), connectivity=8)
            found += [(region, category_id) for region in regions(numbered)]
    return found


def note_voids(entry: LabelledPhoto, pixels: Host, values: Iterable[int] = VOID) -> None:
    """What is void may be an object, unless it is only a band round one. In a mask with no 0, it is the background."""
    void = _is_void(pixels, values)
    if not pixels.all() and (found := _apart(void, np.where(void, 0, pixels) != 0)):
        entry.ignored += [region.as_object(f"void {region.value}", None) for region in found]
        entry.left_out.append(Skipped(entry.photo.name, "a region of 255, which is void and no object"))


def note_unnumbered(entry: LabelledPhoto, ids: Host, class_ids: Host) -> None:
    """What has a class and is no object, such as grass, must not become background."""
    if ids.shape == class_ids.shape and (found := _apart((class_ids != 0) & (ids == 0), ids != 0)):
        entry.ignored += [region.as_object(f"unnumbered {region.value}", None) for region in found]
        entry.left_out.append(Skipped(entry.photo.name, "a region that has a class but no object's number"))


def _apart(marked: Host, objects: Host) -> list[Region]:
    """Each solid piece of what is marked, less the band round the objects."""
    if not marked.any():
        return []
    from_objects = cv2.distanceTransform((~objects).view(np.uint8), cv2.DIST_C, 3)
    solid = cv2.morphologyEx(marked.view(np.uint8), cv2.MORPH_OPEN, _SOLID)
    _, numbered = cv2.connectedComponents(np.where(from_objects > _BAND, solid, 0), connectivity=8)
    return regions(numbered)


def class_of(region: Region, ids: Host, class_ids: Host) -> int | None:
    """The category that has most of an object's pixels."""
    if ids.shape != class_ids.shape:
        raise UnusableError("the masks of objects and of classes differ in size")
    x, y, w, h = map(int, region.box)
    window = np.s_[y : y + h, x : x + w]
    values, counts = np.unique(class_ids[window][ids[window] == region.value], return_counts=True)
    if np.count_nonzero(counts[values > 0] >= _SECOND_CLASS * counts.sum()) > 1:
        raise UnusableError("one object's number lies in several classes (number the objects across all classes)")
    return int(values[counts.argmax()]) or None


def read_each(photos: Iterable[LabelledPhoto], read: Callable[[LabelledPhoto], None]) -> None:
    """Call `read` on each usable photo that has masks. One whose masks are bad gets a fault."""

    def guarded(entry: LabelledPhoto) -> None:
        try:
            read(entry)
        except UnusableError as error:
            entry.fault = Skipped(printable(" or ".join(entry.masks)), str(error))

    with ThreadPoolExecutor(READERS) as readers:
        list(readers.map(guarded, [entry for entry in photos if entry.masks and not entry.fault]))

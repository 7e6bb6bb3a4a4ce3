"""Photos with PNG masks: `images/` beside `masks/`, CVAT's and labelme's segmentation folders, or Roboflow's."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.images import SUFFIXES, UnusableError, read_ids
from segmill.engine.sources import id_masks
from segmill.engine.sources.checks.mask_checks import (
    refuse_trimaps,
    require_one_object_each,
    require_one_palette,
    require_zero_background,
    surrounding,
)
from segmill.engine.sources.class_files import (
    CLASS_FILES,
    ClassFile,
    find_class_file,
    is_background,
    require_list_for_all,
)
from segmill.engine.sources.dataset import DatasetFormat
from segmill.engine.sources.datasets import voc
from segmill.engine.sources.finding.pairing import TIED, Pairs, bare, pair, shorter
from segmill.engine.sources.finding.split_lists import apply_lists
from segmill.engine.sources.finding.splits import split_of_folder, split_of_path
from segmill.engine.sources.finding.tree import Tree, sample
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto, photo_entry
from segmill.engine.sources.source import Skipped
from segmill.kernels.arrays import Host

STRAY_PIXELS = 40  # of a value, beside another that has twenty times as many
SPECK = 3  # pixels a side: a slip of the brush, beside an object ten times as long
FEW_SPECKS = 3

OBJECT_FOLDER = re.compile(r"(^|(?<=/))(segmentationobject|instances|instance_masks)/", re.IGNORECASE)
_MASK_FOLDER = re.compile(
    r"(^|(?<=/))(segmentationclass(png)?|(ped)?masks?|labels|annotations|ann_dir)/|[_-]masks(?=/)", re.IGNORECASE
)
_MASK_SUFFIX = re.compile(r"[_-]mask([_-]?\d+)?(?=\.png$)", re.IGNORECASE)
_COLOUR_TYPE = slice(25, 26)  # in a PNG's header
_WITH_ALPHA = b"\x04", b"\x06"


def _key(name: str) -> str:
    return bare(_MASK_SUFFIX.sub("", _MASK_FOLDER.sub("", OBJECT_FOLDER.sub("", name))))


def _key_in_any_split(name: str) -> str:
    """`masks/train/a.png` may be of `images/a.jpg`."""
    *folders, stem = _key(name).split("/")
    return "/".join([*(folder for folder in folders if not split_of_folder(folder)), stem])


def _pairs(tree: Tree) -> list[tuple[list[str], Pairs]]:
    """The masks of objects, and then the others, each with their photos."""
    pngs = tree.ending(".png")
    of_objects = [name for name in pngs if OBJECT_FOLDER.search(name)]
    others = [name for name in pngs if _MASK_FOLDER.search(name) or _MASK_SUFFIX.search(name)]
    others = [name for name in others if not OBJECT_FOLDER.search(name)]
    masks = {*of_objects, *others}
    photos = [name for name in tree.ending(*SUFFIXES) if name not in masks]
    return [(names, pair(photos, names, [(bare, _key), (bare, _key_in_any_split)])) for names in (of_objects, others)]


def recognises(tree: Tree) -> bool:
    """With no class file, it takes a folder of masks that aren't cut-outs of things called masks."""
    paired = [name for _, pairs in _pairs(tree) for name in (*pairs.photos, *pairs.tied)]
    if not paired or voc.recognises(tree):
        return False
    in_folders = [name for name in paired if OBJECT_FOLDER.search(name) or _MASK_FOLDER.search(name)]
    opaque = (tree.head(name)[_COLOUR_TYPE] not in _WITH_ALPHA for name in sample(in_folders))
    return bool(tree.called(*CLASS_FILES)) or any(opaque)


def read(tree: Tree) -> LabelledDataset:
    classes = find_class_file(tree)
    if not classes or not classes.categories:
        raise SegmillError(
            f"{tree.root} has masks, but nothing names their classes. Add a classes.txt: one name if the values "
            "only tell objects apart, or else `background` and then a line for each value from 1."
        )
    single = len(classes.categories) == 1 and not classes.backgrounds
    if not (single or classes.has_background or classes.colours):
        if any(is_background(category.name) for category in classes.categories):
            raise SegmillError(
                f"{classes.path} doesn't list the background first. Save the masks with 0 for the background and the "
                "classes from 1, and list them in that order."
            )
        raise SegmillError(
            f"{classes.path} doesn't tell whether its first class is the value 0 or 1. "
            "Start it with a line `background` for the value 0."
        )
    photos = _entries(tree)
    notes = apply_lists(tree, photos)
    require_list_for_all(tree, classes.path, [entry.labels for entry in photos if entry.split == "train"])
    _check_values(tree.root, photos, classes, single=single)
    in_pieces = set[str]()
    plain = [entry.masks[0] for entry in photos if entry.masks and not OBJECT_FOLDER.search(entry.masks[0])]
    void, numbered = _one_class_values(tree.root, plain) if single else ((), False)
    read_plain = partial(_of_one_class, classes, void, numbered) if single else partial(_by_class, classes)

    def read_masks(entry: LabelledPhoto) -> None:
        paths = [tree.root / name for name in entry.masks]
        if OBJECT_FOLDER.search(entry.masks[0]):
            _by_object(classes, entry, *paths)
        elif read_plain(entry, paths[0]):
            in_pieces.add(entry.labels)

    id_masks.read_each(photos, read_masks)
    usable = [entry.masks[0] for entry in photos if entry.masks and not entry.fault]
    refuse_trimaps(tree.root, usable if numbered else [])
    require_one_object_each(tree.root, [name for name in usable if numbered or OBJECT_FOLDER.search(name)])
    if in_pieces:
        notes.append("Where a mask only gives classes, each connected piece of one is taken for an object.")
    return LabelledDataset(
        "png_masks",
        tree.root,
        tree.root,
        classes.categories,
        photos,
        True,
        classes.path,
        notes=notes,
        in_pieces=bool(in_pieces),
        numbered=numbered,
    )


def _check_values(root: Path, photos: list[LabelledPhoto], classes: ClassFile, *, single: bool) -> None:
    """A list of colours leaves no doubt, but one class's masks are read without it."""
    if classes.colours and not single:
        return
    names = [name for entry in photos if not entry.fault for name in entry.masks]
    of_objects = [name for name in names if OBJECT_FOLDER.search(name)]
    others = [name for name in names if not OBJECT_FOLDER.search(name)]
    if not single:
        require_one_palette(root, others)
    require_zero_background(root, others or of_objects, classes.backgrounds, one_class=single)


def _entries(tree: Tree) -> list[LabelledPhoto]:
    by_photo = dict[str, LabelledPhoto]()
    strays = []
    tied = set[str]()
    for names, pairs in _pairs(tree):
        tied |= pairs.tied
        for name in names:
            file = pairs.photos.get(name, "")
            entry = photo_entry(file, name, split_of_path(f"{name.rpartition('/')[0]}/{file}"))
            if file:
                entry = by_photo.setdefault(file, entry)
            else:
                entry.fault = Skipped(printable(name), pairs.fault(name))
                strays.append(entry)
            entry.masks += (name,)
    for file in tied & by_photo.keys():
        by_photo[file].fault = Skipped(printable(file), TIED)
    stems = {stem for stray in strays for stem in shorter(_key(stray.labels))}
    for entry in by_photo.values():
        if bare(entry.file) in stems and not entry.fault:
            entry.fault = Skipped(printable(entry.file), "a further mask seems to be named after it")
    return [*by_photo.values(), *strays]


def _by_object(classes: ClassFile, entry: LabelledPhoto, of_objects: Path, of_classes: Path | None = None) -> None:
    pixels, _ = read_ids(of_objects)
    ids = id_masks.object_ids(pixels)
    found = id_masks.object_regions(ids)
    id_masks.note_voids(entry, pixels)
    entry.photo.height, entry.photo.width = ids.shape
    if len(classes.categories) == 1:
        entry.objects = [region.as_object(str(region.value), classes.categories[0].id) for region in found]
        return
    if not of_classes:
        raise UnusableError("a mask of objects with no mask of their classes")
    class_ids = id_masks.class_ids_of(*read_ids(of_classes), classes)
    entry.objects = [region.as_object(str(region.value), id_masks.class_of(region, ids, class_ids)) for region in found]
    id_masks.note_unnumbered(entry, ids, class_ids)


def _by_class(classes: ClassFile, entry: LabelledPhoto, path: Path) -> bool:
    """Like every reader of a plain mask, it returns whether connected pieces were taken for objects."""
    pixels, palette = read_ids(path)
    class_ids = id_masks.class_ids_of(pixels, palette, classes)
    named = {*classes.colours, *classes.backgrounds, *(category.id for category in classes.categories)}
    if 0xFFFFFF in classes.colours:  # a grey mask has white as 255
        named.add(255)
    id_masks.note_voids(entry, pixels, set(id_masks.VOID) - named)
    _take_pieces(entry, class_ids)
    return True


def _take_pieces(entry: LabelledPhoto, class_ids: Host) -> None:
    entry.photo.height, entry.photo.width = class_ids.shape
    found = enumerate(id_masks.pieces(class_ids), 1)
    objects = [region.as_object(str(number), category_id) for number, (region, category_id) in found]
    slips = _slips(objects)
    entry.objects = [item for item in objects if item.id not in slips]
    strays = (item for item in objects if item.id in slips)
    entry.left_out += [Skipped(f"{entry.photo.name}#{item.id}", "a few stray pixels") for item in strays]


def _slips(objects: list[LabelledObject]) -> set[str]:
    """The ids of specks beside far larger objects.

    Several that are over a pixel thick, of a class that has nothing large, are objects.
    """
    sides = {item.id: item.box[2:] for item in objects if item.box}
    most = min(SPECK, max(map(max, sides.values()), default=0) / 10)
    specks = [item for item in objects if max(sides[item.id]) <= most]
    larger = {item.category_id for item in objects if max(sides[item.id]) > 10 * SPECK}
    counts = Counter(item.category_id for item in specks if min(sides[item.id]) > 1 and item.category_id not in larger)
    return {item.id for item in specks if counts[item.category_id] < FEW_SPECKS}


def _one_class_values(root: Path, names: list[str]) -> tuple[tuple[int, ...], bool]:
    """What is void, and whether masks number their objects or each have one value. Only the whole dataset tells."""
    with ThreadPoolExecutor(id_masks.READERS) as readers:
        values = [set(own) for own in readers.map(_values, [root / name for name in names])]
    if 4 * values.count({255}) > 3 * sum(map(bool, values)):  # the few others have another white
        return (), False
    ordinary = set[int]().union(*values).difference(id_masks.VOID)
    # 255 is void beside numbers that count up from 1, and an object's beside greys that are spread out to be seen.
    void = id_masks.VOID if ordinary and min(ordinary) == 1 else ()
    return void, not any(values) or any(len(own.difference(void)) > 1 for own in values)


def _of_one_class(classes: ClassFile, void: tuple[int, ...], numbered: bool, entry: LabelledPhoto, path: Path) -> bool:
    category_id = classes.categories[0].id
    pixels, _ = read_ids(path)
    ids = id_masks.object_ids(pixels, void)
    if void and not ids.any() and pixels.any():
        raise UnusableError("its mask has only 255, which is void in the others but may be an object here")
    if not numbered and surrounding(ids, one_class=True):
        raise UnusableError("its mask seems inverted: the object lies all round the edge")
    id_masks.note_voids(entry, pixels, void)
    regions = id_masks.object_regions(ids)  # which refuses a smoothed mask
    if not numbered:
        _take_pieces(entry, np.where(ids, category_id, 0))
        return True
    entry.photo.height, entry.photo.width = ids.shape
    entry.objects = [region.as_object(str(region.value), category_id) for region in regions]
    return False


def _values(path: Path) -> list[int]:
    """Less any that only a few stray pixels have. A mask that is bad has none, and is named when it is read again."""
    with suppress(UnusableError):
        pixels, _ = read_ids(path)
        values, counts = np.unique(pixels[pixels != 0], return_counts=True)
        strays = values[counts < min(STRAY_PIXELS, counts.max(initial=0) / 20)]
        return [region.value for region in id_masks.object_regions(pixels) if region.value not in strays]
    return []


FORMAT = DatasetFormat(name="PNG id masks", rank=5, recognises=recognises, read=read, has_boxes=False)

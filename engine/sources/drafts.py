"""From label files that each describe one photo and name their classes, as VOC's and LabelMe's do, to a dataset."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import msgspec
import numpy as np
from pycocotools import mask as coco

from segmill.engine.categories import Category, name_order
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.images import UnusableError
from segmill.engine.language.inflection import spelt_alike
from segmill.engine.sources.class_files import ClassFile
from segmill.engine.sources.coco_file import IGNORE, NO_CLASS, fields_note
from segmill.engine.sources.finding.pairing import Pairs, bare, pair, stem_of
from segmill.engine.sources.finding.split_lists import apply_lists
from segmill.engine.sources.finding.splits import Split, split_of_path, strictest
from segmill.engine.sources.finding.tree import Tree
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto, measure, photo_entry
from segmill.engine.sources.masks import box_mask, rasterise, read_segmentation, rle_json
from segmill.engine.sources.source import Skipped

TO_IGNORE = "a region to ignore"
RARE = 2  # objects
LONG_WORD = 5  # letters


@dataclass(slots=True)
class Draft:
    """A label file as read, before its photo is found and its classes are numbered."""

    stated: str = ""  # the photo's path, from the label file's folder
    size: tuple[int, int] = (0, 0)
    objects: list[tuple[str, LabelledObject]] = field(default_factory=list)  # each with its class's name
    parts: list[tuple[str, LabelledObject]] = field(default_factory=list)  # of those, in VOC
    left_out: list[tuple[str, str]] = field(default_factory=list)  # the ids of other marks, and what they are
    groups: list[tuple[str, str, int]] = field(default_factory=list)  # LabelMe's labels, ids, counts of like shapes
    lone_marks: list[str] = field(default_factory=list)  # labels of lines and points on no object of their class
    fields: list[str] = field(default_factory=list)  # those that aren't carried, once for each object
    fault: Skipped | None = None
    split: Split | None = None  # that the file itself states
    embedded: bool = False  # whether it has a copy of the photo


def read_drafts(tree: Tree, names: Iterable[str], read: Callable[[Path], Draft]) -> dict[str, Draft]:
    drafts = {}
    for name in names:
        try:
            drafts[name] = read(tree.root / name)
        except SegmillError as error:
            drafts[name] = Draft(fault=malformed(tree, name, error))
    return drafts


def malformed(tree: Tree, name: str, error: SegmillError) -> Skipped:
    """Skips are counted by their reasons, so the details go with the name."""
    cause = str(error).replace(f"{tree.root / name} is ", "").rstrip(".")
    return Skipped(printable(f"{name} ({cause})"), "a malformed label file")


def stated_path(name: str, draft: Draft) -> str:
    path = posixpath.join(posixpath.dirname(printable(name)), printable(draft.stated).replace("\\", "/"))
    return posixpath.normpath(path)


def find_photos(photos: Sequence[str], drafts: dict[str, Draft]) -> Pairs:
    """The name inside a label file goes stale when files are renamed. It counts only if no file's own name pairs."""
    stated = {name: stated_path(name, draft) for name, draft in drafts.items()}

    def if_namesake(name: str) -> str:
        alike = posixpath.basename(stem_of(stated[name])) == posixpath.basename(stem_of(name))
        return stated[name] if alike else ""

    def with_suffix(name: str, path: str) -> str:
        return bare(name) + posixpath.splitext(path)[1].lower()

    def in_own_folder(name: str) -> str:
        return bare(posixpath.join(posixpath.dirname(name), posixpath.basename(stated[name])))

    by_own_name = [
        (printable, if_namesake),
        (stem_of, stem_of),
        (lambda photo: with_suffix(photo, photo), lambda name: with_suffix(name, if_namesake(name))),
        (bare, bare),
    ]
    by_stated_name = [
        (printable, stated.__getitem__),
        (bare, lambda name: in_own_folder(name) if drafts[name].stated else ""),
    ]
    pairs = pair(photos, drafts, by_own_name)
    return pairs if pairs.photos else pair(photos, drafts, [*by_own_name, *by_stated_name])


def assemble(
    tree: Tree, kind: str, drafts: dict[str, Draft], pairs: Pairs, classes: ClassFile | None, *, shown_upright: bool
) -> LabelledDataset:
    listed = classes.categories if classes else []
    used = Counter(name for draft in drafts.values() for name, _ in draft.objects if name not in NO_CLASS)
    added = sorted(used.keys() - {category.name for category in listed}, key=name_order)
    if pair := spelt_alike(added, [category.name for category in listed]) or _typo(added, used):
        raise SegmillError(
            f"{tree.root} has the labels {pair[0]!r} and {pair[1]!r}. Spell them alike or, if they are two classes, "
            "list both in a classes.txt."
        )
    first = max((category.id for category in listed), default=0) + 1
    categories = [*listed, *(Category(number, name) for number, name in enumerate(added, first))]
    ids = {category.name: category.id for category in categories}
    photos = [_entry(name, draft, pairs, ids) for name, draft in drafts.items()]
    notes = apply_lists(tree, photos)
    fields = Counter[str]()
    for entry in photos:
        entry.shown_upright = shown_upright
        measure(entry, tree.root)
        _cut_holes(entry, drafts[entry.labels], ids)
        if entry.split == "train" and not entry.fault:
            fields.update(drafts[entry.labels].fields)
    if classes and added:
        notes.append(f"Classes that {classes.path.name} lacks are numbered after its own: {', '.join(added)}.")
    return LabelledDataset(
        format=kind,
        root=tree.root,
        folder=tree.root,
        categories=categories,
        photos=photos,
        given_ids=bool(classes),
        class_file=classes.path if classes else None,
        notes=notes + fields_note("the label files", fields),
    )


def _typo(names: list[str], used: Counter[str]) -> tuple[str, str] | None:
    """A common name, and a rare one that has its letters, or one more or fewer, as `appel` has `apple`'s."""
    for name in (name for name in names if used[name] <= RARE and len(name) >= LONG_WORD):
        common = [other for other, count in used.items() if count >= 5 * used[name] and len(other) >= LONG_WORD]
        for other in get_close_matches(name, common, cutoff=0.8):
            own, theirs = Counter(name), Counter(other)
            changed = (own - theirs) + (theirs - own)
            if changed.total() <= 1 and all(map(str.islower, changed)) and not re.search(r"\d", name):
                return other, name
    return None


def _cut_holes(entry: LabelledPhoto, draft: Draft, ids: dict[str, int]) -> None:
    """A `_background_` shape takes its pixels from the objects that were drawn before it."""
    if entry.fault or len(entry.objects) == len(draft.objects):
        return
    size = entry.photo.width, entry.photo.height
    holes = np.zeros(size[::-1], np.uint8)
    at = len(entry.objects)
    for own, item in reversed(draft.objects):
        at -= own in ids
        if own == "_background_" and item.shape == "box":
            holes |= box_mask(item.box, *size)
        with suppress(UnusableError):
            mask = rasterise(read_segmentation(item.segmentation, *size), *size)
            if own == "_background_":
                holes |= mask
            elif own in ids and (mask & holes).any():
                rest = rle_json(coco.encode(np.asfortranarray(mask & ~holes)))
                entry.objects[at] = msgspec.structs.replace(entry.objects[at], segmentation=rest)


def _entry(name: str, draft: Draft, pairs: Pairs, ids: dict[str, int]) -> LabelledPhoto:
    file = pairs.photos.get(name, "")
    entry = photo_entry(file, name, strictest([split_of_path(f"{posixpath.dirname(name)}/{file}"), draft.split]))
    entry.photo.width, entry.photo.height = draft.size
    entry.objects = [msgspec.structs.replace(item, category_id=ids[own]) for own, item in draft.objects if own in ids]
    marks = ((own, item) for own, item in draft.objects if own not in ids)
    backgrounds = [(item.id, TO_IGNORE if own == IGNORE else "background, not an object") for own, item in marks]
    entry.left_out = [Skipped(f"{entry.photo.name}#{mark}", what) for mark, what in draft.left_out + backgrounds]
    entry.ignored = [item for own, item in draft.objects if own == IGNORE]
    entry.unchecked = frozenset(ids[name] for name in draft.lone_marks if name in ids and not draft.fault)
    entry.fault = draft.fault
    if not file and not entry.fault:
        inside = draft.embedded and name not in pairs.tied
        entry.fault = Skipped(
            entry.photo.name, "the photo is only inside its label file" if inside else pairs.fault(name)
        )
    return entry

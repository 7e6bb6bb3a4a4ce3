"""A labelled dataset in memory, whatever its format. Coordinates are COCO's: pixels, from the top left corner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from segmill.engine.categories import Category
from segmill.engine.io.files import printable
from segmill.engine.io.images import UnusableError, read_header
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.finding.matching import Match
from segmill.engine.sources.finding.splits import Split
from segmill.engine.sources.source import Skipped
from segmill.kernels.arrays import Host

Box = tuple[float, float, float, float]  # x, y, w, h
Shape = Literal["mask", "oriented box", "box", "nothing"]

UNSURE = "one of its labels is a model's guess, with a score under 0.25"

_LEAST_SCORE = 0.25  # below which detectors don't show what they find
_FAR = 1e7  # pixels; no photo comes near it


class LabelledObject(msgspec.Struct, frozen=True, array_like=True, gc=False):
    id: str  # the file's, or else its place in the file, from 1
    category_id: int | None
    segmentation: bytes = b""  # polygons or RLE as COCO's JSON, for `masks.read_segmentation`
    box: Box | None = None  # upright, even for an oriented box
    corners: tuple[float, ...] = ()  # an oriented box's x, y, four times
    crowd: bool = False
    truncated: bool = False  # whether the file says so
    difficult: bool = False  # VOC's: a score counts it neither way

    @property
    def shape(self) -> Shape:
        """A panoptic segment's mask is in its photo's PNG, and doesn't count here."""
        if self.segmentation:
            return "mask"
        if self.corners:
            return "oriented box"
        return "box" if self.box else "nothing"


class LabelledPhoto(msgspec.Struct, gc=False):
    photo: Photo  # its size is that of the frame in which it was labelled
    file: str  # below the dataset's `folder`; empty if it wasn't found
    labels: str  # its label file, below the dataset's `root`; empty if it has none
    split: Split
    objects: list[LabelledObject] = []
    masks: tuple[str, ...] = ()  # the PNGs that its objects were read from, below `root`
    shown_upright: bool = False  # whether its format is known to apply EXIF rotations
    left_out: list[Skipped] = []  # marks that are no objects, such as lines
    ignored: list[LabelledObject] = []  # regions marked `__ignore__`, which are neither objects nor background
    fault: Skipped | None = None  # why the photo can't be used at all
    panoptic_png: Match | None = None  # below the dataset's `panoptic_folder`
    unchecked: frozenset[int] = frozenset()  # the dataset's categories that its own label file doesn't list


@dataclass(frozen=True)
class LabelledDataset:
    format: str  # the name of its file in `datasets/`
    root: Path  # for a ZIP, where that is unpacked
    folder: Path  # the photos lie below it. It is `root`, unless a COCO file was given alone
    categories: list[Category]  # in the dataset's order. Class n of a list that counts from 0 has the id n + 1
    photos: list[LabelledPhoto]  # of every split
    given_ids: bool = True  # False if the dataset only names its classes, which are then numbered in order of name
    class_file: Path | None = None  # its data.yaml or class list
    stuff: frozenset[int] = frozenset()  # ids that are no things
    strays: list[Skipped] = field(default_factory=list)  # annotations whose image is not listed
    unlabelled: list[str] = field(default_factory=list)  # images below `root` that no entry has
    notes: list[str] = field(default_factory=list)
    first_pixel: int = 0  # what its files call the first column: 1 in most VOC sets
    panoptic_folder: Path | None = None
    in_pieces: bool = False  # whether only a gap tells two objects of a class apart
    numbered: bool = False  # whether PNG masks that are in no folder of objects number them all the same
    unread_formats: tuple[str, ...] = ()  # the names of those in which it has labels too

    @property
    def configured(self) -> bool:
        """Whether a data.yaml describes it."""
        return bool(self.class_file and self.class_file.suffix.lower() in (".yaml", ".yml"))

    @property
    def training(self) -> list[LabelledPhoto]:
        return [entry for entry in self.photos if entry.split == "train"]


def photo_entry(file: str, labels: str, split: Split | None) -> LabelledPhoto:
    """For a format that has no ids: a photo goes by its path, or by its label file's if it is missing."""
    name = printable(file or labels)
    return LabelledPhoto(Photo(name, 0, 0, name), file, labels, split or "train")


def measure(entry: LabelledPhoto, folder: Path) -> None:
    """Take the size from the photo, where the labels give none."""
    photo = entry.photo
    if entry.fault or min(photo.width, photo.height) > 0:
        return
    try:
        photo.width, photo.height, rotated = read_header(folder / entry.file)
    except UnusableError as error:
        entry.fault = Skipped(photo.name, str(error))
        return
    if rotated and entry.objects and not entry.shown_upright:
        entry.fault = Skipped(photo.name, "the photo has an EXIF rotation, and no size tells how it was annotated")
    entry.shown_upright = True


def places(entry: LabelledPhoto) -> list[tuple[int | None, Host]]:
    """Each object's class, and its box in shares of the photo's sides."""
    sides = np.maximum([entry.photo.width, entry.photo.height] * 2, 1)
    return [(item.category_id, np.divide(item.box or (0, 0, 0, 0), sides)) for item in entry.objects]


def is_unsure(score: object) -> bool:
    """Such a label is neither surely an object nor surely none. Some tools write 0 for no score."""
    return isinstance(score, float) and 0 < score < _LEAST_SCORE


def usable_box(x: float, y: float, w: float, h: float) -> Box | None:
    return (x, y, w, h) if w > 0 and h > 0 and abs(x) + abs(y) + w + h < _FAR else None


def bounds(points: Sequence[float]) -> Box | None:
    """Of x, y, x, y and so on."""
    xs = points[::2]
    ys = points[1::2]
    return usable_box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)) if ys else None


def turned(item: LabelledObject, degrees: float) -> LabelledObject:
    """A box as CVAT gives an oriented one: upright, with a clockwise turn about its centre."""
    if item.shape != "box" or not item.box or not math.isfinite(degrees) or not degrees % 360:
        return item
    x, y, w, h = item.box
    centre = complex(x + w / 2, y + h / 2)
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    points = [centre + turn * complex(across, down) / 2 for across, down in ((-w, -h), (w, -h), (w, h), (-w, h))]
    corners = tuple(round(value, 3) for point in points for value in (point.real, point.imag))
    return msgspec.structs.replace(item, box=bounds(corners), corners=corners)

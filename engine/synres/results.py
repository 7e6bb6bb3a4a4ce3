"""The steps' results as files, a folder a target. The user's own have the same layout as those that a run stores.

KEY/expressions.txt   one on each line
KEY/image-I.jpg       I from 0; the user's may be of any image format
KEY/mask-I-J.png      grey, 0 to 255: image I's soft mask for the expression on line J, from 0
"""

from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import read_text
from segmill.engine.io.folders import write_whole
from segmill.engine.io.images import SUFFIXES, UnusableError, read_rgba
from segmill.engine.io.stores import sizes
from segmill.kernels.arrays import Host

EXPRESSIONS = "expressions.txt"
MOST = 32  # expressions, or images, of one target


class Given(NamedTuple):
    """The user's folders, each in place of a model."""

    expressions: Path | None = None
    images: Path | None = None
    masks: Path | None = None


def read_expressions(folder: Path) -> list[str]:
    try:
        lines = [" ".join(line.split()) for line in read_text(folder / EXPRESSIONS).rstrip().splitlines()]
    except SegmillError:
        raise UnusableError(f"its {EXPRESSIONS} is missing, or not UTF-8") from None
    if not all(lines) or len(lines) > MOST:
        raise UnusableError(f"its {EXPRESSIONS} has a blank line, or over {MOST}")
    return lines


def write_expressions(folder: Path, texts: Sequence[str]) -> None:
    write_whole(folder / EXPRESSIONS, "".join(f"{text}\n" for text in texts).encode())


def image_files(folder: Path) -> dict[str, Path]:
    """By stem."""
    paths = (folder / name for name in sorted(sizes(folder)))
    return {path.stem: path for path in paths if path.suffix.lower() in SUFFIXES}


def read_images(folder: Path) -> list[Host]:
    files = image_files(folder)
    stems = list(takewhile(files.__contains__, (f"image-{i}" for i in count())))
    if not 0 < len(stems) <= MOST or len(stems) < sum(stem.startswith("image-") for stem in files):
        raise UnusableError(f"its images are missing, not numbered from image-0, or over {MOST}")
    return [cv2.cvtColor(_read(files[stem], "an image"), cv2.COLOR_RGBA2RGB) for stem in stems]


def write_images(folder: Path, images: Host) -> None:
    """The first is written last, so that its being there says that all are."""
    for i in reversed(range(len(images))):
        jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(images[i]), 97, "RGB", "444")
        write_whole(folder / f"image-{i}.jpg", jpeg)


def read_masks(folder: Path, images: int, expressions: int, largest: int) -> Host:
    """[images,expressions,H,W] uint8, stretched to one size with no side over `largest`."""
    files = {stem: path for stem, path in image_files(folder).items() if stem.startswith("mask-")}
    stems = [f"mask-{i}-{j}" for i in range(images) for j in range(expressions)]
    if files.keys() != set(stems):
        raise UnusableError("its soft masks are not one for each image and expression")
    pixels = (_read(files[stem], "a soft mask", managed=False) for stem in stems)
    masks = [np.minimum(rgba[..., 0], rgba[..., 3]) for rgba in pixels]  # white on transparent reads rightly too
    height, width = (min(largest, max(mask.shape[axis] for mask in masks)) for axis in (0, 1))
    return np.stack([cv2.resize(mask, (width, height)) for mask in masks]).reshape(images, expressions, height, width)


def write_masks(folder: Path, soft: Host) -> None:
    """As with images, the first is written last."""
    for i, j in reversed(list(np.ndindex(soft.shape[:2]))):
        write_whole(folder / f"mask-{i}-{j}.png", cv2.imencode(".png", soft[i, j])[1].tobytes())


def _read(path: Path, what: str, *, managed: bool = True) -> Host:
    try:
        return read_rgba(path, managed=managed)
    except UnusableError as error:
        raise UnusableError(f"{what} can't be used: {error}") from None

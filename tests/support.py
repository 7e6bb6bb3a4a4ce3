"""Helpers that several test files share."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from pycocotools import mask as coco

from segmill.exporters.dataset.shards import read_dataset

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def samples_of(folder):
    return [stored.labels() for stored in read_dataset(folder)]


def mask_of(item):
    return coco.decode({"size": list(item.segmentation.size), "counts": item.segmentation.counts}).astype(bool)


def save_image(path, pixels, **options):
    """A PNG names its folder, so that one block may stand for several categories without being the same file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options.setdefault("pnginfo", PngImagePlugin.PngInfo()).add_text("Folder", ascii(path.parent.name))
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, **options)
    return path


def block(width, height, colour=(200, 30, 30), margin=3):
    """An opaque rectangle as RGBA, with a transparent margin."""
    return np.pad(np.full((height, width, 4), (*colour, 255), np.uint8), ((margin, margin), (margin, margin), (0, 0)))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def slow(*values):
    """A costly case of a test whose other cases always run."""
    return pytest.param(*values, marks=pytest.mark.slow)

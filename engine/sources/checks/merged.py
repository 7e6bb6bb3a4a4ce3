"""A converter of class masks may write all of a class's objects in a photo as one."""

from contextlib import suppress
from pathlib import Path

from segmill.engine.bank.prepare import MIN_AREA
from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError
from segmill.engine.sources.checks.mask_checks import like_sized_pieces
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject
from segmill.engine.sources.masks import rasterise, read_segmentation

FEW = 10  # objects
SAMPLED = 40
MANY_PIECES = 3  # lungs and shoes are two
OFTEN = 0.25  # of the masks


def refuse_merged(path: Path, dataset: LabelledDataset) -> None:
    """No photo has a class twice, and many masks are in several large pieces."""
    photos = [entry for entry in dataset.training if not entry.fault]
    if any(len({item.category_id for item in entry.objects}) < len(entry.objects) for entry in photos):
        return
    objects = ((item, entry.photo) for entry in photos for item in entry.objects)
    masked = [pair for pair in objects if pair[0].segmentation and not pair[0].crowd]
    masked = [pair for pair in masked if pair[0].category_id not in dataset.stuff]
    sampled = masked[:: 1 + len(masked) // SAMPLED]
    if len(sampled) >= FEW and sum(_peers(*pair) >= MANY_PIECES for pair in sampled) >= OFTEN * len(sampled):
        raise SegmillError(
            f"In {path}, no photo has a class twice, and many masks are in several pieces, so each seems to be all "
            "of its class's objects. Give each object an annotation of its own."
        )


def _peers(item: LabelledObject, photo: Photo) -> int:
    with suppress(UnusableError):
        size = photo.width, photo.height
        return like_sized_pieces(rasterise(read_segmentation(item.segmentation, *size), *size), MIN_AREA)
    return 0

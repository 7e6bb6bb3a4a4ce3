"""The way to extend a dataset, by its format."""

from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.sources.labelled import LabelledDataset
from segmill.engine.sources.masks import in_shares
from segmill.exporters.extending.coco import Coco
from segmill.exporters.extending.extension import Extension
from segmill.exporters.extending.labelme import LabelMe
from segmill.exporters.extending.png_masks import PngMasks
from segmill.exporters.extending.target import Target
from segmill.exporters.extending.voc import Voc
from segmill.exporters.extending.yolo import Yolo

_EXTENSIONS: dict[str, type[Extension]] = {
    "coco": Coco,
    "yolo": Yolo,
    "voc": Voc,
    "labelme": LabelMe,
    "png_masks": PngMasks,
}


def extension_for(source: Path, target: Target) -> Extension:
    dataset = target.dataset
    if dataset.format not in _EXTENSIONS:
        raise SegmillError(f"{source} is in the format {dataset.format}, which augment can't write.")
    oriented = (entry for entry in dataset.training if any(item.shape == "oriented box" for item in entry.objects))
    if dataset.format != "yolo" and (entry := next(oriented, None)):
        raise SegmillError(f"In {source}, {entry.photo.name} has oriented boxes, which augment writes only for YOLO.")
    boxes = [item.box for entry in dataset.training for item in entry.objects if item.box]
    if boxes and all(map(in_shares, boxes)):
        raise SegmillError(f"The boxes of {source} seem to be shares of their photos' sides. Write them in pixels.")
    _require_same_classes(source, dataset)
    return _EXTENSIONS[dataset.format](target)


def _require_same_classes(source: Path, dataset: LabelledDataset) -> None:
    """New images all go in one file, which would vouch for classes that nobody looked for in their photos."""
    used = {item.category_id for entry in dataset.training for item in entry.objects}
    for entry in dataset.training:
        if lacking := entry.unchecked & used:
            name = next(category.name for category in dataset.categories if category.id in lacking)
            raise SegmillError(
                f"In {source}, the class list for {entry.labels} doesn't list {name!r} as another does, so its photos "
                "may show that unlabelled. List it there if they don't, or give one part."
            )

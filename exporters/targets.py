"""A sample as the `(image, target)` pair that torchvision's detection models take. docs/training.md has the fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import torch

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.engine.expressions.scene import Vocabulary
from segmill.engine.sample import Expression, Sample, SceneObject
from segmill.exporters.masks.bitmaps import full_masks
from segmill.kernels.cpu.streaming import unit_floats

Target = dict[str, Any]
Example = tuple[torch.Tensor, Target]
Batch = tuple[list[torch.Tensor], list[Target]]
Transforms = Callable[[Any, Target], tuple[Any, Target]]


def collate(examples: Sequence[Example]) -> Batch:
    """Lists, not stacks: images differ in their number of objects, and after transforms in size."""
    return [image for image, _ in examples], [target for _, target in examples]


@dataclass(frozen=True)
class Form:
    """What an example holds."""

    masks: bool = True
    crowds: bool = False  # torchvision's models ignore `iscrowd`, and would learn a crowd as one object
    uint8: bool = False
    transforms: Transforms | None = None


class Examples:
    def __init__(self, categories: Sequence[Category], form: Form) -> None:
        # Label 0 is torchvision's background, while a category's id may be 0, or in the billions.
        self.classes = ["background", *(category.name for category in categories)]
        self.form = form
        self._labels = {category.id: label for label, category in enumerate(categories, 1)}
        self._vocabulary = Vocabulary(list(categories))

    def kept(self, sample: Sample) -> list[SceneObject]:
        return [item for item in sample.objects if self.form.crowds or not item.iscrowd]

    def target(self, index: int, sample: Sample, device: torch.device, pasted: torch.Tensor | None = None) -> Target:
        """`pasted`, the [P,H,W] uint8 masks of the sample's last P objects, spares decoding those."""

        def tensor(values: list[Any], dtype: torch.dtype = torch.int64) -> torch.Tensor:
            return torch.tensor(values, dtype=dtype).to(device, non_blocking=True)

        objects = self.kept(sample)
        ids = {item.id for item in objects}
        corners = [(x, y, x + w, y + h) for x, y, w, h in (item.bbox for item in objects)]
        partial = {*sample.not_exhaustive_category_ids, *(o.category_id for o in sample.objects if o.id not in ids)}
        target: Target = {
            "image_id": index,
            "boxes": tensor(corners, torch.float32).reshape(-1, 4),
            "labels": tensor([self._labels[item.category_id] for item in objects]),
            "category_ids": tensor([item.category_id for item in objects]),
            "area": tensor([item.area for item in objects]),
            "iscrowd": tensor([item.iscrowd for item in objects]),
            "visible_fraction": tensor([item.visible_fraction for item in objects], torch.float32),
            "phrases": [item.phrase for item in objects],
            "expressions": by_row(sample.expressions, objects),
            "exhaustive": sample.exhaustive and not partial,
            "absent": [self._labels[n] for n in sample.neg_category_ids if n in self._labels],
            "not_exhaustive": sorted(self._labels[n] for n in partial if n in self._labels),
        }
        if self.form.masks:
            if any(item.origin == "box" for item in objects):
                raise SegmillError(f"Sample {index} has a host's object with a box and no mask. Use masks=False.")
            encoded = objects if pasted is None else objects[: len(objects) - len(pasted)]
            masks = torch.from_numpy(full_masks(encoded, sample.height, sample.width)).to(device)
            if pasted is not None:
                masks = torch.cat([masks, pasted]) if encoded else pasted
            target["masks"] = masks
        return target

    def finish(self, pixels: torch.Tensor, target: Target, sample: Sample) -> Example:
        """From [H,W,3] uint8 pixels."""
        image = _planes(pixels)
        if transforms := self.form.transforms:
            # torchvision takes a second or more to import, and only transforms need it.
            from segmill.exporters.training.transforms import transformed

            image, target = transformed(transforms, (image, target), sample, self.kept(sample), self._vocabulary)
        if image.dtype == torch.uint8 and not self.form.uint8:
            image = _unit_floats(image)
        return image, target


def _planes(pixels: torch.Tensor) -> torch.Tensor:
    """From [H,W,3] to [3,H,W]. On the CPU, OpenCV does it several times as fast as torch."""
    if pixels.is_cuda:
        return pixels.permute(2, 0, 1).contiguous()
    planes = torch.empty((3, *pixels.shape[:2]), dtype=torch.uint8)
    cv2.split(pixels.numpy(), list(planes.numpy()))
    return planes


def _unit_floats(image: torch.Tensor) -> torch.Tensor:
    if image.is_cuda:
        return image.float().div_(255)
    return torch.from_numpy(unit_floats(image.numpy()))


def by_row(expressions: Sequence[Expression], objects: Sequence[SceneObject]) -> list[dict[str, Any]]:
    """The expressions whose targets are all among the objects, with positions in that list as their targets."""
    rows = {item.id: row for row, item in enumerate(objects)}
    return [
        {
            "text": said.text,
            "type": said.type,
            "targets": [rows[target] for target in said.targets],
            "rivals": said.rivals,
        }
        for said in expressions
        if rows.keys() >= set(said.targets)
    ]

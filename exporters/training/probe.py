"""A tensor that rides through torchvision's transforms beside the boxes, and notes what they do to the image.

Boxes alone can't tell: a symmetric layout is its own mirror image, and a crop clamps them. A map of coordinates could,
at the price of one more image to transform. Kernels registered for the probe get each step's exact arguments instead.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional

from segmill.engine.expressions.views.view import View

Step = Callable[..., View]


class Probe(tv_tensors.TVTensor):  # type: ignore[misc]
    """[N,F] float64: a `View`'s fields, once for each object, so that a transform can index it like the other keys."""

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(index).as_subclass(Probe)


def probe_of(view: View, count: int, device: torch.device) -> torch.Tensor:
    return torch.tensor(view, dtype=torch.float64, device=device).repeat(count, 1).as_subclass(Probe)


def view_of(probe: Any) -> View | None:
    """None if a transform has left nothing of the probe to read."""
    if not isinstance(probe, torch.Tensor):
        return None
    plain = probe.as_subclass(torch.Tensor)
    if plain.dtype != torch.float64 or plain.shape[1:] != (len(View._fields),) or not len(plain):
        return None
    *fields, distorted = plain[0].tolist()
    return View._make([*fields, bool(distorted)])


def _follows(*names: str) -> Callable[[Step], Step]:
    """Makes a step the probe's kernel for these functions of torchvision's."""

    def register(step: Step) -> Step:
        def kernel(probe: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
            view = view_of(probe)
            return probe if view is None else probe_of(step(view, *args, **kwargs), len(probe), probe.device)

        for name in names:
            functional.register_kernel(name, Probe)(kernel)
        return step

    return register


@_follows("horizontal_flip")
def _flip(view: View) -> View:
    return view.flip()


@_follows("resize")
def _resize(view: View, size: Any, interpolation: Any = None, max_size: int | None = None, **_: Any) -> View:
    # One number is the shorter side, and how the longer is rounded is torchvision's to say.
    canvas = (int(view.height), int(view.width))
    boxes = tv_tensors.BoundingBoxes(torch.zeros(1, 4), format="XYXY", canvas_size=canvas)
    height, width = functional.resize(boxes, size, max_size=max_size).canvas_size
    return view.resize(width, height)


@_follows("crop")
def _crop(view: View, top: int, left: int, height: int, width: int) -> View:
    return view.crop(left, top, width, height)


@_follows("resized_crop")
def _resized_crop(view: View, top: int, left: int, height: int, width: int, size: Any, **_: Any) -> View:
    return _resize(view.crop(left, top, width, height), size)


@_follows("center_crop")
def _center_crop(view: View, output_size: int | Sequence[int]) -> View:
    height, width = _repeated(output_size, 2)
    # This is how the boxes move. With an odd amount of padding, torchvision may put the pixels one away from them.
    return view.crop(round((view.width - width) / 2), round((view.height - height) / 2), width, height)


@_follows("pad")
def _pad(view: View, padding: int | Sequence[int], fill: Any = None, padding_mode: str = "constant") -> View:
    left, top, right, bottom = _repeated(padding, 4)
    padded = view.crop(-left, -top, view.width + left + right, view.height + top + bottom)
    # The other modes fill the border with copies of the objects.
    return padded if padding_mode == "constant" else _distort(padded)


@_follows("vertical_flip", "rotate", "affine", "perspective", "elastic", "erase")
def _distort(view: View, *_: Any, **__: Any) -> View:
    return view._replace(distorted=True)


@_follows("adjust_hue")
def _turn_hue(view: View, hue_factor: float) -> View:
    return view._replace(hue=view.hue + abs(hue_factor))


@_follows("rgb_to_grayscale", "invert", "solarize")
def _recolour(view: View, *_: Any, **__: Any) -> View:
    return view._replace(hue=1)


@_follows("permute_channels")
def _permute(view: View, permutation: Sequence[int]) -> View:
    return view if list(permutation) == sorted(permutation) else _recolour(view)


def _repeated(numbers: int | Sequence[int], count: int) -> list[int]:
    """torchvision takes one number for all sides, or one for each axis."""
    given = list(numbers) if isinstance(numbers, Sequence) else [numbers]
    return [int(number) for number in given * (count // len(given))]

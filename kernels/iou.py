"""The IoU of every pair of masks in a set, for many sets at once."""

import os
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu import iou as cpu

if TYPE_CHECKING:
    import torch

Masks = TypeVar("Masks", Host, "torch.Tensor")


def pairwise_iou(masks: Masks) -> Masks:
    """[B,N,H,W] bool to [B,N,N] float64. An empty mask has IoU 0 with every mask, itself included.

    Takes a NumPy array or a torch tensor, and returns the same kind. Pixels are counted exactly, so every back end
    gives the same bits as pycocotools.
    """
    if masks.ndim != 4 or not str(masks.dtype).endswith("bool"):
        raise ValueError(f"Expected [B,N,H,W] bool masks, not {tuple(masks.shape)} {masks.dtype}")
    if isinstance(masks, np.ndarray):
        return _ratios(cpu.intersections(masks))
    if masks.is_cuda or os.environ.get("TRITON_INTERPRET") == "1":
        from segmill.kernels.cuda import iou as cuda

        return _ratios(cuda.intersections(masks.contiguous()).double())
    import torch

    return torch.from_numpy(pairwise_iou(masks.numpy()))


def _ratios(shared: Masks) -> Masks:
    areas = shared.diagonal(0, 1, 2)
    ratios: Masks = shared / (areas[:, :, None] + areas[:, None, :] - shared).clip(1, None)
    return ratios

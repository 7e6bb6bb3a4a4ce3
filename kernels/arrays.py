"""The few array operations that code above the kernels needs on both NumPy arrays and torch tensors."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Host: TypeAlias = NDArray[Any]
Array: TypeAlias = "Host | torch.Tensor"


def empty(shape: tuple[int, ...], dtype: str, device: str | None) -> Array:
    """A NumPy array if `device` is None, else a tensor on that torch device."""
    if device is None:
        return np.empty(shape, dtype)
    import torch

    return torch.empty(shape, dtype=getattr(torch, dtype), device=device)


def as_bytes(array: Array) -> Array:
    if isinstance(array, np.ndarray):
        return array.view(np.uint8)
    import torch

    return array.view(torch.uint8)


def to_device(array: Host, device: str | None) -> Array:
    if device is None:
        return array
    import torch

    return torch.from_numpy(array).to(device, non_blocking=True)


def to_host(array: Array) -> Host:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def wait_for(array: Array) -> None:
    """Return once the kernels that write the array have finished, so that another stream may read it."""
    if not isinstance(array, np.ndarray) and array.is_cuda:
        import torch

        torch.cuda.current_stream(array.device).synchronize()


def own_stream(device: str) -> "torch.cuda.Stream | None":
    """So that a codec and the other batches' kernels don't wait for each other."""
    import torch

    return None if device == "cpu" else torch.cuda.Stream()

"""What the runtime needs to know about a module."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from segmill.engine.models.runtime.settings import Precision

Runner = Callable[..., Tensor]

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Network:
    """A module from tensors to one tensor. All have the batch first, and no other size varies."""

    name: str
    module: torch.nn.Module
    weights: str
    """A fingerprint of the module's weights."""
    probe: dict[str, Tensor]
    """Two plausible rows of each argument of `forward`, in order, on the module's device."""
    batch: int
    """The most rows that one call takes."""
    calibrate: Callable[[], object] | None = None
    """Asks for fp8. It runs `module` on typical inputs, so that the range of each layer's input can be seen."""

    @property
    def precision(self) -> str:
        dtype = next(self.module.parameters()).dtype
        return "fp8" if self.calibrate else next(name for name in DTYPES if DTYPES[name] == dtype)

    def probe_rows(self, rows: int) -> list[Tensor]:
        return [tensor[torch.arange(rows) % len(tensor)] for tensor in self.probe.values()]


def choose_dtype(precision: Precision, native: torch.dtype, device: torch.device) -> torch.dtype:
    """`native` is the 16-bit type that the model was released in. Under fp8, it is the type between layers."""
    if precision == "auto" and device.type == "cpu":
        return torch.float32
    return DTYPES.get(precision, native)

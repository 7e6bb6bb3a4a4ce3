"""For turning a library's model into a network."""

from typing import Any

import torch
from torch import Tensor, nn


class Wrapper(nn.Module):
    """Gives a library's model plain tensors as its arguments and result."""

    def __init__(self, model: Any, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        # diffusers' own `to` warns about every cast.
        self.model: Any = nn.Module.to(model, device, dtype)
        self.eval()


def probe_noise(*shape: int) -> Tensor:
    return torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))


def probe_pictures(side: int) -> Tensor:
    """[2,3,side,side] smooth patches of colour, from 0 to 1."""
    return nn.functional.interpolate(probe_noise(3, 6, 6).mul(2).sigmoid(), (side, side), mode="bilinear")

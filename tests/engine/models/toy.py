"""A network that exports in a moment."""

import torch
from torch import Tensor, nn

from segmill.engine.models.loading import fingerprint
from segmill.engine.models.runtime.network import Network


class Toy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, 16, 3)
        self.second = nn.Conv2d(16, 16, 3)
        self.shift = nn.Linear(32, 16)

    def forward(self, image: Tensor, code: Tensor) -> Tensor:
        return self.second(self.first(image).relu()) + self.shift(code)[:, :, None, None]


def toy_network(dtype: torch.dtype = torch.float32, fp8: bool = False, seed: int = 0, device: str = "cpu") -> Network:
    torch.manual_seed(seed)
    module = Toy().eval().requires_grad_(False)
    weights = fingerprint(module)
    probe = {"image": torch.randn(2, 3, 8, 8).to(device, dtype), "code": torch.randn(2, 32).to(device, dtype)}
    calibrate = (lambda: module(*probe.values())) if fp8 else None
    return Network("toy", module.to(device, dtype), weights, probe, 3, calibrate)

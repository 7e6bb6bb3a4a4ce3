"""How a transformers vision model wants its pictures, applied on the model's device."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from segmill.engine.models.loading import find_file, loading
from segmill.kernels.arrays import Host


class _Config(msgspec.Struct):
    size: int | dict[str, int]
    image_mean: tuple[float, float, float]
    image_std: tuple[float, float, float]
    resample: int = 2  # Pillow's numbers: 2 is bilinear and 3 bicubic


@dataclass(frozen=True)
class Preprocessor:
    config: _Config
    device: torch.device

    @property
    def side(self) -> int:
        return self.config.size if isinstance(self.config.size, int) else max(self.config.size.values())

    def __call__(self, pictures: Sequence[Host]) -> Tensor:
        """[H,W,3] uint8 pictures of any sizes, stretched and normalised to [B,3,side,side]."""
        mode = "bicubic" if self.config.resample == 3 else "bilinear"
        planes = (torch.tensor(picture, device=self.device).permute(2, 0, 1)[None].float() for picture in pictures)
        small = torch.cat([interpolate(one, (self.side, self.side), mode=mode, antialias=True) for one in planes])
        mean, deviation = small.new_tensor([self.config.image_mean, self.config.image_std])[..., None, None]
        return small.clamp(0, 255).div(255).sub(mean).div(deviation)


def load_preprocessor(source: str, device: torch.device) -> Preprocessor:
    with loading("preprocessor", source):
        text = find_file(source, "preprocessor_config.json").read_bytes()
        return Preprocessor(msgspec.json.decode(text, type=_Config), device)

"""How well a picture fits a text, by CLIP."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, interpolate
from transformers import CLIPModel, CLIPTokenizer

from segmill.engine.models.loading import fingerprint, load_part, load_text_reader
from segmill.engine.models.runtime.backend import Backend
from segmill.engine.models.runtime.network import Network
from segmill.engine.models.runtime.wrapper import Wrapper, probe_pictures

MEAN = 0.48145466, 0.4578275, 0.40821073
DEVIATION = 0.26862954, 0.26130258, 0.27577711


class Embeddings(Wrapper):
    def forward(self, pixels: Tensor, tokens: Tensor) -> Tensor:
        seen = self.model.visual_projection(self.model.vision_model(pixels).pooler_output)
        read = self.model.text_projection(self.model.text_model(tokens).pooler_output)
        return torch.stack([seen, read], 1)


class Clip:
    def __init__(self, source: str, batch: int, backend: Backend) -> None:
        model = load_part(CLIPModel, source, "", dtype=torch.float32)
        self._side = model.config.vision_config.image_size
        self._token_ids = load_text_reader(CLIPTokenizer, source, model)
        self.fingerprint = fingerprint(model)
        device = backend.device
        dtype = backend.dtype(torch.float16)
        pixels, tokens = self._inputs(probe_pictures(self._side).to(device) * 255, ["a red mug", "two striped cats"])
        probe = {"pixels": pixels.to(dtype), "tokens": tokens}
        self._run = backend.prepare(
            Network("clip", Embeddings(model, device, dtype), weights=self.fingerprint, probe=probe, batch=batch)
        )

    def similarity(self, pictures: Tensor, texts: Sequence[str]) -> Tensor:
        """The cosine for each square picture, [B,3,H,H] from 0 to 255 on the model's device, and its own text."""
        seen, read = self._run(*self._inputs(pictures, texts)).float().unbind(1)
        return cosine_similarity(seen, read)

    def _inputs(self, pictures: Tensor, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        small = interpolate(pictures.float(), (self._side, self._side), mode="bicubic", antialias=True)
        mean, deviation = small.new_tensor([MEAN, DEVIATION])[..., None, None]
        tokens = self._token_ids(texts)
        return (small.clamp(0, 255) / 255 - mean) / deviation, tokens.to(pictures.device)

"""Soft masks of what texts refer to, by CLIPSeg. Pictures and texts are encoded once, and only pairs decoded."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import CLIPSegForImageSegmentation, CLIPTokenizer

from segmill.engine.errors import SegmillError
from segmill.engine.models.loading import fingerprint, load_part, load_text_reader
from segmill.engine.models.preprocessing import load_preprocessor
from segmill.engine.models.runtime.backend import Backend
from segmill.engine.models.runtime.network import Network, Runner
from segmill.engine.models.runtime.wrapper import Wrapper, probe_pictures
from segmill.kernels.arrays import Host

PAIRS = 32  # decoded at once


class Activations(Wrapper):
    def forward(self, pixels: Tensor) -> Tensor:
        seen = self.model.clip.vision_model(pixels, output_hidden_states=True, interpolate_pos_encoding=True)
        return torch.stack([seen.hidden_states[layer + 1] for layer in self.model.extract_layers], 1)


class Conditions(Wrapper):
    def forward(self, tokens: Tensor) -> Any:
        return self.model.clip.text_projection(self.model.clip.text_model(tokens).pooler_output)


class Logits(Wrapper):
    def forward(self, activations: Tensor, conditions: Tensor) -> Any:
        return self.model.decoder(activations.unbind(1), conditions).logits


class ClipSeg:
    def __init__(self, source: str, batch: int, backend: Backend) -> None:
        model = load_part(CLIPSegForImageSegmentation, source, "", dtype=torch.float32)
        weights = fingerprint(model)
        self._token_ids = load_text_reader(CLIPTokenizer, source, model)
        self._pixels = load_preprocessor(source, backend.device)
        device = backend.device
        dtype = backend.dtype(torch.float16)

        def prepare(name: str, kind: type[Wrapper], rows: int, **probe: Tensor) -> Runner:
            return backend.prepare(
                Network(f"clipseg-{name}", kind(model, device, dtype), weights=weights, probe=probe, batch=rows)
            )

        pixels = probe_pictures(self._pixels.side).to(device, dtype)
        tokens = self._tokens(["a red mug", "two cats"])
        self._see = prepare("vision", Activations, batch, pixels=pixels)
        self._read = prepare("text", Conditions, PAIRS, tokens=tokens)
        self._decode = prepare("decoder", Logits, PAIRS, activations=self._see(pixels), conditions=self._read(tokens))

    def segment(self, pictures: Sequence[Host], texts: Sequence[str]) -> Tensor:
        """[pictures,texts,side,side] uint8 on the model's device. Each mask covers its whole picture."""
        seen = self._see(self._pixels(pictures))
        read = self._read(self._tokens(texts))
        logits = self._decode(seen.repeat_interleave(len(texts), 0), read.repeat(len(pictures), 1)).float()
        if logits.isnan().any():
            raise SegmillError("CLIPSeg gave NaN. Set precision to fp32; if it is, the weights are damaged.")
        return logits.sigmoid().mul(255).round().byte().reshape(len(pictures), len(texts), *logits.shape[1:])

    def _tokens(self, texts: Sequence[str]) -> Tensor:
        return self._token_ids(texts).to(self._pixels.device)

"""Pictures and texts as unit vectors, by SigLIP. They are encoded apart, so a text is read once for many pictures."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import PreTrainedTokenizerFast, SiglipModel

from segmill.engine.errors import SegmillError
from segmill.engine.models.loading import (
    fingerprint,
    load_model_config,
    load_part,
    load_text_reader,
    public_name,
)
from segmill.engine.models.preprocessing import load_preprocessor
from segmill.engine.models.runtime.backend import Backend
from segmill.engine.models.runtime.network import Network
from segmill.engine.models.runtime.wrapper import Wrapper, probe_pictures
from segmill.kernels.arrays import Host

TEXTS = 32  # read at once

# transformers' own defaults for SigLIP have CLIP's special tokens. Nothing uses them, but it warns of them.
logging.getLogger("transformers.configuration_utils").addFilter(lambda record: "got 4940" not in record.getMessage())


class Pooled(Wrapper):
    def forward(self, inputs: Tensor) -> Any:
        return self.model(inputs).pooler_output


class Siglip:
    def __init__(self, source: str, batch: int, backend: Backend) -> None:
        if load_model_config(source).get("model_type") != "siglip":
            raise SegmillError(f"The model that checks pictures must be a SigLIP, and {source} is not.")
        model = load_part(SiglipModel, source, "", dtype=torch.float32)
        self.name = public_name(source)
        self.fingerprint = fingerprint(model)
        # SigLIP's own class needs sentencepiece. Its tokenizer.json holds the same rules.
        self._token_ids = load_text_reader(PreTrainedTokenizerFast, source, model)
        self._pixels = load_preprocessor(source, backend.device)
        self._scale = model.logit_scale.exp().item()
        self._bias = model.logit_bias.item()
        device = backend.device
        dtype = backend.dtype(torch.float16)
        pixels = {"pixels": probe_pictures(self._pixels.side).to(device, dtype)}
        tokens = {"tokens": self._tokens(["a red mug", "two striped cats"])}
        vision = Network("siglip-vision", Pooled(model.vision_model, device, dtype), self.fingerprint, pixels, batch)
        reader = Network("siglip-text", Pooled(model.text_model, device, dtype), self.fingerprint, tokens, TEXTS)
        self._see = backend.prepare(vision)
        self._read = backend.prepare(reader)

    def see(self, pictures: Sequence[Host]) -> Tensor:
        """[P,D], for [H,W,3] uint8 pictures."""
        return normalize(self._see(self._pixels(pictures)).float())

    def read(self, texts: Sequence[str]) -> Tensor:
        """[T,D]."""
        return normalize(self._read(self._tokens(texts)).float())

    def logits(self, seen: Tensor, read: Tensor) -> Tensor:
        """[P,T]: the log-odds that each text is each picture's."""
        logits: Tensor = self._scale * seen @ read.T + self._bias
        if logits.isnan().any():
            raise SegmillError(f"{self.name} gave NaN. Set precision to fp32; if it is, the weights are damaged.")
        return logits

    def _tokens(self, texts: Sequence[str]) -> Tensor:
        """Padded to the full length, as in training: the model reads a text at its last place."""
        return self._token_ids(texts).to(self._pixels.device)

"""Boxes of what texts refer to, by OWLv2. Pictures and texts are encoded once, and only pairs scored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import CLIPTokenizer, Owlv2ForObjectDetection

from segmill.engine.errors import SegmillError
from segmill.engine.models.loading import fingerprint, load_part, load_text_reader
from segmill.engine.models.preprocessing import load_preprocessor
from segmill.engine.models.runtime.backend import Backend
from segmill.engine.models.runtime.network import Network
from segmill.engine.models.runtime.wrapper import Wrapper, probe_pictures
from segmill.kernels.arrays import Host

TEXTS = 32  # read at once


class Detections(NamedTuple):
    """Of one picture, which has a box for each of its patches."""

    boxes: Host  # [patches,4]: x, y, width and height, in pixels
    scores: Host  # [texts,patches], from 0 to 1


class Patches(Wrapper):
    def forward(self, pixels: Tensor) -> Any:
        return self.model.image_embedder(pixels)[0].flatten(1, 2)


class Queries(Wrapper):
    def forward(self, tokens: Tensor) -> Any:
        return self.model.owlv2.text_projection(self.model.owlv2.text_model(tokens).pooler_output)


class Owl:
    def __init__(self, source: str, batch: int, backend: Backend) -> None:
        model = load_part(Owlv2ForObjectDetection, source, "", dtype=torch.float32)
        weights = fingerprint(model)
        self._token_ids = load_text_reader(CLIPTokenizer, source, model)
        self._pixels = load_preprocessor(source, backend.device)
        device = backend.device
        # The heads are small, and stay in PyTorch and in fp32: in 16 bits a box's edges would be pixels out.
        self._box_bias = model.box_bias.to(device)
        self._box_head = model.box_head.to(device)
        self._class_head = model.class_head.to(device)
        del model.box_head, model.class_head

        dtype = backend.dtype(torch.float16)
        pixels = {"pixels": probe_pictures(self._pixels.side).to(device, dtype)}
        tokens = {"tokens": self._tokens(["a red mug", "two cats"])}
        self._see = backend.prepare(Network("owl-vision", Patches(model, device, dtype), weights, pixels, batch))
        self._read = backend.prepare(Network("owl-text", Queries(model, device, dtype), weights, tokens, TEXTS))

    @torch.no_grad()
    def detect(self, pictures: Sequence[Host], texts: Sequence[str]) -> list[Detections]:
        """The model reads the first 14 tokens of a text."""
        squares = [_padded(picture) for picture in pictures]
        patches = self._see(self._pixels(squares)).float()
        queries = self._read(self._tokens(texts)).float().expand(len(pictures), -1, -1)
        scores = self._class_head(patches, queries, None)[0].sigmoid().transpose(1, 2)
        centres, sides = (self._box_head(patches) + self._box_bias).sigmoid().chunk(2, 2)
        if scores.isnan().any():
            raise SegmillError("OWLv2 gave NaN. Set precision to fp32; if it is, the weights are damaged.")
        boxes = torch.cat([centres - sides / 2, sides], 2).cpu().numpy()
        found = zip(squares, boxes, scores.cpu().numpy(), strict=True)
        return [Detections(shares * len(square), own) for square, shares, own in found]

    def _tokens(self, texts: Sequence[str]) -> Tensor:
        return self._token_ids(texts).to(self._pixels.device)


def _padded(picture: Host) -> Host:
    """To a square, below and to the right, as in training."""
    height, width = picture.shape[:2]
    side = max(height, width)
    return np.pad(picture, ((0, side - height), (0, side - width), (0, 0)))

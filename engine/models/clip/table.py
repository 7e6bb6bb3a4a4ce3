"""CLIP's similarity of every picture to every text."""

from collections.abc import Sequence

import torch
from torch.nn.functional import normalize

from segmill.engine.models.clip.model import Clip
from segmill.kernels.arrays import Host


class ClipTable(Clip):
    def table(self, pictures: Host, texts: Sequence[str], device: torch.device) -> Host:
        """[P,T] cosines for [P,H,H,3] uint8 pictures. The network takes pairs, so the shorter list is repeated."""
        rows = torch.arange(max(len(pictures), len(texts)))
        pixels, tokens = self._inputs(torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2), texts)
        embeddings = self._run(pixels[rows % len(pixels)], tokens[rows % len(tokens)])
        seen, read = normalize(embeddings.float(), dim=2).unbind(1)
        return (seen[: len(pictures)] @ read[: len(texts)].T).cpu().numpy()

"""Visible masks from owner maps: runs, areas and boxes in one scan, and COCO's RLE text from the runs."""

from typing import NamedTuple

import numpy as np

from segmill.kernels.arrays import Array, Host
from segmill.kernels.cpu import runs as cpu


class Runs(NamedTuple):
    """A batch's runs, on the host. Pixels are counted down the columns, as in COCO."""

    runs: Host  # uint32: the position where a run starts << 8 | its owner
    starts: Host  # [B+1] int64: scene b has runs[starts[b]:starts[b + 1]]
    areas: Host  # [B,K] int32, for owners 1 to K
    boxes: Host  # [B,K,4] int32: x, y, w, h, or zeros where the area is 0

    def rle(self, scene: int, count: int, pixels: int) -> list[str]:
        """Compressed COCO counts of the background (first) and of owners 1 to `count`, as pycocotools writes them."""
        text, ends = cpu.rle(self.runs[self.starts[scene] : self.starts[scene + 1]], count, pixels)
        counts: list[str] = text[:ends].tobytes().decode("ascii").split(" ")
        return counts


def scan(owners: Array, objects: int) -> Runs:
    """Scan [B,H,W] uint8 owner maps whose values are at most `objects`."""
    if isinstance(owners, np.ndarray):
        runs, starts, table = cpu.scan(np.ascontiguousarray(owners), objects)
    else:
        from segmill.kernels.cuda import runs as cuda

        runs, starts, table = cuda.scan(owners.contiguous(), objects)
    return Runs(runs, starts, table[..., 0], table[..., 1:])

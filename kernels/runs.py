"""Visible masks from owner maps: runs, areas and boxes in one scan, and COCO's RLE text from the runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmill.kernels.arrays import Array, Host
from segmill.kernels.cells import Cells
from segmill.kernels.cpu import runs as cpu
from segmill.kernels.records import CELL_HEIGHT, CELL_WIDTH

SceneRuns = tuple[Host, Host]  # one scene's runs, and its [K,5] areas and boxes


class Runs(NamedTuple):
    """A batch's runs, on the host. Pixels are counted down the columns, as in COCO."""

    runs: Host  # uint32: the position where a run starts << 8 | its owner
    starts: Host  # [B+1] int64: scene b has runs[starts[b]:starts[b + 1]]
    areas: Host  # [B,K] int32, for owners 1 to K
    boxes: Host  # [B,K,4] int32: x, y, w, h, or zeros where the area is 0

    def rle(self, scene: int, count: int, pixels: int) -> list[str]:
        """Compressed COCO counts of the background (first) and of owners 1 to `count`, as pycocotools writes them."""
        text, length = cpu.rle(self.runs[self.starts[scene] : self.starts[scene + 1]], count, pixels)
        counts: list[str] = text[:length].tobytes().decode("ascii").split(" ")
        return counts

    def contacts(self, scene: int, count: int, height: int, least: int, share: float) -> list[list[int]]:
        """Pairs of slots, the lower first, whose masks meet one above the other in at least so many columns.

        Those must also be that share of the upper and lower edges of one of them.
        """
        runs = self.runs[self.starts[scene] : self.starts[scene + 1]]
        pairs: list[list[int]] = cpu.contacts(runs, count, height, least, share).tolist()
        return pairs


def scan(owners: Array, objects: int) -> Runs:
    """Scan [B,H,W] uint8 owner maps whose values are at most `objects`."""
    if isinstance(owners, np.ndarray):
        return gather([_scan_map(owner_map, objects) for owner_map in owners], objects)
    from segmill.kernels.cuda import runs as cuda

    runs, starts, table = cuda.scan(owners.contiguous(), objects)
    return Runs(runs, starts, table[..., 0], table[..., 1:])


def scan_cells(cells: Cells) -> SceneRuns:
    """Cells that no object touches cost nothing."""
    return cpu.scan(cells.owners, cells.places, cells.height, cells.width, len(cells.placed))


def gather(scenes: Sequence[SceneRuns], objects: int) -> Runs:
    runs = np.concatenate([np.empty(0, np.uint32), *(runs for runs, _ in scenes)])
    starts = np.cumsum([0, *(len(runs) for runs, _ in scenes)])
    table = np.array([table for _, table in scenes], np.int32).reshape(len(scenes), objects, 5)
    return Runs(runs, starts, table[..., 0], table[..., 1:])


def _scan_map(owners: Host, objects: int) -> SceneRuns:
    """A whole map is a sheet in which every cell is in its own place."""
    height, width = owners.shape
    sheet = np.pad(owners, ((0, 0), (0, -width % CELL_WIDTH))) if width % CELL_WIDTH else np.ascontiguousarray(owners)
    places = np.arange(0, height, CELL_HEIGHT)[:, None] * sheet.shape[1] + np.arange(0, width, CELL_WIDTH)
    return cpu.scan(sheet, places, height, width, objects)

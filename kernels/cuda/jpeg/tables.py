"""What the JPEG kernels look up."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from segmill.kernels import jpeg_tables as shared
from segmill.kernels.arrays import Host
from segmill.kernels.jpeg import encode
from segmill.kernels.records import RESTART_INTERVAL

MCU_BLOCKS = tl.constexpr(6)  # four of luma, then Cb and Cr
CELL_BLOCKS = tl.constexpr(RESTART_INTERVAL * MCU_BLOCKS.value)
RECIPROCAL_BITS = tl.constexpr(19)
SYMBOLS = tl.constexpr(shared.SYMBOLS)
LENGTH_BITS = tl.constexpr(shared.LENGTH_BITS)

# In `predictors`, beside the distances:
FIRST = tl.constexpr(0)  # its component's first block in the cell, whose DC is predicted to be 0
DUMMY = tl.constexpr(-1)  # wholly outside the image. It is coded as flat, with the DC of the block before it
ABSENT = tl.constexpr(-2)  # in the second half of a last cell that has only one MCU


class Tables(NamedTuple):
    header: bytes  # the file up to its first cell
    zigzag: torch.Tensor  # [64] int16
    reciprocals: torch.Tensor  # [luma or chroma, 64] int32, column by column
    codes: torch.Tensor  # [luma or chroma, DC or AC, SYMBOLS] int32
    predictors: torch.Tensor  # [cells, CELL_BLOCKS] int32: how many blocks back lies the one that predicts the DC


@lru_cache(maxsize=8)
def tables_for(height: int, width: int, quality: int, device: torch.device) -> Tables:
    (blank,) = encode(np.zeros((1, height, width, 3), np.uint8), quality)
    header = shared.read_header(blank)
    arrays = (
        shared.ZIGZAG,
        reciprocals(shared.quantisation_steps(header.coding.quantisation)),
        shared.huffman_codes(header.coding.huffman).view(np.int32),
        _predictors(height, width),
    )
    # These copies block, so the tables are ready for any stream.
    return Tables(header.data, *(torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays))


def reciprocals(steps: Host) -> Host:
    """Rounded up by less than 1, which keeps a product with up to 2048 on the right side of every rounding."""
    return np.asarray(np.ceil((1 << RECIPROCAL_BITS.value) / steps.astype(np.float64)), np.int32)


def _predictors(height: int, width: int) -> Host:
    columns = triton.cdiv(width, 16)
    cells = triton.cdiv(triton.cdiv(height, 16) * columns, RESTART_INTERVAL)
    predictors = np.empty((cells, CELL_BLOCKS.value), np.int32)
    latest = np.full((3, cells), -1)  # each component's last real block
    for block in range(CELL_BLOCKS.value):
        mcu, part = divmod(block, MCU_BLOCKS.value)
        row, column = np.divmod(RESTART_INTERVAL * np.arange(cells) + mcu, columns)
        down, right = divmod(part, 2) if part < 4 else (0, 0)
        real = (16 * row + 8 * down < height) & (16 * column + 8 * right < width)
        previous = latest[max(0, part - 3)]
        cases = [16 * row >= height, ~real, previous < 0]
        predictors[:, block] = np.select(cases, [ABSENT.value, DUMMY.value, FIRST.value], block - previous)
        previous[real] = block
    return predictors

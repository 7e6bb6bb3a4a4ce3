"""JPEG in four launches: transform, code each cell into a slot, count the cells' bytes, and write them in a row.

The host waits twice a batch, on the current stream: for the files' sizes, and for their bytes.
"""

from itertools import pairwise
from typing import cast

import torch
import triton

from segmill.kernels.cuda.jpeg.forward import transform_kernel
from segmill.kernels.cuda.jpeg.huffman import SLOT_WORDS, huffman_kernel, stuff_kernel
from segmill.kernels.cuda.jpeg.tables import CELL_BLOCKS, Tables, tables_for
from segmill.kernels.records import RESTART_INTERVAL

# The transform's programs have four warps. The others have one, for one cell: its prefix sums then stay in the warp,
# and Triton 3.6 can't spread a warp's lanes over several cells, as it does with a larger tile.
MCUS = 16
CELLS = 1
BYTES = 128
# The interpreter's time goes by programs far more than by their size.
INTERPRETER_MCUS = 128
INTERPRETER_CELLS = 64


def encode(images: torch.Tensor, quality: int) -> list[bytes]:
    _, height, width, _ = images.shape
    tables = tables_for(height, width, quality, images.device)
    return entropy_code(transform(images, tables), tables)


def transform(images: torch.Tensor, tables: Tables) -> torch.Tensor:
    """[B,cells,CELL_BLOCKS,64] int16 quantised coefficients, column by column."""
    batch, height, width, _ = images.shape
    cells = len(tables.predictors)
    mcus = RESTART_INTERVAL * cells
    coefficients = images.new_empty((batch, cells, CELL_BLOCKS.value, 64), dtype=torch.int16)
    wide = width % 16 == 0 and images.data_ptr() % 16 == 0
    tile = MCUS if images.is_cuda else INTERPRETER_MCUS
    transform_kernel[(triton.cdiv(batch * mcus, tile),)](
        images, tables.reciprocals, coefficients, batch, mcus, height, width, wide, tile
    )
    return coefficients


def entropy_code(coefficients: torch.Tensor, tables: Tables) -> list[bytes]:
    batch, cells, _, _ = coefficients.shape
    tile = CELLS if coefficients.is_cuda else INTERPRETER_CELLS
    grid = (triton.cdiv(batch * cells, tile),)
    slots = coefficients.new_empty((batch * cells, SLOT_WORDS.value), dtype=torch.int32)
    lengths = slots.new_empty(batch * cells)
    huffman_kernel[grid](
        coefficients, tables.zigzag, tables.predictors, tables.codes, slots, lengths, batch, cells, tile, num_warps=1
    )

    sizes = slots.new_empty(batch * cells, dtype=torch.int64)
    stuff_kernel[grid](slots, lengths, sizes, None, batch, cells, len(tables.header), False, tile, BYTES, num_warps=1)
    ends = sizes.cumsum(0)
    bounds = [0, *ends[cells - 1 :: cells].tolist()]
    files = slots.new_empty(bounds[-1], dtype=torch.uint8)
    stuff_kernel[grid](slots, lengths, ends, files, batch, cells, len(tables.header), True, tile, BYTES, num_warps=1)

    # torch keeps pinned buffers, and hands this one out again only when every view of it is gone.
    host = torch.empty(bounds[-1], dtype=torch.uint8, pin_memory=files.is_cuda).copy_(files).numpy().data
    jpegs = [host[start:end] for start, end in pairwise(bounds)]
    for jpeg in jpegs:
        jpeg[: len(tables.header)] = tables.header
    return cast(list[bytes], jpegs)

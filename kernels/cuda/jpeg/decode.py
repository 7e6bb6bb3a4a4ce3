"""JPEGs of any sizes in three launches: read the coefficients, transform them, and convert the colours.

The host waits once, on the current stream, for the number of restart markers.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import triton

from segmill.kernels.arrays import Host
from segmill.kernels.cuda.jpeg.inverse import coefficients_kernel, pixels_kernel, samples_kernel
from segmill.kernels.cuda.pixels import upload
from segmill.kernels.jpeg_tables import ZIGZAG, Coding, Located, decoding_tables, quantisation_steps
from segmill.kernels.records import JPEG_FILE

BLOCKS = 32
PIXELS = 512
PROGRAMS = 32  # for each file, at most


def decode(data: torch.Tensor, located: Sequence[Located], rgb: torch.Tensor) -> None:
    """Fill the flat `rgb` with the files' pixels. `data` begins with the first file, and any bytes may lie between."""
    codings = tuple(sorted({file.coding for file in located}))
    records, intervals = _records(located, codings)
    if 3 * (records["width"] * records["height"]).sum() > len(rgb) or records["end"].max() > len(data):
        raise ValueError("the files don't fit their buffers")
    codes, coded_order, steps = _tables(codings, data.device)
    files = upload(records, data.device)

    markers = torch.nonzero((data[:-1] == 0xFF) & (data[1:] >> 3 == 0xD0 >> 3)).ravel()
    first_markers = torch.searchsorted(markers, upload(records["scan"], data.device))
    count = int(intervals.sum())
    owners = torch.repeat_interleave(upload(intervals, data.device), output_size=count)
    coefficients = data.new_zeros((int(records["blocks"].sum()), 64), dtype=torch.int16)
    coefficients_kernel[(count,)](
        data, files, owners, markers, len(markers), first_markers, codes, coefficients, num_warps=1
    )

    samples = data.new_empty(coefficients.shape)
    grid = len(records), min(PROGRAMS, triton.cdiv(int(records["blocks"].max()), BLOCKS))
    samples_kernel[grid](files, coefficients, coded_order, steps, samples, BLOCKS)
    pixels_kernel[grid](files, samples, rgb, PIXELS)


def _records(located: Sequence[Located], codings: Sequence[Coding]) -> tuple[Host, Host]:
    """[N] JPEG_FILE, and each file's number of restart intervals."""
    numbers = {coding: number for number, coding in enumerate(codings)}
    records = np.zeros(len(located), JPEG_FILE)
    _, records["scan"], records["end"], records["width"], records["height"], own = zip(*located, strict=True)
    records["scan"] -= located[0].start
    records["end"] -= located[0].start
    records["coding"] = list(map(numbers.__getitem__, own))
    sampling, restart = np.array([(coding.sampling, coding.restart) for coding in codings])[records["coding"]].T
    mcus = -(-records["width"] // (8 * sampling)) * -(-records["height"] // (8 * sampling))
    interval_mcus = np.where(restart, restart, mcus)
    intervals = -(-mcus // interval_mcus)
    records["sampling"] = sampling
    records["blocks"] = mcus * (sampling**2 + 2)
    records["interval_blocks"] = interval_mcus * (sampling**2 + 2)
    records["first_block"][1:] = np.cumsum(records["blocks"])[:-1]
    records["first_interval"][1:] = np.cumsum(intervals)[:-1]
    records["first_pixel"][1:] = np.cumsum(records["width"] * records["height"])[:-1]
    return records, intervals


@lru_cache(maxsize=8)
def _tables(codings: tuple[Coding, ...], device: torch.device) -> list[torch.Tensor]:
    """Each coding's codes, where each coefficient of a block is in the coded order, and each coding's steps."""
    codes = [decoding_tables(coding.huffman) for coding in codings]
    steps = [quantisation_steps(coding.quantisation) for coding in codings]
    # These copies block, so the tables are ready for any stream.
    return [
        torch.from_numpy(np.array(table, np.int32, order="C")).to(device)
        for table in (codes, np.argsort(ZIGZAG), steps)
    ]

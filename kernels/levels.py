"""Stored levels into the atlas, as premultiplied pixels: round(colour * alpha / 255)."""

from typing import Any

import numpy as np

from segmill.kernels.arrays import Array, Host
from segmill.kernels.cpu.jpeg import images
from segmill.kernels.cpu.jpeg.decode import tables_of
from segmill.kernels.jpeg_tables import read_header


def decode_level(jpeg: bytes, alpha: bytes, out: Host) -> None:
    """On the CPU: fill the int32 `out` from a bank's JPEG and its alpha bytes. The colours are libjpeg-turbo's."""
    header = read_header(jpeg)
    width, height = header.size
    if not width * height == len(alpha) == len(out):
        raise ValueError("the level's colour, alpha and room differ in size")
    data = np.frombuffer(jpeg, np.uint8)
    cover = np.frombuffer(alpha, np.uint8)
    tables = tables_of(header)
    images.decode_level(
        data, len(header.data), tables, header.coding.sampling, width, height, cover, out.view(np.uint32)
    )


def premultiply(atlas: Any, entries: Host, colour: Array, alpha: Array) -> None:
    """With Triton: write `entries` ([N] ENTRY) from flat RGB and alpha bytes that a decoder has left on the device."""
    from segmill.kernels.cuda import premultiply as cuda

    cuda.premultiply(atlas, entries, colour, alpha)

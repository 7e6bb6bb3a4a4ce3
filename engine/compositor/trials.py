"""Tiny runs of the GPU's back ends. Each of them imports on machines where it can't start."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import simplejpeg

from segmill.engine.compositor.backends import Backends
from segmill.engine.compositor.decoders import make_decoder
from segmill.engine.compositor.encoders import make_encoder
from segmill.engine.compositor.gpu import installed, torch_cuda
from segmill.engine.compositor.staging import Staging
from segmill.engine.errors import SegmillError, first_line
from segmill.kernels.arrays import empty, to_device, to_host, wait_for
from segmill.kernels.iou import pairwise_iou
from segmill.kernels.jpeg import encode
from segmill.kernels.jpeg_tables import locate
from segmill.kernels.records import MCU

SIDE = 64
QUALITY = 90


@cache
def kernels_problem(device: str) -> str | None:
    """Why Triton's kernels don't run on this torch device, or None."""
    if not installed("triton"):
        return "Triton is not installed. Run `pip install triton`."
    if failure := _failure(lambda: _launch(device)):
        return f"Triton doesn't start: {failure} It needs a C compiler and Python's headers (gcc, python3-dev)."
    return None


@cache
def codec_problem(setting: str, name: str, device: str) -> str | None:
    """Why this "decoder" or "encoder" doesn't work on this torch device, or None."""
    trial = partial(_decode if setting == "decoder" else _encode, name, device)
    if name == "triton":
        failure = _failure(trial)
        return failure and f"It doesn't start: {failure}"
    cuda = torch_cuda() or 13
    if name == "dali":
        module = "nvidia.dali"
        package = f"nvidia-dali-cuda{cuda}0"
    else:
        module = "nvidia.nvimgcodec"
        package = f"nvidia-nvimgcodec-cu{cuda}[nvjpeg]"
    install = f'`pip install "{package}"`'
    if not installed(module):
        return f"It is not installed. Run {install}."
    failure = _failure(trial)
    return failure and f"It doesn't start: {failure} The build for this torch comes with {install}."


def _failure(trial: Callable[[], None]) -> str | None:
    try:
        trial()
    except Exception as error:  # the libraries raise all kinds
        return f"{first_line(error)}."
    return None


def _launch(device: str) -> None:
    import torch

    to_host(pairwise_iou(torch.ones((1, 2, SIDE, SIDE), dtype=torch.bool, device=device)))


def _encode(name: str, device: str) -> None:
    """An encoder checks its own first batch. Noise takes it through far more of its codes than a flat image would."""
    images = to_device(np.random.default_rng(0).integers(0, 256, (1, SIDE, SIDE, 3), np.uint8), device)
    wait_for(images)
    with ThreadPoolExecutor(1) as pool:
        make_encoder(Backends(device, "turbo", name), QUALITY, pool, 1)(images)


def _decode(name: str, device: str) -> None:
    """A tinted grain in two cells. The Triton decoder also checks that its pixels are exact."""
    image = np.random.default_rng(0).integers(0, 24, (MCU, 3 * MCU, 1), np.uint8) + np.array([200, 120, 40], np.uint8)
    flat = empty((image.size,), "uint8", device)
    decoder = make_decoder(Backends(device, name, "turbo"), 1)
    assert decoder
    (jpeg,) = encode(image[None], QUALITY)
    staging = Staging(len(jpeg), device)
    staging.array[:] = np.frombuffer(jpeg, np.uint8)
    decoder(staging, [locate(jpeg, 0)], flat)
    if np.abs(to_host(flat).astype(int) - simplejpeg.decode_jpeg(jpeg).ravel()).max() > 4:
        raise SegmillError("It decodes an image to other colours than libjpeg-turbo does.")

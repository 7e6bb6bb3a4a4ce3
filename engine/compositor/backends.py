"""Which device, decoder and encoder a run uses."""

import ctypes
from importlib.util import find_spec
from typing import NamedTuple

from segmill.engine.errors import SegmillError

_INSTALL = 'Install the `cuda` extra: pip install ".[cuda]" in the checkout.'


class Backends(NamedTuple):
    device: str | None  # a torch device for the Triton kernels, or None for NumPy and Numba
    decoder: str  # "dali" or "turbo"
    encoder: str  # "nvjpeg" or "turbo"

    def __str__(self) -> str:
        codecs = {"dali": "DALI", "nvjpeg": "nvJPEG", "turbo": "libjpeg-turbo"}
        kernels = f"Triton on {self.device}" if self.device else "Numba on the CPU"
        return f"{kernels}, decoding with {codecs[self.decoder]}, encoding with {codecs[self.encoder]}"


CPU = Backends(None, "turbo", "turbo")


def installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False


def cuda_problem() -> str | None:
    """Why the CUDA path can't run, or None. Without a driver, this doesn't import torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "There is no NVIDIA driver."
    if not (installed("torch") and installed("triton")):
        return f"torch or Triton is missing. {_INSTALL}"
    import torch

    return None if torch.cuda.is_available() else f"torch {torch.__version__} finds no CUDA device."


def choose_backends(device: str = "auto", decoder: str = "auto", encoder: str = "auto") -> Backends:
    """Only `auto` chooses: anything asked for by name is there, or an error."""
    if device not in ("auto", "cpu", "cuda"):
        raise SegmillError(f"device must be auto, cpu or cuda, not {device!r}.")
    problem = "The device is the CPU." if device == "cpu" else cuda_problem()
    if problem and device == "cuda":
        raise SegmillError(f"Can't use --device cuda. {problem}")

    def codec(setting: str, asked: str, name: str, module: str) -> str:
        if asked not in ("auto", name, "turbo"):
            raise SegmillError(f"{setting} must be auto, {name} or turbo, not {asked!r}.")
        obstacle = problem or (None if installed(module) else f"{module} is missing. {_INSTALL}")
        if asked == name and obstacle:
            raise SegmillError(f"Can't use --{setting} {name}. {obstacle}")
        return "turbo" if obstacle or asked == "turbo" else name

    return Backends(
        None if problem else "cuda",
        codec("decoder", decoder, "dali", "nvidia.dali"),
        codec("encoder", encoder, "nvjpeg", "nvidia.nvimgcodec"),
    )

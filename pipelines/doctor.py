"""`segmill doctor`: what is installed, and which paths a run would take."""

import platform
from dataclasses import dataclass
from importlib import metadata

from segmill.engine.compositor.backends import choose_backends, cuda_problem
from segmill.engine.folders import cache_folder
from segmill.pipelines.workers import worker_count

# What each is for, and the names of the distributions that provide it.
_PACKAGES = {
    "CPU kernels": ("numba",),
    "CPU codec": ("simplejpeg",),
    "tensors": ("torch",),
    "GPU kernels": ("triton",),
    "GPU decoder": ("nvidia-dali-cuda130", "nvidia-dali-cuda120"),
    "GPU encoder": ("nvidia-nvimgcodec-cu13", "nvidia-nvimgcodec-cu12"),
    "models": ("diffusers",),
    "engines": ("tensorrt", "tensorrt-cu13", "tensorrt-rtx"),
}


@dataclass(frozen=True)
class Diagnosis:
    versions: dict[str, str]  # by purpose; empty where nothing is installed
    gpu: str  # its name, or why there is none
    backends: str  # what `--device auto` takes
    workers: int
    cache: str


def _version(names: tuple[str, ...]) -> str:
    found = (next(iter(metadata.distributions(name=name)), None) for name in names)
    return next((f"{package.name} {package.version}" for package in found if package), "")


def doctor() -> Diagnosis:
    versions = {"segmill": metadata.version("segmill"), "Python": platform.python_version()}
    versions |= {purpose: _version(names) for purpose, names in _PACKAGES.items()}
    if not (gpu := cuda_problem()):
        import torch

        gpu = torch.cuda.get_device_name()
    return Diagnosis(versions, gpu, str(choose_backends()), worker_count(None), str(cache_folder("")))

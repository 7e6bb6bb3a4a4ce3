"""Whether torch can use a GPU here and, if not, what to install."""

import ctypes
import os
import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from segmill.engine.errors import first_line

PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA = "0x10de"
_DISPLAY_CLASS = "0x03"


def installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False


def driver_cuda() -> int | None:
    """The newest major version of CUDA that the driver runs, or None without a driver. This doesn't start CUDA."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000 or None  # the toolkit's stub of the library gives none


def torch_cuda() -> int | None:
    """The major version of CUDA that torch was built for."""
    import torch

    return int(torch.version.cuda.split(".")[0]) if torch.version.cuda else None


def has_gpu() -> bool:
    """Whether there is any sign of an NVIDIA GPU, usable or not."""
    for device in PCI_DEVICES.glob("*"):
        with suppress(OSError):
            vendor = (device / "vendor").read_text().strip()
            if vendor == _NVIDIA and (device / "class").read_text().startswith(_DISPLAY_CLASS):
                return True
    return driver_cuda() is not None


def cuda_problem() -> str | None:
    """Why the CUDA path can't run, or None. Without a driver, this doesn't import torch."""
    driver = driver_cuda()
    if driver is None:
        advice = " Install one or, for a container, start it with --gpus all." if has_gpu() else ""
        return f"There is no NVIDIA driver.{advice}"
    if driver < 12:
        return f"The driver runs CUDA {driver} at most. Update it to version 580 or later."
    if not installed("torch"):
        return f"torch is not installed. {_get_torch(driver)}"
    try:
        import torch
    except (ImportError, OSError) as error:
        return f"torch can't be imported: {first_line(error)}. {_get_torch(driver)}"
    built = torch_cuda()
    if built is None:
        return f"torch {torch.__version__} was built without CUDA. {_get_torch(driver)}"
    # torch gives its reason only as a warning.
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if available:
        return None
    if built > driver:
        mismatch = f"torch {torch.__version__} needs CUDA {built}, and the driver runs CUDA {driver} at most."
        return f"{mismatch} Update the driver, or change torch. {_get_torch(driver)}"
    if warned:
        return f"torch {torch.__version__} can't start CUDA: {first_line(warned[0].message)}."
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    advice = "See whether nvidia-smi does." if visible is None else f"CUDA_VISIBLE_DEVICES is {visible!r}."
    return f"torch {torch.__version__} finds no CUDA device. {advice}"


def _get_torch(driver: int) -> str:
    """PyPI's torch is for CUDA 13."""
    index = " --index-url https://download.pytorch.org/whl/cu126" if driver == 12 else ""
    return f"Run `pip install --force-reinstall torch{index}`."

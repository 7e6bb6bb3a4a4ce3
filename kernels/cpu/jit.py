"""Numba's decorator with the project's settings, keeping the function's type."""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _stamp(module: str) -> str:
    """A hash of a module's source, and of all of segmill's that it imports."""
    path = getattr(sys.modules.get(module), "__file__", None)
    source = Path(path).read_text("utf-8") if path else ""
    sources = "".join(map(_stamp, re.findall(r"^from (segmill\S+) import", source, re.MULTILINE)))
    return xxhash.xxh32_hexdigest((source + sources).encode())


def _jit(function: Function, **options: Any) -> Function:
    # Numba's cache misses a change to a callee or a constant in another file, so its entries are named by the stamp.
    function.__qualname__ += f"_{_stamp(function.__module__)}"
    return cast(Function, numba.njit(nogil=True, error_model="numpy", **options)(function))


def compiled(function: Function) -> Function:
    return _jit(function, cache=True)


def uncounted(function: Function) -> Function:
    """For code that makes no array. Without Numba's runtime, a slice costs no atomic reference count."""
    return _jit(function, cache=True, _nrt=False)


def inlined(function: Function) -> Function:
    """For the steps of a hot loop. Multiplications and additions may fuse."""
    return _jit(function, forceinline=True, fastmath={"contract", "nnan"}, _nrt=False)

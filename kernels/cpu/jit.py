"""Numba's decorator with the project's settings, keeping the function's type."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For floating-point steps of a loop that must vectorise. Multiplications and additions may fuse."""
    return cast(Function, numba.njit(forceinline=True, fastmath={"contract", "nnan"}, error_model="numpy")(function))

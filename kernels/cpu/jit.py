"""Numba's decorator with the project's settings, keeping the function's type. It is tuned to compile quickly."""

import gc
import logging
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import xxhash
from numba import types
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _stamp(module: str) -> str:
    """A hash of a module's source, and of all of segmill's that it imports."""
    path = getattr(sys.modules.get(module), "__file__", None)
    source = Path(path).read_text("utf-8") if path else ""
    stamps = "".join(map(_stamp, _imported(source)))
    return xxhash.xxh32_hexdigest((source + stamps).encode())


def _imported(source: str) -> Iterator[str]:
    """The modules of segmill's that a source imports from, or imports whole, as in `from a_package import a_module`."""
    for origin, names in re.findall(r"^from (segmill\S+) import (.*)", source, re.MULTILINE):
        yield origin
        members = (f"{origin}.{name.split()[0]}" for name in names.split(", "))
        yield from (member for member in members if member in sys.modules)


@cache
def _announce() -> None:
    logging.getLogger("segmill").info("Compiling the kernels for this processor. Later runs start at once.")


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A function as compiled code calls it: compiled once for all constants, not once for each."""

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        _announce()  # a cached kernel never asks for its callees
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function as Python calls it. Only this needs the code that unpacks Python's objects, and a cache."""

    callee: _Callee

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.callee)

    def compile(self, signature: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # the compiler makes millions of objects, and keeps them
        try:
            return super().compile(signature)
        finally:
            if collecting:
                gc.enable()


def _jit(function: Function, **options: Any) -> Function:
    # Numba's cache misses a change to a callee or a constant in another file, so its entries are named by the stamp.
    function.__qualname__ += f"_{_stamp(function.__module__)}"
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    kernel = _Kernel(function, locals={}, targetoptions=options)
    kernel.callee = _Callee(function, locals={}, targetoptions=options | {"no_cpython_wrapper": True})
    kernel.enable_caching()
    return cast(Function, kernel)


def compiled(function: Function) -> Function:
    return _jit(function)


def uncounted(function: Function) -> Function:
    """For code that makes no array. Without Numba's runtime, a slice costs no atomic reference count."""
    return _jit(function, _nrt=False)


def inlined(function: Function) -> Function:
    """For the steps of a hot loop. Multiplications and additions may fuse."""
    return _jit(function, forceinline=True, fastmath={"contract", "nnan"}, _nrt=False)

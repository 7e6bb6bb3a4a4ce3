"""Compiles Triton kernels for the H100, which needs no GPU but a process without the interpreter."""

import importlib
import subprocess
import tempfile
from functools import cache

import loky


@cache
def _compiler():
    """One for all the tests, since most of its time would go on imports."""
    return loky.ProcessPoolExecutor(1, timeout=30, env={"TRITON_INTERPRET": "0"})


def compile_for_h100(module, kernel, arguments, warps=4):
    """`arguments` gives each parameter's Triton type, such as "*u8" or "i32", or a constexpr's value.

    A height or width of type "i32" is a multiple of 16, and one of type "i32 odd" may be anything.
    """
    return _compiler().submit(_usage_and_sass, module, kernel, arguments, warps).result()


def _usage_and_sass(module, name, arguments, warps):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    kernel = getattr(importlib.import_module(module), name)
    given = dict(zip(kernel.arg_names, arguments, strict=True))
    signature = {key: value.split()[0] if isinstance(value, str) else "constexpr" for key, value in given.items()}
    constants = {key: value for key, value in given.items() if not isinstance(value, str)}
    # A launch specialises on pointers and sizes that are multiples of 16, as they are on the usual canvases.
    sides = [key for key in ("height", "width") if given.get(key) == "i32"]
    aligned = [i for i, key in enumerate(given) if signature[key].startswith("*") or key in sides]
    source = ASTSource(kernel, signature, constants, {(i,): [["tt.divisibility", 16]] for i in aligned})
    built = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": warps})
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(built.asm["cubin"])
        cubin.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name], text=True)
    return usage + built.asm["sass"]

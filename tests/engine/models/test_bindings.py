"""Every use of TensorRT in the runtime, held against the names and signatures in TensorRT 11's own bindings."""

import ast
import json
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from segmill.engine.models.runtime import execute

# The TensorRT class behind each variable of the runtime.
CLASSES = {
    "trt": "",
    "builder": "Builder",
    "parser": "OnnxParser",
    "profile": "IOptimizationProfile",
    "config": "IBuilderConfig",
    "context": "IExecutionContext",
    "self._runtime": "Runtime",
    "self._engine": "ICudaEngine",
}

# The bindings link to libraries of several gigabytes. To describe themselves, they need only these symbols from them.
SYMBOLS = ("getNvOnnxParserVersion", "getPluginRegistry", "getBuilderPluginRegistry", "initLibNvInferPlugins")
DESCRIBE = """
import ctypes, functools, json, os, sys
request = json.load(sys.stdin)
for library in request["libraries"]:
    ctypes.CDLL(library)
sys.setdlopenflags(os.RTLD_LAZY)
import tensorrt_bindings as trt
assert trt.__version__.startswith("11.")
found = {name: functools.reduce(getattr, name.split("."), trt) for name in request["names"]}
json.dump({name: (it.__init__ if isinstance(it, type) else it).__doc__ or "" for name, it in found.items()}, sys.stdout)
"""


def _name(node: ast.AST) -> str | None:
    text = ast.unparse(node)
    for variable, owner in CLASSES.items():
        if isinstance(node, ast.Attribute) and re.fullmatch(rf"{variable}(\.\w+)+", text):
            return (owner + text.removeprefix(variable)).lstrip(".")
    return None


def _arities(documentation: str) -> set[int]:
    """How many arguments, after `self`, the overloads in a pybind11 docstring take."""
    counts = set()
    for parameters in re.findall(r"^(?:\d+\. )?\w+\(self: (.*)\) -> ", documentation, re.MULTILINE):
        total = len(re.findall(r", \w+: ", parameters))
        counts |= set(range(total - parameters.count(" = "), total + 1))
    return counts


@pytest.mark.skipif(not find_spec("tensorrt_bindings") or not shutil.which("cc"), reason="needs the bindings and cc")
def test_every_name_and_call_exists_in_tensorrt_11(tmp_path):
    nodes = [
        node for path in Path(execute.__file__).parent.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    names = {name for node in nodes if (name := _name(node))} | {f"DataType.{name}" for name in execute.TORCH_TYPES}
    calls = {(name, len(node.args)) for node in nodes if isinstance(node, ast.Call) and (name := _name(node.func))}
    assert ("IExecutionContext.execute_async_v3", 1) in calls and len(calls) > 20

    libraries = [tmp_path / f"lib{name}.so.11" for name in ("nvinfer", "nvinfer_plugin", "nvonnxparser")]
    source = "".join(f"int {symbol}() {{ return 0; }}" for symbol in SYMBOLS).encode()
    for path in libraries:
        subprocess.run(["cc", "-shared", f"-Wl,-soname,{path.name}", "-xc", "-", "-o", path], input=source, check=True)
    request = json.dumps({"libraries": list(map(str, libraries)), "names": sorted(names)})
    result = subprocess.run(
        [sys.executable, "-c", DESCRIBE], input=request, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    documentation = json.loads(result.stdout)
    assert [(name, count) for name, count in calls if count not in _arities(documentation[name])] == []
    for name in ("set_input_shape", "set_tensor_address", "execute_async_v3"):
        assert "-> bool" in documentation[f"IExecutionContext.{name}"]

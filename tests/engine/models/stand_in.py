"""A TensorRT that needs no GPU: tensorrt-rtx really builds each engine, and ONNX Runtime runs its graph instead.

The running side works through raw addresses and reports failure by returning False or None, as TensorRT's does.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from segmill.engine.models.runtime.target import BuildTarget

rtx = pytest.importorskip("tensorrt_rtx")

CPU = torch.device("cpu")
SCRATCH = 4096
RTX = BuildTarget(rtx, CPU, "no GPU", (9, 0))


class Stream:
    """As torch's. The default one's handle is 0, and `WAITS` lists who waited for whom."""

    def __init__(self, device: Any = None, handle: int = 0xCAFE) -> None:
        self.cuda_stream = handle

    def wait_stream(self, other: "Stream") -> None:
        WAITS.append((self.cuda_stream, other.cuda_stream))


WAITS: list[tuple[int, int]] = []


def session(model: Any) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # The optimiser would fuse fp8 rounding into integer operators.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def _view(address: int, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    memory = (ctypes.c_char * (int(np.prod(shape)) * np.dtype(dtype).itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(shape)


class _Engine:
    """Also its own execution context."""

    device_memory_size_v2 = SCRATCH

    def __init__(self, plan: bytes) -> None:
        model = onnx.load_from_string(plan)
        self.session = session(plan)
        self.batch = int(model.doc_string)
        self.types = {value.name: value.type.tensor_type for value in [*model.graph.input, *model.graph.output]}
        self.output = model.graph.output[0].name
        self.num_io_tensors = len(self.types)
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.addresses: dict[str, int] = {}
        self.scratch = 0

    def create_execution_context(self, strategy: Any) -> "_Engine":
        assert strategy == rtx.ExecutionContextAllocationStrategy.USER_MANAGED
        return self

    def get_tensor_name(self, index: int) -> str:
        return sorted(self.types)[index]

    def get_tensor_mode(self, name: str) -> Any:
        return rtx.TensorIOMode.OUTPUT if name == self.output else rtx.TensorIOMode.INPUT

    def get_tensor_dtype(self, name: str) -> Any:
        return {onnx.TensorProto.FLOAT: rtx.float32, onnx.TensorProto.FLOAT16: rtx.float16}[self.types[name].elem_type]

    def set_input_shape(self, name: str, shape: tuple[int, ...]) -> bool:
        self.shapes[name] = shape
        return 1 <= shape[0] <= self.batch and shape == tuple(self.get_tensor_shape(name))

    def get_tensor_shape(self, name: str) -> Any:
        rows = self.shapes.get(name, next(iter(self.shapes.values())))[0]
        return rtx.Dims([rows, *(size.dim_value for size in self.types[name].shape.dim[1:])])

    def set_tensor_address(self, name: str, address: int) -> bool:
        self.addresses[name] = address
        return name in self.types

    def set_device_memory(self, address: int, size: int) -> None:
        self.scratch = size if address else 0

    def execute_async_v3(self, stream: int) -> bool:
        assert stream and WAITS[-1] == (stream, 0), "it needs a stream of its own, which has waited for the inputs"
        if self.scratch < SCRATCH or self.addresses.keys() != self.types.keys():
            return False
        arrays = {
            name: _view(
                self.addresses[name],
                tuple(self.get_tensor_shape(name)),
                onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type),
            )
            for name, kind in self.types.items()
        }
        output = arrays.pop(self.output)
        output[:] = self.session.run(None, arrays)[0]
        return True


class StandIn:
    """In place of the `tensorrt` module. `built` counts its builds."""

    __version__ = rtx.__version__

    def __init__(self) -> None:
        self.built = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(rtx, name)

    def OnnxParser(self, graph: Any, logger: Any) -> Any:
        self.parser = mock.Mock(wraps=rtx.OnnxParser(graph, logger))
        return self.parser

    def Builder(self, logger: Any) -> Any:
        real = rtx.Builder(logger)
        profile = real.create_optimization_profile()

        def build(graph: Any, config: Any) -> bytes:
            config.builder_optimization_level = 0  # the engine is never run
            assert real.build_serialized_network(graph, config) is not None
            self.built += 1
            model = onnx.load(self.parser.parse_from_file.call_args.args[0])
            model.doc_string = str(profile.get_shape(model.graph.input[0].name)[2][0])
            return model.SerializeToString()

        return mock.Mock(wraps=real, build_serialized_network=build, create_optimization_profile=lambda: profile)

    def Runtime(self, logger: Any) -> Any:
        return SimpleNamespace(deserialize_cuda_engine=lambda plan: _Engine(plan) if plan.strip(b"\0") else None)


@contextmanager
def stand_in_target() -> Iterator[BuildTarget]:
    """Inside the block, the product finds this target for any device."""
    target = BuildTarget(StandIn(), CPU, "no GPU", (9, 0))
    with (
        mock.patch("torch.cuda.current_stream", return_value=Stream(handle=0)),
        mock.patch("torch.cuda.Stream", Stream),
        mock.patch("segmill.engine.models.runtime.runners.find_target", return_value=target),
        mock.patch("segmill.engine.models.runtime.target.find_target", return_value=target),
    ):
        yield target

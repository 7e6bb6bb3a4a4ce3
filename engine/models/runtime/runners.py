"""Makes a network callable in the chosen runtime."""

import logging
from importlib.util import find_spec

import torch
from torch import Tensor

from segmill.engine.errors import SegmillError, first_line
from segmill.engine.models.runtime.network import Network, Runner
from segmill.engine.models.runtime.settings import Precision, Runtime
from segmill.engine.models.runtime.target import find_target

log = logging.getLogger(__name__)


def choose_runtime(runtime: Runtime, precision: Precision, device: torch.device) -> Runtime:
    """Resolves `auto`, and refuses what this machine can't do before any weights are loaded."""
    if device.type == "cuda" and not torch.cuda.is_available():
        raise SegmillError("PyTorch sees no CUDA device. Check the driver, or use the CPU.")
    if runtime == "auto":
        runtime = _fastest(device)
    if runtime == "tensorrt":
        find_target(device)
    elif precision == "fp8":
        raise SegmillError("fp8 needs the tensorrt runtime: a CUDA device, and the tensorrt extra.")
    return runtime


def _fastest(device: torch.device) -> Runtime:
    if device.type != "cuda":
        return "eager"
    if not find_spec("tensorrt"):
        return "compiled"
    try:
        find_target(device)
    except SegmillError as error:
        log.warning("TensorRT is installed, but is passed over. %s", error)
        return "compiled"
    return "tensorrt"


def make_runner(network: Network, runtime: Runtime, device: torch.device, *, retry: bool = True) -> Runner:
    """A function like `network.module` that takes any number of rows, and casts its inputs to the probe's types."""
    if runtime == "tensorrt":
        from segmill.engine.models.runtime.engines import ensure_engine, open_engine

        target = find_target(device)
        ensure_engine(network, target, retry=retry)
        return batched(open_engine(network, target), network)
    return batched(_compiled(network) if runtime == "compiled" else network.module, network)


def runner_or_eager(network: Network, runtime: Runtime, device: torch.device) -> Runner:
    """For a runtime that `auto` chose. fp8 was asked for by name, and eager PyTorch has none."""
    if runtime == "eager" or network.calibrate:
        return make_runner(network, runtime, device)
    try:
        run = make_runner(network, runtime, device, retry=False)
        run(*network.probe_rows(1))  # torch compiles at the first call
    except Exception as error:
        reason = first_line(error)
        log.warning("%s runs in eager PyTorch, since the %s runtime failed: %s", network.name, runtime, reason)
        return make_runner(network, "eager", device)
    return run


def batched(run: Runner, network: Network) -> Runner:
    # The closure must not hold the network: once an engine stands in for the module, its weights can be freed.
    batch = network.batch
    dtypes = [tensor.dtype for tensor in network.probe.values()]

    @torch.no_grad()
    def run_in_batches(*inputs: Tensor) -> Tensor:
        columns = [tensor.to(dtype).split(batch) for tensor, dtype in zip(inputs, dtypes, strict=True)]
        outputs = [run(*rows) for rows in zip(*columns, strict=True)]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)

    return run_in_batches


def _compiled(network: Network) -> Runner:
    batch = network.batch
    graph = torch.compile(network.module, mode="reduce-overhead", dynamic=False)

    def replay(*inputs: Tensor) -> Tensor:
        # Another batch size or memory layout would be compiled and recorded again, so inputs are padded to one form.
        rows = len(inputs[0])
        padding = torch.arange(batch, device=inputs[0].device) % rows
        torch.compiler.cudagraph_mark_step_begin()
        output: Tensor = graph(*(tensor[padding].contiguous() for tensor in inputs))
        # The next replay of any CUDA graph may overwrite this one's output.
        return output[:rows].clone()

    return replay

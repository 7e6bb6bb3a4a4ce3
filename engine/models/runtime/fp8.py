"""Post-training fp8: the inputs and weights of linear and convolution layers are rounded to E4M3.

In the exported graph each rounding is a QuantizeLinear and DequantizeLinear pair, which TensorRT fuses with the layer
into an fp8 kernel. Attention products and normalisation keep the module's own type.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from onnx import TensorProto, helper
from onnxscript import opset22
from torch import Tensor, nn
from torch.nn.utils import parametrize

from segmill.engine.errors import SegmillError

LARGEST = torch.finfo(torch.float8_e4m3fn).max


@torch.library.custom_op("segmill::round_to_fp8", mutates_args=())
def round_to_fp8(values: Tensor, scale: Tensor) -> Tensor:
    return (values / scale).clamp(-LARGEST, LARGEST).to(torch.float8_e4m3fn).to(values.dtype) * scale


round_to_fp8.register_fake(lambda values, scale: torch.empty_like(values))


def _round_in_onnx(values: Any, scale: Any) -> Any:
    op: Any = opset22
    zero = op.Constant(value=helper.make_tensor("zero", TensorProto.FLOAT8E4M3FN, [], [0]))
    return op.DequantizeLinear(op.QuantizeLinear(values, scale, zero), scale, zero)


TRANSLATIONS: dict[Any, Any] = {torch.ops.segmill.round_to_fp8.default: _round_in_onnx}


class Rounding(nn.Module):
    """Rounds a tensor whose magnitude reaches `peak`. Larger values saturate."""

    def __init__(self, peak: Tensor) -> None:
        super().__init__()
        if not peak.isfinite():
            raise SegmillError("The model overflowed while it was calibrated for fp8. Set precision to bf16.")
        self.scale = nn.Buffer((peak / LARGEST).clamp(min=torch.finfo(peak.dtype).tiny))

    def forward(self, values: Tensor) -> Tensor:
        rounded: Tensor = round_to_fp8(values, self.scale)
        return rounded


def _has_fp8_kernel(layer: nn.Module) -> bool:
    # Channels come in sixteens, which also spares the sensitive first and last layers of an image model.
    if isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.groups == 1):
        return all(channels % 16 == 0 for channels in layer.weight.shape[:2])
    return False


def _input_peaks(module: nn.Module, calibrate: Callable[[], object]) -> dict[nn.Module, Tensor]:
    peaks: dict[nn.Module, Tensor] = {}

    def observe(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].abs().amax()
        peaks[layer] = torch.maximum(peak, peaks.get(layer, peak))

    with ExitStack() as hooks, torch.no_grad():
        for layer in filter(_has_fp8_kernel, module.modules()):
            hooks.enter_context(layer.register_forward_pre_hook(observe))
        calibrate()
    return peaks


@contextmanager
def quantized(module: nn.Module, calibrate: Callable[[], object]) -> Iterator[None]:
    """Inside the block `module` computes as its fp8 engine will. Nothing is copied, and it is restored afterwards."""
    with ExitStack() as undo:
        for layer, peak in _input_peaks(module, calibrate).items():
            layer.add_module("round_input", Rounding(peak))
            undo.callback(delattr, layer, "round_input")
            undo.enter_context(layer.register_forward_pre_hook(lambda layer, inputs: layer.round_input(*inputs)))
            weight_peak = layer.get_parameter("weight").detach().abs().amax()
            parametrize.register_parametrization(layer, "weight", Rounding(weight_peak), unsafe=True)
            undo.callback(parametrize.remove_parametrizations, layer, "weight", leave_parametrized=False)
        yield

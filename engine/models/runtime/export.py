"""From a network to an ONNX file. TensorRT 11 is strongly typed, so the precision is decided here."""

from contextlib import nullcontext
from pathlib import Path

import torch

from segmill.engine.errors import SegmillError, first_line
from segmill.engine.models.runtime.fp8 import TRANSLATIONS, quantized
from segmill.engine.models.runtime.network import Network

# The first opset with bf16 convolutions. Attention is still plain products and a softmax, which TensorRT fuses.
OPSET = 22
OUTPUT = "output"


def export_onnx(network: Network, path: Path) -> None:
    """Writes the graph to `path` and the weights beside it, since one ONNX file holds at most 2 GB."""
    try:
        _export(network, path)
    except (RuntimeError, TypeError, ValueError) as error:
        reason = first_line(error)
        raise SegmillError(f"PyTorch can't export {network.name}: {reason}. Use the compiled runtime.") from error


def _export(network: Network, path: Path) -> None:
    # Traced at a batch of 1, the batch size would become a constant.
    inputs = tuple(network.probe_rows(2))
    with quantized(network.module, network.calibrate) if network.calibrate else nullcontext(), torch.no_grad():
        program = torch.export.export(
            network.module, inputs, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC} for _ in inputs], strict=False
        )
        torch.onnx.export(
            program,
            f=path,
            input_names=list(network.probe),
            output_names=[OUTPUT],
            opset_version=OPSET,
            external_data=True,
            custom_translation_table=TRANSLATIONS,
            verbose=False,
        )

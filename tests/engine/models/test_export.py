from collections import Counter
from dataclasses import replace

import onnx
import pytest
import torch

from segmill.engine.errors import SegmillError
from segmill.engine.models.loading import fingerprint
from segmill.engine.models.runtime.build import build_plan
from segmill.engine.models.runtime.export import export_onnx
from segmill.engine.models.runtime.fp8 import quantized, round_to_fp8
from tests.engine.models.stand_in import RTX, session
from tests.engine.models.toy import toy_network


@pytest.mark.parametrize(
    ("dtype", "fp8", "element"),
    [(torch.float16, False, "FLOAT16"), (torch.bfloat16, False, "BFLOAT16"), (torch.bfloat16, True, "BFLOAT16")],
)
@pytest.mark.slow
def test_precision_is_in_the_graph_and_builds(tmp_path, dtype, fp8, element):
    network = toy_network(dtype, fp8)
    export_onnx(network, tmp_path / "toy.onnx")
    build_plan(network, tmp_path / "toy.onnx", tmp_path / "toy.plan", RTX)
    graph = onnx.load(tmp_path / "toy.onnx").graph
    types = {
        onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type) for value in [*graph.input, *graph.output]
    }
    assert types == {element}
    assert (tmp_path / "toy.onnx.data").stat().st_size > 0
    assert (tmp_path / "toy.plan").stat().st_size > 0


def test_fp8_graph_rounds_inputs_and_weights_as_pytorch_does(tmp_path):
    network = toy_network(fp8=True)
    exact = network.module(*network.probe.values())
    export_onnx(network, tmp_path / "toy.onnx")
    operators = Counter(node.op_type for node in onnx.load(tmp_path / "toy.onnx").graph.node)
    assert operators["QuantizeLinear"] == operators["DequantizeLinear"] == 4  # not the layer with three channels

    (actual,) = session(tmp_path / "toy.onnx").run(None, {name: x.numpy() for name, x in network.probe.items()})
    with quantized(network.module, network.calibrate):
        rounded = network.module(*network.probe.values())
    torch.testing.assert_close(torch.from_numpy(actual), rounded, atol=1e-5, rtol=0)
    assert 0.005 < (rounded - exact).norm() / exact.norm() < 0.06


def test_quantizing_leaves_the_module_as_it_was():
    network = toy_network(fp8=True)
    described = repr(network.module)
    exact = network.module(*network.probe.values())
    with quantized(network.module, network.calibrate):
        assert fingerprint(network.module) != network.weights
    assert repr(network.module) == described
    assert torch.equal(network.module(*network.probe.values()), exact)


def test_fp8_saturates_and_keeps_three_bits():
    assert round_to_fp8(torch.tensor([1e6, -1e6, 2.1, 2.2]), torch.tensor(2.0)).tolist() == [896, -896, 2, 2.25]


def test_overflow_in_calibration_is_refused():
    network = toy_network(fp8=True)
    network.probe["code"][0, 0] = torch.inf
    with pytest.raises(SegmillError, match="overflowed"), quantized(network.module, network.calibrate):
        pass


def test_fp8_on_an_older_gpu_is_refused(tmp_path):
    with pytest.raises(SegmillError, match="not A100"):
        build_plan(toy_network(fp8=True), tmp_path, tmp_path, replace(RTX, gpu="A100", capability=(8, 0)))


def test_unsupported_operator_is_named(tmp_path):
    value = onnx.helper.make_tensor_value_info
    node = onnx.helper.make_node("Det", ["image"], ["output"])
    graph = onnx.helper.make_graph([node], "toy", [value("image", 1, ["n", 3, 8, 8])], [value("output", 1, ["n", 3])])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 22)]), tmp_path / "toy.onnx")
    with pytest.raises(SegmillError, match=r"can't read toy.*Det"):
        build_plan(toy_network(), tmp_path / "toy.onnx", tmp_path / "toy.plan", RTX)

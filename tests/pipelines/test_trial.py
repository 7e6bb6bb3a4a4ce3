"""`doctor --models`, on tiny random models."""

import huggingface_hub
import msgspec
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from segmill.engine.errors import SegmillError
from segmill.pipelines import cli
from segmill.pipelines.trial import try_models
from tests import tiny_models


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))


@pytest.mark.slow
def test_every_model_is_tried_in_both_runtimes_and_a_fault_stops_no_other(tmp_path_factory, tmp_path, monkeypatch):
    def compile_badly(module, **_):
        if type(module).__name__ == "Logits":  # CLIPSeg's
            raise RuntimeError("no compiler")
        return (lambda *inputs: 0 * module(*inputs)) if type(module).__name__ == "IsNet" else module

    new = tmp_path_factory.mktemp
    names = "sam", "siglip", "clip", "blip", "owl", "clipseg"
    settings = {name: getattr(tiny_models, f"save_tiny_{name}")(new(name)) for name in names}
    settings["flux"] = msgspec.structs.replace(tiny_models.save_random_flux(new("flux")), steps=1, tokens=16)
    settings["sana"] = msgspec.structs.replace(tiny_models.save_tiny_sana(new("sana")), steps=1)
    settings["ic_light"] = tiny_models.save_tiny_ic_light(new("ic-light"))
    settings["dis"] = tiny_models.save_random_isnet(tmp_path / "isnet.pth")
    monkeypatch.setattr(torch, "compile", compile_badly)
    for slow in ("torch.compiler.cudagraph_mark_step_begin", "gc.collect"):
        monkeypatch.setattr(slow, lambda: None)
    sheet = tmp_path / "sheet.png"
    results = try_models(sheet, settings=settings | {"size": 64, "runtime": "compiled"}, device="cpu")

    assert {result.name: result.fault for result in results if result.fault} == {
        "CLIPSeg": "compiled failed: no compiler"
    }
    differences = {result.name: result.difference for result in results if result.difference is not None}
    assert differences.pop("IS-Net") == 1 and len(differences) == 7 and max(differences.values()) < 0.01
    assert all(run.seconds > 0 for result in results for run in result.runs)
    assert Image.open(sheet).height > 10 * 256
    with pytest.raises(SegmillError, match="there already"):
        try_models(sheet, settings=settings)


def test_the_command_passes_over_what_is_not_fetched(tmp_path):
    command = f"doctor --models {tmp_path}/sheet.png --device cpu"
    assert "segmill fetch" in str(CliRunner().invoke(cli.app, command).exception)
    done = CliRunner().invoke(cli.app, f"{command} --set clip={tiny_models.save_tiny_clip(tmp_path / 'clip')}")
    assert done.exit_code == 0 and "FLUX: not fetched" in done.output and "CLIP: Cosines" in done.output
    (tmp_path / "clip/model.safetensors").write_bytes(b"cut")
    done = CliRunner().invoke(cli.app, f"{command} --set clip={tmp_path / 'clip'} --overwrite")
    assert str(done.exception) == "These failed: CLIP."

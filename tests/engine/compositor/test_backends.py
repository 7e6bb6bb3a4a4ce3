"""Choosing back ends on machines that are made up: their driver, their torch and their codecs."""

import warnings

import pytest
import torch
from typer.testing import CliRunner

from segmill.engine.compositor import gpu, trials
from segmill.engine.compositor.backends import CPU, Backends, choose_backends, choose_device
from segmill.engine.errors import SegmillError
from segmill.pipelines.cli import setup
from segmill.pipelines.compose import compose

pytest.importorskip("triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets up a machine. Its trials are the real ones, on the device that the tests have."""

    def make(driver=13, built="13.0", available=True, missing=(), card=False):
        installed = gpu.installed
        monkeypatch.setattr(gpu, "driver_cuda", lambda: driver)
        monkeypatch.setattr(gpu, "PCI_DEVICES", tmp_path / "pci")
        monkeypatch.setattr(torch.version, "cuda", built)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        for module in gpu, trials:
            monkeypatch.setattr(module, "installed", lambda name: name not in missing and installed(name))
        kernels = trials.kernels_problem.__wrapped__
        codec = trials.codec_problem.__wrapped__
        monkeypatch.setattr(trials, "kernels_problem", lambda _: kernels(DEVICE))
        monkeypatch.setattr(trials, "codec_problem", lambda setting, name, _: codec(setting, name, DEVICE))
        if card:
            (tmp_path / "pci" / "0").mkdir(parents=True)
            (tmp_path / "pci" / "0" / "vendor").write_text("0x10de\n")
            (tmp_path / "pci" / "0" / "class").write_text("0x030200\n")

    return make


def fail(*_, **__):
    raise RuntimeError("no such library\nand a long trace")


def test_a_machine_without_a_gpu_has_nothing_to_say(machine):
    machine(driver=None)
    assert choose_backends() == CPU
    assert choose_device() is None
    with pytest.raises(SegmillError, match=r"""Can't use `encoder="triton"`\. There is no NVIDIA driver"""):
        choose_backends(encoder="triton")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"driver": 12, "available": False}, ["needs CUDA 13", "runs CUDA 12", "whl/cu126"]),
        ({"driver": 11}, ["Update it"]),
        ({"driver": None, "card": True}, ["no NVIDIA driver", "--gpus all"]),
        ({"missing": ["torch"]}, ["torch is not installed", "pip install"]),
        ({"missing": ["triton"]}, ["pip install triton"]),
        ({"built": None, "available": False}, ["built without CUDA", "pip install"]),
        ({"available": False}, ["finds no CUDA device"]),
    ],
)
def test_an_unused_gpu_is_explained(machine, setting, words):
    machine(**setting)
    backends = choose_backends()
    assert backends[:3] == CPU[:3]
    assert all(word in str(backends) for word in ["The GPU is unused", *words])
    assert choose_backends("cpu") == CPU
    with pytest.raises(SegmillError, match=f"""Can't use `device="cuda"`.*{words[0]}"""):
        choose_backends("cuda")


def test_torchs_warning_is_the_reason(machine, monkeypatch):
    machine()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn("Error 802: not ready", stacklevel=1))
    assert "Error 802: not ready." in str(choose_backends())


def test_the_run_and_the_doctor_give_the_reason(machine, demo_bank, tmp_path):
    machine(driver=12, available=False)
    assert "whl/cu126" in compose(demo_bank, tmp_path / "out", 1, size=64, objects=1, workers=1).backends
    assert "whl/cu126" in CliRunner().invoke(setup.app, ["doctor"]).output


def test_auto_takes_tritons_codecs_when_they_start(machine):
    machine()
    assert choose_backends() == Backends("cuda", "triton", "triton")


def test_triton_that_cannot_compile_leaves_the_gpu_to_models(machine, monkeypatch):
    machine()
    monkeypatch.setattr("segmill.kernels.cuda.iou.intersections", fail)
    backends = choose_backends()
    assert backends.device is None
    assert "no such library. It needs a C compiler" in str(backends)
    assert choose_device() == "cuda"


def test_codecs_that_import_but_do_not_start_are_passed_over(machine, monkeypatch):
    pytest.importorskip("nvidia.dali")
    pytest.importorskip("nvidia.nvimgcodec")
    machine()
    monkeypatch.setattr("nvidia.dali.Pipeline", fail)
    monkeypatch.setattr("segmill.kernels.cuda.jpeg.encode.encode", fail)
    monkeypatch.setattr("segmill.kernels.cuda.jpeg.decode.decode", fail)
    backends = choose_backends()
    assert backends[:3] == ("cuda", "turbo", "nvjpeg")
    assert "The DALI decoder is unused. It doesn't start: no such library." in str(backends)
    assert "The Triton encoder is unused. It doesn't start: no such library." in str(backends)
    for setting, name in ("decoder", "dali"), ("encoder", "triton"):
        with pytest.raises(SegmillError, match=f"""Can't use `{setting}="{name}"`. It doesn't start"""):
            choose_backends(**{setting: name})


def test_missing_codecs_are_named_for_the_cuda_of_torch(machine):
    machine(driver=12, built="12.6", missing=["nvidia.dali", "nvidia.nvimgcodec"])
    assert "nvidia-dali-cuda120" in trials.codec_problem("decoder", "dali", "cuda")
    with pytest.raises(SegmillError, match=r"nvidia-nvimgcodec-cu12\[nvjpeg\]"):
        choose_backends(decoder="turbo", encoder="nvjpeg")


def test_unknown_names():
    with pytest.raises(SegmillError, match="encoder must be auto, triton, nvjpeg or turbo, not 'dali'"):
        choose_backends(encoder="dali")

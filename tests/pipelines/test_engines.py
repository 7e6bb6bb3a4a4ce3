"""IC-Light's own networks: exported, built by tensorrt-rtx, and run in ONNX Runtime through the execution code."""

import msgspec
import pytest
import torch
from msgspec.structs import replace
from typer.testing import CliRunner

from segmill.engine.errors import SegmillError
from segmill.engine.models.ic_light.model import IcLight
from segmill.pipelines.cli.engines import app
from segmill.pipelines.engines import build_engines, check_engines, list_engines, relight_recipe
from tests.engine.models.stand_in import stand_in_target
from tests.tiny_models import random_scenes, save_tiny_ic_light

pytestmark = pytest.mark.slow

# An odd count of latents across, so that the UNet has to be told its upsampling size.
WIDTH = 72
HEIGHT = 64
BATCH = 3


def job(settings, height=HEIGHT):
    light = {"relight.ic_light": msgspec.to_builtins(settings), "relight.batch": BATCH}
    return relight_recipe(None, {"size": (WIDTH, height), **light})


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return replace(save_tiny_ic_light(tmp_path_factory.mktemp("ic-light")), precision="fp32")


@pytest.fixture(scope="module")
def target(settings, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, stand_in_target() as target:
        patch.setenv("SEGMILL_CACHE", str(tmp_path_factory.mktemp("cache")))
        build_engines(job(settings))
        yield target


def test_all_four_networks_build_and_match_at_two_batch_sizes(settings, target):
    records = check_engines(job(settings))
    assert {record.key.name: next(iter(record.key.shapes.values()))[0] for record in records} == {
        "ic-light-text": 32,
        "ic-light-encoder": BATCH,
        "ic-light-decoder": BATCH,
        "ic-light-unet": 2 * BATCH,
    }
    assert max(record.error for record in records) < 1e-4
    assert all(record in list_engines() for record in records)


def test_a_run_finds_the_engines_and_matches_pytorch(settings, target):
    built = target.trt.built
    scenes = random_scenes(2, WIDTH, HEIGHT)
    models = [IcLight(replace(settings, runtime=name), WIDTH, HEIGHT, BATCH, "cpu") for name in ("eager", "tensorrt")]
    expected, actual = (model.relight(*scenes, 0, [0, 1]) for model in models)
    assert (actual.int() - expected).abs().max() <= 1
    assert target.trt.built == built


def test_unet_is_calibrated_and_built_in_fp8(settings, target, monkeypatch):
    # ONNX Runtime has no bf16 convolution on the CPU, so the type between layers is fp32 here.
    monkeypatch.setattr("segmill.engine.models.ic_light.networks.choose_dtype", lambda *_: torch.float32)
    *others, unet = build_engines(job(replace(settings, precision="fp8")))
    assert unet.key.precision == "fp8" and 0.005 < unet.error < 0.2
    assert {record.key.precision for record in others} == {"fp32"}


def test_check_names_a_missing_engine(settings, target):
    with pytest.raises(SegmillError, match="no ic-light-encoder engine"):
        check_engines(job(settings, HEIGHT + 8))


@pytest.mark.parametrize("command", ["build", "check", "list"])
def test_commands(settings, target, tmp_path, command):
    (tmp_path / "light.toml").write_text(
        f"size = '{WIDTH}x{HEIGHT}'\n[relight.ic_light]\nbase = '{settings.base}'\noffsets = '{settings.offsets}'"
    )
    options = f"--recipe {tmp_path}/light.toml --set relight.ic_light.precision=fp32 --set relight.batch={BATCH}"
    result = CliRunner().invoke(app, command if command == "list" else f"{command} {options}", catch_exceptions=False)
    assert "latents 6x8x8x9, timesteps 6, text 6x77x16" in result.output


def test_empty_cache_and_bad_flag(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGMILL_CACHE", str(tmp_path))
    assert CliRunner().invoke(app, "list").output == "No engines have been built.\n"
    with pytest.raises(SegmillError, match="slow"):
        CliRunner().invoke(app, "build --set relight.ic_light.preset=slow", catch_exceptions=False)

"""The CUDA path from plan to shard. Without a GPU it runs in Triton's interpreter with the libraries' CPU codecs."""

import numpy as np
import pytest
import simplejpeg
import torch

from segmill.engine.compositor import encoders
from segmill.engine.compositor.backends import CPU, Backends, choose_backends
from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.shards import read_dataset
from segmill.kernels.jpeg import encode
from segmill.pipelines.compose import compose

pytest.importorskip("triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def run(bank, out, backends, workers, settings):
    compose(bank, out, settings=settings, device=backends, workers=workers, cache_mb=8)
    return list(read_dataset(out))


def assert_same_scenes(bank, folder, backends, workers, settings):
    expected = run(bank, folder / "cpu", CPU, 1, settings)
    found = run(bank, folder / "cuda", backends, workers, settings)
    assert [stored.json for stored in found] == [stored.json for stored in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert np.abs(simplejpeg.decode_jpeg(ours.jpeg).astype(int) - simplejpeg.decode_jpeg(theirs.jpeg)).mean() < 2
    return found == expected


SMALL = {"count": 5, "shard_size": 3, "size": (70, 45), "layout.objects": "2-4", "layout.rotate": 0.5}


def test_dali_nvjpeg_and_helper_processes(demo_bank, tmp_path):
    pytest.importorskip("nvidia.dali")
    pytest.importorskip("nvidia.nvimgcodec")
    assert_same_scenes(demo_bank, tmp_path, Backends(DEVICE, "dali", "nvjpeg"), 3, SMALL | {"relight.method": "shade"})


def test_with_the_cpu_codecs_the_shards_are_the_cpu_paths(demo_bank, tmp_path):
    assert assert_same_scenes(demo_bank, tmp_path, Backends(DEVICE, "turbo", "turbo"), 1, SMALL)


@pytest.mark.slow
def test_the_triton_encoder_writes_the_shards_that_libjpeg_turbo_would(demo_bank, tmp_path, monkeypatch):
    assert_same_scenes(demo_bank, tmp_path, Backends(DEVICE, "turbo", "triton"), 1, SMALL)
    monkeypatch.setattr(encoders, "encode_jpeg", lambda image, quality: encode(image[None], quality)[0])
    expected = run(demo_bank, tmp_path / "turbo", Backends(DEVICE, "turbo", "turbo"), 1, SMALL)
    assert list(read_dataset(tmp_path / "cuda")) == expected


@pytest.mark.gpu
def test_auto_takes_the_triton_encoder():
    backends = choose_backends()
    assert backends.encoder == "triton", backends


@pytest.mark.gpu
@pytest.mark.parametrize("settings", [{}, {"relight.method": "shade", "size": (1281, 719), "layout.rotate": 0.5}])
def test_full_size_batches_on_a_gpu(demo_bank, tmp_path, settings):
    assert_same_scenes(demo_bank, tmp_path, choose_backends("cuda"), 8, {"count": 700, "shard_size": 300, **settings})


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_only_auto_chooses():
    assert choose_backends().names() == CPU.names()
    with pytest.raises(SegmillError, match='Can\'t use `device="cuda"`'):
        choose_backends("cuda")

"""The CUDA path from plan to shard. Without a GPU it runs in Triton's interpreter with the libraries' CPU codecs."""

import numpy as np
import pytest
import simplejpeg
import torch

from segmill.engine.compositor import encoders
from segmill.engine.compositor.backends import CPU, Backends, choose_backends
from segmill.engine.errors import SegmillError
from segmill.exporters.shards import read_dataset
from segmill.pipelines.compose import compose
from segmill.pipelines.workers import Inline

pytest.importorskip("triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def run(bank, out, backends, workers, settings):
    compose(bank, out, settings=settings, device=backends, workers=workers, cache_mb=8)
    return list(read_dataset(out))


def assert_same_scenes(bank, folder, backends, workers, settings):
    expected, found = (
        run(bank, folder / "cpu", CPU, 1, settings),
        run(bank, folder / "cuda", backends, workers, settings),
    )
    assert [stored.json for stored in found] == [stored.json for stored in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert np.abs(simplejpeg.decode_jpeg(ours.jpeg).astype(int) - simplejpeg.decode_jpeg(theirs.jpeg)).mean() < 2
    return found == expected


SMALL = {"count": 5, "shard_size": 3, "size": (70, 45), "layout.objects": "2-4", "layout.rotate": 0.5}


def test_dali_nvjpeg_and_helper_processes(demo_bank, tmp_path):
    pytest.importorskip("nvidia.dali")
    pytest.importorskip("nvidia.nvimgcodec")
    assert_same_scenes(demo_bank, tmp_path, Backends(DEVICE, "dali", "nvjpeg"), 4, SMALL | {"relight.method": "shade"})


def test_with_the_cpu_codecs_the_shards_are_the_cpu_paths(demo_bank, tmp_path):
    assert assert_same_scenes(demo_bank, tmp_path, Backends(DEVICE, "turbo", "turbo"), 1, SMALL)


@pytest.mark.gpu
@pytest.mark.parametrize("settings", [{}, {"relight.method": "shade", "size": (1281, 719), "layout.rotate": 0.5}])
def test_full_size_batches_on_a_gpu(demo_bank, tmp_path, settings):
    assert_same_scenes(demo_bank, tmp_path, choose_backends("cuda"), 8, {"count": 700, "shard_size": 300, **settings})


def test_a_corrupt_first_batch_is_refused():
    pytest.importorskip("nvidia.nvimgcodec")
    encode = encoders.make_encoder(Backends(DEVICE, "turbo", "nvjpeg"), 90, Inline(), 1)
    images, wrap = torch.full((2, 64, 64, 3), 200, dtype=torch.uint8, device=DEVICE), encode._codec.as_images

    class Racing:
        @staticmethod
        def as_images(batch, stream):
            stale = batch[1] * 1
            stale[48:] = 0
            torch.as_tensor(stale).cpu()
            return wrap([batch[0], stale], stream)

    encode._codec = Racing
    with pytest.raises(SegmillError, match="doesn't match its input"):
        encode(images)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_only_auto_chooses():
    assert choose_backends() == CPU
    with pytest.raises(SegmillError, match="Can't use --device cuda"):
        choose_backends("cuda")

"""The GPU's encoders. Without a GPU, Triton's runs in the interpreter and nvImageCodec takes its CPU codec."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from segmill.engine.compositor.backends import Backends
from segmill.engine.compositor.encoders import make_encoder
from segmill.engine.errors import SegmillError
from segmill.pipelines.run.workers import Inline

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def codec():
    return pytest.importorskip("nvidia.nvimgcodec")


def encoder(name, device=DEVICE):
    return make_encoder(Backends(device, "turbo", name), 90, Inline(), 1)


def flat(level):
    return torch.from_numpy(np.full((2, 64, 64, 3), level, np.uint8)).to(DEVICE)


def test_a_wrong_first_batch_from_triton_is_refused(monkeypatch):
    pytest.importorskip("triton")
    from segmill.kernels.cuda.jpeg import encode as jpeg

    transform = jpeg.transform
    monkeypatch.setattr(jpeg, "transform", lambda images, tables: transform(images + 1, tables))
    with pytest.raises(SegmillError, match="aren't libjpeg-turbo's"):
        encoder("triton")(flat(200)[:, :16, :16])


def test_a_corrupt_first_batch_from_nvjpeg_is_refused(codec, monkeypatch):
    wrap = codec.as_images

    def racing(batch, stream):
        stale = batch[1] * 1
        stale[48:] = 0
        torch.as_tensor(stale).cpu()
        return wrap([batch[0], stale], stream)

    monkeypatch.setattr(codec, "as_images", racing)
    with pytest.raises(SegmillError, match="doesn't match its input"):
        encoder("nvjpeg")(flat(200))


def test_code_streams_are_reused_but_never_under_a_view(codec, monkeypatch):
    made = []
    code_stream = codec.CodeStream

    def counted(**options):
        made.append(code_stream(**options))
        return made[-1]

    monkeypatch.setattr(codec, "CodeStream", counted)
    encode = encoder("nvjpeg")
    noise = torch.randint(0, 256, (2, 64, 64, 3), dtype=torch.uint8).to(DEVICE)
    held = encode(flat(10))[0][2:]  # a view of a view holds its code stream too
    expected = bytes(held)
    short = bytes(encode(flat(200))[0])
    for _ in range(3):
        assert len(encode(noise)[0]) > len(short)
        assert bytes(encode(flat(200))[0]) == short
    assert held == expected
    assert len(made) == 3
    assert not any(stream.pin_memory for stream in made)


def test_on_a_gpu_nvimgcodec_may_not_fall_back_on_the_cpu(codec, monkeypatch):
    """Its CPU codec is all that it has here, so with the back ends that a GPU run names, nothing is encoded."""
    if DEVICE == "cuda":
        pytest.skip("needs a machine without a GPU")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: codec.NVIMGCODEC_DEVICE_CPU_ONLY)
    monkeypatch.setattr(torch.cuda, "Stream", lambda: SimpleNamespace(cuda_stream=0))
    with pytest.raises((SegmillError, RuntimeError), match=r"failed to encode|Could not create encoder"):
        encoder("nvjpeg", "cuda")(flat(200).numpy())

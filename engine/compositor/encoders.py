"""A batch of images to JPEG bytes, 4:2:0."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import cast

import cv2
import numpy as np
import simplejpeg

from segmill.engine.compositor.backends import Backends
from segmill.engine.errors import SegmillError
from segmill.kernels.arrays import Array, Host, to_host

Encoder = Callable[[Array], list[bytes]]


def encode_jpeg(image: Host, quality: int) -> bytes:
    jpeg: bytes = simplejpeg.encode_jpeg(image, quality, "RGB", "420")
    return jpeg


def make_encoder(backends: Backends, quality: int, pool: Executor, threads: int) -> Encoder:
    """A function of [B,H,W,3] uint8 images that are complete on their device. One thread at a time may call it."""
    if backends.encoder == "nvjpeg":
        return _NvJpeg(str(backends.device), quality, threads)
    return lambda images: list(pool.map(lambda image: encode_jpeg(image, quality), to_host(images)))


class _NvJpeg:
    """On a CPU torch device nvImageCodec takes its CPU codec, which is how this is tested without a GPU."""

    def __init__(self, device: str, quality: int, threads: int) -> None:
        import torch
        from nvidia import nvimgcodec as codec

        on_gpu = device != "cpu"
        gpu = torch.cuda.current_device() if on_gpu else codec.NVIMGCODEC_DEVICE_CPU_ONLY
        # A stream of its own, so that encoding doesn't queue behind the next batch's kernels.
        self._stream = torch.cuda.Stream() if on_gpu else None
        self._codec, self._encoder = codec, codec.Encoder(gpu, threads)
        self._parameters = codec.EncodeParams(
            codec.QualityType.QUALITY, quality, chroma_subsampling=codec.ChromaSubsampling.CSS_420
        )
        self._quality, self._checked = quality, False

    def __call__(self, images: Array) -> list[bytes]:
        stream = self._stream.cuda_stream if self._stream else 0
        wrapped = self._codec.as_images(list(images if self._stream else to_host(images)), stream)
        encoded = self._encoder.encode(wrapped, "jpeg", params=self._parameters, cuda_stream=stream)
        if any(jpeg is None for jpeg in encoded):
            raise SegmillError("nvJPEG failed to encode an image. Run again with --encoder turbo.")
        # Views, since a copy would be made under the interpreter's lock. A writer takes them as it does bytes.
        jpegs = cast(list[bytes], [memoryview(jpeg).cast("B") for jpeg in encoded])
        if not self._checked:
            for image, jpeg in zip(to_host(images), jpegs, strict=True):
                _require_faithful(image, jpeg, self._quality)
            self._checked = True
        return jpegs


def _require_faithful(image: Host, jpeg: bytes, quality: int) -> None:
    """Stream races have corrupted nvJPEG's output without any error. No patch may be far from libjpeg-turbo's."""

    def patches(data: bytes) -> Host:
        size = max(1, image.shape[1] // 16), max(1, image.shape[0] // 16)
        return np.asarray(cv2.resize(simplejpeg.decode_jpeg(data), size, interpolation=cv2.INTER_AREA), np.int64)

    try:
        faithful = np.abs(patches(jpeg) - patches(encode_jpeg(image, quality))).max() <= 8 + (100 - quality) / 2
    except ValueError:
        faithful = False
    if not faithful:
        raise SegmillError("nvJPEG's output doesn't match its input on this machine. Run again with --encoder turbo.")

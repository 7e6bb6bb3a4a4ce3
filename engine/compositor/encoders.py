"""A batch of images to JPEG bytes, 4:2:0."""

import weakref
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any, cast

import cv2
import numpy as np
import simplejpeg

from segmill.engine.compositor.backends import Backends
from segmill.engine.errors import SegmillError
from segmill.kernels.arrays import Array, Host, own_stream, to_host
from segmill.kernels.jpeg import encode

Encoder = Callable[[Array], list[bytes]]
_USE_TURBO = '`encoder="turbo"` encodes on the CPU.'


def encode_jpeg(image: Host, quality: int) -> bytes:
    jpeg: bytes = simplejpeg.encode_jpeg(image, quality, "RGB", "420")
    return jpeg


def make_encoder(backends: Backends, quality: int, pool: Executor, threads: int) -> Encoder:
    """A function of [B,H,W,3] uint8 images that are complete on their device. One thread at a time may call it."""
    if backends.encoder == "triton":
        return _Triton(str(backends.device), quality)
    if backends.encoder == "nvjpeg":
        return _NvJpeg(str(backends.device), quality, threads)
    return lambda images: list(pool.map(lambda image: encode_jpeg(image, quality), to_host(images)))


class _Triton:
    def __init__(self, device: str, quality: int) -> None:
        self._stream = own_stream(device)
        self._quality = quality
        self._checked = False

    def __call__(self, images: Array) -> list[bytes]:
        import torch

        # This returns only when the stream is idle, so the images' memory may go back to the stream that made them.
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            jpegs = encode(images, self._quality)
        if jpegs and not self._checked:
            if jpegs[-1:] != encode(to_host(images[-1:]), self._quality):
                raise SegmillError(f"The Triton encoder's bytes aren't libjpeg-turbo's on this machine. {_USE_TURBO}")
            self._checked = True
        return jpegs


class _NvJpeg:
    """On a CPU torch device nvImageCodec takes its CPU codec, which is how this is tested without a GPU."""

    def __init__(self, device: str, quality: int, threads: int) -> None:
        import torch
        from nvidia import nvimgcodec as codec

        # With no back end named, the library falls back on OpenCV without a word. nvJPEG's encoder is the hybrid one.
        if device == "cpu":
            gpu = codec.NVIMGCODEC_DEVICE_CPU_ONLY
            kind = codec.BackendKind.CPU_ONLY
        else:
            gpu = torch.cuda.current_device()
            kind = codec.BackendKind.HYBRID_CPU_GPU
        self._stream = own_stream(device)
        self._codec = codec
        self._encoder = codec.Encoder(gpu, threads, backends=[codec.Backend(kind)])
        self._parameters = codec.EncodeParams(
            codec.QualityType.QUALITY, quality, chroma_subsampling=codec.ChromaSubsampling.CSS_420
        )
        self._idle: list[Any] = []  # code streams of which no view is left. Any thread may append to it
        self._quality = quality
        self._checked = False

    def __call__(self, images: Array) -> list[bytes]:
        stream = self._stream.cuda_stream if self._stream else 0
        wrapped = self._codec.as_images(list(images if self._stream else to_host(images)), stream)
        outputs = [self._code_stream() for _ in wrapped]
        encoded = self._encoder.encode(
            wrapped, "jpeg", code_stream_s=outputs, params=self._parameters, cuda_stream=stream
        )
        if any(jpeg is None for jpeg in encoded):
            raise SegmillError(f"nvJPEG failed to encode an image. {_USE_TURBO}")
        jpegs = [self._lend(output) for output in outputs]
        if not self._checked:
            for image, jpeg in zip(to_host(images), jpegs, strict=True):
                _require_faithful(image, jpeg, self._quality)
            self._checked = True
        return jpegs

    def _code_stream(self) -> Any:
        """The library's own would pin and free memory for each file, under the interpreter's lock.

        These needn't be pinned at all: nvJPEG fetches a file into a pinned buffer of its own, and copies it from there.
        """
        return self._idle.pop() if self._idle else self._codec.CodeStream(pin_memory=False)

    def _lend(self, code_stream: Any) -> bytes:
        """A view, which a writer takes as it does bytes. The code stream is used again only when the view is gone."""
        array = np.frombuffer(code_stream, np.uint8)
        weakref.finalize(array, self._idle.append, code_stream)
        return cast(bytes, array.data)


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
        raise SegmillError(f"nvJPEG's output doesn't match its input on this machine. {_USE_TURBO}")

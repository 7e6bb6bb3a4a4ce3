"""JPEGs to one flat array of RGB bytes on the device."""

import ctypes
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import numpy as np
import simplejpeg

from segmill.engine.compositor.backends import Backends
from segmill.engine.compositor.staging import Staging
from segmill.engine.errors import SegmillError
from segmill.kernels.arrays import Array, own_stream, to_host, wait_for
from segmill.kernels.jpeg_tables import Located

Size = tuple[int, int]
_USE_TURBO = '`decoder="turbo"` decodes on the CPU.'


class Decoder(Protocol):
    def __call__(self, staging: Staging, files: Sequence[Located], flat: Array) -> None:
        """Fill `flat` with the staged images, which are whole on return. One thread at a time may call it."""


def make_decoder(backends: Backends, threads: int) -> Decoder | None:
    """None for libjpeg-turbo, which runs wherever the files are read."""
    if backends.decoder == "triton":
        return _Triton(str(backends.device))
    return _Dali(str(backends.device), threads) if backends.decoder == "dali" else None


class _Triton:
    def __init__(self, device: str) -> None:
        self._stream = own_stream(device)
        self._checked = False

    def __call__(self, staging: Staging, files: Sequence[Located], flat: Array) -> None:
        import torch

        from segmill.kernels.cuda.jpeg.decode import decode

        data = staging.send(files[0].start, max(file.end for file in files))
        assert isinstance(data, torch.Tensor) and isinstance(flat, torch.Tensor)
        wait_for(flat)  # a kernel that is still running may be reading what was there
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            decode(data, files, flat)
            wait_for(flat)
        if not self._checked:
            last = files[-1]
            expected = simplejpeg.decode_jpeg(staging.array[last.start : last.end].data).ravel()
            if not np.array_equal(to_host(flat[-len(expected) :]), expected):
                raise SegmillError(f"The Triton decoder's pixels aren't libjpeg-turbo's on this machine. {_USE_TURBO}")
            self._checked = True


class _Dali:
    """On a CPU torch device the same pipeline runs with CPU operators, which is how it is tested without a GPU."""

    BATCH = 1024

    def __init__(self, device: str, threads: int) -> None:
        self._on_gpu = device != "cpu"
        self._pipeline = self._build(threads)

    def _build(self, threads: int) -> Any:
        import torch
        from nvidia.dali import Pipeline, fn, types

        gpu = torch.cuda.current_device() if self._on_gpu else None
        pipeline = Pipeline(self.BATCH, threads, gpu, prefetch_queue_depth=1)
        with pipeline:
            jpegs = fn.external_source(name="jpegs", dtype=types.UINT8)
            place = {"device": "mixed", "affine": False} if self._on_gpu else {"device": "cpu"}
            images = fn.decoders.image(jpegs, output_type=types.RGB, jpeg_fancy_upsampling=True, **place)
            pipeline.set_outputs(images)
        pipeline.build()
        return pipeline

    def __call__(self, staging: Staging, files: Sequence[Located], flat: Array) -> None:
        import torch

        jpegs = [staging.array[file.start : file.end] for file in files]
        sizes = [(file.width, file.height) for file in files]
        offsets = np.cumsum([0, *(3 * width * height for width, height in sizes)]).tolist()
        assert isinstance(flat, torch.Tensor)
        for start in range(0, len(jpegs), self.BATCH):
            part = slice(start, start + self.BATCH)
            (images,) = self._pipeline.run(jpegs=jpegs[part])
            # The copy below trusts these sizes, and would write past the buffer if they were wrong.
            if list(map(tuple, images.shape())) != [(height, width, 3) for width, height in sizes[part]]:
                raise RuntimeError("DALI returned images of other sizes than were asked for")
            # On torch's stream, since a kernel that is still running may be reading what was there. And the host waits
            # for the copy: the hardware decoder ignores stream order, and its next run would overwrite these images.
            stream = [ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), False, True] if self._on_gpu else []
            images.copy_to_external(ctypes.c_void_p(flat.data_ptr() + offsets[start]), *stream)

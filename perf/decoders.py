"""The JPEG decoders alone, on all that a cold batch needs, from bytes on the host to pixels on the device.

    python -m perf.decoders [--cutouts FOLDER_OR_JSON] [--backgrounds DIR] [--device cuda] [--save]

The baseline is nvJPEG through nvImageCodec, which DALI uses too, at the best of its back ends on the GPU.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import simplejpeg

from perf import measure
from perf.inputs import add_inputs, prepare_inputs
from perf.steady import cases
from segmill.engine.compositor.backends import choose_backends
from segmill.engine.compositor.decoders import make_decoder
from segmill.engine.compositor.gpu import installed
from segmill.engine.compositor.loader import _needs
from segmill.engine.compositor.staging import Staging
from segmill.engine.errors import SegmillError
from segmill.kernels.arrays import empty
from segmill.kernels.jpeg_tables import locate
from segmill.pipelines.run.workers import worker_count


def cold_batch(args):
    with tempfile.TemporaryDirectory() as folder:
        _, (_, job, _) = cases(*prepare_inputs(args, Path(folder)), Path(folder))
        sizes = _needs(job.plan(range(args.count))[0]).sizes
        return [job.files.level(key)[0] if key >= 0 else job.files.background(key, sizes[key]) for key in sizes]


def own_seconds(backends, jpegs):
    if backends.decoder == "turbo":
        return measure.seconds(lambda: [simplejpeg.decode_jpeg(jpeg).shape for jpeg in jpegs])
    staging = Staging(sum(map(len, jpegs)), backends.device)
    staging.array[:] = np.frombuffer(b"".join(jpegs), np.uint8)
    files = list(map(locate, jpegs, np.cumsum([0, *map(len, jpegs)]).tolist()))
    flat = empty((sum(3 * file.width * file.height for file in files),), "uint8", backends.device)
    decoder = make_decoder(backends, worker_count(None))
    return measure.seconds(lambda: decoder(staging, files, flat))


def nvjpeg_seconds(kinds, jpegs):
    """None if these back ends don't decode them all."""
    import torch
    from nvidia import nvimgcodec as codec

    backends = [codec.Backend(getattr(codec.BackendKind, kind)) for kind in kinds]
    decoder = codec.Decoder(backends=backends, options=":fancy_upsampling=1")

    def decode():
        images = decoder.decode([codec.CodeStream(jpeg) for jpeg in jpegs])
        torch.cuda.synchronize()
        return images

    return None if any(image is None for image in decode()) else measure.seconds(decode)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_inputs(parser)
    parser.add_argument("--count", type=int, default=128, help="scenes")
    args = parser.parse_args(arguments)
    device = choose_backends(args.device, "turbo", "turbo").device
    jpegs = cold_batch(args)
    rates = {}
    figures = {"size": args.size, "files": len(jpegs), "rates": rates, "not_measured": {}}

    def note(name, seconds):
        rates[name] = seconds and round(args.count / seconds, 1)
        print(f"{name:<28}{rates[name]} scenes/s")
        if args.save:
            measure.save(f"decoders-{device or 'cpu'}", figures)

    for name in "triton", "dali", "turbo":
        try:
            note(name, own_seconds(choose_backends(args.device, name, "turbo"), jpegs))
        except SegmillError as error:
            figures["not_measured"][name] = str(error)
            print(f"{name:<28}not measured. {error}")
    if device and installed("nvidia.nvimgcodec"):
        note("nvjpeg", nvjpeg_seconds(["HYBRID_CPU_GPU"], jpegs))
        note("nvjpeg, with its hardware", nvjpeg_seconds(["HW_GPU_ONLY", "HYBRID_CPU_GPU"], jpegs))


if __name__ == "__main__":
    main()

"""What the host does for each image on the CUDA path, measured without a GPU.

    python -m perf.host [--cutouts FOLDER_OR_JSON] [--backgrounds DIR] [--save]

The real composer runs, with its helper processes and threads, but the device's steps only hand back results that were
recorded before. So this counts planning, reads, alpha decoding, labels, expressions, JSON, tar, checksums, the write
and the passing of data. It leaves out the launches, the copies over the bus, and what the codecs do on the host.
Cold is a bank of two million rows with the cache off.
"""

import argparse
import shutil
import tempfile
import threading
from pathlib import Path
from unittest.mock import patch

import psutil

from perf.inputs import add_inputs, prepare_inputs
from perf.measure import apart, save, verdict
from perf.scale import inflate
from segmill.engine.compositor.backends import CPU, Backends
from segmill.engine.compositor.encoders import encode_jpeg
from segmill.exporters.dataset.output import open_output
from segmill.kernels.paste import Pasted
from segmill.pipelines.compose import composer as line
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.compose.machine import GPU_BATCH_PIXELS, Machine, machine_for
from segmill.pipelines.compose.writing import WRITERS
from segmill.pipelines.recipes.recipe import make_recipe

BATCH = 64
SHARD = 1280
SHARDS = 6
CORES = 16  # beside one H100


def record(job):
    """Each batch's masks, and one batch's JPEGs."""
    with (
        patch("segmill.pipelines.compose.machine.CPU_BATCH_PIXELS", GPU_BATCH_PIXELS),
        line.Composer(job, Machine(CPU, 2048)) as composer,
    ):
        batches = {}
        jpegs = []
        for pasted, masks in composer.drawn([range(SHARD * SHARDS)]):
            batches[masks.plan.indices.item(0)] = masks
            jpegs = jpegs or [bytearray(encode_jpeg(image, job.recipe.quality)) for image in pasted.images]
    return batches, jpegs


def cpu_seconds():
    """By thread of this process, and of all its helpers."""
    names = {thread.native_id: thread.name for thread in threading.enumerate()}
    own = psutil.Process()
    threads = {names.get(thread.id, "other"): thread.user_time + thread.system_time for thread in own.threads()}
    return threads | {
        "process": sum(own.cpu_times()[:2]),
        "helpers": sum(sum(p.cpu_times()[:2]) for p in own.children()),
    }


def replay(bank, settings, out, cache_mb):
    job = open_job(make_recipe(None, [bank], settings))
    batches, jpegs = record(job)
    marks = []
    job = open_job(job.recipe)

    def draw(plan, planner, loader, watch, foreground, look):
        loader.load(plan)
        masks = batches[plan.indices.item(0)]
        return Pasted(len(masks.plan.indices), None, None, None, None), masks

    def advance(count):
        marks.append(cpu_seconds() if len(marks) in (SHARD // BATCH - 1, len(batches) - 1) else None)

    with (
        patch.object(line, "draw", draw),
        patch.object(line, "make_decoder", lambda *_: lambda *_: None),
        patch.object(line, "make_encoder", lambda *_: lambda count: list(map(memoryview, jpegs[:count]))),
        patch("segmill.engine.compositor.loader.premultiply"),
        open_output(out, job.draft()) as output,
        line.Composer(job, Machine(Backends("meta", "turbo", "turbo"), cache_mb, threads=4, helpers=2)) as composer,
    ):
        output.begin(range(SHARDS))
        composer.shards(output.sink, {n: range(n * SHARD, (n + 1) * SHARD) for n in range(SHARDS)}, advance)
    shutil.rmtree(out)
    first, last = filter(None, marks)
    return {name: round(1000 * (last[name] - first.get(name, 0)) / (SHARD * (SHARDS - 1)), 3) for name in last}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_inputs(parser)
    args = parser.parse_args()
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        bank, settings = prepare_inputs(args, scratch)
        inflate(bank, scratch / "large", 2_000_000)
        # The limits are what 16 cores have for an image at 10,000 and 3,000 a second.
        for name, source, cache_mb, most in (("warm", bank, 4096, 1.6), ("cold", scratch / "large", 0, 5.3)):
            spent = apart(replay, source, settings, scratch / "out", cache_mb)[0]
            print(f"{name}, CPU ms an image: { ({part: ms for part, ms in spent.items() if ms}) }")
            total = verdict(f"{name}: in all", spent["process"] + spent["helpers"], most=most)
            figures[name] = {"total_ms": total, **{part: ms for part, ms in spent.items() if ms}}
        helpers = machine_for(Backends("meta", "triton", "triton"), CORES, 0).helpers
        # The writers hold the interpreter's lock only for their headers, and each has a shard of its own.
        warm = figures["warm"]
        writers = sum(ms for part, ms in warm.items() if part.startswith("write"))
        warm["serial_ms"] = verdict("warm: the GPU's process, less its writers", warm["process"] - writers, most=0.1)
        # The process is limited by its lock, a shard by its writer, and all of them by the cores.
        limits = (1 / warm["serial_ms"], WRITERS / writers, CORES / warm["total_ms"], helpers / warm["helpers"])
        warm["rate"] = verdict(f"warm: images a second that {CORES} such cores could feed", 1000 * min(limits), 10_000)
    if args.save:
        save("host", figures)


if __name__ == "__main__":
    main()

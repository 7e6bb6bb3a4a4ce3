"""Images a second from `compose`, beside JPEG encoding alone and the baselines, in one run.

    python -m perf.compose [--cutouts FOLDER_OR_JSON] [--backgrounds DIR] [--device cuda] [--trace FILE] [--save]

A rate is that of the whole call in a fresh process, from opening the bank to the manifest, after one small run has
filled Numba's and the backgrounds' caches on disk. "Cold" keeps no decoded pixels from one batch to the next.
"""

import argparse
import cProfile
import pickle
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from perf import baselines
from perf.measure import apart, save, seconds, verdict
from segmill.engine.compositor.backends import choose_backends
from segmill.engine.compositor.encoders import make_encoder
from segmill.engine.sources.drawn import drawn_source
from segmill.kernels.arrays import wait_for
from segmill.pipelines.compose import compose
from segmill.pipelines.importing import fill_bank, import_bank
from segmill.pipelines.job import open_job
from segmill.pipelines.machine import Machine
from segmill.pipelines.mill import Mill
from segmill.pipelines.recipe import make_recipe
from segmill.pipelines.workers import Inline, worker_count

ROUNDS = 2  # each case counts at its best, since a shared machine's speed drifts


def add_inputs(parser):
    parser.add_argument("--cutouts", type=Path, help="what to import; by default, the demo's objects")
    parser.add_argument("--backgrounds", type=Path, help="by default, generated ones")
    parser.add_argument("--size", default="1024")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--save", action="store_true", help="write the figures to perf/results")


def prepare_inputs(args, scratch):
    """The bank, and the recipe settings."""
    if args.cutouts:
        import_bank(args.cutouts, scratch / "bank")
    else:
        fill_bank(drawn_source(), "demo", scratch / "bank", 100, 1)
    return scratch / "bank", {"size": args.size, "backgrounds.folder": args.backgrounds}


def encoding_rate(job, backends, count=128):
    """The best rate at which the run's encoder takes the same images: on one core, or on a GPU with any threads."""
    with Mill(job, Machine(backends, 1024)) as mill:
        batches = [pasted.images for pasted, _ in mill.drawn([range(count)])]
    wait_for(batches[-1])
    rates = []
    for threads in {2, 4, 8, worker_count(None)} if backends.device else {1}:
        with ThreadPoolExecutor(threads) if backends.device else Inline() as pool:
            encode = make_encoder(backends, job.recipe.quality, pool, threads)
            rates.append(count / seconds(lambda encode=encode: [encode(images) for images in batches]))
    return max(rates)


def run(bank, out, count, settings, **options):
    summary, memory = apart(compose, bank, out, count, settings=settings, **options)
    shutil.rmtree(out)
    stages = {stage: round(1000 * spent / count, 3) for stage, spent in summary.stages.items()}
    return {"images": count, "rate": round(count / summary.seconds, 1), "peak_mb": memory, "stage_ms": stages}


def peer_rate(python, inputs, scratch):
    (scratch / "inputs.pickle").write_bytes(pickle.dumps(inputs))
    command = [python, "-m", "perf.peer", scratch / "inputs.pickle", scratch / "peer.tar"]
    return float(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def trace(path, on_gpu, function):
    if on_gpu:
        from torch import profiler

        with profiler.profile() as recorded:
            function()
        recorded.export_chrome_trace(str(path))
    else:
        with cProfile.Profile() as recorded:
            function()
        recorded.dump_stats(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_inputs(parser)
    parser.add_argument("--count", type=int, help="images in a warm run; by default 10,000, or 60,000 on a GPU")
    parser.add_argument("--trace", type=Path, help="a Chrome trace on a GPU, or else a cProfile file")
    parser.add_argument("--peer", type=Path, help="the Python of an environment with AlbumentationsX; see perf/peer.py")
    args = parser.parse_args()
    backends, cores = choose_backends(args.device), worker_count(None)
    count, workers = args.count or (60_000 if backends.device else 10_000), cores if backends.device else 1
    cv2.setNumThreads(0)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        bank, settings = prepare_inputs(args, scratch)
        job, out = open_job(make_recipe(None, [bank], settings)), scratch / "out"
        options = {"device": args.device, "workers": workers}
        compose(bank, scratch / "first", 128, settings=settings, relight="shade", **options)
        print(f"{backends}; {args.size} px")
        floors = [encoding_rate(job, backends)]
        cases = {
            "warm": (count, settings, options),
            "warm, no expressions": (count, settings | {"expressions.enabled": False}, options),
            "cold": (count // 4, settings, options | {"cache_mb": 0}),
            "warm, shade": (count // 4, settings | {"relight.method": "shade"}, options),
        }
        if not backends.device and cores > 1:
            cases["warm, 2 workers"] = 2 * count, settings, options | {"workers": 2, "shard_size": -(-count // 10)}
        runs = {}
        for _ in range(ROUNDS):
            for name, (images, own, how) in cases.items():
                found = run(bank, out, images, own, **how)
                runs[name] = max(found, runs.get(name, found), key=lambda one: one["rate"])
            floors.append(encoding_rate(job, backends))
        for name, found in runs.items():
            print(f"{name:<22}{found['rate']:>9,.1f} images/s {found['peak_mb']:>6} MB   ms: {found['stage_ms']}")
        floor = max(floors)
        inputs = baselines.decoded_inputs(job)
        plain = 100 / seconds(lambda: baselines.plain_script(*inputs, 100, scratch / "plain.tar"), 3)
        print(
            f"{'JPEG encoding alone':<22}{floor:>9,.1f} images/s\n{'plain script, 1 core':<22}{plain:>9,.1f} images/s"
        )

        peer = args.peer and peer_rate(args.peer, inputs, scratch)
        if peer:
            print(f"{'AlbumentationsX':<22}{peer:>9,.1f} images/s")

        rate = {name: found["rate"] for name, found in runs.items()}
        ratios = {"warm_to_jpeg": verdict("warm / JPEG alone", rate["warm"] / floor, 0.8 if backends.device else 0.55)}
        if backends.device:
            from perf.kernels import compositing

            ratios |= compositing(job, backends)
        else:
            ratios |= {
                "cold_to_jpeg": verdict("cold / JPEG alone", rate["cold"] / floor, 0.25),
                "warm_to_plain": verdict("warm / plain script", rate["warm"] / plain, 2.5),
                "expressions": verdict("with / without expressions", rate["warm"] / rate["warm, no expressions"], 0.87),
                "shade": verdict("shade / warm", rate["warm, shade"] / rate["warm"], 0.4),
                "peak_mb": verdict("a worker's peak memory, MB", max(r["peak_mb"] for r in runs.values()), most=1500),
            }
            if cores > 1:
                ratios["two_workers"] = verdict("2 workers / 1", rate["warm, 2 workers"] / rate["warm"], 1.8)
        if peer:
            ratios["warm_to_peer"] = verdict("warm / AlbumentationsX", rate["warm"] / peer, 2)
        if args.trace:
            trace(args.trace, backends.device, lambda: compose(bank, out, 1000, settings=settings, **options))
    if args.save:
        inputs = {
            name: path and "/".join(path.parts[-2:])
            for name in ("cutouts", "backgrounds")
            for path in [getattr(args, name)]
        }
        figures = {
            "jpeg_alone": round(floor, 1),
            "plain_script": round(plain, 1),
            "peer": peer,
            "runs": runs,
            "ratios": ratios,
        }
        save(f"compose-{backends.device or 'cpu'}", {"backends": str(backends), "size": args.size, **inputs, **figures})


if __name__ == "__main__":
    main()

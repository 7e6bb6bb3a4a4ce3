"""Every model-free command and class, from the command line and from Python, on inputs that nothing was tuned to.

    python -m perf.sweep [--cutouts FOLDER_OR_JSON] [--backgrounds DIR] [--only TEXT] [--save]

All with one worker, each in a fresh process. A command's time includes starting Python; a function's is that of the
call. A case that is "first seen" starts with an empty cache folder.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from perf.augment import drawn_coco
from perf.inputs import add_inputs, input_names, prepare_inputs
from perf.measure import apart, save, seconds, verdict
from perf.scale import inflate
from segmill import api
from segmill.pipelines.export import FORMATS

ONE = "--workers", 1
PHONE = 4032, 3024
PHONE_PHOTOS = 20
MANY_PHOTOS = 1000
SAMPLES = 1200  # in the dataset that is read
# Each case's images, and its recipe settings.
SCENES = {
    "10 images": (10, {}),
    "320 px": (3000, {"size": 320}),
    "640 px": (1500, {"size": 640}),
    "1024 px": (SAMPLES, {}),
    "2048 px": (250, {"size": 2048}),
    "4096 px": (60, {"size": 4096}),
    "1 object": (2000, {"layout.objects": 1}),
    "200 small objects": (300, {"layout.objects": 200, "layout.size_shares": [1, 0, 0]}),
}


def command(*arguments):
    began = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("segmill"), *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def timed(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


class Sweep:
    def __init__(self, scratch, only):
        self.scratch = scratch
        self.out = scratch / "out"  # what a case writes
        self.rows = {}
        self._only = only

    def run(self, name, count, function, arguments=()):
        if self._only not in name:
            return
        row = {"items": count}
        if arguments:
            self._reset(name)
            row["command_s"] = round(command(*arguments), 2)
        self._reset(name)
        spent, row["mb"] = apart(timed, function)
        self.rows[name] = row | {"function_s": round(spent, 2), "rate": round(count / spent, 1)}
        print(f"{name:<52}{json.dumps(self.rows[name])}", flush=True)

    def _reset(self, name):
        shutil.rmtree(self.out, ignore_errors=True)
        fresh = tempfile.mkdtemp(dir=self.scratch)
        os.environ["SEGMILL_CACHE"] = fresh if "first seen" in name else str(self.scratch / "cache")

    def compose(self, name, bank, count, settings, cache_mb=768):
        flags = [part for pair in settings.items() for part in ("--set", "{}={}".format(*pair))]
        arguments = "compose", bank, self.out, "--count", count, "--cache-mb", cache_mb, "--device", "cpu", *ONE, *flags
        options = {"settings": settings, "cache_mb": cache_mb, "device": "cpu", "workers": 1}
        self.run(f"compose, {name}", count, partial(api.compose, bank, self.out, count, **options), arguments)


def composing(sweep, bank, settings):
    for name, (count, own) in SCENES.items():
        sweep.compose(name, bank, count, settings | own)
    inflate(bank, sweep.scratch / "large", 2_000_000)
    for count in (500, 2500):
        sweep.compose(f"{count:,} from 2 million segments, 32 MB cache", sweep.scratch / "large", count, settings, 32)
    many = {"backgrounds.folder": str(drawn_coco(sweep.scratch / "many", MANY_PHOTOS, 640, 480) / "images")}
    sweep.compose("a new photo each, first seen", bank, MANY_PHOTOS, many, 32)


def phone_photos(sweep, bank):
    dataset = drawn_coco(sweep.scratch / "phone", PHONE_PHOTOS, *PHONE)
    out = sweep.out
    sweep.compose("12 MP photos, first seen", bank, PHONE_PHOTOS, {"backgrounds.folder": str(dataset / "images")})
    importing = partial(api.import_bank, dataset, out, workers=1)
    sweep.run("import, 12 MP photos, first seen", PHONE_PHOTOS, importing, ("import", dataset, out, *ONE))
    augmenting = partial(api.augment, dataset, out, 100, workers=1, device="cpu")
    arguments = "augment", dataset, out, "--count", 100, "--device", "cpu", *ONE
    sweep.run("augment, 12 MP photos, first seen", 100, augmenting, arguments)


def consume(kind, *arguments, **options):
    for _ in kind(*arguments, **options):
        pass


def index_each(bank, count, settings):
    scenes = api.Scenes(bank, count, settings=settings)
    for index in range(count):
        scenes[index]


def paste_each(bank, count, width, height):
    paste = api.Paste(bank, objects="1-3")
    image = np.full((height, width, 3), 128, np.uint8)
    for index in range(count):
        paste(image, boxes=[[0, 0, width / 4, height / 4]], labels=["own"], index=index)


def classes(sweep, bank, settings, dataset):
    sweep.run("Scenes, in order", SAMPLES, partial(consume, api.Scenes, bank, SAMPLES, settings=settings))
    sweep.run("Scenes, by index", SAMPLES, partial(index_each, bank, SAMPLES, settings))
    for form, options in {
        "": {},
        ", uint8": {"uint8": True},
        ", uint8, no masks": {"uint8": True, "masks": False},
    }.items():
        stream = partial(consume, api.SceneStream, bank, SAMPLES, settings=settings, device="cpu", **options)
        sweep.run(f"SceneStream{form}", SAMPLES, stream)
        sweep.run(f"ShardDataset{form}", SAMPLES, partial(consume, api.ShardDataset, dataset, **options))
    sweep.run("Paste, 320 px", 3000, partial(paste_each, bank, 3000, 320, 320))
    sweep.run("Paste, 12 MP", 100, partial(paste_each, bank, 100, *PHONE))
    sweep.run("read_dataset", SAMPLES, partial(consume, api.read_dataset, dataset))


def write_predictions(dataset, file):
    """Each expression gets its sample's first object. Returns how many they are."""
    lines = []
    for stored in api.read_dataset(dataset):
        sample = stored.labels()
        first = sample.objects[0]
        mask = {"size": first.segmentation.size, "counts": first.segmentation.counts}
        found = {"key": stored.key, "segmentation": mask, "boxes": [{"bbox": first.bbox, "score": 1}]}
        lines += [json.dumps(found | {"expression": number}) for number in range(len(sample.expressions))]
    file.write_text("\n".join(lines))
    return len(lines)


def reading(sweep, dataset):
    out = sweep.out
    for name, chosen in FORMATS.items():
        if not chosen.validation.required:
            arguments = "export", dataset, out, "--format", name, *ONE
            sweep.run(f"export, {name}", SAMPLES, partial(api.export, dataset, out, name, workers=1), arguments)
    sweep.run("verify", SAMPLES, partial(api.verify, dataset, workers=1), ("verify", dataset, *ONE))
    for page in (sweep.scratch / "preview.html", sweep.scratch / "preview.png"):
        sweep.run(f"preview, {page.suffix[1:]}", 1, partial(api.preview, dataset, page), ("preview", dataset, page))
    file = sweep.scratch / "predictions.jsonl"
    count = write_predictions(dataset, file)
    for name, function in (("masks", api.evaluate_masks), ("gap", api.evaluate_gap)):
        sweep.run(f"evaluate {name}", count, partial(function, dataset, file), ("evaluate", name, dataset, file))


def banks(sweep, bank, source):
    segments = len(api.Bank(bank))
    if source:
        importing = partial(api.import_bank, source, sweep.out, workers=1)
        sweep.run("import", segments, importing, ("import", source, sweep.out, *ONE))
    sweep.run("score", segments, partial(api.score, bank, workers=1), ("score", bank, *ONE))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_inputs(parser)
    parser.add_argument("--only", default="", help="the cases that have this in their names")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sweep = Sweep(Path(folder), args.only)
        os.environ["SEGMILL_CACHE"] = str(sweep.scratch / "cache")
        bank, settings = prepare_inputs(args, sweep.scratch)
        settings = {name: str(value) for name, value in settings.items() if value and name != "size"}
        dataset = sweep.scratch / "dataset"
        api.compose(bank, dataset, SAMPLES, settings=settings, workers=1, device="cpu")

        composing(sweep, bank, settings)
        phone_photos(sweep, bank)
        classes(sweep, bank, settings, dataset)
        reading(sweep, dataset)
        banks(sweep, bank, args.cutouts)
        sweep.run("demo", 100, partial(api.demo, sweep.out, device="cpu"), ("demo", sweep.out, "--device", "cpu"))
        sweep.run("doctor", 1, api.doctor, ("doctor",))
        figures = {"help_s": verdict("--help, seconds", seconds(lambda: command("--help")), most=0.3)}
        if not args.only:
            first = partial(command, "compose", bank, sweep.scratch / "first", "--count", 8, "--device", "cpu", *ONE)
            os.environ["NUMBA_CACHE_DIR"] = str(sweep.scratch / "compiled")
            figures["first_compose_s"] = verdict("a first compose, with compiling, seconds", first(), most=5)
    if args.save:
        save("sweep", {**input_names(args), "runs": sweep.rows, **figures})


if __name__ == "__main__":
    main()

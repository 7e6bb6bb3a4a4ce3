"""How segmill behaves at the paper's scale. It needs 3 GB of disk and several minutes.

python -m perf.scale [--segments 20000000] [--images 100000] [--annotations 860000] [--save]
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
import psutil
from PIL import Image

from perf.measure import apart, save, seconds, verdict
from segmill.engine.bank import format as layout
from segmill.engine.bank.reader import Bank
from segmill.engine.bank.writer import sorted_members, writing
from segmill.engine.categories import Category
from segmill.engine.sources.drawn import drawn_source
from segmill.pipelines.compose import compose
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.importing import import_bank
from segmill.pipelines.importing.filling import fill_bank
from segmill.pipelines.recipes.recipe import make_recipe
from segmill.pipelines.run.progress import Progress


def inflate(small, large, segments, categories=47_000):
    """A bank whose index has that many rows, each pointing at one of the small bank's records."""
    bank = Bank(small)
    rng = np.random.default_rng(0)
    shutil.copytree(small, large)
    index = bank.index[rng.integers(len(bank), size=segments)]
    index["category"] = rng.integers(categories, size=segments)
    index.tofile(large / layout.INDEX)
    sorted_members(index).tofile(large / layout.order_name(segments))
    names = [Category(i + 1, f"kind {i}") for i in range(categories)]
    counts = np.bincount(index["category"], minlength=categories).tolist()
    header = msgspec.structs.replace(bank.header, categories=names, counts=counts, checksums=[])
    (large / layout.HEADER).write_bytes(msgspec.json.encode(header))
    with writing(large, names, given_ids=False, source="inflated") as writer:
        writer.commit({}, complete=True)


def planning(small, bank):
    """Seconds to open, seconds to plan a scene, and the MB that opening and planning add: resident, and not shared."""
    open_job(make_recipe(None, [small]))
    before = psutil.Process().memory_info()
    began = time.perf_counter()
    job = open_job(make_recipe(None, [bank]))
    opening = time.perf_counter() - began
    starts = iter(range(0, 10**9, 64))
    each = seconds(lambda: [job.plan(range(start := next(starts), start + 64)) for _ in range(100)]) / 6400
    after = psutil.Process().memory_info()
    return opening, each, (after.rss - before.rss) / 1e6, (after.rss - after.shared - before.rss + before.shared) / 1e6


def memory_along(bank, out, images):
    """Resident MB after a fifth of a run, and at its end. The images are small, so that there can be many."""

    class Watch(Progress):
        done = 0
        marks = ()

        def advance(self, count):
            self.done += count
            if self.done >= (images if self.marks else images // 5):
                self.marks += (psutil.Process().memory_info().rss / 1e6,)

    watch = Watch()
    compose(bank, out, images, size=256, workers=1, device="cpu", cache_mb=32, progress=watch)
    return watch.marks[0], watch.marks[-1]


def write_coco(folder, annotations):
    """Seven polygons of 24 points a photo, as in COCO. Every photo is the same small file."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    Image.fromarray(rng.integers(0, 256, (48, 64, 3), np.uint8)).save(folder / "photo.jpg")
    names = [f"{i}.jpg" for i in range(annotations // 7 + 1)]
    for name in names:
        (folder / name).symlink_to("photo.jpg")
    ring = np.stack([np.cos(turn), np.sin(turn)], 1)
    shapes = [
        [(ring * rng.uniform(6, 9, (24, 1)) + rng.uniform(10, 38, 2)).round(2).ravel().tolist()] for _ in range(99)
    ]
    content = {
        "images": [{"id": i, "width": 64, "height": 48, "file_name": name} for i, name in enumerate(names)],
        "annotations": [
            {"id": i, "image_id": i // 7, "category_id": i % 80, "segmentation": shapes[i % 99], "bbox": [1, 2, 3, 4]}
            for i in range(annotations)
        ],
        "categories": [{"id": i, "name": f"kind {i}"} for i in range(80)],
    }
    (folder / "instances.json").write_text(json.dumps(content))
    return folder / "instances.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("segments", 20_000_000), ("images", 100_000), ("annotations", 860_000)):
        parser.add_argument(f"--{name}", type=int, default=default, help="0 skips this part")
    parser.add_argument("--save", action="store_true", help="write the figures to perf/results")
    args = parser.parse_args()
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        small = scratch / "small"
        large = scratch / "large"
        fill_bank(drawn_source(), "demo", small, 100, 1)
        if args.segments:
            inflate(small, large, args.segments)
            (_, usual, _, _), (opening, each, added, private) = (apart(planning, small, b)[0] for b in (small, large))
            print(f"{args.segments:,} segments: {1e6 * each:.0f} us a plan, {private:.0f} MB not shared")
            figures["open_s"] = verdict("seconds to open", opening, most=5)
            figures["added_mb"] = verdict("MB added", added, most=1000)
            figures["planning_ratio"] = verdict("planning time / a small bank's", each / usual, most=1.5)
        if args.images:
            early, late = apart(memory_along, small, scratch / "out", args.images)[0]
            shutil.rmtree(scratch / "out")
            print(f"{args.images:,} images: {early:.0f} MB after a fifth, {late:.0f} MB at the end")
            figures["memory_growth"] = verdict("memory at the end / after a fifth", late / early, most=1.05)
        if args.annotations:
            runs = [
                apart(import_bank, write_coco(scratch / str(count), count), scratch / f"{count}.bank")
                for count in (args.annotations // 10, args.annotations)
            ]
            print(f"{args.annotations:,} annotations: {runs[1][0].seconds:.0f} s; a tenth: {runs[0][0].seconds:.1f} s")
            figures["import_ratio"] = verdict(
                "import time / a tenth's", runs[1][0].seconds / runs[0][0].seconds, most=12
            )
            figures["import_mb"] = verdict("import's peak MB", runs[1][1], most=4000)
    if args.save:
        save("scale", {name: getattr(args, name) for name in ("segments", "images", "annotations")} | figures)


if __name__ == "__main__":
    main()

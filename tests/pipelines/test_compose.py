import io
import json
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import simplejpeg
import webdataset
from PIL import Image, JpegImagePlugin

from segmill.engine.errors import SegmillError
from segmill.engine.io.folders import locked
from segmill.exporters.dataset.manifest import read_manifest
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines.compose import compose
from segmill.pipelines.importing import import_bank
from segmill.pipelines.run.progress import Progress
from tests.command import run_cli, run_installed
from tests.outside_checker import check_dataset
from tests.support import files_in, mask_of, samples_of, slow

SMALL = {"size": (128, 96), "shard_size": 10, "workers": 1, "device": "cpu"}


def test_shards_are_identical_for_any_workers_and_cache(demo_bank, tmp_path):
    runs = {
        "one": {},
        "threads": {"workers": 12},
        "cold": {"cache_mb": 0},
        "tight": {"cache_mb": 1},
    }
    for name, options in runs.items():
        compose(demo_bank, tmp_path / name, 35, **SMALL | {"size": 400, "shard_size": 12} | options)
        assert files_in(tmp_path / name) == files_in(tmp_path / "one")


def test_tarfile_and_webdataset_read_the_shards(dataset):
    manifest = read_manifest(dataset)
    assert (manifest.count, [shard.count for shard in manifest.shards]) == (25, [10, 10, 5])
    with tarfile.open(dataset / manifest.shards[1].name) as tar:
        assert tar.getnames()[:3] == ["0000000010.jpg", "0000000010.json", "0000000011.jpg"]
    found = list(webdataset.WebDataset([str(dataset / shard.name) for shard in manifest.shards], shardshuffle=False))
    assert [(s["__key__"], s["jpg"], s["json"]) for s in found] == list(read_dataset(dataset))
    image = Image.open(io.BytesIO(found[0]["jpg"]))
    assert image.size == (320, 256) and JpegImagePlugin.get_sampling(image) == 2
    assert len({tuple(json.loads(sample["json"])) for sample in found}) == 1
    assert str(dataset.parent.parent) not in (dataset / "manifest.json").read_text()


def test_masks_lie_on_their_objects(dataset):
    """The demo's objects have strong colours, and each mask's mean must have its own object's hue."""
    hues = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}
    seen = 0
    for stored in read_dataset(dataset):
        image = simplejpeg.decode_jpeg(stored.jpeg)
        for item in stored.labels().objects:
            if item.colour in hues and item.area > 300:
                assert image[mask_of(item)].mean(0).argmax() == np.argmax(hues[item.colour])
                seen += 1
    assert seen > 40


class Interrupt(Progress):
    done = 0

    def advance(self, count):
        self.done += count
        if self.done > 25:
            raise KeyboardInterrupt


def test_running_again_finishes_extends_and_mends(demo_bank, tmp_path):
    compose(demo_bank, tmp_path / "whole", 47, **SMALL)
    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        compose(demo_bank, out, 43, progress=Interrupt(), **SMALL)
    with pytest.raises(SegmillError, match="unfinished"):
        read_manifest(out)
    assert not list(out.glob(".*.partial"))
    moved = shutil.copytree(demo_bank, tmp_path / "elsewhere" / "bank")
    assert compose(moved, out, 43, **SMALL).made == 23
    assert compose(demo_bank, out, 47, **SMALL).made == 7
    (out / "shard-000001.tar").write_bytes(b"cut short")
    assert compose(demo_bank, out, 47, **SMALL).made == 10
    assert (compose(demo_bank, out, 5, **SMALL).count, files_in(out)) == (47, files_in(tmp_path / "whole"))


def test_another_recipe_bank_or_job_in_the_folder_is_refused(demo_bank, coco_bank, data, tmp_path):
    compose(demo_bank, tmp_path, 5, **SMALL)
    before = files_in(tmp_path)
    changes = {
        "seed was 0, not 1": (demo_bank, {"seed": 1}),
        "other bank": (coco_bank, {}),
        "other backgrounds": (demo_bank, {"backgrounds": data / "coco" / "images"}),
    }
    for message, (bank, options) in changes.items():
        with pytest.raises(SegmillError, match=message):
            compose(bank, tmp_path, 5, **SMALL | options)
    with locked(tmp_path), pytest.raises(SegmillError, match="Another job"):
        compose(demo_bank, tmp_path, 9, **SMALL)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["notes.txt", "shard-000000.tar", "manifest.json"])
def test_a_folder_of_the_users_is_left_alone(demo_bank, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(SegmillError, match=r"other files|not segmill's"):
        compose(demo_bank, tmp_path, 5, **SMALL)
    assert files_in(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--size", "5000"], "size: expected `int` <= 4096"),
        (["--size", "big"], "1024 or 1280x720"),
        (["--objects", "9-3"], "fewest to the most"),
        (["--objects", "256"], "layout.objects"),
        (["--objects", "200"], "layout is impossible"),
        (["--set", "layout.rotat=1"], "Did you mean layout.rotate?"),
        (["--backgrounds", "nowhere"], "no folder nowhere"),
        (["--device", "cpu", "--encoder", "nvjpeg"], "Can't use --encoder nvjpeg"),
    ],
)
def test_mistakes_get_one_line_and_no_folder(demo_bank, tmp_path, flags, message):
    done = run_cli("compose", demo_bank, tmp_path / "out", "--count", 3, *flags)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_script_with_no_main_guard_uses_workers_and_never_imports_torch(demo_bank, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "from segmill.pipelines import cli\n"
        "assert 'numpy' not in sys.modules\n"
        "from segmill.pipelines.compose import compose\n"
        "for n in (1, 2):\n"
        "    print(compose(sys.argv[1], f'out{n}', 4, size=64, shard_size=2, workers=n, device='cpu').made)\n"
        "assert 'torch' not in sys.modules\n"
    )
    assert subprocess.check_output([sys.executable, script, demo_bank], cwd=tmp_path, text=True) == "4\n4\n"


@pytest.mark.parametrize("runs", [[run_installed], slow([run_cli, run_cli])])
def test_the_demo_and_the_doctor(tmp_path, runs):
    for run in runs:
        done = run("demo", tmp_path / "demo", "--count", 6, "--device", "cpu")
        assert done.returncode == 0 and "Numba on the CPU" in done.stderr and "has 6 images" in done.stdout
    assert min(Image.open(tmp_path / "demo" / "preview.png").size) > 1000
    assert compose(tmp_path / "demo" / "bank", tmp_path / "more", 2, **SMALL).made == 2
    assert "a run uses" in run_cli("doctor").stdout


@pytest.mark.parametrize("source", ["cutouts", slow("coco/instances.json")])
def test_imported_input_passes_the_outside_checker(data, tmp_path, source):
    import_bank(data / source, tmp_path / "bank", workers=1)
    compose(tmp_path / "bank", tmp_path / "out", 160, size=384, backgrounds=data / "coco" / "images", workers=1)
    found = check_dataset(tmp_path / "out")
    assert [found["small"], found["medium"], found["large"]] == pytest.approx([0.4, 0.35, 0.25], abs=0.03)
    assert {len(sample.objects) for sample in samples_of(tmp_path / "out")} == set(range(5, 21))


def test_a_folder_that_the_user_has_emptied_starts_afresh(demo_bank, tmp_path):
    compose(demo_bank, tmp_path, 25, **SMALL)
    for name in files_in(tmp_path):
        (tmp_path / name).unlink()
    assert compose(demo_bank, tmp_path, 2, **SMALL).count == 2

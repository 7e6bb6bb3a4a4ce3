import json
import os
import shutil

import numpy as np
import pytest
import simplejpeg

from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.photos import photos_in
from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines.compose import compose
from tests.command import run_cli
from tests.support import files_in, save_image

ONE = {"size": 64, "objects": 1, "shard_size": 2, "workers": 1, "device": "cpu"}
CANVAS = Canvas(64, 64, 90)


def paint(path, grey):
    """Whatever the grey, the file has the same length and time."""
    save_image(path, np.full((64, 64, 3), grey))
    os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("hosted", [False, True])
def test_a_photo_replaced_by_one_of_the_same_length_and_time_is_seen(demo_bank, tmp_path, hosted):
    paint(tmp_path / "photos" / "a.bmp", 20)
    options = ONE | {"backgrounds": tmp_path / "photos"}
    if hosted:
        content = {
            "images": [{"id": 1, "width": 64, "height": 64, "file_name": "a.bmp"}],
            "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "segmentation": [[1, 1, 20, 1, 20, 20]]}],
            "categories": [{"id": 1, "name": "mug"}],
        }
        options["hosts"] = tmp_path / "hosts.json"
        options["hosts"].write_text(json.dumps(content))
    compose(demo_bank, tmp_path / "out", 2, **options)
    before = files_in(tmp_path / "out")
    moved = shutil.copytree(tmp_path / "photos", tmp_path / "moved", copy_function=shutil.copyfile)
    paint(tmp_path / "photos" / "a.bmp", 230)
    with pytest.raises(SegmillError, match="other backgrounds"):
        compose(demo_bank, tmp_path / "out", 4, **options)
    assert files_in(tmp_path / "out") == before
    compose(demo_bank, tmp_path / "new", 2, **options)
    assert all(np.median(simplejpeg.decode_jpeg(stored.jpeg)) > 200 for stored in read_dataset(tmp_path / "new"))
    assert compose(demo_bank, tmp_path / "out", 4, **options | {"backgrounds": moved}).made == 2


def test_a_photo_that_changes_during_a_job_reaches_neither_dataset_nor_cache(tmp_path):
    paint(tmp_path / "a.bmp", 31)
    photos = photos_in(tmp_path, False, 0, CANVAS)
    paint(tmp_path / "a.bmp", 222)
    with pytest.raises(SegmillError, match=r"a\.bmp has changed"):
        photos.pick(0)
    paint(tmp_path / "a.bmp", 31)
    assert simplejpeg.decode_jpeg(photos.jpeg(0)).max() < 40


def test_files_that_are_passed_over_are_counted_and_named(demo_bank, tmp_path):
    photos = tmp_path / "photos"
    (photos / "trip").mkdir(parents=True)
    for name in ("IMG_1.HEIC", "trip/raw.cr2", ".DS_Store"):
        (photos / name).write_bytes(b"other")
    with pytest.raises(SegmillError, match=r"2 files such as IMG_1\.HEIC"):
        compose(demo_bank, tmp_path / "out", 2, backgrounds=photos, **ONE)
    paint(photos / "a.bmp", 99)
    for _ in range(2):
        skipped = compose(demo_bank, tmp_path / "out", 2, backgrounds=photos, **ONE).skipped
        assert set(skipped) == {"IMG_1.HEIC", "trip/raw.cr2"}
    done = run_cli("compose", demo_bank, tmp_path / "cli", "--count", 1, "--backgrounds", photos, "--device", "cpu")
    assert "2 in all: IMG_1.HEIC, trip/raw.cr2 (not of an image format" in done.stdout

"""Input past a stated limit is refused at once, by a process that may not take much memory."""

import json
import os
import resource
import struct
import zlib

import pytest

from tests.command import run_installed
from tests.support import block, save_image, slow


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    done = run_installed(*arguments, preexec_fn=cap, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--size", "100000x100000"], "<= 4096"),
        slow(["--objects", 10**9], "<= 255"),
        slow(["--count", 10**15], "<= 10000000000"),
        (["--count", 10**9, "--shard-size", 1], "1,000,000 shards"),
        slow(["--shard-size", 10**9], "<= 100000"),
    ],
)
def test_settings(demo_bank, tmp_path, flags, message):
    assert message in capped("compose", demo_bank, tmp_path / "out", "--count", 1, *flags)


def test_an_image_that_claims_billions_of_pixels(tmp_path):
    path = save_image(tmp_path / "in" / "dog" / "bomb.png", block(20, 20))
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "limit of 64 megapixels" in capped("import", tmp_path / "in", tmp_path / "bank")


def test_annotations_that_claim_a_vast_photo(tmp_path):
    save_image(tmp_path / "a.png", block(20, 20))
    side = 10**6
    mask = {"size": [side, side], "counts": [0, side * side]}
    content = {
        "images": [{"id": 1, "width": side, "height": side, "file_name": "a.png"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "segmentation": mask}],
        "categories": [{"id": 1, "name": "a"}],
    }
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert "size differs" in capped("import", tmp_path / "a.json", tmp_path / "bank")


def test_vast_text_files(demo_bank, tmp_path):
    (vast := tmp_path / "vast.json").touch()
    os.truncate(vast, 5 << 30)
    assert "limit of 4 GB" in capped("import", vast, tmp_path / "bank")
    assert "limit of 4 GB" in capped("compose", demo_bank, tmp_path / "out", "--recipe", vast)

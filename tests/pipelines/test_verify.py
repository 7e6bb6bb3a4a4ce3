import shutil

import numpy as np
import pytest
from msgspec.json import encode
from msgspec.structs import replace

from segmill.engine.errors import SegmillError
from segmill.engine.sample import Expression, Rle
from segmill.exporters.dataset.manifest import sample_key
from segmill.exporters.dataset.shards import Stored
from segmill.pipelines.export import export
from segmill.pipelines.verify import verify
from tests.command import run_cli
from tests.exporters.made import UNVALIDATED, grey_jpeg, rectangle, scene, thing, write_dataset

DOG = thing(1, rectangle(10, 10, 20, 20))
GOOD = scene([DOG], [Expression("the dog", "attribute", [1])])
KEY = sample_key(5)

BAD = {
    "its mask 400": scene([replace(DOG, area=399)]),
    "box [10, 10, 20, 21]": scene([replace(DOG, bbox=(10, 10, 20, 21))]),
    "its mask 0": scene([replace(DOG, segmentation=thing(1, rectangle(0, 0, 0, 0)).segmentation)]),
    "not RLE": scene([replace(DOG, segmentation=Rle((100, 120), "oooooooo0"))]),
    "another size": scene([replace(DOG, segmentation=Rle((1 << 70, 120), "0"))]),
    "impossible": scene([replace(DOG, visible_fraction=1.5)]),
    "same id": scene([DOG, thing(1, rectangle(50, 50, 5, 5))]),
    "category 7": scene([replace(DOG, category_id=7)]),
    "lists the category 8": scene(not_exhaustive_category_ids=(8,)),
    "shares pixels": scene([thing(2, rectangle(29, 29, 5, 5), origin="host"), DOG]),
    "repeated target": scene([DOG], [Expression("the cat", "attribute", [2])]),
    "nothing is known to be absent": scene([DOG], [Expression("the cat", "attribute", [])], exhaustive=False),
    "said to be absent": scene([DOG], neg_category_ids=(1,)),
    "JPEG is 64x100": Stored(KEY, grey_jpeg(width=64), encode(GOOD)),
    "does not decode": Stored(KEY, grey_jpeg()[:-40], encode(GOOD)),
    ".json is damaged": Stored(KEY, grey_jpeg(), encode(GOOD).replace(b"dog", b"\xff")),
}


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "copy")


@pytest.mark.parametrize("problem", BAD)
def test_a_bad_sample_is_named_though_its_checksum_is_right(tmp_path, problem):
    (fault,) = verify(write_dataset(tmp_path, [GOOD] * 5 + [BAD[problem], GOOD])).faults
    assert (fault.file, fault.key) == ("shard-000001.tar", KEY)
    assert problem in fault.problem


def test_a_key_repeated_in_another_shard_is_named(tmp_path):
    (fault,) = verify(write_dataset(tmp_path, [GOOD] * 4 + [Stored(sample_key(3), grey_jpeg(), encode(GOOD))])).faults
    assert str(fault) == f"shard-000001.tar, sample {sample_key(3)}: its key is repeated or out of order"


def test_the_command_names_every_bad_file_and_fails(copy):
    done = run_cli("verify", copy)
    assert (done.returncode, "25 samples in 3 shards" in done.stdout) == (0, True)
    (copy / "shard-000000.tar").rename(copy / "shard-000009.tar")
    shutil.copy(copy / "shard-000002.idx", copy / "shard-000001.idx")
    (copy / "shard-000002.tar").write_bytes((copy / "shard-000002.tar").read_bytes()[:-512])
    done = run_cli("verify", copy, "--workers", 2)
    named = sorted(line.partition(":")[0] for line in done.stdout.splitlines())
    assert named == ["shard-000000.tar", "shard-000001.idx", "shard-000002.tar", "shard-000009.tar"]
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"count": 25', '"count": 26', "add up to 25"),
        ('"count": 5', '"count": 4', "does not end after its 4 samples"),
        ('"count": 5', '"count": 6', "damaged near byte"),
        ('    "expressions": ', '    "expressions": 1', "expressions, but the manifest says"),
    ],
)
def test_wrong_counts_are_found(copy, old, new, problem):
    (copy / "manifest.json").write_text((copy / "manifest.json").read_text().replace(old, new))
    assert any(problem in fault.problem for fault in verify(copy).faults)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("unfinished.json", b"{}", "is unfinished"),
        ("manifest.json", b'{"segmill_dataset": 2}', "newer format 2"),
        ("manifest.json", b'{"segmill_dataset": 1, "segmill_version": "\xff"}', "is damaged"),
        ("other.json", b"{}", "not a dataset"),
    ],
)
def test_an_unusable_dataset_is_named_as_such(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    for job in (lambda: verify(tmp_path), lambda: export(tmp_path, tmp_path / "dest")):
        with pytest.raises(SegmillError, match=message):
            job()


def test_no_damaged_byte_is_missed_or_crashes_anything(tmp_path):
    rng = np.random.default_rng(0)
    sample = replace(GOOD, objects=[thing(1, rectangle(10, 10, 20, 20) & (rng.random((100, 120)) < 0.8))])
    shard = write_dataset(tmp_path / "dataset", [sample]) / "shard-000000.tar"
    sound = np.frombuffer(shard.read_bytes(), np.uint8)
    for trial, place in enumerate(rng.choice(np.flatnonzero(sound), 150)):
        damaged = sound.copy()
        damaged[place] ^= 1 << rng.integers(8)
        shard.write_bytes(damaged)
        assert verify(shard.parent).faults
        with pytest.raises(SegmillError, match="damaged"):
            export(shard.parent, tmp_path / "dest", UNVALIDATED[trial % len(UNVALIDATED)])

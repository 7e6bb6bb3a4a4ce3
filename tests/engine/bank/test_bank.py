import json
import shutil

import numpy as np
import pytest

from segmill.engine.bank import writer
from segmill.engine.bank.prepare import Cutout, prepare
from segmill.engine.bank.reader import Bank
from segmill.engine.bank.table import metadata_table
from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.pipelines.compose import compose
from tests.support import block


def noisy(seed, width=37, height=21):
    rgba = block(width, height)
    rgba[3:-3, 3:-3, 3] = np.random.default_rng(seed).integers(100, 256, (height, width))
    return rgba


def test_alpha_is_lossless_and_levels_halve(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "PART_BYTES", 6000)
    with writer.writing(tmp_path, [Category(4, "thing")], given_ids=True, source="test") as bank:
        for seed in range(5):
            bank.add(prepare(Cutout(str(seed), 0, noisy(seed))))
        bank.commit({}, complete=True)
    bank = Bank(tmp_path)
    assert len(bank) == 5 and len(list(tmp_path.glob("part-*"))) == 3
    for row in range(5):
        np.testing.assert_array_equal(bank.rgba(row)[..., 3], noisy(row)[3:-3, 3:-3, 3])
        assert np.abs(bank.rgba(row)[..., :3] - np.array([200, 30, 30])).max() < 4
    assert bank.coarse_masks(np.array([4, 1])).tobytes() == bank.segment(4).coarse + bank.segment(1).coarse
    assert [bank.rgba(0, level).shape[:2] for level in range(4)] == [(21, 37), (11, 19), (6, 10), (3, 5)]
    assert 4.0 * bank.rgba(0, 1)[..., 3].sum() == pytest.approx(float(bank.rgba(0)[..., 3].sum()), rel=0.01)


def test_what_was_not_committed_is_not_there(tmp_path):
    def add(folder, seeds, committed):
        with writer.writing(folder, [Category(1, "thing")], given_ids=False, source="test") as bank:
            for seed in seeds:
                bank.add(prepare(Cutout(str(seed), 0, noisy(seed))))
                if seed in committed:
                    bank.commit({})

    add(tmp_path / "a", [0, 1, 9], [1])
    assert len(Bank(tmp_path / "a")) == 2
    add(tmp_path / "a", [2], [2])
    add(tmp_path / "b", [0, 1, 2], [2])
    first, second = ({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in "ab")
    assert first == second


def test_the_metadata_is_an_arrow_table(demo_bank):
    table = metadata_table(Bank(demo_bank))
    row = table.slice(65, 1).to_pylist()[0]
    assert (table.num_rows, row["key"], row["category"], row["category_id"]) == (96, "mug/1", "mug", 9)
    assert row["colour"] in row["phrase"] and row["area"] == (Bank(demo_bank).rgba(65)[..., 3] >= 128).sum()


@pytest.mark.parametrize("name", ["part-00000.bin", "records.bin", "index.bin", "order-96.bin", "bank.json"])
@pytest.mark.parametrize("damage", ["cut", "garbled"])
def test_a_damaged_file_is_named(demo_bank, tmp_path, name, damage):
    bank = shutil.copytree(demo_bank, tmp_path / "bank")
    content = (bank / name).read_bytes()
    (bank / name).write_bytes(content[:-9] if damage == "cut" else bytes(255 - byte for byte in content))
    with pytest.raises(SegmillError, match=f"{name} is damaged"):
        compose(bank, tmp_path / "out", 5, size=64, workers=1, device="cpu")


def test_a_newer_format_is_named_as_such(tmp_path):
    (tmp_path / "bank.json").write_text(json.dumps({"segmill_bank": 2, "something": "else"}))
    with pytest.raises(SegmillError, match="format 2"):
        Bank(tmp_path)

"""`overwrite` removes what segmill wrote, and nothing else."""

import pickle
import shutil
from pathlib import Path

import pytest

from segmill.api import Bank, SegmillError, compose, describe, export, import_bank, score, verify
from tests.command import run_cli
from tests.mock_llm import mock_llm
from tests.support import block, save_image

SMALL = {"size": 64, "shard_size": 2, "workers": 1, "device": "cpu"}


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"mine")
    return dict.fromkeys(names, b"mine")


def test_a_dataset_is_replaced_and_the_users_files_stay(demo_bank, tmp_path):
    out = tmp_path / "out"
    compose(demo_bank, out, 7, **SMALL)
    own = add(out, ["notes.txt", "README.md", "replies/mine.jsonl", "shard-000003.tar.bak"])
    done = run_cli("compose", demo_bank, out, "--count=3", "--size=64", "--shard-size=2", "--seed=1", "--overwrite")
    assert done.returncode == 0 and verify(out).faults == []
    compose(demo_bank, tmp_path / "fresh", 3, seed=1, **SMALL)
    assert tree(out) == tree(tmp_path / "fresh") | own


@pytest.mark.parametrize(
    ("options", "names", "message"),
    [
        ({}, ["shard-000009.tar"], "not part of the dataset"),
        ({"objects": "9-2"}, [], "fewest to the most"),
        ({"rank": 0, "world_size": 2}, [], "several ranks"),
    ],
)
def test_a_refused_overwrite_removes_nothing(demo_bank, tmp_path, options, names, message):
    compose(demo_bank, tmp_path, 3, **SMALL)
    add(tmp_path, names)
    before = tree(tmp_path)
    with pytest.raises(SegmillError, match=message):
        compose(demo_bank, tmp_path, 3, seed=1, overwrite=True, **SMALL, **options)
    assert tree(tmp_path) == before


def test_a_folder_that_segmill_did_not_write_is_still_refused(demo_bank, dataset, data, tmp_path):
    own = add(tmp_path, ["shard-000000.tar", "index.bin"])
    for job in (
        lambda: compose(demo_bank, tmp_path, 3, overwrite=True, **SMALL),
        lambda: export(dataset, tmp_path, overwrite=True),
        lambda: import_bank(data / "cutouts", tmp_path, overwrite=True, workers=1),
    ):
        with pytest.raises(SegmillError, match="already holds other files"):
            job()
    assert tree(tmp_path) == own


def test_an_export_is_replaced_and_the_users_files_stay(dataset, tmp_path):
    dest = tmp_path / "dest"
    export(dataset, dest, "yolo")
    own = add(dest, ["notes.txt", "images/mine.jpg", "data.yaml", "labels/0000000020.txt"])
    export(dataset, dest, "coco", limit=3, overwrite=True)
    export(dataset, tmp_path / "fresh", "coco", limit=3)
    assert tree(dest) == tree(tmp_path / "fresh") | own

    before = tree(dest)
    with pytest.raises(SegmillError, match=r"data\.yaml is not as segmill wrote it"):
        export(dataset, dest, "yolo", limit=3, overwrite=True)
    assert tree(dest) == before


def test_a_bank_is_replaced_only_by_a_whole_one(demo_bank, tmp_path):
    bank = tmp_path / "bank"
    shutil.copytree(demo_bank, bank)
    score(bank, workers=1)
    own = add(bank, ["notes.txt", "scores/notes.txt"])
    before = tree(bank)
    (tmp_path / "cutouts" / "box").mkdir(parents=True)
    (tmp_path / "cutouts" / "box" / "a.png").write_bytes(b"no image")
    with pytest.raises(SegmillError, match="Nothing in cutouts"):
        import_bank(tmp_path / "cutouts", bank, overwrite=True, workers=1)
    assert tree(bank) == before

    save_image(tmp_path / "cutouts" / "box" / "a.png", block(30, 20))
    import_bank(tmp_path / "cutouts", bank, overwrite=True, workers=1)
    import_bank(tmp_path / "cutouts", tmp_path / "fresh", workers=1)
    assert tree(bank) == tree(tmp_path / "fresh") | own and len(Bank(bank)) == 1


def test_a_swap_that_is_cut_short_can_be_done_again(demo_bank, dataset, data, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    shutil.copytree(demo_bank, tmp_path / "bank")
    export(dataset, tmp_path / "export", "yolo")
    jobs = {
        "bank": lambda folder: import_bank(data / "cutouts", folder, overwrite=True, workers=1),
        "export": lambda folder: export(dataset, folder, overwrite=True),
    }
    for name, job in jobs.items():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "rename", stop)
            job(tmp_path / name)
        job(tmp_path / name)
        job(tmp_path / f"fresh {name}")
        assert tree(tmp_path / name) == tree(tmp_path / f"fresh {name}")


def test_links_are_not_followed(demo_bank, dataset, data, tmp_path):
    outside = add(tmp_path, ["elsewhere/shape.f32"])
    shutil.copytree(demo_bank, tmp_path / "bank")
    (tmp_path / "bank" / "scores").symlink_to(tmp_path / "elsewhere")
    import_bank(data / "cutouts", tmp_path / "bank", overwrite=True, workers=1)
    assert outside.items() <= tree(tmp_path).items()

    export(dataset, tmp_path / "export")
    (tmp_path / "export" / "labels").symlink_to(tmp_path / "unmounted")
    before = tree(tmp_path)
    with pytest.raises(SegmillError, match="labels is not as segmill wrote it"):
        export(dataset, tmp_path / "export", "yolo", overwrite=True)
    assert tree(tmp_path) == before


def test_a_stopped_jobs_unrecorded_shard_is_its_own(demo_bank, tmp_path):
    compose(demo_bank, tmp_path, 4, **SMALL)
    (tmp_path / "manifest.json").rename(tmp_path / "unfinished.json")
    shutil.copy(tmp_path / "shard-000001.tar", tmp_path / "shard-000002.tar")
    compose(demo_bank, tmp_path, 2, seed=1, overwrite=True, **SMALL)
    assert verify(tmp_path).faults == []


def test_a_bank_that_was_replaced_is_not_read_with_its_old_categories(tmp_path):
    for name, colour in {"cherry": (200, 0, 0), "lime": (0, 200, 0)}.items():
        save_image(tmp_path / "cutouts" / name / "a.png", block(30, 20, colour))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    opened = Bank(tmp_path / "bank")
    pickled = pickle.dumps(opened)
    (tmp_path / "cutouts" / "cherry").rename(tmp_path / "cutouts" / "tomato")
    import_bank(tmp_path / "cutouts", tmp_path / "bank", overwrite=True, workers=1)
    assert opened.segment(0).key == "cherry/a.png"
    with pytest.raises(SegmillError, match="has been replaced"):
        pickle.loads(pickled)


def test_describe_keeps_its_replies_until_the_server_has_answered(dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "out")
    before = tree(tmp_path)
    with mock_llm(lambda *_: "no JSON") as served, pytest.raises(SegmillError, match="no usable reply"):
        describe(dataset, tmp_path / "out", served.settings(attempts=1), overwrite=True)
    assert tree(tmp_path) == before

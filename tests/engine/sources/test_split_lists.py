"""Wherever a dataset says that a photo is held out, it is."""

import pytest

from segmill.api import SegmillError
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import put
from tests.engine.sources.test_held_out import labelme, photo, usable

ANT = made.shape("ant", made.outline((8, 8, 16, 16)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("val_files.txt", "c.png"),
        ("2007_test.txt", "/home/me/night/c.png 8,8,24,24,0"),
        ("splits/antsVal.lst", "c"),
        ("metadata.csv", "image,split\na.png,train\nc.png,valid\n"),
        ("train_test_split.tsv", "image_id\tset\nb\ttrain\nc\ttest\n"),
        ("val.csv", ",id\n0,c\n"),
        ("splits.json", {"seed": 1, "train": ["a", "b"], "val": ["c"]}),
        ("test.json", ["night/c.png"]),
        ("labels.csv", "file,is_valid\na.png,False\nc.png,True\n"),
        ("export.csv", "sep=,\rMy photos\r\rfile,set\ra.png,train\rc.png,val\r"),
        ("labels.csv", "name;is_train\na;1\nc;0\n"),
        ("usage.csv", "file,Usage\na.png,Training\nc.png,PublicTest\n"),
        ("metadata.jsonl", '{"file_name": "a.png", "split": "train"}\n{"file_name": "c.png", "split": "val"}'),
        ("data_split.csv", "file,type\na.png,train\nc.png,test"),
        ("split.csv", "file,split\na.png,train_val\nb.png,train_val\nc.png,test"),
        ("split.txt", "a.png train\nc.png val"),
        ("split.yaml", "train: [a, b]\nval: [c]"),
        ("roles.json", {"a.png": "train", "c.png": "val"}),
        ("splits_final.json", [{"train": ["a", "b"], "val": ["c"]}]),
    ],
)
def test_lists_and_tables_of_any_name_hold_photos_out(tmp_path, name, text):
    for file in ("day/a.png", "day/b.png", "night/c.png"):
        labelme(tmp_path / file, ANT)
    put(tmp_path / name, text)
    put(tmp_path / "training_log.txt", "epoch 1")
    assert usable(tmp_path) == ["day/a.png", "day/b.png"]


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        (["train_1.png", "val_1.png", "Test07.png"], 1),
        (["ants_train/a.png", "ants_validation_final/b.png"], 1),
        (["photos/a.png", "test_photos/b.png"], 1),
        (["batch1/a.png", "test_batch/b.png"], 1),
        (["treino/a.png", "teste/b.png"], 1),
        (["a.png", "test_1.png"], 2),
        (["train/test_1.png", "train/train_1.png"], 2),
    ],
)
def test_a_split_in_a_name_counts_beside_a_training_name(tmp_path, files, kept):
    for file in files:
        labelme(tmp_path / file, ANT)
    assert usable(tmp_path) == files[:kept]


@pytest.mark.parametrize(
    "files",
    [
        {"cocoTrain.json": made.coco_content("ab"), "cocoVal.json": made.coco_content("c")},
        {"all.json": made.coco_content("abc"), "splits.json": {"val": [ord("c")]}},
        {"all.json": made.coco_content("abc"), "split.csv": f"image_id,split\n{ord('c')},val"},
    ],
)
def test_coco_photos_are_held_out_by_a_files_name_or_by_id(tmp_path, files):
    for name, content in files.items():
        put(tmp_path / name, content)
    for stem in "abc":
        photo(tmp_path / f"{stem}.png")
    assert usable(tmp_path) == ["a.png", "b.png"]


@pytest.mark.parametrize("name", ["train_test_split.txt", "list_eval_partition.txt"])
def test_splits_that_are_numbers_are_not_guessed_at(tmp_path, name):
    labelme(tmp_path / "a.png", ANT)
    labelme(tmp_path / "b.png", ANT)
    put(tmp_path / name, "a.png 1\nb.png 0")
    with pytest.raises(SegmillError, match="not in words"):
        usable(tmp_path)


def test_a_broken_split_file_is_not_passed_over(tmp_path):
    labelme(tmp_path / "a.png", ANT)
    put(tmp_path / "split.yaml", "val: [a")
    with pytest.raises(SegmillError, match="is broken"):
        usable(tmp_path)


def test_darknets_settings_name_the_validation_list(tmp_path):
    labelme(tmp_path / "a.png", ANT)
    labelme(tmp_path / "b.png", ANT)
    put(tmp_path / "obj.data", "classes = 1\r\nvalid = data/second.txt\r\n")
    put(tmp_path / "second.txt", "data/b.png")
    assert usable(tmp_path) == ["a.png"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train_split.txt", "a.png 1\nb.png 0"),
        ("split.csv", "file,kfold\na.png,0\nb.png,1"),
        ("split_info.txt", "The first photo is a.png"),
        ("meta.csv", "file,is_valid\na.png,true\nb.png,true"),
        ("meta.csv", "file,stage\na.png,early dev\nb.png,ripe"),
        ("test.csv", f"id,prediction\n{ord('a')},1"),
    ],
)
def test_tables_that_only_look_like_splits_hold_nothing_out(tmp_path, name, text):
    for stem in "ab":
        photo(tmp_path / f"{stem}.png")
    put(tmp_path / "all.json", made.coco_content("ab"))
    put(tmp_path / name, text)
    assert usable(tmp_path) == ["a.png", "b.png"]

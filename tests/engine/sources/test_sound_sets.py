"""Datasets that look somewhat like those that are refused, and are right as they are."""

import pytest

from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import put
from tests.support import save_image

BOX = 8, 8, 40, 40


def labelled(root, *names, shapes=None, **fields):
    shapes = [made.shape("ant", made.outline(BOX))] if shapes is None else shapes
    for stem, name in zip("abcdefgh", names, strict=False):
        photo = save_image(root / f"{name}.png", made.pixels(stem))
        put(photo.with_suffix(".json"), made.labelme_content(photo.name, shapes, **fields))
    return root


def used(path):
    return sorted(entry.file for entry in open_dataset(path).training if not entry.fault)


@pytest.mark.parametrize("other", ["backgrounds", "output", "old_project/images"])
def test_a_coco_files_usual_folder_has_no_rival_in_any_other(tmp_path, other):
    save_image(tmp_path / "images/a.png", made.pixels("a"))
    save_image(tmp_path / other / "a.png", made.pixels("z"))
    assert open_dataset(put(tmp_path / "annotations.json", made.coco_content("a"))).folder == tmp_path / "images"


def test_an_inspectors_verdict_sets_nothing_aside(tmp_path):
    assert used(labelled(tmp_path, "pass/a", "reject/b", "todo/c")) == ["pass/a.png", "reject/b.png"]


def test_labels_that_a_data_yaml_takes_in_are_meant(tmp_path):
    made.yolo(tmp_path, "images/{}/rejected", "labels/{}/rejected", config="train: images/train\nval: images/valid")
    save_image(tmp_path / "images/train/unlabeled/e.png", made.pixels("e"))
    save_image(tmp_path / "images/train/f.png", made.pixels("f"))
    assert used(tmp_path) == ["images/train/f.png", "images/train/rejected/a.png", "images/train/rejected/b.png"]


@pytest.mark.parametrize("names", ["cebra\nhormiga\nabeja", "0\n1\n2"])
def test_a_data_yaml_may_rename_the_classes_of_labelimgs_list(tmp_path, names):
    put(made.yolo(tmp_path) / "train/labels/classes.txt", names)
    made.assert_is_the_set(tmp_path)


def test_a_converted_set_may_have_been_split_anew(tmp_path):
    for name, stems in {"train": "a", "val": "bcd"}.items():
        put(tmp_path / f"{name}.json", made.coco_content(stems))
    made.yolo(tmp_path, "images", "labels", config="train: learn.txt\nval: check.txt")
    put(tmp_path / "learn.txt", "images/a.png\nimages/b.png")
    put(tmp_path / "check.txt", "images/c.png\nimages/d.png")
    assert used(tmp_path) == ["images/a.png", "images/b.png"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.txt", "cam1 was indoors, and cam2 outdoors. There is no official train / test split."),
        ("config.yaml", "cameras: [cam1, cam2]\ntrain:\n  epochs: 50\ntest:\n  conf: 0.25"),
    ],
)
def test_a_text_may_mention_folders_and_splits(tmp_path, name, text):
    put(labelled(tmp_path, "cam1/a", "cam2/b") / name, text)
    assert len(used(tmp_path)) == 2


@pytest.mark.parametrize("flag", ["valid", "partially_occluded", "skip_bin"])
def test_a_labelme_flag_may_describe_the_picture(tmp_path, flag):
    assert used(labelled(tmp_path, "a", flags={flag: True})) == ["a.png"]


def test_each_photos_one_object_may_have_a_box_and_an_outline_in_one_group(tmp_path):
    box = made.shape("ant", [(8, 8), (48, 48)], "rectangle", group_id=0)
    assert len(used(labelled(tmp_path, *"abcde", shapes=[box, made.shape("ant", made.outline(BOX), group_id=0)]))) == 5


def test_a_rare_grade_is_no_slip(tmp_path):
    names = ["grade III", *["grade II"] * 9]
    shapes = [made.shape(name, made.outline((9 * place, 4, 8, 8))) for place, name in enumerate(names)]
    assert len(open_dataset(labelled(tmp_path, "a", shapes=shapes)).categories) == 2


def test_each_fold_has_its_own_validation_file(tmp_path):
    for stem in "abc":
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
    for name, stems in {"train_fold0": "ab", "val_fold0": "c", "train_fold1": "bc", "val_fold1": "a"}.items():
        put(tmp_path / f"{name}.json", made.coco_content(stems))
    assert used(tmp_path / "train_fold0.json") == ["a.png", "b.png"]


def test_darknets_own_class_list_is_none_of_the_datasets(tmp_path):
    put(made.yolo(tmp_path) / "coco.names", "person\nbicycle\nzebra\ncar")
    made.assert_is_the_set(tmp_path)


def test_a_thin_jagged_outline_is_not_tangled(tmp_path):
    edge = [(x / 2, 30 + 6 * (x % 3)) for x in range(10, 100)]
    crack = made.shape("crack", edge + [(x, y + 2) for x, y in edge[::-1]])
    assert len(used(labelled(tmp_path, *"abcdefgh", shapes=[crack, crack | {"label": "seam"}]))) == 8

"""COCO as other tools write it, and in folders."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest

from segmill.api import Bank, SegmillError, import_bank
from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import HEIGHT, WIDTH, assert_is_the_set, by_stem, put
from tests.support import save_image


def alone(folder, content, name="a.json", images="images"):
    for stem in "ab":
        save_image(folder / images / f"{stem}.png", made.pixels(stem))
    return put(folder / name, content)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/{}", "annotations/instances_{}.json"),
        ("{}2017", "annotations/instances_{}2017.json"),
        ("images", "annotations/{}.json"),
        ("{}", "{}.json"),
        ("{}/data", "{}/labels.json"),
    ],
)
def test_layouts(tmp_path, images, labels):
    assert_is_the_set(made.coco(tmp_path, images, labels))


def test_cvats_file_finds_its_photos(tmp_path):
    path = alone(tmp_path, made.coco_content("ab"), "annotations/instances_default.json", "images/default")
    for source in (path, tmp_path):
        dataset = open_dataset(source)
        assert [dataset.folder / one.file for one in dataset.training] == sorted(tmp_path.glob("images/default/*"))


def test_a_file_that_is_given_by_name_is_used_whatever_its_split(tmp_path):
    path = alone(tmp_path, made.coco_content("ab"), "instances_val.json")
    assert len(open_dataset(path).training) == 2
    with pytest.raises(SegmillError, match="no training photos, only 2 validation photos"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("name", ["test.json", "labels_val.json", "val.txt", "splits/val.json", "splits/test.txt"])
def test_a_file_of_all_the_photos_heeds_a_split_beside_it(tmp_path, name):
    path = alone(tmp_path, made.coco_content("ab"), "labels.json")
    made.put(path.parent / name, "b.png" if name.endswith(".txt") else made.coco_content("b"))
    assert [entry.photo.name for entry in open_dataset(path).training] == ["a.png"]


@pytest.mark.parametrize(("stem", "training"), [("b", ["a.png"]), ("c", ["a.png", "b.png"])])
def test_a_split_file_that_is_far_from_its_photos_is_known_by_its_labels(tmp_path, stem, training):
    alone(tmp_path, made.coco_content("ab"), "labels.json")
    content = made.coco_content(stem)
    content["images"][0]["file_name"] = "b.png"
    made.put(tmp_path / "folds/0/val.json", content)
    assert [Path(entry.file).name for entry in open_dataset(tmp_path).training] == training


def test_a_photo_that_several_files_label(tmp_path):
    made.coco(tmp_path, "images", "annotations/instances_{}.json")
    put(tmp_path / "annotations" / "all.json", made.coco_content("abcd"))
    put(tmp_path / "annotations" / "instances_train.json", made.coco_content("abc"))
    put(tmp_path / "annotations" / "person_keypoints_train.json", made.coco_content("a"))
    notes = " ".join(assert_is_the_set(tmp_path).notes)
    assert "5 entries" in notes and "person_keypoints_train.json" in notes
    put(tmp_path / "annotations" / "instances_trainval.json", made.coco_content("bac"))
    assert {entry.labels for entry in assert_is_the_set(tmp_path).training} == {"annotations/instances_train.json"}
    (tmp_path / "annotations" / "instances_trainval.json").unlink()
    put(tmp_path / "annotations" / "more_train.json", made.coco_content("b") | {"annotations": []})
    assert ["several files label" in fault.reason for fault in made.faults(tmp_path)] == [True, True]


def test_a_file_that_stops_short_is_named(tmp_path):
    put(made.coco(tmp_path) / "train" / "_annotations.coco.json", '{"images": [')
    with pytest.raises(SegmillError, match=r"no training photos.*1 JSON file, such as train/_annotations"):
        open_dataset(tmp_path)


def test_files_that_disagree_on_an_id_are_refused(tmp_path):
    content = made.coco_content("c")
    content["categories"][0]["name"] = "horse"
    put(made.coco(tmp_path) / "valid" / "_annotations.coco.json", content)
    with pytest.raises(SegmillError, match=r"category 1 is 'zebra' in train/.* but 'horse' in valid/"):
        open_dataset(tmp_path)


def test_sizes_that_are_null_come_from_the_photos_unless_those_are_turned(tmp_path):
    content = made.coco_content("ab")
    content["images"][0] |= {"width": None, "height": None}
    del content["images"][1]["width"], content["images"][1]["height"]
    path = alone(tmp_path, content)
    assert import_bank(path, tmp_path / "bank", workers=1).segments == 3
    made.save_turned(tmp_path / "images" / "b.png", made.pixels("b"), 6)
    assert made.faults(path) == [("b.png", "the photo has an EXIF rotation, and no size tells how it was annotated")]


def test_nan_and_infinity_spoil_only_what_they_are_in(tmp_path):
    content = made.coco_content("ab")
    content["categories"][2]["name"] = 'NaN \\" -Infinity'
    content["annotations"][0] |= {"bbox": [math.inf, -math.inf, math.nan, 3], "area": math.nan}
    content["annotations"][1]["segmentation"][0][0] = math.nan
    summary = import_bank(alone(tmp_path, content), tmp_path / "bank", workers=1)
    assert (summary.segments, summary.skipped) == (2, {"a malformed mask": 1})
    assert Bank(tmp_path / "bank").categories[2].name == 'NaN \\" -Infinity'


def test_cvats_brush_masks_are_objects_and_crowds_stay_crowds(tmp_path):
    mask = made.mask((16, 16, 40, 24))
    runs = {"size": [HEIGHT, WIDTH], "counts": [len(list(run)) for _, run in itertools.groupby(mask.T.ravel())]}
    crowd = {"image_id": ord("b"), "category_id": 1, "iscrowd": 1, "segmentation": runs}
    marks = [{"attributes": {"occluded": False}}, {}, {"attributes": {"is_crowd": True}}]
    content = made.coco_content("b") | {"annotations": [crowd | mark for mark in marks]}
    assert import_bank(alone(tmp_path, content), tmp_path / "bank", workers=1).skipped == {
        "a crowd": 1,
        "a repeat of another annotation": 1,
    }
    np.testing.assert_array_equal(Bank(tmp_path / "bank").rgba(0)[..., 3] > 0, mask[16:40, 16:56])


def test_a_background_that_is_drawn_is_still_no_class(tmp_path):
    content = made.coco_content("ab")
    content["categories"].insert(0, {"id": 0, "name": "_background_"})
    content["annotations"][0]["category_id"] = 0
    summary = import_bank(alone(tmp_path, content), tmp_path / "bank", workers=1)
    assert summary.skipped == {"background, not an object": 1}
    assert [category.name for category in Bank(tmp_path / "bank").categories] == made.NAMES


def test_boxes_and_cvats_turned_boxes(tmp_path):
    content = made.coco_content("ab")
    content["annotations"][0] |= {"segmentation": [[]], "attributes": {"rotation": 0.0}}
    content["annotations"][1] |= {"segmentation": [], "bbox": [10, 20, 40, 10], "attributes": {"rotation": 90.0}}
    content["annotations"][2] |= {"segmentation": None, "bbox": [1, 1, 0, 5]}
    photos = by_stem(open_dataset(alone(tmp_path, content)))
    upright, turned = photos["a"].objects
    assert (upright.shape, upright.box) == ("box", (8, 4, 24, 20))
    assert (turned.shape, turned.box, turned.corners) == (
        "oriented box",
        (25, 5, 10, 40),
        (35, 5, 35, 45, 25, 45, 25, 5),
    )
    assert photos["b"].objects[0].shape == "nothing"


@pytest.mark.parametrize(
    ("name", "other", "meant"),
    [
        ("val.json", "images/valid", "images/valid"),
        ("val_coco.json", "validation_images", "validation_images"),
        ("train.json", "valid", "images"),
        ("coco.json", "masks", "images"),
        ("coco2.json", "images2", None),
    ],
)
def test_a_file_gets_no_other_folders_photos_of_the_same_names(tmp_path, name, other, meant):
    save_image(tmp_path / "images/a.png", made.pixels("a"))
    save_image(tmp_path / other / "a.png", made.pixels("b"))
    path = put(tmp_path / name, made.coco_content("a"))
    if meant:
        assert open_dataset(path).folder == tmp_path / meant
    else:
        with pytest.raises(SegmillError, match="they are other pictures"):
            open_dataset(path)
        save_image(tmp_path / other / "a.png", made.pixels("a") // 2)
        assert open_dataset(path).folder == tmp_path / "images"


@pytest.mark.parametrize("prefix", ["", "images/train/"])
def test_a_deleted_photo_is_missing_whatever_else_has_its_name(tmp_path, prefix):
    content = made.coco_content("abc")
    for image in content["images"]:
        save_image(tmp_path / "images/train" / image["file_name"], made.pixels(image["file_name"][0]))
        for folder in ("images", "."):
            save_image(tmp_path / folder / image["file_name"], made.pixels("d"))
        image["file_name"] = prefix + image["file_name"]
    (tmp_path / "images/train/b.png").unlink()
    dataset = open_dataset(put(tmp_path / "annotations/instances_train.json", content))
    found = [dataset.folder / entry.file for entry in dataset.photos if not entry.fault]
    assert found == [tmp_path / "images/train/a.png", tmp_path / "images/train/c.png"]


@pytest.mark.parametrize(
    ("folders", "held_out", "kept"), [("images", "bc", "a"), ("images", "abc", "ab"), ("{}", "b", "ab")]
)
def test_a_training_file_alone_leaves_out_what_the_file_beside_it_holds_out(tmp_path, folders, held_out, kept):
    for split, stems in {"train": "ab", "val": held_out}.items():
        put(tmp_path / f"annotations/instances_{split}.json", made.coco_content(stems))
        for stem in stems:
            save_image(tmp_path / folders.format(split) / f"{stem}.png", made.pixels(stem))
    dataset = open_dataset(tmp_path / "annotations/instances_train.json")
    assert "".join(entry.file[0] for entry in dataset.training) == kept


def test_a_split_file_may_be_called_labels_test(tmp_path):
    alone(tmp_path, made.coco_content("ab"), "labels.json")
    made.put(tmp_path / "labels_test.json", made.coco_content("b"))
    assert [entry.split for entry in open_dataset(tmp_path).photos] == ["train", "test"]


@pytest.mark.parametrize(("usual", "other"), [("images", "test"), (".", "extra")])
def test_a_validation_file_is_not_bound_to_the_training_photos_namesakes(tmp_path, usual, other):
    save_image(tmp_path / usual / "a.png", made.pixels("a"))
    save_image(tmp_path / other / "a.png", made.pixels("z"))
    with pytest.raises(SegmillError, match="other pictures"):
        open_dataset(made.put(tmp_path / "val.json", made.coco_content("a")))


def test_annotations_that_do_not_count_the_placeholder_are_refused(tmp_path):
    content = made.coco_content("a")
    content["categories"] = [{"id": n, "name": name} for n, name in enumerate(["background", "zebra", "ant"])]
    for annotation in content["annotations"]:
        annotation["category_id"] -= 1
    with pytest.raises(SegmillError, match="may name its neighbour"):
        open_dataset(alone(tmp_path, content, "labels.json"))


def test_one_turned_photo_whose_labels_spill_puts_the_others_in_doubt(tmp_path):
    content = made.coco_content("ac")
    for stem, image in zip("ac", content["images"], strict=True):
        image |= {"width": made.HEIGHT, "height": made.WIDTH}
        made.save_turned(tmp_path / f"{stem}.png", made.pixels(stem), 6)
    faults = made.faults(made.put(tmp_path / "labels.json", content))
    assert ["as its EXIF turns it" in fault.reason for fault in faults] == [True, True]


@pytest.mark.parametrize(("marked", "training"), [("b", 1), ("ab", 2)])
def test_an_images_record_holds_it_out_of_a_training_file(tmp_path, marked, training):
    content = made.coco_content("ab")
    for image in content["images"]:
        image |= {"split": "val"} if chr(image["id"]) in marked else {}
    path = alone(tmp_path, content, "train.json")
    assert len(open_dataset(path).training) == len(open_dataset(tmp_path).training) == training

"""Datasets that look somewhat like those that are refused, and are right as they are."""

import numpy as np
import pytest

from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.photos import photos_in
from segmill.engine.bank.colour import flat_colour
from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.sources.dataset import open_dataset
from segmill.engine.sources.masks import in_box
from segmill.pipelines.importing import import_bank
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


def coco_of(root, boxes_of, name="annotations.json", stems="abcdef"):
    content = made.coco_content("")
    for stem in stems:
        save_image(root / f"{stem}.png", made.pixels(stem))
        content["images"].append({"id": ord(stem), "file_name": f"{stem}.png", "width": 96, "height": 64})
        for place, box in enumerate(boxes_of(stem)):
            own = {"id": 10 * ord(stem) + place, "image_id": ord(stem), "category_id": 1, "bbox": box}
            content["annotations"].append(own)
    return put(root / name, content)


def test_a_whole_bodys_box_may_lie_mostly_below_its_photo(tmp_path):
    assert len(used(coco_of(tmp_path, lambda stem: [BOX, (50, 8, 20, 20), (60, 50, 20, 10 + 50 * (stem < "d"))]))) == 6


def test_a_training_file_may_be_a_raw_one_cleaned_of_specks(tmp_path):
    coco_of(tmp_path, lambda _: [BOX, (70, 8, 2, 2)], "result.json")
    coco_of(tmp_path, lambda _: [BOX], "train.json", "abcd")
    coco_of(tmp_path, lambda _: [BOX], "val.json", "ef")
    assert len(used(tmp_path)) == 4


@pytest.mark.parametrize("thing", ["valve", "device"])
def test_a_splits_word_may_be_part_of_a_files_subject(tmp_path, thing):
    coco_of(tmp_path, lambda _: [BOX], f"{thing}_val.json", "de")
    assert used(coco_of(tmp_path, lambda _: [BOX], f"{thing}_train.json", "abcd")) == ["a.png", "b.png", "c.png"]


@pytest.mark.parametrize(
    ("names", "lines"), [(["cat 1", "cat 2"], "cat 1"), (["img_1", "img_2", "img_3", "img_9"], "1\n2\n3\n4")]
)
def test_a_list_has_names_that_end_in_1_or_the_number_of_a_deleted_photo(tmp_path, names, lines):
    put(labelled(tmp_path, *names) / "ImageSets/Main/val.txt", lines)
    assert used(tmp_path) == [f"{names[-1]}.png"]


def test_a_list_may_carve_validation_photos_out_of_the_training_folder(tmp_path):
    put(labelled(tmp_path, "train/a", "train/b", "test/c") / "val.txt", "b.png")
    assert used(tmp_path) == ["train/a.png"]


def test_one_mask_with_two_whites_leaves_a_set_binary(tmp_path):
    for stem in "bcde":
        save_image(tmp_path / f"masks/{stem}.png", 255 * made.mask(BOX))
    save_image(tmp_path / "masks/a.png", made.painted("a", lambda place, _: 256 - place))
    for stem in "abcde":
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
    dataset = open_dataset(put(tmp_path / "classes.txt", "ant").parent)
    assert not dataset.numbered and len(dataset.photos[0].objects) == 2


def test_a_row_in_anothers_box_is_no_hole_in_it(tmp_path):
    for stem in "abc":
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        rows = made.outline((8, 8, 60, 48)), made.outline((44, 12, 16, 12))[::-1]
        put(tmp_path / f"{stem}.txt", "".join(made.yolo_row(0, points) for points in rows))
    put(tmp_path / "classes.txt", "crack")
    assert [len(entry.objects) for entry in open_dataset(tmp_path).photos] == [2, 2, 2]


def test_a_large_objects_crumbs_are_no_objects(tmp_path):
    mask = made.mask(BOX)
    for x in (60, 70, 80):
        mask[58:60, x : x + 2] = True
    save_image(tmp_path / "images/a.png", made.pixels("a"))
    save_image(tmp_path / "masks/a.png", 255 * mask)
    put(tmp_path / "classes.txt", "lesion")
    assert len(open_dataset(tmp_path).photos[0].objects) == 1


@pytest.mark.parametrize(("width", "fits"), [(1, True), (20, False)])
def test_a_box_may_leave_out_an_aerial(width, fits):
    car = np.zeros((100, 100), np.uint8)
    car[60:90, 10:90] = car[10:60, 20 : 20 + width] = 1
    assert in_box((10, 10, 80, 80), (10, 60, 80, 30), lambda: car) == fits


@pytest.mark.parametrize(("plate", "flat"), [(129, None), (220, (120, 120, 120))])
def test_a_stain_that_was_labelled_faint_is_no_silhouette(plate, flat):
    rgba = np.where(made.mask(BOX)[..., None], (120, 120, 120, 255), (plate, plate, plate, 0)).astype(np.uint8)
    assert flat_colour(rgba, from_photo=True) == flat


def test_backgrounds_may_come_with_lists_for_every_fold(tmp_path):
    for stem in "ab":
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
        put(tmp_path / f"labels/val{ord(stem)}.txt", f"{stem}.png")
    photos = photos_in(tmp_path, True, 0, Canvas(64, 64, 90))
    assert list(photos.files) == ["images/a.png", "images/b.png"]
    photos.leave_out({"images/a.png": "one reason"})
    with pytest.raises(SegmillError, match=r"No background .* one reason"):
        photos.leave_out({"images/b.png": "another"})


def test_a_cap_may_float_over_its_bottle_and_a_number_may_count_files(tmp_path):
    for number in (1, 2):
        shades = np.random.default_rng(number).integers(0, 90, (240, 100, 1))
        bottle = np.zeros((240, 100, 4), np.uint8)
        bottle[50:230, 10:90] = ((160, 90, 0, 255) + shades * (1, 1, 0, 0))[50:230, 10:90]
        bottle[10:42, 32:68] = ((0, 0, 160, 255) + shades * (0, 1, 1, 0))[10:42, 32:68]
        save_image(tmp_path / f"cutouts/bottle/{number}_bottles.png", bottle)
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    assert len(Bank(tmp_path / "bank")) == 2


@pytest.mark.parametrize(
    "table", ["image_id,split\n7,train\n50,hold-out", "file,is_valid\nimg_007.png,0.0\nimg_050.png,1.0"]
)
def test_a_table_may_be_as_pandas_leaves_it(tmp_path, table):
    put(labelled(tmp_path, "img_007", "img_050") / "meta.csv", table)
    assert used(tmp_path) == ["img_007.png"]

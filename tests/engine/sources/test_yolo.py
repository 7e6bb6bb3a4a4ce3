"""YOLO's layouts and rows."""

import numpy as np
import pytest

from segmill.api import Bank, SegmillError, import_bank
from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import HEIGHT, NAMES, WIDTH, assert_is_the_set, by_stem, faults, put
from tests.support import save_image

ULTRALYTICS = {"images": "images/{}", "labels": "labels/{}"}
FOLDERS = "train: {0}train\nval: {0}valid\ntest: {0}test\n"


def centre_and_size(box):
    x, y, w, h = box
    return [(x + w / 2, y + h / 2), (w, h)]


def corners(box):
    x, y, w, h = box
    return [(x, y), (x + w, y), (x + w, y + h), (x, y + h)]


@pytest.mark.parametrize(
    "config",
    [
        "path: ../datasets/mine\n" + FOLDERS.format("images/"),
        FOLDERS.format("/content/drive/set/images/"),
        FOLDERS.format("D:\\set\\images\\"),
        "train: [images/train]\nvalidation: [images/valid]\ntest: images/test/ # optional\n",
        "train: images\nval: images/valid\ntest: images/test\n",
        "",
    ],
)
def test_ultralytics_layout(tmp_path, config):
    made.yolo(tmp_path, config=config, **ULTRALYTICS)
    assert assert_is_the_set(tmp_path).class_file == tmp_path / "data.yaml"
    assert_is_the_set(tmp_path / "data.yaml")


def test_a_config_that_is_given_may_lie_elsewhere_but_a_folder_is_never_left(tmp_path):
    made.yolo(tmp_path / "set", config="path: ../set\n" + FOLDERS.format("images/"), **ULTRALYTICS)
    config = put(tmp_path / "configs" / "mine.yaml", (tmp_path / "set" / "data.yaml").read_text())
    assert assert_is_the_set(config).root == tmp_path / "set"
    put(tmp_path / "configs" / "labels" / "a.txt", "")
    with pytest.raises(SegmillError, match="puts the training photos in images/train, which is not in"):
        open_dataset(config.parent)


@pytest.mark.parametrize("darknet", [False, True])
def test_lists_give_the_splits(tmp_path, darknet):
    folders = ("obj", "obj") if darknet else ("images", "labels")
    made.yolo(tmp_path, *folders, config="train: train.txt\nval: valid.txt\ntest: test.txt\n")
    for split, stems in {"train": "ab", "valid": "c", "test": "d"}.items():
        put(tmp_path / f"{split}.txt", "".join(f"data/{folders[0]}/{stem}.png\n" for stem in stems) + "gone.png")
    if darknet:
        (tmp_path / "data.yaml").unlink()
        put(tmp_path / "obj.names", "\n".join(NAMES))
    assert "train.txt lists 1 photo not found, such as gone.png." in assert_is_the_set(tmp_path).notes


def test_a_validation_set_that_only_repeats_the_training_set_holds_nothing_out(tmp_path):
    dataset = open_dataset(made.yolo(tmp_path, "images", "labels", config="train: images\nval: images\ntest:\n"))
    assert len(dataset.training) == 4 and "has all the training photos" in dataset.notes[1]


def test_classes_are_never_made_up(tmp_path):
    made.yolo(tmp_path)
    with pytest.raises(SegmillError, match="nothing names their classes"):
        open_dataset(tmp_path / "train")
    (tmp_path / "data.yaml").unlink()
    put(tmp_path / "train" / "labels" / "classes.txt", "\n".join(NAMES))
    assert_is_the_set(tmp_path)
    put(tmp_path / "valid" / "labels" / "classes.txt", "\n".join(sorted(NAMES)))
    with pytest.raises(SegmillError, match="list different classes"):
        open_dataset(tmp_path)


def test_boxes(tmp_path):
    assert_is_the_set(made.yolo(tmp_path, points=centre_and_size), "box")


def test_keypoints_are_no_polygon(tmp_path):
    config = "kpt_shape: [2, 2]"
    made.yolo(tmp_path, points=lambda box: [*centre_and_size(box), (5, 5), (9, 30)], config=config)
    assert "keypoints (3 annotations)" in assert_is_the_set(tmp_path, "box").notes[1]


def test_oriented_boxes_are_told_from_polygons_of_four_points(tmp_path):
    dataset = assert_is_the_set(made.yolo(tmp_path, points=corners), "oriented box")
    assert by_stem(dataset)["b"].objects[0].corners == (16, 16, 56, 16, 56, 40, 16, 40)

    def shapes(**options):
        return {item.shape for entry in open_dataset(made.yolo(tmp_path, **options)).photos for item in entry.objects}

    def in_perspective(box):
        return [(box[0] + 6, box[1]), *corners(box)[1:]]

    assert shapes(points=in_perspective) == {"mask"}
    assert shapes(points=in_perspective, config="task: obb") == {"oriented box"}
    assert shapes(points=corners, config="task: segment") == {"mask"}
    assert shapes(points=lambda box: corners(box) if box[0] < 48 else made.outline(box)) == {"mask"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3 .5 .5 .1 .1", "has class 3, but data.yaml names 0 to 2"),
        ("-1 .5 .5 .1 .1", "has class -1, but data.yaml names 0 to 2"),
        ("0 48 32 10 10", "has coordinates that are not shares of the photo's size"),
        ("0 nan .5 .1 .1", "has coordinates that are not shares of the photo's size"),
        ("0 .5 .5", "has 3 numbers, which is neither a box nor a polygon"),
        ("0 0,5 0,5 0,1 0,1", "is not numbers with spaces between them"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    put(made.yolo(tmp_path) / "train" / "labels" / "b.txt", f"0.0 .5 .5 .1 .1\n\n{row}\n")
    assert faults(tmp_path) == [(f"train/labels/b.txt (line 3 {cause})", "a malformed label file")]


def test_a_repeated_row_counts_once(tmp_path):
    path = made.yolo(tmp_path / "set") / "train" / "labels" / "b.txt"
    put(path, 2 * path.read_text() + "1 .9 .9 .1 .1\n")
    summary = import_bank(tmp_path / "set", tmp_path / "bank", workers=1)
    assert (summary.segments, summary.skipped) == (3, {"a repeated row": 1, "only a box, no mask": 1})


def test_two_photos_of_one_name_get_no_labels(tmp_path):
    save_image(made.yolo(tmp_path) / "train" / "images" / "b.jpg", made.pixels("c"))
    assert [fault.name for fault in faults(tmp_path)] == ["train/images/b.jpg", "train/images/b.png"]


@pytest.mark.parametrize(("suffix", "orientation"), [("png", 3), ("png", 6), ("jpg", 8), ("tiff", 6), ("tiff", 3)])
def test_rows_describe_the_upright_photo(tmp_path, suffix, orientation):
    box = 8, 4, 24, 20
    upright = np.zeros((HEIGHT, WIDTH, 3))
    upright[made.mask(box)] = 255
    made.save_turned(tmp_path / "set" / f"a.{suffix}", upright, orientation)
    put(tmp_path / "set" / "a.txt", made.yolo_row(0, made.outline(box)))
    put(tmp_path / "set" / "classes.txt", "ant")
    import_bank(tmp_path / "set", tmp_path / "bank", workers=1)
    rgba = Bank(tmp_path / "bank").rgba(0)
    assert rgba.shape == (20, 24, 4) and rgba[rgba[..., 3] > 0].mean() > 245


def test_polygons_that_only_repeat_their_boxes_are_not_cut_by(tmp_path):
    rows = [made.yolo_row(0, made.outline((2, 2, 20, 20))), made.yolo_row(1, corners((40, 20, 20, 20)))]
    for stem in "abcdefghij":
        save_image(tmp_path / "set" / "images" / f"{stem}.png", made.pixels(stem))
        put(
            tmp_path / "set" / "labels" / f"{stem}.txt", "".join(rows) + made.yolo_row(0, made.outline((2, 30, 20, 20)))
        )
    put(tmp_path / "set" / "classes.txt", "ant\nbee")
    summary = import_bank(tmp_path / "set", tmp_path / "bank", workers=1)
    assert summary.names == ("ant",) and summary.skipped == {"only a box, no mask": 10}


def test_boxes_with_landmarks_are_not_taken_for_polygons(tmp_path):
    save_image(tmp_path / "images" / "a.png", made.pixels("a"))
    rows = [f"0 0.{x} 0.7 0.1 0.2 0.{x}2 0.68 0.{x}3 0.7 0.{x}1 0.75" for x in range(1, 9)]
    put(tmp_path / "labels" / "a.txt", "\n".join(rows))
    put(tmp_path / "classes.txt", "face")
    with pytest.raises(SegmillError, match="kpt_shape"):
        open_dataset(tmp_path)


def test_one_clipped_row_leaves_the_others_oriented_boxes(tmp_path):
    save_image(tmp_path / "images" / "a.png", made.pixels("a"))
    rows = [made.yolo_row(0, [(x, 9), (x + 5, 5), (x + 9, 10), (x + 4, 14)]) for x in range(20)]
    put(tmp_path / "labels" / "a.txt", "".join(rows) + made.yolo_row(0, made.outline((2, 30, 20, 20))))
    put(tmp_path / "classes.txt", "ship")
    assert [item.shape for item in open_dataset(tmp_path).photos[0].objects] == ["oriented box"] * 20 + ["mask"]


@pytest.mark.parametrize("angles", [(0.4, -0.7), (0.4, 2.3), (0, 45)])
def test_a_column_of_angles_is_not_left_out_as_scores_and_track_ids_are(tmp_path, angles):
    save_image(tmp_path / "images" / "a.png", made.pixels("a"))
    put(tmp_path / "classes.txt", "ship")
    rows = "0 0.3 0.3 0.2 0.1 {}\n0 0.7 0.7 0.2 0.1 {}"
    for sixths in ((0.4, 1), (3, 45), (0, 2)):
        put(tmp_path / "labels" / "a.txt", rows.format(*sixths))
        assert len(open_dataset(tmp_path).photos[0].objects) == 2
    put(tmp_path / "labels" / "a.txt", rows.format(*angles))
    with pytest.raises(SegmillError, match="an angle"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("name", ["set.names", "_classes.txt", "classes (1).txt", "predefined_classes.txt"])
def test_a_list_in_another_order_is_noticed_whatever_it_is_called(tmp_path, name):
    put(made.yolo(tmp_path) / "train" / name, "ant\nzebra\nbee")
    with pytest.raises(SegmillError, match="'ant' is class 1 in"):
        open_dataset(tmp_path)


def test_one_folders_list_is_not_taken_for_anothers(tmp_path):
    for folder, stem in (("ants", "a"), ("bees", "b")):
        save_image(tmp_path / folder / f"{stem}.png", made.pixels(stem))
        put(tmp_path / folder / f"{stem}.txt", "0 .5 .5 .2 .2")
    names = put(tmp_path / "ants/classes.txt", "insect")
    with pytest.raises(SegmillError, match="lies with only some of the labels"):
        open_dataset(tmp_path)
    names.rename(tmp_path / "classes.txt")
    assert len(open_dataset(tmp_path).training) == 2


def test_a_test_list_counts_though_the_data_yaml_lacks_it(tmp_path):
    put(made.yolo(tmp_path, config="train: train/images\nval: valid/images") / "test.txt", "train/images/b.png")
    assert [entry.file for entry in open_dataset(tmp_path).training] == ["train/images/a.png"]


def test_one_row_with_a_box_before_its_outline_spoils_its_photo(tmp_path):
    points = [(76, 28), (40, 24), *made.outline((56, 16, 40, 24))]
    put(made.yolo(tmp_path) / "train/labels/b.txt", made.yolo_row(0, points))
    (fault,) = faults(tmp_path)
    assert "a box before its outline" in fault.name


def test_a_list_for_training_that_has_a_validation_photo_is_named(tmp_path):
    made.yolo(tmp_path, "images", "labels", config="train: learn.txt\nval: check.txt")
    put(tmp_path / "learn.txt", "images/a.png\nimages/b.png\nimages/c.png")
    put(tmp_path / "check.txt", "images/c.png")
    assert any("listed for training too" in note for note in open_dataset(tmp_path).notes)


def test_rows_with_no_line_break_between_them_are_no_outline(tmp_path):
    labels = made.yolo(tmp_path) / "train/labels/a.txt"
    labels.write_text(labels.read_text().replace("\n", "", 1))
    (fault,) = faults(tmp_path)
    assert "no line break" in fault.name


def test_tensorflows_label_map_must_agree_too(tmp_path):
    items = "item {{\n name: '{}',\n id: 2\n display_name: 'x'\n}}\nitem {{\n id: 1\n name: \"{}\"\n}}"
    put(made.yolo(tmp_path) / "label_map.pbtxt", items.format("ant", "zebra"))
    assert_is_the_set(tmp_path)
    put(tmp_path / "label_map.pbtxt", items.format("zebra", "ant"))
    with pytest.raises(SegmillError, match="'ant' is class 1 in"):
        open_dataset(tmp_path)


def test_a_second_folder_of_labels_is_only_compared(tmp_path):
    made.yolo(tmp_path)
    put(tmp_path / "train/labels_fixed/a.txt", "0 .5 .5 .2 .2")
    put(tmp_path / "train/labels_fixed/b.txt", "0 .5 .5 .2 .2\n1 .1 .1 .1 .1")
    assert [fault.name for fault in faults(tmp_path)] == ["train/images/b.png"]


@pytest.mark.parametrize(("traced", "count"), [(True, 1), (False, 2)])
def test_a_row_that_runs_the_other_way_within_another_is_a_hole(tmp_path, traced, count):
    for place, stem in enumerate("abc"):
        outer = made.outline((8 + place, 8, 60, 48))
        inner = made.outline((16, 36, 16, 12))[::-1]
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        put(
            tmp_path / f"{stem}.txt",
            made.yolo_row(0, outer if traced or place else outer[::-1]) + made.yolo_row(0, inner),
        )
    put(tmp_path / "classes.txt", "washer")
    entry = open_dataset(tmp_path).photos[0]
    assert len(entry.objects) == count
    expected = made.mask((8, 8, 60, 48)) & ~(made.mask((16, 36, 16, 12)) & traced)
    np.testing.assert_array_equal(made.drawn(entry.objects[0], entry), expected)


def test_rows_that_do_not_count_a_listed_background_are_refused(tmp_path):
    (made.yolo(tmp_path) / "data.yaml").unlink()
    put(tmp_path / "classes.txt", "background\nzebra\nant")
    with pytest.raises(SegmillError, match="some rows are background"):
        open_dataset(tmp_path)

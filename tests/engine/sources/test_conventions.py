"""Labels that a converter wrote by another convention than their format's."""

import pytest

from segmill.api import SegmillError
from segmill.engine.sources.checks.numbering import counted_from
from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import put
from tests.support import save_image

BOXES = [(6 * n, 3 * n, 20, 20) for n in range(12)]


def yolo(root, classes, lists):
    save_image(root / "images/a.png", made.pixels("a"))
    put(root / "labels/a.txt", "".join(f"{number} 0.5 0.5 0.2 0.2\n" for number in classes))
    for name, text in lists.items():
        put(root / name, text)
    return root


def coco(root, annotations):
    save_image(root / "a.png", made.pixels("a"))
    annotations = [{"image_id": ord("a"), "category_id": 1} | one for one in annotations]
    return put(root / "all.json", made.coco_content("a") | {"annotations": annotations})


@pytest.mark.parametrize(
    ("used", "listed", "first"),
    [
        ({0, 2}, [1, 2, 3], 0),
        ({1, 3}, [0, 1, 2], 1),
        ({1, 2, 3}, [1, 3, 90], 1),
        ({2, 4}, [1, 2, 3], 2),
        ({2}, [1, 2, 3], None),
        ({0, 3}, [0, 1, 2], None),
        ({1, 99}, [1, 2, 3], None),
        (set(), [], None),
    ],
)
def test_numbers_that_are_places_in_the_list(used, listed, first):
    assert counted_from(used, listed) == first


@pytest.mark.parametrize(
    ("classes", "lists", "cause"),
    [
        ([1, 2], {"classes.txt": "ant\nbee"}, "count from 1"),
        ([0, 2], {"labels.txt": "__ignore__\n_background_\nant\nbee\ncow"}, "another list"),
        ([0], {"data.yaml": "names: [ant, bee]", "labels/classes.txt": "bee\nant"}, "'bee' is class 1"),
    ],
)
def test_yolo_rows_that_may_go_by_another_list_are_refused(tmp_path, classes, lists, cause):
    with pytest.raises(SegmillError, match=cause):
        open_dataset(yolo(tmp_path, classes, lists))


@pytest.mark.parametrize(
    "lists",
    [
        {"classes.txt": "_background_\nbee"},
        {"data.yaml": "names: [ant, bee, cow]", "labels/classes.txt": "insect\nbee\n"},
        {"data.yaml": "names: [ant, bee]", "labels.txt": "__ignore__\n_background_\nant\nbee"},
    ],
)
def test_yolo_lists_that_leave_no_doubt(tmp_path, lists):
    dataset = open_dataset(yolo(tmp_path, [1], lists))
    assert dataset.categories[dataset.photos[0].objects[0].category_id - 1].name == "bee"


def test_coco_ids_that_are_off_by_one_are_refused(tmp_path):
    with pytest.raises(SegmillError, match="count the categories from 0"):
        open_dataset(coco(tmp_path, [{"category_id": number, "bbox": BOXES[0]} for number in (0, 1)]))


def test_boxes_as_corners_are_refused_and_boxes_that_overhang_are_not(tmp_path):
    with pytest.raises(SegmillError, match="x1, y1, x2, y2"):
        open_dataset(coco(tmp_path, [{"bbox": (x, y, x + w, y + h)} for x, y, w, h in BOXES]))
    assert open_dataset(coco(tmp_path, [{"bbox": (x, y, 60, 60)} for x, y, _, _ in BOXES])).training


@pytest.mark.parametrize("drawn", [False, True])
def test_polygons_that_all_repeat_their_boxes_are_no_masks(tmp_path, drawn):
    outlines = [[x, y, x + w, y, x + w, y + h, x, y + h] for x, y, w, h in BOXES]
    for outline in outlines[:3]:
        outline[0] += 5 * drawn
    path = coco(tmp_path, [{"bbox": box, "segmentation": [one]} for box, one in zip(BOXES, outlines, strict=True)])
    assert {item.shape for item in open_dataset(path).photos[0].objects} == {"mask" if drawn else "box"}


def test_a_class_that_was_drawn_with_rectangles_has_no_masks(tmp_path):
    boxed = [{"bbox": (x, y, w, h), "segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]]} for x, y, w, h in BOXES]
    drawn = {"category_id": 2, "bbox": BOXES[0], "segmentation": [[0, 0, 20, 0, 0, 20]]}
    objects = open_dataset(coco(tmp_path, [*boxed, drawn])).photos[0].objects
    assert {(item.category_id, item.shape) for item in objects} == {(1, "box"), (2, "mask")}


def test_a_closed_outline_of_a_box_is_no_mask(tmp_path):
    root = yolo(tmp_path, [], {"classes.txt": "ant", "labels/a.txt": "0 .25 .25 .5 .25 .5 .5 .25 .5 .25 .25"})
    assert [item.shape for item in open_dataset(root).photos[0].objects] == ["oriented box"]


def test_coco_image_ids_that_are_off_by_one_are_refused(tmp_path):
    with pytest.raises(SegmillError, match="count the images from 0"):
        open_dataset(coco(tmp_path, [{"image_id": 0, "bbox": BOXES[0]}]))


@pytest.mark.parametrize(
    ("lists", "cause"),
    [
        ({"b/data.yaml": "names: [bee, ant]"}, "'bee' is class 1"),
        ({"b/obj.names": "bee"}, "'bee' is class 1"),
        ({"classes.txt": "bee\nant"}, "'bee' is class 1"),
        ({"a/labels/classes.txt": "ant", "b/labels/classes.txt": "cow"}, "Class 0 is 'ant'"),
    ],
)
def test_merged_yolo_sets_that_number_their_classes_apart_are_refused(tmp_path, lists, cause):
    for part in "ab":
        yolo(tmp_path / part, [0], {})
    for name, text in {"data.yaml": "names: [ant, bee]\ntrain: [a/images, b/images]", **lists}.items():
        put(tmp_path / name, text)
    with pytest.raises(SegmillError, match=cause):
        open_dataset(tmp_path)


def test_classes_folders_that_all_have_one_number_are_refused(tmp_path):
    put(tmp_path / "classes.txt", "background\nant\nbee")
    for name in ("ant", "bee"):
        save_image(tmp_path / name / "a.png", made.pixels(name[0]))
        save_image(tmp_path / name / "a_mask.png", 1 * made.mask(BOXES[1]))
    with pytest.raises(SegmillError, match="every object is 'ant'"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(("first", "second", "kept"), [([0], [], "a"), ([0], [1], ""), ([0, 1], [1, 0], "ab")])
def test_a_photo_is_skipped_if_its_copy_has_labels_that_it_lacks(tmp_path, first, second, kept):
    yolo(tmp_path / "a", first, {})
    yolo(tmp_path / "b", second, {})
    put(tmp_path / "classes.txt", "ant\nbee")
    assert "".join(entry.file[0] for entry in open_dataset(tmp_path).photos if not entry.fault) == kept


def test_a_split_that_counts_from_1_is_refused_whatever_the_other_does(tmp_path):
    for split, classes in (("train", (1, 2)), ("val", (0, 1))):
        yolo(tmp_path / split, classes, {})
    put(tmp_path / "classes.txt", "ant\nbee")
    with pytest.raises(SegmillError, match="count from 1"):
        open_dataset(tmp_path)


def test_an_outline_after_a_rounded_box_is_no_polygon(tmp_path):
    rows = [f"0 0.{x} 0.7 0.099 0.199 {x / 10 - 0.05} 0.6 {x / 10 + 0.05} 0.7 0.{x} 0.8" for x in range(2, 9)]
    with pytest.raises(SegmillError, match="begin with a box"):
        open_dataset(yolo(tmp_path, [], {"classes.txt": "ant", "labels/a.txt": "\n".join(rows)}))


def test_masks_that_often_miss_their_boxes_are_all_in_doubt(tmp_path):
    def annotations(strays):
        shifts = [18] * strays + [0] * (len(BOXES) - strays)
        outlines = ([x + by, y, x + by + w, y, x + by, y + h] for (x, y, w, h), by in zip(BOXES, shifts, strict=True))
        return [{"bbox": box, "segmentation": [outline]} for box, outline in zip(BOXES, outlines, strict=True)]

    assert len(open_dataset(coco(tmp_path, annotations(1))).photos[0].objects) == len(BOXES)
    with pytest.raises(SegmillError, match="25% of the masks"):
        open_dataset(coco(tmp_path, annotations(3)))


def test_a_polygon_may_be_written_as_points(tmp_path):
    polygons = [{"segmentation": points} for points in ([[5, 5], [30, 5], [5, 30]], [[5, 5, 30, 5, 5, 30]])]
    entry = open_dataset(coco(tmp_path, polygons)).photos[0]
    first, second = (made.drawn(item, entry) for item in entry.objects)
    assert first.any() and (first == second).all()


def test_a_test_folder_that_the_yaml_omits_still_holds_its_copies_out(tmp_path):
    for split, stem in (("train", "a"), ("train", "b"), ("test", "b")):
        save_image(tmp_path / "images" / split / f"{stem}.png", made.pixels(stem))
        put(tmp_path / "labels" / split / f"{stem}.txt", "0 0.5 0.5 0.2 0.2")
    put(tmp_path / "data.yaml", "train: images/train\nnames: [ant]")
    assert [entry.file for entry in open_dataset(tmp_path).training if not entry.fault] == ["images/train/a.png"]


@pytest.mark.parametrize(("classes", "usable"), [("0", True), ("1", False)])
def test_a_photo_whose_two_label_files_differ_is_skipped(tmp_path, classes, usable):
    yolo(tmp_path, [0], {"classes.txt": "ant\nbee", "images/a.txt": f"{classes} 0.5 0.5 0.2 0.2"})
    assert (not open_dataset(tmp_path).photos[0].fault) == usable

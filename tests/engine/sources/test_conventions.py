"""Labels that a converter wrote by another convention than their format's."""

import pytest

from segmill.api import SegmillError, import_bank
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
        ([0], {"classes.txt": "1 bee\n0 ant"}, "numbers its lines in another order"),
        ([0], {"classes.txt": "2\nant\nbee"}, "doesn't look like"),
        ([0], {"classes.txt": "ant\nbee", "notes.json": {"categories": [{"id": 0, "name": "bee"}]}}, "'bee' is class"),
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
    assert open_dataset(coco(tmp_path, [{"bbox": (x, y, 50, 25)} for x, y, _, _ in BOXES])).training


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
        ({"b/obj.names": "Bees"}, "'Bees' is class 1"),
        ({"b/obj.names": "lemon"}, "Class 0 is 'lemon'"),
        ({"classes.txt": "bee\nant"}, "'bee' is class 1"),
        ({"a/labels/classes.txt": "ant", "b/labels/classes.txt": "cow"}, "Class 0 is 'cow'"),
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
    with pytest.raises(SegmillError, match="they show 'ant' instead"):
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


def test_an_unlabelled_test_folder_holds_its_copies_out(tmp_path):
    for file in ("train/a.png", "train/b.png", "test/b.png"):
        save_image(tmp_path / file, made.pixels(file[-5]))
    put(tmp_path / "train" / "labels.json", made.coco_content("ab"))
    assert [entry.file for entry in open_dataset(tmp_path).training if not entry.fault] == ["train/a.png"]


def test_a_retouched_roboflow_version_of_a_held_out_photo_is_held_out(tmp_path):
    for n, (split, stem, size) in enumerate([("train", "a", 0.2), ("train", "b", 0.3), ("valid", "b", 0.3)]):
        name = f"{stem}_jpg.rf.{str(n) * 32}"
        save_image(tmp_path / split / "images" / f"{name}.png", made.pixels(stem) // (n + 1))
        put(tmp_path / split / "labels" / f"{name}.txt", f"0 0.5 0.5 {size} {size}")
    put(tmp_path / "classes.txt", "ant")
    assert [bool(entry.fault) for entry in open_dataset(tmp_path).training] == [False, True]


@pytest.mark.parametrize("fields", [{"subset": "val"}, {"set": "test"}, {"is_train": False}, {"tags": ["day", "val"]}])
def test_a_coco_image_may_state_its_split_in_several_ways(tmp_path, fields):
    content = made.coco_content("ab")
    content["images"][1] |= fields
    for stem in "ab":
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
    put(tmp_path / "all.json", content)
    assert [entry.file for entry in open_dataset(tmp_path).training] == ["a.png"]


def test_boxes_in_another_unit_or_form_are_refused(tmp_path):
    with pytest.raises(SegmillError, match="shares of their"):
        open_dataset(coco(tmp_path / "coco", [{"bbox": [0.1, 0.2, 0.3, 0.3]}]))
    corners = "\n".join(f"0 {n / 20} 0.5 {n / 20 + 0.1} 0.6" for n in range(8, 18))
    with pytest.raises(SegmillError, match="far outside"):
        open_dataset(yolo(tmp_path / "yolo", [], {"classes.txt": "ant", "labels/a.txt": corners}))


@pytest.mark.parametrize(("outline", "cut"), [([0, 0, 20, 0, 0, 20], 3), ([10, 0, 20, 10, 10, 20, 0, 10], 4)])
def test_a_box_among_outlines_is_cut_out_only_if_they_are_rectangles(tmp_path, outline, cut):
    shapes = [[0, 0, 20, 0, 20, 20, 0, 20], *[outline] * 3]
    moved = [[value + (22 * n, 5)[at % 2] for at, value in enumerate(shape)] for n, shape in enumerate(shapes)]
    path = coco(tmp_path, [{"bbox": [22 * n, 5, 20, 20], "segmentation": [one]} for n, one in enumerate(moved)])
    assert import_bank(path, tmp_path / "bank", workers=1).segments == cut


@pytest.mark.parametrize("objects", ["<object>{0}{1}{1}</object>", "<objects><object>{0}{1}</object></objects>"])
def test_voc_boxes_out_of_their_places_are_not_passed_over(tmp_path, objects):
    box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    save_image(tmp_path / "a.png", made.pixels("a"))
    put(tmp_path / "a.xml", f"<annotation>{objects.format('<name>ant</name>', box)}</annotation>")
    assert open_dataset(tmp_path).photos[0].fault.reason == "a malformed label file"


def test_coco_photos_with_no_annotation_are_counted_unless_all_are_so(tmp_path):
    for stem in "ab":
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
    some, none = (
        open_dataset(put(tmp_path / "all.json", made.coco_content("ab") | {"annotations": kept})).notes
        for kept in (made.coco_content("a")["annotations"], [])
    )
    assert (some, none) == (["With no annotation, and so no objects: 1 photo, such as b.png."], [])


@pytest.mark.parametrize(("last", "refused"), [("0.91 1", True), ("0.91 7", True), ("0.3 0.9", False)])
def test_a_score_and_a_tracks_id_are_no_point_of_an_outline(tmp_path, last, refused):
    rows = "".join(f"0 0.{n} 0.5 0.1 0.2 {last}\n" for n in range(2, 8))
    root = yolo(tmp_path, [], {"classes.txt": "ant", "labels/a.txt": rows})
    if refused:
        with pytest.raises(SegmillError, match="a score and a track's id"):
            open_dataset(root)
    else:
        assert {item.shape for item in open_dataset(root).photos[0].objects} == {"mask"}


@pytest.mark.parametrize("row", ["0 0,5 0,5 0,2 0,2", "ant 0.5 0.5 0.2 0.2", "0,0.5,0.5,0.2,0.2"])
def test_rows_that_are_nearly_yolos_are_named_as_malformed(tmp_path, row):
    (fault,) = made.faults(yolo(tmp_path, [], {"classes.txt": "ant", "labels/a.txt": row}))
    assert "line 1 is not numbers" in fault.name


@pytest.mark.parametrize("written", [lambda x, y, w, h: (x + w, y, -w, h), lambda *box: (*box, 0.9)])
def test_boxes_that_mostly_place_nothing_are_refused(tmp_path, written):
    with pytest.raises(SegmillError, match="12 of 12 objects have neither"):
        open_dataset(coco(tmp_path, [{"bbox": written(*box)} for box in BOXES]))


@pytest.mark.parametrize(
    ("photos", "listed", "refused"),
    [
        ([["apple-1", "apple-2"], ["apple-1"]], False, True),
        ([["cell0", "cell1", "cell2"], ["cell0", "cell1"]], False, True),
        ([["apple-1", "apple-2"], ["apple-1"]], True, False),
        ([["grade_1", "grade_2"], ["grade_2"]], False, False),
        ([["pin1", "pin2"], ["pin1", "pin2"]], False, False),
    ],
)
def test_names_that_count_a_photos_objects_are_no_classes(tmp_path, photos, listed, refused):
    for stem, names in zip("ab", photos, strict=True):
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        shapes = [made.shape(name, made.outline(box)) for name, box in zip(names, BOXES, strict=False)]
        put(tmp_path / f"{stem}.json", made.labelme_content(f"{stem}.png", shapes))
    if listed:
        put(tmp_path / "classes.txt", "\n".join(photos[0]))
    if refused:
        with pytest.raises(SegmillError, match="seem to count each photo's objects"):
            open_dataset(tmp_path)
    else:
        assert [one.name for one in open_dataset(tmp_path).categories] == photos[0]


def test_rows_that_go_past_a_list_with_a_name_deleted_are_refused(tmp_path):
    with pytest.raises(SegmillError, match="a class 3 and no class 1"):
        open_dataset(yolo(tmp_path, [0, 2, 3], {"classes.txt": "ant\ncow\ndog"}))


def test_joined_coco_files_whose_annotations_kept_their_image_ids_are_refused(tmp_path):
    content = made.coco_content("abcd")
    content["annotations"] = 2 * made.coco_content("ab")["annotations"]
    with pytest.raises(SegmillError, match="start over"):
        open_dataset(put(tmp_path / "all.json", content))


@pytest.mark.parametrize("labels", [range(6), range(7)])
def test_frames_and_labels_that_are_counted_apart_are_refused(tmp_path, labels):
    put(tmp_path / "data.yaml", "{train: images, names: [ant]}")
    for number in range(1, 7):
        save_image(tmp_path / f"images/frame_{number:04}.png", made.pixels("abcdefg"[number]))
    for number in labels:
        put(tmp_path / f"labels/frame_{number:04}.txt", f"0 .5 .5 .2 .{number + 1}")
    if len(labels) == 6:
        with pytest.raises(SegmillError, match="count from 0 and as many photos from 1"):
            open_dataset(tmp_path)
    else:
        assert len(made.faults(tmp_path)) == 1


def test_a_list_that_many_files_go_past_is_in_doubt(tmp_path):
    for stem in "bcd":
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
        put(tmp_path / f"labels/{stem}.txt", "2 .5 .5 .2 .2")
    with pytest.raises(SegmillError, match="3 of 4 label files have a class"):
        open_dataset(yolo(tmp_path, [0, 1], {"classes.txt": "ant\ncow"}))

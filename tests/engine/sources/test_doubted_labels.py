"""Labels that their own files take back, doubt or contradict."""

import base64

import numpy as np
import pytest

from segmill.api import Bank, SegmillError, import_bank
from segmill.engine.sources.dataset import open_dataset
from segmill.engine.sources.labelled import UNSURE
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import put
from tests.support import save_image

BOX = 8, 8, 40, 40


def coco(root, change):
    save_image(root / "a.png", made.pixels("a"))
    content = made.coco_content("a")
    change(content)
    return put(root / "all.json", content)


def imported(source):
    summary = import_bank(source, source.parent / "bank", workers=1)
    return summary, Bank(source.parent / "bank")


def named(root, *names):
    for stem, name in zip("abc", names, strict=False):
        save_image(root / f"{stem}.png", made.pixels(stem))
        put(root / f"{stem}.json", made.labelme_content(f"{stem}.png", [made.shape(name, made.outline(BOX))]))
    return root


@pytest.mark.parametrize(
    "change",
    [lambda set: set["annotations"][0].update(ignore=1), lambda set: set["categories"][1].update(name="DontCare")],
)
def test_a_region_to_ignore_is_not_cut_out(tmp_path, change):
    summary, _ = imported(coco(tmp_path, change))
    assert summary.names == ("zebra",) and sum(summary.skipped.values()) == 1


@pytest.mark.parametrize(("score", "kept"), [(0.02, False), (0.4, True), (0.0, True)])
def test_a_photo_with_a_models_faint_guess_is_skipped(tmp_path, score, kept):
    coco(tmp_path / "coco", lambda set: set["annotations"][0].update(score=score))
    for name in ("yolo", "labelme"):
        save_image(tmp_path / name / "a.png", made.pixels("a"))
    put(tmp_path / "yolo/a.txt", f"0 .5 .5 .2 .2 {score}")
    put(tmp_path / "yolo/classes.txt", "ant")
    put(tmp_path / "labelme/a.json", made.labelme_content("a.png", [made.shape("ant", made.outline(BOX), score=score)]))
    for name in ("coco", "yolo", "labelme"):
        assert [fault.reason for fault in made.faults(tmp_path / name)] == [UNSURE] * (not kept)


def test_a_name_that_its_id_contradicts_is_refused(tmp_path):
    assert open_dataset(coco(tmp_path, lambda set: set["annotations"][0].update(category_name="ant"))).training
    with pytest.raises(SegmillError, match="a 'bee' has the id of 'ant'"):
        open_dataset(coco(tmp_path, lambda set: set["annotations"][0].update(category_name="bee")))


@pytest.mark.parametrize(("step", "area"), [(-1, 40 * 40 - 10 * 10), (1, 40 * 40)])
def test_a_ring_that_runs_the_other_way_is_a_hole(tmp_path, step, area):
    def square(start, stop):
        return [(start, start), (stop, start), (stop, stop), (start, stop)]

    rings = [np.ravel(square(8, 48)).tolist(), np.ravel(square(20, 30)[::step]).tolist()]
    annotation = {"image_id": ord("a"), "category_id": 1, "segmentation": rings}
    _, bank = imported(coco(tmp_path, lambda set: set.update(annotations=[annotation])))
    assert bank.index["area"].tolist() == [area]


def test_turned_rectangles_in_a_coco_file_are_pointed_out(tmp_path):
    outlines = [[x, 10, x + 12, 16, x + 2, 36, x - 10, 30] for x in range(12, 82, 7)]
    boxed = [{"image_id": ord("a"), "category_id": 1, "bbox": [one[6], 10, 22, 26]} for one in outlines]
    annotations = [box | {"segmentation": [one]} for box, one in zip(boxed, outlines, strict=True)]
    summary, _ = imported(coco(tmp_path, lambda set: set.update(annotations=annotations)))
    assert summary.segments == 10 and "Every mask is a rectangle" in summary.notes[-1]


@pytest.mark.parametrize("own", ["cam1", "cam1_images"])
def test_the_folder_that_is_named_after_a_coco_file_comes_first(tmp_path, own):
    for folder in (own, "images"):
        save_image(tmp_path / folder / "a.png", made.pixels("a"))
    assert open_dataset(put(tmp_path / "annotations/cam1.json", made.coco_content("a"))).folder == tmp_path / own


@pytest.mark.parametrize("other", ["Apple", "apples"])
def test_names_that_may_be_slips_for_each_other_are_refused_unless_listed(tmp_path, other):
    with pytest.raises(SegmillError, match=f"'{other}'.*Spell them alike"):
        open_dataset(named(tmp_path, "apple", other))
    put(tmp_path / "classes.txt", f"apple\n{other}")
    assert [category.name for category in open_dataset(tmp_path).categories] == ["apple", other]


@pytest.mark.parametrize("names", [("K", "k"), ("2", "10")])
def test_symbols_stay_apart_and_numbers_go_by_value(tmp_path, names):
    assert tuple(category.name for category in open_dataset(named(tmp_path, *names)).categories) == names


def test_vocs_deleted_objects_go_and_its_parts_count_if_they_are_a_class(tmp_path):
    head = made.voc_object("head", (10, 10, 20, 20))
    parts = (head + made.voc_object("foot", (10, 40, 20, 50))).replace("object>", "part>")
    objects = [
        made.voc_object("ant", (5, 5, 40, 60), parts),
        made.voc_object("ant", (50, 5, 60, 20), "<deleted>1</deleted>"),
    ]
    for stem, own in {"a": objects, "b": [head]}.items():
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        put(tmp_path / f"{stem}.xml", made.voc_xml(f"{stem}.png", own))
    first = open_dataset(tmp_path).photos[0]
    assert [(item.category_id, item.box) for item in first.objects] == [(1, (4, 4, 36, 56)), (2, (9, 9, 11, 11))]
    assert [mark.reason for mark in first.left_out] == ["marked as deleted"]


@pytest.mark.parametrize(("stated", "skipped"), [("ba", 2), ("bx", 0)])
def test_voc_files_that_name_each_others_photos_are_skipped(tmp_path, stated, skipped):
    for stem, other in zip("ab", stated, strict=True):
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        put(tmp_path / f"{stem}.xml", made.voc_xml(f"{other}.png", [made.voc_object("ant", BOX)]))
    assert len(made.faults(tmp_path)) == skipped


def test_an_inverted_mask_among_others_is_skipped(tmp_path):
    for stem in "abc":
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
        save_image(tmp_path / f"masks/{stem}.png", 255 * (made.mask(BOX) ^ (stem == "b")))
    put(tmp_path / "classes.txt", "ant")
    assert [fault.name for fault in made.faults(tmp_path)] == ["masks/b.png"]


def test_two_names_for_one_number_are_refused(tmp_path):
    put(made.yolo(tmp_path / "yolo") / "data.yaml", "names:\n 0: ant\n 1: bee\n 1: cow")
    with pytest.raises(SegmillError, match="the key 1 twice"):
        open_dataset(tmp_path / "yolo")
    put(made.png_masks(tmp_path / "masks") / "id2label.json", {"0": "background", "1": "ant", "2": "zebra"})
    with pytest.raises(SegmillError, match="number the classes apart"):
        open_dataset(tmp_path / "masks")


def test_a_photo_whose_label_file_lies_in_another_split_is_not_taken_for_empty(tmp_path):
    made.yolo(tmp_path)
    (tmp_path / "train/labels/b.txt").rename(tmp_path / "valid/labels/b.txt")
    assert "train/images/b.png" in [fault.name for fault in made.faults(tmp_path)]


@pytest.mark.parametrize(
    ("name", "text", "refused"),
    [
        ("val.part", "c.png", True),
        ("val.txt", "['b.png', 'c.png']", True),
        ("meta.json", {"a.png": {"split": "train"}, "b.png": {"split": "val"}}, True),
        ("meta.csv", "file,holdout\na.png,no\nb.png,yes", True),
        ("split.parquet", "PAR1", True),
        ("val_idx.npy", "", True),
        ("metadata.parquet", "PAR1", False),
        ("test.csv", "file\nz.png", False),
        ("results.csv", "epoch,train/loss,val/loss\n1,0.5,0.6", False),
        ("meta.csv", "file,kind\na.png,test tube\nb.png,cup", False),
        ("sources.csv", "a.png,x.org/train2017/a.png\nb.png,x.org/val2017/b.png", False),
        ("README.md", "a.png and b.png are to train on, and c.png to test", False),
    ],
)
def test_a_split_that_cant_be_read_is_not_passed_over(tmp_path, name, text, refused):
    put(named(tmp_path, "ant", "ant", "ant") / name, text)
    if refused:
        with pytest.raises(SegmillError, match="seems to hold some photos out"):
            open_dataset(tmp_path)
    else:
        assert len(open_dataset(tmp_path).training) == 3


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"bbox": [0.1, 0.2, 0.3, 0.4]}, "not in pixels"), ({"bbox": [10, 10, 30, 40], "area": 600}, "x1, y1, x2, y2")],
)
def test_a_photo_whose_boxes_alone_are_written_in_another_way_is_skipped(tmp_path, fields, reason):
    (fault,) = made.faults(coco(tmp_path, lambda set: set["annotations"][0].update(fields, segmentation=[])))
    assert reason in fault.reason


@pytest.mark.parametrize("scale", [1, 0.5])
def test_labels_for_smaller_photos_are_refused(tmp_path, scale):
    rng = np.random.default_rng(0)
    for stem in "abcdefghijkl":
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        boxes = scale * rng.uniform((0, 0, 8, 8), (76, 44, 20, 20), (3, 4))
        put(
            tmp_path / f"{stem}.json",
            made.labelme_content(f"{stem}.png", [made.shape("ant", made.outline(box)) for box in boxes]),
        )
    if scale == 1:
        assert len(open_dataset(tmp_path).training) == 12
    else:
        with pytest.raises(SegmillError, match="top left quarter"):
            open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("shifts", "refused"), [((70, 70, 70, 0), True), ((70, 70, 70, -50), False), ((70, 0, 0), False)]
)
def test_labels_that_spill_out_on_one_side_put_all_in_doubt(tmp_path, shifts, refused):
    for stem, shift in zip("abcd", shifts, strict=False):
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        shapes = [made.shape("ant", made.outline((x, y, 60, 12))) for x, y in ((10 + shift, 2), (10, 20), (10, 40))]
        put(tmp_path / f"{stem}.json", made.labelme_content(f"{stem}.png", shapes))
    if refused:
        with pytest.raises(SegmillError, match="beyond the right or bottom"):
            open_dataset(tmp_path)
    else:
        assert not made.faults(tmp_path)


def test_a_photo_whose_outline_is_in_shares_is_skipped(tmp_path):
    fields = {"bbox": [0.1, 0.1, 0.4, 0.4], "segmentation": [[0.1, 0.1, 0.5, 0.1, 0.3, 0.5]]}
    (fault,) = made.faults(coco(tmp_path, lambda set: set["annotations"][0].update(fields)))
    assert "not in pixels" in fault.reason


def test_a_class_may_be_all_specks(tmp_path):
    ids = made.mask(BOX).astype(int)
    for x in (60, 70, 80):
        ids[58:60, x : x + 2] = 2
    save_image(tmp_path / "images/a.png", made.pixels("a"))
    save_image(tmp_path / "masks/a.png", ids)
    put(tmp_path / "classes.txt", "background\ntile\npinhole")
    assert [item.category_id for item in open_dataset(tmp_path).photos[0].objects] == [1, 2, 2, 2]


def test_a_slip_of_the_brush_is_no_object(tmp_path):
    mask = made.mask(BOX)
    mask[60, 90] = True
    save_image(tmp_path / "images/a.png", made.pixels("a"))
    save_image(tmp_path / "masks/a.png", 255 * mask)
    put(tmp_path / "classes.txt", "ant")
    (entry,) = open_dataset(tmp_path).photos
    assert [item.box for item in entry.objects] == [BOX] and len(entry.left_out) == 1


@pytest.mark.parametrize(("first", "kept"), [("train", "a"), ("instances_train_val", "a"), ("batch", "ab")])
def test_a_coco_file_beside_the_training_file_is_not_taken_for_training(tmp_path, first, kept):
    for stem, name in (("a", first), ("b", "gt")):
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
        put(tmp_path / f"{name}.json", made.coco_content(stem))
    assert "".join(sorted(entry.file[7] for entry in open_dataset(tmp_path).training if not entry.fault)) == kept


@pytest.mark.parametrize(("rare", "refused"), [("appel", True), ("aple", False), ("ample", False)])
def test_a_rare_name_with_a_common_ones_letters_is_refused(tmp_path, rare, refused):
    shapes = [
        made.shape(name, made.outline((x, 4, 8, 8)))
        for x, name in zip(range(0, 90, 9), [rare] + ["apple"] * 9, strict=True)
    ]
    put(named(tmp_path, "apple") / "a.json", made.labelme_content("a.png", shapes))
    if refused:
        with pytest.raises(SegmillError, match="'apple' and 'appel'"):
            open_dataset(tmp_path)
    else:
        assert len(open_dataset(tmp_path).categories) == 2


def test_labelmes_flags_and_its_own_copy_of_the_photo_count(tmp_path):
    def embedded(stem):
        return {"imageData": base64.b64encode((tmp_path / f"{stem}.png").read_bytes()).decode()}

    for stem in "abcd":
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
    fields = {
        "a": embedded("a"),
        "b": embedded("a"),
        "c": {"flags": {"incomplete": True}},
        "d": {"flags": {"val": True}},
    }
    for stem, own in fields.items():
        content = made.labelme_content(f"{stem}.png", [made.shape("ant", made.outline(BOX))], **own)
        put(tmp_path / f"{stem}.json", content)
    assert [entry.file for entry in open_dataset(tmp_path).training if not entry.fault] == ["a.png"]


def test_what_is_set_aside_is_not_used(tmp_path):
    for place, name in enumerate(("photos/a", "do_not_train/b", "rejected/c")):
        photo = save_image(tmp_path / f"{name}.png", made.pixels("abcd"[place]))
        put(photo.with_suffix(".json"), made.labelme_content(photo.name, [made.shape("ant", made.outline(BOX))]))
    assert [entry.file for entry in open_dataset(tmp_path).training if not entry.fault] == ["photos/a.png"]


def test_one_group_id_for_every_shape_is_refused(tmp_path):
    for stem in "abcde":
        shapes = [made.shape("ant", made.outline((x, 8, 20, 20)), group_id=0) for x in (4, 60)]
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        put(tmp_path / f"{stem}.json", made.labelme_content(f"{stem}.png", shapes))
    with pytest.raises(SegmillError, match="one `group_id`"):
        open_dataset(tmp_path)


def test_a_part_with_a_shorter_class_list_was_not_checked_for_the_rest(tmp_path):
    put(made.yolo(tmp_path) / "test/labels/classes.txt", "zebra")
    unchecked = {stem: set(entry.unchecked) for stem, entry in made.by_stem(open_dataset(tmp_path)).items()}
    assert unchecked == {"a": set(), "b": set(), "c": set(), "d": {2, 3}}


def test_yolo_rows_with_no_names_give_way_to_the_labels_that_they_came_from(tmp_path):
    (made.voc(tmp_path) / "classes.txt").unlink()
    put(tmp_path / "labels/a.txt", "0 .5 .5 .2 .2")
    assert open_dataset(tmp_path).format == "voc"


def test_a_mask_that_has_lost_half_of_its_object_is_not_cut_out(tmp_path):
    summary, _ = imported(coco(tmp_path, lambda set: set["annotations"][0].update(bbox=[8, 4, 80, 20])))
    assert summary.skipped == {"a mask that spans only a part of its own box": 1}


def test_a_split_by_patient_is_not_passed_over(tmp_path):
    for patient in ("patient1", "patient2"):
        named(tmp_path / patient, "ant")
    put(tmp_path / "metadata.csv", "patient_id,age,split\npatient1,50,train\npatient2,60,test")
    with pytest.raises(SegmillError, match="seems to hold some photos out"):
        open_dataset(tmp_path)


def test_predictions_that_ultralytics_has_left_are_no_labels(tmp_path):
    save_image(made.labelme(tmp_path) / "runs/segment/predict/a.png", made.pixels("a"))
    put(tmp_path / "runs/segment/predict/labels/a.txt", "0 .5 .5 .2 .2")
    made.assert_is_the_set(tmp_path)


def test_a_converted_set_keeps_the_splits_of_its_first_labels(tmp_path):
    made.coco(tmp_path, "images", "annotations/instances_{}.json")
    made.assert_is_the_set(made.yolo(tmp_path, "images", "labels", config=""))


def test_a_second_list_of_annotations_is_not_lost(tmp_path):
    file = coco(tmp_path, lambda set: set.update(info={"annotations": 2}))
    assert open_dataset(file).training
    file.write_text(file.read_text().replace('"categories"', '"annotations": [], "categories"'))
    with pytest.raises(SegmillError, match="two lists of annotations"):
        open_dataset(file)


def test_a_photo_that_has_left_the_folder_of_its_split_is_still_held_out(tmp_path):
    for stem in "ab":
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
    content = made.coco_content("ab")
    content["images"][1]["file_name"] = "/content/val/b.png"
    put(tmp_path / "all.json", content)
    assert [entry.file for entry in open_dataset(tmp_path).training] == ["images/a.png"]


def test_a_folder_of_other_pictures_is_not_taken_for_the_splits_own(tmp_path):
    save_image(tmp_path / "images/a.png", made.pixels("a"))
    save_image(tmp_path / "disparity/train/a.png", made.pixels("z"))
    with pytest.raises(SegmillError, match="they are other pictures"):
        open_dataset(put(tmp_path / "annotations/train.json", made.coco_content("a")))


@pytest.mark.parametrize("mark", [{"deleted": True}, {"attributes": {"outside": True}}])
def test_a_coco_annotation_may_be_marked_as_no_object(tmp_path, mark):
    (entry,) = open_dataset(coco(tmp_path, lambda set: set["annotations"][0].update(mark))).photos
    assert len(entry.objects) == len(entry.left_out) == 1


@pytest.mark.parametrize("mark", [{"status": "in_progress"}, {"not_exhaustive_category_ids": [1]}])
def test_a_coco_image_may_be_marked_as_unfinished(tmp_path, mark):
    (fault,) = made.faults(coco(tmp_path, lambda set: set["images"][0].update(mark)))
    assert "unfinished" in fault.reason


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("val.txt", "7"),
        ("ant_val.txt", "img_007 -1"),
        ("val_ids.txt", "98"),
        ("split.json", {"val": ["night"]}),
        ("image_info_test.json", {"images": [{"id": 1, "file_name": "night/img_007.png"}]}),
    ],
)
def test_a_list_may_go_by_numbers_ids_or_folders(tmp_path, name, text):
    content = made.coco_content("ab")
    for stem, image, file in zip("ab", content["images"], ("day/img_006.png", "night/img_007.png"), strict=True):
        save_image(tmp_path / file, made.pixels(stem))
        image["file_name"] = file
    put(tmp_path / "all.json", content)
    put(tmp_path / name, text)
    assert [entry.file for entry in open_dataset(tmp_path).training] == ["day/img_006.png"]


def test_a_few_photos_may_be_marked_as_held_out_by_their_names(tmp_path):
    for stem, name in zip("abcde", ["img1", "img2", "test_tube_3", "test_4", "img5_val"], strict=True):
        save_image(tmp_path / f"{name}.png", made.pixels(stem))
        put(tmp_path / f"{name}.json", made.labelme_content(f"{name}.png", [made.shape("ant", made.outline(BOX))]))
    assert [entry.file for entry in open_dataset(tmp_path).training] == ["img1.png", "img2.png", "test_tube_3.png"]

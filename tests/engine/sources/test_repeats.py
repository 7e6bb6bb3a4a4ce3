"""Labels that are there twice, or that their photo or a second format contradicts."""

import numpy as np
import pytest

from segmill.api import Bank, SegmillError, import_bank
from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import put
from tests.support import save_image


def ring(x=40, y=30, radius=20):
    return [(x + radius * np.cos(turn), y + radius * np.sin(turn)) for turn in np.linspace(0, 6, 12).tolist()]


def labelled(root, stem, *shapes, pixels=None):
    save_image(root / f"{stem}.png", made.pixels(stem) if pixels is None else pixels)
    put(root / f"{stem}.json", made.labelme_content(f"{stem}.png", shapes))
    return root


@pytest.mark.parametrize(("name", "x", "count"), [("ant", 41, 1), ("ant", 55, 2), ("bee", 41, 2)])
def test_two_annotators_outlines_of_one_object_are_one(tmp_path, name, x, count):
    (entry,) = open_dataset(labelled(tmp_path, "a", made.shape("ant", ring()), made.shape(name, ring(x)))).photos
    assert len(entry.objects) == count and len(entry.left_out) == 2 - count


@pytest.mark.parametrize(("doubled", "skipped"), [("a", 1), ("abcd", 0)])
def test_one_mask_with_two_classes_is_a_slip_unless_it_is_usual(tmp_path, doubled, skipped):
    for x, stem in enumerate("abcd", 30):
        second = ring(x + 1) if stem in doubled else ring(x + 30)
        labelled(tmp_path, stem, made.shape("ant", ring(x)), made.shape("bee", second))
    assert len(made.faults(tmp_path)) == skipped


def test_a_traced_hole_is_no_object_in_any_format(tmp_path):
    for x, stem in enumerate("abc", 8):
        outlines = made.outline((x, 8, 60, 48)), made.outline((16, 36, 16, 12))[::-1]
        labelled(tmp_path, stem, *(made.shape("ant", points) for points in outlines))
    assert [len(entry.objects) for entry in open_dataset(tmp_path).photos] == [1, 1, 1]


def test_one_tangled_outline_is_not_cut_out(tmp_path):
    labelled(tmp_path / "set", "a", made.shape("ant", ring(25)), made.shape("ant", (ring(70) * 5)[::5]))
    skipped = import_bank(tmp_path / "set", tmp_path / "bank", workers=1).skipped
    assert skipped == {"an outline whose points are out of order": 1}


@pytest.mark.parametrize(("more", "skipped"), [([ring(72)], 1), ([], 0)])
def test_a_further_file_for_a_photo_may_have_more_objects(tmp_path, more, skipped):
    labelled(tmp_path, "a", made.shape("ant", ring(25)))
    shapes = [made.shape("ant", points) for points in (ring(25), *more)]
    put(tmp_path / "fixed/a.json", made.labelme_content("a.png", shapes))
    assert sum("a further label file" in fault.reason for fault in made.faults(tmp_path)) == skipped


def test_a_scratch_in_its_parts_mask_is_not_hidden_by_it(tmp_path):
    ids = np.pad(np.pad(np.full((14, 14), 2), 15, constant_values=1), ((10, 10), (26, 26)))
    save_image(tmp_path / "set/images/a.png", made.pixels("a"))
    save_image(tmp_path / "set/masks/a.png", ids)
    put(tmp_path / "set/classes.txt", "background\npart\nscratch")
    import_bank(tmp_path / "set", tmp_path / "bank", workers=1)
    assert Bank(tmp_path / "bank").segment(1).provenance["touching"] == "0"


def test_one_mask_for_all_of_a_classs_objects_is_refused(tmp_path):
    content = made.coco_content("")
    for number, stem in enumerate("abcdefghij"):
        save_image(tmp_path / f"{stem}.png", made.pixels(stem))
        pieces = [np.ravel(ring(x, 20 + number, 10)).tolist() for x in (15, 45, 75)]
        content["images"].append({"id": number, "file_name": f"{stem}.png", "width": 96, "height": 64})
        content["annotations"].append({"id": number, "image_id": number, "category_id": 1, "segmentation": pieces})
    with pytest.raises(SegmillError, match="all of its class's objects"):
        open_dataset(put(tmp_path / "labels.json", content))
    content["annotations"][0]["image_id"] = 1
    assert len(open_dataset(put(tmp_path / "labels.json", content)).photos) == 10


def test_two_boxes_in_one_place_leave_the_count_in_doubt(tmp_path):
    boxes = (made.shape("ant", [(x, 8), (60, 60)], "rectangle") for x in (8, 9))
    (fault,) = made.faults(labelled(tmp_path, "a", *boxes))
    assert fault.reason == "it has two boxes that may be one object's"


@pytest.mark.parametrize(("darkening", "skipped"), [(2, 2), (1, 0)])
def test_one_photos_outlines_on_another_are_noticed_by_what_they_hold(tmp_path, darkening, skipped):
    labelled(tmp_path, "a", made.shape("ant", ring()))
    labelled(tmp_path, "b", made.shape("ant", ring()), pixels=made.pixels("b") // darkening)
    for x, stem in enumerate("cd", 50):
        labelled(tmp_path, stem, made.shape("ant", ring(x)))
    assert len(made.faults(tmp_path)) == skipped


def test_outlines_whose_points_were_sorted_are_refused(tmp_path):
    for x, stem in enumerate("abcdefghij", 30):
        labelled(tmp_path, stem, made.shape("ant", sorted(ring(x))))
    with pytest.raises(SegmillError, match="cross themselves"):
        open_dataset(tmp_path)


def test_an_object_under_roboflows_cutout_is_not_cut_out(tmp_path):
    hidden = made.pixels("a")
    hidden[5:55, 15:65] = 0
    labelled(tmp_path / "set", f"a_jpg.rf.{'0' * 32}", made.shape("ant", ring()), pixels=hidden)
    labelled(tmp_path / "set", "b", made.shape("ant", ring(42)), pixels=hidden[::-1])
    skipped = import_bank(tmp_path / "set", tmp_path / "bank", workers=1).skipped
    assert skipped == {"under a black box of Roboflow's Cutout": 1}


def test_a_voc_file_that_lacks_an_object_of_its_mask_of_classes_is_skipped(tmp_path):
    made.voc(tmp_path, masks=False)
    for stem in "ab":
        ids = made.painted(stem, lambda _, label: label + 1)
        if stem == "b":
            ids[48:60, 80:94] = 1
        made.save_palette(tmp_path / f"SegmentationClass/{stem}.png", ids)
    assert [fault.name for fault in made.faults(tmp_path)] == ["JPEGImages/b.png"]


def test_an_object_that_only_the_converted_labels_still_have_is_in_doubt(tmp_path):
    made.coco(tmp_path, "images", "annotations/instances_{}.json")
    rows = made.yolo(tmp_path, "images", "labels", config="") / "labels/b.txt"
    rows.write_text(rows.read_text() + made.yolo_row(0, made.outline((70, 40, 20, 20))))
    assert [fault.name for fault in made.faults(tmp_path)] == ["images/b.png"]


def test_rows_that_were_converted_from_a_photos_stored_frame_are_noticed(tmp_path):
    made.coco(tmp_path, "images", "annotations/instances_{}.json")
    made.yolo(tmp_path, "images", "labels", config="")
    made.save_turned(tmp_path / "images/b.png", np.rot90(made.pixels("b"), -1), 6)
    (fault,) = made.faults(tmp_path)
    assert "as it is stored" in fault.reason


def test_a_photo_that_has_more_objects_in_the_whole_sets_file_is_skipped(tmp_path):
    for stem in "ab":
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
    content = made.coco_content("ab")
    put(tmp_path / "all.json", content)
    put(tmp_path / "train.json", content | {"annotations": content["annotations"][1:]})
    assert [fault.name for fault in made.faults(tmp_path)] == ["images/a.png in train.json"]


@pytest.mark.parametrize(("top", "shown"), [(29, (1,)), (9, ())])
def test_a_thin_object_counts_where_it_crosses_another_and_not_along_its_edge(tmp_path, top, shown):
    wire = made.shape("wire", [(2, top), (94, top), (94, top + 3), (2, top + 3)])
    import_bank(labelled(tmp_path / "set", "a", made.shape("ant", ring()), wire), tmp_path / "bank", workers=1)
    assert Bank(tmp_path / "bank").segment(0).shows == shown

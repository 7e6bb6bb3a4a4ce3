"""Pascal VOC's boxes, masks and lists."""

import shutil

import numpy as np
import pytest

from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import HEIGHT, WIDTH, assert_is_the_set, by_stem, faults, put, voc_object, voc_xml
from tests.support import save_image


def one_photo(folder, *objects, **options):
    save_image(folder / "a.png", made.pixels("a"))
    put(folder / "a.xml", voc_xml("a.png", objects, **options))
    return open_dataset(folder)


def test_boxes_count_pixels_from_1(tmp_path):
    assert assert_is_the_set(made.voc(tmp_path, masks=False), "box").first_pixel == 1


@pytest.mark.parametrize(
    ("corners", "box"),
    [
        ((1, 1, WIDTH, HEIGHT), (0, 0, WIDTH, HEIGHT)),
        ((5, 7, 5, 7), (4, 6, 1, 1)),
        ((0, 7, 20, 17), (0, 7, 20, 10)),
        ((5.0, 7.5, 20.0, 17.0), (5, 7.5, 15, 9.5)),
        ((30, 7, 20, 17), None),
        (("", 7, 20, 17), None),
    ],
)
def test_a_box_as_its_tool_means_it(tmp_path, corners, box):
    assert one_photo(tmp_path, voc_object("ant", corners)).photos[0].objects[0].box == box


def test_parts_flags_outlines_and_turns(tmp_path):
    hand = voc_object("hand", (2, 2, 4, 4)).replace("object", "part")
    box = 8, 4, 24, 20
    points = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(made.outline(box), 1))
    turn = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    dataset = one_photo(
        tmp_path,
        voc_object("Zebra", (11, 11, 30, 30), f"{hand}<truncated>1</truncated><difficult>1</difficult>"),
        voc_object("ant", (9, 5, 32, 24), f"<pose>Unspecified</pose><polygon>{points}</polygon>"),
        voc_object("ant", (10, 20, 50, 30), turn),
        size=(0, 0),
    )
    assert [category.name for category in dataset.categories] == ["ant", "Zebra"] and not dataset.given_ids
    person, outlined, turned = dataset.photos[0].objects
    assert (person.category_id, person.box, person.truncated, person.difficult) == (2, (10, 10, 20, 20), True, True)
    np.testing.assert_array_equal(made.drawn(outlined, dataset.photos[0]), made.mask(box))
    assert (turned.shape, turned.box) == ("oriented box", (25, 5, 10, 40))
    assert "left out: attributes (1 annotation), part (1 annotation)" in dataset.notes[1]


def test_masks_in_another_order_go_to_their_own_boxes(tmp_path):
    made.save_palette(
        made.voc(tmp_path) / "SegmentationObject" / "a.png", made.painted("a", lambda place, _: 3 - place)
    )
    assert_is_the_set(tmp_path)


def test_a_thin_mask_has_its_box_and_a_stray_one_has_no_class(tmp_path):
    ids = np.zeros((HEIGHT, WIDTH))
    ids[16:40, 16:56] = 255
    ids[24:28, 20:50] = 1
    ids[50:60, 70:90] = 2
    made.save_palette(made.voc(tmp_path) / "SegmentationObject" / "b.png", ids)
    entry = by_stem(open_dataset(tmp_path))["b"]
    assert [(item.category_id, made.drawn(item, entry).sum()) for item in entry.objects] == [(1, 120), (None, 200)]


def test_cvats_masks_are_objects_of_their_own(tmp_path):
    put(made.voc(tmp_path) / "Annotations" / "a.xml", voc_xml("a.png", []))
    lines = ["# label:color_rgb:parts:actions", "background:0,0,0::", "zebra:9,8,7::", "ant:250,0,5::", "bee:1,1,1::"]
    put(tmp_path / "labelmap.txt", "\n".join(lines))
    colours = np.array([(0, 0, 0), (9, 8, 7), (250, 0, 5)])
    save_image(tmp_path / "SegmentationClass" / "a.png", colours[made.painted("a", lambda _, label: label + 1)])
    colours = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0)])
    save_image(tmp_path / "SegmentationObject" / "a.png", colours[made.painted("a", lambda place, _: place)])
    assert_is_the_set(tmp_path)


def test_a_mask_of_another_size_is_named(tmp_path):
    made.save_palette(made.voc(tmp_path) / "SegmentationObject" / "b.png", np.ones((10, 10)))
    assert faults(tmp_path) == [("SegmentationObject/b.png", "the mask's size differs from the photo's")]


def test_a_files_own_name_comes_before_the_one_inside_it(tmp_path):
    path = made.voc(tmp_path, masks=False) / "Annotations" / "a.xml"
    put(path, path.read_text().replace("a.png", "b.png"))
    assert_is_the_set(tmp_path, "box")
    (tmp_path / "Annotations" / "b.xml").rename(tmp_path / "Annotations" / "renamed.xml")
    assert faults(tmp_path) == [("Annotations/renamed.xml", "the photo is missing")]


def test_the_names_inside_count_where_no_file_has_its_photos_name(tmp_path):
    for path in list((made.voc(tmp_path, masks=False) / "Annotations").iterdir()):
        path.rename(path.with_stem(f"of_{path.stem}"))
    assert_is_the_set(tmp_path, "box")
    shutil.copy(tmp_path / "Annotations" / "of_b.xml", tmp_path / "Annotations" / "copy.xml")
    assert [fault.reason for fault in faults(tmp_path)] == ["several photos or label files have that name"] * 2


def test_a_photo_in_no_list_is_not_taken_for_training(tmp_path):
    (made.voc(tmp_path) / "ImageSets" / "Main" / "test.txt").unlink()
    assert faults(tmp_path) == [("JPEGImages/d.png", "no split's list has the photo")]


def test_each_year_has_its_own_lists(tmp_path):
    made.voc(tmp_path / "VOC2007")
    lists = made.voc(tmp_path / "VOC2012") / "ImageSets" / "Main"
    put(lists / "test.txt", "d\nb\n")
    training = [entry.file for entry in open_dataset(tmp_path).training]
    assert training == ["VOC2007/JPEGImages/a.png", "VOC2007/JPEGImages/b.png", "VOC2012/JPEGImages/a.png"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<annotation><object>", "not XML: no element found: line 1, column 20"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', "it declares XML entities"),
        ("<annotation><object/></annotation>", "object 1 has no name"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    put(made.voc(tmp_path) / "Annotations" / "b.xml", text)
    assert faults(tmp_path) == [(f"Annotations/b.xml ({cause})", "a malformed label file")]


def test_a_mask_goes_to_the_box_that_fits_it_whatever_its_number(tmp_path):
    ids = np.zeros((HEIGHT, WIDTH), np.uint8)
    ids[10:50, 10:50] = 1
    ids[13:43, 13:46] = 2
    made.save_palette(tmp_path / "SegmentationObject" / "a.png", ids)
    save_image(tmp_path / "JPEGImages" / "a.png", made.pixels("a"))
    objects = voc_object("ant", (14, 14, 46, 43)), voc_object("bee", (11, 11, 50, 50))
    put(tmp_path / "Annotations" / "a.xml", voc_xml("a.png", objects))
    (entry,) = open_dataset(tmp_path).photos
    assert np.array_equal(made.drawn(entry.objects[0], entry), ids == 2)


def test_a_box_and_its_mask_must_have_one_class(tmp_path):
    put(made.voc(tmp_path) / "classes.txt", "\n".join(["background", *made.NAMES]))
    made.save_palette(tmp_path / "SegmentationClass/b.png", made.painted("b", lambda *_: 3))
    (fault,) = made.faults(tmp_path)
    assert "another by its mask" in fault.reason

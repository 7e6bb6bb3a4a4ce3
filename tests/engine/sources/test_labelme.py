"""LabelMe's shapes."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from segmill.api import Bank, import_bank
from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import HEIGHT, WIDTH, drawn, faults, labelme_content, put, shape
from tests.support import save_image

LEFT = 8, 4, 24, 20
RIGHT = 48, 24, 32, 36


def one_photo(folder, *shapes):
    save_image(folder / "a.png", made.pixels("a"))
    put(folder / "a.json", labelme_content("a.png", shapes))
    return open_dataset(folder).photos[0]


def test_shapes_of_one_label_and_group_are_one_object(tmp_path):
    groups = [("ant", LEFT, 0), ("bee", LEFT, 0), ("ant", RIGHT, 0), ("ant", RIGHT, None), ("ant", LEFT, None)]
    entry = one_photo(tmp_path, *(shape(label, made.outline(box), group_id=group) for label, box, group in groups))
    assert [(item.id, item.category_id) for item in entry.objects] == [("1", 1), ("2", 2), ("4", 1), ("5", 1)]
    np.testing.assert_array_equal(drawn(entry.objects[0], entry), made.mask(LEFT) | made.mask(RIGHT))


def test_rectangles_are_boxes_and_lines_are_counted(tmp_path):
    entry = one_photo(
        tmp_path,
        shape("ant", [(30, 5), (10, 25)], "rectangle"),
        shape("ant", [(20, 0), (30, 10), (10, 30), (0, 20)], "oriented_rectangle"),
        shape("ant", [(40, 30), (52, 46)], "circle"),
        shape("nose", [(3, 3)], "point"),
        shape("__ignore__", made.outline(LEFT)),
    )
    box, oriented, circle = entry.objects
    assert (box.shape, box.box) == ("box", (10, 5, 20, 20))
    assert (oriented.shape, oriented.box) == ("oriented box", (0, 0, 30, 30))
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    distance = np.hypot(x - 40, y - 30)
    assert drawn(circle, entry)[distance < 19.6].all() and not drawn(circle, entry)[distance > 20.4].any()
    assert entry.left_out == [("a.png#4", "a line or point, not an outline"), ("a.png#5", "a region to ignore")]


@pytest.mark.parametrize(
    ("point", "group", "usable"), [((12, 9), None, True), ((70, 50), 1, True), ((70, 50), 2, False)]
)
def test_a_photo_is_skipped_if_an_object_of_a_class_has_only_a_point(tmp_path, point, group, usable):
    mark = shape("ant", [point], "point", group_id=group)
    assert (not one_photo(tmp_path, shape("ant", made.outline(LEFT), group_id=1), mark).fault) == usable


def test_a_shape_of_an_unknown_type_is_not_taken_for_a_line(tmp_path):
    entry = one_photo(
        tmp_path, shape("ant", made.outline(LEFT), "Polygon "), shape("ant", made.outline(LEFT), "cuboid")
    )
    assert entry.fault == ("a.json (shape 2 is of the unknown type 'cuboid')", "a malformed label file")


@pytest.mark.parametrize(("left", "top"), [(10, 20), (-4, -2), (WIDTH - 5, HEIGHT - 3)])
def test_a_mask_shape_is_a_png_of_its_box(tmp_path, left, top):
    patch = np.random.default_rng(0).integers(0, 2, (9, 12), np.uint8)
    png = io.BytesIO()
    Image.fromarray(patch).save(png, "PNG")
    text = base64.b64encode(png.getvalue()).decode()
    entry = one_photo(tmp_path, shape("ant", [(left, top), (left + 11, top + 8)], "mask", mask=text))
    page = np.zeros((HEIGHT + 40, WIDTH + 40))
    page[top + 20 : top + 29, left + 20 : left + 32] = patch
    np.testing.assert_array_equal(drawn(entry.objects[0], entry), page[20:-20, 20:-20])


def test_the_photo_is_the_one_that_the_file_names(tmp_path):
    for name in ("shots/a.png", "shots/a.jpg", "shots/b.png", "shots/c.png"):
        save_image(tmp_path / name, made.pixels("a"))
    put(tmp_path / "marks" / "a.json", labelme_content("..\\shots\\a.png", []))
    put(tmp_path / "shots" / "b.json", labelme_content("c.png", []))
    put(tmp_path / "shots" / "d.json", labelme_content("d.png", [], imageData="iVBORw0KGgo="))
    put(tmp_path / "shots" / "e.json", {"shapes": [{"label": "ant"}], "imagePath": "e.png"})
    assert open_dataset(tmp_path).photos[0].file == "shots/a.png"
    conflict, embedded, malformed = faults(tmp_path)
    assert conflict == ("shots/b.json", "it is named after one photo, but its imagePath is another")
    assert embedded == ("shots/d.json", "the photo is only inside its label file")
    assert malformed.name.startswith("shots/e.json (not a LabelMe file") and '"points"' in malformed.name


def test_shapes_describe_the_upright_photo_even_where_its_size_does_not_tell(tmp_path):
    one_photo(tmp_path / "set", shape("ant", made.outline(LEFT)))
    made.save_turned(tmp_path / "set" / "a.png", 255 * np.dstack([made.mask(LEFT)] * 3), 3)
    import_bank(tmp_path / "set", tmp_path / "bank", workers=1)
    rgba = Bank(tmp_path / "bank").rgba(0)
    assert rgba[rgba[..., 3] > 0].mean() > 245


def test_an_empty_group_is_none(tmp_path):
    entry = one_photo(tmp_path, *(shape("ant", made.outline(box), group_id="") for box in (LEFT, RIGHT)))
    assert len(entry.objects) == 2


def test_a_background_rectangle_cuts_a_hole(tmp_path):
    square = [(10, 10), (50, 10), (50, 50), (10, 50)]
    entry = one_photo(tmp_path, shape("ant", square), shape("_background_", [(20, 20), (30, 30)], "rectangle"))
    assert drawn(entry.objects[0], entry).sum() == 1500


def test_a_segment_forgets_neither_a_region_to_ignore_nor_a_point_within_it(tmp_path):
    tray = [(4, 4), (44, 4), (44, 60), (4, 60)]
    leaf = [(50, 4), (90, 4), (90, 60), (50, 60)]
    marks = shape("__ignore__", [(10, 10), (30, 30)], "rectangle"), shape("aphid", [(70, 30)], "point")
    put(tmp_path / "set" / "labels.txt", "__ignore__\n_background_\ntray\nleaf\naphid")
    one_photo(tmp_path / "set", shape("tray", tray), shape("leaf", leaf), *marks)
    assert import_bank(tmp_path / "set", tmp_path / "bank", workers=1).names == ("leaf",)
    assert Bank(tmp_path / "bank").segment(0).checked == (0, 1)

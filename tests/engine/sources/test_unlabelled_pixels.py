"""No object stays in a picture without its label, and no new image gets another's."""

from collections import Counter
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from segmill.api import Bank, BankSettings, SegmillError, import_bank
from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.clearing import cleared
from segmill.engine.backgrounds.hosts import Hosts
from segmill.engine.categories import Category
from segmill.engine.compositor.knowledge import of_host
from segmill.engine.layout.choice.filters import allowed_rows
from segmill.engine.sources.dataset import open_dataset
from segmill.exporters.exporting.format import Scene
from segmill.exporters.exporting.real import Relabeller
from segmill.exporters.exporting.upright import Frame
from segmill.exporters.extending.formats import extension_for
from segmill.exporters.extending.lists import extended_lists
from segmill.exporters.extending.target import target_of
from segmill.pipelines.augment.leaks import check_backgrounds
from segmill.pipelines.augment.recipes import recipes_for
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import put
from tests.engine.sources.test_conventions import coco
from tests.engine.sources.test_held_out import photo, usable
from tests.support import block, save_image

BOX = 8, 8, 32, 24


def masks(root, classes, **by_name):
    put(root / "classes.txt", classes)
    for name, ids in by_name.items():
        photo(root / "images" / f"{name[0]}.png")
        save_image(root / "masks" / f"{name}.png", ids)
    return root


def test_a_photo_with_a_region_of_void_is_no_host_but_one_with_a_band_is(tmp_path):
    ant = made.mask(BOX).astype(np.uint8)
    band = cv2.dilate(ant, np.ones((11, 11))) - ant
    masks(tmp_path, "background\nant\nbee", a=ant + 255 * band, b=ant + 255 * made.mask((60, 30, 20, 20)))
    hosts = Hosts(tmp_path, None, False, 0, Canvas(made.WIDTH, made.HEIGHT, 90))
    assert list(hosts.files) == ["images/a.png"]
    assert "region to ignore" in hosts.skipped["images/b.png"]


@pytest.mark.parametrize("second", ["b_2", "b_mask (1)"])
def test_a_photo_with_a_second_mask_is_skipped(tmp_path, second):
    ant = 255 * made.mask(BOX)
    assert usable(masks(tmp_path, "ant", a=ant, b=ant, **{second: ant})) == ["images/a.png"]


def test_clearing_takes_all_of_a_mask_whose_box_is_stale(tmp_path):
    path = coco(tmp_path, [{"bbox": (8, 8, 20, 24), "segmentation": [np.ravel(made.outline(BOX)).tolist()]}])
    save_image(tmp_path / "a.png", np.dstack([255 * made.mask(BOX)] * 3))
    dataset = open_dataset(path)
    assert not cleared(dataset, dataset.photos[0]).any()


def test_augment_refuses_boxes_that_are_not_in_pixels(tmp_path):
    path = coco(tmp_path / "in", [{"bbox": (0.1, 0.1, 0.3, 0.4)}])
    with pytest.raises(SegmillError, match="shares of their photos"):
        extension_for(path, target_of(path, open_dataset(path), tmp_path / "out"))


def test_a_list_gains_no_line_with_another_photos_boxes(tmp_path):
    source = coco(tmp_path / "in", [{"bbox": BOX}]).parent
    put(source / "train.txt", "a.png 8,8,40,32,0\n")
    put(source / "2007_train.txt", "a.png\n")
    target = target_of(source, open_dataset(source), tmp_path / "out")
    assert extended_lists(target, ".jpg", lambda _: ["new"]) == {"2007_train.txt": [b"a.png\nnew.jpg\n"]}


def test_augment_refuses_backgrounds_whose_labels_show_a_class(tmp_path):
    dataset = open_dataset(coco(tmp_path / "in", [{"bbox": BOX}]))
    ant = 255 * made.mask(BOX)
    check_backgrounds(dataset, masks(tmp_path / "tables", "table", b=ant))
    with pytest.raises(SegmillError, match="shows 'Zebra'"):
        check_backgrounds(dataset, masks(tmp_path / "more", "Zebra", b=ant))


def test_augment_borrows_no_segment_that_shows_another_object(tmp_path):
    outlines = [[4, 4, 90, 4, 90, 60, 4, 60], [20, 20, 40, 20, 40, 40, 20, 40]]
    path = coco(tmp_path / "in", [{"category_id": n, "segmentation": [one]} for n, one in enumerate(outlines, 1)])
    bank = tmp_path / "bank"
    import_bank(path, bank, workers=1)
    (recipe,) = recipes_for(path, open_dataset(path), tmp_path, 1, None, [bank], None, False, {}).values()
    assert allowed_rows(Bank(bank), recipe.banks[0], [], "all", None).tolist() == [False, True]


@pytest.mark.parametrize(("image_id", "place", "kept"), [("0097", 0, "b"), ("b.png", 2, "a"), (None, 2, "a")])
def test_a_photo_whose_annotation_may_have_strayed_is_skipped(tmp_path, image_id, place, kept):
    content = made.coco_content("ab")
    content["annotations"][place]["image_id"] = image_id
    for stem in "ab":
        photo(tmp_path / f"{stem}.png")
    assert usable(put(tmp_path / "all.json", content)) == [f"{kept}.png"]


def test_a_photo_is_checked_only_for_its_own_files_categories(tmp_path):
    source = tmp_path / "in"
    for stem, listed in ("a", 3), ("b", 1):
        content = made.coco_content(stem)
        put(source / f"{stem}.json", content | {"categories": content["categories"][:listed]})
        photo(source / f"{stem}.png")
    import_bank(source, tmp_path / "bank", workers=1)
    assert [Bank(tmp_path / "bank").segment(row).checked for row in range(3)] == [None, None, (0,)]

    hosts = Hosts(source, None, True, 0, Canvas(made.WIDTH, made.HEIGHT, 90))
    views = [hosts.view((number, made.WIDTH, made.HEIGHT, 0, 0)) for number in range(2)]
    assert [of_host(view, frozenset({1, 2, 3}), True).checked for view in views] == [{1, 2, 3}, {1}]

    dataset = open_dataset(source)
    into = {category.id: category for category in dataset.categories}
    relabeller = Relabeller(dict(enumerate(made.NAMES, 1)), into, True, "boxes", None)
    sample = relabeller.sample(dataset.photos[1], Frame(made.WIDTH, made.HEIGHT, False), Counter())
    assert not sample.exhaustive and not sample.neg_category_ids

    with pytest.raises(SegmillError, match=r"b\.json doesn't list 'ant'"):
        extension_for(source, target_of(source, dataset, tmp_path / "out"))


def test_new_annotations_write_category_ids_as_their_file_does(tmp_path):
    photo(tmp_path / "in" / "b.png")
    path = put(tmp_path / "in" / "b.json", made.coco_content("b") | {"categories": [{"id": "1", "name": "zebra"}]})
    dataset = open_dataset(path)
    relabeller = Relabeller({1: "zebra"}, {1: dataset.categories[0]}, True, "boxes", None)
    sample = relabeller.sample(dataset.photos[0], Frame(made.WIDTH, made.HEIGHT, False), Counter())
    spool = Mock()
    extension_for(path, target_of(path, dataset, tmp_path / "out")).write(Scene(0, "new", sample), None, spool)
    _, (annotation,) = spool.extend.call_args.args
    assert annotation["category_id"] == "1"


def test_a_class_region_with_no_objects_number_is_cleared_too(tmp_path):
    ant = made.mask(BOX).astype(np.uint8)
    put(tmp_path / "classes.txt", "background\nant\ngrass")
    save_image(tmp_path / "images" / "a.png", np.pad(np.full((20, 20, 3), 255, np.uint8), ((40, 4), (70, 6), (0, 0))))
    save_image(tmp_path / "SegmentationObject" / "a.png", ant)
    save_image(
        tmp_path / "SegmentationClass" / "a.png", np.pad(np.full((20, 20), 2, np.uint8), ((40, 4), (70, 6))) + ant
    )
    dataset = open_dataset(tmp_path)
    assert not cleared(dataset, dataset.photos[0]).any()


def test_augment_borrows_no_cutout_whose_text_names_another_class(tmp_path):
    for number in (1, 2):
        save_image(tmp_path / "in" / "ant" / f"ant_{number}" / "a.png", block(20 + number, 20))
    texts = {"ant_ant_1": {"short_phrase": "ant with a bee"}, "ant_ant_2": {"short_phrase": "red ant"}}
    put(tmp_path / "in" / "metadata.json", texts)
    import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    classes = [Category(1, "ant"), Category(2, "bee")]
    allowed = allowed_rows(Bank(tmp_path / "bank"), BankSettings(enclosing=False), classes, "all", None)
    assert allowed.tolist() == [False, True]

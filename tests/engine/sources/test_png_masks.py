"""PNG masks of objects and of classes."""

import cv2
import numpy as np
import pytest
from PIL import Image

from segmill.api import SegmillError
from segmill.engine.sources.dataset import open_dataset
from segmill.engine.sources.id_masks import SMOOTHED, regions
from segmill.engine.sources.masks import read_segmentation
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import HEIGHT, NAMES, PHOTOS, WIDTH, assert_is_the_set, faults, put
from tests.support import save_image


def one_photo(folder, ids, classes="ant"):
    save_image(folder / "images" / "a.png", made.pixels("a"))
    (folder / "masks").mkdir(exist_ok=True)
    Image.fromarray(ids).save(folder / "masks" / "a.png")
    put(folder / "classes.txt", classes)
    return folder


def areas(folder):
    entry = open_dataset(folder).photos[0]
    return [made.drawn(item, entry).sum() for item in entry.objects]


@pytest.mark.parametrize("seed", range(4))
def test_regions_are_the_values_masks(seed):
    ids = np.random.default_rng(seed).choice([0, 1, 7, 70_000], (5, 9))
    found = regions(ids)
    assert [region.value for region in found] == [1, 7, 70_000]
    for region in found:
        np.testing.assert_array_equal(read_segmentation(region.segmentation, 9, 5), ids == region.value)


@pytest.mark.parametrize("objects", [False, True])
def test_labelmes_folders(tmp_path, objects):
    for stem, (split, _) in PHOTOS.items():
        save_image(tmp_path / split / "JPEGImages" / f"{stem}.jpg", made.pixels(stem))
        classes = made.painted(stem, lambda _, label: label + 1)
        classes[0] = 255
        made.save_palette(tmp_path / split / "SegmentationClass" / f"{stem}.png", classes)
        if objects:
            made.save_palette(
                tmp_path / split / "SegmentationObject" / f"{stem}.png", made.painted(stem, lambda n, _: n)
            )
    put(tmp_path / "class_names.txt", "\n".join(["_background_", *NAMES]))
    assert any("connected piece" in note for note in assert_is_the_set(tmp_path).notes) != objects


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ((1, 2, 1), np.uint8, [300, 100]),  # an object in two pieces, one of which touches another
        ((300, 40_000, 300), np.uint16, [300, 100]),
        ((85, 255, 170), np.uint8, [100, 200, 100]),
        ((255, 255, 255), np.uint8, [200, 200]),
        ((1, 255, 1), np.uint8, [100, 200]),
        ((1, 1, 1), bool, [200, 200]),
    ],
)
def test_with_one_class_values_are_objects_unless_there_is_only_one(tmp_path, values, kind, expected):
    ids = np.zeros((HEIGHT, WIDTH), kind)
    ids[:10, :10], ids[:10, 10:20], ids[30:40, 30:50] = values
    assert areas(one_photo(tmp_path, ids)) == expected


def test_what_the_values_mean_is_not_guessed(tmp_path):
    ids = made.painted("a", lambda place, _: 2 * place).astype(np.uint8)
    with pytest.raises(SegmillError, match="whether its first class is the value 0 or 1"):
        open_dataset(one_photo(tmp_path, ids, "ant\nbee"))
    one_photo(tmp_path, ids, "background\nant\nbee")
    assert faults(tmp_path) == [("masks/a.png", "the mask has a value or colour that classes.txt lacks")]
    (tmp_path / "classes.txt").unlink()
    with pytest.raises(SegmillError, match="nothing names their classes"):
        open_dataset(tmp_path)


def test_a_smoothed_mask_is_not_taken_for_many_objects(tmp_path):
    ids = cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (40, 30), 20, 255, -1, cv2.LINE_AA)
    assert faults(one_photo(tmp_path, ids)) == [
        ("masks/a.png", "the mask was smoothed or compressed, so its values are no ids")
    ]


@pytest.mark.parametrize(
    ("background", "values", "classes"),
    [
        (255, (0, 0), "ant"),
        (2, (1, 3), "ant"),  # a trimap
        (255, (0, 1), "background\nant\nbee"),
        (2, (0, 1), "background\nant\nbee"),
        (2, (0, 1), "ant\nbee\nbackground"),
    ],
)
def test_a_background_that_is_not_zero_is_refused(tmp_path, background, values, classes):
    ids = np.array([background, *values], np.uint8)[made.painted("a", lambda place, _: place)]
    with pytest.raises(SegmillError, match="with 0 for the background"):
        open_dataset(one_photo(tmp_path, ids, classes))


@pytest.mark.parametrize(
    ("background", "value", "classes"),
    [
        (255, 1, "ant"),
        (255, 2, "background\nant\nbee"),
        (1, 2, "unlabeled\nbackground\nant"),
    ],
)
def test_void_and_a_class_called_background_may_lie_round_the_objects(tmp_path, background, value, classes):
    ids = np.where(made.mask((8, 8, 16, 16)), value, background).astype(np.uint8)
    assert areas(one_photo(tmp_path, ids, classes)) == [192]


def test_classes_may_fill_the_picture(tmp_path):
    ids = np.ones((HEIGHT, WIDTH), np.uint8)
    ids[16:] = 2
    assert areas(one_photo(tmp_path, ids, "background\nsky\nsea")) == [16 * WIDTH, 48 * WIDTH]


@pytest.mark.parametrize("classes", ["background\nant\nbee\ncow", "ant"])
@pytest.mark.parametrize("method", [cv2.INTER_LINEAR, cv2.INTER_AREA, cv2.INTER_NEAREST])
def test_rims_of_other_values_are_no_objects(tmp_path, classes, method):
    ids = cv2.circle(np.zeros((50, 70), np.uint8), (30, 25), 18, 3, -1)
    one_photo(tmp_path, cv2.resize(ids, (WIDTH, HEIGHT), interpolation=method), classes)
    assert faults(tmp_path) == [("masks/a.png", SMOOTHED)] * (method != cv2.INTER_NEAREST)


def test_an_optimisers_palette_is_not_read_by_index(tmp_path):
    ids = made.painted("a", lambda place, _: place).astype(np.uint8)
    one_photo(tmp_path, ids, "background\nant\nbee")

    def save(stem, palette):
        image = Image.fromarray(ids)
        image.putpalette(palette)
        image.save(tmp_path / "masks" / f"{stem}.png")
        save_image(tmp_path / "images" / f"{stem}.png", made.pixels(stem))

    save("a", [0, 0, 0, 2, 2, 2, 1, 1, 1])
    assert "palette" in faults(tmp_path)[0].reason
    save("a", [0, 0, 0, 128, 128, 128, 255, 255, 255])
    assert not faults(tmp_path)
    save("b", [0, 0, 0, 255, 255, 255, 128, 128, 128])
    with pytest.raises(SegmillError, match="different places in their palettes"):
        open_dataset(tmp_path)


def test_a_mask_that_is_black_on_transparent_is_not_taken_for_empty(tmp_path):
    rgba = made.mask((8, 8, 16, 16))[..., None] * np.array([0, 0, 0, 255], np.uint8)
    assert "black and transparent" in faults(one_photo(tmp_path, rgba))[0].reason


def test_one_mask_in_another_colour_joins_no_objects(tmp_path):
    both = made.mask((4, 4, 10, 10)) | made.mask((40, 20, 20, 10))
    one_photo(tmp_path, both * np.uint8(255))
    save_image(tmp_path / "images" / "b.png", made.pixels("b"))
    save_image(tmp_path / "masks" / "b.png", both[..., None] * np.uint8([255, 0, 0]))
    assert sorted(areas(tmp_path)) == [75, 150]


def test_numbers_that_count_past_255_have_no_void(tmp_path):
    ids = np.zeros((HEIGHT, WIDTH), np.uint16)
    ids[:60, :60] = np.arange(1, 401).reshape(20, 20).repeat(3, 0).repeat(3, 1)
    assert len(areas(one_photo(tmp_path, ids))) == 400


def test_values_that_each_cover_several_objects_are_not_taken_for_objects(tmp_path):
    ids = np.zeros((HEIGHT, WIDTH), np.uint8)
    for value in range(1, 5):
        ids[5:12, 10 * value : 10 * value + 6] = ids[25:33, 10 * value : 10 * value + 6] = value
    with pytest.raises(SegmillError, match="several separate pieces"):
        open_dataset(one_photo(tmp_path, ids))
    ids[25:, 25:] = 0
    assert areas(one_photo(tmp_path, ids)) == [90, 82, 42, 42]


def test_a_class_file_may_number_its_lines_but_not_run_them_together(tmp_path):
    ids = made.painted("a", lambda _, label: label + 1).astype(np.uint8)
    lines = ["0 background", *(f"{number} {name}" for number, name in enumerate(NAMES, 1))]
    assert [one.name for one in open_dataset(one_photo(tmp_path, ids, "\n".join(lines))).categories] == list(NAMES)
    for text in ("ant,bee,cow", "background\nant,2\nbee,1"):
        with pytest.raises(SegmillError, match="one name on each line"):
            open_dataset(one_photo(tmp_path, ids, text))


def test_a_trimaps_rim_is_no_second_object(tmp_path):
    ids = np.zeros((HEIGHT, WIDTH), np.uint8)
    ids[5:35, 5:45] = 128
    ids[10:30, 10:40] = 255
    one_photo(tmp_path, ids)
    save_image(tmp_path / "images" / "b.png", made.pixels("b"))
    save_image(tmp_path / "masks" / "b.png", ids)
    with pytest.raises(SegmillError, match="trimap"):
        open_dataset(tmp_path)


def test_only_the_masks_may_lie_in_the_splits_folders(tmp_path):
    for stem, (split, _) in PHOTOS.items():
        save_image(tmp_path / f"images/{stem}.png", made.pixels(stem))
        save_image(tmp_path / f"masks/{split}/{stem}.png", made.painted(stem, lambda _, label: label + 1))
    put(tmp_path / "classes.txt", "\n".join(["background", *NAMES]))
    assert_is_the_set(tmp_path)


def test_objects_that_are_numbered_within_each_class_are_not_joined(tmp_path):
    save_image(tmp_path / "JPEGImages/a.png", made.pixels("a"))
    save_image(tmp_path / "SegmentationClass/a.png", made.painted("a", lambda _, label: label + 1))
    save_image(tmp_path / "SegmentationObject/a.png", made.painted("a", lambda *_: 1))
    put(tmp_path / "classes.txt", "\n".join(["background", *NAMES]))
    (fault,) = faults(tmp_path)
    assert "several classes" in fault.reason


def test_a_stray_value_does_not_make_a_binary_mask_number_its_objects(tmp_path):
    ids = made.painted("a", lambda *_: 255).astype(np.uint8)
    ids[8, 10] = 254
    one_photo(tmp_path, ids)
    objects = open_dataset(tmp_path).photos[0].objects
    assert sorted(item.box for item in objects) == [box for _, box in PHOTOS["a"][1]]


def test_a_mask_of_three_16_bit_channels_is_not_taken_for_empty(tmp_path):
    ids = made.painted("a", lambda place, _: place).astype(np.uint16)
    one_photo(tmp_path, ids)
    cv2.imwrite(str(tmp_path / "masks/a.png"), np.dstack([ids] * 3))
    (fault,) = faults(tmp_path)
    assert "16 bits" in fault.reason

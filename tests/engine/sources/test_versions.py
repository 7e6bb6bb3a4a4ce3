"""A picture that is in a dataset twice: mirrored, retouched, renamed, or labelled in two ways."""

import cv2
import numpy as np
import pytest

from segmill.api import SegmillError
from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import put
from tests.support import save_image

SIZE = 192, 128


def picture(seed):
    return cv2.resize(np.random.default_rng(seed).integers(20, 220, (8, 12, 3), np.uint8), SIZE)


def boxes(seed):
    """Two, as a class, a centre and a size in shares."""
    rng = np.random.default_rng(seed)
    return [(number, *rng.uniform(0.2, 0.4, 2), *rng.uniform(0.1, 0.3, 2)) for number in (0, 1)]


def add(root, name, pixels, rows):
    save_image(root / f"images/{name}.png", pixels)
    put(root / f"labels/{name}.txt", "".join(" ".join(f"{value:g}" for value in row) + "\n" for row in rows))
    put(root / "classes.txt", "ant\nbee")


def skipped(root):
    return sorted(entry.file[7:-4] for entry in open_dataset(root).photos if entry.fault)


@pytest.mark.parametrize(("frames", "found"), [(1, 1), (5, 0)])
def test_a_grey_copy_with_new_boxes_is_known_unless_the_camera_is_fixed(tmp_path, frames, found):
    add(tmp_path, "val/a", picture(0), boxes(0))
    add(tmp_path, "train/other", picture(1), boxes(1))
    for frame in range(frames):
        rows = [(n, x + 0.01 + 0.002 * frame, y, w, h) for n, x, y, w, h in boxes(0)]
        add(tmp_path, f"train/grey{frame}", 0.9 * cv2.cvtColor(picture(0), cv2.COLOR_RGB2GRAY), rows)
    faults = [fault.reason for fault in made.faults(tmp_path)]
    assert faults.count("a copy of a validation or test photo") == found


def test_a_grey_copy_of_a_test_photo_with_no_labels_is_known(tmp_path):
    add(tmp_path, "test/a", picture(0), [])
    add(tmp_path, "train/other", picture(1), boxes(1))
    add(tmp_path, "train/grey", cv2.cvtColor(picture(0), cv2.COLOR_RGB2GRAY), boxes(0))
    assert skipped(tmp_path) == ["train/grey"]


@pytest.mark.parametrize(("seed", "found"), [(0, 1), (1, 0)])
def test_roboflows_turned_version_is_told_from_a_namesake(tmp_path, seed, found):
    turned = cv2.warpAffine(picture(seed), cv2.getRotationMatrix2D((96, 64), 15, 1), SIZE)
    add(tmp_path, f"val/7_jpg.rf.{'a' * 32}", picture(0), boxes(0))
    add(tmp_path, f"train/7_jpg.rf.{'b' * 32}", turned, boxes(1))
    add(tmp_path, "train/other", picture(2), boxes(2))
    assert len(skipped(tmp_path)) == found


@pytest.mark.parametrize("seed", range(16))
def test_a_held_out_photo_is_known_in_any_pose_and_light(tmp_path, seed):
    pixels, rows = picture(seed), boxes(seed)
    add(tmp_path, "val/a", pixels, rows)
    add(tmp_path, "train/same_boxes", picture(seed + 100), rows)
    add(tmp_path, "train/other", picture(seed + 200), boxes(seed + 200))
    if seed & 1:
        pixels, rows = pixels[:, ::-1], [(n, 1 - x, y, w, h) for n, x, y, w, h in rows]
    for _ in range(seed // 2 % 4):
        pixels, rows = np.rot90(pixels), [(n, y, 1 - x, h, w) for n, x, y, w, h in rows]
    add(tmp_path, "train/version", 0.8 * pixels + 30, rows)
    assert skipped(tmp_path) == ["train/version"]


@pytest.mark.parametrize(
    ("held_out", "name", "copy"),
    [
        ("IMG_0012", "IMG_0012_crop", True),
        ("IMG_0012_flip", "IMG_0012", True),
        ("IMG_0012", f"IMG_0012_jpg.rf.{'b' * 32}", True),
        (f"frame_0012_jpg.rf.{'a' * 32}", f"frame_0012_jpg.rf.{'b' * 32}", False),
        ("IMG_0012", "aug_IMG_0012", True),
        ("IMG_0012_aug1", "IMG_0012_aug2", True),
        ("cam1_0012", "cam1_0013", False),
        ("IMG_0012", "IMG_00123", False),
        ("IMG_0012", "IMG_0012", False),
        ("cat", "cat_2", False),
    ],
)
def test_a_photo_that_is_named_after_a_held_out_one_is_held_out(tmp_path, held_out, name, copy):
    for seed, own in enumerate((f"val/{held_out}", f"train/{name}", "train/other")):
        add(tmp_path, own, picture(seed), boxes(seed))
    assert skipped(tmp_path) == [f"train/{name}"] * copy


def test_a_copy_is_known_though_it_was_shrunk_with_no_smoothing(tmp_path):
    noisy = cv2.resize(picture(0), (960, 640)) + np.random.default_rng(0).integers(-20, 20, (640, 960, 1))
    add(tmp_path, "val/a", noisy, boxes(0))
    add(tmp_path, "train/a", noisy[::10, ::10], boxes(0))
    add(tmp_path, "train/b", picture(2), boxes(2))
    assert skipped(tmp_path) == ["train/a"]


def test_a_mirrored_copy_whose_labels_were_not_mirrored_is_skipped(tmp_path):
    for seed in (0, 1):
        add(tmp_path, f"p{seed}", picture(seed), boxes(seed))
    add(tmp_path, "wrong", picture(0)[:, ::-1], boxes(0))
    add(tmp_path, "right", picture(1)[:, ::-1], [(n, 1 - x, y, w, h) for n, x, y, w, h in boxes(1)])
    assert skipped(tmp_path) == ["p0", "wrong"]


def test_copies_with_other_classes_are_skipped_and_many_refuse_the_set(tmp_path):
    def copy(seed):
        add(tmp_path, f"q{seed}", picture(seed), [(1 - n, *box) for n, *box in boxes(seed)])

    for seed in range(4):
        add(tmp_path, f"p{seed}", picture(seed), boxes(seed))
    copy(0)
    assert skipped(tmp_path) == ["p0", "q0"]
    copy(1), copy(2)
    with pytest.raises(SegmillError, match="number their classes apart"):
        open_dataset(tmp_path)


def test_a_fixed_camera_may_see_one_place_in_two_states(tmp_path):
    for number in (0, 1):
        pixels = picture(0)
        pixels[56:72, 88:104] = 128 + 60 * number
        add(tmp_path, f"p{number}", pixels, [(number, 0.5, 0.5, 0.1, 0.14)])
    assert skipped(tmp_path) == []


@pytest.mark.parametrize(
    ("names", "refused"), [("ant bee", False), ("insect bee", False), ("ant ant", False), ("bee ant", True)]
)
def test_labels_in_a_second_format_must_not_have_the_classes_in_another_order(tmp_path, names, refused):
    for seed in range(3):
        add(tmp_path, f"p{seed}", picture(seed), boxes(seed))
        corners = [np.array([[x - w / 2, y - h / 2], [x + w / 2, y + h / 2]]) * SIZE for _, x, y, w, h in boxes(seed)]
        shapes = [made.shape(name, own.tolist(), "rectangle") for name, own in zip(names.split(), corners, strict=True)]
        content = made.labelme_content(f"p{seed}.png", shapes, imageWidth=SIZE[0], imageHeight=SIZE[1])
        put(tmp_path / f"images/p{seed}.json", content)
    if names == "ant ant":  # the conversion told a class apart
        put(tmp_path / "classes.txt", "ant\nqueen")
    if refused:
        with pytest.raises(SegmillError, match="in another order"):
            open_dataset(tmp_path)
        return
    put(tmp_path / "labels/p0.txt", "")
    assert skipped(tmp_path) == ["p0"]


def test_a_file_that_is_named_after_a_photo_may_have_its_labels_or_its_objects(tmp_path):
    for seed in range(3):
        add(tmp_path, f"p{seed}", picture(seed), boxes(seed))
    put(tmp_path / "data.yaml", "{train: images, names: [ant, bee]}")
    save_image(tmp_path / "images/p1_flip.png", picture(1)[:, ::-1])
    assert skipped(tmp_path) == ["p1_flip"]
    put(tmp_path / "labels/p0 (1).txt", "0 .5 .5 .2 .2")
    assert skipped(tmp_path) == ["", "p0", "p1_flip"]


def test_a_fixed_cameras_frames_may_have_the_same_names_in_each_split(tmp_path):
    for place, name in enumerate(("train/0", "train/1", "val/0")):
        pixels = picture(0)
        pixels[56:68, 40 * place + 20 :][:, :12] = 255
        add(tmp_path, name, pixels, [(0, (40 * place + 26) / 192, 62 / 128, 12 / 192, 12 / 128)])
    assert skipped(tmp_path) == []

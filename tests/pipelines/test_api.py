"""`segmill.api`, as a script uses it."""

import itertools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import simplejpeg

from segmill import api
from segmill.api import LayoutSettings, Paste, Recipe, Scenes, SegmillError, compose, read_dataset
from tests.command import run_cli
from tests.support import files_in, mask_of

ONE = {"workers": 1, "device": "cpu"}


def test_every_name_is_there():
    assert all(callable(getattr(api, name)) for name in api.__all__)
    assert sorted(name for names in api._HOMES.values() for name in names) == sorted(api.__all__)
    with pytest.raises(AttributeError):
        api.nothing  # noqa: B018


def test_a_typed_recipe_gives_what_its_keywords_do(demo_bank, tmp_path):
    recipe = Recipe(size=(96, 64), seed=np.int64(4), layout=LayoutSettings(objects=(2, 3), rotate=0.5))
    compose(demo_bank, tmp_path / "typed", 5, recipe, **ONE)
    compose(
        demo_bank, tmp_path / "plain", 5, size="96x64", seed=4, objects="2-3", settings={"layout.rotate": 0.5}, **ONE
    )
    assert files_in(tmp_path / "typed") == files_in(tmp_path / "plain")
    assert Scenes(demo_bank, recipe=recipe, size=40)[0].image.shape == (40, 40, 3)
    with pytest.raises(SegmillError, match=r"layout\.rotate"):
        Scenes(demo_bank, recipe=Recipe(layout=LayoutSettings(rotate=2)))
    with pytest.raises(TypeError, match="'sise'"):
        compose(demo_bank, tmp_path / "other", 5, sise=64)


def test_errors_name_arguments_in_python_and_flags_on_the_command_line(demo_bank, tmp_path):
    with pytest.raises(SegmillError, match="with `count`"):
        compose(demo_bank, tmp_path)
    assert "with --count." in run_cli("compose", demo_bank, tmp_path).stderr


@pytest.mark.parametrize("hosted", [False, True])
def test_a_scene_is_the_datasets_sample(demo_bank, data, tmp_path, hosted):
    options = {"size": (160, 120), "seed": 3, "hosts": data / "coco" / "instances.json" if hosted else None}
    compose(demo_bank, tmp_path, 7, **options, **ONE)
    scenes = Scenes(demo_bank, 7, **options)
    for index, (stored, walked) in enumerate(zip(read_dataset(tmp_path), scenes, strict=True)):
        sample = stored.labels()
        scene = scenes[index]
        assert scene.sample == walked.sample == sample
        np.testing.assert_array_equal(scene.image, walked.image)
        assert cv2.PSNR(scene.image, simplejpeg.decode_jpeg(stored.jpeg)) > 25
        np.testing.assert_array_equal(scene.masks, [mask_of(item) for item in sample.objects])
        assert scene.boxes.tolist() == [[x, y, x + w, y + h] for x, y, w, h in (item.bbox for item in sample.objects)]
        assert scene.labels == [item.category for item in sample.objects]
        assert scene.pasted.tolist() == [item.origin == "pasted" for item in sample.objects]
        said = [(one.text, [sample.objects[row].id for row in one.targets]) for one in scene.expressions]
        assert said == [(one.text, one.targets) for one in sample.expressions]


def test_scenes_index_like_a_list_and_pickle(demo_bank):
    scenes = Scenes(demo_bank, 4, size=48)
    assert len(scenes) == 4 and scenes[-1].sample == scenes[np.int32(3)].sample
    with pytest.raises(IndexError):
        scenes[4]
    assert pickle.loads(pickle.dumps(scenes))[2].sample == scenes[2].sample
    endless = Scenes(demo_bank, size=48)
    assert next(itertools.islice(endless, 70, None)).sample == endless[70].sample
    with pytest.raises(TypeError, match="give a count"):
        len(endless)


def test_scenes_and_paste_import_no_torch(demo_bank):
    script = """if True:
        import sys
        from segmill.api import Paste, Scenes
        Paste(sys.argv[1])(Scenes(sys.argv[1], size=64)[0].image, index=0)
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, demo_bank], check=True)


def own_objects(rng, height, width):
    """A photo with tiny, thin, large and overlapping objects."""
    masks = np.zeros((6, height, width), np.uint8)
    for mask, side in zip(masks[:4], (1, 5, 20, height // 3), strict=True):
        cv2.circle(mask, rng.integers((width, height)).tolist(), side, 255, -1)
    cv2.line(masks[4], (0, int(rng.integers(height))), (width, int(rng.integers(height))), 1)
    return rng.integers(0, 256, (height, width, 3), np.uint8), masks  # the last mask is empty


def tight(mask):
    x, y, w, h = cv2.boundingRect(mask.astype(np.uint8))
    return [x, y, x + w, y + h]


@pytest.mark.parametrize("objects", ["1-3", "15"])
def test_paste_keeps_the_callers_objects_visible_and_exactly_labelled(demo_bank, objects):
    paste = Paste(demo_bank, objects=objects, settings={"layout.rotate": 0.5})
    rng = np.random.default_rng(0)
    for index in range(60):
        image, masks = own_objects(rng, *rng.integers(100, 260, 2).tolist())
        image.flags.writeable = masks.flags.writeable = False
        scene = paste(image, masks=masks, labels=list("abcdef"), index=index)
        covered = scene.masks[6:].any(0)
        assert scene.labels[:6] == list("abcdef") and set(scene.labels[6:]) <= {one.name for one in paste.categories}
        assert scene.pasted.tolist() == [row >= 6 for row in range(len(scene.labels))] and scene.pasted.any()
        assert scene.masks[6:].sum(0).max() == 1
        np.testing.assert_array_equal(scene.masks[:6], (masks > 0) & ~covered)
        assert (2 * scene.masks[:6].sum((1, 2)) >= (masks > 0).sum((1, 2))).all()
        assert scene.boxes.tolist() == list(map(tight, scene.masks))
        changed = (scene.image != image).any(-1)
        assert changed[covered].mean() > 0.99 and changed[~covered].sum() < covered.sum() + 50


def test_nothing_is_pasted_over_a_box(demo_bank):
    paste = Paste(demo_bank, objects="3-8", settings={"layout.rotate": 0.5})
    rng = np.random.default_rng(1)
    for index in range(60):
        image, masks = own_objects(rng, 200, 300)
        boxes = np.array([tight(mask) for mask in masks[:4]]) + 0.25
        scene = paste(image, boxes=boxes, labels=[3, 1, 4, 1], index=index)
        assert scene.masks is None and scene.labels[:4] == [3, 1, 4, 1] and len(scene.boxes) == len(scene.labels) > 4
        np.testing.assert_array_equal(scene.boxes[:4], boxes)
        for left, top, right, bottom in boxes.astype(int):
            inside = np.s_[top : bottom + 1, left : right + 1]
            np.testing.assert_array_equal(scene.image[inside], image[inside])


def test_an_image_with_no_room_comes_back_as_it_was(demo_bank):
    image = np.full((64, 80, 3), 9, np.uint8)
    scene = Paste(demo_bank)(image, boxes=[[0, 0, 80, 64]], labels=["wall"], index=0)
    assert scene.labels == ["wall"] and (scene.image == image).all() and not np.shares_memory(scene.image, image)


def test_a_paste_depends_on_its_index_alone(demo_bank):
    paste = Paste(demo_bank, objects="1-3")
    image, masks = own_objects(np.random.default_rng(2), 90, 120)

    def call(index, paste=paste, masks=masks, image=image):
        return paste(image, masks=masks, labels=range(6), index=index).image.tobytes()

    expected = list(map(call, range(12)))
    assert len(set(expected)) == 12
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(call, range(12))) == expected
    assert call(5, pickle.loads(pickle.dumps(paste))) == expected[5]
    for same in (masks > 0, list(masks), masks.astype(np.int64) << 8, np.asfortranarray(masks > 0, np.float32)):
        assert call(7, masks=same, image=np.asfortranarray(image)) == expected[7]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": np.zeros((40, 50, 3))}, "uint8 RGB, not"),
        ({"image": np.zeros((3, 40, 50), np.uint8)}, r"\[H,W,3\]"),
        ({"image": np.zeros((4, 50, 3), np.uint8)}, "sides must be from 32"),
        ({"masks": np.zeros((40, 50))}, "one for each object"),
        ({"masks": np.full((1, 40, 50), 0.3)}, "threshold"),
        ({"masks": np.arange(2000).reshape(1, 40, 50) // 700}, "several values"),
        ({"boxes": [[10, 60, 20, 80]]}, "lies outside"),
        ({"masks": np.zeros((2, 40, 50))}, "2 objects, but 1 `labels`"),
        ({"boxes": [[30, 5, 10, 10]]}, "corners"),
        ({"boxes": [[0.1, 0.2, 0.5, 0.6]]}, "in pixels, not shares"),
        ({"boxes": [[1, 2, 5, 6]], "masks": np.zeros((1, 40, 50))}, "not both"),
        ({"boxes": [[1, 2, 5, 6]], "index": -1}, "`index` must be"),
    ],
)
def test_paste_refuses_what_it_would_have_to_guess(demo_bank, arguments, message):
    with pytest.raises(SegmillError, match=message):
        Paste(demo_bank)(**{"image": np.zeros((40, 50, 3), np.uint8), "labels": ["a"], "index": 0, **arguments})

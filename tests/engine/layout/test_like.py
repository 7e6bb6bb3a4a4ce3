"""`like`. The labels are drawn by a known rule, and the scenes must follow it."""

import re
from itertools import combinations

import numpy as np
import pytest

from segmill.api import Scenes, SegmillError, compose, preview
from tests.engine.layout.blocks import WHOLE, bank_of, boxes_of, lean, masks_of, scenes_of, write_labels

HORIZON = 60
UPRIGHT = {"layout.rotate": 0, "layout.stretch": 0}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return bank_of(tmp_path_factory.mktemp("like"), ["post", "kite"])


def street(path, photos):
    """Posts on the ground, 0.8 times as tall as their feet are below the horizon, and a small kite in the sky."""
    rng = np.random.default_rng(0)

    def post():
        foot = rng.uniform(95, 150)
        height = 0.8 * (foot - HORIZON)
        return "post", [rng.uniform(0, 210), foot - height, height / 3, height]

    def kite():
        return "kite", [rng.uniform(150, 220), rng.uniform(5, 20), 5, 15]

    return write_labels(path, [[post(), post(), kite()] for _ in range(photos)])


def test_each_class_has_its_own_sizes_and_places_and_nearer_objects_are_larger(bank, tmp_path):
    scenes = scenes_of(bank, 120, UPRIGHT | WHOLE, like=street(tmp_path / "a.json", 100))
    assert scenes[0].image.shape == (160, 240, 3) and {len(scene.labels) for scene in scenes} <= {1, 2, 3, 4}
    posts = boxes_of(scenes, "post")
    heights = posts[:, 3] - posts[:, 1]
    assert np.quantile(abs(heights - 0.8 * (posts[:, 3] - HORIZON)), 0.95) < 5
    assert np.median(heights) == pytest.approx(50, abs=5)
    kites = boxes_of(scenes, "kite")
    assert np.median(kites[:, 3] - kites[:, 1]) == pytest.approx(15, abs=1)
    assert np.quantile(kites[:, 3], 0.95) < 50 and np.quantile(kites[:, 0], 0.05) > 125


@pytest.mark.parametrize(("side", "pasted"), [(20, 40), (70, 300)])
def test_only_a_segment_with_some_detail_is_enlarged_past_the_limit(tmp_path, side, pasted):
    bank = bank_of(tmp_path, ["post"], (side, side))
    labels = write_labels(tmp_path / "a.json", [[("post", [100, 100, 300, 300])]] * 300, (500, 500))
    boxes = boxes_of(scenes_of(bank, 30, UPRIGHT, like=labels, objects=1), "post")
    assert np.median(boxes[:, 3] - boxes[:, 1]) == pytest.approx(pasted, rel=0.1)


def test_classes_that_differ_only_by_size_keep_theirs(tmp_path):
    sizes = {"small_egg": 30, "largeEgg": 40, "big_dog": 40}
    labels = write_labels(tmp_path / "a.json", [[(name, [100, 50, 10, size]) for name, size in sizes.items()]] * 3)
    scenes = scenes_of(bank_of(tmp_path, sizes), 40, UPRIGHT | WHOLE, like=labels, objects=2)
    errors = {name: abs(np.diff(boxes_of(scenes, name)[:, 1::2]) - size).max() for name, size in sizes.items()}
    assert errors["small_egg"] <= 1 and errors["largeEgg"] <= 1 and errors["big_dog"] > 10


@pytest.mark.parametrize(
    ("first", "second", "photos"), [("egg_S", "egg_L", 2), ("M6 nut", "M10 nut", 2), ("dime", "quarter", 6)]
)
def test_sizes_that_names_or_labels_keep_apart_stay_apart(tmp_path, first, second, photos):
    sizes = {first: 30, second: 40}
    objects = [(name, [100, 50, 10, size]) for name, size in sizes.items()]
    labels = write_labels(tmp_path / "a.json", [objects] * photos)
    scenes = scenes_of(bank_of(tmp_path, sizes), 20, UPRIGHT | WHOLE, like=labels, objects=2)
    assert all(abs(np.diff(boxes_of(scenes, name)[:, 1::2]) - size).max() <= 1 for name, size in sizes.items())


def test_upright_things_that_are_now_wide_and_now_tall_are_not_turned_any_way(bank, tmp_path):
    labels = write_labels(tmp_path / "a.json", [[("post", ((120, 80), (40, 55), angle))] for angle in (0, 90) * 10])
    scenes = scenes_of(bank, 40, WHOLE | {"layout.stretch": 0}, like=labels, objects=1)
    assert max(map(lean, masks_of(scenes, "post"))) < 31


def test_a_few_photos_are_widened_and_many_are_followed(bank, tmp_path):
    spreads = []
    for photos in (3, 300):
        labels = write_labels(tmp_path / f"{photos}.json", [[("post", [100, 50, 20, 60])]] * photos)
        boxes = boxes_of(scenes_of(bank, 100, UPRIGHT, like=labels, objects=1), "post")
        assert np.median(boxes[:, 3] - boxes[:, 1]) == pytest.approx(60, rel=0.15)
        spreads.append(np.array([np.std(boxes[:, 3] - boxes[:, 1]), np.std(boxes[:, 0])]))
    assert (spreads[0] > 2 * spreads[1]).all() and spreads[1].all()


def test_of_two_that_overlap_the_lower_is_in_front(bank, tmp_path):
    """A block that lies wholly in front keeps all of its box, so the one behind shows its top above its foot."""
    settings = UPRIGHT | {"selection.exclude": ["kite"]}
    planner = Scenes(bank, like=street(tmp_path / "a.json", 20), objects=12, settings=settings)._job.planner
    plan = planner.plan(np.arange(40))
    overlaps = 0
    for layers, count in zip(plan.layers, plan.counts, strict=True):
        for back, front in combinations(layers[:count], 2):
            across = min(back["right"], front["right"]) - max(back["left"], front["left"])
            down = min(back["bottom"], front["bottom"]) - max(back["top"], front["top"])
            if min(across, down) > 10:
                overlaps += 1
                assert front["bottom"] >= back["bottom"] - 2
    assert overlaps > 40


@pytest.mark.parametrize(
    ("real", "given", "limits"),
    [(2, {}, (4, 10)), (20, {}, (22, 31)), (90, {}, (70, 90)), (2, {"layout.max_angle": 50}, (40, 51))],
)
def test_tilt_is_learnt_from_masks_unless_it_is_given(bank, tmp_path, real, given, limits):
    photos = [[("post", ((120, 80), (20, 60), angle))] for angle in np.linspace(-real, real, 24).tolist()]
    settings = {"layout.stretch": 0, "selection.exclude": ["kite"]} | WHOLE | given
    scenes = scenes_of(bank, 40, settings, like=write_labels(tmp_path / "a.json", photos), objects=1)
    assert limits[0] < max(map(lean, masks_of(scenes, "post"))) <= limits[1]


def test_a_class_that_is_always_askew_is_not_turned_upright(bank, tmp_path):
    photos = [[("post", ((120, 80), (20, 60), angle))] for angle in (12, -14, 16, -18, 20) * 3]
    settings = {"layout.stretch": 0, "selection.exclude": ["kite"]} | WHOLE
    scenes = scenes_of(bank, 40, settings, like=write_labels(tmp_path / "a.json", photos), objects=1)
    assert max(map(lean, masks_of(scenes, "post"))) < 5


def test_narrow_boxes_mean_upright_objects(bank, tmp_path):
    labels = write_labels(tmp_path / "a.json", [[("post", [100, 50, 10, 60]), ("kite", [20, 50, 50, 50])]] * 8)
    scenes = scenes_of(bank, 60, {"layout.stretch": 0} | WHOLE, like=labels, objects=1)
    assert max(map(lean, masks_of(scenes, "post"))) < np.degrees(np.arctan(10 / 60))
    assert max(map(lean, masks_of(scenes, "kite"))) > 20


def test_only_people_and_animals_are_mirrored(tmp_path):
    names = ["pedestrian", "Dogs", "pedestrian crossing", "b"]
    labels = write_labels(tmp_path / "a.json", [[(name, [100, 50, 20, 60]) for name in names]] * 4)
    planner = Scenes(bank_of(tmp_path, names), like=labels)._job.planner
    plan = planner.plan(np.arange(40))
    mirrored = plan.segments[plan.used & (plan.layers["ux"] < 0)].tolist()
    assert {planner.catalogue.category(number).name for number in mirrored} == {"pedestrian", "Dogs"}


def test_a_scene_depends_on_its_index_alone_and_flags_win(bank, tmp_path):
    scenes = Scenes(bank, 20, like=street(tmp_path / "a.json", 5), size=96, objects=2, distractors=None)
    np.testing.assert_array_equal(list(scenes)[13].image, scenes[13].image)
    assert scenes[0].image.shape == (96, 96, 3) and max(len(scene.labels) for scene in scenes) == 2


def test_other_labels_are_another_job_and_the_preview_charts_both(bank, tmp_path):
    options = {"like": street(tmp_path / "a.json", 10), "workers": 1, "device": "cpu"}
    compose(bank, tmp_path / "out", 20, **options)
    preview(tmp_path / "out", tmp_path / "page.html", 1)
    chart = (tmp_path / "page.html").read_text().partition("Objects in an image")[2].partition("</figure>")[0]
    assert re.findall(r'"real">(\d+)%', chart) == ["0", "0", "0", "100", "0", "0", "0"]
    assert sum(map(int, re.findall(r'"made">(\d+)%', chart))) == 100
    street(tmp_path / "a.json", 11)
    with pytest.raises(SegmillError, match="other like"):
        compose(bank, tmp_path / "out", 20, **options)


def test_what_the_labels_lack_is_named(bank, tmp_path):
    labels = write_labels(tmp_path / "a.json", [[("post", [100, 50, 20, 60])]])
    assert any(note.endswith("as its objects are: kite.") for note in Scenes(bank, like=labels).notes)
    with pytest.raises(SegmillError, match="an object with a box"):
        Scenes(bank, like=write_labels(tmp_path / "b.json", [[("post", [5, 5, 1, 1])]]))

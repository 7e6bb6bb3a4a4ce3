import json
from collections import Counter

import numpy as np
import pytest

from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.layout import placement
from segmill.engine.rng import shuffled
from segmill.pipelines.compose import compose
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.importing import import_bank
from segmill.pipelines.recipes.recipe import make_recipe
from tests.support import block, samples_of, save_image


def planner_of(*banks, **settings):
    dotted = {name.replace("__", "."): value for name, value in settings.items()}
    return open_job(make_recipe(None, banks, {"size": 256, **dotted})).planner


def drawn(planner, count=1000):
    """The categories and keys of the segments in each of the first scenes."""
    plan = planner.plan(np.arange(count))
    catalogue = planner.catalogue
    rows = [row[:n] for row, n in zip(plan.segments.tolist(), plan.counts, strict=True)]
    return [[(catalogue.category(number).name, catalogue.segment(number).key) for number in row] for row in rows]


def shares(scenes, field=0):
    counts = Counter(item[field] for scene in scenes for item in scene)
    return {name: count / counts.total() for name, count in counts.items()}


def make_bank(folder, sides):
    """Squares, by category name and their sides."""
    for name, lengths in sides.items():
        for i, side in enumerate(lengths):
            save_image(folder / "cutouts" / name / f"{folder.name}{i}.png", block(side, side, (i, 9, 9)))
    import_bank(folder / "cutouts", folder / "bank", workers=1, min_area=1)
    return folder / "bank"


@pytest.mark.parametrize("size", [1, 2, 3, 16, 17, 1000])
def test_shuffled_is_a_permutation(size):
    assert sorted(shuffled(i, size, np.uint64(5)) for i in range(size)) == list(range(size))


def test_a_scene_does_not_depend_on_its_batch(demo_bank):
    planner = planner_of(demo_bank, layout__rotate=0.5)
    together = planner.plan(np.arange(40))
    alone = planner.plan(np.array([23]))
    for whole, part in zip(together, alone, strict=True):
        np.testing.assert_array_equal(whole[23], part[0])
    assert drawn(planner, 5) != drawn(planner_of(demo_bank, seed=1), 5)


def test_categories_are_balanced_whatever_their_sizes(tmp_path):
    found = shares(drawn(planner_of(make_bank(tmp_path, {"few": [90], "many": [90] * 30}))))
    assert found["few"] == pytest.approx(0.5, abs=0.02)


def test_tiny_segments_are_not_blown_up_and_the_loss_is_reported(tmp_path):
    planner = planner_of(make_bank(tmp_path, {"ant": [9], "mixed": [9, 100], "whale": [100]}))
    plan = planner.plan(np.arange(1000))
    own = np.array([planner.catalogue.segment(number).width ** 2 for number in plan.segments[plan.used].tolist()])
    assert (plan.areas[plan.used] / own).max() <= 4.001
    assert planner.rarer_categories() == {"ant": pytest.approx(3 * shares(drawn(planner))["ant"], abs=0.03)}


def test_failing_any_large_enough_the_largest_is_taken(tmp_path):
    planner = planner_of(
        make_bank(tmp_path, {"ant": [4], "bee": [5, 6]}), layout__size_shares=(0, 0, 1), layout__objects=2
    )
    assert shares(drawn(planner, 50), 1) == {f"bee/{tmp_path.name}1.png": 1}


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_probabilities_act_on_none_some_and_all(demo_bank, share):
    settings = {"layout__flip": share, "layout__rotate": share, "selection__single_category": share}
    planner = planner_of(demo_bank, layout__objects=8, selection__group=1, **settings)
    first = planner.plan(np.arange(2000)).layers[:, 0]
    single = sum(len({name for name, _ in scene}) == 1 for scene in drawn(planner, 2000))
    for count in ((first["ux"] < 0).sum(), (first["vx"] != 0).sum(), single):
        assert count == pytest.approx(2000 * share, abs=60 * (share == 0.3))


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_the_share_of_no_target_expressions(demo_bank, tmp_path, share):
    settings = {"expressions.no_target": share, "expressions.joined": 0, "expressions.per_type": 1}
    compose(demo_bank, tmp_path, 700, size=96, objects=6, settings=settings, workers=1, device="cpu")
    empty = [not expression.targets for sample in samples_of(tmp_path) for expression in sample.expressions]
    assert len(empty) > 1500 and np.mean(empty) == pytest.approx(share, abs=0.03 * (share == 0.3))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"layout.rotate": 1, "layout.max_angle": 180, "size": (301, 127)},
        {"layout.min_visible": 1, "layout.objects": "2-6"},
        {"layout.min_visible": 0.9, "layout.mean_visible": 0.97, "layout.objects": "3-9"},
        {"layout.objects": 100, "layout.size_shares": (0.9, 0.1, 0)},
        {"layout.kind": "random", "size": 700},
    ],
)
def test_the_promise_holds_on_the_real_masks(demo_bank, tmp_path, settings):
    compose(demo_bank, tmp_path, 60, settings={"size": 200, **settings}, workers=1, device="cpu")
    for sample in samples_of(tmp_path):
        visible = [item.visible_fraction for item in sample.objects]
        assert min(visible) >= settings.get("layout.min_visible", 0.5)
        assert np.mean(visible) >= settings.get("layout.mean_visible", 0.8) - 1e-9


def test_scenes_that_the_estimate_gets_wrong_are_planned_again(demo_bank, tmp_path, monkeypatch):
    def careless(**arguments):
        return placement.place(**arguments | {"promise": (0.38, 0.5)})

    monkeypatch.setattr("segmill.engine.layout.planner.place", careless)
    summary = compose(demo_bank, tmp_path, 96, size=128, workers=1, device="cpu")
    assert summary.tally["replanned"] > 10 and summary.tally["objects"] == 1200
    assert min(item.visible_fraction for sample in samples_of(tmp_path) for item in sample.objects) >= 0.5


@pytest.mark.parametrize("settings", [{"layout__objects": 200}, {"layout__min_visible": 1, "layout__objects": 60}])
def test_an_impossible_layout_is_refused_before_any_work(demo_bank, settings):
    with pytest.raises(SegmillError, match="layout is impossible"):
        planner_of(demo_bank, **settings)


def test_use_once_goes_through_every_segment_before_any_repeats(demo_bank):
    scenes = drawn(planner_of(demo_bank, selection__use_once=True, layout__objects="3-5"), 48)
    for lap in (scenes[:24], scenes[24:]):
        assert len({key for scene in lap for _, key in scene}) == sum(map(len, lap)) == 96


def test_use_once_holds_for_layouts_of_any_length_and_boxes_that_hide_each_other(demo_bank, tmp_path):
    images = [{"id": n, "width": 256, "height": 256, "file_name": f"{n}.jpg"} for n in (1, 2, 5)]
    boxes = [n for n in (1, 2, 5) for _ in range(n)]
    annotations = [{"id": i, "image_id": n, "category_id": 1, "bbox": [9, 9, 50, 50]} for i, n in enumerate(boxes)]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "any"}]}
    (tmp_path / "a.json").write_text(json.dumps(content))
    settings = {"layout__kind": "boxes", "layout__boxes": tmp_path / "a.json", "layout__objects": "1-9"}
    scenes = drawn(planner_of(demo_bank, selection__use_once=True, **settings), 36)
    assert len({key for scene in scenes for _, key in scene}) == sum(map(len, scenes)) == 96


def test_single_category_scenes_vary_their_instances(demo_bank):
    scenes = drawn(planner_of(demo_bank, selection__single_category=1, layout__objects=5), 200)
    assert np.mean([len(set(scene)) == 5 for scene in scenes]) > 0.97


def test_lists_weights_and_exclusions(demo_bank, tmp_path):
    listed = tmp_path / "names.txt"
    listed.write_bytes(b"\xef\xbb\xbfMug\r\n\r\nkey \r\nstar\r\nMug\r\n")
    settings = {"selection__exclude": ["star"], "selection__weights": {"key": 3}}
    planner = planner_of(demo_bank, selection__categories=str(listed), **settings)
    assert [(category.id, category.name) for category in planner.catalogue.categories] == [(1, "mug"), (2, "key")]
    assert shares(drawn(planner)) == pytest.approx({"mug": 0.25, "key": 0.75}, abs=0.02)


def test_banks_merge_by_name_and_are_drawn_by_weight(tmp_path):
    real = make_bank(tmp_path / "real", {"teddy bear": [90], "sofa": [90]})
    made = make_bank(tmp_path / "made", {"Teddy_Bear": [90], "couch": [90] * 3, "yak": [90]})
    planner = planner_of(real, made, banks=[{"weight": 3}, {}], selection__merge={"couch": "sofa"})
    assert [(c.id, c.name) for c in planner.catalogue.categories] == [(1, "sofa"), (2, "teddy bear"), (4, "yak")]
    scenes = drawn(planner)
    assert shares(scenes) == pytest.approx(dict.fromkeys(("sofa", "teddy bear", "yak"), 1 / 3), abs=0.02)
    assert shares(scenes, 1)["teddy bear/real0.png"] == pytest.approx(0.25, abs=0.02)


def test_splits_share_no_segment_and_no_photo(coco_bank):
    train, held_out = (
        {key for scene in drawn(planner_of(coco_bank, selection__split=split, seed=seed)) for _, key in scene}
        for split, seed in (("train", 0), ("validation", 7))
    )
    assert len(train) > 4 * len(held_out) > 80
    assert not {key.partition("#")[0] for key in train} & {key.partition("#")[0] for key in held_out}


def test_score_filters_name_the_categories_that_they_empty(tmp_path):
    bank = make_bank(tmp_path, {"bad": [90, 90], "good": [90] * 8})
    Bank(bank).write_scores("quality", np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, np.nan]))
    for entry, rows in (({"keep_top": 0.3}, {4, 5, 6}), ({"min_scores": {"quality": 7}}, {5, 6})):
        planner = planner_of(bank, banks=[entry])
        assert set(shares(drawn(planner, 50), 1)) == {f"good/{tmp_path.name}{row}.png" for row in rows}
        assert planner.catalogue.notes == ["The scores or the split leave no segment of bad."]
    with pytest.raises(SegmillError, match="no score 'clip'"):
        planner_of(bank, banks=[{"min_scores": {"clip": 0}}])


def test_coco_and_lvis_names_join_both_ways(real_bank, real_data, tmp_path):
    names = real_data / "lvis" / "lvis_v1_train_cat_info.json"
    lvis = planner_of(real_bank, selection__categories=str(names)).catalogue
    assert {"car_(automobile)", "mouse_(computer_equipment)", "necktie"} <= {c.name for c in lvis.pasted_categories()}
    assert any(note.endswith("can join them): hot dog, potted plant.") for note in lvis.notes)
    made = make_bank(tmp_path, {"car_(automobile)": [90], "television_set": [90], "yak": [90]})
    coco = planner_of(made, selection__categories=str(real_data / "coco" / "instances.json")).catalogue
    assert [category.id for category in coco.pasted_categories()] == [3, 72] and "yak" in coco.notes[0]


def test_what_a_segment_shows_follows_a_merge(coco_bank):
    plain, merged = (planner_of(coco_bank, selection__merge=merge).catalogue for merge in ({}, {"cup": "bottle"}))
    with_cups = [row for row in range(640) if "cup" in {category.name for category in plain.shown(row)}]
    assert with_cups and all("bottle" in {category.name for category in merged.shown(row)} for row in with_cups)


def test_sizes_that_the_bank_cannot_meet_are_not_passed_over(tmp_path):
    assert "No segment is large enough for" in planner_of(make_bank(tmp_path / "a", {"ant": [20]})).catalogue.notes[0]
    save_image(tmp_path / "thin" / "pencil" / "a.png", block(1200, 12))
    import_bank(tmp_path / "thin", tmp_path / "bank")
    with pytest.raises(SegmillError, match="too long and thin"):
        planner_of(tmp_path / "bank")


def test_nothing_is_mirrored_by_default_and_a_direction_never_is(tmp_path):
    for name in "left_arrow", "TurnRight", "cup":
        save_image(tmp_path / "cutouts" / name / "a.png", block(60, 40))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    for recipe, expected in {None: set(), "sos-fc": {"cup"}}.items():
        planner = open_job(make_recipe(recipe, [tmp_path / "bank"], {"size": 128})).planner
        plan = planner.plan(np.arange(40))
        mirrored = plan.segments[plan.used & (plan.layers["ux"] < 0)]
        assert {planner.catalogue.category(number).name for number in mirrored.tolist()} == expected

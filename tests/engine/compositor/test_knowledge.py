"""Nothing is claimed absent, or fully labelled, without proof from every source of a sample's pixels."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from segmill.api import Scenes, compose, export, import_bank
from segmill.engine.categories import Category
from segmill.engine.compositor.knowledge import Evidence, combined, conclude
from segmill.engine.expressions.things import TRAITS, described
from tests.engine.compositor.test_backgrounds import host_set
from tests.engine.sources import made_sets as made
from tests.support import block, save_image

EVERY = frozenset(range(8))
CLAIMS = ("the ", "both ", "all ", "every ")


def some(rng, share, among=EVERY):
    return frozenset(one for one in among if rng.random() < share)


@pytest.mark.parametrize("seed", range(5))
def test_what_is_concluded_is_true_of_every_world_that_fits_the_evidence(seed):
    rng = random.Random(seed)
    for _ in range(500):
        sources = [Evidence(rng.choice([None, None, some(rng, 0.8)]), some(rng, 0.05)) for _ in range(rng.randrange(4))]
        hosted = some(rng, 0.2)
        pasted = some(rng, 0.2)
        known = conclude(combined(sources), EVERY, hosted, pasted, lambda one: frozenset({one}))
        may_hide = set()
        for source in sources:
            may_hide |= source.unlabelled | (frozenset() if source.checked is None else EVERY - source.checked)

        present = hosted | pasted
        absent = EVERY - present - set(known.not_exhaustive) if known.exhaustive else set(known.absent)
        assert absent == EVERY - present - may_hide
        assert present - set(known.not_exhaustive) == present - may_hide
        assert known == conclude(combined(reversed(sources)), EVERY, hosted, pasted, lambda one: frozenset({one}))


def test_a_pasted_object_unsettles_the_categories_that_it_may_count_as():
    known = conclude(Evidence(frozenset({1, 2, 3})), EVERY, [], [5], lambda one: frozenset({one, 2}))
    assert known.absent == (1, 3)


def annotated(folder, categories, **photo):
    """One photo with one square object, of the first category."""
    save_image(folder / "images" / "a.png", np.full((80, 80, 3), 200))
    square = {"id": 1, "image_id": 1, "category_id": 1, "segmentation": [[5, 5, 70, 5, 70, 70, 5, 70]]}
    content = {
        "images": [{"id": 1, "width": 80, "height": 80, "file_name": "a.png", **photo}],
        "annotations": [square],
        "categories": [{"id": number, **entry} for number, entry in enumerate(categories, 1)],
    }
    (folder / "set.json").write_text(json.dumps(content))
    import_bank(folder / "set.json", folder / "bank", workers=1)
    return folder / "bank"


def test_a_bank_from_lvis_rules_out_only_what_its_photos_were_checked_for(tmp_path):
    categories = [{"name": name, "frequency": "f"} for name in ("table", "cup", "fork", "plate")]
    bank = annotated(tmp_path, categories, neg_category_ids=[3], not_exhaustive_category_ids=[])
    compose(bank, tmp_path / "out", 2, size=96, objects=2, workers=1)
    export(tmp_path / "out", tmp_path / "lvis", "lvis")
    (listing,) = (path for path in (tmp_path / "lvis").glob("*.json") if path.name != "export.json")
    for image in json.loads(listing.read_text())["images"]:
        assert (image["neg_category_ids"], image["not_exhaustive_category_ids"]) == ([3], [])


def test_a_segment_says_nothing_of_categories_that_its_source_lacks(demo_bank, tmp_path):
    bank = annotated(tmp_path, [{"name": "table"}, {"name": "fork"}])
    scenes = Scenes([bank, demo_bank], 40, size=96, objects=3)
    (fork,) = (one.id for one in scenes.categories if one.name == "fork")
    for scene in scenes:
        assert scene.sample.exhaustive == ("table" not in scene.labels)
        assert scene.sample.neg_category_ids == (() if scene.sample.exhaustive else (fork,))
    assert {scene.sample.exhaustive for scene in scenes} == {False, True}


@pytest.mark.parametrize("complete", [False, True])
def test_hosts_are_complete_only_if_the_user_says_so(coco_bank, data, complete):
    hosts = data / "coco" / "instances.json"
    scenes = list(Scenes(coco_bank, 20, size=256, hosts=hosts, settings={"backgrounds.complete": complete}))
    claims = Counter(one.text.startswith(CLAIMS) for scene in scenes for one in scene.expressions)
    assert {scene.sample.exhaustive for scene in scenes} == {complete}
    assert claims[complete] > 50 and (complete or not claims[True])
    assert any('"rank"' in one.form for scene in scenes for one in scene.sample.expressions) == complete


def test_pasting_hides_at_most_half_of_any_host_object(demo_bank, tmp_path):
    for scene in Scenes(demo_bank, 150, size=(250, 200), hosts=host_set(tmp_path)):
        hosts = [item for item in scene.sample.objects if item.origin == "host"]
        assert len(hosts) == 3 and min(item.visible_fraction for item in hosts) >= 0.5
        assert scene.pasted.sum() >= 1


def test_a_category_that_a_cut_outs_text_names_is_not_absent(tmp_path):
    for side, name in enumerate(("cat", "ball", "orange"), 60):
        save_image(tmp_path / "in" / name / "a.png", block(side, 60))
    (tmp_path / "in" / "text.json").write_text(json.dumps({"cat": {"short_phrase": "orange cat with two balls"}}))
    import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    scenes = Scenes(tmp_path / "bank", 12, size=96, objects=1)
    names = {category.id: category.name for category in scenes.categories}
    doubts = {scene.labels[0]: [names[i] for i in scene.sample.not_exhaustive_category_ids] for scene in scenes}
    assert doubts == {"cat": ["ball"], "ball": [], "orange": []}


def test_nothing_is_the_smallest_object_beside_one_whose_category_was_left_out(tmp_path):
    save_image(tmp_path / "1.png", np.full((128, 128, 3), 200))
    squares = [[5, 5, 120, 5, 120, 120, 5, 120], [30, 30, 70, 30, 70, 70, 30, 70]]
    content = {
        "images": [{"id": 1, "width": 128, "height": 128, "file_name": "1.png"}],
        "annotations": [{"id": i, "image_id": 1, "category_id": i, "segmentation": [squares[i - 1]]} for i in (1, 2)],
        "categories": [{"id": 1, "name": "table"}, {"id": 2, "name": "mug"}],
    }
    (tmp_path / "a.json").write_text(json.dumps(content))
    import_bank(tmp_path / "a.json", tmp_path / "bank", workers=1)
    scenes = Scenes(tmp_path / "bank", 40, size=256, objects=2, settings={"selection.categories": ["table"]})
    words = {word.rstrip("s") for scene in scenes for one in scene.expressions for word in one.text.split()}
    assert "table" in words and not words & {"object", "item", "thing"}


def test_a_cut_out_shows_its_parts(tmp_path):
    for side, name in enumerate(("cars", "LicensePlate", "wheels", "hand", "car door"), 60):
        save_image(tmp_path / "in" / name / "a.png", block(side, 60))
    import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    scenes = Scenes(tmp_path / "bank", 16, size=96, objects=1)
    names = {category.id: category.name for category in scenes.categories}
    doubts = {scene.labels[0]: [names[i] for i in scene.sample.not_exhaustive_category_ids] for scene in scenes}
    assert doubts == {"cars": ["car door", "LicensePlate", "wheels"]} | {name: [] for name in doubts if name != "cars"}


def test_a_plate_does_not_get_its_pizzas_colour(tmp_path):
    photo = np.full((80, 80, 3), 250)
    photo[8:68, 8:68] = 220, 20, 20
    save_image(tmp_path / "set/a.png", photo)
    shapes = [
        made.shape(name, [(a, a), (b, a), (b, b), (a, b - 3)]) for name, a, b in (("plate", 5, 71), ("pizza", 8, 68))
    ]
    content = made.labelme_content("a.png", shapes, imageWidth=80, imageHeight=80)
    import_bank(made.put(tmp_path / "set/a.json", content).parent, tmp_path / "bank", workers=1)
    objects = [item for scene in Scenes(tmp_path / "bank", 12, size=96, objects=1) for item in scene.sample.objects]
    assert {item.phrase for item in objects} == {"plate", "pizza"}


@pytest.mark.parametrize(("description", "known"), [("A dotted mug", True), ("A dotted mug with thin stripes", False)])
def test_a_pattern_is_known_to_be_lacking_only_if_the_text_hints_at_no_other(description, known):
    traits = described(Category(1, "mug"), "mug", "", ("spotted",), description).traits
    assert np.frombuffer(traits, TRAITS)["patterned"].item() == known

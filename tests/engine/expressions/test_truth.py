import json
import re
from collections import Counter
from itertools import chain

import numpy as np
import pytest

from segmill.exporters.dataset.manifest import read_manifest
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines.compose import compose
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.recipes.recipe import make_recipe
from tests.engine.expressions import checker


def composed(bank, out, count, **options):
    compose(bank, out, count, **{"size": (256, 224), "workers": 1, "device": "cpu", **options})
    nouns = {category.name.replace("_", " "): category.id for category in read_manifest(out).categories}
    return [json.loads(stored.json) | {"jpeg": stored.jpeg} for stored in read_dataset(out)], nouns


def check_all(samples, nouns):
    checked = 0
    for number, sample in enumerate(samples):
        things = checker.things_of(sample, sample["jpeg"])
        assert len({expression["text"] for expression in sample["expressions"]}) == len(sample["expressions"])
        for expression in sample["expressions"]:
            try:
                checker.check(expression, sample, things, nouns)
            except Exception as error:
                raise AssertionError(f"sample {number}: {expression}") from error
            checked += 1
    return checked


@pytest.mark.parametrize("scenes", [600, pytest.param(1700, marks=pytest.mark.slow)])
def test_thousands_of_expressions_are_true_and_unambiguous(demo_bank, tmp_path, scenes):
    settings = {"selection.single_category": 0.15, "layout.rotate": 0.3}
    samples, nouns = composed(demo_bank, tmp_path, scenes, settings=settings)
    assert check_all(samples, nouns) >= 12 * scenes
    sizes = Counter(min(len(e["targets"]), 2) for sample in samples for e in sample["expressions"])
    assert min(sizes[0], sizes[1], sizes[2]) > 0.6 * scenes


def test_segments_from_photos_get_three_of_each_type(coco_bank, tmp_path):
    samples, nouns = composed(coco_bank, tmp_path, 300, size=384)
    check_all(samples, nouns)
    types = [Counter(expression["type"] for expression in sample["expressions"]) for sample in samples]
    assert sum(len(counts) == 3 and min(counts.values()) >= 3 for counts in types) >= 0.9 * len(samples)
    assert max(max(counts.values(), default=0) for counts in types) == 6


def test_most_expressions_rule_a_rival_out_and_negatives_are_near_misses(demo_bank, tmp_path):
    samples, _ = composed(demo_bank, tmp_path, 100)
    rivals = [one["rivals"] for sample in samples for one in sample["expressions"] if one["targets"]]
    assert sum(map(bool, rivals)) > 0.6 * len(rivals)
    negatives = [(one, sample) for sample in samples for one in sample["expressions"] if not one["targets"]]
    assert len(negatives) > 100
    for expression, sample in negatives:
        (clause,) = json.loads(expression["form"])
        assert clause.get("category") in [None, *(item["category_id"] for item in sample["objects"])]


def test_groups_keep_the_balance_of_categories(demo_bank):
    def drawn(group):
        planner = open_job(make_recipe(None, [demo_bank], {"size": 256, "selection.group": group})).planner
        plan = planner.plan(np.arange(1500))
        rows = zip(plan.segments.tolist(), plan.counts.tolist(), strict=True)
        return [[planner.catalogue.category(number).id for number in row[:count]] for row, count in rows]

    single, grouped = drawn(1), drawn(3)
    assert sum(len(set(scene)) for scene in grouped) < 0.6 * sum(len(set(scene)) for scene in single)
    before, after = (Counter(chain(*scenes)) for scenes in (single, grouped))
    assert all(0.8 < after[category] / count < 1.2 for category, count in before.items())


def test_on_photos_nothing_is_claimed_of_what_is_unlabelled(demo_bank, data, tmp_path):
    samples, nouns = composed(demo_bank, tmp_path, 80, backgrounds=data / "coco" / "images")
    assert check_all(samples, nouns) > 500
    starts = {e["text"].split()[0] for sample in samples for e in sample["expressions"]}
    assert {"a", "an"} <= starts and starts.isdisjoint({"the", "both", "all", "every"})
    assert not any(sample["exhaustive"] for sample in samples)


def test_a_hosts_own_objects_count(coco_bank, data, tmp_path):
    samples, nouns = composed(coco_bank, tmp_path, 160, hosts=data / "coco" / "instances.json", objects="2-6", size=384)
    check_all(samples, nouns)
    origins = Counter(s["objects"][i - 1]["origin"] for s in samples for e in s["expressions"] for i in e["targets"])
    assert min(origins["host"], origins["pasted"]) > 100


@pytest.mark.parametrize("damage", ["targets", "sides"])
def test_the_checker_catches_false_expressions(demo_bank, tmp_path, damage):
    samples, nouns = composed(demo_bank, tmp_path, 30)
    spoilt = 0
    for sample in samples:
        things = checker.things_of(sample, sample["jpeg"])
        for expression in sample["expressions"]:
            if damage == "targets":
                expression["targets"] = sorted(set(expression["targets"]) ^ {1})
            elif (
                "left" in expression["text"]
                and expression["targets"]
                and not re.search("place|anchor", expression["form"])
            ):
                for field in ("text", "form"):
                    expression[field] = expression[field].replace("left", "right")
            else:
                continue
            spoilt += 1
            with pytest.raises((AssertionError, ValueError)):
                checker.check(expression, sample, things, nouns)
    assert spoilt > 20

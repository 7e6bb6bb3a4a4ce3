import json

import pytest

from segmill.pipelines.compose import compose
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.importing import import_bank
from segmill.pipelines.recipes.recipe import make_recipe
from segmill.pipelines.run.progress import Progress
from tests.command import run_cli
from tests.support import block, save_image

ONE = {"size": 128, "workers": 1, "device": "cpu"}


def idle(summary):
    return [note for note in summary.notes if "has no effect" in note]


@pytest.mark.parametrize(
    ("name", "value", "others", "cause"),
    [
        ("selection.validation_share", 0.3, {}, "selection.split"),
        ("selection.max_enlargement", 1, {"layout.kind": "random"}, "enlarges nothing"),
        ("selection.single_category", 1, {"layout.objects": 1}, "one pasted object"),
        ("selection.weights", {"mug": 3}, {"selection.categories": ["mug"]}, "one category"),
        ("layout.max_angle", 90, {"layout.rotate": 0}, "layout.rotate is 0"),
        ("layout.size_shares", [0, 0, 1], {"layout.kind": "random"}, "layout.kind"),
        ("layout.size_edges", [0.1, 0.2, 0.3, 0.4], {"layout.kind": "random"}, "layout.kind"),
        ("expressions.per_type", 1, {"expressions.enabled": False}, "expressions.enabled"),
        ("expressions.joined", 0.5, {"expressions.per_type": 0}, "expressions.per_type"),
        ("expressions.no_target", 0.5, {"backgrounds.folder": "coco/images"}, "backgrounds.object_free"),
        ("look.match", 0.3, {"relight.method": "shade"}, "lights the objects"),
        ("relight.beta", 1, {}, "relight.method"),
        ("relight.strength", 1, {}, "relight.method"),
        ("relight.batch", 2, {"relight.method": "shade"}, "relight.method"),
        ("relight.steepness", 2, {"relight.method": "shade", "relight.alpha": [0.5, 0.5]}, "relight.alpha"),
    ],
)
def test_a_setting_with_no_effect_is_named(demo_bank, data, tmp_path, monkeypatch, name, value, others, cause):
    monkeypatch.chdir(data)
    assert not idle(compose(demo_bank, tmp_path / "without", 4, settings=others, **ONE))
    (note,) = idle(compose(demo_bank, tmp_path / "with", 4, settings=others | {name: value}, **ONE))
    assert note.startswith(name) and cause in note
    assert len({shard.read_bytes() for shard in tmp_path.glob("*/*.tar")}) == 1


def test_settings_that_act_are_not_named(demo_bank):
    settings = {"layout.rotate": 0.5, "layout.max_angle": 9, "relight.method": "shade", "relight.strength": 1}
    settings |= {"selection.split": "train", "selection.validation_share": 0.3, "banks": [{"weight": 2}, {}]}
    assert not any("no effect" in note for note in open_job(make_recipe(None, [demo_bank] * 2, settings)).notes())


def test_a_banks_weight_needs_another_bank_with_its_category(demo_bank, tmp_path):
    save_image(tmp_path / "cutouts" / "yak" / "a.png", block(90, 90))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    for banks, cause in (([demo_bank], "one bank"), ([demo_bank, tmp_path / "bank"], "none in common")):
        notes = open_job(make_recipe(None, banks, {"size": 128, "banks": [{"weight": 3}]})).notes()
        assert any(note.startswith("banks.weight has no effect") and cause in note for note in notes)


def test_a_file_whose_boxes_rarely_pass_is_named_with_the_causes(demo_bank, tmp_path):
    images = [{"id": i, "width": 100, "height": 100} for i in range(200)]
    boxes = [
        {"image_id": i, "bbox": [15 * k, 15 * k, *[20 if i < 2 or k < 2 else 0.2] * 2]}
        for i in range(200)
        for k in range(5)
    ]
    content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "thing"}]}
    (tmp_path / "boxes.json").write_text(json.dumps(content))
    progress = Progress()
    told = []
    progress.note = told.append
    settings = {"layout.boxes": tmp_path / "boxes.json"}
    compose(demo_bank, tmp_path / "out", 3, "layout-boxes", settings=settings, progress=progress, **ONE)
    (note,) = (note for note in told if note.startswith("layout.boxes"))
    assert all(part in note for part in ("2 layouts", "198 images", "layout.objects", "594 × under 36 pixels"))


def test_hardly_any_expressions_are_named_with_the_likely_cause(demo_bank, tmp_path):
    assert not compose(demo_bank, tmp_path / "usual", 8, **ONE).few_expressions
    assert not compose(demo_bank, tmp_path / "off", 8, settings={"expressions.enabled": False}, **ONE).few_expressions
    tiny = "layout.size_edges=[0.0001, 0.00012, 0.00015, 0.0002]"
    done = run_cli("compose", demo_bank, tmp_path / "tiny", "--count", 4, "--device", "cpu", "--set", tiny)
    assert "Hardly any expressions" in done.stdout and "too small" in done.stdout

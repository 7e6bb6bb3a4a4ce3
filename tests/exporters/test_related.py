"""An export doesn't deny what might be true."""

import json

import pytest

from segmill.engine.llm.server import Server
from segmill.pipelines.compose import compose
from segmill.pipelines.export import export
from segmill.pipelines.importing import import_bank
from tests.support import block, save_image


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("related")
    colours = {"bus/a": (0, 0, 0), "school_bus/a": (1, 0, 0), "teapot/a": (30, 70, 200), "teapot/b": (200, 20, 30)}
    for name, colour in colours.items():
        save_image(folder / "in" / name / "0.png", block(60, 60, colour))
    phrases = {"teapot_a": {"short_phrase": "ceramic teapot"}, "teapot_b": {"short_phrase": "red ceramic teapot"}}
    (folder / "in" / "text.json").write_text(json.dumps(phrases))
    import_bank(folder / "in", folder / "bank")
    compose(folder / "bank", folder / "out", 40, size=128, objects="1-4", settings={"expressions.enabled": False})
    return folder / "out"


def test_a_school_bus_is_no_proof_that_there_is_no_bus(scenes, tmp_path):
    export(scenes, tmp_path, "lvis")
    content = json.loads((tmp_path / "instances.json").read_text())
    with_one = {annotation["image_id"] for annotation in content["annotations"] if annotation["category_id"] == 2}
    denying = {image["id"] for image in content["images"] if 1 in image["neg_category_ids"]}
    assert with_one and denying and not with_one & denying


def test_a_captions_phrase_has_every_box_that_it_fits(scenes, tmp_path):
    export(scenes, tmp_path, "odvg", phrase_share=1)
    detection, grounding = (map(json.loads, (tmp_path / f"{name}.jsonl").open()) for name in ("detection", "grounding"))
    names = {line["filename"]: [box["category"] for box in line["detection"]["instances"]] for line in detection}
    seen = set()
    for line in grounding:
        for region in line["grounding"]["regions"]:
            boxes = len(region["bbox"]) if isinstance(region["bbox"][0], list) else 1
            assert boxes == sum(
                name.endswith(region["phrase"].removeprefix("black ")) for name in names[line["filename"]]
            )
            seen.add(region["phrase"])
    assert {"ceramic teapot", "red ceramic teapot", "teapot"} <= seen


@pytest.mark.parametrize(
    ("given", "stored"), [("/home/a/secret/Qwen-32B/", "Qwen-32B"), ("Qwen/Qwen-32B", "Qwen/Qwen-32B")]
)
def test_a_served_models_path_is_not_stored(given, stored):
    assert Server(url="http://127.0.0.1/v1", model=given).public_model == stored

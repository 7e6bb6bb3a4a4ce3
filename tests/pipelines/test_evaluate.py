import json

import msgspec
import numpy as np
import pytest
from pycocotools import mask as coco

from segmill.engine.errors import SegmillError
from segmill.engine.metrics.gap import Box, candidates, gap
from segmill.engine.metrics.overlap import Overlaps
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines.evaluate import count_attributes, evaluate_gap, evaluate_masks, read_expressions
from segmill.pipelines.export import export
from tests.command import run_cli
from tests.mock_llm import MODEL, mock_llm
from tests.support import mask_of


@pytest.fixture(scope="module")
def cases(dataset):
    samples = [(stored.key, stored.labels()) for stored in read_dataset(dataset)]
    return [({"key": key, "expression": n}, s, e) for key, s in samples for n, e in enumerate(s.expressions)]


def saved(folder, records):
    (folder / "predictions.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder / "predictions.jsonl"


def encoded(mask):
    return {"size": mask.shape, "counts": coco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()}


def test_no_target_expressions_and_missing_predictions():
    total = Overlaps()
    for areas in [(10, 10, 5), (0, 0, 0), (0, 7, 0), (0, None, 0), (8, None, 0), (4, 0, 0)]:
        total.add(*areas)
    assert total.scores() == pytest.approx((6, 2, (1 / 3 + 1) / 6, 5 / (15 + 7 + 8 + 4), 1 / 3, 1 / 3))


def test_shifted_masks_score_as_counted_pixel_by_pixel(dataset, cases, tmp_path):
    records = []
    counted = []
    for number, (name, sample, expression) in enumerate(cases):
        masks = [mask_of(item) for item in sample.objects if item.id in expression.targets]
        truth = np.any([np.zeros((sample.height, sample.width), bool), *masks], 0)
        guess = np.roll(truth, 3, 1) & bool(number % 7)
        records += [name | {"segmentation": encoded(guess) if masks else None}] * bool(number % 7)
        shared = (truth & guess).sum()
        union = (truth | guess).sum()
        counted.append((expression.type, shared, union, shared / union if union else bool(number % 7)))
    rows = json.loads(run_cli("evaluate", "masks", dataset, saved(tmp_path, records), "--json").stdout)
    assert rows["all"]["missing"] == len(cases[::7])
    for row in "all", "attribute", "spatial", "mixed":
        shared, union, ious = np.array([rest for kind, *rest in counted if row in ("all", kind)]).T
        assert (rows[row]["giou"], rows[row]["ciou"]) == pytest.approx((ious.mean(), shared.sum() / union.sum()))


def test_an_exports_own_masks_are_perfect_by_sent_id(dataset, tmp_path):
    export(dataset, tmp_path / "out", "grefcoco", masks="rle", workers=1)
    masks = {
        a["id"]: a["segmentation"] for a in json.loads((tmp_path / "out/instances.json").read_text())["annotations"]
    }
    refs = [ref for ref in json.loads((tmp_path / "out/grefs(unc).json").read_text()) if len(ref["ann_id"]) == 1]
    records = [{"sent_id": n, "segmentation": masks.get(r["ann_id"][0], [])} for r in refs for n in r["sent_ids"]]
    rows = evaluate_masks(dataset, saved(tmp_path, records))
    assert (rows["one target"].giou, rows["one target"].ciou, rows["several targets"].giou) == (1, 1, 0)


FIRST = {"key": "0000000000", "expression": 0, "segmentation": None}


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([FIRST, FIRST | {"key": 0}], "two predictions"),
        ([FIRST, {"sent_id": 10001, "segmentation": None}], "two predictions"),
        ([FIRST | {"expression": 99}], "answer nothing"),
        ([{"segmentation": None}], 'needs "key"'),
        ([{"key": "0000000000", "expression": 0}], "line 1.*segmentation"),
        ([FIRST | {"segmentation": {"size": [4, 4], "counts": [16]}}], "size differs"),
        ([FIRST | {"segmentation": {"size": [256, 320], "counts": "zz"}}], "malformed"),
    ],
)
def test_bad_predictions_are_named(dataset, tmp_path, records, message):
    with pytest.raises(SegmillError, match=message):
        evaluate_masks(dataset, saved(tmp_path, records))


def test_a_box_counts_for_the_object_that_it_fits_best(cases):
    objects = [msgspec.structs.replace(cases[0][1].objects[0], bbox=(x, 0, 10, 10)) for x in (0, 2, 50)]
    boxes = [Box((0, 0, 10, 10), 0.75), Box((2, 0, 10, 10), 0.25), Box((50, 0, 10, 4), 1)]
    assert gap(objects, boxes) == 0.5
    assert gap(objects, [Box((50, 0, 10, 5), 1)]) == -1
    assert gap(objects, []) == 0


def test_gaps_of_a_dataset(dataset, cases, tmp_path):
    records = [
        name | {"boxes": [{"bbox": item.bbox, "score": 0.25 if n else 0.75} for n, item in enumerate(objects)]}
        for name, sample, expression in cases
        if (objects := candidates(sample, expression))
    ]
    path = saved(tmp_path, records[1:])
    n = len(records)
    assert evaluate_gap(dataset, path)["all"] == pytest.approx((n, 1, (0.5 * (n - 1) - 1) / n, (n - 1) / n))
    assert f"{100 * (n - 1) / n:.2f}" in run_cli("evaluate", "gap", dataset, path).stdout


def test_attributes_are_counted_once_and_only_if_the_text_has_them(tmp_path):
    text = "the cat sitting on the bench next to big green wooden boat in the center of the image"
    reply = {"head_noun": ["cat"], "sub_noun": ["bench", "boat"], "color": ["Green", "blue"], "size": ["big"]}
    reply |= {"absolute_location": ["the center"], "relative_location": ["on", "next to", "in"]}
    reply |= {"action": ["sitting"], "generic": ["wooden", "green"]}
    (tmp_path / "said.txt").write_text(f"{text}\n\na cat\na cat\nnonsense\n")
    with mock_llm(lambda prompt: json.dumps(reply)) as llm:
        counts = count_attributes(read_expressions(tmp_path / "said.txt"), llm.settings(attempts=1, temperature=0.0))
        assert len(llm.requests) == 3
        done = run_cli("evaluate", "attributes", tmp_path / "said.txt", "--server", llm.url, "--model", MODEL)
        assert all(request.prompt.endswith("nonsense") for request in llm.requests[3:])
    assert (counts.expressions, counts.unanswered, counts.histogram) == (3, 1, {1: 2, 11: 1})
    assert list(counts.kinds.values()) == [3, 2, 1, 1, 1, 3, 1, 1]
    assert "3 expressions have 4.33 attributes" in done.stdout


def test_a_model_that_gives_nothing_usable_stops_the_count(dataset):
    with mock_llm(lambda prompt: "No.") as llm, pytest.raises(SegmillError, match="no usable reply"):
        count_attributes(read_expressions(dataset), llm.settings(attempts=1, temperature=0.5))
    assert len(llm.requests) < 20

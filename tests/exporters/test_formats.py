"""Each format on scenes with holes, pieces, crowds, overlaps, hostile names and nothing at all."""

import pickle

import numpy as np
import pytest
import yaml
from PIL import Image

from segmill.engine.categories import Category
from segmill.engine.sample import Expression
from segmill.pipelines.export import export
from tests.exporters.made import NAMES, UNVALIDATED, drawn, load, rectangle, scene, thing, write_dataset

POLE = rectangle(35, 0, 10, 100)
SQUARE = rectangle(85, 45, 10, 10)
BAR = rectangle(10, 40, 60, 20) & ~POLE
FRAME = rectangle(70, 30, 40, 40) & ~SQUARE
MASKS = [BAR, POLE, FRAME, SQUARE]


def said(text, *targets):
    return Expression(text, "attribute", list(targets))


SCENES = [
    scene(
        [thing(1, BAR), thing(2, POLE, 13), thing(3, FRAME), thing(4, SQUARE, 13)],
        [said("The İ bar.", 1), said("the dogs", 1, 3), said("a cat"), said("the left dog", 1), said("a cow")],
    ),
    scene(),
    scene(
        [
            thing(5, rectangle(10, 10, 10, 10), origin="host"),
            thing(6, rectangle(0, 0, 50, 50), origin="host"),
            thing(7, rectangle(40, 0, 20, 20), 13, crowd=1, origin="host"),
            thing(8, rectangle(0, 0, 5, 5), 13, crowd=1, origin="host"),
        ],
        [said("the crowd", 7), said("the large dog", 6)],
        exhaustive=False,
        neg_category_ids=(90,),
    ),
    scene([thing(1, BAR)], not_exhaustive_category_ids=(13,)),
    scene([thing(1, BAR)], exhaustive=False, not_exhaustive_category_ids=(1,)),
]


@pytest.fixture
def run(tmp_path):
    def exported(format, scenes=SCENES, categories=None, **options):
        write_dataset(tmp_path / "dataset", scenes, *([categories] if categories else []))
        return tmp_path / "dest", export(tmp_path / "dataset", tmp_path / "dest", format, **options).left_out

    return exported


@pytest.mark.parametrize("masks", ["rle", "polygon"])
@pytest.mark.parametrize("format", ["coco", "lvis", "refcoco", "grefcoco"])
def test_holes_and_pieces_survive(run, format, masks):
    content = load(run(format, masks=masks)[0] / "instances.json")
    bar, _, frame, _ = first = content["annotations"][:4]
    assert all(np.array_equal(drawn(a["segmentation"]), mask) for a, mask in zip(first, MASKS, strict=True))
    assert (bar["area"], bar["bbox"], frame["area"]) == (1000, [10, 40, 60, 20], 1500)
    assert {category["id"]: category["name"] for category in content["categories"]} == NAMES
    assert [image["id"] for image in content["images"]] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("format", UNVALIDATED)
def test_scenes_with_nothing_give_files_that_parse(run, format):
    dest, left_out = run(format, [scene()])
    assert not left_out
    documents = [load(path) for path in dest.glob("*.json*")]
    assert {"format": format, "images": 1}.items() <= load(dest / "export.json").items()
    assert len(documents) > (not format.startswith("yolo"))


def test_a_crowd_stays_rle_among_polygons(run):
    annotations = load(run("coco", masks="polygon")[0] / "instances.json")["annotations"]
    assert {(a["iscrowd"], type(a["segmentation"])) for a in annotations} == {(0, list), (1, dict)}


def test_lvis_claims_only_what_is_known(run):
    dest, left_out = run("lvis")
    content = load(dest / "instances.json")
    lists = [(image["neg_category_ids"], image["not_exhaustive_category_ids"]) for image in content["images"]]
    assert lists == [([90], []), ([1, 13, 90], []), ([90], [13]), ([90], [13]), ([], [1])]
    assert [(c["image_count"], c["instance_count"]) for c in content["categories"]] == [(4, 6), (1, 2), (0, 0)]
    assert left_out == {"crowd regions": 2, "expressions": 7}


@pytest.mark.parametrize(("most", "listed"), [(None, 2000), (0, 0), (50_000, 46_999)])
def test_lvis_negatives_of_a_huge_vocabulary_are_bounded(run, most, listed):
    categories = [Category(number, NAMES.get(number, str(number))) for number in range(1, 47_001)]
    dest, left_out = run("lvis", [scene([thing(1, BAR)])], categories, max_negatives=most)
    negatives = load(dest / "instances.json")["images"][0]["neg_category_ids"]
    assert len(set(negatives) - {1}) == len(negatives) == listed == 46_999 - sum(left_out.values())


def panoptic(dest, number):
    annotation = load(dest / "panoptic.json")["annotations"][number]
    ids = np.asarray(Image.open(dest / "panoptic" / annotation["file_name"])) @ [1, 256, 65536]
    assert set(np.unique(ids)) - {0} == {segment["id"] for segment in annotation["segments_info"]}
    for segment in annotation["segments_info"]:
        measured = thing(1, ids == segment["id"])
        assert (segment["area"], tuple(segment["bbox"])) == (measured.area, measured.bbox)
    return ids, annotation["segments_info"]


def test_panoptic_gives_an_overlap_to_the_smaller_single_object(run):
    dest, left_out = run("panoptic")
    assert np.array_equal(panoptic(dest, 0)[0], sum(number * mask for number, mask in enumerate(MASKS, 1)))
    assert not panoptic(dest, 1)[0].any()
    assert [(segment["area"], segment["iscrowd"]) for segment in panoptic(dest, 2)[1]] == [
        (100, 0),
        (2400, 0),
        (200, 1),
    ]
    assert left_out["objects that other masks cover wholly"] == 1
    assert left_out["pixels of masks that other masks overlap"] == 300


def test_panoptic_holds_more_than_255_objects(run):
    dest, _ = run("panoptic", [scene(thing(n + 1, rectangle(n % 120, n // 120, 1, 1)) for n in range(300))])
    assert panoptic(dest, 0)[0].ravel()[:301].tolist() == [*range(1, 301), 0]


def regions_of(dest):
    found = []
    for line in load(dest / "grounding.jsonl"):
        caption = line["grounding"]["caption"]
        assert caption == caption.lower().strip()
        for region in line["grounding"]["regions"]:
            assert [caption[slice(*span)] for span in region["tokens_positive"]] == [region["phrase"]]
            found.append((region["phrase"], region["bbox"]))
    return found


def test_odvg_labels_have_no_gaps_and_spans_are_characters(run):
    dest, left_out = run("odvg")
    assert load(dest / "label_map.json") == {"0": NAMES[1], "1": NAMES[13], "2": NAMES[90]}
    lines = [line["detection"]["instances"] for line in load(dest / "detection.jsonl")]
    assert [[box["label"] for box in line] for line in lines] == [[0, 1, 0, 1], [], [0, 0], [0], [0]]
    assert lines[0][0] == {"bbox": [10, 40, 70, 60], "label": 0, "category": "dog"}
    bar = [10, 40, 70, 60]
    frame = [70, 30, 110, 70]
    assert regions_of(dest)[:3] == [("the İ bar".lower(), bar), ("the dogs", [bar, frame]), ("the left dog", bar)]
    assert "a cat" in load(dest / "grounding.jsonl")[0]["grounding"]["caption"]
    assert (left_out["crowd regions"], left_out["expressions that refer to a crowd"]) == (2, 1)


def test_odvg_splits_long_captions(run):
    texts = [f"the dog with the number {n}" for n in range(40)] + ["spotted " * 40 + "dog", "dog " * 300]
    dest, left_out = run("odvg", [scene([thing(1, BAR)], [said(text, 1) for text in texts])])
    assert [phrase for phrase, _ in regions_of(dest)] == texts[:-1]
    assert all(
        len(line["grounding"]["caption"].replace(" ", "")) <= 254 for line in load(dest / "grounding.jsonl")[:-1]
    )
    assert left_out["phrases that are empty, or too long for a caption"] == 1


@pytest.mark.parametrize(("share", "least", "most"), [(0, 0, 0), (0.3, 540, 660), (1, 2000, 2000)])
def test_the_phrase_share_acts_on_that_share_of_boxes(run, share, least, most):
    objects = [thing(n, rectangle(n, 0, 1, 1), phrase="brown dog") for n in range(100)]
    lines = load(run("odvg", [scene(objects)] * 20, phrase_share=share)[0] / "detection.jsonl")
    names = [box["category"] for line in lines for box in line["detection"]["instances"]]
    assert least <= names.count("brown dog") == 2000 - names.count("dog") <= most


def test_a_short_phrase_is_grounded_only_where_it_is_false_of_the_other_boxes(run):
    brown = thing(1, BAR, phrase="brown dog", colour="brown")
    scenes = [scene([brown, thing(2, POLE, phrase="white dog", colour="white")]), scene([brown, thing(2, POLE)])]
    bar = [10, 40, 70, 60]
    pole = [35, 0, 45, 100]
    found = regions_of(run("odvg", scenes, phrase_share=1)[0])
    assert found == [("brown dog", bar), ("white dog", pole), ("dog", [bar, pole])]


def test_refcoco_keeps_the_expressions_with_one_target(run):
    dest, left_out = run("refcoco")
    refs = pickle.loads((dest / "refs(unc).p").read_bytes())
    annotations = {a["id"]: a for a in load(dest / "instances.json")["annotations"]}
    assert [[s["raw"] for s in ref["sentences"]] for ref in refs] == [["The İ bar.", "the left dog"], ["the large dog"]]
    assert [(annotations[ref["ann_id"]]["area"], ref["image_id"]) for ref in refs] == [(1000, 1), (2500, 3)]
    assert all(isinstance(a["segmentation"][0]["counts"], str) for a in annotations.values())
    assert sorted(left_out.values()) == [1, 3, 3]


def test_grefcoco_keeps_any_number_of_targets(run):
    dest, left_out = run("grefcoco", masks="rle")
    refs = load(dest / "grefs(unc).json")
    annotations = load(dest / "instances.json")["annotations"]
    areas = {a["id"]: a["area"] for a in annotations} | {-1: None}
    assert [[areas[n] for n in ref["ann_id"]] for ref in refs] == [[1000], [1000, 1500], [None], [None], [2500]]
    assert [ref["no_target"] for ref in refs] == [False, False, True, True, False]
    assert len({s["sent_id"] for ref in refs for s in ref["sentences"]}) == 6
    assert isinstance(annotations[0]["segmentation"]["counts"], list)
    assert left_out == {
        "expressions that refer to a crowd": 1,
        "marks that an image may show unlabelled objects (lvis keeps them)": 3,
    }


def test_yolo_has_one_exact_polygon_an_object_and_names_stay_text(run):
    dest, left_out = run("yolo")
    assert yaml.safe_load((dest / "data.yaml").read_bytes())["names"] == {0: NAMES[1], 1: NAMES[13], 2: NAMES[90]}
    first, empty, hosted, *_ = (path.read_text().splitlines() for path in sorted((dest / "labels").iterdir()))
    assert ([row[0] for row in first], empty, len(hosted), left_out["crowd regions"]) == (list("0101"), [], 2, 2)
    for row, mask in zip(first, MASKS, strict=True):
        points = (np.array(row.split()[1:], np.float32).reshape(-1, 2) * (120, 100)).astype(int)
        assert np.array_equal(drawn([points.ravel().tolist()]), mask)

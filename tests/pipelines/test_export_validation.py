"""Training and validation in one export, from two composed datasets."""

import pickle
import shutil

import pytest
import yaml
from pycocotools.coco import COCO

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines.compose import compose
from segmill.pipelines.export import FORMATS, export
from segmill.pipelines.importing import import_bank
from tests.command import run_cli
from tests.exporters.made import CATEGORIES, contents, load, rectangle, scene, thing, write_dataset
from tests.support import block, samples_of, save_image

SMALL = {"size": 96, "objects": 2, "shard_size": 4, "workers": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def pair(demo_bank, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    for side, count in (("train", 12), ("validation", 5)):
        compose(demo_bank, folder / side, count, settings={"selection.split": side}, **SMALL)
    return folder / "train", folder / "validation"


def jpegs(dataset):
    return [stored.jpeg for stored in read_dataset(dataset)]


def files(folder):
    return [path.read_bytes() for path in sorted(folder.glob("*.jpg"))]


@pytest.mark.parametrize("format", FORMATS)
def test_each_side_has_its_own_images_and_a_limit_is_for_training(pair, tmp_path, format):
    summary = export(pair[0], tmp_path, format, validation=pair[1], limit=7)
    images = {path.name: path.read_bytes() for path in sorted(tmp_path.rglob("*.jpg"))}
    assert [data for name, data in images.items() if name.startswith("val-")] == jpegs(pair[1])
    assert [data for name, data in images.items() if not name.startswith("val-")] == jpegs(pair[0])[:7]
    assert (summary.images, summary.validation.images, summary.notes) == (7, 5, [])
    assert load(tmp_path / "export.json")["validation"]["written"] == summary.validation.written
    assert not list(tmp_path.rglob(".spool"))


@pytest.mark.parametrize("format", ["coco", "lvis", "panoptic", "odvg"])
def test_the_training_files_are_those_of_an_export_with_no_validation(pair, tmp_path, format):
    export(pair[0], tmp_path / "alone", format)
    export(pair[0], tmp_path / "both", format, validation=pair[1])
    alone = contents(tmp_path / "alone")
    both = contents(tmp_path / "both")
    assert {name for name in alone if alone[name] != both[name]} == {"export.json", ".segmill-files"}
    assert all(name.startswith("validation/") for name in both.keys() - alone.keys())


@pytest.mark.parametrize("format", ["coco", "odvg"])
def test_pycocotools_reads_the_validation_side(pair, tmp_path, format):
    export(pair[0], tmp_path, format, validation=pair[1])
    truth = COCO(tmp_path / "validation" / "instances.json")
    boxes = [[tuple(a["bbox"]) for a in truth.imgToAnns[number]] for number in range(1, 6)]
    assert boxes == [[item.bbox for item in sample.objects] for sample in samples_of(pair[1])]


def test_yolo_and_voc_name_each_side(pair, tmp_path):
    export(pair[0], tmp_path / "yolo", "yolo", validation=pair[1])
    data = yaml.safe_load((tmp_path / "yolo" / "data.yaml").read_bytes())
    export(pair[0], tmp_path / "voc", "voc", validation=pair[1])
    root = tmp_path / "voc" / "VOCdevkit" / "VOC2012"
    for side, dataset in zip(("train", "val"), pair, strict=True):
        images = tmp_path / "yolo" / data[side]
        assert files(images) == jpegs(dataset)
        labels = [images.with_name("labels") / f"{path.stem}.txt" for path in sorted(images.iterdir())]
        counts = [len(sample.objects) for sample in samples_of(dataset)]
        assert [len(path.read_text().splitlines()) for path in labels] == counts
        keys = (root / "ImageSets" / "Main" / f"{side}.txt").read_text().split()
        assert [(root / "JPEGImages" / f"{key}.jpg").read_bytes() for key in keys] == jpegs(dataset)
        assert [(root / "Annotations" / f"{key}.xml").read_text().count("<object>") for key in keys] == counts


def test_refs_of_both_sides_share_a_file_and_validation_keeps_its_ids(pair, tmp_path):
    export(pair[0], tmp_path / "both", "refcoco", validation=pair[1])
    export(pair[1], tmp_path / "alone", "refcoco")
    both, alone = (pickle.loads((tmp_path / name / "refs(unc).p").read_bytes()) for name in ("both", "alone"))
    assert [ref["sentences"] for ref in both if ref["split"] == "val"] == [ref["sentences"] for ref in alone]
    truth = COCO(tmp_path / "both" / "instances.json")
    assert len(truth.imgs) == 17 and len({ref["ref_id"] for ref in both}) == len(both) > len(alone) > 0
    for ref in both:
        name = truth.imgs[truth.anns[ref["ann_id"]]["image_id"]]["file_name"]
        assert name == ref["file_name"] and name.startswith("val-") == (ref["split"] == "val")


def test_lvis_frequencies_are_the_training_sets(tmp_path):
    dog = thing(1, rectangle(0, 0, 9, 9))
    dog.segment = ""
    train = write_dataset(tmp_path / "train", [scene([dog])] * 11)
    export(train, tmp_path / "dest", "lvis", validation=write_dataset(tmp_path / "val", [scene([dog])]))
    category = load(tmp_path / "dest" / "validation" / "instances.json")["categories"][0]
    assert (category["frequency"], category["image_count"]) == ("c", 1)


def refused(train, validation, dest, message, **options):
    with pytest.raises(SegmillError, match=message):
        export(train, dest, validation=validation, **options)
    assert not list(dest.glob("*"))


def test_the_same_dataset_or_a_copy_is_refused(pair, tmp_path):
    for validation in (pair[0], shutil.copytree(pair[0], tmp_path / "copy")):
        refused(pair[0], validation, tmp_path / "dest", "has the same samples")


def test_shared_cut_outs_are_refused_and_an_earlier_export_stays(pair, demo_bank, tmp_path):
    compose(demo_bank, tmp_path / "unsplit", 20, seed=1, **SMALL)
    refused(pair[0], tmp_path / "unsplit", tmp_path / "dest", "both paste from")
    export(pair[0], tmp_path / "dest")
    before = contents(tmp_path / "dest")
    with pytest.raises(SegmillError, match="both paste from"):
        export(tmp_path / "unsplit", tmp_path / "dest", validation=pair[1], overwrite=True)
    assert contents(tmp_path / "dest") == before


def test_namesakes_from_other_inputs_are_noted_and_a_shared_background_is_refused(tmp_path):
    for shade, side in enumerate(("train", "val")):
        save_image(tmp_path / side / "cutouts" / "box" / "1.png", block(60, 60, (99 * shade, 9, 9)))
        save_image(tmp_path / side / "photos" / "2.png", block(96, 96, (9, 99 * shade, 9)))
        import_bank(tmp_path / side / "cutouts", tmp_path / f"{side}-bank", workers=1)
    for name, bank, photos in (("a", "train", "train"), ("b", "val", "val"), ("c", "val", "train")):
        compose(tmp_path / f"{bank}-bank", tmp_path / name, 2, backgrounds=tmp_path / photos / "photos", **SMALL)
    refused(tmp_path / "a", tmp_path / "c", tmp_path / "dest", r"both have the background '2\.png'")
    (note,) = export(tmp_path / "a", tmp_path / "dest", validation=tmp_path / "b").notes
    assert "2, such as '2.png'" in note


@pytest.mark.parametrize("other", [Category(90, "cat"), Category(91, "../x")])
def test_categories_must_agree(tmp_path, other):
    train = write_dataset(tmp_path / "train", [scene()])
    validation = write_dataset(tmp_path / "val", [scene()] * 2, [other, *CATEGORIES[1:]])
    refused(train, validation, tmp_path / "dest", "only .*train has '../x' with the id 90")


def test_options_that_need_validation_or_exclude_it(pair, tmp_path):
    refused(pair[0], None, tmp_path, "doesn't start without a validation set", format="rfdetr")
    refused(*pair, tmp_path, "`part_size` can't go with `validation`", part_size=3)


def test_the_command_counts_both_sides(pair, tmp_path):
    done = run_cli("export", pair[0], tmp_path, "--format", "yolo-boxes", "--validation", pair[1])
    assert done.returncode == 0
    assert "has 12 images" in done.stdout and "Its validation set has 5 images" in done.stdout

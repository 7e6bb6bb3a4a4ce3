import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from segmill.engine.errors import SegmillError
from segmill.engine.io.folders import locked
from segmill.exporters.dataset.shards import read_dataset
from segmill.exporters.exporting.destination import STAGE
from segmill.pipelines.compose import compose
from segmill.pipelines.export import FORMATS, export
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.verify import verify
from tests.command import run_cli
from tests.exporters.made import contents, drawn, load, scene, thing, write_dataset
from tests.support import mask_of, samples_of


def detections(dataset):
    """The stored labels as a perfect model's results."""
    return [
        {
            "image_id": image_id,
            "category_id": item.category_id,
            "score": 1.0,
            "segmentation": {"size": list(item.segmentation.size), "counts": item.segmentation.counts},
        }
        for image_id, sample in enumerate(samples_of(dataset), 1)
        for item in sample.objects
    ]


@pytest.mark.parametrize(("masks", "kind"), [("rle", "segm"), ("polygon", "segm"), ("rle", "bbox")])
def test_three_shards_score_ap_1_in_pycocotools(dataset, tmp_path, masks, kind):
    export(dataset, tmp_path, "coco", masks=masks)
    truth = COCO(tmp_path / "instances.json")
    evaluation = COCOeval(truth, truth.loadRes(detections(dataset)), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
    assert len(truth.anns) == len(detections(dataset))
    copies = [(tmp_path / "images" / image["file_name"]).read_bytes() for image in truth.imgs.values()]
    assert copies == [stored.jpeg for stored in read_dataset(dataset)]


def test_the_lvis_api_scores_ap_1(dataset, tmp_path, monkeypatch):
    lvis = pytest.importorskip("lvis")
    monkeypatch.setattr(np, "float", float, raising=False)  # lvis 0.5.3 is older than its removal
    export(dataset, tmp_path, "lvis")
    truth = lvis.LVIS(str(tmp_path / "instances.json"))
    evaluation = lvis.LVISEval(truth, lvis.LVISResults(truth, detections(dataset)), "segm")
    evaluation.run()
    assert evaluation.results["AP"] == pytest.approx(1)
    assert all((tmp_path / image["coco_url"]).is_file() for image in truth.imgs.values())


def test_every_composed_mask_survives_exactly(dataset, tmp_path):
    masks = [mask_of(item) for sample in samples_of(dataset) for item in sample.objects]
    for kind in ("rle", "polygon"):
        export(dataset, tmp_path / kind, masks=kind)
        annotations = load(tmp_path / kind / "instances.json")["annotations"]
        assert np.array_equal([drawn(a["segmentation"], 256, 320) for a in annotations], masks)
    export(dataset, tmp_path / "flat", "panoptic")
    found = []
    for annotation in load(tmp_path / "flat" / "panoptic.json")["annotations"]:
        ids = np.asarray(Image.open(tmp_path / "flat" / "panoptic" / annotation["file_name"])) @ [1, 256, 65536]
        found += [ids == segment["id"] for segment in annotation["segments_info"]]
    assert np.array_equal(found, masks)


def test_objects_on_hosts_are_sound_and_exact_as_polygons(data, demo_bank, tmp_path):
    compose(demo_bank, tmp_path / "out", 12, size=256, hosts=data / "coco" / "instances.json", workers=1, device="cpu")
    assert verify(tmp_path / "out").faults == []
    export(tmp_path / "out", tmp_path / "dest", masks="polygon")
    masks = [mask_of(item) for sample in samples_of(tmp_path / "out") for item in sample.objects]
    annotations = load(tmp_path / "dest" / "instances.json")["annotations"]
    assert np.array_equal([drawn(a["segmentation"], 256, 256) for a in annotations], masks)


def test_parts_and_a_limit_cut_across_shards(dataset, tmp_path):
    export(dataset, tmp_path / "whole")
    summary = export(dataset, tmp_path / "cut", limit=23, part_size=7)
    folders = sorted((tmp_path / "cut").glob("part-*"))
    parts = [load(folder / "instances.json") for folder in folders]
    whole = load(tmp_path / "whole" / "instances.json")
    assert (summary.images, summary.parts, [len(part["images"]) for part in parts]) == (23, 4, [7, 7, 7, 2])
    assert [a for part in parts for a in part["annotations"]] == [a for a in whole["annotations"] if a["image_id"] < 24]
    for folder, part in zip(folders, parts, strict=True):
        assert set(contents(folder)) == {"instances.json", *(f"images/{i['file_name']}" for i in part["images"])}


@pytest.mark.slow
def test_workers_change_no_byte(dataset, tmp_path):
    for workers in (1, 2):
        export(dataset, tmp_path / str(workers), "lvis", part_size=12, max_negatives=2, workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


@pytest.mark.slow
def test_ten_times_the_samples_take_under_twice_the_memory(tmp_path):
    sample = scene([thing(1, np.random.default_rng(0).random((100, 120)) < 0.5)])
    peaks = []
    for count in (200, 2000):
        write_dataset(tmp_path / f"in{count}", [sample] * count, shard_size=200)
        tracemalloc.start()
        export(tmp_path / f"in{count}", tmp_path / f"out{count}", workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_other_files_are_never_overwritten(dataset, tmp_path):
    (tmp_path / "instances.json").write_text("mine")
    for dest, message in ((tmp_path, "already holds other files"), (tmp_path / "instances.json", "is a file")):
        with pytest.raises(SegmillError, match=message):
            export(dataset, dest)
    assert contents(tmp_path) == {"instances.json": b"mine"}


def test_an_interrupted_export_shows_nothing_and_can_be_run_again(dataset, tmp_path):
    class Interrupt(Progress):
        def advance(self, count):
            assert [path.name for path in tmp_path.iterdir()] == [STAGE]
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(dataset, tmp_path, progress=Interrupt())
    assert not list(tmp_path.iterdir())
    (tmp_path / STAGE / "images").mkdir(parents=True)  # as a killed export leaves it
    with locked(tmp_path), pytest.raises(SegmillError, match="Another job"):
        export(dataset, tmp_path)
    export(dataset, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        ".segmill-files",
        "export.json",
        "images",
        "instances.json",
    ]


@pytest.mark.parametrize("limit", [None, 11])
def test_a_flipped_bit_fails_the_export_even_before_a_limit(dataset, tmp_path, limit):
    shard = shutil.copytree(dataset, tmp_path / "bad") / "shard-000001.tar"
    content = bytearray(shard.read_bytes())
    content[2000] ^= 1
    shard.write_bytes(content)
    with pytest.raises(SegmillError, match=r"shard-000001\.tar is damaged"):
        export(tmp_path / "bad", tmp_path / "dest", limit=limit)
    assert not list((tmp_path / "dest").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "dota"}, ", ".join(FORMATS)),
        ({"masks": "bitmap"}, "must be rle or polygon"),
        ({"format": "yolo", "masks": "rle"}, "does not apply to yolo"),
        ({"limit": 0}, "`limit` must be"),
        ({"part_size": -1}, "`part_size` must be"),
        ({"phrase_share": 0.3}, "only for odvg"),
        ({"format": "odvg", "phrase_share": float("nan")}, "from 0 to 1"),
        ({"format": "lvis", "max_negatives": -1}, "0 or more"),
        ({"workers": 0}, "`workers` must be"),
    ],
)
def test_a_bad_option_is_named(dataset, tmp_path, options, message):
    with pytest.raises(SegmillError, match=message):
        export(dataset, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_says_what_was_left_out(dataset, tmp_path):
    done = run_cli("export", dataset, tmp_path, "--format", "yolo", "--limit", 3)
    expressions = sum(len(sample.expressions) for sample in samples_of(dataset)[:3])
    assert done.returncode == 0
    assert "has 3 images" in done.stdout
    assert f" {expressions}  expressions" in done.stdout

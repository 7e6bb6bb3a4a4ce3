"""`size="host"`: each scene has the size of its photo, whose labels lose only the pasted pixels."""

import json

import numpy as np
import pytest
import simplejpeg
from PIL import Image
from pycocotools import mask as coco

from segmill.api import Scenes, SegmillError, ShardDataset, collate, compose, export, preview, read_dataset, verify
from segmill.engine.compositor.backends import Backends
from tests.support import mask_of, samples_of, save_image

SIZES = [(96, 64), (75, 101), (96, 64), (128, 33), (47, 90)]  # two widths can't be spliced


def make_hosts(folder, sizes, masks=True):
    images = []
    annotations = []
    for number, (width, height) in enumerate(sizes):
        ramp = np.add.outer(np.linspace(0, 100, height), np.linspace(0, 100, width))
        save_image(folder / f"{number}.png", ramp[..., None] + (0, 10 * number, 40))
        images.append({"id": number, "file_name": f"{number}.png", "width": width, "height": height})
        outline = [0.2 * width, 0.1 * height, 0.7 * width, 0.3 * height, 0.4 * width, 0.8 * height]
        box = [0.2 * width, 0.1 * height, 0.5 * width, 0.7 * height]
        annotation = {"id": number, "image_id": number, "category_id": 90, "bbox": box}
        annotations.append(annotation | {"segmentation": [outline] if masks else []})
    content = {"images": images, "annotations": annotations, "categories": [{"id": 90, "name": "sail"}]}
    (folder / "hosts.json").write_text(json.dumps(content))
    return folder / "hosts.json"


@pytest.fixture(scope="module")
def keywords(tmp_path_factory):
    return {"hosts": make_hosts(tmp_path_factory.mktemp("hosts"), SIZES), "size": "host", "objects": "2-4"}


@pytest.fixture(scope="module")
def mixed(demo_bank, keywords, tmp_path_factory):
    out = tmp_path_factory.mktemp("mixed") / "out"
    compose(demo_bank, out, 15, shard_size=7, workers=1, device="cpu", **keywords)
    return out


def test_photos_and_their_masks_stay_as_they_are(mixed, keywords):
    annotations = json.loads(keywords["hosts"].read_text())["annotations"]
    hidden = 0
    for stored in read_dataset(mixed):
        sample = stored.labels()
        number = int(sample.background.removesuffix(".png"))
        assert (sample.width, sample.height) == SIZES[number]
        own, *pasted = map(mask_of, sample.objects)
        covered = np.any(pasted, 0)
        drawn = coco.decode(coco.frPyObjects(annotations[number]["segmentation"], *own.shape))[..., 0] > 0
        assert pasted and np.array_equal(own, drawn & ~covered)
        hidden += (drawn & covered).sum()
        photo = np.array(Image.open(keywords["hosts"].with_name(sample.background)), int)
        assert np.median(abs(simplejpeg.decode_jpeg(stored.jpeg) - photo)[~covered]) <= 2
    assert hidden
    assert not verify(mixed).faults


@pytest.mark.slow
def test_a_sample_depends_on_neither_shards_workers_nor_cache(mixed, demo_bank, keywords, tmp_path):
    compose(demo_bank, tmp_path, 15, shard_size=4, workers=2, device="cpu", cache_mb=0, **keywords)
    assert list(read_dataset(tmp_path)) == list(read_dataset(mixed))
    scenes = Scenes(demo_bank, 15, **keywords)
    assert [scene.sample for scene in scenes] == samples_of(mixed)
    assert scenes[9].sample == samples_of(mixed)[9]
    assert all(scene.image.shape[:2] == scene.masks.shape[1:] for scene in scenes)


@pytest.mark.slow
def test_triton_gives_the_same_labels(mixed, demo_bank, keywords, tmp_path, triton_device):
    compose(demo_bank, tmp_path, 2, workers=1, device=Backends(triton_device, "turbo", "turbo"), cache_mb=8, **keywords)
    assert samples_of(tmp_path) == samples_of(mixed)[:2]
    assert not verify(tmp_path).faults


def test_exports_previews_and_loaders_take_mixed_sizes(mixed, tmp_path):
    for name in ("coco", "panoptic", "yolo", "voc"):
        assert export(mixed, tmp_path / name, name).images == 15
    for image in json.loads((tmp_path / "coco" / "instances.json").read_text())["images"]:
        assert Image.open(tmp_path / "coco" / "images" / image["file_name"]).size == (image["width"], image["height"])
    assert preview(mixed, tmp_path / "a.png").shown == preview(mixed, tmp_path / "a.html").shown == 15
    images, targets = collate(list(ShardDataset(mixed)))
    assert [image.shape[1:] for image in images] == [target["masks"].shape[1:] for target in targets]


def test_photos_beyond_the_limits(demo_bank, tmp_path):
    hosts = make_hosts(tmp_path, [(5120, 500), (31, 80)])
    summary = compose(demo_bank, tmp_path / "out", 2, hosts=hosts, size="host", objects=1, workers=1, device="cpu")
    assert summary.skipped == {"1.png": "a side would be under 32 pixels"}
    assert "Scaled down to the limit of 4,096 pixels a side: 1 host." in summary.notes
    assert {(sample.width, sample.height) for sample in samples_of(tmp_path / "out")} == {(4096, 400)}


def test_a_kept_box_is_never_covered_nor_taken_for_a_mask(demo_bank, tmp_path):
    hosts = make_hosts(tmp_path, SIZES, masks=False)
    out = tmp_path / "out"
    settings = {"backgrounds.keep_boxes": True}
    compose(demo_bank, out, 5, hosts=hosts, size="host", objects=3, settings=settings, workers=1, device="cpu")
    assert {(sample.objects[0].origin, sample.objects[0].visible_fraction) for sample in samples_of(out)} == {
        ("box", 1)
    }
    export(out, tmp_path / "coco")
    for annotation in json.loads((tmp_path / "coco" / "instances.json").read_text())["annotations"]:
        assert ("segmentation" in annotation) == (annotation["category_id"] != 90)
    with pytest.raises(SegmillError, match="yolo needs a mask for every object"):
        export(out, tmp_path / "yolo", "yolo")
    with pytest.raises(SegmillError, match="a box and no mask"):
        list(ShardDataset(out))


def test_it_needs_hosts(demo_bank, tmp_path):
    with pytest.raises(SegmillError, match="each photo of `hosts`"):
        compose(demo_bank, tmp_path, 1, size="host")

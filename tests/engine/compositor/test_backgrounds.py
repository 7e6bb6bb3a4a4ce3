import json
import shutil

import cv2
import numpy as np
import pytest
import simplejpeg
from PIL import Image, ImageOps
from pycocotools import mask as coco

from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.host_masks import view_of
from segmill.engine.backgrounds.photos import photos_in
from segmill.engine.errors import SegmillError
from segmill.engine.sources.coco_file import Photo
from segmill.engine.sources.labelled import LabelledObject
from segmill.exporters.dataset.manifest import read_manifest
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines.compose import compose
from tests.support import mask_of, samples_of, save_image

ONE = {"workers": 1, "device": "cpu"}


def test_exif_rotations_come_out_upright(data):
    photos = photos_in(data / "images" / "exif", False, 0, Canvas(96, 64, 95))
    pictures = {photos.name(n): simplejpeg.decode_jpeg(photos.jpeg(n)).astype(int) for n in range(12)}
    for name, picture in pictures.items():
        assert np.abs(picture - pictures[name[:-5] + "1.jpg"]).mean() < 4


def test_every_sample_image_is_a_usable_background(real_data):
    photos = photos_in(real_data / "images", False, 0, Canvas(32, 32, 95))
    numbers = {photos.pick(index)[0] for index in range(178)}
    assert len(numbers) == 178 and not photos.skipped
    cmyk = next(number for number in numbers if "cmyk" in photos.name(number))
    expected = ImageOps.fit(Image.open(real_data / "images" / photos.name(cmyk)).convert("RGB"), (32, 32))
    assert np.abs(simplejpeg.decode_jpeg(photos.jpeg(cmyk)).astype(int) - expected).mean() < 12


@pytest.mark.parametrize("shape", [(100, 400), (300, 90), (50, 3000)])
def test_photos_are_cropped_and_never_stretched(demo_bank, tmp_path, shape):
    squares = (np.add.outer(np.arange(shape[0]) // 10, np.arange(shape[1]) // 10) % 2) * 255
    save_image(tmp_path / "photos" / "board.png", squares)
    compose(demo_bank, tmp_path / "out", 3, size=(240, 200), objects=1, backgrounds=tmp_path / "photos", **ONE)
    for stored in read_dataset(tmp_path / "out"):
        white = (simplejpeg.decode_jpeg(stored.jpeg).min(-1) > 200).astype(np.uint8)
        widths, heights = cv2.connectedComponentsWithStats(white, connectivity=4)[2][1:, 2:4].T
        assert np.percentile(widths, 80) == pytest.approx(np.percentile(heights, 80), abs=2)
        assert not stored.labels().exhaustive and stored.labels().background == "board.png"


def test_unreadable_photos_are_named_and_the_rest_used(demo_bank, tmp_path):
    photos = tmp_path / "photos"
    whole = save_image(photos / "good.jpg", np.random.default_rng(0).integers(0, 256, (90, 90, 3))).read_bytes()
    (photos / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (photos / "._good.jpg").write_bytes(b"litter")
    settings = {"backgrounds.object_free": True}
    summary = compose(demo_bank, tmp_path / "out", 6, size=64, backgrounds=photos, settings=settings, **ONE)
    assert summary.skipped == {"cut.jpg": "not a readable image"}
    assert {(s.background, s.exhaustive) for s in samples_of(tmp_path / "out")} == {("good.jpg", True)}
    (photos / "good.jpg").unlink()
    with pytest.raises(SegmillError, match=r"No background .* cut\.jpg"):
        compose(demo_bank, tmp_path / "other", 6, size=64, backgrounds=photos, **ONE)
    assert not (tmp_path / "other").exists()


def host_set(folder, **extra):
    """A 100x80 photo with a large polygon, a tiny one and a crowd in RLE."""
    save_image(folder / "images" / "host.png", np.zeros((80, 100, 3)))
    crowd = {"size": [80, 100], "counts": [80 * 90, 80 * 10]}
    shapes = [[[10, 10, 70, 10, 70, 70, 10, 70]], [[40, 38, 42, 38, 42, 40, 40, 40]], crowd]
    annotations = [
        {"id": 2**40 + i, "image_id": 1, "category_id": (7, 50, 7)[i], "segmentation": shape, "iscrowd": i // 2}
        for i, shape in enumerate(shapes)
    ]
    categories = [{"id": 7, "name": "mug"}, {"id": 50, "name": "ant"}, {"id": 9, "name": "key"}]
    images = [{"id": 1, "width": 100, "height": 80, "file_name": "host.png", **extra}]
    (folder / "hosts.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder / "hosts.json"


def test_a_hosts_masks_lose_exactly_the_pasted_pixels(demo_bank, tmp_path):
    hosted = {"hosts": host_set(tmp_path), "settings": {"backgrounds.complete": True}}
    compose(demo_bank, tmp_path / "out", 30, "x-paste", size=(200, 160), **hosted, **ONE)
    assert [category.id for category in read_manifest(tmp_path / "out").categories] == [7, 50, 9]
    whole = np.zeros((3, 160, 200), bool)
    whole[0, 20:140, 20:140] = whole[1, 76:80, 80:84] = whole[2, :, 180:] = True
    hidden = 0
    for sample in samples_of(tmp_path / "out"):
        covered = np.any([mask_of(item) for item in sample.objects if item.origin == "pasted"], 0)
        hosts = {int(item.segment) - 2**40: item for item in sample.objects if item.origin == "host"}
        for i, visible in enumerate(whole & ~covered):
            assert 2 * visible.sum() >= whole[i].sum()
            np.testing.assert_array_equal(mask_of(hosts[i]), visible)
            assert hosts[i].visible_fraction == visible.sum() / whole[i].sum() and hosts[i].iscrowd == (i == 2)
            assert list(hosts[i].bbox) == coco.toBbox(coco.encode(np.asfortranarray(visible, np.uint8))).tolist()
        hidden += hosts[0].visible_fraction < 0.9
        assert sample.exhaustive and [item.id for item in sample.objects] == list(range(1, len(sample.objects) + 1))
    assert hidden > 15


def test_lvis_lists_are_carried_through_and_kept_true(demo_bank, tmp_path):
    hosts = host_set(tmp_path, neg_category_ids=[9], not_exhaustive_category_ids=[50])
    compose(demo_bank, tmp_path / "out", 20, size=(100, 80), objects=4, hosts=hosts, **ONE)
    negatives = set()
    for sample in samples_of(tmp_path / "out"):
        present = {item.category_id for item in sample.objects}
        assert not sample.exhaustive and set(sample.neg_category_ids) == {9} - present
        assert set(sample.not_exhaustive_category_ids) == {50} | present - {7, 9}
        assert all(e.targets and " ant" not in e.text for e in sample.expressions)
        negatives.add(sample.neg_category_ids)
    assert negatives == {(), (9,)}


def test_host_masks_follow_the_photo_through_the_crop(data, demo_bank, tmp_path):
    """The photo is painted with its own first mask, so the label must cover what is bright."""
    content = json.loads((data / "coco" / "instances.json").read_text())
    annotation = max(content["annotations"][:40], key=lambda a: a["area"] * (not a["iscrowd"]))
    photo = next(image for image in content["images"] if image["id"] == annotation["image_id"])
    mask = coco.decode(coco.merge(coco.frPyObjects(annotation["segmentation"], photo["height"], photo["width"])))
    save_image(tmp_path / "images" / photo["file_name"], 255 * mask, quality=95)
    (tmp_path / "a.json").write_text(json.dumps({**content, "annotations": [annotation]}))
    summary = compose(demo_bank, tmp_path / "out", 5, size=(300, 350), objects=1, hosts=tmp_path / "a.json", **ONE)
    shutil.rmtree(tmp_path / "images")
    assert len(summary.skipped) == 79
    for stored in read_dataset(tmp_path / "out"):
        host, pasted = map(mask_of, stored.labels().objects)
        bright = (simplejpeg.decode_jpeg(stored.jpeg).min(-1) > 127) & ~pasted
        assert (host & bright).sum() > 0.97 * (host | bright).sum()


def test_hosts_with_boxes_alone_are_refused(demo_bank, tmp_path):
    content = json.loads(host_set(tmp_path).read_text())
    content["annotations"][0]["segmentation"] = []
    (tmp_path / "hosts.json").write_text(json.dumps(content))
    with pytest.raises(SegmillError, match="1 × it has an object with no mask"):
        compose(demo_bank, tmp_path / "out", 2, hosts=tmp_path / "hosts.json", **ONE)


@pytest.mark.parametrize("drop", [0, 3])
def test_a_wire_keeps_its_length_when_its_host_is_scaled_down(drop):
    for top in range(100, 108):
        outline = [50, top, 750, top + drop, 750, top + drop + 2, 50, top + 2]
        wire = LabelledObject("1", 1, json.dumps([outline]).encode())
        view = view_of(Photo(1, 800, 800), [wire], (0, 100, 100, 0, 0), (100, 100), False)
        assert coco.toBbox(view.objects[0].mask)[2] == pytest.approx(700 / 8, abs=4)

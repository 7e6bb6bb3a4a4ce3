"""A user's own labelled photos as an export's validation set."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.manifest import MANIFEST
from segmill.pipelines.export import export
from tests.engine.sources.made_sets import put, voc_object, voc_xml
from tests.exporters.made import contents, drawn, load, rectangle, rle_of, scene, thing, write_dataset

OURS = [Category(1, "dog"), Category(5, "teddy bear"), Category(9, "couch", ("sofa",))]
TRIANGLE = [10.25, 20.5, 70.5, 20.5, 10.25, 60.75]
BOX = [10.25, 20.5, 60.25, 40.25]


@pytest.fixture
def train(tmp_path):
    return write_dataset(tmp_path / "train", [scene([thing(1, rectangle(0, 0, 9, 9))], background="7.jpg")], OURS)


def photo(path, orientation=1):
    """120x100 as stored."""
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.random.default_rng(list(path.name.encode())).integers(0, 256, (100, 120, 3), np.uint8)).save(
        path, exif=exif
    )
    return path


def labelled(folder, photos, names=("dog",), size=(120, 100)):
    """A COCO file. `photos` has each name's annotations, which are of the first class unless they say otherwise."""
    images = [{"id": n, "file_name": name, "width": size[0], "height": size[1]} for n, name in enumerate(photos)]
    found = [{"image_id": n, "category_id": 1} | one for n, own in enumerate(photos.values()) for one in own]
    for name in photos:
        if not (folder / name).exists():
            photo(folder / name)
    categories = [{"id": n, "name": name} for n, name in enumerate(names, 1)]
    annotations = [{"id": n} | one for n, one in enumerate(found)]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return folder / "a.json"


def numbers(path):
    return [list(map(float, line.split())) for line in path.read_text().splitlines()]


def test_cocos_photos_boxes_and_masks_come_out_as_they_went_in(data, tmp_path):
    truth = COCO(data / "coco" / "instances.json")
    categories = [Category(1000 - number, entry["name"]) for number, entry in truth.cats.items()]
    train = write_dataset(tmp_path / "train", [scene()], categories)
    summary = export(train, tmp_path / "dest", validation=data / "coco" / "instances.json")
    found = COCO(tmp_path / "dest" / "validation" / "instances.json")
    assert summary.validation.images == len(found.imgs) == len(truth.imgs)
    for old, new in zip(truth.imgs.values(), found.imgs.values(), strict=True):
        copy = tmp_path / "dest" / "validation" / "images" / new["file_name"]
        assert copy.read_bytes() == (data / "coco" / "images" / old["file_name"]).read_bytes()
        for before, after in zip(truth.imgToAnns[old["id"]], found.imgToAnns[new["id"]], strict=True):
            assert (1000 - after["category_id"], after["iscrowd"]) == (before["category_id"], before["iscrowd"])
            assert after["bbox"] == pytest.approx(before["bbox"], abs=0.011)
            assert np.array_equal(found.annToMask(after), truth.annToMask(before))


def test_coordinates_between_pixels_are_kept(train, tmp_path):
    source = labelled(tmp_path / "real", {"a.jpg": [{"bbox": BOX, "segmentation": [TRIANGLE]}]})
    for format in ("yolo", "yolo-boxes", "rfdetr", "voc", "panoptic"):
        export(train, tmp_path / format, format, validation=source)
    (polygon,) = numbers(tmp_path / "yolo" / "validation" / "labels" / "val-000001-a.txt")
    assert np.allclose(np.multiply(polygon[1:], (120, 100) * 3), TRIANGLE, atol=1e-3)
    (box,) = numbers(tmp_path / "yolo-boxes" / "validation" / "labels" / "val-000001-a.txt")
    assert np.allclose(np.multiply(box[1:], (120, 100) * 2), [40.375, 40.625, 60.25, 40.25], atol=1e-3)
    (annotation,) = load(tmp_path / "rfdetr" / "valid" / "_annotations.coco.json")["annotations"]
    assert (annotation["bbox"], annotation["segmentation"]) == (BOX, [TRIANGLE])
    edges = ElementTree.parse(next((tmp_path / "voc").rglob("val-*.xml"))).find("object/bndbox")
    assert np.allclose([int(edge.text) for edge in edges], [11.25, 21.5, 70.5, 60.75], atol=0.5)
    ids = Image.open(tmp_path / "panoptic" / "validation" / "panoptic" / "val-000001-a.png")
    assert np.array_equal(np.asarray(ids)[..., 0], drawn([TRIANGLE]))


def test_a_yolo_dataset_gives_its_validation_split_in_our_class_order(train, tmp_path):
    real = tmp_path / "real"
    turned = "0.5 0.1 0.75 0.4 0.5 0.7 0.25 0.4"
    for name in ("train/a.jpg", "val/b.png"):
        photo(real / "images" / name)
        (real / "labels" / name).parent.mkdir(parents=True)
        (real / "labels" / name).with_suffix(".txt").write_text(f"0 {turned}\n")
    (real / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [Teddy_Bear, dog]\n")
    summary = export(train, tmp_path / "dest", "yolo-obb", validation=real)
    photo(real / "images/val/c.png", orientation=3)
    assert "showing no object: 1," in " ".join(export(train, tmp_path / "more", "yolo-obb", validation=real).notes)
    held_out = tmp_path / "dest" / "validation"
    assert contents(held_out / "images") == {"val-000001-b.png": (real / "images" / "val" / "b.png").read_bytes()}
    ((label, *corners),) = numbers(held_out / "labels" / "val-000001-b.txt")
    assert label == 1 and sorted(zip(corners[::2], corners[1::2], strict=True)) == [
        (0.25, 0.4),
        (0.5, 0.1),
        (0.5, 0.7),
        (0.75, 0.4),
    ]
    assert "'Teddy_Bear' as 'teddy bear'" in " ".join(summary.notes)


def test_panoptic_segments_become_masks(train, tmp_path):
    source = labelled(tmp_path / "real", {"a.jpg": []})
    content = load(source)
    content["annotations"] = [{"image_id": 0, "file_name": "a.png", "segments_info": [{"id": 513, "category_id": 1}]}]
    source.write_text(json.dumps(content))
    (tmp_path / "real" / "a").mkdir()
    mask = rectangle(3, 4, 50, 6)
    Image.fromarray((mask[..., None] * (1, 2, 0)).astype(np.uint8)).save(tmp_path / "real" / "a" / "a.png")
    export(train, tmp_path / "dest", validation=source)
    (annotation,) = load(tmp_path / "dest" / "validation" / "instances.json")["annotations"]
    assert annotation["bbox"] == [3, 4, 50, 6] and np.array_equal(drawn(annotation["segmentation"]), mask)


def test_classes_match_by_the_rule_for_joining_and_by_the_recipes_merges(train, tmp_path):
    manifest = load(train / MANIFEST) | {"recipe": {"selection": {"merge": {"puppy": "dog"}}}}
    (train / MANIFEST).write_text(json.dumps(manifest))
    names = ["sofa", "dogs", "puppy", "Dog"]
    source = labelled(tmp_path / "real", {"a.jpg": [{"bbox": BOX, "category_id": n} for n in (1, 2, 3, 4)]}, names)
    summary = export(train, tmp_path / "dest", "lvis", validation=source)
    content = load(tmp_path / "dest" / "validation" / "instances.json")
    assert [a["category_id"] for a in content["annotations"]] == [9, 1, 1]
    assert not any("segmentation" in a for a in content["annotations"])
    assert content["images"][0]["neg_category_ids"] == []  # nobody looked for teddy bears
    assert summary.validation.left_out == {"objects of classes that the training set lacks": 1}
    assert "are left out: dogs." in summary.notes[-2] and "no object of teddy bear." in summary.notes[-1]


@pytest.mark.parametrize(
    ("names", "format", "message"),
    [
        (["cat", "cow"], "coco", r"no class of .* \(cat, cow\) is one of the dataset's \(dog, teddy bear, couch\)"),
        (["Teddy_Bear", "TEDDY BEAR"], "coco", "would become one category"),
        (["dog", "cat"], "yolo", "has boxes and no masks"),
        (["dog", "cat"], "yolo-obb", "has boxes and no masks"),
        (["dog", "cat"], "refcoco", "scores expressions"),
    ],
)
def test_a_set_that_cannot_score_the_export_is_refused(train, tmp_path, names, format, message):
    source = labelled(tmp_path / "real", {"a.jpg": [{"bbox": BOX, "category_id": n} for n in (1, 2)]}, names)
    with pytest.raises(SegmillError, match=message):
        export(train, tmp_path / "dest", format, validation=source)
    assert not (tmp_path / "dest").exists()


def test_any_names_become_distinct_plain_ones_that_voc_loaders_find(train, tmp_path):
    names = ["día 1/a b.png", "día 2/a b.png", "<猫>.v2.JPG"]
    source = labelled(tmp_path / "real", {name: [{"bbox": [-5, 90, 20, 30]}] for name in names})
    export(train, tmp_path / "dest", "voc", validation=source)
    root = tmp_path / "dest" / "VOCdevkit" / "VOC2012"
    keys = (root / "ImageSets" / "Main" / "val.txt").read_text("ascii").split()
    copies = [(root / "JPEGImages" / f"{key}.jpg").read_bytes() for key in keys]
    assert copies == [(source.parent / name).read_bytes() for name in names]
    edges = ElementTree.parse(root / "Annotations" / f"{keys[2]}.xml").find("object/bndbox")
    assert [edge.text for edge in edges] == ["1", "91", "15", "100"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_of_stored_pixels_are_turned_upright(train, tmp_path, orientation):
    mask = rectangle(10, 20, 50, 5) | rectangle(10, 20, 5, 30)
    shapes = [[10, 20, 60, 20, 60, 25, 15, 25, 15, 50, 10, 50]], {"size": [100, 120], "counts": rle_of(mask).counts}
    photo(tmp_path / "real" / "a.jpg", orientation)
    source = labelled(tmp_path / "real", {"a.jpg": [{"bbox": [10, 20, 50, 30], "segmentation": s} for s in shapes]})
    export(train, tmp_path / "dest", validation=source)
    picture = Image.fromarray(mask)
    picture.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(picture))
    content = load(tmp_path / "dest" / "validation" / "instances.json")
    assert [(image["width"], image["height"]) for image in content["images"]] == [(100, 120)]
    for annotation in content["annotations"]:
        assert np.array_equal(drawn(annotation["segmentation"]), upright)
        assert tuple(annotation["bbox"]) == thing(1, upright).bbox


def test_unusable_photos_are_named_and_left_out_whole(train, tmp_path):
    good = {"segmentation": [TRIANGLE]}
    faults = {
        "boxed.jpg": [good, {"bbox": BOX}],
        "odd.jpg": [good, {"segmentation": [[1, 2, 3]]}],
        "unlisted.jpg": [good | {"category_id": 77}],
    } | {name: [good] for name in ("gone.jpg", "text.jpg", "small.jpg", "upside.jpg")}
    photo(tmp_path / "real" / "upside.jpg", 3)
    source = labelled(tmp_path / "real", faults | {"good.jpg": [good], "empty.jpg": []})
    (source.parent / "gone.jpg").unlink()
    (source.parent / "text.jpg").write_text("no image")
    Image.new("RGB", (60, 50)).save(source.parent / "small.jpg")
    summary = export(train, tmp_path / "dest", "yolo", validation=source)
    assert (summary.validation.images, sum(summary.validation.left_out.values()) - 2) == (2, 7)
    assert [note.split(": ")[1] for note in summary.notes if note.startswith("Left out of the")] == list(faults)
    assert len(contents(tmp_path / "dest" / "validation")) == 4

    (source.parent / "good.jpg").unlink()
    with pytest.raises(SegmillError, match=r"no object to score a model on\. 8 photos can't be used, such as boxed"):
        export(train, tmp_path / "other", "yolo", validation=source)
    assert not list((tmp_path / "other").iterdir())


def test_a_training_image_is_refused_and_a_backgrounds_namesake_is_noted(train, tmp_path):
    source = labelled(tmp_path / "real", {"day/7.jpg": [{"bbox": BOX}]})
    assert "such as '7.jpg'" in export(train, tmp_path / "dest", validation=source).notes[-1]
    shutil.copy(tmp_path / "dest" / "images" / "0000000000.jpg", source.parent / "day" / "7.jpg")
    with pytest.raises(SegmillError, match=r"day/7\.jpg is one of the images to train on"):
        export(train, tmp_path / "other", validation=source)


def test_a_training_folder_is_not_taken_for_the_validation_set(train, tmp_path):
    labelled(tmp_path / "set" / "train", {"a.jpg": [{"bbox": [5, 5, 20, 20]}]})
    with pytest.raises(SegmillError, match="no validation split"):
        export(train, tmp_path / "out", "coco", validation=tmp_path / "set")


def test_a_difficult_object_stays_so_or_the_mark_is_counted(train, tmp_path):
    objects = [voc_object("dog", (9, 9 + 40 * flag, 30, 80), f"<difficult>{flag}</difficult>") for flag in (0, 1)]
    put(photo(tmp_path / "real/a.jpg").with_suffix(".xml"), voc_xml("a.jpg", objects, (120, 100)))
    marks = "marks that an object is difficult (voc keeps them)"
    assert marks not in export(train, tmp_path / "voc", "voc", validation=tmp_path / "real").validation.left_out
    (file,) = (tmp_path / "voc").rglob("val-*.xml")
    assert [flag.text for flag in ElementTree.parse(file).iter("difficult")] == ["0", "1"]
    left_out = export(train, tmp_path / "coco", validation=tmp_path / "real").validation.left_out
    assert left_out[marks] == 1

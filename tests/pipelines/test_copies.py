"""A held-out photo stays out of training, however it was saved again or cut from."""

import json
import shutil
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image, ImageOps

from segmill.api import Bank, SegmillError, augment, compose, export, import_bank
from segmill.engine.io.folders import cache_folder
from segmill.engine.io.likeness import likenesses, originals
from segmill.engine.layout.choice.split import Split
from segmill.engine.sources.cutout_sets.barred import HELD_OUT, TWIN
from segmill.engine.sources.dataset import open_dataset
from segmill.engine.sources.source import Skipped
from segmill.pipelines.augment.leaks import check_backgrounds
from segmill.pipelines.importing.filling import CAPTION
from tests.pipelines.test_splits import SIDES, used
from tests.support import block, save_image

SMALL = {"size": 96, "objects": 1, "workers": 1, "device": "cpu"}
SQUARE = [[10, 10, 60, 10, 60, 60, 10, 60]]


def scene(seed, size=(163, 121)):
    return cv2.resize(np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8), size)


def resaved(path, seed):
    return save_image(path, scene(seed, (301, 203)), quality=60)


def cut_from(seed):
    """With the photo's frame, and nothing left under what is transparent."""
    rgba = np.zeros((121, 163, 4), np.uint8)
    rgba[20:100, 30:120] = np.dstack([scene(seed), np.full((121, 163), 255)])[20:100, 30:120]
    return rgba


def labelled(folder, photos, classes=("tile",)):
    """`photos` are seeds by name."""
    for name, seed in photos.items():
        save_image(folder / name, scene(seed))
    content = {
        "images": [{"id": i, "width": 163, "height": 121, "file_name": name} for i, name in enumerate(photos)],
        "annotations": [{"id": i, "image_id": i, "category_id": 1, "segmentation": SQUARE} for i in range(len(photos))],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes, 1)],
    }
    (folder / "_annotations.coco.json").write_text(json.dumps(content))
    return folder / "_annotations.coco.json"


def bank_of(source, **options):
    bank = source.with_name(f"{source.name}.bank")
    import_bank(source, bank, workers=1, **options)
    return bank


@pytest.fixture
def own(tmp_path):
    labelled(tmp_path / "set/train", {"a.png": 0})
    labelled(tmp_path / "set/valid", {"b.png": 1})
    return tmp_path / "set"


def test_a_copy_is_known_and_a_later_frame_or_a_blank_wall_is_not(tmp_path):
    moved = scene(0)
    moved[50:55, 70:75] += 128
    exif = Image.Exif()
    exif[274] = 6
    save_image(tmp_path / "photo.png", scene(0))
    resaved(tmp_path / "resaved.jpg", 0)
    save_image(tmp_path / "turned.jpg", np.rot90(scene(0, (1603, 1201))), exif=exif)
    save_image(tmp_path / "moved.png", moved)
    save_image(tmp_path / "wall.png", scene(1) // 64 + 99)
    save_image(tmp_path / "other wall.png", scene(2) // 64 + 99)
    known = likenesses(tmp_path, ["wall.png", "photo.png"])
    asked = likenesses(tmp_path, ["resaved.jpg", "turned.jpg", "moved.png", "other wall.png", "wall.png", "none.png"])
    assert originals(asked, known) == [1, 1, None, None, 0, None]


def test_a_resaved_validation_photo_in_the_training_folder_is_skipped(own):
    labelled(own / "train", {"a.png": 0, "c.jpg": 1})
    assert [entry.file for entry in open_dataset(own).training if not entry.fault] == ["train/a.png"]


def test_augment_refuses_a_resaved_background_and_what_was_cut_from_a_copy(own, tmp_path):
    resaved(tmp_path / "photos/x.jpg", 1)
    save_image(tmp_path / "cutouts/tile/y.png", cut_from(1))
    banks = bank_of(tmp_path / "cutouts"), bank_of(labelled(tmp_path / "other", {"z.jpg": 1}))
    for options in ({"backgrounds": tmp_path / "photos"}, *({"cutouts": bank} for bank in banks)):
        with pytest.raises(SegmillError, match=r"the dataset's validation photo (valid/)?b\.png"):
            augment(own, tmp_path / "out", 1, **options)


@pytest.mark.parametrize(("pasted", "behind", "name"), [(1, 2, r"tile/y\.png"), (2, 1, r"x\.jpg")])
def test_export_refuses_scenes_made_from_a_copy(own, tmp_path, pasted, behind, name):
    resaved(tmp_path / "photos/x.jpg", behind)
    save_image(tmp_path / "cutouts/tile/y.png", cut_from(pasted))
    compose(bank_of(tmp_path / "cutouts"), tmp_path / "out", 1, backgrounds=tmp_path / "photos", **SMALL)
    with pytest.raises(SegmillError, match=f"{name}', which is the same picture as 'valid/b"):
        export(tmp_path / "out", tmp_path / "dest", validation=own)
    assert export(tmp_path / "out", tmp_path / "dest", validation=own / "train/_annotations.coco.json").notes == []
    (tmp_path / "photos/x.jpg").unlink()
    with pytest.raises(SegmillError, match="compose again"):
        export(tmp_path / "out", tmp_path / "other", validation=own)
    shutil.rmtree(cache_folder("pictures"))
    assert "only their names" in export(tmp_path / "out", tmp_path / "other", validation=own).notes[-1]


@pytest.mark.parametrize("link", ["pixels", "name"])
def test_a_cutout_file_is_on_the_side_of_its_photo(tmp_path, link):
    for seed in range(10):
        resaved(tmp_path / f"photos/IMG_000{seed}.jpg", seed)
        if link == "pixels":
            save_image(tmp_path / f"cutouts/tile/x{seed}.png", cut_from(seed))
        else:
            save_image(tmp_path / f"cutouts/tile/IMG_000{seed}-removebg.png", cut_from(seed)[19:101, 29:121])
    cut = labelled(tmp_path / "set", {f"IMG_000{seed}.png": seed for seed in range(5)})
    banks = [bank_of(tmp_path / "cutouts"), bank_of(cut)]
    seen = []
    for side in SIDES:
        keys, photos = used(banks, side, backgrounds__folder=tmp_path / "photos", selection__validation_share=0.5)
        seen.append({Path(name).stem.removesuffix("-removebg")[-1] for name in keys | photos})
    assert not seen[0] & seen[1] and len(seen[0] | seen[1]) == 10


@pytest.mark.parametrize("archived", [False, True])
def test_a_file_under_two_categories_is_left_out(tmp_path, archived):
    source = tmp_path / "cutouts"
    for name, red in {"ant/a": 0, "ant/b": 0, "ant/c": 99}.items():
        save_image(source / f"{name}.png", block(20, 20, (red, 9, 9)))
    (source / "bee").mkdir()
    shutil.copy(source / "ant/c.png", source / "bee/d.png")
    if archived:
        with tarfile.open(source / "bee/more.tar", "w") as tar:
            tar.add(source / "bee/d.png", "d.png")
        (source / "bee/d.png").unlink()
    assert import_bank(source, tmp_path / "bank", workers=1).skipped == {TWIN: 2}
    assert len(Bank(tmp_path / "bank")) == 2


@pytest.mark.parametrize(
    ("mapping", "listed", "order"),
    [
        ({"zebra": 1, "bee": 2, "tile": 3}, None, ["zebra", "bee", "tile", "ant"]),
        ({"zebra": 3}, None, ["tile", "ant", "zebra"]),
        (None, {"zebra": 1, "ant": 2}, ["zebra", "ant", "tile"]),
    ],
)
def test_the_users_class_order_comes_before_the_hosts(tmp_path, mapping, listed, order):
    hosts = labelled(tmp_path / "hosts", {"a.png": 0}, ("tile", "ant", "zebra"))
    save_image(tmp_path / "cutouts/zebra/a.png", block(40, 40))
    file = tmp_path / "map.json"
    file.write_text(json.dumps(mapping or listed))
    bank = bank_of(tmp_path / "cutouts", category_map=mapping and file)
    settings = {"selection.categories": str(file)} if listed else {}
    compose(bank, tmp_path / "out", 1, hosts=hosts, settings=settings, **SMALL)
    export(tmp_path / "out", tmp_path / "dest", "yolo-boxes")
    assert list(yaml.safe_load((tmp_path / "dest/data.yaml").read_text())["names"].values()) == order
    rows = next((tmp_path / "dest/labels").iterdir()).read_text().splitlines()
    assert [order[int(row[0])] for row in rows] == ["tile", "zebra"]


def frame(x=None):
    """From a fixed camera, with an object that a thumbnail misses."""
    pixels = scene(0, (640, 360))
    if x is not None:
        pixels[100:105, x : x + 6] = 255 * (pixels[100, x, 1] < 128)
    return pixels


def test_a_fixed_cameras_frames_are_no_copies_for_small_objects(tmp_path):
    source = tmp_path / "set"
    (source / "labels").mkdir(parents=True)
    (source / "data.yaml").write_text("{train: images/train, val: images/val, names: [tile]}")
    for name, x in {"train/a": 100, "val/c": 130, "train/copy": 130}.items():
        save_image(source / f"images/{name}.jpg", frame(x), quality=60 if "copy" in name else 90)
        (source / "labels" / name).parent.mkdir(exist_ok=True)
        (source / f"labels/{name}.txt").write_text(f"0 .1 .1 .2 .1 .2 .{3 + len(name) % 7}")
    save_image(source / "images/train/empty.jpg", frame())
    assert [entry.file for entry in open_dataset(source).photos if entry.fault] == ["images/train/copy.jpg"]
    save_image(tmp_path / "photos/x.png", frame())
    check_backgrounds(open_dataset(source), tmp_path / "photos")
    compose(bank_of(source), tmp_path / "out", 1, backgrounds=tmp_path / "photos", **SMALL)
    assert export(tmp_path / "out", tmp_path / "dest", validation=source).images == 1


def test_a_photo_whose_objects_have_lost_their_labels_is_no_host_or_background(tmp_path):
    file = labelled(tmp_path / "set", {"a.png": 0, "copy.jpg": 0, "empty.png": 1, "doubted.png": 2})
    content = json.loads(file.read_text())
    del content["annotations"][1:]
    file.write_text(json.dumps(content))
    dataset = open_dataset(file)
    assert [entry.file for entry in dataset.photos if not entry.fault] == ["a.png", "empty.png", "doubted.png"]
    dataset.photos[3].fault = Skipped("doubted.png", "a malformed label file")
    resaved(tmp_path / "photos/x.jpg", 2)
    with pytest.raises(SegmillError, match="is the dataset's train photo"):
        check_backgrounds(dataset, tmp_path / "photos")


def test_an_erased_caption_is_counted(tmp_path):
    rgba = np.zeros((300, 300, 4), np.uint8)
    rgba[20:220, 50:250] = 200, 0, 0, 255
    cv2.putText(rgba, "Pictures.com", (50, 270), cv2.FONT_HERSHEY_SIMPLEX, 1, (9, 9, 9, 255), 2)
    save_image(tmp_path / "cutouts/tile/a.png", rgba)
    summary = import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    assert (summary.segments, summary.skipped) == (1, {CAPTION: 1})


def test_distractors_are_split_and_checked_like_other_segments(tmp_path):
    for seed in range(12):
        save_image(tmp_path / "in" / ("tile", "stone")[seed % 2] / f"{seed}.png", cut_from(seed))
    options = SMALL | {"distractors": (bank := bank_of(tmp_path / "in"))}
    for side in SIDES:
        compose(
            bank, tmp_path / side, 2, settings={"selection.categories": ["tile"], "selection.split": side}, **options
        )
    assert export(tmp_path / "train", tmp_path / "fine", validation=tmp_path / "validation", workers=1).images == 2

    compose(bank, tmp_path / "all", 2, settings={"selection.categories": ["tile"]}, **options)
    with pytest.raises(SegmillError, match=r"has a distractor from 'stone/3\.png'"):
        export(tmp_path / "all", tmp_path / "leaky", validation=labelled(tmp_path / "real", {"a.png": 3}), workers=1)


def test_a_cutout_that_is_named_after_a_held_out_photo_is_refused(tmp_path):
    labelled(tmp_path / "set" / "train", {"a.png": 1})
    labelled(tmp_path / "set" / "valid", {"IMG_0050.png": 2})
    save_image(tmp_path / "in" / "tile" / "IMG_0050-removebg.png", block(30, 30))
    bank = bank_of(tmp_path / "in")
    with pytest.raises(SegmillError, match="named after"):
        augment(tmp_path / "set", tmp_path / "more", 1, cutouts=bank)
    compose(bank, tmp_path / "scenes", 1, **SMALL)
    with pytest.raises(SegmillError, match="named after"):
        export(tmp_path / "scenes", tmp_path / "out", validation=tmp_path / "set", workers=1)


def test_roboflows_version_of_a_banks_photo_is_known_by_its_name(tmp_path):
    labelled(tmp_path / "set/train", {"a.png": 1})
    labelled(tmp_path / "set/valid", {f"IMG_4008_jpg.rf.{'0' * 32}.png": 2})
    labelled(tmp_path / "originals", {"IMG_4008.png": 3})
    with pytest.raises(SegmillError, match=r"IMG_4008\.png is named after"):
        augment(tmp_path / "set", tmp_path / "out", 1, cutouts=bank_of(tmp_path / "originals"), workers=1)


def test_one_bank_may_not_bring_what_anothers_dataset_holds_out(tmp_path):
    labelled(tmp_path / "set/train", {"a.png": 1})
    labelled(tmp_path / "set/valid", {"b.png": 2})
    labelled(tmp_path / "old", {"x.png": 2, "y.png": 3, "z.png": 4})
    shutil.copy(tmp_path / "set/valid/b.png", tmp_path / "old/x.png")
    with pytest.raises(SegmillError, match=r"x\.png in .* is a validation or test photo"):
        compose([bank_of(tmp_path / "set"), bank_of(tmp_path / "old")], tmp_path / "out", 1, **SMALL)


def test_a_photos_retouched_versions_are_on_one_side(tmp_path):
    names = [f"IMG_100{photo}{change}.png" for photo in range(6) for change in ("", "_rot8", "_b")]
    labelled(tmp_path / "set", {name: seed for seed, name in enumerate(names)})
    bank = Bank(bank_of(tmp_path / "set"))
    sides = Split([bank], 0.5).held_out(bank.index["family"]).reshape(6, 3)
    assert (sides == sides[:, :1]).all() and 0 < sides.mean() < 1


def test_a_resized_copy_of_a_cutout_is_known(tmp_path):
    for seed in range(10):
        mask = cv2.circle(np.zeros((121, 163), np.uint8), (80, 60), 40 + seed, 255, -1)
        whole = Image.fromarray(np.dstack([scene(seed), mask]))
        whole.save(tmp_path / "a.png")
        whole.resize((108, 80), Image.Resampling.LANCZOS).save(tmp_path / "b.png")
        one, other = likenesses(tmp_path, ["a.png", "b.png"])
        assert originals([one], [other]) == originals([other], [one]) == [0]


CHANGES = {
    "resized": lambda image: image.resize((108, 80), Image.Resampling.LANCZOS),
    "padded": lambda image: ImageOps.expand(image, (30, 7, 90, 50)),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_cutouts_copy_goes_with_it_and_only_another_pose_may_be_another_class(tmp_path, change):
    def imported(name, own, copy):
        for seed in range(3):
            save_image(tmp_path / name / own / f"{seed}.png", cut_from(seed))
        save_image(tmp_path / name / copy, np.asarray(CHANGES[change](Image.fromarray(cut_from(1)))))
        summary = import_bank(tmp_path / name, tmp_path / f"{name}.bank", strip=0, workers=1)
        return summary.skipped, Bank(tmp_path / f"{name}.bank").index["family"].tolist()

    _, families = imported("one", "ant", "ant/copy.png")
    assert families[1] == families[3] and len(set(families)) == 3
    assert imported("split", "ant/train", "ant/val/copy.png")[0] == {HELD_OUT: 2}
    assert imported("two", "ant", "bee/copy.png")[0] == ({TWIN: 2} if change in ("resized", "padded") else {})


def test_backgrounds_that_are_mostly_filed_under_a_class_are_refused(tmp_path):
    dataset = open_dataset(labelled(tmp_path / "set", {"a.png": 1}, ["person"]))
    save_image(tmp_path / "photos" / "no people" / "a.png", scene(2))
    check_backgrounds(dataset, tmp_path / "photos")
    for seed in (3, 4):
        save_image(tmp_path / "photos" / "pedestrians" / f"{seed}.png", scene(seed))
    with pytest.raises(SegmillError, match="shows 'pedestrians'"):
        check_backgrounds(dataset, tmp_path / "photos")


def test_frames_that_differ_only_in_a_tiny_object_are_told_apart_by_its_label(tmp_path):
    (tmp_path / "data.yaml").write_text("{train: images/train, val: images/val, names: [tile]}")
    for name, x in {"train/a": 100, "val/c": 400, "train/copy": 400}.items():
        pixels = scene(0, (1280, 720))
        pixels[300:306, x : x + 6] //= 2
        save_image(tmp_path / f"images/{name}.jpg", pixels, quality=60 if "copy" in name else 90)
        (tmp_path / "labels" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"labels/{name}.txt").write_text(f"0 {(x + 3) / 1280} 0.42 0.005 0.008")
    assert [entry.file for entry in open_dataset(tmp_path).photos if entry.fault] == ["images/train/copy.jpg"]


def test_the_datasets_own_objects_are_no_distractors_under_another_name(tmp_path):
    own = labelled(tmp_path / "set", {"a.png": 0, "b.png": 1})
    renamed = bank_of(labelled(tmp_path / "other", {"x.png": 0}, classes=["zork"]))
    with pytest.raises(SegmillError, match="the same cut-out is 'tile'"):
        augment(own.parent, tmp_path / "out", 1, distractors=renamed, workers=1, device="cpu")


def test_a_photo_with_a_box_outside_it_is_no_host(tmp_path):
    file = labelled(tmp_path / "set", {"a.png": 0, "b.png": 1})
    bank = bank_of(file)
    content = json.loads(file.read_text())
    content["annotations"].append({"id": 9, "image_id": 1, "category_id": 1, "bbox": [170, 20, 30, 30]})
    file.write_text(json.dumps(content))
    made = compose(bank, tmp_path / "out", 2, hosts=file, settings={"backgrounds.keep_boxes": True}, **SMALL)
    assert made.skipped == {"b.png": "it has a box that lies outside it"}


def test_cutouts_that_are_held_out_or_of_a_doubtful_class_are_left_out(tmp_path):
    source = tmp_path / "in"
    kept = ["apple/a.png", "lime/a.png"]
    others = ["apple/test/t.png", "apple/listed.png", "apple/rejected/x.png", "apple/lime_03.png", "apple/twin.png"]
    others += ["apple/val/IMG_1003.png", "apple/IMG_1003_rot15.png"]
    for seed, name in enumerate(kept + others):
        save_image(source / name, cut_from(seed))
    shutil.copy(source / "apple/test/t.png", source / "apple/t.png")
    Image.open(source / "apple/twin.png").resize((326, 242)).save(source / "lime/twin.webp", quality=95)
    (source / "test.txt").write_text("apple/listed.png")
    bank = Bank(bank_of(source))
    assert [bank.segment(row).key for row in range(len(bank))] == kept


def test_export_refuses_scenes_made_from_the_test_photos(tmp_path):
    labelled(tmp_path / "set/valid", {"a.png": 0})
    tests = labelled(tmp_path / "set/test", {"b.png": 1})
    labelled(tmp_path / "set/train", {"c.png": 2})
    compose(bank_of(tests), tmp_path / "out", 1, **SMALL)
    with pytest.raises(SegmillError, match="same picture as 'test/b"):
        export(tmp_path / "out", tmp_path / "dest", validation=tmp_path / "set")


def test_two_sizes_of_a_cutout_are_on_one_side(tmp_path):
    for seed in range(8):
        large = save_image(tmp_path / f"in/tile/{seed}.png", cut_from(seed))
        Image.open(large).resize((326, 242)).save(large.with_stem(f"{seed}_large"))
    bank = bank_of(tmp_path / "in")
    train, held_out = ({key[5] for key in used([bank], side, selection__validation_share=0.5)[0]} for side in SIDES)
    assert held_out and not train & held_out

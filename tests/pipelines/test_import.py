import json
import os
import tarfile

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco
from pycocotools.coco import COCO

from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.pipelines.importing import filling, import_bank
from segmill.pipelines.run.progress import Progress
from tests.command import run_cli
from tests.support import block, files_in, save_image


def keys(folder):
    bank = Bank(folder)
    return {bank.segment(row).key: bank.categories[bank.index["category"][row]] for row in range(len(bank))}


def cropped(mask):
    return mask[np.ix_(*(np.arange(axis.min(), axis.max() + 1) for axis in np.nonzero(mask)))]


def test_bad_files_are_named_and_counted_and_litter_is_ignored(tmp_path):
    source = tmp_path / "in"
    whole = save_image(source / "dog" / "deep" / "er" / "good.PNG", block(20, 20)).read_bytes()
    save_image(source / "dog" / "opaque.png", block(20, 20, margin=0))
    save_image(source / "dog" / "speck.png", block(3, 3))
    save_image(source / "loose.png", block(20, 20))
    (source / "dog" / "cut.png").write_bytes(whole[:60])
    for name in ("dog/._good.png", "dog/notes.txt", "__MACOSX/dog/x.png", ".git/x.png", "dog/Thumbs.db"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(b"litter")
    os.mkfifo(source / "dog" / "pipe.png")
    (source / "dog" / "loop").symlink_to(source)

    done = run_cli("import", source, tmp_path / "bank")
    assert done.returncode == 0 and "dog/cut.png: not a readable image" in done.stderr
    assert list(keys(tmp_path / "bank")) == ["dog/deep/er/good.PNG"]
    listed = dict(line.split("\t") for line in (tmp_path / "bank" / "skipped.tsv").read_text().splitlines())
    assert set(listed) == {
        "dog/cut.png",
        "dog/notes.txt",
        "dog/opaque.png",
        "dog/pipe.png",
        "dog/speck.png",
        "loose.png",
    }
    assert listed["dog/opaque.png"].startswith("no transparency") and "1  no transparency" in done.stdout


def test_nothing_usable_is_an_error_that_leaves_nothing(tmp_path):
    save_image(tmp_path / "in" / "dog" / "a.jpg", np.zeros((20, 20, 3)))
    with pytest.raises(SegmillError, match="1 × no transparency"):
        import_bank(tmp_path / "in", tmp_path / "bank")
    with pytest.raises(SegmillError, match="no images in category folders"):
        import_bank(tmp_path / "in" / "dog", tmp_path / "bank")
    assert not (tmp_path / "bank").exists()


def test_nothing_of_the_users_is_overwritten(tmp_path):
    for name in "ab":
        save_image(tmp_path / name / "dog" / "x.png", block(20, 20 + ord(name)))
    with pytest.raises(SegmillError, match="already holds other files"):
        import_bank(tmp_path / "a", tmp_path / "b")
    import_bank(tmp_path / "a", tmp_path / "bank")
    before = files_in(tmp_path / "bank")
    with pytest.raises(SegmillError, match="bank of other segments"):
        import_bank(tmp_path / "b", tmp_path / "bank")
    assert import_bank(tmp_path / "a", tmp_path / "bank").segments == 1 and files_in(tmp_path / "bank") == before


def test_workers_and_interruptions_do_not_change_the_bank(tmp_path, monkeypatch):
    for i in range(60):
        save_image(tmp_path / "in" / f"c{i % 3}" / f"{i}.png", block(5 + i, 12))
    import_bank(tmp_path / "in", tmp_path / "a", workers=2)

    class Interrupt(Progress):
        calls = 0

        def advance(self, count):
            self.calls += 1
            if self.calls == 6:
                raise KeyboardInterrupt

    monkeypatch.setattr(filling, "COMMIT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        import_bank(tmp_path / "in", tmp_path / "b", workers=1, progress=Interrupt())
    assert 0 < len(Bank(tmp_path / "b")) < 30
    import_bank(tmp_path / "in", tmp_path / "b", workers=1)
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")


def test_the_sos_layout_brings_its_text(tmp_path):
    save_image(tmp_path / "in" / "bath_towel" / "bath_towel_3" / "17.png", block(20, 20))
    text = {"description": "a fluffy bath_towel", "short_phrase": "fluffy towel", "features": ["fluffy"]}
    (tmp_path / "in" / "metadata.json").write_text(json.dumps({"bath_towel_bath_towel_3": text}), "utf-8-sig")
    (tmp_path / "in" / "other.json").write_text("[1, 2]")
    import_bank(tmp_path / "in", tmp_path / "bank")
    segment = Bank(tmp_path / "bank").segment(0)
    assert (segment.description, segment.phrase, list(segment.features)) == tuple(text.values())


@pytest.mark.parametrize(
    "mapping",
    [
        {"teddy bear": 88, "x": 2},
        {"88": "teddy bear"},
        {"categories": [{"id": 88, "name": "teddy bear"}], "images": []},
    ],
)
def test_a_category_map_gives_ids(tmp_path, mapping):
    save_image(tmp_path / "in" / "Teddy_Bear" / "a.png", block(20, 20))
    (tmp_path / "map.json").write_text(json.dumps(mapping))
    import_bank(tmp_path / "in", tmp_path / "bank", category_map=tmp_path / "map.json")
    assert [(c.id, c.name) for c in keys(tmp_path / "bank").values()] == [(88, "teddy bear")]
    save_image(tmp_path / "in" / "tedy_bear" / "a.png", block(20, 20))
    with pytest.raises(SegmillError, match=r"'tedy_bear'\. Did you mean 'teddy bear'"):
        import_bank(tmp_path / "in", tmp_path / "other", category_map=tmp_path / "map.json")


def test_each_kind_of_mask_and_of_damage_in_a_coco_file(tmp_path):
    save_image(tmp_path / "images" / "val" / "a.png", np.zeros((30, 40, 3)))
    square = np.zeros((30, 40), np.uint8, order="F")
    square[5:25, 10:30] = 1
    compressed = {"size": [30, 40], "counts": coco.encode(square)["counts"].decode()}
    polygon = [10, 5, 30, 5, 30, 25, 10, 25]
    good = [
        [polygon],
        polygon,
        [polygon, [1, 1, 2, 2]],
        compressed,
        {**compressed, "counts": [305, *[20, 10] * 19, 20, 305]},
    ]
    bad = [
        None,
        [],
        [[1, 2, 3]],
        [[0, 0, 1e12, 0, 5, 5]],
        {**compressed, "counts": "~~~"},
        {**compressed, "size": [40, 30]},
    ]
    annotations = [
        {"id": 2**33 + i, "image_id": "7", "category_id": 90.0, "segmentation": s} for i, s in enumerate(good + bad)
    ]
    annotations += [{**annotations[0], **other} for other in ({"iscrowd": 1}, {"category_id": 3}, {"image_id": 8})]
    images = [{"id": 7, "width": 40, "height": 30, "file_name": "val\\a.png"}]
    content = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 90, "name": "x", "supercategory": None}],
    }
    (tmp_path / "a.json").write_text(json.dumps(content), "utf-8-sig")
    summary = import_bank(tmp_path / "a.json", tmp_path / "bank")
    assert (summary.segments, sum(summary.skipped.values()), summary.skipped["a crowd"]) == (5, 9, 1)
    assert Bank(tmp_path / "bank").index["area"].tolist() == [400] * 5


def assert_masks_are_pycocotools(instances, folder, count=640):
    bank = Bank(folder)
    reference = COCO(instances)
    assert len(bank) == count
    for row in range(0, count, 9):
        annotation = reference.anns[int(bank.segment(row).provenance["annotation_id"])]
        np.testing.assert_array_equal(bank.rgba(row)[..., 3], 255 * cropped(reference.annToMask(annotation)))
        assert bank.categories[bank.index["category"][row]].id == annotation["category_id"]


def shown_in(folder):
    """Each segment's category with that of each thing within it."""
    bank = Bank(folder)
    return {
        (category.name, bank.categories[i].name)
        for row, category in enumerate(keys(folder).values())
        for i in bank.segment(row).shows
    }


def assert_first_mask_is(folder, png, segment_id):
    ids = np.asarray(Image.open(png), int) @ [1, 256, 65536]
    np.testing.assert_array_equal(Bank(folder).rgba(0)[..., 3] > 0, cropped(ids == segment_id))


def test_coco_masks_are_pycocotools(data, coco_bank):
    assert_masks_are_pycocotools(data / "coco" / "instances.json", coco_bank)
    assert ("dining table", "cup") in shown_in(coco_bank)


def test_lvis_with_most_photos_missing(data, tmp_path):
    summary = import_bank(data / "lvis" / "instances.json", tmp_path, workers=1)
    assert (summary.segments, summary.skipped) == (6, {"the photo is missing": 3})
    assert all(category.frequency and category.synonyms for category in keys(tmp_path).values())


def test_panoptic_things_are_imported_exactly(data, tmp_path):
    folder = data / "panoptic"
    summary = import_bank(folder / "panoptic.json", tmp_path, images=folder / "photos")
    assert (summary.segments, summary.skipped) == (6, {"stuff, not a thing": 2})
    assert_first_mask_is(tmp_path, folder / "panoptic" / "000000004000.png", 0x3C14DC)


def test_real_coco_masks_are_pycocotools(real_data, real_bank):
    assert_masks_are_pycocotools(real_data / "coco" / "instances.json", real_bank, 626)
    assert {("dining table", "bowl"), ("person", "tie")} <= shown_in(real_bank)


def test_real_lvis_and_panoptic_files(real_data, tmp_path):
    summary = import_bank(real_data / "lvis" / "lvis_val_100.json", tmp_path / "lvis", workers=1)
    assert (summary.segments, summary.skipped) == (13, {"the photo is missing": 96})
    assert all(category.frequency and category.synonyms for category in keys(tmp_path / "lvis").values())

    folder = real_data / "panoptic"
    summary = import_bank(folder / "panoptic_examples.json", tmp_path / "things", images=folder / "input_images")
    assert summary.segments == 39 and summary.skipped["stuff, not a thing"] == 7
    assert_first_mask_is(tmp_path / "things", folder / "panoptic_examples" / "000000142238.png", 3937500)


def test_a_categorys_held_out_folders_are_left_out(tmp_path):
    for number, name in enumerate(["cat/train/a", "cat/val/b", "cat/test/c", "dog/d", "dog/test_tubes/e"]):
        save_image(tmp_path / "in" / f"{name}.png", block(20 + number, 20))
    summary = import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    assert summary.segments == 3 and summary.skipped == {"in a validation or test split, or a copy of one that is": 2}


def test_a_fine_pattern_is_not_named_by_its_average(tmp_path):
    shirt = block(1000, 1000, (0, 0, 0), margin=12)
    shirt[12:-12, 12:-12, :3] = (np.indices((1000, 1000)) // 5).sum(0)[..., None] % 2 * 255
    save_image(tmp_path / "in" / "shirt" / "a.png", shirt)
    save_image(tmp_path / "in" / "shirt" / "b.png", block(1000, 1000, (120, 120, 120)))
    import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    assert [Bank(tmp_path / "bank").segment(row).colour for row in range(2)] == ["", "grey"]


def test_neither_a_depth_map_nor_two_things_are_taken_for_one_object(tmp_path):
    thing = block(40, 40)
    thing[..., :3] = np.random.default_rng(0).integers(0, 256, thing[..., :3].shape)
    save_image(tmp_path / "in" / "car" / "two.png", np.hstack([thing, thing]))
    save_image(tmp_path / "in" / "car" / "1_depth.png", np.pad(np.full((40, 40), 150, np.uint8), 30))
    save_image(tmp_path / "in" / "gloves" / "pair.png", np.vstack([thing, thing]))
    save_image(tmp_path / "in" / "logo" / "letters.png", np.hstack([block(40, 40)] * 2))
    summary = import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    assert summary.names == ("gloves", "logo") and len(summary.skipped) == 2


def test_a_see_through_thing_does_not_take_its_caps_colour(tmp_path):
    bottle = block(40, 90, (20, 200, 20))
    bottle[3:-3, 3:-3, 3] = 175
    bottle[3:12, 3:-3] = 220, 10, 10, 255
    save_image(tmp_path / "in" / "bottle" / "a.png", bottle)
    import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    assert Bank(tmp_path / "bank").segment(0).colour == ""


@pytest.mark.parametrize("stray", ["New folder", "apple - Copy", "apple (1)"])
def test_a_file_managers_folder_is_no_category(tmp_path, stray):
    for name in ("apple", stray):
        save_image(tmp_path / "in" / name / "a.png", block(20, 20))
    with pytest.raises(SegmillError, match="would be taken for a category"):
        import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    assert import_bank(tmp_path / "in", tmp_path / "bank", strip=0, workers=1).segments == 2


def test_a_tar_that_was_updated_is_refused(tmp_path):
    for mode, side in (("w", 30), ("a", 40)):
        with tarfile.open(tmp_path / "all.tar", mode) as tar:
            tar.add(save_image(tmp_path / "1.png", block(side, side)), "apple/1.png")
    with pytest.raises(SegmillError, match="two versions of apple/1"):
        import_bank(tmp_path / "all.tar", tmp_path / "bank", workers=1)


def test_a_cutouts_name_may_put_its_class_in_doubt(tmp_path):
    doubted = ["apples_2", "plum_and_apple", "two_plums", "bowl_of_apples", "wrong_class/a"]
    for side, name in enumerate(["apple/a", "plum/plums_1", *(f"plum/{own}" for own in doubted)], 30):
        save_image(tmp_path / "in" / f"{name}.png", block(side, 30))
    import_bank(tmp_path / "in", tmp_path / "bank", workers=1)
    bank = Bank(tmp_path / "bank")
    assert [bank.segment(row).key for row in range(len(bank))] == ["apple/a.png", "plum/plums_1.png"]


def test_an_archive_of_validation_images_is_passed_over(tmp_path):
    (tmp_path / "in").mkdir()
    for side, name in enumerate(("train_0", "val"), 30):
        with tarfile.open(tmp_path / f"in/{name}.tar", "w") as tar:
            tar.add(save_image(tmp_path / "1.png", block(side, side)), f"apple/{side}.png")
    summary = import_bank(tmp_path / "in", tmp_path / "bank", strip=0, workers=1)
    assert (summary.segments, summary.skipped) == (1, {"an archive of validation or test images": 1})

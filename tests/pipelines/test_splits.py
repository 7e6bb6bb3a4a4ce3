import json
import random
import re
import shutil
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from segmill.engine.bank.format import ROW
from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.layout.choice.split import Split
from segmill.pipelines.compose import compose
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.importing import import_bank
from segmill.pipelines.recipes.recipe import make_recipe
from tests.engine.sources import made_sets as made
from tests.support import block, samples_of, save_image

SIDES = ("train", "validation")
ONE = {"size": 96, "objects": 2, "workers": 1, "device": "cpu"}


def used(banks, side, **settings):
    """The keys of the segments that a side may paste, and the names of its photos."""
    settings = {name.replace("__", "."): value for name, value in settings.items()}
    recipe = make_recipe(None, banks, {"size": 96, "layout.objects": 1, "selection.split": side, **settings})
    planner = open_job(recipe).planner
    tables = planner.catalogue.tables
    parts = np.split(tables.members.array["row"], tables.bank_starts[1:-1])
    keys = {bank.segment(row).key for bank, rows in zip(planner.catalogue.banks, parts, strict=True) for row in rows}
    return keys, {planner.backgrounds.name(planner.backgrounds.pick(index)[0]) for index in range(200)}


def photos_of(keys):
    return {key.partition("#")[0] for key in keys}


def noise(path, seed):
    return save_image(path, np.random.default_rng(seed).integers(0, 256, (48, 48, 3)))


def annotated(folder, names):
    """A bank with one square from each of these photos."""
    for i, name in enumerate(names):
        noise(folder / "images" / name, i)
    square = [[5, 5, 40, 5, 40, 40, 5, 40]]
    content = {
        "images": [{"id": i, "width": 48, "height": 48, "file_name": name} for i, name in enumerate(names)],
        "annotations": [{"id": i, "image_id": i, "category_id": 1, "segmentation": square} for i in range(len(names))],
        "categories": [{"id": 1, "name": "tile"}],
    }
    (folder / "a.json").write_text(json.dumps(content))
    import_bank(folder / "a.json", folder / "bank", workers=1)
    return folder / "bank"


def test_no_host_is_on_both_sides_or_hosts_the_side_that_it_was_not_cut_for(coco_bank, data, tmp_path):
    seen = []
    for seed, side in enumerate(SIDES):
        options = {"hosts": data / "coco" / "instances.json", "seed": seed, "settings": {"selection.split": side}}
        compose(coco_bank, tmp_path / side, 90, **options, **ONE)
        samples = samples_of(tmp_path / side)
        cut = photos_of(item.segment for sample in samples for item in sample.objects if item.origin == "pasted")
        seen.append(cut | {sample.background for sample in samples})
    assert not seen[0] & seen[1] and len(seen[0]) + len(seen[1]) == 80 and len(seen[0]) > 2 * len(seen[1])


@pytest.mark.parametrize("level", ["", "images", "copy"])
def test_a_photo_follows_its_segments_however_its_folder_is_given(tmp_path, level):
    bank = annotated(tmp_path / "set", [f"day/{i}.png" for i in range(12)])
    shutil.copytree(tmp_path / "set" / "images" / "day", tmp_path / "set" / "copy")
    next((tmp_path / "set").glob("*.json")).unlink()
    for side in SIDES:
        settings = {"backgrounds__folder": tmp_path / "set" / level, "selection__validation_share": 0.4}
        keys, photos = used([bank], side, **settings)
        assert {name.rpartition("/")[2] for name in photos} == {name[4:] for name in photos_of(keys)}


def test_a_photo_that_could_be_either_sides_serves_neither(tmp_path):
    bank = annotated(tmp_path, ["day/1.png", "night/1.png"])
    for side in SIDES:
        keys, photos = used([bank], side, backgrounds__folder=tmp_path / "images")
        assert photos == photos_of(keys) and len(photos) == 1
    for i, name in enumerate(("1.png", "a.png", "b.png")):
        noise(tmp_path / "loose" / name, 10 + i)
    options = {"backgrounds": tmp_path / "loose", "settings": {"selection.split": "train"}}
    assert "both sides" in compose(bank, tmp_path / "out", 4, **options, **ONE).skipped["1.png"]
    assert {sample.background for sample in samples_of(tmp_path / "out")} in ({"a.png"}, {"b.png"})


def test_copies_of_a_background_stay_together_and_each_side_gets_one(demo_bank, tmp_path):
    for i in range(30):
        noise(tmp_path / f"{i % 2}-{i}.png", i % 2)
    sides = [used([demo_bank], side, backgrounds__folder=tmp_path)[1] for side in SIDES]
    assert sorted("".join({name[0] for name in names}) for names in sides) == ["0", "1"]


def test_one_background_is_not_shared(demo_bank, tmp_path):
    noise(tmp_path / "only.png", 0)
    with pytest.raises(SegmillError, match="none of the 1 photo"):
        [used([demo_bank], side, backgrounds__folder=tmp_path) for side in SIDES]


@pytest.mark.parametrize("share", [0.01, 0.1, 0.99])
def test_a_small_bank_gives_both_sides_each_category(tmp_path, share):
    for i, name in enumerate(("ant/a", "ant/b", "bee/a", "bee/b", "bee/c")):
        save_image(tmp_path / "cutouts" / f"{name}.png", block(60, 60, (40 * i, 9, 9)))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    train, held_out = (used([tmp_path / "bank"], side, selection__validation_share=share)[0] for side in SIDES)
    assert {key[:3] for key in train} == {key[:3] for key in held_out} == {"ant", "bee"}
    assert not train & held_out and len(train | held_out) == 5


def test_copies_of_a_photo_are_on_one_side_whatever_their_names(tmp_path):
    first = annotated(tmp_path / "a", [f"{i}.png" for i in range(12)])
    second = annotated(tmp_path / "b", [f"other/x{i}.png" for i in range(12)])
    for i in range(12):
        noise(tmp_path / "renamed" / f"frame_{i}.png", i)
    settings = {"backgrounds__folder": tmp_path / "renamed", "selection__validation_share": 0.4}
    for side in SIDES:
        keys, photos = used([first, second], side, **settings)
        numbers = Counter(re.search(r"\d+", name)[0] for name in photos_of(keys) | photos)
        assert set(numbers.values()) == {3}


def test_roboflows_versions_of_a_photo_are_on_one_side(tmp_path):
    bank = annotated(tmp_path, [f"{i}_jpg.rf.{copy * 32}.png" for i in range(8) for copy in "abc"])
    train, held_out = (used([bank], side, selection__validation_share=0.5)[0] for side in SIDES)
    assert held_out and not {key[0] for key in train} & {key[0] for key in held_out}


def test_banks_cut_from_the_same_photos_agree(tmp_path):
    names = [f"{i}.png" for i in range(8)]
    banks = [annotated(tmp_path / "few", names[:2]), annotated(tmp_path / "all", names)]
    train, held_out = (photos_of(used(banks, side, selection__validation_share=0.01)[0]) for side in SIDES)
    assert held_out and not train & held_out


@pytest.mark.parametrize("seed", range(200))
def test_any_bank_of_two_families_splits_and_so_does_each_category_that_has_its_own(seed):
    rng = random.Random(seed)
    families = [rng.getrandbits(32) for _ in range(rng.randint(2, 12))]
    index = np.zeros(len(families) + rng.randint(0, 6), ROW)
    index["family"] = families + rng.choices(families, k=len(index) - len(families))
    index["category"] = rng.choices(range(6), k=len(index))
    bank = SimpleNamespace(
        index=index, categories=range(6), segment=lambda row: SimpleNamespace(key="a", provenance={}, annotated=False)
    )
    held_out = Split([bank], rng.choice([0.01, 0.1, 0.5, 0.9])).held_out(index["family"])
    assert held_out.any() and not held_out.all()
    kinds = defaultdict(set)
    for family, category in index[["family", "category"]].tolist():
        kinds[family].add(category)
    for category in range(6):
        if list(kinds.values()).count({category}) > 1:
            assert len(set(held_out[index["category"] == category])) == 2


def test_backgrounds_bring_in_neither_held_out_photos_nor_labelled_objects(tmp_path):
    source = made.labelme(tmp_path / "in")
    import_bank(source, tmp_path / "bank", workers=1)
    with pytest.raises(SegmillError, match="give these as `hosts`"):
        compose(tmp_path / "bank", tmp_path / "out", 4, backgrounds=source, **ONE)
    for name in ("train/a.png", "val/b.png"):
        save_image(tmp_path / "photos" / name, made.pixels(name[-5].upper()))
    summary = compose(tmp_path / "bank", tmp_path / "out", 4, backgrounds=tmp_path / "photos", **ONE)
    assert summary.skipped == {"val/b.png": "a validation or test photo"}
    assert {sample.background for sample in samples_of(tmp_path / "out")} == {"train/a.png"}


def test_a_bank_cut_from_the_hosts_validation_photos_is_refused(tmp_path):
    for split, stem in (("train", "a"), ("val", "b")):
        save_image(tmp_path / "set" / split / f"{stem}.png", made.pixels(stem))
        made.put(tmp_path / "set" / split / "labels.json", made.coco_content(stem))
        import_bank(tmp_path / "set" / split / "labels.json", tmp_path / split, workers=1)
    assert compose(tmp_path / "train", tmp_path / "out", 1, hosts=tmp_path / "set", **ONE).made == 1
    with pytest.raises(SegmillError, match="validation photo"):
        compose(tmp_path / "val", tmp_path / "more", 1, hosts=tmp_path / "set", **ONE)


@pytest.mark.parametrize("known_by", ["its hash", "the labels beside its folder", "its folder's name", "its name"])
def test_a_background_that_is_known_to_show_a_class_is_left_out(tmp_path, known_by):
    source = made.yolo(tmp_path / "set", images="images/{}", labels="labels/{}", config="")
    import_bank(source, tmp_path / "bank", workers=1)
    folder = source / "images" / "train" if "labels" in known_by else tmp_path / "photos"
    for i in range(3):
        noise(folder / f"bare{i}.png", i)
    if known_by == "its hash":
        shutil.copy(source / "images/train/a.png", folder / "x.png")
    elif "labels" in known_by:
        save_image(folder / "a.png", made.pixels("a"), compress_level=0)
    else:
        noise(folder / ("zebra_01.png" if known_by == "its name" else "zebras/x.png"), 9)
    summary = compose(tmp_path / "bank", tmp_path / "out", 8, backgrounds=folder, **ONE)
    assert {sample.background for sample in samples_of(tmp_path / "out")} == {f"bare{i}.png" for i in range(3)}
    assert all("would go unlabelled" in reason for reason in summary.skipped.values()) and summary.skipped


@pytest.mark.parametrize(
    ("photos", "labels"),
    [
        ("images", "instances.json"),
        ("images/default", "annotations/instances_default.json"),
        ("val", "annotations/instances_val.json"),
    ],
)
def test_a_coco_file_beside_the_backgrounds_tells_what_they_show(tmp_path, photos, labels):
    save_image(tmp_path / "cutouts/ant/a.png", block(60, 60))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    made.put(tmp_path / "set" / labels, made.coco_content("ab"))
    for stem in "ab":
        save_image(tmp_path / "set" / photos / f"{stem}.png", made.pixels(stem))
    summary = compose(tmp_path / "bank", tmp_path / "out", 2, backgrounds=tmp_path / "set" / photos, **ONE)
    assert list(summary.skipped) == ["a.png"]


def test_backgrounds_that_mostly_show_the_classes_vouch_for_nothing(tmp_path):
    bank = annotated(tmp_path, ["a.png", "b.png"])
    settings = {"backgrounds.object_free": True}
    summary = compose(bank, tmp_path / "out", 2, backgrounds=tmp_path / "images", settings=settings, **ONE)
    assert any("2 of the 2 backgrounds show the classes" in note for note in summary.notes)
    assert not any(sample.exhaustive for sample in samples_of(tmp_path / "out"))


def test_the_photo_that_a_cutout_is_named_after_is_no_background(tmp_path):
    save_image(tmp_path / "cutouts/ant/IMG_1000-removebg-preview.png", block(60, 60))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    for number in (1000, 1001):
        noise(tmp_path / f"photos/IMG_{number}.png", number)
    assert list(compose(tmp_path / "bank", tmp_path / "out", 2, backgrounds=tmp_path / "photos", **ONE).skipped) == [
        "IMG_1000.png"
    ]


def test_a_bank_from_before_the_hosts_classes_were_corrected_is_refused(tmp_path):
    source = made.yolo(tmp_path / "set")
    import_bank(source, tmp_path / "bank", workers=1)
    config = source / "data.yaml"
    config.write_text(config.read_text().replace("'zebra', 'ant'", "'ant', 'zebra'"))
    with pytest.raises(SegmillError, match="Import the bank again"):
        compose(tmp_path / "bank", tmp_path / "out", 1, hosts=source, **ONE)


def test_another_set_may_name_its_photos_as_the_hosts_are_named(tmp_path):
    other = made.yolo(tmp_path / "other")
    for stem in "ab":
        save_image(other / f"train/images/{stem}.png", made.pixels(stem.upper()))
    config = other / "data.yaml"
    config.write_text(config.read_text().replace("'zebra', 'ant'", "'ant', 'zebra'"))
    import_bank(other, tmp_path / "bank", workers=1)
    assert compose(tmp_path / "bank", tmp_path / "out", 1, hosts=made.yolo(tmp_path / "set"), **ONE).made == 1


def test_cutouts_and_backgrounds_may_both_be_numbered_from_one(tmp_path):
    for number in (1, 2):
        save_image(tmp_path / f"cutouts/ant/img_00{number}.png", block(60, 60 + number))
    for number in range(1, 6):
        noise(tmp_path / f"photos/img_00{number}.png", number)
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    assert not compose(tmp_path / "bank", tmp_path / "out", 2, backgrounds=tmp_path / "photos", **ONE).skipped


def test_a_photo_that_a_banks_dataset_holds_out_is_no_background(tmp_path):
    source = made.yolo(tmp_path / "set")
    import_bank(source, tmp_path / "bank", workers=1)
    noise(tmp_path / "photos/bare.png", 0)
    shutil.copy(source / "valid/images/c.png", tmp_path / "photos/x.png")
    assert list(compose(tmp_path / "bank", tmp_path / "out", 2, backgrounds=tmp_path / "photos", **ONE).skipped) == [
        "x.png"
    ]


def test_cutouts_that_are_named_after_one_go_with_it(tmp_path):
    for side, name in enumerate(f"IMG_{number}{end}" for number in range(1000, 1008) for end in ("", "_rot15", "_b")):
        save_image(tmp_path / f"cutouts/toy/{name}.png", block(30 + side, 30))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    bank = Bank(tmp_path / "bank")
    sides = Split([bank], 0.5).held_out(bank.index["family"]).reshape(8, 3)
    assert (sides == sides[:, :1]).all() and sides.any() and not sides.all()


def test_a_list_among_the_backgrounds_holds_some_out(demo_bank, tmp_path):
    for seed, stem in enumerate("ab"):
        noise(tmp_path / f"photos/{stem}.png", seed)
    made.put(tmp_path / "photos/val.txt", "b.png")
    compose(demo_bank, tmp_path / "out", 3, backgrounds=tmp_path / "photos", **ONE)
    assert {sample.background for sample in samples_of(tmp_path / "out")} == {"a.png"}

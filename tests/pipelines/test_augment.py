"""`augment`. Each class has a colour of its own, so the new images' pixels tell what their labels must be."""

import json
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from segmill.api import SegmillError, augment, import_bank
from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.hosts import Hosts
from segmill.engine.sources.checks.added import ADDED
from segmill.engine.sources.cutting.boxes import Guess
from segmill.engine.sources.dataset import open_dataset
from segmill.engine.sources.formats import annotated
from segmill.pipelines.augment import recipes, writing
from segmill.pipelines.cli import app
from tests.engine.sources import made_sets as made
from tests.support import block, save_image

GREY = (128, 128, 128)
COLOURS = np.array([GREY, (250, 10, 10), (10, 250, 10), (10, 10, 250)])  # by category id
COUNT = 4


class ColourModel:
    """Stands in for SAM: an object is whatever isn't grey."""

    name = fingerprint = "colours"

    def guess(self, rgb, boxes):
        logits = np.where(classes_in(rgb), 9, -9).astype(np.float32)
        return [Guess(logits, 1.0) for _ in boxes]


@pytest.fixture(autouse=True)
def _coloured(monkeypatch):
    monkeypatch.setattr(made, "pixels", lambda stem: COLOURS[made.painted(stem, lambda _, label: label + 1)])
    monkeypatch.setattr(annotated, "load_sam", lambda *_: ColourModel())


def classes_in(rgb):
    return abs(np.asarray(rgb, int)[:, :, None] - COLOURS).sum(-1).argmin(-1)


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".segmill-" not in str(path))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def run(source, dest, count=COUNT, **keywords):
    return augment(source, dest, count, workers=1, device="cpu", **keywords)


def new_photos(dest):
    return [entry for entry in open_dataset(dest).photos if "segmill" in entry.file]


def assert_labels_fit_pixels(dest, entry, shape):
    """JPEG blurs colours for a pixel or two along edges."""
    assert (entry.split, entry.fault.reason, {item.shape for item in entry.objects} - {shape}) == (
        "train",
        ADDED,
        set(),
    )
    seen = classes_in(Image.open(dest / entry.file)).astype(np.uint8)
    for category_id in range(1, len(COLOURS)):
        labelled = np.zeros_like(seen)
        for item in entry.objects:
            if item.category_id != category_id:
                continue
            x, y, w, h = item.box
            if shape == "mask":
                region = made.drawn(item, entry)
                # In a mask of classes, a crumb that a paste cuts off is read back as an object.
                assert region.sum() < 16 or (seen[region] == category_id).mean() > 0.6
            else:
                corners = np.reshape(item.corners or (x, y, x + w, y, x + w, y + h, x, y + h), (-1, 2))
                region = cv2.fillPoly(np.zeros_like(seen), [(corners - 0.5).round().astype(np.int32)], 1) > 0
                assert (seen[region] == category_id).mean() > 0.3
            labelled |= region
        assert not cv2.erode(((seen == category_id) & ~labelled).astype(np.uint8), np.ones((4, 4))).any()


def assert_augmented(source, dest, summary, shape="mask", changed=()):
    before = files(source)
    after = files(dest)
    assert {name for name in before if after[name] != before[name]} == set(changed)
    dataset = open_dataset(dest)
    assert dataset.categories == open_dataset(source).categories
    assert Counter(entry.split for entry in dataset.photos) == {"train": 2 + summary.added, "validation": 1, "test": 1}
    for entry in new_photos(dest):
        assert_labels_fit_pixels(dest, entry, shape)
    assert summary.preview.is_file()
    return dataset


def centre_and_size(box):
    x, y, w, h = box
    return [(x + w / 2, y + h / 2), (w, h)]


def four_corners(box):
    x, y, w, h = box
    return [(x + w, y), (x + w, y + h), (x, y + h), (x, y)]


VOC_LISTS = ["ImageSets/Main/train.txt", "ImageSets/Main/trainval.txt"]
CASES = {
    "roboflow coco": (made.coco, "mask", ["train/_annotations.coco.json"]),
    "cvat coco": (
        lambda root: made.coco(root, "images/{}", "annotations/instances_{}.json"),
        "mask",
        ["annotations/instances_train.json"],
    ),
    "yolo polygons": (made.yolo, "mask", ["data.yaml"]),
    "yolo boxes": (lambda root: made.yolo(root, points=centre_and_size), "box", ["data.yaml"]),
    "yolo oriented": (lambda root: made.yolo(root, points=four_corners), "oriented box", ["data.yaml"]),
    "voc masks": (made.voc, "mask", VOC_LISTS),
    "voc boxes": (lambda root: made.voc(root, masks=False), "box", VOC_LISTS),
    "labelme": (made.labelme, "mask", []),
    "id masks": (made.png_masks, "mask", []),
}


@pytest.mark.parametrize("case", CASES)
def test_each_format_comes_back_out(case, tmp_path):
    write, shape, changed = CASES[case]
    source = write(tmp_path / "in")
    before = files(source)
    summary = run(source, tmp_path / "out")
    assert files(source) == before and not list(source.rglob(".*"))
    dataset = assert_augmented(source, tmp_path / "out", summary, shape, changed)
    counts = Counter(item.category_id for entry in dataset.training for item in entry.objects)
    assert [one[:2] for one in summary.classes] == [("zebra", 2), ("ant", 1), ("bee", 0)]
    assert sum(one.after for one in summary.classes) > 3 + 2 * COUNT
    if case != "id masks":  # there, pieces merge and split
        assert [one.after for one in summary.classes] == [counts[1], counts[2], 0]
    if shape != "mask":
        hosts = [[(n + 1, box) for n, box in made.PHOTOS[stem][1]] for stem in "ab"]
        for entry in new_photos(tmp_path / "out"):
            found = [(item.category_id, item.box) for item in entry.objects]
            assert any(found[: len(own)] == own for own in hosts)


def test_a_coco_file_keeps_every_byte_and_its_ids_stay_apart(tmp_path):
    source = made.coco(tmp_path / "in")
    content = made.coco_content("ab") | {"info": {"note": "é []", "ratio": float("nan")}}
    content["annotations"][0] |= {"id": 700, "attributes": {"worn": True}}
    text = "\ufeff" + json.dumps(content, ensure_ascii=False, indent=2)
    made.put(source / "train" / "_annotations.coco.json", text)
    run(source / "train" / "_annotations.coco.json", tmp_path / "out")
    written = (tmp_path / "out" / "_annotations.coco.json").read_text("utf-8")
    rest = iter(written)
    assert all(character in rest for character in text)
    found = COCO()
    found.dataset = json.loads(written[1:])
    found.createIndex()
    assert found.dataset["annotations"][:3] == json.loads(text[1:])["annotations"]
    assert len(found.anns) == len(found.dataset["annotations"]) and len(found.imgs) == 2 + COUNT
    for image in found.imgs.values():
        assert Image.open(tmp_path / "out" / image["file_name"]).size == (image["width"], image["height"])
    assert all(found.annToMask(one).sum() == one["area"] for one in found.dataset["annotations"][3:])


def test_data_yaml_and_its_lists_lead_to_the_copy(tmp_path):
    source = tmp_path / "in"
    config = (
        f"# mine\npath: {source}  # root\ntrain: train.txt\nval:\n  - {source}/images/valid\ntest: images/test\nx: 1"
    )
    made.yolo(source, "images/{}", "labels/{}", config=config)
    made.put(source / "train.txt", f"{source}/images/train/a.png\r\nin/images/train/b.png")
    summary = run(source / "data.yaml", tmp_path / "out")
    assert_augmented(source, tmp_path / "out", summary, changed=["data.yaml", "train.txt"])
    text = (tmp_path / "out" / "data.yaml").read_text()
    paths = {"path": "", "train": "train.txt", "val": ["images/valid"], "test": "images/test"}
    assert yaml.safe_load(text) == paths | {"x": 1, "nc": 3, "names": made.NAMES} and "# root" in text
    names = ["a.png", "b.png", *(f"segmill-{n:06}.jpg" for n in range(COUNT))]
    assert (tmp_path / "out" / "train.txt").read_bytes().decode() == "".join(f"./images/train/{n}\r\n" for n in names)


def test_a_data_yaml_in_a_project_brings_only_its_dataset(tmp_path):
    made.yolo(tmp_path / "sets" / "mine", config="path: sets/mine\ntrain: train/images\nval: valid/images")
    (tmp_path / "sets" / "mine" / "data.yaml").rename(tmp_path / "data.yaml")
    made.put(tmp_path / "train.py", "pass")
    for count in (2, COUNT):
        run(tmp_path / "data.yaml", tmp_path / "out", count, settings={"selection.exclude": ["Ant"]})
    assert {name.partition("/")[0] for name in files(tmp_path / "out")} == {"sets", "data.yaml", "segmill-preview.html"}
    assert len(new_photos(tmp_path / "out")) == COUNT


@pytest.mark.parametrize("line", ["data/JPEGImages/{}.png", "JPEGImages/{0}.png Annotations/{0}.xml", "{}"])
def test_a_list_gets_lines_like_its_own(line, tmp_path):
    source = made.voc(tmp_path / "in", masks=False)
    shutil.rmtree(source / "ImageSets")
    made.put(source / "train.txt", "\n".join(map(line.format, "ab")))
    run(source, tmp_path / "out", 1)
    assert (tmp_path / "out" / "train.txt").read_text().splitlines() == list(
        map(line.format, [*"ab", "segmill-000000"])
    )


def test_a_polygon_with_no_area_stays_a_polygon(tmp_path):
    source = made.yolo(tmp_path / "in")
    line = made.yolo_row(2, [(72, 8), (84, 16), (72, 8)])
    with (source / "train" / "labels" / "b.txt").open("a") as file:
        file.write(line)
    run(source, tmp_path / "out", 2)
    rows = [row for entry in new_photos(tmp_path / "out") for row in (tmp_path / "out" / entry.labels).open()]
    assert line in rows and min(len(row.split()) for row in rows) > 5


def test_new_images_stay_out_of_a_val_that_repeats_train(tmp_path):
    source = made.yolo(tmp_path / "in", config="train: train/images\nval: train/images")
    run(made.zipped(source, tmp_path / "in.zip", "wrapper/"), tmp_path / "out")
    assert files(tmp_path / "out" / "train") == files(source / "train")
    config = yaml.safe_load((tmp_path / "out" / "data.yaml").read_text())
    assert (config["train"], config["val"]) == (["train/images", "segmill/images"], "train/images")
    assert len(files(tmp_path / "out" / "segmill")) == 2 * COUNT


@pytest.mark.parametrize("kind", ["binary", "numbered", "colours"])
def test_masks_are_painted_as_the_datasets_are(kind, tmp_path):
    source = tmp_path / "in"
    inks = np.array([(0, 0, 0), (9, 99, 200), (77, 0, 3), (1, 2, 3)])
    for stem in "ab":
        ids = made.painted(stem, lambda place, label: label + 1 if kind == "colours" else place)
        save_image(source / "images" / f"{stem}.png", COLOURS[ids if kind == "colours" else ids.clip(0, 1)])
        save_image(source / "masks" / f"{stem}.png", {"binary": 255 * (ids > 0), "numbered": ids}.get(kind, inks[ids]))
    lines = [f"{name}:{r},{g},{b}::" for name, (r, g, b) in zip(["background", *made.NAMES], inks, strict=True)]
    made.put(*((source / "labelmap.txt", "\n".join(lines)) if kind == "colours" else (source / "classes.txt", "zebra")))
    summary = run(source, tmp_path / "out")
    for entry in new_photos(tmp_path / "out"):
        assert_labels_fit_pixels(tmp_path / "out", entry, "mask")
        mask = Image.open(tmp_path / "out" / entry.masks[0])
        assert mask.mode == ("RGB" if kind == "colours" else "L") and entry.file.endswith(".png")
        assert kind != "binary" or set(np.unique(mask)) == {0, 255}
    if kind == "numbered":
        assert sum(len(entry.objects) for entry in open_dataset(tmp_path / "out").photos) == summary.classes[0].after


def test_in_a_binary_mask_objects_that_touch_stay_apart(tmp_path):
    ids = made.painted("a", lambda place, _: place)
    save_image(tmp_path / "in" / "images" / "a.png", COLOURS[ids.clip(0, 1)])
    save_image(tmp_path / "in" / "masks" / "a.png", 255 * (ids > 0))
    made.put(tmp_path / "in" / "classes.txt", "zebra")
    summary = run(tmp_path / "in", tmp_path / "out", objects=12)
    assert sum(len(entry.objects) for entry in open_dataset(tmp_path / "out").photos) >= summary.classes[0].after > 20


def test_one_odd_mask_does_not_set_the_value_of_pasted_objects(tmp_path):
    for stem, value in zip("abc", (76, 255, 255), strict=True):
        save_image(tmp_path / f"in/images/{stem}.png", made.pixels(stem))
        save_image(tmp_path / f"in/masks/{stem}.png", made.painted(stem, lambda *_, value=value: value))
    made.put(tmp_path / "in/classes.txt", "zebra")
    run(tmp_path / "in", tmp_path / "out")
    new = [path for path in (tmp_path / "out/masks").iterdir() if len(path.stem) > 1]
    assert len(new) == COUNT and all(np.max(Image.open(path)) == 255 for path in new)


def test_cutouts_and_backgrounds_add_to_the_datasets_own(tmp_path):
    source = made.labelme(tmp_path / "in")
    save_image(tmp_path / "cutouts" / "Bee" / "1.png", block(30, 30, COLOURS[3]))
    save_image(tmp_path / "cutouts" / "wasp" / "1.png", block(30, 30, COLOURS[1]))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    save_image(tmp_path / "photos" / "grey.png", np.full((200, 200, 3), 128))
    summary = run(source, tmp_path / "out", 6, cutouts=tmp_path / "bank", backgrounds=tmp_path / "photos")
    assert_augmented(source, tmp_path / "out", summary)
    assert summary.added == 6 and summary.classes[2].after > 0
    assert any("left out" in note and "wasp" in note for note in summary.notes)


def test_cutouts_whose_parts_are_a_class_are_refused(tmp_path):
    source = made.yolo(tmp_path / "in")
    config = source / "data.yaml"
    config.write_text(config.read_text().replace("zebra", "car").replace("ant", "wheels"))
    save_image(tmp_path / "cutouts" / "car" / "1.png", block(30, 30, COLOURS[1]))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    with pytest.raises(SegmillError, match="'wheels', which would go unlabelled"):
        run(source, tmp_path / "out", cutouts=tmp_path / "bank")


def test_a_table_of_training_photos_is_named(tmp_path):
    source = made.labelme(tmp_path / "in")
    rows = (f"{entry.file},{entry.split}\n" for entry in open_dataset(source).photos)
    (source / "split.csv").write_text("image,split\n" + "".join(rows))
    assert any(note.startswith("split.csv lists none of the new") for note in run(source, tmp_path / "out").notes)


def test_rare_classes_come_more_and_unfit_objects_never(tmp_path):
    source = tmp_path / "in"
    rows = [(0, (4 + 22 * column, 4, 16, 16)) for column in range(4)] + [(1, (10, 30, 16, 16)), (2, (76, 40, 20, 24))]
    ids = np.zeros((made.HEIGHT, made.WIDTH), int)
    for label, box in rows:
        ids[made.mask(box)] = label + 1
    save_image(source / "a.png", COLOURS[ids])
    made.put(source / "a.txt", "".join(made.yolo_row(label, made.outline(box)) for label, box in rows))
    made.put(source / "classes.txt", "\n".join(made.NAMES))
    summary = run(source, tmp_path / "out", 40, clear=False)
    common, rare, cut = (one.after - 41 * one.before for one in summary.classes)
    assert rare > 1.4 * common > 0 and cut == 0
    assert any("1 × cut by the photo's edge" in note for note in summary.notes)


def test_it_resumes_extends_and_spares_the_users_files(tmp_path, monkeypatch):
    source = made.coco(tmp_path / "in")
    dest = tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(writing, "preview", lambda *_, **__: 1 / 0)
        run(source, dest, 2)
    assert not files(dest)
    run(source, dest, 2)
    made.put(dest / "runs" / "mine.txt", "mine")
    run(source, dest)
    run(source, tmp_path / "fresh")
    assert files(dest) == files(tmp_path / "fresh") | {"runs/mine.txt": b"mine"}
    with pytest.raises(SegmillError, match=r"out holds .* seed was 0, not 1.*`overwrite`"):
        run(source, dest, seed=1)
    run(source, dest, seed=1, overwrite=True)
    made.put(dest / "valid" / "_annotations.coco.json", "edited")
    kept = files(dest)
    with pytest.raises(SegmillError, match="is not as segmill wrote it"):
        run(source, dest, seed=1)
    assert files(dest) == kept


def test_mistakes_are_named_before_anything_is_written(tmp_path):
    source = made.yolo(tmp_path / "in")
    pose = shutil.copytree(source, tmp_path / "pose")
    made.put(pose / "data.yaml", (pose / "data.yaml").read_text() + "kpt_shape: [17, 3]\n")
    import_bank(made.coco(tmp_path / "coco") / "valid" / "_annotations.coco.json", tmp_path / "leak", workers=1)
    dest = tmp_path / "out"
    for arguments, keywords, message in [
        ((source, source / "more"), {}, "inside the dataset"),
        ((source, tmp_path), {}, "lies inside"),
        ((source, pose), {}, "already holds other files"),
        ((source, dest, 0), {}, "`count` must be"),
        ((source, dest), {"backgrounds": source / "valid"}, "c.png is the dataset's validation photo"),
        ((source, dest), {"cutouts": tmp_path / "leak"}, "is cut from the dataset's validation photo"),
        ((source, dest), {"cutouts": tmp_path / "none"}, "none"),
        ((source, dest), {"settings": {"size": 640}}, "decides the setting size"),
        ((source, dest), {"settings": {"layout.rotat": 1}}, "no setting layout.rotat"),
        ((pose, dest), {}, "data.yaml has keypoints"),
    ]:
        with pytest.raises(SegmillError, match=message):
            run(*arguments, **keywords)
    assert not dest.exists() and not list(tmp_path.rglob(".*"))


def test_the_command_ends_with_counts_and_a_preview(tmp_path):
    arguments = ["augment", str(made.labelme(tmp_path / "in")), str(tmp_path / "out"), "--count=2", "--device=cpu"]
    done = CliRunner().invoke(app, [*arguments, "--workers=1"], catch_exceptions=False)
    assert [line.split()[:2] for line in done.stdout.splitlines()[1:4]] == [["zebra", "2"], ["ant", "1"], ["bee", "0"]]
    assert "2 training photos and 2 new images" in done.stdout and "segmill-preview.html" in done.stdout


def unchanged(dest, entry):
    """Whether it shows all that one of the training photos does."""
    seen = classes_in(Image.open(dest / entry.file))
    hosts = (made.painted(stem, lambda _, label: label + 1) for stem in "ab")
    return any((seen[host > 0] == host[host > 0]).mean() > 0.9 for host in hosts)


@pytest.mark.parametrize("case", ["roboflow coco", "yolo boxes", "voc masks", "id masks"])
def test_after_its_repeats_a_photo_is_cleared_of_its_own_objects(case, tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "REPEATS", 1)
    write, shape, changed = CASES[case]
    source = write(tmp_path / "in")
    summary = run(source, tmp_path / "out", 8, objects=1, settings={"layout.empty": 0.25})
    assert_augmented(source, tmp_path / "out", summary, shape, changed)
    counts = [len(entry.objects) for entry in sorted(new_photos(tmp_path / "out"), key=lambda entry: entry.file)]
    assert counts[2:] == [1, 1, 1, 1, 0, 0] and sum(counts[:2]) >= 3


def test_clearing_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "REPEATS", 1)
    source = made.yolo(tmp_path / "in", points=centre_and_size)
    run(source, tmp_path / "out", clear=False)
    assert all(unchanged(tmp_path / "out", entry) for entry in new_photos(tmp_path / "out"))
    with pytest.raises(SegmillError, match="needs photos with no object"):
        run(source, tmp_path / "other", clear=False, settings={"layout.empty": 0.5})


def test_cvats_subset_gets_lines_and_a_list_of_one_class_does_not(tmp_path):
    source = made.voc(tmp_path / "in", masks=False)
    shutil.rmtree(source / "ImageSets")
    made.put(source / "ImageSets/Main/default.txt", "a\nb\nc\nd\n")
    made.put(source / "ImageSets/Main/ant_default.txt", "a  1\nb -1\nc  1\nd -1\n")
    run(source, tmp_path / "out", 1)
    lists = files(tmp_path / "out/ImageSets/Main")
    assert [name for name, text in lists.items() if b"segmill-000000" in text] == ["default.txt"]


def test_a_coco_files_training_list_gets_lines(tmp_path):
    source = made.coco(tmp_path / "in", images="images", labels="{}.old")
    made.put(source / "all.json", made.coco_content("abc"))
    made.put(source / "train.txt", "a.png\nb.png\n")
    made.put(source / "val.txt", "c.png\n")
    run(source, tmp_path / "out", 1)
    assert (tmp_path / "out/train.txt").read_text().split() == ["a.png", "b.png", "segmill-000000.jpg"]


def test_a_difficult_object_stays_so_even_where_it_is_covered(tmp_path):
    source = made.voc(tmp_path / "in")
    for path in (source / "Annotations").iterdir():
        made.put(path, path.read_text().replace("zebra</name>", "zebra</name><difficult>1</difficult>"))
    run(source, tmp_path / "out")
    for entry in new_photos(tmp_path / "out"):
        assert [item.category_id for item in entry.objects if item.difficult] == [1]


def test_a_region_to_ignore_never_becomes_background(tmp_path):
    source = made.labelme(tmp_path / "in")
    regions = [
        made.shape("__ignore__", made.outline((80, 2, 12, 12))),
        made.shape("__ignore__", [(1, 50), (9, 60)], "rectangle"),
    ]
    for path in (source / "train").glob("*.json"):
        content = json.loads(path.read_text())
        made.put(path, content | {"shapes": content["shapes"] + regions})
    run(source, tmp_path / "out", 1)
    (entry,) = new_photos(tmp_path / "out")
    assert [(item.shape, item.box) for item in entry.ignored] == [("mask", (80, 2, 12, 12)), ("box", (1, 50, 8, 10))]
    with pytest.raises(SegmillError, match="a region to ignore"):
        Hosts(source, None, False, 0, Canvas(made.WIDTH, made.HEIGHT, 90))


def test_a_distractor_takes_its_pixels_from_a_hosts_png_mask(tmp_path):
    made.png_masks(tmp_path / "in")
    save_image(tmp_path / "clutter" / "stone" / "a.png", block(60, 60, GREY))
    import_bank(tmp_path / "clutter", tmp_path / "bank", workers=1)
    run(tmp_path / "in", tmp_path / "out", distractors=tmp_path / "bank", settings={"distractors.objects": 8})
    for entry in new_photos(tmp_path / "out"):
        labelled = np.asarray(Image.open(tmp_path / "out" / entry.masks[0])) > 0
        grey = classes_in(Image.open(tmp_path / "out" / entry.file)) == 0
        assert not cv2.erode((labelled & grey).view(np.uint8), np.ones((3, 3))).any()


def test_repeated_ids_shift_no_label(tmp_path):
    content = made.coco_content("a")
    content["annotations"] = [item | {"id": 7} for item in content["annotations"]]
    save_image(tmp_path / "in" / "a.png", made.pixels("a"))
    made.put(tmp_path / "in" / "instances.json", content)
    run(tmp_path / "in", tmp_path / "out")
    for entry in new_photos(tmp_path / "out"):
        assert_labels_fit_pixels(tmp_path / "out", entry, "mask")


def test_cutouts_of_a_class_whose_boxes_hold_another_are_refused(tmp_path):
    shapes = [made.shape("worker", made.outline((10, 5, 30, 50))), made.shape("helmet", made.outline((18, 6, 12, 12)))]
    for stem in "abc":
        save_image(tmp_path / "in" / f"{stem}.png", made.pixels(stem))
        made.put(tmp_path / "in" / f"{stem}.json", made.labelme_content(f"{stem}.png", shapes))
    for name in ("worker", "helmet"):
        save_image(tmp_path / name / name / "a.png", block(20, 20))
        import_bank(tmp_path / name, tmp_path / f"{name}.bank", workers=1)
    assert run(tmp_path / "in", tmp_path / "out", cutouts=tmp_path / "helmet.bank").added == COUNT
    with pytest.raises(SegmillError, match="shows the dataset's 'helmet'"):
        run(tmp_path / "in", tmp_path / "more", cutouts=tmp_path / "worker.bank")


def test_a_photo_with_one_box_in_shares_is_not_pasted_on(tmp_path):
    content = made.coco_content("ab")
    content["annotations"][0] |= {"bbox": [0.1, 0.1, 0.3, 0.3], "segmentation": []}
    for stem in "ab":
        save_image(tmp_path / "in" / f"{stem}.png", made.pixels(stem))
    made.put(tmp_path / "in" / "instances.json", content)
    assert run(tmp_path / "in", tmp_path / "out").skipped == {"a.png": "it has a box that is not in pixels"}


def test_an_object_whose_box_a_dab_stretches_is_not_pasted(tmp_path):
    ids = made.painted("a", lambda place, _: place)
    ids[2, 4] = 2
    save_image(tmp_path / "in" / "images" / "a.png", made.pixels("a"))
    save_image(tmp_path / "in" / "masks" / "a.png", ids)
    made.put(tmp_path / "in" / "classes.txt", "ant")
    assert [one.cutouts for one in run(tmp_path / "in", tmp_path / "out").classes] == [1]


def test_new_images_join_no_other_folds_list_and_are_not_pasted_on_again(tmp_path):
    source = made.yolo(tmp_path / "in", "images", "labels", config="train: fold0_train.txt\nval: fold0_val.txt")
    for name, stems in {"fold0_train": "abd", "fold0_val": "c", "fold1_train": "abc", "fold1_val": "d"}.items():
        made.put(source / f"{name}.txt", "".join(f"./images/{stem}.png\n" for stem in stems))
    run(source, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("*.txt") if "segmill" in path.read_text()] == [
        "fold0_train.txt"
    ]
    again = run(tmp_path / "out", tmp_path / "more")
    assert len(again.skipped) == COUNT and all("segmill-" in name for name in again.skipped)
    assert import_bank(tmp_path / "out", tmp_path / "bank", workers=1).skipped == {ADDED: COUNT}


def test_darknets_list_gains_the_new_images_and_one_with_boxes_is_named(tmp_path):
    source = made.yolo(tmp_path / "in", "images", "labels", config="")
    made.put(source / "obj.data", "train = data/some_train.txt\nvalid = data/val.txt")
    for name, stems in {"some_train": "a", "all_train": "ab", "val": "cd"}.items():
        made.put(source / f"{name}.txt", "".join(f"images/{stem}.png\n" for stem in stems))
    made.put(source / "2007_train.txt", "images/a.png 8,4,32,24,1\nimages/b.png 16,16,56,40,0\n")
    assert any(note.startswith("2007_train.txt lists none") for note in run(source, tmp_path / "out").notes)
    assert (tmp_path / "out/some_train.txt").read_text().count("segmill") == COUNT


def test_a_photo_whose_mask_and_box_disagree_is_not_pasted_on(tmp_path):
    labels = made.coco(tmp_path / "in") / "train/_annotations.coco.json"
    content = json.loads(labels.read_text())
    content["annotations"][0]["bbox"] = [70, 2, 20, 16]
    made.put(labels, content)
    assert list(run(tmp_path / "in", tmp_path / "out").skipped) == ["train/a.png"]


def test_new_images_go_in_no_folder_that_another_fold_validates_on(tmp_path):
    source = made.yolo(tmp_path / "in", config="train: [train/images, test/images]\nval: valid/images")
    made.put(source / "fold1.yaml", f"train: [valid/images, test/images]\nval: train/images\nnames: {made.NAMES}")
    run(source, tmp_path / "out")
    assert len(list((tmp_path / "out/segmill/images").iterdir())) == COUNT


def test_a_new_image_gets_no_id_that_a_stray_annotation_has(tmp_path):
    labels = made.coco(tmp_path / "in") / "train/_annotations.coco.json"
    content = json.loads(labels.read_text())
    content["annotations"].append(content["annotations"][0] | {"id": 50, "image_id": ord("d") + 2})
    made.put(labels, content)
    run(tmp_path / "in", tmp_path / "out")
    images = json.loads((tmp_path / "out/train/_annotations.coco.json").read_text())["images"]
    assert len(images) == 2 + COUNT and ord("d") + 2 not in {image["id"] for image in images}


def test_a_rerun_puts_back_nothing_that_was_moved_or_deleted(tmp_path):
    source = made.yolo(tmp_path / "in")
    run(source, tmp_path / "out")
    (tmp_path / "out/train/images/segmill-000001.jpg").unlink()
    with pytest.raises(SegmillError, match="has been deleted"):
        run(source, tmp_path / "out")
    (tmp_path / "out/train/images/a.png").rename(tmp_path / "out/valid/images/a.png")
    with pytest.raises(SegmillError, match="has been moved"):
        run(source, tmp_path / "out", overwrite=True)

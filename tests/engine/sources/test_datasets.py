"""What holds for every format of labelled dataset: in a folder or a ZIP, for `import` and as hosts."""

import io
import json
import random
import zipfile

import numpy as np
import pytest
from PIL import Image

from segmill.api import Bank, SegmillError, compose, import_bank
from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.hosts import Hosts
from segmill.engine.sources.dataset import is_dataset, open_dataset
from segmill.engine.sources.finding import zips
from segmill.engine.sources.finding.splits import split_of_path, split_of_stem
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import HEIGHT, NAMES, PHOTOS, WIDTH, WRITERS, assert_is_the_set, put
from tests.support import block, mask_of, samples_of, save_image

ONE = {"workers": 1, "device": "cpu"}
TRAINING = sorted((stem, label, box) for stem in "ab" for label, box in PHOTOS[stem][1])
TEXT = (".txt", ".json", ".xml", ".yaml", ".csv")
each_format = pytest.mark.parametrize("kind", WRITERS)


def cut(stem, box):
    x, y, w, h = box
    return (np.dstack([made.pixels(stem), np.full((HEIGHT, WIDTH), 255)]) * made.mask(box)[..., None])[y:, x:][:h, :w]


def assert_has_the_cutouts(folder):
    bank = Bank(folder)
    assert [category.name for category in bank.categories] == NAMES
    found = {bank.rgba(row).shape[:2]: row for row in range(len(bank))}
    assert len(bank) == len(TRAINING)
    for stem, label, box in TRAINING:
        row = found[box[3], box[2]]
        assert bank.index["category"][row] == label
        np.testing.assert_array_equal(bank.rgba(row)[..., 3], cut(stem, box)[..., 3])
        inside = cut(stem, box)[..., 3] > 0
        assert np.abs(bank.rgba(row)[inside] - cut(stem, box)[inside]).mean() < 12


@each_format
def test_only_training_photos_are_cut_from(tmp_path, kind):
    folder = WRITERS[kind](tmp_path / "set")
    dataset = assert_is_the_set(folder)
    assert dataset.format == kind
    assert dataset.notes[-1] == "Only training photos are used. Left alone: 1 validation photo and 1 test photo."
    assert not any("Left out" in note for note in dataset.notes)
    assert import_bank(folder, tmp_path / "bank", workers=1).skipped == {}
    assert_has_the_cutouts(tmp_path / "bank")


@each_format
def test_only_training_photos_are_pasted_on(tmp_path, demo_bank, kind):
    hosts = made.zipped(WRITERS[kind](tmp_path / "set"), tmp_path / "set.zip", "test/")
    compose(demo_bank, tmp_path / "out", 4, size=(WIDTH, HEIGHT), objects=1, hosts=hosts, **ONE)
    samples = samples_of(tmp_path / "out")
    assert sorted(sample.background[-5:] for sample in samples) == ["a.png", "a.png", "b.png", "b.png"]
    for sample in samples:
        pasted = sum(mask_of(item) for item in sample.objects if item.origin == "pasted") > 0
        own = {item.category: item for item in sample.objects if item.origin == "host"}
        for label, box in PHOTOS[sample.background[-5]][1]:
            item = own.pop(NAMES[label])
            assert item.category_id == label + 1
            np.testing.assert_array_equal(mask_of(item), made.mask(box) & ~pasted)
        assert not own


@each_format
def test_files_as_windows_and_macos_save_them_give_the_same(tmp_path, kind):
    folder = WRITERS[kind](tmp_path / "set")
    for file in [file for file in folder.rglob("*") if file.is_file()]:
        if file.suffix in TEXT:
            text = file.read_text().replace(".png", ".PNG").replace("\n", " \r\n\r\n")
            file.write_bytes(b"\xef\xbb\xbf\r\n" + text.encode())
        put(file.with_name(f"._{file.name}"), "litter")
        put(folder / "__MACOSX" / file.relative_to(folder), "litter")
        file.rename(file.with_suffix(file.suffix.upper()))
    assert not any("Left out" in note for note in assert_is_the_set(folder).notes)
    assert_is_the_set(made.zipped(folder, tmp_path / "SET.ZIP"))


@each_format
def test_a_damaged_file_is_an_error_or_a_skip_and_never_a_crash(tmp_path, kind):
    folder = WRITERS[kind](tmp_path / "set")
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.stem not in "bcd")
    rng = random.Random(0)
    for _ in range(60):
        file = rng.choice(files)
        whole = file.read_bytes()
        at = rng.randrange(len(whole))
        damage = rng.choice([b"", b"-", b"1e999", b"nan", b"9" * 30, b"\xff", b"\0", b" ", b"[]", b"null", b":"])
        file.write_bytes(whole[:at] + damage + whole[at + rng.choice([0, 1, 3, len(whole)]) :])
        try:
            open_dataset(folder)
        except SegmillError as error:
            assert str(folder) in str(error)
        file.write_bytes(whole)


@each_format
def test_a_missing_photo_and_an_unlabelled_one_are_counted(tmp_path, kind):
    folder = WRITERS[kind](tmp_path / "set")
    file = folder / made.by_stem(open_dataset(folder))["b"].file
    file.rename(file.with_name("other.png"))
    *others, missing = made.faults(folder)
    assert missing.reason == "the photo is missing"
    told = [fault.name for fault in others] + open_dataset(folder).notes
    assert sum("other.png" in line for line in told) == 1


def test_a_photo_with_boxes_alone_is_no_host(tmp_path):
    folder = made.voc(tmp_path / "set", masks=False)
    with pytest.raises(SegmillError, match="2 × it has an object with no mask"):
        Hosts(folder, None, False, 0, Canvas(WIDTH, HEIGHT, 90))


def test_a_hosts_box_is_kept_whole_and_is_not_called_a_mask(tmp_path, demo_bank):
    kept = {"backgrounds.keep_boxes": True}
    folder = made.voc(tmp_path / "set", masks=False)
    compose(
        demo_bank, tmp_path / "out", 30, size=(2 * WIDTH, 2 * HEIGHT), objects=3, hosts=folder, settings=kept, **ONE
    )
    pasted = 0
    for sample in samples_of(tmp_path / "out"):
        own = [(item.origin, item.bbox, item.area) for item in sample.objects if item.origin != "pasted"]
        boxes = [tuple(2 * value for value in box) for _, box in PHOTOS[sample.background[-5]][1]]
        assert own == [("box", box, box[2] * box[3]) for box in boxes]
        for item in sample.objects[len(own) :]:
            assert not any(mask_of(item)[y : y + h, x : x + w].any() for x, y, w, h in boxes)
            pasted += 1
    assert pasted > 30


@pytest.mark.parametrize(
    ("path", "split"),
    [
        ("images/train2017/a.jpg", "train"),
        ("obj_valid_data/a.jpg", "validation"),
        ("Test/images/a.jpg", "test"),
        ("val/train/a.jpg", "validation"),
        ("val_images/a.jpg", "validation"),
        ("test_tubes/a.jpg", None),
        ("valves/test.jpg", None),
    ],
)
def test_folders_that_are_splits(path, split):
    assert split_of_path(path) == split


def test_file_names_that_are_splits():
    stems = ["instances_val2017", "test_tubes_train", "image_info_test-dev2017", "instances_default", "contest"]
    assert list(map(split_of_stem, stems)) == ["validation", "train", "test", None, None]


def test_cutouts_with_captions_or_of_masks_are_no_dataset(tmp_path):
    for category in ("mask", "photos", "labels"):
        save_image(tmp_path / "in" / category / "1.png", block(20, 20))
        put(tmp_path / "in" / category / "1.txt", "3 red things")
    assert not is_dataset(tmp_path / "in")
    assert not is_dataset(made.zipped(tmp_path / "in", tmp_path / "in.zip"))


def test_a_part_of_a_dataset_and_options_that_do_not_fit_are_refused(tmp_path):
    for kind, part in [("voc", "Annotations/a.xml"), ("labelme", "train/a.json"), ("yolo", "train/labels/a.txt")]:
        with pytest.raises(SegmillError, match="only a part of a dataset"):
            open_dataset(WRITERS[kind](tmp_path / kind) / part)
    with pytest.raises(SegmillError, match=r"`images` goes with a COCO.*whole dataset"):
        import_bank(tmp_path / "voc", tmp_path / "bank", images=tmp_path)
    with pytest.raises(SegmillError, match="`strip` goes with"):
        import_bank(tmp_path / "yolo" / "data.yaml", tmp_path / "bank", strip=1)


def test_a_second_format_in_the_folder_is_named(tmp_path):
    made.yolo(made.coco(tmp_path, images="{}/images"))
    assert assert_is_the_set(tmp_path).notes[0].endswith("is read as YOLO. Its labels in COCO are not read.")


def zip_of(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return path


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o120777 << 16
    return member


def test_a_zip_of_cutouts_is_read_where_it_lies(tmp_path):
    png = io.BytesIO()
    Image.fromarray(block(20, 12)).save(png, "PNG")
    names = "all\\dog\\a.PNG", "all/café/b.png", "__MACOSX/all/dog/._a.png"
    members = [(name, png.getvalue() + name.encode()) for name in names]
    path = zip_of(tmp_path / "in.zip", [*members, ("all/dog/notes.doc", ""), (link("all/dog/c.png"), "a.PNG")])
    with pytest.raises(SegmillError, match=r"under all/\. Give `strip=1`"):
        import_bank(path, tmp_path / "bank", workers=1)
    summary = import_bank(path, tmp_path / "bank", strip=1, workers=1)
    assert summary.skipped == {"a link in a ZIP file": 1, "not a kind of image that segmill reads": 1}
    bank = Bank(tmp_path / "bank")
    assert [category.name for category in bank.categories] == ["café", "dog"]
    assert bank.rgba(0).shape == (12, 20, 4)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("member", "message"),
    [
        (("../../out.txt", ""), "leads out of it"),
        (("a\\..\\..\\out.txt", ""), "leads out of it"),
        (("a.json", ""), "two files called a.json"),
        ((link("images"), "elsewhere"), "images is a link"),
        (("a.json/b.txt", ""), "can't be unpacked"),
        (("zeros.bin", bytes(1 << 20)), "over the limit of 100 times"),
    ],
)
def test_an_unsafe_zip_is_refused(tmp_path, monkeypatch, member, message):
    monkeypatch.setenv("SEGMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(zips, "ALWAYS_ALLOWED_BYTES", 1 << 16)
    path = zip_of(tmp_path / "in.zip", [("a.json", json.dumps(made.coco_content("a"))), member])
    with pytest.raises(SegmillError, match=message):
        import_bank(path, tmp_path / "bank", workers=1)
    assert not list(tmp_path.rglob("out.txt"))


def test_a_zip_is_unpacked_by_its_content_and_mended(tmp_path):
    path = made.zipped(made.yolo(tmp_path / "set"), tmp_path / "set.zip", "/")
    root = assert_is_the_set(path).root
    (root / "train" / "labels" / "a.txt").unlink()
    assert assert_is_the_set(path).root == root
    put(tmp_path / "set" / "data.yaml", "names: 3")
    with pytest.raises(SegmillError, match=f"^{path}/data.yaml has no `names`"):
        open_dataset(made.zipped(tmp_path / "set", path))
    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[100:], whole[:9000] + bytes(100) + whole[9100:]):
        path.write_bytes(damaged)
        with pytest.raises(SegmillError, match=r"set\.zip is damaged"):
            open_dataset(path)


@pytest.mark.parametrize(("prefix", "refused"), [("XX/", False), ("", True)])
def test_a_zip_in_another_code_page_is_refused_unless_only_its_wrapper_is(tmp_path, prefix, refused):
    made.labelme(tmp_path / "set").joinpath("test").rename(tmp_path / "set" / ("XX" if refused else "test"))
    archive = made.zipped(tmp_path / "set", tmp_path / "set.zip", prefix)
    archive.write_bytes(archive.read_bytes().replace(b"XX/", "测/".encode("gbk")))
    if refused:
        with pytest.raises(SegmillError, match="not UTF-8"):
            open_dataset(archive)
    else:
        made.assert_is_the_set(archive)

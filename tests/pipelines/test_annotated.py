"""Annotated photos and banks: nothing is guessed, stale or lost in silence."""

import io
import json
import shutil
import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin
from pycocotools import mask as coco

from segmill.api import Bank, Paste, SegmillError, compose, import_bank
from segmill.engine.backgrounds.base import Canvas
from segmill.engine.backgrounds.hosts import Hosts
from segmill.engine.bank.prepare import Cutout, prepare
from segmill.engine.categories import read_categories
from segmill.engine.io.images import read_annotated, read_rgba
from segmill.engine.sources.coco_file import read_coco
from segmill.engine.synres.refs import read_targets
from segmill.engine.synres.results import Given
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.synres.recipe import draft, synres_settings
from tests.support import block, samples_of, save_image

SIDE = 100
NAMES = ["table", "cup", "person", "dog", "kite"]
CATEGORIES = [{"id": 10 * (i + 1), "name": name} for i, name in enumerate(NAMES)]
TIE = "the photo could as well be another entry's"
TAKEN = "the photo is missing, and a file of that name is another entry's"


def rectangle(x, y, w, h, category_id=10, **fields):
    outline = [x, y, x + w, y, x + w, y + h, x, y + h]
    return {"category_id": category_id, "segmentation": [outline], "bbox": [x, y, w, h]} | fields


def photo(path, grey=90):
    """Its length doesn't depend on its pixels."""
    return save_image(path, np.full((SIDE, SIDE, 3), grey), compress_level=0)


def write(folder, annotations, names=("a.png",), categories=CATEGORIES, **fields):
    """Every photo has these annotations."""
    images = [{"id": i, "file_name": name, "width": SIDE, "height": SIDE} | fields for i, name in enumerate(names)]
    listed = [{"id": 100 * i + n, "image_id": i} | a for i in range(len(names)) for n, a in enumerate(annotations)]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": listed, "categories": categories}))
    return folder / "a.json"


def imported(path, **options):
    import_bank(path, path.parent / "bank", workers=1, **options)
    return Bank(path.parent / "bank")


def hosts_of(path, folder=None):
    return Hosts(path, folder, False, 0, Canvas(SIDE, SIDE, 90))


@pytest.mark.parametrize(
    ("names", "files", "expected"),
    [
        (["day/1.png", "night/1.png"], ["1.png"], [TIE, TIE]),
        (["1.png", "1.png"], ["1.png"], [TIE, TIE]),
        (["1.png", "./1.png"], ["1.png"], [TIE, TIE]),
        (["day/1.png", "1.png"], ["1.png"], [TAKEN, "1.png"]),
        (["x/images/1.png", "x/night/1.png"], ["1.png"], ["1.png", "the photo is missing"]),
        (["images/1.png", "night/2.png"], ["1.png", "2.png"], ["1.png", "the photo is missing"]),
        (["C:\\x\\day\\1.png", "/x/night/1.png"], ["day/1.png", "night/1.png", "1.png"], ["day/1.png", "night/1.png"]),
        (["../1.png", "x" * 300], ["../1.png"], ["the photo is missing"] * 2),
    ],
)
def test_a_file_serves_one_entry_in_import_hosts_and_synres(tmp_path, names, files, expected):
    greys = {name: 40 * i for i, name in enumerate([*files, "sure.png"])}
    (tmp_path / "images").mkdir()
    for name, grey in greys.items():
        photo(tmp_path / "images" / name, grey)
    path = write(tmp_path, [rectangle(10, 10, 40, 40)], [*names, "sure.png"])
    found = [name for name in [*expected, "sure.png"] if name in greys]
    faults = [[name, fault] for name, fault in zip(names, expected, strict=True) if fault not in greys]

    bank = imported(path)
    assert [bank.rgba(row)[0, 0, 0] for row in range(len(bank))] == [greys[name] for name in found]
    assert [line.split("\t") for line in (bank.folder / "skipped.tsv").read_text().splitlines()] == faults
    hosts = hosts_of(path)
    assert [hosts.name(i) for i in range(len(found))] == found
    assert list(hosts.skipped.values()) == [fault for _, fault in faults]
    targets = read_targets(path)
    assert [target.path for target in targets.targets] == [tmp_path / "images" / name for name in found]
    assert [skipped.reason for skipped in targets.skipped] == [fault for _, fault in faults]


def id_png(path, left, **options):
    ids = np.zeros((SIDE, SIDE, 3))
    ids[10:40, left : left + 30] = 70, 0, 0
    save_image(path, ids, compress_level=0, **options)


def panoptic(folder, names=("a.png",), segments=({"id": 70, "category_id": 10},)):
    path = write(folder, [{"segments_info": segments}], names)
    content = json.loads(path.read_text())
    for name, entry in zip(names, content["annotations"], strict=True):
        photo(folder / "images" / name)
        entry["file_name"] = name
    path.write_text(json.dumps(content))
    return path


def test_panoptic_pngs_and_ids_are_not_guessed(tmp_path):
    segments = [{"id": 70, "category_id": 10}, {"category_id": 20}, *[{"id": 0, "category_id": c} for c in (30, 40)]]
    path = panoptic(tmp_path, ["day/1.png", "night/1.png", "day/2.png", "night/2.png"], segments)
    id_png(tmp_path / "a" / "day" / "1.png", 10)
    id_png(tmp_path / "a" / "night" / "1.png", 80, icc_profile=profile("Linear", 1.0))
    id_png(tmp_path / "a" / "2.png", 10)
    summary = import_bank(path, tmp_path / "bank", workers=1)
    assert Bank(tmp_path / "bank").index["area"].tolist() == [900, 600]
    assert summary.skipped == {
        "a panoptic segment with no id of its own": 12,
        "its panoptic PNG: the file is missing": 2,
    }


def roboflow(heading):
    classes = [{"id": i + 1, "name": name, "supercategory": heading} for i, name in enumerate(["ace", "cards"])]
    return [{"id": 0, "name": heading, "supercategory": "none"}, *classes]


@pytest.mark.parametrize("heading", ["cards", "Cards", "playing-cards"])
def test_roboflows_placeholder_is_no_class(tmp_path, heading):
    photo(tmp_path / "a.png")
    path = write(tmp_path, [rectangle(5, 5, 80, 80, 2)], categories=roboflow(heading))
    assert [(c.id, c.name) for c in imported(path).categories] == [(1, "ace"), (2, "cards")]
    save_image(tmp_path / "cutouts" / "cards" / "a.png", block(20, 20))
    import_bank(tmp_path / "cutouts", tmp_path / "cards", workers=1)
    compose(tmp_path / "cards", tmp_path / "out", 3, size=SIDE, objects=1, hosts=path, workers=1, device="cpu")
    objects = [item for sample in samples_of(tmp_path / "out") for item in sample.objects]
    assert {(item.origin, item.category_id) for item in objects} == {("host", 2), ("pasted", 2)}


@pytest.mark.parametrize(
    ("categories", "used", "kept"),
    [
        (roboflow("deck"), 0, [0, 1, 2]),
        ([{"id": 0, "name": "ant"}, {"id": 1, "name": "bee"}], 1, [0, 1]),
        ([{"id": 0, "name": "K"}, {"id": 1, "name": "k"}], 1, [0, 1]),
        ([{"id": i, "name": name, "supercategory": "person"} for i, name in enumerate(["person", "rider"])], 1, [0, 1]),
        ([{"id": 0, "name": "bee"}, {"id": 1, "name": "bee"}], 1, [1]),
        ([{"id": 0, "name": "_background_"}, {"id": 1, "name": "bee"}], 1, [1]),
    ],
)
def test_a_real_class_keeps_id_0(tmp_path, categories, used, kept):
    path = write(tmp_path, [rectangle(5, 5, 20, 20, used)], categories=categories)
    assert [category.id for category in read_coco(path).categories] == kept


def ring():
    alpha = np.zeros((900, 900), np.uint8)
    cv2.circle(alpha, (280, 280), 180, 255, -1)
    return cv2.circle(alpha, (280, 280), 140, 0, -1)


def stored_size(alpha):
    segment = prepare(Cutout("a", 0, np.dstack([np.full((*alpha.shape, 3), 90, np.uint8), alpha]))).segment
    return segment.width, segment.height


@pytest.mark.parametrize(
    ("marks", "size"),
    [
        ([(899, 899, 1, 1, 255)], (361, 361)),
        ([(899, 899, 1, 1, 255), (0, 0, 3, 3, 255), (700, 20, 2, 2, 90), (20, 700, 2, 2, 9)], (361, 361)),
        ([(796, 796, 11, 11, 12), (800, 800, 3, 3, 255)], (361, 361)),  # a speck with a soft rim
        ([(278, 80, 5, 5, 255)], (361, 381)),  # a dot
        ([(800, 280, 12, 12, 255)], (712, 361)),  # a far tip
        ([(460, 280, 300, 3, 60), (760, 280, 2, 2, 255)], (662, 361)),  # a tip on a gauzy wing
        ([(x, 280, 2, 2, 255) for x in range(470, 601, 10)], (502, 361)),  # a dotted line
    ],
)
def test_dirt_goes_and_small_parts_stay(marks, size):
    alpha = ring()
    for x, y, w, h, value in marks:
        alpha[y : y + h, x : x + w] = value
    assert stored_size(alpha) == size


def test_a_spray_is_no_dirt():
    alpha = np.zeros((600, 600), np.uint8)
    alpha[::30, ::30] = 255
    alpha[300:310, 300:310] = 255
    assert stored_size(alpha) == (571, 571)


def test_a_stray_pixel_is_dirt_in_a_cutout_but_not_in_a_labelled_mask(tmp_path):
    mask = np.zeros((SIDE, SIDE), np.uint8, order="F")
    mask[:30, :30] = 1
    mask[-1, -1] = 1
    save_image(tmp_path / "own" / "in" / "box" / "a.png", np.dstack([255 * mask] * 4))
    assert imported(tmp_path / "own" / "in").rgba(0).shape == (30, 30, 4)
    photo(tmp_path / "a.png")
    rle = {"size": [SIDE, SIDE], "counts": coco.encode(mask)["counts"].decode()}
    bank = imported(write(tmp_path, [{"category_id": 10, "segmentation": rle}]))
    np.testing.assert_array_equal(bank.rgba(0)[..., 3], 255 * mask)


def profile(name, gamma=None, grey=False):
    """sRGB's profile under this name, with its curves replaced if `gamma` is given."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    text = name.encode("utf-16-be")
    tags = {b"desc": b"mluc" + struct.pack(">III4sII", 0, 1, 12, b"enUS", len(text), 28) + text}
    if gamma:
        tags |= dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], b"curv" + struct.pack(">IIH", 0, 1, round(256 * gamma)))
    for at in range(132, 132 + 12 * data[131], 12):
        if body := tags.get(bytes(data[at : at + 4])):
            data[at + 4 : at + 12] = struct.pack(">II", len(data), len(body))
            data += body + bytes(-len(body) % 4)
    if grey:
        data = data.replace(b"RGB ", b"GRAY", 1).replace(b"rTRC", b"kTRC", 1)
    data[:4] = struct.pack(">I", len(data))
    assert ImageCms.ImageCmsProfile(io.BytesIO(data)).profile.profile_description == name
    return bytes(data)


@pytest.mark.parametrize("name", ["sRGB-elle-V4-g10.icc", "Linear sRGB"])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_a_linear_profile_is_applied_whatever_its_name(tmp_path, name, mode):
    image = Image.new("RGBA", (4, 4), (55, 55, 55, 200)).convert(mode)
    image.save(tmp_path / "a.png", icc_profile=profile(name, 1.0, grey=mode == "LA"))
    assert read_rgba(tmp_path / "a.png")[0, 0].tolist() == pytest.approx([128, 128, 128, 200], abs=1)


@pytest.mark.parametrize("name", ["sRGB IEC61966-2.1", "Display"])
def test_real_srgb_is_left_alone_whatever_its_name(tmp_path, monkeypatch, name):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 40, 4))
    path = save_image(tmp_path / "a.png", pixels, icc_profile=profile(name))
    np.testing.assert_array_equal(read_rgba(path), pixels)
    monkeypatch.delattr(ImageCms.ImageCmsTransform, "apply")
    np.testing.assert_array_equal(read_rgba(path), pixels)


@pytest.mark.parametrize("change", [lambda f: photo(f / "images/a.png", 91), lambda f: id_png(f / "a/a.png", 11)])
def test_import_sees_a_file_of_the_same_length_change(tmp_path, change):
    path = panoptic(tmp_path)
    id_png(tmp_path / "a" / "a.png", 10)
    assert imported(path).header == imported(path).header
    lengths = [file.stat().st_size for file in sorted(tmp_path.rglob("*.png"))]
    change(tmp_path)
    assert lengths == [file.stat().st_size for file in sorted(tmp_path.rglob("*.png"))]
    with pytest.raises(SegmillError, match="before a change"):
        imported(path)
    assert len(imported(path, overwrite=True)) == 1


@pytest.mark.parametrize("name", ["a.png", "own/0_0/image-0.png", "own/0_0/mask-0-0.png"])
def test_synres_sees_a_file_of_the_same_length_change(tmp_path, name):
    def fingerprints():
        return draft(path, read_targets(path), synres_settings(), Given(*[tmp_path / "own"] * 3)).fingerprints

    path = write(tmp_path, [rectangle(10, 10, 40, 40)])
    photo(tmp_path / "a.png")
    photo(tmp_path / name)
    before = fingerprints()
    photo(tmp_path / name)
    assert fingerprints() == before
    photo(tmp_path / name, 91)
    assert fingerprints() != before


@pytest.mark.parametrize("name", ["part-00000.bin", "records.bin"])
@pytest.mark.parametrize("store", [False, True])
def test_importing_again_names_a_banks_damage(tmp_path, name, store):
    photo(tmp_path / "a.png")
    path = write(tmp_path, [rectangle(10, 10, 40, 40)])
    bank = imported(path).folder
    place = f"local://{bank}" if store else bank
    whole = shutil.copy(bank / name, tmp_path)
    content = (bank / name).read_bytes()
    (bank / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(SegmillError, match=f"{place}/{name} is damaged.*`overwrite`"):
        import_bank(path, place, workers=1)
    if store:
        shutil.copy(whole, bank)
    import_bank(path, place, workers=1, overwrite=not store)
    Bank(bank).check()


def test_a_bank_that_knew_its_files_by_length_opens_but_is_not_continued(tmp_path):
    photo(tmp_path / "a.png")
    path = write(tmp_path, [rectangle(10, 10, 40, 40)])
    header = imported(path).folder / "bank.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"progress": {"done": 1, "seen": "by length"}}))
    with pytest.raises(SegmillError, match=r"another release.*`overwrite`"):
        imported(path)
    Bank(header.parent).check()


@pytest.mark.parametrize(
    "segmentation",
    [
        {"size": [8, 8], "counts": [10, 10, 44]},
        {"size": [SIDE, SIDE], "counts": [SIDE * SIDE]},
        [[60, 60], [90, 60]],
        [[0] * 8],
        [[0.6, 0.6, 0.9, 0.6, 0.9, 0.9, 0.6, 0.9]],
        [[30, 30, 45, 30, 45, 45, 30, 45]],
    ],
    ids=["of another size", "empty runs", "points", "zeros", "in shares", "in another frame"],
)
def test_an_object_with_a_bad_mask_is_not_cut_out_and_its_photo_is_no_host(tmp_path, segmentation):
    for name in ("a.png", "b.png"):
        photo(tmp_path / name)
    path = write(tmp_path, [rectangle(60, 60, 30, 30)], ["a.png", "b.png"])
    content = json.loads(path.read_text())
    content["annotations"][0]["segmentation"] = segmentation
    path.write_text(json.dumps(content))
    bank = imported(path)
    assert len(bank) == 1 and bank.segment(0).key.startswith("b.png")
    hosts = hosts_of(path)
    assert {hosts.name(hosts.pick(index)[0]) for index in range(4)} == {"b.png"}
    assert "mask" in hosts.skipped["a.png"]


def test_an_object_too_small_for_the_canvas_is_known_to_go_unlabelled(tmp_path):
    photo(tmp_path / "a.png")
    hosts = Hosts(write(tmp_path, [rectangle(50, 10, 1, 1)]), None, True, 0, Canvas(34, 34, 90))
    view = hosts.view((*hosts.pick(0), 0, 0))
    assert (view.objects, view.unusable) == ([], {10})


def test_a_repeated_annotation_is_one_object(tmp_path):
    photo(tmp_path / "a.png")
    hosts = hosts_of(write(tmp_path, [rectangle(10, 10, 40, 40)] * 2))
    assert len(hosts.view((*hosts.pick(0), 0, 0)).objects) == 1


def test_a_placeholder_is_no_class_in_a_category_file_either(tmp_path):
    listed = [{"id": 0, "name": "cards"}, {"id": 10, "name": "ace", "supercategory": "cards"}]
    for used, kept in ((10, [10]), (0, [0, 10])):
        path = write(tmp_path, [rectangle(5, 5, 20, 20, used)], categories=listed)
        assert [category.id for category in read_categories(path)] == kept


@pytest.mark.parametrize("orientation", range(5, 9))
def test_a_turned_tiff_is_read_in_either_frame(tmp_path, orientation):
    stored = np.random.default_rng(0).integers(0, 256, (30, 20, 3), np.uint8)
    exif = Image.Exif()
    exif[274] = orientation
    for name in ("a.tif", "a.png"):
        Image.fromarray(stored).save(tmp_path / name, exif=exif)
    np.testing.assert_array_equal(read_annotated(tmp_path / "a.tif", 20, 30)[..., :3], stored)
    np.testing.assert_array_equal(*(read_annotated(tmp_path / name, 30, 20) for name in ("a.tif", "a.png")))


@pytest.mark.parametrize(("gamma", "shown"), [(100_000, 186), (45_455, 128)])
def test_a_pngs_gamma_is_applied(tmp_path, gamma, shown):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", gamma.to_bytes(4))
    Image.new("RGBA", (4, 4), (128,) * 4).save(tmp_path / "a.png", pnginfo=chunks)
    assert read_rgba(tmp_path / "a.png")[0, 0].tolist() == [shown, shown, shown, 128]


def test_fields_that_are_not_carried_are_counted_and_named(tmp_path):
    class Notes(Progress):
        def note(self, text):
            notes.append(text)

    notes = []
    photo(tmp_path / "a.png")
    plain = rectangle(10, 10, 40, 40, area=1600, iscrowd=0, extra={})
    assert hosts_of(write(tmp_path, [plain])).notes == []
    posed = plain | {"keypoints": [20, 20, 2]}
    path = write(
        tmp_path,
        [posed, posed | {"attributes": {"worn": True}, "category_id": 20}, rectangle(0, 0, 30, 30)],
        ["a.png", "missing.png"],
    )
    line = "Fields of a.json that are left out: attributes (1 annotation), keypoints (2 annotations)."
    imported(path, progress=Notes())
    assert hosts_of(path).notes == [line] and line in notes
    path = write(tmp_path, [plain, plain | {"image_id": 9}])
    assert hosts_of(path).notes == ["Left out of a.json: 1 annotation whose image is not listed."]


@pytest.mark.parametrize(
    ("other", "shown"),
    [
        (rectangle(20, 20, 4, 4, 30), True),
        (rectangle(40, 0, 60, 100, 30), True),
        (rectangle(40, 0, 60, 100, 30, iscrowd=1), True),
        (rectangle(0, 0, 100, 100, 30, iscrowd=1), True),
        (rectangle(0, 0, 100, 100, 30), False),  # it lies behind
        (rectangle(48, 0, 50, 100, 30), False),
        (rectangle(48, 0, 50, 100, 30, iscrowd=1), False),
        (rectangle(40, 20, 50, 20, 30, segmentation=None), True),
        (rectangle(40, 20, 50, 20, 30, segmentation=[[1, 2, 3]]), True),
        (rectangle(40, 20, 50, 20, 30, segmentation=[[1, 2]], iscrowd=1), True),
        (rectangle(60, 60, 20, 20, 30, segmentation=None), False),
        (rectangle(60, 60, 20, 20, 30, segmentation=None, bbox=None), True),  # it could be anywhere
    ],
)
def test_a_segment_shows_what_its_outline_encloses(tmp_path, other, shown):
    photo(tmp_path / "a.png")
    aside = rectangle(0, 80, 12, 12)  # with more masks than boxes, no model is fetched
    segment = imported(write(tmp_path, [rectangle(10, 10, 40, 40), other, aside])).segment(0)
    assert (segment.shows, segment.checked) == ((NAMES.index("person"),) * shown, None)


@pytest.mark.parametrize(("absent", "partial", "checked"), [([50, 999], [20], (0, 4)), ([], [10, 20], ())])
def test_an_lvis_segment_knows_what_its_photo_was_checked_for(tmp_path, absent, partial, checked):
    photo(tmp_path / "a.png")
    objects = [rectangle(10, 10, 20, 20), rectangle(50, 50, 20, 20, 20)]
    bank = imported(write(tmp_path, objects, neg_category_ids=absent, not_exhaustive_category_ids=partial))
    assert [bank.segment(row).checked for row in range(2)] == [checked] * 2
    assert bank.segment(0).provenance["image_id"] == "0"


def test_paste_passes_over_segments_that_enclose_another_object(tmp_path):
    photo(tmp_path / "a.png")
    bank = imported(write(tmp_path, [rectangle(10, 10, 60, 60), rectangle(30, 30, 20, 20, 30)]))
    paste = Paste(bank.folder, objects=1)
    assert {paste(np.zeros((64, 64, 3), np.uint8), index=index).labels[0] for index in range(20)} == {"person"}

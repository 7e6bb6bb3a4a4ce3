"""Messy datasets in which a photo would be used with an object unlabelled, or though it is held out."""

import json
import shutil

import numpy as np
import pytest

from segmill.api import SegmillError
from segmill.engine.bank.origins import refuse_namesakes
from segmill.engine.io.likeness import likeness_in
from segmill.engine.sources.dataset import open_dataset
from tests.engine.sources import made_sets as made
from tests.engine.sources.made_sets import HEIGHT, WIDTH, put
from tests.support import save_image

CONFIG = "names: [ant]\ntrain: {}\nval: valid/images\n"


def photo(path):
    return save_image(path, np.random.default_rng(list(str(path).encode())).integers(0, 256, (HEIGHT, WIDTH, 3)))


def yolo(root, *names):
    for place, name in enumerate(names):
        split, stem = name.split("/")
        photo(root / split / "images" / f"{stem}.png")
        put(root / split / "labels" / f"{stem}.txt", f"0 0.5 0.5 0.2 {0.2 + place / 50}\n")
    put(root / "data.yaml", CONFIG.format("train/images"))
    return root


def labelme(path, *shapes):
    photo(path)
    put(path.with_suffix(".json"), json.dumps(made.labelme_content(path.name, list(shapes))))


def usable(root):
    return sorted(entry.file for entry in open_dataset(root).training if not entry.fault)


def test_a_copy_of_a_validation_photo_is_not_trained_on(tmp_path):
    yolo(tmp_path, "train/a", "train/b", "valid/c")
    shutil.copy(tmp_path / "valid/images/c.png", tmp_path / "train/images/b.png")
    assert usable(tmp_path) == ["train/images/a.png"]


def test_a_folder_beside_train_is_not_taken_for_training(tmp_path):
    for folder in ("train", "val_v2", "unseen"):
        labelme(tmp_path / folder / "a.png", made.shape("ant", made.outline((8, 8, 16, 16))))
    assert usable(tmp_path) == ["train/a.png"]


def test_a_path_that_exists_is_not_swapped_for_a_namesake(tmp_path):
    yolo(tmp_path / "extra", "train/b")
    root = yolo(tmp_path / "set", "train/a", "valid/c")
    put(root / "data.yaml", CONFIG.format("[train/images, ../extra/train/images]"))
    with pytest.raises(SegmillError, match="could mean"):
        open_dataset(root)


@pytest.mark.parametrize("name", ["B.txt", "b.png.txt"])
def test_a_photo_whose_label_file_is_misnamed_is_not_taken_for_empty(tmp_path, name):
    yolo(tmp_path, "train/a", "train/b", "valid/c")
    (tmp_path / "train/labels/b.txt").rename(tmp_path / "train/labels" / name)
    assert usable(tmp_path) == ["train/images/a.png"]


def test_a_blank_line_leaves_yolos_class_numbers_in_doubt(tmp_path):
    (yolo(tmp_path, "train/a") / "data.yaml").unlink()
    put(tmp_path / "classes.txt", "ant\n\nbee\ncow\n")
    with pytest.raises(SegmillError, match="blank line"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("masks", [{"b": 255}, {"b_mask": 1, "b_mask_1": 1}])
def test_a_photo_whose_mask_may_lack_an_object_is_skipped(tmp_path, masks):
    put(tmp_path / "classes.txt", "ant")
    for stem in "ab":
        photo(tmp_path / "images" / f"{stem}.png")
    for stem, value in {"a": 1, **masks}.items():
        save_image(tmp_path / "masks" / f"{stem}.png", value * made.mask((8, 8, 16, 16)))
    assert usable(tmp_path) == ["images/a.png"]


def test_cvats_background_is_no_class_wherever_it_is_listed(tmp_path):
    put(tmp_path / "labelmap.txt", "ant:9,0,0::\nbackground:0,0,0::\ncow:0,0,9::\n")
    photo(tmp_path / "images" / "a.png")
    save_image(tmp_path / "masks" / "a.png", made.mask((8, 8, 16, 16))[..., None] * (0, 0, 9))
    dataset = open_dataset(tmp_path)
    names = {category.id: category.name for category in dataset.categories}
    assert list(names.values()) == ["ant", "cow"]
    assert [names[item.category_id] for item in dataset.photos[0].objects] == ["cow"]


def test_labelmes_background_cuts_a_hole_in_what_was_drawn_before(tmp_path):
    boxes = {"ant": (8, 8, 32, 32), "_background_": (16, 16, 16, 16), "bee": (20, 20, 8, 8)}
    labelme(tmp_path / "a.png", *(made.shape(name, made.outline(box)) for name, box in boxes.items()))
    (entry,) = open_dataset(tmp_path).photos
    ant, hole, bee = map(made.mask, boxes.values())
    np.testing.assert_array_equal([made.drawn(item, entry) for item in entry.objects], [ant & ~hole, bee])


def test_a_lists_line_that_leads_to_another_file_does_not_stand_for_a_namesake(tmp_path):
    save_image(tmp_path / "extra/train/images/b.png", np.zeros((HEIGHT, WIDTH, 3)))
    root = yolo(tmp_path / "set", "train/a", "train/b", "valid/c")
    shutil.copytree(root, tmp_path / "original")
    put(root / "train.txt", f"{tmp_path}/original/train/images/a.png\n../extra/train/images/b.png\n")
    put(root / "data.yaml", CONFIG.format("train.txt"))
    assert usable(root) == ["train/images/a.png"]


@pytest.mark.parametrize("sign", ["another format", "a copy", "an orphan", None])
def test_a_photo_with_no_label_file_is_empty_unless_its_labels_may_be_elsewhere(tmp_path, sign):
    yolo(tmp_path, "train/a", "train/b", "valid/c")
    labels = tmp_path / "train/labels/b.txt"
    if sign == "another format":
        put(labels.with_suffix(".xml"), made.voc_xml("b.png", []))
    if sign == "a copy":
        shutil.copy(tmp_path / "train/images/a.png", tmp_path / "train/images/b.png")
    if sign == "an orphan":
        shutil.copy(labels, labels.with_name("8f3a21bc-b.txt"))
    labels.unlink()
    assert usable(tmp_path) == ["train/images/a.png", "train/images/b.png"][: 1 if sign else 2]


@pytest.mark.parametrize(
    ("folders", "kept"),
    [
        (["all", "test_v2", "testA", "evaluation"], 1),
        (["train_night", "test_night", "Validation_night"], 1),
        (["cats-training/x", "cats-test/y"], 1),
        (["beakers", "test_tubes", "valves"], 3),
    ],
)
def test_folders_that_are_held_out(tmp_path, folders, kept):
    for folder in folders:
        labelme(tmp_path / folder / "a.png", made.shape("ant", made.outline((8, 8, 16, 16))))
    assert usable(tmp_path) == [f"{folder}/a.png" for folder in folders[:kept]]


def test_roboflows_versions_of_a_validation_photo_are_held_out_and_its_namesakes_are_not(tmp_path):
    names = [f"{stem}_jpg.rf.{str(number) * 32}" for number, stem in enumerate("aabab")]
    yolo(tmp_path, *(f"train/{name}" for name in names[:3]), *(f"valid/{name}" for name in names[3:]))
    save_image(tmp_path / f"train/images/{names[0]}.png", made.pixels("a"))
    save_image(tmp_path / f"valid/images/{names[3]}.png", made.pixels("a") | 1)
    assert usable(tmp_path) == [f"train/images/{names[2]}.png"]


@pytest.mark.parametrize(
    "lists",
    [
        {"train.txt": "a.png\nb.png\n", "val.txt": "c.png\n"},
        {"train.txt": "a\nb\n"},
        {"ImageSets/Main/val_fold0.txt": "c\n"},
        {"train.csv": "id,file\n1,a.png\n", "test_labels.csv": 'id,file\n1,"c.png"\n2,c.png\n'},
        {},
    ],
)
def test_a_coco_files_photos_are_split_by_lists_tables_or_a_field(tmp_path, lists):
    content = made.coco_content("abc")
    if not lists:
        content["images"][2]["split"] = "val"
    for name, text in {"all.json": content, **lists}.items():
        put(tmp_path / name, text)
    for stem in "abc":
        photo(tmp_path / "data" / f"{stem}.png")
    assert usable(tmp_path) == ["data/a.png", "data/b.png"]


def test_a_list_may_name_label_files(tmp_path):
    shutil.rmtree(made.voc(tmp_path, masks=False) / "ImageSets")
    put(tmp_path / "val.txt", "b.xml\nAnnotations/c.xml\nd.xml\n")
    assert usable(tmp_path) == ["JPEGImages/a.png"]


def test_a_list_of_something_else_takes_nothing_from_a_split_coco_set(tmp_path):
    put(made.coco(tmp_path) / "train.txt", "epoch 1")
    assert usable(tmp_path) == ["train/a.png", "train/b.png"]


def test_validation_photos_that_data_yaml_misspells_are_not_trained_on(tmp_path):
    made.yolo(tmp_path, "images/{}", "labels/{}", config="train: images\nval: images/val\ntest: images/test")
    assert usable(tmp_path) == ["images/train/a.png", "images/train/b.png"]


@pytest.mark.parametrize("config", ["train: .", "train: .\nval: ."])
@pytest.mark.parametrize("folders", [("train", "val"), ("train_day", "test_night")])
def test_a_held_out_folder_within_the_training_folder_is_held_out(tmp_path, config, folders):
    yolo(tmp_path, f"{folders[0]}/a", f"{folders[1]}/b")
    put(tmp_path / "data.yaml", f"names: [ant]\n{config}")
    assert usable(tmp_path) == [f"{folders[0]}/images/a.png"]


def test_lists_hold_photos_out_where_data_yaml_holds_none_out(tmp_path):
    put(yolo(tmp_path, "all/a", "all/b") / "data.yaml", "names: [ant]\ntrain: all/images\nval: all/images")
    put(tmp_path / "autosplit_val.txt", "./all/images/b.png\n")
    assert usable(tmp_path) == ["all/images/a.png"]


@pytest.mark.parametrize("turn", [np.fliplr, np.flipud, np.rot90])
def test_a_turned_namesake_of_a_validation_photo_is_held_out(tmp_path, turn):
    names = [f"{stem}_jpg.rf.{str(number) * 32}" for number, stem in enumerate("abab")]
    yolo(tmp_path, *(f"train/{name}" for name in names[:2]), *(f"valid/{name}" for name in names[2:]))
    pixels = np.random.default_rng(0).integers(0, 256, (24, 24, 3)).repeat(2, 0).repeat(3, 1)
    save_image(tmp_path / f"train/images/{names[0]}.png", turn(pixels))
    save_image(tmp_path / f"valid/images/{names[2]}.png", pixels)
    assert usable(tmp_path) == [f"train/images/{names[1]}.png"]


@pytest.mark.parametrize(("first", "kept"), [("0.5 0.5", "a"), ("0.8 0.8", "ab")])
def test_a_copy_saved_again_with_only_some_of_its_labels_is_skipped(tmp_path, first, kept):
    yolo(tmp_path, "train/a", "train/b", "valid/c")
    save_image(tmp_path / "train/images/a.png", made.pixels("a"))
    save_image(tmp_path / "train/images/b.png", made.pixels("a") | 1)
    put(tmp_path / "train/labels/a.txt", f"0 {first} 0.2 0.2\n0 0.2 0.2 0.2 0.2\n")
    assert usable(tmp_path) == [f"train/images/{stem}.png" for stem in kept]


@pytest.mark.parametrize(
    ("folder", "held"), [("cards_test", True), ("validation batch", True), ("held_out", True), ("test_tubes", False)]
)
def test_a_held_out_folder_needs_no_sibling_called_train(tmp_path, folder, held):
    for name in ("cards", folder):
        labelme(tmp_path / name / "a.png", made.shape("ant", made.outline((8, 8, 20, 20))))
    assert len(usable(tmp_path)) == 2 - held


def test_a_copy_of_a_dull_photo_is_known_by_its_labels(tmp_path):
    yolo(tmp_path, "train/a", "train/b", "valid/c")
    put(tmp_path / "valid/labels/c.txt", (tmp_path / "train/labels/b.txt").read_text())
    for name, level in (("train/images/b.png", 100), ("valid/images/c.png", 101)):
        save_image(tmp_path / name, np.full((HEIGHT, WIDTH, 3), level))
    assert usable(tmp_path) == ["train/images/a.png"]


@pytest.mark.parametrize("name", ["crop_img_0017.png", "apple/IMG_0017 copy.png"])
def test_a_cut_out_may_have_its_photos_name_within_its_own(name):
    refuse_namesakes("`cutouts`", [(name, likeness_in({}))], ["val/img_0018.jpg"])
    with pytest.raises(SegmillError, match="named after"):
        refuse_namesakes("`cutouts`", [(name, likeness_in({}))], ["val/img_0017.jpg"])


@pytest.mark.parametrize(("folders", "kept"), [(("tr", "ts", "va"), ["tr"]), (("de", "te"), ["de", "te"])])
def test_two_letters_name_a_split_only_beside_tr(tmp_path, folders, kept):
    for folder in folders:
        labelme(tmp_path / folder / "a.png", made.shape("ant", made.outline((8, 8, 16, 16))))
    assert usable(tmp_path) == [f"{folder}/a.png" for folder in kept]

"""Pose, each class's settings, regions, empty scenes and distractors, judged by the pixels and masks that they give."""

import json
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image

from segmill.api import Paste, Scenes, SegmillError, compose, import_bank
from segmill.engine.compositor.backends import Backends
from segmill.engine.language.pose import gives_pose, told_by_pose, told_by_size
from segmill.engine.layout import regions
from segmill.pipelines.recipes.recipe import READY, make_recipe
from segmill.pipelines.verify import verify
from tests.engine.layout.blocks import GREEN, RED, WHOLE, bank_of, boxes_of, lean, masks_of, scenes_of
from tests.engine.sources.made_sets import labelme_content, put, shape
from tests.support import block, samples_of, save_image

LARGE = {"layout.size_shares": (0, 0, 1), "layout.size_edges": (0.01, 0.02, 0.04, 0.06)}
UPRIGHT = {"layout.rotate": 0, "layout.stretch": 0}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return bank_of(tmp_path_factory.mktemp("controls"), ["post", "arrow_up"])


@pytest.fixture(scope="module")
def clutter(tmp_path_factory):
    return bank_of(tmp_path_factory.mktemp("clutter"), ["leaf"], (60, 60), GREEN)


def coloured(image, colour):
    return abs(image.astype(int) - colour).sum(-1) < 60


def test_objects_are_turned_by_default_unless_their_names_give_a_pose(bank):
    scenes = scenes_of(bank, 50, LARGE | WHOLE, size=160, objects=2)
    assert 24 < max(map(lean, masks_of(scenes, "post"))) < 38
    arrows = boxes_of(scenes, "arrow_up")
    np.testing.assert_allclose(3 * (arrows[:, 2] - arrows[:, 0]), arrows[:, 3] - arrows[:, 1], atol=4)
    assert any(note.endswith("layout.classes): arrow_up.") for note in Scenes(bank).notes)


def test_names_that_give_a_pose():
    assert all(map(gives_pose, ["thumbsUp", "Diamond", "+", "x", "turn_left", "lying person", "north-east"]))
    assert not any(map(gives_pose, ["cup", "6", "ace of diamonds", "laptop", "crosswalk"]))


def test_the_ready_recipes_keep_the_papers_poses():
    needed = {"backgrounds.annotations": "a", "selection.categories": "a"}
    for path in READY.glob("*.toml"):
        boxes = {"layout.boxes": "a"} if path.stem == "layout-boxes" else {}
        recipe = make_recipe(path.stem, ["a", "b"], needed | boxes)
        assert (recipe.layout.rotate, recipe.layout.stretch, recipe.look.plain) == (0, 0, True)


def test_a_stretch_changes_shapes_and_keeps_areas(bank):
    settings = WHOLE | {"layout.rotate": 0, "layout.stretch": 0.3, "layout.own_size": True}
    masks = masks_of(scenes_of(bank, 60, settings, size=160, objects=1), "post")
    np.testing.assert_allclose([mask.sum() for mask in masks], 30 * 90, rtol=0.03)
    aspects = [mask.sum(1).max() / mask.any(1).sum() * 3 for mask in masks]
    assert 0.74 < min(aspects) < 0.85 and 1.2 < max(aspects) < 1.36
    assert 5 < max(map(lean, masks)) < 13


def test_each_class_has_its_own_size_and_angle(bank):
    classes = {"post": {"size": [0.2, 0.3], "max_angle": 0, "stretch": 0}, "arrow up": {"size": "own", "max_angle": 10}}
    scenes = scenes_of(bank, 40, WHOLE | {"layout.classes": classes}, size=(300, 200), objects=2)
    posts = boxes_of(scenes, "post")
    heights = posts[:, 3] - posts[:, 1]
    assert 39 <= heights.min() < 44 and 56 < heights.max() <= 61
    arrows = masks_of(scenes, "arrow_up")
    np.testing.assert_allclose([mask.sum() for mask in arrows], 30 * 90, rtol=0.02)
    assert 8 < max(map(lean, arrows)) < 10.5
    with pytest.raises(SegmillError, match=r"layout\.classes: there is no category 'posts'"):
        Scenes(bank, settings={"layout.classes.posts.flip": 1})


def test_each_class_has_its_own_flip(tmp_path):
    flag = block(40, 40)
    flag[23:, 23:] = 0
    for name in ("flag", "sign"):
        save_image(tmp_path / "cutouts" / name / "a.png", flag)
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    settings = UPRIGHT | WHOLE | LARGE | {"layout.classes.flag.flip": 1}
    scenes = scenes_of(tmp_path / "bank", 12, settings, size=128, objects=2)
    for name, mirrored in (("flag", True), ("sign", False)):
        columns = [np.nonzero(mask)[1] for mask in masks_of(scenes, name)]
        assert {bool(own.mean() > (own.min() + own.max()) / 2) for own in columns} == {mirrored}


def test_objects_stand_in_each_photos_region(bank, tmp_path):
    """The photos are twice as wide as the canvas, so a region must follow the crop, which the picture shows."""
    photo = np.zeros((200, 400, 3))
    photo[120:180, 130:270] = 255
    for name in ("masked", "outlined", "free"):
        save_image(tmp_path / "photos" / f"{name}.png", photo)
    save_image(tmp_path / "regions" / "masked.png", photo[::2, ::2, 0])
    shape = {"label": "floor", "shape_type": "polygon", "points": [[130, 120], [270, 120], [270, 180], [130, 180]]}
    outline = {"shapes": [shape], "imagePath": "outlined.png", "imageWidth": 400, "imageHeight": 200}
    (tmp_path / "regions" / "outlined.json").write_text(json.dumps(outline))
    settings = UPRIGHT | LARGE | WHOLE | {"layout.regions": tmp_path / "regions"}
    on_floor = {"masked.png": [], "outlined.png": [], "free.png": []}
    for scene in scenes_of(bank, 45, settings, size=200, objects=1, backgrounds=tmp_path / "photos"):
        left, _, right, bottom = scene.boxes[0].astype(int)
        around = scene.image[bottom - 3 : bottom + 4, max(0, left - 3) : right + 3]
        on_floor[scene.sample.background].append(coloured(around, 255).any())
    assert all(on_floor["masked.png"]) and all(on_floor["outlined.png"]) and not all(on_floor["free.png"])


def test_one_region_serves_any_background_and_bad_ones_are_refused(bank, tmp_path):
    strip = np.zeros((50, 50))
    strip[40:45, 5:25] = 255
    region = save_image(tmp_path / "floor.png", strip)
    boxes = boxes_of(
        scenes_of(bank, 20, UPRIGHT | LARGE | WHOLE | {"layout.regions": region}, size=200, objects=1), "post"
    )
    assert (abs(boxes[:, 3] - 170) <= 12).all() and (abs((boxes[:, 0] + boxes[:, 2]) / 2 - 60) <= 42).all()

    save_image(tmp_path / "photos" / "a.png", np.zeros((100, 200, 3)))
    refused = {
        "allows no place": save_image(tmp_path / "black.png", 0 * strip),
        "no object of these sizes can stand": save_image(
            tmp_path / "top.png", np.pad(np.ones((1, 50)), ((0, 49), (0, 0)))
        ),
        "not the shape of its 200x100 photo": save_image(tmp_path / "square" / "a.png", strip).parent,
        "named after a photo": save_image(tmp_path / "other" / "b.png", strip).parent,
    }
    for message, path in refused.items():
        with pytest.raises(SegmillError, match=message):
            Scenes(
                bank, size=200, objects=1, backgrounds=tmp_path / "photos", settings=LARGE | {"layout.regions": path}
            )


def test_a_share_of_scenes_has_no_object(bank, tmp_path):
    compose(bank, tmp_path, 300, size=64, objects=2, settings={"layout.empty": 0.3}, workers=1, device="cpu")
    counts = [len(sample.objects) for sample in samples_of(tmp_path)]
    assert set(counts) == {0, 2} and counts.count(0) == pytest.approx(90, abs=20)
    assert not verify(tmp_path, workers=1).faults


def test_distractors_hide_what_is_under_them_and_have_no_label(bank, clutter):
    settings = LARGE | {"layout.empty": 0.2, "distractors.objects": 6, "expressions.enabled": True}
    scenes = scenes_of(bank, 40, settings, size=128, objects=3, distractors=clutter)
    hidden = 0
    for scene in scenes:
        labelled = scene.masks.any(0)
        assert coloured(scene.image, GREEN).any() and scene.sample.distractors
        assert not (coloured(scene.image, GREEN) & labelled).any()
        assert not (coloured(scene.image, RED) & ~labelled).any()
        assert len(scene.labels) in (0, 3) and "leaf" not in scene.labels and scene.sample.exhaustive
        visible = [item.visible_fraction for item in scene.sample.objects] or [1]
        assert min(visible) >= 0.5 and np.mean(visible) >= 0.8
        assert not any(word in said.text for said in scene.expressions for word in ("object", "thing", "leaf"))
        hidden += (coloured(scene.image, GREEN)[1:] & labelled[:-1]).any() or min(visible) < 1
    assert hidden > 10 and not all(scene.labels for scene in scenes)


def test_a_distractor_is_never_a_class(tmp_path):
    dogs = bank_of(tmp_path / "dogs", ["dog", "sofa", "couch"])
    kin = bank_of(tmp_path / "kin", ["Dogs", "puppy", "sofa"])
    save_image(tmp_path / "kin" / "cutouts" / "leaf" / "a.png", block(60, 60, GREEN))
    import_bank(tmp_path / "kin" / "cutouts", tmp_path / "mixed", workers=1)
    settings = {"selection.merge": {"sofa": "couch"}}
    for scene in scenes_of(dogs, 12, settings | LARGE, size=96, objects=1, distractors=tmp_path / "mixed"):
        assert not (coloured(scene.image, RED) & ~scene.masks.any(0)).any()
    with pytest.raises(SegmillError, match="neither is nor shows"):
        Scenes(dogs, distractors=kin, settings=settings)


@pytest.mark.parametrize("file", ["clutter/dog_3.png", "clutter/dogs/a.png", "cat/a.png"])
def test_a_distractors_path_or_a_broad_class_may_bar_it(tmp_path, file):
    save_image(tmp_path / "cutouts" / file, block(60, 60, GREEN))
    import_bank(tmp_path / "cutouts", tmp_path / "clutter", workers=1)
    with pytest.raises(SegmillError, match="neither is nor shows"):
        Scenes(bank_of(tmp_path / "own", ["dog" if "dog" in file else "animal"]), distractors=tmp_path / "clutter")


def test_the_sound_twin_of_a_class_that_is_askew_is_not_turned_either():
    assert told_by_pose(["good_label", "crooked_label", "good_cap", "cap"]) == {"good_label", "crooked_label"}


def test_a_distractor_takes_its_pixels_from_the_callers_own_masks(bank, clutter):
    paste = Paste(bank, objects=1, distractors=clutter, settings=LARGE | {"distractors.objects": 8})
    own = np.zeros((1, 96, 96), bool)
    own[0, 20:80, 20:80] = True
    for index in range(6):
        scene = paste(np.zeros((96, 96, 3), np.uint8), masks=own, labels=["mine"], index=index)
        assert len(scene.labels) == 2 and not (coloured(scene.image, GREEN) & scene.masks.any(0)).any()


def test_both_back_ends_give_the_same_labels(bank, clutter, tmp_path, triton_device):
    settings = {"layout.empty": 0.4, "layout.stretch": 0.5, "layout.rotate": 0.5, "distractors.objects": 1} | LARGE
    for name, device in (("numba", "cpu"), ("triton", Backends(triton_device, "turbo", "turbo"))):
        compose(
            bank,
            tmp_path / name,
            4,
            size=64,
            objects=2,
            distractors=clutter,
            settings=settings,
            device=device,
            workers=1,
        )
    assert samples_of(tmp_path / "numba") == samples_of(tmp_path / "triton")


def test_a_distractor_is_never_one_of_the_callers_labels(bank, clutter):
    paste = Paste(bank, objects=1, distractors=clutter)
    with pytest.raises(SegmillError, match="'leaf' may be a 'Leaves'"):
        paste(np.zeros((96, 96, 3), np.uint8), boxes=[[0, 0, 9, 9]], labels=["Leaves"], index=0)


def test_a_regions_transparent_index_and_background_shapes_allow_nothing(tmp_path):
    mask = Image.fromarray(np.uint8([[0, 1]]))
    mask.putpalette([255, 255, 255, 255, 0, 0])
    mask.save(tmp_path / "a.png", transparency=0)
    assert regions._read(tmp_path / "a.png").tolist() == [[0, 1]]
    shapes = [shape(name, [[0, 0], [side, side]], "rectangle") for name, side in (("_background_", 10), ("floor", 20))]
    assert regions._read(put(tmp_path / "a.json", labelme_content("a.png", shapes))).sum() == 300


def silhouettes(folder, colours):
    for name, colour in colours.items():
        save_image(folder / "cutouts" / name / "a.png", block(60, 90, colour))
    import_bank(folder / "cutouts", folder / "bank", workers=1)
    return folder / "bank"


def test_only_silhouettes_of_one_colour_are_kept_apart(tmp_path):
    bank = silhouettes(tmp_path, {"bolt": (0, 0, 0), "nut": (6, 6, 6), "leaf": GREEN})
    touching = set()
    for scene in scenes_of(bank, 40, {"selection.group": 1}, size=256):
        grown = [cv2.dilate(mask.view(np.uint8), np.ones((3, 3))) for mask in scene.masks]
        for first, second in combinations(range(len(grown)), 2):
            if np.count_nonzero(grown[first] & scene.masks[second]) > 3:
                touching.add((scene.labels[first] == "leaf") + (scene.labels[second] == "leaf"))
    assert touching == {1}


def test_classes_that_differ_only_by_size_keep_their_cut_outs_proportions(tmp_path):
    for name, side in (("small_egg", 300), ("large_egg", 400), ("big_dog", 400)):
        save_image(tmp_path / "cutouts" / name / "a.png", block(side // 2, side))
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    scenes = scenes_of(tmp_path / "bank", 30, WHOLE, size=300, objects=2)
    areas = {name: [mask.sum() for mask in masks_of(scenes, name)] for name in ("small_egg", "large_egg", "big_dog")}
    assert areas["large_egg"] == pytest.approx([60 * 30] * len(areas["large_egg"]), rel=0.05)
    assert areas["small_egg"] == pytest.approx([45 * 22.5] * len(areas["small_egg"]), rel=0.05)
    assert max(areas["big_dog"]) > 5 * min(areas["big_dog"])
    crowded = scenes_of(tmp_path / "bank", 3, WHOLE | {"selection.exclude": ["big_dog"]}, size=300, objects=40)
    assert all(5 < len(scene.labels) < 40 for scene in crowded)


def test_paste_leaves_out_a_cut_out_whose_text_names_another_class(tmp_path):
    put(tmp_path / "cutouts" / "text.json", json.dumps({"cat": {"short_phrase": "cat with a ball"}}))
    paste = Paste(silhouettes(tmp_path, {"cat": RED, "ball": GREEN}), objects=3)
    photo = np.zeros((96, 96, 3), np.uint8)
    assert {label for index in range(10) for label in paste(photo, index=index).labels} == {"ball"}


def test_people_are_distractors_only_if_there_is_nothing_else(tmp_path):
    helmets = bank_of(tmp_path / "own", ["no_helmet"])
    for names, pasted in ((["person", "cone"], "cone"), (["person"], "person")):
        scenes = Scenes(helmets, distractors=bank_of(tmp_path / pasted, names), size=96, objects=1)
        assert f"Pasted with no label: {pasted}." in scenes.notes


def test_paste_refuses_a_label_that_is_a_part_of_what_it_pastes(tmp_path):
    paste = Paste(bank_of(tmp_path, ["person"]), objects=1)
    photo = np.zeros((96, 96, 3), np.uint8)
    assert paste(photo, boxes=[[0, 0, 9, 9]], labels=["dog"], index=0).labels == ["dog", "person"]
    with pytest.raises(SegmillError, match="shows a 'face'"):
        paste(photo, boxes=[[0, 0, 9, 9]], labels=["face"], index=0)


def test_letters_and_sleeves_are_no_sizes():
    assert told_by_size(list("ALMS")) == told_by_size(["long_sleeved_shirt", "short_sleeved_shirt"]) == []
    assert told_by_size(list("SML")) == [set("SML")]
    assert told_by_size(["normal", "oversize"]) == [{"normal", "oversize"}] and not told_by_size(["egg", "good egg"])


def test_a_silhouette_is_not_put_on_a_ground_of_its_own_colour(tmp_path):
    bank = silhouettes(tmp_path, {"snow": (255, 255, 255), "coal": (0, 0, 0)})
    page = np.zeros((192, 192, 3), np.uint8)
    page[:, 96:] = 255
    save_image(tmp_path / "photos" / "page.png", page)
    paste = Paste(bank, objects=3)
    scenes = Scenes(bank, backgrounds=tmp_path / "photos", size=192, objects=3)
    seen = set()
    for scene in (one for index in range(20) for one in (scenes[index], paste(page, index=index))):
        for label, (left, _, right, _) in zip(scene.labels, scene.boxes, strict=True):
            assert left < 96 if label == "snow" else right > 96
            seen.add(label)
    assert seen == {"snow", "coal"}


def test_a_run_names_the_parts_that_go_unlabelled_and_gives_no_face_a_colour(tmp_path):
    scenes = Scenes(bank_of(tmp_path, ["person", "face"]), size=96, objects=3)
    assert "A pasted 'person' shows, with no label: face. Its samples say so." in scenes.notes
    texts = [said.text for index in range(20) for said in scenes[index].expressions]
    assert any("face" in text for text in texts) and not any(colour in " ".join(texts) for colour in ("red", "green"))


def test_a_run_says_when_its_silhouettes_show_on_no_background(tmp_path):
    save_image(tmp_path / "photos" / "page.png", np.full((96, 96, 3), 250, np.uint8))
    scenes = Scenes(silhouettes(tmp_path, {"snow": (255, 255, 255)}), backgrounds=tmp_path / "photos", size=96)
    assert any("flat in the backgrounds' own colour" in note for note in scenes.notes)


def test_a_traced_crack_stays_in_one_piece(tmp_path):
    trace = np.cumsum(np.random.default_rng(0).integers((2, -3), (8, 8), (30, 2)), 0, np.int32) + 20
    crack = cv2.polylines(np.zeros((200, 200, 4), np.uint8), [trace], False, (90, 60, 30, 255))
    save_image(tmp_path / "cutouts/crack/a.png", crack)
    import_bank(tmp_path / "cutouts", tmp_path / "bank", workers=1)
    scenes = scenes_of(
        tmp_path / "bank", 20, {"layout.rotate": 1, "layout.size_shares": [1, 0, 0]}, size=400, objects=1
    )
    pieces = [cv2.connectedComponents(mask.view(np.uint8))[0] - 1 for mask in masks_of(scenes, "crack")]
    assert len(pieces) == 20 and np.median(pieces) == 1


def test_masks_that_were_painted_from_boxes_are_not_turned(tmp_path):
    for stem in "abc":
        save_image(tmp_path / f"set/images/{stem}.png", np.random.default_rng(ord(stem)).integers(0, 256, (64, 64, 3)))
        save_image(tmp_path / f"set/masks/{stem}.png", np.pad(np.full((40, 20), 255), ((12, 12), (22, 22))))
    (tmp_path / "set/classes.txt").write_text("post")
    import_bank(tmp_path / "set", tmp_path / "bank", workers=1)
    scenes = scenes_of(tmp_path / "bank", 10, WHOLE, size=96, objects=1)
    assert max(map(lean, masks_of(scenes, "post"))) < 1


def test_paste_refuses_torchvisions_boxes_that_are_no_corners(tmp_path):
    boxes = pytest.importorskip("torchvision.tv_tensors").BoundingBoxes(
        [[4, 4, 9, 9]], format="XYWH", canvas_size=(96, 96)
    )
    with pytest.raises(SegmillError, match="not XYWH"):
        Paste(bank_of(tmp_path, ["person"]))(np.zeros((96, 96, 3), np.uint8), boxes=boxes, labels=["dog"], index=0)

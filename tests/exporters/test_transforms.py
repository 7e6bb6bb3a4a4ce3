import copy
import json

import numpy as np
import pytest
import torch

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.engine.sample import Expression, Sample
from segmill.exporters.dataset.shards import read_dataset
from segmill.exporters.loader import ShardDataset
from segmill.exporters.targets import Examples, Form
from segmill.pipelines.compose import compose
from segmill.pipelines.stream import SceneStream
from tests.engine.expressions import checker
from tests.engine.layout.blocks import bank_of
from tests.exporters.test_loader import object_of

v2 = pytest.importorskip("torchvision.transforms.v2")

FLIP = v2.RandomHorizontalFlip(1)
SANITIZE = v2.SanitizeBoundingBoxes()
NAMES = ["dog", "cup", "right whale", "left shoe", "left side"]


@pytest.fixture(scope="module")
def scenes(demo_bank, tmp_path_factory):
    out = tmp_path_factory.mktemp("transforms") / "out"
    compose(demo_bank, out, 36, size=(256, 224), workers=1, device="cpu", settings={"selection.single_category": 0.15})
    return out


def loaded(folder, steps, **options):
    """Each target, with the masks of all the sample's objects, dropped or not, and the numbers of those kept."""
    seen = {}

    def transforms(image, target):
        if "masks" in target:
            # With one mask too many, SanitizeBoundingBoxes leaves these alone.
            target["all"] = type(target["masks"])(torch.cat([target["masks"], target["masks"][:1]]))
        image, target = v2.Compose(steps)(image, target)
        seen["masks"] = target.pop("all", torch.zeros(1))[:-1].numpy()
        seen["rows"] = [row for row in target["labels"].tolist() if "masks" not in target or seen["masks"][row].any()]
        return image, target

    torch.manual_seed(0)
    for image, target in ShardDataset(folder, transforms=transforms, uint8=True, **options):
        yield target, seen["masks"], seen["rows"], np.asarray(image).mean(0)


def judge(sample, target, masks, rows, light, nouns):
    things = []
    for labels, mask in zip(sample["objects"], masks, strict=True):
        ys, xs = mask.nonzero()
        if len(xs):
            things.append(
                checker.Thing(labels, mask, np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]), light)
            )
    framed = sample | {"height": masks.shape[1], "width": masks.shape[2]}
    for said in target["expressions"]:
        form = checker.form_of(said["text"], nouns)
        targets = [sample["objects"][rows[row]]["id"] for row in said["targets"]]
        try:
            checker.check(said | {"form": json.dumps(form), "targets": targets}, framed, things, nouns)
        except Exception as error:
            raise AssertionError(f"sample {target['image_id']}: {said}") from error


MIXES = {
    "flip": ([FLIP], 1),
    "flip and resize": ([v2.Resize(336), FLIP, SANITIZE, v2.ToPureTensor()], 1),
    "iou crop": ([v2.RandomIoUCrop(), SANITIZE], 0.2),
    "unsanitized": ([FLIP, v2.RandomIoUCrop()], 0.2),
    "squeeze": ([v2.Resize((100, 400))], 0.9),
    "ssd": ([v2.RandomZoomOut(side_range=(1, 1.5)), v2.RandomIoUCrop(), FLIP, v2.Resize((200, 300)), SANITIZE], 0.1),
    "jitter": ([v2.ScaleJitter((256, 256), (0.7, 1.6)), v2.RandomCrop(240, pad_if_needed=True), FLIP, SANITIZE], 0.3),
    "resized crop": ([FLIP, v2.RandomResizedCrop(200, (0.4, 1)), v2.RandomHorizontalFlip(), SANITIZE], 0.2),
    "centre": ([v2.CenterCrop((239, 201)), v2.Pad([30, 5]), FLIP, SANITIZE], 0.3),
}


@pytest.mark.parametrize("mix", MIXES)
def test_what_is_kept_is_true_of_the_transformed_masks(scenes, mix):
    steps, least = MIXES[mix]
    nouns = {category.name.replace("_", " "): category.id for category in ShardDataset(scenes).categories}
    samples = [json.loads(stored.json) for stored in read_dataset(scenes)]
    kept = 0
    for sample, seen in zip(samples, loaded(scenes, steps), strict=True):
        judge(sample, *seen, nouns)
        kept += len(seen[0]["expressions"])
    share = kept / sum(len(sample["expressions"]) for sample in samples)
    print(f"{mix}: {kept} kept, {share:.1%}")
    assert share >= least


def test_masks_are_not_needed(dataset):
    def said(**options):
        return [target["expressions"] for target, *_ in loaded(dataset, MIXES["ssd"][0], **options)]

    assert said(masks=False) == said()
    assert any(said())


def test_a_stream_mirrors_too(demo_bank):
    def said(transforms):
        stream = SceneStream(demo_bank, 3, settings={"size": 128}, device="cpu", transforms=transforms)
        return " ".join(said["text"] for _, target in stream for said in target["expressions"])

    plain = said(None)
    assert plain != said(FLIP) == "right".join(part.replace("right", "left") for part in plain.split("left"))


def after(transforms, text, form=None, category=0, box=(10, 10, 30, 30), phrase="", masks=True):
    """The text of an expression about a lone object on a canvas of 100x60, or None if it is dropped; and the phrase."""
    mask = np.zeros((60, 100), bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    item = object_of(mask, category_id=category)
    item.phrase = phrase
    item.colour = "brown"
    said = Expression(text, "mixed", [1], "rule" if form else "given", json.dumps([form]) if form else "")
    sample = Sample(100, 60, True, [item], [said])
    categories = [Category(number, name) for number, name in enumerate(NAMES)]
    examples = Examples(categories, Form(masks=masks, transforms=transforms))
    target = examples.target(0, sample, torch.device("cpu"))
    _, target = examples.finish(torch.zeros(60, 100, 3, dtype=torch.uint8), target, sample)
    assert "probe" not in target
    return next((said["text"] for said in target["expressions"]), None), target["phrases"][0]


@pytest.mark.parametrize(
    ("category", "text", "mirrored"),
    [
        (2, "the right whale on the left", "the right whale on the right"),
        (3, "the left shoe on the left side", "the left shoe on the right side"),
        (4, "the left side on the left side", None),
    ],
)
def test_names_keep_their_sides(category, text, mirrored):
    form = {"category": category, "region": "left"}
    assert after(FLIP, text, form, category, phrase=NAMES[category]) == (mirrored, NAMES[category])


@pytest.mark.parametrize(
    ("text", "mirrored"),
    [
        ("a bright brown dog", "a bright brown dog"),
        ("Left dog", "Right dog"),
        ("dog in the upper-left corner", "dog in the upper-right corner"),
        ("the left-most dog, right of the cup", "the right-most dog, left of the cup"),
        ("second dog from the left", "second dog from the right"),
        *[
            (text, None)
            for text in (
                "dog right behind the cup",
                "dog with its left paw up",
                "the dog that was left",
                "dog to the man's left",
                "left hand",
                "dog looking leftwards",
                "second dog",
                "dog at 3 o'clock",
                "rt dog",
                "dog by the sign that says stop",
                "左边的狗",
            )
        ],
    ],
)
def test_free_text_is_mirrored_only_where_that_is_safe(text, mirrored):
    assert after(FLIP, text)[0] == mirrored
    assert after(v2.Resize(90), text)[0] == text


def test_a_crop_keeps_free_text_that_is_only_of_a_whole_target():
    crop = v2.CenterCrop((50, 90))
    assert after(crop, "the brown dog")[0] == "the brown dog"
    assert after(v2.CenterCrop((50, 60)), "the brown dog")[0] is None
    for text in ("dog on the left", "the small dog", "the dog by the tree"):
        assert after(crop, text)[0] is None


def flip_by_hand(image, target):
    return v2.functional.hflip(image), {"boxes": v2.functional.hflip(target["boxes"]), "labels": target["labels"]}


def test_a_flip_that_leaves_the_boxes_in_place():
    options = {"box": (40, 10, 60, 30), "masks": False, "phrase": "dog facing left"}
    assert after(FLIP, "dog turned to the left", **options) == ("dog turned to the right", "dog")
    assert after(v2.Compose([FLIP, FLIP]), "the dog", **options) == ("the dog", "dog facing left")
    assert after(flip_by_hand, "dog turned to the left", **options)[0] is None


def test_transforms_of_the_users_own():
    def thinned(image, target):
        return FLIP(image, {key: value[torch.tensor([True])] for key, value in copy.deepcopy(target).items()})

    def shifted(image, target):
        return image.roll(50, 2), target | {"boxes": target["boxes"] + torch.tensor([50, 0, 50, 0])}

    assert after(flip_by_hand, "left dog")[0] == "right dog"
    assert after(shifted, "left dog")[0] is None
    # Indexing unwraps the boxes, so this flip leaves them behind.
    assert after(thinned, "left dog")[0] is None


@pytest.mark.filterwarnings("ignore:RandomErasing")
@pytest.mark.parametrize(
    "step",
    [
        v2.RandomVerticalFlip(1),
        v2.RandomRotation((180, 180)),
        v2.RandomAffine((90, 90)),
        v2.RandomPerspective(p=1),
        v2.ElasticTransform(),
        v2.RandomErasing(1),
    ],
)
def test_other_moves_keep_nothing_even_where_the_box_stays(step):
    assert after(step, "the dog", {"category": 0}, box=(40, 20, 60, 40))[0] is None


@pytest.mark.parametrize("step", [v2.Grayscale(3), v2.RandomInvert(1), v2.ColorJitter(hue=(0.2, 0.3))])
def test_a_change_of_colour_leaves_no_word_of_colour(step):
    brown = {"category": 0, "colour": "brown"}
    assert after(step, "the brown dog", brown, phrase="brown dog") == (None, "dog")
    assert after(step, "the dog", {"category": 0})[0] == "the dog"
    assert after(v2.ColorJitter(0.1, hue=0.01), "the brown dog", brown)[0] == "the brown dog"


def test_boxes_fit_their_masks_after_a_crop(scenes):
    torch.manual_seed(0)
    for _, target in ShardDataset(scenes, transforms=v2.RandomResizedCrop(128, scale=(0.1, 0.5))):
        assert len(target["labels"]) == len(target["masks"]) and (target["area"] > 0).all()
        for box, mask in zip(target["boxes"].tolist(), target["masks"].numpy(), strict=True):
            rows, columns = np.nonzero(mask)
            assert box == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=2)


def test_a_flip_that_would_change_a_class_is_refused(tmp_path):
    bank = bank_of(tmp_path, ["left_hand", "right_hand"])
    stream = SceneStream(bank, 1, size=64, objects=1, device="cpu", transforms=v2.RandomHorizontalFlip(1))
    with pytest.raises(SegmillError, match="into another class"):
        list(stream)


def test_with_no_masks_an_object_that_is_cropped_away_has_no_row(dataset):
    whole = sum(len(target["labels"]) for _, target in ShardDataset(dataset, masks=False))
    boxes = torch.cat(
        [target["boxes"] for _, target in ShardDataset(dataset, masks=False, transforms=v2.CenterCrop(40))]
    )
    assert 0 < len(boxes) < whole and (boxes[:, 2:] > boxes[:, :2]).all()

"""Boxes become masks. A stand-in for the model finds whatever is bright."""

import json
import sys

import cv2
import numpy as np
import pytest

from segmill.api import Bank, SegmillError, import_bank
from segmill.engine.sources.cutting.boxes import Guess, guessed_masks
from segmill.engine.sources.formats import annotated
from segmill.engine.sources.labelled import LabelledObject, turned
from tests.support import save_image


class Bright:
    name = "bright"
    fingerprint = "1"

    def __init__(self, confidence=0.95):
        self.confidence = confidence
        self.calls = 0

    def guess(self, rgb, boxes):
        self.calls += 1
        logits = cv2.resize(rgb[..., 0].astype(np.float32) - 127.5, (128, 128), interpolation=cv2.INTER_AREA)
        return [Guess(logits, self.confidence) for _ in boxes]


def discs():
    rgb = np.zeros((120, 200, 3), np.uint8)
    cv2.circle(rgb, (50, 60), 30, (255, 255, 255), -1)
    return cv2.circle(rgb, (150, 50), 20, (255, 255, 255), -1)


LEFT = 20, 30, 61, 61
RIGHT = 130, 30, 41, 41


def boxed(*boxes):
    return [LabelledObject(str(i), 1, box=box) for i, box in enumerate(boxes)]


def test_a_mask_lies_on_its_object():
    (patch,) = guessed_masks(Bright(), discs(), boxed(LEFT))
    found = np.zeros((120, 100), bool)
    found[patch.top : patch.bottom, patch.left : patch.right] = patch.mask
    truth = discs()[:, :100, 0] > 0
    assert (found & truth).sum() / (found | truth).sum() > 0.98


@pytest.mark.parametrize(
    ("confidence", "boxes"),
    [(0.5, [LEFT]), (0.95, [(0, 0, 110, 120)]), (0.95, [LEFT, (18, 28, 64, 64)]), (0.95, [(300, 0, 20, 20)])],
    ids=["unsure", "a part of its box", "found for two boxes", "off the photo"],
)
def test_a_doubtful_mask_is_left_out(confidence, boxes):
    assert not any(guessed_masks(Bright(confidence), discs(), boxed(*boxes)))


def test_a_mask_that_the_model_wavers_over_is_left_out():
    rgb = discs()
    rgb[:, 50:][rgb[:, 50:] > 0] = 128  # a logit of 0.5
    assert not any(guessed_masks(Bright(), rgb, boxed(LEFT)))


def test_specks_and_pinholes_go_and_real_holes_stay():
    clean = cv2.circle(discs(), (50, 60), 10, (0, 0, 0), -1)
    dirty = clean.copy()
    dirty[31:33, 21:23] = 255
    dirty[59:61, 28:30] = 0
    found, expected = (guessed_masks(Bright(), rgb, boxed(LEFT))[0] for rgb in (dirty, clean))
    np.testing.assert_array_equal(found.mask, expected.mask)
    assert not found.mask[30, 30]


def test_no_pixel_outside_an_oriented_box_counts():
    (item,) = boxed((60, 50, 80, 20))
    (patch,) = guessed_masks(Bright(), np.full((120, 200, 3), 255, np.uint8), [turned(item, 45)])
    assert np.count_nonzero(patch.mask) == pytest.approx(80 * 20, rel=0.05)


def dataset(folder, masks=0):
    save_image(folder / "a.png", discs())
    squares = [{"segmentation": [[x, 100, x + 15, 100, x + 15, 115, x, 115]]} for x in range(0, 20 * masks, 20)]
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": 200, "height": 120}],
        "annotations": [
            {"id": i, "image_id": 1, "category_id": 7} | shape
            for i, shape in enumerate([{"bbox": LEFT}, {"bbox": RIGHT}, *squares])
        ],
        "categories": [{"id": 7, "name": "disc"}],
    }
    (folder / "a.json").write_text(json.dumps(content))
    return folder / "a.json"


@pytest.fixture
def model(monkeypatch):
    model = Bright()
    monkeypatch.setattr(annotated, "load_sam", lambda *_: model)
    return model


def test_boxes_are_imported_with_one_encoding_a_photo_and_marked_as_the_models(tmp_path, model):
    path = dataset(tmp_path, masks=1)
    import_bank(path, tmp_path / "bank", workers=2)
    bank = Bank(tmp_path / "bank")
    assert [bank.segment(row).provenance.get("matte") for row in range(3)] == ["bright", "bright", None]
    assert list(bank.header.models) == ["bright"]
    import_bank(path, tmp_path / "bank")
    assert model.calls == 1
    model.fingerprint = "2"
    with pytest.raises(SegmillError, match="overwrite"):
        import_bank(path, tmp_path / "bank")


def test_a_few_boxes_among_masks_need_no_model_unless_one_is_named(tmp_path, model):
    path = dataset(tmp_path, masks=3)
    assert import_bank(path, tmp_path / "a", workers=1).skipped == {"only a box, no mask": 2}
    assert import_bank(path, tmp_path / "b", sam="bright", workers=1).segments == 5


def test_without_the_extra_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "segmill.engine.models.sam.model", None)
    with pytest.raises(SegmillError, match=r"has 2 boxes with no mask.*pip install '\.\[models\]'"):
        import_bank(dataset(tmp_path), tmp_path / "bank")
    assert not (tmp_path / "bank").exists()

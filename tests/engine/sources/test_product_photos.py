import cv2
import numpy as np
import pytest
from PIL import Image

from segmill.api import Bank, SegmillError, import_bank
from segmill.engine.categories import Category
from segmill.engine.generation.rejection import SCATTERED
from segmill.engine.io.images import UnusableError
from segmill.engine.models.sam.matting import DOUBTFUL, SamMatting
from segmill.engine.sources.cutting import backdrop
from segmill.engine.sources.cutting.borders import BORDERED
from segmill.engine.sources.cutting.boxes import Guess
from segmill.engine.sources.cutting.product_photos import Cutter, refuse_matte
from segmill.engine.sources.formats import cutouts
from tests.support import save_image

SIDE = 240
Y, X = np.mgrid[:SIDE, :SIDE]
RED = 190, 40, 30
WHITE = 255, 255, 255
MUG = Category(1, "mug")


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


BALL = disc(120, 120, 70)


def photo(page, *layers, quality=85):
    """Layers of (mask, colour) on a page, through JPEG, as opaque RGBA."""
    rgb = np.broadcast_to(page, (SIDE, SIDE, 3)).astype(np.float32)
    for mask, colour in layers:
        rgb = rgb + cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.6)[..., None] * (colour - rgb)
    _, data = cv2.imencode(".jpg", rgb.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.cvtColor(cv2.imdecode(data, cv2.IMREAD_COLOR), cv2.COLOR_RGB2RGBA)


def busy():
    return cv2.resize(np.random.default_rng(0).uniform(0, 255, (12, 12, 3)), (SIDE, SIDE))


def iou(rgba, truth):
    mask = rgba[..., 3] >= 128
    return (mask & truth).sum() / (mask | truth).sum()


def cut(rgba, **models):
    return Cutter(**models).cut(rgba, MUG)


def round_corners(rgba):
    rgba = rgba.copy()
    rgba[np.hypot(X - X.clip(20, SIDE - 21), Y - Y.clip(20, SIDE - 21)) > 20] = 0
    return rgba


@pytest.mark.parametrize("colour", [WHITE, (140, 140, 140), (5, 5, 5), (60, 170, 210)])
def test_uneven_light_noise_and_a_shadow_are_backdrop(colour):
    light = 1 - 0.08 * Y / SIDE - 0.1 * (np.hypot(X - 120, Y - 120) / 170) ** 2
    light *= 1 - 0.4 * cv2.GaussianBlur(disc(130, 140, 70).astype(np.float32), (0, 0), 9)
    page = light[..., None] * colour + np.random.default_rng(0).normal(0, 2, (SIDE, SIDE, 3))
    found = cut(photo(page, (BALL, RED), quality=75))
    assert found.matte == "plain backdrop" and iou(found.rgba, BALL) > 0.97


@pytest.mark.parametrize("scale", [1, 6])
def test_the_edge_has_no_halo(scale):
    rgba = cv2.resize(photo(WHITE, (BALL, (30, 30, 60))), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    found = cut(rgba).rgba
    on_black = found[..., 0] * (found[..., 3] / 255)
    assert on_black.max() < 100  # half of the backdrop would be over 140


def test_an_object_may_touch_the_frame():
    low = disc(120, 200, 70)
    assert iou(cut(photo(WHITE, (low, RED))).rgba, low) > 0.97


def test_a_white_part_stays_and_the_gap_in_a_handle_goes():
    assert iou(cut(photo(WHITE, (BALL, RED), (disc(120, 120, 30), WHITE))).rgba, BALL) > 0.97
    mug = (abs(X - 95) < 60) & (abs(Y - 120) < 75) | disc(165, 120, 45) & ~disc(165, 120, 33)
    assert iou(cut(photo(WHITE, (mug, RED))).rgba, mug) > 0.97


def test_a_hole_that_shows_a_coloured_backdrop_goes():
    ring = BALL & ~disc(120, 120, 30)
    assert iou(cut(photo((60, 170, 210), (ring, RED))).rgba, ring) > 0.96


@pytest.mark.parametrize(
    ("layers", "reason"),
    [
        ([], backdrop.BLANK),
        ([(BALL, (244, 244, 244)), (disc(120, 120, 30), RED)], backdrop.FAINT),
        ([(disc(60, 120, 40) | disc(180, 120, 40), RED)], SCATTERED),
        ([(BALL & ~disc(120, 120, 62), RED)], backdrop.HOLLOW),
        ([(Y > 200, (120, 80, 40)), (BALL, RED)], backdrop.BUSY),
        ([(abs(X - 120) < 40, busy())], backdrop.BARRED),
        ([(X >= 0, busy())], backdrop.BUSY),
    ],
)
def test_what_is_in_doubt_is_skipped(layers, reason):
    with pytest.raises(UnusableError) as error:
        cut(photo(WHITE, *layers))
    assert str(error.value) == reason


def test_a_page_that_lacks_a_pixel_a_column_or_its_corners_is_a_photo():
    pixel, column, whole = (photo(WHITE, (BALL, RED)) for _ in range(3))
    pixel[0, 0] = 0
    column[:, -1] = 0
    for page in (pixel, column, round_corners(whole)):
        found = cut(page).rgba
        assert iou(found, BALL[:, : found.shape[1]]) > 0.97


def test_trimmed_cards_and_signs_stay_whole():
    card = round_corners(photo(WHITE, (BALL | disc(25, 25, 8), RED)))
    logo = round_corners(photo(WHITE, (disc(120, 120, 20), RED)))
    sign = round_corners(photo((20, 60, 180), (BALL, WHITE)))
    cover = round_corners(photo(busy()))
    with_margin = np.pad(photo(WHITE, (BALL, RED)), ((1, 1), (1, 1), (0, 0)))
    for rgba in (card, logo, sign, cover, with_margin):
        assert cut(rgba).rgba is rgba


class StandIn:
    name = "stand-in"
    fingerprint = "1"

    def __init__(self, *answers):
        self.answers = answers

    def guess(self, rgb, boxes):
        return [Guess(np.where(mask, 5, -5).astype(np.float32), confidence) for mask, confidence in self.answers]


def test_the_model_gets_only_busy_photos_and_its_surest_central_mask_is_kept():
    model = SamMatting(StandIn((~BALL, 0.99), (disc(120, 120, 30), 0.9), (BALL, 0.97)))
    found = cut(photo(busy(), (BALL, RED)), busy=model)
    assert found.matte == "stand-in" and iou(found.rgba, BALL) > 0.99
    assert cut(photo(WHITE, (BALL, RED)), busy=model).matte == "plain backdrop"
    assert cut(photo(WHITE, (BALL, RED)), always=model).matte == "stand-in"


@pytest.mark.parametrize("answer", [(BALL, 0.9), (disc(50, 50, 40), 0.99), (X < 0, 0.99)])
def test_a_doubtful_or_outlying_mask_from_the_model_is_skipped(answer):
    with pytest.raises(UnusableError, match=DOUBTFUL):
        cut(photo(busy()), busy=SamMatting(StandIn(answer)))


def test_import_cuts_out_a_plain_photo_and_counts_a_busy_one(tmp_path):
    save_image(tmp_path / "shop/mug/plain.jpg", photo(WHITE, (BALL, RED))[..., :3])
    save_image(tmp_path / "shop/mug/busy.jpg", photo(busy())[..., :3])
    assert import_bank(tmp_path / "shop", tmp_path / "bank").skipped == {backdrop.BUSY: 1}
    assert Bank(tmp_path / "bank").segment(0).provenance["matte"] == "plain backdrop"


def test_import_hands_a_busy_photo_to_sam_when_asked(tmp_path, monkeypatch):
    save_image(tmp_path / "shop/mug/busy.jpg", photo(busy(), (BALL, RED))[..., :3])
    monkeypatch.setattr(cutouts, "load_sam", lambda *_: StandIn((BALL, 0.97)))
    with pytest.raises(SegmillError, match="can only be sam"):
        import_bank(tmp_path / "shop", tmp_path / "bank", matte="dis")
    import_bank(tmp_path / "shop", tmp_path / "bank", matte="sam")
    assert Bank(tmp_path / "bank").segment(0).provenance["matte"] == "stand-in"


def test_an_inverted_matte_is_skipped_and_a_plain_frame_is_not():
    inverted = photo(WHITE, (BALL, RED), quality=100)
    inverted[BALL, 3] = 0
    with pytest.raises(UnusableError, match="inverted"):
        cut(inverted)
    frame = inverted * ~BALL[..., None]
    assert cut(frame).rgba is frame


def test_transparent_bars_make_no_cutout_of_a_photo():
    bars = (40, 40), (0, 0), (0, 0)
    assert iou(cut(np.pad(photo(WHITE, (BALL, RED)), bars)).rgba, BALL) > 0.97
    with pytest.raises(UnusableError, match="plain backdrop"):
        cut(np.pad(photo(busy()), bars))
    for rgba in (photo(WHITE, (disc(120, 120, 20), RED)), round_corners(photo(busy()))):
        assert not cut(np.pad(rgba, bars)).matte


def test_a_page_in_a_border_or_at_an_angle_is_not_taken_for_the_object():
    page = photo((150, 190, 220), (BALL, RED), (disc(120, 120, 45), (20, 90, 20)))
    bordered = np.pad(page, ((30, 30), (30, 30), (0, 0)), constant_values=255)
    straightened = np.asarray(Image.fromarray(page).rotate(4, expand=True))
    for rgba in (bordered, straightened):
        with pytest.raises(UnusableError, match="a plain page"):
            cut(rgba)
    card = photo(WHITE, (BALL | disc(25, 25, 8), RED))
    assert not cut(np.asarray(Image.fromarray(card).rotate(4, expand=True))).matte


def test_a_matte_is_known_by_its_name_and_its_pixels():
    matte = photo((0, 0, 0), (BALL, WHITE))
    with pytest.raises(UnusableError, match="a matte"):
        refuse_matte("0_alpha.png", matte)
    refuse_matte("moon.png", matte)
    refuse_matte("ski_mask.png", photo(WHITE, (BALL, RED)))


def test_a_scene_in_a_plain_border_is_skipped_and_a_book_is_cut():
    face = (abs(X - 110) < 80) & (abs(Y - 120) < 60)
    scene = photo(WHITE, (face, 0.7 * busy()))
    with pytest.raises(UnusableError, match=BORDERED):
        cut(scene)
    assert iou(Cutter().cut(scene, Category(1, "Books")).rgba, face) > 0.97
    cover = photo(WHITE, (face, RED), (disc(110, 120, 35), busy()), (disc(50, 80, 8), (0, 0, 0)))
    assert iou(cut(cover).rgba, face) > 0.97


def test_a_page_in_a_wide_transparent_margin_is_not_taken_for_the_object_unless_that_is_trimmed():
    page = photo(WHITE, (BALL, RED), (disc(120, 120, 45), (20, 90, 20)))
    with pytest.raises(UnusableError, match="a plain page"):
        cut(np.pad(page, ((40, 40), (20, 20), (0, 0))))
    assert not cut(np.pad(page, ((1, 1), (1, 1), (0, 0)))).matte


def test_a_smaller_thing_far_from_the_object_is_no_part_of_it():
    def cutout(x, gauze=0):
        alpha = np.where(disc(50, 120, 45) | disc(x, 120, 15), 255, gauze * (abs(Y - 120) < 5))
        return np.dstack([busy(), alpha]).astype(np.uint8)

    with pytest.raises(UnusableError, match="several things"):
        cut(cutout(200))
    assert not cut(cutout(115)).matte and not cut(cutout(200, gauze=60)).matte


def test_white_on_black_is_a_matte_whatever_its_name():
    def on_black(level):
        return np.dstack([*[BALL * np.uint8(level)] * 3, np.full_like(BALL, 255, np.uint8)])

    refuse_matte("001.png", on_black(200))
    with pytest.raises(UnusableError, match="a matte"):
        refuse_matte("001m.png", on_black(255))


def on_nothing(*layers):
    """Layers of (mask, colours) as a cut-out."""
    rgba = np.zeros((SIDE, SIDE, 4), np.uint8)
    for mask, colours in layers:
        rgba[mask] = np.dstack([np.broadcast_to(colours, (SIDE, SIDE, 3)), np.full((SIDE, SIDE), 255)])[mask]
    return rgba


@pytest.mark.parametrize(
    "ground", [disc(120, 120, 100), (abs(X - 120) < 80 + Y / 12) & (abs(Y - 120) < 90)], ids=["disc", "sheet"]
)
def test_a_disc_or_a_sheet_under_the_object_is_not_taken_for_it(ground):
    with pytest.raises(UnusableError, match="on a plain page"):
        cut(on_nothing((ground, (90, 160, 220)), (disc(120, 120, 50), busy())))
    assert not cut(on_nothing((ground, (90, 160, 220)), (disc(120, 120, 50), RED))).matte


def test_a_plate_may_have_a_picture_in_its_middle():
    plate = on_nothing((disc(120, 120, 100), WHITE), (disc(120, 120, 50), busy()))
    assert not Cutter().cut(plate, Category(1, "plate")).matte


@pytest.mark.parametrize(
    "extra", [disc(200, 50, 22), np.maximum(abs(X - 120), abs(Y - 120)) // 2 == 50], ids=["badge", "frame"]
)
def test_a_badge_or_a_frame_does_not_set_the_box(extra):
    with pytest.raises(UnusableError, match="several things"):
        cut(on_nothing((BALL, busy() / 2), (extra, (255, 0, 0))))


def test_a_far_part_in_the_objects_own_colour_stays():
    assert not cut(on_nothing((BALL, busy()), (disc(120, 120, 40), RED), (disc(215, 50, 14), RED))).matte


def test_a_scene_with_its_object_erased_is_no_cutout():
    with pytest.raises(UnusableError, match="inverted"):
        cut(on_nothing((~(BALL & ~disc(170, 120, 50)), busy())))


def test_a_nearly_white_bottle_is_not_cut_down_to_its_label():
    bottle = (abs(X - 120) < 40) & (abs(Y - 120) < 100)
    with pytest.raises(UnusableError, match=backdrop.FAINT):
        cut(photo(WHITE, (bottle, (250, 250, 250)), (bottle & disc(120, 120, 45), RED), quality=95))


def test_a_small_mark_of_another_colour_is_erased():
    assert iou(cut(on_nothing((BALL, busy() / 2), (disc(215, 30, 6), (220, 220, 220)))).rgba, BALL) == 1

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from segmill.engine.bank.dirt import without_dirt
from segmill.engine.bank.prepare import Cutout, prepare
from segmill.engine.io.images import UnusableError


def page(*marks):
    """A disc, 241 pixels wide, over these marks."""
    rgba = np.zeros((900, 900, 4), np.uint8)
    for where, alpha in marks:
        rgba[..., 3][where] = alpha
    return cv2.circle(rgba, (300, 300), 120, (220, 20, 20, 255), -1)


def box_size(rgba):
    return cv2.boundingRect((without_dirt(rgba)[..., 3] >= 128).view(np.uint8))[2:]


@pytest.mark.parametrize(
    "marks",
    [
        [(np.s_[-1], 255)],
        [(np.s_[:], 255), (np.s_[2:-2, 2:-2], 0)],
        [(np.s_[860:868, 860:868], 255)],
        [(np.s_[770:830, 770:830], 60), (np.s_[800, 800], 255)],
        [(np.s_[:], 40), (np.s_[880, 880], 255)],
    ],
    ids=["a hairline", "a frame", "a crumb", "a pixel in a smudge", "a pixel in haze"],
)
def test_dirt_does_not_stretch_the_box(marks):
    assert box_size(page(*marks)) == (241, 241)


def test_parts_at_the_pages_edge_stay():
    assert box_size(page((np.s_[300, 300:], 255), (np.s_[:, -1], 255))) == (720, 900)
    assert box_size(page((np.s_[-40:, 280:320], 255))) == (241, 720)


def test_glass_is_not_labelled_by_its_highlight():
    with pytest.raises(UnusableError, match="see-through"):
        prepare(Cutout("glass", 0, page((np.s_[50:850, 50:850], 110))))


def stored_size(rgba):
    segment = prepare(Cutout("thing", 0, rgba)).segment
    return segment.width, segment.height


@pytest.mark.parametrize(("alpha", "banner"), [(255, False), (90, False), (255, True)])
def test_a_caption_is_no_part_of_the_object(alpha, banner):
    image = Image.fromarray(page())
    pen = ImageDraw.Draw(image)
    if banner:
        pen.rectangle((240, 430, 500, 470), "white")
    pen.text((250, 435), "Pictures.com 2024", (9, 9, 9, alpha), ImageFont.load_default(26))
    assert stored_size(np.asarray(image)) == (241, 241)


def test_a_logos_name_stays():
    image = Image.fromarray(page())
    ImageDraw.Draw(image).text((220, 435), "Pictures", (220, 20, 20), ImageFont.load_default(36))
    assert stored_size(np.asarray(image))[1] > 280


@pytest.mark.parametrize(
    "parts",
    [
        [np.s_[430:460, 285:315]],
        [np.s_[430:460, x : x + 24] for x in (180, 210, 250, 280, 325, 355, 390)],
        [np.s_[430:460, x : x + 4] for x in range(200, 400, 20)],
    ],
    ids=["a dot", "beads", "rain"],
)
def test_separate_parts_that_are_no_text_stay(parts):
    assert stored_size(page(*((part, 255) for part in parts))) == (241, 280)


def shadowed(blur, colour=(220, 20, 20)):
    """The disc, with a shadow that reaches 200 pixels beyond it."""
    rgba = np.zeros((900, 900, 4), np.uint8)
    shade = cv2.ellipse(np.zeros((900, 900), np.uint8), (420, 380), (200, 50), 0, 0, 360, 190, -1)
    rgba[..., 3] = cv2.blur(shade, (blur, blur))
    return cv2.circle(rgba, (300, 300), 120, (*colour, 255), -1)


def test_a_soft_shadow_stays_out_of_the_mask_and_a_hard_one_is_not_guessed_at():
    disc = prepare(Cutout("ball", 0, page()))
    soft = prepare(Cutout("ball", 0, shadowed(31)))
    assert soft.area == disc.area and soft.segment.width > 400
    with pytest.raises(UnusableError, match="may be a shadow"):
        prepare(Cutout("ball", 0, shadowed(1)))


def test_smoked_glass_in_a_rim_and_a_dark_things_blur_stay_in_the_mask():
    lens = cv2.circle(page(), (300, 300), 80, (20, 20, 20, 190), -1)
    assert prepare(Cutout("lens", 0, lens)).area == prepare(Cutout("lens", 0, page())).area
    cat = shadowed(31, (30, 30, 30))
    assert prepare(Cutout("cat", 0, cat)).area == np.count_nonzero(cat[..., 3] >= 128)


def test_a_glow_stays_out_of_the_mask_and_a_gauzy_wing_in_it():
    disc = prepare(Cutout("ball", 0, page())).area
    glowing = np.full((900, 900, 4), (255, 240, 150, 0), np.uint8)
    glowing[..., 3] = cv2.circle(np.zeros((900, 900), np.uint8), (300, 300), 160, 220, -1)
    winged = cv2.circle(glowing.copy(), (300, 300), 120, (220, 20, 20, 255), -1)
    assert prepare(Cutout("bee", 0, winged)).area > 1.7 * disc
    winged[..., 3] = cv2.GaussianBlur(winged[..., 3], (0, 0), 2)
    assert prepare(Cutout("bee", 0, winged)).area > 1.7 * disc
    glowing[..., 3] = cv2.GaussianBlur(glowing[..., 3], (0, 0), 30)
    assert prepare(Cutout("ball", 0, cv2.circle(glowing, (300, 300), 120, (220, 20, 20, 255), -1))).area == disc


@pytest.mark.parametrize(("faintest", "height"), [(0, 241), (0.7, 482)])
def test_a_reflection_fades_and_is_erased(faintest, height):
    upper = page()[:421]
    lower = upper[::-1][:241].copy()
    lower[..., 3] = lower[..., 3] * np.linspace(0.7, faintest, 241)[:, None]
    assert stored_size(np.vstack([upper, lower])) == (241, height)


def test_a_half_erased_neighbour_is_erased():
    assert stored_size(cv2.circle(page(), (600, 300), 80, (20, 200, 20, 120), -1)) == stored_size(page())


def test_a_clear_bottle_is_not_labelled_by_its_label():
    bottle = np.zeros((300, 100, 4), np.uint8)
    bottle[10:290, 10:90] = 200, 220, 230, 100
    bottle[100:210, 10:90, 3] = 255
    with pytest.raises(UnusableError, match="see-through"):
        prepare(Cutout("bottle", 0, bottle))

"""Small scenes that broke other tools, through the real bank, cache, kernels and labels."""

import cv2
import numpy as np
import pytest

from segmill.engine.compositor.backends import Backends
from segmill.engine.compositor.draw import draw
from segmill.engine.compositor.loader import Loader
from segmill.engine.compositor.reader import threaded_reader
from segmill.engine.effects.look import Look
from segmill.engine.effects.settings import LookSettings
from segmill.engine.layout.plan import CROP, Plan
from segmill.engine.layout.pose import POSE, fill_layer, set_shapes
from segmill.engine.stopwatch import Stopwatch
from segmill.kernels.arrays import to_device, to_host
from segmill.kernels.blend import lab_blend
from segmill.kernels.records import LAYER
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.importing import import_bank
from segmill.pipelines.recipes.recipe import make_recipe
from segmill.pipelines.run.workers import Inline
from tests.support import block, mask_of, save_image


def stage(folder, device, cutouts, *, backdrop=255, size=100):
    """Paste (rgba, left, top[, scale, degrees, mirror]) in order, over a plain colour or, with None, the grey."""
    for k, (rgba, *_) in enumerate(cutouts):
        save_image(folder / "cutouts" / "abcdef"[k] / "only.png", rgba)
    save_image(folder / "photos" / "plain.png", np.full((size, size, 3), backdrop or 0))
    import_bank(folder / "cutouts", folder / "bank", workers=1, min_area=1)
    settings = {"size": size, "backgrounds.folder": folder / "photos", "backgrounds.object_free": True}
    settings |= {"layout.objects": 1, "layout.min_visible": 0, "layout.mean_visible": 0}
    job = open_job(make_recipe(None, [folder / "bank"], settings))
    planner = job.planner
    count = len(cutouts)

    layers = np.zeros((1, count), LAYER)
    levels = np.zeros((1, count), int)
    for k, (_, left, top, *rest) in enumerate(cutouts):
        scale, degrees, mirror = [*rest, *(1, 0, 1)[len(rest) :]]
        segment = planner.catalogue.segment(k)
        centre = left + scale * segment.width / 2, top + scale * segment.height / 2
        pose = np.array([(segment.width, segment.height, scale, 0, 0, 0, 0, *centre)], POSE)
        set_shapes(pose, mirror, degrees)
        levels[0, k] = fill_layer(layers[0, k], pose[0])
    crops = np.array([(0 if backdrop is not None else -1, size, size, 0, 0)], CROP)
    zero = np.zeros(1, int)
    plan = Plan(zero, zero, zero + count, crops, np.arange(count)[None], levels, 0.0 * levels, layers, levels < 0)
    loader = Loader(threaded_reader(job.files, Backends(device, "turbo", "turbo"), Inline(), 1), 1)
    pasted, masks = draw(plan, planner, loader, Stopwatch(), True, Look(LookSettings(), 0))
    return pasted._make(to_host(array)[0] for array in pasted), job.samples(masks)[0]


@pytest.mark.parametrize("scale", [0.08, 0.12, 0.2])
def test_an_antenna_that_still_shows_is_in_the_box(tmp_path, scale):
    radio = np.pad(block(200, 100, (0, 0, 0)), ((200, 0), (0, 0), (0, 0)))
    radio[:205, 99:102, 3] = 255
    (item,) = stage(tmp_path, None, [(radio, 10, 10, scale, 10)])[1].objects
    assert item.bbox[1] <= 13


def soft_disc(under, colour=255):
    alpha = (255 * (90 - np.hypot(*np.mgrid[-100:100, -100:100])) / 12).clip(0, 255).astype(np.uint8)
    return np.dstack([np.where(alpha[..., None] > 0, np.full(3, colour), under), alpha])


def test_a_bar_behind_a_pole_is_one_object_in_two_pieces(tmp_path, device):
    _, sample = stage(tmp_path, device, [(block(60, 20), 10, 40), (block(10, 100), 35, 0)])
    bar, pole = sample.objects
    assert (bar.area, bar.bbox, bar.visible_fraction) == (1000, (10, 40, 60, 20), 1000 / 1200)
    assert (pole.area, pole.bbox) == (1000, (35, 0, 10, 100))
    assert cv2.connectedComponents(mask_of(bar).astype(np.uint8))[0] == 3


def test_a_covered_middle_is_a_hole(tmp_path, device):
    _, sample = stage(tmp_path, device, [(block(40, 40), 20, 20), (block(10, 10), 35, 35)])
    assert sample.objects[0].area == 1500 and not mask_of(sample.objects[0])[35:45, 35:45].any()


def test_the_canvas_edge_cuts_the_box_and_counts_against_visibility(tmp_path, device):
    (square,) = stage(tmp_path, device, [(block(40, 40), 80, -10)])[1].objects
    assert (square.bbox, square.area, square.visible_fraction) == ((80, 0, 20, 30), 600, 600 / 1600)


def test_a_wholly_hidden_object_is_not_mentioned(tmp_path, device):
    _, sample = stage(tmp_path, device, [(block(20, 20), 0, 0), (block(10, 10), 60, 60), (block(30, 30), 50, 50)])
    assert [(item.id, item.category, item.area) for item in sample.objects] == [(1, "a", 400), (2, "c", 900)]
    assert sample.expressions
    for expression in sample.expressions:
        assert set(expression.targets) <= {1, 2} and not (expression.targets and " b " in f"{expression.text} ")


def test_soft_and_nearly_opaque_pixels_never_get_a_third_id(tmp_path, device):
    nearly = block(30, 30)
    nearly[..., 3] = np.minimum(nearly[..., 3], np.random.default_rng(0).integers(250, 255, nearly.shape[:2]))
    cutouts = [(nearly, 5, 5), (block(4, 4), 90, 90), (soft_disc(0), 10, 10, 0.3), (nearly, 30, 30, 1.3)]
    pasted, sample = stage(tmp_path, device, cutouts)
    assert sample.objects[1].bbox == (90, 90, 4, 4) and (pasted.owners == 2).sum() == 16
    for item, limit in zip(sample.objects, (35, 94, 64, 70), strict=True):
        assert item.bbox[0] + item.bbox[2] <= limit


@pytest.mark.parametrize("degrees", [0, 25])
def test_a_white_disc_on_white_has_no_dark_rim(tmp_path, device, degrees):
    pasted, sample = stage(tmp_path, device, [(soft_disc(0), 15, 15, 0.37, degrees)])
    assert pasted.images.min() >= 254
    assert sample.objects[0].area == pytest.approx(np.pi * (84 * 0.37) ** 2, rel=0.02)


def test_blended_into_black_it_has_no_grey_rim(tmp_path, device):
    pasted, _ = stage(tmp_path, device, [(soft_disc(0), 15, 15, 0.37)], backdrop=None)
    arrays = pasted.colours[None], 0 * pasted.colours[None], pasted.owners[None]
    blended = to_host(lab_blend(*(to_device(array, device) for array in arrays)))[0]
    assert np.ptp(blended[pasted.owners > 0]) <= 2 and not blended[pasted.owners == 0].any()


def test_what_lies_under_transparent_pixels_changes_nothing(tmp_path, device):
    first, second = (
        stage(tmp_path / str(i), device, [(soft_disc(under, (200, 40, 90)), 15, 15, 0.37)], backdrop=None)[0]
        for i, under in enumerate([(0, 0, 0), (0, 255, 0)])
    )
    np.testing.assert_array_equal(first.images, second.images)
    assert (first.images[first.alpha == 0] == 127).all()


@pytest.mark.parametrize(("scale", "degrees", "mirror"), [(1, 0, -1), (0.6, 90, 1), (1.7, -35, -1), (0.3, 160, 1)])
def test_poses_agree_with_opencv(tmp_path, scale, degrees, mirror):
    shape = block(41, 61, margin=0)
    shape[:40, 15:] = 0
    pasted, _ = stage(tmp_path, None, [(shape, 80 - scale * 20.5, 80 - scale * 30.5, scale, degrees, mirror)], size=160)
    fine = np.kron(shape[:, ::mirror, 3], np.ones((8, 8), np.uint8))
    matrix = cv2.getRotationMatrix2D((163.5, 243.5), -degrees, scale)
    matrix[:, 2] += 639.5 - np.array([163.5, 243.5])
    expected = cv2.resize(cv2.warpAffine(fine, matrix, (1280, 1280)), (160, 160), interpolation=cv2.INTER_AREA)
    assert np.abs(pasted.alpha.astype(int) - expected).sum() < 0.12 * expected.sum()
    assert float(pasted.alpha.sum()) == pytest.approx(float(expected.sum()), rel=0.01)


def test_fine_stripes_shrink_to_grey(tmp_path):
    stripes = block(200, 200, (255, 255, 255))
    stripes[:, ::2, :3] = 0
    pasted, _ = stage(tmp_path, None, [(stripes, 10, 10, 0.37)])
    assert np.abs(pasted.images[15:78, 15:78].astype(int) - 127).max() < 8

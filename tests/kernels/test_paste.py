import cv2
import numpy as np
import pytest

from segmill.kernels.arrays import empty, to_device, to_host
from segmill.kernels.levels import premultiply
from segmill.kernels.paste import paste
from segmill.kernels.records import ENTRY, LAYER, ONE, SCENE
from tests.kernels import reference
from tests.support import slow


def random_batch(rng, height, width, counts):
    """Noisy levels under arbitrary transforms, some boxes clipped and some wholly off the canvas."""
    stride = 3 * (width + 5)
    pixels = 6000
    alpha = rng.choice([0, 255, 127, 128, *rng.integers(0, 256, 4)], pixels)
    levels = reference.premultiply(rng.integers(0, 256, (pixels, 3)), alpha)
    photo = rng.integers(0, 256, (stride * (height + 2) // 4, 4), np.uint8)
    scenes = np.zeros(len(counts), SCENE)
    layers = np.zeros((len(counts), max(counts)), LAYER)
    for b, count in enumerate(counts):
        scenes[b] = count, 4 * pixels + stride + 3 * b if b % 3 != 1 else -1, stride
        for k in range(count):
            w, h = rng.integers(1, 40, 2)
            left = rng.integers(-25, width + 2)
            top = rng.integers(-20, height + 2)
            step = rng.uniform(0.3, 2)
            angle = rng.uniform(0, 7) * (k % 2)
            cos = int(ONE * step * np.cos(angle))
            sin = int(ONE * step * np.sin(angle))
            flip = rng.choice([-1, 1])
            u, v = rng.integers(-5 * ONE, 3 * ONE, 2) + np.array([w * ONE * (flip < 0 or k % 2), 0])
            box = left, top, left + rng.integers(1, 36), top + rng.integers(1, 24)
            sharpness = round(256 / max(step, 1))
            layers[b, k] = rng.integers(0, 4000), w, h, *box, u, flip * cos, flip * sin, v, -sin, cos, sharpness
    return np.concatenate([levels, photo]).view(np.int32).ravel(), scenes, layers


@pytest.mark.parametrize(
    ("height", "width", "counts"),
    [(19, 67, [3, 0, 4]), (16, 72, [2, 4]), (1, 1, [4]), (9, 4, [0, 0]), slow(19, 67, [6, 9]), slow(17, 13, [12, 5])],
)
def test_equals_the_reference(device, height, width, counts):
    atlas, scenes, layers = random_batch(np.random.default_rng(width), height, width, counts)
    result = paste(to_device(atlas, device), scenes, layers, height, width, foreground=True)
    for b, scene in enumerate(scenes):
        for found, expected in zip(result, reference.paste(atlas, scene, layers[b], height, width), strict=True):
            np.testing.assert_array_equal(to_host(found)[b], expected)
    plain = paste(to_device(atlas, device), scenes, layers, height, width)
    np.testing.assert_array_equal(to_host(plain.images), to_host(result.images))


@pytest.mark.parametrize("seed", range(12))
def test_sparse_levels_at_the_atlas_ends_equal_the_reference(seed):
    """The CPU kernel skips what is transparent, and reads past a level's edges for taps that have no weight."""
    rng = np.random.default_rng(seed)
    width, height = rng.integers(40, 90, 2)
    alpha = np.zeros((height, width), np.int64)
    for x, y, side in rng.integers((0, 0, 1), (width, height, 14), (6, 3)):
        alpha[y : y + side, x : x + side] = rng.choice([1, 128, 255])
    atlas = reference.premultiply(rng.integers(0, 256, (height, width, 3)), alpha).view(np.int32).ravel()
    step = (0.6, 1, 1.4, 2)[seed % 4]
    angle = rng.uniform(0, 7) if seed % 3 else 0
    flip = rng.choice([-1, 1])
    cos = int(ONE * step * np.cos(angle))
    sin = int(ONE * step * np.sin(angle))
    u = ONE * width // 2 - 35 * flip * (cos + sin)
    v = ONE * height // 2 - 35 * (cos - sin)
    transform = u, flip * cos, flip * sin, v, -sin, cos, round(256 / max(step, 1))
    layers = np.array([[(0, width, height, -3, -5, 67, 65, *transform)]], LAYER)
    scenes = np.array([(1, -1, 0)], SCENE)
    result = paste(atlas, scenes, layers, 60, 61, foreground=True)
    for found, expected in zip(result, reference.paste(atlas, scenes[0], layers[0], 60, 61), strict=True):
        np.testing.assert_array_equal(found[0], expected)


@pytest.mark.parametrize("size", [21, 25, 33, 40])
def test_shrinking_is_the_area_mean_that_opencv_takes(device, size):
    source = np.random.default_rng(0).integers(0, 256, (40, 40, 3))
    atlas = reference.premultiply(source, np.full((40, 40), 255)).view(np.int32).ravel()
    step = round(ONE * 40 / size)
    layers = np.array([[(0, 40, 40, 0, 0, size, size, 0, step, 0, 0, 0, step, round(256 * size / 40))]], LAYER)
    image = to_host(paste(to_device(atlas, device), np.array([(1, -1, 0)], SCENE), layers, size, size).images)[0]
    expected = cv2.resize(source.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)
    assert np.abs(image - expected).max() < 2


def test_premultiply_rounds_every_colour_and_alpha(triton_device):
    device = triton_device
    colour, alpha = (part.astype(np.uint8).ravel() for part in np.mgrid[:256, :256])
    rgb = np.stack([colour, 255 - colour, colour // 3], -1)
    atlas = empty((70_000,), "int32", device)
    atlas[:] = 7
    entries = np.array([(11, 65536, 0), (2, 5, 300)], ENTRY)
    premultiply(atlas, entries, to_device(rgb.ravel(), device), to_device(alpha, device))
    expected = np.full(70_000, 7, np.int32)
    expected[11:65547] = reference.premultiply(rgb, alpha).view(np.int32).ravel()
    expected[2:7] = reference.premultiply(rgb[300:305], alpha[300:305]).view(np.int32).ravel()
    np.testing.assert_array_equal(to_host(atlas), expected)

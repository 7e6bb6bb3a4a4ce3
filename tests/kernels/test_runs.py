import numpy as np
import pytest
from pycocotools import mask as coco

from segmill.kernels.arrays import to_device
from segmill.kernels.runs import scan


def assert_matches_pycocotools(owners, objects, device):
    runs = scan(to_device(owners, device), objects)
    for b, owner_map in enumerate(owners):
        masks = [coco.encode(np.asfortranarray(owner_map == k, np.uint8)) for k in range(objects + 1)]
        assert runs.rle(b, objects, owner_map.size) == [mask["counts"].decode() for mask in masks]
        assert runs.areas[b].tolist() == [coco.area(mask) for mask in masks[1:]]
        assert runs.boxes[b].tolist() == [coco.toBbox(mask).tolist() for mask in masks[1:]]


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 9), (7, 1), (37, 131), (64, 128)])
def test_noise_blocks_and_flat_scenes(device, height, width):
    rng = np.random.default_rng(height)
    blocks = np.kron(rng.integers(0, 4, (height, width)), np.ones((13, 5)))[:height, :width]
    flat = np.zeros((height, width))
    owners = np.stack([rng.integers(0, 5, (height, width)), blocks, flat, flat + 2]).astype(np.uint8)
    assert_matches_pycocotools(owners, 5, device)


def test_no_objects(device):
    assert_matches_pycocotools(np.zeros((2, 5, 3), np.uint8), 0, device)


def test_runs_go_down_the_columns(device):
    runs = scan(to_device(np.array([[[0, 1, 1], [0, 0, 1]]], np.uint8), device), 1)
    assert runs.rle(0, 1, 6)[1] == coco.frPyObjects({"size": [2, 3], "counts": [2, 1, 1, 2]}, 2, 3)["counts"].decode()


def test_the_last_pixel_and_owner_of_the_largest_canvas():
    owners = np.zeros((1, 4096, 4096), np.uint8)
    owners[0, 4000:, 4090:] = 255
    runs = scan(owners, 255)
    assert runs.boxes[0, 254].tolist() == [4090, 4000, 6, 96]
    assert runs.rle(0, 255, 4096**2)[255] == coco.encode(np.asfortranarray(owners[0] // 255))["counts"].decode()

import numpy as np
import pytest

from segmill.kernels.cpu.streaming import _repeat, unit_floats, zeros


@pytest.mark.parametrize("length", [0, 1, 63, 64, 200, 1000])
def test_a_target_is_filled_at_any_address_and_its_neighbours_are_spared(length):
    block = np.random.default_rng(0).integers(1, 256, 300, np.uint8)
    for start in range(65):
        room = np.zeros(1200, np.uint8)
        _repeat(block, room[start : start + length])
        assert np.array_equal(room, np.pad(np.resize(block, length), (start, 1200 - start - length)))


@pytest.mark.parametrize("shape", [(0, 5, 5), (3, 1, 1), (3, 67, 131)])
def test_the_results_are_numpys(shape):
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(unit_floats(values[..., ::-1]), values[..., ::-1] / np.float32(255))
    assert np.array_equal(zeros(shape), np.zeros(shape))

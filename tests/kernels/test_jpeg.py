"""The Triton encoder must write libjpeg-turbo's bytes."""

import io

import numpy as np
import pytest
import simplejpeg
import torch
from PIL import Image

from segmill.kernels.jpeg import encode

pytest.importorskip("triton")

from segmill.kernels.cuda.jpeg import encode as cuda
from segmill.kernels.cuda.jpeg import huffman
from segmill.kernels.cuda.jpeg.tables import RECIPROCAL_BITS, reciprocals, tables_for

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, (*shape, 3), np.uint8)


def assorted(height, width):
    """Noise, saturated noise in colour and in grey, flat white and blue, a ramp, and a faint chequerboard."""
    y, x = np.mgrid[:height, :width]
    random = noise(height, width)
    saturated = random // 128 * 255
    ramp = np.stack([5 * x, 7 * y, 3 * (x + y)], 2) % 256
    chequers = 120 + 16 * ((x + y) % 2)[..., None]
    kinds = random, saturated, saturated[..., :1], 255, (0, 0, 255), ramp, chequers
    return np.stack([np.broadcast_to(kind, random.shape) for kind in kinds]).astype(np.uint8)


def assert_same_bytes(images, quality):
    assert [bytes(jpeg) for jpeg in encode(torch.from_numpy(images).to(DEVICE), quality)] == encode(images, quality)


# Dummy blocks to the right, below and both; even heights that end inside a block; cells that wrap; half a last cell.
@pytest.mark.parametrize(
    ("height", "width"),
    [(1, 1), (1, 50), (50, 1), (8, 8), (9, 17), (16, 24), (24, 16), (22, 48), (37, 41), (36, 42), (48, 80), (47, 127)],
)
def test_every_kind_of_image_at_odd_sizes(height, width):
    assert_same_bytes(assorted(height, width), 90)


@pytest.mark.parametrize(("height", "width", "quality"), [(40, 48, 100), (33, 35, 1)])
def test_the_tiles_that_a_gpu_uses(monkeypatch, height, width, quality):
    monkeypatch.setattr(cuda, "INTERPRETER_MCUS", cuda.MCUS)
    monkeypatch.setattr(cuda, "INTERPRETER_CELLS", cuda.CELLS)
    assert_same_bytes(assorted(height, width)[1:3], quality)


def test_qualities_from_least_to_best():
    """Quality reaches only the transform and the header, so the rest takes them all as one batch."""
    images = assorted(16, 32)
    qualities = range(1, 101) if DEVICE == "cuda" else (1, 2, 10, 25, 49, 50, 51, 75, 90, 95, 99, 100)
    tables = [tables_for(16, 32, quality, DEVICE) for quality in qualities]
    coefficients = torch.cat([cuda.transform(torch.from_numpy(images).to(DEVICE), own) for own in tables])
    jpegs = iter(cuda.entropy_code(coefficients, tables[0]))
    for quality, own in zip(qualities, tables, strict=True):
        found = [own.header + next(jpegs)[len(own.header) :] for _ in images]
        assert found == encode(images, quality), quality


def test_reciprocals_divide_exactly():
    steps = np.arange(1, 256)[:, None]
    scaled = np.arange(8 * 1024 + 4)
    bits = RECIPROCAL_BITS.value
    product = (scaled >> 2) * reciprocals(steps) + (1 << bits)
    assert product.max() < 2**31
    assert np.array_equal(product >> (bits + 1), (scaled + 4 * steps) // (8 * steps))


def test_the_extreme_of_every_coefficient():
    """Blocks that are black or white by the sign of one basis function, beside their negatives."""
    waves = np.cos(np.outer(np.arange(8), 2 * np.arange(8) + 1) * np.pi / 16)
    signs = np.einsum("uy,vx->uyvx", waves, waves).reshape(64, 64) > 0
    chosen = np.stack([signs, ~signs])[..., None]
    doubled = chosen.repeat(2, 1).repeat(2, 2)
    assert_same_bytes(np.where(chosen, (255, 255, 255), 0).astype(np.uint8), 100)
    assert_same_bytes(np.where(doubled, (0, 0, 255), (255, 255, 0)).astype(np.uint8), 100)


def test_every_run_of_zeros():
    """Each block has one wave, so it follows from 0 to 62 zeros."""
    waves = np.cos(np.outer(np.arange(8), 2 * np.arange(8) + 1) * np.pi / 16)
    grey = 128 + 60 * np.einsum("uy,vx->uyvx", waves, waves).reshape(1, 64, 64, 1)
    assert_same_bytes(grey.repeat(3, 3).astype(np.uint8), 50)


def test_the_longest_codes_fit_their_slots():
    """No image gives these coefficients: each takes the longest code and is all ones, so most bytes are stuffed."""
    tables = tables_for(16, 64, 100, DEVICE)
    assert (tables.codes & 31).max() == huffman.LONGEST_CODE
    coefficients = torch.full((2, 2, 12, 64), 1023, dtype=torch.int16, device=DEVICE)
    for jpeg in cuda.entropy_code(coefficients, tables):
        first, second = bytes(jpeg[len(tables.header) : -2]).split(b"\xff\xd0")
        assert first == second  # a cell that overflowed would have spoilt the next
        slot_bytes = 4 * huffman.SLOT_WORDS.value
        assert 0.9 * slot_bytes < len(first.replace(b"\xff\x00", b"\xff")) <= slot_bytes < len(first)
        simplejpeg.decode_jpeg(jpeg, strict=True)


def test_views_and_unaligned_images():
    flat = torch.from_numpy(noise(1 + 16 * 32)).to(DEVICE)
    for images in flat[1:].view(1, 16, 32, 3), flat[:-1].view(1, 16, 32, 3).transpose(1, 2):
        assert [bytes(jpeg) for jpeg in encode(images, 90)] == encode(images.cpu().numpy(), 90)


def test_files_outlive_later_batches():
    images = noise(2, 1, 16, 16)
    first, second = (encode(batch, 90) for batch in torch.from_numpy(images).to(DEVICE))
    assert [bytes(first[0]), bytes(second[0])] == encode(images[:, 0], 90)


def test_the_files_are_ordinary_jpegs_in_rgb():
    (jpeg,) = encode(np.full((1, 20, 70, 3), (200, 30, 90), np.uint8), 90)
    assert b"\xff\xdd\x00\x04\x00\x02" in jpeg  # the restart interval
    with Image.open(io.BytesIO(jpeg)) as image:
        assert [layer[1:3] for layer in image.layer] == [(2, 2), (1, 1), (1, 1)]
        assert np.abs(np.asarray(image, int) - (200, 30, 90)).max() <= 2


def test_empty_batches_and_wrong_arguments():
    assert encode(torch.zeros((0, 8, 8, 3), dtype=torch.uint8), 90) == []
    for images, quality in (noise(1, 8, 8), 0), (noise(8, 8), 90), (noise(1, 0, 8), 90), (torch.zeros(1, 8, 8, 3), 90):
        with pytest.raises(ValueError, match="must be"):
            encode(images, quality)


@pytest.mark.gpu
@pytest.mark.parametrize(("height", "width"), [(1024, 1024), (719, 1281)])
def test_full_size_images(height, width):
    for quality in 90, 100:
        assert_same_bytes(assorted(height, width), quality)


@pytest.mark.gpu
def test_a_batch_whose_offsets_pass_32_bits():
    """The pixels, the coefficients and the files all pass 2**31 entries."""
    if torch.cuda.mem_get_info()[0] < 24 << 30:
        pytest.skip("needs 24 GB on the GPU")
    image = noise(1, 1024, 1024)
    jpegs = encode(torch.from_numpy(image).to(DEVICE).expand(1400, -1, -1, -1), 100)
    (expected,) = encode(image, 100)
    assert all(bytes(jpeg) == expected for jpeg in jpegs)

"""The Triton decoder must give libjpeg-turbo's pixels."""

import io

import numpy as np
import pytest
import simplejpeg
import torch
from PIL import Image

from segmill.kernels.jpeg import encode
from segmill.kernels.jpeg_tables import locate

pytest.importorskip("triton")

from segmill.kernels.cuda.jpeg.decode import decode
from tests.kernels.test_jpeg import DEVICE, assorted, noise

FALSE_MARKERS = b"\xff\xd0\xff\x00\xff\xd7\xff"


def decoded(jpegs):
    located = []
    for jpeg in jpegs:
        located.append(locate(jpeg, located[-1].end + len(FALSE_MARKERS) if located else 1000))
    data = torch.frombuffer(bytearray(FALSE_MARKERS.join(jpegs)), dtype=torch.uint8).to(DEVICE)
    rgb = data.new_empty(sum(3 * file.width * file.height for file in located))
    decode(data, located, rgb)
    return rgb.cpu().numpy()


def assert_same_pixels(jpegs):
    np.testing.assert_array_equal(decoded(jpegs), np.concatenate([simplejpeg.decode_jpeg(j).ravel() for j in jpegs]))


def with_own_codes(image):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=60, optimize=True)
    return file.getvalue()


def test_files_of_every_kind_in_one_batch():
    assert_same_pixels(
        [
            simplejpeg.encode_jpeg(noise(7, 9) // 128 * 255, 100, "RGB", "444"),  # the longest codes
            simplejpeg.encode_jpeg(noise(18, 21), 10, "RGB", "420"),
            simplejpeg.encode_jpeg(noise(9, 4), 50, "RGB", "420"),  # too narrow to interpolate
            with_own_codes(noise(1, 6)),
            *encode(assorted(17, 35)[-2:-1], 30),  # restart markers, and a cell that wraps
            *encode(assorted(8, 48)[-1:], 75),  # long runs of zeros, and half a last cell
        ]
    )


@pytest.mark.gpu
@pytest.mark.parametrize("quality", [1, 50, 90, 100])
def test_many_sizes(quality):
    sizes = [(1024, 1376), *np.random.default_rng(quality).integers(1, 200, (40, 2)).tolist()]
    images = [image for size in sizes for image in assorted(*size)]
    jpegs = [simplejpeg.encode_jpeg(image, quality, "RGB", kind) for image in images for kind in ("420", "444")]
    assert_same_pixels(jpegs + [encode(image[None], quality)[0] for image in images])


def test_damage_stays_in_its_own_file():
    (whole,) = encode(assorted(16, 40)[-2:-1], 30)
    cut = whole[: locate(whole, 0).scan + 3]
    expected = simplejpeg.decode_jpeg(whole).ravel()
    np.testing.assert_array_equal(decoded([cut, whole, cut]).reshape(3, -1)[1], expected)

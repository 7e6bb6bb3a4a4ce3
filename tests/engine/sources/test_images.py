import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from segmill.engine.io.images import UnusableError, read_annotated, read_rgba
from tests.support import block, save_image


def png_with_transparent_colour(path, depth, rows, key):
    """Written by hand, since Pillow can't. `rows` are the raw samples."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    rows = np.array(rows)
    bits = (rows.reshape(len(rows), -1, 1) >> np.arange(depth)[::-1] & 1).reshape(len(rows), -1)
    pixels = b"".join(b"\0" + np.packbits(row).tobytes() for row in bits)
    header = struct.pack(">IIBBBBB", rows.shape[1], len(rows), depth, 2 * (rows.ndim == 3), 0, 0, 0)
    parts = (
        (b"IHDR", header),
        (b"tRNS", np.array(key, ">u2").tobytes()),
        (b"IDAT", zlib.compress(pixels)),
        (b"IEND", b""),
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts))
    return path


@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
def test_a_transparent_grey_at_any_depth(tmp_path, depth):
    top = 2**depth - 1
    rgba = read_rgba(png_with_transparent_colour(tmp_path / "a.png", depth, [[top, 0, top - 1]], [top]))
    assert rgba[0, :, 3].tolist() == [0, 255, 255] and rgba[0, 1, 0] == 0
    assert rgba[0, 2, 0] == pytest.approx(255 * (top - 1) / top, abs=1)


@pytest.mark.parametrize("depth", [8, 16])
def test_a_transparent_colour_is_matched_at_its_own_depth(tmp_path, depth):
    key = [2**depth - 2, 3, 200]
    path = png_with_transparent_colour(tmp_path / "a.png", depth, [[key, [key[0] + 1, 3, 200], key[::-1]]], key)
    assert read_rgba(path)[0, :, 3].tolist() == [0, 255, 255]


@pytest.mark.parametrize(("name", "mode"), [("a.png", "P"), ("a.png", "LA"), ("a.webp", "RGBA"), ("a.tif", "RGBA")])
def test_other_kinds_of_transparency(tmp_path, name, mode):
    source = block(12, 9, (90, 90, 90))
    image = Image.fromarray(source)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name)
    rgba = read_rgba(tmp_path / name)
    np.testing.assert_array_equal(rgba[..., 3], source[..., 3])
    assert np.abs(rgba[6, 6, :3].astype(int) - 90).max() < 6


def test_pngsuite_agrees_with_itself_at_every_depth(real_data):
    """These are one picture, with its transparency stored in different ways."""
    expected = read_rgba(real_data / "images" / "png" / "tp1n3p08.png")[..., 3]
    for path in (real_data / "images" / "png").glob("tb*.png"):
        assert (read_rgba(path)[..., 3] != expected).mean() < 0.02, path.name


def rotated(path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = np.zeros((20, 40, 3))
    pixels[:, :10] = 255
    return save_image(path, pixels, exif=exif)


def test_an_annotated_photo_takes_the_frame_that_its_size_describes(tmp_path):
    path = rotated(tmp_path / "a.jpg", 6)
    assert read_annotated(path, 40, 20)[:, :8, 0].min() > 200
    assert read_annotated(path, 20, 40)[:8, :, 0].min() > 200
    with pytest.raises(UnusableError, match="size differs"):
        read_annotated(path, 80, 40)
    with pytest.raises(UnusableError, match="EXIF rotation"):
        read_annotated(rotated(tmp_path / "b.jpg", 3), 40, 20)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(UnusableError, match="64 megapixels"):
        read_rgba(tmp_path / "huge.png")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("shape", [(4, 4), (4, 4, 3)])
def test_twelve_bits_in_a_sixteen_bit_file_are_not_taken_for_black(tmp_path, name, shape):
    cv2.imwrite(str(tmp_path / name), np.full(shape, 4000, np.uint16))
    with pytest.raises(UnusableError, match="16 bits"):
        read_annotated(tmp_path / name, 4, 4)
    cv2.imwrite(str(tmp_path / name), np.full(shape, 64000, np.uint16))
    assert read_rgba(tmp_path / name)[0, 0].tolist() == [250, 250, 250, 255]


def test_a_labelled_photos_infrared_band_is_not_taken_for_transparency(tmp_path):
    bands = np.random.default_rng(0).integers(0, 256, (20, 20, 4), np.uint8)
    with pytest.raises(UnusableError, match="fourth channel"):
        read_annotated(save_image(tmp_path / "a.tif", bands), 20, 20)
    assert np.array_equal(read_annotated(save_image(tmp_path / "b.png", block(14, 14)), 20, 20), block(14, 14))


def test_a_labelled_tiff_of_several_pages_is_not_taken_for_its_first(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [np.full((4, 4), value, np.uint8) for value in (0, 200)])
    with pytest.raises(UnusableError, match="several pages"):
        read_annotated(tmp_path / "a.tif", 4, 4)


def test_a_labelled_jpeg_that_has_lost_data_is_not_read(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-2] + b"\0" * 9 + whole[-2:] + b"a maker's notes")
    assert read_annotated(path, 96, 64).shape == (64, 96, 4)
    for damaged in (whole[:2000] + whole[-2:], whole[:1500] + whole[2500:]):
        path.write_bytes(damaged)
        with pytest.raises(UnusableError, match="damaged JPEG"):
            read_annotated(path, 96, 64)


def test_an_orientation_that_is_only_in_xmp_turns_nothing(tmp_path):
    path = save_image(tmp_path / "a.jpg", block(40, 20)[..., :3], xmp=b'<rdf:Description tiff:Orientation="6"/>')
    assert read_rgba(path).shape[:2] == cv2.imread(str(path)).shape[:2]

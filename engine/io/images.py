"""Users' image files as upright 8-bit sRGB arrays."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageCms, ImageOps

from segmill.engine.errors import SegmillError
from segmill.kernels.arrays import Host

SUFFIXES = (".png", ".webp", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".avif")
MAX_PIXELS = 64_000_000
SRGB_ERROR = 4  # of 255. Makers' sRGB profiles differ by less, and plain gamma 2.2 by twice as much
GAMMA = 2.2  # a screen's, to which a PNG's own is corrected
GAMMA_ERROR = 0.05  # libpng corrects no less
DIM = 64  # of 255. The values of a camera with 14 bits or fewer stay below it in a 16-bit file
SEE_THROUGH = 0.25  # the share of a photo that may be neither clear nor opaque
_DEEP = "16 bits"  # in an image's `info`, since Pillow forgets it on decoding
_LOST_DATA = re.compile("premature end of data|bad Huffman code|instead of RST")  # among libjpeg's warnings
SIDEWAYS = range(5, 9)  # EXIF orientations that swap the width and the height
_BACK_AS_STORED = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


class UnusableError(SegmillError):
    """One input can't be used. The message is a short reason, without the input's name, to count such inputs by."""


def read_rgba(path: Path | bytes, *, at_least: int | None = None, managed: bool = True) -> Host:
    """[H,W,4] with straight alpha. With `at_least`, a large JPEG may come at a fraction with sides no shorter.

    Turn `managed` off where the values are no colours, as in a mask: a colour profile is then ignored.
    """
    with _opened(path) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        return _pixels(image, upright=True, managed=managed)


def read_shrunk(path: Path | bytes, side: int) -> Host:
    """[side,side,4]: the whole upright image, whatever its shape. A large JPEG is decoded at a fraction of its size.

    Any colour profile is ignored, as most programs that save a copy drop it.
    """
    with _opened(path) as image:
        drafted = image.draft(None, (8 * side, 8 * side))
        # The last row and column of a draft reach past the image, and its box says how far.
        small = shrunk(_pixels(image, upright=False, managed=False), side, drafted[1] if drafted else None)
        turned = Image.fromarray(small)
        turned.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
        ImageOps.exif_transpose(turned, in_place=True)
        return np.asarray(turned)


def shrunk(rgba: Host, side: int, box: tuple[float, float, float, float] | None = None) -> Host:
    channels = Image.fromarray(rgba).split()
    small = (one.resize((side, side), Image.Resampling.HAMMING, box, reducing_gap=8) for one in channels)
    return np.dstack(list(map(np.asarray, small)))


def read_annotated(path: Path, width: int, height: int, *, managed: bool = True, shown_upright: bool = False) -> Host:
    """[height,width,4]: the photo in the frame that its annotations describe, be that upright or as stored."""
    with _opened(path) as image:
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise UnusableError("a TIFF of several pages, which doesn't tell on which the objects are")
        if image.format in ("JPEG", "MPO"):
            _refuse_damaged(path.read_bytes())
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        turned = image.format == "TIFF"  # Pillow gives a TIFF upright, size and pixels
        stored_size = image.size[::-1] if turned and orientation in SIDEWAYS else image.size
        upright = annotated_upright(stored_size, orientation, (width, height), shown_upright)
        pixels = _pixels(image, upright=upright, managed=managed)
        if managed and image.has_transparency_data and _is_band(pixels[..., 3]):
            raise UnusableError("its fourth channel is not transparency, but perhaps infrared (save it as RGB)")
        if turned and not upright:
            return np.asarray(Image.fromarray(pixels).transpose(_BACK_AS_STORED[orientation]))
        return pixels


def _refuse_damaged(jpeg: bytes) -> None:
    """Pillow keeps quiet about lost data, which leaves grey or shifted pixels under the labels."""
    try:
        simplejpeg.decode_jpeg(jpeg, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if _LOST_DATA.search(str(error)):
            raise UnusableError("a damaged JPEG, part of whose picture is lost") from None


def _is_band(alpha: Host) -> bool:
    return bool(((alpha > 15) & (alpha < 240)).mean() > SEE_THROUGH)


def annotated_upright(
    stored: tuple[int, int], orientation: int, annotated: tuple[int, int], shown_upright: bool
) -> bool:
    """Whether annotations of this size describe the upright photo, and not its pixels as stored.

    Where both frames have that size, it takes the knowledge that the annotator was `shown_upright` photos.
    """
    upright = stored[::-1] if orientation in SIDEWAYS else stored
    if annotated not in (stored, upright):
        raise UnusableError("the photo's size differs from the annotations'")
    if stored == upright and orientation in range(2, 9) and not shown_upright:
        raise UnusableError("the photo has an EXIF rotation, and its size doesn't tell which way it was annotated")
    return annotated == upright


def read_header(path: Path) -> tuple[int, int, bool]:
    """The upright width and height, and whether it takes an EXIF rotation to get there. No pixel is decoded."""
    with _opened(path) as image:
        # A PNG's own `getexif` decodes it, and Pillow gives a TIFF's size upright.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        swapped = orientation in SIDEWAYS and image.format != "TIFF"
        width, height = image.size[::-1] if swapped else image.size
        return width, height, orientation in range(2, 9)


def read_orientation(path: Path) -> int:
    with _opened(path) as image:
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))


def read_ids(path: Path | bytes) -> tuple[Host, Host | None]:
    """A mask's [H,W] int32 values, and its palette if it has one. A colour, there or as a value, is 0xRRGGBB."""
    with _opened(path) as image:
        if image.mode in ("1", "L", "I") or image.mode.startswith("I;16"):
            return np.asarray(image).astype(np.int32), None
        if image.mode == "P":
            colours = np.reshape(image.getpalette() or [], (-1, 3)).astype(np.int32)
            return np.asarray(image).astype(np.int32), np.resize(colours @ (1 << 16, 1 << 8, 1), 256)
        red, green, blue, alpha = np.asarray(image.convert("RGBA")).astype(np.int32).transpose(2, 0, 1)
        grey = np.array_equal(red, green) and np.array_equal(red, blue)
        ids = np.where(alpha, red if grey else red << 16 | green << 8 | blue, 0)
        if image.info[_DEEP] and not ids.any():  # Pillow keeps only the high bytes
            raise UnusableError("the mask has 16 bits for each colour (save it as grey)")
        if alpha.any() and not alpha.all() and not ids.any():
            raise UnusableError("the mask is only black and transparent, and both stand for the background")
        return ids, None


@contextmanager
def _opened(path: Path | bytes) -> Iterator[Image.Image]:
    if isinstance(path, Path) and not path.is_file():
        raise UnusableError("the file is missing")
    too_large = UnusableError(f"over the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(
                path if isinstance(path, Path) else io.BytesIO(path),
                formats=("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", *_AVIF),
            ) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            # Pillow would take an orientation from XMP, which labelling tools, browsers and OpenCV ignore.
            image.info.pop("xmp", None)
            image.info.pop("XML:com.adobe.xmp", None)
            image.info[_DEEP] = any(re.search("I;16|;16[BLN]", str(tile.args)) for tile in image.tile)
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError, cv2.error):
        raise UnusableError("not a readable image") from None


_AVIF = ("AVIF",) if ".avif" in Image.registered_extensions() else ()


def _pixels(image: Image.Image, *, upright: bool, managed: bool) -> Host:
    profile = image.info.get("icc_profile") if managed else None
    alpha = _keyed_alpha(image)
    if image.mode.startswith("I;16"):
        colour = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise UnusableError("32 bits a channel")
    else:
        colour = image
    if managed and image.info[_DEEP] and np.max(colour.getextrema()) < DIM:
        raise UnusableError("16 bits a channel, of which it uses too few to be seen (save it with 8)")
    transform = _to_srgb(profile, "CMYK") if profile and image.mode == "CMYK" else None
    if transform:
        colour = transform.apply(image)
        profile = None
    rgba = colour.convert("RGBA")
    transform = _to_srgb(profile, "RGBA") if profile else None
    if transform:
        rgba = transform.apply(rgba)
    elif profile and colour.mode in ("L", "LA") and (transform := _to_srgb(profile, "L")):
        rgba = Image.merge("RGBA", (*transform.apply(rgba.getchannel("R")).split()[:3], rgba.getchannel("A")))
    elif managed and not profile and "srgb" not in image.info:
        rgba = _gamma_corrected(rgba, image.info.get("gamma"))
    if alpha is not None:
        rgba.putalpha(Image.fromarray(alpha))
    if upright:
        rgba.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
        ImageOps.exif_transpose(rgba, in_place=True)
    return np.asarray(rgba)


def _gamma_corrected(rgba: Image.Image, gamma: float | None) -> Image.Image:
    """As a browser shows a PNG that has a gamma and no profile, such as a renderer's linear one."""
    if not gamma or abs(gamma * GAMMA - 1) < GAMMA_ERROR:
        return rgba
    levels = [round(255 * (level / 255) ** (1 / (gamma * GAMMA))) for level in range(256)]
    return rgba.point([*levels, *levels, *levels, *range(256)])


def _keyed_alpha(image: Image.Image) -> Host | None:
    """Alpha for a PNG with one transparent colour. Pillow matches the colour only at a depth of 8 bits."""
    if image.format != "PNG" or "transparency" not in image.info or image.mode in ("P", "1"):
        return None
    file = getattr(image, "fp")  # noqa: B009
    file.seek(0)
    data = np.frombuffer(file.read(), np.uint8)
    depth = int(data[24])
    stored = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if stored is None:
        raise ValueError
    samples = stored[..., 2::-1] if stored.ndim == 3 else stored[..., None]
    key = np.asarray(image.info["transparency"])
    if depth < 8:
        # Newer Pillows scale the key to 8 bits. That repeats its bits, so the low ones are the stored key either way.
        top = 2**depth - 1
        key = (key & top) * (255 // top)
    return np.where((samples == key).all(-1), 0, 255).astype(np.uint8)


@lru_cache(16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to do, or the profile doesn't fit the image, in which case viewers ignore it too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGBA")
    except (OSError, ImageCms.PyCMSError):
        return None
    return transform if mode == "CMYK" or _changes_colours(transform, mode) else None


def _changes_colours(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """A profile's name proves nothing, so it is tried on every grey and on a grid of colours."""
    greys = np.arange(256).repeat(3).reshape(-1, 3)
    grid = 17 * np.indices((16, 16, 16)).reshape(3, -1).T
    colours = greys if mode == "L" else np.concatenate([greys, grid])
    probe = Image.fromarray(colours[None].astype(np.uint8)).convert(mode)
    return bool(np.abs(np.asarray(transform.apply(probe))[0, :, :3] - colours).max() > SRGB_ERROR)

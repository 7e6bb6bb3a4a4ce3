"""Samples side by side in one picture, with their masks, boxes and category names."""

import colorsys
import io
import math
from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from segmill.engine.sample import SceneObject
from segmill.exporters.dataset.shards import Stored
from segmill.exporters.masks.bitmaps import full_masks
from segmill.kernels.arrays import Host

GAP = 6
PNG_MARK = b"tEXtSoftware\0segmill preview"


def object_colour(object_id: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb(object_id * 0.618034, 0.7, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def short_name(item: SceneObject) -> str:
    return " ".join(item.category.split())[:40]


def thumbnail(sample: Stored, side: int) -> Host:
    """[h,w,3]: the image with its longer side at `side` pixels."""
    height, width, *_ = simplejpeg.decode_jpeg_header(sample.jpeg)
    size = [max(1, round(side * length / max(width, height))) for length in (width, height)]
    pixels = simplejpeg.decode_jpeg(sample.jpeg, min_width=size[0], min_height=size[1])
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def annotated(sample: Stored, side: int = 512) -> Image.Image:
    """The thumbnail with the labels drawn on it."""
    labels = sample.labels()
    pixels = thumbnail(sample, side)
    scale = side / max(labels.width, labels.height)
    size = pixels.shape[1::-1]
    for item in labels.objects:
        (whole,) = full_masks([item], labels.height, labels.width)
        mask = cv2.resize(whole * np.uint8(255), size, interpolation=cv2.INTER_AREA) >> 7
        pixels[mask > 0] = 0.85 * pixels[mask > 0] + 0.15 * np.array(object_colour(item.id))
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(pixels, outlines, -1, object_colour(item.id), 1, cv2.LINE_AA)

    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture, "RGBA")
    font = ImageFont.load_default(max(10, side // 42))
    for item in labels.objects:
        x, y, width, height = (scale * value for value in item.bbox)
        pen.rectangle((x, y, x + width, y + height), outline=(*object_colour(item.id), 150))
        name = short_name(item)
        _, _, across, down = pen.textbbox((0, 0), name, font)
        x = min(x, size[0] - across - 4)
        y = max(0, y - down - 2)
        pen.rectangle((x, y, x + across + 4, y + down + 2), (*object_colour(item.id), 220))
        pen.text((x + 2, y), name, "black", font)
    return picture


def contact_sheet(samples: Sequence[Stored], side: int = 512) -> Image.Image:
    return tiled([annotated(sample, side) for sample in samples])


def tiled(tiles: Sequence[Image.Image]) -> Image.Image:
    columns = math.ceil(math.sqrt(len(tiles)))
    across, down = (max(tile.size[axis] for tile in tiles) + GAP for axis in (0, 1))
    sheet = Image.new("RGB", (columns * across + GAP, math.ceil(len(tiles) / columns) * down + GAP), "white")
    for i, tile in enumerate(tiles):
        sheet.paste(tile, (GAP + i % columns * across, GAP + i // columns * down))
    return sheet


def marked_png(sheet: Image.Image) -> bytes:
    """A PNG with PNG_MARK just after its header."""
    file = io.BytesIO()
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", "segmill preview")
    sheet.save(file, "PNG", pnginfo=info, compress_level=3)
    return file.getvalue()

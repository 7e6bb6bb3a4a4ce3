"""Samples side by side in one picture, with their masks, boxes and category names."""

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageFont
from pycocotools import mask as coco

from segmill.exporters.shards import Stored

GAP = 6


def object_colour(object_id: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb(object_id * 0.618034, 0.7, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def annotated(sample: Stored, side: int) -> Image.Image:
    """The image with its longer side at `side` pixels, and the labels drawn on it."""
    labels = sample.labels()
    scale = side / max(labels.width, labels.height)
    size = max(1, round(scale * labels.width)), max(1, round(scale * labels.height))
    pixels = cv2.resize(simplejpeg.decode_jpeg(sample.jpeg), size, interpolation=cv2.INTER_AREA)
    for item in labels.objects:
        whole = coco.decode({"size": item.segmentation.size, "counts": item.segmentation.counts})
        mask = (cv2.resize(whole.T * np.uint8(255), size[::-1], interpolation=cv2.INTER_AREA).T >> 7).copy()
        pixels[mask > 0] = 0.85 * pixels[mask > 0] + 0.15 * np.array(object_colour(item.id))
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(pixels, outlines, -1, object_colour(item.id), 1, cv2.LINE_AA)

    picture = Image.fromarray(pixels)
    pen, font = ImageDraw.Draw(picture, "RGBA"), ImageFont.load_default(max(10, side // 42))
    for item in labels.objects:
        x, y, width, height = (scale * value for value in item.bbox)
        pen.rectangle((x, y, x + width, y + height), outline=(*object_colour(item.id), 150))
        name = " ".join(item.category.split())[:40]
        _, _, across, down = pen.textbbox((0, 0), name, font)
        x, y = min(x, size[0] - across - 4), max(0, y - down - 2)
        pen.rectangle((x, y, x + across + 4, y + down + 2), (*object_colour(item.id), 220))
        pen.text((x + 2, y), name, "black", font)
    return picture


def contact_sheet(samples: Sequence[Stored], side: int = 512) -> Image.Image:
    tiles = [annotated(sample, side) for sample in samples]
    columns = math.ceil(math.sqrt(len(tiles)))
    across, down = (max(tile.size[axis] for tile in tiles) + GAP for axis in (0, 1))
    sheet = Image.new("RGB", (columns * across + GAP, math.ceil(len(tiles) / columns) * down + GAP), "white")
    for i, tile in enumerate(tiles):
        sheet.paste(tile, (GAP + i % columns * across, GAP + i // columns * down))
    return sheet

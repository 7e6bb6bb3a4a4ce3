"""A scene is drawn a row at a time, so that everything but the sources and the result stays in the first cache."""

from typing import Any

import numpy as np
from numpy import float32, uint8, uint32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled
from segmill.kernels.cpu.pixels import over
from segmill.kernels.cpu.resample import MARGIN, column_taps, narrow, rotated_row, upright_row
from segmill.kernels.records import BACKDROP, MAX_SIDE, OWNING_ALPHA


def paste(
    atlas: Host, scenes: Host, layers: Host, height: int, width: int, foreground: bool
) -> tuple[Host, Host, Host, Host, Host]:
    batch = len(scenes)
    images = np.empty((batch, height, width, 3), uint8)
    owners = np.empty((batch, height, width), uint8)
    placed = np.zeros(layers.shape, np.int32)
    colours = np.empty((batch, height if foreground else 0, width, 3), uint8)
    alpha = np.empty(colours.shape[:3], uint8)
    pixels = atlas.view(uint32)
    for b, (count, address, stride) in enumerate(scenes.tolist()):
        rows, own = images[b].reshape(height, 3 * width), colours[b].reshape(-1, 3 * width)
        _scene(pixels, address, stride, layers[b, :count], rows, owners[b], placed[b], own, alpha[b])
    return images, owners, placed, colours, alpha


@compiled
def _scene(
    atlas: Host,
    address: int,
    stride: int,
    layers: Host,
    image: Host,
    owners: Host,
    placed: Host,
    colours: Host,
    alpha: Host,
) -> None:
    height, width = owners.shape
    top, bottom, widest = 0, height, 0
    for layer in layers:
        top, bottom, widest = min(top, layer.top), max(bottom, layer.bottom), max(widest, layer.right - layer.left)
    tables = np.empty((len(layers), widest, 4), np.uint16)
    for k in range(len(layers)):
        column_taps(layers[k], tables[k])
    filtered = np.zeros(MAX_SIDE + 2 * MARGIN, np.uint64)
    totals = np.empty(widest, np.uint64)
    objects = np.empty(width, uint32)
    backdrop = np.full(width, BACKDROP, uint32)

    for y in range(top, bottom):
        on_canvas = 0 <= y < height
        if on_canvas:
            objects[:] = 0
            owners[y] = 0
        for k in range(len(layers)):
            layer = layers[k]
            if not layer.top <= y < layer.bottom:
                continue
            row = totals[: layer.right - layer.left]
            if layer.uy == 0 and layer.vx == 0:
                upright_row(atlas, layer, y - layer.top, tables[k], filtered, row)
            else:
                rotated_row(atlas, layer, y - layer.top, row)
            placed[k] += _owned(row)
            left, right = max(layer.left, 0), min(layer.right, width)
            if on_canvas and left < right:
                _lay(row[left - layer.left :], objects[left:right], owners[y, left:right], uint8(k + 1))
        if on_canvas:
            _flatten(objects, atlas[address + y * stride :] if address >= 0 else backdrop, image[y])
            if len(alpha):
                _unmultiply(objects, colours[y], alpha[y])


@compiled
def _owned(totals: Host) -> int:
    count = 0
    for i in range(len(totals)):
        count += narrow(totals[i]) >> uint32(24) >= OWNING_ALPHA
    return count


@compiled
def _lay(totals: Host, objects: Host, owners: Host, owner: Any) -> None:
    for i in range(len(objects)):
        pixel = narrow(totals[i])
        objects[i] = over(pixel, objects[i])
        owners[i] = owner if pixel >> uint32(24) >= OWNING_ALPHA else owners[i]


@compiled
def _flatten(objects: Host, background: Host, out: Host) -> None:
    for i in range(len(objects)):
        pixel = over(objects[i], background[i])
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = uint8(pixel), uint8(pixel >> uint32(8)), uint8(pixel >> uint32(16))


@compiled
def _unmultiply(objects: Host, colours: Host, alpha: Host) -> None:
    # (255 * channel + alpha // 2) // alpha. Float32 division of numbers this small truncates to the same quotient.
    for i in range(len(objects)):
        pixel = objects[i]
        cover = np.int32(pixel >> uint32(24))
        alpha[i] = cover
        half, divisor = float32(np.int32(cover >> 1)), max(float32(cover), float32(1))
        for c in range(3):
            channel = float32(np.int32(pixel >> uint32(8 * c) & uint32(255)))
            colours[3 * i + c] = np.int32((float32(255) * channel + half) / divisor)

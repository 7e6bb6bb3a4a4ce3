"""A scene is drawn a row at a time, so that everything but the sources and the result stays in the first cache."""

from typing import Any

import numpy as np
from numpy import add, float32, uint8, uint32

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import uncounted
from segmill.kernels.cpu.lines import LINE, is_clear, narrow_line, prefetch, widen_line
from segmill.kernels.cpu.pixels import alpha_of, over
from segmill.kernels.cpu.resample import SCRATCH, column_taps, rotated_row, upright_row
from segmill.kernels.records import BACKDROP, OWNING_ALPHA


def paste(
    atlas: Host, scenes: Host, layers: Host, height: int, width: int, foreground: bool
) -> tuple[Host, Host, Host, Host, Host]:
    batch = len(scenes)
    images = np.empty((batch, height, width, 3), uint8)
    owners = np.empty((batch, height, width), uint8)
    placed = np.zeros(layers.shape, np.int32)
    colours = np.empty((batch, height if foreground else 0, width, 3), uint8)
    alpha = np.empty(colours.shape[:3], uint8)
    widest = int((layers["right"] - layers["left"]).max(initial=0))
    scratch = (
        np.empty((layers.shape[1], 4, widest), uint32),
        np.empty(SCRATCH, uint32),
        np.empty(widest, uint32),
        np.zeros(width, uint32),
        np.empty(width, uint32),
        np.full(3 * width, BACKDROP, uint8),
    )
    for b, (count, address, stride) in enumerate(scenes.tolist()):
        outputs = images[b].reshape(height, -1), owners[b], placed[b], colours[b].reshape(-1, 3 * width), alpha[b]
        owners[b] = 0
        _scene(atlas.view(uint32), address, stride, layers[b, :count], outputs, scratch)
    return images, owners, placed, colours, alpha


@uncounted
def _scene(
    atlas: Host, address: int, stride: int, layers: Host, outputs: tuple[Host, ...], scratch: tuple[Host, ...]
) -> None:
    image, owners, placed, colours, alpha = outputs
    tables, work, pixels, objects, wide, backdrop = scratch
    photos = atlas.view(uint8)
    height, width = owners.shape
    top, bottom = 0, height
    for k in range(len(layers)):
        top, bottom = min(top, layers[k].top), max(bottom, layers[k].bottom)
        column_taps(layers[k], tables[k])

    for y in range(top, bottom):
        on_canvas = 0 <= y < height
        for k in range(len(layers)):
            layer = layers[k]
            if not layer.top <= y < layer.bottom:
                continue
            row = pixels[: layer.right - layer.left]
            if layer.uy == 0 and layer.vx == 0:
                start, stop = upright_row(atlas, layer, y - layer.top, tables[k], work, row)
            else:
                start, stop = rotated_row(atlas, layer, y - layer.top, work, row)
            left, right = max(layer.left + start, 0), min(layer.left + stop, width)
            if on_canvas and left < right:
                placed[k] += _lay(row[left - layer.left :], objects[left:right], owners[y, left:right], uint8(k + 1))
                placed[k] += _owned(row[start : left - layer.left]) + _owned(row[right - layer.left : stop])
            else:
                placed[k] += _owned(row[start:stop])
        if on_canvas:
            if len(alpha):
                _unmultiply(objects, colours[y], alpha[y])
            behind = photos[address + y * stride :] if address >= 0 else backdrop
            _flatten(objects, behind, 2 * stride, wide, image[y])


@uncounted
def _owned(pixels: Host) -> Any:
    count = uint32(0)
    for i in range(len(pixels)):
        count = add(count, uint32(alpha_of(pixels[i]) >= uint32(OWNING_ALPHA)))
    return count


@uncounted
def _lay(pixels: Host, objects: Host, owners: Host, owner: Any) -> Any:
    """Returns how many pixels the layer took."""
    count = uint32(0)
    for i in range(len(objects)):
        pixel = pixels[i]
        owns = alpha_of(pixel) >= uint32(OWNING_ALPHA)
        objects[i], owners[i], count = over(pixel, objects[i]), owner if owns else owners[i], add(count, uint32(owns))
    return count


@uncounted
def _flatten(objects: Host, behind: Host, ahead: int, wide: Host, out: Host) -> None:
    """Put a row of objects over the RGB `behind`, and clear it. `ahead` is where a later row of that starts."""
    whole = len(objects) - len(objects) % LINE
    first, last = whole, 0
    for start in range(0, whole, LINE):
        prefetch(behind, ahead + 3 * start)
        widen_line(behind, 3 * start, wide, start)
        if not is_clear(objects, start):
            first, last = min(first, start), start + LINE
    top, under = objects[first:last], wide[first:last]
    for i in range(len(top)):
        under[i], top[i] = over(top[i], under[i]), 0
    for start in range(0, whole, LINE):
        narrow_line(wide, start, out, 3 * start)
    for i in range(whole, len(objects)):
        for c in range(3):
            shift = uint32(8 * c)
            out[3 * i + c] = uint8(over(objects[i], uint32(behind[3 * i + c] << shift)) >> shift)
        objects[i] = 0


@uncounted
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

"""Putting drawn cells over their backgrounds: in the sheet, or as whole images."""

from collections.abc import Callable

import numba
import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled, inlined, uncounted
from segmill.kernels.cpu.pixels import GROUP, load_rgb, over, store_rgb
from segmill.kernels.cpu.vectors import Memory, Vector, prefetch, read, vectorised
from segmill.kernels.records import CELL_HEIGHT, CELL_PIXELS, CELL_WIDTH


@vectorised()
def _flatten_in_place(pixels: Memory, at: Vector, photos: Memory, behind: Vector) -> None:
    """One row of a cell."""
    for x in range(0, CELL_WIDTH, GROUP):
        group = pixels + at + x
        group.store(over(group.load(GROUP), load_rgb(photos + behind + 3 * x, GROUP)))


@inlined
def flatten_cell(pixels: Host, cell: int, photo: Host, number: int) -> None:
    """Put one of the sheet's cells over one of a photo's [N,16,32,3]."""
    for at in range(0, CELL_PIXELS, CELL_WIDTH):
        _flatten_in_place(pixels, cell * CELL_PIXELS + at, photo, 3 * (number * CELL_PIXELS + at))


@inlined
def prefetch_cell(photo: Host, number: int) -> None:
    for at in range(0, 3 * CELL_PIXELS, 64):
        prefetch(photo, 3 * number * CELL_PIXELS + at)


@vectorised(numba.boolean)
def _row_is_opaque(pixels: Memory, at: Vector) -> Vector:
    return (255 - ((pixels + at).load(CELL_WIDTH) >> 24)).any().compare("==", 0)


@compiled
def find_translucent(pixels: Host, places: Host, known: Host, first_band: int, first_column: int) -> Host:
    found = np.empty(places.size, np.int64)
    count = 0
    for band in range(len(places)):
        for column in range(places.shape[1]):
            if places[band, column] == 0 or known[first_band + band, first_column + column]:
                continue
            for row in range(CELL_HEIGHT):
                if not _row_is_opaque(pixels, places[band, column] + row * CELL_WIDTH):
                    found[count] = (first_band + band) * known.shape[1] + first_column + column
                    count += 1
                    break
    return found[:count]


def _flattener(count: int) -> Callable[..., None]:
    """For so many pixels of a cell's row."""
    step = min(count, GROUP)

    def flatten(pixels: Memory, at: Vector, photos: Memory, behind: Vector, image: Memory, to: Vector) -> None:
        for x in range(0, count, step):
            under = load_rgb(photos + behind + 3 * x, step)
            store_rgb(image + to + 3 * x, over((pixels + at + x).load(step), under))

    return flatten


_flatten_row = vectorised()(_flattener(CELL_WIDTH))
_flatten_pixel = vectorised()(_flattener(1))


def _copier(count: int) -> Callable[..., None]:
    def copy(source: Memory, start: Vector, target: Memory, at: Vector) -> None:
        (target + at).store((source + start).load(count))

    return copy


_copy_colours = vectorised()(_copier(3 * CELL_WIDTH))
_copy_owners = vectorised()(_copier(CELL_WIDTH))


@uncounted
def flatten_image(
    pixels: Host, owners: Host, places: Host, photos: Host, address: int, stride: int, image: Host, owner_map: Host
) -> None:
    """As an [H,W,3] image and an [H,W] owner map."""
    height, width = owner_map.shape
    whole = width // CELL_WIDTH
    for y in range(height):
        behind = address + y * stride
        band = places[y // CELL_HEIGHT]
        row = y % CELL_HEIGHT * CELL_WIDTH
        for column in range(whole):
            x = column * CELL_WIDTH
            to = y * width + x
            _copy_owners(owners, band[column] + row, owner_map, to)
            if band[column]:
                _flatten_row(pixels, band[column] + row, photos, behind + 3 * x, image, 3 * to)
            else:
                _copy_colours(photos, behind + 3 * x, image, 3 * to)
        for x in range(whole * CELL_WIDTH, width):
            at = band[whole] + row + x % CELL_WIDTH
            owner_map[y, x] = read(owners, at)
            _flatten_pixel(pixels, at, photos, behind + 3 * x, image, 3 * (y * width + x))


@uncounted
def unmultiply(pixels: Host, places: Host, colours: Host, alpha: Host) -> None:
    """The objects' own colours, as [H,3W], and its [H,W] alpha."""
    height, width = alpha.shape
    for y in range(height):
        colours[y] = 0
        alpha[y] = 0
        for left in range(0, width, CELL_WIDTH):
            place = places[y // CELL_HEIGHT, left // CELL_WIDTH]
            if place:
                at = place + y % CELL_HEIGHT * CELL_WIDTH
                _unmultiply(pixels[at : at + min(CELL_WIDTH, width - left)], colours[y, 3 * left :], alpha[y, left:])


@uncounted
def _unmultiply(objects: Host, colours: Host, alpha: Host) -> None:
    # (255 * channel + alpha // 2) // alpha. Float32 division of numbers this small truncates to the same quotient.
    for i in range(len(objects)):
        pixel = objects[i]
        cover = np.int32(pixel >> np.uint32(24))
        alpha[i] = cover
        half = np.float32(np.int32(cover >> 1))
        divisor = max(np.float32(cover), np.float32(1))
        for c in range(3):
            channel = np.float32(np.int32(pixel >> np.uint32(8 * c) & np.uint32(255)))
            colours[3 * i + c] = np.int32((np.float32(255) * channel + half) / divisor)

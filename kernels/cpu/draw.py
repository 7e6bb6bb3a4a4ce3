"""Drawing layers into the cells that they touch, and into no others. See `kernels/cells.py` for the layout."""

from typing import Any

import numba
import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled, inlined, uncounted
from segmill.kernels.cpu.look import box_reach, shadow_group, shadow_of, softened, toned
from segmill.kernels.cpu.pixels import GROUP, load_group, over, shows, store_group
from segmill.kernels.cpu.rotated import ENTRIES, note_spans, rotated_row
from segmill.kernels.cpu.taps import reach
from segmill.kernels.cpu.upright import MARGIN, note_columns, upright_row
from segmill.kernels.cpu.vectors import Memory, Vector, vectorised
from segmill.kernels.records import CELL_HEIGHT, CELL_PIXELS, CELL_WIDTH, OWNING_ALPHA, RESTART_INTERVAL, SHARP

CELLS_AT_ONCE = GROUP // RESTART_INTERVAL  # that the encoder takes


def _owning(group: Vector) -> Vector:
    return group.compare(">=", OWNING_ALPHA << 24)


@vectorised(numba.int64)
def _count_owned(group: Vector) -> Vector:
    return _owning(group).view(np.uint8).bit_count()


@vectorised()
def _claim(owners: Memory, at: Vector, group: Vector, owner: Vector) -> None:
    before = (owners + at).load(GROUP)
    (owners + at).store(before.like(owner).where(_owning(group), before))


@vectorised()
def _lay_over(pixels: Memory, at: Vector, group: Vector) -> None:
    (pixels + at).store(over(group, (pixels + at).load(GROUP)))


@vectorised()
def _lay_under(pixels: Memory, at: Vector, group: Vector) -> None:
    (pixels + at).store(over((pixels + at).load(GROUP), group))


@vectorised()
def _clear_cell(sheet: Memory, place: Vector) -> None:
    for at in range(0, CELL_PIXELS, CELL_WIDTH):
        (sheet + place + at).store(place.astype(sheet.dtype).constant([0] * CELL_WIDTH))


@inlined
def _touch(pixels: Host, owners: Host, places: Host, used: int, x: int, y: int) -> tuple[int, int]:
    """Where a pixel of the canvas is in the sheets, and the new count of used cells."""
    band, down = divmod(np.uint64(y), np.uint64(CELL_HEIGHT))
    column, across = divmod(np.uint64(x), np.uint64(CELL_WIDTH))
    if places[band, column] == 0:
        places[band, column] = used * CELL_PIXELS
        used += 1
        _clear_cell(pixels, places[band, column])
        _clear_cell(owners, places[band, column])
    return places[band, column] + np.int64(down) * CELL_WIDTH + np.int64(across), used


@compiled
def draw(
    atlas: Host, layers: Host, pixels: Host, owners: Host, places: Host, placed: Host, looks: Host | None = None
) -> int:
    """Fill the sheets, `places` and `placed`, and return how many cells are used, with clear ones to round it up."""
    _clear_cell(pixels, 0)
    _clear_cell(owners, 0)
    used = 1
    for k in range(len(layers)):
        layer = layers[k]
        source = atlas
        address = layer.address
        margin = reach(layer)
        size = layer.width * layer.height
        if address < margin or address + size + margin > len(atlas):
            source = np.zeros(size + 2 * margin, np.uint32)
            for i in range(size):  # assigning a slice takes seconds to compile
                source[margin + i] = atlas[address + i]
            address = margin
        columns = layer.right - layer.left + 4 * GROUP
        scratch = (
            np.empty(ENTRIES * columns, np.int32),
            np.empty((2, layer.bottom - layer.top), np.int32),
            np.empty(layer.width + 3 * MARGIN, np.uint32),
            np.empty(columns, np.uint32),
        )
        level = source[address:]
        if looks is None:
            placed[k], used = _draw_layer(level, layer, None, k + 1, pixels, owners, places, used, scratch)
        elif looks[k].edge == looks[k].blur == SHARP and not looks[k].darkness:
            placed[k], used = _draw_layer(level, layer, looks[k].tone, k + 1, pixels, owners, places, used, scratch)
        else:
            look = looks[k]
            sprite, left, top = _sprite(level, layer, box_reach(look.edge) + box_reach(look.blur), scratch)
            if look.darkness:
                used = _draw_shadow(*shadow_of(sprite, left, top, look), look.darkness, pixels, owners, places, used)
            soft = softened(sprite, look)
            placed[k], used = _draw_sprite(sprite, soft, left, top, look.tone, k + 1, pixels, owners, places, used)
    while used % CELLS_AT_ONCE:
        _clear_cell(pixels, used * CELL_PIXELS)
        used += 1
    return used


@inlined
def _note_layer(level: Host, layer: Any, scratch: tuple[Host, ...]) -> None:
    table, spans, _, _ = scratch
    if layer.uy == 0 and layer.vx == 0:
        note_columns(layer, table)
    else:
        note_spans(level, layer, spans)


@inlined
def _resample_row(level: Host, layer: Any, j: int, scratch: tuple[Host, ...], out: Host) -> tuple[int, int]:
    table, spans, filtered, _ = scratch
    if layer.uy == 0 and layer.vx == 0:
        return upright_row(level, layer, j, table, filtered, out)
    return rotated_row(level, layer, j, spans, table, out)


@uncounted
def _draw_layer(
    level: Host,
    layer: Any,
    tone: Host | None,
    owner: int,
    pixels: Host,
    owners: Host,
    places: Host,
    used: int,
    scratch: tuple[Host, ...],
) -> tuple[int, int]:
    """Returns how many pixels the layer would own if nothing cut it, and the new count of used cells."""
    row = scratch[3]
    _note_layer(level, layer, scratch)
    left = layer.left // GROUP * GROUP
    height = places.shape[0] * CELL_HEIGHT
    width = places.shape[1] * CELL_WIDTH
    owned = 0
    for y in range(layer.top, layer.bottom):
        start, stop = _resample_row(level, layer, y - layer.top, scratch, row)
        on_canvas = 0 <= y < height
        for i in range(start, stop, GROUP):
            group = load_group(row, i)
            owned += _count_owned(group)
            if not (on_canvas and np.uint64(left + i) < np.uint64(width) and shows(group)):
                continue
            at, used = _touch(pixels, owners, places, used, left + i, y)
            if tone is not None:
                group = toned(group, tone)
            if shows(load_group(pixels, at)):
                _lay_over(pixels, at, group)
            else:
                store_group(pixels, at, group)
            _claim(owners, at, group, owner)
    return owned, used


@compiled
def _sprite(level: Host, layer: Any, spread: int, scratch: tuple[Host, ...]) -> tuple[Host, int, int]:
    """The whole layer, with room for filters that reach so far, and its left and top. Its rows are whole groups."""
    left = (layer.left - spread) // GROUP * GROUP
    right = (layer.right + spread) // GROUP * GROUP + GROUP
    margin = 2 * spread + 2
    sprite = np.zeros((layer.bottom - layer.top + 2 * margin, right - left), np.uint32)
    _fill_sprite(level, layer, scratch, sprite[margin:], layer.left // GROUP * GROUP - left)
    return sprite, left, layer.top - margin


@uncounted
def _fill_sprite(level: Host, layer: Any, scratch: tuple[Host, ...], rows: Host, indent: int) -> None:
    row = scratch[3]
    _note_layer(level, layer, scratch)
    for j in range(layer.bottom - layer.top):
        start, stop = _resample_row(level, layer, j, scratch, row)
        for i in range(start, stop, GROUP):
            store_group(rows, j * rows.shape[1] + indent + i, load_group(row, i))


@inlined
def _on_canvas(plane: Host, left: int, top: int, places: Host) -> tuple[range, range]:
    """The canvas's rows, and the first columns of its groups, that a plane with this corner covers."""
    bottom = min(top + plane.shape[0], places.shape[0] * CELL_HEIGHT)
    right = min(left + plane.shape[1], places.shape[1] * CELL_WIDTH)
    return range(max(top, 0), bottom), range(max(left, 0), right, GROUP)


@uncounted
def _draw_shadow(
    plane: Host, left: int, top: int, darkness: int, pixels: Host, owners: Host, places: Host, used: int
) -> int:
    rows, columns = _on_canvas(plane, left, top, places)
    for y in rows:
        for x in columns:
            group = shadow_group(plane, (y - top) * plane.shape[1] + x - left, darkness)
            if shows(group):
                at, used = _touch(pixels, owners, places, used, x, y)
                _lay_under(pixels, at, group)
    return used


@uncounted
def _draw_sprite(
    sharp: Host,
    soft: Host,
    left: int,
    top: int,
    tone: Host,
    owner: int,
    pixels: Host,
    owners: Host,
    places: Host,
    used: int,
) -> tuple[int, int]:
    """As `_draw_layer`, with the mask of one sprite and the colours of another."""
    owned = 0
    for i in range(0, sharp.size, GROUP):
        owned += _count_owned(load_group(sharp, i))
    rows, columns = _on_canvas(sharp, left, top, places)
    for y in rows:
        for x in columns:
            i = (y - top) * sharp.shape[1] + x - left
            shape = load_group(sharp, i)
            colours = load_group(soft, i)
            if shows(colours) or shows(shape):
                at, used = _touch(pixels, owners, places, used, x, y)
                _lay_over(pixels, at, toned(colours, tone))
                _claim(owners, at, shape, owner)
    return owned, used

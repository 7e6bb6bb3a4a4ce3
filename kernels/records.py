"""The flat records that kernels take in place of Python objects. Every field is an int64.

An atlas is a flat int32 array of pixels, each premultiplied R, G, B, A bytes from low to high. An image lies in it
row by row, from its `address`.
"""

from typing import Any

import numpy as np

ONE = 1 << 16  # 1.0 in the fixed-point source coordinates
OWNING_ALPHA = 128  # an object owns a pixel where its resampled alpha is at least this
BACKDROP = 127  # the grey behind a scene that has no background

MAX_OBJECTS = 255  # an owner is one byte, and 0 is the background
MAX_SIDE = 4096  # of a canvas, since a run's position takes 24 bits; of a level, so that coordinates fit an int32

# A cell is two MCUs of a 4:2:0 JPEG. With a restart marker after each, it is coded apart from all the others.
MCU = 16  # pixels a side
RESTART_INTERVAL = 2
CELL_WIDTH = RESTART_INTERVAL * MCU
CELL_HEIGHT = MCU
CELL_PIXELS = CELL_WIDTH * CELL_HEIGHT


def in_cells(width: int, height: int) -> tuple[int, int]:
    """The columns and rows of cells that cover so many pixels."""
    return -(-width // CELL_WIDTH), -(-height // CELL_HEIGHT)


def box_reach(share: Any) -> Any:
    """How many pixels on each side a LOOK's box filter reads, for a number or an array of them."""
    return (255 // share + 1) // 2


def _record(fields: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in fields.split()])


# A background lies in the atlas as plain RGB bytes, since reading it is much of a paste's time. `address` is the byte
# under the canvas's top left corner, or -1 for the grey backdrop; `stride` is the bytes in a row.
SCENE = _record("count address stride")

# One object, resampled from a `width` x `height` level into the box [left, right) x [top, bottom), which may leave the
# canvas. The box's pixel (i, j) is the mean of a square of the level whose top left corner is at
#     (u + i * ux + j * uy, v + i * vx + j * vy) / ONE
# and whose side is 256 / `sharpness` pixels, from 1 (bilinear) to 2 (halving). The level is transparent all around.
LAYER = _record("address width height left top right bottom u ux uy v vx vy sharpness")

# What is done to one layer's pixels, as `kernels/paste.py` sets out. `tone` is a 3 x 3 matrix, with 256 for 1. `edge`,
# `blur`, `shadow_across` and `shadow_down` are box filters, each given as the even share, out of 256, that a pixel has
# in it. The rest of the shadow is in canvas pixels, and there is none if `darkness`, from 0 to 255, is 0.
_SHADOW = _record("darkness shadow_top shadow_rise shadow_x shadow_y shadow_across shadow_down")
LOOK = np.dtype([("tone", np.int64, 9), *_record("edge blur").descr, *_SHADOW.descr])
SHARP = 256  # the box filter that changes nothing
PLAIN_LOOK = np.array([(256 * np.eye(3).ravel(), SHARP, SHARP, 0, 0, 1, 0, 0, SHARP, SHARP)], LOOK)
EDGE_GAIN = 8  # a pixel is wholly of the edge once an eighth of the box around it is clear
SHADOW_GAIN = 2  # beside a straight edge, half of the box is covered, and the shadow is at its darkest

# On a GPU, where a layer with a look lies in a flat plane of pixels, from `start` on, and where on the canvas.
SPRITE = _record("start left top width height")

# One decoded level on its way into the atlas, from pixel `source` on in a batch's flat colour and alpha.
ENTRY = _record("address pixels source")

# One JPEG among a batch's bytes, from its `scan` to its `end`. `coding` numbers its tables. It has so many `blocks` in
# all and in each restart interval, and the `first_` fields count what the files before it have.
JPEG_FILE = _record(
    "scan end width height sampling coding blocks interval_blocks first_block first_interval first_pixel"
)

"""From the frame in which a photo was labelled to the upright one, which viewers and most trainers' loaders give."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from segmill.engine.io.images import SIDEWAYS, annotated_upright, read_header, read_orientation
from segmill.engine.sources.labelled import Box, LabelledPhoto
from segmill.kernels.arrays import Host


class Frame(NamedTuple):
    """A photo's upright size, and what brings its labels there."""

    width: int
    height: int
    rotated: bool  # whether its file has an EXIF rotation
    turn: int = 0  # that orientation, from 5 to 8, if the labels are for the pixels as stored

    def points(self, flat: list[float]) -> list[float]:
        """x, y, x, y and so on."""
        if not self.turn:
            return flat
        y, x = np.reshape(flat, (-1, 2)).T
        x = self.width - x if self.turn in (6, 7) else x
        y = self.height - y if self.turn in (7, 8) else y
        return list(np.stack([x, y], axis=1).ravel().tolist())

    def mask(self, pixels: Host) -> Host:
        if not self.turn:
            return pixels
        across = -1 if self.turn in (6, 7) else 1
        down = -1 if self.turn in (7, 8) else 1
        return pixels.T[::down, ::across]

    def box(self, box: Box) -> Box:
        x, y, w, h = box
        if not self.turn:
            return box
        x1, y1, x2, y2 = self.points([x, y, x + w, y + h])
        return min(x1, x2), min(y1, y2), h, w


def frame_of(path: Path, entry: LabelledPhoto) -> Frame:
    width, height, rotated = read_header(path)
    labelled = entry.photo.width, entry.photo.height
    if not rotated and labelled == (width, height):
        return Frame(width, height, rotated)
    orientation = read_orientation(path) if rotated else 1
    stored = (height, width) if orientation in SIDEWAYS else (width, height)
    upright = annotated_upright(stored, orientation, labelled, entry.shown_upright or not entry.objects)
    return Frame(width, height, rotated, 0 if upright else orientation)

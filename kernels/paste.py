"""Paste a batch of scenes: resample, composite and subtract occlusion in one pass."""

from typing import NamedTuple

import numpy as np

from segmill.kernels.arrays import Array, Host


class Pasted(NamedTuple):
    images: Array  # [B,H,W,3] uint8
    owners: Array  # [B,H,W] uint8: 1 + the index of the topmost layer that owns the pixel, or 0
    placed: Array  # [B,K] int32: each layer's mask area before other layers or the canvas edge cut it
    colours: Array  # [B,H,W,3] uint8: the objects' own colour, with no background mixed in; empty unless asked for
    alpha: Array  # [B,H,W] uint8: how far the objects together cover each pixel; empty unless asked for


def paste(atlas: Array, scenes: Host, layers: Host, height: int, width: int, *, foreground: bool = False) -> Pasted:
    """Draw `scenes` ([B] SCENE) from their `layers` ([B,K] LAYER, back to front), on the atlas's device.

    The arithmetic is integer, and both back ends give the same bytes. With 8-bit weights that sum to 256:

        column = (sum of 3 rows * weight + 128) >> 8
        sample = (sum of 3 columns * weight + 128) >> 8
        over   = sample + round(under * (255 - sample's alpha) / 255)

    The layers go over each other first, and the result goes over the background.
    """
    if isinstance(atlas, np.ndarray):
        from segmill.kernels.cpu import paste as cpu

        return Pasted(*cpu.paste(atlas, scenes, layers, height, width, foreground))
    from segmill.kernels.cuda import paste as cuda

    return Pasted(*cuda.paste(atlas, scenes, layers, height, width, foreground))

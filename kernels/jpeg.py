"""Baseline JPEG encoding: 4:2:0, the standard Huffman tables, and a restart marker after every cell of two MCUs."""

import cv2
import numpy as np

from segmill.kernels.arrays import Array, Host
from segmill.kernels.records import RESTART_INTERVAL


def encode(images: Array, quality: int) -> list[bytes]:
    """The files of [B,H,W,3] uint8 RGB images, at a quality from 1 to 100. Both back ends write the same bytes.

    A tensor's files are views of one host buffer, which lasts until the last of them is dropped.
    """
    if not 1 <= quality <= 100:
        raise ValueError(f"quality must be from 1 to 100, not {quality}")
    if images.ndim != 4 or images.shape[3] != 3 or 0 in images.shape[1:] or not str(images.dtype).endswith("uint8"):
        raise ValueError(f"images must be [B,H,W,3] uint8, not {list(images.shape)} {images.dtype}")
    if not len(images):
        return []
    if isinstance(images, np.ndarray):
        return [encode_bgr(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), quality) for image in images]
    from segmill.kernels.cuda.jpeg import encode as cuda

    return cuda.encode(images.contiguous(), quality)


def encode_bgr(bgr: Host, quality: int) -> bytes:
    """With libjpeg-turbo. That goes through OpenCV, since simplejpeg can't set a restart interval."""
    options = {
        cv2.IMWRITE_JPEG_QUALITY: quality,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR: cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
        cv2.IMWRITE_JPEG_RST_INTERVAL: RESTART_INTERVAL,
    }
    encoded, jpeg = cv2.imencode(".jpg", bgr, [number for option in options.items() for number in option])
    if not encoded:
        raise ValueError(f"libjpeg-turbo can't encode an image of {bgr.shape[1]}x{bgr.shape[0]}")
    return jpeg.tobytes()

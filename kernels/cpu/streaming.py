"""Filling arrays that are larger than the processor's cache, such as a scene's dense masks.

An ordinary store first reads its line from memory, and evicts what the next scene needs. A streaming one does neither.
"""

import numpy as np

from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled, uncounted
from segmill.kernels.cpu.vectors import Memory, Vector, copy, vectorised

LINE = 64  # bytes
BLOCK = 4096  # values that are made at a time, in the cache


@vectorised()
def _stream_line(source: Memory, target: Memory, at: Vector) -> None:
    (target + at).stream((source + at).load(LINE))


@vectorised()
def _finish(target: Memory) -> None:
    target.fence()


@uncounted
def _stream(source: Host, target: Host) -> None:
    """Copy bytes to fill the target."""
    first = min(-int(np.int64(target.ctypes.data)) % LINE, len(target))
    last = len(target) - (len(target) - first) % LINE
    copy(source, 0, target, 0, first)
    for at in range(first, last, LINE):
        _stream_line(source, target, at)
    copy(source, last, target, last, len(target) - last)


@uncounted
def _repeat(block: Host, target: Host) -> None:
    for start in range(0, len(target), len(block)):
        _stream(block, target[start : start + len(block)])
    _finish(target)


def zeros(shape: tuple[int, ...]) -> Host:
    """Of uint8."""
    array = np.empty(shape, np.uint8)
    _repeat(np.zeros(4 * BLOCK, np.uint8), array.reshape(-1))
    return array


@compiled
def _to_unit(values: Host, target: Host) -> None:
    block = np.empty(BLOCK, np.float32)
    for start in range(0, len(values), BLOCK):
        own = values[start : start + BLOCK]
        for i in range(len(own)):
            block[i] = np.float32(own[i]) / np.float32(255)
        _stream(block.view(np.uint8), target[4 * start : 4 * (start + BLOCK)])
    _finish(target)


def unit_floats(values: Host) -> Host:
    """uint8 as float32 from 0 to 1."""
    floats = np.empty(values.shape, np.float32)
    _to_unit(values.ravel(), floats.reshape(-1).view(np.uint8))
    return floats

"""Join decoded colour and alpha into atlas pixels."""

import numpy as np

from segmill.kernels.arrays import Array, Host


def premultiply(atlas: Array, entries: Host, colour: Array, alpha: Array) -> None:
    """Write `entries` ([N] ENTRY) into the atlas from flat RGB and alpha bytes, as round(colour * alpha / 255)."""
    if isinstance(atlas, np.ndarray):
        from segmill.kernels.cpu import premultiply as cpu

        cpu.premultiply(atlas.view(np.uint32), entries, np.asarray(colour), np.asarray(alpha))
    else:
        from segmill.kernels.cuda import premultiply as cuda

        cuda.premultiply(atlas, entries, colour, alpha)

"""A large read-only array that worker processes map instead of copying."""

import os
import tempfile
from functools import cached_property
from multiprocessing.reduction import DupFd
from typing import IO, Any

import numpy as np

from segmill.kernels.arrays import Host

SMALL = 1 << 20


class Shared:
    """When a worker is started with this, it inherits a file that has no name, so nothing is ever left behind."""

    def __init__(self, array: Host) -> None:
        self.array = array
        array.flags.writeable = False

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.write(self.array.view(np.uint8).data)
        file.flush()
        self.array = np.asarray(np.memmap(file, self.array.dtype, "r"))
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        if self.array.nbytes < SMALL:
            return Shared, (self.array,)
        return _attach, (DupFd(self._file.fileno()), self.array.dtype)


def _attach(descriptor: Any, dtype: np.dtype[Any]) -> Shared:
    with os.fdopen(descriptor.detach(), "rb") as file:
        return Shared(np.asarray(np.memmap(file, dtype, "r")))

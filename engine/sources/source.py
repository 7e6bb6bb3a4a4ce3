"""What an import reads from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from segmill.engine.bank.prepare import Cutout
from segmill.engine.categories import Category
from segmill.kernels.arrays import Host


class Skipped(NamedTuple):
    name: str
    reason: str

    def identity(self) -> str:
        return repr(self)

    def read(self) -> Iterator["Skipped"]:
        """As an item: something that is known to be unusable before any file is opened."""
        yield self


class Matting(Protocol):
    """Finds the object in a photo that has no transparency."""

    name: str
    fingerprint: str

    def matte(self, rgb: Host) -> Host: ...


class Item(Protocol):
    """A file's worth of work, small enough to send to another process."""

    @property
    def name(self) -> str: ...

    def identity(self) -> str:
        """Text that changes when the item does, to tell whether an import may be resumed."""

    def read(self) -> Iterator[Cutout | Skipped]: ...


@dataclass(frozen=True)
class Source:
    categories: list[Category]
    given_ids: bool
    items: Callable[[], Iterator[Item]]  # always in the same order
    total: int
    notes: tuple[str, ...] = ()  # lines for the user, on what is passed over and is no item
    models: tuple[str, ...] = ()  # the names of those that the items hold, which can't be sent to other processes
    held_out: bytes = b""  # for the bank's header

"""Writing a bank on a store: it is built in the cache folder, and its commits are uploaded."""

import logging
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

import xxhash

from segmill.engine.bank.format import HEADER, SCORES, DamagedError, OtherSourceError, read_header
from segmill.engine.bank.mirror import download
from segmill.engine.errors import SegmillError
from segmill.engine.io.folders import cache_folder, locked, require_empty, write_whole
from segmill.engine.io.stores import StorePath, on_store, sizes

UPLOADING = ".uploading"
# A store can't append, so a file that has grown is sent whole. The pause after an upload grows with it.
REST = 20  # times as long as the upload took

log = logging.getLogger(__name__)


class _ContestedError(SegmillError):
    """Another job has written to the store."""


class WorkingCopy:
    """The local `folder` in which a bank is written. This kind is the bank itself."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self) -> None:
        """Call it after a commit, so that the commit may outlast this machine."""


class _StoreCopy(WorkingCopy):
    def __init__(self, place: Path, home: Path) -> None:
        """A copy that an earlier run left in `home` is kept if the store has not changed since."""
        super().__init__(home / "bank")
        self._place = place
        self._base = home / "base"  # the store's header, as it was when the copy was made or last sent
        self._due = 0.0
        held = _header(place)
        self._ours = {held}  # the headers that the store may have, unless another job has been there
        self._require_ours()
        is_whole = not held or (self.folder / HEADER).is_file()
        if is_whole and self._base.is_file() and self._base.read_bytes() == held:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in _files(place) if held else ():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            download(place / name, self.folder / name)
        write_whole(self._base, held)

    def save(self) -> None:
        began = time.monotonic()
        if began < self._due or not any(read_header(self.folder).counts):
            return
        try:
            self.send()
        except _ContestedError:
            raise
        except SegmillError as error:
            log.warning("The last commit is only on this machine, until an upload succeeds. %s", error)
        ended = time.monotonic()
        self._due = ended + REST * (ended - began)

    def send(self) -> None:
        place = self._place
        held = self._require_ours()
        header = _header(self.folder)
        self._ours = {held, header}
        write_whole(place / UPLOADING, b"")
        # Without a header, what is there is from an upload that broke off, and may be of other content.
        there = sizes(place) if held else {}
        names = _files(self.folder)
        for name in names:
            # Parts are only appended to, so their sizes show whether they have changed.
            if not name.startswith("part-") or there.get(name) != (self.folder / name).stat().st_size:
                cast(StorePath, place / name).upload(self.folder / name)
        write_whole(self._base, header)
        for stale in (name for name in there if re.fullmatch(r"order-\d+\.bin", name) and name not in names):
            (place / stale).unlink()
        (place / UPLOADING).unlink()

    def _require_ours(self) -> bytes:
        held = _header(self._place)
        if held not in self._ours:
            raise _ContestedError(
                f"Another job changed {self._place} meanwhile, so nothing more was uploaded. Use another place."
            )
        if not held and not (self._place / UPLOADING).is_file():
            require_empty(self._place)
        return held


@contextmanager
def editable(place: Path) -> Iterator[WorkingCopy]:
    """A bank on a store is copied here, and back at the end. It is sent after a failure too, if it has work in it.

    The copy then stays, so that the same job on the same machine goes on from it.
    """
    if not on_store(place):
        yield WorkingCopy(place)
        return
    home = cache_folder("unsent") / xxhash.xxh3_128_hexdigest(str(place).encode())
    with locked(home):
        copy = _StoreCopy(place, home)
        found = sizes(copy.folder)
        try:
            yield copy
        except DamagedError as error:
            shutil.rmtree(home)  # or the copy's damage would outlast the store's repair
            raise DamagedError(str(error).replace(str(copy.folder), str(place))) from None
        except BaseException as error:
            with suppress(SegmillError, OSError):
                if sizes(copy.folder) != found and read_header(copy.folder).progress:
                    copy.send()
            if type(error) in (SegmillError, OtherSourceError) and str(copy.folder) in str(error):
                raise type(error)(str(error).replace(str(copy.folder), str(place))) from None
            raise
        copy.send()
        shutil.rmtree(home)


def _header(folder: Path) -> bytes:
    return (folder / HEADER).read_bytes() if (folder / HEADER).is_file() else b""


def _files(folder: Path) -> list[str]:
    """With the header last, since it commits the rest."""
    names = [name for name in sizes(folder) if name not in (HEADER, SCORES) and not name.startswith(".")]
    return [
        *filter(lambda name: (folder / name).is_file(), names),
        *(f"{SCORES}/{n}" for n in sizes(folder / SCORES)),
        HEADER,
    ]

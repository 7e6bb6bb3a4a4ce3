"""Banks and datasets on any fsspec store, behind the part of `Path`'s interface that segmill uses.

universal-pathlib would replace little of this: a remote `UPath` is no `Path` either, so the casts would stay, and it
has no retries and no atomic upload, and its `exists` takes a store that fails for a file that is missing.
"""

import io
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, Literal, TypeVar, cast

from segmill.engine.errors import SegmillError

R = TypeVar("R")

PAUSES = (0.5, 2.0, 8.0)  # seconds before each new try at a store that fails
READ_BYTES = 8 << 20
_ATOMIC = {"s3", "s3a", "gs", "gcs", "az", "abfs"}  # where an upload shows only once it is whole


def locate(place: str | Path) -> Path:
    """A path for a local name, and a `StorePath` for a URL. That is no `Path`, but stands in for one."""
    if not isinstance(place, str) or not re.match(r"[a-z][a-z0-9+.-]+(://|::)", place):
        return cast(Path, place) if on_store(place) else Path(place)
    if re.search(r"://[^/]*:[^/]*@", place):
        raise SegmillError("A store's URL can't hold a password. Give it in fsspec's configuration or the environment.")
    return (
        Path(re.sub("^file://(localhost(?=/))?", "", place))
        if place.startswith("file://")
        else cast(Path, StorePath(place.rstrip("/")))
    )


def on_store(path: object) -> bool:
    return isinstance(path, StorePath)


def sizes(folder: Path) -> dict[str, int]:
    """The names in a folder, with their sizes, from one listing. Empty if there is no such folder."""
    if isinstance(folder, StorePath):
        return folder.sizes()
    found = {}
    for path in folder.iterdir() if folder.is_dir() else ():
        try:
            found[path.name] = path.lstat().st_size if not path.exists() else path.stat().st_size
        except FileNotFoundError:  # another rank has just renamed it
            continue
    return found


def require_writable(folder: Path) -> None:
    """Write a small file to a store and remove it, so that a wrong bucket or key is found before the work."""
    if not isinstance(folder, StorePath):
        return
    trial = folder / f".{uuid.uuid4().hex}.trial"
    try:
        trial.upload(b"")
        trial.unlink()
    except (SegmillError, FileNotFoundError) as error:
        raise SegmillError(
            f"Can't write to {folder} ({error.__context__ or error}). Check that the bucket exists, and that your key "
            "may write and delete there."
        ) from None


def publish(local: Path, target: Path) -> None:
    """Move a local file to `target`, which is never seen half written, even after a power cut."""
    if isinstance(target, StorePath):
        target.upload(local)
        local.unlink()
        return
    with local.open("rb") as file:
        os.fsync(file.fileno())
    local.replace(target)


@dataclass(frozen=True)
class StorePath:
    """Every call is tried again after a failure, and then fails with a message that names the place."""

    url: str

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "StorePath":
        return StorePath(f"{self.url}/{name}")

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "StorePath":
        return StorePath(self.url.rpartition("/")[0])

    def resolve(self) -> "StorePath":
        return self

    absolute = resolve

    def _call(self, action: Callable[[Any, str], R]) -> R:
        import fsspec

        try:
            # fsspec keeps one client a process. Listings aren't kept, since other ranks change them.
            store, key = fsspec.url_to_fs(self.url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise SegmillError(f"Can't open {self}: {error}") from None
        for pause in (*PAUSES, None):
            try:
                return action(store, key)
            except FileNotFoundError as error:
                raise FileNotFoundError(f"{self} is not there: {error}") from None
            except Exception as error:
                if pause is None or isinstance(error, PermissionError):
                    raise SegmillError(f"The store failed at {self}: {error}. Run the same command to go on.") from None
                time.sleep(pause)
        raise AssertionError

    def _info(self) -> dict[str, Any]:
        try:
            return dict(self._call(lambda store, key: store.info(key)))
        except FileNotFoundError:
            return {}

    def exists(self) -> bool:
        return bool(self._info())

    def is_file(self) -> bool:
        return self._info().get("type") == "file"

    def is_dir(self) -> bool:
        return self._info().get("type") == "directory"

    def is_symlink(self) -> bool:
        return False

    def stat(self) -> Any:
        return SimpleNamespace(st_size=self._call(lambda store, key: store.size(key)))

    def sizes(self) -> dict[str, int]:
        try:
            entries, own = self._call(lambda store, key: (store.ls(key, detail=True), key))
        except FileNotFoundError:
            return {}
        named = {entry["name"].rstrip("/"): entry.get("size") or 0 for entry in entries}
        return {name.rpartition("/")[2]: size for name, size in named.items() if name != own}

    def glob(self, pattern: str) -> Iterator["StorePath"]:
        return (self / name for name in self.sizes() if fnmatchcase(name, pattern))

    def read_bytes(self, start: int | None = None, stop: int | None = None) -> bytes:
        return bytes(self._call(lambda store, key: store.cat_file(key, start=start, end=stop)))

    def open(self, mode: Literal["r", "rb"] = "r", **text: Any) -> IO[Any]:
        file = io.BufferedReader(_Ranges(self), READ_BYTES)
        return file if mode == "rb" else io.TextIOWrapper(file, **text)

    def download(self, local: Path) -> None:
        self._call(lambda store, key: store.get_file(key, str(local)))

    def upload(self, source: Path | bytes) -> None:
        def put(store: Any, key: str) -> None:
            first = key
            if self.url.partition(":")[0] not in _ATOMIC:
                store.makedirs(key.rpartition("/")[0], exist_ok=True)
                first = f"{key.rpartition('/')[0]}/.{uuid.uuid4().hex}.partial"
            if isinstance(source, bytes):
                store.pipe_file(first, source)
            else:
                store.put_file(str(source), first)
            if first != key:
                store.mv(first, key)

        self._call(put)

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok or self.is_file():
            self._call(lambda store, key: store.rm_file(key))


class _Ranges(io.RawIOBase):
    def __init__(self, path: StorePath) -> None:
        self._path = path
        self._size = path.stat().st_size
        self._at = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        stop = min(self._at + len(buffer), self._size)
        data = self._path.read_bytes(self._at, stop) if stop > self._at else b""
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

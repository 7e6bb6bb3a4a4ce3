"""Knowing files by their content. A file is hashed once, and again only when the file system says that it changed."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from stat import S_ISREG

import msgspec
import xxhash

from segmill.engine.io.folders import cache_folder, write_whole

READERS = 8
# A file that changed this recently could change again with no tick of a coarse clock, so it isn't remembered.
SETTLED_NS = 2 * 10**9

Stamp = tuple[int, int, int, int]  # inode, size, and the times of the last changes to its content and to the inode
Memory = dict[bytes, tuple[Stamp, bytes]]  # by name


def digests(folder: Path, names: Sequence[str]) -> list[bytes]:
    """A hash of each of these files below the folder. One that can't be read has the empty hash."""
    return remembered("digests", _hash, folder, names)


def remembered(kind: str, digest: Callable[[bytes], bytes], folder: Path, names: Sequence[str]) -> list[bytes]:
    """What `digest` makes of each file's path. The cache keeps it under `kind`, unless it is empty."""
    root = os.fsencode(folder.resolve()) + b"/"
    key = xxhash.xxh3_128_hexdigest(root)
    memory = _recall(kind, key)
    encoded = [os.fsencode(name) for name in names]
    stamps = {name: _stamp(root + name) for name in encoded}
    found = {name: memory[name][1] for name, stamp in stamps.items() if name in memory and memory[name][0] == stamp}
    fresh = {name: stamp for name, stamp in stamps.items() if stamp and name not in found}
    settled = time.time_ns() - SETTLED_NS
    with ThreadPoolExecutor(READERS) as readers:
        found |= zip(fresh, readers.map(digest, [root + name for name in fresh]), strict=True)
    if news := {name: (stamp, found[name]) for name, stamp in fresh.items() if found[name] and stamp[3] < settled}:
        with contextlib.suppress(OSError):
            write_whole(cache_folder(kind) / key, msgspec.msgpack.encode(memory | news), durable=False)
    return [found.get(name, b"") for name in encoded]


def _recall(kind: str, key: str) -> Memory:
    try:
        return msgspec.msgpack.decode((cache_folder(kind) / key).read_bytes(), type=Memory)
    except (OSError, msgspec.DecodeError):
        return {}


def _stamp(path: bytes) -> Stamp | None:
    """No program can set the inode's time back, as `cp -p` and `rsync` do the content's."""
    try:
        stat = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if not S_ISREG(stat.st_mode):  # reading a pipe would never end
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _hash(path: bytes) -> bytes:
    digest = xxhash.xxh3_128()
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError:
        return b""
    return digest.digest()

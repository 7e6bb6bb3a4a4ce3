"""The files of a folder or a ZIP, with a look into them that is enough to tell a format."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from segmill.engine.io.files import walk
from segmill.engine.sources.finding.zips import opened_zip

SAMPLE = 32  # files of one kind that are looked into
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Tree:
    root: Path
    names: list[str]  # below the root, in a fixed order
    open: Callable[[str], IO[bytes]]

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def called(self, *names: str) -> list[str]:
        """In any folder and any case."""
        return [name for name in self.ending(*names) if name.rpartition("/")[2].lower() in names]

    def folder_of(self, path: Path) -> str:
        """What the names of the files beside it begin with."""
        return f"{path.parent.relative_to(self.root).as_posix()}/".removeprefix("./")

    def head(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read(4096).removeprefix(b"\xef\xbb\xbf").strip()

    def lines(self, name: str) -> list[str]:
        """For a file that may be none of the dataset's business, and so is not refused for its encoding."""
        with self.open(name) as file:
            return file.read().decode("utf-8-sig", "replace").strip().splitlines()

    def holds(self, name: str, *words: bytes) -> bool:
        """Whether all of them are somewhere in the file. Without its zeros, UTF-16 is seen too, to be named later."""
        lacking = set(words)
        text = b""
        with self.open(name) as file:
            while lacking and (block := file.read(_BLOCK)):
                text = text[-64:] + block.replace(b"\0", b"")
                lacking = {word for word in lacking if word not in text}
        return not lacking


def sample(names: Iterable[str]) -> list[str]:
    """A few, those nearest the root first."""
    return sorted(names, key=lambda name: name.count("/"))[:SAMPLE]


def folder_tree(root: Path, names: list[str] | None = None) -> Tree:
    def opened(name: str) -> IO[bytes]:
        path = root / name
        return path.open("rb") if path.is_file() else io.BytesIO()  # reading a pipe would never end

    return Tree(root, list(walk(root, ("",))) if names is None else names, opened)


@contextmanager
def zip_tree(path: Path) -> Iterator[Tree]:
    with opened_zip(path) as (archive, members):
        yield Tree(path, list(members), lambda name: archive.open(members[name]))

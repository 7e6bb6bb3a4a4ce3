"""Reading users' text and JSON files, and walking their folders."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from segmill.engine.errors import SegmillError
from segmill.engine.io.folders import is_litter

MAX_TEXT_BYTES = 4 << 30


def require_text_file(path: Path) -> None:
    if not path.is_file():
        raise SegmillError(f"There is no file {path}.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SegmillError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 30} GB for one file. Split it.")


def read_text(path: Path) -> str:
    require_text_file(path)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SegmillError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path, shape: Any, kind: str) -> Any:
    """The file as the type `shape`. Numbers may be quoted, or whole floats. `kind` is for the error message."""
    return parse_json(read_text(path), path, shape, kind)


def parse_json(text: str, path: Path, shape: Any, kind: str) -> Any:
    """As `read_json`, for text that came from `path`."""
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        at = re.search(r"\(byte (\d+)\)", str(error))
        found = f", at {text.encode()[int(at[1]) :][:20].decode(errors='ignore')!r}" if at else ""
        cause = re.sub(r"required field `(\w+)`", r'required field "\1"', str(error))  # or it would pass for a flag
        raise SegmillError(f"{path} is not {kind}: {cause if text.strip() else 'it is empty'}{found}") from None


def printable(name: str) -> str:
    """A file name as valid text, spelt the same whichever system saved it."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def plain(path: Path) -> Path:
    """Absolute, with no `..`, and with its links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def walk(folder: Path, suffixes: tuple[str, ...], _above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Relative paths of the files with those suffixes, in a fixed order. Follows links, but not in circles."""
    real = folder.resolve()
    if real in _above:
        return
    with os.scandir(folder) as entries:
        listing = sorted((entry for entry in entries if not is_litter(entry.name)), key=lambda e: printable(e.name))
    for entry in listing:
        if entry.is_dir():
            yield from (f"{entry.name}/{rest}" for rest in walk(Path(entry.path), suffixes, (*_above, real)))
        elif entry.name.lower().endswith(suffixes):
            yield entry.name

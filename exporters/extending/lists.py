"""A dataset's text files that list photos, with the new images in them, and no path back to the original."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.images import SUFFIXES
from segmill.exporters.exporting.format import Documents
from segmill.exporters.extending.target import Target, stem

_PHOTO_SUFFIX = "|".join(map(re.escape, SUFFIXES))
_NUMBERS = re.compile(r"\s-?\d[-\d.,;]*(\s|$)")


def read_exactly(path: Path) -> str:
    """With its line ends, and any byte order mark."""
    return os.fsdecode(path.read_bytes())


def extended_lists(target: Target, suffix: str, keys_for: Callable[[str], Sequence[str]]) -> Documents:
    """Those that change. `keys_for` gives the new images that belong in a list of training photos."""
    changed: Documents = {}
    for name, extended in target.lists.items():
        original = read_exactly(target.root / name)
        text = _moved(original, target)
        if extended and not _has_labels(line := _line_of(target, name, text), target):
            text = with_lines(text, [_renamed(line, target, key, suffix) for key in keys_for(name)])
        if text != original:
            changed[name] = [os.fsencode(text)]
    return changed


def labelled_lists(target: Target) -> list[str]:
    """Those that would be extended, if their lines didn't carry labels."""
    own = (name for name, extended in target.lists.items() if extended)
    return [name for name in own if _has_labels(_line_of(target, name, read_exactly(target.root / name)), target)]


def with_lines(text: str, lines: Sequence[str]) -> str:
    end = "\r\n" if "\r\n" in text else "\n"
    opening = end if lines and text and not text.endswith("\n") else ""
    return text + opening + "".join(line + end for line in lines)


def _moved(text: str, target: Target) -> str:
    """Absolute paths into the dataset become the copy's."""
    roots = "|".join(re.escape(f"{root}/") for root in (target.root, target.root.resolve()))
    return re.sub(rf'(?<![^\s"\ufeff])(?:{roots})', lambda _: f"{target.dest}/", text)


def _mention(target: Target) -> re.Pattern[str]:
    """The example's name in a line, as a photo's, a label file's or a mask's."""
    own = re.escape(printable(stem(target.photo)))
    ending = r'(?:[\s"]|$)'
    return re.compile(rf'(?<![^\s"/\\]){own}(?i:({_PHOTO_SUFFIX})?(?=(?:[_-]mask\.png|\.xml|\.json)?{ending}))')


def _line_of(target: Target, name: str, text: str) -> str:
    """The line that lists the example. Photos in other folders may have its name."""
    mention = _mention(target)
    folders = set(printable(target.photo).split("/")[:-1])
    lines = [line for line in printable(text).removeprefix("\ufeff").splitlines() if mention.search(line)]
    if not lines:
        raise SegmillError(f"There is no telling how {target.root / name} lists {target.photo}, to list more like it.")
    return max(lines, key=lambda line: len(folders.intersection(re.split(r"[/\\]", line))))


def _has_labels(line: str, target: Target) -> bool:
    """Numbers after a photo's name are its own boxes or classes, and would be false of another."""
    return bool(_NUMBERS.search(_mention(target).split(line)[-1]))


def _renamed(line: str, target: Target, key: str, suffix: str) -> str:
    """The first mention is the photo's. Any others keep their suffixes."""
    mention = _mention(target)
    line = mention.sub(lambda found: key + (suffix if found[1] else ""), line, count=1)
    return mention.sub(lambda found: key + (found[1] or ""), line)

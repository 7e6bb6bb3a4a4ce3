"""Tables and JSON files that say which photos are in which split."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress

import msgspec

from segmill.engine.io.images import SUFFIXES
from segmill.engine.sources.finding.splits import Split, split_of_folder, split_of_list
from segmill.engine.sources.finding.tree import Tree

Members = dict[Split, list[str | int]]  # paths, names or image ids, as written

_SPLIT_HEADING = re.compile(r"(data[ _-]?)?(split|set|subset|partition|phase|stage|usage|fold)([ _-]?name)?")
_PHOTO_HEADING = re.compile(r"(image|img|photo|file)?[ _-]?(id|name|path)|image|img|photo|file")
_decode = msgspec.json.Decoder(list[str | int] | dict[str, msgspec.Raw]).decode
_decode_names = msgspec.json.Decoder(list[str | int]).decode


def split_tables(tree: Tree, labels: Container[str]) -> Iterator[tuple[str, Members]]:
    """Each such file that is no photo's `labels`, with what it lists."""
    for name in tree.ending(".csv", ".tsv"):
        yield name, _table(tree, name)
    for name in tree.ending(".json"):
        if name not in labels:
            yield name, _json(tree, name)


def _table(tree: Tree, name: str) -> Members:
    """A row's split is in a column for that, or else in the file's name."""
    named = split_of_list(name)
    heading = _cells(tree.head(name).decode(errors="replace").partition("\n")[0].casefold())
    split_at = _column(heading, _SPLIT_HEADING)
    photo_at = _column(heading, _PHOTO_HEADING)
    if not named and split_at is None:
        return {}
    members: Members = defaultdict(list)
    for line in tree.lines(name)[photo_at is not None :]:
        row = _cells(line)
        photo = next((cell for cell in row if cell.lower().endswith(SUFFIXES)), _cell(row, photo_at))
        split = split_of_folder(_cell(row, split_at)) or named
        if photo and split:
            members[split].append(photo)
    return members


def _cells(line: str) -> list[str]:
    return [cell.strip('" \r') for cell in re.split(r"[,;\t]", line)]


def _column(heading: list[str], wanted: re.Pattern[str]) -> int | None:
    return next((at for at, cell in enumerate(heading) if wanted.fullmatch(cell)), None)


def _cell(row: list[str], at: int | None) -> str:
    return row[at] if at is not None and at < len(row) else ""


def _json(tree: Tree, name: str) -> Members:
    """A list in a file that is named after its split, or lists under the splits' names."""
    members: Members = defaultdict(list)
    with tree.open(name) as file:
        text = file.read().removeprefix(b"\xef\xbb\xbf")
    try:
        content = _decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}
    if isinstance(content, list):
        named = split_of_list(name)
        return {named: content} if named else {}
    for key, value in content.items():
        if split := split_of_folder(key):
            with suppress(msgspec.DecodeError, UnicodeError):
                members[split] += _decode_names(value)
    return members

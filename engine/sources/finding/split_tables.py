"""Tables, and JSON and YAML files, that say which photos are in which split."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import msgspec
import yaml

from segmill.engine.errors import SegmillError, first_line
from segmill.engine.io.images import SUFFIXES
from segmill.engine.sources.finding.splits import Split, split_of_folder, split_of_list
from segmill.engine.sources.finding.tree import Tree

Members = dict[Split, list[str | int]]  # paths, names or image ids, as written

TITLE_ROWS = 10
_SPLIT_HEADING = re.compile(r"(data[ _-]?)?(split|set|subset|partition|phase|stage|usage|k?fold)([ _-]?name)?")
_FLAG_HEADING = re.compile(r"is[ _-]?(train|training|val|valid|validation|test)")
_PHOTO_HEADING = re.compile(r"(image|img|photo|file)?[ _-]?(id|name|path)|image|img|photo|file")
_SPLIT_FILE = re.compile(r"(?<![a-z])(splits?|partitions?)(?![a-z])", re.IGNORECASE)
_FLAGS = {"true": True, "1": True, "1.0": True, "yes": True, "false": False, "0": False, "0.0": False, "no": False}


def split_tables(tree: Tree, labels: Container[str]) -> Iterator[tuple[str, Members]]:
    """Each such file that is no photo's `labels`, with what it lists."""
    for name in tree.ending(".csv", ".tsv", ".txt", ".json", ".jsonl", ".yaml", ".yml"):
        if name in labels:
            continue
        suffix = PurePosixPath(name).suffix.lower()
        if suffix in (".csv", ".tsv"):
            yield name, _table(tree, name, r"[,;\t]")
        elif suffix != ".txt":
            yield name, _document(tree, name, suffix)
        elif named_for_splits(name) and not _is_one_list(name):
            yield name, _table(tree, name, r"[,;\t]|\s+(?=\S+$)")


def named_for_splits(name: str) -> bool:
    return bool(_SPLIT_FILE.search(PurePosixPath(name).stem))


def _is_one_list(name: str) -> bool:
    """`val_split.txt` is. `list_eval_partition.txt` is of all the photos."""
    return bool(split_of_list(name)) and "partition" not in name.casefold()


def _table(tree: Tree, name: str, separator: str) -> Members:
    """A row's split is in a column for that, or else in the file's name."""
    named = None if name.lower().endswith(".txt") else split_of_list(name)
    top = [_cells(line.casefold(), separator) for line in tree.head(name).decode(errors="replace").splitlines()]
    at = _heading_row(top[:TITLE_ROWS])
    if not (named or named_for_splits(name) or (at is not None and any(map(_tells_split, top[at])))):
        return {}
    heading = ["file", "split"] if at is None else top[at]
    rows = [_cells(line, separator) for line in tree.lines(name)[0 if at is None else at + 1 :]]
    records = [dict(zip([*heading, *map(str, range(len(row)))], row, strict=False)) for row in rows]
    members = _by_record(records, named)
    if members or not named_for_splits(name):
        return members
    # The last column may have the words under a heading such as `type`.
    members = _by_record([{"split": row[-1]} | record for row, record in zip(rows, records, strict=True)])
    coded = sum(record.get("split", record.get("partition", "")).isdecimal() for record in records)
    if not members and 2 * coded > len(records):
        raise SegmillError(
            f"{tree.root / name} seems to give the photos' splits, but not in words. Give it the columns `file` and "
            "`split`, with `train`, `val` or `test` in the second, or move it away."
        )
    return members


def _heading_row(rows: list[list[str]]) -> int | None:
    """The first that names a column of splits or, failing that, of photos. A spreadsheet may have a title above it."""
    headings = [(at, row) for at, row in enumerate(rows) if not any(map(_is_photo, row))]
    found = (at for test in (_tells_split, _PHOTO_HEADING.fullmatch) for at, row in headings if any(map(test, row)))
    return next(found, None)


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip('" \r') for cell in re.split(separator, line.strip("\r "))]


def _tells_split(heading: str) -> bool:
    return bool(_SPLIT_HEADING.fullmatch(heading) or _FLAG_HEADING.fullmatch(heading))


def _is_photo(value: object) -> bool:
    return isinstance(value, str) and value.lower().endswith(SUFFIXES)


def _by_record(records: Sequence[Mapping[str, Any]], otherwise: Split | None = None) -> Members:
    members: Members = defaultdict(list)
    for record in records:
        named = (value for field, value in record.items() if _PHOTO_HEADING.fullmatch(field.casefold()))
        photo = next(filter(_is_photo, record.values()), next(named, None))
        said = (split_in(field.casefold(), str(value)) for field, value in record.items())
        split = next(filter(None, said), otherwise)
        if split and isinstance(photo, str | int) and photo != "":
            members[split].append(photo)
    flagged = any(field.casefold() == "is_valid" for record in records[:1] for field in record)
    if flagged and 2 * len(members.get("validation", ())) > len(records):
        return defaultdict(list)  # it says which photos are sound
    return members


def split_in(field: str, value: str) -> Split | None:
    """`is_valid` says so of a photo that is held out, and `is_train` of one that isn't."""
    if _SPLIT_HEADING.fullmatch(field):
        return split_of_folder(re.sub("^(Public|Private)", "", value))  # as Kaggle divides its test photos
    flag = _FLAG_HEADING.fullmatch(field)
    if not flag or value.casefold() not in _FLAGS:
        return None
    split = split_of_folder(flag[1])
    if _FLAGS[value.casefold()]:
        return split
    return "validation" if split == "train" else None


def _document(tree: Tree, name: str, suffix: str) -> Members:
    """A list in a file that is named after its split, lists under the splits' names, or a split for each photo."""
    content = _parsed(tree, name, suffix)
    entries = content if isinstance(content, list) else [content]
    records = [entry for entry in entries if isinstance(entry, dict) and all(isinstance(key, str) for key in entry)]
    members = _by_record(records)
    for_splits = named_for_splits(name)
    if named := split_of_list(name):
        members[named] += _names(content)
    for key, value in (pair for record in records for pair in record.items()):
        if isinstance(value, list) and (split := split_of_folder(key)):
            members[split] += _names(value)
        elif isinstance(value, str) and (split := split_of_folder(value)) and (for_splits or _is_photo(key)):
            members[split].append(key)
    return {split: own for split, own in members.items() if own}


def _names(content: object) -> list[str | int]:
    return content if isinstance(content, list) and all(isinstance(one, str | int) for one in content) else []


def _parsed(tree: Tree, name: str, suffix: str) -> Any:
    """None for a YOLO `data.yaml`, for a COCO file, which may be vast, and for a broken file of no concern here."""
    is_yaml = suffix in (".yaml", ".yml")
    if tree.holds(name, b"names") if is_yaml else tree.holds(name, b'"images"', b'"annotations"'):
        return None
    with tree.open(name) as file:
        text = file.read().removeprefix(b"\xef\xbb\xbf")
    try:
        if is_yaml:
            return next(yaml.load_all(text, yaml.BaseLoader), None)
        return msgspec.json.Decoder().decode_lines(text) if suffix == ".jsonl" else msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError, yaml.YAMLError) as error:
        if named_for_splits(name):
            raise SegmillError(
                f"{tree.root / name} seems to give splits, but is broken: {first_line(error)}."
            ) from None
        return None

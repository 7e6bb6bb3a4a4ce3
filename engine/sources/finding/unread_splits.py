"""Splits are recorded in more ways than can be read. A file that seems to be one of the others is not passed over."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from segmill.engine.errors import SegmillError
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.split_tables import named_for_splits
from segmill.engine.sources.finding.splits import split_of_folder, split_of_list
from segmill.engine.sources.finding.tree import Tree, sample
from segmill.engine.sources.labelled import LabelledPhoto

MOST_READ = 16 << 20  # bytes of a file
MOST_COLUMNS = 6  # a wider table may have one for each class, and `train` is a class

_TABLES = ".csv", ".tsv"
_TEXTS = "", ".txt", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".lst", ".list", ".part", ".manifest"
_SETTINGS = ".yaml", ".yml", ".toml", ".ini"
_OPAQUE = ".pkl", ".pickle", ".parquet", ".feather", ".npy", ".npz", ".mat", ".xls", ".xlsx", ".ods"
_TOKEN = re.compile(r"[\w.-]+")
_KEY = re.compile(r"\b(\w+) *[:=]")
_CELL = re.compile(r"[\w./\\-]+")  # a path is one
_TELLING = re.compile(r"(?=.*\d).{4,}")  # a stem that is no word or small number


def refuse_unread_splits(tree: Tree, photos: Sequence[LabelledPhoto], read: Container[str]) -> None:
    """Of a dataset that seems to hold nothing out. `read` are the files in which photos' splits were found."""
    own = {name for entry in photos if entry.file for name in (entry.file, entry.labels)}
    others = [name for name in tree.names if name not in own and name not in read]
    if not (data := [name for name in others if _suffix(name) in (*_TABLES, *_TEXTS, *_OPAQUE)]):
        return
    namesakes = set(map(bare, own))
    files = [PurePosixPath(entry.file.casefold()) for entry in photos if entry.file]
    for name in sample(name for name in data if bare(name) not in namesakes):
        if _gives_splits(tree, name, files):
            raise SegmillError(
                f"{tree.root / name} seems to hold some photos out of training, but segmill can't tell which. List "
                "their file names in a val.txt, one on each line, or move the file away."
            )


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _gives_splits(tree: Tree, name: str, photos: Sequence[PurePosixPath]) -> bool:
    held_out = split_of_folder(PurePosixPath(name).stem) not in (None, "train")
    if _suffix(name) in _OPAQUE:
        by_name = split_of_list(name) != "train" and (held_out or named_for_splits(name))
        return by_name or (_suffix(name) == ".parquet" and _parquet_has_splits(tree, name))
    with tree.open(name) as file:
        text = file.read(MOST_READ).replace(b"\0", b"").decode(errors="replace")
    if '"annotations"' in text and '"images"' in text:
        return False
    tokens = set(_TOKEN.findall(text.casefold()))
    named = sum(one.name in tokens or (one.stem in tokens and bool(_TELLING.fullmatch(one.stem))) for one in photos)
    if held_out:
        places = tokens and all(token.isdecimal() and int(token[:20]) <= len(photos) for token in tokens)
        folders = tokens and tokens <= {one.parent.name for one in photos}
        return bool(named or places or folders)
    groups = len(tokens.intersection(_groups(photos)))
    by_group = groups > 1 and (_suffix(name) in _TABLES or named_for_splits(name) or _is_only_a_list(tokens, groups))
    if not (named or by_group):
        return False
    if 2 * named < len(photos) and not by_group:
        keys = set(map(split_of_folder, _KEY.findall(text))) - {None, "train"}
        return _suffix(name) in _SETTINGS and named > 1 and bool(keys)
    said = set(map(split_of_folder, set(_CELL.findall(text)))) - {None}
    return ("train" in said and len(said) > 1) or (_suffix(name) in _TABLES and _has_split_column(text))


def _parquet_has_splits(tree: Tree, name: str) -> bool:
    """As Hugging Face's `metadata.parquet` may."""
    from pyarrow import ArrowException, parquet

    with suppress(ArrowException), tree.open(name) as file:
        table = parquet.ParquetFile(file)
        return "split" in table.schema_arrow.names and len(table.read(["split"])["split"].unique()) > 1
    return False


def _is_only_a_list(tokens: set[str], groups: int) -> bool:
    """A README or a trainer's settings may mention both cameras and splits, among much else."""
    others = [token for token in tokens if not (split_of_folder(token) or token.isdecimal())]
    return 2 * groups > len(others)


def _groups(photos: Sequence[PurePosixPath]) -> set[str]:
    """Such as `patient7` or `video_02`, which a photo's folder is called or its name begins with."""
    names = {name for one in photos for name in (one.parent.name, one.stem.rpartition("_")[0])}
    return set(filter(_TELLING.fullmatch, names))


def _has_split_column(text: str) -> bool:
    """One that is headed `split`, `train` or `holdout`, and is not the same in every row."""
    heading, *rows = (re.split(r"[,;\t]", line.casefold().replace('"', "")) for line in text.strip().splitlines())
    columns = (at for at, word in enumerate(heading) if word.strip() == "split" or split_of_folder(word))
    return len(heading) <= MOST_COLUMNS and any(len({row[at] for row in rows if len(row) > at}) > 1 for at in columns)

"""`manifest.json`, which a dataset has only when all its shards are there. docs/formats.md describes it."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError

VERSION = 1
MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"

Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]

# msgspec raises all of these for bytes that are not the JSON asked for.
BAD_JSON = msgspec.DecodeError, UnicodeDecodeError, RecursionError


class Shard(msgspec.Struct, frozen=True):
    name: str
    count: Count
    bytes: Count
    checksum: str  # XXH3-128 of the file, as `xxhsum -H2` prints it
    tally: dict[str, int] = {}

    @property
    def has_file(self) -> bool:
        """A shard with no samples has none, since DALI refuses its index. Earlier releases wrote an empty tar file."""
        return self.bytes > 0


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    segmill_dataset: int = VERSION
    segmill_version: str
    recipe: dict[str, Any]  # every setting, with names in place of paths
    fingerprints: dict[str, str]  # of the inputs: "bank", "backgrounds" and so on
    sources: list[str] = []  # where the segments and backgrounds came from, as free text for the card
    models: dict[str, str] = {}  # each model that had a hand in the samples, with its licence
    categories: list[Category]
    ordered: bool = False  # whether the categories are in an order that the user gave. Otherwise their ids give one
    like: dict[str, list[int]] = {}  # the profile of a dataset whose layout was imitated, for charts
    count: int = 0
    shards: list[Shard] = []


def shard_name(number: int) -> str:
    return f"shard-{number:06}.tar"


def sample_key(index: int) -> str:
    return f"{index:010}"


class _Version(msgspec.Struct):
    segmill_dataset: int


def parse_manifest(path: Path) -> Manifest:
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).segmill_dataset) > VERSION:
            raise SegmillError(
                f"{path.parent} is a dataset of the newer format {version}; this segmill reads {VERSION}. Upgrade it."
            )
        manifest = msgspec.json.decode(text, type=Manifest)
    except BAD_JSON as error:
        raise SegmillError(f"{path} is damaged, or not segmill's: {error}") from None
    if any(shard.name != shard_name(number) for number, shard in enumerate(manifest.shards)):
        raise SegmillError(f"{path} is damaged: its shards are not numbered in order.")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    if (folder / MANIFEST).is_file():
        return parse_manifest(folder / MANIFEST)
    if (folder / UNFINISHED).is_file():
        raise SegmillError(f"The dataset {folder} is unfinished. Run the command that began it again.")
    raise SegmillError(f"{folder} is not a dataset: it has no {MANIFEST}.")

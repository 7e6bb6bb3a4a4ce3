"""A bank's files and records. docs/formats.md describes them."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError

VERSION = 1
HEADER = "bank.json"
INDEX = "index.bin"
RECORDS = "records.bin"
SCORES = "scores"
HASH_START = 8
GRID = 16  # a coarse mask is GRID x GRID cells over the segment's box
COARSE_AT = 12  # in a record: after the checksum, and MessagePack's heads of the array and of its first item

# One row a segment. `category` is a position in the header's list. `family` is a hash that segments from one photo or
# one prompt share, so that splits can keep them together. `look` is a hash of what tells it from its category's others.
ROW = np.dtype(
    [
        ("record", "<u8"),
        ("length", "<u4"),
        ("category", "<u4"),
        ("area", "<u4"),
        ("family", "<u4"),
        ("width", "<u2"),
        ("height", "<u2"),
        ("look", "<u2"),
    ]
)
# What selection needs of each segment, sorted by category and then area.
MEMBER = np.dtype([("row", "<u4"), ("area", "<u4"), ("width", "<u2"), ("height", "<u2"), ("look", "<u2")])


class DamagedError(SegmillError):
    """A bank's file is not as it was written."""


class OtherSourceError(SegmillError):
    """A bank holds other segments than its source gives now."""


def part_name(part: int) -> str:
    return f"part-{part:05}.bin"


def order_name(count: int) -> str:
    return f"order-{count}.bin"


class Header(msgspec.Struct, kw_only=True):
    """Replacing this file commits a change: the other files count only as far as it says."""

    segmill_bank: int = VERSION
    categories: list[Category]
    given_ids: bool  # whether the ids came from the user's file, rather than by counting
    counts: list[int]  # segments in each category
    records: int = 0  # bytes
    parts: list[int] = []  # bytes
    checksums: list[str] = []  # of the index and the order
    silhouettes: bool = False  # whether any segment is flat in colour
    held_out: bytes = b""  # the first HASH_START bytes of the hash of each photo that its dataset holds out
    fingerprint: str = ""
    source: str = ""
    models: dict[str, str] = {}  # that made the segments, with their licences
    progress: dict[str, Any] = {}  # where an unfinished job resumes
    complete: bool = False


class Level(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A JPEG of the colour and then a Zstandard frame of the alpha, at half the size of the level before."""

    offset: int  # from the segment's own
    colour: int  # bytes
    alpha: int  # bytes
    checksum: int


class Appearance(msgspec.Struct, array_like=True, frozen=True, gc=False):
    colour_pair: str = ""  # where it has no one colour
    lightness: tuple[int, int] | None = None  # the quartiles of its L*
    flat: tuple[int, int, int] | None = None  # its RGB, if it is all one colour


class Segment(msgspec.Struct, array_like=True, frozen=True, gc=False):
    coarse: bytes  # the share of each cell that the mask covers, 0 to 255
    key: str
    phrase: str
    description: str
    features: tuple[str, ...]
    colour: str
    shows: tuple[int, ...]  # categories of other objects, or parts of them, within its mask, such as a table's cups
    provenance: dict[str, str]
    width: int
    height: int
    levels: tuple[Level, ...]
    part: int = 0
    offset: int = 0
    # Where its photo is labelled only for some categories, as in LVIS: those that it was checked for.
    checked: tuple[int, ...] | None = None
    # This is the fifteenth field. With a sixteenth, MessagePack's header would grow and move COARSE_AT.
    appearance: Appearance = Appearance()

    @property
    def annotated(self) -> bool:
        """Whether it was cut from a labelled photo."""
        return "annotation_id" in self.provenance

    @property
    def text(self) -> str:
        """All that is said of it."""
        return " ".join([self.phrase, self.description, *self.features])


_decode = msgspec.msgpack.Decoder(Segment).decode


def pack(segment: Segment) -> bytes:
    body = msgspec.msgpack.encode(segment)
    return xxhash.xxh3_64_digest(body) + body


def unpack(record: bytes) -> Segment | None:
    """None if the record is damaged."""
    body = record[8:]
    return _decode(body) if xxhash.xxh3_64_digest(body) == record[:8] else None


class _Version(msgspec.Struct):
    segmill_bank: int


def read_header(folder: Path) -> Header:
    path = folder / HEADER
    if not path.is_file():
        raise SegmillError(f"{folder} is not a bank: it has no {HEADER}. Make one with `segmill import`.")
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).segmill_bank) > VERSION:
            raise SegmillError(f"{folder} is a bank of format {version}; this segmill reads {VERSION}. Upgrade it.")
        return msgspec.json.decode(text, type=Header)
    except msgspec.DecodeError as error:
        raise SegmillError(f"{path} is damaged: {error}") from None

"""Appending to a bank. Whatever stops a writer, the bank opens as it was at the last commit."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import xxhash

from segmill.engine.bank import format as bank
from segmill.engine.bank.prepare import Prepared
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category, Names, spelling
from segmill.engine.errors import SegmillError
from segmill.engine.io.folders import locked, require_empty, write_whole
from segmill.kernels.arrays import Host

PART_BYTES = 4 << 30


class BankWriter:
    def __init__(self, folder: Path, header: bank.Header, files: ExitStack) -> None:
        self.folder = folder
        self.header = header
        self._files = files
        self._appended: list[BinaryIO] = []
        self._index = self.append(bank.INDEX, sum(header.counts) * bank.ROW.itemsize)
        self._records = self.append(bank.RECORDS, header.records)
        self._part: BinaryIO | None = None

    def append(self, name: str, committed: int) -> BinaryIO:
        """A file of the bank, cut back to `committed` bytes. Every commit puts it on disk first."""
        file = self._files.enter_context((self.folder / name).open("ab"))
        file.truncate(committed)
        self._appended.append(file)
        return file

    def add_categories(self, categories: Sequence[Category], *, given_ids: bool) -> list[int]:
        """Where each is in the bank's list. New ones go at its end, so no segment's category changes."""
        header = self.header
        new, positions = place_categories(header.categories, categories, given_ids=given_ids)
        if new or given_ids > header.given_ids:
            header.categories = header.categories + new
            header.counts = header.counts + [0] * len(new)
            header.given_ids |= given_ids
            header.fingerprint = xxhash.xxh3_128_hexdigest(header.fingerprint.encode() + msgspec.json.encode(new))
        return positions

    def add(self, item: Prepared) -> None:
        header = self.header
        parts = self.header.parts
        if not parts or parts[-1] >= PART_BYTES:
            self._sync()
            parts.append(0)
            if self._part:
                self._part.close()
            self._part = None
        self._part = self._part or self.append(bank.part_name(len(parts) - 1), parts[-1])
        segment = msgspec.structs.replace(item.segment, part=len(parts) - 1, offset=parts[-1])
        record = bank.pack(segment)
        row = header.records, len(record), item.category, item.area, item.family, segment.width, segment.height
        packed = np.array((*row, item.look), bank.ROW).tobytes()
        parts[-1] += self._part.write(item.payload)
        header.records += self._records.write(record)
        self._index.write(packed)
        header.counts[item.category] += 1
        header.silhouettes |= segment.appearance.flat is not None
        # A record starts with its checksum, and holds those of the pixels.
        header.fingerprint = xxhash.xxh3_128_hexdigest(header.fingerprint.encode() + packed + record[:8])

    def _sync(self) -> None:
        for file in (file for file in self._appended if not file.closed):
            file.flush()
            os.fsync(file.fileno())

    def commit(self, progress: dict[str, Any], *, complete: bool = False) -> None:
        self._sync()
        order = self.folder / bank.order_name(sum(self.header.counts))
        index = np.fromfile(self.folder / bank.INDEX, bank.ROW)
        tables = [table.view(np.uint8).data for table in (index, sorted_members(index))]
        write_whole(order, tables[1])
        self.header.checksums = list(map(xxhash.xxh3_64_hexdigest, tables))
        self.header.progress = progress
        self.header.complete = complete
        write_whole(self.folder / bank.HEADER, msgspec.json.encode(self.header))
        for stale in set(self.folder.glob("order-*.bin")) - {order}:
            stale.unlink()


def place_categories(
    held: Sequence[Category], wanted: Sequence[Category], *, given_ids: bool
) -> tuple[list[Category], list[int]]:
    """Those of `wanted` that a bank lacks, and where each of `wanted` is once they follow the ones `held`."""
    places = {category.id: position for position, category in enumerate(held)}
    free = max(places, default=0) + 1
    new = list[Category]()
    positions = []
    spelt = {spelling(category.name): category for category in held}
    pairs = [None] * len(wanted) if given_ids else Names(held).pair(wanted, "The bank", "Keep one.", given_ids=False)
    for category, known in zip(wanted, pairs, strict=True):
        if given_ids:
            known = held[places[category.id]] if category.id in places else spelt.get(spelling(category.name))
            if known and (known.id, spelling(known.name)) != (category.id, spelling(category.name)):
                raise SegmillError(
                    f"The list has {category.name!r} with the id {category.id}, but the bank has {known.name!r} with "
                    f"the id {known.id}. Use a new bank; `compose` can take several."
                )
        elif not known:
            category = msgspec.structs.replace(category, id=free)
            free += 1
        positions.append(places[known.id] if known else len(held) + len(new))
        if not known:
            new.append(category)
    return new, positions


def sorted_members(index: Host) -> Host:
    rows = np.argsort(index["category"].astype(np.uint64) << 32 | index["area"], kind="stable")
    members = np.empty(len(rows), bank.MEMBER)
    members["row"] = rows
    for name in ("area", "width", "height", "look"):
        members[name] = index[name][rows]
    return members


@contextmanager
def writing(folder: Path, categories: list[Category], *, given_ids: bool, source: str) -> Iterator[BankWriter]:
    """Open the bank in `folder` as it is, or start one with these categories. Only `commit` makes additions last."""
    if not (folder / bank.HEADER).is_file():
        require_empty(folder)
    with locked(folder), ExitStack() as files:
        if not (folder / bank.HEADER).is_file():
            header = bank.Header(categories=categories, given_ids=given_ids, counts=[0] * len(categories))
            header.source = source
            header.fingerprint = xxhash.xxh3_128_hexdigest(msgspec.json.encode(categories))
            write_whole(folder / bank.HEADER, msgspec.json.encode(header))
        else:
            Bank(folder).check()  # or a commit would report a damaged bank as whole
        yield BankWriter(folder, bank.read_header(folder), files)

"""Appending to a bank. Whatever stops a writer, the bank opens as it was at the last commit."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import xxhash

from segmill.engine.bank import format as bank
from segmill.engine.bank.prepare import Prepared
from segmill.engine.categories import Category
from segmill.engine.folders import locked, require_empty, write_whole
from segmill.kernels.arrays import Host

PART_BYTES = 4 << 30


class BankWriter:
    def __init__(self, folder: Path, header: bank.Header, files: ExitStack) -> None:
        self.folder, self.header, self._files = folder, header, files
        self._index = self._append(bank.INDEX, sum(header.counts) * bank.ROW.itemsize)
        self._records = self._append(bank.RECORDS, header.records)
        self._part: BinaryIO | None = None

    def _append(self, name: str, committed: int) -> BinaryIO:
        file = self._files.enter_context((self.folder / name).open("ab"))
        file.truncate(committed)
        return file

    def add(self, item: Prepared) -> None:
        header, parts = self.header, self.header.parts
        if not parts or parts[-1] >= PART_BYTES:
            self._sync()
            parts.append(0)
            if self._part:
                self._part = self._part.close()
        self._part = self._part or self._append(bank.part_name(len(parts) - 1), parts[-1])
        segment = msgspec.structs.replace(item.segment, part=len(parts) - 1, offset=parts[-1])
        record = bank.pack(segment)
        row = header.records, len(record), item.category, item.area, item.family, segment.width, segment.height
        packed = np.array((*row, item.look), bank.ROW).tobytes()
        parts[-1] += self._part.write(item.payload)
        header.records += self._records.write(record)
        self._index.write(packed)
        header.counts[item.category] += 1
        # A record starts with its checksum, and holds those of the pixels.
        header.fingerprint = xxhash.xxh3_128_hexdigest(header.fingerprint.encode() + packed + record[:8])

    def _sync(self) -> None:
        for file in filter(None, (self._index, self._records, self._part)):
            file.flush()
            os.fsync(file.fileno())

    def commit(self, progress: dict[str, Any], *, complete: bool = False) -> None:
        self._sync()
        order = self.folder / bank.order_name(sum(self.header.counts))
        write_whole(order, sorted_members(np.fromfile(self.folder / bank.INDEX, bank.ROW)).view(np.uint8).data)
        self.header.progress, self.header.complete = progress, complete
        write_whole(self.folder / bank.HEADER, msgspec.json.encode(self.header))
        for stale in set(self.folder.glob("order-*.bin")) - {order}:
            stale.unlink()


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
            header.source, header.fingerprint = source, xxhash.xxh3_128_hexdigest(msgspec.json.encode(categories))
            write_whole(folder / bank.HEADER, msgspec.json.encode(header))
        yield BankWriter(folder, bank.read_header(folder), files)

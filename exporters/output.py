"""A dataset's folder while a job fills it: what is there, what is missing, and committing the rest.

An unfinished dataset has `unfinished.json`, a manifest with no shards, and a hidden receipt for each whole shard.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from segmill.engine.errors import SegmillError
from segmill.engine.folders import locked, require_empty, write_whole
from segmill.exporters.companions import commit_index, write_companions
from segmill.exporters.manifest import MANIFEST, UNFINISHED, Manifest, Shard, parse_manifest, shard_name
from segmill.exporters.shards import partial_path

_RECEIPT = ".{}.receipt"


class Output:
    def __init__(self, folder: Path, draft: Manifest) -> None:
        self.folder, self._draft = folder, draft
        self._finished = (folder / MANIFEST).is_file()
        self._listed: list[Shard] = []
        self.kept: list[str] = []  # the user's files that `finish` found in place of the card or wids.json
        if found := next((folder / name for name in (MANIFEST, UNFINISHED) if (folder / name).is_file()), None):
            earlier = parse_manifest(found)
            _require_same(folder, earlier, draft)
            receipts = [msgspec.json.decode(path.read_bytes(), type=Shard) for path in self._own(_RECEIPT)]
            self._listed = earlier.shards if self._finished else receipts
        self.shards = {shard.name: shard for shard in self._listed if _size(folder / shard.name) == shard.bytes}
        self._committer = ThreadPoolExecutor(1)
        self._committing = self._committer.submit(lambda: None)

    def _own(self, pattern: str) -> list[Path]:
        return list(self.folder.glob(pattern.format("shard-*.tar")))

    def held(self, shard_size: int) -> int:
        """The least count that loses no sample which an earlier run wrote."""
        return max((int(shard.name[6:-4]) * shard_size + shard.count for shard in self._listed), default=0)

    def missing(self, counts: list[int]) -> list[int]:
        """The numbers of the shards that are yet to be written, given how many samples each should have."""
        have = {name: shard.count for name, shard in self.shards.items()}
        return [number for number, count in enumerate(counts) if have.get(shard_name(number)) != count]

    def begin(self, numbers: list[int]) -> None:
        """Mark the dataset as unfinished, before these shards are written."""
        if self._finished:
            for number in numbers:
                if number >= len(self._listed) and (self.folder / shard_name(number)).exists():
                    raise SegmillError(f"{self.folder / shard_name(number)} is not part of the dataset. Move it away.")
            for shard in self._listed:
                self._receipt(shard)
        write_whole(self.folder / UNFINISHED, _pretty(self._draft))
        (self.folder / MANIFEST).unlink(missing_ok=True)

    def _receipt(self, shard: Shard) -> None:
        write_whole(self.folder / _RECEIPT.format(shard.name), msgspec.json.encode(shard))

    def commit(self, shard: Shard) -> None:
        """Give a whole shard its name. That waits for the disk, so it goes on behind the caller's next shard."""
        self._committing.result()
        self._committing = self._committer.submit(self._commit, shard)

    def _commit(self, shard: Shard) -> None:
        with partial_path(self.folder, shard.name).open("rb") as file:
            os.fsync(file.fileno())
        partial_path(self.folder, shard.name).replace(self.folder / shard.name)
        commit_index(self.folder, shard)
        self._receipt(shard)
        self.shards[shard.name] = shard

    def finish(self) -> Manifest:
        self._committing.result()
        shards = [self.shards[shard_name(number)] for number in range(len(self.shards))]
        manifest = msgspec.structs.replace(self._draft, count=sum(shard.count for shard in shards), shards=shards)
        self.kept = write_companions(self.folder, manifest)
        write_whole(self.folder / MANIFEST, _pretty(manifest))
        for path in (self.folder / UNFINISHED, *self._own(_RECEIPT)):
            path.unlink(missing_ok=True)
        return manifest

    def close(self) -> None:
        self._committer.shutdown()
        for path in (*self._own(".{}.partial"), *self.folder.glob(".shard-*.idx.partial")):
            path.unlink()


@contextmanager
def open_output(folder: Path, draft: Manifest) -> Iterator[Output]:
    """Hold `folder`, which is new, empty, or a dataset of the same recipe and inputs as `draft`."""
    if not any((folder / name).is_file() for name in (MANIFEST, UNFINISHED)):
        require_empty(folder)
    with locked(folder), closing(Output(folder, draft)) as output:
        yield output


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None


def _pretty(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n"


# Inputs may be moved or renamed: their fingerprints tell whether they are the same.
_NAMES = frozenset({"path", "folder", "annotations", "boxes", "categories"})


def _settings(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        if key not in _NAMES:
            yield from _settings(inner, f"{name}.{key}".lstrip("."))


def _require_same(folder: Path, earlier: Manifest, draft: Manifest) -> None:
    old, new = (dict(_settings(msgspec.json.decode(msgspec.json.encode(m.recipe)))) for m in (earlier, draft))
    changes = [f"{key} was {old.get(key)}, not {new.get(key)}" for key in old | new if old.get(key) != new.get(key)]
    inputs = earlier.fingerprints | draft.fingerprints
    changes += [f"other {key}" for key in inputs if earlier.fingerprints.get(key) != draft.fingerprints.get(key)]
    changes += ["other models"] * (earlier.models.keys() != draft.models.keys())
    if changes:
        raise SegmillError(f"{folder} holds a dataset made otherwise: {'; '.join(changes[:3])}. Choose another folder.")

"""The card and indexes beside the shards. A file that the user wrote or edited is never replaced."""

import os
import re
from pathlib import Path

import xxhash

from segmill.engine.folders import write_whole
from segmill.exporters.card import CARD, card
from segmill.exporters.indexes import WIDS, dali_index, dali_name, is_dali_index, wids_index
from segmill.exporters.manifest import Manifest, Shard
from segmill.exporters.shards import partial_path, read_shard

# A file is sealed with the hash that it has while its seal is blank, so any edit shows.
_BLANK = "segmill-seal-" + "0" * 16
_SEAL = re.compile(rb"segmill-seal-[0-9a-f]{16}")


def _sealed(content: bytes) -> bytes:
    blank = _SEAL.sub(_BLANK.encode(), content)
    return _SEAL.sub(f"segmill-seal-{xxhash.xxh3_64_hexdigest(blank)}".encode(), blank)


def _is_untouched(path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    content = path.read_bytes()
    return bool(_SEAL.search(content)) and _sealed(content) == content


def commit_index(folder: Path, shard: Shard) -> None:
    """Give its name to the DALI index that was written with a shard."""
    path, fresh = folder / dali_name(shard.name), partial_path(folder, dali_name(shard.name))
    if not os.path.lexists(path) or is_dali_index(path):
        write_whole(path, fresh.read_bytes())
    fresh.unlink()


def write_companions(folder: Path, manifest: Manifest) -> list[str]:
    """Bring them up to date. Returns which of the card and the wids index were left as the user has them."""
    for shard in manifest.shards:
        if not os.path.lexists(path := folder / dali_name(shard.name)):
            write_whole(path, dali_index([stored.sizes() for stored in read_shard(folder, shard)]))
    kept = []
    for name, make in ((WIDS, wids_index), (CARD, card)):
        if os.path.lexists(folder / name) and not _is_untouched(folder / name):
            kept.append(name)
        else:
            write_whole(folder / name, _sealed(make(manifest, _BLANK)))
    return kept

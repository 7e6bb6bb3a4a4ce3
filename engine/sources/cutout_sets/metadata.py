"""The text that SOS keeps for each category or subcategory, in JSON beside the folders."""

from pathlib import Path

import msgspec

from segmill.engine.categories import Category, Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable, read_json
from segmill.engine.sources.cutout_sets.folders import Folder


class Metadata(msgspec.Struct, frozen=True):
    description: str | None = None
    short_phrase: str | None = None
    features: tuple[str, ...] | str | None = None


def find_metadata(folder: Path, given: Path | None) -> list[Path]:
    """SOS's metadata: the given file, or else those JSON files in the folder that have its fields."""
    candidates = sorted(path for path in folder.glob("[!.]*.json") if path.is_file())
    return [given] if given else [path for path in candidates if b'"short_phrase"' in path.read_bytes()]


def read_metadata(paths: list[Path]) -> dict[str, Metadata]:
    merged: dict[str, Metadata] = {}
    for path in paths:
        for key, entry in read_json(path, dict[str, Metadata], "SOS segment metadata").items():
            if merged.setdefault(printable(key), entry) != entry:
                raise SegmillError(f"{path} describes {key!r} otherwise than a file beside it. Choose one: `metadata`.")
    return merged


def keys_of(keys: list[str], folders: list[Folder], kinds: dict[str, Category]) -> dict[Folder, str]:
    """Each folder's key in the metadata. A category's folder also goes by the names that the map gives it."""
    if not keys:
        return {}
    named = []
    for place, (top, *inner) in enumerate(folders):
        aliases = tuple("_".join([name, *inner]) for name in (kinds[top].name, *kinds[top].synonyms))
        named.append(Category(place, "_".join([top, *inner]), aliases))
    listed = [Category(0, key) for key in keys]
    pairs = Names(named).pair(listed, "The metadata", "Keep one of these keys.", given_ids=False)
    return {folders[known.id]: key for key, known in zip(keys, pairs, strict=True) if known}

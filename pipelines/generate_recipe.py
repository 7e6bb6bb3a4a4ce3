"""`generate`'s settings, from a TOML file and flags."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from segmill.engine.errors import SegmillError
from segmill.engine.files import read_text
from segmill.engine.generation.settings import GenerateSettings

# In a recipe, these are relative to its folder if there is such a file or folder.
_PATHS = ("prompt_file", "dis.checkpoint", "flux.model", "clip")


def generate_settings(recipe: str | Path | None = None, settings: Mapping[str, Any] | None = None) -> GenerateSettings:
    """From a TOML file, then `settings` by dotted name, such as `{"flux.size": 512}`. A value of None is ignored."""
    plain = _read(Path(recipe)) if recipe else {}
    for name, value in (settings or {}).items():
        if value is not None:
            table, key = _place(plain, name)
            table[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    try:
        return msgspec.convert(plain, GenerateSettings)
    except msgspec.ValidationError as error:
        raise SegmillError(f"Bad setting: {str(error).replace('$.', '')}. See docs/generate.md.") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        plain = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SegmillError(f"{path} is not valid TOML: {error}") from None
    for table, key in (_place(plain, name) for name in _PATHS):
        if isinstance(value := table.get(key), str) and value and (path.parent / value).exists():
            table[key] = str(path.parent / value)
    return plain


def _place(plain: dict[str, Any], name: str) -> tuple[dict[str, Any], str]:
    *tables, key = name.split(".")
    for table in tables:
        if not isinstance(plain := plain.setdefault(table, {}), dict):
            raise SegmillError(f"{table} must be a table of settings.")
    return plain, key

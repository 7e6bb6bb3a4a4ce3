"""A recipe: every setting that decides a dataset's samples, from a TOML file and flags."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec

from segmill.engine.backgrounds.base import BackgroundSettings
from segmill.engine.errors import SegmillError
from segmill.engine.expressions.writer import ExpressionSettings
from segmill.engine.files import printable, read_text
from segmill.engine.layout.settings import BankSettings, LayoutSettings, SelectionSettings
from segmill.engine.relight.settings import RelightSettings
from segmill.engine.settings import INPUT_SETTINGS, Settings
from segmill.engine.stores import locate, on_store
from segmill.kernels.records import MAX_SIDE

MAX_COUNT = 10**10  # keys have ten digits
READY = Path(__file__).with_name("recipes")
_NAME_TABLES = ("weights", "merge", "min_scores")  # whose keys are the user's words

Side = Annotated[int, msgspec.Meta(ge=32, le=MAX_SIDE)]


class Recipe(Settings, frozen=True):
    banks: tuple[BankSettings, ...] = ()
    count: Annotated[int, msgspec.Meta(ge=1, le=MAX_COUNT)] | None = None
    size: tuple[Side, Side] = (1024, 1024)  # width, height
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    shard_size: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 1000
    quality: Annotated[int, msgspec.Meta(ge=1, le=100)] = 90
    selection: SelectionSettings = SelectionSettings()
    layout: LayoutSettings = LayoutSettings()
    backgrounds: BackgroundSettings = BackgroundSettings()
    expressions: ExpressionSettings = ExpressionSettings()
    relight: RelightSettings = RelightSettings()

    def __post_init__(self) -> None:
        if self.relight.method == "ic-light" and (self.backgrounds.folder or self.backgrounds.annotations):
            raise ValueError("IC-Light makes its own background, so `relight.method` can't go with `backgrounds`")
        if self.selection.use_once and len({bank.weight for bank in self.banks}) > 1:
            raise ValueError("`selection.use_once` takes every segment in turn, so banks can't have a `weight`")

    def stored(self) -> dict[str, Any]:
        """For the manifest: no count, which may grow, and names in place of paths, which are nobody else's business."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self, enc_hook=str))
        for table, key in _paths(plain, Path()):
            table[key] = printable(locate(table[key]).resolve().name)
        del plain["count"]
        if self.relight.method != "ic-light":
            del plain["relight"]["ic_light"]
        return plain


def _paths(plain: Any, base: Path) -> Iterator[tuple[dict[str, Any], str]]:
    """Where a recipe's tables hold paths. A model's name is one only if there is such a file or folder."""
    for key, value in plain.items() if isinstance(plain, dict) else enumerate(plain):
        if isinstance(value, dict | list) and key not in _NAME_TABLES:
            yield from _paths(value, base)
        elif key in INPUT_SETTINGS and isinstance(value, str) and value:
            from_hub = key in ("base", "offsets") and not (base / Path(value).expanduser()).exists()
            if not from_hub:
                yield plain, key


def make_recipe(
    source: str | Path | None = None, banks: Sequence[str | Path] = (), settings: Mapping[str, Any] | None = None
) -> Recipe:
    """From a TOML file or a ready recipe's name, then `settings` by dotted name, such as `{"layout.rotate": 0.3}`.

    `banks` are the paths of the recipe's first banks. A setting of None is ignored.
    """
    plain = _read(source) if source else {}
    needs = plain.pop("requires", [])
    for name, value in (settings or {}).items():
        if value is not None:
            *tables, key = name.split(".")
            _table(plain, tables)[key] = _plain(value)
    entries = plain.setdefault("banks", [])
    if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
        entries += [{} for _ in banks[len(entries) :]]
        for entry, path in zip(entries, banks, strict=False):
            entry["path"] = str(path)
        if not entries or not all(entry.get("path") for entry in entries):
            raise SegmillError(f"The recipe needs {max(1, len(entries))} bank(s), and {len(banks)} were given.")
    for name in map(str, needs if isinstance(needs, list) else [needs]):
        if not _table(plain, name.split(".")[:-1]).get(name.split(".")[-1]):
            raise SegmillError(f"The recipe {source} needs {name}. Give it as --set {name}=FILE.")
    if "size" in plain:
        plain["size"] = _pair(plain["size"], "size", "x×", "1024 or 1280x720")
    for table, key in (("layout", "objects"), ("expressions", "per_type")):
        if key in _table(plain, [table]):
            plain[table][key] = _pair(plain[table][key], f"{table}.{key}", "-–", "12 or 5-20")
    try:
        return msgspec.convert(plain, Recipe)
    except msgspec.ValidationError as error:
        raise SegmillError(_explain(str(error))) from None


def _plain(value: Any) -> Any:
    """A copy in built-in types, of what may hold paths or NumPy's numbers."""
    return msgspec.to_builtins(value, enc_hook=lambda other: other.tolist() if hasattr(other, "tolist") else str(other))


def _read(source: str | Path) -> dict[str, Any]:
    ready = {path.stem: path for path in sorted(READY.glob("*.toml"))}
    path = Path(source) if Path(source).is_file() else ready.get(str(source))
    if not path:
        raise SegmillError(f"There is no recipe file {source}. The ready recipes are: {', '.join(ready)}.")
    try:
        plain = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SegmillError(f"{path} is not valid TOML: {error}") from None
    for table, key in _paths(plain, path.parent):
        if not on_store(locate(table[key])):
            table[key] = str(path.parent / locate(table[key]).expanduser())
    return plain


def _table(plain: dict[str, Any], names: list[str]) -> dict[str, Any]:
    for name in names:
        if not isinstance(plain := plain.setdefault(name, {}), dict):
            raise SegmillError(f"{'.'.join(names)} must be a table of settings.")
    return plain


def _pair(value: Any, setting: str, separators: str, example: str) -> Any:
    if isinstance(value, str):
        if not (match := re.fullmatch(rf"\s*(\d{{1,18}})\s*(?:[{separators}]\s*(\d{{1,18}})\s*)?", value.lower())):
            raise SegmillError(f"{setting} must look like {example}, not {value!r}.")
        return int(match[1]), int(match[2] or match[1])
    return (value, value) if isinstance(value, int) else value


def _explain(message: str) -> str:
    """msgspec's message, led by the setting's dotted name."""
    problem, _, where = message.partition(" - at `")
    where = re.sub(r"^(key` in `)?\$\.?|\[[^]]*\]|`$", "", where)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        name = f"{where}.{unknown[1]}".lstrip(".")
        known = list(_names(msgspec.inspect.type_info(Recipe)))
        close = [other for other in known if other.endswith(f".{unknown[1]}")] or get_close_matches(name, known, 1)
        return f"There is no setting {name}." + (f" Did you mean {close[0]}?" if close else "")
    return f"Bad setting{' ' * bool(where)}{where}: {problem[0].lower()}{problem[1:]}."


def _names(kind: Any, prefix: str = "") -> Iterator[str]:
    for field in getattr(getattr(kind, "item_type", kind), "fields", ()):
        yield prefix + field.name
        yield from _names(field.type, f"{prefix}{field.name}.")

"""A recipe: every setting that decides a dataset's samples, from a TOML file and flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from segmill.engine.backgrounds.base import MIN_SIDE, BackgroundSettings
from segmill.engine.effects.relighter import method_of
from segmill.engine.effects.settings import LookSettings, RelightSettings
from segmill.engine.errors import SegmillError
from segmill.engine.expressions.writer import ExpressionSettings
from segmill.engine.io.files import printable
from segmill.engine.io.stores import locate, on_store
from segmill.engine.layout.like.survey import read_survey
from segmill.engine.layout.settings import BankSettings, DistractorSettings, LayoutSettings, SelectionSettings
from segmill.engine.settings import INPUT_SETTINGS, Settings
from segmill.kernels.records import MAX_OBJECTS, MAX_SIDE
from segmill.pipelines.recipes.settings_files import as_table, convert, override, place, read_toml

MAX_COUNT = 10**10  # keys have ten digits
READY = Path(__file__).parent
_NAME_TABLES = ("weights", "merge", "min_scores")  # whose keys are the user's words
_RANGE = "-–", "12 or 5-20"
_PAIRS = {
    "size": ("x×", "1024 or 1280x720, or be host"),
    "layout.objects": _RANGE,
    "distractors.objects": _RANGE,
    "expressions.per_type": _RANGE,
}

Side = Annotated[int, msgspec.Meta(ge=MIN_SIDE, le=MAX_SIDE)]


class Recipe(Settings, frozen=True):
    """docs/recipes.md explains each setting. Ranges are checked when a job takes the recipe."""

    banks: tuple[BankSettings, ...] = ()
    count: Annotated[int, msgspec.Meta(ge=1, le=MAX_COUNT)] | None = None
    size: tuple[Side, Side] | Literal["host"] = (1024, 1024)  # width and height, or each host photo's own
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    shard_size: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 1000
    quality: Annotated[int, msgspec.Meta(ge=1, le=100)] = 90
    selection: SelectionSettings = SelectionSettings()
    layout: LayoutSettings = LayoutSettings()
    distractors: DistractorSettings = DistractorSettings()
    backgrounds: BackgroundSettings = BackgroundSettings()
    expressions: ExpressionSettings = ExpressionSettings()
    look: LookSettings = LookSettings()
    relight: RelightSettings = RelightSettings()

    def __post_init__(self) -> None:
        if method_of(self.relight).makes_background and (self.backgrounds.folder or self.backgrounds.annotations):
            raise ValueError(f"{self.relight.method} makes its own background, so it can't go with `backgrounds`")
        if self.selection.use_once and len({bank.weight for bank in self.banks}) > 1:
            raise ValueError("`selection.use_once` takes every segment in turn, so banks can't have a `weight`")
        if self.selection.use_once and self.layout.empty:
            raise ValueError("`selection.use_once` gives every scene its turn, so it can't go with `layout.empty`")
        if self.distractors.path and self.layout.objects[1] + self.distractors.objects[1] > MAX_OBJECTS:
            raise ValueError(f"a scene has {MAX_OBJECTS} objects at most, and that counts `distractors`")
        if self.size == "host" and method_of(self.relight).model_settings:
            raise ValueError(f'{self.relight.method} works at one size, so it can\'t go with `size="host"`')
        if self.size == "host" and not self.backgrounds.annotations:
            raise ValueError('`size="host"` keeps the size of each photo of `hosts`, which is not set')

    def stored(self) -> dict[str, Any]:
        """For the manifest: no count, which may grow, and names in place of paths, which are nobody else's business."""
        plain = as_table(self)
        for table, key in _paths(plain, Path()):
            table[key] = printable(locate(table[key]).resolve().name)
        del plain["count"]
        # Other methods' tables have no effect.
        relight = plain["relight"].items()
        plain["relight"] = {key: own for key, own in relight if key == self.relight.table or not isinstance(own, dict)}
        return plain


RecipeSource = Recipe | str | Path | None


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
    source: RecipeSource = None, banks: Sequence[str | Path] = (), settings: Mapping[str, Any] | None = None
) -> Recipe:
    """From a recipe, a TOML file or a ready one's name, then `settings` by dotted name: `{"layout.rotate": 0.3}`.

    `banks` are the paths of the recipe's first banks. A setting of None is ignored.
    """
    plain = _read(source) if source else {}
    needs = plain.pop("requires", [])
    override(plain, settings)
    entries = plain.setdefault("banks", [])
    if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
        entries += [{} for _ in banks[len(entries) :]]
        for entry, path in zip(entries, banks, strict=False):
            entry["path"] = str(path)
        if not entries or not all(entry.get("path") for entry in entries):
            raise SegmillError(f"The recipe needs {max(1, len(entries))} bank(s), and {len(banks)} were given.")
    for name in map(str, needs if isinstance(needs, list) else [needs]):
        if not dict.get(*place(plain, name)):
            raise SegmillError(f"The recipe {source} needs {name}. Set it to a file.")
    _fill_from_like(plain)
    for name, (separators, example) in _PAIRS.items():
        table, key = place(plain, name)
        if key in table and (name, table[key]) != ("size", "host"):
            table[key] = _pair(table[key], name, separators, example)
    return convert(plain, Recipe)


def _fill_from_like(plain: dict[str, Any]) -> None:
    """`layout.like` brings its kind of layout and, unless they are given, the canvas and the objects in a scene."""
    layout, key = place(plain, "layout.like")
    if not (layout.get(key) and isinstance(layout[key], str)):
        return
    if layout.get("kind", "sos") == "sos":
        layout["kind"] = "like"
    if "size" not in plain or "objects" not in layout:
        survey = read_survey(Path(layout[key]))
        plain.setdefault("size", survey.canvas)
        layout.setdefault("objects", survey.objects_range)


def _read(source: Recipe | str | Path) -> dict[str, Any]:
    if isinstance(source, Recipe):
        return as_table(source)
    ready = {path.stem: path for path in sorted(READY.glob("*.toml"))}
    path = Path(source) if Path(source).is_file() else ready.get(str(source))
    if not path:
        raise SegmillError(f"There is no recipe file {source}. The ready recipes are: {', '.join(ready)}.")
    plain = read_toml(path)
    for table, key in _paths(plain, path.parent):
        if not on_store(locate(table[key])):
            table[key] = str(path.parent / locate(table[key]).expanduser())
    return plain


def _pair(value: Any, setting: str, separators: str, example: str) -> Any:
    if isinstance(value, str):
        if not (match := re.fullmatch(rf"\s*(\d{{1,18}})\s*(?:[{separators}]\s*(\d{{1,18}})\s*)?", value.lower())):
            raise SegmillError(f"{setting} must look like {example}, not {value!r}.")
        return int(match[1]), int(match[2] or match[1])
    return (value, value) if isinstance(value, int) else value

"""The class lists that trainers keep: a `classes.txt`, or the `names` of a YOLO `data.yaml`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from segmill.engine.categories import Category, read_categories, spelling
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import read_text

_HEADING = re.compile(r"(category|class) (names?|labels?)|categor(y|ies)|class(es)?|labels|names")
_NOT_A_NAME = re.compile(r"\t|^[,;]|[,;]$|^\d+[:,;]\s*\D|^\d+[.)]\s|^[-*•]\s|^\".*\"$|^#\s|\s#\s|\D[,:]\s*\d+$")


def gives_ids(listed: Sequence[str] | str) -> bool:
    """Whether `selection.categories` is a file of ids and names, rather than names in order."""
    return isinstance(listed, str) and listed.lower().endswith(".json")


def read_category_map(path: Path) -> list[Category]:
    """From JSON with ids, or from a class list, whose class 0 has the id 1."""
    if not _is_yaml(path) and (gives_ids(path.name) or re.match(r'\s*(\{\s*"|\[\s*\{)', read_text(path))):
        return read_categories(path)
    return [Category(number, name) for number, name in enumerate(read_class_list(path), 1)]


def read_class_list(path: Path) -> list[str]:
    """The names, from class 0. Any text may be one, such as `7`, `+` or `no`, so no line is guessed to be a remark."""
    written = _yaml_names(path) if _is_yaml(path) else _lines(path)
    names = [" ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", name)).split()) for name in written]
    if not names:
        raise SegmillError(f"{path} lists no category.")
    if not all(names):
        raise SegmillError(f"{path} has no name for class {names.index('')}.")
    distinct = list(dict.fromkeys(names))
    if repeat := next((name for name, first in zip(names, distinct, strict=False) if name != first), None):
        raise SegmillError(f"{path} lists {repeat!r} twice, which leaves the later classes' numbers in doubt.")
    return distinct


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _lines(path: Path) -> list[str]:
    lines = {number: line.strip() for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    firsts = [line.split()[0] for line in lines.values() if " " in line]
    counted = list(map(str, range(len(lines))))
    if firsts != counted and sorted(firsts) == sorted(counted):
        raise SegmillError(f"{path} numbers its lines in another order. Write only the names, in order of number.")
    for place, (number, line) in enumerate(lines.items()):
        several = len(lines) == 1 and re.search("[,;]", line)
        count = line == str(len(lines) - 1) and sum(map(str.isdecimal, lines.values())) == 1
        heading = place == 0 and (count or _HEADING.fullmatch(spelling(line.rstrip(":"))))
        if several or heading or _NOT_A_NAME.search(line):
            raise SegmillError(
                f"{path}, line {number}: {line[:60]!r} doesn't look like a class's name. "
                "Write one name on each line and nothing else, or list the `names` in a data.yaml."
            )
    return list(lines.values())


class _Loader(yaml.BaseLoader):  # type: ignore[misc]
    """It makes only strings, lists and dicts. PyYAML would keep the last of two names for one number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        numbers = [key.value for key, _ in node.value if str(key.value).isdecimal() or key.value == "names"]
        for number, count in Counter(numbers).items():
            if count > 1:
                raise yaml.YAMLError(f"it has the key {number} twice.")
        return super().construct_mapping(node, deep)


def _yaml_names(path: Path) -> list[str]:
    try:
        content = yaml.load(read_text(path), _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise SegmillError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    names = content.get("names") if isinstance(content, dict) else None
    if isinstance(names, dict):
        if missing := [number for number in range(len(names)) if str(number) not in names]:
            raise SegmillError(f"{path} has no name for class {missing[0]}. Number the `names` from 0, with no gap.")
        names = [names[str(number)] for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise SegmillError(f"{path} has no `names`, as a list or by number.")
    if content.get("nc", str(len(names))) != str(len(names)):
        raise SegmillError(f"{path} gives `nc` as {content['nc']}, but has {len(names)} `names`.")
    return names

"""Which files in a folder of cut-outs are not to be imported: those that are held out, or of a class in doubt."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from pathlib import Path

from segmill.engine.categories import spelling
from segmill.engine.language.adjectives import NEAR_COLOURS
from segmill.engine.language.inflection import singular
from segmill.engine.sources.checks.copies import named_after
from segmill.engine.sources.cutout_sets.copies import Copies
from segmill.engine.sources.finding.pairing import stem_of
from segmill.engine.sources.finding.split_lists import listed_as_held_out
from segmill.engine.sources.finding.splits import SET_ASIDE, is_set_aside, split_of_path
from segmill.engine.sources.finding.tree import folder_tree

TWIN = "the same picture is in another category too"
HELD_OUT = "in a validation or test split, or a copy of one that is"

_FIRST = re.compile(r"1[ _-].*s\.")  # as in `1_grapes.png`
_SEVERAL = re.compile(r"(?:[2-9]|two|three|four|five|several|many) (.+)")


def barred_files(
    folder: Path, on_disk: Mapping[str, str], files: Sequence[tuple[str, bytes]], copies: Copies
) -> dict[str, str]:
    """The reasons, by name. `files` are names and hashes, and `on_disk` has the name of each that is in no archive."""
    names = {name for name, _ in files}
    held_out = set(filter(_in_held_out_folder, names))
    if on_disk:
        held_out |= {on_disk[file] for file in listed_as_held_out(folder_tree(folder), on_disk)}
    if held_out == names:  # they were asked for
        held_out.clear()
    if held_out:
        held_out |= set(filter(named_after(held_out), names))
    objects = [(name, copies.posed.get(digest, digest)) for name, digest in files]
    unseen = {own for name, own in objects if name in held_out} - {b""}
    barred = {name: HELD_OUT for name, own in objects if name in held_out or own in unseen}
    barred |= _misfiled(names)
    # One label is wrong, and only the user knows which.
    pictures = [(name, copies.plain.get(digest, digest)) for name, digest in files]
    first = dict[bytes, str]()
    tops = ((name.partition("/")[0], picture) for name, picture in pictures if picture)
    twins = {picture for top, picture in tops if first.setdefault(picture, top) != top}
    return barred | {name: TWIN for name, picture in pictures if picture in twins}


def _misfiled(names: Collection[str]) -> dict[str, str]:
    """Those whose paths say that they may not be of their category. What all its paths say is just their habit."""
    sizes = Counter(name.partition("/")[0] for name in names)
    categories = set(map(spelling, sizes))
    numbered = {name.partition("/")[0] for name in names if _FIRST.match(posixpath.basename(name))}
    doubted = {name: reason for name in names if (reason := _doubt(name, categories, numbered))}
    counts = Counter((name.partition("/")[0], reason) for name, reason in doubted.items())
    habits = {key for key, count in counts.items() if count == sizes[key[0]]}
    return {name: reason for name, reason in doubted.items() if (name.partition("/")[0], reason) not in habits}


def _doubt(name: str, categories: Container[str], numbered: Container[str]) -> str:
    """In the `numbered` folders, a number that begins a name only counts the files."""
    top, *inner, stem = map(spelling, stem_of(name).split("/"))
    denials = "negative", "negatives", "wrong class", f"not {top}", f"no {top}", f"non {top}"
    if any(is_set_aside(folder) or folder in denials for folder in inner):
        return SET_ASIDE
    called = stem.rstrip("0123456789 ")
    counted = None if name.partition("/")[0] in numbered and called[:1].isdecimal() else _SEVERAL.fullmatch(called)
    if counted and counted[1] != top and singular(counted[1]) == top:
        return "named as several objects"
    parts = re.split(" (?:and|with|of(?= .*s$)) ", called)
    things = [
        part for part in parts if len(part) > 2 and part not in top and (part == called or part not in NEAR_COLOURS)
    ]
    others = (name for thing in things for name in (thing, singular(thing)) if name != top)
    return "named after another category" if any(name in categories for name in others) else ""


def _in_held_out_folder(name: str) -> bool:
    """As `cat/val/1.png` is. SOS's `test/test_3` is a category and its prompt."""
    top, _, inner = name.partition("/")
    return not inner.startswith(f"{top}_") and split_of_path(inner) in ("validation", "test")

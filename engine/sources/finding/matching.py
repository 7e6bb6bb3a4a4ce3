"""Finding the files that an annotation file names, all together, so that no file serves two entries."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Match(NamedTuple):
    name: str  # below the folder, or empty
    fault: str = ""  # why there is none


class _Claim(NamedTuple):
    length: int  # parts with which both the entry's path and the file's end
    whole: bool  # whether those are all of the entry's
    name: str
    in_folder: bool  # whether the folder's own name is among them


def match_files(folder: Path, entries: Sequence[Sequence[str]], what: str) -> list[Match]:
    """For each entry, which has one or more paths, the file below `folder` that matches the longest end of one.

    Where entries come to the same file, the longest match has it, and after a tie none does. `what` is for the faults.
    """
    # A link's own name counts, as well as that of the folder that it leads to.
    roots = {Path(os.path.normpath(folder.absolute())).parts, folder.resolve().parts}
    claims = [_claim(str(folder), roots, paths) for paths in entries]
    if any(claim and claim.in_folder for claim in claims):
        # Some entries name this very folder, so one that names another in its place means another.
        claims = [claim if claim and (claim.whole or claim.in_folder) else None for claim in claims]
    # Where a folder has the others, an entry's file is missing from it, and a namesake elsewhere is another's.
    stated = [posixpath.dirname(paths[0].replace("\\", "/")) if paths else "" for paths in entries]
    there = {own for own, claim in zip(stated, claims, strict=True) if own and claim and claim.whole}
    claims = [
        claim if claim and (claim.whole or own not in there) else None
        for own, claim in zip(stated, claims, strict=True)
    ]
    rivals = defaultdict[str, list[_Claim]](list)
    for claim in filter(None, claims):
        rivals[claim.name].append(claim)
    leaders = {name: sorted(found)[-2:] for name, found in rivals.items()}

    def settle(claim: _Claim | None) -> Match:
        if not claim:
            return Match("", f"{what} is missing")
        *others, best = leaders[claim.name]
        if claim != best:
            return Match("", f"{what} is missing, and a file of that name is another entry's")
        if claim in others:
            return Match("", f"{what} could as well be another entry's")
        return Match(claim.name)

    return list(map(settle, claims))


def _claim(folder: str, roots: set[tuple[str, ...]], paths: Sequence[str]) -> _Claim | None:
    """A first path that is there as it stands needs no other. No end has a `..`, so none leaves the folder."""
    claims = []
    for path in paths:
        parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
        first = max((i + 1 for i, part in enumerate(parts) if part == ".."), default=0)
        for start in range(first, len(parts)):
            name = "/".join(parts[start:])
            if os.path.isfile(f"{folder}/{name}"):  # noqa: PTH113  (it takes any name, however long)
                length = len(parts) - start + max(_shared_end(parts[:start], root) for root in roots)
                claims.append(_Claim(length, length == len(parts), name, length > len(parts) - start))
                break
        if claims and claims[0].whole:
            return claims[0]
    return max(claims, key=lambda claim: claim.length, default=None)


def _shared_end(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = list(zip(reversed(one), reversed(other), strict=False))
    return next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))

"""An export's folder. It is filled out of sight, and shows its files only when all of them are whole."""

import contextlib
import os
import posixpath
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.io.folders import locked, require_empty, write_whole

STAGE = ".segmill-export.partial"
SUMMARY = "export.json"
INVENTORY = ".segmill-files"  # a size, a tab and a path on each line, for `overwrite` to go by


@contextlib.contextmanager
def staged(dest: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """A hidden folder in `dest`, whose content moves up if the block succeeds and is removed if it does not.

    With `overwrite`, it then takes the place of an earlier export.
    """
    replacing = overwrite and (dest / INVENTORY).is_file()
    if overwrite and not replacing and (dest / SUMMARY).is_file():
        raise SegmillError(f"{dest} has no list of the files that segmill wrote, so none is removed. Use a new folder.")
    if not overwrite and (dest / INVENTORY).is_file():
        raise SegmillError(f"{dest} already holds an export. Choose a new or empty folder, or use `overwrite`.")
    if not replacing:
        require_empty(dest)
    with locked(dest):
        earlier = _unchanged(dest) if replacing else {}
        stage = dest.resolve() / STAGE
        if stage.exists():  # a killed export's: a living one would hold the lock
            shutil.rmtree(stage)
        stage.mkdir()
        try:
            yield stage
            files = dict(_files(stage))
            if replacing:
                _require_room(dest, earlier, files)
                # While files come and go, both exports' are listed, so a swap that is cut short can be done again.
                _list(dest, [*earlier.items(), *files.items()])
                _remove(dest, earlier)
            else:
                require_empty(dest)
            _list(stage, files.items())
            _move_up(stage, dest)
        finally:
            shutil.rmtree(stage)


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Paths and sizes. Links are not followed, so nothing beyond one is ever taken for an export's."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.stat(follow_symlinks=False).st_size


def _list(folder: Path, files: Iterable[tuple[str, int]]) -> None:
    text = "".join(f"{size}\t{name}\n" for name, size in sorted(files))
    write_whole(folder / INVENTORY, text.encode(errors="surrogateescape"))


def _unchanged(dest: Path) -> dict[str, int]:
    """The earlier export's files that are still as it wrote them, with their sizes."""
    inventory = dest / INVENTORY
    listed = set(inventory.read_text("utf-8", "surrogateescape").splitlines())
    written = inventory.stat().st_mtime_ns
    same_size = ((name, size) for name, size in _files(dest) if f"{size}\t{name}" in listed)
    return {name: size for name, size in same_size if (dest / name).lstat().st_mtime_ns <= written}


def missing_from(dest: Path) -> dict[str, bool]:
    """The files of a finished export that are no longer there, and whether each seems to have been moved within it."""
    if not (dest / INVENTORY).is_file() or (dest / STAGE).exists():
        return {}
    listed = {line.partition("\t")[2] for line in (dest / INVENTORY).read_text("utf-8", "surrogateescape").splitlines()}
    present = {name for name, _ in _files(dest)}
    added = {posixpath.basename(name) for name in present - listed}
    return {name: posixpath.basename(name) in added for name in sorted(listed - present)}


def _folders(names: Iterable[str]) -> list[Path]:
    """The inner ones first."""
    return sorted({folder for name in names for folder in Path(name).parents[:-1]}, reverse=True)


def _require_room(dest: Path, earlier: Collection[str], coming: Collection[str]) -> None:
    blocked = [dest / name for name in coming if name not in earlier and os.path.lexists(dest / name)]
    blocked += [path for path in map(dest.joinpath, _folders(coming)) if path.is_symlink() or path.is_file()]
    if blocked:
        raise SegmillError(f"{blocked[-1]} is not as segmill wrote it, so nothing was removed. Move it away.")


def _remove(dest: Path, earlier: Collection[str]) -> None:
    for name in sorted(earlier, key=lambda name: name != SUMMARY):
        (dest / name).unlink()
    for folder in _folders(earlier):
        with contextlib.suppress(OSError):
            (dest / folder).rmdir()


def _move_up(source: Path, target: Path) -> None:
    # Annotations follow the images that they name, the summary follows those, and the new inventory everything.
    for path in sorted(
        source.iterdir(), key=lambda path: (path.name == INVENTORY, path.name == SUMMARY, path.is_file())
    ):
        if path.is_dir() and (target / path.name).is_dir():
            _move_up(path, target / path.name)
        else:
            path.rename(target / path.name)


def write_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())

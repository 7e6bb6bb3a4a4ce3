"""The folders of a job: the dataset is never written to, and nothing of the user's is overwritten."""

from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import plain
from segmill.engine.io.folders import require_empty
from segmill.engine.io.images import SUFFIXES
from segmill.engine.io.stores import locate, on_store
from segmill.exporters.exporting.destination import INVENTORY, missing_from
from segmill.exporters.extending.target import Target

WORK = ".segmill-augment"


def check_places(source: Path, target: Target, backgrounds: Path | None) -> None:
    dest = target.dest
    own = target.copied or plain(target.dataset.folder)
    if _within(dest, own):
        raise SegmillError(f"{dest} would lie inside the dataset, {own}. Put it elsewhere.")
    if backgrounds and _within(dest, backgrounds):
        raise SegmillError(f"{dest} would lie inside `backgrounds`. Put it elsewhere.")
    for path in filter(None, (source, target.root / target.labels, backgrounds)):
        if _within(path, dest):
            raise SegmillError(f"{path} lies inside {dest}. Choose a new or empty folder.")


def _within(path: Path, folder: Path) -> bool:
    return plain(path).is_relative_to(plain(folder)) or path.resolve().is_relative_to(folder.resolve())


def require_local(dest: str | Path) -> Path:
    if on_store(locate(dest)):
        raise SegmillError(f"{dest} must be a local folder. Copy a dataset from a store, or to one, yourself.")
    return Path(dest)


def work_folder(dest: Path, overwrite: bool) -> Path:
    """`dest` is new, empty, or an earlier job's."""
    work = dest / WORK
    if not ((dest / INVENTORY).is_file() and (work.is_dir() or overwrite)):
        require_empty(dest)
    for name, moved in missing_from(dest).items():
        if name.lower().endswith(SUFFIXES) and (moved or not overwrite):
            how, remedy = ("moved", "") if moved else ("deleted", ", or use `overwrite`")
            raise SegmillError(f"{dest / name} has been {how}, and would be put back. Choose a new folder{remedy}.")
    return work

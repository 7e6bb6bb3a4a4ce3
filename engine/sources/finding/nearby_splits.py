"""The files that may split the photos of a label file which was asked for by name."""

from pathlib import Path

from segmill.engine.sources.finding.split_tables import named_for_splits
from segmill.engine.sources.finding.splits import split_of_folder
from segmill.engine.sources.finding.tree import Tree, folder_tree


def splits_near(file: Path, photos: Path) -> Tree:
    """Those beside it or its photos' folder, or in a `splits/` there, that are named after a split or the splits."""
    own = file.parent.absolute()
    apart = own != photos.absolute() and own.parent == photos.absolute().parent
    root = own.parent if apart else own
    folders = filter(Path.is_dir, {root, own, root / "split", root / "splits"})
    paths = (path for folder in folders for path in folder.iterdir() if path.name != file.name)
    named = (path for path in paths if (split_of_folder(path.stem) or named_for_splits(path.name)) and path.is_file())
    return folder_tree(root, sorted(path.relative_to(root).as_posix() for path in named))

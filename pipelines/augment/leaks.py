"""What is added to a dataset must not bring its own photos in by another way, nor its classes with no label."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from segmill.engine.bank.origins import cut_from_photos, origins, refuse_namesakes
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category, Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable, walk
from segmill.engine.io.images import SUFFIXES
from segmill.engine.io.likeness import Likeness, at_hand, likenesses, originals
from segmill.engine.language.parts import Parts
from segmill.engine.layout.distractors import Classes
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto
from segmill.pipelines.compose.labelled_backgrounds import require_no_class


def check_backgrounds(dataset: LabelledDataset, folder: Path) -> None:
    if not folder.is_dir():
        raise SegmillError(f"`backgrounds`: there is no folder {folder}.")
    names = list(walk(folder, SUFFIXES))
    if not names:
        raise SegmillError(f"`backgrounds`: {folder} holds no images.")
    # A training photo that is known to be empty loses nothing as a background.
    own = (entry for entry in dataset.photos if entry.objects or entry.fault or entry.split != "train")
    for name, entry in _copies(list(zip(names, likenesses(folder, names), strict=True)), dataset, own):
        raise SegmillError(
            f"`backgrounds`: {printable(str(folder / name))} is the dataset's {entry.split} photo "
            f"{entry.photo.name}. Give only other photos, with none of the classes in them."
        )
    classes = Classes(dataset.categories)
    for inner in sorted({part for name in names for part in name.split("/")[:-1]}):
        if inner.isalpha() and classes.named_in(inner):
            raise SegmillError(
                f"`backgrounds`: by its name, the folder {inner} in {folder} shows one of the classes, which would go "
                "unlabelled. Give only photos with none of the classes in them."
            )
    require_no_class(dataset.categories, folder)


def check_cutouts(dataset: LabelledDataset, banks: Sequence[str | Path]) -> None:
    """Of these, only the dataset's classes are pasted."""
    classes = Names(dataset.categories)
    for bank in map(Bank, banks):
        _require_no_parts(dataset, bank, [one for one in _filled(bank) if classes.find(one.name)], "cutouts")
        _require_none_held_out(dataset, bank, "cutouts")


def check_distractors(dataset: LabelledDataset, path: str | Path) -> None:
    bank = Bank(path)
    _require_no_parts(dataset, bank, _filled(bank), "distractors")
    _require_none_held_out(dataset, bank, "distractors")


def _filled(bank: Bank) -> list[Category]:
    return [category for category, segments in zip(bank.categories, bank.header.counts, strict=True) if segments]


def _require_none_held_out(dataset: LabelledDataset, bank: Bank, argument: str) -> None:
    held_out = [entry for entry in dataset.photos if entry.split != "train"]
    pictures = origins([bank]) if held_out else []
    for name, entry in _copies(pictures, dataset, held_out):
        raise SegmillError(
            f"`{argument}`: {name} in {bank.folder} is cut from the dataset's {entry.split} photo "
            f"{entry.photo.name}, so a score would be too high. Give a bank without it."
        )
    refuse_namesakes(f"`{argument}`", pictures, [entry.photo.name for entry in held_out])


def _require_no_parts(dataset: LabelledDataset, bank: Bank, pasted: Sequence[Category], argument: str) -> None:
    """A car shows wheels. Only a bank that was cut from photos with that class knows which of its cars do."""
    parts = Parts(dataset.categories)
    looked_for = Names(bank.categories if cut_from_photos(bank) else ())
    used = {item.category_id for entry in dataset.training for item in entry.objects}
    for category in pasted:
        shown = parts.of(category) & used
        for part in dataset.categories:
            if part.id in shown and not looked_for.find(part.name):
                raise SegmillError(
                    f"`{argument}`: a {category.name!r} of {bank.folder} shows the dataset's {part.name!r}, which "
                    "would go unlabelled. Give a bank without that category."
                )


def _copies(
    pictures: Sequence[tuple[str, Likeness]], dataset: LabelledDataset, entries: Iterable[LabelledPhoto]
) -> list[tuple[str, LabelledPhoto]]:
    """The names of the pictures that are among these photos, each with its photo."""
    photos = [entry for entry in entries if entry.file]
    own = likenesses(dataset.folder, [entry.file for entry in photos])
    files = [entry.file for entry in dataset.photos if entry.file]
    places = originals([likeness for _, likeness in at_hand(pictures, dataset.folder, files)], own)
    return [(name, photos[place]) for (name, _), place in zip(pictures, places, strict=True) if place is not None]

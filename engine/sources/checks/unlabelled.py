"""YOLO and COCO take a photo with no labels for empty. These are the signs that its labels are only somewhere else."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.images import SUFFIXES
from segmill.engine.sources.coco_file import Annotation
from segmill.engine.sources.finding.pairing import bare, shorter
from segmill.engine.sources.finding.tree import Tree
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto
from segmill.engine.sources.source import Skipped
from segmill.engine.wording import counted

FEW_FRAMES = 5

_NUMBERED = re.compile(r"(.*?)([0-9]{1,12})")


def doubt_unlabelled(tree: Tree, photos: list[LabelledPhoto], strays: list[str], orphaned: bool) -> None:
    """Give those a fault. `strays` are text files with no photo, and `orphaned` tells if one has training rows."""
    unlabelled = [entry for entry in photos if not (entry.labels or entry.fault)]
    if not unlabelled:
        return
    misnamed = set(map(_loosely, strays))
    in_other_formats = set(map(bare, tree.ending(".xml", ".json")))
    labelled = set(digests(tree.root, [entry.file for entry in photos if entry.labels])) - {b""}
    numbered = {key for entry in photos if entry.labels and (key := bare(entry.file))[-1:].isdecimal()}
    contents = digests(tree.root, [entry.file for entry in unlabelled])
    for entry, content in zip(unlabelled, contents, strict=True):
        if _loosely(entry.file) in misnamed:
            sign = "a stray one has nearly its name"
        elif bare(entry.file) in in_other_formats:
            sign = "an XML or JSON file has its name"
        elif content in labelled:
            sign = "a copy of it has one"
        elif not numbered.isdisjoint(shorter(bare(entry.file))):
            sign = "it is named after a photo that has one"
        elif orphaned and entry.split == "train":
            sign = "one that has no photo may be its own"
        else:
            continue
        entry.fault = Skipped(entry.photo.name, f"it has no label file, but {sign}")


def note_empty(dataset: LabelledDataset) -> None:
    """Tools save a file for each photo that was only opened. A COCO file has its own note."""
    own = [entry for entry in dataset.training if entry.labels and not entry.fault and dataset.format != "coco"]
    if empty := [entry.photo.name for entry in own if not (entry.objects or entry.left_out)]:
        dataset.notes.append(f"Labelled as showing no object: {counted(len(empty), 'photo')}, such as {empty[0]}.")


def doubt_conflicts(photos: list[LabelledPhoto]) -> None:
    """`a (1).txt` and `a (conflicted copy).json`, with no photos of their own, may be later labels of `a`."""
    named = {key for entry in photos if not entry.file for key in shorter(bare(entry.labels), " (")}
    for entry in photos if named else ():
        if entry.file and not entry.fault and bare(entry.file) in named:
            entry.fault = Skipped(entry.photo.name, "a further label file seems to be named after it")


def doubt_further_labels(photos: list[LabelledPhoto]) -> None:
    """`fixed/a.json` finds no photo. It is of the `a` whose record or boxes it shares, and may have more objects."""
    for stray, entry in namesakes(photos, (entry for entry in photos if entry.split == "train" and entry.objects)):
        theirs, ours = ({item.box for item in one.objects} for one in (stray, entry))
        same_record = (stray.photo.id, stray.photo.width) == (entry.photo.id, entry.photo.width)
        has_more = len(theirs) > len(ours) if theirs & ours else same_record
        if has_more and not entry.fault:
            entry.fault = Skipped(entry.photo.name, "a further label file has objects that its own lacks")


def namesakes(photos: list[LabelledPhoto], among: Iterable[LabelledPhoto]) -> list[tuple[LabelledPhoto, LabelledPhoto]]:
    """Each of those `among` whose photo isn't found, with each training photo that has its name."""
    strays = {PureWindowsPath(entry.photo.name).stem: entry for entry in among if not entry.file}
    found = (entry for entry in (photos if strays else ()) if entry.file and entry.split == "train")
    return [(strays[stem], entry) for entry in found if (stem := PureWindowsPath(entry.file).stem) in strays]


def doubt_owners(photos: list[LabelledPhoto], orphans: list[Annotation]) -> None:
    """An annotation whose image is not listed may be of any empty photo, or of one whose id it spells otherwise."""
    numbers = {_as_number(orphan.image_id) for orphan in orphans}
    for entry in photos if orphans else ():
        if not entry.fault and (not entry.objects or _as_number(entry.photo.id) in numbers):
            entry.fault = Skipped(entry.photo.name, "an annotation whose image is not listed may be its own")


def _as_number(image_id: int | str | None) -> str:
    """What `2` shares with `"002"` and `"2.0"`."""
    return str(image_id).strip().removesuffix(".0").lstrip("0")


def _loosely(name: str) -> str:
    """What `images/a.jpg` shares with `labels/A.txt`, `labels/a.jpg.txt` and `labels/val/a.txt`."""
    stem = bare(name).casefold().rpartition("/")[2]
    return stem.rpartition(".")[0] if stem.endswith(SUFFIXES) else stem


def refuse_shifted(path: Path, dataset: LabelledDataset) -> None:
    """One tool numbers a video's frames from 0 and another from 1, which puts every label on the next frame."""
    if all(entry.file for entry in dataset.photos):
        return
    labels = _numbers(entry.labels for entry in dataset.photos if entry.labels)
    photos = _numbers([*(entry.file for entry in dataset.photos if entry.file), *dataset.unlabelled])
    for start, own in labels.items():
        if len(own) >= FEW_FRAMES and photos.get(start) in ({n + 1 for n in own}, {n - 1 for n in own}):
            raise SegmillError(
                f"In {path}, the label files count from {min(own)} and as many photos from {min(photos[start])}, so "
                "each seems to be named after its neighbour. Number them alike."
            )


def _numbers(names: Iterable[str]) -> dict[str, set[int]]:
    """Those that names end in, by what comes before them, whichever folder of photos, labels or masks they are in."""
    numbers = defaultdict[str, set[int]](set)
    for name in names:
        if found := _NUMBERED.fullmatch(bare(name).replace("masks/", "")):
            numbers[found[1]].add(int(found[2]))
    return numbers

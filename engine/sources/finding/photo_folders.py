"""Where a COCO file's photos are. Each split or camera may number its own alike, so a name that fits proves little."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from segmill.engine.errors import SegmillError
from segmill.engine.io.likeness import plainly_differ
from segmill.engine.sources.finding.pairing import bare
from segmill.engine.sources.finding.splits import split_of_folder, split_of_path, split_of_stem

MOST_FOLDERS = 300  # that are looked into

_USUAL = "JPEGImages", "data", "img", "imgs", "photos", "rgb"
_DERIVED = re.compile(
    r"ann(otation)?|label|instance|mask|seg|result|panoptic|depth|therm|infrared|overlay|pre(view|d)|visuali"
    r"|^(gt|n?ir|vis|runs)$",
    re.IGNORECASE,
)


def photo_folder(annotations: Path, given: Path | None, setting: str) -> Path:
    """The given folder, else the first of `photo_folders`."""
    if given and not given.is_dir():
        raise SegmillError(f"{setting}: there is no folder {given}.")
    return given or photo_folders(annotations)[0]


def photo_folders(annotations: Path, *, panoptic: bool = False) -> list[Path]:
    """The folders in which tools put a file's photos, the most particular first."""
    bases = _bases(annotations)
    folders = _named_after(annotations, panoptic) + [base / "images" for base in bases]
    folders += [*bases, *(base / place for place in _USUAL for base in bases)]
    return [folder for folder in folders if folder.is_dir()]


def _bases(annotations: Path) -> list[Path]:
    own = annotations.parent
    apart = own.absolute().name.casefold().startswith(("annotation", "split"))
    return [own, own.absolute().parent] if apart else [own]


def _named_after(annotations: Path, panoptic: bool) -> list[Path]:
    """instances_default.json goes with default/, and cam1.json with cam1/. But labels.json's labels/ has its masks."""
    of_masks = panoptic or _DERIVED.match(annotations.stem)
    subsets = filter(None, [annotations.stem.partition("_")[2], "" if of_masks else annotations.stem])
    places = "images/{}", "{}/images", "{}_images", "{}_imgs", "images_{}", "{}"
    inner = [place.format(subset) for subset in subsets for place in places]
    return [base / place for place in inner for base in _bases(annotations)]


def own_folder(annotations: Path, found: Path | None, names: Sequence[str], root: Path | None = None) -> Path | None:
    """The one that is meant, of those near the file that have all these `names`. `found` is the usual one that has.

    A folder of the file's own split comes first. Two that fit, with other pictures in them, are refused, but the usual
    one has a rival only in a folder that is named like it or like the file, unless the file is a held-out split's.
    """
    split = split_of_stem(annotations.stem)
    held_out = split not in (None, "train") and not split_of_folder(annotations.absolute().parent.name)
    if found and (found in _named_after(annotations, panoptic=False) or (found == annotations.parent and not held_out)):
        return found
    base = _bases(annotations)[-1]
    base = base if not root or base.is_relative_to(root) else annotations.parent
    near = (folder for folder in islice(_below(base), MOST_FOLDERS) if not (found and folder.samefile(found)))
    fitting = [folder for folder in near if all(os.path.isfile(folder / name) for name in names)]  # noqa: PTH113
    places = {folder: f"{folder.relative_to(base).as_posix()}/" for folder in fitting}
    own = [folder for folder in fitting if split and split_of_path(places[folder]) == split]
    unsplit = [folder for folder in fitting if not split_of_path(places[folder])]
    if any(bare(places[folder]).count("/") == 1 for folder in own):  # `train/imgs`, but not `disparity/train`
        first, *rivals = own
    elif found and held_out:
        first, *rivals = found, *(folder for folder in fitting if split_of_path(places[folder]) != "train")
    elif found:
        hints = _words(annotations.stem) | _words(found.name)
        first, *rivals = found, *own, *(folder for folder in unsplit if _words(places[folder].split("/")[0]) & hints)
    elif candidates := own or (unsplit if split else fitting):
        first, *rivals = candidates
    else:
        return None
    for rival in rivals:
        if any(plainly_differ(first / name, rival / name) for name in names):
            raise SegmillError(
                f"Both {first} and {rival} have photos with the names in {annotations}, and they are other pictures. "
                "Move the file into the folder of its own."
            )
    return first


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", name.casefold()))


def _below(base: Path) -> Iterator[Path]:
    """The folders one and two levels down, but those of masks and other pictures that are made from photos."""

    def inner(folder: Path) -> list[Path]:
        if not os.access(folder, os.R_OK | os.X_OK):
            return []
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir() and not entry.name.startswith(".")]
        return [folder / name for name in sorted(names) if not _DERIVED.search(name)]

    tops = inner(base)
    yield from tops
    for top in tops:
        yield from inner(top)

"""The names of the images that `augment` adds. A dataset may have some from an earlier run."""

import posixpath
import re
from itertools import count

from segmill.engine.sources.labelled import LabelledDataset
from segmill.engine.sources.source import Skipped

ADDED = "`augment` made it from other photos"

_MADE = re.compile(r"(^|/)segmill\d*-\d{6,}\.\w+$")


def free_prefix(names: list[str]) -> str:
    taken = {posixpath.basename(name).partition("-")[0].casefold() for name in names}
    words = (f"segmill{number if number > 1 else ''}" for number in count(1))
    return f"{next(word for word in words if word not in taken)}-"


def skip_earlier_images(dataset: LabelledDataset) -> None:
    """They repeat the objects of other photos, which may be on the other side of a split."""
    made = [entry for entry in dataset.photos if _MADE.search(entry.file)]
    for entry in made:
        entry.fault = entry.fault or Skipped(entry.photo.name, ADDED)
    if held_out := [entry.photo.name for entry in made if entry.split != "train"]:
        dataset.notes.append(
            f"`augment` made {len(held_out):,} of the held-out images, such as {held_out[0]}, so a score on them is "
            "too high. Split a dataset before you augment it."
        )

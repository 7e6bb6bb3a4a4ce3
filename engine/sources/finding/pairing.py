"""Pairing photos with the label files or masks that are named after them, one to one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from segmill.engine.io.files import printable

MISSING = "the photo is missing"
TIED = "several photos or label files have that name"

_ROLE = r"jpegimages|pngimages|images?|imgs?|img_dir|photos|labels?|annotations?|annots?|anns?|ann_dir|xmls?|jsons?"
_ROLE_IN_FOLDER = re.compile(rf"^({_ROLE})($|[ _-])|[ _-]({_ROLE})$")

Key = Callable[[str], str]
Rule = tuple[Key, Key]  # a photo and a label file go together if these give both the same text, and that isn't empty


class Pairs(NamedTuple):
    photos: dict[str, str]  # by label file
    tied: set[str]  # photos and label files that could pair in several ways

    def fault(self, label: str) -> str:
        if label in self.photos:
            return ""
        return TIED if label in self.tied else MISSING


def stem_of(name: str) -> str:
    """The path less its suffix, spelt the same whichever system saved it."""
    folder, slash, file = printable(name).rpartition("/")
    return folder + slash + (file.rpartition(".")[0] or file)


def bare(name: str) -> str:
    """What `images/train/a.jpg`, `train/labels/a.txt` and `train_images/a.png` share: `train/a`."""
    folder, _, stem = stem_of(name).rpartition("/")
    return _bare_folder(folder) + stem


@lru_cache(4096)
def _bare_folder(folder: str) -> str:
    parts = (_ROLE_IN_FOLDER.sub("", part) for part in folder.casefold().split("/"))
    return "".join(f"{part}/" for part in parts if part)


def shorter(key: str, separators: str = " _.(-") -> list[str]:
    """What a file may be named after: `a (2)` and `a_2` after `a`."""
    return [key[:at] for at, letter in enumerate(key) if letter in separators]


def pair(photos: Iterable[str], labels: Iterable[str], rules: Sequence[Rule]) -> Pairs:
    """Each rule pairs some of what the rules before it left."""
    pairs = Pairs({}, set())
    photos = list(photos)
    labels = list(labels)
    for photo_key, label_key in rules:
        if not labels:
            break
        photos_by_key = _grouped(photos, photo_key)
        for key, own in _grouped(labels, label_key).items():
            found = photos_by_key.get(key, []) if key else []
            if len(own) == len(found) == 1:
                pairs.photos[own[0]] = found[0]
            elif found:
                pairs.tied.update(own, found)
        settled = {*pairs.photos, *pairs.photos.values(), *pairs.tied}
        photos = [name for name in photos if name not in settled]
        labels = [name for name in labels if name not in settled]
    return pairs


def _grouped(names: list[str], key: Key) -> dict[str, list[str]]:
    groups = defaultdict[str, list[str]](list)
    for name in names:
        groups[key(name)].append(name)
    return groups

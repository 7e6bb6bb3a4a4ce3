"""Which side of a split a segment or a photo is on. Neither seeds nor any setting but the share has a say.

A family, the segments of one photo or prompt, is held out for validation if its hash is in the lowest share of hashes.
Where that leaves a side without a category, a family changes sides. A photo goes where the segments cut from it are.
Families that were cut from copies of one photo are one, whatever the copies were called. A cut-out file is
linked to its photo by its pixels, if it still has the photo's frame, or by a telling name.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from segmill.engine.bank.origins import before_retouching, path_ends, photo_stem, telling_stems
from segmill.engine.bank.prepare import photo_family
from segmill.engine.bank.reader import Bank
from segmill.engine.io.likeness import Likeness, likeness_in, originals
from segmill.kernels.arrays import Host


class Split:
    def __init__(self, banks: Sequence[Bank], validation_share: float) -> None:
        self._photos = [_photos_of(bank) for bank in banks]
        self._heads = _heads(_links([photo for photos in self._photos for photo in photos]))
        self._threshold = int(validation_share * 2**32)
        moved = (_moved(bank, self._joined(bank.index["family"]), self._threshold) for bank in banks)
        self._moved = sorted(set[int]().union(*moved))

    def _joined(self, families: Host) -> Host:
        if not self._heads:
            return families
        return np.array([self._heads.get(family, family) for family in families.tolist()], families.dtype)

    def held_out(self, families: Host) -> Host:
        """A bool for each."""
        families = self._joined(families)
        return np.asarray((families < self._threshold) ^ np.isin(families, self._moved))

    def photos_held_out(self, folder: str, names: Sequence[str], likenesses: Sequence[Likeness]) -> list[bool | None]:
        """For each photo below the folder. Copies go together. None fits neither side."""
        firsts = _heads(_copies(likenesses))
        keys = [firsts.get(place, place) for place in range(len(names))]
        hashes = {key: xxhash.xxh32_intdigest(photo_family(names[key]).encode()) for key in keys}
        bound = {key: set[bool]() for key in keys}
        for photos in filter(None, self._photos):
            found = _Sources(photos, self).sides(folder, names, likenesses)
            for key, own in zip(keys, found, strict=True):
                bound[key] |= own
        free = [key for key in hashes if not bound[key]]
        sides = {key: min(found) if len(found) == 1 else None for key, found in bound.items()}
        sides |= {key: hashes[key] < self._threshold for key in free}
        taken = [side for side in sides.values() if side is not None]
        if free and len(taken) > 1 and len(set(taken)) == 1:
            sides[min(free, key=lambda key: abs(hashes[key] - self._threshold))] = not taken[0]
        return [sides[key] for key in keys]


class _Photo(NamedTuple):
    """One that a bank was cut from: an annotated photo, or a file in a folder of cut-outs."""

    family: int
    name: str
    likeness: Likeness  # empty in banks of the first release
    annotated: bool


def _photos_of(bank: Bank) -> list[_Photo]:
    """Keys name them, as in "day/0001.jpg#7" and "dog/0001.png"."""
    families, rows = np.unique(bank.index["family"], return_index=True)
    photos = []
    for family, segment in zip(families.tolist(), map(bank.segment, rows.tolist()), strict=True):
        name = photo_family(segment.key.rpartition("#")[0]) if segment.annotated else segment.key
        photos.append(_Photo(family, name, likeness_in(segment.provenance), segment.annotated))
    return photos


def _copies(pictures: Sequence[Likeness]) -> Iterator[tuple[int, int]]:
    """Places of two that are one picture. Whole ones are tried first, or a cut-out would find only itself."""
    whole = [place for place, picture in enumerate(pictures) if picture.whole]
    parts = [place for place, picture in enumerate(pictures) if not picture.whole]
    order = whole + parts
    found = originals(pictures, [pictures[place] for place in order])
    return ((place, order[first]) for place, first in enumerate(found) if first is not None)


def _links(photos: Sequence[_Photo]) -> Iterator[tuple[int, int]]:
    """Pairs of families that come from one photo."""
    for one, other in _copies([photo.likeness for photo in photos]):
        yield photos[one].family, photos[other].family
    namesakes = defaultdict[str, list[int]](list)
    for photo in photos:
        if photo.annotated:
            namesakes[photo_stem(photo.name)].append(photo.family)
    for photo in photos:
        if source := before_retouching(photo.name):
            yield photo.family, namesakes.setdefault(source, [photo.family])[0]
        elif photo.annotated:
            yield from (
                (photo.family, namesakes[stem][0]) for stem in telling_stems(photo.name)[:-1] if stem in namesakes
            )
    cutouts = sorted((photo for photo in photos if not photo.annotated), key=lambda photo: len(photo_stem(photo.name)))
    for photo in cutouts:
        if stems := telling_stems(photo.name):
            yield from ((photo.family, family) for stem in stems for family in namesakes.get(stem, ()))
            namesakes.setdefault(photo_stem(photo.name), [photo.family])


def _heads(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """For each number that pairs link to a lower one, the lowest."""
    lower = dict[int, int]()

    def head(number: int) -> int:
        while number in lower:
            number = lower[number]
        return number

    for pair in pairs:
        low, high = sorted(map(head, pair))
        if low != high:
            lower[high] = low
    return {number: head(number) for number in lower}


class _Sources:
    """The sides of the photos that a bank was cut from."""

    def __init__(self, photos: Sequence[_Photo], split: Split) -> None:
        self._likenesses = [photo.likeness for photo in photos]
        self._sides = split.held_out(np.array([photo.family for photo in photos])).tolist()
        self._by_name = dict[str, bool]()
        self._by_end = defaultdict[str, set[bool]](set)
        for photo, side in zip(photos, self._sides, strict=True):
            if photo.annotated:
                self._by_name[photo.name] = side
            for end in path_ends(photo.name) if photo.annotated else telling_stems(photo.name):
                self._by_end[end].add(side)

    def sides(self, folder: str, names: Sequence[str], likenesses: Sequence[Likeness]) -> list[set[bool]]:
        """For each photo, by its pixels or, failing that, by its name."""
        found = [set() if place is None else {self._sides[place]} for place in originals(likenesses, self._likenesses)]
        for side, place in zip(self._sides, originals(self._likenesses, likenesses), strict=True):
            if place is not None:
                found[place].add(side)
        return [own or self._named(folder, photo_family(name)) for own, name in zip(found, names, strict=True)]

    def _named(self, folder: str, name: str) -> set[bool]:
        """The side of the photo with that name or, failing that, of all whose paths end most like this one's."""
        if name in self._by_name:
            return {self._by_name[name]}
        return next((self._by_end[end] for end in path_ends(f"{folder}/{name}") if end in self._by_end), set())


def _moved(bank: Bank, families: Host, threshold: int) -> set[int]:
    """The families that change sides, so that both sides have each category, or at least something."""
    categories = bank.index["category"].astype(np.int64)
    # [categories,2] segments, for training and held out
    counts = np.bincount(2 * categories + (families < threshold), minlength=2 * len(bank.categories)).reshape(-1, 2)
    one_sided = np.count_nonzero(counts, axis=1) == 1
    if not one_sided.any():
        return set()
    movable = np.isin(families, families[one_sided[categories]])
    pairs, sizes = np.unique(categories[movable] << 32 | families[movable], return_counts=True)
    holds = defaultdict[int, dict[int, int]](dict)  # a family's segments in each category
    members = defaultdict[int, list[int]](list)  # a one-sided category's families
    for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
        category, family = divmod(pair, 2**32)
        holds[family][category] = size
        if one_sided[category]:
            members[category].append(family)
    indivisible = {category for category, own in members.items() if len(own) == 1}
    moved = set[int]()

    def side(family: int) -> int:
        return int((family < threshold) != (family in moved))

    def can_go(family: int) -> bool:
        return all(counts[c, side(family)] > size or c in indivisible for c, size in holds[family].items())

    def cost(family: int) -> tuple[int, int, int]:
        """The best takes no category from training, and brings the other side most of those that it lacks."""
        lost = 0 if side(family) else len(indivisible & holds[family].keys())
        brought = sum(not counts[c, 1 - side(family)] for c in holds[family].keys() - indivisible)
        return lost, -brought, abs(family - threshold)

    def move(family: int) -> None:
        for category, size in holds[family].items():
            counts[category, side(family)] -= size
            counts[category, 1 - side(family)] += size
        moved.symmetric_difference_update({family})

    for category in sorted(members.keys() - indivisible, key=lambda category: (len(members[category]), category)):
        if not counts[category].all() and (able := list(filter(can_go, members[category]))):
            move(min(able, key=cost))
    if not counts.sum(0).all() and len(holds) > 1:
        move(min(holds, key=cost))
    return moved

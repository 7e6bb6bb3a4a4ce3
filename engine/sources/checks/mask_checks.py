"""What only several masks together tell: that their values don't mean what they would be read as."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from segmill.engine.errors import SegmillError
from segmill.engine.io.images import UnusableError, read_ids
from segmill.engine.sources.finding.tree import SAMPLE
from segmill.engine.sources.id_masks import VOID, distinct, object_ids
from segmill.kernels.arrays import Host

ALL_ROUND = 0.9  # of a mask's edge
LIKE_SIZED = 0.25  # of an object's largest piece
FEW = 4  # values. Fewer show no habit of their set's
MOST_VALUES = 20  # that are looked at in one mask


def require_zero_background(root: Path, names: Sequence[str], backgrounds: Collection[int], *, one_class: bool) -> None:
    """Refuse a set in which another value lies round the objects of most masks. `backgrounds` count as 0."""
    masks = defaultdict[int, list[str]](list)
    for name, ids, _ in _some(root, names):
        ids[np.isin(ids, list(backgrounds))] = 0
        if ids.min() < ids.max():
            masks[surrounding(ids, one_class=one_class)].append(name)
    total = sum(map(len, masks.values()))
    for value, own in masks.items():
        if value and 2 * len(own) > total:
            what = f"colour #{value:06x}" if value > 0xFFFF else f"value {value}"
            raise SegmillError(
                f"In most masks, such as {root / own[0]}, the {what} lies all round the edge, as a background does. "
                "Save them with 0 for the background, and the objects or classes from 1."
            )


def surrounding(ids: Host, *, one_class: bool) -> int:
    """The value that looks like the background. Several classes may fill a picture, but one leaves some of it over."""
    edge = np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]])
    values, counts = np.unique(edge, return_counts=True)
    value = int(values[counts.argmax()])
    share = counts.max() / edge.size
    zeros = np.count_nonzero(ids == 0)
    if not zeros and value in VOID and (not one_class or 1 in ids):  # void is no object either
        return 0
    if not zeros and one_class:
        return value if share > 0.5 else 0
    return value if share > ALL_ROUND and np.count_nonzero(ids == value) > zeros else 0


def require_one_palette(root: Path, names: Sequence[str]) -> None:
    """Masks of classes are read by index. An optimiser numbers each file's colours anew."""
    seen = dict[int, tuple[int, str]]()
    for name, ids, palette in _some(root, names):
        colours = [] if palette is None else palette.tolist()
        for value in distinct(ids).tolist() if colours else ():
            index = colours.index(colours[value])  # classes may share a colour
            other_index, other = seen.setdefault(colours[value], (index, name))
            if index != other_index:
                raise SegmillError(
                    f"{root / other} and {root / name} have one colour at different places in their palettes, so the "
                    "places are no classes. Give each class's colour in a labelmap.txt, as name:red,green,blue::"
                )


def require_one_object_each(root: Path, names: Sequence[str]) -> None:
    """Refuse a set in which most values lie in several like-sized pieces. Few objects are cut up so by others."""
    scattered = list[str]()
    total = 0
    for name, pixels, _ in _some(root, names):
        ids = object_ids(pixels)
        for value in [value for value in distinct(ids).tolist() if value][:MOST_VALUES]:
            if like_sized_pieces(ids == value) > 1:
                scattered.append(name)
            total += 1
    if total >= FEW and 2 * len(scattered) > total:
        raise SegmillError(
            f"In masks such as {root / scattered[0]}, most values lie in several separate pieces, so they don't seem "
            "to number objects. If they are classes, list `background` and then each of them in a classes.txt. "
            "Otherwise give each object a value of its own, or all of them the same one."
        )


def like_sized_pieces(mask: Host, least_area: int = 1) -> int:
    areas = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask, np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return int(np.count_nonzero(areas >= max(least_area, LIKE_SIZED * areas.max(initial=0))))


def refuse_trimaps(root: Path, names: Sequence[str]) -> None:
    """Of one class's masks. Where a second value is the first's rim, the two are no separate objects."""
    rimmed = []
    total = 0
    for name, pixels, _ in _some(root, names):
        ids = object_ids(pixels, VOID if 1 in pixels else ())
        outermost = distinct(ids[cv2.dilate((pixels == 0).view(np.uint8), np.ones((3, 3), np.uint8)) > 0])
        if len(distinct(ids)) == 3 and len(outermost) == 2:  # each count includes the background
            rimmed.append(name)
        total += bool(ids.any())
    if len(rimmed) >= 2 and 2 * len(rimmed) > total:
        raise SegmillError(
            f"In masks such as {root / rimmed[0]}, one value lies all round the other, as in a trimap. Save them "
            "with one value for the objects, and 0 for the rest."
        )


def _some(root: Path, names: Sequence[str]) -> Iterator[tuple[str, Host, Host | None]]:
    """From all over the set, with their values and palettes. A bad mask is named when it is read again."""
    for name in names[:: 1 + len(names) // SAMPLE]:
        with suppress(UnusableError):
            yield name, *read_ids(root / name)

"""YOLO's rows have no heading. These are the signs, over a whole set, that their columns mean something else."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from segmill.engine.errors import SegmillError

BOX_ROUNDING = 0.01  # of the photo's side, by which a point may lie outside its box
FIXED_LENGTHS = range(6, 13)  # of numbers such as 0.123456. Those in full precision vary by chance
FEW = 4  # rows that may look so by chance

Row = tuple[float, ...]


class RowHabits:
    def __init__(self) -> None:
        self._sixths = set[float]()  # of the rows that have one number after a box
        self._landmarks = Counter[bool]()  # of the rows that are taken for polygons
        self._tracked = Counter[bool]()  # of the same

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if len(row) == 6:
                self._sixths.add(row[5])
            if len(row) >= 7 and len(row) % 2:
                self._tracked[_ends_in_track(row)] += 1
            if len(row) >= 9:
                self._landmarks[_has_landmarks(row)] += 1

    def refuse_other_columns(self, root: Path) -> None:
        if _are_angles(self._sixths):
            raise SegmillError(
                f"The rows of {root} have a sixth number that seems to be an angle, and tools differ in how they "
                "measure that. Write each oriented box as its four corners."
            )
        if self._tracked[True] > max(FEW, self._tracked[False]):
            raise SegmillError(
                f"The rows of {root} seem to end in a score and a track's id, which would be read as a point of an "
                "outline. Remove those two columns."
            )
        if self._landmarks[True] > max(FEW, self._landmarks[False]):
            raise SegmillError(
                f"The rows of {root} seem to begin with a box, and so are no polygons. If landmarks follow, give "
                "their number in a data.yaml, as in `kpt_shape: [5, 2]`. If an outline does, remove the box."
            )


def are_glued(lines: list[list[str]]) -> bool:
    """Files that end in no line break, once joined, have a row's class on the end of the number before it.

    That shows where all the other numbers have as many digits as each other.
    """
    if max(map(len, lines), default=0) < 9 or len(lines[0]) < 2 or (usual := len(lines[0][1])) not in FIXED_LENGTHS:
        return False
    odd = ((at, line) for line in lines for at, word in enumerate(line) if at and len(word) != usual)
    joints = (
        at % 2 == 0 and 4 <= at < len(line) - 4 and len(line[at]) > usual and not line[at].startswith(("0.0", "-"))
        for at, line in odd
    )
    return next(joints, False) and all(joints)


def _are_angles(sixths: set[float]) -> bool:
    """Whether they are neither scores nor tracks' ids."""
    scores = all(0 <= value <= 1 for value in sixths)
    lowest = 0 if max(sixths, default=0) < 2 * len(sixths) else 1  # ids from 0 leave few gaps
    return not (scores or all(value >= lowest and value.is_integer() for value in sixths))


def _ends_in_track(row: Row) -> bool:
    """An outline may end on the photo's bottom edge, at 1, but then has another point there."""
    *rest, last = row[2::2]
    return last >= 1 and last.is_integer() and max(rest) < 1 and 0 <= row[-2] <= 1


def begins_with_box(row: Row) -> bool:
    """Whether its first four numbers are the box of all the later points."""
    if len(row) < 13 or not _has_landmarks(row):
        return False
    spans = (max(row[start::2]) - min(row[start::2]) for start in (5, 6))
    return all(abs(span - side) <= BOX_ROUNDING for span, side in zip(spans, row[3:5], strict=True))


def _has_landmarks(row: Row) -> bool:
    """Read as a box, its first four numbers hold all the later points. A polygon's second would be among them."""
    _, x, y, w, h, *rest = row

    def inside(across: float, down: float) -> bool:
        return abs(across - x) <= w / 2 + BOX_ROUNDING and abs(down - y) <= h / 2 + BOX_ROUNDING

    return not inside(w, h) and all(map(inside, rest[::2], rest[1::2]))

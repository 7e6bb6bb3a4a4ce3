"""Each category's pose and size: what the user says of it, or else what is safe for its name and usual for the kind."""

from collections.abc import Sequence

import numpy as np

from segmill.engine.bank.origins import cut_from_photos
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Category, Names
from segmill.engine.errors import SegmillError
from segmill.engine.language.pose import gives_pose, told_by_pose, told_by_size
from segmill.engine.language.position import gives_direction
from segmill.engine.layout.choice.catalogue import Catalogue, listing
from segmill.engine.layout.kind import Habit
from segmill.engine.layout.settings import ClassSettings, LayoutSettings
from segmill.kernels.arrays import Host

FILLED = 0.97  # of its box, by a mask that is only that
NEARLY_ALL = 0.9
FEW = 3  # segments

# `shortest` and `longest` are 0 where the kind of layout decides. `category` is a position in the dataset's, or -1.
# Categories that differ only by size are scaled by one factor: `largest` is the longest side of any of their segments.
RULE = np.dtype(
    [
        *((name, np.float64) for name in ("flip", "rotate", "max_angle", "stretch", "shortest", "longest")),
        ("own_size", np.bool_),
        ("largest", np.int64),
        ("category", np.int64),
    ]
)


class Rules:
    def __init__(self, catalogue: Catalogue, layout: LayoutSettings, habits: Sequence[Habit]) -> None:
        """`habits` are those of the catalogue's categories."""
        self._banks = catalogue.banks
        self._layout = layout
        given = _by_category(catalogue, layout)
        self._posed = told_by_pose([one.name for one in catalogue.categories])
        unsized = {
            one.name: position
            for position, (one, habit) in enumerate(zip(catalogue.categories, habits, strict=True))
            if not (habit.sized or layout.own_size or given.get(one, ClassSettings()).size)
        }
        self.in_proportion = dict[int, int]()  # the RULE's `largest`, by a category's position
        for group in told_by_size([one.name for one in catalogue.categories]):
            if members := [unsized[name] for name in group & unsized.keys()]:
                self.in_proportion |= dict.fromkeys(members, _longest_side(catalogue, members))
        self._boxed = set[str]().union(*map(_cut_by_boxes, catalogue.banks))
        self._tables = []
        for b, (bank, positions) in enumerate(zip(catalogue.banks, catalogue.positions, strict=True)):
            rules = []
            for own, position in zip(bank.categories, positions.tolist(), strict=True):
                if position < 0 or b == catalogue.distractor_bank:
                    rules.append(self._rule(set(), ClassSettings(), Habit(), -1))
                    continue
                category = catalogue.categories[position]
                names = {own.name, category.name}
                rules.append(self._rule(names, given.get(category, ClassSettings()), habits[position], position))
            self._tables.append(np.array(rules, RULE))
        every = np.concatenate(self._tables)
        self.sized = bool(every["longest"].any() or every["own_size"].any())  # whether any has a size of its own
        self.notes = []
        for cause, still in {"names give a pose": self._posed, "masks are boxes": self._boxed}.items():
            held = [one.name for one in catalogue.pasted_categories() if one.name in still and one not in given]
            if held and (layout.rotate or layout.stretch):
                self.notes.append(
                    f"Neither turned nor stretched, since their {cause} (see layout.classes): {listing(held)}."
                )
        if self.in_proportion:
            sized = listing([catalogue.categories[position].name for position in sorted(self.in_proportion)])
            self.notes.append(f"These keep their cut-outs' relative sizes, which their names give: {sized}.")

    def _rule(self, names: set[str], given: ClassSettings, habit: Habit, position: int) -> tuple[float, ...]:
        """`names` are the category's, in its bank and in the dataset."""
        layout = self._layout
        flip = habit.flip if layout.flip is None else layout.flip
        rotate = layout.rotate
        stretch = layout.stretch
        if any(map(gives_direction, names)):
            flip = 0
        if names & self._posed or names & self._boxed or any(map(gives_pose, names)):
            rotate = stretch = 0
        if given.max_angle is not None:
            rotate = layout.rotate or 1
        return (
            flip if given.flip is None else given.flip,
            rotate,
            next(angle for angle in (given.max_angle, layout.max_angle, habit.max_angle) if angle is not None),
            stretch if given.stretch is None else given.stretch,
            *(given.size if isinstance(given.size, tuple) else (0, 0)),
            given.size == "own" or (layout.own_size and not given.size) or position in self.in_proportion,
            self.in_proportion.get(position, 0),
            position,
        )

    def of(self, segments: Host) -> Host:
        """The RULE for each of these segments."""
        rules = np.empty(segments.shape, RULE)
        for b, (bank, table) in enumerate(zip(self._banks, self._tables, strict=True)):
            own = segments >> 32 == b
            rules[own] = table[bank.index["category"][segments[own] & 0xFFFFFFFF]]
        return rules


def _cut_by_boxes(bank: Bank) -> set[str]:
    """The categories whose masks were painted from boxes. Turned, such a one's box is too large for what it shows."""
    if not cut_from_photos(bank):
        return set()
    rows = bank.index
    filled = rows["area"] >= FILLED * rows["width"] * rows["height"]
    counts = np.bincount(rows["category"], filled, len(bank.categories))
    totals = zip(bank.categories, counts, bank.header.counts, strict=True)
    return {category.name for category, count, total in totals if total >= FEW and count >= NEARLY_ALL * total}


def _longest_side(catalogue: Catalogue, positions: list[int]) -> int:
    """Among the segments of the categories at these positions."""
    longest = 0
    for bank, own in zip(catalogue.banks, catalogue.positions, strict=True):
        rows = bank.index[np.isin(own, positions)[bank.index["category"]]]
        longest = max(longest, int(np.maximum(rows["width"], rows["height"]).max(initial=0)))
    return longest


def _by_category(catalogue: Catalogue, layout: LayoutSettings) -> dict[Category, ClassSettings]:
    if not layout.classes:
        return {}
    names = Names(catalogue.categories)
    given = dict[Category, ClassSettings]()
    for name, settings in layout.classes.items():
        category = names.require(name, "layout.classes")
        if category in given:
            raise SegmillError(f"layout.classes has two entries for {category.name!r}.")
        given[category] = settings
    return given

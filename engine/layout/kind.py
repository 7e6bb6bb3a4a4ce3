"""What a kind of layout decides: how many objects a scene has, how large they are and, if it likes, where they go.

The planner does the rest: it chooses segments that can reach those sizes, turns and flips them, finds places for those
that have none, and keeps them visible.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmill.engine import plugins
from segmill.engine.categories import Category
from segmill.engine.layout.like.profile import Profile
from segmill.engine.layout.settings import KINDS, LayoutSettings
from segmill.kernels.arrays import Host

ATTEMPTS = 60  # at laying out one scene


class Draw(NamedTuple):
    """The scenes to lay out. Random numbers must come from their seed, indices and attempts alone."""

    seed: int
    indices: Host  # [B]
    attempts: Host  # [B]
    counts: Host  # [B] objects, as `layout.objects` asks
    width: int
    height: int
    in_turn: bool = False  # with `use_once`: a scene must have the same count at every attempt


class Wanted(NamedTuple):
    counts: Host  # [B]
    areas: Host  # [B,K] of the masks, largest first. With 0, any segment will do
    centres: Host | None = None  # [B,K,2] x and y. With None, the planner finds places
    before: Host | None = None  # [B] objects in all earlier scenes, from a kind that has its own counts in turn


class Spots(NamedTuple):
    """In pixels. An object's foot is the middle of its lower edge."""

    lengths: Host  # [B,K] of the segments' longer sides
    feet: Host  # [B,K,2] x and y
    reaches: Host  # [B,K,2] how far from there a foot may be, across and down


class Habit(NamedTuple):
    """A category's pose, where the recipe doesn't give it."""

    max_angle: float = 30.0
    flip: float = 0.0
    sized: bool = False  # whether the kind keeps it to sizes that are seen to be its own


class Layout:
    # Whether a scene must have all its objects at their sizes. Otherwise one that finds no place is left out.
    strict = False
    by_category = False  # whether it has `spots`
    fingerprint = ""  # of any file that it reads
    profile: Profile | None = None  # of a dataset that it imitates

    def __init__(self, settings: LayoutSettings, width: int, height: int) -> None:
        self.settings = settings
        self.slots = settings.objects[1]
        self.notes = list[str]()  # for the user, on what it has read

    def with_slots(self, slots: int) -> "Layout":
        """The same, for scenes of up to so many objects."""
        other = copy.copy(self)
        other.slots = slots
        return other

    def meet(self, categories: Sequence[Category], pasted: Sequence[Category]) -> list[Habit]:
        """Called once, with the dataset's categories and those that have segments. One for each of the first."""
        return [Habit()] * len(categories)

    def wanted(self, draw: Draw) -> Wanted:
        raise NotImplementedError

    def spots(self, draw: Draw, categories: Host) -> Spots | None:
        """Sizes and places for objects of these [B,K] categories: positions among the dataset's, or -1 for none."""
        return None

    def order(self, segments: Host, counts: Host) -> Host | None:
        """[B,K] slots from back to front, for the chosen segments (MEMBER). With None, they stay as they are."""
        return None

    def scales(self, segments: Host, areas: Host) -> Host:
        """[B,K] factors that bring the segments to the wanted areas."""
        return np.asarray(np.sqrt(areas / segments["area"]))


def open_layout(settings: LayoutSettings, width: int, height: int) -> Layout:
    layout: Layout = plugins.load(KINDS, settings.kind).Kind(settings, width, height)
    return layout

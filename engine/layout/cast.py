"""A scene's cast: which segments it has, how large and how posed, from back to front. Placing them comes after."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segmill.engine.layout.choice.catalogue import Tables
from segmill.engine.layout.choice.selection import OVERHANG, choose, in_turn, large_enough
from segmill.engine.layout.kind import Draw, Layout, Spots, Wanted
from segmill.engine.layout.placement import AIM
from segmill.engine.layout.pose import POSE, set_shapes
from segmill.engine.layout.rules import Rules
from segmill.engine.layout.settings import SelectionSettings
from segmill.engine.layout.sizes import object_counts
from segmill.engine.rng import Purpose, draws
from segmill.kernels.arrays import Host

TURN_ATTEMPTS = 20  # with `use_once`, a scene that its own segments can't make is drawn freely after these
DETAILED_SIDE = 64  # pixels. A shorter segment is only a blur at the size of a learnt layout's large objects
LARGEST_SIZED = 0.2  # of the canvas's shorter side, for the largest of the classes that differ only by size


class Cast(NamedTuple):
    counts: Host  # [B]
    segments: Host  # [B,K] numbers in the catalogue
    poses: Host  # [B,K] POSE
    aims: Host  # [B,K] AIM
    areas: Host  # [B,K] of the masks

    @property
    def used(self) -> Host:
        return np.asarray(np.arange(self.segments.shape[1]) < self.counts[:, None])

    def reordered(self, order: Host) -> "Cast":
        return Cast(self.counts, *(np.take_along_axis(array, order, 1) for array in self[1:]))


def merged(*casts: Cast) -> Cast:
    """As one: those that stand higher in the frame at the back or, where that isn't known, the larger."""
    used = np.concatenate([cast.used for cast in casts], 1)
    cast = Cast(used.sum(1), *(np.concatenate(arrays, 1) for arrays in zip(*(one[1:] for one in casts), strict=True)))
    depth = np.where(np.isnan(cast.aims["y"]), -cast.areas, cast.aims["y"])
    return cast.reordered(np.argsort(np.where(used, depth, np.inf), axis=1, kind="stable"))


@dataclass(frozen=True)
class Caster:
    """The labelled objects have one, and the distractors another."""

    tables: Tables
    selection: SelectionSettings
    kind: Layout
    rules: Rules
    objects: tuple[int, int]
    seed: int
    distracts: bool = False

    @property
    def by_category(self) -> bool:
        """Whether an object's category decides its size. Otherwise its size decides which segments it may be."""
        return self.kind.by_category or self.rules.sized

    def cast(self, indices: Host, attempts: Host, width: int, height: int) -> Cast:
        counts, before = object_counts(self.seed, indices, *self.objects)
        draw = Draw(self.seed, indices, attempts, counts, width, height, self.selection.use_once)
        wanted = self.kind.wanted(draw)
        if self.distracts:  # they take only their sizes from the kind
            wanted = Wanted(np.minimum(counts, wanted.counts), wanted.areas)
        draw = draw._replace(counts=wanted.counts)
        before = before if wanted.before is None else wanted.before
        picks = self._pick(draw, 0 * wanted.areas if self.by_category else wanted.areas, before)
        rules = self.rules.of(self.tables.numbers(picks))
        spots = self.kind.spots(draw, rules["category"])
        if self.by_category:
            picks, scales = self._sized_by_category(draw, picks, wanted, spots, rules)
        else:
            scales = self._scales(picks, wanted)

        chosen = self.tables.members.array[picks]
        poses = self._poses(draw, chosen, scales, wanted.centres, rules)
        areas = poses["scale"] ** 2 * chosen["area"]
        cast = Cast(draw.counts, self.tables.numbers(picks), poses, self._aims(picks.shape, spots), areas)
        return merged(cast) if self.by_category else cast

    def _pick(self, draw: Draw, areas: Host, before: Host) -> Host:
        """[B,K] positions among the members. `before` counts the objects of all earlier scenes."""
        selection = self.selection
        members = self.tables.members.array
        picks = choose(
            members=members,
            groups=self.tables.groups,
            shelves=self.tables.shelves,
            seed=draw.seed,
            indices=draw.indices,
            attempts=draw.attempts,
            counts=draw.counts,
            areas=areas,
            enlargement=float(selection.max_enlargement),
            single_category=float(selection.single_category),
            group=selection.group,
            width=draw.width,
            height=draw.height,
        )
        if selection.use_once:
            own = draw.attempts < TURN_ATTEMPTS
            picks[own] = in_turn(members, draw.seed, before[own], draw.counts[own], self.kind.slots)
        order = self.kind.order(members[picks], draw.counts)
        return picks if order is None else np.take_along_axis(picks, order, 1)

    def _scales(self, picks: Host, wanted: Wanted) -> Host:
        scales = self.kind.scales(self.tables.members.array[picks], wanted.areas)
        if self.selection.use_once or self.by_category:
            return np.asarray(np.minimum(scales, self.selection.max_enlargement))
        return scales

    def _sized_by_category(
        self, draw: Draw, picks: Host, wanted: Wanted, spots: Spots | None, rules: Host
    ) -> tuple[Host, Host]:
        """The picks, with larger segments of their categories for those that are too small, and their scales."""
        uniforms = draws(draw.seed, Purpose.CLASS_SIZES, draw.indices, picks.shape[1])
        shares = rules["shortest"] + uniforms * (rules["longest"] - rules["shortest"])
        lengths = np.where(shares > 0, shares * min(draw.width, draw.height), spots.lengths if spots else 0)
        members = self.tables.members.array
        own = np.minimum(1, LARGEST_SIZED * min(draw.width, draw.height) / np.maximum(rules["largest"], 1))

        def scales(picks: Host) -> Host:
            longer = np.maximum(members["width"][picks], members["height"][picks])
            chosen = np.where(lengths > 0, lengths / longer, self._scales(picks, wanted))
            return np.where(rules["own_size"], own, chosen)

        if not self.selection.use_once:
            areas = np.where(
                rules["own_size"] | (lengths > 0), scales(picks) ** 2 * members["area"][picks], wanted.areas
            )
            least = areas / self.selection.max_enlargement**2
            tables = self.tables
            picks = large_enough(members, tables.groups, tables.shelves, tables.shelf_of(picks), picks, least, draw)
        tiny = np.maximum(members["width"][picks], members["height"][picks]) < DETAILED_SIDE
        most = np.where(tiny & (shares == 0), self.selection.max_enlargement, np.inf)
        return picks, np.minimum(scales(picks), most)

    def _poses(self, draw: Draw, chosen: Host, scales: Host, centres: Host | None, rules: Host) -> Host:
        poses = np.zeros(chosen.shape, POSE)
        poses["width"] = chosen["width"]
        poses["height"] = chosen["height"]
        if centres is None:
            poses["x"] = np.nan
        else:
            poses["x"] = centres[..., 0]
            poses["y"] = centres[..., 1]
        fitting = np.minimum(draw.width / poses["width"], draw.height / poses["height"])
        poses["scale"] = np.minimum(scales, OVERHANG * fitting)

        slots = chosen.shape[1]
        uniforms = draws(draw.seed, Purpose.POSE, draw.indices, 5 * slots).reshape(-1, 5, slots)
        flip, rotate, turn, widen, slant = uniforms.swapaxes(0, 1)
        set_shapes(
            poses,
            mirror=np.where(flip < rules["flip"], -1, 1),
            degrees=np.where(rotate < rules["rotate"], rules["max_angle"] * (2 * turn - 1), 0),
            aspect=(1 + rules["stretch"]) ** (2 * widen - 1),
            shear=rules["stretch"] * (slant - 0.5),
        )
        return poses

    def _aims(self, shape: tuple[int, ...], spots: Spots | None) -> Host:
        aims = np.zeros(shape, AIM)
        aims["distracts"] = self.distracts
        if spots:
            aims["x"], aims["y"] = np.moveaxis(spots.feet, -1, 0)
            aims["across"], aims["down"] = np.moveaxis(spots.reaches, -1, 0)
        else:
            aims["y"] = np.nan
        return aims

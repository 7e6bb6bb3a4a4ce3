"""From sample indices to their plan. A scene depends on nothing but the settings, the seed, its index and attempt."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from segmill.engine.backgrounds.base import Backgrounds
from segmill.engine.backgrounds.hosts import Hosts
from segmill.engine.backgrounds.photos import Photos
from segmill.engine.backgrounds.whole_hosts import WholeHosts
from segmill.engine.errors import SegmillError
from segmill.engine.layout.camouflage import hidden
from segmill.engine.layout.cast import Cast, Caster, merged
from segmill.engine.layout.choice.catalogue import Catalogue
from segmill.engine.layout.choice.selection import relative_frequencies
from segmill.engine.layout.kind import ATTEMPTS, Draw, Layout, Wanted
from segmill.engine.layout.placement import place
from segmill.engine.layout.plan import CROP, Plan
from segmill.engine.layout.protected import Protected, nothing_protected, protect_hosts
from segmill.engine.layout.regions import Regions
from segmill.engine.layout.settings import LayoutSettings, SelectionSettings
from segmill.engine.layout.sizes import object_counts
from segmill.engine.rng import Purpose, draws
from segmill.kernels.arrays import Host
from segmill.kernels.records import CELL_HEIGHT, CELL_WIDTH, LAYER

CROWDED_ATTEMPTS = 12  # after these, an object that finds no place among protected ones is left out
ROOMLESS_ATTEMPTS = 18  # and after these, a host is taken to have no room for any


@dataclass(frozen=True)
class Planner:
    catalogue: Catalogue
    backgrounds: Backgrounds | None
    layout: LayoutSettings
    caster: Caster
    distractors: Caster | None
    regions: Regions | None
    seed: int
    width: int  # with `own_sizes`, a typical scene's
    height: int
    drops_hidden: bool = True  # silhouettes, where their photo has their colour

    @property
    def kind(self) -> Layout:
        return self.caster.kind

    @property
    def selection(self) -> SelectionSettings:
        return self.caster.selection

    @property
    def own_sizes(self) -> bool:
        """Whether each scene has the size of its host."""
        return isinstance(self.backgrounds, WholeHosts)

    def size_of(self, crop: tuple[int, ...]) -> tuple[int, int]:
        """The width and height of the scene with that CROP."""
        return (crop[1], crop[2]) if self.own_sizes else (self.width, self.height)

    def sized_for(self, plan: Plan) -> "Planner":
        """With the size of the plan's scenes, which must all have the same."""
        if not self.own_sizes:
            return self
        width, height = self.size_of(plan.crops[0].item())
        return replace(self, width=width, height=height)

    def _by_size(self, indices: Host) -> list[tuple["Planner", Host]]:
        """A planner for each size among these scenes, with the positions of those that have it."""
        if not isinstance(self.backgrounds, WholeHosts):
            return [(self, np.arange(len(indices)))]
        positions = defaultdict[tuple[int, int], list[int]](list)
        for position, index in enumerate(indices.tolist()):
            positions[self.backgrounds.pick(index)[1:]].append(position)
        return [(replace(self, width=w, height=h), np.array(own)) for (w, h), own in positions.items()]

    def plan(self, indices: Host, attempts: Host | None = None, limit: int = ATTEMPTS) -> Plan:
        """Each scene at its first attempt, from `attempts` on, in which everything finds a place."""
        attempts = np.zeros_like(indices) if attempts is None else attempts
        if not self.own_sizes:
            return self._plan(indices, attempts, limit)
        groups = self._by_size(indices)
        parts = [planner._plan(indices[own], attempts[own], limit) for planner, own in groups]
        order = np.argsort(np.concatenate([own for _, own in groups]))
        return Plan(*(np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True)))

    def _plan(self, indices: Host, attempts: Host, limit: int) -> Plan:
        if attempts.max() >= limit:
            raise self._impossible()
        plan = self.attempt(indices.copy(), attempts.copy())
        failed = ~(plan.labelled.any(1) | self.left_empty(indices))
        if self._may_lack_room:
            failed &= attempts < ROOMLESS_ATTEMPTS
        if failed.any():
            plan.put(failed, self._plan(indices[failed], attempts[failed] + 1, limit))
        return plan

    def check(self) -> list[str]:
        """Refuse settings whose fullest scenes are hard to lay out, now rather than hours into a job. Returns notes."""
        fewest, most = self.layout.objects
        indices = np.arange(8 * (most - fewest + 1))
        fullest = indices[object_counts(self.seed, indices, fewest, most)[0] == most]
        plain = replace(self, layout=structs.replace(self.layout, empty=0.0), distractors=None, drops_hidden=False)
        plan = plain.plan(fullest, limit=ATTEMPTS // 3)
        if self.regions and not plan.counts.any():
            raise SegmillError(
                "layout.regions: no object of these sizes can stand in the regions and stay in sight. A region holds "
                "objects' feet, so leave room above it."
            )
        notes = self._check_sizes(plan)
        if self._may_blend_in and 2 * replace(plain, drops_hidden=True).plan(fullest).counts.sum() < plan.counts.sum():
            notes.append(
                "Most objects are left out, being flat in the backgrounds' own colour. Give other backgrounds."
            )
        return notes

    def _check_sizes(self, plan: Plan) -> list[str]:
        if not self._reaches_sizes or not plan.counts.any():
            return []
        wanted = np.zeros(plan.areas.shape)
        for planner, own in self._by_size(plan.indices):
            wanted[own] = planner._wanted(plan.indices[own], plan.attempts[own], plan.counts[own]).areas
        wanted = wanted[plan.used]
        short = (plan.areas[plan.used] < 0.5 * wanted).mean()
        if short > 0.1 and not self.own_sizes:  # a few panoramas are no fault of the settings
            raise SegmillError(
                f"The layout is impossible: the segments are too long and thin for {short:.0%} of the objects to reach "
                f"their size on a {self.width}x{self.height} canvas. Change layout.size_shares or layout.size_edges."
            )
        too_large = wanted > self.catalogue.tables.shelves["largest"][0] * self.selection.max_enlargement**2
        if not too_large.any():
            return []
        return [
            f"No segment is large enough for {too_large.mean():.0%} of the objects. They are all the largest one, "
            "enlarged further. Lower `size` or layout.size_edges."
        ]

    def rarer_categories(self) -> dict[str, float]:
        """Categories with no segment large enough for some sizes, and how often they come for their weight."""
        if not self._reaches_sizes:
            return {}
        indices = np.arange(2000)
        counts, _ = object_counts(self.seed, indices, *self.layout.objects)
        areas = self._wanted(indices, np.zeros_like(indices), counts).areas
        areas[: int(len(indices) * self.selection.single_category), 1:] = 0
        shelves = self.catalogue.tables.shelves
        rates = relative_frequencies(shelves, areas[areas > 0], self.selection.max_enlargement)
        names = [self.catalogue.categories[position].name for position in shelves["category"].tolist()]
        return {name: rate for rate, name in sorted(zip(rates.tolist(), names, strict=True)) if rate < 0.9}

    @property
    def _reaches_sizes(self) -> bool:
        return self.kind.strict and not (self.selection.use_once or self.caster.by_category)

    def _impossible(self) -> SegmillError:
        layout = self.layout
        return SegmillError(
            f"The layout is impossible: {layout.objects[1]} objects of these sizes and shapes can't go on a "
            f"{self.width}x{self.height} canvas with each {layout.min_visible:.0%} visible and "
            f"{layout.mean_visible:.0%} on average. Lower `objects`, or layout.size_edges, min_visible or mean_visible."
        )

    def _wanted(self, indices: Host, attempts: Host, counts: Host) -> Wanted:
        return self.kind.wanted(Draw(self.seed, indices, attempts, counts, self.width, self.height))

    def attempt(
        self, indices: Host, attempts: Host, protected: Protected | None = None, photo: Host | None = None
    ) -> Plan:
        """One try at each scene. One that fails has no labelled objects. `photo` is a caller's own background."""
        cast = self._cast(indices, attempts)
        crops = self._crops(indices)
        if isinstance(self.backgrounds, Hosts):
            protected = protect_hosts([self.backgrounds.view(crop) for crop in crops.tolist()])
        if self._may_lack_room:
            cast.counts[attempts >= ROOMLESS_ATTEMPTS] = 0
        levels = np.zeros(cast.segments.shape, np.int64)
        layers = np.zeros(cast.segments.shape, LAYER)
        colours = self.catalogue.flat_colours(cast.segments, cast.used)
        # A photo's own objects, its region, sizes that names give or gaps between silhouettes may leave no room.
        hemmed_in = np.isfinite(colours[..., 0]).sum(1) > 1
        hemmed_in |= bool(protected or self.regions or self.caster.rules.in_proportion)
        crowded = attempts >= np.where(hemmed_in, CROWDED_ATTEMPTS, ATTEMPTS)
        patience = CROWDED_ATTEMPTS if self.selection.use_once else 0  # a segment that is left out loses its turn
        may_drop = crowded | ((attempts >= patience) & (not self.kind.strict))
        placed = place(
            seed=self.seed,
            indices=indices,
            attempts=attempts,
            counts=cast.counts,
            poses=cast.poses,
            aims=cast.aims,
            allowed=self.regions.cells(crops, self.width, self.height) if self.regions else _anywhere(len(indices)),
            coarse=self.catalogue.coarse_masks(cast.segments, cast.used),
            colours=colours,
            protected=protected or nothing_protected(len(indices)),
            promise=(float(self.layout.min_visible), float(self.layout.mean_visible)),
            width=self.width,
            height=self.height,
            may_drop=may_drop,
            levels=levels,
            layers=layers,
        )
        flat = np.isfinite(colours[..., 0]) & placed & self.drops_hidden
        for b in np.flatnonzero(flat.any(1)).tolist():
            placed[b] &= ~self._hidden(colours[b], layers[b], crops[b].item(), photo)
        slots = [cast.segments, levels, cast.areas, layers, cast.aims["distracts"].copy()]
        if may_drop.any() or self.distractors or flat.any():
            order = np.argsort(~placed, axis=1, kind="stable")
            slots = [np.take_along_axis(array, order, 1) for array in slots]
        return Plan(indices, attempts, placed.sum(1), crops, *slots)

    def _hidden(self, colours: Host, layers: Host, crop: tuple[int, ...], photo: Host | None) -> Host:
        """[K] bool: the silhouettes that wouldn't show on their photo. A generated background is never flat."""
        if photo is not None:
            return hidden(colours, layers, photo, (0, self.width, self.height, 0, 0))
        if isinstance(self.backgrounds, Photos):
            return hidden(colours, layers, self.backgrounds.small(crop[0]), crop)
        return np.zeros(len(layers), bool)

    def _cast(self, indices: Host, attempts: Host) -> Cast:
        cast = self.caster.cast(indices, attempts, self.width, self.height)
        cast.counts[self.left_empty(indices)] = 0
        if not self.distractors:
            return cast
        return merged(cast, self.distractors.cast(indices, attempts, self.width, self.height))

    def left_empty(self, indices: Host) -> Host:
        """[B] bool: the scenes that are to have no labelled object pasted."""
        return np.asarray(draws(self.seed, Purpose.EMPTY, indices, 1)[:, 0] < self.layout.empty)

    @property
    def _may_blend_in(self) -> bool:
        return isinstance(self.backgrounds, Photos) and any(bank.header.silhouettes for bank in self.catalogue.banks)

    @property
    def _may_lack_room(self) -> bool:
        return isinstance(self.backgrounds, Hosts) or self.regions is not None or self._may_blend_in

    def _crops(self, indices: Host) -> Host:
        if not self.backgrounds:
            return np.array([(-1, 0, 0, 0, 0)] * len(indices), CROP)
        crops = []
        for index, (x, y) in zip(
            indices.tolist(), draws(self.seed, Purpose.BACKGROUND, indices, 2).tolist(), strict=True
        ):
            number, width, height = self.backgrounds.pick(index)
            # The canvas's cells are the background's, whose stored bytes can then serve wherever no object is.
            left = int(x * ((width - self.width) // CELL_WIDTH + 1)) * CELL_WIDTH
            top = int(y * ((height - self.height) // CELL_HEIGHT + 1)) * CELL_HEIGHT
            crops.append((number, width, height, left, top))
        return np.array(crops, CROP)


def _anywhere(scenes: int) -> Host:
    return np.empty((scenes, 0), bool)

"""A recipe with its inputs opened: the host's share of making samples, which any process can do."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from segmill.engine.backgrounds.base import Backgrounds, Canvas
from segmill.engine.backgrounds.generated import Generated
from segmill.engine.backgrounds.hosts import Hosts
from segmill.engine.backgrounds.photos import Photos, photos_in
from segmill.engine.backgrounds.whole_hosts import WholeHosts
from segmill.engine.compositor.draw import Masks
from segmill.engine.compositor.labels import Labeller
from segmill.engine.compositor.reader import Files, Share
from segmill.engine.effects.relighter import Light, Relighter, method_of
from segmill.engine.expressions.scene import Vocabulary
from segmill.engine.expressions.writer import write_expressions
from segmill.engine.layout.cast import Caster
from segmill.engine.layout.choice.catalogue import Catalogue, open_catalogue
from segmill.engine.layout.distractors import with_distractors
from segmill.engine.layout.kind import open_layout
from segmill.engine.layout.plan import Plan
from segmill.engine.layout.planner import Planner
from segmill.engine.layout.regions import Regions
from segmill.engine.layout.rules import Rules
from segmill.engine.layout.settings import SelectionSettings
from segmill.engine.models.licences import licence_of
from segmill.engine.sample import Sample
from segmill.engine.sources.dataset import kept_open
from segmill.engine.stopwatch import Stopwatch
from segmill.exporters.dataset.identity import REVISION
from segmill.exporters.dataset.manifest import Manifest
from segmill.kernels.jpeg_tables import Located
from segmill.pipelines.compose.bare_backgrounds import keep_bare
from segmill.pipelines.compose.leaks import (
    leave_out_unseen,
    parts_notes,
    require_fresh,
    require_none_held_out,
    require_one_class_each,
    require_one_split,
)
from segmill.pipelines.recipes.idle import idle_settings
from segmill.pipelines.recipes.recipe import Recipe

FINE_QUALITY = 95
# Raised by any release in which a recipe gives other samples, so that no dataset is made by two.
SAMPLES_REVISION = 9

_encode = msgspec.json.Encoder().encode


class Report(NamedTuple):
    """What a step tells the summary."""

    seconds: dict[str, float]
    skipped: dict[str, str]  # unusable backgrounds


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    planner: Planner

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.recipe, self.planner)

    @property
    def files(self) -> Files:
        return Files(self.planner.catalogue, self.planner.backgrounds)

    @cached_property
    def _labeller(self) -> Labeller:
        keeps_light = self.recipe.look.keeps_light and not self.relighter.changes_pixels
        return Labeller(self.planner, keeps_light=keeps_light)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.planner.catalogue.categories)

    @cached_property
    def relighter(self) -> Relighter:
        planner = self.planner
        return method_of(self.recipe.relight)(self.recipe.relight, planner.seed, planner.width, planner.height)

    @cached_property
    def light(self) -> Callable[[str | None], Light]:
        """The relighter, loaded for a device. A process loads its model once."""
        return cache(self.relighter.load)

    def notes(self) -> list[str]:
        """What the user should know of the inputs and settings."""
        planner = self.planner
        return [
            *planner.catalogue.notes,
            *(planner.backgrounds.notes if planner.backgrounds else ()),
            *parts_notes(planner.catalogue),
            *planner.kind.notes,
            *planner.caster.rules.notes,
            *(planner.regions.notes if planner.regions else ()),
            *idle_settings(self.recipe, planner.catalogue),
        ]

    def skipped(self) -> dict[str, str]:
        """The backgrounds' files that are known to go unused even if no sample is made, with the reasons."""
        photos = self.planner.backgrounds
        if not isinstance(photos, Photos):
            return {}
        return dict.fromkeys(photos.passed_over, "not of an image format that is read") | photos.skipped

    def plan(self, indices: range) -> tuple[Plan, Report]:
        watch = Stopwatch()
        backgrounds = self.planner.backgrounds
        with watch("plan"):
            plan = self.planner.plan(np.arange(indices.start, indices.stop))
        skipped = dict(backgrounds.skipped) if backgrounds else {}
        if backgrounds:
            backgrounds.skipped.clear()
        return plan, Report(watch.take(), skipped)

    def read(self, share: Share) -> list[Located]:
        return self.files.read(share)

    def samples(self, masks: Masks) -> list[Sample]:
        return self._label(masks, Counter(), Stopwatch())

    def _label(self, masks: Masks, tally: Counter[str], watch: Stopwatch) -> list[Sample]:
        settings = self.recipe.expressions
        seed = self.planner.seed
        with watch("labels"):
            labelled = self._labeller.label(masks, tally)
        if settings.enabled:
            with watch("expressions"):
                for index, (sample, known) in zip(masks.plan.indices.tolist(), labelled, strict=True):
                    if any(item.origin == "box" for item in sample.objects):
                        continue  # what is said of sizes and places goes by masks
                    sample.expressions = write_expressions(
                        sample, set(known.unlabelled), self._vocabulary, settings, seed, index, others=known.others
                    )
                    tally["expressions"] += len(sample.expressions)
        for index, (sample, _) in zip(masks.plan.indices.tolist(), labelled, strict=True):
            self.relighter.annotate(sample, index)
        return [sample for sample, _ in labelled]

    def serialise(self, masks: Masks) -> tuple[list[bytes], Counter[str], Report]:
        tally = Counter[str]()
        watch = Stopwatch()
        samples = self._label(masks, tally, watch)
        with watch("labels"):
            texts = [_encode(sample) for sample in samples]
        return texts, tally, Report(watch.take(), {})

    def draft(self) -> Manifest:
        """The manifest, less its shards. A model's weights are read for it, so missing ones are found here."""
        planner = self.planner
        inputs: dict[str, Any] = {
            "bank": planner.catalogue,
            "backgrounds": planner.backgrounds,
            "regions": planner.regions,
        }
        fingerprints = {name: source.fingerprint for name, source in inputs.items() if source}
        fingerprints |= {planner.layout.kind: planner.kind.fingerprint, "model": self.relighter.fingerprint()}
        fingerprints[REVISION] = str(SAMPLES_REVISION)
        stored = self.recipe.stored()
        banks = planner.catalogue.banks
        sources = [f"{len(bank):,} segments from {bank.header.source}" for bank in banks]
        sources += [
            f"Backgrounds from {name}" for name in stored["backgrounds"].values() if isinstance(name, str) and name
        ]
        models = {name: licence for bank in banks for name, licence in bank.header.models.items()}
        for key in self.relighter.model_settings:
            name = stored["relight"][self.recipe.relight.table][key]
            models[name] = licence_of(name)
        return Manifest(
            segmill_version=version("segmill"),
            recipe=stored,
            fingerprints={name: fingerprint for name, fingerprint in fingerprints.items() if fingerprint},
            sources=sources,
            models=models,
            categories=planner.catalogue.categories,
            ordered=planner.catalogue.ordered,
            like=planner.kind.profile or {},
        )


def open_job(recipe: Recipe, *, encoded: bool = True) -> Job:
    """Every mistake in the recipe or its inputs that can be seen before any pixel is drawn is raised here.

    A job that is not `encoded` hands over pixels, to which the recipe's JPEG quality doesn't apply.
    """
    if recipe.backgrounds.folder or not recipe.backgrounds.annotations:
        return _job(recipe, encoded)
    with kept_open(Path(recipe.backgrounds.annotations)) as hosts:
        job = _job(recipe, encoded)
    for bank in job.planner.catalogue.banks:
        require_none_held_out(hosts, bank, "`hosts`")
    require_fresh(hosts, job.planner.catalogue.banks)
    return job


def _job(recipe: Recipe, encoded: bool) -> Job:
    seed = recipe.seed
    if recipe.selection.split == "validation":
        seed ^= 1 << 62  # scenes of its own, not the training scenes' layouts and backgrounds over again
    width, height = (0, 0) if recipe.size == "host" else recipe.size
    backgrounds = _backgrounds(recipe, seed, width, height, encoded)
    if isinstance(backgrounds, WholeHosts):
        width, height = backgrounds.survey()
    hosted = backgrounds.categories if isinstance(backgrounds, Hosts) else []
    catalogue = open_catalogue(recipe.banks, recipe.selection, hosted)
    if isinstance(backgrounds, Photos):
        leave_out_unseen(backgrounds, catalogue.banks)
    if isinstance(backgrounds, Photos) and not isinstance(backgrounds, Hosts):
        keep_bare(backgrounds, catalogue)
    if catalogue.split and isinstance(backgrounds, Photos):
        backgrounds.keep_side(catalogue.split, recipe.selection.split)
    planner = _planner(recipe, catalogue, backgrounds, seed, width, height)
    require_one_class_each(planner.catalogue)
    require_one_split(planner.catalogue.banks)
    planner.catalogue.notes.extend(planner.check())
    return Job(recipe, planner)


def _planner(
    recipe: Recipe, catalogue: Catalogue, backgrounds: Backgrounds | None, seed: int, width: int, height: int
) -> Planner:
    layout = recipe.layout
    if recipe.distractors.path:
        catalogue = with_distractors(catalogue, recipe.distractors.path, recipe.selection.split)
    kind = open_layout(layout, width, height)
    rules = Rules(catalogue, layout, kind.meet(catalogue.categories, catalogue.pasted_categories()))
    distractors = None
    if catalogue.distractors:
        objects = recipe.distractors.objects
        freely = SelectionSettings(group=1)
        own_seed = seed ^ 1 << 60  # not the labelled objects' draws over again
        distractors = Caster(catalogue.distractors, freely, kind.with_slots(objects[1]), rules, objects, own_seed, True)
    return Planner(
        catalogue=catalogue,
        backgrounds=backgrounds,
        layout=layout,
        caster=Caster(catalogue.tables, recipe.selection, kind, rules, layout.objects, seed),
        distractors=distractors,
        regions=Regions(Path(layout.regions), backgrounds) if layout.regions else None,
        seed=seed,
        width=width,
        height=height,
    )


def _backgrounds(recipe: Recipe, seed: int, width: int, height: int, encoded: bool) -> Backgrounds | None:
    settings = recipe.backgrounds
    relighter = method_of(recipe.relight)
    # Pixels that go into the samples unchanged lose nothing more if they are kept at the samples' own quality.
    unchanged = encoded and not relighter.changes_pixels
    canvas = Canvas(width, height, recipe.quality if unchanged else max(recipe.quality, FINE_QUALITY))
    if settings.annotations:
        folder = Path(settings.folder) if settings.folder else None
        kind = WholeHosts if recipe.size == "host" else Hosts
        kept = {"keep_boxes": settings.keep_boxes, "keep_ignored": settings.keep_ignored}
        return kind(Path(settings.annotations), folder, settings.complete, seed, canvas, **kept)
    if settings.folder:
        return photos_in(Path(settings.folder), settings.object_free, seed, canvas)
    return None if relighter.makes_background else Generated(seed, canvas)

"""From a batch's masks to its samples' labels."""

from bisect import bisect
from collections import Counter
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import structs

from segmill.engine.backgrounds.host_masks import visible_part
from segmill.engine.backgrounds.hosts import Hosts
from segmill.engine.bank.format import Appearance
from segmill.engine.categories import Category
from segmill.engine.compositor.draw import Masks
from segmill.engine.compositor.knowledge import (
    ANYTHING,
    NOTHING_ELSE,
    Evidence,
    SegmentEvidence,
    combined,
    conclude,
    of_host,
)
from segmill.engine.compositor.occlusion import mark_hidden
from segmill.engine.expressions.attributes import Attributes, attributes, true_pair
from segmill.engine.language.nouns import RelatedCategories, kind
from segmill.engine.layout.planner import Planner
from segmill.engine.sample import Rle, Sample, SceneObject

SIZE_BINS = ("small", "medium", "large")


class _Segment(NamedTuple):
    category: Category
    key: str
    attributes: Attributes
    evidence: Evidence
    colour_pair: str
    lightness: tuple[int, ...]


class Labeller:
    def __init__(self, planner: Planner, *, keeps_light: bool = True) -> None:
        """`keeps_light` is whether a segment that is lighter than another is sure to stay so."""
        self._keeps_light = keeps_light
        self._planner = planner
        self._catalogue = planner.catalogue
        self._backgrounds = planner.backgrounds
        self._by_id = {category.id: category for category in self._catalogue.categories}
        self._every = frozenset(self._by_id)
        hosted = self._backgrounds.categories if isinstance(self._backgrounds, Hosts) else []
        self._hosted = frozenset(category.id for category in hosted)
        self._evidence = SegmentEvidence(self._catalogue)
        self._segment = lru_cache(8192)(self._read_segment)
        self._related = lru_cache(None)(lambda category_id: self._relations(category_id))

    @cached_property
    def _relations(self) -> RelatedCategories:
        return RelatedCategories(self._catalogue.categories)

    def _read_segment(self, number: int) -> _Segment:
        segment = self._catalogue.segment(number)
        category = self._catalogue.category(number)
        if segment.shows:  # a plate was measured with its pizza
            segment = structs.replace(segment, colour="", appearance=Appearance())
        known = attributes(category, segment.phrase, segment.colour, segment.description, segment.features)
        pair = true_pair(category, known, segment.appearance.colour_pair)
        lightness = segment.appearance.lightness if self._keeps_light and not kind(category).person else None
        return _Segment(category, segment.key, known, self._evidence(number), pair, lightness or ())

    def label(self, masks: Masks, tally: Counter[str]) -> list[tuple[Sample, Evidence]]:
        """Each sample, with no expressions yet, and what it is known to show unlabelled."""
        labelled = [self._sample(masks, b, tally) for b in range(len(masks.plan.indices))]
        tally["replanned"] += int((masks.plan.attempts > 0).sum())
        return labelled

    def _sample(self, masks: Masks, b: int, tally: Counter[str]) -> tuple[Sample, Evidence]:
        crop = masks.plan.crops[b].item()
        width, height = self._planner.size_of(crop)
        size_limits = [edge * width * height for edge in self._planner.layout.size_edges[1:3]]
        uncovered, *texts = masks.runs.rle(b, masks.plan.counts.item(b), width * height)
        objects, behind = self._background(crop, uncovered)
        hosted = [item.category_id for item in objects]
        sources = [behind]

        columns = masks.plan.segments[b], masks.runs.areas[b], masks.runs.boxes[b], masks.placed[b]
        rows = zip(texts, *(column.tolist() for column in columns), strict=False)
        distractors = 0
        for text, number, area, box, placed in rows:
            if not area:
                continue
            segment = self._segment(number)
            sources.append(segment.evidence)
            if number >> 32 == self._catalogue.distractor_bank:
                distractors += 1
                continue
            item = SceneObject(
                id=len(objects) + 1,
                category_id=segment.category.id,
                category=segment.category.name,
                phrase=segment.attributes.phrase,
                segment=segment.key,
                bbox=tuple(box),
                area=area,
                visible_fraction=area / placed,
                iscrowd=0,
                origin="pasted",
                segmentation=Rle((height, width), text),
                colour=segment.attributes.colour,
                description=segment.attributes.description,
                features=segment.attributes.features,
                colour_pair=segment.colour_pair,
                lightness=segment.lightness,
            )
            objects.append(item)
            tally[SIZE_BINS[bisect(size_limits, placed)]] += 1
        tally["objects"] += len(objects)
        mark_hidden(objects[len(hosted) :], masks.showing(b).tolist(), masks.runs, b)

        evidence = combined(sources)
        pasted = [item.category_id for item in objects[len(hosted) :]]
        known = conclude(evidence, self._every, hosted, pasted, self._related)
        sample = Sample(
            width=width,
            height=height,
            exhaustive=known.exhaustive,
            objects=objects,
            expressions=[],
            background=self._backgrounds.name(crop[0]) if self._backgrounds else "",
            neg_category_ids=known.absent,
            not_exhaustive_category_ids=known.not_exhaustive,
            distractors=distractors,
        )
        return sample, evidence

    def _background(self, crop: tuple[int, ...], uncovered: str) -> tuple[list[SceneObject], Evidence]:
        """What shows of a host's own objects, and what is known of the rest."""
        backgrounds = self._backgrounds
        if not backgrounds:  # the relighter invents one
            return [], ANYTHING
        if not isinstance(backgrounds, Hosts):
            return [], NOTHING_ELSE if backgrounds.object_free else ANYTHING
        view = backgrounds.view(crop)
        objects = []
        for number, cropped in enumerate(view.objects, 1):
            category = self._by_id[cropped.category_id]
            visible = visible_part(cropped, uncovered)
            item = SceneObject(
                id=number,
                category_id=category.id,
                category=category.name,
                phrase=attributes(category, "", "", "", ()).phrase,
                segment=cropped.annotation_id,
                bbox=visible.bbox,
                area=visible.area,
                visible_fraction=visible.area / max(visible.area, cropped.whole_area),
                iscrowd=int(cropped.crowd),
                origin="box" if cropped.boxed else "host",
                segmentation=visible.mask,
            )
            objects.append(item)
        return objects, of_host(view, self._hosted, backgrounds.complete)

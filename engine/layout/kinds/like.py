"""Each class's sizes, places and tilt from a labelled dataset, with nearer objects in front."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from segmill.engine.categories import Category, Names
from segmill.engine.language.pose import survives_mirror
from segmill.engine.layout.choice.catalogue import listing
from segmill.engine.layout.kind import ATTEMPTS, Draw, Habit, Layout, Spots, Wanted
from segmill.engine.layout.like.examples import UNIFORMS, Examples
from segmill.engine.layout.like.profile import profile_of
from segmill.engine.layout.like.survey import Survey, read_survey
from segmill.engine.layout.like.tilt import ANY_WAY, learnt_angle
from segmill.engine.layout.settings import LayoutSettings
from segmill.engine.layout.sizes import FULL_SIZE_ATTEMPTS
from segmill.engine.rng import Purpose, draws
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

MASKS_READ = 4000  # for their tilt, shared between the classes
LEAST_MASKS_READ = 16  # of a class
EASING = 0.92  # of an object's length, at each late attempt on a crowded photo


class Kind(Layout):
    by_category = True

    def __init__(self, settings: LayoutSettings, width: int, height: int) -> None:
        super().__init__(settings, width, height)
        survey = read_survey(Path(settings.like))
        self._categories = survey.categories
        self._examples = Examples(survey)
        self._angles = _angles(survey)
        self.profile = profile_of(survey.counts, survey.boxes)
        self.notes = [
            f"The layout is learnt from {counted(len(survey.objects), 'object')} in {counted(survey.photos, 'photo')}."
        ]
        turned = [one.name for one, angle in zip(survey.categories, self._angles, strict=False) if angle == ANY_WAY]
        if turned and settings.max_angle is None and settings.rotate:
            self.notes.append(f"Seen to lie any way round, so turned by up to {ANY_WAY:g}°: {listing(turned)}.")
        learnt = msgspec.msgpack.encode([survey.categories, survey.counts, self._angles])
        self.fingerprint = xxhash.xxh3_128_hexdigest(learnt + survey.classes.tobytes() + survey.boxes.tobytes())

    def meet(self, categories: Sequence[Category], pasted: Sequence[Category]) -> list[Habit]:
        places = {category: place for place, category in enumerate(self._categories)}
        names = Names(self._categories)
        lacking = len(self._categories)
        twins = (names.find(category.name) for category in categories)
        self._classes = np.array([*(places[twin] if twin else lacking for twin in twins), lacking])
        seen = dict(zip(categories, self._examples.counts[self._classes].tolist(), strict=False))
        if unseen := [category.name for category in pasted if not seen[category]]:
            self.notes.append(f"With no example in `like`, these are laid out as its objects are: {listing(unseen)}.")
        return [
            Habit(self._angles[own], flip=0.5 * survives_mirror(category.name), sized=self._examples.sized[own])
            for category, own in zip(categories, self._classes.tolist(), strict=False)
        ]

    def wanted(self, draw: Draw) -> Wanted:
        return Wanted(draw.counts, np.zeros((len(draw.indices), self.slots)))

    def spots(self, draw: Draw, categories: Host) -> Spots:
        uniforms = draws(draw.seed, Purpose.SIZES, draw.indices * ATTEMPTS + draw.attempts, UNIFORMS * self.slots)
        classes = self._classes[categories]
        lengths, feet, reaches = self._examples.draw(classes, uniforms.reshape(*categories.shape, -1))
        easing = (EASING ** (draw.attempts + 1 - FULL_SIZE_ATTEMPTS).clip(0)).round(7)
        lengths = lengths * np.where(self._examples.sized[classes], 1, easing[:, None])
        canvas = draw.width, draw.height
        return Spots(lengths * min(canvas), feet * canvas, reaches * canvas)


def _angles(survey: Survey) -> list[float]:
    """For each class, and then for any other."""
    usual = Habit().max_angle
    angles = [usual] * (len(survey.categories) + 1)
    present = np.unique(survey.classes).tolist()
    most = max(LEAST_MASKS_READ, MASKS_READ // len(present))
    for place in present:
        own = np.flatnonzero(survey.classes == place)
        read = own[:: -(-len(own) // most)].tolist()
        angles[place] = learnt_angle([survey.objects[number] for number in read], survey.boxes[own], usual)
    return angles

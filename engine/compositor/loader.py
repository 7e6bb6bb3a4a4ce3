"""Bringing what a plan needs into the cache: read, decode, premultiply."""

from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from segmill.engine.backgrounds.base import Backgrounds
from segmill.engine.compositor.cache import Cache
from segmill.engine.compositor.decoders import Decoder, Size
from segmill.engine.errors import SegmillError
from segmill.engine.images import UnusableError
from segmill.engine.layout.catalogue import Catalogue
from segmill.engine.layout.plan import Plan
from segmill.kernels.arrays import Array, Host, as_bytes, empty, outgoing
from segmill.kernels.premultiply import premultiply
from segmill.kernels.records import ENTRY, SCENE

LEVELS = 6


class Loader:
    """In the cache, a level's key is `segment << 4 | level`, and a background's is `-1 - number`."""

    def __init__(
        self,
        catalogue: Catalogue,
        backgrounds: Backgrounds | None,
        decoder: Decoder,
        device: str | None,
        megabytes: int,
        pool: Executor,
    ) -> None:
        self._catalogue, self._backgrounds, self._decoder, self._pool = catalogue, backgrounds, decoder, pool
        self._device, self._cache = device, Cache(megabytes, device)

    def load(self, plan: Plan) -> tuple[Array, Host, Host]:
        """The atlas, scenes and layers to paste the plan with. They hold until the next call."""
        used, layers, crops, cache = plan.used, plan.layers.copy(), plan.crops.tolist(), self._cache
        keys = (plan.segments[used] << 4 | plan.levels[used]).tolist()
        shapes = zip(layers["width"][used].tolist(), layers["height"][used].tolist(), strict=True)
        sizes = dict(zip(keys, shapes, strict=True))
        sizes |= {-1 - number: (width, height) for number, width, height, _, _ in crops if number >= 0}
        words = {key: w * h if key >= 0 else -(-3 * w * h // 4) for key, (w, h) in sizes.items()}
        if missing := cache.reserve(words):
            try:
                self._fill_levels([key for key in missing if key >= 0], sizes)
                self._fill_backgrounds([key for key in missing if key < 0], sizes)
            except BaseException:
                cache.clear()
                raise
        layers["address"][used] = [cache.address(key) for key in keys]
        scenes = [
            (count, 4 * cache.address(-1 - number) + 3 * (y * width + x) if number >= 0 else -1, 3 * width)
            for count, (number, width, _, x, y) in zip(plan.counts.tolist(), crops, strict=True)
        ]
        return cache.atlas, np.array(scenes, SCENE), layers

    def _fill_levels(self, keys: list[int], sizes: dict[int, Size]) -> None:
        for part in self._parts(keys, LEVELS):
            pixels = [sizes[key][0] * sizes[key][1] for key in part]
            *starts, total = accumulate(pixels, initial=0)
            (alpha, send), colour = outgoing(total, self._device), empty((3 * total,), "uint8", self._device)
            jpegs = list(self._pool.map(self._level, part, starts, repeat(alpha, len(part))))
            self._decoder(jpegs, [sizes[key] for key in part], False, colour)
            entries = list(zip(map(self._cache.address, part), pixels, starts, strict=True))
            premultiply(self._cache.atlas, np.array(entries, ENTRY), colour, send())

    def _level(self, key: int, start: int, alpha: Host) -> bytes:
        jpeg, own = self._catalogue.level(key >> 4, key & 15)
        alpha[start : start + len(own)] = np.frombuffer(own, np.uint8)
        return jpeg

    def _fill_backgrounds(self, keys: list[int], sizes: dict[int, Size]) -> None:
        """One alone is decoded in its place. A batch goes through a buffer, since its places needn't be in a row."""
        for part in self._parts(keys, 1):
            atlas, lengths = as_bytes(self._cache.atlas), [3 * sizes[key][0] * sizes[key][1] for key in part]
            places: list[Any] = [
                atlas[4 * self._cache.address(key) :][:n] for key, n in zip(part, lengths, strict=True)
            ]
            flat = places[0] if len(part) == 1 else empty((sum(lengths),), "uint8", self._device)
            self._decoder(list(self._pool.map(self._background, part)), [sizes[key] for key in part], True, flat)
            for place, stop in zip(places if len(part) > 1 else (), accumulate(lengths), strict=False):
                place[:] = flat[stop - len(place) : stop]

    def _parts(self, keys: list[int], few: int) -> list[list[int]]:
        """One core takes a few at a time, which stay in its cache from step to step."""
        size = max(1, len(keys)) if self._device or isinstance(self._pool, ThreadPoolExecutor) else few
        return [keys[start : start + size] for start in range(0, len(keys), size)]

    def _background(self, key: int) -> bytes:
        assert self._backgrounds
        try:
            return self._backgrounds.jpeg(-1 - key)
        except UnusableError as error:
            raise SegmillError(f"The background {self._backgrounds.name(-1 - key)} has changed: {error}.") from None

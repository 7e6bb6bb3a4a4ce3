"""Bringing what a plan needs into the cache: read, decode, premultiply."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from segmill.engine.backgrounds.base import Backgrounds
from segmill.engine.compositor.cache import Cache
from segmill.engine.compositor.decoders import Decoder, Size
from segmill.engine.errors import SegmillError
from segmill.engine.images import UnusableError
from segmill.engine.layout.catalogue import Catalogue
from segmill.engine.layout.plan import Plan
from segmill.kernels.arrays import Array, Host, to_device
from segmill.kernels.premultiply import premultiply
from segmill.kernels.records import ENTRY, SCENE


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
        if missing := cache.reserve({key: width * height for key, (width, height) in sizes.items()}):
            try:
                self._fill_levels([key for key in missing if key >= 0], sizes)
                self._fill_backgrounds([key for key in missing if key < 0], sizes)
            except BaseException:
                cache.clear()
                raise
        layers["address"][used] = [cache.address(key) for key in keys]
        scenes = [
            (count, cache.address(-1 - number) + y * width + x if number >= 0 else -1, width)
            for count, (number, width, _, x, y) in zip(plan.counts.tolist(), crops, strict=True)
        ]
        return cache.atlas, np.array(scenes, SCENE), layers

    def _fill_levels(self, keys: list[int], sizes: dict[int, Size]) -> None:
        if keys:
            jpegs, alphas = zip(
                *self._pool.map(lambda key: self._catalogue.level(key >> 4, key & 15), keys), strict=True
            )
            self._fill(keys, [sizes[key] for key in keys], jpegs, bytearray().join(alphas))

    def _fill_backgrounds(self, keys: list[int], sizes: dict[int, Size]) -> None:
        if keys:
            self._fill(keys, [sizes[key] for key in keys], list(self._pool.map(self._background, keys)), None)

    def _background(self, key: int) -> bytes:
        assert self._backgrounds
        try:
            return self._backgrounds.jpeg(-1 - key)
        except UnusableError as error:
            raise SegmillError(f"The background {self._backgrounds.name(-1 - key)} has changed: {error}.") from None

    def _fill(self, keys: list[int], sizes: list[Size], jpegs: Sequence[bytes], alpha: bytearray | None) -> None:
        entries, start = [], 0
        for key, (width, height) in zip(keys, sizes, strict=True):
            entries.append((self._cache.address(key), width * height, start, -1 if alpha is None else start))
            start += width * height
        colour = self._decoder(jpegs, sizes, alpha is None)
        cover = colour if alpha is None else to_device(np.frombuffer(alpha, np.uint8), self._device)
        premultiply(self._cache.atlas, np.array(entries, ENTRY), colour, cover)

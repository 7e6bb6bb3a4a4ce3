"""Scenes composed as a trainer asks for them, with no shards and no JPEG. docs/training.md is the reference."""

from collections.abc import Generator
from typing import Unpack

import numpy as np

from segmill.engine.compositor.backends import Backends, choose_backends
from segmill.engine.errors import SegmillError
from segmill.engine.models.extras import needs_extra
from segmill.kernels.arrays import Array, Host
from segmill.pipelines.compose.composer import Composer
from segmill.pipelines.compose.job import open_job
from segmill.pipelines.compose.machine import check_cache, machine_for
from segmill.pipelines.recipes.keywords import Banks, RecipeKeywords, recipe_from
from segmill.pipelines.recipes.recipe import RecipeSource
from segmill.pipelines.run.workers import worker_count

with needs_extra("train"):
    import torch

    from segmill.exporters.targets import Example, Examples, Form, Transforms
    from segmill.exporters.training.epochs import Epochs


class SceneStream(Epochs):
    """Yields what `ShardDataset` does, on the device that pasted it.

    Epoch e has the samples from e * count to (e + 1) * count of the dataset that `compose` makes of the same recipe.
    It takes the recipe and its keywords as `compose` does.
    """

    def __init__(
        self,
        bank: Banks,
        count: int | None = None,
        recipe: RecipeSource = None,
        *,
        batch_size: int | None = None,
        masks: bool = True,
        crowds: bool = False,
        uint8: bool = False,
        transforms: Transforms | None = None,
        device: str | Backends = "auto",
        workers: int = 1,
        cache_mb: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        **keywords: Unpack[RecipeKeywords],
    ) -> None:
        resolved = recipe_from(bank, count, recipe, keywords, RecipeKeywords)
        if not resolved.count:
            raise SegmillError("Say how many scenes an epoch has, with `count`.")
        check_cache(cache_mb)
        super().__init__(resolved.count, batch_size, rank, world_size)
        self.backends = choose_backends(device, encoder="turbo") if isinstance(device, str) else device
        self._job = open_job(resolved, encoded=False)
        self._workers = worker_count(workers)
        self._cache_mb = cache_mb
        self.notes = self._job.notes()
        self.categories = self._job.planner.catalogue.categories
        self._examples = Examples(self.categories, Form(masks, crowds, uint8, transforms))
        self.classes = self._examples.classes

    def _read(self, positions: range, epoch: int) -> Generator[Example, None, None]:
        if self.backends.device == "cuda" and torch.utils.data.get_worker_info():
            raise SegmillError('A stream on a GPU runs in the training process. Use num_workers=0, or device="cpu".')
        machine = machine_for(self.backends, self._workers, self._cache_mb)._replace(whole_images=True)
        first = epoch * self.count
        examples = self._examples
        with Composer(self._job, machine) as composer:
            for pasted, masks, samples in composer.labelled([range(first + positions.start, first + positions.stop)]):
                images = torch.as_tensor(pasted.images)
                for b, (index, sample) in enumerate(zip(masks.plan.indices.tolist(), samples, strict=True)):
                    owned = _owned(pasted.owners[b], masks.showing(b)) if examples.form.masks else None
                    yield examples.finish(images[b], examples.target(index, sample, images.device, owned), sample)


def _owned(owners: Array, slots: Host) -> torch.Tensor | None:
    """[P,H,W] uint8: the masks of these slots. None for a NumPy map, where decoding the runs is less work."""
    if isinstance(owners, np.ndarray):
        return None
    showing = torch.from_numpy(slots + 1).to(owners.device, owners.dtype, non_blocking=True)
    return (owners == showing[:, None, None]).view(torch.uint8)

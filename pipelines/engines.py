"""Builds, lists and checks TensorRT engines ahead of a run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segmill.engine.errors import SegmillError
from segmill.engine.generation.settings import GenerateSettings
from segmill.engine.models.extras import needs_extra
from segmill.engine.models.runtime.catalog import EngineRecord, cached_engines, read_record
from segmill.engine.synres.models import Models, sources
from segmill.engine.synres.results import Given
from segmill.engine.synres.settings import SynresSettings
from segmill.pipelines.generate.recipe import generate_settings
from segmill.pipelines.recipes.recipe import Recipe, make_recipe
from segmill.pipelines.synres.recipe import synres_settings

if TYPE_CHECKING:
    from segmill.engine.models.runtime.network import Network, Runner
    from segmill.engine.models.runtime.target import BuildTarget

Job = Recipe | GenerateSettings | SynresSettings
COMMANDS = "compose", "generate", "synres"
MOST_BANKS = 16


def list_engines() -> list[EngineRecord]:
    """Every engine in the cache, for any GPU or model. Needs neither torch nor TensorRT."""
    return cached_engines()


def relight_recipe(source: str | Path | None = None, settings: Mapping[str, Any] | None = None) -> Recipe:
    """The recipe as `compose --relight ic-light` reads it. No engine depends on a bank, so theirs are placeholders."""
    return make_recipe(source, ["unread"] * MOST_BANKS, {**(settings or {}), "relight.method": "ic-light"})


def job_settings(command: str, recipe: str | Path | None = None, settings: Mapping[str, Any] | None = None) -> Job:
    """As that command reads them."""
    if command not in COMMANDS:
        raise SegmillError(f"Engines are for compose, generate or synres, not {command!r}.")
    if command == "compose":
        return relight_recipe(recipe, settings)
    return (generate_settings if command == "generate" else synres_settings)(recipe, settings)


def build_engines(job: Job, device: str = "cuda") -> list[EngineRecord]:
    """Builds whichever engines a run of `compose`, `generate` or `synres` needs and the cache lacks."""
    target = _target(device)
    from segmill.engine.models.runtime.engines import ensure_engine

    return _visit(lambda network: ensure_engine(network, target), job, target)


def check_engines(job: Job, device: str = "cuda") -> list[EngineRecord]:
    """Compares such a run's engines with PyTorch again. Raises at the first that is missing or disagrees."""
    target = _target(device)
    from segmill.engine.models.runtime.engines import check_engine, engine_key

    def check(network: "Network") -> EngineRecord:
        record = read_record(engine_key(network, target).folder)
        if record is None:
            remedy = "Run: segmill engines build, with the same arguments."
            raise SegmillError(f"There is no {network.name} engine for these settings. {remedy}")
        return EngineRecord(key=record.key, size=record.size, error=check_engine(network, target))

    return _visit(check, job, target)


def _target(device: str) -> "BuildTarget":
    with needs_extra("tensorrt"):
        import torch

        from segmill.engine.models.runtime.target import find_target
    return find_target(torch.device(device))


def _visit(action: Callable[["Network"], EngineRecord], job: Job, target: "BuildTarget") -> list[EngineRecord]:
    """Sets the models up as a run would, so that the networks seen here are exactly a run's."""
    from segmill.engine.generation.drawing import ImageGenerator
    from segmill.engine.models.ic_light.model import IcLight
    from segmill.engine.models.runtime.backend import Backend
    from segmill.engine.models.runtime.runners import make_runner

    records = []

    def prepare(network: "Network") -> "Runner":
        records.append(action(network))
        return make_runner(network, "eager", target.device)

    if isinstance(job, Recipe):
        assert job.size != "host"  # the recipe refuses that with a model
        IcLight(job.relight.ic_light, *job.size, job.relight.batch, target.device, prepare)
    elif isinstance(job, SynresSettings):
        models = Models(job, lambda: Backend(target.device, "tensorrt", job.precision, prepare))
        for role in sources(job, Given()):
            getattr(models, role)
    else:
        ImageGenerator(job, Backend(target.device, "tensorrt", job.precision, prepare))
    return records

"""Fetching from the Hugging Face hub just the files that a model is loaded from. It needs no torch."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from segmill.engine.errors import SegmillError, first_line
from segmill.engine.models.extras import needs_extra
from segmill.engine.models.source import ModelSource

with needs_extra("models"):
    import huggingface_hub
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled

_SETTINGS = ("*.json", "*.txt", "*.model")
_WEIGHTS = re.compile(
    r"(?:model|pytorch_model|diffusion_pytorch_model)(?:-\d+-of-\d+)?(?:\.(?P<variant>\w+?))?(?:-\d+-of-\d+)?"
    r"\.(?P<format>safetensors|bin)"
)


def fetch_model(model: ModelSource) -> int:
    """Brings a model on the hub into the hub's cache. Returns the size of its files, in bytes."""
    try:
        names = needed_files(model, huggingface_hub.list_repo_files(model.name))
        return sum(Path(huggingface_hub.hf_hub_download(model.name, name)).stat().st_size for name in names)
    except SegmillError:
        raise
    except Exception as error:  # the hub's HTTP client has errors of its own
        explain_hub_error(error, model.name)
        reason = first_line(error)
        raise SegmillError(f"Can't fetch {model.name} from the Hugging Face hub. ({reason})") from error


def is_at_hand(model: ModelSource) -> bool:
    """Whether it is a folder, or the hub's cache has its last part. The hub is not asked."""
    if model.is_local:
        return True
    part = PurePosixPath(model.parts[-1])
    try:
        found = huggingface_hub.try_to_load_from_cache(model.name, str(part if part.suffix else part / "config.json"))
    except ValueError:
        raise SegmillError(f"{model.name} is neither a folder nor a name on the Hugging Face hub.") from None
    return isinstance(found, str)


def needed_files(model: ModelSource, listed: Sequence[str]) -> list[str]:
    """Repositories hold the same weights several times over: in one file, in other types and in other formats."""
    needed = []
    for part in model.parts:
        own = [name for name in listed if PurePosixPath(name).parent == PurePosixPath(part)]
        found = [part] if part in listed else [*_settings(own), *_weights(own, model.variant)]
        if not found:
            raise SegmillError(f"{model.name} has no {part or 'model'}. Is it a model of the right kind?")
        needed += found
    return needed


def _settings(names: Sequence[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in _SETTINGS)]


def _weights(names: Sequence[str], variant: str | None) -> list[str]:
    formats = dict[str, list[str]]()
    for name in names:
        if (match := _WEIGHTS.fullmatch(PurePosixPath(name).name)) and match["variant"] == variant:
            formats.setdefault(match["format"], []).append(name)
    return formats.get("safetensors") or formats.get("bin", [])


def explain_hub_error(error: BaseException, name: str) -> None:
    """Raises an error that says what to do, if the model is gated or the hub is out of reach."""
    causes = list(_causes(error))
    if any(isinstance(cause, GatedRepoError) for cause in causes):
        raise SegmillError(
            f"{name} is gated. Sign in at https://huggingface.co/{name} and accept its terms. Then run "
            "`hf auth login`, or set $HF_TOKEN, with a token of that account that may read gated repositories."
        ) from error
    refusal = next((cause for cause in causes if isinstance(cause, HfHubHTTPError)), None)
    if refusal and refusal.response.status_code == 403:
        raise SegmillError(
            f"The hub refuses {name} (HTTP 403). If it is gated, let your token read gated repositories, "
            "at https://huggingface.co/settings/tokens."
        ) from error
    if not refusal and any(isinstance(cause, LocalEntryNotFoundError | OfflineModeIsEnabled) for cause in causes):
        raise SegmillError(
            f"{name} is not all in the cache, and the hub can't be reached. Run `segmill fetch` with this job's "
            "settings on a machine that can reach it, with the same $HF_HOME."
        ) from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """diffusers and transformers raise OSError from the hub's own errors."""
    while error:
        yield error
        error = error.__cause__ or error.__context__

"""Whether two manifests describe the same job, so that one run may go on with the other's dataset."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from segmill.engine.errors import SegmillError
from segmill.engine.settings import INPUT_SETTINGS
from segmill.exporters.dataset.manifest import Manifest

# These change how a model is run, and its pixels only by rounding. A job that ran out of memory may change them.
_FREE = ("relight.batch", "relight.ic_light.runtime")

REVISION = "revision"  # among a composed dataset's fingerprints: of the code that turns a recipe into samples
# Each revision has its own way to work out these fingerprints.
_REVISED = (REVISION, "bank", "backgrounds", "boxes")
# Settings whose default has changed, with each that they have had.
_DEFAULTS = {"layout.flip": (0.5, 0.0, None), "layout.rotate": (0.0, 1.0), "layout.max_angle": (30.0, None)}


class OtherJobError(SegmillError):
    """A folder holds a dataset of other settings or inputs."""

    def __init__(self, message: str, changes: str = "") -> None:
        super().__init__(message)
        self.changes = changes


def _flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        if key not in INPUT_SETTINGS and f"{name}.{key}" not in _FREE:
            yield from _flatten(inner, f"{name}.{key}".lstrip("."))


def _settings(manifest: Manifest) -> dict[str, Any]:
    return dict(_flatten(msgspec.json.decode(msgspec.json.encode(manifest.recipe))))


def identity(manifest: Manifest) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode([_settings(manifest), manifest.fingerprints], order="sorted"))


def other_revision(earlier: Manifest, draft: Manifest) -> bool:
    """Whether the earlier dataset was composed by a release that makes other samples of the same recipe."""
    composed = REVISION in draft.fingerprints and "bank" in earlier.fingerprints
    return composed and earlier.fingerprints.get(REVISION) != draft.fingerprints[REVISION]


def unmixable(folder: Path) -> SegmillError:
    return SegmillError(
        f"{folder} was composed by another release of segmill, in which the same recipe writes other samples, so this "
        "one can't continue, extend or repair it. Use that release, choose another folder, or start afresh with "
        "`overwrite`."
    )


def _inputs(manifest: Manifest) -> dict[str, object]:
    """The fingerprints, with what any revision can tell of an input in place of those that it can't compare."""
    own = manifest.fingerprints
    return {key: fingerprint for key, fingerprint in own.items() if key not in _REVISED} | {
        "bank": manifest.sources[: len(manifest.recipe.get("banks", ()))],
        "backgrounds": [bool(manifest.recipe.get("backgrounds", {}).get(key)) for key in ("folder", "annotations")],
    }


def require_same(folder: Path, earlier: Manifest, draft: Manifest) -> None:
    old = _settings(earlier)
    new = _settings(draft)
    old_inputs: Mapping[str, object] = earlier.fingerprints
    new_inputs: Mapping[str, object] = draft.fingerprints
    if other_revision(earlier, draft):
        new = {key: value for key, value in new.items() if key in old}
        new |= {
            key: old[key] for key, had in _DEFAULTS.items() if key in old and old[key] in had and new.get(key) in had
        }
        old_inputs = _inputs(earlier)
        new_inputs = _inputs(draft)
    changes = [f"{key} was {old.get(key)}, not {new.get(key)}" for key in old | new if old.get(key) != new.get(key)]
    changes += [f"other {key}" for key in {**old_inputs, **new_inputs} if old_inputs.get(key) != new_inputs.get(key)]
    if changes:
        told = "; ".join(changes[:3])
        remedy = "Choose another folder, or use `overwrite`."
        raise OtherJobError(f"{folder} holds a dataset made otherwise: {told}. {remedy}", told)

"""`segmill doctor --models`: each model that is at hand makes one small picture, in PyTorch and in a run's runtime."""

import gc
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from segmill.engine.compositor.backends import choose_device
from segmill.engine.errors import SegmillError, first_line
from segmill.engine.models.extras import needs_extra
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.trial.settings import trial_settings
from segmill.pipelines.trial.sheet import Result, Run, write_sheet

if TYPE_CHECKING:
    from segmill.engine.models.runtime.backend import Backend
    from segmill.pipelines.trial.models import Subject, Trial


def try_models(
    sheet: str | Path,
    *,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[Result]:
    """Try the models that are in the hub's cache or that `settings` name, and draw the results on the PNG `sheet`.

    One that fails has a `fault`, and doesn't stop the rest.
    """
    sheet = Path(sheet)
    progress = progress or Progress()
    chosen = trial_settings(settings)
    if sheet.suffix.lower() != ".png" or not sheet.parent.is_dir():
        raise SegmillError(f"The sheet must be a .png file in a folder that exists, unlike {sheet}.")
    if sheet.exists() and not overwrite:
        raise SegmillError(f"{sheet} is there already. Choose a new name, or give `overwrite`.")
    with needs_extra("models"):
        from segmill.engine.models.hub import is_at_hand
        from segmill.engine.models.runtime.backend import choose_backend
        from segmill.pipelines.trial.models import drawn_subject, trials
    where = choose_device(device) or "cpu"
    # Named, and not `auto`, so that a runtime that fails is seen to.
    runtime = choose_backend(where, chosen.runtime, chosen.precision).runtime
    backends = [choose_backend(where, "eager", "auto" if chosen.precision == "fp8" else chosen.precision)]
    if runtime != "eager":
        backends.append(choose_backend(where, runtime, chosen.precision))

    subject = drawn_subject(chosen.size)
    results = []
    for trial in trials(chosen):
        if not all(map(is_at_hand, trial.sources)):
            progress.note(f"{trial.name}: not fetched.")
            continue
        result = _try(trial, subject, backends[:1] if trial.always_eager else backends)
        progress.note(f"{result.name}: {'; '.join(result.lines())}")
        if trial.subject and result.runs:  # the models that follow are shown a picture of the kind that they will see
            subject = subject._replace(picture=result.runs[0].shown.picture, name=trial.subject)
        results.append(result)
    if not results:
        raise SegmillError("No model is at hand. Run `segmill fetch generate`, or the same for another command.")
    write_sheet(sheet, results)
    return results


def _try(trial: "Trial", subject: "Subject", backends: list["Backend"]) -> Result:
    runs = []
    for backend in backends:
        try:
            runs.append(_run(trial, subject, backend))
        except Exception as error:  # whatever a first run meets is what this is for
            reason = first_line(error)
            return Result(trial.name, runs, fault=f"{backend.runtime} failed: {reason}")
    if len(runs) == 1:
        return Result(trial.name, runs)
    expected, actual = (run.shown.values.astype(np.float64) for run in runs)
    size = max(float(np.linalg.norm(expected)), 1e-9)
    return Result(trial.name, runs, float(np.linalg.norm(actual - expected)) / size)


def _run(trial: "Trial", subject: "Subject", backend: "Backend") -> Run:
    gc.collect()  # the last model, which may fill the GPU
    began = time.perf_counter()
    work = trial.load(backend)
    if backend.device.type == "cuda":
        work(subject)  # the first call tunes and records kernels
    ready = time.perf_counter()
    shown = work(subject)  # its arrays are on the host, so the device has finished
    return Run(backend.runtime, shown, ready - began, time.perf_counter() - ready)

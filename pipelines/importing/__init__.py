"""`segmill import`: cut-outs or annotated photos into a bank."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from segmill.engine.bank.prepare import MIN_AREA
from segmill.engine.bank.replacing import replacing
from segmill.engine.bank.working_copy import WorkingCopy, editable
from segmill.engine.compositor.backends import choose_device
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.stores import locate, on_store, require_writable
from segmill.engine.models.dis.settings import DisSettings
from segmill.engine.models.extras import needs_extra
from segmill.engine.sources.reader import Options, open_source
from segmill.engine.sources.source import Matting
from segmill.pipelines.importing.filling import ImportSummary, fill_bank
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.run.workers import worker_count


def import_bank(
    source: str | Path,
    bank: str | Path,
    *,
    images: str | Path | None = None,
    masks: str | Path | None = None,
    metadata: str | Path | None = None,
    category_map: str | Path | None = None,
    strip: int | None = None,
    dis: str | Path | DisSettings | None = None,
    sam: str | Path | None = None,
    matte: str | None = None,
    device: str = "auto",
    min_area: int = MIN_AREA,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> ImportSummary:
    """Import cut-outs or a labelled dataset. An import that was stopped goes on from its last commit.

    With `dis`, IS-Net's checkpoint, photos that have no transparency are cut out on `device`. There too, `sam`
    makes the masks of objects that have only a box; by default SAM 2.1 does, if at least half of them have.
    Without `dis`, photos on a plain backdrop are cut out with no model, and busy ones by SAM if `matte` is "sam".
    """
    source = Path(source)
    bank = locate(bank)
    if not source.exists():
        raise SegmillError(f"There is no file or folder {source}.")
    if source.is_dir() and not on_store(bank) and bank.resolve().is_relative_to(source.resolve()):
        raise SegmillError(f"The bank {bank} would lie inside the source folder. Put it elsewhere.")
    options = Options(
        images=_path(images),
        masks=_path(masks),
        metadata=_path(metadata),
        category_map=_path(category_map),
        strip=strip,
        dis=partial(_matting, dis, device) if dis else None,
        sam=str(sam) if sam else None,
        device=device,
        matte=matte,
    )
    require_writable(bank)
    opened = open_source(source, options)
    with ExitStack() as stack:
        copy = WorkingCopy(stack.enter_context(replacing(bank))) if overwrite else stack.enter_context(editable(bank))
        name = printable(source.resolve().name)
        threads = bool(dis or opened.models)
        workers = worker_count(workers)
        return fill_bank(opened, name, copy.folder, min_area, workers, progress, threads=threads, save=copy.save)


def _path(name: str | Path | None) -> Path | None:
    return Path(name) if name else None


def _matting(dis: str | Path | DisSettings, device: str) -> Matting:
    settings = dis if isinstance(dis, DisSettings) else DisSettings(checkpoint=str(dis))
    settings.file()
    with needs_extra("models"):
        from segmill.engine.models.dis.model import Dis
        from segmill.engine.models.runtime.backend import choose_backend
    # Eager is the one runtime that several threads can call at once.
    return Dis(settings, 1, choose_backend(choose_device(device) or "cpu", "eager"))

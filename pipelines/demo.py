"""`segmill demo`: a bank, a dataset and a picture of it, from nothing."""

import shutil
import tempfile
from itertools import islice
from pathlib import Path

from segmill.engine.bank.prepare import MIN_AREA
from segmill.engine.io.folders import require_empty, write_whole
from segmill.engine.sources.drawn import drawn_source
from segmill.exporters.dataset.manifest import MANIFEST, UNFINISHED
from segmill.exporters.dataset.shards import read_dataset
from segmill.exporters.preview.contact_sheet import contact_sheet, marked_png
from segmill.pipelines.compose import ComposeSummary, compose
from segmill.pipelines.importing.filling import fill_bank
from segmill.pipelines.run.progress import Progress

BANK = "bank"
PREVIEW = "preview.png"


def demo(
    out: str | Path, count: int = 100, *, device: str = "auto", progress: Progress | None = None
) -> ComposeSummary:
    """Make `out` a dataset, and put in it the bank that it came from and a contact sheet."""
    out = Path(out)
    if not any((out / name).is_file() for name in (MANIFEST, UNFINISHED)):
        require_empty(out)
    with tempfile.TemporaryDirectory() as scratch:
        bank = Path(scratch, BANK)
        fill_bank(drawn_source(), "segmill demo", bank, MIN_AREA, 1, progress)
        summary = compose(bank, out, count, device=device, progress=progress)
        if not (out / BANK).exists():
            shutil.move(bank, out / BANK)
    if not (out / PREVIEW).exists():
        write_whole(out / PREVIEW, marked_png(contact_sheet(list(islice(read_dataset(out), 6)))))
    return summary

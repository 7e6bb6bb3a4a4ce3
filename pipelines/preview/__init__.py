"""`segmill preview`: a dataset or a bank as a PNG contact sheet or an HTML page.

Only a dataset's first samples are read, whatever its size. Scenes don't depend on their place in it, so those are
as fair a sample as any.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from segmill.engine.bank.format import HEADER
from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.folders import write_whole
from segmill.engine.io.stores import locate
from segmill.engine.wording import counted
from segmill.exporters.dataset.integrity import decoding, require_checksum, whole_manifest
from segmill.exporters.dataset.manifest import Manifest
from segmill.exporters.dataset.shards import Stored, read_shard
from segmill.exporters.preview.charts import charts
from segmill.exporters.preview.comparison import Comparison
from segmill.exporters.preview.contact_sheet import PNG_MARK, annotated, marked_png, tiled
from segmill.exporters.preview.picks import pick_segments
from segmill.exporters.preview.scenes import card, gallery
from segmill.exporters.preview.shell import OPENING, page, section
from segmill.exporters.preview.statistics import Statistics
from segmill.pipelines.preview.bank import bank_page, bank_sheet

MAX_SHOWN = 256
MAX_CHECKED_BYTES = 2 << 30  # of a shard, whose checksum takes reading all of it


@dataclass(frozen=True)
class PreviewSummary:
    count: int  # images in the dataset, or segments in the bank
    shown: int
    charted: int  # 0 for a contact sheet
    bytes: int
    unit: str = "images"


def preview(dataset: str | Path, file: str | Path, count: int | None = None, *, charted: int = 1000) -> PreviewSummary:
    """Show a dataset's first `count` samples, or a bank's `count` largest categories.

    By default that is 16 on a sheet and 24 on a page. The charts of a dataset's page count `charted` samples.
    """
    folder = locate(dataset)
    file = Path(file)
    if file.suffix.lower() not in (".png", ".html", ".htm"):
        raise SegmillError(f"A preview is a .png or .html file, and {file} is neither.")
    is_sheet = file.suffix.lower() == ".png"
    count = (16 if is_sheet else 24) if count is None else count
    if not 1 <= count <= MAX_SHOWN:
        raise SegmillError(f"`count` must be from 1 to {MAX_SHOWN}, not {count}.")
    if charted < 1:
        raise SegmillError(f"`charted` must be 1 or more, not {charted}.")
    _require_replaceable(file, PNG_MARK if is_sheet else OPENING.encode())
    if (folder / HEADER).is_file():
        shown = pick_segments(Bank(folder), count)
        data = bank_sheet(shown) if is_sheet else bank_page(shown).encode()
        total = len(shown.bank)
        summary = PreviewSummary(total, len(shown.scores), 0 if is_sheet else total, len(data), "segments")
    else:
        manifest = whole_manifest(folder)
        count = min(count, manifest.count)
        charted = 0 if is_sheet else min(charted, manifest.count)
        data = _sheet(folder, manifest, count) if is_sheet else _page(folder, manifest, count, charted).encode()
        summary = PreviewSummary(manifest.count, count, charted, len(data))
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, data)
    return summary


def _require_replaceable(file: Path, mark: bytes) -> None:
    if file.is_file():
        with file.open("rb") as earlier:
            if mark in earlier.read(len(mark) + 64):
                return
    if file.exists() or file.is_symlink():
        raise SegmillError(f"{file} exists and is not a segmill preview. Choose another name.")


def _samples(folder: Path, manifest: Manifest) -> Iterator[Stored]:
    for shard in manifest.shards:
        if shard.bytes <= MAX_CHECKED_BYTES:
            require_checksum(folder, shard)
        yield from read_shard(folder, shard)


def _sheet(folder: Path, manifest: Manifest, count: int) -> bytes:
    tiles = []
    for stored in islice(_samples(folder, manifest), count):
        with decoding(folder, stored.key):
            tiles.append(annotated(stored))
    return marked_png(tiled(tiles))


def _page(folder: Path, manifest: Manifest, count: int, charted: int) -> str:
    cards = list[str]()
    statistics = Statistics()
    comparison = Comparison(manifest.like)
    for number, stored in enumerate(islice(_samples(folder, manifest), max(count, charted))):
        with decoding(folder, stored.key):
            if number < count:
                cards.append(card(stored))
            if number < charted:
                sample = stored.labels()
                statistics.add(sample)
                comparison.add(sample)

    def part(size: int) -> str:
        whole = counted(manifest.count, "image")
        return f"the first {size:,} of the dataset's {whole}" if size < manifest.count else f"the dataset's {whole}"

    hint = "Point at an expression, or tab to it, to light its targets."
    sections = [
        section("Charts", f"Counted in {part(charted)}.", charts(statistics.charts(len(manifest.categories)))),
        gallery(cards, f"Showing {part(count)}. {hint}"),
    ]
    if manifest.like:
        photos = counted(sum(manifest.like.get("objects", ())), "photo")
        note = f"The objects of {photos} that the layout was learnt from, and those pasted in {part(charted)}."
        sections.insert(0, section("Real beside synthetic", note, charts(comparison.charts())))
    return page("dataset", printable(folder.resolve().name), _facts(manifest), sections, "scenes.css", "scenes.js")


def _facts(manifest: Manifest) -> dict[str, str]:
    """Totals for the whole dataset, which the manifest has."""
    shards = manifest.shards
    facts = {"images": f"{manifest.count:,}"}
    for name in ("objects", "expressions"):
        if total := sum(shard.tally.get(name, 0) for shard in shards):
            facts[name] = f"{total:,}"
    size = sum(shard.bytes for shard in shards)
    facts |= {"categories": f"{len(manifest.categories):,}", "shards": f"{len(shards):,}"}
    return facts | {"on disk": f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"}

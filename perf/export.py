"""Times each export beside composing, and shows how an export's time and memory grow with the dataset.

python -m perf.export [--bank BANK] [--count 500] [--size 1024] [--workers 1] [--scratch DIR]
"""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any

import loky
import typer

from segmill.engine.bank.prepare import MIN_AREA
from segmill.engine.sources.drawn import drawn_source
from segmill.pipelines.compose import compose
from segmill.pipelines.export import FORMATS, export
from segmill.pipelines.importing.filling import fill_bank

GROWTH = 10
CASES: dict[str, dict[str, Any]] = {
    name: {"format": name} for name, chosen in FORMATS.items() if not chosen.validation.required
} | {"coco, polygons": {"format": "coco", "masks": "polygon"}}


def measure(dataset: Path, dest: Path, options: dict[str, Any]) -> tuple[float, float, float]:
    """Seconds, this process's peak MB and the MB written. A first, small export loads the compiled code."""
    for limit in (1, None):
        seconds = export(dataset, dest, limit=limit, **options).seconds
        # getrusage would count the peak of the parent, which has composed.
        peak_kb = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
        written = sum(path.stat().st_size for path in dest.rglob("*") if path.is_file())
        shutil.rmtree(dest)
    return seconds, peak_kb / 1024, written / 1e6


def main(
    bank: Annotated[Path | None, typer.Option(help="The drawn demo segments, if left out.")] = None,
    count: Annotated[int, typer.Option(help="N. Datasets of N and of 10 N images are made.")] = 500,
    size: int = 1024,
    workers: Annotated[int, typer.Option(help="For both jobs. With more than 1, memory is the parent's only.")] = 1,
    scratch: Annotated[Path | None, typer.Option(help="A folder on the disk to measure.")] = None,
) -> None:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        counts = count, GROWTH * count
        if bank is None:
            fill_bank(drawn_source(), "demo", bank := folder / "bank", MIN_AREA, 1)
        for images in counts:  # the small dataset warms the kernels for the large one, whose rate counts
            made = compose(
                bank, folder / str(images), images, size=size, shard_size=count, workers=workers, device="cpu"
            )
        composing = made.count / made.seconds
        print(f"compose: {composing:,.0f} images/s at {size} px, {workers} worker(s); N = {count:,}\n")
        print("| Export | Images/s | × compose | N: s | 10 N: s | N: peak MB | 10 N: peak MB | 10 N: MB written |")
        print("|---|---:|---:|---:|---:|---:|---:|---:|")
        for case, options in CASES.items():
            results = []
            for images in counts:
                with loky.ProcessPoolExecutor(1) as fresh:
                    arguments = folder / str(images), folder / "export", options | {"workers": workers}
                    results.append(fresh.submit(measure, *arguments).result())
            (short, low, _), (long, high, written) = results
            rate = counts[1] / long
            figures = f"{short:.2f} | {long:.2f} | {low:.0f} | {high:.0f} | {written:,.0f}"
            print(f"| {case} | {rate:,.0f} | {rate / composing:.1f} | {figures} |", flush=True)


if __name__ == "__main__":
    typer.run(main)

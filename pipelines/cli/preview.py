from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from segmill.pipelines.cli.terminal import say

app = Typer()


@app.command()
def preview(
    dataset: Annotated[str, Argument(help="A dataset's folder, or a bank's.")],
    file: Annotated[Path, Argument(help="FILE.png for a contact sheet, or FILE.html for a page with charts.")],
    count: Annotated[
        int | None, Option(help="Images to show, or a bank's categories.  [default: 16 on a sheet, 24 on a page]")
    ] = None,
    charted: Annotated[int, Option(help="Images that the page's charts count.")] = 1000,
) -> None:
    """Show a dataset's first images with their labels, or a bank's segments with their scores."""
    from segmill.pipelines import preview as job

    summary = job.preview(dataset, file, count, charted=charted)
    charts = f", and charts {summary.charted:,}" if summary.charted else ""
    part = f"{summary.shown:,} of {summary.count:,} {summary.unit}"
    say(f"{file} ({summary.bytes / 1e6:.1f} MB) shows {part}{charts}.")

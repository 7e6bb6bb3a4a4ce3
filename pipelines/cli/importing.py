from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from segmill.pipelines.cli.terminal import say, showing_progress

app = Typer()
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what segmill wrote there before. Other files stay.")]
Workers = Annotated[int | None, Option(help="Cores to use.  [default: all that the job can keep busy]")]


@app.command("import")
def import_(
    source: Annotated[Path, Argument(help="Cut-outs or a labelled dataset: a folder, archive, JSON or data.yaml.")],
    bank: Annotated[str, Argument(help="The folder or URL to make.")],
    images: Annotated[Path | None, Option(help="A COCO file's photos.  [default: found near the file]")] = None,
    masks: Annotated[Path | None, Option(help="The panoptic PNGs.  [default: the file's name less .json]")] = None,
    metadata: Annotated[Path | None, Option(help="SOS's JSON of descriptions, if it isn't in the folder.")] = None,
    category_map: Annotated[
        Path | None, Option(help="Ids from a COCO, LVIS or name-to-id JSON, classes.txt or data.yaml.")
    ] = None,
    strip: Annotated[
        int | None, Option(min=0, help="Leading folders to drop from the paths in a folder or archive.")
    ] = None,
    dis: Annotated[Path | None, Option(help="IS-Net's checkpoint, to cut out photos with no transparency.")] = None,
    sam: Annotated[
        str | None, Option(help="The model that makes masks from boxes.  [default: facebook/sam2.1-hiera-tiny]")
    ] = None,
    matte: Annotated[str | None, Option(metavar="sam", help="Cut out product photos on a busy backdrop too.")] = None,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where a model runs.")] = "auto",
    min_area: Annotated[int, Option(min=1, help="Leave out masks with fewer pixels.")] = 100,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Make a bank from cut-outs or annotated photos."""
    from segmill.engine.bank.skipped import SKIPPED_LIST
    from segmill.engine.layout.choice.catalogue import listing
    from segmill.pipelines.importing import import_bank

    with showing_progress() as progress:
        summary = import_bank(
            source,
            bank,
            images=images,
            masks=masks,
            metadata=metadata,
            category_map=category_map,
            strip=strip,
            dis=dis,
            sam=sam,
            matte=matte,
            device=device,
            min_area=min_area,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
        )
    say(f"{bank} has {summary.segments:,} segments in {summary.categories:,} categories ({summary.seconds:.1f} s).")
    say(f"The categories: {listing(summary.names)}.")
    if summary.skipped:
        say(f"Left out, and listed in its {SKIPPED_LIST}:")
    for reason, count in summary.skipped.items():
        say(f"{count:>8,}  {reason}")

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from segmill.pipelines.cli.importing import Workers
from segmill.pipelines.cli.terminal import say, showing_progress

app = Typer()


@app.command()
def score(
    bank: Annotated[str, Argument(help="The bank's folder.")],
    labels: Annotated[Path | None, Option(help="A CSV of good and bad segments, to train classifiers on.")] = None,
    classifiers: Annotated[Path | None, Option(help="Classifiers that an earlier run saved, to apply.")] = None,
    model: Annotated[str | None, Option(help="The ViT to train.  [default: google/vit-base-patch16-224]")] = None,
    layers: Annotated[int | None, Option(help="Its last layers to tune; the rest stay frozen.  [default: 1]")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the labels.  [default: 2]")] = None,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where the classifiers run.")] = "auto",
    workers: Workers = None,
) -> None:
    """Score a bank's segments, so that a recipe can keep the best."""
    from segmill.engine.scoring.settings import Training
    from segmill.pipelines import score as job

    flags: dict[str, Any] = {"model": model, "layers": layers, "epochs": epochs}
    given = {name: value for name, value in flags.items() if value is not None}
    with showing_progress() as progress:
        summary = job.score(
            bank,
            labels=labels,
            classifiers=classifiers,
            training=Training(**given) if given else None,
            device=device,
            workers=workers,
            progress=progress,
        )
    say(f"Scored {summary.segments:,} segments of {bank} ({summary.seconds:.1f} s). The means, from 0 to 1:")
    for name, mean in summary.means.items():
        say(f"{mean:>8.2f}  {name}")

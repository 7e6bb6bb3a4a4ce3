"""`segmill engines`: build, list and check."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from segmill.engine.errors import SegmillError

if TYPE_CHECKING:
    from segmill.engine.models.runtime.catalog import EngineRecord
    from segmill.engine.relight.ic_light.settings import IcLightSettings

app = typer.Typer(help="Build, list and check TensorRT engines.", no_args_is_help=True)

Settings = Annotated[Path | None, typer.Option(help="A TOML file of IC-Light settings.", exists=True, dir_okay=False)]
Preset = Annotated[str | None, typer.Option(help="paper or fast.")]
Precision = Annotated[str | None, typer.Option(help="auto, fp32, fp16, bf16 or fp8.")]
Side = Annotated[int, typer.Option(help="Of the canvas, in pixels.", min=1)]
Batch = Annotated[int, typer.Option(help="Scenes relit at once.", min=1)]


@app.command()
def build(
    settings: Settings = None,
    preset: Preset = None,
    precision: Precision = None,
    width: Side = 1024,
    height: Side = 1024,
    batch: Batch = 8,
) -> None:
    """Build the engines that IC-Light needs on this GPU, so that a run can start at once."""
    from segmill.pipelines.engines import build_engines

    _show(build_engines(_read_settings(settings, preset=preset, precision=precision), width, height, batch))


@app.command("list")
def list_cached() -> None:
    """Show the engines in the cache."""
    from segmill.pipelines.engines import list_engines

    _show(list_engines())


@app.command()
def check(
    settings: Settings = None,
    preset: Preset = None,
    precision: Precision = None,
    width: Side = 1024,
    height: Side = 1024,
    batch: Batch = 8,
) -> None:
    """Compare IC-Light's cached engines with PyTorch on this GPU."""
    from segmill.pipelines.engines import check_engines

    _show(check_engines(_read_settings(settings, preset=preset, precision=precision), width, height, batch))


def _read_settings(path: Path | None, **flags: str | None) -> "IcLightSettings":
    import msgspec

    from segmill.engine.relight.ic_light.settings import IcLightSettings

    try:
        table = msgspec.toml.decode(path.read_bytes()) if path else {}
        return msgspec.convert(table | {name: value for name, value in flags.items() if value}, IcLightSettings)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SegmillError(f"The IC-Light settings are not valid: {error}") from error


def _show(records: list["EngineRecord"]) -> None:
    for record in records:
        key = record.key
        shapes = ", ".join(f"{name} {'x'.join(map(str, shape))}" for name, shape in key.shapes.items())
        typer.echo(f"{key.folder}\n  {key.precision}, {key.gpu}, TensorRT {key.tensorrt}, {record.size / 1e6:,.1f} MB")
        typer.echo(f"  {shapes}; relative error {record.error:.2g}")
    if not records:
        typer.echo("No engines have been built.")

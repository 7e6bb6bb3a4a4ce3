"""The command line. A command imports its job when it runs, so that `--help` is quick."""

import signal
import sys

import typer

from segmill.engine.errors import SegmillError
from segmill.pipelines.cli import (
    compose,
    describe,
    engines,
    evaluate,
    export,
    generate,
    importing,
    preview,
    score,
    setup,
    synres,
)

app = typer.Typer(
    help="Paste object cut-outs into scenes, and write exactly labelled training images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (setup, importing, compose, describe, generate, score, synres, export, preview, evaluate):
    app.add_typer(commands.app)
app.add_typer(engines.app, name="engines")


def main() -> None:
    # Stop as on Ctrl-C, which ends the workers and removes partial files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (SegmillError, OSError, MemoryError) as error:
        from segmill.pipelines.cli.terminal import say

        say(f"Error: {str(error) or 'Out of memory.'}", sys.stderr)
        sys.exit(1)

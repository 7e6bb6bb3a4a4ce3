"""The command line. A command imports its job when it runs, so that `--help` is quick."""

import os
import signal
import sys
from typing import Any

import typer

from segmill.engine.errors import SegmillError
from segmill.pipelines.cli import (
    augment,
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
from segmill.pipelines.cli.terminal import flags, say, with_flags

STOP_SECONDS = 30  # for tidying up after Ctrl-C
EXIT_SECONDS = 3  # and then for threads to end

app = typer.Typer(
    help="Paste object cut-outs into scenes, and write exactly labelled training images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (setup, augment, importing, compose, describe, generate, score, synres, export, preview, evaluate):
    app.add_typer(commands.app)
app.add_typer(engines.app, name="engines")


@app.callback()
def _note_flags(context: typer.Context) -> None:
    group: Any = context.command
    command = group.commands[context.invoked_subcommand]
    for each in getattr(command, "commands", {"": command}).values():
        flags.update(name for parameter in each.params for name in parameter.opts)


def _stop(number: int, _: object) -> None:
    """Leaving by an exception ends the workers and removes partial files."""
    os.write(2, b"\nStopped. What was finished is kept.\n")
    # The exception may come in the middle of anything, and leave a lock held. Every job survives being killed.
    signal.alarm(STOP_SECONDS)
    sys.exit(128 + number)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    try:
        app()
    except (SegmillError, OSError, MemoryError) as error:
        message = "Out of memory." if isinstance(error, MemoryError) else with_flags(str(error))
        say(f"Error: {message}", sys.stderr)
        sys.exit(1)
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":  # torch's, which can't be named without importing it
            raise
        say("Error: The GPU ran out of memory. Lower the model's `batch` setting, or --cache-mb.", sys.stderr)
        sys.exit(1)
    finally:
        if signal.alarm(0):
            signal.alarm(EXIT_SECONDS)

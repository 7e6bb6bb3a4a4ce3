"""Progress and messages on the terminal."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TextIO

from segmill.pipelines.run.progress import Progress

LOG_SECONDS = 15  # between lines, when the output is not a terminal
QUOTE = '"'

flags: set[str] = set()  # of the command that is running


def plain_text(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def with_flags(message: str) -> str:
    """The library names arguments as Python does. `shard_size` and `device="cuda"` become this command's flags."""

    def flag(match: re.Match[str]) -> str:
        name, _, value = match[1].partition("=")
        option = f"--{name.replace('_', '-')}"
        if option not in flags:
            return match[0]
        return f"{option} {value.strip(QUOTE)}".rstrip()

    return re.sub(r'`([a-z_]+(=[\w"]+)?)`', flag, message)


def say(text: str, file: TextIO | None = None) -> None:
    encoding = (file or sys.stdout).encoding or "utf-8"
    print(plain_text(text).encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


class _Terminal(Progress):
    def __init__(self) -> None:
        from rich import console, progress

        columns = progress.BarColumn(), progress.TextColumn("{task.description}")
        output = console.Console(stderr=True)
        self.bar = progress.Progress(*columns, console=output, transient=True, disable=not sys.stderr.isatty())
        self._task = self.bar.add_task("Getting ready", total=None)

    def start(self, total: int, done: int, unit: str) -> None:
        self._total = total
        self._first = done
        self._done = done
        self._unit = unit
        self._began = self._shown = time.monotonic()
        self.bar.reset(self._task, total=total, completed=done, description=f"{done:,}/{total:,} {unit}")

    def advance(self, count: int) -> None:
        self._done += count
        if (now := time.monotonic()) - self._shown < (LOG_SECONDS if self.bar.disable else 0.1):
            return
        self._shown = now
        rate = max(1, self._done - self._first) / (now - self._began)
        left = timedelta(seconds=round((self._total - self._done) / rate))
        line = f"{self._done:,}/{self._total:,} {self._unit}, {rate:,.1f} a second, {left} left"
        if self.bar.disable:
            self.note(line)
        else:
            self.bar.update(self._task, completed=self._done, description=line)

    def note(self, message: str) -> None:
        say(with_flags(message), sys.stderr)


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), sys.stderr)


_LOG_LINES = _LogLines()


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """The library logs what belongs to no job."""
    log = logging.getLogger("segmill")
    log.setLevel(logging.INFO)
    log.addHandler(_LOG_LINES)
    terminal = _Terminal()
    with terminal.bar:
        yield terminal

"""Running the command line in a process of its own. No failure may show a traceback."""

import multiprocessing
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from segmill.pipelines.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["segmill.pipelines.cli", "segmill.pipelines.compose"])


def run_installed(*arguments, **options):
    """As a user runs it."""
    command = [Path(sys.executable).with_name("segmill"), *map(str, arguments)]
    return _checked(subprocess.run(command, capture_output=True, text=True, timeout=600, **options))


def run_cli(*arguments):
    """In a fork of a process that has imported the libraries, which is most of a small job's time."""
    command = ["segmill", *map(str, arguments)]
    with TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = _FORKS.Process(target=_run, args=(command, dict(os.environ), outputs))
        process.start()
        process.join(600)
        process.kill()
        return _checked(subprocess.CompletedProcess(command, process.exitcode, *map(Path.read_text, outputs)))


def _run(command, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = command
    main()


def _checked(done):
    assert "Traceback" not in done.stderr, done.stderr
    done.stderr = re.sub(r"^Compiling the kernels.*\n", "", done.stderr, flags=re.MULTILINE)  # whichever test is first
    return done

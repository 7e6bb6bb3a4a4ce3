"""Whatever stops a job, it ends with a message or a retry, leaves no process behind, and can be finished."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

from segmill.engine.errors import SegmillError
from segmill.pipelines.compose import compose
from segmill.pipelines.run.placement import placement
from segmill.pipelines.verify import verify
from tests.command import run_cli
from tests.support import files_in, slow

COUNT = 1200
SETTINGS = {"size": 128, "shard_size": 40}
FLAGS = ["--count", COUNT, "--size", 128, "--shard-size", 40, "--device", "cpu"]


@pytest.fixture(scope="module")
def whole(demo_bank, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    compose(demo_bank, out, COUNT, workers=1, device="cpu", **SETTINGS)
    return files_in(out)


def start(bank, out, *flags, **options):
    command = [Path(sys.executable).with_name("segmill"), "compose", bank, out, *map(str, [*FLAGS, *flags])]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def running(bank, out):
    """A job with two workers that has committed a shard. Afterwards, none of its processes may be left."""
    job = start(bank, out, "--workers", 2, start_new_session=True)
    until(lambda: len(list(out.glob("*.tar"))) > 2)  # a shard is committed only after it has its name
    children = psutil.Process(job.pid).children(recursive=True)
    yield job, [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
    until(lambda: all(map(gone, children)))


def assert_only_whole_shards(out, whole):
    assert not (out / "manifest.json").exists()
    assert all(path.read_bytes() == whole[path.name] for path in out.glob("*.tar"))


@pytest.mark.parametrize("number", [signal.SIGINT, slow(signal.SIGTERM), slow(signal.SIGKILL)])
def test_a_signal(demo_bank, tmp_path, whole, number):
    with running(demo_bank, tmp_path) as (job, _):
        (os.killpg if number == signal.SIGINT else os.kill)(job.pid, number)
        errors = job.communicate(timeout=60)[1]
    assert job.returncode and "Traceback" not in errors
    assert_only_whole_shards(tmp_path, whole)
    if number != signal.SIGKILL:
        assert "Stopped" in errors and not list(tmp_path.glob(".shard*"))
    assert 0 < compose(demo_bank, tmp_path, COUNT, workers=1, device="cpu", **SETTINGS).made < COUNT
    assert files_in(tmp_path) == whole


def test_a_command_that_hangs_while_stopping_is_ended():
    script = "import time\nfrom segmill.pipelines import cli\ncli.STOP_SECONDS = 1\ntry: cli._stop(2, None)\n"
    done = subprocess.run([sys.executable, "-c", script + "finally: time.sleep(100)"], timeout=60, capture_output=True)
    assert done.returncode == -signal.SIGALRM


def test_a_dead_worker_is_replaced_and_a_second_job_is_refused(demo_bank, tmp_path, whole):
    with running(demo_bank, tmp_path) as (job, workers):
        workers[0].kill()
        with pytest.raises(SegmillError, match="Another job"):
            compose(demo_bank, tmp_path, COUNT, workers=1, device="cpu", **SETTINGS)
        errors = job.communicate(timeout=120)[1]
    assert job.returncode == 0 and "A worker died" in errors and files_in(tmp_path) == whole


# Each run is a fork of one process that has loaded everything, so that the kills land in the work and not in imports.
KILLER = """
import os, random, signal, sys, time
from segmill.pipelines.compose import compose

def run(out, count):
    compose(sys.argv[1], out, count, size=128, shard_size=40, workers=1, device="cpu")

began = run("warm", 40) or time.perf_counter()
run("timed", 120)
span, rng, killed = time.perf_counter() - began, random.Random(0), 0
for round in range(400):
    if killed == 50:
        break
    if not (child := os.fork()):
        run("out", int(sys.argv[2]))
        os._exit(0)
    time.sleep(rng.uniform(0, 0.6) * span)
    os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    assert os.WIFSIGNALED(status) or status == 0
    killed += os.WIFSIGNALED(status)
    if killed > 10 and not os.path.exists("out/shard-000000.tar"):  # the machine has got busier since it was timed
        span *= 1.2
print(killed, len([name for name in os.listdir("out") if name.endswith(".tar")]))
run("out", int(sys.argv[2]))
"""


@pytest.mark.slow
def test_fifty_kills_change_nothing(demo_bank, tmp_path, whole):
    printed = subprocess.check_output([sys.executable, "-c", KILLER, demo_bank, str(COUNT)], cwd=tmp_path, timeout=400)
    killed, shards = map(int, printed.split())
    assert killed == 50 and shards > 0 and files_in(tmp_path / "out") == whole


def test_a_full_disk(demo_bank, tmp_path, whole):
    compose(demo_bank, tmp_path, 80, workers=1, device="cpu", **SETTINGS)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (200_000, 200_000))
    job = start(demo_bank, tmp_path, "--workers", 1, preexec_fn=limit)
    errors = job.communicate(timeout=120)[1]
    assert job.returncode == 1 and "File too large" in errors and "Traceback" not in errors
    assert_only_whole_shards(tmp_path, whole)
    assert not list(tmp_path.glob(".shard*"))
    assert run_cli("compose", demo_bank, tmp_path, *FLAGS, "--workers", 1).returncode == 0
    assert files_in(tmp_path) == whole


def test_a_damaged_bank_file_in_a_worker(demo_bank, tmp_path):
    bank = shutil.copytree(demo_bank, tmp_path / "bank")
    (bank / "part-00000.bin").write_bytes(bytes((bank / "part-00000.bin").stat().st_size))
    done = run_cli("compose", bank, tmp_path / "out", *FLAGS, "--workers", 2)
    assert done.returncode == 1 and "part-00000.bin is damaged" in done.stderr
    assert not [path for path in (tmp_path / "out").iterdir() if path.is_file()]


def test_a_damaged_shard_is_made_again(demo_bank, tmp_path):
    options = {"workers": 1, "device": "cpu", **SETTINGS}
    compose(demo_bank, tmp_path, 100, **options)
    before = files_in(tmp_path)
    shutil.rmtree(tmp_path / ".receipts")  # as `cp *` leaves it
    with (tmp_path / "shard-000001.tar").open("r+b") as file:
        file.seek(2000)
        file.write(b"rot")
    assert {fault.file for fault in verify(tmp_path).faults} == {"shard-000001.tar"}
    assert compose(demo_bank, tmp_path, 100, repair=True, **options).made == 40 and files_in(tmp_path) == before


@pytest.mark.slow
def test_three_ranks_at_once_equal_one_process_and_can_extend(demo_bank, tmp_path, whole):
    for count in (500, COUNT):
        variables = [{"RANK": str(rank), "WORLD_SIZE": "3"} for rank in range(3)]
        jobs = [start(demo_bank, tmp_path, "--count", count, "--workers", 1, env=os.environ | v) for v in variables]
        outputs = [job.communicate(timeout=200) for job in jobs]
        assert [job.returncode for job in jobs] == [0, 0, 0], outputs
        assert "rank 2 of 3" in outputs[2][1] and (tmp_path / "manifest.json").exists()
    assert files_in(tmp_path) == whole


def test_the_manifest_waits_for_the_last_rank_and_other_jobs_are_refused(demo_bank, tmp_path):
    options = {"workers": 1, "device": "cpu", "world_size": 2, **SETTINGS}
    first = compose(demo_bank, tmp_path, 100, rank=1, **options)
    assert (first.finished, first.count) == (False, 40) and not (tmp_path / "manifest.json").exists()
    with pytest.raises(SegmillError, match="seed was 0"):
        compose(demo_bank, tmp_path, 100, rank=0, seed=1, **options)
    last = compose(demo_bank, tmp_path, 100, rank=0, **options)
    assert (last.finished, last.count, last.made) == (True, 100, 60)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (
            {
                "SLURM_PROCID": "5",
                "SLURM_STEP_NUM_TASKS": "8",
                "SLURM_LOCALID": "1",
                "SLURM_STEP_TASKS_PER_NODE": "4(x2)",
            },
            (5, 8, ["b", "f"]),
        ),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (0, 1, list("abcdefgh"))),
        ({"RANK": "3", "WORLD_SIZE": "16", "LOCAL_RANK": "3", "LOCAL_WORLD_SIZE": "8"}, (3, 16, ["d"])),
    ],
)
def test_ranks_and_their_gpus_come_from_the_launchers_variables(monkeypatch, variables, expected):
    for name, value in {**variables, "CUDA_VISIBLE_DEVICES": "a,b,c,d,e,f,g,h"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 8)
    found = placement()
    assert (found.rank, found.world_size, found.gpus()) == expected
    assert placement(rank=1, world_size=2).rank == 1
    with pytest.raises(SegmillError, match="go together"):
        placement(rank=2, world_size=2)

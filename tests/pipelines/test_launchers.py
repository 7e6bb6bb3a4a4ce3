import os
import signal
import time
from contextlib import contextmanager
from multiprocessing.connection import Connection

import pytest

from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.manifest import read_manifest
from segmill.pipelines.compose import compose
from segmill.pipelines.describe import describe
from segmill.pipelines.generate import generate
from segmill.pipelines.run.placement import Placement
from segmill.pipelines.run.pool import function_pool, placed_pool
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.run.workers import ahead
from tests.mock_llm import mock_llm
from tests.pipelines.test_describe import writer
from tests.pipelines.test_generate import recipe  # noqa: F401
from tests.support import files_in


def opener_of(function):
    @contextmanager
    def opener(cores):
        yield lambda task, advance: function(task, cores)

    return opener


def test_each_gpu_gets_one_long_lived_process(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)

    def where(task, cores):
        time.sleep(0.1)
        return task, (os.environ["CUDA_VISIBLE_DEVICES"], cores, os.getpid())

    with placed_pool(Placement(8), opener_of(where), "cuda", 99, Progress()) as pool:
        tasks, places = zip(*ahead(pool.submit, range(40), 8), strict=True)
    assert tasks == tuple(range(40)) and sorted(place[:2] for place in set(places)) == [("4", 4), ("6", 4)]


def test_a_task_that_always_kills_its_worker_ends_the_job():
    deadly = opener_of(lambda task, cores: task and os.kill(os.getpid(), signal.SIGKILL))
    with (
        placed_pool(Placement(2), deadly, "cpu", 2, Progress()) as pool,
        pytest.raises(SegmillError, match="died 3 times"),
    ):
        list(ahead(pool.submit, [0, 1], 2))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real Ray cluster on loopback, which sends nothing anywhere else."""
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray's head asks the cloud metadata addresses where it is, even with its statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps it to 127.0.0.1
        ray = pytest.importorskip("ray")
        ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=200 << 20)
        yield ray
        ray.shutdown()


class Assassin(Progress):
    def __init__(self, ray):
        self.ray = ray
        self.done = 0
        self.notes = []
        self.struck = False

    def advance(self, count):
        self.done += count
        alive = [actor["Pid"] for actor in self.ray._private.state.actors().values() if actor["State"] == "ALIVE"]
        if self.done and not self.struck:
            self.struck = True
            os.kill(alive[0], signal.SIGKILL)

    def note(self, message):
        self.notes.append(message)


@pytest.mark.slow
def test_a_ray_cluster_that_loses_an_actor_equals_one_process(cluster, demo_bank, tmp_path):
    options = {"size": 128, "shard_size": 30, "device": "cpu"}
    assassin = Assassin(cluster)
    compose(demo_bank, tmp_path / "one", 600, workers=1, **options)
    compose(demo_bank, tmp_path / "ray", 600, ray="auto", progress=assassin, **options)
    assert "A worker died. Starting another." in assassin.notes and assassin.done == 600
    assert files_in(tmp_path / "ray") == files_in(tmp_path / "one")
    with pytest.raises(SegmillError, match="has no GPU"):
        compose(demo_bank, tmp_path / "none", 5, ray="auto", device="cuda")


@pytest.mark.slow
def test_describe_on_ray(cluster, dataset, tmp_path):
    with mock_llm(writer) as server:
        describe(dataset, tmp_path / "one", server.settings())
        assert describe(dataset, tmp_path / "ray", server.settings(), ray="auto").asked == 25
    assert files_in(tmp_path / "one") == files_in(tmp_path / "ray")


def test_describe_in_ranks(dataset, tmp_path):
    with mock_llm(writer) as server:
        describe(dataset, tmp_path / "one", server.settings())
        ranks = [describe(dataset, tmp_path / "ranks", server.settings(), rank=r, world_size=2) for r in range(2)]
    assert [summary.finished for summary in ranks] == [False, True]
    assert files_in(tmp_path / "one") == files_in(tmp_path / "ranks")


@pytest.mark.slow
def test_generate_on_ray_and_in_ranks(cluster, recipe, tmp_path, monkeypatch):  # noqa: F811
    def keys(*banks):
        return [bank.segment(row).key for bank in map(Bank, banks) for row in range(len(bank))]

    monkeypatch.setattr("segmill.pipelines.generate.LOTS", 1)
    (names := tmp_path / "names.txt").write_text("dog\nmug\nlamp")
    options = {"recipe": recipe, "device": "cpu", "settings": {"clip": ""}}
    generate(names, tmp_path / "one", **options)
    assert generate(names, tmp_path / "ray", ray="auto", **options).added == 12
    assert files_in(tmp_path / "ray") == files_in(tmp_path / "one")
    banks = [generate(names, tmp_path / "ranks", rank=rank, world_size=2, **options).bank for rank in range(2)]
    assert sorted(keys(*banks)) == sorted(keys(tmp_path / "one"))
    compose(banks, tmp_path / "out", 2, size=128, objects=3, workers=1, device="cpu")
    assert "flux" in read_manifest(tmp_path / "out").models


def test_a_worker_that_dies_in_the_middle_of_its_reply_is_replaced(tmp_path):
    def reply(task):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            # The next write is the reply's. It sends half, and the process is gone.
            Connection._send = lambda pipe, data: (os.write(pipe.fileno(), bytes(data)[:6]), os._exit(1))
        return task

    with function_pool(reply, 1) as pool:
        assert pool.submit("whole").result(60) == "whole"

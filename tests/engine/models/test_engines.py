import multiprocessing
import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from segmill.engine.errors import SegmillError
from segmill.engine.models.runtime import runners
from segmill.engine.models.runtime.backend import choose_backend
from segmill.engine.models.runtime.catalog import PLAN, cached_engines
from segmill.engine.models.runtime.engines import engine_key, ensure_engine, open_engine
from segmill.engine.models.runtime.runners import make_runner
from tests.engine.models.stand_in import CPU, RTX, WAITS, stand_in_target
from tests.engine.models.toy import toy_network


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGMILL_CACHE", str(tmp_path))
    with stand_in_target() as target:
        yield target


def test_engine_is_built_once_and_runs_on_any_rows(target):
    network = toy_network()
    make_runner(network, "tensorrt", CPU)
    run = make_runner(network, "tensorrt", CPU)
    assert target.trt.built == 1
    (record,) = cached_engines()
    assert record.error < 1e-5
    assert {path.name for path in record.key.folder.iterdir()} == {"engine.plan", "record.json"}

    image = torch.randn(7, 8, 8, 3).permute(0, 3, 1, 2)
    code = torch.randn(7, 32)
    first = run(image[:1], code[:1].double())
    torch.testing.assert_close(run(image, code), network.module(image, code))
    torch.testing.assert_close(first, network.module(image[:1], code[:1]))
    assert WAITS[-1] == WAITS[-2][::-1]  # the caller's stream waits for the engine's


def test_under_auto_a_failed_build_is_told_once_made_and_left_to_pytorch(target, monkeypatch, caplog):
    tries = []

    def fail(*_, **__):
        tries.append(1)
        raise RuntimeError("no such operator\nand a long trace")

    monkeypatch.setattr(torch.export, "export", fail)
    monkeypatch.setattr(runners, "_fastest", lambda device: "tensorrt")
    network = toy_network()
    for _ in range(2):
        run = choose_backend(CPU).prepare(network)
        torch.testing.assert_close(run(*network.probe_rows(2)), network.module(*network.probe_rows(2)))
    assert len(tries) == 1 and caplog.text.count("toy runs in eager PyTorch") == 2 and "no such operator" in caplog.text
    for asked, fp8 in (("tensorrt", False), ("auto", True)):
        with pytest.raises(SegmillError, match="can't export toy"):
            choose_backend(CPU, asked).prepare(toy_network(fp8=fp8))


def test_failures_that_tensorrt_only_returns_are_raised(target, monkeypatch):
    network = toy_network()
    plan = ensure_engine(network, target).key.folder / PLAN
    engine = open_engine(network, target)
    with pytest.raises(SegmillError, match="failed to take image"):
        engine(*network.probe_rows(4))
    monkeypatch.setattr(engine._context, "execute_async_v3", lambda stream: False)
    with pytest.raises(SegmillError, match="failed to run"):
        engine(*network.probe_rows(1))
    plan.write_bytes(bytes(plan.stat().st_size))
    with pytest.raises(SegmillError, match="delete it"):
        open_engine(network, target)


@pytest.mark.slow
def test_truncated_engine_is_built_again(target):
    record = ensure_engine(toy_network(), target)
    (record.key.folder / PLAN).write_bytes(b"half")
    assert cached_engines() == []
    assert ensure_engine(toy_network(), target).key == record.key
    assert target.trt.built == 2


@pytest.mark.parametrize("fault", [1.05, torch.nan])
def test_engine_that_disagrees_is_refused_and_not_kept(target, fault):
    network = toy_network()
    network.module.second.register_forward_hook(
        lambda layer, inputs, output: output + (fault - 1) if torch.compiler.is_exporting() else output
    )
    with pytest.raises(SegmillError, match="disagrees with PyTorch"):
        ensure_engine(network, target)
    assert not engine_key(network, target).folder.exists()


def test_key_changes_with_everything_that_an_engine_depends_on():
    network = toy_network()
    padded = toy_network()
    padded.module.second.padding = (1, 1)
    networks = [
        network,
        padded,
        toy_network(seed=1),
        toy_network(torch.float16),
        toy_network(torch.float16, fp8=True),
        toy_network(torch.bfloat16, fp8=True),
        replace(network, batch=4),
        replace(network, probe={**network.probe, "image": torch.zeros(2, 3, 8, 9)}),
    ]
    targets = [replace(RTX, gpu="another"), replace(RTX, trt=SimpleNamespace(__version__="99"))]
    keys = [engine_key(other, RTX) for other in networks] + [engine_key(network, other) for other in targets]
    assert len({key.folder for key in keys}) == len(keys)
    assert engine_key(toy_network(), RTX) == keys[0]


def _race(start, folder: Path) -> None:
    with stand_in_target() as target:
        start.wait(60)
        ensure_engine(toy_network(), target)
    (folder / f"{os.getpid()}.builds").write_text(str(target.trt.built))


@pytest.mark.slow
def test_processes_that_start_together_build_once(target, tmp_path):
    context = multiprocessing.get_context("spawn")
    start = context.Barrier(2)
    processes = [context.Process(target=_race, args=(start, tmp_path)) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert sorted(path.read_text() for path in tmp_path.glob("*.builds")) == ["0", "1"]

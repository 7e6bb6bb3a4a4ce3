"""The benchmarks for a GPU get few runs on one, so they are run here, tiny."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from perf import encoders, measure, pack, steady
from tests.support import ROOT

TINY = ["--size", "64", "--device", "cpu", "--save"]


@pytest.fixture
def out(monkeypatch, tmp_path, demo_bank):
    monkeypatch.setattr(measure, "RESULTS", tmp_path / "results")
    monkeypatch.setenv("OUT", str(tmp_path / "out"))
    monkeypatch.setattr(steady, "COLD_SEGMENTS", 5_000)
    monkeypatch.setattr(steady, "COLD_CATEGORIES", 50)
    for module in steady, encoders:
        monkeypatch.setattr(module, "prepare_inputs", lambda args, _: (demo_bank, {"size": args.size}))
    return tmp_path / "out"


def test_the_steady_rate_leaves_out_the_start_up(out, monkeypatch):
    shards = steady.Composer.shards
    clock = time.perf_counter
    started = []

    def slow_at_first(composer, *arguments):
        if composer not in started:
            started.append(composer)
        shards(composer, *arguments)

    monkeypatch.setattr(steady.Composer, "shards", slow_at_first)
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + 1000 * len(started))
    steady.main([*TINY, "--seconds", "0.2"])
    saved = json.loads((out / "steady-cpu.json").read_text())
    assert saved == json.loads((measure.RESULTS / "steady-cpu.json").read_text())
    for case in saved["warm"], saved["cold"]:
        assert 0.2 <= case["seconds"] < 1000
        assert {"plan", "paste", "encode", "write"} <= set(case["stage_ms"])


def test_the_warm_rate_is_saved_before_the_cold_run_begins(out, monkeypatch):
    monkeypatch.setattr(steady, "COLD_SEGMENTS", "broken")
    with pytest.raises((TypeError, ValueError)):
        steady.main([*TINY, "--seconds", "0"])
    assert json.loads((out / "steady-cpu.json").read_text())["warm"]["rate"] > 0


def test_encoders_that_are_missing_do_not_stop_the_rest(out):
    encoders.main([*TINY, "--count", "4"])
    saved = json.loads((out / "encoders-cpu.json").read_text())
    assert saved["rates"]["turbo"] > 0
    assert list(saved["not_measured"]) == ["triton", "nvjpeg"]


def test_the_script_goes_on_after_steps_that_hang_or_fail(tmp_path):
    (tmp_path / "perf").mkdir()
    shutil.copy(ROOT / "perf" / "gpu", tmp_path / "perf")
    python = tmp_path / "python3"
    python.write_text('#!/bin/sh\necho "ran $3"\ncase $3 in perf.encoders) sleep 60 ;; perf.kernels) exit 3 ;; esac\n')
    python.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "OUT": str(tmp_path / "out"), "LIMIT": "2"}
    done = subprocess.run([tmp_path / "perf" / "gpu"], env=environment, capture_output=True, timeout=40)
    log = (tmp_path / "out" / "gpu.log").read_text()
    ran = [line.removeprefix("ran ") for line in log.splitlines() if line.startswith("ran ")]
    assert ran[:5] == ["pip", "perf.steady", "perf.encoders", "perf.decoders", "pytest"]
    assert ran[-1] == "perf.compose"
    assert log.endswith("2 failed\n   perf.encoders: stopped after 2 s\n   perf.kernels: failed\n")
    assert done.returncode == 1


def test_pack_keeps_to_its_budget_and_says_what_it_left_out(monkeypatch, tmp_path, capsys):
    def download(packages, python, folder):
        size = 5 if "nvidia-dali-cuda130" in packages else 1
        Path(folder, f"{packages[0]}.whl").write_bytes(bytes(size * pack.MIB))

    monkeypatch.setattr(pack, "download", download)
    monkeypatch.setattr(pack, "WHEELS", tmp_path / "wheels")
    assert pack.main(["--budget", "8"]) == 0
    assert "LEFT OUT" not in capsys.readouterr().out
    assert pack.main(["--budget", "3"]) == 0
    assert "LEFT OUT DALI: it takes 5.0 MiB, and 1.0 are left" in capsys.readouterr().out
    assert pack.size_of(pack.WHEELS) == 3 * pack.MIB
    assert pack.main(["--budget", "0.5"]) == 1

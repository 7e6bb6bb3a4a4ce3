import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.manifest import read_manifest
from segmill.exporters.dataset.shards import read_dataset
from segmill.pipelines import describe as job
from segmill.pipelines.compose import compose
from segmill.pipelines.describe import describe
from tests.command import run_installed
from tests.mock_llm import HANG_UP, MODEL, STALL, in_turn, mock_llm, refusal
from tests.outside_checker import check_dataset
from tests.support import samples_of, slow


def writer(prompt):
    """A model that reads the prompt, and says true things of objects alone of their kind, then two false ones."""
    objects = [json.loads(line) for line in prompt.splitlines() if line.startswith('{"id"')]
    names = Counter(item["name"] for item in objects)
    attribute = [{"text": f"each {name}", "targets": [i["id"] for i in objects if i["name"] == name]} for name in names]
    spatial = [
        {"text": f"a {item['name']} located at the {item['places'][0]}", "targets": [item["id"]]}
        for item in objects
        if names[item["name"]] == 1 and "places" in item
    ]
    false = [{"text": "the ghost", "targets": [99]}, {"text": f"any {objects[0]['name']}", "targets": []}]
    reply = json.dumps({"attribute": attribute[:4], "spatial": spatial[:4], "mixed": false})
    return f"<think>Let me see {{}}.</think>\n```json\n{reply}\n```"


def shards_of(folder):
    return [path.read_bytes() for path in sorted(folder.glob("*.tar"))]


def stored_replies(folder):
    return sum(path.read_bytes().count(b"\n") for path in folder.glob("replies/*.jsonl"))


@pytest.fixture
def mock():
    with mock_llm(writer) as server:
        yield server


@pytest.fixture(scope="module")
def described(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("described") / "out"
    with mock_llm(writer) as server:
        return out, describe(dataset, out, server.settings())


def test_checked_expressions_are_added_and_the_rest_is_copied(dataset, described):
    out, summary = described
    written = 0
    for before, after in zip(read_dataset(dataset), read_dataset(out), strict=True):
        old = before.labels()
        new = after.labels()
        added = new.expressions[len(old.expressions) :]
        assert (after.key, after.jpeg) == (before.key, before.jpeg)
        assert new == msgspec.structs.replace(old, expressions=old.expressions + added)
        assert added and all(expression.source == "model" and expression.targets for expression in added)
        written += len(added)
    assert (summary.count, summary.asked, summary.undescribed, summary.written) == (25, 25, 0, written)
    assert MODEL in read_manifest(out).models and read_manifest(out).sources == read_manifest(dataset).sources
    assert summary.dropped["unknown id"] == summary.dropped["not absent"] == 25
    assert sum(shard.tally["expressions"] for shard in read_manifest(out).shards) == sum(
        len(sample.expressions) for sample in samples_of(out)
    )


def test_the_outside_checker_finds_no_fault(described):
    assert check_dataset(described[0])["expressions_per_image"] > 9


def test_the_command_replaces_and_keeps_the_key_to_itself(dataset, mock, tmp_path):
    key = "sk-made-up-0123456789"
    out = tmp_path / "out"
    mock.answer = in_turn(refusal(500, key, retry_after_ms="1"), writer)
    flags = "--server", mock.url, "--model", MODEL, "--replace", "--key-variable", "MINE", "--guidance", "Be brief."
    done = run_installed("describe", dataset, out, *flags, env=os.environ | {"MINE": key, "OPENAI_LOG": "debug"})
    assert done.returncode == 0 and "25  unknown id" in done.stdout
    assert {expression.source for sample in samples_of(out) for expression in sample.expressions} == {"model"}
    assert all(key in request.headers["authorization"] and "Be brief." in request.prompt for request in mock.requests)
    files = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert key not in done.stdout + done.stderr and key.encode() not in files and mock.url.encode() not in files


def test_a_troubled_server_gives_the_same_dataset(dataset, described, mock, tmp_path):
    troubles = STALL, refusal(429, retry_after="0.1"), '{"attribute": [{"text": "the', HANG_UP, "{}", refusal(502)
    mock.answer = in_turn(*troubles, writer)
    describe(dataset, tmp_path, mock.settings(timeout=1))
    assert shards_of(tmp_path) == shards_of(described[0])


@pytest.mark.parametrize(("trouble", "message"), [(HANG_UP, "was lost"), ("Lorem ipsum", "no usable reply for 2")])
def test_a_server_that_goes_bad_loses_nothing(dataset, described, mock, tmp_path, trouble, message):
    mock.answer = in_turn(*[writer] * 13, trouble)
    with pytest.raises(SegmillError, match=message):
        describe(dataset, tmp_path, mock.settings(concurrency=1, retries=0))
    with pytest.raises(SegmillError, match="unfinished"):
        read_manifest(tmp_path)
    with mock_llm(writer) as another:
        assert describe(dataset, tmp_path, another.settings()).asked == len(another.requests) == 12
    assert shards_of(tmp_path) == shards_of(described[0])


@pytest.mark.parametrize("stop", [slow(signal.SIGINT), signal.SIGKILL])
def test_a_stopped_job_loses_nothing(dataset, described, mock, tmp_path, stop):
    mock.answer = in_turn(*[writer] * 14, STALL)
    command = [Path(sys.executable).with_name("segmill"), "describe", dataset, tmp_path]
    with subprocess.Popen([*command, "--server", mock.url, "--model", MODEL], stderr=subprocess.PIPE) as process:
        try:
            deadline = time.monotonic() + 60
            while (stored_replies(tmp_path) < 14 or len(mock.requests) < 20) and time.monotonic() < deadline:
                time.sleep(0.02)
            process.send_signal(stop)
            assert b"Traceback" not in process.communicate(timeout=20)[1] and process.returncode
        finally:
            process.kill()
    mock.answer = writer
    assert describe(dataset, tmp_path, mock.settings()).asked == 11
    assert shards_of(tmp_path) == shards_of(described[0])


@pytest.mark.parametrize("nonsense", ["Lorem ipsum", "{}", '{"mixed": [{"text": "the ghost", "targets": [99]}]}'])
def test_nonsense_stops_the_job_early_and_leaves_the_folder_free(dataset, mock, tmp_path, nonsense):
    mock.answer = in_turn(nonsense)
    with pytest.raises(SegmillError, match=r"no usable reply for 4 samples.*Nothing was written"):
        describe(dataset, tmp_path, mock.settings(concurrency=1), max_undescribed=1)
    assert len(mock.requests) == 12 and not list(tmp_path.iterdir())


def test_a_few_samples_may_go_undescribed(dataset, mock, tmp_path):
    mock.answer = in_turn(refusal(400, "too long"), writer)
    assert describe(dataset, tmp_path, mock.settings(concurrency=1, attempts=1)).undescribed == 1
    assert samples_of(tmp_path)[0] == samples_of(dataset)[0]


def test_an_unknown_model_leaves_the_folder_free(dataset, mock, tmp_path):
    with pytest.raises(SegmillError, match="doesn't serve the model 'typo'"):
        describe(dataset, tmp_path, mock.settings(model="typo"))
    assert not list(tmp_path.iterdir())


def test_a_lost_shard_is_made_again_from_the_replies(dataset, described, mock, tmp_path):
    out = shutil.copytree(described[0], tmp_path / "out")
    (out / "shard-000001.tar").unlink()
    assert describe(dataset, out, mock.settings()).dropped == described[1].dropped
    assert shards_of(out) == shards_of(described[0]) and not mock.requests


def test_another_job_in_the_same_folder_is_refused(demo_bank, dataset, described, mock, tmp_path, monkeypatch):
    out = described[0]
    other = tmp_path / "other"
    compose(demo_bank, other, 3, size=(320, 256), shard_size=10, workers=1, device="cpu")
    for source, server, options, message in (
        (dataset, mock.settings(model="another"), {}, "model was mock-model"),
        (dataset, mock.settings(), {"guidance": "Rhyme."}, "guidance"),
        (dataset, mock.settings(), {"replace": True}, "replace"),
        (other, mock.settings(), {}, "other source dataset"),
        (out, mock.settings(), {}, "in place"),
    ):
        with pytest.raises(SegmillError, match=message):
            describe(source, out, server, **options)
    with pytest.raises(SegmillError, match="made otherwise"):
        describe(dataset, other, mock.settings())
    monkeypatch.setattr(job, "WORDING", "Other words.")
    with pytest.raises(SegmillError, match="other prompt"):
        describe(dataset, out, mock.settings())
    assert not mock.requests


def test_a_damaged_source_is_found_before_asking(dataset, mock, tmp_path):
    shard = shutil.copytree(dataset, tmp_path / "source") / "shard-000000.tar"
    shard.write_bytes(shard.read_bytes().replace(b'"objects":[', b'"objects":(', 1))
    with pytest.raises(SegmillError, match="damaged"):
        describe(shard.parent, tmp_path / "out", mock.settings())
    assert not mock.requests

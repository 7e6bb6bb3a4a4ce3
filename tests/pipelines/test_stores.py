"""Banks and datasets on a real S3-compatible server on loopback, and on a store that fails."""

import os
import shutil
import tarfile

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from segmill.engine.bank.reader import Bank
from segmill.engine.bank.working_copy import editable
from segmill.engine.bank.writer import BankWriter
from segmill.engine.errors import SegmillError
from segmill.engine.io import stores
from segmill.engine.io.folders import cache_folder
from segmill.exporters.dataset.shards import read_dataset
from segmill.exporters.loader import ShardDataset
from segmill.pipelines.compose import compose
from segmill.pipelines.export import export
from segmill.pipelines.importing import import_bank
from segmill.pipelines.preview import preview
from segmill.pipelines.score import score
from segmill.pipelines.verify import verify
from tests.command import run_cli
from tests.pipelines.test_compose import Interrupt
from tests.support import block, files_in, save_image

SMALL = {"size": 96, "shard_size": 10, "workers": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def s3():
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test"),
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        store = fsspec.filesystem("s3", use_listings_cache=False)
        store.mkdir("bucket", region_name="eu-west-1")
        yield store
    server.stop()


def stored_files(store, folder):
    found = store.ls(folder, detail=True)
    return {entry["name"].rpartition("/")[2]: store.cat(entry["name"]) for entry in found if entry["type"] == "file"}


@pytest.fixture(scope="module")
def cutouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cutouts") / "things"
    for i in range(9):
        save_image(folder / f"kind{i % 3}" / f"{i}.png", block(30 + i, 40, (25 * i, 90, 200)))
    return folder


def test_import_compose_resume_and_read(s3, cutouts, tmp_path):
    import_bank(cutouts, tmp_path / "bank")
    assert run_cli("import", cutouts, "s3://bucket/bank").returncode == 0
    assert stored_files(s3, "bucket/bank") == files_in(tmp_path / "bank")

    compose(tmp_path / "bank", tmp_path / "out", 57, **SMALL)
    with pytest.raises(KeyboardInterrupt):
        compose("s3://bucket/bank", "s3://bucket/out", 43, progress=Interrupt(), **SMALL)
    assert compose("s3://bucket/bank", "s3://bucket/out", 43, **SMALL).made == 23
    flags = "--count", 57, "--size", 96, "--shard-size", 10, "--workers", 2, "--device", "cpu"
    assert "Made 17" in run_cli("compose", "s3://bucket/bank", "s3://bucket/out/", *flags).stdout
    assert stored_files(s3, "bucket/out") == files_in(tmp_path / "out")

    assert list(read_dataset("s3://bucket/out")) == list(read_dataset(tmp_path / "out"))
    assert not verify("s3://bucket/out").faults and export("s3://bucket/out", tmp_path / "coco").images == 57
    assert sum(1 for _ in ShardDataset("s3://bucket/out")) == 57
    score("s3://bucket/bank")
    assert "size" in Bank("s3://bucket/bank").score_names()
    for place in ("out", "bank"):
        preview(f"s3://bucket/{place}", tmp_path / f"{place}.html")
        assert "kind2" in (tmp_path / f"{place}.html").read_text()


def test_other_files_and_missing_places_are_refused(s3, demo_bank):
    s3.pipe("bucket/theirs/notes.txt", b"mine")
    with pytest.raises(SegmillError, match="already holds other files"):
        compose(demo_bank, "s3://bucket/theirs", 3, **SMALL)
    for bank, message in (
        ("s3://bucket/none", "not a bank"),
        ("nosuch://a/b", "Can't open"),
        ("ftp://a:b@127.0.0.1/d", "password"),
    ):
        with pytest.raises(SegmillError, match=message):
            compose(bank, "s3://bucket/new", 3, **SMALL)
    assert stored_files(s3, "bucket/theirs") == {"notes.txt": b"mine"}


class Flaky(MemoryFileSystem):
    """Every `period`-th upload fails half way."""

    protocol = "flaky"
    period = 3
    uploads = 0
    fetched = 0

    @classmethod
    def _strip_protocol(cls, path):
        return MemoryFileSystem._strip_protocol(str(path).removeprefix("flaky://"))

    def put_file(self, source, key):
        Flaky.uploads += 1
        if Flaky.uploads % Flaky.period == 0:
            self.pipe_file(key, b"half")
            raise ConnectionError("the line dropped")
        super().put_file(source, key)

    def cat_file(self, key, start=None, end=None):
        data = super().cat_file(key, start, end)
        Flaky.fetched += len(data) * ("part-" in key)
        return data


@pytest.fixture
def flaky(monkeypatch):
    fsspec.register_implementation("flaky", Flaky, clobber=True)
    monkeypatch.setattr(stores, "PAUSES", (0, 0))
    return Flaky()


def test_a_failing_store_is_tried_again_and_then_named(flaky, demo_bank, tmp_path, monkeypatch):
    compose(demo_bank, tmp_path, 60, **SMALL)
    compose(demo_bank, "flaky://out", 40, **SMALL)
    monkeypatch.setattr(Flaky, "period", 1)
    with pytest.raises(SegmillError, match=r"store failed at flaky://out/shard-000004\.tar: the line dropped"):
        compose(demo_bank, "flaky://out", 60, **SMALL)
    assert not flaky.exists("out/shard-000004.tar") and not flaky.exists("out/manifest.json")
    monkeypatch.setattr(Flaky, "period", 99)
    assert compose(demo_bank, "flaky://out", 60, **SMALL).made == 20
    assert {name: data for name, data in stored_files(flaky, "out").items() if name[0] != "."} == files_in(tmp_path)


def test_a_banks_pixels_are_read_by_range_and_then_from_the_cache(flaky, demo_bank, tmp_path, monkeypatch):
    monkeypatch.setattr("segmill.engine.bank.mirror.SPARE_DISK", 0)
    for name, data in files_in(demo_bank).items():
        flaky.pipe_file(f"bank/{name}", data)
    compose("flaky://bank", tmp_path / "first", 3, **SMALL)
    assert 0 < (fetched := Flaky.fetched) < 0.05 * (demo_bank / "part-00000.bin").stat().st_size
    compose("flaky://bank", tmp_path / "second", 3, **SMALL)
    assert Flaky.fetched == fetched


def test_cutouts_in_tar_files(cutouts, tmp_path):
    def index(bank):
        return files_in(bank)["index.bin"]

    import_bank(cutouts, tmp_path / "plain")
    (tmp_path / "parts").mkdir()
    for kind in sorted(cutouts.iterdir()):
        with tarfile.open(tmp_path / "parts" / f"{kind.name}.tar", "w") as tar:
            tar.add(kind, f"./{kind.name}")
    import_bank(tmp_path / "parts", tmp_path / "from_parts")
    assert index(tmp_path / "from_parts") == index(tmp_path / "plain")

    wrapped = shutil.make_archive(str(tmp_path / "all"), "gztar", cutouts.parent, cutouts.name)
    with pytest.raises(SegmillError, match=r"under things/\. Give `strip=1`"):
        import_bank(wrapped, tmp_path / "from_one")
    import_bank(wrapped, tmp_path / "from_one", strip=1)
    assert index(tmp_path / "from_one") == index(tmp_path / "plain")

    for length in (3000, 4608):
        os.truncate(cut := shutil.copy(tmp_path / "parts" / "kind0.tar", tmp_path / "cut.tar"), length)
        with pytest.raises(SegmillError, match=r"cut\.tar is damaged"):
            import_bank(cut, tmp_path / "none")


def test_a_bank_that_changed_on_the_store_meanwhile_is_not_overwritten(cutouts):
    place = stores.locate("memory://contested")
    with pytest.raises(SegmillError, match="Another job changed"), editable(place) as copy:
        import_bank(cutouts, copy.folder)
        stores.StorePath(f"{place}/bank.json").upload(b"theirs")
    assert stores.sizes(place) == {"bank.json": 6}


def test_a_bank_on_a_store_outlasts_the_loss_of_its_working_copy(cutouts, tmp_path):
    import_bank(cutouts, "memory://kept")
    before = stores.sizes(stores.locate("memory://kept"))
    save_image(tmp_path / "emu" / "a.png", block(60, 60))
    for _ in range(2):
        with pytest.raises(SegmillError, match=r"^memory://kept is a bank of other segments"):
            import_bank(tmp_path, "memory://kept")
        for copy in cache_folder("unsent").glob("*/bank"):
            shutil.rmtree(copy)
    assert stores.sizes(stores.locate("memory://kept")) == before


def test_a_wrong_bucket_is_found_before_the_work(s3, cutouts, demo_bank, monkeypatch):
    monkeypatch.setattr(BankWriter, "add", lambda *_: pytest.fail("the work began"))
    with pytest.raises(SegmillError, match=r"Can't write to s3://bukket/bank .*bucket"):
        import_bank(cutouts, "s3://bukket/bank")
    with pytest.raises(SegmillError, match="Can't write to s3://bukket/out"):
        compose(demo_bank, "s3://bukket/out", 3, **SMALL)


@pytest.mark.parametrize("denied", ["pipe_file", "rm_file"])
def test_a_key_that_may_not_write_or_delete_is_found_before_the_work(flaky, cutouts, monkeypatch, denied):
    def deny(*_, **__):
        raise PermissionError("Access Denied")

    import_bank(cutouts, f"flaky://{denied}/old")
    monkeypatch.setattr(Flaky, denied, deny)
    monkeypatch.setattr(BankWriter, "add", lambda *_: pytest.fail("the work began"))
    monkeypatch.setattr("segmill.engine.scoring.shape.score_rows", lambda *_: pytest.fail("the work began"))
    for job in (lambda: import_bank(cutouts, f"flaky://{denied}/new"), lambda: score(f"flaky://{denied}/old")):
        with pytest.raises(SegmillError, match=r"Can't write to flaky://.*Access Denied"):
            job()


@pytest.fixture
def eager_commits(monkeypatch):
    monkeypatch.setattr("segmill.pipelines.importing.filling.COMMIT_SECONDS", -1)
    monkeypatch.setattr("segmill.engine.bank.working_copy.REST", 0)


def test_commits_reach_the_store_so_another_machine_can_go_on(flaky, eager_commits, cutouts, tmp_path, monkeypatch):
    add = BankWriter.add

    def add_until_lost(writer, item):
        if sum(writer.header.counts) == 6:
            flaky.copy("lost/bank", "found/bank", recursive=True)  # all that outlasts the machine
        add(writer, item)

    with monkeypatch.context() as patch:
        patch.setattr(BankWriter, "add", add_until_lost)
        import_bank(cutouts, "flaky://lost/bank")
    assert len(Bank("flaky://found/bank")) == 4
    import_bank(cutouts, "flaky://found/bank")
    import_bank(cutouts, tmp_path / "bank")
    for place in ("lost", "found"):
        held = stored_files(flaky, f"{place}/bank")
        assert {name: data for name, data in held.items() if name[0] != "."} == files_in(tmp_path / "bank")


def test_an_outage_stops_no_work_and_loses_none(flaky, eager_commits, cutouts, monkeypatch, caplog):
    monkeypatch.setattr(Flaky, "period", 1)
    with pytest.raises(SegmillError, match="the line dropped"):
        import_bank(cutouts, "flaky://outage")
    assert "only on this machine" in caplog.text
    monkeypatch.setattr(Flaky, "period", 99)
    monkeypatch.setattr(BankWriter, "add", lambda *_: pytest.fail("work was done again"))
    assert import_bank(cutouts, "flaky://outage").segments == len(Bank("flaky://outage")) == 9

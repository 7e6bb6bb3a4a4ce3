"""Without a GPU, Triton kernels run in the interpreter on CPU tensors. With one, the same tests run on it."""

import gc
import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from segmill.engine.sources.drawn import drawn_source
from segmill.pipelines.compose import compose
from segmill.pipelines.importing import import_bank
from segmill.pipelines.importing.filling import fill_bank
from tests.made_data import make_data
from tests.support import SHARED

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# With torch and diffusers loaded, each full collection walks millions of objects.
gc.set_threshold(50_000, 20, 100)

INTERPRETED = not torch.cuda.is_available()

if INTERPRETED:
    os.environ["TRITON_INTERPRET"] = "1"
    torch.set_num_threads(1)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEGMILL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _large_tiles(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """The interpreter pays by the tile, not by the pixel. The kernels' own tests keep the tiles that a GPU gets."""
    if INTERPRETED and find_spec("triton") and request.path.parent.name != "kernels":
        from segmill.kernels.cuda import paste

        monkeypatch.setattr(paste, "ROWS", 64)
        monkeypatch.setattr(paste, "COLUMNS", 128)
        monkeypatch.setattr(paste, "COUNTERS", 1)


@pytest.fixture(params=["numba", "triton"])
def device(request: pytest.FixtureRequest) -> str | None:
    """Where a kernel's arrays live, for `segmill.kernels.arrays.to_device`."""
    return None if request.param == "numba" else request.getfixturevalue("triton_device")


@pytest.fixture
def triton_device() -> str:
    pytest.importorskip("triton")
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="session")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Drawn photos, annotations and cut-outs, laid out by `make_data`. Not to be changed."""
    folder = tmp_path_factory.mktemp("data")
    make_data(folder)
    return folder


@pytest.fixture(scope="session")
def real_data() -> Path:
    """Real public files, which can't be shipped. Tests that need them skip where they are absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real sample data is not beside the checkout")
    return SHARED / "data"


@pytest.fixture(scope="session")
def demo_bank(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """96 drawn segments in 12 categories, with colours, features and phrases. Not to be changed."""
    bank = tmp_path_factory.mktemp("demo") / "bank"
    fill_bank(drawn_source(), "demo", bank, 100, 1)
    return bank


@pytest.fixture(scope="session")
def coco_bank(data: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The 640 instances of the drawn COCO set. Not to be changed."""
    bank = tmp_path_factory.mktemp("coco") / "bank"
    import_bank(data / "coco" / "instances.json", bank, workers=1)
    return bank


@pytest.fixture(scope="session")
def real_bank(real_data: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Some 600 instances of COCO itself. Not to be changed."""
    bank = tmp_path_factory.mktemp("real") / "bank"
    import_bank(real_data / "coco" / "instances.json", bank, workers=1)
    return bank


@pytest.fixture(scope="session")
def dataset(demo_bank: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """25 samples of 320x256 in three shards. Not to be changed."""
    out = tmp_path_factory.mktemp("dataset") / "out"
    compose(demo_bank, out, 25, size=(320, 256), shard_size=10, workers=1, device="cpu")
    return out


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-sync", "--no-first-run"])

"""Without a GPU, Triton kernels run in the interpreter on CPU tensors. With one, the same tests run on it."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
import torch

from tests.support import SHARED

if not torch.cuda.is_available():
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


@pytest.fixture(params=["numba", "triton"])
def device(request: pytest.FixtureRequest) -> str | None:
    """Where a kernel's arrays live, for `segmill.kernels.arrays.to_device`."""
    if request.param == "numba":
        return None
    pytest.importorskip("triton")
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="session")
def data() -> Path:
    """Real public files, which can't be shipped. Tests that need them skip where they are absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real sample data is not beside the checkout")
    return SHARED / "data"

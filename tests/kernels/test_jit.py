import gc
import logging
from pathlib import Path

import numpy as np

from segmill.kernels.cpu import blend, jit


def test_a_callee_is_compiled_once_for_all_constants_and_the_log_says_so(caplog, monkeypatch):
    monkeypatch.setattr(jit._Kernel, "enable_caching", lambda self: None)

    @jit.compiled
    def scaled(value, factor):
        return value * factor

    @jit.compiled
    def total(values):
        return scaled(values[0], 2) + scaled(values[1], 3)

    jit._announce.cache_clear()
    with caplog.at_level(logging.INFO, "segmill"):
        assert total(np.array([10, 100])) == 320
    assert len(scaled.callee.signatures) == 1
    assert scaled(4, 5) == 20
    assert [record.getMessage().split()[0] for record in caplog.records] == ["Compiling"]
    assert gc.isenabled()


def test_the_cache_stamp_covers_a_module_that_is_imported_whole():
    imported = set(jit._imported(Path(blend.__file__).read_text("utf-8")))
    assert {"segmill.kernels.cielab", "segmill.kernels.records"} <= imported

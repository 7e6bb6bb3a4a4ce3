import pytest

from tests.kernels.hopper import compile_for_h100

pytest.importorskip("triton")

from segmill.kernels.cuda import paste, premultiply, runs

PLAN = ["*i32", "*i64", "*i64", "i32"]
CANVAS = [*PLAN, "*u8", "*u8", "*u8", "*u8", "i32", "i32"]
OWNERS = ["*u8", "*i64", "*i32", "i32", "i32"]


@pytest.mark.parametrize(
    ("module", "kernel", "arguments"),
    [
        (paste, "paste_kernel", [*CANVAS, False, True, paste.ROWS, paste.COLUMNS]),
        (paste, "paste_kernel", [*CANVAS, True, False, paste.ROWS, paste.COLUMNS]),
        (paste, "count_kernel", [*PLAN, "*i32", paste.ROWS, paste.COLUMNS]),
        (premultiply, "premultiply_kernel", ["*i32", "*i64", "*u8", "*u8", premultiply.BLOCK]),
        (runs, "runs_kernel", [*OWNERS, False, runs.ROWS, runs.COLUMNS]),
        (runs, "runs_kernel", [*OWNERS, True, runs.ROWS, runs.COLUMNS]),
        (runs, "measure_kernel", ["*i32", "*i64", "*i32", "i32", "i32", runs.BLOCK]),
    ],
)
def test_compiles_for_the_h100_without_spills(module, kernel, arguments):
    assert " STACK:0 " in compile_for_h100(module.__name__, kernel, arguments)

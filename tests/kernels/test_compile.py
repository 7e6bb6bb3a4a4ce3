import re

import pytest

from tests.kernels.hopper import compile_for_h100
from tests.support import slow

pytest.importorskip("triton")

from segmill.kernels.cuda import look, paste, premultiply, runs
from segmill.kernels.cuda.jpeg import decode, encode, forward, huffman, inverse

PLAN = ["*i32", "*i64", "*i64", "i32"]
IMAGES = ["*u8", "*u8", "*u8", "*u8", "i32", "i32"]
CANVAS = [*PLAN, *[None] * 5, *IMAGES]
SPRITES = ["*i64", "*i64", "*i32", "*i32"]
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


def test_the_kernels_of_a_look_have_no_spills():
    kernels = [
        (paste, "paste_kernel", [*PLAN, *SPRITES, "*i32", *IMAGES, False, True, paste.ROWS, paste.COLUMNS]),
        (look, "sprite_kernel", ["*i32", "*i64", *SPRITES, look.BLOCK]),
        (look, "box_kernel", [*SPRITES, None, False, look.BLOCK]),
        (look, "box_kernel", [*SPRITES, "*i32", True, look.BLOCK]),
    ]
    code = "".join(compile_for_h100(module.__name__, kernel, arguments) for module, kernel, arguments in kernels)
    assert code.count(" STACK:0 ") == len(kernels)


def transform(wide, side="i32"):
    arguments = ["*u8", "*i32", "*i16", "i32", "i32", side, side, wide, encode.MCUS]
    return compile_for_h100(forward.__name__, "transform_kernel", arguments)


def test_the_jpeg_transform_moves_16_bytes_at_a_time():
    code = transform(wide=True)
    assert " STACK:0 " in code
    assert set(re.findall(r"\b(?:LDG|STG)\S*", code)) == {"LDG.E.128", "STG.E.128"}
    # The one transposition needs a few. Dozens mean that Triton is shuffling layouts through shared memory.
    assert code.count("BAR.SYNC") < 16


@pytest.mark.parametrize("side", ["i32 odd", slow(1)])  # a launch makes a constant of a 1
def test_the_jpeg_transform_for_any_width_has_no_spills(side):
    assert " STACK:0 " in transform(wide=False, side=side)


def test_the_huffman_coder_has_no_spills_and_no_atomics():
    arguments = ["*i16", "*i16", "*i32", "*i32", "*i32", "*i32", "i32", "i32", encode.CELLS]
    code = compile_for_h100(huffman.__name__, "huffman_kernel", arguments, warps=1)
    assert " STACK:0 " in code
    assert "POPC" in code
    assert not re.search(r"\b(ATOM|RED\.|REDG)", code)
    assert code.count(";") < 1200  # instructions


@pytest.mark.parametrize(("files", "write"), [(None, False), ("*u8", True)])
def test_byte_stuffing_stays_in_registers(files, write):
    arguments = ["*i32", "*i32", "*i64", files, "i32", "i32", "i32", write, encode.CELLS, encode.BYTES]
    assert " STACK:0 SHARED:0 " in compile_for_h100(huffman.__name__, "stuff_kernel", arguments, warps=1)


def test_the_jpeg_decoder_has_no_spills():
    reading = ["*u8", "*i64", "*i64", "*i64", "i32", "*i64", "*i32", "*i16"]
    code = compile_for_h100(inverse.__name__, "coefficients_kernel", reading, warps=1)
    code += compile_for_h100(inverse.__name__, "samples_kernel", ["*i64", "*i16", "*i32", "*i32", "*u8", decode.BLOCKS])
    code += compile_for_h100(inverse.__name__, "pixels_kernel", ["*i64", "*u8", "*u8", decode.PIXELS])
    assert code.count(" STACK:0 ") == 3

"""Operations on a cache line of pixels that Python has no words for, in portable LLVM."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 16  # pixels


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any, seen_as: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), seen_as.as_pointer())


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start array[index]'s line on its way from memory. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, word = _element(context, builder, array, arguments[0], arguments[1], ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])

    return numba.void(array, numba.int64), generate


def _shuffle(source: Any, target: Any, given: int, order: list[int]) -> Any:
    """An intrinsic of (source, index, target, index) that loads `given` bytes and stores them in that order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # 48 bytes are loaded as two overlapping halves of 32, which every processor does well.
        half = ir.VectorType(ir.IntType(8), min(given, 32))
        start, gap = _element(context, builder, source, arguments[0], arguments[1], half.element), given - half.count
        places = (builder.bitcast(builder.gep(start, [arguments[1].type(at)]), half.as_pointer()) for at in (0, gap))
        picks = ir.VectorType(ir.IntType(32), len(order))(
            [i if i < half.count else i + half.count - gap for i in order]
        )
        line = builder.shuffle_vector(*(builder.load(place, align=1) for place in places), picks)
        builder.store(line, _element(context, builder, target, arguments[2], arguments[3], line.type), align=1)

    return numba.void(source, numba.int64, target, numba.int64), generate


@intrinsic
def narrow_line(_: Any, pixels: Any, index: Any, rgb: Any, at: Any) -> Any:
    """A line of pixels as RGB bytes."""
    return _shuffle(pixels, rgb, 4 * LINE, [i for i in range(4 * LINE) if i % 4 < 3])


@intrinsic
def widen_line(_: Any, rgb: Any, at: Any, pixels: Any, index: Any) -> Any:
    """RGB bytes as a line of pixels, whose alpha means nothing."""
    return _shuffle(rgb, pixels, 3 * LINE, [3 * (i // 4) + min(i % 4, 2) for i in range(4 * LINE)])


@intrinsic
def copy_pair(_: Any, source: Any, index: Any, target: Any, at: Any) -> Any:
    """Two pixels, in one move."""
    return _shuffle(source, target, 8, list(range(8)))


@intrinsic
def is_clear(_: Any, pixels: Any, index: Any) -> Any:
    """Whether the line from pixels[index] on is all zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = ir.IntType(32 * LINE)
        return builder.icmp_unsigned(
            "==", builder.load(_element(context, builder, pixels, arguments[0], arguments[1], bits), align=1), bits(0)
        )

    return numba.boolean(pixels, numba.int64), generate

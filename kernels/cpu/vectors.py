"""SIMD vectors for Numba, in portable LLVM.

Numba's own loops vectorise only in easy cases, and never on 16-bit lanes. A function under `@vectorised` is instead run
once, while its caller is compiled, on `Vector` and `Memory` objects that write down what is done to them. Its Python
loops and conditions are thus unrolled. Loops and branches on data stay in the Numba code that calls it.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike

Operand: TypeAlias = "Vector | int"


def _element(dtype: DTypeLike) -> Any:
    return ir.IntType(1 if np.dtype(dtype) == np.bool_ else 8 * np.dtype(dtype).itemsize)


@dataclass(frozen=True, eq=False)
class Vector:
    """Integer lanes that wrap around. A number from Numba has one lane, and takes on the other operand's form."""

    builder: Any
    value: Any
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return int(self.value.type.count)

    def _new(self, value: Any, dtype: DTypeLike | None = None) -> "Vector":
        return Vector(self.builder, value, np.dtype(dtype or self.dtype))

    def constant(self, lanes: Iterable[int]) -> "Vector":
        values = list(lanes)
        return self._new(ir.VectorType(_element(self.dtype), len(values))(values))

    def like(self, other: Operand) -> "Vector":
        """`other`, with this vector's type and length."""
        if isinstance(other, int):
            return self.constant([other] * len(self))
        return other.astype(self.dtype).pick([0] * len(self)) if len(other) == 1 else other

    def _apply(self, operation: Callable[[Any, Any], Any], other: Operand) -> "Vector":
        return self._new(operation(self.value, self.like(other).value))

    def __add__(self, other: Operand) -> "Vector":
        return self._apply(self.builder.add, other)

    def __sub__(self, other: Operand) -> "Vector":
        return self._apply(self.builder.sub, other)

    def __rsub__(self, other: int) -> "Vector":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Vector":
        return self._apply(self.builder.mul, other)

    def __and__(self, other: Operand) -> "Vector":
        return self._apply(self.builder.and_, other)

    def __or__(self, other: Operand) -> "Vector":
        return self._apply(self.builder.or_, other)

    def __lshift__(self, other: int) -> "Vector":
        return self._apply(self.builder.shl, other)

    def __rshift__(self, other: Operand) -> "Vector":
        return self._apply(self.builder.ashr if self.dtype.kind == "i" else self.builder.lshr, other)

    def compare(self, relation: str, other: Operand) -> "Vector":
        """Boolean lanes, for a relation such as "<" or "!="."""
        compare = self.builder.icmp_signed if self.dtype.kind == "i" else self.builder.icmp_unsigned
        return self._new(compare(relation, self.value, self.like(other).value), np.bool_)

    def where(self, condition: "Vector", otherwise: Operand) -> "Vector":
        return self._new(self.builder.select(condition.value, self.value, self.like(otherwise).value))

    def at_most(self, limit: Operand) -> "Vector":
        return self.where(self.compare("<", limit), limit)

    def clamped(self, low: int, high: int) -> "Vector":
        return self.where(self.compare(">", low), low).at_most(high)

    def astype(self, dtype: DTypeLike) -> "Vector":
        kind = ir.VectorType(_element(dtype), len(self))
        if kind.element.width == self.value.type.element.width:
            return self._new(self.value, dtype)
        if kind.element.width < self.value.type.element.width:
            return self._new(self.builder.trunc(self.value, kind), dtype)
        extend = self.builder.sext if self.dtype.kind == "i" else self.builder.zext
        return self._new(extend(self.value, kind), dtype)

    def view(self, dtype: DTypeLike) -> "Vector":
        """The same bits as lanes of another width. Boolean lanes are one bit each."""
        lanes = len(self) * self.value.type.element.width // _element(dtype).width
        return self._new(self.builder.bitcast(self.value, ir.VectorType(_element(dtype), lanes)), dtype)

    def pick(self, order: Iterable[int], second: "Vector | None" = None) -> "Vector":
        """Lanes by number. Those of `second` are numbered on from this vector's."""
        lanes = list(order)
        other = self if second is None else second
        mask = ir.VectorType(ir.IntType(32), len(lanes))(lanes)
        return self._new(self.builder.shuffle_vector(self.value, other.value, mask))

    def take(self, lanes: "Vector") -> "Vector":
        """Lanes by numbers that are known only when the code runs."""
        taken = self.value
        for lane in map(ir.IntType(32), range(len(lanes))):
            source = self.builder.extract_element(lanes.value, lane)
            taken = self.builder.insert_element(taken, self.builder.extract_element(self.value, source), lane)
        return self._new(taken)

    def any(self) -> "Vector":
        """Whether any bit is set."""
        whole = ir.VectorType(ir.IntType(len(self) * self.value.type.element.width), 1)
        bits = self.builder.bitcast(self.value, whole.element)
        return _single(self.builder, self.builder.icmp_unsigned("!=", bits, whole.element(0)), np.bool_)

    def bit_count(self) -> "Vector":
        return _single(self.builder, self.builder.ctpop(self.number), self.dtype)

    def trailing_zeros(self) -> "Vector":
        return _single(self.builder, self.builder.cttz(self.number, ir.IntType(1)(1)), self.dtype)

    def byte_swapped(self) -> "Vector":
        return _single(self.builder, self.builder.bswap(self.number), self.dtype)

    @property
    def number(self) -> Any:
        return self.builder.extract_element(self.value, ir.IntType(32)(0))


def _single(builder: Any, number: Any, dtype: DTypeLike) -> Vector:
    value = builder.insert_element(ir.VectorType(number.type, 1)(None), number, ir.IntType(32)(0))
    return Vector(builder, value, np.dtype(dtype))


@dataclass(frozen=True)
class Memory:
    """A contiguous array, seen as flat. No index is checked."""

    builder: Any
    pointer: Any
    dtype: np.dtype[Any]

    def __add__(self, index: Operand) -> "Memory":
        offset = ir.IntType(64)(index) if isinstance(index, int) else index.astype(np.int64).number
        return Memory(self.builder, self.builder.gep(self.pointer, [offset]), self.dtype)

    def _as(self, kind: Any) -> Any:
        return self.builder.bitcast(self.pointer, kind.as_pointer())

    def load(self, lanes: int) -> Vector:
        value = self.builder.load(self._as(ir.VectorType(_element(self.dtype), lanes)), align=1)
        return Vector(self.builder, value, self.dtype)

    def store(self, vector: Vector) -> None:
        self.builder.store(vector.value, self._as(vector.value.type), align=1)

    def stream(self, vector: Vector) -> None:
        """Store past the cache, at a multiple of the vector's size. Other threads may see it only after a `fence`."""
        store = self.builder.store(vector.value, self._as(vector.value.type), align=len(vector) * self.dtype.itemsize)
        store.set_metadata("nontemporal", self.builder.module.add_metadata([ir.IntType(32)(1)]))

    def fence(self) -> None:
        self.builder.fence("seq_cst")

    def copy_from(self, source: "Memory", count: Vector) -> None:
        cgutils.raw_memcpy(self.builder, self.pointer, source.pointer, count.number, self.dtype.itemsize)

    def prefetch(self) -> None:
        address = self._as(ir.IntType(8))
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        self.builder.call(hint, [address, word(0), word(3), word(1)])


class Lanes(numba.types.Type):  # type: ignore[misc]
    """Numba's type for a vector, which compiled code can only hand from one vectorised function to the next."""

    def __init__(self, dtype: str, count: int) -> None:
        self.element = np.dtype(dtype)
        self.count = count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_element(lanes.element), lanes.count))


def _traced(context: Any, builder: Any, kind: Any, value: Any) -> Vector | Memory:
    if isinstance(kind, Lanes):
        return Vector(builder, value, kind.element)
    if isinstance(kind, numba.types.Array):
        if kind.layout != "C":
            raise TypeError("vectorised code takes only contiguous arrays")
        return Memory(builder, context.make_array(kind)(context, builder, value).data, np.dtype(kind.dtype.name))
    return _single(builder, value, numba.types.unliteral(kind).name)


def vectorised(result: Any = numba.void) -> Callable[[Callable[..., Vector | None]], Any]:
    """Make a function of Vectors and Memory callable from Numba. `result` is `Lanes`, a Numba number type, or void."""

    def decorate(function: Callable[..., Vector | None]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            found = function(*(_traced(context, builder, *pair) for pair in zip(signature.args, values, strict=True)))
            if found is None:
                return context.get_dummy_value()
            return found.value if isinstance(result, Lanes) else found.astype(result.name).number

        def declare(_: Any, *kinds: Any) -> Any:
            return result(*kinds), generate

        # Numba matches a call's arguments to the signature of the function that declares the types.
        context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        parameters = [context, *inspect.signature(function).parameters.values()]
        declare.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return intrinsic(declare)

    return decorate


@vectorised()
def prefetch(array: Memory, index: Vector) -> None:
    """Start array[index] on its way from memory. Any index is safe."""
    (array + index).prefetch()


@vectorised()
def copy(source: Memory, start: Vector, target: Memory, at: Vector, count: Vector) -> None:
    (target + at).copy_from(source + start, count)


@vectorised(numba.int64)
def read(array: Memory, index: Vector) -> Vector:
    """array.flat[index], without Numba's test for a negative index."""
    return (array + index).load(1)


@vectorised()
def write(array: Memory, index: Vector, value: Vector) -> None:
    (array + index).store(value.astype(array.dtype))


@vectorised(numba.int64)
def lowest_bit(bits: Vector) -> Vector:
    return bits.trailing_zeros()

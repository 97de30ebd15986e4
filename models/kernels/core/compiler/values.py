"""Numbers that exist when a kernel runs. Arithmetic on them writes the instructions for it."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

from .machine import LANES
from .program import current


def _operator(
    on_floats: str, on_integers: str, neutral: int | None = None, swap: bool = False
) -> Callable[["Value", Any], "Value"]:
    def method(self: "Value", other: Any) -> "Value":
        if not isinstance(other, Value) and other == neutral:
            return self
        a, b = _alike(other, self) if swap else _alike(self, other)
        operation, compute = on_floats if a.kind == "float" else on_integers, current.get().compute
        names = [compute(f"{operation} {a.type} {x}, {y}") for x, y in _zip(a, b)]
        return Value("i1" if "cmp" in operation else a.kind, a.vector, names)

    return method


class Value:
    """A scalar, or a few vectors that are worked on in turn so that none waits for its own result.

    A Python number, a scalar or one vector is repeated to match the other operand.
    """

    def __init__(self, kind: str, vector: bool, names: Sequence[str]) -> None:
        self.kind, self.vector, self.names = kind, vector, names
        self.type = f"<{LANES} x {kind}>" if vector else kind

    # `contract` allows fused multiply-adds. Nothing is reordered, and a NaN stays one.
    __add__ = __radd__ = _operator("fadd contract", "add", 0)
    __mul__ = __rmul__ = _operator("fmul contract", "mul", 1)
    __sub__ = _operator("fsub contract", "sub", 0)
    __rsub__ = _operator("fsub contract", "sub", swap=True)
    __truediv__ = _operator("fdiv", "")
    __rtruediv__ = _operator("fdiv", "", swap=True)
    __floordiv__ = _operator("", "udiv", 1)
    __rfloordiv__ = _operator("", "udiv", swap=True)
    __mod__ = _operator("", "urem")
    __and__ = _operator("", "and")
    __or__ = _operator("", "or")
    __xor__ = _operator("", "xor")
    __lshift__ = _operator("", "shl")
    __rshift__ = _operator("", "lshr")
    __lt__ = _operator("fcmp olt", "icmp slt")
    __gt__ = _operator("fcmp ogt", "icmp sgt")
    __ge__ = _operator("fcmp oge", "icmp sge")
    __le__ = _operator("fcmp ole", "icmp sle")
    differs = _operator("fcmp une", "icmp ne")

    def __bool__(self) -> bool:
        raise TypeError("this value is not known while tracing: use `when` or `where`")

    def __neg__(self) -> "Value":
        return self * -1

    def __abs__(self) -> "Value":
        return self._call("fabs")

    def sqrt(self) -> "Value":
        return self._call("sqrt")

    def to(self, kind: str, conversion: str) -> "Value":
        """Another kind of number, by one of LLVM's conversions, such as `bitcast`."""
        target, compute = Value(kind, self.vector, ()).type, current.get().compute
        names = [compute(f"{conversion} {self.type} {each} to {target}") for each in self.names]
        return Value(kind, self.vector, names)

    def shuffle(self, other: "Value", order: Sequence[int]) -> "Value":
        """The lanes of this vector and another, counted end to end, in the given order."""
        (a,), (b,), order_ = self.names, other.names, integers(order)
        text = f"shufflevector {self.type} {a}, {self.type} {b}, {order_.type} {order_.names[0]}"
        return Value(self.kind, True, [current.get().compute(text)])

    def split(self) -> list["Value"]:
        """Each vector as a value of its own."""
        return [Value(self.kind, self.vector, [each]) for each in self.names]

    def fold(self, combine: Callable[[Any, Any], "Value"] = add) -> "Value":
        """One vector from several, lane by lane."""
        return reduce(combine, self.split())

    def total(self, combine: Callable[[Any, Any], "Value"] = add) -> "Value":
        """One scalar from all lanes of all vectors."""
        value, distance = self.fold(combine), LANES
        while distance := distance // 2:
            value = combine(value, value.shuffle(value, [i ^ distance for i in range(LANES)]))
        text = f"extractelement {value.type} {value.names[0]}, i32 0"
        return Value(self.kind, False, [current.get().compute(text)])

    def _call(self, function: str) -> "Value":
        program, name = current.get(), f"{function}.{f'v{LANES}' * self.vector}f32"
        calls = (program.call(self.type, name, (self.type, each)) for each in self.names)
        return Value(self.kind, self.vector, [*map(program.compute, calls)])


Index = int | Value
ZERO = Value("float", True, ["zeroinitializer"])


def where(condition: Any, a: Any, b: Any) -> Any:
    if not isinstance(condition, Value):
        return a if condition else b
    (a, b), compute = _alike(a, b, vector=condition.vector), current.get().compute
    select = f"select {condition.type} {{}}, {a.type} {{}}, {a.type} {{}}"
    return Value(a.kind, a.vector, [compute(select.format(*x)) for x in _zip(condition, a, b)])


def minimum(a: Any, b: Any) -> Any:
    """Keeps a NaN in `a`, as `maximum` does."""
    return where(a > b, b, a)


def maximum(a: Any, b: Any) -> Any:
    return where(a < b, b, a)


def integers(lanes: Sequence[int]) -> Value:
    return Value("i32", True, [f"<{', '.join(f'i32 {each}' for each in lanes)}>"])


def join(values: Sequence[Value]) -> Value:
    """Several vectors as one value."""
    first, *_ = values = _alike(*values, vector=True)
    return Value(first.kind, True, [name for each in values for name in each.names])


def convert(x: Value | float, kind: str, vector: bool) -> Value:
    """A Python number or a value as the given type. Integers of 64 bits may lose the upper half."""
    if not isinstance(x, Value):
        text = str(int(x)) if kind != "float" else "0x" + _as_double(x).hex()
        return Value(kind, vector, [f"splat ({kind} {text})" if vector else text])
    if x.kind != kind:
        x = x.to(kind, "sitofp" if kind == "float" else "trunc" if kind == "i32" else "sext")
    if vector and not x.vector:
        text = f"insertelement <{LANES} x {kind}> poison, {kind} {x.names[0]}, i32 0"
        first = Value(kind, True, [current.get().compute(text)])
        return first.shuffle(first, [0] * LANES)
    return x


def _as_double(x: float) -> bytes:
    """LLVM writes a float as the bits of the double that equals it."""
    return struct.pack(">d", *struct.unpack("f", struct.pack("f", x)))


def _alike(*operands: Any, vector: bool = False) -> list[Value]:
    values = [each for each in operands if isinstance(each, Value)]
    kinds = {each.kind for each in values} | {"float" for x in operands if isinstance(x, float)}
    kind = next((each for each in ("float", "i32", "i1") if each in kinds), "i64")
    vector = vector or any(each.vector for each in values)
    return [convert(each, kind, vector) for each in operands]


def _zip(*values: Value) -> Iterator[tuple[str, ...]]:
    count = max(len(each.names) for each in values)
    names = ([*each.names] * (count // len(each.names)) for each in values)
    return zip(*names, strict=True)

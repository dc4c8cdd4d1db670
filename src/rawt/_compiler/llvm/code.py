"""Writing a function in LLVM's IR, with Python's operators. Its text has only names and numbers.

No instruction has a fast-math flag. Only `fused`, `fma` and a `contract` skip a rounding.
"""

from __future__ import annotations

import struct
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import count
from typing import Any

from rawt import _dtypes
from rawt._dtypes import DType, bool_, float32, float64, int32, int64

POINTER = DType("ptr", "p", 8)
_ELEMENTS = {"bool": "i1", "float32": "float", "float64": "double", "ptr": "ptr"}


@cache
def type_of(dtype: DType, lanes: int = 1) -> str:
    """Halves are kept as their bits."""
    element = _ELEMENTS.get(dtype.name) or f"i{8 * dtype.itemsize}"
    return element if lanes == 1 else f"<{lanes} x {element}>"


def suffix_of(dtype: DType, lanes: int = 1) -> str:
    """As in the name of an intrinsic."""
    element = {"float": "f32", "double": "f64", "ptr": "p0"}.get(own := type_of(dtype), own)
    return element if lanes == 1 else f"v{lanes}{element}"


def _literal(number: Any, dtype: DType) -> str:
    if dtype is float32 or dtype is float64:
        number = _dtypes.rounded(float(number), dtype) if dtype is float32 else number
        return f"0x{struct.pack('>d', number).hex().upper()}"
    if dtype.kind == "b":
        return "true" if number else "false"
    return str(_dtypes.wrapped(int(number), _dtypes.SIGNED[dtype.itemsize]))


@lru_cache(maxsize=256)
def _vector(numbers: tuple[int, ...], dtype: DType) -> str:
    return f"<{', '.join(f'{type_of(dtype)} {_literal(number, dtype)}' for number in numbers)}>"


def _operator(on_floats: str, on_signed: str, on_unsigned: str = "") -> Callable[..., Value]:
    def apply(x: Value, y: Value | float) -> Value:
        kind = x.dtype.kind
        name = on_floats if kind == "f" else on_signed if kind == "i" else on_unsigned or on_signed
        return x.code.binary(name, x, y)

    return apply


def _reflected(apply: Callable[..., Value]) -> Callable[..., Value]:
    return lambda x, number: apply(x.like(number), x)


class Value:
    """A scalar, or a vector of so many lanes. A scalar or a number beside a vector is repeated."""

    __slots__ = ("code", "dtype", "lanes", "name", "type")

    def __init__(self, code: Code, name: str, dtype: DType, lanes: int = 1) -> None:
        self.code, self.name, self.dtype, self.lanes = code, name, dtype, lanes
        self.type = type_of(dtype, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, number: Value | float) -> Value:
        return number if type(number) is Value else self.code.number(number, self.dtype, self.lanes)

    def spread(self, lanes: int) -> Value:
        if self.lanes == lanes:
            return self
        kind = type_of(self.dtype, lanes)
        if self.name[0] != "%":
            return Value(self.code, f"splat ({self})", self.dtype, lanes)
        first = self.code.pure(f"insertelement {kind} poison, {self}, i64 0", self.dtype, lanes)
        return first.shuffled([0] * lanes)

    def shuffled(self, places: Sequence[int], more: Value | None = None) -> Value:
        """The lanes of `more` follow its own."""
        order, other = self.code.numbers(places, int32), more or f"{self.type} poison"
        return self.code.pure(f"shufflevector {self}, {other}, {order}", self.dtype, len(places))

    def lane(self, place: Value | int) -> Value:
        return self.code.pure(f"extractelement {self}, {self.code.index(place)}", self.dtype)

    def converted(self, instruction: str, dtype: DType) -> Value:
        text = f"{instruction} {self} to {type_of(dtype, self.lanes)}"
        return self.code.pure(text, dtype, self.lanes)

    def viewed(self, dtype: DType) -> Value:
        """The same bits."""
        if type_of(dtype) == type_of(self.dtype):
            return Value(self.code, self.name, dtype, self.lanes)
        return self.converted("bitcast", dtype)

    @property
    def bits(self) -> Value:
        return self.viewed(_dtypes.SIGNED[self.dtype.itemsize])

    def any(self) -> Value:
        if self.lanes == 1:
            return self
        return self.code.call(f"llvm.vector.reduce.or.v{self.lanes}i1", bool_, 1, self)

    def choose(self, first: Value | float, second: Value | float) -> Value:
        model: Any = first if type(first) is Value else second
        flag, x, y = self.code.alike(self, model.like(first), model.like(second))
        return self.code.pure(f"select {flag}, {x}, {y}", x.dtype, x.lanes)

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        x, *rest = self.code.alike(self, *map(self.like, others))
        return self.code.call(
            f"llvm.{name}.{suffix_of(x.dtype, x.lanes)}", x.dtype, x.lanes, x, *rest
        )

    def fused(self, factor: Value | float, term: Value | float) -> Value:
        """`self * factor + term`, with one rounding if the processor can do that."""
        return self.intrinsic("fmuladd", factor, term)

    def fma(self, factor: Value | float, term: Value | float) -> Value:
        """Likewise, but always with one rounding."""
        return self.intrinsic("fma", factor, term)

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def __neg__(self) -> Value:
        if self.dtype.kind != "f":
            return 0 - self
        return self.code.pure(f"fneg {self}", self.dtype, self.lanes)

    def __invert__(self) -> Value:
        return self ^ -1

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__ = _operator("fsub", "sub")
    __truediv__ = _operator("fdiv", "sdiv", "udiv")
    __mod__ = _operator("frem", "srem", "urem")
    __rsub__, __rtruediv__ = _reflected(__sub__), _reflected(__truediv__)
    __and__, __or__, __xor__ = _operator("", "and"), _operator("", "or"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr", "lshr")
    __lt__ = _operator("fcmp olt", "icmp slt", "icmp ult")
    __le__ = _operator("fcmp ole", "icmp sle", "icmp ule")
    __gt__ = _operator("fcmp ogt", "icmp sgt", "icmp ugt")
    __ge__ = _operator("fcmp oge", "icmp sge", "icmp uge")
    equals, differs = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")

    def at_most(self, limit: Value | float) -> Value:
        """NaN stays NaN, here and in `at_least`."""
        return (self > limit).choose(limit, self)

    def at_least(self, limit: Value | float) -> Value:
        return (self < limit).choose(limit, self)

    @property
    def is_nan(self) -> Value:
        return self.differs(self)

    # For pointers.

    def moved(self, steps: Value | int, dtype: DType = int64) -> Value:
        """On by so many elements of a dtype."""
        index, size = self.code.index(steps), 8 * dtype.itemsize
        return self.code.pure(f"getelementptr i{size}, {self}, {index}", POINTER, index.lanes)

    def load(self, dtype: DType = int64, lanes: int = 1) -> Value:
        text = f"load {type_of(dtype, lanes)}, {self}, align 1"
        return self.code.pure(text, dtype, lanes, reads_memory=True)

    def store(self, value: Value | int) -> None:
        self.code.add(f"store {self.code.index(value)}, {self}, align 1")


class Variable:
    """LLVM keeps it in a register."""

    def __init__(self, first: Value) -> None:
        self._model, self._place = first, first.code.room(first.type)
        self.set(first)

    def get(self) -> Value:
        return self._place.load(self._model.dtype, self._model.lanes)

    def set(self, value: Value | float) -> None:
        self._place.store(self._model.like(value).spread(self._model.lanes))


class Module:
    def __init__(self) -> None:
        self.declared: dict[str, str] = {}
        self.defined: dict[str, str] = {}

    def __str__(self) -> str:
        declared = [text for name, text in self.declared.items() if name not in self.defined]
        return "\n".join([*declared, *self.defined.values()])


class Code:
    """One function. An instruction that it already has is not written again."""

    def __init__(self, module: Module, *parameters: tuple[DType, int]) -> None:
        self.module = module
        self._numbers = count()
        self.parameters = [Value(self, f"%p{k}", *kind) for k, kind in enumerate(parameters)]
        self._rooms: list[str] = []
        self._lines: list[str] = []
        self._known: ChainMap[object, str] = ChainMap()
        self._changes = 0  # of memory, so far
        self._exits: list[str] = []
        self.inlines = False  # the elementary functions that it calls from now on

    def text(self, name: str, result: str, linkage: str = "internal", traits: str = "") -> str:
        head = f"define {linkage} {result} @{name}({', '.join(map(str, self.parameters))})"
        traits += ' nounwind "min-legal-vector-width"="512"'
        return "\n".join([f"{head} {traits} {{", *self._rooms, *self._lines, "}"])

    def add(self, instruction: str) -> None:
        """One that has an effect."""
        self._lines.append(instruction)
        self._changes += 1

    def hint(self, instruction: str) -> None:
        self._lines.append(instruction)

    def effect(self, instruction: str, dtype: DType = int64) -> Value:
        self.add(f"{(name := f'%v{next(self._numbers)}')} = {instruction}")
        return Value(self, name, dtype)

    def pure(
        self, instruction: str, dtype: DType, lanes: int = 1, reads_memory: bool = False
    ) -> Value:
        key = (instruction, self._changes) if reads_memory else instruction
        name = self._known.get(key)
        if name is None:
            name = self._known[key] = f"%v{next(self._numbers)}"
            self._lines.append(f"{name} = {instruction}")
        return Value(self, name, dtype, lanes)

    def room(self, kind: str) -> Value:
        """On the stack."""
        self._rooms.append(f"{(name := f'%v{next(self._numbers)}')} = alloca {kind}")
        return Value(self, name, POINTER)

    def zeros(self) -> Value:
        """A pointer to as many as the longest vector has."""
        self.module.declared["zeros"] = "@zeros = private constant [1024 x i8] zeroinitializer"
        return Value(self, "@zeros", POINTER)

    def number(self, number: Any, dtype: DType = int64, lanes: int = 1) -> Value:
        return Value(self, _literal(number, dtype), dtype).spread(lanes)

    def numbers(self, numbers: Sequence[int], dtype: DType) -> Value:
        return Value(self, _vector(tuple(numbers), dtype), dtype, len(numbers))

    def index(self, number: Value | int) -> Value:
        return number if type(number) is Value else self.number(number)

    def alike(self, *values: Value) -> list[Value]:
        lanes = max([x.lanes for x in values])
        return [x.spread(lanes) for x in values]

    def binary(self, instruction: str, x: Value, y: Value | float) -> Value:
        x, y = self.alike(x, x.like(y))
        dtype = bool_ if "cmp" in instruction else x.dtype
        return self.pure(f"{instruction} {x}, {y.name}", dtype, x.lanes)

    def calling(self, name: str, result: str, *arguments: Value) -> str:
        types = ", ".join(x.type for x in arguments)
        self.module.declared[name] = f"declare {result} @{name}({types})"
        return f"call {result} @{name}({', '.join(map(str, arguments))})"

    def call(self, name: str, dtype: DType, lanes: int, *arguments: Value) -> Value:
        """Of a function that uses no memory."""
        return self.pure(self.calling(name, type_of(dtype, lanes), *arguments), dtype, lanes)

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _enter(self, label: str) -> None:
        self.add(f"br label %{label}\n{label}:")

    def jump(self, instruction: str) -> None:
        """A `ret` or a `br`."""
        self.add(f"{instruction}\n{self._label()}:")

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents

    @contextmanager
    def when(self, flag: Value, is_rare: bool = False) -> Iterator[None]:
        inside, after = self._label(), self._label()
        flag = flag.intrinsic("expect", False) if is_rare else flag
        self.add(f"br {flag}, label %{inside}, label %{after}\n{inside}:")
        with self._scope():
            yield
        self._enter(after)

    @contextmanager
    def forever(self) -> Iterator[None]:
        """Until `leave_unless`."""
        start, after = self._label(), self._label()
        self._enter(start)
        self._exits.append(after)
        with self._scope():
            yield
        self.add(f"br label %{start}\n{self._exits.pop()}:")

    def leave_unless(self, flag: Value) -> None:
        self.add(f"br {flag}, label %{(on := self._label())}, label %{self._exits[-1]}\n{on}:")

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        counter = Variable(self.index(start))
        with self.forever():
            now = counter.get()
            self.leave_unless(now < stop)
            yield now
            counter.set(now + step)

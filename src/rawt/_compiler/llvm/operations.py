"""The elementwise primitives and casts, with the meanings that NumPy's have."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._compiler.llvm.code import Code, Value, Variable, type_of
from rawt._compiler.llvm.functions import (
    FUNCTIONS,
    elementary,
    from_c,
    logaddexp,
    outlined,
    unless_rare,
)
from rawt._dtypes import HALVES, DType, bfloat16, float16, float32, float64, uint8, uint16, uint32

Operation = Callable[..., Value]


def constant(code: Code, text: str, dtype: DType) -> Any:
    """From the `repr` of a Python number."""
    if dtype.kind == "c":
        z = complex({"True": "1", "False": "0"}.get(text, text))
        return tuple([code.number(part, _dtypes.real_twin(dtype)) for part in (z.real, z.imag)])
    number: Any = {"True": 1, "False": 0}.get(text)
    if number is None:
        number = int(text) if text.lstrip("-").isdigit() else float(text)
    if dtype in HALVES:
        bits = np.array(_dtypes.rounded(number, dtype), dtype.dtype).view(np.uint16)
        return code.number(int(bits), uint16).viewed(dtype)
    return code.number(number, dtype)


def _half_type(x: Value) -> str:
    return type_of(float32, x.lanes).replace("float", "half")


def _from_half(x: Value) -> Value:
    if x.dtype is bfloat16:
        return (x.converted("zext", uint32) << 16).viewed(float32)
    half = x.code.pure(f"bitcast {x} to {_half_type(x)}", float32, x.lanes)
    return x.code.pure(f"fpext {_half_type(x)} {half.name} to {half.type}", float32, x.lanes)


def _to_half(x: Value, dtype: DType) -> Value:
    if dtype is bfloat16:
        bits = x.viewed(uint32)
        rounded = x.is_nan.choose(bits | 0x400000, bits + 0x7FFF + (bits >> 16 & 1))
        return (rounded >> 16).converted("trunc", dtype)
    half = x.code.pure(f"fptrunc {x} to {_half_type(x)}", dtype, x.lanes)
    return x.code.pure(f"bitcast {_half_type(x)} {half.name} to {half.type}", dtype, x.lanes)


def _rounded_to_odd(x: Value) -> Value:
    """A float32 that rounds to the same half as the double does."""
    near = x.converted("fptrunc", float32)
    back = near.converted("fpext", float64)
    bits = near.bits - (abs(back) > abs(x)).converted("zext", near.bits.dtype)
    return (bits | back.differs(x).converted("zext", bits.dtype)).viewed(float32)


def cast(x: Value, dtype: DType) -> Value:
    own = x.dtype
    if own is dtype:
        return x
    if own in HALVES:
        return cast(_from_half(x), dtype)
    if dtype in HALVES:
        is_direct = own is float64 and dtype is float16
        return _to_half(_rounded_to_odd(x) if is_direct else cast(x, float32), dtype)
    if dtype.kind == "b":
        return x.differs(0)
    if dtype.kind == "f":
        wider = "fpext" if dtype is float64 else "fptrunc"
        return x.converted({"f": wider, "i": "sitofp"}.get(own.kind, "uitofp"), dtype)
    if own.kind == "f":  # ops have made sure that it fits
        whole = x.converted("fptosi" if dtype.kind == "i" else "fptoui", dtype)
        return x.code.pure(f"freeze {whole}", dtype, x.lanes)
    if own.kind == "b" or own.itemsize < dtype.itemsize:
        return x.converted("sext" if own.kind == "i" else "zext", dtype)
    return x.converted("trunc", dtype) if own.itemsize > dtype.itemsize else x.viewed(dtype)


def _shift(apply: Operation, x: Value, count: Value) -> Value:
    """A count that is not below the width would be undefined."""
    width = 8 * x.dtype.itemsize
    fits = count.viewed(_dtypes.UNSIGNED[x.dtype.itemsize]) < width
    shifted = apply(x, fits.choose(count, width - 1))
    return shifted if apply is operator.rshift and x.dtype.kind == "i" else fits.choose(shifted, 0)


def _whole_division(x: Value, y: Value) -> tuple[Value, Value]:
    """The processor would trap on a divisor of 0, and on the least integer over -1."""
    is_odd = y.equals(0) | y.equals(-1) if x.dtype.kind == "i" else y.equals(0)
    divisor = is_odd.choose(1, y)
    quotient, rest = is_odd.choose(x * y, x / divisor), x % divisor
    if x.dtype.kind == "u":
        return quotient, rest
    is_across = rest.differs(0) & (rest ^ y < 0)
    return is_across.choose(quotient - 1, quotient), is_across.choose(rest + y, rest)


def _whole_power(x: Value, y: Value) -> Value:
    code = x.code
    result, base = Variable(x.like(1)), Variable(x)
    rest = Variable(y.at_least(0).viewed(_dtypes.UNSIGNED[x.dtype.itemsize]))
    with code.forever():
        code.leave_unless(rest.get().differs(0).any())
        result.set((rest.get() & 1).differs(0).choose(result.get() * base.get(), result.get()))
        base.set(base.get() * base.get())
        rest.set(rest.get() >> 1)
    return result.get()


def _fmod(x: Value, y: Value) -> Value:
    """Exact, as the quotient is right or one too large."""
    if x.lanes == 1:
        return from_c("fmod", x, y)
    size, unit = abs(x), abs(y)
    quotient = (size / unit).intrinsic("trunc")
    rest = (-quotient).fma(unit, size)
    rest = (rest < 0).choose(rest + unit, rest).intrinsic("copysign", x)
    is_usual = (quotient < 2.0 ** (_dtypes.FLOAT_FORMATS[x.dtype][0] - 2)) & (unit < inf)
    return unless_rare(~is_usual, rest, "fmod", x, y)


def _float_division(x: Value, y: Value) -> tuple[Value, Value]:
    rest = outlined("fmod", _fmod, x, y)
    quotient, is_across = (x - rest) / y, rest.differs(0) & ((y < 0) ^ (rest < 0))
    quotient = is_across.choose(quotient - 1, quotient)
    floor = quotient.intrinsic("floor")
    floor = (quotient - floor > 0.5).choose(floor + 1, floor)
    floor = quotient.equals(0).choose(x.like(0).intrinsic("copysign", x / y), floor)
    rest = rest.equals(0).choose(
        x.like(0).intrinsic("copysign", y), is_across.choose(rest + y, rest)
    )
    return y.equals(0).choose(x / y, floor), rest


def _next_after(x: Value, y: Value) -> Value:
    a, b = (cast(one, float32) if one.dtype in HALVES else one for one in (x, y))
    least = (y.bits & -(2 ** (8 * x.dtype.itemsize - 1))) + 1
    moved = a.equals(0).choose(least, ((a < b) ^ (a < 0)).choose(x.bits + 1, x.bits - 1))
    same = x if x.dtype is float16 else y  # as NumPy chooses between the two zeros
    bits = a.equals(b).choose(same.bits, b.is_nan.choose(y.bits, moved))
    return a.is_nan.choose(x.bits, bits).viewed(x.dtype)


def _logical(apply: Operation) -> Operation:
    return lambda *operands: apply(*[cast(x, _dtypes.bool_) for x in operands])


def _sign(x: Value) -> Value:
    falls = (x < 0).choose(x.like(-1), x.equals(0).choose(0, x))
    return (x > 0).choose(1, falls)


def _intrinsic(name: str) -> Operation:
    return lambda x, *others: x.intrinsic(name, *others)


_ANY: dict[str, Operation] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "negative": operator.neg, "square": lambda x: x * x, "sign": _sign, "where": Value.choose,
    "equal": Value.equals, "not_equal": Value.differs, "less": operator.lt,
    "less_equal": operator.le, "greater": operator.gt, "greater_equal": operator.ge,
    "logical_and": _logical(operator.and_), "logical_or": _logical(operator.or_),
    "logical_xor": _logical(operator.xor), "logical_not": _logical(operator.invert),
}  # fmt: skip
_WHOLE: dict[str, Operation] = _ANY | {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_invert": operator.invert,
    "bitwise_left_shift": partial(_shift, operator.lshift),
    "bitwise_right_shift": partial(_shift, operator.rshift),
    "product": operator.mul,
    "abs": lambda x: (x < 0).choose(-x, x),
    "maximum": Value.at_least,
    "minimum": Value.at_most,
    "floor_divide": lambda x, y: _whole_division(x, y)[0],
    "remainder": lambda x, y: _whole_division(x, y)[1],
    "pow": lambda x, y: outlined(f"pow.{x.dtype.kind}", _whole_power, x, y),
}
_REAL: dict[str, Operation] = _ANY | {
    **{name: partial(elementary, name) for name in FUNCTIONS},
    **{name: _intrinsic(name) for name in ("sqrt", "ceil", "floor", "trunc", "copysign")},
    "round": _intrinsic("rint"),
    "abs": abs,
    "divide": operator.truediv,
    "reciprocal": lambda x: 1 / x,
    # LLVM fuses the two only where both allow it, so never after a plain "multiply".
    "product": lambda x, y: x.code.binary("fmul contract", x, y),
    "add": lambda x, y: x.code.binary("fadd contract", x, y),
    "isnan": lambda x: x.is_nan,
    "isinf": lambda x: abs(x).equals(inf),
    "isfinite": lambda x: abs(x) < inf,
    "signbit": lambda x: x.bits < 0,
    "maximum": lambda x, y: x.is_nan.choose(x, (x > y).choose(x, y)),
    "minimum": lambda x, y: x.is_nan.choose(x, (x < y).choose(x, y)),
    "floor_divide": lambda x, y: _float_division(x, y)[0],
    "remainder": lambda x, y: _float_division(x, y)[1],
    "nextafter": _next_after,
    "logaddexp": partial(outlined, "logaddexp", logaddexp),
}
_ON_BOOLS = "where equal not_equal less less_equal greater greater_equal maximum minimum".split()
_BOOL = {name: _WHOLE[name] for name in _WHOLE if name in _ON_BOOLS or name.startswith("logical")}
_BOOL |= {f"bitwise_{name}": _WHOLE[f"bitwise_{name}"] for name in ("and", "or", "xor", "invert")}
_BOOL |= {"add": operator.or_, "multiply": operator.and_, "product": operator.and_}

OPERATIONS = {"b": _BOOL, "i": _WHOLE, "u": _WHOLE, "f": _REAL}  # by the kind of the last operand


ON_PAIRS: dict[str, Callable[..., Any]] = {  # a complex value is a pair
    "complex": lambda real, imag: (real, imag),
    "real": operator.itemgetter(0),
    "imag": operator.itemgetter(1),
    "where": lambda flag, z, w: tuple(map(flag.choose, z, w)),
}


def in_memory(dtype: DType) -> DType:
    return uint8 if dtype.kind == "b" else dtype

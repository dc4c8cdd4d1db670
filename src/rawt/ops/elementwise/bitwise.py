"""Logical and bitwise ops."""

from __future__ import annotations

from functools import partial

from rawt._backends import Spec
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.casts import converted
from rawt._core.elementwise import Rule, binary, unary
from rawt._core.operands import operand_or_scalar
from rawt._typing import Array


def _shift(name: str, spec: Spec, x: Array, count: Array) -> Array:
    """The standard leaves a negative count open; here it acts as an oversized one."""
    width = spec.constant(8 * spec.dtype.itemsize)
    return getattr(spec.xp, name)(x, spec.xp.where(count < 0, width, count))


_LOGICAL = Rule("b", on_bools=True)
_BITWISE = Rule("biu", on_bools=True)
_LEFT = Rule("iu").defined("i", partial(_shift, "bitwise_left_shift"))
_RIGHT = Rule("iu").defined("i", partial(_shift, "bitwise_right_shift"))


def _truth(op: str, x: Operand) -> RawTensor | bool:
    item = operand_or_scalar(op, x)
    return converted(op, item, item._spec.mask) if isinstance(item, RawTensor) else bool(item)


def _logical(name: str, x1: Operand, x2: Operand) -> RawTensor:
    return binary(name, _truth(name, x1), _truth(name, x2), _LOGICAL)


def logical_and(x1: Operand, x2: Operand, /) -> RawTensor:
    """True where both operands are nonzero."""
    return _logical("logical_and", x1, x2)


def logical_or(x1: Operand, x2: Operand, /) -> RawTensor:
    """True where either operand is nonzero."""
    return _logical("logical_or", x1, x2)


def logical_xor(x1: Operand, x2: Operand, /) -> RawTensor:
    """True where exactly one operand is nonzero."""
    return _logical("logical_xor", x1, x2)


def logical_not(x: TensorLike, /) -> RawTensor:
    """True where `x` is zero."""
    return unary("logical_not", _truth("logical_not", x), _LOGICAL)


def bitwise_and(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 & x2`, for integers and bools."""
    return binary("bitwise_and", x1, x2, _BITWISE)


def bitwise_or(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 | x2`, for integers and bools."""
    return binary("bitwise_or", x1, x2, _BITWISE)


def bitwise_xor(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 ^ x2`, for integers and bools."""
    return binary("bitwise_xor", x1, x2, _BITWISE)


def bitwise_invert(x: TensorLike, /) -> RawTensor:
    """`~x`, for integers and bools."""
    return unary("bitwise_invert", x, _BITWISE)


def bitwise_left_shift(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 << x2`. A count that is negative or exceeds the width shifts every bit out."""
    return binary("bitwise_left_shift", x1, x2, _LEFT)


def bitwise_right_shift(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 >> x2`, keeping the sign. A negative or oversized count shifts every bit out."""
    return binary("bitwise_right_shift", x1, x2, _RIGHT)

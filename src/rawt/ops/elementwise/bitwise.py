"""Logical and bitwise ops."""

from __future__ import annotations

from functools import partial

from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.casts import caster
from rawt._core.composing import Reader
from rawt._core.elementwise import Elementwise, Rule
from rawt._core.promotion import common_place
from rawt._core.spec import Spec
from rawt._typing import Array, Scalar


def _shift(name: str, spec: Spec, x: Array, count: Array) -> Array:
    """The standard leaves a negative count open; here it acts as an oversized one."""
    width = spec.constant(8 * spec.dtype.itemsize)
    return getattr(spec.xp, name)(x, spec.xp.where(count < 0, width, count))


class _Logical(Elementwise):
    """Each operand counts by whether it is nonzero, so their dtypes need not promote."""

    __slots__ = ()

    def _promoted(self, operands: list[RawTensor | Scalar]) -> Spec:
        return common_place(self.op, operands).mask

    def _reader(self, place: int, key: Spec | type, spec: Spec) -> Reader | None:
        if not isinstance(key, Spec):
            return lambda number: spec.constant(bool(number))
        return None if key.dtype is spec.dtype else caster(key, key.mask)


_TRUTHS = Rule("b", on_bools=True)
_BITS = Rule("biu", on_bools=True)

LOGICAL_AND = _Logical("logical_and", _TRUTHS)
LOGICAL_OR = _Logical("logical_or", _TRUTHS)
LOGICAL_XOR = _Logical("logical_xor", _TRUTHS)
LOGICAL_NOT = _Logical("logical_not", _TRUTHS)
BITWISE_AND = Elementwise("bitwise_and", _BITS)
BITWISE_OR = Elementwise("bitwise_or", _BITS)
BITWISE_XOR = Elementwise("bitwise_xor", _BITS)
BITWISE_INVERT = Elementwise("bitwise_invert", _BITS)
BITWISE_LEFT_SHIFT = Elementwise(
    "bitwise_left_shift", Rule("iu"), {"i": partial(_shift, "bitwise_left_shift")}
)
BITWISE_RIGHT_SHIFT = Elementwise(
    "bitwise_right_shift", Rule("iu"), {"i": partial(_shift, "bitwise_right_shift")}
)


def logical_and(x1: Operand, x2: Operand, /) -> RawTensor:
    """True where both operands are nonzero."""
    return LOGICAL_AND.binary(x1, x2)


def logical_or(x1: Operand, x2: Operand, /) -> RawTensor:
    """True where either operand is nonzero."""
    return LOGICAL_OR.binary(x1, x2)


def logical_xor(x1: Operand, x2: Operand, /) -> RawTensor:
    """True where exactly one operand is nonzero."""
    return LOGICAL_XOR.binary(x1, x2)


def logical_not(x: TensorLike, /) -> RawTensor:
    """True where `x` is zero."""
    return LOGICAL_NOT.unary(x)


def bitwise_and(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 & x2`, for integers and bools."""
    return BITWISE_AND.binary(x1, x2)


def bitwise_or(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 | x2`, for integers and bools."""
    return BITWISE_OR.binary(x1, x2)


def bitwise_xor(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 ^ x2`, for integers and bools."""
    return BITWISE_XOR.binary(x1, x2)


def bitwise_invert(x: TensorLike, /) -> RawTensor:
    """`~x`, for integers and bools."""
    return BITWISE_INVERT.unary(x)


def bitwise_left_shift(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 << x2`. A count that is negative or exceeds the width shifts every bit out."""
    return BITWISE_LEFT_SHIFT.binary(x1, x2)


def bitwise_right_shift(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 >> x2`, keeping the sign. A negative or oversized count shifts every bit out."""
    return BITWISE_RIGHT_SHIFT.binary(x1, x2)

"""The elementwise functions and comparisons that are not ufuncs."""

from __future__ import annotations

from math import inf, pi
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    Floats,
    Operand,
    Out,
    as_operand,
    has_values,
    inexact,
    read_only,
)
from rawt._interop.numpy.functions import provides
from rawt.ops.creation.filling import zeros_like
from rawt.ops.elementwise import choosing, rounding, tolerating
from rawt.ops.elementwise.dtypes import result_type
from rawt.ops.manipulation.reshaping import broadcast_shapes
from rawt.ops.special import functions as special
from rawt.shapes._sizes import is_symbolic_float

_REAL_NUMBERS = (int, float, type(None))


@provides()
def clip(
    a: RawTensor,
    a_min: Any = None,
    a_max: Any = None,
    out: Out = None,
    *,
    min: Any = None,
    max: Any = None,
) -> RawTensor:
    """Unlike rawt's op, it promotes `a` with its bounds."""
    if min is not None or max is not None:
        if a_min is not None or a_max is not None:
            raise ValueError("clip: give a_min and a_max, or min and max, but not both")
        a_min, a_max = min, max
    if not (a._spec.is_plain and type(a_min) in _REAL_NUMBERS and type(a_max) in _REAL_NUMBERS):
        a_min, a_max = (x if x is None else as_operand(x, a) for x in (a_min, a_max))
        bounds = [0.0 if is_symbolic_float(x) else x for x in (a_min, a_max) if x is not None]
        with IN_DOUBLE:
            a = a.astype(result_type(a, *bounds), copy=False)
    return choosing.clip(a, a_min, a_max)


@provides("round", "around")
def round(a: RawTensor, decimals: int = 0, out: Out = None) -> RawTensor:
    return rounding.round(a, decimals)


@provides()
def fix(x: RawTensor, out: Out = None) -> RawTensor:
    return rounding.trunc(x)


@provides()
def real(val: RawTensor) -> RawTensor:
    return val.real if val.dtype.kind == "c" else val


@provides()
def imag(val: RawTensor) -> RawTensor:
    return val.imag if val.dtype.kind == "c" else read_only(zeros_like(val))


@provides()
def angle(z: Floats, deg: bool = False) -> RawTensor:
    radians = imag(z).atan2(real(z))
    return radians * (180 / pi) if deg else radians


@provides()
def sinc(x: Floats) -> RawTensor:
    angles = inexact(x) * pi
    is_small = angles.abs() < 1e-4  # where the quotient's gradient would cancel
    safe, small = choosing.where(is_small, 1, angles), choosing.where(is_small, angles, 0)
    return choosing.where(is_small, 1 - small * small / 6, safe.sin() / safe)


@provides()
def i0(x: Floats) -> RawTensor:
    return special.i0(x)


@provides()
def isreal(x: RawTensor) -> RawTensor:
    return imag(x) == 0


@provides()
def iscomplex(x: RawTensor) -> RawTensor:
    return imag(x) != 0


def _is_infinite(name: str, value: float) -> None:
    @provides(name)
    def test(x: RawTensor, out: Out = None) -> RawTensor:
        _dtypes.require_kind(name, x.dtype, "biuf")
        return x == value


_is_infinite("isposinf", inf)
_is_infinite("isneginf", -inf)


@provides()
def nan_to_num(
    x: RawTensor,
    copy: bool = True,
    nan: Operand = 0.0,
    posinf: Operand = None,
    neginf: Operand = None,
) -> RawTensor:
    result = tolerating.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    return result if copy else x.copy_(result)


@provides()
def isclose(
    a: Operand, b: Operand, rtol: Operand = 1e-05, atol: Operand = 1e-08, equal_nan: bool = False
) -> RawTensor:
    return tolerating.isclose(a, b, rtol, atol, equal_nan)


def _answer(flags: RawTensor) -> Any:
    """Python's bool, as from NumPy; or a 0-d tensor where the values cannot be read."""
    result = flags.all()
    return bool(result) if has_values(result) else result


@provides()
def allclose(
    a: Operand, b: Operand, rtol: Operand = 1e-05, atol: Operand = 1e-08, equal_nan: bool = False
) -> Any:
    return _answer(tolerating.isclose(a, b, rtol, atol, equal_nan))


@provides()
def array_equal(a1: RawTensor, a2: RawTensor, equal_nan: bool = False) -> Any:
    if a1.shape != a2.shape:
        return False
    return _answer((a1 == a2) | (a1.isnan() & a2.isnan()) if equal_nan else a1 == a2)


@provides()
def array_equiv(a1: RawTensor, a2: RawTensor) -> Any:
    try:
        broadcast_shapes(a1.shape, a2.shape)
    except ShapeError:
        return False
    return _answer(a1 == a2)

"""The op behind each of NumPy's ufuncs, and those that take more than one op."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, log, pi
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.operands import tensor
from rawt._interop.numpy.arguments import as_tensor, inexact
from rawt.ops.elementwise import arithmetic, bitwise, choosing, comparison, rounding, transcendental
from rawt.ops.elementwise.choosing import where
from rawt.ops.elementwise.dtypes import result_type
from rawt.ops.linalg import products

# NumPy 2 has the standard's names as aliases, so they lead to its ufuncs.
UFUNCS: dict[Any, Callable[..., Any]] = {
    getattr(np, name): function
    for module in (arithmetic, bitwise, choosing, comparison, products, rounding, transcendental)
    for name, function in vars(module).items()
    if isinstance(getattr(np, name, None), np.ufunc)
} | {np.divmod: arithmetic.quotient_and_remainder}


def _real(op: str, x: RawTensor) -> RawTensor:
    _dtypes.require_kind(op, x.dtype, "biuf")
    return inexact(x)


def _promoted(x1: Any, x2: Any) -> list[RawTensor]:
    like = x1 if isinstance(x1, RawTensor) else tensor("numpy", x2)
    given = [x if _dtypes.as_scalar(x) is not None else as_tensor(x, like) for x in (x1, x2)]
    dtype = result_type(*given)
    return [as_tensor(x, like).astype(dtype, copy=False) for x in given]


def _cbrt(x: RawTensor) -> RawTensor:
    x = _real("cbrt", x)
    is_usual = x.isfinite() & (x != 0)
    size = where(is_usual, x.abs(), 1)
    root = size ** (1 / 3)
    root = root - (root - size / (root * root)) / 3  # mends the rounding of the exponent
    return where(is_usual, root * x.sign(), x)


def _float_power(x1: Any, x2: Any) -> RawTensor:
    like = x1 if isinstance(x1, RawTensor) else x2
    base, exponent = (as_tensor(x, like) for x in (x1, x2))
    return base.astype(base._spec.widest.dtype) ** exponent.astype(exponent._spec.widest.dtype)


def _fmod(x1: Any, x2: Any) -> RawTensor:
    a, b = _promoted(x1, x2)
    if a.dtype.kind == "f":
        signs = where(a.signbit(), -1, 1).astype(a.dtype)
        return (a * signs) % b.abs() * signs
    rest = a % b
    return where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


def _heaviside(x1: Any, x2: Any) -> RawTensor:
    x, middle = (_real("heaviside", t) for t in _promoted(x1, x2))
    return where(x == 0, middle, where(x.isnan(), x, x > 0))


def _ldexp(x1: Any, x2: Any) -> RawTensor:
    like = x1 if isinstance(x1, RawTensor) else x2
    x, powers = _real("ldexp", as_tensor(x1, like)), as_tensor(x2, like)
    _dtypes.require_kind("ldexp", powers.dtype, "iu", "the exponent")
    most = 3 * (_dtypes.FLOAT_FORMATS[x.dtype][1] - 3)  # in three factors, each of which fits
    powers = powers.clip(-most, most).astype(x._spec.working.dtype)
    third = (powers / 3).trunc()
    return (x * 2 ** (powers - 2 * third) * 2**third * 2**third).astype(x.dtype, copy=False)


def _logaddexp2(x1: Any, x2: Any) -> RawTensor:
    a, b = map(inexact, _promoted(x1, x2))
    return (a * log(2)).logaddexp(b * log(2)) / log(2)


def _modf(x: RawTensor) -> tuple[RawTensor, RawTensor]:
    x = _real("modf", x)
    finite = where(x.isinf(), 0, x)
    return finite - finite.trunc(), x.trunc()


def _spacing(x: RawTensor) -> RawTensor:
    x = _real("spacing", x).detach()
    with x._spec.quiet():
        return where(x < 0, x.nextafter(-inf), x.nextafter(inf)) - x


def _matvec(x1: Any, x2: Any) -> RawTensor:
    a, v = _promoted(x1, x2)
    return (a @ v[..., None])[..., 0]


def _vecmat(x1: Any, x2: Any) -> RawTensor:
    v, a = _promoted(x1, x2)
    return (v.conj()[..., None, :] @ a)[..., 0, :]


def _scaled(op: str, factor: float, x: RawTensor) -> RawTensor:
    return _real(op, x) * factor


def _rint(x: RawTensor) -> RawTensor:
    return rounding.round(inexact(x))


def _exp2(x: RawTensor) -> RawTensor:
    return 2 ** inexact(x)


def _fabs(x: RawTensor) -> RawTensor:
    return _real("fabs", x).abs()


COMPOSED: dict[str, Callable[..., Any]] = {
    "cbrt": _cbrt,
    "deg2rad": partial(_scaled, "deg2rad", pi / 180),
    "degrees": partial(_scaled, "degrees", 180 / pi),
    "exp2": _exp2,
    "fabs": _fabs,
    "float_power": _float_power,
    "fmod": _fmod,
    "heaviside": _heaviside,
    "ldexp": _ldexp,
    "logaddexp2": _logaddexp2,
    "matvec": _matvec,
    "modf": _modf,
    "rad2deg": partial(_scaled, "rad2deg", 180 / pi),
    "radians": partial(_scaled, "radians", pi / 180),
    "rint": _rint,
    "spacing": _spacing,
    "vecmat": _vecmat,
}
UFUNCS |= {getattr(np, name): op for name, op in COMPOSED.items() if hasattr(np, name)}

"""What `scipy.special` finds on a tensor's namespace, beyond `rawt.special`.

SciPy takes a function from there if it can, and would build five more on `betainc` and `gammainc`.
Its formulas for those lose digits, or refuse Python's numbers, so they are given here.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial, wraps
from math import inf, nan
from types import ModuleType
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt.ops.creation.importing import asarray
from rawt.ops.elementwise.choosing import where
from rawt.ops.elementwise.dtypes import result_type
from rawt.ops.special import kernels
from rawt.ops.special.functions import betainc, betaln, gammainc, gammaincc, ndtr

_TAKE_COMPLEX = "erf erfc erfcx gamma log_ndtr ndtr psi xlog1py xlogy".split()


def _a_tensor(operands: tuple[Any, ...]) -> RawTensor:
    return next(x for x in operands if isinstance(x, RawTensor))


def _by_scipy(name: str, *operands: Any) -> RawTensor:
    """What SciPy itself does for a function that a namespace lacks."""
    given = [np.asarray(x) if isinstance(x, RawTensor) else x for x in operands]
    values = getattr(sys.modules["scipy.special"], name)(*given)
    like = _a_tensor(operands)
    return asarray(values, backend=like.backend, device=like.device)


def _or_by_scipy(name: str, function: Callable[..., RawTensor]) -> Callable[..., RawTensor]:
    @wraps(function)
    def call(*operands: Any) -> RawTensor:
        is_complex = "scipy.special" in sys.modules and any(
            x.dtype.kind == "c" if isinstance(x, RawTensor) else isinstance(x, complex)
            for x in operands
        )
        return _by_scipy(name, *operands) if is_complex else function(*operands)

    return call


def _in_double(function: Callable[..., RawTensor], *operands: Any) -> RawTensor:
    like = _a_tensor(operands)
    dtype, wide = result_type(*operands, 0.0), like._spec.widest.dtype
    with like._spec.quiet():
        return function(*[asarray(x, dtype=wide, like=like) for x in operands]).astype(dtype)


def _chdtr(freedom: RawTensor, x: RawTensor) -> RawTensor:
    return gammainc(freedom / 2, x / 2)


def _chdtrc(freedom: RawTensor, x: RawTensor) -> RawTensor:
    return gammaincc(freedom / 2, x / 2)


def _stdtr(freedom: RawTensor, t: RawTensor) -> RawTensor:
    """Each way takes the smaller of `x` and `1 - x`, and only input at which it has a gradient."""
    shape = where(freedom == inf, 1, freedom) / 2
    is_middle, is_near = t.abs() < 1e-9, t * t < freedom
    near, far = where(is_near & ~is_middle, t * t, 1) / 2, where(is_near, 1, t * t) / 2
    tails = kernels.BETAINCC.apply(0.5, shape, near / (near + shape))
    tail = where(is_near, tails, betainc(shape, 0.5, shape / (far + shape))) / 2
    middle = where(is_middle, t, 0) * (-betaln(shape, 0.5)).exp() / (shape * 2).sqrt() + 0.5
    values = where(is_middle, middle, where(t < 0, tail, 1 - tail))
    return where(freedom > 0, where(freedom == inf, ndtr(t), values), nan)


def add_to(special: ModuleType) -> None:
    """For a pinned namespace's own copy of the module."""
    names = vars(special)
    names["psi"] = special.digamma
    names.update({name: _or_by_scipy(name, names[name]) for name in _TAKE_COMPLEX})
    derived = {
        "betaincc": kernels.BETAINCC.apply,
        "chdtr": _chdtr,
        "chdtrc": _chdtrc,
        "stdtr": _stdtr,
    }
    names.update({name: partial(_in_double, function) for name, function in derived.items()})
    names["stdtrit"] = partial(_by_scipy, "stdtrit")

"""Checking the parameters of the distributions that are not scaled copies of one standard draw."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, new
from rawt._core.operands import beside, number, tensor
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Shape
from rawt.ops.creation.importing import asarray
from rawt.ops.random._parameters import (
    Parameters,
    are_plain,
    as_array,
    as_floats,
    as_parameter,
    has_double_tensor,
    placed,
    required,
    whole_range,
)
from rawt.shapes._basic import require_broadcast


def working_spec(op: str, spec: Spec, given: Sequence[object]) -> Spec:
    """float32 will not do for a float64 tensor, or for a number beyond its range."""
    if spec.dtype is _dtypes.float64:
        return spec
    if not are_plain(given):
        if has_double_tensor(op, given):
            return spec.widest
        given = list(map(_dtypes.as_scalar, given))
    for value in given:
        size = abs(value) if isinstance(value, (int, float)) else 0
        if 0 < size < 1.2e-38 or 3.4e38 < size < math.inf:
            if spec.widest.dtype is not _dtypes.float64:
                raise ValueError(
                    f"{op}: {value} is beyond the range of float32, and {spec.place} has no wider "
                    "float as it is set up; pass a parameter from 1.2e-38 to 3.4e38 in size"
                )
            return spec.widest
    return spec.working


def of_gamma(spec: Spec, shape: Shape, a: Any, scale: Any) -> Parameters:
    a, scale = as_floats("gamma", spec, shape, a=a, scale=scale)
    holds = (a > 0) & (a < math.inf) & (scale >= 0) & (scale < math.inf)
    return required(spec, [a, scale], holds, "gamma: needs a finite a > 0 and a finite scale >= 0")


def of_beta(spec: Spec, shape: Shape, a: Any, b: Any) -> Parameters:
    a, b = as_floats("beta", spec, shape, a=a, b=b)
    holds = (a > 0) & (a < math.inf) & (b > 0) & (b < math.inf)
    return required(spec, [a, b], holds, "beta: needs finite a > 0 and b > 0")


def of_truncated_normal(spec: Spec, shape: Shape, low: Any, high: Any) -> Parameters:
    low, high = as_floats("truncated_normal", spec, shape, low=low, high=high)
    return required(spec, [low, high], low < high, "truncated_normal: needs low < high")


def batch_of(op: str, name: str, value: object, spec: Spec, shape: Shape, rank: int) -> RawTensor:
    """Vectors or matrices, whose leading axes broadcast to `shape`. A list keeps all its digits."""
    if isinstance(value, list | tuple):
        value = asarray(value, like=new(spec.constant(0), spec), dtype=spec.widest.dtype)
    t = tensor(op, beside(op, value, spec))
    _dtypes.require_kind(op, t.dtype, "biuf", name)
    same_place(op, spec, t._spec)
    if t.ndim < rank or t.shape[-1] == 0:
        wanted = "a vector" if rank == 1 else "a matrix"
        raise ShapeError(f"{op}: {name} has shape {t.shape}; pass {wanted} that is not empty")
    require_broadcast(f"{op}'s batch of {name}", t.shape[:-rank], shape)
    return t


def _most_count(op: str, spec: Spec) -> int:
    _dtypes.require_kind(op, spec.dtype, "iuf", "the dtype")
    return _most_held(op, spec, spec.indices)


@cache
def _most_held(op: str, *specs: Spec) -> int:
    return min(whole_range(op, spec)[1] for spec in specs)


@cache
def _poisson_limit(most: int) -> tuple[float, str]:
    limit = most - 10 * math.sqrt(most)
    return limit, f"poisson: needs lam from 0 to {limit:.6g}, for the counts to fit their dtype"


def of_poisson(spec: Spec, shape: Shape, lam: Any) -> Parameters:
    limit, need = _poisson_limit(_most_count("poisson", spec))
    (lam,) = as_floats("poisson", spec.widest, shape, lam=lam)
    return required(spec, [lam], (lam >= 0) & (lam <= limit), need)


def _trials(op: str, spec: Spec, shape: Shape, n: object) -> tuple[Any, Any]:
    """An int, or an array of indices and the mask of its bad cells. A whole float will do."""
    most, t = _most_count(op, spec), as_parameter(op, n, spec)
    if t is None:
        count = n if type(n) is int else number(op, "n", n, "bif")
        if not 0 <= count <= most or count % 1:
            raise ValueError(
                f"{op}: needs a whole n from 0 to {most} for {spec.dtype}, not {count}"
            )
        return int(count), None
    t = placed(op, "n", t, spec, shape, "iuf")
    counts = new(as_array(t, spec.indices), spec.indices)
    is_bad = (counts < 0) | (counts > most)
    return counts._array, (is_bad | (counts != t) if t.dtype.kind == "f" else is_bad)._array


def of_binomial(spec: Spec, shape: Shape, n: object, p: Any) -> Parameters:
    """n, p and 1 - p."""
    op, floats = "binomial", spec.widest
    (n, is_bad), (p,) = _trials(op, spec, shape, n), as_floats(op, floats, shape, p=p)
    (p,) = required(spec, [p], (p >= 0) & (p <= 1), "binomial: needs p from 0 to 1")
    if is_bad is None:
        return n if type(p) is float else spec.indices.constant(n), p, 1 - p
    p, q = (floats.full((), x) if type(p) is float else x for x in (p, 1 - p))
    if settings().check_values:
        need = f"{op}: needs a whole n from 0 to {_most_count(op, spec)} for {spec.dtype}"
        q = spec.tracing.guard(q, is_bad, ValueError(f"{need}, in every cell"))
    return n, p, q

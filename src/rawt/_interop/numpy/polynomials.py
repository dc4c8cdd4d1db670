"""Polynomials, as vectors of coefficients that start with the highest power."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import Floats, inexact, only
from rawt._interop.numpy.functions import provides
from rawt._interop.numpy.joining import trim_zeros
from rawt._interop.numpy.matrices import vander
from rawt._interop.numpy.products import convolve
from rawt._interop.numpy.shapes import at_least
from rawt.ops.creation.filling import zeros_like
from rawt.ops.elementwise.choosing import where
from rawt.ops.elementwise.dtypes import finfo
from rawt.ops.linalg.norms import vector_norm
from rawt.ops.linalg.solvers import lstsq
from rawt.shapes._arguments import as_int, require_rank


@provides()
def polyval(p: RawTensor, x: RawTensor) -> RawTensor:
    total = zeros_like(x)
    for coefficient in p:
        total = total * x + coefficient
    return total


def _of_one_length(*given: RawTensor) -> list[RawTensor]:
    only("coefficients with several axes", all(t.ndim < 2 for t in given), True)
    return [at_least(1, t).pad([(max(x.size for x in given) - t.size, 0)]) for t in given]


@provides()
def polyadd(a1: RawTensor, a2: RawTensor) -> RawTensor:
    first, second = _of_one_length(a1, a2)
    return first + second


@provides()
def polysub(a1: RawTensor, a2: RawTensor) -> RawTensor:
    first, second = _of_one_length(a1, a2)
    return first - second


@provides()
def polymul(a1: RawTensor, a2: RawTensor) -> RawTensor:
    """NumPy drops leading zeros, so the length depends on the values."""
    first, second = (trim_zeros(at_least(1, t), "f") for t in (a1, a2))
    only("a polynomial that is 0", bool(first.size and second.size), True)
    return convolve(first, second)


@provides()
def polyder(p: RawTensor, m: int = 1) -> RawTensor:
    for _ in range(as_int("polyder", "m", m, 0)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@provides()
def polyint(p: Floats, m: int = 1) -> RawTensor:
    for _ in range(as_int("polyint", "m", m, 0)):
        p = (p / np.arange(len(p), 0, -1)).pad([(0, 1)])
    return p


@provides()
def polyfit(
    x: Floats,
    y: Floats,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: RawTensor | None = None,
    cov: Any = False,
) -> RawTensor:
    only("full", full, False)
    only("cov", cov, False)
    require_rank("polyfit", y.shape, 1, 2)
    powers = vander(inexact(x), as_int("polyfit", "deg", int(deg), 0) + 1)
    if not len(x) or len(y) != len(x) or (w is not None and w.shape != x.shape):
        raise ShapeError(f"polyfit: x has {len(x)} points; give y, and w, as many and at least 1")
    rows = (..., *(None,) * (y.ndim - 1))
    if w is not None:
        powers, y = powers * w[:, None], y * w[rows]
    sizes = vector_norm(powers.detach(), axis=0)  # columns of one size lose the fewest digits
    sizes = where(sizes == 0, 1, sizes)
    cutoff = len(x) * finfo(powers).eps if rcond is None else rcond
    return lstsq(powers / sizes, y, cutoff).solution / sizes[rows]

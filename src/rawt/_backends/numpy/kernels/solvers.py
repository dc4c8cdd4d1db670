"""NumPy's kernels for systems of equations, and for the matrix exponential."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np

from rawt._backends.numpy import eliminating
from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.linalg._backward import between_inverses
from rawt.ops.linalg._elimination import lu_factors, row_order
from rawt.ops.linalg._exponential import exponential
from rawt.ops.linalg._least_squares import Fit, least_squares, squared_misses
from rawt.ops.linalg.solvers import lu_solved, substituted
from rawt.shapes._basic import blocks, broadcast

_HAS_SCIPY = find_spec("scipy") is not None
_FEW_ROWS = 32  # up to here NumPy's own loop over a batch is quicker
_TINY = 8  # rows; likewise for an elimination
_CACHED_BYTES = 2**18


@cache
def _lapack(name: str, spec: Spec) -> Any:
    """NumPy does not expose the routines that work with triangular factors, and SciPy does."""
    return import_module("scipy.linalg").get_lapack_funcs(name, dtype=spec.native)


def _suits_lapack(a: Array) -> bool:
    """It is called for each matrix, where NumPy's way makes a few calls for each row."""
    return _HAS_SCIPY and (a.shape[-1] > _FEW_ROWS or prod(a.shape[:-2]) <= 8 * a.shape[-1])


def _as_batches(a: Array, b: Array) -> tuple[Array, Array, Shape]:
    """With one leading axis; and the shape of the solutions."""
    if a.ndim == b.ndim == 2:
        return a[None], b[None], b.shape
    batch = broadcast("solve", a.shape[:-2], b.shape[:-2])
    a, b = (
        x if x.shape[:-2] == batch else np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)
    )
    return a.reshape(-1, *a.shape[-2:]), b.reshape(-1, *b.shape[-2:]), b.shape


@substituted.register(NumPyBackend)
def _substituted(spec: Spec, a: Array, b: Array, upper: bool) -> Array | None:
    if not a.size or not b.size:
        return None
    a, b, shape = _as_batches(a, b)
    if not _suits_lapack(a):
        if len(a) == 1 and b.shape[-1] < _FEW_ROWS:
            return None
        eliminating.substitute(a, result := b.astype(spec.native, order="C"), upper)
        return result.reshape(shape)
    solve, is_turned = _lapack("trtrs", spec), a.strides[2] < a.strides[1]
    result = np.empty(b.shape, spec.native)
    for k, matrix in enumerate(a.mT if is_turned else a):
        result[k], has_zero = solve(matrix, b[k], lower=upper == is_turned, trans=is_turned)
        if has_zero:
            return None
    return result.reshape(shape)


@lu_factors.register(NumPyBackend)
def _lu_factors(spec: Spec, a: Array) -> tuple[Array, Array]:
    batch = a.reshape(-1, *a.shape[-2:])
    pivots = np.empty((len(batch), min(a.shape[-2:])), np.int64)
    if _HAS_SCIPY and (a.shape[-1] > _TINY or _suits_lapack(a)):
        factorise, lu = _lapack("getrf", spec), batch.mT.astype(spec.native, order="C").mT
        for k, matrix in enumerate(lu):
            pivots[k] = factorise(matrix, overwrite_a=True)[1]
        sizes = np.abs(lu.diagonal(0, 1, 2))  # OpenBLAS does not divide by a subnormal pivot
        if not sizes[sizes < np.finfo(sizes.dtype).tiny].any():
            return lu.reshape(a.shape), pivots.reshape(*a.shape[:-2], -1)
    lu = batch.astype(spec.native, order="C")
    for (part,) in blocks((len(lu),), max(_CACHED_BYTES // lu[0].nbytes, _FEW_ROWS)):
        eliminating.eliminate(spec, lu[part], pivots[part])
    return lu.reshape(a.shape), pivots.reshape(*a.shape[:-2], -1)


@row_order.register(NumPyBackend)
def _row_order(spec: Spec, pivots: Array, count: int) -> Array:
    order = eliminating.order_of(pivots.reshape(-1, pivots.shape[-1]), count)
    return order.reshape(*pivots.shape[:-1], count)


@lu_solved.register(NumPyBackend)
def _lu_solved(spec: Spec, lu: Array, pivots: Array, b: Array) -> Array:
    lu, b, shape = _as_batches(lu, b)
    if pivots.shape != shape[:-1]:
        pivots = np.broadcast_to(pivots, shape[:-1])
    pivots = pivots.reshape(lu.shape[:-1])
    if _suits_lapack(lu) and lu.strides[1] <= lu.strides[2]:  # or it would copy the factors
        solve, result = _lapack("getrs", spec), np.empty(b.shape, spec.native)
        for k, order in enumerate(pivots.astype(np.int32)):
            result[k] = solve(lu[k], order, b[k])[0]
    else:
        result = b[np.arange(len(b))[:, None], eliminating.order_of(pivots, shape[-2])]
        eliminating.substitute(lu, result, False, is_unit=True)
        eliminating.substitute(lu, result, True)
    return result.reshape(shape)


@exponential.register(NumPyBackend)
def _exponential(spec: Spec, a: Array, counts: Array) -> Array | None:
    """A few matrices at a time, which stay in cache."""
    if a.ndim == 2 or a.nbytes <= _CACHED_BYTES:
        return None
    batch, counts = a.reshape(-1, *a.shape[-2:]), counts.reshape(-1, 1, 1)
    result = np.empty(batch.shape, spec.native)
    for (part,) in blocks((len(batch),), max(_CACHED_BYTES // batch[0].nbytes, 1)):
        result[part] = exponential.generic(spec, batch[part], counts[part])
    return result.reshape(a.shape)


def _invert(upper: Array, out: Array) -> Array:
    """Fills the upper triangle of `out`, by halves."""
    if len(upper) <= _FEW_ROWS:
        out[...] = np.linalg.inv(upper)
    else:
        first, second = slice(len(upper) // 2), slice(len(upper) // 2, None)
        left, right = (_invert(upper[part, part], out[part, part]) for part in (first, second))
        out[first, second] = -(left @ upper[first, second]) @ right
    return out


@between_inverses.register(NumPyBackend)
def _between_inverses(spec: Spec, upper: Array, inner: Array) -> Array | None:
    """SciPy's solver has threads of its own, which would wait for those of NumPy's products."""
    if not spec.is_plain or upper.ndim > 2 or len(upper) <= _FEW_ROWS or not upper.diagonal().all():
        return None
    inverse = _invert(upper, np.zeros(upper.shape, spec.native))
    result = inverse @ inner.T @ inverse.T
    return result if is_moderate(result) else None


@least_squares.register(NumPyBackend)
def _least_squares(spec: Spec, a: Array, b: Array, cutoff: float, rounding: float) -> Fit | None:
    """LAPACK never forms the singular vectors. It takes one matrix, and trusts `b` to be finite."""
    if a.ndim > 2 or b.ndim > 2 or not b.size or cutoff >= 1 or not is_moderate(b):
        return None
    solution, _, rank, values = np.linalg.lstsq(a, b, cutoff)
    if rank and values[rank - 1] <= rounding * values[0]:  # which only the vectors could settle
        return None
    return solution, squared_misses(spec, a, b, solution), np.asarray(rank, np.int64), values

"""NumPy's kernels for systems of equations."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg._backward import between_inverses
from rawt.ops.linalg._least_squares import Fit, least_squares
from rawt.ops.linalg.solvers import substituted

_HAS_SCIPY = find_spec("scipy") is not None
_FEW_ROWS = 32  # up to here NumPy's own loop over a batch is quicker


@substituted.register(NumPyBackend)
def _substituted(spec: Spec, a: Array, b: Array, upper: bool) -> Array | None:
    """NumPy does not expose LAPACK's triangular solver, and SciPy does."""
    if not _HAS_SCIPY or a.shape[-1] <= _FEW_ROWS:
        return None
    solve = import_module("scipy.linalg").solve_triangular
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
    result = np.empty(b.shape, spec.native)
    for at in np.ndindex(batch):
        result[at] = solve(a[at], b[at], lower=not upper, check_finite=False)
    return result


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
    return solution, np.asarray(rank, np.int64), values

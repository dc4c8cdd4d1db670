"""Factorisations of small matrices in basic nodes, so that a loop that has them can be compiled.

As in NumPy, they work in float64. A step takes a whole matrix, whose other rows it leaves alone.
Whether a matrix counts as singular can depend on rounding, so LAPACK judges any that is nearly so.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, prod
from typing import Any

from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._program.rewriting import scanned
from rawt._program.tracing.tracer import indexed
from rawt._typing import Array
from rawt.ops._shared.axes import stretched
from rawt.ops.linalg._elimination import lu_factors, row_order
from rawt.ops.linalg._exponential import exponential, exponential_slope
from rawt.ops.linalg.distances import distances
from rawt.ops.linalg.solvers import lu_solved
from rawt.shapes._basic import broadcast, replaced

_MOST_ROWS = 24  # beyond it LAPACK's call takes less time than its work
_WRITTEN_OUT = 4  # rows, up to which the steps are not a loop
_MOST_BITS = 960  # of the exponent of a product of pivots
_NOISE = 2.0**-40  # of a pivot over its column, which rounding could have left in place of 0

Step = Callable[[Spec, Array, list[Array]], list[Array]]


class Doubt(Exception):
    """A check whose failure has the library's own functions run in place of the machine code."""


def _if_clear(spec: Spec, x: Array, pivots: Array, sizes: Array) -> Array:
    is_clear = (spec.xp.abs(pivots) > sizes * _NOISE) & spec.xp.isfinite(pivots)
    return spec.tracing.guard(x, ~is_clear, Doubt())


def _is_small(shape: tuple[int, ...]) -> bool:
    """A large batch would leave the cache between two steps of a loop."""
    size = shape[-1]
    return size <= _WRITTEN_OUT or (size <= _MOST_ROWS and prod(shape) <= 2**12)


def _stepped(step: Step, spec: Spec, state: list[Array], is_turned: bool = False) -> list[Array]:
    size = state[0].shape[-2]
    if size > _WRITTEN_OUT:
        return scanned(lambda k, x, *_: step(spec, k, x), state, [], [], size, is_turned)
    for k in range(size)[:: -1 if is_turned else 1]:
        state = step(spec, k, state)
    return state


def _line(m: Array, axis: int, k: Array) -> Array:
    """A row or a column, as a matrix."""
    key = [*[slice(None)] * (m.ndim + axis), None, k, *[slice(None)] * (-1 - axis)]
    return indexed(m, tuple(key), replaced(m.shape, m.ndim + axis, 1))


def _rows(spec: Spec, m: Array) -> Array:
    return spec.indices.arange(m.shape[-2])[:, None]


def _eliminate(spec: Spec, k: Array, state: list[Array]) -> list[Array]:
    """With partial pivoting. The sign changes with each exchange of rows."""
    (m, sign), xp = state, spec.xp
    rows, axis = _rows(spec, m), m.ndim - 2
    sizes = xp.where(rows >= k, xp.abs(_line(m, -1, k)), spec.constant(-1))
    pivot = xp.argmax(sizes, axis=axis)[..., None]
    top = xp.max(xp.where(rows == pivot, m, spec.constant(-inf)), axis=axis, keepdims=True)
    m = xp.where(rows == pivot, _line(m, -2, k), m)
    factors = _line(m, -1, k) / _line(top, -1, k)
    m = xp.where(rows > k, m - factors * top, xp.where(rows == k, top, m))
    return [m, xp.where(pivot == k, sign, -sign)]


def _triangle(spec: Spec, m: Array) -> tuple[Array, Array, Array]:
    """With its pivots, and the sign of the rows' order. Below the diagonal it means nothing."""
    wide, size = spec.widest, m.shape[-2]
    xp, given = wide.xp, wide.cast(m)
    m, sign = _stepped(_eliminate, wide, [given, wide.full((*m.shape[:-2], 1, 1), 1)])
    pivots = xp.linalg.diagonal(m, offset=0)
    sizes = xp.max(xp.abs(given[..., :size]), axis=m.ndim - 2)
    return m, _if_clear(wide, pivots, pivots, sizes), sign[..., 0, 0]


def _substitute(spec: Spec, k: Array, state: list[Array]) -> list[Array]:
    (x, upper), xp = state, spec.xp
    rows, column = _rows(spec, x), _line(upper, -1, k)
    known = _line(x, -2, k) / _line(column, -2, k)
    return [xp.where(rows < k, x - column * known, xp.where(rows == k, known, x)), upper]


def solve(spec: Spec, a: Array, b: Array) -> Array | None:
    size, batch = a.shape[-1], a.shape[:-2]
    if broadcast("solve", batch, b.shape[:-2]) != batch or b.shape[-1] > 2 * _MOST_ROWS:
        return None
    both = spec.xp.concat([a, stretched(spec, b, (*batch, *b.shape[-2:]))], axis=a.ndim - 1)
    m, _, _ = _triangle(spec, both)
    x, _ = _stepped(_substitute, spec.widest, [m[..., size:], m[..., :size]], True)
    return spec.cast(x)


def inv(spec: Spec, a: Array) -> Array | None:
    return solve(spec, a, spec.cast(_rows(spec, a) == _rows(spec, a)[:, 0]))


def _moderate_pivots(spec: Spec, a: Array, factors: int) -> tuple[Array, Array]:
    """With the sign of the rows' order. No product of so many of them can overflow or underflow."""
    (_, pivots, sign), bound = _triangle(spec, a), 2.0 ** (_MOST_BITS // factors)
    sizes = spec.widest.xp.abs(pivots)
    return spec.tracing.guard(pivots, (sizes > bound) | (sizes < 1 / bound), Doubt()), sign


def slogdet(spec: Spec, a: Array) -> tuple[Array, Array]:
    (pivots, sign), xp, last = _moderate_pivots(spec, a, 1), spec.widest.xp, a.ndim - 2
    return sign * xp.prod(xp.sign(pivots), axis=last), xp.sum(xp.log(xp.abs(pivots)), axis=last)


def det(spec: Spec, a: Array) -> Array:
    pivots, sign = _moderate_pivots(spec, a, a.shape[-1])
    return sign * spec.widest.xp.prod(pivots, axis=a.ndim - 2)


def _take_root(spec: Spec, k: Array, state: list[Array]) -> list[Array]:
    (m,), xp = state, spec.xp
    rows, column = _rows(spec, m), _line(m, -1, k)
    root = xp.sqrt(_line(column, -2, k))
    column = xp.where(rows > k, column / root, xp.where(rows == k, root, spec.constant(0)))
    rest = xp.where(rows[:, 0] > k, m - column * xp.matrix_transpose(column), m)
    return [xp.where(rows[:, 0] == k, column, rest)]


def cholesky(spec: Spec, a: Array) -> Array:
    """It reads the lower triangle."""
    (lower,) = _stepped(_take_root, spec.widest, [a := spec.widest.cast(a)])
    roots, sizes = (spec.xp.linalg.diagonal(x, offset=0) for x in (lower, a))
    return _if_clear(spec.widest, spec.cast(lower), roots * roots, sizes)


def _if_small(function: Callable[..., Array], spec: Spec, a: Array, *others: Array) -> Array:
    return function(spec, a, *others) if spec.is_plain and _is_small(a.shape) else None


def _if_tiny(kernel: Kernel[Any, *tuple[Any, ...]], spec: Spec, *arguments: Any) -> Array:
    """A kernel's own definition, where that takes less time than a call of the library."""
    cells = [prod(x.shape) for x in arguments if hasattr(x, "shape")]
    is_tiny = spec.dtype.kind != "c" and max(cells) <= _MOST_ROWS**2
    return kernel.generic(spec, *arguments) if is_tiny else None


SOLVERS = {
    **{
        f"rawt.{k.name}": partial(_if_tiny, k)
        for k in (lu_factors, lu_solved, row_order, exponential, exponential_slope, distances)
    },
    **{f"linalg.{f.__name__}": partial(_if_small, f) for f in (solve, inv, slogdet, det, cholesky)},
    "rawt.determinant": partial(_if_small, det),
    "rawt.log_determinant": partial(_if_small, slogdet),
}

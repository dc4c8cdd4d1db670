"""Gaussian elimination with partial pivoting, as LAPACK's `getrf` arranges it."""

from __future__ import annotations

from rawt._core.folding import folded, slice_at
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import stretched
from rawt.shapes._sizes import lesser_of


def pivot_sizes(spec: Spec, x: Array) -> Array:
    """By which LAPACK compares pivots."""
    xp = spec.xp
    return xp.abs(xp.real(x)) + xp.abs(xp.imag(x)) if spec.dtype.kind == "c" else xp.abs(x)


def _exchanged(spec: Spec, x: Array, k: Array, pivot: Array) -> Array:
    """Matrices, each with its row `k` and its row `pivot` in each other's place."""
    xp, rows = spec.xp, spec.indices.arange(x.shape[-2])[:, None]
    at = stretched(spec.indices, pivot[..., None], (*x.shape[:-2], 1, x.shape[-1]))
    top = xp.take_along_axis(x, at, axis=x.ndim - 2)
    return xp.where(rows == k, top, xp.where(rows == pivot[..., None], slice_at(spec, x, -2, k), x))


def _eliminate(spec: Spec, k: Array, lu: Array, pivots: Array) -> list[Array]:
    xp, real, places = spec.xp, spec.real, spec.indices.arange
    rows, columns, zero = places(lu.shape[-2])[:, None], places(lu.shape[-1]), spec.constant(0)
    sizes = pivot_sizes(spec, slice_at(spec, lu, -1, k))
    pivot = real.xp.argmax(xp.where(rows >= k, sizes, real.constant(-1)), axis=lu.ndim - 2)
    pivot = spec.indices.cast(pivot)
    lu = _exchanged(spec, lu, k, pivot)
    row, column = slice_at(spec, lu, -2, k), slice_at(spec, lu, -1, k)
    head = slice_at(spec, row, -1, k)
    factors = xp.divide(
        xp.where(rows > k, column, zero), xp.where(head == 0, spec.constant(1), head)
    )
    rest = xp.where(columns > k, xp.subtract(lu, xp.multiply(factors, row)), lu)
    lu = xp.where(rows > k, xp.where(columns == k, factors, rest), lu)
    return [lu, xp.where(places(pivots.shape[-1]) == k, pivot, pivots)]


@Kernel
def lu_factors(spec: Spec, a: Array) -> tuple[Array, Array]:
    """Of matrices that have elements: both triangles in one, and the pivots."""
    steps = int(lesser_of(*a.shape[-2:]))
    lu, pivots = folded(spec, _eliminate, steps, [a, spec.indices.zeros((*a.shape[:-2], steps))])
    return lu, pivots


def _exchange(spec: Spec, k: Array, order: Array, pivots: Array) -> list[Array]:
    return [_exchanged(spec, order, k, slice_at(spec, pivots, -1, k))]


@Kernel
def row_order(spec: Spec, pivots: Array, count: int) -> Array:
    """Which of so many rows ends in each place. `spec` is that of the pivots."""
    order = stretched(spec, spec.arange(count), (*pivots.shape[:-1], count))[..., None]
    return folded(spec, _exchange, int(pivots.shape[-1]), [order], [pivots])[0][..., 0]


def rows_in_order(spec: Spec, x: Array, order: Array) -> Array:
    """The leading axes of `order` broadcast to those of `x`."""
    if order.ndim == 1:
        return spec.xp.take(x, order, axis=x.ndim - 2)
    at = stretched(spec.indices, order[..., None], tuple(x.shape))
    return spec.xp.take_along_axis(x, at, axis=x.ndim - 2)

"""The derivatives of matrix products, solvers and determinants."""

from __future__ import annotations

from math import nan, prod
from typing import Any

from rawt._program.derivatives.rules.elementwise import conjugated
from rawt._program.derivatives.rules.table import Flow, rule
from rawt._program.rewriting import spec_of
from rawt._program.tracing.backend import xp
from rawt._typing import Array
from rawt.ops._shared.masking import product_of_kept_rows
from rawt.ops.creation.grids import diagonal_offsets, triangle
from rawt.ops.linalg.products import narrow_product
from rawt.ops.linalg.solvers import substituted


def adjoint(x: Array) -> Array:
    return conjugated(xp.matrix_transpose(x))


def times(left: Array, right: Array) -> Array:
    """A product of columns and rows needs no sums."""
    return left * right if left.shape[-1] == 1 else xp.matmul(left, right)


def on_diagonal(x: Array) -> Array:
    return xp.equal(*diagonal_offsets(spec_of(x), x.shape[-2], x.shape[-1], 0))


def _as_rows(x: Array) -> Array:
    return xp.reshape(x, (prod(x.shape[:-1]), x.shape[-1]))


def _over_rows(x: Array, g: Array, rows: Array) -> Array:
    """`adjoint(x) @ g`, summed over any batch axes, and without the rows that were not chosen."""
    flat = conjugated(_as_rows(x))
    if rows is None:
        return times(xp.matrix_transpose(flat), _as_rows(g))
    chosen = _as_rows(xp.broadcast_to(rows, (*g.shape[:-1], 1)))
    return product_of_kept_rows(spec_of(g), flat, _as_rows(g), chosen)


@rule("matmul rawt.widened_product", Flow.ROWS)
def _matmul(g: Array, y: Array, left: Array, right: Array, rows: Array = None) -> Any:
    if right.ndim == 1:
        g = g[..., None]
        return g * conjugated(right), xp.reshape(_over_rows(left, g, rows), right.shape)
    if left.ndim == 1:
        of_left, of_right = _matmul(g[..., None, :], y, left[None, :], right)
        return of_left[..., 0, :], of_right
    of_left = times(g, adjoint(right))
    if right.ndim == 2:
        return of_left, _over_rows(left, g, rows)
    if left.ndim == 2:  # which spares a product for each of the batch
        of_left = adjoint(_over_rows(adjoint(right), adjoint(g), None))
    return of_left, times(adjoint(left), g)


@rule("rawt.affine_map", Flow.ROWS)
def _affine_map(g: Array, y: Array, x: Array, weight: Array, bias: Any, rows: Array = None) -> Any:
    of_weight = _over_rows(g, x, None) if rows is None else adjoint(_over_rows(x, g, rows))
    return times(g, conjugated(weight)), conjugated(of_weight), g


@rule("rawt.narrow_product", Flow.ROWS)
def _narrow_product(g: Array, y: Array, left: Array, right: Array, rows: Array = None) -> Any:
    """The way back takes the matrix as it is stored, and not the halves that were widened."""
    is_half = right.type.is_float
    of_left = narrow_product(spec_of(g), g, adjoint(right.call.operands[0] if is_half else right))
    return of_left, spec_of(right).cast(_over_rows(left, g, rows)) if is_half else None


@rule("rawt.dots")
def _dots(g: Array, y: Array, left: Array, right: Array) -> Any:
    return conjugated(g)[..., None] * right, g[..., None] * left


@rule("linalg.solve")
def _solve(g: Array, y: Array, a: Array, b: Array) -> Any:
    of_b = xp.linalg.solve(xp.broadcast_to(adjoint(a), (*g.shape[:-2], *a.shape[-2:])), g)
    return times(-of_b, adjoint(y)), of_b


@rule("rawt.substituted")
def _substituted(g: Array, y: Array, a: Array, b: Array, upper: bool) -> Any:
    of_b = substituted(spec_of(g), adjoint(a), g, not upper)
    return triangle(spec_of(g), times(-of_b, adjoint(y)), 0, not upper), of_b


@rule("linalg.inv")
def _inv(g: Array, y: Array, x: Array) -> Array:
    return -xp.matmul(xp.matmul(adjoint(y), g), adjoint(y))


def _times_inverse(factor: Array, x: Array, is_singular: Array) -> Array:
    """NaN for a singular matrix, where `inv` would raise."""
    spec, is_singular = spec_of(x), is_singular[..., None, None]
    inverse = xp.linalg.inv(xp.where(is_singular, spec.cast(on_diagonal(x)), x))
    lost = xp.where(is_singular, spec.constant(nan), spec.constant(1))
    return factor[..., None, None] * lost * adjoint(inverse)


@rule("linalg.det")
def _det(g: Array, y: Array, x: Array) -> Array:
    """The op takes another way at a singular matrix."""
    return _times_inverse(g * conjugated(y), x, y == 0)


@rule("linalg.slogdet")
def _slogdet(g: list[Array], y: list[Array], x: Array) -> Array:
    spec, (of_sign, of_size), sign = spec_of(x), g, y[0]
    factor = spec.zeros(sign.shape) if of_size is None else spec.cast(of_size)
    if of_sign is not None and spec.dtype.kind == "c":
        factor = factor + spec.cast(xp.imag(of_sign * xp.conj(sign))) * 1j
    return _times_inverse(factor, x, sign == 0)

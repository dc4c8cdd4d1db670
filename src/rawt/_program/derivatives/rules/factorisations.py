"""The derivatives of matrix factorisations, the matrix exponential and distances.

Vectors have none where their values are equal. The phase of a complex vector is arbitrary, and is
taken not to matter to the result.
"""

from __future__ import annotations

from functools import reduce
from operator import add
from typing import Any

from rawt._program.derivatives.rules.elementwise import conjugated
from rawt._program.derivatives.rules.products import adjoint, on_diagonal
from rawt._program.derivatives.rules.table import REWRITES, rule
from rawt._program.rewriting import spec_of
from rawt._program.tracing.backend import xp
from rawt._typing import Array
from rawt.ops.creation.grids import triangle
from rawt.ops.linalg._backward import between_inverses
from rawt.ops.linalg._elimination import row_order, rows_in_order
from rawt.ops.linalg._exponential import exponential_slope
from rawt.ops.linalg.distances import distances_backward
from rawt.ops.linalg.solvers import substituted, with_unit_diagonal

# The values alone have a derivative in terms of the vectors.
REWRITES["linalg.eigvals"] = lambda spec, x: spec.xp.linalg.eig(x)[0]
REWRITES["linalg.eigvalsh"] = lambda spec, x: spec.xp.linalg.eigh(x)[0]
REWRITES["linalg.svdvals"] = lambda spec, x: spec.xp.linalg.svd(x, full_matrices=False)[1]


def _product(*factors: Array) -> Array:
    return reduce(xp.matmul, factors)


def _total(*terms: Array) -> Array:
    """None stands for 0."""
    present = [term for term in terms if term is not None]
    return reduce(add, present) if present else None


def _real(x: Array) -> Array:
    return spec_of(x).cast(xp.real(x)) if x.dtype.kind == "c" else x


def _as_diagonal(values: Array, like: Array) -> Array:
    if values is None:
        return None
    spec = spec_of(like)
    return xp.where(on_diagonal(like), spec.cast(values)[..., None, :], spec.constant(0))


def _over_gaps(x: Array, values: Array) -> Array:
    """`x[i, j] / (values[j] - values[i])`, and 0 on the diagonal."""
    spec, is_diagonal = spec_of(x), on_diagonal(x)
    gaps = spec.cast(values[..., None, :] - values[..., None])
    return xp.where(
        is_diagonal, spec.constant(0), x / xp.where(is_diagonal, spec.constant(1), gaps)
    )


def _skew(x: Array) -> Array:
    return x - adjoint(x)


@rule("linalg.cholesky")
def _cholesky(g: Array, lower: Array, x: Array) -> Array:
    """The op has made `x` Hermitian, so only the Hermitian part of the result counts."""
    spec, upper = spec_of(x), adjoint(lower)
    inner = triangle(spec, xp.matmul(upper, g), 0, True)
    inner = xp.where(on_diagonal(x), inner * 0.5, inner)
    return between_inverses(spec, upper, inner)


@rule("linalg.eigh")
def _eigh(g: list[Array], y: list[Array], x: Array) -> Array:
    (of_values, of_vectors), (values, vectors) = g, y
    if of_vectors is None:
        return xp.matmul(vectors * of_values[..., None, :], adjoint(vectors))
    turns = _over_gaps(_skew(xp.matmul(adjoint(vectors), of_vectors)) * 0.5, values)
    return _product(vectors, _total(turns, _as_diagonal(of_values, x)), adjoint(vectors))


@rule("linalg.eig")
def _eig(g: list[Array], y: list[Array], x: Array) -> Array:
    (of_values, of_vectors), (values, vectors) = g, y
    inner, back = _as_diagonal(of_values, vectors), adjoint(vectors)
    if of_vectors is not None:  # which keep their length
        turns = xp.matmul(back, of_vectors)
        stretches = _real(xp.linalg.diagonal(turns, offset=0))[..., None, :]
        turns = turns - xp.matmul(back, vectors * stretches)
        inner = _total(inner, _over_gaps(turns, conjugated(values)))
    return xp.linalg.solve(back, xp.matmul(inner, back))


def _thinned(g: Array, basis: Array, rank: int) -> tuple[Array, Array]:
    """The first `rank` columns. The others, which complete them, turn only as far as they must."""
    first, rest = basis[..., :rank], basis[..., rank:]
    if g is None or not rest.shape[-1]:
        return g, first
    return g[..., :rank] - _product(rest, adjoint(g[..., rank:]), first), first


def _outside(g: Array, basis: Array, values: Array) -> Array:
    """What turns singular vectors out of the space that they span."""
    if g is None or basis.shape[-2] == basis.shape[-1]:
        return None
    g = g / values[..., None, :]
    return g - xp.matmul(basis, xp.matmul(adjoint(basis), g))


@rule("linalg.svd")
def _svd(g: list[Array], y: list[Array], x: Array, full_matrices: bool) -> Array:
    spec, values, rank = spec_of(x), y[1], y[1].shape[-1]
    of_u, u = _thinned(g[0], y[0], rank)
    of_v, v = _thinned(None if g[2] is None else adjoint(g[2]), adjoint(y[2]), rank)
    if of_u is None and of_v is None:
        return xp.matmul(u * g[1][..., None, :], adjoint(v))
    left, right = (
        None if of is None else _skew(xp.matmul(adjoint(basis), of))
        for of, basis in ((of_u, u), (of_v, v))
    )
    row, column = values[..., None, :], values[..., None]
    turns = _total(None if left is None else left * row, None if right is None else right * column)
    sums = xp.where(on_diagonal(turns), spec.real.constant(1), row + column)
    inner = _total(_over_gaps(turns / sums, values), _as_diagonal(g[1], turns))
    if spec.dtype.kind == "c" and left is not None and right is not None:
        inner = inner + _as_diagonal(xp.linalg.diagonal(left, offset=0) / (2 * values), turns)
    result = xp.matmul(_total(xp.matmul(u, inner), _outside(of_u, u, values)), adjoint(v))
    beyond = _outside(of_v, v, values)
    return result if beyond is None else result + xp.matmul(u, adjoint(beyond))


def _of_tall_qr(of_q: Array, of_r: Array, q: Array, r: Array) -> Array:
    spec = spec_of(q)
    inner = _total(
        None if of_r is None else xp.matmul(of_r, adjoint(r)),
        None if of_q is None else -xp.matmul(adjoint(q), of_q),
    )
    above = triangle(spec, inner, 1, False)
    hermitian = xp.where(on_diagonal(inner), _real(inner), above + adjoint(above))
    return adjoint(substituted(spec, r, adjoint(_total(xp.matmul(q, hermitian), of_q)), True))


@rule("linalg.qr")
def _qr(g: list[Array], y: list[Array], x: Array, mode: str) -> Any:
    rank = min(x.shape[-2:])
    (of_q, q), r = _thinned(g[0], y[0], rank), y[1][..., :rank, :]
    of_r = None if g[1] is None else g[1][..., :rank, :]
    if x.shape[-1] == rank:
        return _of_tall_qr(of_q, of_r, q, r)
    # The later columns of `r` are `adjoint(q)` times those of `x`.
    of_r = spec_of(x).zeros(r.shape) if of_r is None else of_r
    later = of_r[..., rank:]
    of_q = _total(of_q, xp.matmul(x[..., rank:], adjoint(later)))
    first = _of_tall_qr(of_q, of_r[..., :rank], q, r[..., :rank])
    return xp.concat([first, xp.matmul(q, later)], axis=x.ndim - 1)


def _over_upper(g: Array, upper: Array) -> Array:
    """`g @ inv(adjoint(upper))`."""
    return adjoint(substituted(spec_of(g), upper, adjoint(g), True))


@rule("rawt.lu_factors")
def _lu_factors(g: list[Array], y: list[Array], x: Array) -> Array:
    """Rows or columns beyond the square are those of `x`, divided by one of its triangles."""
    spec, of_lu, (lu, pivots), rank = spec_of(x), g[0], y, min(x.shape[-2:])
    square, of_square = lu[..., :rank, :rank], of_lu[..., :rank, :rank]
    lower = triangle(spec, with_unit_diagonal(spec, square), 0, True)
    upper, beyond, axis = triangle(spec, square, 0, False), [], x.ndim - 2
    if x.shape[-2] > rank:
        beyond = [_over_upper(of_lu[..., rank:, :], upper)]
        of_square = of_square - triangle(
            spec, xp.matmul(adjoint(lu[..., rank:, :]), beyond[0]), 0, False
        )
    elif x.shape[-1] > rank:
        beyond, axis = [substituted(spec, adjoint(lower), of_lu[..., rank:], True)], x.ndim - 1
        of_square = of_square - triangle(
            spec, xp.matmul(beyond[0], adjoint(lu[..., rank:])), -1, True
        )
    below = triangle(spec, xp.matmul(adjoint(lower), triangle(spec, of_square, -1, True)), -1, True)
    above = triangle(spec, xp.matmul(triangle(spec, of_square, 0, False), adjoint(upper)), 0, False)
    inner = substituted(spec, adjoint(lower), _over_upper(below + above, upper), True)
    places = xp.argsort(row_order(spec.indices, pivots, x.shape[-2]), axis=x.ndim - 2)
    return rows_in_order(spec, xp.concat([inner, *beyond], axis=axis), places)


@rule("rawt.exponential")
def _exponential(g: Array, y: Array, x: Array, counts: Array) -> Array:
    return exponential_slope(spec_of(x), adjoint(x), g, counts)


def _upper_blocks(diagonal: Array, corner: Array) -> Array:
    last, zeros = diagonal.ndim - 1, spec_of(diagonal).zeros(diagonal.shape)
    rows = [xp.concat(row, axis=last) for row in ([diagonal, corner], [zeros, diagonal])]
    return xp.concat(rows, axis=last - 1)


@rule("rawt.exponential_slope")
def _exponential_slope(g: Array, y: Array, x: Array, step: Array, counts: Array) -> Any:
    """The slope is also a corner of the exponential of `[[x, step], [0, x]]`."""
    spec, size = spec_of(x), x.shape[-1]
    both = _upper_blocks(adjoint(x), adjoint(step)), _upper_blocks(g, spec.zeros(g.shape))
    of_x = exponential_slope(spec, *both, counts)[..., :size, size:]
    return of_x, exponential_slope(spec, adjoint(x), g, counts)


@rule("rawt.distances")
def _distances(g: Array, y: Array, a: Array, b: Array, p: float) -> Any:
    return distances_backward(spec_of(y), g, y, a, b, p)

"""Systems of equations. Integers become floats."""

from __future__ import annotations

from functools import partial
from math import inf, nan
from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import saturated
from rawt._core.kernel import Kernel
from rawt._core.linalg_errors import singular, unfit_pivots
from rawt._core.operands import in_one_place, number, tensor
from rawt._core.promotion import promoted_unrounded, same_place
from rawt._core.shortcuts import known_between, known_finite
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import stretched
from rawt.ops._shared.blank import blank
from rawt.ops._shared.hosting import with_double
from rawt.ops._shared.indices import known_in_range
from rawt.ops._shared.results import Lstsq
from rawt.ops._shared.scaling import float_range
from rawt.ops.creation.grids import triu
from rawt.ops.linalg._elimination import row_order, rows_in_order
from rawt.ops.linalg._least_squares import default_cutoff, least_squares, squared_misses
from rawt.ops.linalg._matrices import Matrices, adjoint, identity_like
from rawt.ops.linalg._sides import Solver, side_by_side
from rawt.ops.linalg.products import product
from rawt.shapes._arguments import as_flag
from rawt.shapes._basic import broadcast
from rawt.shapes._sizes import exceeds, is_within, lesser_of

_BLOCK = 32  # rows, of a triangle that is left to the general solver


def _system(
    op: str, a: TensorLike, b: TensorLike, vectors: bool, **checks: bool
) -> tuple[Matrices, Array, Shape]:
    """The matrices, the right sides as matrices too, and the shape of the solutions."""
    result, spec, (left, right) = promoted_unrounded(op, a, b)
    m, given = Matrices(op, new(left, spec), **checks), tuple(right.shape)
    if result is not spec:
        m.result = m.real = result
    columns = (*given, 1) if vectors or len(given) < 2 else given
    if columns[-2:-1] != m.shape[-2:-1]:
        batch = "add a last axis of size 1 to" if op == "lstsq" else "pass vectors=True for"
        raise ShapeError(
            f"{op}: matrices of shape {m.shape} need a right side with {m.shape[-2]} rows, not "
            f"shape {given}; {batch} a batch of vectors"
        )
    shape = (*broadcast(op, m.shape[:-2], columns[:-2]), m.shape[-1], columns[-1])
    m.spec.require_room(op, shape)
    return m, m.spec.xp.reshape(m.spec.cast(right), columns), shape


def _shaped_like(b: Any, solutions: RawTensor, vectors: bool = False) -> RawTensor:
    return solutions[..., 0] if vectors or b.ndim < 2 else solutions


def _for_each_matrix(m: Matrices, solver: Solver, right: Array, shape: Shape) -> RawTensor:
    spec, task = m.spec, partial(side_by_side, solver)
    with spec.quiet():
        return m.tensor(
            spec.scheduler.map_batches(m.op, task, spec, [m.array, right], [2, 2], shape[-2:])
        )


def _eliminated(spec: Spec, a: Array, b: Array) -> Array:
    return spec.xp.linalg.solve(a, b)


def solve(x1: TensorLike, x2: TensorLike, /, *, vectors: bool = False) -> RawTensor:
    """The `x` for which `x1 @ x == x2`. An exactly zero pivot is a LinAlgError.

    Args:
        x1: (..., N, N).
        x2: (N,) or (..., N, K). Its leading axes broadcast with those of `x1`.
        vectors: take `x2` for a batch of vectors, (..., N).

    Returns:
        (..., N) for vectors, and otherwise (..., N, K).

    >>> rawt.linalg.solve(2 * rawt.eye(2), rawt.asarray([[2, 4], [6, 8]]), vectors=True).tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    m, right, shape = _system("solve", x1, x2, vectors, square=True)
    if 0 in shape:
        return _shaped_like(x2, m.tensor(m.spec.zeros(shape)), vectors)
    solutions = _for_each_matrix(m, _eliminated, right, shape)
    return _shaped_like(x2, solutions, vectors)


def _small_triangle(spec: Spec, a: Array, b: Array) -> Array:
    """The general solver multiplies by the zeros, which would spread inf and NaN downwards."""
    xp, size, axis = spec.xp, a.shape[-1], b.ndim - 2
    if spec.tracing.can_read(a) and spec.tracing.can_read(b):
        return xp.linalg.solve(a, b)  # `substituted` looks at the result
    is_sound = xp.all(xp.isfinite(a), axis=a.ndim - 1, keepdims=True)
    places = spec.indices.arange(size)[:, None]
    is_bad = ~(is_sound & xp.isfinite(b))
    marks = xp.where(is_bad, places, spec.indices.constant(-1))
    is_spoilt = places <= xp.max(marks, axis=max(axis, a.ndim - 2), keepdims=True)
    a = xp.where(is_sound, a, spec.cast(places == xp.matrix_transpose(places)))
    x = xp.linalg.solve(a, xp.where(is_spoilt, spec.constant(0), b))
    return xp.where(is_spoilt, spec.constant(nan), x)


def _by_halves(spec: Spec, a: Array, b: Array, upper: bool, block: int) -> Array:
    """Half of the unknowns and then the others, down to triangles of `block` rows."""
    xp, size = spec.xp, a.shape[-1]
    if is_within(size, 1):
        return xp.divide(b, a)
    if not exceeds(size, block):
        # Elimination finds nothing to do in an upper triangle, which leaves the substitution.
        if not upper:
            a, b = xp.flip(a, axis=(a.ndim - 2, a.ndim - 1)), xp.flip(b, axis=(b.ndim - 2,))
        x = _small_triangle(spec, triu(new(a, spec))._array, b)
        return x if upper else spec.memory.copy(xp.flip(x, axis=(x.ndim - 2,)))
    top, bottom = slice(0, size // 2), slice(size // 2, size)
    first, second = (bottom, top) if upper else (top, bottom)
    known = _by_halves(spec, a[..., first, first], b[..., first, :], upper, block)
    rest = xp.subtract(b[..., second, :], product(spec, a[..., second, first], known))
    others = _by_halves(spec, a[..., second, second], rest, upper, block)
    return xp.concat([others, known] if upper else [known, others], axis=known.ndim - 2)


@Kernel
def substituted(spec: Spec, a: Array, b: Array, upper: bool) -> Array:
    """The leading axes broadcast."""
    x = _by_halves(spec, a, b, upper, _BLOCK)
    is_spoilt = spec.tracing.can_read(x) and not known_finite(spec, x)
    return _by_halves(spec, a, b, upper, 1) if is_spoilt else x


def _if_regular(op: str, spec: Spec, triangles: Array) -> Array:
    if not settings().check_values:
        return triangles
    sizes = spec.xp.abs(spec.tracing.detach(spec.xp.linalg.diagonal(triangles, offset=0)))
    if known_between(spec.real, sizes, least := 2.0 ** (1 - float_range(spec)[1]), 1 / least):
        return triangles
    bad = unfit_pivots(sizes, least, sizes < inf)
    return spec.tracing.guard(triangles, bad, singular(op, triangles.shape))


def _substituted_if_regular(upper: bool, spec: Spec, a: Array, b: Array) -> Array:
    return substituted(spec, _if_regular("solve_triangular", spec, a), b, upper)


def solve_triangular(
    a: TensorLike, b: TensorLike, /, *, upper: bool = False, vectors: bool = False
) -> RawTensor:
    """The `x` for which `a @ x == b`, reading one triangle of `a`, in time N * N for each vector.

    A zero on the diagonal is a LinAlgError.

    Args:
        a: (..., N, N).
        b: (N,) or (..., N, K). Its leading axes broadcast with those of `a`.
        upper: read the upper triangle. By default it is the lower, which `cholesky` gives.
        vectors: take `b` for a batch of vectors, (..., N).

    Returns:
        (..., N) for vectors, and otherwise (..., N, K).

    >>> a = rawt.asarray([[2, 99], [1, 1]])
    >>> rawt.linalg.solve_triangular(a, rawt.asarray([4, 5])).tolist()
    [2.0, 3.0]
    """
    op = "solve_triangular"
    upper, vectors = as_flag(op, "upper", upper), as_flag(op, "vectors", vectors)
    m, right, shape = _system(op, a, b, vectors, square=True)
    if 0 in shape:
        return _shaped_like(b, blank(m.result, shape, m.array, right), vectors)
    solutions = _for_each_matrix(m, partial(_substituted_if_regular, upper), right, shape)
    return _shaped_like(b, solutions, vectors)


@Kernel
def cholesky_solved(spec: Spec, lower: Array, b: Array) -> Array:
    """The leading axes broadcast."""
    upper = adjoint(new(lower, spec))._array
    return substituted(spec, upper, substituted(spec, lower, b, False), True)


def _cholesky_solved_if_regular(spec: Spec, lower: Array, b: Array) -> Array:
    return cholesky_solved(spec, _if_regular("cholesky_solve", spec, lower), b)


def cholesky_solve(lower: TensorLike, b: TensorLike, /, *, vectors: bool = False) -> RawTensor:
    """The `x` for which `a @ x == b`, given `lower = cholesky(a)`, in time N * N for each vector.

    A zero on the diagonal is a LinAlgError.

    Args:
        lower: (..., N, N). Only its lower triangle is read.
        b: (N,) or (..., N, K). Its leading axes broadcast with those of `lower`.
        vectors: take `b` for a batch of vectors, (..., N).

    Returns:
        (..., N) for vectors, and otherwise (..., N, K).

    >>> lower = rawt.linalg.cholesky(rawt.asarray([[4.0, 2], [2, 2]]))
    >>> rawt.linalg.cholesky_solve(lower, rawt.asarray([8, 6])).tolist()
    [1.0, 2.0]
    """
    op = "cholesky_solve"
    vectors = as_flag(op, "vectors", vectors)
    m, right, shape = _system(op, lower, b, vectors, square=True)
    if 0 in shape:
        return _shaped_like(b, blank(m.result, shape, m.array, right), vectors)
    return _shaped_like(b, _for_each_matrix(m, _cholesky_solved_if_regular, right, shape), vectors)


def with_unit_diagonal(spec: Spec, x: Array) -> Array:
    return spec.xp.where(identity_like(spec, x) == 0, x, spec.constant(1))


@Kernel
def lu_solved(spec: Spec, lu: Array, pivots: Array, b: Array) -> Array:
    """The leading axes of `b` broadcast with those of the factors."""
    b = stretched(spec, b, (*broadcast("lu_solve", lu.shape[:-2], b.shape[:-2]), *b.shape[-2:]))
    b = rows_in_order(spec, b, row_order(spec.indices, pivots, lu.shape[-1]))
    return substituted(spec, lu, substituted(spec, with_unit_diagonal(spec, lu), b, False), True)


def _lu_solved_if_regular(spec: Spec, lu: Array, pivots: Array, b: Array) -> Array:
    xp, indices, size = spec.xp, spec.indices, lu.shape[-1]
    if not known_in_range(spec, pivots, size):  # LAPACK would follow one out of its array
        is_outside = (pivots < 0) | (pivots >= indices.count(size))
        pivots = xp.where(is_outside, indices.constant(0), pivots)
        if settings().check_values:
            error = IndexError(
                f"lu_solve: a pivot is not from 0 to {size - 1}; pass those of rawt's or SciPy's "
                "lu_factor, or PyTorch's less 1"
            )
            lu = spec.tracing.guard(lu, is_outside, error)

    def solver(spec: Spec, lu: Array, b: Array) -> Array:
        return lu_solved(spec, lu, xp.reshape(pivots, tuple(lu.shape[:-1])), b)

    return side_by_side(solver, spec, _if_regular("lu_solve", spec, lu), b)


def lu_solve(
    factors: tuple[TensorLike, TensorLike], b: TensorLike, /, *, vectors: bool = False
) -> RawTensor:
    """The `x` for which `a @ x == b`, given `lu_factor(a)`, in time N * N for each vector.

    An exactly zero pivot is a LinAlgError.

    Args:
        factors: the pair of `LU`, (..., N, N), and `pivots`, (..., N).
        b: (N,) or (..., N, K). Its leading axes broadcast with those of the factors.
        vectors: take `b` for a batch of vectors, (..., N).

    Returns:
        (..., N) for vectors, and otherwise (..., N, K).

    >>> factors = rawt.linalg.lu_factor(rawt.asarray([[1.0, 3], [2, 4]]))
    >>> rawt.linalg.lu_solve(factors, rawt.asarray([7, 10])).tolist()
    [1.0, 2.0]
    """
    op = "lu_solve"
    vectors = as_flag(op, "vectors", vectors)
    if not isinstance(factors, tuple | list) or len(factors) != 2:
        raise ValueError(f"{op}: factors is no pair; pass the (LU, pivots) that lu_factor gives")
    lu, pivots, right = (tensor(op, x) for x in in_one_place(op, (*factors, b)))
    m, sides, shape = _system(op, lu, right, vectors, square=True)
    spec = m.spec
    _dtypes.require_kind(op, pivots.dtype, "iu", "pivots")
    same_place(op, spec, pivots._spec)
    if pivots.shape != m.shape[:-1]:
        raise ShapeError(
            f"{op}: LU of shape {m.shape} needs pivots of shape {m.shape[:-1]}, not "
            f"{pivots.shape}; pass the pair that lu_factor gives"
        )
    if 0 in shape:
        return _shaped_like(right, blank(m.result, shape, m.array, sides), vectors)
    arrays = [m.array, spec.indices.cast(pivots._array), sides]
    with spec.quiet():
        x = spec.scheduler.map_batches(
            op, _lu_solved_if_regular, spec, arrays, [2, 1, 2], shape[-2:]
        )
    return _shaped_like(right, m.tensor(x), vectors)


def _lstsq(rcond: float, a: TensorLike, b: TensorLike) -> Lstsq:
    m, right, shape = _system("lstsq", a, b, False, square=False, finite=True)
    spec = m.spec.widest
    left, right = spec.cast(m.array), spec.cast(right)
    with spec.quiet():
        if m.is_empty:
            values = spec.real.zeros((*m.shape[:-2], lesser_of(*m.shape[-2:])))
            solution, rank = spec.zeros(shape), spec.indices.zeros(m.shape[:-2])
            residuals = squared_misses(spec, left, right, solution)
        elif rcond > 0:
            solution, residuals, rank, values = least_squares(spec, left, right, rcond, 0.0)
        else:
            digits = float_range(m.spec)[0]
            rounding = 2.0 ** (1 - digits) if digits < 53 else 0.0
            cutoff = default_cutoff(spec, m.shape)
            solution, residuals, rank, values = least_squares(spec, left, right, cutoff, rounding)
    return Lstsq(
        _shaped_like(b, m.tensor(solution)),
        m.tensor(residuals, m.real),
        new(spec.tracing.spoilt_with(rank, m.array, "lstsq"), spec.indices),
        m.tensor(values, m.real),
    )


def lstsq(a: TensorLike, b: TensorLike, /, rcond: float | None = None) -> Lstsq:
    """The `x` that brings `a @ x` nearest to `b`; of several, the one of least norm.

    As in NumPy, it works in double precision, or where there is none to nearly as many digits. inf
    or NaN in `a` is a LinAlgError.

    Args:
        a: (..., M, N), of any rank.
        b: (M,) or (..., M, K). Its leading axes broadcast with those of `a`.
        rcond: singular values up to this times the largest count as 0. By default, or if it is not
            positive, it is `max(M, N)` times float64's eps; and in single precision, a singular
            value also counts as 0 if rounding the columns could have made it.

    Returns:
        The `solution`, (..., N) or (..., N, K); the `residuals`, (..., 1) or (..., K), which are
        the sums of squares of `b - a @ solution`, and are always given; and the `rank` and the
        `singular_values` of each matrix of `a`.

    >>> a = rawt.asarray([[1.0, 0], [1, 1], [1, 2]])
    >>> fit = rawt.linalg.lstsq(a, rawt.asarray([1, 4, 4]))
    >>> fit.solution.tolist(), fit.residuals.tolist(), fit.rank.item()
    ([1.5, 1.5], [1.5], 2)
    """
    cutoff = (
        0.0
        if rcond is None
        else saturated(number("lstsq", "rcond", rcond, "bif"), _dtypes.float64).real
    )
    return with_double("lstsq", partial(_lstsq, cutoff), a, b)

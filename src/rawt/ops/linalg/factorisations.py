"""Inverses and decompositions of batches of matrices. Integers become floats."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.linalg_errors import singular
from rawt._core.operands import beside, operand_or_scalar, tensor
from rawt._core.promotion import as_floats
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._errors import LinAlgError
from rawt._typing import Array, Shape
from rawt.ops._shared.blank import blank
from rawt.ops._shared.results import LU, QR, SVD, Eigen, Slogdet
from rawt.ops._shared.scaling import float_range
from rawt.ops.elementwise.dtypes import finfo
from rawt.ops.linalg._determinants import determinant, log_determinant
from rawt.ops.linalg._elimination import lu_factors
from rawt.ops.linalg._exponential import MOST_SQUARINGS, exponential, squarings
from rawt.ops.linalg._matrices import Matrices, adjoint, times
from rawt.ops.linalg._pseudo_inverse import Triplets, inverse_factors
from rawt.shapes._arguments import as_int, require_choice
from rawt.shapes._basic import broadcast
from rawt.shapes._sizes import greater_of, is_within, lesser_of


def det(x: TensorLike, /) -> RawTensor:
    """The determinant; 0 for a singular matrix."""
    m = Matrices("det", x, square=True)
    return m.filled((), 1) if m.is_empty else m.tensor(determinant(m.spec, m.array))


def slogdet(x: TensorLike, /) -> Slogdet:
    """The determinant as a `sign` and the logarithm of its magnitude, `logabsdet`."""
    m = Matrices("slogdet", x, square=True)
    if m.is_empty:
        return Slogdet(m.filled((), 1), m.filled((), 0, m.real))
    sign, magnitude = log_determinant(m.spec, m.array)
    return Slogdet(m.tensor(sign), m.tensor(magnitude, m.real))


def inv(x: TensorLike, /) -> RawTensor:
    """The inverse. An exactly zero pivot is a LinAlgError."""
    m = Matrices("inv", x, square=True)
    return m.filled(m.shape[-2:]) if m.is_empty else m.tensor(m.run("inv"))


def cholesky(x: TensorLike, /, *, upper: bool = False) -> RawTensor:
    """The lower factor `L` with `L @ L.conj().mT == x`, or the upper one. Reads that triangle."""
    t = tensor("cholesky", x)
    m = Matrices("cholesky", t.mT if upper and t.ndim > 1 else t, square=True, finite=True)
    lower = m.filled(m.shape[-2:]) if m.is_empty else m.tensor(m.hermitian().run("cholesky"))
    return lower.mT if upper else lower


def _if_factors_fit(shape: Shape, spec: Spec, lu: Array) -> Array:
    """The library must be able to take reciprocals, or its elimination went wrong."""
    limit = 2.0 ** (float_range(spec)[1] - 1)
    if spec.dtype.kind == "f" and known_between(spec, lu, -limit, limit):
        return lu
    bad = ~(1 / spec.xp.abs(spec.tracing.detach(lu)) > 0)
    return spec.tracing.guard(lu, bad, singular("lu_factor", shape))


def lu_factor(a: TensorLike, /) -> LU:
    """The factors `L @ U` of `a` with its rows exchanged, as SciPy gives them, for `lu_solve`.

    A singular matrix has a zero on the diagonal of `U`. inf or NaN is a LinAlgError, and so are
    factors that overflow.

    Args:
        a: (..., M, N).

    Returns:
        `LU`, (..., M, N), which is `U` on and above the diagonal, and `L` below it, whose diagonal
        is ones; and the `pivots`, (..., min(M, N)). In turn, each row `i` was exchanged with row
        `pivots[..., i]`, counting from 0.

    >>> factors = rawt.linalg.lu_factor(rawt.asarray([[1.0, 3], [2, 4]]))
    >>> factors.LU.tolist(), factors.pivots.tolist()
    ([[2.0, 4.0], [0.5, 1.0]], [1, 1])
    """
    m = Matrices("lu_factor", a, square=False, finite=True)
    spec = m.spec
    if m.is_empty:
        pivots = m.filled((lesser_of(*m.shape[-2:]),), 0, spec.indices)
        return LU(blank(m.result, m.shape, m.array), pivots)
    with spec.quiet():
        lu, order = lu_factors(spec, m.array)
        if settings().check_values:
            lu = m.checked(partial(_if_factors_fit, m.shape), lu)
    return LU(m.tensor(lu), new(spec.tracing.spoilt_with(order, m.array, m.op), spec.indices))


def qr(x: TensorLike, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    """Orthonormal `Q` and upper triangular `R`; `Q` is square if `mode` is "complete"."""
    require_choice("qr", "mode", mode, ("reduced", "complete"))
    m = Matrices("qr", x, square=False)
    rows, columns = m.shape[-2:]
    inner = rows if mode == "complete" else min(rows, columns)
    m.require_room(rows, inner)
    if m.is_empty:
        return QR(m.identity(rows, inner), m.filled((inner, columns)))
    return QR(*map(m.tensor, m.run("qr", mode=mode)))


def _svd(m: Matrices, full: bool) -> SVD:
    rows, columns = m.shape[-2:]
    rank = min(rows, columns)
    left, right = (rows, columns) if full else (rank, rank)
    m.require_room(rows, left)
    m.require_room(right, columns)
    if m.is_empty:
        return SVD(m.identity(rows, left), m.filled((rank,), 0, m.real), m.identity(right, columns))
    u, s, vh = m.run("svd", full_matrices=full)
    return SVD(m.tensor(u), m.tensor(s, m.real), m.tensor(vh))


def svd(x: TensorLike, /, *, full_matrices: bool = True) -> SVD:
    """The singular value decomposition `U`, `S`, `Vh`, with `S` descending."""
    return _svd(Matrices("svd", x, square=False, finite=True), bool(full_matrices))


def singular_values(op: str, x: TensorLike) -> RawTensor:
    m = Matrices(op, x, square=False, finite=True)
    if m.is_empty:
        return m.filled((min(m.shape[-2:]),), 0, m.real)
    return m.tensor(m.run("svdvals"), m.real)


def svdvals(x: TensorLike, /) -> RawTensor:
    """The singular values, descending."""
    return singular_values("svdvals", x)


def _eigen(op: str, x: TensorLike, hermitian: bool, with_vectors: bool) -> list[RawTensor]:
    m = Matrices(op, x, square=True, finite=True)
    general = m.result.to(_dtypes.complex_twin(m.result.dtype))
    of_values, of_vectors = (m.real, m.result) if hermitian else (general, general)
    if m.is_empty:
        values = m.filled(m.shape[-1:], 0, of_values)
        return [values, m.filled(m.shape[-2:], 0, of_vectors)] if with_vectors else [values]
    found = (m.hermitian() if hermitian else m).run(op)
    if not with_vectors:
        return [m.tensor(found, of_values)]
    return [m.tensor(found[0], of_values), m.tensor(found[1], of_vectors)]


def eigh(x: TensorLike, /) -> Eigen:
    """Ascending `eigenvalues`, and `eigenvectors` in columns, from the lower triangle."""
    return Eigen(*_eigen("eigh", x, True, True))


def eigvalsh(x: TensorLike, /) -> RawTensor:
    """The ascending eigenvalues of Hermitian matrices, from the lower triangle."""
    return _eigen("eigvalsh", x, True, False)[0]


def eig(x: TensorLike, /) -> Eigen:
    """Complex `eigenvalues`, in no set order, and `eigenvectors` in columns."""
    return Eigen(*_eigen("eig", x, False, True))


def eigvals(x: TensorLike, /) -> RawTensor:
    """The complex eigenvalues, in no set order."""
    return _eigen("eigvals", x, False, False)[0]


def _significant(op: str, values: RawTensor, shape: Shape, rtol: Any) -> RawTensor:
    """Which singular values exceed `rtol` times the largest."""
    if rtol is None:
        rtol = new(values._spec.count(greater_of(*shape[-2:])), values._spec) * finfo(values).eps
    scale = operand_or_scalar(op, beside(op, rtol, values._spec))
    if isinstance(scale, RawTensor):
        broadcast(op, shape[:-2], scale.shape)
        scale = scale[..., None]
    with values._spec.quiet():
        return values > values[..., :1] * scale


def matrix_rank(x: TensorLike, /, *, rtol: float | TensorLike | None = None) -> RawTensor:
    """How many singular values exceed `rtol` times the largest; by default `max(M, N) * eps`."""
    array, spec, _ = as_floats("matrix_rank", x)
    values = singular_values("matrix_rank", new(array, spec))
    ranks = _significant("matrix_rank", values, tuple(array.shape), rtol).sum(axis=-1)
    return new(spec.tracing.spoilt_with(ranks._array, values._array, "matrix_rank"), ranks._spec)


def pinv(x: TensorLike, /, *, rtol: float | TensorLike | None = None) -> RawTensor:
    """The pseudo-inverse, which ignores the singular values that `matrix_rank` does not count.

    Its gradient is that among matrices of the same rank.
    """
    array, spec, result = as_floats("pinv", x)
    m = Matrices("pinv", new(array, spec), square=False, finite=True)
    if m.is_empty:
        _significant("pinv", m.filled((min(m.shape[-2:]),), 0, m.real), m.shape, rtol)
        return m.filled(m.shape[:-3:-1], 0, result)
    a = new(m.array, spec)
    with spec.quiet():
        u, s, vh = spec.xp.linalg.svd(spec.tracing.detach(m.array), full_matrices=False)
        values = new(s, spec.real)
        kept = _significant("pinv", values, m.shape, rtol)[..., None, :]
        parts = Triplets(new(u, spec), values[..., None, :], adjoint(new(vh, spec)))
        inverse = times(*inverse_factors(a, parts, kept, is_truncated=rtol is not None))
    return m.tensor(inverse._array, result)


def matrix_power(x: TensorLike, n: int, /) -> RawTensor:
    """A square matrix multiplied by itself `n` times; of its inverse if `n` is negative."""
    t, power = tensor("matrix_power", x), as_int("matrix_power", "n", n)
    m = Matrices("matrix_power", t, square=True)
    spec = m.result if power < 0 else t._spec
    base = inv(new(m.array, m.spec)) if power < 0 else t
    if spec.dtype in _dtypes.HALVES:
        base = base.astype(spec.working.dtype)
    result = base if power else m.identity(*m.shape[-2:])
    for bit in f"{abs(power):b}"[1:]:
        result = times(result, result, base) if bit == "1" else times(result, result)
    return result.astype(spec.dtype)


def _exponential_within_limit(spec: Spec, a: Array) -> Array:
    counts = squarings(spec, spec.tracing.detach(a))
    if settings().check_values:
        error = LinAlgError(
            f"expm: a matrix in the input of shape {tuple(a.shape)} needs more than "
            f"{MOST_SQUARINGS} squarings, as its norm is above 9e18; rescale it"
        )
        a = spec.tracing.guard(a, counts > MOST_SQUARINGS, error)
    return exponential(spec, a, counts)


def expm(a: TensorLike, /) -> RawTensor:
    """The matrix exponential, `I + a + a @ a / 2 + ...`, which solves `y' = a @ y`.

    A matrix that holds inf or NaN gives NaN. If the norm of a matrix and the fourth root of that of
    its fourth power are both above about 1e19, it is a LinAlgError. One element gives its `exp`.

    Args:
        a: (..., N, N).

    >>> rawt.linalg.expm(rawt.asarray([[0.0, 3], [0, 0]])).tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    m = Matrices("expm", a, square=True)
    spec, task = m.spec, _exponential_within_limit
    with spec.quiet():
        if m.is_empty or is_within(m.shape[-1], 1):
            return m.tensor(spec.xp.exp(m.array))
        return m.tensor(spec.scheduler.map_batches(m.op, task, spec, [m.array], [2], m.shape[-2:]))

"""`np.linalg`."""

from __future__ import annotations

from functools import cache
from math import inf
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import Floats, Operand, has_values, only, read_only
from rawt._interop.numpy.functions import provides
from rawt._typing import DTypeLike
from rawt.ops._shared.results import Eigen
from rawt.ops.creation.grids import tril
from rawt.ops.elementwise.choosing import where
from rawt.ops.linalg import factorisations, norms, products, solvers
from rawt.shapes._arguments import as_axes, require_choice


def _of_one_matrix(name: str) -> None:
    op = getattr(factorisations, name)

    @provides(f"linalg.{name}")
    def call(a: Floats) -> Any:
        return op(a)


def _of_two_arrays(name: str) -> None:
    op = getattr(products, name)

    @provides(f"linalg.{name}")
    def call(x1: RawTensor, x2: RawTensor, /, **options: Any) -> Any:
        return op(x1, x2, **options)


for _name in ("det", "inv", "slogdet", "svdvals"):
    _of_one_matrix(_name)
for _name in ("cross", "matmul", "outer", "tensordot", "vecdot"):
    _of_two_arrays(_name)


@provides("linalg.diagonal")
def diagonal(x: RawTensor, /, *, offset: int = 0) -> RawTensor:
    return read_only(norms.diagonal(x, offset=offset))


@provides("linalg.trace")
def trace(x: RawTensor, /, *, offset: int = 0, dtype: DTypeLike = None) -> RawTensor:
    return norms.trace(x, offset=offset, dtype=dtype)


@provides("linalg.vector_norm")
def vector_norm(
    x: Floats, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2
) -> RawTensor:
    return norms.vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else ord)


@provides("linalg.matrix_norm")
def matrix_norm(x: Floats, /, *, keepdims: bool = False, ord: Any = "fro") -> RawTensor:
    return norms.matrix_norm(x, keepdims=keepdims, ord="fro" if ord == "f" else ord)


@provides("linalg.norm")
def norm(x: Floats, ord: Any = None, axis: Any = None, keepdims: bool = False) -> RawTensor:
    if ord is None and (axis is None or type(axis) is int):
        return norms.vector_norm(x, axis=axis, keepdims=keepdims)
    axes = as_axes("norm", axis, x.shape)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ShapeError(f"norm: {len(axes)} axes of shape {x.shape} are named; name one or two")
    result = matrix_norm(x.moveaxis(axes, (-2, -1)), ord=ord)
    return result.expand_dims(axes) if keepdims else result


@provides("linalg.solve")
def solve(a: Floats, b: RawTensor) -> RawTensor:
    return solvers.solve(a, b)


@provides("linalg.cholesky")
def cholesky(a: Floats, /, *, upper: bool = False) -> RawTensor:
    return factorisations.cholesky(a, upper=upper)


@provides("linalg.qr")
def qr(a: Floats, mode: Any = "reduced") -> Any:
    only("mode", mode, "reduced", "complete", "r")
    return factorisations.qr(a).R if mode == "r" else factorisations.qr(a, mode=mode)


def _whole(a: RawTensor, hermitian: bool) -> RawTensor:
    """NumPy reads only the lower triangle of a matrix that is said to be Hermitian."""
    if not hermitian:
        return a
    mirrored = tril(a, k=-1).mT
    return tril(a) + (mirrored.conj() if a.dtype.kind == "c" else mirrored)


@provides("linalg.svd")
def svd(
    a: Floats, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = _whole(a, hermitian)
    if compute_uv:
        return factorisations.svd(a, full_matrices=full_matrices)
    return factorisations.svdvals(a)


def _lower(a: RawTensor, triangle: str) -> RawTensor:
    require_choice("eigh", "UPLO", triangle, ("L", "U", "l", "u"))
    if triangle in "Ll":
        return a
    return a.mT.conj() if a.dtype.kind == "c" else a.mT


@provides("linalg.eigh")
def eigh(a: Floats, UPLO: str = "L") -> Eigen:
    return factorisations.eigh(_lower(a, UPLO))


@provides("linalg.eigvalsh")
def eigvalsh(a: Floats, UPLO: str = "L") -> RawTensor:
    return factorisations.eigvalsh(_lower(a, UPLO))


@cache
def _numpy_gives_real_eigenvalues() -> bool:
    return bool(np.linalg.eigvals(np.ones((1, 1))).dtype.kind == "f")


def _are_real(a: RawTensor, values: RawTensor) -> bool:
    may_be = a.dtype.kind != "c" and _numpy_gives_real_eigenvalues() and has_values(values)
    return may_be and not values.imag.any()


@provides("linalg.eig")
def eig(a: Floats) -> Eigen:
    values, vectors = found = factorisations.eig(a)
    return Eigen(values.real, vectors.real) if _are_real(a, values) else found


@provides("linalg.eigvals")
def eigvals(a: Floats) -> RawTensor:
    values = factorisations.eigvals(a)
    return values.real if _are_real(a, values) else values


@provides("linalg.lstsq")
def lstsq(a: Floats, b: RawTensor, rcond: float | None = None) -> tuple[RawTensor, ...]:
    only("a batch of matrices", a.ndim == 2 and b.ndim <= 2, True)
    solution, residuals, rank, values = solvers.lstsq(a, b, rcond)
    rows, columns = a.shape
    has_residuals = rows > columns and (not has_values(rank) or int(rank) == columns)
    return solution, residuals.flatten()[: None if has_residuals else 0], rank, values


@provides("linalg.pinv")
def pinv(
    a: Floats, rcond: Operand = None, hermitian: bool = False, *, rtol: Operand = None
) -> RawTensor:
    if rcond is not None and rtol is not None:
        raise ValueError("pinv: rcond and rtol are one thing; give just one")
    return factorisations.pinv(_whole(a, hermitian), rtol=rtol if rcond is None else rcond)


@provides("linalg.matrix_rank")
def matrix_rank(
    A: Floats, tol: Operand = None, hermitian: bool = False, *, rtol: Operand = None
) -> RawTensor:
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: tol and rtol are both given; give just one")
    if A.ndim < 2:
        return A.any().astype(int)
    if tol is None:
        return factorisations.matrix_rank(_whole(A, hermitian), rtol=rtol)
    values = factorisations.svdvals(_whole(A, hermitian))
    return (values > (tol[..., None] if isinstance(tol, RawTensor) else tol)).sum(axis=-1)


@provides("linalg.matrix_power")
def matrix_power(a: Floats, n: int) -> RawTensor:
    return factorisations.matrix_power(a, n)


@provides("linalg.cond")
def cond(x: Floats, p: Any = None) -> RawTensor:
    only("p", p, None, 2, -2)
    values = factorisations.svdvals(x)
    with values._spec.quiet():
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    return where(ratio.isnan(), inf, ratio)

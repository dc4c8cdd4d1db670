"""The libraries' failures to factorise, as rawt's LinAlgError."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from rawt._core.primitives import LinearAlgebra, bound
from rawt._errors import LinAlgError
from rawt._typing import Array, Shape


def singular(op: str, shape: Shape) -> LinAlgError:
    if op == "cholesky":
        problem = "is not positive definite; add a multiple of the identity"
    elif op in ("solve_triangular", "cholesky_solve"):
        problem = (
            "has a zero on its diagonal, or a number too small or large to divide by; use lstsq, "
            "add a multiple of the identity, or rescale it"
        )
    elif op in ("inv", "solve", "lu_solve"):
        problem = (
            "is singular, or has a pivot too small or large for its dtype; use pinv, add a "
            "multiple of the identity, or rescale it"
        )
    else:
        problem = "could not be factorised; rescale it or use float64"
    return LinAlgError(f"{op}: a matrix in the input of shape {tuple(shape)} {problem}")


def unfit_pivots(sizes: Array, least_normal: float, is_input_finite: Array) -> Array:
    """Those that are 0 or subnormal, that overflowed, or whose reciprocals the library flushes.

    LAPACK multiplies by the reciprocals, or skips the division, and so gives wrong numbers.
    """
    return (sizes < least_normal) | (is_input_finite & ~(1 / sizes > 0))


def translating(linalg: Any, error: type[Exception], **repairs: Any) -> Any:
    """A linalg namespace that raises rawt's LinAlgError in place of the library's `error`."""

    def translate(name: str) -> Callable[..., Any]:
        @wraps(function := repairs.get(name) or getattr(linalg, name))
        def call(matrix: Array, *args: Any, **options: Any) -> Any:
            try:
                return function(matrix, *args, **options)
            except error as cause:
                raise singular(name, matrix.shape) from cause

        return call

    names = ("cholesky", "inv", "solve", "svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh")
    translated = {name: translate(name) for name in names if hasattr(linalg, name)}
    return bound(LinearAlgebra, linalg, **(repairs | translated))

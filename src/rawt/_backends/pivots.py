"""The check of pivots, for libraries whose `solve` and `inv` do not show them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from rawt._config import settings
from rawt._core.backend import Backend
from rawt._core.linalg_errors import singular, unfit_pivots
from rawt._core.primitives import Primitives
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.scaling import float_range
from rawt.ops.linalg._elimination import lu_factors

_GROWTH = 16  # bits, by which elimination might raise an element


class _Doubt(Exception):
    """A row or a column peaks near an end of the dtype's range."""


def _check(op: str, spec: Spec, matrix: Array) -> None:
    """Only a doubtful matrix is factorised twice."""
    xp, (digits, top), sizes = spec.real.xp, float_range(spec), spec.xp.abs(matrix)
    rows, columns = (xp.max(sizes, axis=matrix.ndim - back) for back in (1, 2))
    is_tiny = xp.minimum(rows, columns) < 2.0 ** (2 * digits - top)
    with suppress(_Doubt):
        spec.tracing.guard(matrix, is_tiny | (rows > 2.0 ** (top - _GROWTH)), _Doubt())
        return
    pivots = spec.xp.linalg.diagonal(lu_factors(spec, matrix)[0], offset=0)
    is_finite = spec.xp.all(spec.xp.isfinite(matrix), axis=(matrix.ndim - 2, matrix.ndim - 1))
    bad = unfit_pivots(spec.xp.abs(pivots), 2.0 ** (1 - top), is_finite[..., None])
    spec.tracing.guard(matrix, bad, singular(op, matrix.shape))


def with_checked_pivots(
    backend: Backend, xp: Primitives, is_ordinary: Callable[[Array], bool] = lambda matrix: False
) -> Primitives:
    """Changes `xp`. `is_ordinary` is a quicker way to rule out a doubt."""

    def checked(op: str, function: Callable[..., Array]) -> Callable[..., Array]:
        def call(matrix: Array, *others: Array) -> Array:
            if 0 not in matrix.shape and not is_ordinary(matrix) and settings().check_values:
                with backend.quiet():
                    _check(op, backend.spec_of(op, matrix), matrix)
            return function(matrix, *others)

        return call

    for op in ("inv", "solve"):
        setattr(xp.linalg, op, checked(op, getattr(xp.linalg, op)))
    return xp

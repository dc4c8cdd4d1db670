"""The heavy part of the backward step of a Cholesky factorisation."""

from __future__ import annotations

from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg.solvers import substituted


@Kernel
def between_inverses(spec: Spec, upper: Array, inner: Array) -> Array:
    """`inv(upper) @ adjoint(inner) @ adjoint(inv(upper))`, where `upper` is triangular."""
    half = spec.xp.matrix_transpose(substituted(spec, upper, inner, True))
    return substituted(spec, upper, spec.xp.conj(half) if spec.dtype.kind == "c" else half, True)

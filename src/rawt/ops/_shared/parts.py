"""Complex arrays from their parts."""

from __future__ import annotations

from math import inf, nan

from rawt._core.kernel import Pointwise
from rawt._core.spec import Spec
from rawt._typing import Array


@Pointwise
def from_parts(spec: Spec, real: Array, imag: Array) -> Array:
    """`real + 1j * imag`, keeping signed zeros, and an inf or NaN within its own part."""
    xp = spec.xp
    left, below = xp.signbit(real), xp.signbit(imag)
    real, imag = xp.where(left, -real, real), xp.where(below, -imag, imag)
    upward = spec.cast(xp.where(xp.isfinite(imag), imag, spec.real.constant(0))) * 1j
    upward = xp.where(xp.isinf(imag), spec.constant(complex(0, inf)), upward)
    upward = xp.where(xp.isnan(imag), spec.constant(complex(0, nan)), upward)
    z = xp.add(spec.cast(real), upward)
    z = xp.where(left, xp.negative(z), z)
    return xp.where(left != below, xp.conj(z), z)

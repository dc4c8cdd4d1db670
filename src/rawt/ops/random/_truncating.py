"""Normal variates between bounds, as quantiles. So they move smoothly with the bounds."""

from __future__ import annotations

import math
from typing import Any

from rawt._core.iterating import wherever
from rawt._core.kernel import Sloped
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.scaling import float_range
from rawt.ops.random._distributions import Keys
from rawt.ops.random._variates import Cell, block, complement, fraction, needs_gradient, sampled
from rawt.ops.special.kernels import ERFCX, NDTR, NDTRI

_FAR = 8.0  # from there the mass of a tail may underflow
_FARTHEST = 2.0**40  # from there a variate rounds to its bound

# Below, u and v are the shares of the mass below and above the variate, and `b >= abs(a)`.


def _mirrored(spec: Spec, u: Array, v: Array, low: Array, high: Array) -> list[Array]:
    """Whether the interval lies more to the left, and then u, v, a and b."""
    is_left = low < -high
    pairs = (v, u), (u, v), (-high, low), (-low, high)
    return [is_left, *(spec.xp.where(is_left, *pair) for pair in pairs)]


def _central(spec: Spec, u: Array, v: Array, a: Array, b: Array) -> Array:
    xp = spec.xp
    beyond_a, beyond_b = NDTR(spec, -xp.abs(a)), NDTR(spec, -b)
    below = v * xp.where(a < 0, beyond_a, 1 - beyond_a) + u * (1 - beyond_b)
    above = v * xp.where(a < 0, 1 - beyond_a, beyond_a) + u * beyond_b
    x = NDTRI(spec, xp.minimum(below, above))
    return xp.where(below < above, x, -x)


def _narrow(spec: Spec, u: Array, v: Array, a: Array, b: Array) -> Array:
    """The density is exponential, to rounding."""
    xp = spec.xp
    fall = xp.maximum((b - a) * (a + b) / 2, spec.constant(2.0**-60))
    return a - (b - a) * (xp.log1p(u * xp.expm1(-fall)) / fall)


def _mills(spec: Spec, x: Array) -> Array:
    """The mass beyond `x` over the density there."""
    return ERFCX(spec, x * math.sqrt(0.5)) * math.sqrt(math.pi / 2)


def _tail(spec: Spec, u: Array, v: Array, a: Array, b: Array) -> tuple[Array, ...]:
    """Where it starts, `_mills` there, and the density at b and the mass beyond the variate, each
    over its value at the start.
    """
    xp, farthest = spec.xp, spec.constant(_FARTHEST)
    start = xp.minimum(xp.maximum(a, spec.constant(_FAR)), farthest)
    ratio, density = _mills(spec, start), xp.exp((a - b) * (a / 2 + b / 2))
    end = xp.minimum(xp.maximum(b, start), farthest)
    return start, ratio, density, v + u * density * (_mills(spec, end) / ratio)


def _far(spec: Spec, u: Array, v: Array, a: Array, b: Array) -> Array:
    """Newton's method for the distance from a, which starts from a parabola."""
    xp, (start, first, _, mass) = spec.xp, _tail(spec, u, v, a, b)
    drop = -xp.log(mass)
    distance = 2 * drop * first / (1 + xp.sqrt(1 + 2 * drop * first * first))
    for _ in range(2):
        ratio = _mills(spec, start + distance)
        miss = distance * (start + distance / 2) - xp.log(ratio / first) - drop
        distance = distance - miss * ratio
    return a + distance


def _quantile(spec: Spec, cell: Cell, low: Array, high: Array) -> Array:
    xp, words = spec.xp, block(spec, cell)
    is_left, *arrays = _mirrored(spec, fraction(spec, words), complement(spec, words), low, high)
    a, b = arrays[2:]
    is_narrow = b - a < 2.0 ** (2 - float_range(spec)[0] // 3)
    x = wherever(spec, is_narrow & (a < _FAR), _narrow, arrays, _central(spec, *arrays))
    x = xp.minimum(xp.maximum(wherever(spec, a >= _FAR, _far, arrays, x), a), b)
    return xp.where(is_left, -x, x)


def _below(spec: Spec, cell: Cell, low: Array) -> Array:
    return fraction(spec, block(spec, cell))


def _above(spec: Spec, cell: Cell, low: Array) -> Array:
    return complement(spec, block(spec, cell))


def _slope_in_low(spec: Spec, y: Array, x: Array, *given: Array) -> Array:
    """v times the density at the bound over that at `y`, which far out has too few digits."""
    xp, (_, share, low, _), (is_left, u, v, a, b) = spec.xp, given, _mirrored(spec, *given)
    is_near, zero = (a < _FAR) & xp.isfinite(low), spec.constant(0)
    near = xp.exp(xp.where(is_near, y - low, zero) * xp.where(is_near, y + low, zero) / 2)
    a, b = xp.where(a < _FAR, spec.constant(_FAR), a), xp.where(a < _FAR, spec.constant(_FAR), b)
    start, first, density, mass = _tail(spec, u, v, a, xp.minimum(b, a * 2 + 40))
    end = xp.minimum(xp.maximum(xp.abs(y), start), spec.constant(_FARTHEST))
    far = _mills(spec, end) / (first * mass) * xp.where(is_left, density, spec.constant(1))
    return xp.where(xp.isfinite(low), share * xp.where(is_near, near, far), zero)


def _slope_in_high(
    spec: Spec, y: Array, x: Array, u: Array, v: Array, low: Array, high: Array
) -> Array:
    return _slope_in_low(spec, -y, x, v, u, -high, -low)


def _as_truncated_variate(spec: Spec, x: Array, *others: Array) -> Array:
    """`x`, which then moves with its bounds. `others` are u, v, low and high."""
    return spec.memory.copy(x)


_AS_VARIATE = Sloped(_as_truncated_variate, [None, None, None, _slope_in_low, _slope_in_high])


def truncated_normal(spec: Spec, shape: Shape, keys: Keys, low: Any, high: Any) -> Array:
    x = sampled(spec, _quantile, shape, keys, low, high)
    if not needs_gradient(spec, [low, high]):
        return x
    shares = [sampled(spec, sampler, shape, keys, 0.0) for sampler in (_below, _above)]
    return _AS_VARIATE(spec, x, *shares, low, high)

"""Determinants that fit, of matrices whose elimination or product of pivots would not."""

from __future__ import annotations

from math import inf, log, sqrt

from rawt._core.base import new
from rawt._core.kernel import Kernel
from rawt._core.shortcuts import known_between, may_hold_true
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.scaling import float_range, with_gradient_of
from rawt.ops.creation.grids import eye
from rawt.ops.elementwise.choosing import where
from rawt.ops.manipulation.joining import stack
from rawt.shapes._sizes import is_within

_LOG_2 = log(2)


def _balanced(spec: Spec, real: Spec, x: Array) -> tuple[Array, Array]:
    """Matrices whose rows and columns peak near 1, and the power of two that they lost.

    Both scales are found before either is applied, as one could flush what the other would raise.
    The rows go first, or else the columns: whichever leaves the greater determinant.
    """
    xp, axes = real.xp, (x.ndim - 2, x.ndim - 1)

    def peaks(bits: Array, axis: int) -> Array:
        found = xp.max(bits, axis=axis, keepdims=True)
        return xp.where(xp.isfinite(found), found, real.constant(0))

    def scales(first: int, second: int) -> tuple[Array, Array]:
        parts = (own := peaks(bits, first)), peaks(bits - own, second)
        return xp.add(*parts), xp.add(*(xp.sum(part, axis=axes) for part in parts))

    bits = xp.round(xp.log2(spec.xp.abs(spec.tracing.detach(x))))
    (one, lost), (other, other_lost) = scales(*axes[::-1]), scales(*axes)
    powers = xp.where((other_lost < lost)[..., None, None], other, one)
    return _times_power_of_two(spec, real, x, -powers), xp.minimum(lost, other_lost)


def _times_power_of_two(spec: Spec, real: Spec, x: Array, exponent: Array) -> Array:
    xp, bound = real.xp, real.constant(2 * float_range(spec)[1] - 4)
    exponent = xp.minimum(xp.maximum(exponent, -bound), bound)
    for part in (xp.floor(exponent / 2), xp.ceil(exponent / 2)):  # one power might not fit
        x = x * spec.cast(xp.pow(real.constant(2), part))
    return x


@Kernel
def log_determinant(spec: Spec, x: Array) -> tuple[Array, Array]:
    real = spec.real
    with spec.quiet():
        sizes, top = spec.xp.abs(x), float_range(spec)[1]
        is_extreme = (sizes > 2.0 ** (top // 3)) | ((sizes < 2.0 ** -(top // 3)) & (sizes > 0))
        if not may_hold_true(spec, is_extreme):
            return tuple(spec.xp.linalg.slogdet(x))
        x, exponent = _balanced(spec, real, x)
        sign, magnitude = spec.xp.linalg.slogdet(x)
        return sign, magnitude + exponent * _LOG_2


def _repaired(spec: Spec, x: Array, plain: Array) -> Array:
    """`plain`, redone where its product of pivots may have overflowed or underflowed."""
    real = spec.real
    xp, size, (digits, top) = real.xp, x.shape[-1], float_range(spec)
    if spec.dtype.kind == "f" and known_between(
        spec, xp.abs(plain), 2.0 ** (digits - top / 2), inf
    ):
        bound = 2.0 ** (top / 2 / size) / sqrt(size)  # for a `rise` of half the range at most
        if bound > 1 and known_between(spec, x, -bound, bound):
            return plain
    # Later pivots cannot raise a product by more than this, so one that ends above it times
    # the least normal float never underflowed.
    peak = xp.max(spec.xp.abs(x), axis=(x.ndim - 2, x.ndim - 1))
    rise = xp.log2(xp.maximum(peak * sqrt(size), real.constant(1))) * size
    bits = xp.log2(spec.xp.abs(plain))
    is_sound = (bits > rise + (digits - top)) & (bits < inf)
    is_doubtful = ~is_sound & xp.isfinite(peak)
    if not may_hold_true(spec, is_doubtful):
        return plain
    x, exponent = _balanced(spec, real, x)
    sign, magnitude = spec.xp.linalg.slogdet(x)
    whole = xp.where(xp.isfinite(magnitude), xp.round(magnitude / _LOG_2), real.constant(0))
    value = sign * spec.cast(xp.exp(magnitude - whole * _LOG_2))
    return spec.xp.where(
        is_doubtful, _times_power_of_two(spec, real, value, exponent + whole), plain
    )


def _through_regular_matrices(spec: Spec, x: Array) -> Array:
    """The determinant of finite matrices of any rank, in a form that can be differentiated.

    It is linear along a step of rank 1, and so the mean of its values on either side. Steps along
    the last two pairs of singular vectors reach regular matrices, unless the rank is so low that
    the first two derivatives are 0.
    """
    real, size = spec.real, x.shape[-1]
    x, exponent = _balanced(spec, real, x)
    u, s, vh = spec.xp.linalg.svd(spec.tracing.detach(x), full_matrices=False)
    t, values, u, vh = new(x, spec), new(s, real), new(u, spec), new(vh, spec)
    noise = values[..., 0] * (size * 2.0 ** (1 - float_range(spec)[0]))
    second, third = values[..., -2], values[..., -3] if size > 2 else values[..., 0] + 1
    reach = where(second > noise, second, third)
    one, other = (u[..., :, i, None] * vh[..., i, None, :] * 2 for i in (-1, -2))
    steps = stack([one + other, one - other, other - one, -one - other]) * reach[..., None, None]
    is_reached = reach > noise
    regular = where(is_reached[..., None, None], t + steps, eye(size, like=t))
    sign, magnitude = spec.xp.linalg.slogdet(regular._array)
    scale = where(is_reached, new(exponent, real) * _LOG_2, -inf)
    return (new(sign, spec) * (new(magnitude, real) + scale).exp()).mean(axis=0)._array


def determinant_alone(spec: Spec, x: Array) -> Array:
    """For when no gradient is needed."""
    with spec.quiet():
        return _repaired(spec, x, spec.xp.linalg.det(x))


@Kernel
def determinant(spec: Spec, x: Array) -> Array:
    if not spec.tracing.may_need_gradient(x):
        return determinant_alone(spec, x)
    if is_within(x.shape[-1], 1):
        return spec.memory.copy(x[..., 0, 0])
    with spec.quiet():
        return _with_cofactors(spec, x)


def _with_cofactors(spec: Spec, x: Array) -> Array:
    """The determinant, in a form whose gradient is right at any rank."""
    xp, size = spec.xp, x.shape[-1]
    plain = xp.linalg.det(x)
    values = _repaired(spec, spec.tracing.detach(x), spec.tracing.detach(plain))
    # The libraries multiply the inverse by the determinant, which fails if that is 0 or overflowed.
    is_lost = (plain == 0) | (xp.isfinite(values) & ~xp.isfinite(plain))
    if may_hold_true(spec, is_lost):
        identity, picked = eye(size, like=new(x, spec))._array, is_lost[..., None, None]
        singular = xp.where(picked & xp.isfinite(x), x, identity)
        regular = xp.linalg.det(xp.where(picked, identity, x))
        plain = xp.where(is_lost, _through_regular_matrices(spec, singular), regular)
    return with_gradient_of(spec, plain, values)

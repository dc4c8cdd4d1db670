"""Softmax and its logarithms, shifted by the peak so that nothing overflows.

The peak must cancel exactly, in the gradient too, so each op hands its kernel logits `as_rounded`.
"""

from __future__ import annotations

from math import inf

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import tensor
from rawt._core.promotion import as_floats
from rawt._core.shortcuts import known_between, known_finite
from rawt._core.spec import Spec
from rawt._core.widening import Step, spares_memory, widened_step
from rawt._dtypes import HALVES
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.offsets import distances, is_rounded
from rawt.ops._shared.reducing import reduce_with
from rawt.shapes._arguments import as_axes, as_axis
from rawt.shapes._basic import reduced


@Kernel
def sum_beyond_one(spec: Spec, terms: Array, axes: Shape) -> Array:
    """The sum less 1 of terms from 0 to 1, which keeps those too small to change a 1."""
    ones = spec.xp.floor(spec.tracing.detach(terms))
    rest, count = (reduce_with(spec.xp.sum, spec, x, axes, True) for x in (terms - ones, ones))
    return rest + (count - 1)


def shifted_by_peak(spec: Spec, x: Array, axes: Shape) -> tuple[Array, Array, Array]:
    """The maximum, `x` less that, and how far logsumexp lies above it."""
    xp = spec.xp
    peak = reduce_with(xp.max, spec, spec.tracing.detach(x), axes, True)  # any shift would do
    shifted = xp.subtract(x, peak)
    if known_finite(spec, peak):
        terms = xp.exp(shifted)
        if known_between(spec, sums := reduce_with(xp.sum, spec, terms, axes, True), 2):
            return peak, shifted, xp.log(sums)
    else:  # a lane that is all -inf keeps a gradient, of 0
        terms = xp.exp(xp.subtract(x, xp.where(peak == -inf, spec.constant(0), peak)))
    others = sum_beyond_one(spec, terms, axes)  # the peak's own term is left to `log1p`
    return peak, shifted, xp.log1p(xp.where(xp.isinf(peak), spec.constant(0), others))


@Kernel
def log_total(spec: Spec, x: Array, axes: Shape, keepdims: bool) -> Array:
    shape = reduced(tuple(x.shape), axes, keepdims)
    if 0 in x.shape:
        return spec.full(shape, -inf)
    peak, _, excess = shifted_by_peak(spec, x, axes)
    return spec.xp.reshape(spec.xp.add(peak, excess), shape)


def logsumexp(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """`log(sum(exp(x)))`, accurate over the whole range; -inf over no elements.

    Args:
        x: a real tensor. Integers give floats.
        axis: one axis or several, which the result lacks. None means all.
        keepdims: keep those axes, with size 1.

    >>> rawt.asarray([1000.0, -rawt.inf]).logsumexp().item()
    1000.0
    """
    t = tensor("logsumexp", x)
    axes = as_axes("logsumexp", axis, t.shape)
    array, spec, result = as_floats("logsumexp", t, "biuf")
    array = spec.tracing.as_rounded(spec, array)
    with spec.quiet():
        return new(result.cast(log_total(spec, array, axes, keepdims)), result)


def as_logits(op: str, t: RawTensor, axis: int) -> tuple[Array, Spec, Spec]:
    """`as_floats`, for an op that no shift of a lane changes. Long integers lose their peak."""
    array, spec, result = as_floats(op, t, "biuf")
    if is_rounded(given := t._spec, spec) and 0 not in array.shape:
        peak = given.xp.max(t._array, axis=axis, keepdims=True)
        array = distances(given, spec, t._array, peak)
    return spec.tracing.as_rounded(spec, array), spec, result


def _along_lanes(op: str, step: Step, x: TensorLike, axis: int) -> RawTensor:
    t = tensor(op, x)
    axis = as_axis(op, axis, t.shape)
    if t.dtype in HALVES and spares_memory(t._spec, [t._array]):
        logits = t._spec.tracing.as_rounded(t._spec, t._array)
        return new(widened_step(t._spec, step, logits, axis), t._spec)
    array, spec, result = as_logits(op, t, axis)
    with spec.quiet():
        return new(result.cast(step(spec, array, axis)), result)


@Kernel
def softmax_lanes(spec: Spec, x: Array, axis: int) -> Array:
    if 0 in x.shape:
        return spec.zeros(tuple(x.shape))
    xp = spec.xp
    weights = xp.exp(xp.subtract(x, xp.max(spec.tracing.detach(x), axis=axis, keepdims=True)))
    return xp.divide(weights, xp.sum(weights, axis=axis, keepdims=True))


def softmax(x: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """`exp(x)` scaled to sum to 1 along an axis, without overflow.

    Args:
        x: a real tensor. A lane of nothing but -inf gives NaN.
        axis: the one that sums to 1.

    Returns:
        The shape of `x`. Integers give floats.

    >>> rawt.asarray([1000.0, 1000.0]).softmax().tolist()
    [0.5, 0.5]
    """
    return _along_lanes("softmax", softmax_lanes, x, axis)


@Kernel
def log_softmax_lanes(spec: Spec, x: Array, axis: int) -> Array:
    if 0 in x.shape:
        return spec.zeros(tuple(x.shape))
    _, shifted, excess = shifted_by_peak(spec, x, (axis,))
    return spec.xp.subtract(shifted, excess)


def log_softmax(x: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """`x - log(sum(exp(x)))` along an axis, which stays finite where a softmax would round to 0.

    Args:
        x: a real tensor. A lane of nothing but -inf gives NaN.
        axis: the one that is summed over.

    Returns:
        The shape of `x`. Integers give floats.

    >>> rawt.asarray([1000.0, 0.0]).log_softmax().tolist()
    [0.0, -1000.0]
    """
    return _along_lanes("log_softmax", log_softmax_lanes, x, axis)

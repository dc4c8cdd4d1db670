"""Softmax and its logarithms, shifted by the peak so that nothing overflows."""

from __future__ import annotations

from rawt._backends import Spec
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.promotion import as_floats
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.reducing import reduce_with
from rawt.shapes._arguments import as_axes, as_axis
from rawt.shapes._basic import reduced


def _peak_and_excess(spec: Spec, x: Array, axes: Shape) -> tuple[Array, Array]:
    """The maximum, and how far logsumexp lies above it.

    The peak's own term of 1 is left to `log1p`, which keeps terms too small to change a 1.
    """
    xp = spec.xp
    peak = reduce_with("max", spec, x, axes, True)
    at_peak = xp.equal(x, peak)
    shifted = xp.where(at_peak, spec.constant(float("-inf")), xp.subtract(x, peak))
    ties = reduce_with("sum", spec, spec.cast(at_peak), axes, True) - 1
    return peak, xp.log1p(reduce_with("sum", spec, xp.exp(shifted), axes, True) + ties)


def logsumexp(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """`log(sum(exp(x)))`, accurate over the whole range; -inf over no cells.

    >>> rawt.asarray([1000.0, -rawt.inf]).logsumexp().item()
    1000.0
    """
    array, spec, result = as_floats("logsumexp", x, "biuf")
    axes = as_axes("logsumexp", axis, array.shape)
    shape = reduced(tuple(array.shape), axes, keepdims)
    if 0 in array.shape:
        return new(result.full(shape, float("-inf")), result)
    with spec.quiet():
        total = spec.xp.add(*_peak_and_excess(spec, array, axes))
        return new(result.cast(spec.xp.reshape(total, shape)), result)


@Kernel
def softmax_lanes(spec: Spec, x: Array, axis: int) -> Array:
    xp = spec.xp
    weights = xp.exp(xp.subtract(x, xp.max(x, axis=axis, keepdims=True)))
    return xp.divide(weights, xp.sum(weights, axis=axis, keepdims=True))


def softmax(x: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """`exp(x)` scaled to sum to 1 along an axis.

    >>> rawt.asarray([1000.0, 1000.0]).softmax().tolist()
    [0.5, 0.5]
    """
    array, spec, result = as_floats("softmax", x, "biuf")
    axis = as_axis("softmax", axis, array.shape)
    with spec.quiet():
        values = spec.backend.copy(array) if 0 in array.shape else softmax_lanes(spec, array, axis)
        return new(result.cast(values), result)


def log_softmax(x: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """`x - logsumexp(x)` along an axis."""
    array, spec, result = as_floats("log_softmax", x, "biuf")
    xp, axis = spec.xp, as_axis("log_softmax", axis, array.shape)
    if 0 in array.shape:
        return new(result.zeros(tuple(array.shape)), result)
    with spec.quiet():
        peak, excess = _peak_and_excess(spec, array, (axis,))
        return new(result.cast(xp.subtract(xp.subtract(array, peak), excess)), result)

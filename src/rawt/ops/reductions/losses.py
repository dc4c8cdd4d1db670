"""Losses of classifiers."""

from __future__ import annotations

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, tensor, unpack
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.blank import blank
from rawt.ops._shared.factors import is_autocast
from rawt.ops._shared.indices import known_in_range
from rawt.ops.reductions.softmax import as_logits, shifted_by_peak
from rawt.shapes._arguments import as_axis
from rawt.shapes._basic import replaced


@Kernel
def label_losses(spec: Spec, logits: Array, labels: Array, axis: int) -> Array:
    """The labels are in range, and they and the result have `axis`, with size 1."""
    _, shifted, excess = shifted_by_peak(spec, logits, (axis,))
    return excess - spec.xp.take_along_axis(shifted, labels, axis=axis)


def _checked_labels(op: str, spec: Spec, labels: TensorLike, shape: Shape, axis: int) -> Array:
    array, given = unpack(op, labels)
    _dtypes.require_kind(op, given.dtype, "iu", "labels")
    same_place(op, spec, given)
    wanted, classes, array = replaced(shape, axis), shape[axis], spec.indices.cast(array)
    if tuple(array.shape) != wanted:
        raise ShapeError(
            f"{op}: labels have shape {tuple(array.shape)}; for logits {shape} with classes along "
            f"axis {axis}, give them shape {wanted}"
        )
    if 0 in wanted or known_in_range(spec, array, classes):
        return array
    error = IndexError(
        f"{op}: a label is out of range for logits of shape {shape}, whose axis {axis} has "
        f"{classes} classes; use 0 to {classes - 1}, and mask the losses to ignore some"
    )
    if classes == 0:
        raise error
    if not settings().check_values:
        return array
    is_bad = (array < 0) | (array >= spec.indices.count(classes))
    return spec.tracing.guard_indices(array, is_bad, error)


def cross_entropy(logits: TensorLike, /, labels: TensorLike, *, axis: int = -1) -> RawTensor:
    """Minus the log of the probability that a softmax of the logits gives each label.

    Args:
        logits: (..., classes), real.
        labels: integers from 0, with the shape of `logits` less `axis`. A negative label is an
            error, so that PyTorch's -100 for "ignore" cannot pass for a class.
        axis: where the classes lie.

    Returns:
        The shape of `labels`: one loss for each, not averaged.

    >>> logits = rawt.asarray([[0.0, 0.0], [0.0, -200.0]])
    >>> print(logits.cross_entropy(rawt.asarray([0, 1])).to_string(precision=2))
    [  0.69, 200.  ]
    """
    op = "cross_entropy"
    logits, labels = in_one_place(op, (logits, labels))
    t = tensor(op, logits)
    shape = t.shape
    axis = as_axis(op, axis, shape)
    array, spec, result = as_logits(op, t, axis)
    if result is not spec and is_autocast(spec):
        result = spec
    chosen = _checked_labels(op, spec, labels, shape, axis)
    if 0 in shape:
        return blank(result, replaced(shape, axis), array)
    with spec.quiet():
        losses = label_losses(spec, array, spec.xp.reshape(chosen, replaced(shape, axis, 1)), axis)
        losses = spec.tracing.spoilt_with(losses, chosen)
        return new(result.cast(spec.xp.reshape(losses, replaced(shape, axis))), result)

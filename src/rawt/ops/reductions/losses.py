"""Losses of classifiers."""

from __future__ import annotations

from functools import partial
from math import inf

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, number, tensor
from rawt._core.promotion import common_spec, same_place
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._errors import DTypeError, ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.blank import blank
from rawt.ops._shared.factors import is_autocast
from rawt.ops._shared.indices import known_in_range
from rawt.ops._shared.scaling import averaged
from rawt.ops.reductions.softmax import as_logits, log_softmax_lanes, shifted_by_peak
from rawt.shapes._arguments import as_axis, as_int
from rawt.shapes._basic import replaced


@Kernel
def label_losses(spec: Spec, logits: Array, labels: Array, axis: int) -> Array:
    """The labels are in range, and they and the result have `axis`, with size 1."""
    _, shifted, excess = shifted_by_peak(spec, logits, (axis,))
    return excess - spec.xp.take_along_axis(shifted, labels, axis=axis)


def _kept_labels(indices: Spec, given: Spec, labels: Array, ignored: int | None) -> Array | None:
    """None if no label can be the one to ignore."""
    if (
        ignored is None
        or not _dtypes.limits(given.dtype)[0] <= ignored <= _dtypes.limits(indices.dtype)[1]
    ):
        return None
    return labels != indices.constant(ignored)


def _checked_labels(op: str, spec: Spec, labels: Array, shape: Shape, axis: int) -> Array:
    classes = shape[axis]
    if 0 in labels.shape or known_in_range(spec, labels, classes):
        return labels
    error = IndexError(
        f"{op}: a label is out of range for logits of shape {shape}, whose axis {axis} has "
        f"{classes} classes; use 0 to {classes - 1}, or name one to ignore with ignore_index="
    )
    if classes == 0:
        raise error
    if not settings().check_values:
        return labels
    is_bad = (labels < 0) | (labels >= spec.indices.count(classes))
    return spec.tracing.guard_indices(labels, is_bad, error)


@Kernel
def smoothed_losses(spec: Spec, logits: Array, labels: Array, axis: int, share: float) -> Array:
    """`label_losses`, of which a share is the mean of the losses of all classes."""
    xp, (_, shifted, excess) = spec.xp, shifted_by_peak(spec, logits, (axis,))
    average = partial(_mean_of_classes, spec, axis)
    spread = averaged(spec, average, shifted, logits.shape[axis]) * share
    if share == 1:
        return excess - spread
    return excess - (xp.take_along_axis(shifted, labels, axis=axis) * (1 - share) + spread)


def _mean_of_classes(spec: Spec, axis: int, x: Array) -> Array:
    return spec.xp.sum(x, axis=axis, keepdims=True) / spec.count(x.shape[axis])


@Kernel
def expected_losses(spec: Spec, logits: Array, odds: Array, axis: int) -> Array:
    """The losses of the classes, weighted by `odds`. One of 0 takes nothing of an infinite loss."""
    xp, logs = spec.xp, log_softmax_lanes(spec, logits, axis)
    if spec.tracing.can_read(logs) and known_finite(
        spec, total := xp.sum(logs * odds, axis=axis, keepdims=True)
    ):
        return 0 - total
    logs = xp.where((logs == -inf) & (odds == 0), spec.constant(0), logs)
    return 0 - xp.sum(logs * odds, axis=axis, keepdims=True)


def _of_classes(
    op: str,
    spec: Spec,
    logits: Array,
    labels: RawTensor,
    axis: int,
    ignored: int | None,
    share: float,
) -> Array:
    xp, whole, shape, zero = spec.xp, spec.indices, tuple(logits.shape), spec.constant(0)
    column = replaced(shape, axis, 1)
    chosen = whole.cast(labels._array)
    kept = _kept_labels(whole, labels._spec, chosen, ignored)
    if kept is not None:
        chosen, kept = xp.where(kept, chosen, whole.constant(0)), xp.reshape(kept, column)
        if spec.tracing.may_need_gradient(logits) and not known_finite(spec, logits):
            logits = xp.where(kept, logits, zero)  # or a NaN there would reach the gradient
    chosen = _checked_labels(op, spec, chosen, shape, axis)
    if 0 in shape:
        return blank(spec, column, logits)._array
    places = xp.reshape(chosen, column)
    losses = (
        smoothed_losses(spec, logits, places, axis, share)
        if share
        else label_losses(spec, logits, places, axis)
    )
    return spec.tracing.spoilt_with(
        losses if kept is None else xp.where(kept, losses, zero), chosen
    )


def _of_odds(spec: Spec, logits: Array, odds: Array, axis: int, share: float) -> Array:
    if 0 in logits.shape:
        return blank(spec, replaced(tuple(logits.shape), axis, 1), logits, odds)._array
    if share:
        odds = odds * (1 - share) + share / spec.count(logits.shape[axis])
    return expected_losses(spec, logits, odds, axis)


def _require_labels(
    op: str, labels: RawTensor, shape: Shape, axis: int, ignored: int | None
) -> None:
    _dtypes.require_kind(op, labels.dtype, "iuf", "labels")
    if labels.dtype.kind != "f":
        if labels.shape != (wanted := replaced(shape, axis)):
            raise ShapeError(
                f"{op}: labels have shape {labels.shape}; for logits {shape} with classes along "
                f"axis {axis}, give them shape {wanted}"
            )
    elif labels.shape != shape:
        raise (ShapeError if labels.ndim == len(shape) else DTypeError)(
            f"{op}: labels are {labels.dtype} of shape {labels.shape}; give probabilities the "
            f"shape of the logits, {shape}, or cast the numbers of classes to integers"
        )
    elif ignored is not None and ignored >= 0:
        raise ValueError(
            f"{op}: ignore_index is {ignored}, but float labels are probabilities and name no "
            "class; to ignore a lane, give it probabilities of 0"
        )


def cross_entropy(
    logits: TensorLike,
    /,
    labels: TensorLike,
    *,
    axis: int = -1,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> RawTensor:
    """Minus the log of the probability that a softmax of the logits gives each label.

    Args:
        logits: (..., classes), real.
        labels: integers from 0, with the shape of `logits` less `axis`. Or floats with the shape
            of `logits`: probabilities, which weight the loss of each class.
        axis: where the classes lie.
        ignore_index: an integer label whose loss and gradient are 0, such as PyTorch's -100. Any
            other label that is no class is an error.
        label_smoothing: from 0 to 1, the share of each label that is spread over all classes.

    Returns:
        The shape of `logits` less `axis`: one loss for each label, not averaged.

    >>> logits = rawt.asarray([[0.0, 0.0], [0.0, -200.0]])
    >>> print(logits.cross_entropy(rawt.asarray([0, 1])).to_string(precision=2))
    [  0.69, 200.  ]
    >>> logits.cross_entropy([-100, 0], ignore_index=-100, label_smoothing=0.5).tolist()
    [0.0, 50.0]
    """
    op = "cross_entropy"
    logits, labels = in_one_place(op, (logits, labels))
    t, given = tensor(op, logits), tensor(op, labels)
    shape = t.shape
    axis, share = (
        as_axis(op, axis, shape),
        float(number(op, "label_smoothing", label_smoothing, "bif")),
    )
    ignored = None if ignore_index is None else as_int(op, "ignore_index", ignore_index)
    if not 0 <= share <= 1:
        raise ValueError(f"{op}: label_smoothing must be from 0 to 1, not {share}")
    _require_labels(op, given, shape, axis, ignored)
    same_place(op, t._spec, given._spec)
    array, spec, result = as_logits(op, t, axis)
    has_odds = given.dtype.kind == "f"
    if has_odds:
        result = common_spec(op, [t, given])
        spec = result.working if result.dtype.itemsize > spec.dtype.itemsize else spec
    if not result.is_plain and is_autocast(spec):
        result = result.working
    with spec.quiet():
        if has_odds:
            losses = _of_odds(spec, spec.cast(array), spec.cast(given._array), axis, share)
        else:
            losses = _of_classes(op, spec, array, given, axis, ignored, share)
        return new(result.cast(spec.xp.reshape(losses, replaced(shape, axis))), result)

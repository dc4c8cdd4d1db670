"""Layer, RMS, group and batch normalisation."""

from __future__ import annotations

from math import inf, sqrt
from typing import Any

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, number, tensor, unpack
from rawt._core.promotion import all_as_floats, promoted
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._core.widening import in_floats
from rawt._errors import ShapeError
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.blank import blank
from rawt.ops._shared.offsets import distances, first_elements, is_rounded, less_offset
from rawt.ops._shared.scaling import float_range, power_of_two_near
from rawt.shapes._arguments import as_axes, as_int, require_rank

# Up to this many standard deviations, the rounding of a mean is too small to matter.
HARMLESS_OFFSET = 16.0
SHORT_LANE = 2**11  # a vectorised loop keeps enough totals to add up this many cells well


def least_sound_variance(spec: Spec) -> float:
    """Below it, some of the squares may have underflowed."""
    return 2.0 ** (40 - float_range(spec)[1])


def lane_means(spec: Spec, x: Array, axes: Shape) -> Array:
    return spec.xp.divide(
        spec.xp.sum(x, axis=axes, keepdims=True), spec.count(terms(x.shape, axes))
    )


def _centred(spec: Spec, x: Array, axes: Shape) -> Array:
    """The second pass takes out what rounding left in the first mean."""
    x = x - lane_means(spec, spec.tracing.detach(x), axes)
    return x - lane_means(spec, x, axes)


def scaled_spread(spec: Spec, total: Array, eps: float) -> Array:
    """The root of a scaled variance and `eps`, which must prevent 0 / 0 even if it underflowed."""
    return spec.xp.sqrt(spec.xp.where(total == 0, spec.constant(1), total) if eps else total)


def _scaled_lanes(
    spec: Spec, x: Array, axes: Shape, eps: float, is_centred: bool
) -> tuple[Array, Array, Array]:
    """The deviations and their variance with `eps`, after scaling; and the scale.

    Each lane is scaled exactly, so that no square overflows and none that counts is lost.
    """
    xp = spec.xp
    peaks = xp.max(xp.abs(spec.tracing.detach(x)), axis=axes, keepdims=True)
    scale = 1 / power_of_two_near(spec, xp.maximum(peaks, spec.constant(sqrt(eps))))
    x = _centred(spec, x * scale, axes) if is_centred else x * scale
    return x, lane_means(spec, x * x, axes) + scale * eps * scale, scale


def standardised_at_any_size(
    spec: Spec, x: Array, axes: Shape, eps: float, is_centred: bool
) -> Array:
    x, variance, _ = _scaled_lanes(spec, x, axes, eps, is_centred)
    return x / scaled_spread(spec, variance, eps)


def standardised_and_factor(
    spec: Spec, x: Array, axes: Shape, eps: float, is_centred: bool
) -> tuple[Array, Array]:
    """With `1 / sqrt(var + eps)`."""
    x, variance, scale = _scaled_lanes(spec, x, axes, eps, is_centred)
    inverse = 1 / scaled_spread(spec, variance, eps)
    factor = inverse * scale
    if eps:  # which may have underflowed, beside a large constant
        factor = spec.xp.where(variance == 0, spec.constant(eps**-0.5), factor)
    return x * inverse, factor


def _half_distances(spec: Spec, x: Array, axes: Shape) -> Array:
    """From each lane's first element. The whole ones could overflow."""
    x = x * 0.5
    return less_offset(spec, x, spec.tracing.detach(first_elements(x, axes)))


def tamed(spec: Spec, x: Array, axes: Shape, eps: float, is_centred: bool) -> Array | None:
    """Lanes with the norm of those of `x`, on which the plain formula is sound, found unread.

    Only a lane whose variance dwarfs `eps` is shrunk. None for an `eps` that rules that out, or
    that is too small to hide an underflow.
    """
    if not least_sound_variance(spec) < eps <= 1:
        return None
    xp, top = spec.xp, float_range(spec)[1]
    x, factor = (_half_distances(spec, x, axes), 2) if is_centred else (x, 1)
    least, most = spec.constant(2.0 ** (top // 4)), spec.constant(2.0 ** (top - 2))
    peaks = xp.max(xp.abs(spec.tracing.detach(x)), axis=axes, keepdims=True)
    return x * (factor * least / xp.minimum(xp.maximum(peaks, least), most))


def _standardised(spec: Spec, x: Array, axes: Shape, eps: float, is_centred: bool) -> Array:
    if spec.tracing.is_compiling():
        if (lanes := tamed(spec, x, axes, eps, is_centred)) is not None:
            lanes = lanes - lane_means(spec, lanes, axes) if is_centred else lanes
            return lanes / spec.xp.sqrt(lane_means(spec, lanes * lanes, axes) + eps)
        if is_centred:  # a compiler's mean of a constant need not be that constant
            x, eps = _half_distances(spec, x, axes), eps / 4
    elif spec.tracing.can_read(x):
        deviations = _centred(spec, x, axes) if is_centred else x
        variance = lane_means(spec, deviations * deviations, axes) + eps
        if known_between(spec, variance, least_sound_variance(spec), inf):
            return deviations / spec.xp.sqrt(variance)
    return standardised_at_any_size(spec, x, axes, eps, is_centred)


def affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@Kernel
def normalised(
    spec: Spec, x: Array, weight: Any, bias: Any, axes: Shape, eps: float, is_centred: bool
) -> Array:
    """`x` has cells, `axes` ascend, and `weight` and `bias` are None or broadcast to `x`."""
    return affine(_standardised(spec, x, axes, eps, is_centred), weight, bias)


def _reshaped(spec: Spec, shape: Shape, *arrays: Array | None) -> list[Any]:
    return [None if x is None else spec.xp.reshape(x, shape) for x in arrays]


@Kernel
def normalised_groups(
    spec: Spec, x: Array, weight: Any, bias: Any, groups: int, eps: float
) -> Array:
    """The result has the channel axis split in two, so that a cast can come before joining."""
    batch, channels, *sizes = x.shape
    split = (groups, channels // groups)
    lanes = spec.xp.reshape(x, (batch, *split, *sizes))
    weight, bias = _reshaped(spec, (*split, *(1,) * len(sizes)), weight, bias)
    return normalised(spec, lanes, weight, bias, tuple(range(2, lanes.ndim)), eps, True)


def channel_terms(
    spec: Spec, rank: int, mean: Array, var: Array, weight: Any, bias: Any, eps: float
) -> list[Any]:
    """What batch normalisation subtracts, multiplies by and adds, shaped to broadcast."""
    shape = (mean.shape[0], *(1,) * (rank - 2))
    mean, var, weight, bias = _reshaped(spec, shape, mean, var, weight, bias)
    return [mean, (1 if weight is None else weight) / spec.xp.sqrt(var + eps), bias]


@Kernel
def normalised_channels(
    spec: Spec, x: Array, mean: Array, var: Array, weight: Any, bias: Any, eps: float
) -> Array:
    mean, scale, bias = channel_terms(spec, x.ndim, mean, var, weight, bias, eps)
    return affine(less_offset(spec, x, mean), scale, bias)


def _checked_eps(op: str, eps: Any) -> float:
    value = eps if type(eps) is float else number(op, "eps", eps, "bif")
    if not 0 <= value < 2**127:
        raise ValueError(f"{op}: eps must be a small number, 0 or more, not {eps}")
    return float(value)


def _require_sizes(op: str, shape: Shape, sizes: Shape, why: str, **arrays: Array | None) -> None:
    for name, array in arrays.items():
        if array is not None and (array.ndim != len(sizes) or array.shape != sizes):
            raise ShapeError(
                f"{op}: {name} has shape {tuple(array.shape)}; for input {tuple(shape)} give it "
                f"shape {sizes}, {why}"
            )


def _along_axes(
    op: str, operands: tuple[Any, Any, Any], axis: Ints, eps: float, is_centred: bool
) -> RawTensor:
    (x, weight, bias), spec, result = all_as_floats(op, *operands, keeps_halves=True)
    shape, eps = x.shape, _checked_eps(op, eps)
    axes = as_axes(op, axis, shape)
    if not axes:
        raise ValueError(f"{op}: axis={axis} is empty; name an axis of shape {tuple(shape)}")
    sizes = tuple([shape[one] for one in axes])
    _require_sizes(op, shape, sizes, "the sizes of the normalised axes", weight=weight, bias=bias)
    if 0 in shape:
        return blank(result, shape, x, weight, bias)
    if axes != tuple(range(x.ndim - len(axes), x.ndim)):
        order = tuple(sorted(range(len(axes)), key=axes.__getitem__))
        arranged = [a if a is None else spec.xp.permute_dims(a, order) for a in (weight, bias)]
        spread = tuple(size if one in axes else 1 for one, size in enumerate(shape))
        weight, bias = _reshaped(spec, spread, *arranged)
        axes = tuple(sorted(axes))
    integers, given = unpack(op, operands[0])
    if is_centred and is_rounded(given, spec):
        x = distances(given, spec, integers, first_elements(integers, axes))
    with spec.quiet():
        values = in_floats(spec, normalised, x, weight, bias, axes, eps, is_centred)
        return new(result.cast(values), result)


def layer_norm(
    x: TensorLike,
    /,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    axis: Ints = -1,
    eps: float = 1e-5,
) -> RawTensor:
    """`(x - mean) / sqrt(var + eps) * weight + bias`, with the mean and variance along `axis`.

    Args:
        x: a real tensor.
        weight, bias: with the sizes of the axes in `axis`, in that order. None leaves one out.
        axis: one axis or several.
        eps: added to the variance, which divides by the count and not by one less.

    Returns:
        The shape of `x`. Integers give floats.

    >>> rawt.asarray([[1, 3], [10, 30]]).layer_norm(eps=0).tolist()
    [[-1.0, 1.0], [-1.0, 1.0]]
    """
    return _along_axes("layer_norm", (x, weight, bias), axis, eps, is_centred=True)


def rms_norm(
    x: TensorLike, /, weight: TensorLike | None = None, *, axis: Ints = -1, eps: float = 1e-6
) -> RawTensor:
    """`x / sqrt(mean(x**2) + eps) * weight`, with the mean along `axis`.

    Args:
        x: a real tensor.
        weight: with the sizes of the axes in `axis`, in that order. None leaves it out.
        axis: one axis or several.
        eps: added to the mean square.

    Returns:
        The shape of `x`. Integers give floats.

    >>> rawt.asarray([0, 0, 0, 8]).rms_norm(eps=0).tolist()
    [0.0, 0.0, 0.0, 2.0]
    """
    return _along_axes("rms_norm", (x, weight, None), axis, eps, is_centred=False)


def _require_channels(op: str, shape: Shape, **arrays: Array | None) -> None:
    require_rank(op, shape, 2)
    _require_sizes(op, shape, (shape[1],), "one value for each channel", **arrays)


def group_norm(
    x: TensorLike,
    /,
    groups: int,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    eps: float = 1e-5,
) -> RawTensor:
    """Bring each run of channels in each sample to mean 0 and variance 1, then scale and shift.

    Args:
        x: (N, C, ...), real.
        groups: the number of runs, which must divide C.
        weight, bias: (C,), the scale and the shift of each channel. None leaves one out.
        eps: added to the variance, which divides by the count and not by one less.

    Returns:
        The shape of `x`. Integers give floats.

    >>> rawt.asarray([[1, 3, 10, 30]]).group_norm(2, eps=0).tolist()
    [[-1.0, 1.0, -1.0, 1.0]]
    """
    op = "group_norm"
    (array, scale, shift), spec, result = all_as_floats(op, x, weight, bias, keeps_halves=True)
    shape, groups, eps = tuple(array.shape), as_int(op, "groups", groups, 1), _checked_eps(op, eps)
    _require_channels(op, shape, weight=scale, bias=shift)
    if shape[1] % groups:
        raise ShapeError(
            f"{op}: the {shape[1]} channels of shape {shape} do not split into {groups} groups; "
            "use a count that divides them"
        )
    if 0 in shape:
        return blank(result, shape, array, scale, shift)
    integers, given = unpack(op, x)
    if is_rounded(given, spec):
        lanes = given.xp.reshape(integers, (shape[0], groups, shape[1] // groups, *shape[2:]))
        first = first_elements(lanes, tuple(range(2, lanes.ndim)))
        array = spec.xp.reshape(distances(given, spec, lanes, first), shape)
    with spec.quiet():
        values = result.cast(in_floats(spec, normalised_groups, array, scale, shift, groups, eps))
    return new(spec.xp.reshape(values, shape), result)


def _from_means(op: str, x: RawTensor, mean: RawTensor, spec: Spec) -> tuple[Array, Array]:
    """Long integers and their channels' means, both less whole numbers near those means."""
    if mean.dtype.kind in "iu":
        given, (array, origin) = promoted(op, x, mean)
        rest = spec.zeros(mean.shape)
    else:
        given, array, centre = x._spec, x._array, spec.cast(mean._array)
        origin = converted(op, new(spec.tracing.detach(centre), spec), given)._array
        rest = centre - spec.cast(origin)
    (origin,) = _reshaped(given, (x.shape[1], *(1,) * (x.ndim - 2)), origin)
    return distances(given, spec, array, origin), rest


def batch_norm(
    x: TensorLike,
    /,
    mean: TensorLike,
    var: TensorLike,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    eps: float = 1e-5,
) -> RawTensor:
    """`(x - mean) / sqrt(var + eps) * weight + bias`, with given statistics for each channel.

    Nothing is updated. To train, pass the batch's own mean and variance: gradients flow through
    both.

    Args:
        x: (N, C, ...), real.
        mean, var: (C,).
        weight, bias: (C,). None leaves one out.
        eps: added to `var`.

    Returns:
        The shape of `x`. Integers give floats.

    >>> mean, var = rawt.asarray([1, 10]), rawt.asarray([4, 100])
    >>> rawt.asarray([[3, 0]]).batch_norm(mean, var, eps=0).tolist()
    [[1.0, -1.0]]
    """
    op = "batch_norm"
    x, mean, var, weight, bias = in_one_place(op, (x, mean, var, weight, bias))
    t, means = tensor(op, x), tensor(op, mean)
    arrays, spec, result = all_as_floats(op, t, means, tensor(op, var), weight, bias)
    array, centre, spread, scale, shift = arrays
    _require_channels(op, array.shape, mean=centre, var=spread, weight=scale, bias=shift)
    with spec.quiet():
        if is_rounded(t._spec, spec):
            array, centre = _from_means(op, t, means, spec)
        values = normalised_channels(
            spec, array, centre, spread, scale, shift, _checked_eps(op, eps)
        )
        return new(result.cast(values), result)

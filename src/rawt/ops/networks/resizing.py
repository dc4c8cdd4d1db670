"""Resizing the last axes of a tensor, one axis at a time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, Literal, NamedTuple

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import tensor
from rawt._core.promotion import as_floats
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.axes import along, flat
from rawt.ops._shared.blank import blank
from rawt.ops._shared.scatter import slices_added
from rawt.ops.networks import _taps
from rawt.ops.networks._taps import Rule, Taps, taps_for
from rawt.ops.networks.avg_pooling import avg_pool1d, avg_pool2d, avg_pool3d
from rawt.ops.statistics.moments import mean
from rawt.shapes._arguments import as_flag, as_sizes, is_sequence, require_choice
from rawt.shapes._basic import blocks, replaced
from rawt.shapes._sizes import exceeds, is_symbolic, is_within

OutputSize = int | Sequence[int | None]

_FEW_TAPS = 4  # up to here, a pass for each is quicker than summing a short axis
_TAP_BYTES = 64  # of the arrays that are alive while one tap is found
_UNTILED_BYTES = 2**26
LONG_AXIS = 2**16  # beyond it, all the taps of an axis are too many to hold


class Method(NamedTuple):
    mode: str  # one of `interpolate`'s, or "average"
    antialias: bool = False
    align_corners: bool = False

    @property
    def rule(self) -> Rule:
        if self.mode in ("nearest", "average"):
            return _taps.nearest if self.mode == "nearest" else _taps.averaging
        rule = _taps.antialiasing if self.antialias else _taps.interpolating
        return partial(rule, self.mode == "cubic", self.align_corners)


def combined(spec: Spec, x: Array, axis: int, taps: Taps, is_finite: bool) -> Array:
    """A cell whose weight is 0 adds nothing, even if it is inf or NaN."""
    xp, width = spec.xp, taps.indices.shape[0]
    if taps.weights is None:
        return xp.take(x, taps.indices[0, :], axis=axis)

    def terms(indices: Array, weights: Array) -> Array:
        cells = xp.take(x, flat(spec.indices, indices), axis=axis)
        cells = xp.reshape(cells, replaced(tuple(x.shape), axis, *indices.shape))
        weights = spec.cast(xp.reshape(weights, (*weights.shape, *(1,) * (x.ndim - 1 - axis))))
        return xp.multiply(cells if is_finite else xp.where(weights == 0, weights, cells), weights)

    if is_symbolic(width) or width > _FEW_TAPS:
        return xp.sum(terms(*map(xp.matrix_transpose, taps)), axis=axis + 1)
    products = (terms(taps.indices[k, :], taps.weights[k, :]) for k in range(width))
    if spec.dtype.kind == "f":  # or XLA takes equal weights out of the sum, which can overflow
        products = (spec.tracing.as_rounded(spec, product) for product in products)
    return reduce(xp.add, products)


def changing_axes(shape: Shape, sizes: Shape) -> list[tuple[int, int]]:
    """Each with its new size, in the order to resize them.

    Axes that shrink go first, so that nothing on the way is larger than both ends. The last axis,
    which is the slowest to gather along, goes when the array is smallest.
    """
    steps: list[tuple[int, int]] = []
    for axis, count in reversed(list(enumerate(sizes, len(shape) - len(sizes)))):
        if exceeds(size := shape[axis], count):
            steps.insert(0, (axis, count))
        elif not (is_within(size, count) and is_within(count, size)):
            steps.append((axis, count))
    return steps


def _runs_of_outputs(
    spec: Spec, size: int, count: int, method: Method, is_watched: bool = False
) -> Sequence[slice | None]:
    """On a long axis, finding all of the taps at once takes far more memory than the result."""
    if is_symbolic(size) or is_symbolic(count):
        return [None]
    is_wide = method.antialias or method.mode == "average"
    width = 4 * (max(size // count, 1) if is_wide else 1)
    length = (spec.scheduler.tile_bytes(spec) or _UNTILED_BYTES) // (width * _TAP_BYTES)
    if is_watched:  # autograd's gradient of each run is as large as the input
        length = max(length, count // 16)
    if count <= length or spec.tracing.is_compiling():
        return [None]
    return [run for (run,) in blocks((count,), length)]


@Kernel
def resized(spec: Spec, x: Array, sizes: Shape, method: Method) -> Array:
    """`x` and the result have cells."""
    steps = changing_axes(x.shape, sizes)
    is_finite = method.mode != "nearest" and known_finite(spec, x)
    for axis, count in steps:
        size = x.shape[axis]
        parts = [
            combined(spec, x, axis, taps_for(spec.real, method.rule, size, count, run), is_finite)
            for run in _runs_of_outputs(
                spec, size, count, method, spec.tracing.may_need_gradient(x)
            )
        ]
        x = spec.xp.concat(parts, axis=axis) if len(parts) > 1 else parts[0]
    return x if steps else spec.memory.copy(x)


@Kernel
def resized_backward(spec: Spec, g: Array, old: Shape, method: Method) -> Array:
    """The adjoint of resizing from the sizes `old`. It finds the taps again, a run at a time."""
    xp, shape = spec.xp, tuple(g.shape)
    source = shape[: -len(old)] + old
    steps = changing_axes(source, shape[-len(old) :])
    for axis, count in reversed(steps):
        shape, size = tuple(g.shape), source[axis]
        total = spec.zeros(replaced(shape, axis, size))
        for run in _runs_of_outputs(spec, size, count, method):
            indices, weights = taps_for(spec, method.rule, size, count, run)
            part = g if run is None else along(g, axis, run)
            for (some,) in blocks(indices.shape[:1], -(-indices.shape[0] // _FEW_TAPS)):
                cells, terms = flat(spec.indices, indices[some, :]), part
                if weights is not None:
                    key = (some, slice(None), *(None,) * (g.ndim - 1 - axis))
                    terms = part[(*(slice(None),) * axis, None, ...)] * weights[key]
                    terms = xp.reshape(terms, replaced(shape, axis, cells.shape[0]))
                total = slices_added(spec, total, cells, terms, axis)
        g = total
    return g if steps else spec.memory.copy(g)


def _on_chunk(sizes: Shape, method: Method, spec: Spec, x: Array) -> Array:
    return resized(spec, x, sizes, method)


def _resize(op: str, floats: tuple[Array, Spec, Spec], sizes: Shape, method: Method) -> RawTensor:
    array, spec, result = floats
    shape = (*array.shape[: array.ndim - len(sizes)], *sizes)
    spec.require_room(op, shape)
    if 0 in shape:
        return blank(result, shape, array)
    if 0 in array.shape:
        raise ShapeError(
            f"{op}: shape {tuple(array.shape)} has no cells to resize to {sizes}; check it first"
        )
    function = partial(_on_chunk, sizes, method)
    with spec.quiet():
        values = spec.scheduler.map_batches(op, function, spec, [array], [len(sizes)], sizes)
        return new(result.cast(values), result)


def interpolate(
    x: TensorLike,
    /,
    size: Ints,
    *,
    mode: Literal["nearest", "linear", "cubic"] = "linear",
    antialias: bool = False,
    align_corners: bool = False,
) -> RawTensor:
    """Resize the last axes of a tensor, with PyTorch's weights.

    Args:
        x: a real tensor, such as (N, C, H, W).
        size: a new size for each of the last `len(size)` axes. An int resizes the last alone.
        mode: "nearest" (PyTorch's "nearest-exact"), "linear" or "cubic", on any number of axes.
        antialias: widen the filter as an axis shrinks, so that every element counts, as in Pillow.
            Not for "nearest".
        align_corners: line up the centres of the end elements, and not their outer edges. Not for
            "nearest".

    Returns:
        The leading axes of `x`, then `size`. Integers give floats, in every mode.

    >>> rawt.asarray([0, 4]).interpolate(4).tolist()
    [0.0, 1.0, 3.0, 4.0]
    """
    op = "interpolate"
    floats, sizes = as_floats(op, x, "biuf"), as_sizes(op, "size", size, 0)
    require_choice(op, "mode", mode, ("nearest", "linear", "cubic"))
    antialias = as_flag(op, "antialias", antialias)
    align_corners = as_flag(op, "align_corners", align_corners)
    if mode == "nearest" and (antialias or align_corners):
        raise ValueError(
            f"{op}: antialias and align_corners do not apply to mode 'nearest'; leave them out, "
            "or use 'linear'"
        )
    if not 0 < len(sizes) <= floats[0].ndim:
        raise ShapeError(
            f"{op}: size {sizes} does not fit shape {tuple(floats[0].shape)}; give one size for "
            "each of the last axes that are to change"
        )
    return _resize(op, floats, sizes, Method(mode, antialias, align_corners))


def _adaptive_avg_pool(op: str, rank: int, x: TensorLike, output_size: Any) -> RawTensor:
    t = tensor(op, x)
    given = list(output_size) if is_sequence(output_size) else [output_size] * rank
    if len(given) != rank or t.ndim not in (rank + 1, rank + 2):
        raise ShapeError(
            f"{op}: output_size {output_size} and shape {t.shape} do not fit; give one size or "
            f"{rank}, and an input of (N, C) or (C,) followed by {rank} more axes"
        )
    old = t.shape[-rank:]
    sizes = as_sizes(op, "output_size", [o if n is None else n for o, n in zip(old, given)], 0)
    if all(exceeds(size, 0) for size in (*old, *sizes)):
        if max(sizes) == 1:
            return mean(t, axis=tuple(range(-rank, 0)), keepdims=True)
        if not any(size % count for size, count in zip(old, sizes)):
            pool = (avg_pool1d, avg_pool2d, avg_pool3d)[rank - 1]
            return pool(t, [size // count for size, count in zip(old, sizes)])
    return _resize(op, as_floats(op, t), sizes, Method("average"))


def adaptive_avg_pool1d(x: TensorLike, /, output_size: OutputSize) -> RawTensor:
    """Average sequences in a given number of windows, which cover them and may overlap.

    Of n windows along an axis, number i runs from `floor(i * size / n)` up to `ceil((i + 1) * size
    / n)`, as in PyTorch.

    Args:
        x: (N, C, L), or (C, L).
        output_size: L', the number of windows.

    Returns:
        (N, C, L'), with N only if `x` has it. Integers give floats.

    >>> rawt.asarray([[1.0, 2, 3, 4, 5]]).adaptive_avg_pool1d(2).tolist()
    [[2.0, 4.0]]
    """
    return _adaptive_avg_pool("adaptive_avg_pool1d", 1, x, output_size)


def adaptive_avg_pool2d(x: TensorLike, /, output_size: OutputSize) -> RawTensor:
    """Average images in a given number of windows, which cover them and may overlap.

    Of n windows along an axis, number i runs from `floor(i * size / n)` up to `ceil((i + 1) * size
    / n)`, as in PyTorch.

    Args:
        x: (N, C, H, W), or (C, H, W).
        output_size: (H', W'), or one int for every axis. A None among them keeps that axis.

    Returns:
        (N, C, H', W'), with N only if `x` has it. Integers give floats.

    >>> rawt.asarray([[[1, 2, 3], [4, 5, 6]]]).adaptive_avg_pool2d((None, 2)).tolist()
    [[[1.5, 2.5], [4.5, 5.5]]]
    """
    return _adaptive_avg_pool("adaptive_avg_pool2d", 2, x, output_size)


def adaptive_avg_pool3d(x: TensorLike, /, output_size: OutputSize) -> RawTensor:
    """Average volumes in a given number of windows, which cover them and may overlap.

    Of n windows along an axis, number i runs from `floor(i * size / n)` up to `ceil((i + 1) * size
    / n)`, as in PyTorch.

    Args:
        x: (N, C, D, H, W), or (C, D, H, W).
        output_size: (D', H', W'), or one int for every axis. A None among them keeps that axis.

    Returns:
        (N, C, D', H', W'), with N only if `x` has it. Integers give floats.

    >>> rawt.arange(8).reshape((1, 2, 2, 2)).adaptive_avg_pool3d((1, 1, None)).tolist()
    [[[[3.0, 4.0]]]]
    """
    return _adaptive_avg_pool("adaptive_avg_pool3d", 3, x, output_size)

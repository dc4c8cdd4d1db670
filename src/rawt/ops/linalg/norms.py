"""Norms, diagonals and traces."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import Literal

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.kernel import Kernel
from rawt._core.operands import number, tensor, unpack
from rawt._core.promotion import as_floats
from rawt._core.scheduling.reducing import ReductionJob, Summary, add_summaries, only_array
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, DTypeLike, Ints, Shape
from rawt.ops._shared.axes import flat
from rawt.ops._shared.reducing import require_cells, run_reduction
from rawt.ops._shared.scaling import least_sound_total, root
from rawt.ops.linalg.factorisations import singular_values
from rawt.shapes._arguments import as_axes, as_int, require_choice, require_rank
from rawt.shapes._basic import reduced
from rawt.shapes._sizes import exceeds


def diagonal(x: TensorLike, /, *, offset: int = 0) -> RawTensor:
    """A copy of each matrix's diagonal, `offset` places above the main one."""
    array, spec = unpack("diagonal", x)
    require_rank("diagonal", array.shape, 2)
    offset, (rows, columns) = as_int("diagonal", "offset", offset), array.shape[-2:]
    offset = columns if exceeds(offset, columns) else -rows if exceeds(-offset, rows) else offset
    return new(spec.memory.copy(spec.xp.linalg.diagonal(array, offset=offset)), spec)


def trace(x: TensorLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> RawTensor:
    """The sum of each matrix's diagonal, in the dtypes that `sum` uses."""
    t = tensor("trace", x)
    require_rank("trace", t.shape, 2)
    return diagonal(t, offset=offset).sum(axis=-1, dtype=dtype)


def powers(spec: Spec, sizes: Array, order: float) -> Array:
    xp = spec.xp
    if order == 2:
        return sizes * sizes
    if order >= 1:
        return xp.pow(sizes, spec.constant(order))
    is_zero = sizes == 0  # where the slope is infinite
    raised = xp.pow(xp.where(is_zero, spec.constant(1), sizes), spec.constant(order))
    return xp.where(is_zero, spec.constant(0 if order > 0 else inf), raised)


def _scaled_norm(order: float, given: Spec, x: Array, axes: Shape) -> list[Array]:
    spec, x = given.real, given.cast(x)
    xp = spec.xp
    sizes = x if order == 2 and spec is given else given.xp.abs(x)
    # The slope of a negative power can overflow where the power does not.
    if spec.tracing.can_read(x) and (order > 0 or not spec.tracing.may_need_gradient(x)):
        total = xp.sum(powers(spec, sizes, order), axis=axes, keepdims=True)
        if known_between(spec, total, least_sound_total(spec, terms(x.shape, axes)), inf):
            return [xp.sqrt(total) if order == 2 else root(spec, total, order)]
    extreme = xp.max if order > 0 else xp.min
    scale = extreme(xp.abs(spec.tracing.detach(sizes)), axis=axes, keepdims=True)
    scale = xp.where((scale > 0) & (scale < inf), scale, spec.constant(1))
    total = xp.sum(powers(spec, xp.divide(sizes, scale), order), axis=axes, keepdims=True)
    return [root(spec, total, order) * scale]


def _merge_norms(order: float, spec: Spec, first: Summary, second: Summary) -> list[Array]:
    spec, (one,), (other,) = spec.real, first.arrays, second.arrays
    pair = spec.xp.stack([flat(spec, one), flat(spec, other)])
    return [spec.xp.reshape(_scaled_norm(order, spec, pair, (0,))[0], tuple(one.shape))]


def _squares_of_part(spec: Spec, x: Array, axes: Shape) -> list[Array]:
    return [spec.xp.sum(x * x, axis=axes, keepdims=True)]


@Kernel
def sum_of_squares(spec: Spec, x: Array, axes: Shape) -> Array:
    """Of real floats, without the summed axes. It may overflow."""
    job = ReductionJob("norm", _squares_of_part, add_summaries, only_array, axes, spec.dtype)
    return run_reduction(job, spec, x, False)


@Kernel
def power_norm(spec: Spec, x: Array, op: str, axes: Shape, order: float, is_cast: bool) -> Array:
    """`x` has elements, and if it `is_cast` also the dtype of `spec`."""
    if order == 2 and is_cast and spec is spec.real and axes and spec.tracing.can_read(x):
        total = sum_of_squares(spec, x, axes)
        if known_between(spec, total, least_sound_total(spec, terms(x.shape, axes)), inf):
            return spec.cast(total**0.5)
    steps = (partial(_scaled_norm, order), partial(_merge_norms, order), only_array)
    return run_reduction(ReductionJob(op, *steps, axes, spec.real.dtype), spec, x, False)


def _norm(op: str, t: RawTensor, spec: Spec, axes: Shape, order: float) -> RawTensor:
    """A vector norm, worked in the floating `spec`."""
    real = spec.real
    if t.size and 1 <= abs(order) < inf and order != 1:
        return new(power_norm(spec, t._array, op, axes, order, t._spec is spec), real)
    sizes = converted(op, t, spec).abs()
    if order == -inf:
        require_cells(op, t.shape, axes)
        return sizes.min(axis=axes)
    if order == inf and t.size:
        return sizes.max(axis=axes)
    if order in (0, 1, inf):
        return ((sizes != 0).astype(sizes.dtype) if order == 0 else sizes).sum(axis=axes)
    # These powers lie nearer to 1 than the cells do, but the root magnifies their errors.
    wide = real.widest
    total = new(powers(wide, wide.cast(sizes._array), order), wide).sum(axis=axes)
    return new(root(wide, total._array, order), wide)


def vector_norm(
    x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False, ord: int | float = 2
) -> RawTensor:
    """`sum(abs(x) ** ord) ** (1 / ord)`; max for inf, min for -inf, the nonzero count for 0."""
    op = "vector_norm"
    t = tensor(op, x)
    result, axes = t._spec.floating, as_axes(op, axis, t.shape)
    with result.quiet():
        norms = _norm(op, t, result.working, axes, number(op, "ord", ord, "bif"))
    norms = norms.reshape(reduced(t.shape, axes, True)) if keepdims else norms
    return converted(op, norms, result.real)


def matrix_norm(
    x: TensorLike,
    /,
    *,
    keepdims: bool = False,
    ord: int | float | Literal["fro", "nuc"] | None = "fro",
) -> RawTensor:
    """The "fro" or "nuc" norm, or the largest column sum (1), singular value (2) or row sum (inf).

    A negative order gives the smallest in place of the largest.
    """
    op = "matrix_norm"
    array, spec, result = as_floats(op, x)
    t = new(array, spec)
    require_rank(op, t.shape, 2)
    require_choice(op, "ord", ord, ("fro", "nuc", 1, -1, 2, -2, inf, -inf, None))
    with spec.quiet():
        if ord is None or ord == "fro":
            norms = _norm(op, t, spec, (t.ndim - 2, t.ndim - 1), 2)
        elif isinstance(ord, str):
            norms = singular_values(op, t).sum(axis=-1)
        elif abs(ord) == 2 and t.size:
            values = singular_values(op, t)
            norms = values.max(axis=-1) if ord > 0 else values.min(axis=-1)
        else:
            lines = (
                singular_values(op, t)
                if abs(ord) == 2
                else t.abs().sum(axis=-2 if abs(ord) == 1 else -1)
            )
            norms = _norm(op, lines, lines._spec, (lines.ndim - 1,), ord * inf)
    norms = norms[..., None, None] if keepdims else norms
    return converted(op, norms, result.real)

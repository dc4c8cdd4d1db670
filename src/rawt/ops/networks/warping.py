"""Reading images and volumes at any coordinates."""

from __future__ import annotations

from functools import partial, reduce
from itertools import product
from math import prod
from operator import add, and_, mul
from typing import Literal, NamedTuple

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, tensor
from rawt._core.promotion import all_as_floats
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import stretched
from rawt.ops._shared.blank import blank
from rawt.shapes._arguments import as_flag, require_choice


class Sampling(NamedTuple):
    mode: str
    padding: str
    align_corners: bool


def positions(spec: Spec, coordinates: Array, size: int, sampling: Sampling) -> Array:
    """Coordinates from -1 to 1 as cell numbers, brought back inside unless zeros lie beyond."""
    xp, margin = spec.xp, 0.0 if sampling.align_corners else 0.5
    extent = spec.count(size - 1 if sampling.align_corners else size)
    at = (coordinates + 1) * (extent / 2)
    if sampling.padding == "reflect":
        period = xp.maximum(extent * 2, spec.constant(1))
        at = xp.abs(at - xp.round(spec.tracing.detach(at) / period) * period)
    return at - margin


def _clamped(spec: Spec, at: Array, low: Array, high: Array) -> Array:
    """NaN stays, and the gradient is 0 on the bounds too."""
    return spec.xp.where(at <= low, low, spec.xp.where(at >= high, high, at))


def _neighbours(
    spec: Spec, at: Array, size: int, sampling: Sampling
) -> list[tuple[Array, Array, Array]]:
    """Along one axis: the index of each, whether it is there, and its weight."""
    xp, zero, last = spec.xp, spec.constant(0), spec.count(size - 1)
    low, high = (zero - 2, last + 2) if sampling.padding == "zeros" else (zero, last)
    at = _clamped(spec, at, low, high)
    if sampling.mode == "nearest":
        found = [(xp.round(spec.tracing.detach(at)), xp.where(xp.isnan(at), at, spec.constant(1)))]
    else:
        below = xp.floor(spec.tracing.detach(at))
        found = [(below, below + 1 - at), (below + 1, at - below)]
    neighbours = []
    for cell, weight in found:
        is_there = (cell >= 0) & (cell <= last)
        index = spec.indices.cast(xp.where(is_there, cell, zero))
        neighbours.append((xp.minimum(index, spec.indices.count(size - 1)), is_there, weight))
    return neighbours


@Kernel
def sampled(spec: Spec, x: Array, grid: Array, sampling: Sampling) -> Array:
    """`x` and `grid` have cells."""
    xp, (batch, channels, *sizes) = spec.xp, x.shape
    shape, points = (batch, channels, *grid.shape[1:-1]), prod(grid.shape[1:-1])
    planes = xp.reshape(x, (batch, channels, prod(sizes)))
    grid = xp.reshape(grid, (batch, 1, points, len(sizes)))
    axes = [
        _neighbours(spec, positions(spec, grid[..., -1 - axis], size, sampling), size, sampling)
        for axis, size in enumerate(sizes)
    ]

    def term(corner: tuple[tuple[Array, Array, Array], ...]) -> Array:
        indices, are_there, weights = zip(*corner)
        offsets = indices[0]
        for size, index in zip(sizes[1:], indices[1:]):
            offsets = offsets * spec.indices.count(size) + index
        offsets = stretched(spec.indices, offsets, (batch, channels, points))
        cells = xp.take_along_axis(planes, offsets, axis=2)
        return xp.where(reduce(and_, are_there), cells, spec.constant(0)) * reduce(mul, weights)

    return xp.reshape(reduce(add, map(term, product(*axes))), shape)


def _on_chunk(sampling: Sampling, spec: Spec, x: Array, grid: Array) -> Array:
    return sampled(spec, x, grid[:, 0, ...], sampling)


def _result_shape(op: str, shape: Shape, grid: Shape) -> Shape:
    rank = len(shape) - 2
    if rank not in (2, 3) or len(grid) != len(shape) or grid[-1] != rank or grid[0] != shape[0]:
        raise ShapeError(
            f"{op}: input {shape} and grid {grid} do not fit; give (N, C, H, W) with "
            "(N, h, w, 2), or (N, C, D, H, W) with (N, d, h, w, 3)"
        )
    result = (*shape[:2], *grid[1:-1])
    if 0 in shape and 0 not in result:
        raise ShapeError(f"{op}: input {shape} has no cells to read at grid {grid}; check it first")
    return result


def grid_sample(
    x: TensorLike,
    /,
    grid: TensorLike,
    *,
    mode: Literal["nearest", "linear"] = "linear",
    padding: Literal["zeros", "edge", "reflect"] = "zeros",
    align_corners: bool = False,
) -> RawTensor:
    """Read images or volumes at any points, such as those of a warp.

    Args:
        x: (N, C, H, W), or (N, C, D, H, W).
        grid: (N, h, w, 2), or (N, d, h, w, 3). A point is (x, y) or (x, y, z): the last axis comes
            first, as in PyTorch. -1 and 1 are the input's ends. A NaN coordinate gives NaN.
        mode: "linear" blends the elements around a point, and "nearest" takes one.
        padding: what lies beyond the ends: "zeros", "edge" or "reflect".
        align_corners: put -1 and 1 at the centres of the end elements, and not at their outer
            edges.

    Returns:
        (N, C, h, w), or (N, C, d, h, w). Integers give floats.

    >>> image = rawt.asarray([[[[0, 2], [4, 6]]]])
    >>> image.grid_sample(rawt.asarray([[[[0, 0], [0.5, -0.5]]]])).tolist()
    [[[[3.0, 2.0]]]]
    """
    op = "grid_sample"
    x, grid = in_one_place(op, (x, grid))
    (array, points), spec, result = all_as_floats(op, x, tensor(op, grid))
    require_choice(op, "mode", mode, ("nearest", "linear"))
    require_choice(op, "padding", padding, ("zeros", "edge", "reflect"))
    sampling = Sampling(mode, padding, as_flag(op, "align_corners", align_corners))
    shape = _result_shape(op, tuple(array.shape), tuple(points.shape))
    spec.require_room(op, shape)
    if 0 in shape:
        return blank(result, shape, array, points)
    function, rank = partial(_on_chunk, sampling), array.ndim - 2
    with spec.quiet():
        values = spec.scheduler.map_batches(
            op, function, spec, [array, points[:, None, ...]], [rank, rank + 1], shape[2:]
        )
        return new(result.cast(values), result)

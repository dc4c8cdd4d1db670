"""What the libraries' repaired sums share.

A running total loses up to half a unit at each step, so no library may keep one in float32 for
long. Each has some order of summing that is safe, and its repair keeps to that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._typing import Array, Shape

SAFE_RUN = 128  # this many float32 terms, added in any order, lose less than 1e-5
_DOT_RUN = 4 * SAFE_RUN  # a vectorised loop keeps at least four totals


def axes_of(axis: int | Shape | None, rank: int) -> Shape:
    return tuple(range(rank)) if axis is None else (axis,) if isinstance(axis, int) else axis


def terms(shape: Shape, axes: Sequence[int]) -> int:
    count = 1
    for axis in axes:
        count *= shape[axis]
    return count


def memory_runs(shape: Shape, strides: Sequence[int], axes: Shape) -> list[Shape]:
    """The axes longer than 1, outermost in memory first, in groups that one loop can walk.

    A group lies wholly inside `axes` or wholly outside.
    """
    runs: list[Shape] = []
    for axis in sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])):
        if shape[axis] == 1:
            continue
        outer = runs[-1][-1] if runs else None
        if (
            outer is not None
            and strides[outer] == strides[axis] * shape[axis]
            and (outer in axes) == (axis in axes)
        ):
            runs[-1] += (axis,)
        else:
            runs.append((axis,))
    return runs


def in_double(xp: Any, name: str, has_double: Callable[[Array], bool]) -> Callable[..., Array]:
    """`sum` or `cumulative_sum` with a 64-bit total, for a library whose order is not known."""
    function = getattr(xp, name)
    doubles = [
        (getattr(xp, single), getattr(xp, double))
        for single, double in (("float32", "float64"), ("complex64", "complex128"))
        if hasattr(xp, single) and hasattr(xp, double)
    ]

    def total(x: Array, axis: Any = None, dtype: Any = None, **options: Any) -> Array:
        x = x if dtype is None else xp.astype(x, dtype, copy=False)
        for single, double in doubles:
            if x.dtype == single and terms(x.shape, axes_of(axis, x.ndim)) > SAFE_RUN:
                wide = function(x, axis=axis, dtype=double if has_double(x) else single, **options)
                return xp.astype(wide, single)
        return function(x, axis=axis, dtype=dtype, **options)

    return total


def squares_of_rows(x: Array, dot: Callable[[Array], Array], total: Callable[..., Array]) -> Array:
    """The sum of squares along the last axis, from a vectorised `dot` that takes short rows."""
    length = x.shape[-1]
    if length <= _DOT_RUN:
        return dot(x)
    whole = length // _DOT_RUN * _DOT_RUN
    runs = dot(x[..., :whole].reshape((*x.shape[:-1], length // _DOT_RUN, _DOT_RUN)))
    return total(runs, axis=runs.ndim - 1) + dot(x[..., whole:])

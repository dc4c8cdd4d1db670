"""The compiler's own definitions, in smaller nodes: of primitives, and of steps that it can better.

Each takes the arguments of its node, and may decline by raising `Declined`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from rawt._core.linalg_errors import singular
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import stretched
from rawt.ops._shared.indices import checked_positions
from rawt.shapes._basic import broadcast

_MOST_EQUATIONS = 8  # beyond it LAPACK's call takes less time than its work


class Declined(Exception):
    """The node is left to the library."""


def _declined(*arguments: Any) -> Array:
    raise Declined


def _position(name: str, spec: Spec, x: Array, axis: int) -> Array:
    xp, indices, size = spec.xp, spec.indices, x.shape[axis]
    best = getattr(xp, name)(x, axis=axis, keepdims=True)
    places = xp.reshape(indices.arange(size), (size, *(1,) * (x.ndim - 1 - axis % x.ndim)))
    return xp.min(xp.where((x == best) | (x != x), places, indices.count(size)), axis=axis)


def _rows(spec: Spec, a: Array, b: Array | None = None) -> list[Array]:
    """Of the matrices, beside those of `b`. NumPy too works in float64."""
    if a.shape[-1] > _MOST_EQUATIONS:
        raise Declined
    if b is not None:
        batch = broadcast("solve", a.shape[:-2], b.shape[:-2])
        if batch != a.shape[:-2] or b.shape[-1] > 4 * _MOST_EQUATIONS:
            raise Declined
        a = spec.xp.concat([a, stretched(spec, b, (*batch, *b.shape[-2:]))], axis=a.ndim - 1)
    return [spec.widest.cast(a)[..., row, :] for row in range(a.shape[-2])]


def _eliminated(spec: Spec, rows: list[Array]) -> list[Array]:
    """The rows of the upper triangle, each from its pivot on, by partial pivoting."""
    xp, upper = spec.xp, []
    while rows:
        top, *rest = rows
        for place, row in enumerate(rest):
            is_larger = xp.abs(row[..., :1]) > xp.abs(top[..., :1])
            top, rest[place] = xp.where(is_larger, row, top), xp.where(is_larger, top, row)
        upper.append(top)
        rows = [row[..., 1:] - row[..., :1] * (1 / top[..., :1]) * top[..., 1:] for row in rest]
    return upper


def _solve(op: str, spec: Spec, a: Array, b: Array) -> Array:
    upper, size = _eliminated(spec, _rows(spec, a, b)), a.shape[-1]
    known: list[Array] = []
    for row in reversed(upper):
        rest = row[..., 1 + len(known) :]
        for place, other in enumerate(known, 1):
            rest = rest - row[..., place : place + 1] * other
        known.insert(0, rest / row[..., :1])
    is_singular = upper[0][..., 0] == 0
    for row in upper[1:size]:
        is_singular = is_singular | (row[..., 0] == 0)
    solutions = spec.xp.stack([spec.cast(row) for row in known], axis=a.ndim - 2)
    return spec.tracing.guard(solutions, is_singular, singular(op, a.shape))


def _inverse(spec: Spec, a: Array) -> Array:
    places = spec.indices.arange(a.shape[-1])
    return _solve("inv", spec, a, spec.cast(places[:, None] == places))


def _cholesky(spec: Spec, a: Array) -> Array:
    """It reads the lower triangle, a column at a time."""
    xp, size, places = spec.xp, a.shape[-1], spec.indices.arange(a.shape[-1])
    columns, is_bad = _rows(spec, xp.matrix_transpose(a)), spec.mask.constant(False)
    for k in range(size):
        pivot = columns[k][..., k : k + 1]
        is_bad, root = is_bad | (pivot <= 0), xp.sqrt(pivot)
        below = xp.where(places > k, columns[k] / root, spec.widest.constant(0))
        columns[k] = xp.where(places == k, root, below)
        for later in range(k + 1, size):
            columns[later] = columns[later] - below * below[..., later : later + 1]
    lower = xp.stack([spec.cast(column) for column in columns], axis=a.ndim - 1)
    return spec.tracing.guard(lower, is_bad, singular("cholesky", a.shape))


def _max_pool_backward(spec: Spec, job: WindowJob, x: Array, y: Array, g: Array) -> Array:
    """For windows that tile the input. The first maximum of each, or its first NaN, gets all."""
    if not all(
        a.dilation == 1 and a.kernel == a.stride and not a.before and a.reach == a.size
        for a in job.window
    ):
        raise Declined
    xp, indices, rank = spec.xp, spec.indices, len(job.window)
    sizes = [size for axis in job.window for size in (axis.windows, axis.kernel)]
    windows = xp.reshape(x, (*x.shape[:2], *sizes))
    peaks, shares = (one[(..., *(slice(None), None) * rank)] for one in (y, g))
    taps = [size for axis in job.window for size in (1, axis.kernel)]
    places = xp.reshape(indices.arange(prod(taps)), tuple(taps))
    first = xp.where((windows == peaks) | (windows != windows), places, indices.count(prod(taps)))
    for axis in range(3, windows.ndim, 2):
        first = xp.min(first, axis=axis, keepdims=True)
    return xp.reshape(xp.where(places == first, shares, spec.constant(0)), x.shape)


DEFINITIONS: dict[str, Callable[..., Any]] = {
    "position": lambda _, *arguments: checked_positions.generic(*arguments),
    "argmax": partial(_position, "max"),
    "argmin": partial(_position, "min"),
    "linalg.solve": partial(_solve, "solve"),
    "linalg.inv": _inverse,
    "linalg.cholesky": _cholesky,
    "rawt.max_pool_backward": _max_pool_backward,
    "rawt.attended": _declined,  # see `attention.py`
    "rawt.attended_backward": _declined,
}

"""Differences, gradients, integrals and interpolation of sampled values."""

from __future__ import annotations

from math import pi
from typing import Any

from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import Floats, Operand, as_tensor, cast, inexact, only
from rawt._interop.numpy.functions import provides
from rawt.ops.elementwise.choosing import where
from rawt.ops.manipulation.joining import concat
from rawt.ops.reductions import totals
from rawt.ops.statistics import interpolating
from rawt.shapes._arguments import as_axes, as_axis, require_choice
from rawt.shapes._basic import replaced


@provides()
def diff(
    a: RawTensor,
    n: int = 1,
    axis: int = -1,
    prepend: RawTensor | None = None,
    append: RawTensor | None = None,
) -> RawTensor:
    if n == 0:
        return a
    if prepend is not None or append is not None:
        layer = replaced(a.shape, as_axis("diff", axis, a.shape), 1)
        prepend, append = (
            t if t is None or t.ndim else t.broadcast_to(layer) for t in (prepend, append)
        )
    return totals.diff(a, axis=axis, n=n, prepend=prepend, append=append)


@provides()
def ediff1d(
    ary: RawTensor, to_end: RawTensor | None = None, to_begin: RawTensor | None = None
) -> RawTensor:
    line = ary.flatten()
    parts = (to_begin, line[1:] - line[:-1], to_end)
    return concat([cast(t, ary.dtype, "same_kind") for t in parts if t is not None], axis=None)


def _slopes(f: RawTensor, spacing: Any, edge_order: int) -> RawTensor:
    """Along the first axis. `spacing` is one step, or the coordinates."""
    if len(f) <= edge_order:
        raise ShapeError(f"gradient: an axis has {len(f)} elements; give it over {edge_order}")
    if not getattr(spacing, "ndim", 0):
        inner = (f[2:] - f[:-2]) / (2 * spacing)
        first = second = last = before_last = spacing
    elif spacing.shape != f.shape[:1]:
        raise ShapeError(f"gradient: coordinates have shape {spacing.shape}; give {len(f)}")
    else:
        steps = inexact(spacing).diff().reshape((len(f) - 1,) + (1,) * (f.ndim - 1))
        back, ahead, rises = steps[:-1], steps[1:], f.diff(axis=0) / steps
        inner = (rises[:-1] * ahead + rises[1:] * back) / (back + ahead)
        first, second, before_last, last = steps[:1], steps[1:2], steps[-2:-1], steps[-1:]
    start, end = (f[1:2] - f[:1]) / first, (f[-1:] - f[-2:-1]) / last
    if edge_order == 2:  # the slope of the parabola through three points
        start = start - ((f[2:3] - f[1:2]) / second - start) * (first / (first + second))
        end = end + (end - (f[-2:-1] - f[-3:-2]) / before_last) * (last / (last + before_last))
    return cast(concat([start, inner, end]), f.dtype)


@provides()
def gradient(f: Floats, *varargs: Operand, axis: Any = None, edge_order: int = 1) -> Any:
    require_choice("gradient", "edge_order", edge_order, (1, 2))
    f, axes, spacings = inexact(f), as_axes("gradient", axis, f.shape), varargs or (1.0,)
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: give one step, or a spacing for each of {len(axes)} axes")
    slopes = tuple(
        _slopes(f.swapaxes(0, one), spacing, edge_order).swapaxes(0, one)
        for one, spacing in zip(axes, spacings)
    )
    return slopes[0] if len(slopes) == 1 else slopes


@provides("trapezoid", "trapz")
def trapezoid(
    y: Floats, x: RawTensor | None = None, dx: Operand = 1.0, axis: int = -1
) -> RawTensor:
    axis = as_axis("trapezoid", axis, y.shape) - y.ndim
    if x is not None:
        dx = x.diff(axis=axis) if x.ndim > 1 else x.diff()[(..., *(None,) * (-1 - axis))]
    y, rest = inexact(y), (slice(None),) * (-1 - axis)
    areas: RawTensor = (y[..., 1:, *rest] + y[..., :-1, *rest]) * dx
    return areas.sum(axis=axis) / 2


@provides()
def interp(
    x: Floats,
    xp: RawTensor,
    fp: Floats,
    left: Operand = None,
    right: Operand = None,
    period: Operand = None,
) -> RawTensor:
    if period is not None:
        if not (period := abs(period)):
            raise ValueError("interp: period is 0; give the length of a cycle")
        x, xp = x % period, xp % period
        xp, fp, left, right = xp.sort(), fp[xp.argsort()], None, None
        xp, fp = concat([xp[-1:] - period, xp, xp[:1] + period]), concat([fp[-1:], fp, fp[:1]])
    return interpolating.interp(x, xp, fp, left, right)


@provides()
def unwrap(
    p: Floats, discont: Operand = None, axis: int = -1, *, period: Operand = 2 * pi
) -> RawTensor:
    only(
        "a whole period for integers",
        p.dtype.kind == "f" or as_tensor(period, p).dtype.kind == "f",
        True,
    )
    p, half = inexact(p).swapaxes(axis, -1), period / 2
    jumps = p.diff()
    least = (jumps + half) % period - half
    least = where((least == -half) & (jumps > 0), half, least)
    turns = where(jumps.abs() < (half if discont is None else discont), 0, least - jumps)
    return (p + turns.cumulative_sum(axis=-1, include_initial=True)).swapaxes(axis, -1)

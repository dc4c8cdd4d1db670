"""`np.pad`, which spreads its widths over every axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    Operand,
    Unsupported,
    as_tensor,
    cast,
    is_number,
    on_host,
    only,
)
from rawt._interop.numpy.functions import provides
from rawt.ops.manipulation import padding
from rawt.ops.manipulation.joining import concat
from rawt.shapes._basic import replaced

_STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean", "median": "median"}


def _pairs(widths: Any, rank: int) -> list[list[int]]:
    if type(widths) is int and widths >= 0:
        return [[widths, widths]] * rank
    given, pairs = on_host(widths), np.empty((rank, 2), int)
    if given.dtype.kind not in "iu":
        raise Unsupported(f"pad_width={widths!r}")
    pairs[...] = given
    found: list[list[int]] = pairs.tolist()
    if any(min(pair) < 0 for pair in found):
        raise ValueError(f"pad: pad_width {widths} has a negative width; slice to crop")
    return found


def _between(t: RawTensor, axis: int, pair: list[int], *ends: RawTensor) -> RawTensor:
    before, after = (
        cast(end, t.dtype).broadcast_to(replaced(t.shape, axis, width))
        for end, width in zip(ends, pair)
    )
    return concat([before, t, after], axis=axis)


@provides()
def pad(
    array: RawTensor,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: Operand = None,
    reflect_type: str | None = None,
) -> RawTensor:
    pairs, fill = _pairs(pad_width, array.ndim), constant_values
    if mode != "constant":
        only("constant_values", fill, None)
    if reflect_type is not None:
        only("reflect_type", reflect_type, "even" if mode in ("reflect", "symmetric") else None)
    if mode in ("constant", "empty") and (
        fill is None or (array.dtype.kind in "fc" and is_number(fill))
    ):
        return padding.pad(array, pairs, value=0 if fill is None else fill)
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return padding.pad(array, pairs, mode=mode)
    only("mode", mode, "constant", *_STATISTICS)
    result = array
    for axis, pair in enumerate(pairs):
        if mode == "constant":
            ends = as_tensor(fill, array).broadcast_to((array.ndim, 2))[axis]
            result = _between(result, axis, pair, *ends)
        else:
            with IN_DOUBLE:
                end = getattr(result, _STATISTICS[mode])(axis=axis, keepdims=True)
            end = end.round() if array.dtype.kind in "iu" else end
            result = _between(result, axis, pair, end, end)
    return result.clone() if result is array else result

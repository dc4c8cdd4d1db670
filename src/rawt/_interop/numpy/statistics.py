"""Means, spreads, quantiles, covariances and histograms."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._core.summing import terms
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    Floats,
    Out,
    Unsupported,
    as_indices,
    as_tensor,
    cast,
    guarded,
    inexact,
    on_host,
    only,
)
from rawt._interop.numpy.functions import provides
from rawt._interop.numpy.reductions import masked
from rawt._interop.numpy.shapes import at_least
from rawt._typing import DTypeLike
from rawt.ops.elementwise.choosing import where as select
from rawt.ops.elementwise.dtypes import result_type
from rawt.ops.indexing import counting
from rawt.ops.linalg.norms import diagonal
from rawt.ops.manipulation.joining import concat
from rawt.ops.statistics import histograms, moments, quantiles, skipping
from rawt.shapes._arguments import as_axes, is_sequence, require_rank
from rawt.shapes._basic import reduced


def _at_least_as_wide(a: RawTensor, dtype: Any) -> RawTensor:
    if dtype is None:
        return a
    wanted = a._spec.request("mean", dtype).dtype
    only("the kind of dtype", wanted.kind, "c" if a.dtype.kind == "c" else "f")
    return cast(a, result_type(a, wanted))


def _share(a: RawTensor, axis: Any, keepdims: bool, where: RawTensor, ddof: Any) -> RawTensor:
    """The sum of the chosen elements, over their count less `ddof`."""
    values, chosen = masked(a, where, 0), where.broadcast_to(a.shape)
    counts = (chosen.count_nonzero(axis=axis, keepdims=keepdims) - ddof).maximum(0)
    sums = cast(values, values._spec.working.dtype).sum(axis=axis, keepdims=keepdims)
    return cast(sums / counts, a.dtype)


def _means(name: str, find: Callable[..., RawTensor]) -> None:
    @provides(name)
    def mean(
        a: Floats,
        axis: Any = None,
        dtype: DTypeLike = None,
        out: Out = None,
        keepdims: bool = False,
        *,
        where: RawTensor | None = None,
    ) -> RawTensor:
        if dtype is None and where is None:
            return find(a, axis=axis, keepdims=keepdims)
        a = _at_least_as_wide(a, dtype)
        if where is None:
            return cast(find(a, axis=axis, keepdims=keepdims), dtype)
        where = where & ~a.isnan() if name.startswith("nan") else where
        return cast(_share(inexact(a), axis, keepdims, where, 0), dtype)


def _spreads(name: str, find: Callable[..., RawTensor]) -> None:
    @provides(name)
    def spread(
        a: Floats,
        axis: Any = None,
        dtype: DTypeLike = None,
        out: Out = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: RawTensor | None = None,
        mean: RawTensor | None = None,
        correction: Any = 0,
    ) -> RawTensor:
        a = a if dtype is None else _at_least_as_wide(a, dtype)
        if where is None and mean is None:
            result = find(a, axis=axis, ddof=ddof, correction=correction, keepdims=keepdims)
            return result if dtype is None else cast(result, dtype)
        if ddof and correction:
            raise ValueError(f"{name}: ddof and correction are one thing; give just one")
        a, where = inexact(a), as_tensor(True, a) if where is None else where
        where = where & ~a.isnan() if name.startswith("nan") else where
        offsets = masked(a - (_share(a, axis, True, where, 0) if mean is None else mean), where, 0)
        result = _share((offsets * offsets.conj()).real, axis, keepdims, where, ddof or correction)
        return cast(result.sqrt() if name.endswith("std") else result, dtype)


def _quantiles(prefix: str) -> None:
    middle, find = getattr(quantiles, f"{prefix}median"), getattr(quantiles, f"{prefix}quantile")

    @provides(f"{prefix}median")
    def median(
        a: Floats,
        axis: Any = None,
        out: Out = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Any:
        return middle(a, axis, keepdims=keepdims)

    @provides(f"{prefix}quantile")
    def quantile(
        a: Floats,
        q: Any,
        axis: Any = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: RawTensor | None = None,
    ) -> Any:
        return find(a, q, axis, method=method, keepdims=keepdims, weights=weights)

    @provides(f"{prefix}percentile")
    def percentile(
        a: Floats,
        q: Any,
        axis: Any = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: RawTensor | None = None,
    ) -> Any:
        error = ValueError(f"{prefix}percentile: q must be from 0 to 100")
        if isinstance(q, RawTensor):
            q = inexact(guarded(q, (q < 0) | (q > 100), error))
        elif not np.all(((q := on_host(q)) >= 0) & (q <= 100)):
            raise error
        return find(a, q / 100, axis, method=method, keepdims=keepdims, weights=weights)


for _prefix, _module in (("", moments), ("nan", skipping)):
    _means(f"{_prefix}mean", getattr(_module, f"{_prefix}mean"))
    _quantiles(_prefix)
    for _name in (f"{_prefix}var", f"{_prefix}std"):
        _spreads(_name, getattr(_module, _name))


@provides()
def average(
    a: Floats,
    axis: Any = None,
    weights: RawTensor | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    axes = as_axes("average", axis, a.shape)
    if weights is None:
        result = moments.mean(a, axis=axes, keepdims=keepdims)
        total = as_tensor(terms(a.shape, axes), a) if returned else result
    else:
        a = inexact(a)
        weights = cast(weights, result_type(a, weights))
        if weights.shape != a.shape:
            if axis is None or weights.shape != tuple(a.shape[i] for i in axes):
                raise ShapeError(
                    f"average: weights have shape {weights.shape}; give them a's, {a.shape}, or "
                    "name the axes that they go along"
                )
            others = reduced(tuple(range(a.ndim)), axes, False)
            weights = weights.permute_dims(np.argsort(axes).tolist()).expand_dims(others)
        total = weights.sum(axis=axes, keepdims=keepdims)
        error = ZeroDivisionError("average: the weights add up to 0; give one that is not 0")
        result = (a * weights).sum(axis=axes, keepdims=keepdims) / guarded(total, total == 0, error)
    return (result, total.broadcast_to(result.shape).astype(result.dtype)) if returned else result


def _variables(t: RawTensor, rowvar: bool) -> RawTensor:
    if t.ndim > 2:
        raise ShapeError(f"cov: shape {t.shape} has more than 2 axes; reshape it")
    return at_least(2, t) if rowvar or t.ndim < 2 else t.mT


def _checked_weights(name: str, weights: RawTensor, count: int) -> RawTensor:
    if weights.shape != (count,):
        raise ShapeError(f"cov: {name} have shape {weights.shape}; give one for each of {count}")
    is_bad = (weights < 0) | (weights != weights.round()) if name == "fweights" else weights < 0
    error = ValueError(f"cov: {name} must not be negative, and fweights must be whole numbers")
    return guarded(weights, is_bad, error)


@provides()
def cov(
    m: RawTensor,
    y: RawTensor | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: RawTensor | None = None,
    aweights: RawTensor | None = None,
    *,
    dtype: DTypeLike = None,
) -> RawTensor:
    with IN_DOUBLE:
        rows = [inexact(_variables(t, rowvar)) for t in (m, y) if t is not None]
    x = cast(concat(rows) if y is not None else rows[0], dtype)
    ddof, count = int(not bias) if ddof is None else ddof, x.shape[1]
    given = {"fweights": fweights, "aweights": aweights}
    factors = [
        cast(_checked_weights(name, t, count), x._spec.real.dtype)
        for name, t in given.items()
        if t is not None
    ]
    offsets: RawTensor
    if not factors:
        offsets = x - x.mean(axis=1, keepdims=True)
        return (offsets @ offsets.conj().mT / max(count - ddof, 0)).squeeze()
    weights = factors[0] if len(factors) == 1 else factors[0] * factors[1]
    offsets, total = x - average(x, 1, weights, keepdims=True), weights.sum()
    lost = ddof if aweights is None else ddof * (weights * factors[-1]).sum() / total
    scatter: RawTensor = offsets @ (offsets * weights).conj().mT / (total - lost).maximum(0)
    return scatter.squeeze()


@provides()
def corrcoef(
    x: RawTensor, y: RawTensor | None = None, rowvar: bool = True, *, dtype: DTypeLike = None
) -> RawTensor:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    spreads = diagonal(c).real.sqrt()
    c = c / spreads[:, None] / spreads
    return c.clip(-1, 1) if c.dtype.kind == "f" else c.real.clip(-1, 1) + 1j * c.imag.clip(-1, 1)


@provides()
def histogram(
    a: Floats,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: RawTensor | None = None,
) -> tuple[RawTensor, RawTensor]:
    if isinstance(bins, str):
        raise Unsupported(f"bins={bins!r}")
    return histograms.histogram(a, bins, range, density=bool(density), weights=weights)


@provides()
def histogram2d(
    x: Floats,
    y: Floats,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: RawTensor | None = None,
) -> tuple[RawTensor, ...]:
    require_rank("histogram2d", x.shape, 1, 1)
    only("the shape of y", y.shape, x.shape)
    pairs = zip(
        (x, y),
        bins if is_sequence(bins) and len(bins) == 2 else (bins, bins),
        (None, None) if range is None else range,
    )
    edges = across, down = [histogram_bin_edges(*arguments) for arguments in pairs]
    # Each axis has one more bin at either end, for what lies outside.
    i, j = (e.searchsorted(t, "right") - (t == e[-1]).astype(int) for e, t in zip(edges, (x, y)))
    shape = len(across) + 1, len(down) + 1
    counts = counting.bincount(i * shape[1] + j, weights, prod(shape)).reshape(shape)[1:-1, 1:-1]
    counts = counts.astype(float)
    if density:
        counts = counts / counts.sum() / across.diff()[:, None] / down.diff()
    return counts, across, down


@provides()
def histogram_bin_edges(
    a: Floats, bins: Any = 10, range: Any = None, weights: RawTensor | None = None
) -> RawTensor:
    return histogram(a, bins, range, None, weights)[1]


@provides()
def bincount(x: Any, /, weights: RawTensor | None = None, minlength: int = 0) -> RawTensor:
    if weights is not None and isinstance(x, np.ndarray | list):  # a constant fixes the length
        minlength = max(minlength, int(on_host(x).max(initial=-1)) + 1)
    return counting.bincount(as_indices(x, x if weights is None else weights), weights, minlength)


@provides()
def digitize(x: RawTensor, bins: RawTensor, right: bool = False) -> RawTensor:
    require_rank("digitize", bins.shape, 1, 1)
    side: Any = "left" if right else "right"
    if len(bins) < 2:
        return bins.searchsorted(x, side=side)
    falls = (bins[1:] < bins[:-1]).any()
    error = ValueError("digitize: bins both rise and fall; sort them")
    bins = guarded(bins, falls & (bins[1:] > bins[:-1]).any(), error)
    places = select(falls, bins.flip(), bins).searchsorted(x, side=side)
    return select(falls, len(bins) - places, places)

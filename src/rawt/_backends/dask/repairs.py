"""What array-api-compat's Dask namespace lacks or gets wrong. Only `nonzero` computes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from operator import attrgetter
from typing import Any

import dask.array as da
import numpy as np

from rawt import _dtypes
from rawt._backends.dask import reductions, tall
from rawt._backends.dask.tasks import (
    OnChunks,
    as_counted,
    map_batches,
    map_cells,
    without_empty_chunks,
)
from rawt._core.host import host_spec
from rawt._core.primitives import (
    ELEMENTWISE,
    Fourier,
    LinearAlgebra,
    Primitives,
    bound,
    primitives,
)
from rawt._core.spec import Spec
from rawt._typing import Array, Shape

_NUMPY = host_spec(_dtypes.bool_).xp


def _call_numpy(name: str, options: dict[str, Any], spec: Spec, *chunks: Array) -> Any:
    return attrgetter(name)(spec.xp)(*chunks, **options)


def _task(name: str, **options: Any) -> OnChunks:
    return OnChunks(partial(_call_numpy, name, options), _dtypes.bool_)


def _elementwise(name: str) -> Callable[..., Array]:
    def call(*arrays: Any) -> Array:
        if type(arrays[-1]) is float:
            arrays = (arrays[0], da.from_array(_cast(arrays[0].dtype, arrays[1])))
        dtype = getattr(_NUMPY, name)(*[np.empty(0, x.dtype) for x in arrays]).dtype
        return map_cells(name, _task(name), dtype, *arrays)

    return call


def _tidy(name: str, function: Callable[..., Array]) -> Callable[..., Array]:
    """Dask fails on empty arrays in many ways, but their results need no values to be known."""

    def call(*args: Any, **options: Any) -> Array:
        if all(x.size for x in args if isinstance(x, da.Array)):
            return function(
                *[without_empty_chunks(x) if isinstance(x, da.Array) else x for x in args],
                **options,
            )
        blanks = [
            np.broadcast_to(np.zeros((), x.dtype), x.shape) if isinstance(x, da.Array) else x
            for x in args
        ]
        return from_numpy(np.array(attrgetter(name)(_NUMPY)(*blanks, **options)))

    return call


def from_numpy(host: Array) -> Array:
    return da.from_array(host, chunks="auto" if host.size else -1, name=False)


def _creator(function: Callable[..., Array]) -> Callable[..., Array]:
    def create(shape: Shape, *value: Any, dtype: Any, device: Any) -> Array:
        return function(shape, *value, dtype=dtype, chunks="auto" if prod(shape) else -1)

    return create


def reshape(x: Array, shape: Shape) -> Array:
    try:
        return da.reshape(x, shape)
    except NotImplementedError:  # Dask only merges or splits axes, so do one and then the other
        return da.reshape(da.reshape(x, (x.size,)), shape)


def _broadcast_to(x: Array, shape: Shape) -> Array:
    if 0 in shape:
        return da.empty(shape, dtype=x.dtype, chunks=-1)
    x = reshape(without_empty_chunks(x), (1,) * (len(shape) - x.ndim) + x.shape)
    sizes = [own if size > 1 else "auto" for own, size in zip(x.chunks, x.shape)]
    return da.broadcast_to(x, shape, da.core.normalize_chunks(tuple(sizes), shape, dtype=x.dtype))


def _joined(name: str, function: Callable[..., Array]) -> Callable[..., Array]:
    def join(arrays: list[Array], axis: int = 0) -> Array:
        if filled := [without_empty_chunks(x) for x in arrays if x.size]:
            return function(filled, axis=axis)
        return from_numpy(
            getattr(_NUMPY, name)([np.empty(x.shape, x.dtype) for x in arrays], axis=axis)
        )

    return join


def _along_axis(name: str, result_dtype: Any = None) -> Callable[..., Array]:
    """A function of whole lanes, whose result has the shape of its last argument."""

    def call(*arrays: Array, axis: int = -1, **options: Any) -> Array:
        lanes = [da.moveaxis(x, axis, -1) for x in arrays]
        result = (lanes[-1].shape[-1:], result_dtype or lanes[0].dtype)
        (mapped,) = map_batches(
            name, _task(name, axis=-1, **options), lanes, [1] * len(lanes), [result]
        )
        return da.moveaxis(mapped, -1, axis)

    return call


def _take(x: Array, indices: Array, axis: int) -> Array:
    if x.dtype.kind != "c":
        return x[(slice(None),) * axis + (indices,)]
    # Dask's own indexing gives a false ComplexWarning.
    lanes, result = da.moveaxis(x, axis, -1), (indices.shape, x.dtype)
    (taken,) = map_batches("take", _task("take", axis=-1), [lanes, indices], [1, 1], [result])
    return da.moveaxis(taken, -1, axis)


def _matmul(left: Array, right: Array) -> Array:
    if left.shape[-1] != right.shape[-2]:  # Dask would broadcast a size of 1
        raise ValueError(f"matmul: shapes {left.shape} and {right.shape} do not match")
    if not left.size or not right.size:  # Dask would divide by the size of a chunk
        return da.zeros(
            (
                *np.broadcast_shapes(left.shape[:-2], right.shape[:-2]),
                left.shape[-2],
                right.shape[-1],
            ),
            dtype=left.dtype,
        )
    # Dask adds up the chunks' products of integers in 64 bits.
    return da.matmul(left, right).astype(np.result_type(left.dtype, right.dtype))


def _searchsorted(ordered: Array, values: Array, side: str = "left") -> Array:
    task = _task("searchsorted", side=side)
    return map_batches("searchsorted", task, [ordered, values], [1, 0], [((), np.int64)])[0]


def _nonzero(mask: Array) -> tuple[Array]:
    """Every rawt tensor has a known shape, so the count is computed now; the positions are not."""
    if not mask.size:
        return (from_numpy(np.empty(0, np.int64)),)
    positions = da.arange(mask.size, chunks=mask.chunks, dtype=np.int64)[mask].compute_chunk_sizes()
    return (as_counted(positions) if positions.size else from_numpy(np.empty(0, np.int64)),)


def _factorisation(name: str) -> Callable[..., Any]:
    def call(*arrays: Array, **options: Any) -> Any:
        # NumPy says what shapes and dtypes come out, when given a batch of no matrices.
        blanks = [np.empty((0, *x.shape[-2:]), x.dtype) for x in arrays]
        sample = getattr(_NUMPY.linalg, name)(*blanks, **options)
        results = [
            (x.shape[1:], x.dtype) for x in (sample if isinstance(sample, tuple) else [sample])
        ]
        mapped = map_batches(
            name, _task(f"linalg.{name}", **options), arrays, [2] * len(arrays), results
        )
        return mapped if isinstance(sample, tuple) else mapped[0]

    return call


def _fourier(name: str) -> Callable[..., Array]:
    def call(x: Array, norm: str, **extent: Any) -> Array:
        axes = extent.get("axes") or (extent["axis"],)
        last = tuple(range(-len(axes), 0))
        extent |= {"axes": last} if "axes" in extent else {"axis": -1}
        x = da.moveaxis(x, axes, last)
        sample = getattr(_NUMPY.fft, name)(np.empty((0, *x.shape[-len(axes) :]), x.dtype), **extent)
        task = _task(f"fft.{name}", norm=norm, **extent)
        (result,) = map_batches(name, task, [x], [len(axes)], [(sample.shape[1:], sample.dtype)])
        return da.moveaxis(result, last, axes)

    return call


def repaired(library: Any) -> Primitives:
    functions: dict[str, Any] = {
        name: getattr(library, name)
        for name in "prod max min all any argmax argmin flip moveaxis permute_dims".split()
    } | {
        "sum": reductions.total,
        "cumulative_sum": reductions.running_total,
        "cumulative_prod": lambda x, axis=0, dtype=None: da.cumprod(x, axis, dtype or x.dtype),
        "matmul": _matmul,
        "matrix_transpose": lambda x: da.swapaxes(x, -1, -2),
        "reshape": reshape,
        "take": _take,
        "take_along_axis": _along_axis("take_along_axis"),
        "sort": _along_axis("sort"),
        "argsort": _along_axis("argsort", np.int64),
        "searchsorted": _searchsorted,
    }
    factorisations = "cholesky det slogdet inv solve eig eigvals eigh eigvalsh"
    transforms = "fft ifft rfft irfft hfft ihfft fftn ifftn rfftn irfftn"
    return primitives(
        library,
        **{name: _elementwise(name) for name in ELEMENTWISE if name not in ("real", "imag")},
        **{name: _tidy(name, function) for name, function in functions.items()},
        **{name: _creator(getattr(da, name)) for name in ("zeros", "empty", "full")},
        arange=lambda count, dtype, device: da.arange(
            count, dtype=dtype, chunks="auto" if count else 1
        ),
        astype=lambda x, dtype: map_cells("astype", partial(_cast, dtype), dtype, x),
        broadcast_to=_broadcast_to,
        concat=_joined("concat", da.concatenate),
        stack=_joined("stack", da.stack),
        nonzero=_nonzero,
        linalg=bound(
            LinearAlgebra,
            library.linalg,
            diagonal=_tidy("linalg.diagonal", lambda x, offset: da.diagonal(x, offset, -2, -1)),
            **{name: _factorisation(name) for name in factorisations.split()},
            **{
                name: partial(getattr(tall, name), _factorisation(name))
                for name in ("qr", "svd", "svdvals")
            },
        ),
        fft=bound(Fourier, library.fft, **{name: _fourier(name) for name in transforms.split()}),
    )


def _cast(dtype: Any, chunk: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(chunk).astype(dtype)

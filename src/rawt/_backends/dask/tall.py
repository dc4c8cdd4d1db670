"""Factorisations of a matrix whose rows lie in many chunks, a few of which are held at a time.

Each chunk is reduced to a triangle by Householder's method, and so is each stack of triangles. The
last one has the singular values and the right vectors of the whole.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.graph_manipulation import bind

from rawt._backends.dask.tasks import OnChunks, map_batches, meta, without_empty_chunks
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg._least_squares import Fit, least_squares

_LEAST_SHRINKING = 4  # the rows of a chunk, over those that are left of it
_STACKED = 8  # triangles


def _merged(x: Array, least: int) -> Array:
    """With whole rows, and at least so many in each chunk if there are that many."""
    x, sizes = without_empty_chunks(x), [0]
    if x.numblocks[-1] > 1:
        x = x.rechunk({x.ndim - 2: "auto", x.ndim - 1: -1})
    for size in x.chunks[-2]:
        sizes[-1:] = [sizes[-1] + size] if sizes[-1] < least else [sizes[-1], size]
    if sizes[-1] < least:
        sizes[-2:] = [sum(sizes[-2:])]
    return x.rechunk({x.ndim - 2: tuple(sizes)})


def _levels(x: Array, task: Callable[[Array], Array], height: int) -> list[Array]:
    """`x`, and then what `task` leaves of each level, down to one chunk of `height` rows."""
    levels = [_merged(x, _LEAST_SHRINKING * height)]
    while True:
        x = levels[-1]
        chunks = (*x.chunks[:-2], (height,) * x.numblocks[-2], x.chunks[-1])
        left = x.map_blocks(task, chunks=chunks, meta=meta(x.ndim, x.dtype), token="qr")
        if x.numblocks[-2] == 1:
            return [*levels, left]
        levels.append(_merged(left, _STACKED * height))


def _is_tall(x: Array) -> bool:
    return bool(x.size and x.numblocks[-2] > 1 and x.shape[-2] > _LEAST_SHRINKING * x.shape[-1])


def _triangle_of_chunk(chunk: Array) -> Array:
    return np.linalg.qr(chunk, "r")


def _triangles(x: Array) -> list[Array]:
    """The last is the `R` of a tall matrix."""
    return _levels(x, _triangle_of_chunk, x.shape[-1])


@np.errstate(all="ignore")
def _basis_of_chunk(chunk: Array, triangle: Array, turn: Array) -> Array:
    basis, again = np.linalg.qr(chunk)
    room = np.abs(triangle).max(-2, keepdims=True) * (64 * np.finfo(chunk.dtype).eps)
    if (np.abs(again - triangle) > room).any():
        raise ValueError(
            "qr: the Dask array gave other values when it was read again; persist it first"
        )
    return basis @ turn


def _basis(levels: list[Array], turn: Array) -> Array:
    """`Q @ turn`. The matrix is read again, or its chunks would all be kept until `R` was known."""
    index = tuple(range(turn.ndim))
    for x, left in reversed(list(pairwise(levels))):
        chunks = (*x.chunks[:-2], x.shape[-1], -1)
        left, turn = left.rechunk(chunks), turn.rechunk(chunks)
        x = bind(x, [left, turn], seed=turn.name) if x is levels[0] else x
        turn = da.blockwise(
            _basis_of_chunk,
            *(index, x, index, left, index, turn, index),
            align_arrays=False,
            adjust_chunks={x.ndim - 2: x.chunks[-2]},
            meta=meta(x.ndim, x.dtype),
            token="qr",
        )
    return turn


def qr(whole: Callable[..., Any], x: Array, mode: str) -> Any:
    if mode != "reduced" or not _is_tall(x):
        return whole(x, mode=mode)
    levels = _triangles(x)
    identity = da.eye(x.shape[-1], chunks=x.shape[-1], dtype=x.dtype)
    return _basis(levels, da.broadcast_to(identity, levels[-1].shape)), levels[-1]


def svd(whole: Callable[..., Any], x: Array, full_matrices: bool) -> Any:
    if not full_matrices and _is_tall(turned := da.swapaxes(x, -1, -2)):
        u, values, vh = svd(whole, turned, False)
        return da.swapaxes(vh, -1, -2), values, da.swapaxes(u, -1, -2)
    if full_matrices or not _is_tall(x):
        return whole(x, full_matrices=full_matrices)
    levels = _triangles(x)
    u, values, vh = whole(levels[-1], full_matrices=False)
    return _basis(levels, u), values, vh


def svdvals(whole: Callable[..., Any], x: Array) -> Array:
    x = da.swapaxes(x, -1, -2) if x.shape[-1] > x.shape[-2] else x
    return whole(_triangles(x)[-1] if _is_tall(x) else x)


@np.errstate(all="ignore")
def _smaller_system(unknowns: int, chunk: Array) -> Array:
    """A matrix beside its right sides, with the same fits. Its last row has what none can reach."""
    (basis, triangle), sides = np.linalg.qr(chunk[..., :unknowns]), chunk[..., unknowns:]
    reached = basis.mT.conj() @ sides
    missed = np.linalg.norm(sides - basis @ reached, axis=-2, keepdims=True)
    return np.block([[triangle, reached], [np.zeros_like(triangle[..., :1, :]), missed]])


def _beside(a: Array, b: Array) -> Array:
    return np.concatenate([a, b], -1)


def _fit_of_system(unknowns: int, cutoff: float, rounding: float, spec: Spec, x: Array) -> Fit:
    return least_squares(spec, x[..., :unknowns], x[..., unknowns:], cutoff, rounding)


def fitted(spec: Spec, a: Array, b: Array, cutoff: float, rounding: float) -> Any:
    """`least_squares` in one pass, for matrices that each have their own right sides."""
    if not _is_tall(a) or a.shape[:-2] != b.shape[:-2] or not b.size:
        return None
    unknowns, sides, real = a.shape[-1], b.shape[-1], spec.real.native
    a = _merged(a, 1)
    index = tuple(map(str, range(a.ndim - 1)))
    both = da.blockwise(
        _beside,
        *((*index, "both"), a, (*index, "a"), b.rechunk((*a.chunks[:-1], -1)), (*index, "b")),
        new_axes={"both": unknowns + sides},
        concatenate=True,
        meta=meta(a.ndim, spec.native),
    )
    system = _levels(both, partial(_smaller_system, unknowns), unknowns + 1)[-1]
    task = OnChunks(partial(_fit_of_system, unknowns, cutoff, rounding), spec.dtype)
    results = [
        ((unknowns, sides), spec.native),
        ((sides,), real),
        ((), np.int64),
        ((unknowns,), real),
    ]
    return tuple(map_batches("lstsq", task, [system], [2], results))

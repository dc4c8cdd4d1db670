"""NumPy's kernels for distances: a matrix product where that is accurate, and else machine code.

The code never stores the differences. It runs on tiles of a few sizes, so that a new number of
points seldom compiles anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from itertools import product
from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.linalg.distances import (
    distances,
    distances_backward,
    needs_scales,
    of_blocks,
    pulls,
    result_shape,
)
from rawt.shapes._basic import blocks

_LEAST_WORK = 2**18  # differences
_LEAST_FOR_PRODUCT = 48  # points in each set, and coordinates
_GATHERING_COST = 64  # of a pair that is picked out, over that of one in a tile
_TILE = 2**16  # pairs
_SIDE = 2**8  # points, along a side of a tile where there are many along both

Pair = tuple[Array, Array]
# A library that borrows these kernels puts its own here, or its threads would wait for NumPy's.
matmul: ContextVar[Callable[[Array, Array], Array]] = ContextVar("rawt_matmul", default=np.matmul)


def _power_near(size: int, most: int) -> int:
    return min(1 << (size - 1).bit_length(), most)


def _tile(count: int, height: int, width: int) -> Shape:
    """Its members of the batch, its rows and its columns."""
    rows = _power_near(height, _TILE // _power_near(width, _SIDE))
    columns = _power_near(width, _TILE // rows)
    return _power_near(count, _TILE // (rows * columns)), rows, columns


def _places(shape: Shape, tile: Shape) -> Iterator[tuple[slice, ...]]:
    return product(*[[slice(k, k + n) for k in range(0, size, n)] for size, n in zip(shape, tile)])


def _corner(x: Array, shape: Shape) -> Array:
    return x[tuple(map(slice, shape))]


def _padded(x: Array, shape: Shape) -> Array:
    if x.shape == shape:
        return np.ascontiguousarray(x)
    filled = np.zeros(shape, x.dtype)
    _corner(filled, x.shape)[...] = x
    return filled


def _as_batch(x: Array, batch: tuple[int, ...]) -> Array:
    return np.broadcast_to(x, batch + x.shape[-2:]).reshape(-1, *x.shape[-2:])


def _suits_product(a: Array, b: Array, p: float) -> bool:
    return p == 2 and min(*a.shape[-2:], b.shape[-2]) >= _LEAST_FOR_PRODUCT


def _close_pairs(is_close: Array, size: int) -> Iterator[tuple[Array, ...]] | None:
    """Their members of the batch, rows and columns, a few at a time. None if there are many.

    A pair is close if it is less than half as far apart as its first point is from the centre. For
    any other, products of the points cancel fewer than 4 bits.
    """
    if np.count_nonzero(is_close) * _GATHERING_COST > is_close.size:
        return None
    places = np.flatnonzero(is_close)
    parts = blocks(places.shape, max(_TILE // size, 1))
    return (np.unravel_index(places[part], is_close.shape) for part in parts)


def _by_product(a: Array, b: Array) -> Array | None:
    """Euclidean distances, from the squares of the points less twice their products."""
    size, centre = a.shape[2], b.mean(1, keepdims=True)
    left, right = (np.ones((*x.shape[:2], size + 2), centre.dtype) for x in (a, b))
    for x, extended, place in ((a, left, size), (b, right, size + 1)):
        moved = np.subtract(x, centre, extended[..., :size])
        extended[..., place] = np.vecdot(moved, moved)
    right[..., :size] *= -2
    squares = matmul.get()(left, right.mT)
    if (pairs := _close_pairs(squares < left[..., size, None] / 4, size)) is None:
        return None
    for members, rows, columns in pairs:
        differences = a[members, rows] - b[members, columns]
        squares[members, rows, columns] = np.vecdot(differences, differences)
    return np.sqrt(squares, squares)


def _of_tile(spec: Spec, a: Array, b: Array, p: float, is_scaled: bool) -> Array:
    return of_blocks(spec, spec.xp.matrix_transpose(a)[:, None], b[:, None], p, is_scaled)


def _by_tiles(spec: Spec, a: Array, b: Array, p: float, is_scaled: bool) -> Array | None:
    result, size = np.empty((*a.shape[:2], b.shape[1]), spec.native), a.shape[2]
    count, height, width = tile = _tile(*result.shape)
    for members, columns in _places(result.shape[::2], tile[::2]):
        others = _padded(b[members, columns].mT, (count, size, width))
        for (rows,) in _places(a.shape[1:2], (height,)):
            points = _padded(a[members, rows], (count, height, size))
            if (found := eager.called(_of_tile, spec, [points, others], p, is_scaled)) is None:
                return None
            part = result[members, rows, columns]
            part[...] = _corner(found[0], part.shape)
    return result


@distances.register(NumPyBackend)
def _distances(spec: Spec, a: Array, b: Array, p: float) -> Array | None:
    shape, result = result_shape(a, b), None
    if prod(shape) * a.shape[-1] < _LEAST_WORK:
        return None
    is_scaled = needs_scales(spec, a, b, p)
    a, b = (_as_batch(x, shape[:-2]) for x in (a, b))
    if _suits_product(a, b, p) and not is_scaled:
        result = _by_product(a, b)
    result = _by_tiles(spec, a, b, p, is_scaled) if result is None else result
    return None if result is None else result.reshape(shape)


def _pulls_of_tile(spec: Spec, g: Array, y: Array, a: Array, b: Array, p: float) -> list[Array]:
    terms = pulls(spec, a[..., None] - b[..., None, :], g[:, None], y[:, None], p)
    return [spec.xp.sum(terms, axis=3), spec.xp.sum(terms, axis=2)]


def _pulls_by_tiles(spec: Spec, g: Array, y: Array, a: Array, b: Array, p: float) -> Pair | None:
    size, a, b = a.shape[2], a.mT, b.mT
    of_a, of_b, tile = np.zeros(a.shape), np.zeros(b.shape), _tile(*y.shape)
    for members, rows, columns in _places(y.shape, tile):
        keys = (members, slice(None), rows), (members, slice(None), columns)
        given = [_padded(x[members, rows, columns], tile) for x in (g, y)]
        given += [_padded(x[key], (tile[0], size, n)) for x, key, n in zip((a, b), keys, tile[1:])]
        if (found := eager.called(_pulls_of_tile, spec, given, p)) is None:
            return None
        for total, key, share in zip((of_a, of_b), keys, found):
            total[key] += _corner(share, total[key].shape)
    return spec.cast(of_a).mT, spec.cast(-of_b).mT


def _pulls_by_product(spec: Spec, g: Array, y: Array, a: Array, b: Array) -> Pair | None:
    left, right = a - (centre := b.mean(1, keepdims=True)), b - centre
    is_close = y <= np.sqrt(np.vecdot(left, left))[..., None] / 2
    if (pairs := _close_pairs(is_close, a.shape[2])) is None:
        return None
    weights = g / y
    weights[is_close] = 0
    of_a = left * weights.sum(2)[..., None] - matmul.get()(weights, right)
    of_b = right * weights.sum(1)[..., None] - matmul.get()(weights.mT, left)
    for pair in pairs:
        members, rows, columns = pair = tuple(x[y[pair] != 0] for x in pair)
        differences = a[members, rows] - b[members, columns]
        terms = pulls(spec, differences, g[pair][:, None], y[pair][:, None], 2)
        np.add.at(of_a, (members, rows), terms)
        np.subtract.at(of_b, (members, columns), terms)
    return (of_a, of_b) if np.isfinite(of_a).all() and np.isfinite(of_b).all() else None


@distances_backward.register(NumPyBackend)
@np.errstate(all="ignore")
def _distances_backward(
    spec: Spec, g: Array, y: Array, a: Array, b: Array, p: float
) -> Pair | None:
    if y.size * a.shape[-1] < _LEAST_WORK:
        return None
    batch, is_plain = y.shape[:-2], _suits_product(a, b, p) and not needs_scales(spec, a, b, p)
    g, y, a, b = (_as_batch(x, batch) for x in (g, y, a, b))
    found = (is_plain and _pulls_by_product(spec, g, y, a, b)) or _pulls_by_tiles(
        spec, g, y, a, b, p
    )
    return found and (found[0].reshape(batch + a.shape[1:]), found[1].reshape(batch + b.shape[1:]))

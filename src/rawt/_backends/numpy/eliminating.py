"""Elimination and substitution in place, on a batch along the first axis, with NumPy alone.

Each goes by halves, so that nearly all the work on a large matrix is in products.
"""

from __future__ import annotations

import numpy as np

from rawt._backends.numpy.products import is_moderate
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg._elimination import pivot_sizes

_PANEL = 8  # columns that are eliminated one by one
_TRIANGLE = 32  # rows that are substituted one by one


def substitute(a: Array, x: Array, upper: bool, is_unit: bool = False) -> None:
    """Overwrites the right sides `x` with the solutions."""
    size = a.shape[-1]
    if size > _TRIANGLE:
        first, second = (slice(size // 2), slice(size // 2, size))[:: -1 if upper else 1]
        substitute(a[:, first, first], x[:, first], upper, is_unit)
        x[:, second] -= a[:, second, first] @ x[:, first]
        substitute(a[:, second, second], x[:, second], upper, is_unit)
        return
    if len(a) == 1 and x.shape[-1] < _TRIANGLE:  # one call, which finds nothing to eliminate
        way = slice(None, None, 1 if upper else -1)
        triangle = np.triu(a[0, way, way])
        if is_unit:
            np.fill_diagonal(triangle, 1)
        if triangle.diagonal().all() and is_moderate(triangle) and is_moderate(x):
            x[0, way] = np.linalg.solve(triangle, x[0, way])
            return
    for k in range(size)[:: -1 if upper else 1]:
        known, row = slice(k + 1, size) if upper else slice(k), x[:, k : k + 1]
        row -= a[:, k : k + 1, known] @ x[:, known]
        if not is_unit:
            row /= a[:, k : k + 1, k : k + 1]


def _eliminate_panel(spec: Spec, a: Array, pivots: Array) -> None:
    """In a copy whose axes are reversed, so that each step runs along the rows and the batch."""
    panel, members = a.T.copy(), np.arange(len(a))
    for k in range(pivots.shape[1]):
        pivots[:, k] = at = pivot_sizes(spec, panel[k, k:]).argmax(0) + k
        row = panel[:, at, members]
        panel[:, at, members] = panel[:, k]
        panel[:, k], factors = row, panel[k, k + 1 :]
        factors /= np.where(row[k] == 0, 1, row[k])
        panel[k + 1 :, k + 1 :] -= panel[k + 1 :, k : k + 1] * factors
    a[...] = panel.T


def order_of(pivots: Array, count: int) -> Array:
    """Which of so many rows ends in each place."""
    if len(pivots) == 1:  # Python's own containers are far quicker to index
        places = np.arange(count)
        moved: dict[int, int] = {}
        for k, at in enumerate(pivots[0].tolist()):
            moved[k], moved[at] = moved.get(at, at), moved.get(k, k)
        places[list(moved)] = list(moved.values())
        return places[None]
    order, starts = np.tile(np.arange(count), len(pivots)), np.arange(len(pivots)) * count
    for k, at in enumerate((pivots + starts[:, None]).T):
        order[k::count], order[at] = order[at], order[k::count].copy()
    return order.reshape(-1, count)


def _exchange(x: Array, pivots: Array) -> None:
    order = order_of(pivots, x.shape[1])
    members, rows = np.nonzero(order != np.arange(x.shape[1]))
    x[members, rows] = x[members, order[members, rows]]


def eliminate(spec: Spec, a: Array, pivots: Array) -> None:
    """Overwrites `a` with its factors, and fills `pivots`."""
    rows, columns = a.shape[1:]
    if columns <= _PANEL * (1 if len(a) == 1 else 2):
        return _eliminate_panel(spec, a, pivots)
    half = min(columns // 2, rows)
    left, right = a[..., :half], a[..., half:]
    eliminate(spec, left, pivots[:, :half])
    _exchange(right, pivots[:, :half])
    substitute(left[:, :half], right[:, :half], False, is_unit=True)
    if rows > half:
        right[:, half:] -= left[:, half:] @ right[:, :half]
        eliminate(spec, right[:, half:], pivots[:, half:])
        _exchange(left[:, half:], pivots[:, half:])
        pivots[:, half:] += half

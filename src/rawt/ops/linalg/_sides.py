"""Many right sides for one matrix, which is then neither copied nor factorised again."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod

from rawt._core.base import RawTensor, new
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg.products import product
from rawt.shapes._sizes import is_within

Solver = Callable[[Spec, Array, Array], Array]  # it treats each column of its last argument alone


def side_by_side(solver: Solver, spec: Spec, a: Array, b: Array) -> Array:
    """`solver(spec, a, b)`, with the axes along which `a` is broadcast joined to the columns."""
    if b.ndim == 2:
        return solver(spec, a, b)
    xp, rank = spec.xp, max(a.ndim, b.ndim)
    of_a, of_b = ((1,) * (rank - x.ndim) + tuple(x.shape) for x in (a, b))
    shared = [i for i in range(rank - 2) if is_within(of_a[i], 1) and not is_within(of_b[i], 1)]
    if not shared or 0 in of_a or 0 in of_b:
        return solver(spec, a, b)
    own = [i for i in range(rank - 2) if i not in shared]
    order, columns = (*own, rank - 2, *shared, rank - 1), [of_b[i] for i in (*shared, -1)]
    b = xp.permute_dims(xp.reshape(b, of_b), order)
    x = solver(
        spec,
        xp.reshape(a, (*[of_a[i] for i in own], *of_a[-2:])),
        xp.reshape(b, (*b.shape[: len(own) + 1], prod(columns))),
    )
    x = xp.reshape(x, (*x.shape[:-1], *columns))
    return spec.memory.copy(xp.permute_dims(x, tuple(map(order.index, range(rank)))))


def shared_times(matrices: RawTensor, sides: RawTensor) -> RawTensor:
    """A product in which the matrices are not copied for each of the sides."""
    spec = matrices._spec
    solver = product if spec.memory.is_lazy else partial(side_by_side, product)
    return new(solver(spec, matrices._array, sides._array), spec)

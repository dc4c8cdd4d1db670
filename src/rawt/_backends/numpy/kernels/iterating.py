"""NumPy's kernel for a loop of each element: only those that are still open take the next step."""

from __future__ import annotations

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.iterating import Arrays, Step, iterate
from rawt._core.spec import Spec
from rawt._dtypes import int32
from rawt._typing import Array


@iterate.register(NumPyBackend)
@np.errstate(all="ignore")
def _iterate(
    spec: Spec, step: Step, most: int, is_open: Array, carries: Arrays, others: Arrays
) -> Array:
    shape, count = np.broadcast(is_open, *carries, *others).shape, len(carries)

    def flat(x: Array) -> Array:
        return x.reshape(-1) if x.shape == shape else np.broadcast_to(x, shape).reshape(-1)

    result = np.array(flat(carries[0]))
    if not (places := np.flatnonzero(flat(is_open))).size:
        return result.reshape(shape)
    arrays = [flat(x) if x.ndim else x for x in (*carries, *others)]
    if places.size < result.size:
        arrays = [x[places] if x.ndim else x for x in arrays]
    for k in range(most):
        is_done, *arrays[:count] = step(spec, spec.to(int32).constant(k), *arrays)
        if k == most - 1 or is_done.all():
            break
        if is_done.any():
            result[places] = arrays[0]
            kept = np.flatnonzero(~is_done)
            places, arrays = places[kept], [x[kept] if x.ndim else x for x in arrays]
    result[places] = arrays[0]
    return result.reshape(shape)

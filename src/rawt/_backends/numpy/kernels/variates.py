"""NumPy's kernels for the draws in which each cell works on its own.

They use machine code whatever the size. It rounds in its own way, and the first values of a draw
do not depend on how many follow.
"""

from __future__ import annotations

from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.kernels.special import by_blocks
from rawt._compiler import eager
from rawt._compiler.executable import Executable
from rawt._core.spec import Spec
from rawt._dtypes import int32, uint32
from rawt._typing import Array, Shape
from rawt.ops.random._gammas import gamma_shares
from rawt.ops.random._variates import Sampler, as_arrays, cell_variates, of_cells, variates

_SHORT, _MOST_SHORT = 16, 256  # cells, of the two pieces of code for small draws


def _of_first_cells(spec: Spec, keys: Array, *others: Any) -> Array:
    *parameters, sampler, size = others
    words = spec.to(uint32)
    cell = words.cast(spec.to(int32).arange(size)), words.constant(0), *[keys[k] for k in range(4)]
    return sampler(spec, cell, *parameters)


@cache
def _short_code(sampler: Sampler, spec: Spec, size: int, *kinds: Any) -> Executable | None:
    return eager.code_for(_of_first_cells, spec, (((4,), uint32.dtype), *kinds), (sampler, size))


@variates.register(NumPyBackend)
def _few_variates(spec: Spec, sampler: Sampler, shape: Shape, *given: Any) -> Array | None:
    count = prod(shape)
    if not 0 < count <= _MOST_SHORT:
        return None

    def padded(x: Array) -> Array:
        cells = np.empty(size, x.dtype)
        cells[:count].reshape(shape)[...], cells[count:] = x, x.flat[0]
        return cells

    size = _SHORT if count <= _SHORT else _MOST_SHORT
    arrays = [padded(x) if x.ndim else x for x in as_arrays(spec, given[4:])]
    code = _short_code(sampler, spec, size, *[(x.shape, x.dtype) for x in arrays])
    return code and code.run(np.array(given[:4], np.uint32), *arrays)[0][:count].reshape(shape)


@cache
def _with_sampler(sampler: Sampler) -> Sampler:
    """One object, by which its code is found again."""
    return partial(of_cells, sampler)


@cell_variates.register(NumPyBackend)
@np.errstate(all="ignore")
def _cell_variates(spec: Spec, sampler: Sampler, *arrays: Array) -> Array:
    shape = np.broadcast(*arrays).shape
    result = (
        eager.broadcasting(_with_sampler(sampler), spec, shape, arrays) if prod(shape) else None
    )
    if result is None:
        return by_blocks(partial(cell_variates.generic, spec, sampler), spec, shape, *arrays)
    return result


@gamma_shares.register(NumPyBackend)
def _gamma_shares(spec: Spec, bodies: Array, lags: Array) -> Array | None:
    rows = [x.reshape(-1, x.shape[-1]) for x in (bodies, lags)]
    shares = eager.by_rows(gamma_shares.generic, spec, rows, [])
    return None if shares is None else shares.reshape(bodies.shape)

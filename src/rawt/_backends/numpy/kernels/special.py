"""NumPy's kernels for the special functions: machine code, or else a block at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.special import kernels
from rawt.shapes._basic import blocks

_LEAST_COMPILED = 2**10  # elements, unless the function has a long loop
_BLOCK = 2**14


def by_blocks(function: Callable[..., Array], spec: Spec, shape: Shape, *arrays: Array) -> Array:
    """A long elementwise function of arrays that broadcast, whose temporaries so stay in cache."""
    result = np.empty(shape, spec.native)

    def run(key: tuple[slice, ...]) -> None:
        result[key] = function(*[np.broadcast_to(x, shape)[key] if x.ndim else x for x in arrays])

    spec.scheduler.run_all(run, list(blocks(shape, _BLOCK)) if result.size else [])
    return result


def _on_host(op: kernels.Special, spec: Spec, *arrays: Array) -> Array | None:
    shape = np.broadcast(*arrays).shape
    if prod(shape) < (1 if op in kernels.WITH_LOOPS else _LEAST_COMPILED):
        return None
    result = eager.broadcasting(op, spec, shape, arrays)
    return by_blocks(partial(op.generic, spec), spec, shape, *arrays) if result is None else result


for _op in kernels.SPECIAL:
    _op.register(NumPyBackend)(partial(_on_host, _op))

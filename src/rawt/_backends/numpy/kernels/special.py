"""NumPy's kernels for the special functions: machine code, or else a block at a time."""

from __future__ import annotations

from functools import partial
from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.special import kernels
from rawt.shapes._basic import blocks

_LEAST_COMPILED = 2**10  # elements, unless the function has a long loop
_BLOCK = 2**14


def _on_host(op: kernels.Special, spec: Spec, *arrays: Array) -> Array | None:
    shape = np.broadcast(*arrays).shape
    if prod(shape) >= (1 if op in kernels.WITH_LOOPS else _LEAST_COMPILED):
        compiled = eager.broadcasting(op, spec, shape, arrays)
        if compiled is not None:
            return compiled
    if prod(shape) <= _BLOCK:
        return None
    result = np.empty(shape, spec.native)

    def run(key: tuple[slice, ...]) -> None:
        parts = [np.broadcast_to(x, shape)[key] if x.ndim else x for x in arrays]
        result[key] = op.generic(spec, *parts)

    spec.scheduler.run_all(run, list(blocks(shape, _BLOCK)))
    return result


for _op in kernels.SPECIAL:
    _op.register(NumPyBackend)(partial(_on_host, _op))

"""NumPy's kernel for the backward step of max pooling, which needs no indices."""

from __future__ import annotations

from itertools import product
from math import inf, prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.scheduling.tiling import Key, WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.masking import kept_where
from rawt.ops.networks._sliding import padded
from rawt.ops.networks._window_backward import max_pool_backward
from rawt.shapes._basic import blocks

_BLOCK_CELLS = 2**18
_MOST_TAPS = 32


@max_pool_backward.register(NumPyBackend)
def _max_pool_backward(spec: Spec, job: WindowJob, x: Array, y: Array, g: Array) -> Array | None:
    window = job.window
    if prod(axis.kernel for axis in window) > _MOST_TAPS or not y.size or not y.min() > -inf:
        return None
    x, sizes = padded(spec, x, window, -inf), x.shape[2:]
    reaches = [max(axis.reach, axis.before + axis.size) for axis in window]
    result: Array = np.zeros((*x.shape[:2], *reaches), spec.native)
    taps = list(product(*([axis.taps(tap) for tap in range(axis.kernel)] for axis in window)))
    overlaps = any(axis.span > axis.stride for axis in window)

    def fill(planes: Key) -> None:
        peaks, shares = y[planes], g[planes]
        is_open = np.ones(peaks.shape, bool)
        for tap in taps:
            wins, target = x[planes + tap] == peaks, result[planes + tap]
            wins &= is_open
            is_open ^= wins
            own = kept_where(spec, wins, shares)
            target[...] = target + own if overlaps else own

    spec.scheduler.run_all(fill, list(blocks(x.shape[:2], _BLOCK_CELLS // prod(reaches))))
    return result[(..., *(slice(axis.before, axis.before + n) for axis, n in zip(window, sizes)))]

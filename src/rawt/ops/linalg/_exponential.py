"""The matrix exponential: Taylor's series of the matrix over `2**s`, which is squared `s` times.

Ones on the diagonal are kept apart from the rest for as long as the diagonal stays near them. So
small elements keep their digits, also where large ones call for many squarings.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, nan

from rawt._core.folding import folded
from rawt._core.kernel import Kernel
from rawt._core.shortcuts import may_hold_true
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import stretched
from rawt.ops._shared.scaling import float_range
from rawt.ops.linalg._matrices import identity_like

MOST_SQUARINGS = 64
_RUN = 4  # terms. The series is a polynomial in this power, with runs of terms for coefficients
# By the bits of a float: the runs, and the size up to which they leave less than a rounding.
_SERIES = {24: (3, 1.0), 53: (4, 0.5)}

Jet = Sequence[Array]  # matrices, and perhaps their derivative in some direction


def _norms(spec: Spec, a: Array) -> Array:
    xp, real = spec.xp, spec.real
    sums = xp.matmul(real.full((1, a.shape[-1]), 1), xp.abs(a))
    return real.xp.max(sums, axis=a.ndim - 1, keepdims=True)


@Kernel
def squarings(spec: Spec, a: Array) -> Array:
    """As real floats, (..., 1, 1). The norm of a power can ask for far fewer than its own."""
    real, square = spec.real, spec.xp.matmul(a, a)
    xp, norms = real.xp, _norms(spec, a)
    sizes = xp.sqrt(xp.sqrt(_norms(spec, spec.xp.matmul(square, square))))
    sizes = xp.where(sizes < norms, sizes, norms) * (1 / _SERIES[float_range(spec)[0]][1])
    counts = xp.ceil(xp.log2(xp.maximum(sizes, real.constant(1))))
    if not may_hold_true(spec, ~(norms < inf)):
        return counts
    is_finite = xp.all(spec.xp.isfinite(a), axis=(a.ndim - 2, a.ndim - 1), keepdims=True)
    return xp.where(is_finite, counts, real.constant(nan))


def _times(spec: Spec, left: Jet, right: Jet) -> list[Array]:
    times = spec.xp.matmul
    slopes = [times(left[0], y) + times(x, right[0]) for x, y in zip(left[1:], right[1:])]
    return [times(left[0], right[0]), *slopes]


def _series(spec: Spec, a: Jet) -> list[Array]:
    """`expm(a)` less the identity."""
    xp, real, shape = spec.xp, spec.real, tuple(a[0].shape)
    count, square = _SERIES[float_range(spec)[0]][0], _times(spec, a, a)
    degrees = real.arange(count * _RUN)
    factorials = real.xp.cumulative_prod(real.xp.maximum(degrees, real.constant(1)), axis=0)
    weights = xp.reshape(spec.cast(real.xp.sign(degrees) / factorials), (count, _RUN))

    def runs_of(*powers: Array) -> Array:
        rows = xp.stack([stretched(spec, x, shape) for x in powers], axis=len(shape) - 2)
        rows = xp.reshape(rows, (*shape[:-2], _RUN, shape[-1] ** 2))
        return xp.reshape(xp.matmul(weights, rows), (*shape[:-2], count, *shape[-2:]))

    ones = identity_like(spec, a[0]), spec.constant(0)
    runs = list(map(runs_of, ones, a, square, _times(spec, square, a)))
    power, total = _times(spec, square, square), [x[..., -1, :, :] for x in runs]
    for k in range(count - 2, -1, -1):
        total = [x + run[..., k, :, :] for x, run in zip(_times(spec, power, total), runs)]
    return total


def _square(spec: Spec, k: Array, ones: Array, *arrays: Array) -> list[Array]:
    """Of `rest`, and a diagonal matrix whose elements are the row `ones`, each 1 or 0."""
    (*rest, counts), xp = arrays, spec.xp
    diagonal = xp.linalg.diagonal(rest[0], offset=0)[..., None, :]
    has_sunk = (ones != 0) & (xp.abs(diagonal + ones) < 0.5)
    if may_hold_true(spec, has_sunk):
        moved = spec.cast(has_sunk)
        ones, rest[0] = ones - moved, rest[0] + identity_like(spec, rest[0]) * moved
    sums, is_done = ones + xp.matrix_transpose(ones), counts <= k
    squares = [square + sums * x for square, x in zip(_times(spec, rest, rest), rest)]
    if may_hold_true(spec, is_done):
        squares = [xp.where(is_done, *pair) for pair in zip(rest, squares)]
    return [ones, *squares]


def _last_of_jet(spec: Spec, counts: Array, *a: Array) -> Array:
    xp, real = spec.xp, spec.real
    counts = real.xp.minimum(counts, real.constant(MOST_SQUARINGS))
    scale = spec.cast(real.xp.pow(real.constant(2), -counts))
    counts = spec.indices.cast(real.xp.where(counts > 0, counts, real.constant(0)))
    ones, *rest = folded(
        spec,
        _square,
        MOST_SQUARINGS,
        [
            spec.full((*a[0].shape[:-2], 1, a[0].shape[-1]), 1),
            *_series(spec, [x * scale for x in a]),
        ],
        [counts],
        needed=xp.max(counts),
    )
    return rest[1] if len(a) > 1 else rest[0] + identity_like(spec, rest[0]) * ones


def _for_each_matrix(spec: Spec, *arrays: Array) -> Array:
    ranks, shape = [2] * len(arrays), tuple(arrays[1].shape[-2:])
    return spec.scheduler.map_batches("expm", _last_of_jet, spec, arrays, ranks, shape)


@Kernel
def exponential(spec: Spec, a: Array, counts: Array) -> Array:
    """Of matrices that have elements. `counts` are their `squarings`."""
    return _for_each_matrix(spec, counts, a)


@Kernel
def exponential_slope(spec: Spec, a: Array, step: Array, counts: Array) -> Array:
    """The derivative of `exponential` in the direction `step`, which has the shape of `a`."""
    return _for_each_matrix(spec, counts, a, step)

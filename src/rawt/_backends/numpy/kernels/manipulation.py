"""NumPy's kernels for rearranging cells, and for the convolution of vectors."""

from __future__ import annotations

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.borders import Pairs
from rawt.ops.manipulation.joining import repeat_cells
from rawt.ops.manipulation.padding import bordered
from rawt.ops.networks.filtering import FEW_TERMS, SHORT_KERNEL, by_transforms, filtered
from rawt.shapes._basic import blocks

_LEAST_COMPILED = 2**22  # terms
_PIECE, _RUN = 2**15, 2**17  # results of a convolution, by terms and by transforms


@repeat_cells.register(NumPyBackend)
def _repeat_cells(spec: Spec, array: Array, counts: int | Array, axis: int, total: int) -> Array:
    return spec.cast(array.repeat(counts, axis))


@bordered.register(NumPyBackend)
def _bordered(spec: Spec, array: Array, pairs: Pairs, mode: str, fill: Array) -> Array | None:
    """As in `np.pad`, a column-major array stays so, which saves transposing it."""
    return bordered.generic(spec, array.T, pairs[::-1], mode, fill).T if array.flags.fnc else None


def _within(spec: Spec, a: Array, v: Array) -> Array:
    return filtered(spec, a, v, v.shape[0] - 1, a.shape[0] - v.shape[0] + 1)


def _compiled(spec: Spec, a: Array, v: Array) -> Array | None:
    """The full convolution, in pieces of one size, so that a new length compiles nothing."""
    spare, result = len(v) - 1, np.empty(len(a) + len(v) - 1, spec.native)
    inside, a, v = result[spare : len(a)], np.ascontiguousarray(a), np.ascontiguousarray(v)

    def fill(start: int) -> bool:
        given, part = [a[start : start + _PIECE + spare], v], inside[start : start + _PIECE]
        return eager.called(_within, spec, given, results=[part]) is not None

    if not fill(len(inside) - _PIECE):
        return None
    for start in range(0, len(inside) - _PIECE, _PIECE):
        fill(start)
    result[:spare] = np.convolve(a[: len(v)], v)[:spare]
    result[len(a) :] = np.convolve(a[-len(v) :], v)[len(v) :]
    return result


@filtered.register(NumPyBackend)
@np.errstate(all="ignore")
def _filtered(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array | None:
    """For a short kernel, where nearly all of the full convolution is wanted."""
    a, v = (a, v) if len(a) >= len(v) else (v, a)
    is_most = 0 <= start < len(v) and len(a) <= start + count < len(a) + len(v)
    if not is_most or (len(v) > SHORT_KERNEL and len(a) * len(v) > FEW_TERMS):
        return None
    is_large = spec.is_plain and len(a) >= 2 * _PIECE and len(a) * len(v) >= _LEAST_COMPILED
    full = _compiled(spec, a, v) if is_large else None
    return (np.convolve(a, v) if full is None else full)[start : start + count]


@by_transforms.register(NumPyBackend)
def _by_transforms(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array | None:
    """The definition, on as many blocks as stay in cache."""
    spare, run = v.shape[-1] - 1, max(_RUN, 16 * v.shape[-1])
    if count < 2 * run:
        return None
    result = np.empty((*a.shape[:-1], count), spec.native)

    def fill(key: tuple[slice, ...]) -> None:
        low, high = start + key[0].start, start + key[0].stop
        first = min(max(low - spare, 0), a.shape[-1] - 1)
        part = a[..., first : max(high, 1)]
        result[..., key[0]] = by_transforms.generic(spec, part, v, low - first, high - low)

    spec.scheduler.run_all(fill, list(blocks((count,), run)))
    return result

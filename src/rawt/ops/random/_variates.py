"""Draws in which each cell works from blocks of its own, as many as it turns out to need."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rawt import _dtypes
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.random._distributions import Keys, double
from rawt.ops.random._threefry import counters, threefry
from rawt.shapes._sizes import exceeds

# The low and the high word of a position, and then the two words of each key.
Cell = Sequence[Array]
Sampler = Callable[..., Array]  # elementwise work on a spec, a cell and the parameters

_ATTEMPT_SHIFT = 20  # in the high word


def block(spec: Spec, cell: Cell, key: int = 0, attempt: Array | None = None) -> Sequence[Array]:
    """The two words of the cell's own block, or of its block for an attempt."""
    words, (low, high, *keys) = spec.to(_dtypes.uint32), cell
    if attempt is not None:
        high = words.xp.add(high, words.cast((attempt + 1) << _ATTEMPT_SHIFT))
    return threefry(words, (keys[2 * key], keys[2 * key + 1]), low, high)


def fraction(floats: Spec, words: Sequence[Array]) -> Array:
    """Above 0, with more digits the smaller it is. It may round to 1."""
    return double(floats, *words) + 2.0**-54


def complement(floats: Spec, words: Sequence[Array]) -> Array:
    """1 less the `fraction`, before that is rounded."""
    return fraction(floats, list(map(floats.to(_dtypes.uint32).xp.bitwise_invert, words)))


def _counter_word(word: int, words: Spec, start: int, stop: int) -> Array:
    high, low = map(words.constant, divmod(start, 2**32))
    return counters(words, high, low, stop - start)[word]


@Kernel
def cell_variates(spec: Spec, sampler: Sampler, *arrays: Array) -> Array:
    """`arrays` are those of a cell, and then the parameters."""
    with spec.quiet():
        return sampler(spec, arrays[:6], *arrays[6:])


def of_cells(sampler: Sampler, spec: Spec, *arrays: Array) -> Array:
    return cell_variates(spec, sampler, *arrays)


def as_arrays(spec: Spec, parameters: Sequence[Any]) -> list[Array]:
    """Where `spec` is of counts, an int is one of them, and a float is as wide as can be."""
    floats = spec if spec.is_plain else spec.widest
    return [
        floats.constant(x) if type(x) is float else spec.constant(x) if type(x) is int else x
        for x in parameters
    ]


@Kernel
def variates(spec: Spec, sampler: Sampler, shape: Shape, *given: Any) -> Array:
    """`given` are the four words of the keys, and then the parameters: numbers or arrays."""
    words, fill = spec.to(_dtypes.uint32), spec.scheduler.map_positions
    is_long = exceeds(math.prod(shape), 2**32)
    arrays = [
        fill(partial(_counter_word, 0), words, shape),
        fill(partial(_counter_word, 1), words, shape) if is_long else words.constant(0),
        *(words.constant(word) if type(word) is int else word for word in given[:4]),
        *as_arrays(spec, given[4:]),
    ]
    ranks = [0] * len(arrays)
    return spec.scheduler.map_batches("draw", partial(of_cells, sampler), spec, arrays, ranks, ())


def sampled(spec: Spec, sampler: Sampler, shape: Shape, keys: Keys, *parameters: Any) -> Array:
    """No gradient reaches the parameters."""
    if not isinstance(parameters[0], (int, float)):
        parameters = tuple(map(spec.tracing.detach, parameters))
    return variates(spec, sampler, shape, *keys[0], *keys[1], *parameters)


def needs_gradient(spec: Spec, parameters: Sequence[Any]) -> bool:
    return type(parameters[0]) is not float and any(map(spec.tracing.may_need_gradient, parameters))

"""A whole tensor of random values, from keys and checked parameters."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from rawt import _dtypes
from rawt._core.kernel import Shortcut
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.ordering import sorted_order
from rawt.ops.random import _distributions
from rawt.ops.random._distributions import Keys
from rawt.ops.random._parameters import Parameters, are_numbers, bounds_spec
from rawt.ops.random._threefry import Key


def stream(op: str, keys: Keys, parameters: Parameters) -> Callable[[Spec, int, int], Array]:
    """For parameters that are numbers: the function that gives row-major cells `start:stop`."""
    return partial(getattr(_distributions, op), keys, *parameters)


@Shortcut
def drawn_with_numbers(spec: Spec, op: str, shape: Shape, keys: Keys, numbers: Parameters) -> Array:
    return spec.scheduler.map_positions(stream(op, keys, numbers), spec, shape)


def drawn(op: str, spec: Spec, shape: Shape, keys: Keys, parameters: Parameters) -> Array:
    if are_numbers(parameters):
        return drawn_with_numbers(spec, op, shape, keys, parameters)
    if op == "integers":
        return spec.cast(_integers(bounds_spec(spec), shape, keys, *parameters))
    if op == "bernoulli":
        fill, floats = spec.scheduler.map_positions, spec.backend.spec_of(op, parameters[0])
        words = fill(partial(_distributions.paired_words, keys[0]), spec.to(_dtypes.uint32), shape)
        values = spec.cast(_distributions.are_below(floats, words, *parameters))
        return spec.tracing.spoilt_with(values, parameters[0], op)
    return scaled(op, spec, spec, shape, keys, parameters)


def scaled(
    op: str, source: Spec, spec: Spec, shape: Shape, keys: Keys, parameters: Parameters
) -> Array:
    """The standard draws of `source`, scaled and shifted in `spec`, which may be wider."""
    working = spec.working
    arrays = list(map(working.constant if are_numbers(parameters) else working.cast, parameters))
    standard = (1.0,) if op == "exponential" else (0, 1)
    source = source if op == "uniform" else source.working
    values = working.cast(drawn_with_numbers(source, op, shape, keys, standard))
    if op == "uniform":
        return _distributions.between(spec, values, *arrays)
    with spec.quiet():
        return spec.cast(values * arrays[1] + arrays[0] if op == "normal" else values * arrays[0])


def words_of(key: Key, spec: Spec, shape: Shape) -> list[Array]:
    """The two words of the block of each cell."""
    words = spec.to(_dtypes.uint32)
    return [
        spec.scheduler.map_positions(partial(_distributions.one_word, key, word), words, shape)
        for word in (0, 1)
    ]


def _integers(spec: Spec, shape: Shape, keys: Keys, first: Array, last: Array) -> Array:
    bits = spec.to(_dtypes.UNSIGNED[spec.dtype.itemsize])
    fraction = [
        word for key in keys[: spec.dtype.itemsize // 4] for word in words_of(key, spec, shape)
    ]
    ends = bits.cast(first), bits.cast(last)
    return spec.cast(_distributions.integers_within(bits, fraction, *ends))


def shuffled(spec: Spec, count: int, keys: Keys) -> Array:
    indices, words = spec.indices, spec.to(_dtypes.uint32)
    if indices.dtype is _dtypes.int64:
        numbers = spec.scheduler.map_positions(
            partial(_distributions.sort_key, keys), indices, (count,)
        )
        return spec.cast(sorted_order(indices, numbers, 0, False))
    minor, major = words_of(keys[0], spec, (count,))
    xp, order = words.xp, sorted_order(words, minor, 0, False)
    order = xp.take(order, sorted_order(words, xp.take(major, order, axis=0), 0, False), axis=0)
    return spec.cast(order)

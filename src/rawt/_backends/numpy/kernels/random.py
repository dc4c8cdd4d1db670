"""NumPy's kernels for Threefry, whose hundred steps cost too much as separate calls."""

from __future__ import annotations

import itertools
import math
from functools import cache
from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._compiler.executable import Executable
from rawt._core.host import host_spec
from rawt._core.spec import Spec
from rawt._dtypes import float64, uint32
from rawt._typing import Array, Shape
from rawt.ops.random._distributions import (
    Convert,
    block_values,
    box_muller,
    fractions,
    interleaved,
    positive_units,
    size_and_angle,
)
from rawt.ops.random._drawing import drawn_with_numbers
from rawt.ops.random._threefry import (
    ROTATIONS,
    Key,
    counters,
    injections,
    is_known,
    random_words,
    side_by_side,
    threefry,
)

_WORD = 2**32
_FEW_BLOCKS = 128
_SHORT, MOST_SHORT = 16, 512  # blocks, of the two pieces of code for small draws
_UNCOMPILED_DRAWS = 32  # a program that makes no more small draws is not kept waiting for that code
_short_draws = itertools.count()
_STANDARD: dict[tuple[Any, ...], Convert] = {
    ("uniform", 0, 1): fractions,
    ("normal", 0, 1): box_muller,
    ("exponential", 1): positive_units,
}
_LEAST_COMPILED = 2**14  # blocks. A large draw is cut into parts of at least so many


def _in_ints(key: Key, start: int, stop: int) -> tuple[Array, Array]:
    count = stop - start
    counters = int.from_bytes(np.arange(start, stop, dtype="<u8").tobytes(), "little")
    ones = (2 ** (64 * count) - 1) // (2**64 - 1)
    mask, keys = ones * (_WORD - 1), (ones * key[0], ones * key[1])
    first, second = side_by_side(ones, keys, counters & mask, counters >> 32 & mask)
    both = (first | second << 32).to_bytes(8 * count, "little")
    words = np.frombuffer(both, "<u4").astype(np.uint32)
    return words[::2], words[1::2]


def _in_place(key: Key, start: int, stop: int) -> tuple[Array, Array]:
    """The blocks' counters have one high word."""
    opening, *later = injections(key)
    first = np.arange(stop - start, dtype=np.uint32)
    first += (start + opening[0]) % _WORD
    second, spare = np.full_like(first, (start // _WORD + opening[1]) % _WORD), np.empty_like(first)
    for group, (to_first, to_second) in enumerate(later):
        for bits in ROTATIONS[group % 2]:
            first += second
            np.left_shift(second, bits, out=spare)
            second >>= 32 - bits
            second |= spare
            second ^= first
        first += to_first
        second += to_second
    return first, second


def _of_blocks(spec: Spec, numbers: Array, convert: Convert | None, count: int) -> Any:
    """`numbers` has the two words of the first block's number, and then those of each key."""
    words, (high, low, *halves) = spec.to(uint32), [numbers[k] for k in range(numbers.shape[0])]
    keys, blocks = zip(halves[::2], halves[1::2]), counters(words, high, low, count)
    found = [word for key in keys for word in threefry(words, key, *blocks)]
    return found if convert is None else interleaved(spec.working, convert(spec, *found))


def _sizes_and_angles(spec: Spec, numbers: Array, convert: Convert, count: int) -> list[Array]:
    """Those of each block, for both its values."""
    polar = size_and_angle(spec, *_of_blocks(spec, numbers, None, count))
    return [interleaved(spec.working, [x, x]) for x in polar]


def _numbers(keys: Any, start: int) -> Array:
    return np.array(sum(keys, divmod(start, _WORD)), np.uint32)


@cache
def _short_code(spec: Spec, convert: Convert | None, keys: int, count: int) -> Executable | None:
    function = _sizes_and_angles if convert is box_muller else _of_blocks
    return eager.code_for(function, spec, (((2 + 2 * keys,), uint32.dtype),), (convert, count))


def _few(spec: Spec, convert: Convert | None, keys: Any, start: int, count: int) -> Any:
    """Machine code takes only the exact steps, so the bits are the same before it is compiled."""
    if next(_short_draws) < _UNCOMPILED_DRAWS or not is_known(keys[0]):
        return None
    code = _short_code(spec, convert, len(keys), count)
    results = code and code.run(_numbers(keys, start))
    if not results or convert is not box_muller:
        return results
    size, angle = results
    values = np.cos(angle)
    values[1::2] = np.sin(angle[1::2])
    return [values * np.sqrt(np.log(size) * spec.working.constant(-2))]


def _compiled(spec: Spec, convert: Convert | None, keys: Any, start: int, stop: int) -> Any:
    """The count is rounded up, so that one piece of code serves many sizes."""
    if stop - start <= MOST_SHORT:
        count = _SHORT if stop - start <= _SHORT else MOST_SHORT
        results = _few(host_spec(spec.dtype), convert, keys, start, count)
    elif stop - start >= _LEAST_COMPILED and is_known(keys[0]):
        count, numbers = 2 ** (stop - start - 1).bit_length(), _numbers(keys, start)
        results = eager.called(_of_blocks, host_spec(spec.dtype), [numbers], convert, count)
    else:
        return None
    return results and [x[: len(x) // count * (stop - start)] for x in results]


@drawn_with_numbers.register(NumPyBackend)
def _few_standard(spec: Spec, op: str, shape: Shape, keys: Any, numbers: Any) -> Array | None:
    """The commonest small draws, without the calls on the way to `block_values`."""
    convert, count = _STANDARD.get((op, *numbers)), math.prod(shape)
    if convert is None or count > _SHORT or not spec.is_plain:
        return None
    used = keys if convert is box_muller and spec.dtype is float64 else keys[:1]
    if not (
        results := _few(spec, convert, used, 0, _SHORT // 2 if convert is box_muller else _SHORT)
    ):
        return None
    values = results[0][:count]
    return (np.abs(np.log(values)) if convert is positive_units else values).reshape(shape)


@block_values.register(NumPyBackend)
def values_on_host(spec: Spec, convert: Convert, keys: Any, start: int, stop: int) -> Array | None:
    return (_compiled(spec, convert, keys, start, stop) or [None])[0]


@random_words.register(NumPyBackend)
def words_on_host(spec: Spec, key: Key, start: int, stop: int) -> tuple[Array, Array] | None:
    if not is_known(key):
        return None
    if words := _compiled(spec.to(uint32), None, [key], start, stop):
        return words[0], words[1]
    if stop - start <= _FEW_BLOCKS:
        return _in_ints(key, start, stop)
    return _in_place(key, start, stop) if start // _WORD == stop // _WORD else None

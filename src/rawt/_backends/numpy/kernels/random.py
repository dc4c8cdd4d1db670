"""NumPy's kernels for Threefry, whose hundred steps cost too much as separate calls."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.host import host_spec
from rawt._core.spec import Spec
from rawt._dtypes import uint32
from rawt._typing import Array
from rawt.ops.random._distributions import Convert, block_values, interleaved
from rawt.ops.random._threefry import ROTATIONS, Key, injections, is_known, random_words, words_from

_WORD = 2**32
_FEW_BLOCKS = 128
_LEAST_COMPILED = 2**14  # blocks. A large draw is cut into parts of at least so many


def _side_by_side(key: Key, start: int, stop: int) -> tuple[Array, Array]:
    """Every block at once in two Python ints, which give each word 64 bits for its carries."""
    count = stop - start
    counters = int.from_bytes(np.arange(start, stop, dtype="<u8").tobytes(), "little")
    ones = (2 ** (64 * count) - 1) // (2**64 - 1)
    mask, (opening, *later) = ones * (_WORD - 1), injections(key)
    first = (counters & mask) + ones * opening[0]
    second = ((counters >> 32 & mask) + ones * opening[1]) & mask
    for group, (to_first, to_second) in enumerate(later):
        for bits in ROTATIONS[group % 2]:
            first += second
            second = ((second << bits | second >> (32 - bits)) ^ first) & mask
        first += ones * to_first
        second = (second + ones * to_second) & mask
    both = (first & mask | second << 32).to_bytes(8 * count, "little")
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
    keys = zip(halves[::2], halves[1::2])
    found = [word for key in keys for word in words_from(words, key, high, low, count)]
    return found if convert is None else interleaved(spec.working, convert(spec, *found))


def _compiled(spec: Spec, convert: Convert | None, keys: Any, start: int, stop: int) -> Any:
    """The count is rounded up, so that one piece of code serves all sizes."""
    if stop - start < _LEAST_COMPILED or not is_known(keys[0]):
        return None
    numbers = np.array([*divmod(start, _WORD), *(word for key in keys for word in key)], np.uint32)
    count = 2 ** (stop - start - 1).bit_length()
    results = eager.called(_of_blocks, host_spec(spec.dtype), [numbers], convert, count)
    return results and [x[: len(x) // count * (stop - start)] for x in results]


@block_values.register(NumPyBackend)
def values_on_host(spec: Spec, convert: Convert, keys: Any, start: int, stop: int) -> Array | None:
    return (_compiled(spec, convert, keys, start, stop) or [None])[0]


@random_words.register(NumPyBackend)
def words_on_host(spec: Spec, key: Key, start: int, stop: int) -> tuple[Array, Array] | None:
    if not is_known(key):
        return None
    if stop - start <= _FEW_BLOCKS:
        return _side_by_side(key, start, stop)
    if words := _compiled(spec.to(uint32), None, [key], start, stop):
        return words[0], words[1]
    return _in_place(key, start, stop) if start // _WORD == stop // _WORD else None

"""Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers", SC 2011).

It needs only 32-bit add, xor and shifts, so every backend gives the same bits.
"""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array

Key = tuple[Any, Any]  # two ints, or two 0-d arrays of uint32

ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA
_WORD = 2**32


def is_known(key: Key) -> bool:
    return type(key[0]) is int


def injections(key: Key) -> list[tuple[int, int]]:
    """What is added to the two words at the start, and after each group of four rounds."""
    schedule = (*key, key[0] ^ key[1] ^ _KEY_PARITY)
    return [(schedule[n % 3], (schedule[(n + 1) % 3] + n) % _WORD) for n in range(6)]


def injected_arrays(words: Spec, key: Key) -> list[tuple[Array, Array]]:
    if is_known(key):
        return [(words.constant(a), words.constant(b)) for a, b in injections(key)]
    xp = words.xp
    schedule = (*key, xp.bitwise_xor(xp.bitwise_xor(*key), words.constant(_KEY_PARITY)))
    return [(schedule[n % 3], xp.add(schedule[(n + 1) % 3], words.constant(n))) for n in range(6)]


@Kernel
def threefry(words: Spec, key: Key, low: Array, high: Array) -> tuple[Array, Array]:
    """Encrypt counters, given as two arrays of the uint32 spec `words`."""
    xp, (opening, *later) = words.xp, injected_arrays(words, key)
    first, second = xp.add(low, opening[0]), xp.add(high, opening[1])
    shifts = {n: words.constant(n) for group in ROTATIONS for r in group for n in (r, 32 - r)}
    for group, (to_first, to_second) in enumerate(later):
        for bits in ROTATIONS[group % 2]:
            first = xp.add(first, second)
            rotated = xp.bitwise_or(
                xp.bitwise_left_shift(second, shifts[bits]),
                xp.bitwise_right_shift(second, shifts[32 - bits]),
            )
            second = xp.bitwise_xor(rotated, first)
        first = xp.add(first, to_first)
        second = xp.add(second, to_second)
    return first, second


def side_by_side(ones: int, key: Key, low: int, high: int) -> tuple[int, int]:
    """`threefry` of many blocks in Python ints, which give each word 64 bits for its carries.

    `ones` has a 1 where each word starts. Each block has a key of its own, laid out likewise.
    """
    mask, schedule = ones * (_WORD - 1), (*key, key[0] ^ key[1] ^ ones * _KEY_PARITY)
    first, second = low + key[0], (high + key[1]) & mask
    for n in range(1, 6):
        for bits in ROTATIONS[1 - n % 2]:
            first += second
            second = ((second << bits | second >> (32 - bits)) ^ first) & mask
        first += schedule[n % 3]
        second = (second + schedule[(n + 1) % 3] + ones * n) & mask
    return first & mask, second


@Kernel
def random_words(spec: Spec, key: Key, start: int, stop: int) -> tuple[Array, Array]:
    """The two words of each block from `start` to `stop`; a block's counter is its number."""
    words = spec.to(_dtypes.uint32)
    high, low = map(words.constant, divmod(start, _WORD))
    return threefry(words, key, *counters(words, high, low, stop - start))


def counters(words: Spec, high: Array, low: Array, count: int) -> tuple[Array, Array]:
    """The low and the high words of so many numbers, given those of the first."""
    xp = words.xp
    lows = xp.add(words.cast(words.to(_dtypes.int32).arange(count)), low)
    return lows, xp.add(words.cast(xp.less(lows, low)), high)

"""From random words to values at row-major positions `start:stop`.

Seeds must mean the same in every release: docs/stored-data.md specifies all of this.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from rawt import _dtypes
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.scaling import with_gradient_of
from rawt.ops.random._threefry import Key, random_words
from rawt.shapes._sizes import is_symbolic

Keys = tuple[Key, Key]
Convert = Callable[..., Sequence[Array]]  # from a spec and words, to one or two values a block


def top_bits(floats: Spec, word: Array, count: int) -> Array:
    """The top `count` bits of each word, as a fraction in [0, 1)."""
    bits = (floats.to(_dtypes.int32).cast(word) >> (32 - count)) & (2**count - 1)
    return floats.cast(bits) * 2.0**-count


def double(floats: Spec, first: Array, second: Array) -> Array:
    return top_bits(floats, first, 27) + top_bits(floats, second, 26) * 2.0**-27


def interleaved(spec: Spec, values: Sequence[Array]) -> Array:
    if len(values) == 1:
        return values[0]
    both = spec.xp.stack(list(values), axis=1)
    return spec.xp.reshape(both, (2 * both.shape[0],))


@Kernel
def block_values(
    spec: Spec, convert: Convert, keys: tuple[Key, ...], start: int, stop: int
) -> Array:
    """What `convert` makes of the words of each block, in order."""
    words = [word for key in keys for word in random_words(spec, key, start, stop)]
    return interleaved(spec.working, convert(spec, *words))


def _in_pairs(spec: Spec, convert: Convert, keys: tuple[Key, ...], start: int, stop: int) -> Array:
    """Positions 2i and 2i + 1 take the two values of block i."""
    values = block_values(spec, convert, keys, start // 2, (stop + 1) // 2)
    if is_symbolic(stop):  # a compiler cannot tell that the slice would fit
        return spec.xp.take(values, spec.indices.arange(stop), axis=0)
    return values[start % 2 : start % 2 + stop - start]


def fractions(spec: Spec, *words: Array) -> list[Array]:
    if spec.dtype is _dtypes.float64:
        return [double(spec, *words)]
    return [top_bits(spec.working, word, _dtypes.FLOAT_FORMATS[spec.dtype][0]) for word in words]


def uniform(keys: Keys, low: float, high: float, spec: Spec, start: int, stop: int) -> Array:
    """`low` and `high` are values of the dtype."""
    draw = block_values if spec.dtype is _dtypes.float64 else _in_pairs
    unit = draw(spec, fractions, keys[:1], start, stop)
    return spec.cast(unit) if (low, high) == (0, 1) else between(spec, unit, low, high)


def between(spec: Spec, unit: Array, low: Any, high: Any) -> Array:
    """Fractions stretched to bounds. All are in the working dtype, or the bounds are floats."""
    with spec.quiet():
        half = unit * (high / 2 - low / 2)  # the whole width may overflow
        ends = (
            spec.constant(end) if type(end) is float else spec.cast(spec.tracing.detach(end))
            for end in (high, low)
        )
        values = spec.cast(half + low + half)
        held = spec.xp.minimum(values, spec.xp.nextafter(*ends))
        if type(low) is float or not spec.tracing.may_need_gradient(values):
            return held
        return with_gradient_of(spec, values, held)  # also where a value was held below `high`


def size_and_angle(spec: Spec, first: Array, second: Array, *others: Array) -> list[Array]:
    """The part of `box_muller` that has the same bits wherever it is worked out."""
    floats = spec.working
    if spec.dtype is _dtypes.float64:
        return [1 - double(floats, first, second), double(floats, *others) * math.tau]
    return [fine_fraction(floats, first), top_bits(floats, second, 24) * math.tau]


def box_muller(spec: Spec, *words: Array) -> list[Array]:
    xp, (size, angle) = spec.xp, size_and_angle(spec, *words)
    radius = xp.sqrt(xp.log(size) * -2)
    return [radius * xp.cos(angle), radius * xp.sin(angle)]


def normal(keys: Keys, mean: float, std: float, spec: Spec, start: int, stop: int) -> Array:
    used = keys if spec.dtype is _dtypes.float64 else keys[:1]
    values = _in_pairs(spec, box_muller, used, start, stop)
    with spec.quiet():
        return spec.cast(values if (mean, std) == (0, 1) else values * std + mean)


def _both_words(spec: Spec, *words: Array) -> Sequence[Array]:
    return words


def paired_words(key: Key, spec: Spec, start: int, stop: int) -> Array:
    return _in_pairs(spec, _both_words, (key,), start, stop)


def fine_fraction(floats: Spec, word: Array) -> Array:
    """A fraction in (0, 1] that keeps more digits the smaller it is."""
    return top_bits(floats, word, 31) + 2.0**-32


def positive_units(floats: Spec, *words: Array) -> list[Array]:
    if floats.dtype is _dtypes.float64:
        return [1 - double(floats, *words)]
    return [fine_fraction(floats, word) for word in words]


def exponential(keys: Keys, scale: float, spec: Spec, start: int, stop: int) -> Array:
    floats, draw = spec.working, block_values if spec.dtype is _dtypes.float64 else _in_pairs
    unit = draw(floats, positive_units, keys[:1], start, stop)
    with spec.quiet():
        return spec.cast(floats.xp.abs(floats.xp.log(unit)) * scale)


def bernoulli(keys: Keys, p: float, spec: Spec, start: int, stop: int) -> Array:
    """Whether a word, as a fraction, is below `p`."""
    unsigned, count = spec.to(_dtypes.uint32), math.ceil(p * 2**32)
    compare = unsigned.xp.less_equal if count else unsigned.xp.less
    drawn = paired_words(keys[0], unsigned, start, stop)
    return spec.cast(compare(drawn, unsigned.constant(max(count - 1, 0))))


def are_below(floats: Spec, drawn: Array, p: Array) -> Array:
    """`bernoulli` for an array. In two parts the comparison is exact in float32."""
    signed = floats.to(_dtypes.int32).cast(drawn)
    return floats.cast(signed & 0xFF) * 2.0**-32 < p - top_bits(floats, signed, 24)


def gumbel(keys: Keys, spec: Spec, start: int, stop: int) -> Array:
    """In float32, and finite. The large values, which decide rare choices, are the finest."""
    xp, drawn = spec.xp, paired_words(keys[0], spec.to(_dtypes.uint32), start, stop)
    unit = xp.minimum(fine_fraction(spec, drawn), spec.constant(1 - 2.0**-24))
    return -xp.log(-xp.log1p(-unit))


def word_fraction(key: Key, word: int, spec: Spec, start: int, stop: int) -> Array:
    return top_bits(spec, one_word(key, word, spec, start, stop), 24)


def _limbs(words: Spec, word: Array) -> list[Array]:
    xp = words.xp
    return [
        xp.bitwise_and(word, words.constant(0xFFFF)),
        xp.bitwise_right_shift(word, words.constant(16)),
    ]


def _offsets(bits: Spec, fraction: list[Array], reach: list[Array]) -> Array:
    """The integer part of `reach + 1` times a binary fraction, in the unsigned spec `bits`.

    The fraction has 32-bit words and `reach` has 16-bit limbs, both least first. Long
    multiplication in half words cannot overflow, so it needs no 64-bit type.
    """
    words = bits.to(_dtypes.uint32)
    xp, limbs = words.xp, [limb for word in fraction for limb in _limbs(words, word)]
    total = list(limbs)
    for place, digit in enumerate(reach):
        carry = words.constant(0)
        for i, limb in enumerate(limbs, place):
            total[i], carry = _limbs(
                words, xp.add(xp.add(xp.multiply(limb, digit), total[i]), carry)
            )
        total.append(carry)
    xp, offsets = bits.xp, bits.constant(0)
    for limb in reversed(total[len(limbs) :]):
        offsets = xp.bitwise_or(xp.bitwise_left_shift(offsets, bits.constant(16)), bits.cast(limb))
    return offsets


def integers(keys: Keys, low: int, high: int, spec: Spec, start: int, stop: int) -> Array:
    """`low + floor(span * r)`, where the fraction `r` has at least 32 bits more than `span`."""
    span = high - low
    fraction = [
        word
        for key in keys[: 1 if span <= 2**32 else 2]
        for word in random_words(spec, key, start, stop)
    ]
    if span < 2**31 and spec.indices.dtype is _dtypes.int64 and -(2**62) < low < 2**62:
        minor, major = map(spec.indices.cast, fraction)  # no product of these can overflow
        return spec.cast(((major * span + ((minor * span) >> 32)) >> 32) + low)
    size = 4 if -(2**31) <= low and high <= (2**31 if low < 0 else 2**32) else 8
    bits, words = spec.to(_dtypes.UNSIGNED[size]), spec.to(_dtypes.uint32)
    reach = [words.constant(span - 1 >> at & 0xFFFF) for at in range(0, span.bit_length(), 16)]
    offsets = _offsets(bits, fraction, reach)
    values = bits.xp.add(offsets, bits.constant(_dtypes.wrapped(low, bits.dtype)))
    return spec.cast(spec.to(_dtypes.SIGNED[size]).cast(values) if low < 0 else values)


def integers_within(bits: Spec, fraction: list[Array], first: Array, last: Array) -> Array:
    """`integers` for arrays of inclusive bounds, which come and go as the unsigned `bits`."""
    xp, words, reach = bits.xp, bits.to(_dtypes.uint32), bits.xp.subtract(last, first)
    limbs = _limbs(words, words.cast(reach))
    if bits is not words:
        upper = words.cast(xp.bitwise_right_shift(reach, bits.constant(32)))
        is_wide, zero = words.mask.cast(upper), words.constant(0)
        limbs += _limbs(words, upper)
        # A narrow range takes the first key's words alone, so they move to the top.
        narrow = [zero, zero, *fraction[:2]]
        fraction = [words.xp.where(is_wide, *pair) for pair in zip(fraction, narrow)]
    return xp.add(_offsets(bits, fraction, limbs), first)


def one_word(key: Key, word: int, spec: Spec, start: int, stop: int) -> Array:
    return random_words(spec, key, start, stop)[word]


def sort_key(keys: Keys, spec: Spec, start: int, stop: int) -> Array:
    """Both words as one int64, lowered by 2**63 so that it has the unsigned order."""
    minor, major = map(spec.cast, random_words(spec, keys[0], start, stop))
    return (major - 2**31) * 2**32 + minor

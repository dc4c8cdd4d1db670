"""A count times a level, as float64 would round it, on a device that has no float64.

Float32 would put the product on the other side of an element. So it is taken exactly, in digits.
"""

from __future__ import annotations

from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.hosting import sent

_BITS = 15  # of a digit, so that a product and two carries fit 32 bits with a sign
_BASE = 2**_BITS
_PLACES = 6  # digits after the point


def _digits_of_product(whole: Spec, counts: Array, levels: Array) -> list[Array]:
    """The least significant comes first."""
    scaled = -(levels * -(float(_BASE) ** _PLACES) // 1)  # rounded up, so that only 0 gives 0
    factor = [
        sent("quantile", whole, (scaled // float(_BASE) ** place % _BASE).astype(int))
        for place in range(_PLACES + 1)
    ]
    digits = [whole.constant(0)] * len(factor)
    for shift in range(3):
        multiple, carry = (counts >> (shift * _BITS)) & (_BASE - 1), whole.constant(0)
        for place, digit in enumerate(factor, shift):
            total = digit * multiple + digits[place] + carry
            digits[place], carry = total & (_BASE - 1), total >> _BITS
        digits.append(carry)
    return digits


def _as_fraction(spec: Spec, digits: list[Array]) -> Array:
    fraction = spec.constant(0)
    for digit in digits:
        fraction = (fraction + spec.cast(digit)) * (1 / _BASE)
    return fraction


def split_product(spec: Spec, counts: Array, levels: Array, jumps: bool) -> tuple[Array, Array]:
    """`counts * levels` as an integer and a small float of `spec`. `levels` are on the host.

    For a method that `jumps`, the integer is even, and the float keeps just which multiples of a
    half it lies at or between.
    """
    xp, digits = spec.xp, _digits_of_product(spec.indices, counts, levels)
    *lower, top, first, second, third, _ = digits
    units = first + (second << _BITS) + (third << 2 * _BITS)
    half, top = spec.cast(top >> (_BITS - 1)) * 0.5, top & (_BASE // 2 - 1)
    past = _as_fraction(spec, [*lower, top])
    short = _as_fraction(spec, [*[_BASE - 1 - digit for digit in lower], _BASE // 2 - 1 - top])
    ones = units  # then all ones, from its first binary digit on
    for shift in (1, 2, 4, 8, 16):
        ones = ones | (ones >> shift)
    # Float64 rounds to a multiple of a half from within half a unit in its last place.
    reach = xp.where(units > 0, spec.cast(ones) + 1, half + 0.5) * 2.0**-54
    is_at = (past == 0) | ((past <= reach) & ((units > 0) | (half > 0)))
    inside = xp.where(short <= reach, spec.constant(0.5), spec.constant(0.25) if jumps else past)
    fraction = half + xp.where(is_at, spec.constant(0), inside)
    return (units - (units & 1), spec.cast(units & 1) + fraction) if jumps else (units, fraction)

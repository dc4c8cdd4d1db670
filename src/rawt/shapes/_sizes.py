"""Sizes, for which a compiler may have put symbols.

Comparing a symbol narrows the sizes that the compiled program takes, or fails. So a choice that
is only about speed, memory or rounding goes through these functions, which never do that.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from rawt._typing import Array


class Symbols(NamedTuple):
    """How to work with one library's symbols."""

    number_type: type  # of what they stand for; calling it ties the program to one value
    is_at_most: Callable[[Any, Any], bool]  # whatever they stand for
    lesser_of: Callable[[Any, Any], Any]
    as_array: Callable[[Any], Array]  # 0-d, in the widest dtype of its kind


SYMBOLS: dict[type, Symbols] = {}  # filled by the backends


def is_symbolic(number: object) -> bool:
    return type(number) in SYMBOLS


def is_symbolic_int(number: object) -> bool:
    return type(number) in SYMBOLS and SYMBOLS[type(number)].number_type is int


def is_symbolic_float(number: object) -> bool:
    return type(number) in SYMBOLS and SYMBOLS[type(number)].number_type is float


def exceeds(size: int, limit: int) -> bool:
    """True only if neither is a symbol, and `size > limit`."""
    return type(size) not in SYMBOLS and type(limit) not in SYMBOLS and size > limit


def is_within(size: int, limit: int) -> bool:
    """True only if `size <= limit` whatever their symbols stand for."""
    symbols = SYMBOLS.get(type(size)) or SYMBOLS.get(type(limit))
    return size <= limit if symbols is None else symbols.is_at_most(size, limit)


def lesser_of(first: int, second: int) -> int:
    if is_within(first, second):
        return first
    if is_within(second, first):
        return second
    least: int = (SYMBOLS.get(type(first)) or SYMBOLS[type(second)]).lesser_of(first, second)
    return least


def greater_of(first: int, second: int) -> int:
    return -lesser_of(-first, -second)


def clamped(size: int, low: int, high: int) -> int:
    return lesser_of(greater_of(size, low), high)


def steps_between(start: int, stop: int, step: int) -> int:
    """The length of that range, where it is not negative."""
    return ((stop - start if step > 0 else start - stop) + abs(step) - 1) // abs(step)

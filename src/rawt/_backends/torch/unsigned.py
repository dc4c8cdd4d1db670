"""uint16, uint32 and uint64 arithmetic, which PyTorch stores but mostly cannot compute with.

Each op runs on a signed view of the same bits. Other dtypes pass through unchanged.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from rawt._backends.torch.private import are_transforms_active
from rawt._core.primitives import Primitives, primitives
from rawt._dtypes import DType
from rawt._typing import Array

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}

# Two's complement gives the same bits whether they are read as signed or not.
_SAME_BITS = """add subtract multiply negative square bitwise_invert bitwise_and bitwise_or
    bitwise_xor bitwise_left_shift matmul where take take_along_axis flip concat stack
    prod cumulative_prod""".split()
# These compare values, and return values or else bools and positions.
_ORDERED_VALUES = ("maximum", "minimum", "max", "min", "sort")
_ORDERED_OTHER = """equal not_equal less less_equal greater greater_equal argmax argmin argsort
    searchsorted""".split()

_MAPS_VIEWS = torch.__version__ >= "2.13"  # 2.11's `vmap` has no rule for a view as another dtype


def same_bits(x: Array, dtype: Any) -> Array:
    """Integers as others of their width, to be read. A cast wraps, and so keeps the bits too."""
    return x.view(dtype) if _MAPS_VIEWS or not are_transforms_active() else x.to(dtype)


def is_wide_unsigned(dtype: DType) -> bool:
    return dtype.kind == "u" and dtype.itemsize > 1


def _unsigned_dtype(args: tuple[Any, ...]) -> Any:
    for arg in args:
        first = arg[0] if isinstance(arg, list) else arg
        if isinstance(first, torch.Tensor) and first.dtype in _SIGNED:
            return first.dtype
    return None


def _flip_top_bit(signed: Array) -> Array:
    """Maps unsigned order onto signed order, and back."""
    return signed ^ torch.iinfo(signed.dtype).min


def _through_signed(function: Any, *, ordered: bool, gives_values: bool) -> Callable[..., Array]:
    def signed(arg: Any) -> Any:
        if isinstance(arg, list):
            return [signed(item) for item in arg]
        if not isinstance(arg, torch.Tensor) or arg.dtype not in _SIGNED:
            return arg
        bits = same_bits(arg, _SIGNED[arg.dtype])
        return _flip_top_bit(bits) if ordered else bits

    def call(*args: Any, **options: Any) -> Array:
        dtype = _unsigned_dtype(args)
        if dtype is None:
            return function(*args, **options)
        if "dtype" in options:
            options["dtype"] = _SIGNED[dtype]
        result = function(*map(signed, args), **options)
        if not gives_values:
            return result
        return same_bits(_flip_top_bit(result) if ordered else result, dtype)

    return call


def _right_shift(bits: Array, count: Array) -> Array:
    """A logical shift: one step with the top bit cleared, then the rest arithmetically."""
    halved = (bits >> 1) & torch.iinfo(bits.dtype).max
    return torch.where(count == 0, bits, halved >> (count - 1))


def _floor_divide(dividend: Array, divisor: Array) -> Array:
    """Divide half the dividend, which is non-negative when signed, then correct by at most one."""
    top_set = divisor < 0
    halved = (dividend >> 1) & torch.iinfo(dividend.dtype).max
    estimate = torch.where(top_set, 0, (halved // torch.where(top_set, 1, divisor)) << 1)
    return estimate + (_flip_top_bit(dividend - estimate * divisor) >= _flip_top_bit(divisor))


def _remainder(dividend: Array, divisor: Array) -> Array:
    return dividend - _floor_divide(dividend, divisor) * divisor


def _pow(base: Array, exponent: Array) -> Array:
    """Modulo 2**n, large powers repeat with a period that divides 2**(n - 2)."""
    period = torch.iinfo(base.dtype).max // 2 + 1
    return base ** torch.where(exponent < 0, exponent & (period - 1) | period, exponent)


def repaired(xp: Primitives) -> Primitives:
    def on_bits(function: Any) -> Callable[..., Array]:
        return _through_signed(function, ordered=False, gives_values=True)

    def summing(function: Any) -> Callable[..., Array]:
        """An unsigned total has the bits of a signed one. The input may be narrower."""

        def total(x: Array, dtype: Any = None, **options: Any) -> Array:
            if dtype not in _SIGNED:
                return function(x, dtype=dtype, **options)
            bits = same_bits(x, _SIGNED[dtype]) if x.dtype == dtype else x
            return same_bits(function(bits, dtype=_SIGNED[dtype], **options), dtype)

        return total

    return primitives(
        xp,
        sum=summing(xp.sum),
        cumulative_sum=summing(xp.cumulative_sum),
        **{name: on_bits(getattr(xp, name)) for name in _SAME_BITS},
        **{
            name: _through_signed(
                getattr(xp, name), ordered=True, gives_values=name in _ORDERED_VALUES
            )
            for name in (*_ORDERED_VALUES, *_ORDERED_OTHER)
        },
        bitwise_right_shift=on_bits(_right_shift),
        floor_divide=on_bits(_floor_divide),
        remainder=on_bits(_remainder),
        pow=on_bits(_pow),
        sign=on_bits(lambda bits: (bits != 0).to(bits.dtype)),
        abs=torch.clone,
    )

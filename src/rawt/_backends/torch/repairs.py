"""Where PyTorch, even through array-api-compat, departs from the standard or from rawt's rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from rawt._backends.base import Namespace, translating
from rawt._backends.torch import accuracy as torch_accuracy
from rawt._backends.torch import sums as torch_sums
from rawt._config import settings
from rawt._typing import Array

# Operands arrive promoted, so array-api-compat's wrappers around these only cost time.
_DIRECT = """add subtract multiply divide atan2 hypot copysign nextafter maximum minimum
    less less_equal greater greater_equal not_equal logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift where""".split()


def _sign(x: Array) -> Array:
    return torch.where(x.isnan(), x, x.sign()) if x.is_floating_point() else x.sign()


def _pow(base: Array, exponent: Array) -> Array:
    # For other Python exponents PyTorch may take a square root, which is wrong for -0 and -inf.
    if type(exponent) is float and not (exponent.is_integer() and abs(exponent) < 2**24):
        exponent = torch.tensor(exponent, dtype=base.dtype, device=base.device)
    return torch.pow(base, exponent)


def _remainder(dividend: Array, divisor: Array) -> Array:
    rest = torch.remainder(dividend, divisor)
    if not rest.is_floating_point():
        return rest
    # The values are mended through an alias, so that the gradient stays PyTorch's.
    values, dividend, divisor = rest.detach(), dividend.detach(), divisor.detach()
    if values.is_cpu and values.sum().isnan():
        # The CPU kernel gives NaN where the quotient overflows, so take off large multiples first.
        for power in (1800, 900) if values.dtype == torch.float64 else (200, 100):
            dividend = dividend.fmod(divisor * 2.0 ** (power // 2) * 2.0 ** (power // 2))
        values.copy_(torch.remainder(dividend, divisor))
    values.copysign_(divisor)  # a zero has the divisor's sign too
    return rest


def _floor_divide(dividend: Array, divisor: Array) -> Array:
    if not dividend.is_floating_point():
        return torch.floor_divide(dividend, divisor)
    # Unlike `floor_divide` this form can be differentiated; it is NaN where the quotient overflows.
    quotient = torch.div(dividend, divisor, rounding_mode="floor")
    if quotient.is_cpu and quotient.sum().isfinite():
        return quotient
    exact = dividend.detach() / divisor.detach()
    return torch.where(quotient.isnan() | exact.isinf(), exact, quotient)


def _matmul(left: Array, right: Array) -> Array:
    if left.is_cpu or left.is_floating_point() or left.is_complex():
        return torch.matmul(left, right)
    return _integer_matmul(left, right)


def _integer_matmul(left: Array, right: Array) -> Array:
    """GPUs have no integer product: sum slices of the outer products, a bounded few at a time."""
    cells = max(left[..., :1].numel() * right.shape[-1], right[..., :1, :].numel() * left.shape[-2])
    step = max(2**22 // max(cells, 1), 1)
    return sum(
        (rows[..., None] * columns[..., None, :, :]).sum(-2, dtype=left.dtype)
        for rows, columns in zip(left.split(step, -1), right.split(step, -2))
    )


def _searchsorted(ordered: Array, values: Array, side: str = "left") -> Array:
    """PyTorch's search goes astray when it meets a NaN."""
    ordered, values = ordered.detach().contiguous(), values.detach().contiguous()
    if not ordered.is_floating_point():
        return torch.searchsorted(ordered, values, side=side)
    numbers = (~ordered.isnan()).sum()
    found = torch.searchsorted(torch.where(ordered.isnan(), torch.inf, ordered), values, side=side)
    for_nan = numbers if side == "left" else len(ordered)
    return torch.where(values.isnan(), for_nan, torch.minimum(found, numbers))


def _take_along_axis(x: Array, indices: Array, axis: int) -> Array:
    return torch.gather(x, axis, indices)


def _checked(name: str) -> Callable[..., Array]:
    """The `_ex` forms skip the check, and with it the wait for the GPU."""
    function = getattr(torch.linalg, f"{name}_ex")
    return lambda *arrays: function(*arrays, check_errors=settings().check_values)[0]


def _solve(matrix: Array, right: Array) -> Array:
    # PyTorch would read a right side of shape matrix.shape[:-1] as vectors.
    right = right.reshape((1,) * (matrix.ndim - right.ndim) + right.shape)
    return _checked("solve")(matrix, right)


def repaired(library: Any) -> Namespace:
    return Namespace(
        library,
        **{name: getattr(torch, name) for name in _DIRECT},
        equal=torch.eq,
        round=torch.round,
        sum=torch_sums.total,
        cumulative_sum=torch_sums.running_total,
        sqrt=torch_accuracy.sqrt,
        sinh=torch_accuracy.sinh,
        cosh=torch_accuracy.cosh,
        sign=_sign,
        pow=_pow,
        remainder=_remainder,
        floor_divide=_floor_divide,
        matmul=_matmul,
        searchsorted=_searchsorted,
        take=lambda x, indices, axis: torch.index_select(x, axis, indices),
        take_along_axis=_take_along_axis,
        linalg=translating(
            library.linalg,
            torch.linalg.LinAlgError,
            inv=_checked("inv"),
            cholesky=_checked("cholesky"),
            solve=_solve,
        ),
    )


def _on_parts(function: Any) -> Callable[..., Array]:
    def call(*arrays: Array) -> Array:
        if not arrays[0].is_complex():
            return function(*arrays)
        parts = [torch.view_as_real(z.resolve_conj()) for z in arrays]
        return torch.view_as_complex(function(*parts).contiguous())

    return call


@cache
def repaired_for_complex(xp: Namespace) -> Namespace:
    """PyTorch adds by first multiplying with 1 + 0j, which turns inf into NaN and loses -0."""
    sums = {name: _on_parts(getattr(torch, name)) for name in ("add", "subtract", "negative")}
    return Namespace(xp, **sums, acos=torch_accuracy.complex_acos)

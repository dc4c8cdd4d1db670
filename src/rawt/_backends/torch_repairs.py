"""Where PyTorch, even through array-api-compat, departs from the standard or from rawt's rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .._config import settings
from .._typing import Array
from .record import Namespace, translating

# Operands arrive promoted, so array-api-compat's wrappers around these only cost time.
_DIRECT = """add subtract multiply divide atan2 hypot copysign nextafter maximum minimum
    less less_equal greater greater_equal not_equal logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift where""".split()


def _sum(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    return x.sum() if axis is None and dtype is None else x.sum(axis, keepdims, dtype=dtype)


def _sign(x: Array) -> Array:
    return torch.where(x.isnan(), x, x.sign()) if x.is_floating_point() else x.sign()


def _pow(base: Array, exponent: Array) -> Array:
    # For other Python exponents PyTorch may take a square root, which is wrong for -0 and -inf.
    if type(exponent) is float and not (exponent.is_integer() and abs(exponent) < 2**24):
        exponent = torch.tensor(exponent, dtype=base.dtype, device=base.device)
    return torch.pow(base, exponent)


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
        sum=_sum,
        sign=_sign,
        pow=_pow,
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

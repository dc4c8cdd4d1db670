"""Where PyTorch, even through array-api-compat, departs from the standard or from rawt's rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch

from rawt._backends.torch import accuracy, eliminating, gradients, onnx, products, sums
from rawt._backends.torch.autocast import joining
from rawt._backends.torch.reading import (
    batched_like,
    can_read,
    has_memory,
    has_values,
    is_compiling,
)
from rawt._config import settings
from rawt._core.libraries import backend_named
from rawt._core.linalg_errors import singular, translating, unfit_pivots
from rawt._core.primitives import Primitives, primitives
from rawt._core.summing import axes_of
from rawt._typing import Array

# Operands arrive promoted, so array-api-compat's wrappers around these only cost time.
_DIRECT = """add subtract multiply divide atan2 maximum minimum
    less less_equal greater greater_equal not_equal logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift where
    broadcast_to reshape""".split()


def _sign(x: Array) -> Array:
    if not x.is_floating_point() or (can_read(x) and not math.isnan(x.sum().item())):
        return x.sign()
    return torch.where(x.isnan(), x, x.sign())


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
    if values.is_cpu and (not can_read(values) or values.sum().isnan()):
        # The CPU kernel gives NaN where the quotient overflows, so take off large multiples first.
        for power in (1800, 900) if values.dtype == torch.float64 else (200, 100):
            dividend = dividend.fmod(divisor * 2.0 ** (power // 2) * 2.0 ** (power // 2))
        values.copy_(torch.remainder(dividend, divisor))
    if is_compiling():
        values.copy_(onnx.copysign(values, divisor))
    else:
        values.copysign_(divisor)  # a zero has the divisor's sign too
    return rest


def _floor_divide(dividend: Array, divisor: Array) -> Array:
    if not dividend.is_floating_point():
        return torch.floor_divide(dividend, divisor)
    # Unlike `floor_divide` this form can be differentiated; it is NaN where the quotient overflows.
    quotient = torch.div(dividend, divisor, rounding_mode="floor")
    if can_read(quotient) and math.isfinite(quotient.sum().item()):
        return quotient
    exact = dividend.detach() / divisor.detach()
    return torch.where(quotient.isnan() | exact.isinf(), exact, quotient)


def _searchsorted(ordered: Array, values: Array, side: str = "left") -> Array:
    """PyTorch's search goes astray when it meets a NaN."""
    ordered, values = ordered.detach().contiguous(), values.detach().contiguous()
    if not has_memory(ordered):  # or `vmap` stretches the values, and warns of their layout
        values = batched_like(values, ordered)
    if not ordered.is_floating_point():
        return torch.searchsorted(ordered, values, side=side)
    numbers = (~ordered.isnan()).sum()
    found = torch.searchsorted(torch.where(ordered.isnan(), torch.inf, ordered), values, side=side)
    for_nan = numbers if side == "left" else ordered.shape[0]
    return torch.where(values.isnan(), for_nan, torch.minimum(found, numbers))


def _test(function: Any) -> Callable[..., Array]:
    def test(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        return function(x) if axis is None and not keepdims else function(x, axis, keepdims)

    return test


def _prod(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    if axis is None and not keepdims:
        return x.prod(dtype=dtype)
    for one in sorted(axes_of(axis, x.ndim), reverse=True):
        x = x.prod(one, keepdims, dtype=dtype)
    return x


def _take(x: Array, indices: Array, axis: int) -> Array:
    if x.is_contiguous():
        return x.index_select(axis, indices)
    return x[(*(slice(None),) * axis, indices)].contiguous()  # `index_select` may copy all of x


def _guarded(op: str, result: Array, bad: Array, matrix: Array) -> Array:
    return backend_named(op, "torch").tracing.guard(result, bad, singular(op, matrix.shape))


def _cholesky(matrix: Array) -> Array:
    """The `_ex` form reports a failure as a tensor, which a trace can check too."""
    lower, failures = torch.linalg.cholesky_ex(matrix)
    if not settings().check_values or (has_values(failures) and not failures.any()):
        return lower
    return _guarded("cholesky", lower, failures != 0, matrix)


# It factorises the transpose of a row-major matrix, and so would pivot an upper triangle.
_SOLVES_TRANSPOSE = torch.__version__ < "2.11"


def _solve(matrix: Array, right: Array, op: str = "solve") -> Array:
    # PyTorch would read a right side of shape matrix.shape[:-1] as vectors.
    right = right.reshape((1,) * (matrix.ndim - right.ndim) + right.shape)
    if _SOLVES_TRANSPOSE:
        matrix = matrix.mT.contiguous().mT
    result, factors = eliminating.solve(matrix, right)
    if not settings().check_values:
        return result
    sizes = factors.detach().diagonal(0, -2, -1).abs()
    least = torch.finfo(sizes.dtype).tiny
    if has_values(sizes) and sizes.equal(sizes.clamp(least, 1 / least)):
        return result
    is_finite = matrix.isfinite().all(-1).all(-1, True)
    return _guarded(op, result, unfit_pivots(sizes, least, is_finite), matrix)


def _inv(matrix: Array) -> Array:
    """PyTorch's own does the same, but does not show its pivots."""
    identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    return _solve(matrix, identity, "inv")


def repaired(library: Any) -> Primitives:
    return primitives(
        library,
        **{name: getattr(torch, name) for name in _DIRECT},
        **gradients.FUNCTIONS,
        equal=torch.eq,
        round=torch.round,
        sum=sums.total,
        cumulative_sum=sums.running_total,
        sqrt=accuracy.sqrt,
        sinh=accuracy.sinh,
        cosh=accuracy.cosh,
        sign=_sign,
        pow=_pow,
        remainder=_remainder,
        floor_divide=_floor_divide,
        matmul=products.matmul,
        searchsorted=_searchsorted,
        take=_take,
        take_along_axis=lambda x, indices, axis: x.gather(axis, indices),
        all=_test(torch.all),
        any=_test(torch.any),
        prod=_prod,
        cumulative_prod=lambda x, axis, dtype=None: x.cumprod(axis, dtype=dtype),
        argmax=lambda x, axis: x.argmax(axis),
        argmin=lambda x, axis: x.argmin(axis),
        argsort=onnx.argsort,
        sort=onnx.sort,
        copysign=onnx.copysign,
        nextafter=onnx.nextafter,
        concat=joining(torch.cat),
        stack=joining(torch.stack),
        flip=lambda x, axis: x.flip(axis),
        matrix_transpose=attrgetter("mT"),
        moveaxis=torch.movedim,
        permute_dims=torch.permute,
        astype=lambda x, dtype: x.to(dtype=dtype),
        zeros=torch.zeros,
        empty=torch.empty,
        full=torch.full,
        linalg=translating(
            library.linalg,
            torch.linalg.LinAlgError,
            inv=_inv,
            cholesky=_cholesky,
            det=eliminating.det,
            slogdet=eliminating.slogdet,
            solve=_solve,
        ),
    )


def _on_parts(function: Any) -> Callable[..., Array]:
    def call(*arrays: Array) -> Array:
        if not arrays[0].is_complex():
            return function(*arrays)
        parts = [torch.view_as_real(z.resolve_conj()) for z in arrays]
        result = function(*parts)
        return torch.view_as_complex(result if result.stride(-1) == 1 else result.contiguous())

    return call


def _complex_full(shape: Any, value: complex, dtype: Any, device: Any) -> Array:
    if not is_compiling():
        return torch.full(shape, value, dtype=dtype, device=device)
    # A graph is run as source text, in which `infj` is no number and `-0j` has the wrong sign.
    parts = (value.real, value.imag)
    return torch.complex(
        *(torch.full(shape, x, dtype=dtype.to_real(), device=device) for x in parts)
    )


def repaired_for_complex(xp: Primitives) -> Primitives:
    """PyTorch adds by first multiplying with 1 + 0j, which turns inf into NaN and loses -0."""
    sums = {name: _on_parts(getattr(torch, name)) for name in ("add", "subtract", "negative")}
    return primitives(xp, **sums, acos=accuracy.complex_acos, full=_complex_full)

"""NumPy's kernels for activations, and for `erf`.

A large array goes to machine code if it can. Otherwise they make many passes over a block in cache.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import inf, log, sqrt
from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._compiler import eager
from rawt._core.elementwise import Elementwise
from rawt._core.kernel import Pointwise
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._typing import Array
from rawt.ops.elementwise import activations
from rawt.ops.elementwise._backward import NORMAL_PEAK, gelu_backward
from rawt.ops.special import gaussian
from rawt.ops.special.kernels import ERF
from rawt.shapes._basic import blocks_in_order

_BLOCK_BYTES = 2**18

# A minimax fit, highest first, that gives the normal distribution function to 2e-8.
_GELU_POLYNOMIAL = [
    np.array(coefficient, np.float32)
    for coefficient in (
        1.70198372964324e-09, -1.3024992169593494e-07, 3.93824421618145e-06, -5.515289205999117e-05,
        -3.298732618808274e-05, 0.036333474307307184, 0.7978848409280229,
    )
]  # fmt: skip

Fill = Callable[..., bool]  # (spec, *arrays, out, *numbers); False if a block needs the definition


def _in_blocks(
    op: Elementwise | Pointwise[Array, Array, Array], count: int = 1
) -> Callable[[Fill], Fill]:
    """The first `count` operands are arrays."""

    def register(fill: Fill) -> Fill:
        @np.errstate(all="ignore")
        def native(spec: Spec, *operands: Any) -> Array | None:
            if (result := eager.pointwise(op, spec, *operands)) is not None:
                return result
            arrays, numbers, x = operands[:count], operands[count:], operands[count - 1]
            if not x.ndim or not x.size or any(type(number) is not float for number in numbers):
                return None
            if arrays[0].shape != x.shape:
                return None
            result, cells = np.empty_like(x, spec.native), _BLOCK_BYTES // x.itemsize
            if x.size <= cells:
                return result if fill(spec, *arrays, result, *numbers) else None

            def run(key: tuple[slice, ...]) -> None:
                parts = [array[key] for array in arrays]
                if not fill(spec, *parts, result[key], *numbers):
                    result[key] = op.generic(spec, *parts, *numbers)

            keys = blocks_in_order(x.shape, cells, spec.memory.memory_order(x))
            spec.scheduler.run_all(run, list(keys))
            return result

        op.register(NumPyBackend)(native)
        return fill

    return register


@cache
def _coefficients(dtype: DType, unit: float) -> list[Array]:
    """Those of `log_erfc(unit * a)`, highest first."""
    lowest_first = enumerate(gaussian.COEFFICIENTS[dtype], 1)
    return [np.array(c * unit**power, dtype.dtype) for power, c in lowest_first][::-1]


def _log_erfc(spec: Spec, size: Array, unit: float, out: Array) -> Array:
    highest, *lower = _coefficients(spec.dtype, unit)
    np.multiply(size, highest, out)
    for coefficient in lower:
        out += coefficient
        out *= size
    return out


@_in_blocks(ERF)
def _erf(spec: Spec, x: Array, out: Array) -> bool:
    size = np.abs(x)
    np.expm1(_log_erfc(spec, size.clip(0, gaussian.REACH, size), 1.0, out), out)
    bits, signs = (array.view(f"u{x.itemsize}") for array in (out, np.negative(x, size)))
    signs &= 1 << 8 * x.itemsize - 1
    bits ^= signs  # `out` is -erf(|x|); this takes a fifth of the time of `copysign`
    return True


def _normal_share(spec: Spec, x: Array, out: Array) -> Array:
    """Fills `out` with `(1 + tanh(x * P(x * x))) / 2`, and gives the squares.

    For float32 that takes two thirds of the time that `log_erfc` would.
    """
    (highest, *middle, lowest), squares = _GELU_POLYNOMIAL, np.square(x)
    np.multiply(squares, highest, out)
    for coefficient in middle:
        out += coefficient
        out *= squares
    out += lowest
    out *= x
    np.tanh(out, out)
    out += spec.constant(1)
    out *= spec.constant(0.5)
    return squares


@_in_blocks(gelu_backward, 2)
def _gelu_backward(spec: Spec, g: Array, x: Array, out: Array) -> bool:
    if x.itemsize != 4:
        return False
    density = _normal_share(spec, x, out)
    density *= spec.constant(-0.5)
    density += spec.constant(log(NORMAL_PEAK))
    np.exp(density, density)
    density *= x
    out += density
    out *= g
    return is_moderate(density)


@_in_blocks(activations.GELU)
def _gelu(spec: Spec, x: Array, out: Array) -> bool:
    if x.itemsize == 4:
        _normal_share(spec, x, out)
        out *= x
        return bool(x.min() > -inf)
    size, reach = np.abs(x), gaussian.REACH * sqrt(2)
    if not size.max() <= reach:
        np.copyto(size, 0, where=size > reach)
    _log_erfc(spec, size, sqrt(0.5), out)
    out += spec.constant(log(0.5))
    np.exp(out, out)
    out *= size
    size.fill(0)  # `maximum` is vectorised only between arrays
    np.subtract(np.maximum(x, size, out=size), out, out)
    return True


def _gated(spec: Spec, x: Array, out: Array) -> bool:
    """`x * sigmoid(-out)`."""
    np.exp(out, out)
    out += spec.constant(1)
    np.divide(x, out, out)
    return True


@_in_blocks(activations.TANH_GELU)
def _tanh_gelu(spec: Spec, x: Array, out: Array) -> bool:
    np.square(x, out)
    out *= spec.constant(-activations.GELU_CUBIC)
    out -= spec.constant(activations.GELU_LINEAR)
    out *= x
    return bool(x.min() > -inf) and _gated(spec, x, out)


@_in_blocks(activations.SILU)
def _silu(spec: Spec, x: Array, out: Array) -> bool:
    return bool(x.min() > activations.SILU_TAIL) and _gated(spec, x, np.negative(x, out))


@_in_blocks(activations.ELU)
def _elu(spec: Spec, x: Array, out: Array, alpha: float) -> bool:
    """`where` is slow on mixed signs, and of these two terms one is always 0."""
    np.expm1(x.clip(-inf, 0, out), out)
    out *= alpha
    out += x.clip(0, inf)
    return abs(alpha) < 1e38


@_in_blocks(activations.LEAKY_RELU)
def _leaky_relu(spec: Spec, x: Array, out: Array, slope: float) -> bool:
    np.maximum(x, np.multiply(x, slope, out), out=out)
    return 1e-37 < slope <= 1

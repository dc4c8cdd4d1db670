"""The derivatives of elementwise primitives. At a kink or a tie they are PyTorch's."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, log, pi, sqrt
from typing import Any

from rawt._program.derivatives.cotangents import masked
from rawt._program.derivatives.rules.table import Flow, rule, rules
from rawt._program.form import Type
from rawt._program.primitives import GUARD, TRANSFER
from rawt._program.rewriting import spec_of
from rawt._program.tracing.backend import xp
from rawt._program.tracing.tracer import Tracer, emit, fixed, like
from rawt._typing import Array
from rawt.ops.elementwise import _backward
from rawt.ops.elementwise.activations import SIGMOID
from rawt.ops.elementwise.arithmetic import FLOOR_DIVIDE, POW


def conjugated(x: Array) -> Array:
    return xp.conj(x) if x is not None and x.dtype.kind == "c" else x


def _analytic(table: dict[str, Callable[..., Any]]) -> None:
    """Rules that multiply `g` by the slope. A complex one needs the slope's conjugate."""

    def for_any_dtype(real: Callable[..., Any]) -> Callable[..., Any]:
        def backward(g: Array, *values: Any) -> Any:
            found = real(conjugated(g), *values)
            return tuple(map(conjugated, found)) if type(found) is tuple else conjugated(found)

        return backward

    rules(Flow.EACH, {names: for_any_dtype(real) for names, real in table.items()})


def _pow(g: Array, y: Array, base: Array, exponent: Any) -> Any:
    spec = spec_of(y)
    if type(exponent) is float:
        if exponent in (0, 1):
            return g if exponent else None
        return g * exponent * (base if exponent == 2 else POW(spec, base, exponent - 1))
    is_constant = (exponent == 0) & ((base == 0) | xp.isnan(base))
    power = POW(spec, xp.where(is_constant, spec.constant(1), base), exponent - 1)
    is_flat = (base == 0) & ((xp.real(exponent) if spec.dtype.kind == "c" else exponent) >= 0)
    return g * exponent * power, g * y * xp.log(xp.where(is_flat, spec.constant(1), base))


def _asinh(g: Array, y: Array, x: Array) -> Array:
    is_real = x.dtype.kind == "f"
    return g / (xp.hypot(x, spec_of(x).constant(1)) if is_real else xp.sqrt(x * x + 1))


_analytic(
    {
        "multiply": lambda g, y, a, b: (g * b, g * a),
        "divide rawt.divide": lambda g, y, a, b: (g / b, -g * (y / b)),
        "reciprocal": lambda g, y, x: -g * y * y,
        "square": lambda g, y, x: g * 2 * x,
        "sqrt": lambda g, y, x: g * 0.5 / y,
        "rawt.rsqrt": lambda g, y, x: g * -0.5 * y * y * y,
        "pow rawt.pow": _pow,
        "exp": lambda g, y, x: g * y,
        "expm1 rawt.expm1": lambda g, y, x: g * xp.exp(x),
        "log": lambda g, y, x: g / x,
        "log2": lambda g, y, x: g * (1 / log(2)) / x,
        "log10": lambda g, y, x: g * (1 / log(10)) / x,
        "log1p rawt.log1p": lambda g, y, x: g / (x + 1),
        "sin": lambda g, y, x: g * xp.cos(x),
        "cos": lambda g, y, x: -g * xp.sin(x),
        "tan": lambda g, y, x: g * (y * y + 1),
        "asin": lambda g, y, x: g / xp.sqrt((1 - x) * (1 + x)),
        "acos": lambda g, y, x: -g / xp.sqrt((1 - x) * (1 + x)),
        "atan": lambda g, y, x: g / (x * x + 1),
        "sinh": lambda g, y, x: g * xp.cosh(x),
        "cosh": lambda g, y, x: g * xp.sinh(x),
        "tanh rawt.tanh": lambda g, y, x: g * (1 - y * y),
        "asinh": _asinh,
        "acosh": lambda g, y, x: g / xp.sqrt(x - 1) / xp.sqrt(x + 1),
        "atanh": lambda g, y, x: g / ((1 - x) * (1 + x)),
    }
)


def _nonzero(size: Array) -> Array:
    return xp.where(size == 0, spec_of(size).constant(1), size)


def _abs(g: Array, y: Array, x: Array) -> Any:
    if x.dtype.kind == "c":
        return g * (x / _nonzero(y))
    return g * xp.where(x == x, xp.sign(x), spec_of(x).constant(0))


def _sign(g: Array, y: Array, x: Array) -> Array:
    return None if x.dtype.kind == "f" else y * (xp.imag(g * xp.conj(y)) / _nonzero(abs(x))) * 1j


def _atan2(g: Array, y: Array, a: Array, b: Array) -> Any:
    length = _nonzero(xp.hypot(a, b))
    return g * (b / length / length), -g * (a / length / length)


def _logaddexp(g: Array, y: Array, a: Array, b: Array) -> Any:
    spec = spec_of(y)
    gap = xp.where(xp.isinf(a) & (a == b), spec.constant(0), a - b)
    return tuple([masked(y != -inf, g * SIGMOID(spec, x)) for x in (gap, -gap)])


def _extreme(g: Array, y: Array, larger: Array, smaller: Array) -> tuple[Any, Any]:
    """Of `maximum(larger, smaller)`."""
    g = xp.where(larger == smaller, g * 0.5, g)
    return masked(~(larger < smaller), g), masked(~(larger > smaller), g)


def _clip(g: Array, y: Array, x: Array, *bounds: Any) -> Any:
    low, high = (one if type(one) is Tracer else spec_of(x).constant(one) for one in bounds)
    is_high = ((x > high) | (low > high)) & (y == y)
    masks = (x >= low) & (x <= high), (x < low) & (low < high), is_high
    return tuple([masked(mask, g) for mask in masks])


rules(
    Flow.EACH,
    {
        "abs": _abs,
        "sign": _sign,
        "atan2": _atan2,
        "hypot": lambda g, y, a, b: (g * (a / _nonzero(y)), g * (b / _nonzero(y))),
        "logaddexp rawt.logaddexp": _logaddexp,
        "copysign": lambda g, y, a, b: g * (xp.sign(a) * xp.sign(y)),
        "remainder rawt.remainder": lambda g, y, a, b: (g, -g * FLOOR_DIVIDE(spec_of(y), a, b)),
        "rawt.sigmoid": lambda g, y, x: g * (y * (1 - y)),
        "rawt.softplus": lambda g, y, x: g * SIGMOID(spec_of(x), x),
        "rawt.silu": lambda g, y, x: _backward.silu_backward(spec_of(x), g, x),
        "rawt.gelu": lambda g, y, x: _backward.gelu_backward(spec_of(x), g, x),
        "rawt.gelu_tanh": lambda g, y, x: _backward.tanh_gelu_backward(spec_of(x), g, x),
        "rawt.erf": lambda g, y, x: g * (2 / sqrt(pi)) * xp.exp(-x * x),
    },
)
rules(
    Flow.SUMS,
    {
        "add": lambda g, y, a, b: (g, g),
        "subtract": lambda g, y, a, b: (g, -g),
        "negative": lambda g, y, x: -g,
        "astype broadcast_to real": lambda g, *_: g,
        "imag": lambda g, y, x: spec_of(x).cast(g) * 1j,
        "conj": lambda g, y, x: conjugated(g),
        "rawt.from_parts": lambda g, y, a, b: (xp.real(g), xp.imag(g)),
        "nextafter": lambda g, y, a, b: masked(a != b, g),
        "where": lambda g, y, mask, a, b: (None, masked(mask, g), masked(xp.logical_not(mask), g)),
        "rawt.kept_where": lambda g, y, mask, x: (None, masked(mask, g)),
        "maximum": _extreme,
        "minimum": lambda g, y, a, b: _extreme(g, y, b, a),
        "rawt.clip": _clip,
        "rawt.relu": lambda g, y, x: _backward.relu_backward(spec_of(x), g, y),
        "rawt.relu_backward": lambda h, _, g, y: _backward.relu_backward(spec_of(y), h, y),
    },
)


def _guard(g: Array, y: Array, x: Array, *check: Any) -> Array:
    """Where a compiled check spoils the value in place of raising, it spoils the gradient too."""
    return like(GUARD, g, *check) if g.type.spec.tracing.takes_gradients else g


rules(
    Flow.PASSES,
    {
        "as_rounded copy revalued row_major_copy": lambda g, *_: g,
        "guard": _guard,
        "spoilt_with": lambda g, y, x, *check: spec_of(g).tracing.spoilt_with(g, *check),
    },
)


@rule("transfer")
def _transfer(g: Array, y: Array, x: Array, op: str, source: Any) -> Array:
    if x.dtype is not g.dtype:
        g = spec_of(g).to(x.dtype).cast(g if x.dtype.kind == "c" else xp.real(g))
    return emit(TRANSFER, Type(x.shape, x.type.spec), g, op, fixed(g.type.spec))

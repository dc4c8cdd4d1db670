"""The backward steps of the activations that take many passes."""

from __future__ import annotations

from math import pi, sqrt

from rawt._core.kernel import Pointwise
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.elementwise.activations import GELU_CUBIC, GELU_LINEAR, GELU_REACH, SIGMOID
from rawt.ops.special.gaussian import erfc

NORMAL_PEAK = 1 / sqrt(2 * pi)


def _within(spec: Spec, x: Array, reach: float) -> Array:
    return spec.xp.minimum(spec.xp.maximum(x, spec.constant(-reach)), spec.constant(reach))


def _gated_slope(spec: Spec, gate: Array, rise: Array) -> Array:
    """Of `x * sigmoid(gate)`, where `rise` is `x` times the slope of the gate."""
    return SIGMOID(spec, gate) * (1 + rise * SIGMOID(spec, -gate))


@Pointwise
def gelu_backward(spec: Spec, g: Array, x: Array) -> Array:
    x = _within(spec, x, GELU_REACH)
    return g * (erfc(spec, x * -sqrt(0.5)) * 0.5 + x * NORMAL_PEAK * spec.xp.exp(x * x * -0.5))


@Pointwise
def tanh_gelu_backward(spec: Spec, g: Array, x: Array) -> Array:
    x = _within(spec, x, GELU_REACH)
    cubic = x * x * GELU_CUBIC
    return g * _gated_slope(spec, x * (cubic + GELU_LINEAR), x * (3 * cubic + GELU_LINEAR))


@Pointwise
def silu_backward(spec: Spec, g: Array, x: Array) -> Array:
    x = _within(spec, x, 1000.0)
    return g * _gated_slope(spec, x, x)


@Pointwise
def relu_backward(spec: Spec, g: Array, y: Array) -> Array:
    """`y` is the result of `relu`."""
    return spec.xp.where(y == 0, spec.constant(0), g)

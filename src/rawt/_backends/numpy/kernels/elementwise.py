"""NumPy's kernels for elementwise ops, and for writing their results in place."""

from __future__ import annotations

from math import inf
from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.quiet import ignoring
from rawt._core.elementwise import Plan
from rawt._core.spec import Spec
from rawt._tensor.writes import in_place
from rawt._typing import Array
from rawt.ops._shared.masking import kept_where
from rawt.ops._shared.parts import from_parts
from rawt.ops.elementwise._backward import relu_backward
from rawt.ops.elementwise.activations import RELU, SIGMOID
from rawt.ops.elementwise.arithmetic import POW
from rawt.ops.elementwise.choosing import CLIP, FMAX, FMIN


@RELU.register(NumPyBackend)
def _relu(spec: Spec, x: Array, out: Array | None = None) -> Array | None:
    """`clip` has a vectorised loop for single bounds, and `maximum` has not."""
    if not spec.is_plain:
        return None
    if x.size < 2**10:
        return np.maximum(x, spec.constant(0), out=out)
    return x.clip(spec.constant(0), spec.constant(inf), out=out)


@in_place.register(NumPyBackend)
def _in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool | None:
    function = plan.function
    if type(function) is not np.ufunc:
        if plan.op is RELU:
            return _relu(spec, target, target) is not None
        if plan.op is CLIP:
            return (
                spec.working is spec
                and _clip(spec, target, operands[0], operands[1], target) is not None
            )
        if plan.op is not POW or type(operands[0]) is not float or operands[0] == 0.5:
            return None
        function, operands = (np.square, ()) if operands[0] == 2 else (np.power, operands)
    # A warning that is set to raise would come after the write.
    ignoring().run(function, target, *operands, target)
    return True


@POW.register(NumPyBackend)
def _pow(spec: Spec, x1: Array, x2: Any) -> Array | None:
    if type(x2) is not float or x2 == 0.5:
        return None
    return ignoring().run(np.square, x1) if x2 == 2 else ignoring().run(np.power, x1, x2)


@CLIP.register(NumPyBackend)
def _clip(spec: Spec, x: Array, low: Any, high: Any, out: Array = None) -> Array | None:
    # With single bounds NumPy's fast loop ignores a NaN among them in some versions.
    if getattr(low, "ndim", 0) or getattr(high, "ndim", 0) or not low <= high:
        return None
    return x.clip(low, high, out)


@SIGMOID.register(NumPyBackend)
@np.errstate(all="ignore")
def _sigmoid(spec: Spec, x: Array) -> Array:
    """From 40 the result rounds to 1, in float64 too."""
    top = spec.constant(40)
    growth = np.exp(np.minimum(x, top) if x.size < 2**10 else x.clip(spec.constant(-inf), top))
    growth /= growth + spec.constant(1)
    return growth


@FMAX.register(NumPyBackend)
def _fmax(spec: Spec, x1: Array, x2: Array) -> Array:
    return np.fmax(x1, x2)


@FMIN.register(NumPyBackend)
def _fmin(spec: Spec, x1: Array, x2: Array) -> Array:
    return np.fmin(x1, x2)


@from_parts.register(NumPyBackend)
def _from_parts(spec: Spec, real: Array, imag: Array) -> Array:
    z = np.empty_like(real, spec.native)
    z.real, z.imag = real, imag
    return z


@kept_where.register(NumPyBackend)
def _kept_where(spec: Spec, mask: Array, x: Array) -> Array | None:
    """`where` is slow on a mixed mask. As integers, inf and NaN times 0 are 0 too."""
    if not spec.is_plain or x.dtype != spec.native or not mask.ndim:
        return None
    return np.multiply(x.view(f"i{x.itemsize}"), mask).view(x.dtype)


@relu_backward.register(NumPyBackend)
def _relu_backward(spec: Spec, g: Array, y: Array) -> Array | None:
    return _kept_where(spec, y != 0, g)

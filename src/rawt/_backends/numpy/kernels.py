"""NumPy's native kernels. Each returns None to decline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rawt._backends.numpy.convolution import convolve
from rawt._backends.spec import Spec
from rawt._backends.strides import flat_positions
from rawt._typing import Array
from rawt.shapes._basic import blocks

_FOLDS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}


def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array:
    result = np.array(base, spec.native, order="C")
    positions = flat_positions(spec, base.shape, indices, axis)
    cells, values = result.reshape(-1), values.reshape(-1)
    if reduce is None:
        cells[positions] = values
        return result
    with np.errstate(all="ignore"):
        for part in blocks(values.shape, 2**16):  # `at` is slow when it has to cast
            _FOLDS[reduce].at(cells, positions[part], spec.cast(values[part]))
    return result


def _in_range(spec: Spec, indices: Array, size: int) -> bool:
    """One pass in place of two: seen as unsigned, a negative index is huge."""
    return bool(indices.view(np.uint64).max() < size)


def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool:
    target[np.unravel_index(positions, target.shape[:rank])] = spec.fresh(values, target)
    return True


def _relu(spec: Spec, x: Array, out: Array | None = None) -> Array | None:
    """`clip` has a vectorised loop for single bounds, and `maximum` has not."""
    return x.clip(spec.constant(0), spec.constant(np.inf), out=out) if spec.is_plain else None


def _in_place(spec: Spec, name: str, target: Array, *operands: Array) -> bool | None:
    function = spec.plans[name].function
    if name == "relu":
        return _relu(spec, target, target) is not None
    if name == "pow" and type(operands[0]) is float and operands[0] != 0.5:
        function, operands = (np.square, ()) if operands[0] == 2 else (np.power, operands)
    if not isinstance(function, np.ufunc):
        return None
    # A warning that is set to raise would come after the write.
    with np.errstate(all="ignore"):
        function(target, *operands, out=target)
    return True


def _clip(spec: Spec, x: Array, low: Array, high: Array) -> Array | None:
    # With single bounds NumPy's fast loop ignores a NaN among them in some versions.
    if low.ndim or high.ndim or not low <= high:
        return None
    return np.clip(x, low, high)


KERNELS: dict[str, Callable[..., Any]] = {
    "clip": _clip,
    "conv": convolve,
    "in_place": _in_place,
    "in_range": _in_range,
    "put": _put,
    "relu": _relu,
    "scatter": _scatter,
}

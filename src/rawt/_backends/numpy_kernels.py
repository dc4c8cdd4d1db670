"""NumPy's native kernels. Each returns None to decline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._typing import Array
from .numpy_convolution import convolve
from .spec import Spec
from .strides import flat_positions

_FOLDS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}


def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array:
    result = np.array(base, spec.native, order="C")
    positions = flat_positions(spec, base.shape, indices, axis)
    if reduce is None:
        result.reshape(-1)[positions] = values.reshape(-1)
    else:
        with np.errstate(all="ignore"):
            _FOLDS[reduce].at(result.reshape(-1), positions, values.reshape(-1))
    return result


def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool:
    target[np.unravel_index(positions, target.shape[:rank])] = spec.fresh(values, target)
    return True


def _in_place(spec: Spec, name: str, target: Array, *operands: Array) -> bool | None:
    function = spec.plans[name].function
    if name == "relu":
        function, operands = np.maximum, (spec.constant(0),)
    elif name == "pow" and spec.is_plain and np.ndim(operands[0]) == 0 and operands[0] != 0.5:
        function = np.power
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
    "put": _put,
    "scatter": _scatter,
}

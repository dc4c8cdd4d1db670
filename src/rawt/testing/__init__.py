"""Help for testing code on every backend. The pytest fixtures are in `rawt.testing.plugin`."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.operands import find_tensor, tensor
from rawt.ops._shared.cancelling import distance
from rawt.ops.elementwise.choosing import where
from rawt.ops.reductions.equality import closeness

__all__ = ["assert_close"]

_TOLERANCES = {  # (rtol, atol)
    _dtypes.float16: (2e-3, 1e-4),
    _dtypes.bfloat16: (1.6e-2, 1e-4),
    _dtypes.float32: (1e-5, 1e-6),
    _dtypes.float64: (1e-10, 1e-12),
}


def _on_host(t: RawTensor) -> RawTensor:
    return (t.astype(_dtypes.float32) if t.dtype in _dtypes.HALVES else t).to_backend("numpy")


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    check_dtype: bool = True,
) -> None:
    """Assert equal shape and dtype, and `abs(actual - expected) <= atol + rtol * abs(expected)`.

    Args:
        actual: a tensor.
        expected: a tensor on any backend and device, or Python numbers, whose dtype is not checked.
        rtol, atol: by default 0 for integers, (2e-3, 1e-4) for float16, (1.6e-2, 1e-4) for
            bfloat16, (1e-5, 1e-6) for float32 and (1e-10, 1e-12) for float64. The looser applies if
            the dtypes differ.
        equal_nan: whether NaN matches NaN.
        check_dtype: False lets the dtypes differ.

    >>> rawt.testing.assert_close(rawt.asarray([1, 2, 9]), [1, 2, 3])
    Traceback (most recent call last):
    AssertionError: 1 of 3 elements differ (rtol=0, atol=0); the worst is at (2,): 9, not 3
    """
    __tracebackhide__ = True
    got, wanted = tensor("assert_close", actual), find_tensor("assert_close", expected)
    if isinstance(expected, np.generic):
        wanted = tensor("assert_close", expected)
    elif wanted is None:
        wanted, check_dtype = tensor("assert_close", np.asarray(expected)), False
    if got.shape != wanted.shape:
        raise AssertionError(f"the shape is {got.shape}, not {wanted.shape}")
    if check_dtype and got.dtype is not wanted.dtype:
        raise AssertionError(f"the dtype is {got.dtype}, not {wanted.dtype}")
    default = max(_TOLERANCES.get(_dtypes.real_twin(t.dtype), (0, 0)) for t in (got, wanted))
    rtol, atol = default[0] if rtol is None else rtol, default[1] if atol is None else atol
    got, wanted = _on_host(got), _on_host(wanted)
    wrong = ~closeness(got, wanted, rtol, atol, equal_nan)
    if wrong.any():
        worst = where(wrong, distance("assert_close", got, wanted), -1).max_index()
        raise AssertionError(
            f"{wrong.sum().item()} of {got.size} elements differ (rtol={rtol}, atol={atol}); "
            f"the worst is at {worst}: {got.item(*worst)}, not {wanted.item(*worst)}"
        )

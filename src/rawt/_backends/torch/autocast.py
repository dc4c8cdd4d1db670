"""What `torch.autocast` asks of products, and keeping it away from everything else."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._typing import Array

_NARROWED = (_dtypes.float32, _dtypes.float16, _dtypes.bfloat16)


@cache  # bounded by the number of devices and dtypes
def _device_type(spec: Spec) -> str | None:
    """None where autocast leaves `spec` alone."""
    kind: str = spec.device.type
    return kind if spec.dtype in _NARROWED and torch.amp.is_autocast_available(kind) else None


def autocast_spec(spec: Spec) -> Spec:
    kind = _device_type(spec)
    if kind is None or not torch.is_autocast_enabled(kind):
        return spec
    return spec.to(_dtypes.as_dtype("autocast", torch.get_autocast_dtype(kind)))


def is_autocast_on(x: Array) -> bool:
    """Whether it is on for the device of `x`."""
    if x.is_cpu:
        return bool(torch.is_autocast_enabled("cpu"))
    kind = x.device.type
    return bool(torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind))


def without_autocast(function: Callable[..., Array], x: Array, *others: Any) -> Array:
    """`function(x, *others)`, as it would be outside autocast."""
    if not is_autocast_on(x):
        return function(x, *others)
    with torch.autocast(x.device.type, enabled=False):
        return function(x, *others)


def joining(function: Callable[..., Array]) -> Callable[..., Array]:
    """`torch.cat` or `torch.stack`, which under the CPU's autocast refuse the other half."""

    def join(arrays: list[Array], axis: int = 0) -> Array:
        if not torch.is_autocast_enabled("cpu"):
            return function(arrays, axis)
        with torch.autocast("cpu", enabled=False):
            return function(arrays, axis)

    return join

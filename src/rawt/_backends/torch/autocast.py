"""What `torch.autocast` asks of products, and keeping it away from everything else."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import is_autocast_enabled

from rawt import _dtypes
from rawt._core.spec import Spec
from rawt._typing import Array

_NARROWED = (_dtypes.float32, _dtypes.float16, _dtypes.bfloat16)


class _DeviceTypes(dict[Spec, str | None]):
    """For each spec that was met; None where autocast leaves it alone."""

    def __missing__(self, spec: Spec) -> str | None:
        kind = spec.device.type
        is_narrowed = spec.dtype in _NARROWED and torch.amp.is_autocast_available(kind)
        return self.setdefault(spec, kind if is_narrowed else None)


_DEVICE_TYPES = _DeviceTypes()


def autocast_spec(spec: Spec) -> Spec:
    kind = _DEVICE_TYPES[spec]
    if kind is None or not is_autocast_enabled(kind):
        return spec
    return spec.to(_dtypes.as_dtype("autocast", torch.get_autocast_dtype(kind)))


def is_autocast_on(x: Array) -> bool:
    """Whether it is on for the device of `x`."""
    if x.is_cpu:
        return bool(is_autocast_enabled("cpu"))
    kind = x.device.type
    return bool(torch.amp.is_autocast_available(kind) and is_autocast_enabled(kind))


def without_autocast(function: Callable[..., Array], x: Array, *others: Any) -> Array:
    """`function(x, *others)`, as it would be outside autocast."""
    if not is_autocast_on(x):
        return function(x, *others)
    with torch.autocast(x.device.type, enabled=False):
        return function(x, *others)


def joining(function: Callable[..., Array]) -> Callable[..., Array]:
    """`torch.cat` or `torch.stack`, which under the CPU's autocast refuse the other half."""

    def join(arrays: list[Array], axis: int = 0) -> Array:
        if not is_autocast_enabled("cpu"):
            return function(arrays, axis)
        with torch.autocast("cpu", enabled=False):
            return function(arrays, axis)

    return join

"""PyTorch's kernels for statistics, and for skipping NaN."""

from __future__ import annotations

from math import inf
from typing import Any

import numpy as np
import torch

from rawt import _dtypes
from rawt._backends.numpy.kernels.statistics import has_equal_ends_on_host
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.layouts import memory_order
from rawt._backends.torch.reading import can_read, is_untracked
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, Shape
from rawt.ops.elementwise.tolerating import NAN_TO_NUM
from rawt.ops.statistics._gaps import zeroed
from rawt.ops.statistics._means import few_means
from rawt.ops.statistics._ranks import ranked_cells
from rawt.ops.statistics.histograms import binned
from rawt.ops.statistics.interpolating import looked_up
from rawt.ops.statistics.skipping import extreme_number, sum_of_numbers

_ROWS = 64

_step: Any
for _step in (
    binned,
    looked_up,
    ranked_cells,
):  # NumPy's selection is vectorised, unlike `kthvalue`
    _step.register(TorchBackend)(on_numpy(_step))

_extreme_on_numpy = on_numpy(extreme_number)


@few_means.register(TorchBackend)
def _few_means(spec: Spec, x: Array, axes: Shape, keepdims: bool, is_wider: bool) -> Array | None:
    if not is_wider:  # NumPy looks at a few values sooner, even in a copy
        if spec.dtype is not _dtypes.float64 or x.dtype != spec.native:
            return None
        values = (x.detach() if x.requires_grad else x).clone().numpy()
        if has_equal_ends_on_host(spec, values, axes) or not np.vdot(values, values) < inf:
            return None
    elif len(axes) == x.ndim and x.dtype == torch.float32 and not (keepdims or x.requires_grad):
        mean = x.sum(dtype=spec.native).item() / x.numel()  # Python divides and rounds it sooner
        return torch.scalar_tensor(mean, dtype=x.dtype, device=x.device)
    return x.mean(axes, keepdims, dtype=spec.native)


@extreme_number.register(TorchBackend)
def _extreme_number(spec: Spec, x: Array, axes: Shape, is_max: bool) -> Array | None:
    """NumPy's one pass is vectorised only where the cells have no gaps between them."""
    is_spread_out = can_read(x) and min(x.stride()) > 1
    return _extreme_on_numpy(spec, x.clone() if is_spread_out else x, axes, is_max)


@sum_of_numbers.register(TorchBackend)
def _sum_of_numbers(spec: Spec, x: Array, axes: Shape) -> Array | None:
    """It adds in a cascade only along what it can walk in one loop.

    When threads share one total it skips their NaN too, as from inf - inf, so each gets its own.
    """
    if not (spec.is_plain and x.dtype == spec.native and can_read(x)):
        return None
    if terms(x.shape, axes) < x.numel():
        return x.nansum(axes, True) if len(axes) == 1 else None
    cells = x.permute(memory_order(x)).reshape(-1)
    whole = len(cells) // _ROWS * _ROWS
    total = cells[:whole].reshape(_ROWS, whole // _ROWS).nansum(1).sum() + cells[whole:].nansum()
    return total.reshape((1,) * x.ndim)


@zeroed.register(TorchBackend)
def _zeroed(spec: Spec, x: Array) -> tuple[Array, Array] | None:
    if not spec.is_plain or not is_untracked(x):
        return None
    return spec.cast(x).nan_to_num(0, torch.inf, -torch.inf), x.isnan()


@NAN_TO_NUM.register(TorchBackend)
def _nan_to_num(spec: Spec, x: Array, *stand_ins: Any) -> Array | None:
    greatest = _dtypes.limits(spec.dtype)[1]
    are_numbers = all(type(value) is float and abs(value) <= greatest for value in stand_ins)
    return torch.nan_to_num(x, *stand_ins) if are_numbers else None

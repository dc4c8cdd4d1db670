"""PyTorch's kernels for special functions."""

from __future__ import annotations

import torch

from rawt import _dtypes
from rawt._backends.torch.backend import TorchBackend
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.elementwise.special import DIGAMMA, ERF, ERFC, ERFINV, LGAMMA


@ERF.register(TorchBackend)
def _erf(spec: Spec, x: Array) -> Array:
    return torch.erf(x)


@ERFC.register(TorchBackend)
def _erfc(spec: Spec, x: Array) -> Array:
    return torch.erfc(x)


@ERFINV.register(TorchBackend)
def _erfinv(spec: Spec, x: Array) -> Array:
    return torch.erfinv(x)


@LGAMMA.register(TorchBackend)
def _lgamma(spec: Spec, x: Array) -> Array:
    """Beside the negative zeros its float32 has no right digits."""
    if known_between(spec, x, 0, 1e30):
        return torch.lgamma(x)
    return torch.where(x == -torch.inf, x, spec.cast(torch.lgamma(spec.widest.cast(x))))


@DIGAMMA.register(TorchBackend)
def _digamma(spec: Spec, x: Array) -> Array | None:
    """Beside any zero it has few right digits, but those of float64 are enough for float32."""
    if spec.dtype is _dtypes.float64 or spec.widest is spec:
        return None
    return spec.cast(torch.digamma(spec.widest.cast(x)))

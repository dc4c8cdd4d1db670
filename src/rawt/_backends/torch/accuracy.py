"""PyTorch's elementwise functions that miss rawt's bounds on the CPU, repaired."""

from __future__ import annotations

from collections.abc import Callable
from math import e, log

import numpy as np
import torch

from rawt._backends.torch.layouts import ends
from rawt._backends.torch.reading import can_read
from rawt._typing import Array

_FROM_MKL = "acos asin atan cos exp log log10 log2 sin sqrt tan tanh trunc".split()


def warm_up() -> None:
    """If several threads make the first call of one of MKL's functions, one may get 12 bits."""
    for dtype in (torch.float32, torch.float64):
        for name in _FROM_MKL:
            getattr(torch, name)(torch.ones(1, dtype=dtype, device="cpu"))


_host_sqrt = np.errstate(invalid="ignore")(np.sqrt)


def sqrt(x: Array) -> Array:
    """MKL rounds one root in 150 the wrong way, and NumPy uses the processor's instruction."""
    if x.dtype not in (torch.float32, torch.float64) or not can_read(x):
        return torch.sqrt(x)
    roots = torch.sqrt(x) if x.requires_grad else torch.empty_like(x)
    _host_sqrt(x.numpy(force=True), (roots.detach() if x.requires_grad else roots).numpy())
    return roots


def _hyperbolic(own: Callable[[Array], Array], is_odd: bool) -> Callable[[Array], Array]:
    """The vectorised kernels overflow where exp(x) does, although half of that may fit."""

    def call(x: Array) -> Array:
        if not x.is_floating_point() or not x.is_cpu or not x.numel():
            return own(x)
        limit = log(torch.finfo(x.dtype).max) - 1
        if can_read(x) and all(abs(end) < limit for end in ends(x)):
            return own(x)
        is_large, wide = x.abs() > limit, x.to(torch.promote_types(x.dtype, torch.float32))
        lowered = torch.where(is_large, wide.abs() - 1, 0).exp()  # the subtraction is exact
        large = (lowered * (wide.sign() * (e / 2) if is_odd else e / 2)).to(x.dtype)
        return torch.where(is_large, large, own(torch.where(is_large, 0, x)))

    return call


sinh, cosh = _hyperbolic(torch.sinh, True), _hyperbolic(torch.cosh, False)


def complex_acos(z: Array) -> Array:
    """PyTorch subtracts from a right angle, which cancels near 1, and loses the sign of a zero."""
    if not z.is_complex():
        return torch.acos(z)
    is_below, is_near_one = z.imag.signbit(), (z - 1).abs() < 0.75
    turned = torch.acosh(torch.where(is_near_one, torch.where(is_below, z.conj(), z), 2))
    near = torch.complex(turned.imag, torch.where(is_below, turned.real, -turned.real))
    far = torch.acos(torch.where(is_near_one, 0, z))
    far = torch.where(far.imag.signbit() == is_below, far.conj_physical(), far)
    return torch.where(is_near_one, near, far)

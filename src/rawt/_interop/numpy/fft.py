"""`np.fft`."""

from __future__ import annotations

from typing import Any

import numpy.fft  # noqa: F401 (NumPy loads it only when asked)

from rawt._core.base import RawTensor
from rawt._interop.numpy.arguments import Floats, Out, only
from rawt._interop.numpy.functions import provides
from rawt.ops.linalg import fourier


def _along_one_axis(name: str) -> None:
    op = getattr(fourier, name)

    @provides(f"fft.{name}")
    def transform(
        a: Floats, n: int | None = None, axis: int = -1, norm: Any = None, out: Out = None
    ) -> Any:
        return op(a, n=n, axis=axis, norm=norm or "backward")


def _along_several_axes(name: str) -> None:
    op = getattr(fourier, f"{name}n")

    @provides(f"fft.{name}n")
    def transform(
        a: Floats, s: Any = None, axes: Any = None, norm: Any = None, out: Out = None
    ) -> Any:
        if axes is not None:
            only("axes that repeat", len({axis % max(a.ndim, 1) for axis in axes}), len(axes))
        return op(a, s=s, axes=axes, norm=norm or "backward")

    @provides(f"fft.{name}2")
    def of_planes(
        a: Floats, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Out = None
    ) -> Any:
        return transform(a, s, axes, norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _along_one_axis(_name)
    _along_several_axes(_name)
_along_one_axis("hfft")
_along_one_axis("ihfft")


@provides("fft.fftshift")
def fftshift(x: RawTensor, axes: Any = None) -> RawTensor:
    return fourier.fftshift(x, axes=axes)


@provides("fft.ifftshift")
def ifftshift(x: RawTensor, axes: Any = None) -> RawTensor:
    return fourier.ifftshift(x, axes=axes)

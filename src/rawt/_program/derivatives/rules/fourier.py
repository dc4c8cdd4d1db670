"""The derivatives of Fourier transforms, each of which is the opposite transform."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from rawt._program.derivatives.rules.table import REWRITES, Flow, rule
from rawt._program.rewriting import spec_of
from rawt._program.tracing.backend import xp
from rawt._typing import Array, Shape
from rawt.ops._shared.borders import pad_constant
from rawt.shapes._basic import replaced

_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}

REWRITES["fft.hfft"] = lambda spec, x, n, axis, norm: spec.xp.fft.irfft(
    spec.xp.conj(x), n=n, axis=axis, norm=_OPPOSITE[norm]
)
REWRITES["fft.ihfft"] = lambda spec, x, n, axis, norm: xp.conj(
    spec.xp.fft.rfft(x, n=n, axis=axis, norm=_OPPOSITE[norm])
)


def _resized(x: Array, shape: Sequence[int]) -> Array:
    """Cut, or filled with zeros, at the end of each axis."""
    pairs = [(0, new - old) for old, new in zip(x.shape, shape)]
    is_same = x.shape == tuple(shape)
    return x if is_same else pad_constant(spec_of(x), x, pairs, spec_of(x).constant(0))


def _of_real(g: Array, s: Shape, axes: Shape, norm: str) -> Array:
    whole = _resized(g, replaced(g.shape, axes[-1] % g.ndim, s[-1]))
    return xp.fft.ifftn(whole, s=s, axes=axes, norm=norm)


def _of_half_spectrum(g: Array, s: Shape, axes: Shape, norm: str) -> Array:
    """Each frequency stands for two, but for 0 and the one that is its own mirror image."""
    spec, count = spec_of(g), s[-1] // 2 + 1
    places = xp.reshape(
        spec.indices.arange(count), replaced((1,) * g.ndim, axes[-1] % g.ndim, count)
    )
    weights = xp.where((places == 0) | (places * 2 == s[-1]), spec.constant(1), spec.constant(2))
    return xp.fft.rfftn(g, s=s, axes=axes, norm=norm) * weights


def _over_axes(
    adjoint: Callable[..., Array], g: Array, y: Array, x: Array, s: Shape, axes: Shape, norm: str
) -> Array:
    return _resized(adjoint(g, s=tuple(s), axes=tuple(axes), norm=_OPPOSITE[norm]), x.shape)


def _over_axis(
    adjoint: Callable[..., Array], g: Array, y: Array, x: Array, n: int, axis: int, norm: str
) -> Array:
    return _over_axes(adjoint, g, y, x, (n,), (axis,), norm)


_ADJOINTS: dict[str, Callable[..., Array]] = {
    "fft": xp.fft.ifftn,
    "ifft": xp.fft.fftn,
    "rfft": _of_real,
    "irfft": _of_half_spectrum,
}
for _name, _adjoint in _ADJOINTS.items():
    rule(f"fft.{_name}", Flow.LANES)(partial(_over_axis, _adjoint))
    rule(f"fft.{_name}n", Flow.LANES)(partial(_over_axes, _adjoint))

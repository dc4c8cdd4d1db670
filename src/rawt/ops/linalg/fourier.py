"""Discrete Fourier transforms. Integers become floats, and halves float32."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.operands import number, tensor
from rawt._core.placement import Keywords, creation_spec, keeping_digits
from rawt._core.promotion import as_floats
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, BackendLike, Device, DTypeLike, Ints, Norm
from rawt.ops.manipulation.joining import roll
from rawt.shapes._arguments import as_axes, as_int, as_size, as_sizes, require_choice
from rawt.shapes._sizes import is_symbolic

_FROM_REAL = ("rfft", "rfftn", "ihfft")
_TO_REAL = ("irfft", "irfftn", "hfft")


def _transform(op: str, x: TensorLike, lengths: Any, axes: Any, norm: str) -> RawTensor:
    array, spec, _ = as_floats(op, x, "biuf" if op in _FROM_REAL else "biufc")
    require_choice(op, "norm", norm, ("backward", "ortho", "forward"))
    real, full = spec.real, spec.to(_dtypes.complex_twin(spec.dtype))
    source, result = real if op in _FROM_REAL else full, real if op in _TO_REAL else full
    shape = list(array.shape)
    if lengths is not None:
        lengths = as_sizes(op, "the length", lengths)
        axes = range(-len(lengths), 0) if axes is None else axes
    axes = as_axes(op, axes, array.shape)
    natural = [shape[axis] for axis in axes]
    if op in _TO_REAL and axes:
        natural[-1] = 2 * (natural[-1] - 1)
    if lengths is not None and len(lengths) != len(axes):
        raise ValueError(f"{op}: give one length per axis, not {lengths} for axes {axes}")
    sizes = [
        shape[axis] if n == -1 and op.endswith("n") else n
        for axis, n in zip(axes, lengths or natural)
    ]
    if not sizes or any(size < 1 for size in sizes):
        raise ShapeError(
            f"{op}: cannot transform {sizes} points on axes {axes} of shape {tuple(shape)}; "
            "every length must be at least 1"
        )
    for axis, size in zip(axes, sizes):
        shape[axis] = size // 2 + 1 if op in _FROM_REAL and axis == axes[-1] else size
    result.require_room(op, tuple(shape))
    if 0 in array.shape:
        return new(result.zeros(tuple(shape)), result)
    extent = (
        {"s": tuple(sizes), "axes": axes} if op.endswith("n") else {"n": sizes[0], "axis": axes[0]}
    )
    return new(
        result.cast(getattr(spec.xp.fft, op)(source.cast(array), norm=norm, **extent)), result
    )


def _along(op: str, x: TensorLike, n: int | None, axis: int, norm: str) -> RawTensor:
    return _transform(
        op, x, None if n is None else as_size(op, "n", n), as_int(op, "axis", axis), norm
    )


def fft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> RawTensor:
    """The transform along an axis, which is first cut or zero-padded to `n` points."""
    return _along("fft", x, n, axis, norm)


def ifft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> RawTensor:
    """The inverse of `fft`."""
    return _along("ifft", x, n, axis, norm)


def rfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> RawTensor:
    """The transform of real input: the `n // 2 + 1` terms of non-negative frequency."""
    return _along("rfft", x, n, axis, norm)


def irfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> RawTensor:
    """The inverse of `rfft`: `n` real points, by default `2 * (terms - 1)`."""
    return _along("irfft", x, n, axis, norm)


def hfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> RawTensor:
    """The real transform of a Hermitian signal given by its first half."""
    return _along("hfft", x, n, axis, norm)


def ihfft(
    x: TensorLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> RawTensor:
    """The inverse of `hfft`."""
    return _along("ihfft", x, n, axis, norm)


def fftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> RawTensor:
    """The transform over several axes, by default all, cut or zero-padded to lengths `s`."""
    return _transform("fftn", x, s, axes, norm)


def ifftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> RawTensor:
    """The inverse of `fftn`."""
    return _transform("ifftn", x, s, axes, norm)


def rfftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> RawTensor:
    """`fftn` of real input, keeping the non-negative frequencies of the last axis named."""
    return _transform("rfftn", x, s, axes, norm)


def irfftn(
    x: TensorLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> RawTensor:
    """The inverse of `rfftn`."""
    return _transform("irfftn", x, s, axes, norm)


def _frequency_terms(
    first_negative: int, count: int, spacing: float, spec: Spec, start: int, stop: int
) -> Array:
    wide, indices = spec.widest, spec.indices
    cycles = indices.arange(stop - start) + start
    cycles = spec.xp.where(cycles < first_negative, cycles, cycles - count)
    period = wide.count(count) * spacing if is_symbolic(count) else wide.constant(count * spacing)
    return converted("cast", new(wide.cast(cycles), wide) / new(period, wide), spec)._array


def _frequencies(op: str, n: int, d: float, keywords: Keywords) -> RawTensor:
    spec = creation_spec(op, *keywords, keeping_digits(_dtypes.default_float(), d))
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    count, spacing = as_size(op, "n", n, 1), number(op, "d", d, "bif")
    if spacing == 0:
        raise ValueError(f"{op}: the spacing d is 0; pass the distance between samples")
    spec.require_room(op, (count,))
    size, first_negative = (count, (count + 1) // 2) if op == "fftfreq" else (count // 2 + 1, count)
    terms = partial(_frequency_terms, first_negative, count, spacing)
    return new(spec.scheduler.map_positions(terms, spec, (size,)), spec)


def fftfreq(
    n: int,
    /,
    *,
    d: float = 1.0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """The frequency of each term of `fft` for `n` samples that are `d` apart.

    >>> rawt.fft.fftfreq(4).tolist()
    [0.0, 0.25, -0.5, -0.25]
    """
    return _frequencies("fftfreq", n, d, (dtype, device, backend, like))


def rfftfreq(
    n: int,
    /,
    *,
    d: float = 1.0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """The frequency of each term of `rfft` for `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", n, d, (dtype, device, backend, like))


def _shifted(op: str, x: TensorLike, axes: Ints | None, direction: int) -> RawTensor:
    t = tensor(op, x)
    chosen = as_axes(op, axes, t.shape)
    return roll(t, [direction * (t.shape[axis] // 2) for axis in chosen], axis=chosen)


def fftshift(x: TensorLike, /, *, axes: Ints | None = None) -> RawTensor:
    """Move the zero frequency to the centre."""
    return _shifted("fftshift", x, axes, 1)


def ifftshift(x: TensorLike, /, *, axes: Ints | None = None) -> RawTensor:
    """Undo `fftshift`."""
    return _shifted("ifftshift", x, axes, -1)

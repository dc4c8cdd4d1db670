"""The convolution of two vectors, term by term or by Fourier transforms."""

from __future__ import annotations

from math import inf, nan
from typing import Literal

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.promotion import promoted_unrounded
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.shortcuts import known_finite, may_hold_true
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.borders import pad_constant
from rawt.ops._shared.framing import window_view
from rawt.ops._shared.parts import from_parts
from rawt.ops._shared.scaling import power_of_two_near
from rawt.ops.networks import _conv_definitions
from rawt.shapes._arguments import require_choice
from rawt.shapes._windows import plan_conv

SHORT_KERNEL = 128  # up to here the terms are added one by one
FEW_TERMS = 2**20  # and so they are if there are no more than these in all
_BLOCK_PER_TAP, _LEAST_BLOCK = 4, 2**11  # transforms this long waste little on their overlap


def _reach(spec: Spec, a: Array, taps: int, start: int, count: int) -> Array:
    """The elements that `count` results need, with zeros for those beyond the ends."""
    pair = (taps - 1 - start, start + count - a.shape[-1])
    return pad_constant(spec, a, [*[(0, 0)] * (a.ndim - 1), pair], spec.constant(0))


def _overhanging(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array:
    """Results for which `v` passes an end of `a`, where an inf in it is to meet no zero."""
    xp, whole, zero = spec.xp, spec.indices, spec.constant(0)
    places = (whole.arange(count) + start)[:, None] - whole.arange(v.shape[0])
    is_inside = (places >= 0) & (places < a.shape[0])
    places = xp.reshape(xp.where(is_inside, places, whole.constant(0)), (count * v.shape[0],))
    under = xp.where(is_inside, xp.reshape(xp.take(a, places, axis=0), is_inside.shape), zero)
    return xp.sum(xp.multiply(under, xp.where(is_inside, v, zero)), axis=1)


def _by_terms(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array:
    (length,), (taps,), stop = a.shape, v.shape, start + count
    before, after = taps - 1 - start, stop - length
    if max(before, after) > 0 and spec.dtype.kind in "fc" and not known_finite(spec, v):
        low = min(max(taps - 1, start), stop)
        high = min(max(length, low), stop)
        ways = (_overhanging, start, low), (_by_terms, low, high), (_overhanging, high, stop)
        return spec.xp.concat([way(spec, a, v, i, j - i) for way, i, j in ways if i < j])
    a = a[max(-before, 0) : min(stop, length)]
    x, kernel = a[None, None, :], spec.xp.flip(v, axis=(0,))[None, None, :]
    padding = [(max(before, 0), max(after, 0))]
    window = plan_conv("convolve", x.shape, kernel.shape, 1, padding, 1, 1).window
    job = WindowJob("conv", _conv_definitions.convolve, window, (spec.dtype,), {"groups": 1}, 1)
    return spec.scheduler.map_windows(job, spec, x, kernel)[0][0, 0, :]


def _quick_length(least: int) -> int:
    """The first length from `least` that has only small factors."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5, 9, 15, 25))


def _circular(spec: Spec, a: Array, v: Array, size: int) -> Array:
    """Unless it is to scale them, NumPy transforms float32 in float64, which takes far longer."""
    fft, last = spec.xp.fft, a.ndim - 1
    there, back = (fft.fft, fft.ifft) if spec.dtype.kind == "c" else (fft.rfft, fft.irfft)
    spectra, weights = (there(x, n=size, axis=last, norm="ortho") for x in (a, v))
    waves = spec.backend.spec_of("convolve", spectra)
    spectra = waves.xp.multiply(spectra, waves.xp.multiply(weights, waves.constant(size**0.5)))
    return back(spectra, n=size, axis=last, norm="ortho")


def _by_blocks(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array:
    """Circular convolutions of overlapping blocks, less the results that wrap around."""
    length, taps, stop = a.shape[-1], v.shape[-1], start + count
    block = _quick_length(max(_BLOCK_PER_TAP * taps, _LEAST_BLOCK))
    if start >= 0 and (whole := max(length + taps - 1 - start, length, taps, stop)) <= block:
        return _circular(spec, a, v, _quick_length(whole))[..., start:stop]
    blocks = -(-count // (block - taps + 1))
    size = _quick_length(-(-count // blocks) + taps - 1)
    hop = size - taps + 1
    frames = window_view(spec, _reach(spec, a, taps, start, blocks * hop), size, a.ndim - 1, hop)
    results = _circular(spec, frames, v[..., None, :], size)[..., taps - 1 :]
    return spec.xp.reshape(results, (*a.shape[:-1], blocks * hop))[..., :count]


def _tamed(spec: Spec, x: Array) -> tuple[Array, Array]:
    """The finite elements, divided by a scale if they are large, and that scale."""
    xp, real = spec.xp, spec.real
    x = xp.where(xp.isfinite(x), x, spec.constant(0))
    peak = real.xp.max(xp.abs(spec.tracing.detach(x)), axis=x.ndim - 1, keepdims=True)
    scale = real.xp.maximum(power_of_two_near(real, peak), real.constant(1))
    return xp.multiply(x, spec.cast(1 / scale)), spec.cast(scale)


@Kernel
def infinite_sums(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array:
    """What the terms that are inf or NaN add up to in each result; 0 where there is none.

    Convolutions count those terms, and add their signs. Only an inf has a sign.
    """
    xp, wide = spec.xp, spec.real.widest
    is_real = spec.dtype.kind == "f"

    def weights(x: Array) -> tuple[Array, Array]:
        """The count and the sign of each element, and of those that are not finite."""
        each = [wide.full(tuple(x.shape), 1)]
        each += [wide.cast(x > 0) - wide.cast(x < 0)] if is_real else []
        every = wide.xp.stack(each)
        return every, every * wide.cast(~xp.isfinite(x))

    (of_a, of_odd_a), (of_v, of_odd_v) = weights(a), weights(v)
    found = _by_blocks(wide, of_odd_a, of_v, start, count)
    found = found + _by_blocks(wide, of_a - of_odd_a, of_odd_v, start, count)
    terms, signs = found[0, ...], found[-1, ...]
    if is_real:
        sums = xp.where(signs > 0, spec.constant(inf), spec.constant(-inf))
        sums = xp.where(terms - wide.xp.abs(signs) < 0.5, sums, spec.constant(nan))
    else:
        sums = from_parts(spec, spec.real.constant(nan), spec.real.constant(nan))
    return xp.where(terms < 0.5, spec.constant(0), sums)


@Kernel
def by_transforms(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array:
    """`filtered` along the last axes, for floats. An inf would spoil the whole of its block."""
    xp, detach = spec.xp, spec.tracing.detach
    with spec.quiet():
        is_seen = spec.tracing.can_read(a) and spec.tracing.can_read(v)
        if is_seen and known_finite(spec, result := _by_blocks(spec, a, v, start, count)):
            return result
        (small_a, of_a), (small_v, of_v) = _tamed(spec, a), _tamed(spec, v)
        result = _by_blocks(spec, small_a, small_v, start, count)
        result = xp.multiply(spec.tracing.as_rounded(spec, xp.multiply(result, of_a)), of_v)
        if not any(may_hold_true(spec, ~xp.isfinite(x)) for x in (a, v)):
            return result
        return xp.add(result, infinite_sums(spec, detach(a), detach(v), start, count))


@Kernel
def filtered(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array:
    """`count` elements from `start` of the full convolution, which zeros continue both ways."""
    stop = start + count
    if stop <= 0 or start >= a.shape[0] + v.shape[0] - 1:
        return spec.zeros((count,))
    for _ in range(2):  # each loses the elements that are in no term
        first = max(start - v.shape[0] + 1, 0)
        a, v, start, stop = v, a[first : min(stop, a.shape[0])], start - first, stop - first
    a, v = (a, v) if a.shape[0] >= v.shape[0] else (v, a)
    taps = v.shape[0]
    is_inside = taps - 1 <= start and stop <= a.shape[0]
    is_short = taps <= SHORT_KERNEL or count * taps <= FEW_TERMS
    with spec.quiet():
        is_few = count <= SHORT_KERNEL and (is_inside or known_finite(spec, v))
        if is_short or is_few or spec.dtype.kind in "iu":
            return _by_terms(spec, a, v, start, count)
    return by_transforms(spec, a, v, start, count)


def convolution_of(op: str, a: object, v: object, mode: str, correlates: bool) -> RawTensor:
    """A correlation is the convolution with `v` reversed and conjugated."""
    require_choice(op, "mode", mode, ("full", "same", "valid"))
    result, spec, arrays = promoted_unrounded(op, a, v)
    for name, x in zip("av", arrays):
        if x.ndim > 1 or 0 in x.shape:
            raise ShapeError(
                f"{op}: {name} has shape {tuple(x.shape)}; pass a vector with at least one "
                "element, or use conv1d or vmap for a batch"
            )
    spec = spec.working
    first, second = (spec.cast(x if x.ndim else x[None]) for x in arrays)
    short, long = sorted((first.shape[0], second.shape[0]))
    middle = (short - 1) // 2
    if correlates:
        second = spec.xp.flip(spec.xp.conj(second) if spec.dtype.kind == "c" else second, axis=(0,))
        middle = short // 2 if first.shape[0] < long else middle
    start = 0 if mode == "full" else middle if mode == "same" else short - 1
    count = long if mode == "same" else long + short - 1 - 2 * start
    return new(result.cast(filtered(spec, first, second, start, count)), result)


def convolve(
    a: TensorLike, /, v: TensorLike, mode: Literal["full", "same", "valid"] = "full"
) -> RawTensor:
    """The convolution of two vectors: element `k` is the sum over `j` of `a[j] * v[k - j]`.

    Integers stay exact, and an inf or NaN reaches only the sums that it is in. Floats may go by
    Fourier transforms if both have over 128 elements. Rounding is then relative to the largest
    terms within a few thousand places, or a few kernels' lengths. `conv1d` adds term by term.

    Args:
        a, v: vectors of lengths n and m, in either order. Neither may be empty.
        mode: "full" gives all `n + m - 1` sums, "same" the middle `max(n, m)` of them, and "valid"
            the `abs(n - m) + 1` in which one vector lies wholly within the other.

    >>> rawt.asarray([1, 2, 3]).convolve(rawt.asarray([1, 10])).tolist()
    [1, 12, 23, 30]
    """
    return convolution_of("convolve", a, v, mode, False)

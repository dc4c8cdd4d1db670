"""Singular values down to about 2**-45 of the largest, with single precision alone.

A library finds each to within a rounding of the largest. But the matrix times its right vectors,
if nothing is lost as that product cancels, has the small ones in columns of their own.
"""

from __future__ import annotations

from math import inf

from rawt._core.base import RawTensor, new
from rawt.ops._shared.scaling import power_of_two_near
from rawt.ops.creation.grids import eye
from rawt.ops.elementwise.choosing import where
from rawt.ops.linalg._matrices import adjoint, times
from rawt.ops.linalg._pseudo_inverse import Triplets
from rawt.ops.linalg._sides import shared_times
from rawt.shapes._sizes import exceeds, is_symbolic

_FLOORS = (2.0**-10, 2.0**-20, 2.0**-30)  # of the largest value; a pass settles those above each
_SLICES = 3


def _peaks(t: RawTensor, axis: int | tuple[int, int]) -> RawTensor:
    """Powers of two that are over half of the largest magnitudes."""
    sizes = t.abs().max(axis=axis, keepdims=True)
    sizes = where(sizes > 0, sizes, 1)
    return new(power_of_two_near(sizes._spec, sizes._array), sizes._spec)


def _sliced(t: RawTensor, bits: int) -> tuple[list[RawTensor], list[RawTensor]]:
    """Slices of `bits` bits each, of elements below 2; and what is left before each, and after."""
    slices, rests = [], [t]
    for level in range(1, _SLICES + 1):
        scale = 2.0 ** (bits * level - 1)
        slices.append((rests[-1] * scale).round() * (1 / scale))
        rests.append(rests[-1] - slices[-1])
    return slices, rests


def exact_product(a: RawTensor, b: RawTensor) -> RawTensor:
    """`a @ b`, as the products of slices that are too short for any of them to round."""
    count = 2**10 if is_symbolic(a.shape[-1]) else a.shape[-1]
    bits, units = max((23 - count.bit_length()) // 2, 1), _peaks(a, -2)
    b = b * units.mT
    scale = _peaks(b, -2)
    (heads, rests), (others, other_rests) = _sliced(a / units, bits), _sliced(b / scale, bits)
    pairs = [(heads[i], others[n - i]) for n in range(_SLICES) for i in range(n + 1)]
    pairs += zip([*heads, rests[-1]], other_rests[::-1])
    terms = [shared_times(*pair) for pair in pairs]
    return sum(terms[1:], terms[0]) * scale


def _sizes_and_right(t: RawTensor) -> tuple[RawTensor, RawTensor]:
    _, values, vh = t._spec.xp.linalg.svd(t._array, full_matrices=False)
    return new(values, t._spec.real)[..., None, :], adjoint(new(vh, t._spec))


def refined_triplets(a: RawTensor) -> Triplets:
    """The vectors on the longer side are orthogonal to only about half of the digits."""
    if exceeds(a.shape[-1], a.shape[-2]):
        right, sizes, left = refined_triplets(adjoint(a))
        return Triplets(left, sizes, right)
    scale = _peaks(a, (-2, -1))
    a = a / scale
    sizes, right = _sizes_and_right(a)
    images, identity = exact_product(a, right), eye(sizes.shape[-1], like=a)
    for share in _FLOORS:
        floor = sizes[..., :1] * share
        is_settled = sizes > floor
        divisors = where(is_settled, sizes, inf)
        units = images / divisors
        # A small turn takes the settled directions out of the other columns.
        turn = where(is_settled, 0, times(adjoint(units), images)) / divisors.mT
        rotation = identity - turn + adjoint(turn)
        images, right = times(images, rotation), times(right, rotation)
        # Shrunk to just above the others, the settled columns keep their places and hide nothing.
        finer, rotation = _sizes_and_right(where(is_settled, units * (2 * floor), images))
        rotation = where(is_settled | is_settled.mT, identity, rotation)
        images, right = times(images, rotation), times(right, rotation)
        sizes = where(is_settled, sizes, finer)
    sizes = images.abs().square().sum(axis=-2, keepdims=True).sqrt()
    return Triplets(images / where(sizes > 0, sizes, 1), sizes * scale, right)

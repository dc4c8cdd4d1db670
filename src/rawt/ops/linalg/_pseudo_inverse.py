"""The pseudo-inverse, with derivatives that do not go through the singular vectors.

Theirs are infinite where two singular values are equal, although those of the whole are not.
"""

from __future__ import annotations

from typing import NamedTuple

from rawt._config import overridden
from rawt._core.base import RawTensor, new
from rawt.ops.creation.grids import eye
from rawt.ops.elementwise.choosing import where
from rawt.ops.linalg._matrices import adjoint, times


class Triplets(NamedTuple):
    """A reduced singular value decomposition that passes no gradient."""

    left: RawTensor  # (..., M, K)
    sizes: RawTensor  # (..., 1, K)
    right: RawTensor  # (..., N, K)


def _inverse(t: RawTensor) -> RawTensor:
    """Of matrices that are regular by construction."""
    with overridden({"check_values": False}):
        return new(t._spec.xp.linalg.inv(t._array), t._spec)


def _dual(basis: RawTensor, kept: RawTensor) -> RawTensor:
    """The pseudo-inverse of the kept columns, which are nearly orthonormal. The others are 0."""
    gram = times(adjoint(basis), basis) + eye(kept.shape[-1], like=basis) * ~kept
    return times(_inverse(gram), adjoint(basis))


def _pull_of_dropped(change: RawTensor, sizes: RawTensor, kept: RawTensor) -> RawTensor:
    """How much further the kept left vectors turn because the dropped values are not 0."""
    is_pair = kept & ~kept.mT
    inverses = 1 / where(kept, sizes, 1)
    ratio = where(is_pair, sizes.mT * inverses, 0)
    return (change * ratio + adjoint(change)) * (ratio * inverses / (1 - ratio.square()))


def inverse_factors(
    a: RawTensor, parts: Triplets, kept: RawTensor, *, is_truncated: bool
) -> tuple[RawTensor, RawTensor]:
    """Matrices of shapes (N, K) and (K, M), whose product inverts the `kept` triplets of `a`.

    `is_truncated` says that the other singular values may be more than rounding errors.
    """
    spec, sizes = a._spec, where(kept, parts.sizes, 1)
    if not spec.tracing.may_need_gradient(a._array):
        return parts.right * (kept / sizes), adjoint(parts.left)
    # The step is 0, and what follows is exact for any step that keeps the rank.
    step, left, right = a - a.detach(), parts.left * kept, parts.right * kept
    images, coimages = times(step, right), times(adjoint(step), left)
    change = times(adjoint(left), images)
    core = _inverse(change + eye(kept.shape[-1], like=a) * sizes)
    columns = left + times(images - times(left, change), core)
    rows = right + times(coimages - times(right, adjoint(change)), adjoint(core))
    if is_truncated:
        whole = times(adjoint(parts.left), step, parts.right)
        columns = columns + times(parts.left, _pull_of_dropped(whole, parts.sizes, kept))
        rows = rows + times(parts.right, _pull_of_dropped(adjoint(whole), parts.sizes, kept))
    return times(adjoint(_dual(rows, kept)), core), _dual(columns, kept)

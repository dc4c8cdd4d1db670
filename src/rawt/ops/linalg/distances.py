"""Distances between all pairs of points, from their differences, a few coordinates at a time."""

from __future__ import annotations

from functools import partial
from math import inf, prod

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import saturated
from rawt._core.folding import folded, slice_at
from rawt._core.kernel import Kernel
from rawt._core.operands import number
from rawt._core.promotion import all_as_floats, promoted
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.blank import blank
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.offsets import is_rounded
from rawt.ops._shared.scaling import float_range, root, with_gradient_of
from rawt.ops.linalg.norms import powers
from rawt.shapes._arguments import require_rank
from rawt.shapes._basic import broadcast, with_rank
from rawt.shapes._sizes import is_symbolic, is_within

_LEAST_BLOCK = 2**16  # differences


def result_shape(a: Array, b: Array) -> Shape:
    return (*broadcast("cdist", a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-2])


def _in_blocks(spec: Spec, a: Array, b: Array) -> list[Array]:
    """Each as (..., blocks, coordinates, points), with zeros for any coordinates that are added.

    The differences of a block take no more room than the operands and the result.
    """
    xp, count, pairs = spec.xp, a.shape[-1], prod(result_shape(a, b))
    if is_symbolic(pairs * count):
        return [xp.matrix_transpose(x)[..., None, :, :] for x in (a, b)]
    most = max(prod(a.shape) + prod(b.shape) + pairs, _LEAST_BLOCK) // pairs
    blocks = -(-count // most)
    size = -(-count // blocks)

    def cut(x: Array) -> Array:
        batch, points, x = x.shape[:-2], x.shape[-2], xp.matrix_transpose(x)
        if extra := blocks * size - count:
            x = xp.concat([x, spec.zeros((*batch, extra, points))], axis=len(batch))
        return xp.reshape(spec.memory.copy(x), (*batch, blocks, size, points))

    return [cut(a), cut(b)]


def _differences(spec: Spec, k: Array, a: Array, b: Array) -> Array:
    """(..., coordinates, N, M), for one block."""
    if a.shape[-3] != 1:
        a, b = slice_at(spec, a, -3, k), slice_at(spec, b, -3, k)
    return a[..., 0, :, :, None] - b[..., 0, :, None, :]


def _raise_peaks(spec: Spec, k: Array, peaks: Array, a: Array, b: Array) -> list[Array]:
    sizes = spec.xp.abs(_differences(spec, k, a, b))
    return [spec.xp.maximum(peaks, spec.xp.max(sizes, axis=sizes.ndim - 3))]


def _add_powers(p: float, spec: Spec, k: Array, totals: Array, *arrays: Array) -> list[Array]:
    """The arrays are the operands, and perhaps a scale for each pair."""
    (a, b, *scales), xp = arrays, spec.xp
    sizes = _differences(spec, k, a, b)
    sizes = sizes if p == 2 else xp.abs(sizes)
    if p == inf:
        terms = xp.where(sizes == scales[0][..., None, :, :], sizes, spec.constant(0))
    elif p == 1:
        terms = sizes
    else:
        terms = powers(spec, xp.divide(sizes, scales[0][..., None, :, :]) if scales else sizes, p)
    is_one = terms.shape[-3] == 1
    return [totals + (terms[..., 0, :, :] if is_one else xp.sum(terms, axis=terms.ndim - 3))]


def needs_scales(spec: Spec, a: Array, b: Array, p: float) -> bool:
    """False only if it is known that no power of a difference overflows or underflows."""
    if p != 2:
        return p != 1
    xp, (digits, top) = spec.xp, float_range(spec)

    def is_moderate(x: Array) -> bool:
        if not spec.tracing.can_read(x):
            return False
        sizes = xp.abs(spec.tracing.detach(x))
        bounds = 2.0 ** (digits + 1 - top / 2), 2.0 ** (top / 2 - 3) / x.shape[-1] ** 0.5
        return known_between(spec, sizes, *bounds) or known_between(
            spec, sizes + spec.cast(sizes == 0), *bounds
        )

    return not (is_moderate(a) and is_moderate(b))


def of_blocks(spec: Spec, a: Array, b: Array, p: float, is_scaled: bool) -> Array:
    xp, tracing, count = spec.xp, spec.tracing, a.shape[-3]
    zeros = spec.zeros((*broadcast("cdist", a.shape[:-3], b.shape[:-3]), a.shape[-1], b.shape[-1]))

    def total(*scales: Array) -> Array:
        return folded(spec, partial(_add_powers, p), count, [zeros], [a, b, *scales])[0]

    is_tracked = tracing.may_need_gradient(a) or tracing.may_need_gradient(b)
    if not is_scaled:
        return total() if p == 1 else root(spec, total()) if is_tracked else xp.sqrt(total())
    (peaks,) = folded(spec, _raise_peaks, count, [zeros], [tracing.detach(a), tracing.detach(b)])
    if p == inf:  # as in PyTorch, each of the largest differences gets the whole gradient
        return with_gradient_of(spec, total(peaks), peaks) if is_tracked else peaks
    scales = xp.where((peaks > 0) & (peaks < inf), peaks, spec.constant(1))
    return root(spec, total(scales), p) * scales


@Kernel
def distances(spec: Spec, a: Array, b: Array, p: float) -> Array:
    """The operands have elements, and their leading axes broadcast."""
    a, b, is_scaled = *_in_blocks(spec, a, b), needs_scales(spec, a, b, p)
    return of_blocks(spec, a, b, p, is_scaled)


def pulls(spec: Spec, differences: Array, g: Array, y: Array, p: float) -> Array:
    """`g` times the slopes of the distances `y`."""
    xp, zero = spec.xp, spec.constant(0)
    if p == 1:
        return g * xp.sign(differences)
    if p == inf:
        return xp.where(xp.abs(differences) == y, g * xp.sign(differences), zero)
    y = xp.where(y == 0, spec.constant(inf), y)
    if p == 2:  # one division for each pair, which does not overflow
        least = spec.constant(2.0 ** (1 - float_range(spec)[1]))
        return g * (differences * xp.reciprocal(xp.maximum(y, least)))
    shares = xp.divide(differences, y)
    sizes = xp.where(shares == 0, spec.constant(1), xp.abs(shares))
    return g * xp.sign(shares) * xp.pow(sizes, spec.constant(p - 1))


def _pull(p: float, spec: Spec, k: Array, of_a: Array, of_b: Array, *arrays: Array) -> list[Array]:
    (a, b, g, y), xp = arrays, spec.xp
    terms = pulls(spec, _differences(spec, k, a, b), g[..., None, :, :], y[..., None, :, :], p)
    is_here = (spec.indices.arange(a.shape[-3]) == k)[:, None, None]
    own, other = (xp.sum(terms, axis=terms.ndim - i)[..., None, :, :] for i in (1, 2))
    return [xp.where(is_here, own, of_a), xp.where(is_here, -other, of_b)]


@Kernel
def distances_backward(
    spec: Spec, g: Array, y: Array, a: Array, b: Array, p: float
) -> tuple[Array, Array]:
    """The gradients of `a` and `b`, each with the leading axes of the distances `y`."""
    xp, batch, blocks = spec.xp, y.shape[:-2], _in_blocks(spec, a, b)
    zeros = [spec.zeros((*batch, *x.shape[-3:])) for x in blocks]
    found = folded(spec, partial(_pull, p), blocks[0].shape[-3], zeros, [*blocks, g, y])
    joined = (xp.reshape(x, (*batch, x.shape[-3] * x.shape[-2], x.shape[-1])) for x in found)
    of_a, of_b = (xp.matrix_transpose(x[..., : a.shape[-1], :]) for x in joined)
    return of_a, of_b


def all_pairs(spec: Spec, a: Array, b: Array, p: float) -> Array:
    """`distances`, in which the sets that share another are joined, so that it is not repeated."""
    shape, xp = result_shape(a, b), spec.xp
    axes = range(rank := len(shape) - 2)
    of_a, of_b = (with_rank(tuple(x.shape), rank + 2) for x in (a, b))
    rows = [i for i in axes if is_within(of_b[i], 1) and not is_within(of_a[i], 1)]
    columns = [i for i in axes if is_within(of_a[i], 1) and not is_within(of_b[i], 1)]
    if not (rows or columns) or spec.memory.is_lazy:
        return distances(spec, a, b, p)
    batch = [i for i in axes if i not in rows + columns]

    def joined(x: Array, sizes: Shape, own: list[int], others: list[int]) -> Array:
        x = xp.permute_dims(xp.reshape(x, sizes), (*batch, *others, *own, rank, rank + 1))
        count = prod([sizes[i] for i in (*own, rank)])
        return xp.reshape(x, (*[sizes[i] for i in batch], count, sizes[-1]))

    order = (*batch, *rows, rank, *columns, rank + 1)
    y = distances(spec, joined(a, of_a, rows, columns), joined(b, of_b, columns, rows), p)
    y = xp.reshape(y, tuple([shape[i] for i in order]))
    return xp.permute_dims(y, tuple(map(order.index, range(rank + 2))))


def _less_common_offset(op: str, spec: Spec, a: TensorLike, b: TensorLike) -> list[Array]:
    """Integers as floats, moved towards the origin until a coordinate of some point is 0."""
    given, arrays = promoted(op, a, b)
    xp = given.xp
    rows = xp.concat([xp.reshape(x, (prod(x.shape[:-1]), x.shape[-1])) for x in arrays], axis=0)
    origin = xp.minimum(xp.maximum(xp.min(rows, axis=0), given.constant(0)), xp.max(rows, axis=0))
    return [spec.cast(xp.subtract(x, origin)) for x in arrays]


def cdist(a: TensorLike, b: TensorLike, /, *, p: float = 2) -> RawTensor:
    """The distance `sum(abs(x - y) ** p) ** (1 / p)` from each row `x` of `a` to each `y` of `b`.

    Close points keep their digits, however far they are from the origin. The gradient of a distance
    of 0 is 0. Integers become floats.

    Args:
        a: (..., N, D), real.
        b: (..., M, D). Its leading axes broadcast with those of `a`.
        p: a positive number. 1 adds up the differences, 2 is Euclidean, and inf takes the largest.

    Returns:
        (..., N, M).

    >>> points = rawt.asarray([[0.0, 0], [3, 4]])
    >>> rawt.cdist(points, points).tolist(), rawt.cdist(points, points[:1], p=1).tolist()
    ([[0.0, 5.0], [5.0, 0.0]], [[0.0], [7.0]])
    """
    op = "cdist"
    (left, right), spec, result = all_as_floats(op, a, b)
    order = saturated(number(op, "p", p, "bif"), _dtypes.float64).real
    if not order > 0:
        raise ValueError(f"{op}: p is {p}; pass a positive number, or inf")
    for x in (left, right):
        require_rank(op, x.shape, 2)
    if left.shape[-1] != right.shape[-1]:
        raise ShapeError(
            f"{op}: the points of shapes {tuple(left.shape)} and {tuple(right.shape)} differ in "
            "their number of coordinates; make the last sizes equal"
        )
    shape = result_shape(left, right)
    spec.require_room(op, shape)
    if 0 in shape or 0 in left.shape:
        return blank(result, shape, left, right)
    if not has_double(spec) and is_rounded(promoted(op, a, b)[0], spec):
        left, right = _less_common_offset(op, spec, a, b)
    with spec.quiet():
        return new(result.cast(all_pairs(spec, left, right, float(order))), result)

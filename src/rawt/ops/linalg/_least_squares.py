"""Least squares by singular values."""

from __future__ import annotations

from rawt._core.base import RawTensor, new
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.scaling import float_range, with_gradient_of
from rawt.ops.creation.filling import ones_like
from rawt.ops.elementwise.choosing import where
from rawt.ops.linalg._matrices import adjoint, times
from rawt.ops.linalg._pseudo_inverse import Triplets, inverse_factors
from rawt.ops.linalg._refining import exact_product, refined_triplets
from rawt.ops.linalg._sides import shared_times
from rawt.shapes._sizes import greater_of, is_symbolic

Fit = tuple[Array, Array, Array, Array]  # the solutions, residuals, ranks and singular values


def default_cutoff(spec: Spec, shape: Shape) -> float:
    """Above what factorising in `spec` could leave of a singular value of 0."""
    longest = greater_of(*shape[-2:])
    longest = 2**20 if is_symbolic(longest) else longest
    # NumPy's rule for float32 is too cautious: it would drop well-determined columns.
    return max(longest, 0 if has_double(spec) else 2**7) * 2.0**-52


def _significant(parts: Triplets, cutoff: float, rounding: float) -> RawTensor:
    largest = parts.sizes[..., :1]
    kept = parts.sizes > largest * cutoff
    if not rounding:
        return kept
    # Column by column, so that one in small units is not taken for noise.
    shares, squares = parts.right.abs().square(), (parts.sizes / where(kept, largest, 1)).square()
    squared_columns = (shares * squares).sum(axis=-1, keepdims=True)
    return kept & (squares > times(squared_columns.mT, shares) * rounding**2)


def squared_misses(spec: Spec, a: Array, b: Array, solution: Array) -> Array:
    misses = new(b, spec) - shared_times(new(a, spec), new(solution, spec))
    return (misses * misses.conj()).real.sum(axis=-2)._array  # `abs` would have a kink at 0


@Kernel
def least_squares(spec: Spec, a: Array, b: Array, cutoff: float, rounding: float) -> Fit:
    """`a` has elements, which may each be off by the share `rounding`. `b` is matrices."""
    tracing, matrices = spec.tracing, new(a, spec)
    if has_double(spec):
        u, values, vh = spec.xp.linalg.svd(tracing.detach(a), full_matrices=False)
        parts = Triplets(new(u, spec), new(values, spec.real)[..., None, :], adjoint(new(vh, spec)))
        kept = _significant(parts, cutoff, rounding)
    else:
        parts = refined_triplets(matrices.detach())
        kept = _significant(parts, cutoff, rounding)
        values = parts.sizes[..., 0, :].sort(descending=True)._array
    if tracing.may_need_gradient(a):
        values = with_gradient_of(spec.real, spec.xp.linalg.svdvals(a), values)
    is_truncated = cutoff > default_cutoff(spec, tuple(a.shape))
    # The reciprocal of a tiny singular value overflows, although the solution may fit.
    largest, low = parts.sizes[..., :1], 2.0 ** -(float_range(spec)[1] // 2)
    unit = where(largest < low, low, ones_like(largest))
    scaled = matrices / unit if tracing.may_need_gradient(a) else matrices  # or it is not read
    parts = parts._replace(sizes=parts.sizes / unit)
    outer, inner = inverse_factors(scaled, parts, kept, is_truncated=is_truncated)
    solution = shared_times(outer, shared_times(inner, new(b, spec))) / unit
    if not has_double(spec):  # a long column magnifies what is left of the errors
        misses = new(b, spec) - exact_product(matrices.detach(), solution.detach())
        solution = solution + shared_times(outer, shared_times(inner, misses)).detach() / unit
    residuals = squared_misses(spec, a, b, solution._array)
    return solution._array, residuals, kept.sum(axis=(-2, -1))._array, values

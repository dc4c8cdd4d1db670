"""Least squares by singular values, with gradients that do not go through the singular vectors."""

from __future__ import annotations

from rawt._backends import Spec
from rawt._config import overridden
from rawt._core.base import RawTensor, new
from rawt._core.kernel import Kernel
from rawt._typing import Array, Shape
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.scaling import with_gradient_of
from rawt.ops.creation.grids import eye
from rawt.ops.elementwise.choosing import where
from rawt.shapes._sizes import greater_of, is_symbolic

Fit = tuple[Array, Array, Array]  # the solutions, the ranks and the singular values


def default_cutoff(spec: Spec, shape: Shape) -> float:
    """Above what factorising in `spec` could leave of a singular value of 0."""
    longest = greater_of(*shape[-2:])
    longest = 2**20 if is_symbolic(longest) else longest
    # NumPy's rule is too cautious for float32: it would drop well-determined columns.
    return longest * 2.0**-52 if has_double(spec) else float(longest**0.5) * 2.0**-22


def _adjoint(t: RawTensor) -> RawTensor:
    return t.conj().mT if t.dtype.kind == "c" else t.mT


def _for_gradient(
    a: RawTensor, b: RawTensor, left: RawTensor, right: RawTensor, kept: RawTensor
) -> Array:
    """The solution for any matrix of this rank near `a`, whose scaled singular vectors are given.

    Their own derivatives are infinite where two singular values are equal.
    """
    columns, rows = _adjoint(a @ right), _adjoint(a) @ left
    core = columns @ a @ rows + eye(kept.shape[-1], like=a) * ~kept
    with overridden({"check_values": False}):
        shares = a._spec.xp.linalg.solve(core._array, (columns @ b)._array)
    return (rows @ new(shares, a._spec))._array


@Kernel
def least_squares(spec: Spec, a: Array, b: Array, cutoff: float, rounding: float) -> Fit:
    """`a` has cells, which may each be off by the share `rounding`. `b` is matrices."""
    backend, (u, values, vh) = spec.backend, spec.xp.linalg.svd(a, full_matrices=False)
    left, right = new(backend.detach(u), spec), _adjoint(new(backend.detach(vh), spec))
    sizes, sides = new(backend.detach(values), spec.real)[..., None, :], new(b, spec)
    kept = sizes > sizes[..., :1] * cutoff
    if rounding:  # column by column, so that one in small units is not taken for noise
        shares = right.abs().square()
        squared_columns = (shares * sizes.square()).sum(axis=-1, keepdims=True)
        kept = kept & (sizes.square() > squared_columns.mT @ shares * rounding**2)
    inverses = kept / where(kept, sizes, 1)
    solution = ((right * inverses) @ (_adjoint(left) @ sides))._array
    if backend.may_need_gradient(a):
        smooth = _for_gradient(new(a, spec), sides, left * inverses, right * inverses, kept)
        solution = with_gradient_of(spec, smooth, solution)
    return solution, kept.sum(axis=(-2, -1))._array, values

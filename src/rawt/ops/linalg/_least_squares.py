"""Least squares by singular values, with gradients that do not go through the singular vectors."""

from __future__ import annotations

from rawt._backends import Spec, host
from rawt._config import overridden
from rawt._core.base import RawTensor, new
from rawt._core.kernel import Kernel
from rawt._typing import Array
from rawt.ops._shared.hosting import has_double, sent
from rawt.ops._shared.scaling import float_range, with_gradient_of
from rawt.ops.creation.grids import eye
from rawt.ops.elementwise.choosing import where
from rawt.shapes._sizes import greater_of, is_symbolic

Fit = tuple[Array, Array, Array]  # the solutions, the ranks and the singular values


def _goes_to_host(spec: Spec, *arrays: Array) -> bool:
    backend = spec.backend
    is_free = all(backend.can_read(x) and not backend.records_history(x) for x in arrays)
    return is_free and not has_double(spec)


def default_cutoff(spec: Spec, a: Array) -> float:
    """Above what rounding the input, or factorising it, could leave of a singular value of 0."""
    longest = greater_of(*a.shape[-2:])
    longest = 2**20 if is_symbolic(longest) else longest
    eps = 2.0 ** (1 - float_range(spec)[0])
    if has_double(spec) or _goes_to_host(spec, a):
        return max(2 * eps, longest * 2.0**-52)
    return 2 * eps * float(longest**0.5)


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
def least_squares(spec: Spec, a: Array, b: Array, cutoff: float) -> Fit:
    """`a` has cells, and `b` is matrices."""
    backend, (u, values, vh) = spec.backend, spec.xp.linalg.svd(a, full_matrices=False)
    sizes, sides = new(backend.detach(values), spec.real)[..., None, :], new(b, spec)
    kept = sizes > sizes[..., :1] * cutoff
    inverses = kept / where(kept, sizes, 1)
    left, right = new(backend.detach(u), spec), _adjoint(new(backend.detach(vh), spec)) * inverses
    solution = (right @ (_adjoint(left) @ sides))._array
    if backend.may_need_gradient(a):
        smooth = _for_gradient(new(a, spec), sides, left * inverses, right, kept)
        solution = with_gradient_of(spec, smooth, solution)
    return solution, kept.sum(axis=(-2, -1))._array, values


def fitted(spec: Spec, a: Array, b: Array, cutoff: float) -> Fit:
    """`least_squares`, in double precision wherever that can be had."""
    if not _goes_to_host(spec, a, b):
        wide = spec.widest
        return least_squares(wide, wide.cast(a), wide.cast(b), cutoff)
    wide = host.host_spec(spec.dtype).widest
    a, b = (wide.cast(spec.backend.to_host(x)) for x in (a, b))
    with wide.quiet():
        solution, rank, values = least_squares(wide, a, b, cutoff)
    return sent(spec, solution), sent(spec.indices, rank), sent(spec.real, values)

"""Norms, diagonals and traces."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from .. import _core, _dtypes
from .._backends import quiet
from .._core import new
from .._typing import DTypeLike, Ints, Shape, TensorLike
from ..shapes._arguments import as_axes, as_int, require_choice, require_rank
from ..shapes._basic import reduced
from .casting import converted
from .creation import number
from .factorisations import singular_values
from .reductions import as_floats, require_cells

if TYPE_CHECKING:
    from .._tensor import RawTensor


def diagonal(x: TensorLike, /, *, offset: int = 0) -> RawTensor:
    """A copy of each matrix's diagonal, `offset` places above the main one."""
    array, spec = _core.unpack("diagonal", x)
    require_rank("diagonal", array.shape, 2)
    offset = max(min(as_int("diagonal", "offset", offset), array.shape[-1]), -array.shape[-2])
    return new(spec.backend.copy(spec.xp.linalg.diagonal(array, offset=offset)), spec)


def trace(x: TensorLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> RawTensor:
    """The sum of each matrix's diagonal, in the dtypes that `sum` uses."""
    t = _core.tensor("trace", x)
    require_rank("trace", t.shape, 2)
    return diagonal(t, offset=offset).sum(axis=-1, dtype=dtype)


def _norm(op: str, t: RawTensor, axes: Shape, order: float) -> RawTensor:
    """A vector norm of a floating tensor."""
    if order == 2 and t.dtype.kind == "f":
        return t.square().sum(axis=axes).sqrt()
    sizes = t.abs()
    if order == -inf:
        require_cells(op, t.shape, axes)
        return sizes.min(axis=axes)
    if order == inf and t.size:
        return sizes.max(axis=axes)
    if order in (0, 1, inf):
        return ((sizes != 0).astype(sizes.dtype) if order == 0 else sizes).sum(axis=axes)
    return (sizes**order).sum(axis=axes) ** (1 / order)


def vector_norm(
    x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False, ord: int | float = 2
) -> RawTensor:
    """`sum(abs(x) ** ord) ** (1 / ord)`; max for inf, min for -inf, the nonzero count for 0."""
    op = "vector_norm"
    array, spec, result = as_floats(op, x)
    axes = as_axes(op, axis, array.shape)
    with quiet():
        norms = _norm(op, new(array, spec), axes, number(op, "ord", ord, "bif"))
    norms = norms.reshape(reduced(tuple(array.shape), axes, keepdims))
    return converted(op, norms, result.to(_dtypes.real_twin(result.dtype)))


def matrix_norm(
    x: TensorLike, /, *, keepdims: bool = False, ord: int | float | str | None = "fro"
) -> RawTensor:
    """The "fro" or "nuc" norm, or the largest column sum (1), singular value (2) or row sum (inf).

    A negative order gives the smallest in place of the largest.
    """
    op = "matrix_norm"
    array, spec, result = as_floats(op, x)
    t = new(array, spec)
    require_rank(op, t.shape, 2)
    require_choice(op, "ord", ord, ("fro", "nuc", 1, -1, 2, -2, inf, -inf, None))
    with quiet():
        if ord is None or ord == "fro":
            norms = _norm(op, t, (-2, -1), 2)
        elif isinstance(ord, str):
            norms = singular_values(op, t).sum(axis=-1)
        else:
            lines = (
                singular_values(op, t)
                if abs(ord) == 2
                else t.abs().sum(axis=-2 if abs(ord) == 1 else -1)
            )
            norms = _norm(op, lines, (-1,), ord * inf)
    norms = norms[..., None, None] if keepdims else norms
    return converted(op, norms, result.to(_dtypes.real_twin(result.dtype)))

"""What the solvers and the decompositions share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.promotion import as_floats
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._errors import LinAlgError, ShapeError
from rawt._typing import Array, Shape
from rawt.ops.creation.grids import eye, tril, triu
from rawt.ops.linalg.products import full_matmul
from rawt.shapes._arguments import require_rank


def adjoint(t: RawTensor) -> RawTensor:
    return t.conj().mT if t.dtype.kind == "c" else t.mT


def times(*factors: RawTensor) -> RawTensor:
    """The product of matrices, from left to right. Unlike `@`, it ignores autocast."""
    return reduce(full_matmul, factors)


def identity_like(spec: Spec, x: Array) -> Array:
    """One matrix, of the size of those in `x`."""
    return eye(*x.shape[-2:], like=new(x, spec))._array


def _if_finite(problem: str, spec: Spec, x: Array) -> Array:
    with spec.quiet():
        if known_finite(spec, x):
            return x
    return spec.tracing.guard(x, ~spec.xp.isfinite(x), LinAlgError(problem))


class Matrices:
    """Validated input for a library routine, and the way back to tensors."""

    def __init__(self, op: str, x: TensorLike, *, square: bool, finite: bool = False) -> None:
        self.op = op
        self.array, self.spec, self.result = as_floats(op, x)
        self.shape: Shape = tuple(self.array.shape)
        require_rank(op, self.shape, 2)
        if square and self.shape[-1] != self.shape[-2]:
            raise ShapeError(
                f"{op}: shape {self.shape} is not square in its last two axes; make them equal"
            )
        self.real = self.result.real
        self.is_empty = 0 in self.shape
        # Iterative routines hang, crash or return rubbish on these, each library in its own way.
        if finite and settings().check_values:
            problem = f"{op}: the input of shape {self.shape} holds inf or NaN; remove them"
            self.array = self.checked(partial(_if_finite, problem), self.array)

    def checked(self, check: Callable[[Spec, Array], Array], x: Array) -> Array:
        """`check(spec, x)` looks at each element alone, so no chunk waits for the others."""
        if self.spec.memory.is_lazy:
            return self.spec.scheduler.map_batches(self.op, check, self.spec, [x], [0], ())
        return check(self.spec, x)

    def run(self, name: str, *args: Any, **options: Any) -> Any:
        with self.spec.quiet():
            return getattr(self.spec.xp.linalg, name)(self.array, *args, **options)

    def tensor(self, array: Array, spec: Spec | None = None) -> RawTensor:
        spec = spec or self.result
        with spec.quiet():
            return new(spec.cast(array), spec)

    def require_room(self, *sizes: int) -> None:
        remedy = {"svd": "pass full_matrices=False", "qr": "pass mode='reduced'"}.get(self.op)
        self.spec.require_room(self.op, (*self.shape[:-2], *sizes), remedy)

    def filled(self, sizes: Shape, value: int = 0, spec: Spec | None = None) -> RawTensor:
        spec = spec or self.result
        return new(spec.full((*self.shape[:-2], *sizes), value), spec)

    def identity(self, rows: int, columns: int) -> RawTensor:
        blank = self.filled((rows, columns))
        return blank + eye(rows, columns, like=blank)

    def hermitian(self) -> Matrices:
        """Rebuild from the lower triangle, since some libraries average the two instead."""
        t = new(self.array, self.spec)
        below = tril(t, k=-1)
        self.array = (below + below.conj().mT + tril(triu(t)).real)._array
        return self

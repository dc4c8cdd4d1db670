"""Kernel: a step of an op that a library may have a faster way to take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar, TypeVarTuple

from rawt._config import settings
from rawt._core.backend import Backend
from rawt._core.spec import Spec

R = TypeVar("R")
Args = TypeVarTuple("Args")

KERNELS: dict[str, Kernel[Any, *tuple[Any, ...]]] = {}


class Kernel(Generic[R, *Args]):
    """Decorates the generic definition, which gives the step its signature and its meaning.

    A native function takes the same arguments and gives the same answer, or None to decline.

    A kernel is pure: arrays and hashable parameters go in, and arrays come out. So a recorded
    program keeps a call as one node, and learns the shapes of its results from the definition.
    """

    __slots__ = ("generic", "name")

    def __init__(self, generic: Callable[[Spec, *Args], R], name: str = "") -> None:
        self.generic = generic
        self.name: str = name or generic.__name__
        if KERNELS.setdefault(self.name, self) is not self:
            raise ValueError(f"there are two kernels named {self.name}")

    def __call__(self, spec: Spec, /, *args: *Args) -> R:
        if spec.is_recorded:
            return spec.tracing.record(self, spec, args)  # type: ignore[no-any-return]
        native = spec.kernels.get(self)
        if native is not None and settings().native_kernels:
            result: R | None = native(spec, *args)
            if result is not None:
                return result
        return self.generic(spec, *args)

    def register(
        self, backend: type[Backend]
    ) -> Callable[[Callable[[Spec, *Args], R | None]], Callable[[Spec, *Args], R | None]]:
        """A decorator for a backend's native function."""

        def add(native: Callable[[Spec, *Args], R | None]) -> Callable[[Spec, *Args], R | None]:
            backend.kernels[self] = native
            return native

        return add

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends it to workers, where it must be the object that the natives know."""
        return _named, (self.name,)


class Pointwise(Kernel[R, *Args]):
    """Each element of the result depends on the elements at its place, and on no shape."""

    __slots__ = ()


class Overwriting(Kernel[R, *Args]):
    """Gives its first array with some elements replaced, and may reuse that array's memory."""

    __slots__ = ()


class Viewing(Kernel[R, *Args]):
    """May give a view of its first array, which is not to be written."""

    __slots__ = ()


class Shortcut(Kernel[R, *Args]):
    """Looks at values, or writes straight to memory, so that an op can skip work.

    It is no kernel of a recorded program. There the definition answers that nothing can be skipped.
    """

    __slots__ = ()


def _named(name: str) -> Any:
    return KERNELS[name]

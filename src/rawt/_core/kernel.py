"""Kernel: a step of an op that a library may have a faster way to take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, TypeVarTuple

from rawt._config import settings
from rawt._core.backend import Backend
from rawt._core.spec import Spec
from rawt._errors import TraceError
from rawt._typing import Array

R = TypeVar("R")
Args = TypeVarTuple("Args")
Slope = Callable[..., Array]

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


class Sloped(Pointwise[Array, *tuple[Any, ...]]):
    """A function of arrays of real floats that states its partial derivatives.

    `slopes[i](spec, y, *arrays)` is the one in array `i`, where `y` is the result; None if there is
    none. Every way to differentiate uses those, so the definition need not have a gradient.
    """

    def __init__(
        self, generic: Callable[..., Array], slopes: Sequence[Slope | None] = (), name: str = ""
    ) -> None:
        super().__init__(generic, name)
        self.slopes = slopes

    def __call__(self, spec: Spec, /, *arrays: Array) -> Array:
        if spec.tracing.takes_gradients:
            return spec.tracing.with_slopes(self, spec, arrays)
        return self.values(spec, *arrays)

    values = Kernel.__call__

    def require_slope(self, place: int) -> Slope:
        slope = self.slopes[place]
        if slope is None:
            raise TraceError(
                f"{self.name}: there is no derivative in argument {place + 1}; detach() it, or "
                "give the call a rule with rawt.custom_vjp"
            )
        return slope

    def slope(self, place: int, spec: Spec, y: Array, *arrays: Array) -> Array:
        with spec.quiet():
            return self.require_slope(place)(spec, y, *arrays)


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

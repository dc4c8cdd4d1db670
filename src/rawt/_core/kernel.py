"""Kernel: a step of an op that a library may have a faster way to take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from rawt._backends.base import Backend
from rawt._backends.spec import Spec
from rawt._config import settings

P = ParamSpec("P")
R = TypeVar("R")

KERNELS: dict[str, Kernel[..., Any]] = {}


class Kernel(Generic[P, R]):
    """Decorates the generic definition, which gives the step its signature and its meaning.

    A native function takes the same arguments, already validated, and gives the same answer, or
    None to decline.
    """

    __slots__ = ("generic", "name")

    def __init__(self, generic: Callable[Concatenate[Spec, P], R], name: str = "") -> None:
        self.generic = generic
        self.name: str = name or generic.__name__
        if KERNELS.setdefault(self.name, self) is not self:
            raise ValueError(f"there are two kernels named {self.name}")

    def __call__(self, spec: Spec, /, *args: P.args, **options: P.kwargs) -> R:
        native = spec.kernels.get(self)
        if native is not None and settings().native_kernels:
            result: R | None = native(spec, *args, **options)
            if result is not None:
                return result
        return self.generic(spec, *args, **options)

    def register(
        self, backend: type[Backend]
    ) -> Callable[
        [Callable[Concatenate[Spec, P], R | None]], Callable[Concatenate[Spec, P], R | None]
    ]:
        """A decorator for a backend's native function."""

        def add(
            native: Callable[Concatenate[Spec, P], R | None],
        ) -> Callable[Concatenate[Spec, P], R | None]:
            backend.kernels[self] = native
            return native

        return add

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends it to workers, where it must be the object that the natives know."""
        return _named, (self.name,)


def _named(name: str) -> Kernel[..., Any]:
    return KERNELS[name]

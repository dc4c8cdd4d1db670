"""`portable`: the way in and out for library authors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, overload

import numpy as np

from rawt._config import overridden
from rawt._core.base import RawTensor, TensorLike
from rawt._core.libraries import backend_of
from rawt._core.operands import beside, find_tensor
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor
from rawt._transforms.nesting import map_nested, unwrapped
from rawt._transforms.suspending import SUSPENDED, of_same_kind, stepped_through
from rawt._transforms.wrapping import with_own_code

P = ParamSpec("P")
Q = ParamSpec("Q")


class Portable(Protocol[P]):
    """What `portable` gives a type checker: a function with the same parameters.

    Up to four leading RawTensor parameters also take bare arrays.
    """

    __name__: str

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any: ...
    @overload
    def __call__(
        self: Portable[Concatenate[RawTensor, Q]],
        x1: TensorLike,
        /,
        *args: Q.args,
        **kwargs: Q.kwargs,
    ) -> Any: ...
    @overload
    def __call__(
        self: Portable[Concatenate[RawTensor, RawTensor, Q]],
        x1: TensorLike,
        x2: TensorLike,
        /,
        *args: Q.args,
        **kwargs: Q.kwargs,
    ) -> Any: ...
    @overload
    def __call__(
        self: Portable[Concatenate[RawTensor, RawTensor, RawTensor, Q]],
        x1: TensorLike,
        x2: TensorLike,
        x3: TensorLike,
        /,
        *args: Q.args,
        **kwargs: Q.kwargs,
    ) -> Any: ...
    @overload
    def __call__(
        self: Portable[Concatenate[RawTensor, RawTensor, RawTensor, RawTensor, Q]],
        x1: TensorLike,
        x2: TensorLike,
        x3: TensorLike,
        x4: TensorLike,
        /,
        *args: Q.args,
        **kwargs: Q.kwargs,
    ) -> Any: ...

    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Portable[P]: ...
    @overload
    def __get__(
        self: Portable[Concatenate[Any, Q]], instance: object, owner: type | None = None, /
    ) -> Portable[Q]: ...


class Call:
    """One call of a portable function: what its arguments say, and what follows from that."""

    def __init__(self, op: str, deep: bool) -> None:
        self.op, self.deep = op, deep
        self.place: Spec | None = None
        self.precision: dict[str, Any] = {}
        self.keeps_wrapped = False
        self._host: Spec | None = None  # of a bare NumPy array, which follows the other arguments

    def wrapped(self, value: Any) -> Any:
        result = map_nested(self._wrapped_leaf, value, self.deep)
        self.place = self._host if self.place is None else self.place
        if self._host is None or self.place is None or self.place.backend.name == "numpy":
            return result
        return map_nested(partial(self._placed_leaf, self.place), value, self.deep)

    def _placed_leaf(self, place: Spec, value: Any) -> Any:
        is_constant = isinstance(value, np.ndarray)
        return beside(self.op, value, place) if is_constant else self._wrapped_leaf(value)

    def _wrapped_leaf(self, value: Any) -> Any:
        t = argument(self.op, value)
        if t is None:
            return value
        if isinstance(value, np.ndarray):
            self._host = t._spec
        else:
            self.place = same_place(self.op, t._spec if self.place is None else self.place, t._spec)
        self.keeps_wrapped |= isinstance(value, RawTensor)
        note_precision(self.precision, t)
        return t

    def unwrapped(self, value: Any) -> Any:
        return value if self.keeps_wrapped else map_nested(unwrapped, value, self.deep)

    def defaults(self) -> overridden:
        place = self.place
        if place is None:
            return overridden({})
        return overridden({"backend": place.backend.name, "device": place.device, **self.precision})


def note_precision(changes: dict[str, Any], t: RawTensor) -> None:
    """Keep in some changes to the settings the widest float so far, and at least float32."""
    dtype = t.dtype
    if dtype.kind in "fc" and type(t) is not WeakTensor:
        is_double = dtype.name in ("float64", "complex128")
        changes["inferred_float"] = (
            "float64" if is_double else changes.get("inferred_float", "float32")
        )


def argument(op: str, value: object) -> RawTensor | None:
    """`find_tensor`, but for arrays that hold no numbers, such as JAX's random keys."""
    backend = None if isinstance(value, RawTensor | np.generic) else backend_of(op, value)
    return (
        None if backend is not None and backend.tracing.is_opaque(value) else find_tensor(op, value)
    )


@overload
def portable(function: Callable[P, Any], *, deep: bool = False) -> Portable[P]: ...
@overload
def portable(*, deep: bool = False) -> Callable[[Callable[P, Any]], Portable[P]]: ...


def portable(function: Callable[..., Any] | None = None, *, deep: bool = False) -> Any:
    """Let a function written for RawTensors take any library's arrays and return the same kind.

    Arrays among the arguments, in tuples, lists and dicts too, are wrapped as immutable, and their
    backend and device are the default during the call. Their widest float, and at least float32,
    is the default float. Results are unwrapped the same way, unless an argument was a RawTensor.
    So is what a generator yields or a coroutine returns.

    Args:
        function: the one to wrap. Leave it out to get a decorator, as in `@portable(deep=True)`.
        deep: also reach into dataclasses and any mapping.

    >>> @rawt.portable
    ... def centre(x):
    ...     return x - x.mean()
    >>> centre(np.array([1.0, 3.0]))
    array([-1.,  1.])
    """
    if function is None:
        return partial(portable, deep=deep)
    op = getattr(function, "__name__", "portable")

    def call(*args: Any, **kwargs: Any) -> Any:
        this = Call(op, deep)
        args, kwargs = this.wrapped((args, kwargs))
        with this.defaults():
            result = function(*args, **kwargs)
        if isinstance(result, SUSPENDED):
            return stepped_through(result, this.defaults(), this.wrapped, this.unwrapped)
        return this.unwrapped(result)

    return with_own_code(wraps(function)(of_same_kind(function, call)))

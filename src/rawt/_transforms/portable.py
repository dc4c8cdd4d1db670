"""`portable`: the way in and out for library authors."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, overload

from rawt._config import overridden
from rawt._core.base import RawTensor, TensorLike
from rawt._core.operands import find_tensor
from rawt._core.promotion import same_place
from rawt._transforms.nesting import map_nested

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


def portable(function: Callable[P, Any]) -> Portable[P]:
    """Let a function written for RawTensors take any library's arrays and return the same kind.

    Arrays among the arguments, in tuples, lists and dicts too, are wrapped as immutable, and
    their backend and device are the default during the call. Results are unwrapped the same way,
    unless an argument was a RawTensor.

    >>> @rawt.portable
    ... def centre(x):
    ...     return x - x.mean()
    >>> centre(np.array([1.0, 3.0]))
    array([-1.,  1.])
    """
    op = getattr(function, "__name__", "portable")

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        place, keep_wrapped = None, False

        def wrap(value: Any) -> Any:
            nonlocal place, keep_wrapped
            t = find_tensor(op, value)
            if t is None:
                return value
            place = same_place(op, place or t._spec, t._spec)
            keep_wrapped |= t is value
            return t

        args, kwargs = map_nested(wrap, (args, kwargs))
        changes = {} if place is None else {"backend": place.backend.name, "device": place.device}
        with overridden(changes):
            result = function(*args, **kwargs)
        return result if keep_wrapped else map_nested(_unwrapped, result)

    return call  # type: ignore[return-value]


def _unwrapped(value: Any) -> Any:
    return value.unwrap() if isinstance(value, RawTensor) else value

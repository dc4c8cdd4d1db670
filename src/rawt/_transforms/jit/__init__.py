"""`jit`: record a function once for each signature, and run the record at every call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any, ParamSpec, Protocol, overload

from rawt._program.form import Program
from rawt._transforms.jit.cache import Cache
from rawt._transforms.portable import Portable
from rawt._transforms.wrapping import require_functions, with_own_code

P = ParamSpec("P")


class Jitted(Portable[P], Protocol[P]):
    """What `jit` gives a type checker."""

    def program(self, *args: Any, **kwargs: Any) -> Program:
        """The record for these arguments, which prints readably. It is not run."""


@overload
def jit(f: Callable[P, Any], *, static_argnames: str | Iterable[str] = ()) -> Jitted[P]: ...
@overload
def jit(
    *, static_argnames: str | Iterable[str] = ()
) -> Callable[[Callable[P, Any]], Jitted[P]]: ...
def jit(f: Callable[..., Any] | None = None, *, static_argnames: str | Iterable[str] = ()) -> Any:
    """Record a function once for each signature, and run the record at every call.

    Python state is read only while recording, apart from tensors and the variables that `f` itself
    names. `fuse` follows all of it. The signature is the containers, each tensor's shape, dtype and
    place, the settings, and the values of ints, bools and strings. Floats are inputs.

    Args:
        f: takes and gives tensors and numbers, in tuples, lists, dicts and dataclasses. It cannot
            branch on a tensor; use `cond`, `while_loop` or `where`.
        static_argnames: parameters whose values are hashable, and count as part of the signature.

    Returns:
        A function that takes bare arrays or RawTensors and gives the same kind, as with `portable`.
        Its `program(*args)` gives the record, to be printed.

    >>> @rawt.jit
    ... def step(w, gradient, rate):
    ...     return w - rate * gradient
    >>> step(rawt.ones(2), rawt.asarray([2.0, 4.0]), 0.25).tolist()
    [0.5, 0.0]
    """
    if f is None:
        return partial(jit, static_argnames=static_argnames)
    require_functions("jit", f=f)
    cache = Cache(f, [static_argnames] if isinstance(static_argnames, str) else static_argnames)

    @wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        return cache.call(args, kwargs)

    call.program = cache.program  # type: ignore[attr-defined]
    return with_own_code(call)

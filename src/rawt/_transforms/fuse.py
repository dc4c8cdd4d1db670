"""`fuse`: record a function at each call, and run the record."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from rawt._config import overridden
from rawt._core.base import RawTensor
from rawt._core.host import is_host_array
from rawt._core.libraries import bound_backends
from rawt._core.operands import beside
from rawt._core.recording import recorder
from rawt._core.spec import Spec
from rawt._core.views import alias, detach_from_family
from rawt._core.weak import WeakTensor
from rawt._program.record import Record
from rawt._program.tracing.recording import Following
from rawt._transforms.nesting import map_nested
from rawt._transforms.once import run
from rawt._transforms.portable import argument, note_precision
from rawt._transforms.wrapping import with_own_code

P = ParamSpec("P")
R = TypeVar("R")


def _with_tensors(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """As in `portable`, but the arguments may be in several places, and results stay wrapped."""
    changes: dict[str, Any] = {}
    places: list[Spec] = []

    def wrapped(value: Any) -> Any:
        t = None if is_host_array(value) else argument("fuse", value)
        if t is not None:
            places.append(t._spec)
            note_precision(changes, t)
        return value if t is None else t

    def placed(value: Any) -> Any:
        """Bare NumPy arrays go last, as they follow the others."""
        if not is_host_array(value):
            return value
        t = argument("fuse", beside("fuse", value, places[0]) if places else value)
        assert t is not None
        note_precision(changes, t)
        return t

    args, kwargs = map_nested(placed, map_nested(wrapped, (args, kwargs), deep=True), deep=True)
    if places:
        changes |= {"backend": places[0].backend.name, "device": places[0].device}
    with overridden(changes):
        return function(*args, **kwargs)


def _become(traced: RawTensor, t: RawTensor) -> None:
    detach_from_family(traced)
    traced.__class__ = WeakTensor if type(t) is WeakTensor else RawTensor
    traced._array, traced._spec, traced._access = t._array, t._spec, t._access
    alias(traced, t)


def run_fused(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    is_compiling = any(backend.tracing.is_compiling() for backend in bound_backends())
    if is_compiling or recorder.get() is not None:  # the outer program takes this function in
        return _with_tensors(function, args, kwargs)
    with Following("fuse") as recording:
        with recording.entered():
            returned = _with_tensors(function, args, kwargs)
            # Whatever still holds a traced tensor, be it the result or another object, gets values.
            traced = recording.live_tensors()
            record = Record(recording, traced)
        results = run(recording, record)
        originals = {id(one.proxy): one.outer for one in recording.outside.values()}
    for stand_in, t in zip(traced, results):
        _become(stand_in, t)
    return map_nested(lambda x: originals.get(id(x), x), returned, deep=True)


def fuse(function: Callable[P, R]) -> Callable[P, R]:
    """Record a function at each call and run the record, with the result that it would give.

    Runs of elementwise ops then need no full-size temporaries. Unlike `jit`, it follows any Python
    state, and the function may read values or use masks. Code that was compiled is used again.

    Args:
        function: any function of tensors. Its writes land when it returns.

    Returns:
        A function that takes the same arguments. It gives RawTensors even for bare arrays.

    >>> @rawt.fuse
    ... def gate(a, b):
    ...     return (a * b + 1).relu()
    >>> gate(rawt.asarray([1, -3]), 2).tolist()
    [3, 0]
    """

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return run_fused(function, args, kwargs)

    return with_own_code(call)

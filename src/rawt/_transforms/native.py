"""`native`: the way out to a library's own arrays, which also works in a recorded function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._config import all_settings, overridden
from rawt._core.base import RawTensor, new
from rawt._core.recording import known, recorder
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor
from rawt._errors import ShapeError, TraceError
from rawt._program.form import Type
from rawt._program.primitives import NATIVE
from rawt._program.tracing.backend import traced
from rawt._program.tracing.freezing import frozen
from rawt._program.tracing.samples import computed
from rawt._program.tracing.scope import current, made_current
from rawt._program.tracing.tracer import fixed
from rawt._program.trees import flatten, paths, unflatten
from rawt._transforms.portable import Call, argument
from rawt._transforms.wrapping import require_functions, with_own_code
from rawt._typing import Array
from rawt.ops.creation.importing import asarray
from rawt.ops.creation.moving import placed


def _wrapped(value: Any, place: Spec | None) -> Any:
    """A number or a NumPy array, such as SciPy gives, goes to the place of the arguments."""
    if isinstance(value, np.generic) and _dtypes.find_dtype(value.dtype):
        value = np.asarray(value)
    if _dtypes.as_scalar(value) is not None:
        return asarray(value)
    if isinstance(value, RawTensor) or argument("native", value) is None:
        return value
    t = asarray(value)
    return placed("native", t, place) if place and t.backend == "numpy" else t


def _called(function: Callable[..., Any], structure: Any, leaves: Sequence[Any]) -> Any:
    tensors = [x for x in leaves if isinstance(x, RawTensor)]
    bare = [x.unwrap() if isinstance(x, RawTensor) else x for x in leaves]
    args, kwargs = unflatten(structure, bare)
    results, shape = flatten(function(*args, **kwargs))
    return [_wrapped(x, tensors[0]._spec if tensors else None) for x in results], shape


def _differ(spec: Spec, first: Array, second: Array) -> bool | None:
    """None if that cannot be seen."""
    if not (spec.tracing.has_values(first) and spec.tracing.has_values(second)):
        return None
    xp, unequal = spec.xp, spec.xp.not_equal
    return bool(xp.any(unequal(first, second) & ~(unequal(first, first) & unequal(second, second))))


class _Callback:
    """The user's function as a program calls it.

    It has to be called while recording, to learn the shapes of its results. Such calls are logged,
    and the first run takes its results from the log, so that the function is not called twice.
    """

    def __init__(self, function: Callable[..., Any], structure: Any, leaves: list[Any]) -> None:
        self.__name__ = getattr(function, "__name__", "function")
        self._function, self._structure, self._settings = function, structure, all_settings()
        self._specs = {
            place: x._array.type.spec for place, x in enumerate(leaves) if isinstance(x, RawTensor)
        }
        self._leaves = [None if k in self._specs else known(x) for k, x in enumerate(leaves)]
        self.outline: tuple[list[Any], Any] | None = None  # of the results, with types for tensors
        self.log: list[tuple[Sequence[Array], list[Array]]] = []
        self.is_logging, self._cursor = True, 0

    def rewind(self) -> None:
        self._cursor = 0

    def __call__(self, *given: Array) -> list[Array]:
        specs = list(self._specs.values())
        arrays = [spec.memory.adopted(x) for spec, x in zip(specs, given)]
        if self._cursor < len(self.log):
            earlier, results = self.log[self._cursor]
            if all(_differ(*one) is False for one in zip(specs, earlier, arrays)):
                self._cursor += 1
                return results
        results = self._results(arrays)
        if self.is_logging:
            self.log[self._cursor :] = [(list(map(_copied, specs, arrays)), results)]
            self._cursor += 1
        return results

    def _results(self, arrays: list[Array]) -> list[Array]:
        leaves: list[Any] = self._leaves.copy()
        for (place, spec), array in zip(self._specs.items(), arrays):
            leaves[place] = new(_copied(spec, array), spec)  # the program may reuse its own
        with overridden(self._settings):
            results, structure = _called(self._function, self._structure, leaves)
        for (place, spec), array in zip(self._specs.items(), arrays):
            if spec.shares_memory and _differ(spec, array, leaves[place]._array):
                raise TraceError(
                    f"native: {self.__name__} wrote to an argument, which a recorded function "
                    "would not see; return the new values"
                )
        kinds = [Type(x.shape, x._spec) if isinstance(x, RawTensor) else x for x in results]
        self._require_outline(kinds, structure)
        return [_copied(x._spec, x._array) for x in results if isinstance(x, RawTensor)]

    def _require_outline(self, kinds: list[Any], structure: Any) -> None:
        self.outline = self.outline or (kinds, structure)
        names = paths(structure, "its result")
        pairs = zip(names, map(_described, self.outline[0]), map(_described, kinds))
        changes = [f"{name} was {old} and is now {now}" for name, old, now in pairs if old != now]
        if changes or structure != self.outline[1]:
            raise ShapeError(
                f"native: {self.__name__} must give the same shapes and dtypes at each call of a "
                f"recorded function, but {changes[0] if changes else 'its containers changed'}"
            )


def _described(kind: Any) -> str:
    return f"{kind.spec.dtype} of shape {kind.shape}" if type(kind) is Type else repr(kind)


def _copied(spec: Spec, array: Array) -> Array:
    return spec.memory.adopted(spec.memory.copy_as_laid_out(array)) if spec.shares_memory else array


def _recorded(function: Callable[..., Any], structure: Any, leaves: list[Any]) -> Any:
    scope, callback = current(), _Callback(function, structure, leaves)
    operands = [x._array for x in leaves if isinstance(x, RawTensor)]
    arrays = computed(operands)
    with made_current(None):
        samples = callback(*arrays)
    assert callback.outline is not None
    scope.root.callbacks.append(callback)
    kinds, shape = callback.outline
    types = [kind for kind in kinds if type(kind) is Type]
    arguments, _ = frozen(operands, {"function": fixed(callback)})
    place = [*(x.type for x in operands), *types, asarray(0)._array.type][0].spec
    values = scope.add(NATIVE, place, arguments, operands, types, is_unique=True)
    for value, sample in zip(values, samples):
        value.sample = sample
    tensors = (new(value, traced(value.type.spec)) for value in values)
    return [next(tensors) if type(kind) is Type else kind for kind in kinds], shape


def call_natively(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    this = Call("native", deep=True)
    leaves, structure = flatten(this.wrapped((args, kwargs)))
    leaves = [asarray(x) if type(x) is WeakTensor else x for x in leaves]
    with this.defaults():
        results, shape = (_recorded if recorder.get() else _called)(function, structure, leaves)
    result = unflatten(shape, results)
    return result if this.place is None else this.unwrapped(result)


def native(f: Callable[..., Any]) -> Callable[..., Any]:
    """Call a function with the backend's own arrays, and wrap the arrays and numbers that it gives.

    Under `jit` or in a loop it runs at each call and each step. There it must give the same shapes
    and dtypes every time, and must not write to its arguments.

    Args:
        f: such as a SciPy routine, or a callback that prints. A NumPy array that it returns goes to
            the backend and device of its arguments.

    >>> seen = []
    >>> @rawt.jit
    ... def double(x):
    ...     rawt.native(lambda array: seen.append(array.tolist()))(x)
    ...     return x * 2
    >>> double(double(rawt.asarray([1, 2]))).tolist(), seen
    ([4, 8], [[1, 2], [2, 4]])
    """
    require_functions("native", f=f)

    @wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        return call_natively(f, args, kwargs)

    return with_own_code(call)

"""Recording: the outermost scope, which knows where each input of its program comes from."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from rawt import _dtypes
from rawt._core.base import RawTensor, new
from rawt._core.placement import placement
from rawt._core.spec import Spec
from rawt._program.form import Type
from rawt._program.primitives import FROM_HOST
from rawt._program.tracing.backend import traced
from rawt._program.tracing.lifting import Lifted, TensorScope, same_kind
from rawt._program.tracing.numbers import Tape, TracedNumber
from rawt._program.tracing.samples import FIXED, computed
from rawt._program.tracing.scope import Traced, escaped, made_current, refusal
from rawt._program.tracing.tracer import Tracer, emit
from rawt._program.tracing.watching import Watched, may_change
from rawt._typing import Array, Scalar


class Fed(NamedTuple):
    """The origin of an input that is `make(value)`, for the value in a slot of the tape."""

    slot: int
    make: Callable[[Any], Array]


def _from_number(spec: Spec, number: Any) -> Array:
    return spec.memory.as_input(spec, _dtypes.fit_scalar("jit", float(number), spec.dtype))


def _from_word(spec: Spec, place: int, words: Sequence[Any]) -> Array:
    return spec.memory.as_input(spec, words[place]) if type(words[place]) is int else words[place]


class Recording(TensorScope):
    """A record that `is_kept` is run again by later calls.

    Any other is made anew each time. Its floats and Python data become inputs, so that its program
    is found again among those that were compiled.
    """

    most_calls = 200_000

    def __init__(self, op: str, is_kept: bool, tape: Tape | None = None) -> None:
        super().__init__(op)
        self.is_kept, self.tape = is_kept, tape or Tape()
        self.arguments: list[Lifted] = []
        self.pinned: list[tuple[Array, Array]] = []
        self.scopes: list[TensorScope] = []  # those within it
        self.callbacks: list[Any] = []
        self._feeds: dict[Any, Tracer] = {}
        self._watched: dict[int, Watched] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *exception: object) -> None:
        """Scopes and values refer to each other, which would keep the call's arrays alive."""
        self.tape.__exit__(kind)
        for scope in (*self.scopes, self):
            vars(scope).clear()
            scope.is_open = False

    @property
    def runs_once(self) -> bool:
        return not self.is_kept

    @contextmanager
    def first_run(self) -> Iterator[None]:
        """It uses up the results that the user's callbacks gave while they were recorded."""
        for callback in self.callbacks:
            callback.is_logging = False
            callback.rewind()
        try:
            yield
        finally:
            for callback in self.callbacks:
                callback.log = []

    def apart(self) -> Recording:
        """A scope in which to record the definition of a step, or a transform of a program."""
        scope = Recording(self.op, True)
        scope.most_calls = sys.maxsize  # the limit is on what the user wrote
        return scope

    def _given(self, spec: Spec, array: Array, origin: Any) -> Tracer:
        value: Tracer = self.input(Type(spec.tracing.fixed(array.shape), spec), origin)
        value.sample = array
        return value

    def _lifting(self, t: RawTensor, is_bare: bool) -> Lifted:
        first = self._given(t._spec, t._array, t)
        return Lifted(t, same_kind(new(first, traced(t._spec)), t), first, is_bare)

    def argument(self, t: RawTensor) -> RawTensor:
        if t._spec.is_recorded:
            raise escaped()
        self.arguments.append(lifted := self._lifting(t, False))
        return lifted.proxy

    def lifted(self, t: RawTensor) -> RawTensor:
        if self.owns(t):
            return t
        if t._spec.is_recorded:
            raise escaped()
        if id(t) not in self.outside:
            self.outside[id(t)] = self._lifting(t, False)
        return self.outside[id(t)].proxy

    def lifted_array(self, t: RawTensor) -> RawTensor:
        key = id(t._spec.memory.released(t._array))
        if key in self._watched and self._watched[key].is_kept:
            self._settle(key)
        if key not in self.outside:
            self.outside[key] = self._lifting(t, True)
            if may_change(t._array):
                self._watched[key] = Watched(t._array)
        lifted = self.outside[key]
        if t._spec.shares_memory:
            return lifted.proxy
        return same_kind(new(lifted.first, lifted.proxy._spec), t)  # no write reaches the array

    def _settle(self, key: int) -> None:
        """If a bare array has changed, the ops so far get a copy of what it held."""
        if not self._watched[key].has_changed():
            return
        watched, lifted = self._watched.pop(key), self.outside.pop(key)
        if not watched.is_kept or lifted.is_written:
            raise refusal(
                self.op,
                f"the function changes a bare NumPy array of shape {lifted.outer.shape} after "
                "using it with a tensor; use a copy() of it there, or make it with np.zeros_like "
                "or like=",
            )
        lifted.outer._array = lifted.first.sample = watched.first_values()
        self.outside[id(lifted.outer._array)] = lifted

    def settle(self, values: Iterable[Traced] | None = None) -> None:
        """Call it before any recorded op runs, with the inputs that are needed if not all are."""
        origins = None if values is None else (x.origin for x in values)
        keys = (
            list(self._watched)
            if origins is None
            else [id(t._array) for t in origins if isinstance(t, RawTensor)]
        )
        for key in keys:
            if key in self._watched:
                self._settle(key)

    def _fed(self, spec: Spec, slot: int, make: Callable[[Any], Array]) -> Tracer:
        with made_current(None):
            return self._given(spec, make(self.tape.values[slot]), Fed(slot, make))

    def _fed_number(self, slot: int, spec: Spec) -> Tracer:
        if (slot, spec) not in self._feeds:
            self._feeds[slot, spec] = self._fed(spec, slot, partial(_from_number, spec))
        return self._feeds[slot, spec]

    def fed_number(self, number: TracedNumber) -> RawTensor:
        place = placement(self.op, None, None, None, None).widest
        real = place.backend.real(place)  # type: ignore[attr-defined]
        return new(self._fed_number(self.tape.slot_of(number), real), place)

    def fed_again(self, x: Tracer, spec: Spec) -> Tracer | None:
        """If `x` is a Python float, that number in `spec`, which is then rounded just once."""
        own = x.type.spec
        is_number = type(x.origin) is Fed and own is own.widest and spec.dtype.kind in "fc"
        return self._fed_number(x.origin.slot, spec) if is_number else None

    def fed_words(
        self, spec: Spec, draw: Callable[[Any, Spec], Any], source: Any
    ) -> tuple[Array, ...]:
        real = spec.backend.real(spec)  # type: ignore[attr-defined]
        with made_current(None):
            slot, words = self.tape.drawn(draw, source, real), real.to(_dtypes.uint32)
        return tuple([self._fed(words, slot, partial(_from_word, words, k)) for k in range(4)])

    def fed_constant(self, spec: Spec, value: Scalar) -> Tracer | None:
        if self.is_kept:
            return None
        if (key := (repr(value), spec)) not in self._feeds:
            with made_current(None):
                self._feeds[key] = self._given(spec, spec.memory.as_input(spec, value), FIXED)
        return self._feeds[key]

    def fed_array(self, spec: Spec, values: Any) -> Tracer | None:
        if self.is_kept:
            return None
        with made_current(None):
            return self._given(spec, spec.memory.from_host(np.array(values), spec), FIXED)

    def fed_results(self, function: Callable[..., Any], place: Spec, arrays: list[Array]) -> Any:
        """`function(*arrays)`, which gives an array or a tuple of them, as traced values."""

        def fed(array: Array) -> Tracer:
            array = place.memory.adopted(array)
            spec = place.backend.spec_of(self.op, array)
            if self.is_kept:  # the arrays were constants
                return emit(FROM_HOST, Type(tuple(array.shape), spec), spec.memory.to_host(array))
            return self._given(spec, array, None)

        with made_current(None):
            results = function(*arrays)
        return tuple(map(fed, results)) if isinstance(results, tuple) else fed(results)


class Following(Recording):
    """For `fuse`. Where the function needs a value, all that it has recorded so far is run."""

    can_read = True
    most_calls = sys.maxsize

    def __init__(self, op: str) -> None:
        super().__init__(op, is_kept=False)

    def read(self, values: Sequence[Traced], what: str) -> list[Array]:
        wanted = [*values, *self.live_values()]
        arrays = computed(wanted, self.effects)
        for value, array in zip(wanted, arrays):
            if value.call is not None and value.scope is not None:
                value.call, value.sample = None, array
        self.effects.clear()
        self.made_calls.clear()
        return arrays[: len(values)]

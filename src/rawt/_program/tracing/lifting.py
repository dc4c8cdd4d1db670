"""Tensors in a scope: which were made there, and what stands for those from outside."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from rawt._core.backend import Backend
from rawt._core.base import RawTensor, new
from rawt._core.spec import Spec
from rawt._core.views import link_of, rooted
from rawt._core.weak import WeakTensor, weakened
from rawt._errors import TraceError
from rawt._program.tracing.backend import traced, tracing_backend
from rawt._program.tracing.samples import constants_of
from rawt._program.tracing.scope import Scope, Traced, made_current, refusal
from rawt._program.tracing.tracer import Tracer, storage_of
from rawt._typing import Array


class Lifted(NamedTuple):
    """A tensor from outside, which the scope never changes itself."""

    outer: RawTensor
    proxy: RawTensor
    first: Tracer  # the array that the proxy began with
    is_bare: bool = False  # the function reached a bare array, which it may have made

    @property
    def is_written(self) -> bool:
        return self.proxy._array is not self.first


def same_kind(made: RawTensor, model: RawTensor) -> RawTensor:
    made._access = model._access
    return weakened(made) if type(model) is WeakTensor else made


class TensorScope(Scope):
    """The `Recorder` that ops ask."""

    value_type = Tracer
    parent: TensorScope | None

    def __init__(self, op: str, parent: TensorScope | None = None, repeats: bool = False) -> None:
        super().__init__(op, parent, repeats)
        self.made: dict[int, weakref.ref[RawTensor]] = {}
        self.outside: dict[int, Lifted] = {}

    @property
    def runs_once(self) -> bool:
        return False

    @contextmanager
    def entered(self) -> Iterator[None]:
        self.is_open = True
        try:
            with made_current(self):
                yield
        except ValueError as error:
            # For `bare[i] = t`, NumPy hides the refusal behind an error of its own.
            if isinstance(error.__cause__, TraceError) and "array element" in str(error):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise
        finally:
            self.is_open = False

    def note(self, t: RawTensor) -> None:
        self.made[id(t)] = weakref.ref(t)

    def owns(self, t: RawTensor) -> bool:
        reference = self.made.get(id(t))
        return reference is not None and reference() is t

    def live_tensors(self) -> list[RawTensor]:
        alive = [(key, t) for key, reference in self.made.items() if (t := reference()) is not None]
        self.made = {key: self.made[key] for key, _ in alive}
        return [t for _, t in alive if t._spec.is_recorded]

    def live_values(self) -> list[Traced]:
        """Those in whose memory the function's tensors lie."""
        held = [
            family.base if (family := link_of(t).family) else t._array for t in self.live_tensors()
        ]
        return [storage_of(value)[0] for value in held]

    def lifted(self, t: RawTensor) -> RawTensor:
        raise NotImplementedError

    def lifted_array(self, t: RawTensor) -> RawTensor:
        raise NotImplementedError

    def traced(self, backend: Backend) -> Backend:
        return tracing_backend(backend)

    def pin_array(self, array: Array) -> None:
        self.root.pinned.append((array, array.copy()))

    def key_words(
        self, spec: Spec, draw: Callable[[Any, Spec], Any], source: Any
    ) -> tuple[Array, ...]:
        return self.root.fed_words(spec, draw, source)

    def read(self, values: Sequence[Traced], what: str) -> list[Array]:
        arrays = constants_of(values)
        return super().read(values, what) if arrays is None else arrays

    def call_now(self, function: Callable[..., Any], operands: Sequence[Traced], what: str) -> Any:
        return self.root.fed_results(function, operands[0].type.spec, self.read(operands, what))

    def written(self) -> dict[int, Lifted]:
        """The tensors from outside that have been written. Call it within the scope."""
        found = {key: lifted for key, lifted in self.outside.items() if lifted.is_written}
        if not self.runs_once and any(lifted.is_bare for lifted in found.values()):
            raise refusal(
                self.op,
                "the function writes to a bare array that is not an argument, and that it may "
                "make anew each time; make it with rawt.zeros or asarray(copy=True), or wrap it "
                "outside the function",
            )
        return found


class InnerScope(TensorScope):
    """A loop's body or a branch. It takes a view from outside again from the view's base."""

    parent: TensorScope

    def __init__(self, op: str, parent: TensorScope, repeats: bool) -> None:
        super().__init__(op, parent, repeats)
        self.root.scopes.append(self)
        self.is_branch = not repeats
        self.carried: dict[int, Tracer] = {}  # inputs for tensors from outside that it writes
        self._bare: list[RawTensor] = []  # kept, as the ids of their families are keys
        self._views: dict[int, tuple[RawTensor, RawTensor]] = {}

    def lifted(self, t: RawTensor) -> RawTensor:
        if self.owns(t):
            return t
        if id(t) not in self._views:
            with made_current(self.parent):
                outer = self.parent.lifted(t)
            self._views[id(t)] = t, self._from_parent(outer, False)
        return self._views[id(t)][1]

    def lifted_array(self, t: RawTensor) -> RawTensor:
        with made_current(self.parent):
            outer = self.parent.lifted_array(t)
        self._bare.append(outer)
        return self._from_parent(outer, True)

    def _from_parent(self, outer: RawTensor, is_bare: bool) -> RawTensor:
        if type(outer) is WeakTensor:
            return same_kind(new(outer._array, outer._spec), outer)
        with made_current(self.parent):
            family, base, steps = rooted(outer, lambda array: traced(array.type.spec))
        if (key := id(family)) not in self.outside:
            first: Any = self.carried.get(key, base._array)
            self.outside[key] = Lifted(base, new(first, base._spec), first, is_bare)
        view = self.outside[key].proxy
        for step in steps:
            view = step.take(view)
        return same_kind(view, outer)

"""Scope: a function, a loop's body or a branch, while calls are added to it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from rawt._config import of_kernels
from rawt._core.libraries import bound_backends
from rawt._core.recording import RECORDINGS, recorder
from rawt._core.spec import Spec
from rawt._core.tracing import Tracing
from rawt._errors import TraceError, caller
from rawt._program.arguments import Part
from rawt._program.form import (
    QUIET,
    VIEWS,
    Line,
    Operation,
    Pairs,
    Primitive,
    Program,
    Storage,
    Type,
)
from rawt._program.graph import Call, Value, program_of, reached
from rawt._program.primitives import CONSTANT, DETACH
from rawt._typing import Array

if TYPE_CHECKING:
    from rawt._program.tracing.recording import Recording

Modes = dict[Tracing, Hashable]


class Traced(Value):
    """A value of some scope. A constant has none, and goes into each program that uses it."""

    __slots__ = ("is_active", "origin", "sample", "scope")

    def __init__(
        self, kind: Type, scope: Scope | None, call: Call[Any] | None = None, index: int = 0
    ) -> None:
        self.type, self.call, self.index, self.scope = kind, call, index, scope
        self.origin: Any = None  # for an input, where its array comes from
        self.sample: Array = None  # its array in the call that is being recorded, if that is known
        self.is_active = False  # one of rawt's own derivatives may pass through it


def present_modes() -> Modes:
    return {one.tracing: one.tracing.mode() for one in bound_backends()}


def users_line() -> Line:
    frame = caller()
    return Line(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


def refusal(op: str, problem: str) -> TraceError:
    file, number, _ = users_line()
    return TraceError(f"{op}: {problem} ({file}, line {number})")


def escaped() -> TraceError:
    return refusal(
        "jit",
        "a tensor is used outside the function, loop or branch that was being recorded when it "
        "was made, and has no values; return it from there",
    )


def current() -> Scope:
    scope = recorder.get()
    if scope is None:
        raise escaped()
    return cast("Scope", scope)


@contextmanager
def made_current(scope: Scope | None) -> Iterator[None]:
    """With None, ops run as usual in the midst of a recording."""
    token = recorder.set(cast("Any", scope))
    RECORDINGS.append(None)
    try:
        yield
    finally:
        RECORDINGS.pop()
        recorder.reset(token)


class Scope:
    """Repeated calls are merged as they are made, and calls that no result needs are dropped.

    A call with no effect goes to the outermost scope that has its operands, so a loop does not
    repeat it. It stays within a branch, which may not be taken.
    """

    value_type: type[Traced] = Traced
    can_read = False  # any value, and not just constants
    is_branch = False

    def __init__(self, op: str, parent: Scope | None = None, repeats: bool = False) -> None:
        self.op, self.parent, self.repeats = op, parent, repeats
        self.root: Recording = parent.root if parent else cast("Recording", self)
        self.depth: int = parent.depth + 1 if parent else 0
        self.floor: Scope = parent.floor if parent and repeats else self
        self.is_open = True
        self.effects: list[Call[Any]] = []
        self.made_calls: dict[Any, tuple[Scope | None, list[Any]]] = (
            parent.made_calls if parent else {}
        )
        self.errstate: Pairs = parent.errstate if parent else tuple(np.geterr().items())
        self.order: int = parent.order if parent else 0  # how often it will be differentiated
        self.modes: Modes = parent.modes if parent else present_modes()  # of the caller

    def input(self, kind: Type, origin: Any = None) -> Any:
        value = self.value_type(kind, self)
        value.origin, value.is_active = origin, self.order > 0 and kind.is_float
        return value

    def add(
        self,
        primitive: Primitive,
        spec: Spec,
        arguments: tuple[tuple[Part, ...], tuple[tuple[str, Part], ...]],
        operands: Sequence[Traced],
        types: Sequence[Type],
        storage: Storage | None = None,
        has_effect: bool = False,
        is_unique: bool = False,
    ) -> list[Any]:
        """The results of a call. One that `is_unique` is never merged with another."""
        errstate: Pairs | None = tuple(np.geterr().items())
        if errstate == self.errstate != QUIET or primitive is CONSTANT:
            errstate = None
        storage = storage or primitive.storage
        line = users_line() if has_effect or primitive.may_raise else None
        settings, mode = of_kernels(), spec.tracing.mode()
        operation = Operation(primitive, spec, *arguments, storage, settings, errstate, mode, line)
        return self.call(operation, operands, types, is_unique)

    def call(
        self,
        operation: Operation,
        operands: Sequence[Traced],
        types: Sequence[Type],
        is_unique: bool = False,
    ) -> list[Any]:
        """`add`, for an operation that is complete."""
        primitive, has_effect = operation.primitive, operation.line is not None
        owner = self._owner(operands, self.root if operation.storage in VIEWS else self.floor)
        key = (operation[:-1], *map(id, operands))  # whatever its line
        earlier, results = (None, []) if is_unique else self.made_calls.get(key, (None, []))
        if results and (earlier is None or earlier.is_open):
            return results
        if len(self.made_calls) > self.root.most_calls:
            raise refusal(
                self.root.op,
                f"the function takes more than {self.root.most_calls:,} steps, as a long Python "
                "loop does, and each one is recorded; write that loop with rawt.fori_loop or "
                "rawt.scan, or move it out of the function",
            )
        call = Call(operation, operands, types)
        home = self if has_effect else None if primitive is CONSTANT else owner
        results = [self.value_type(kind, home, call, index) for index, kind in enumerate(types)]
        if primitive is not DETACH and any(x.is_active for x in operands):
            for value in results:
                value.is_active = value.type.is_float
        if has_effect:
            self.effects.append(call)
        self.made_calls[key] = home, results
        return results

    def _owner(self, operands: Sequence[Traced], owner: Scope) -> Scope:
        for value in operands:
            if (scope := value.scope) is not None:
                if not scope.is_open or scope.root is not self.root:
                    raise escaped()
                if scope.depth > owner.depth:
                    owner = scope
        return owner

    def needs(self, outputs: Sequence[Traced]) -> tuple[list[Call[Any]], list[Any]]:
        """The calls of this scope that its effects and `outputs` need, and their inputs."""
        return reached(outputs, self.effects, self._is_given)

    def _is_given(self, value: Traced) -> bool:
        return value.call is None or value.scope not in (self, None)

    def read(self, values: Sequence[Traced], what: str) -> list[Array]:
        """The arrays of some values, which `what` needs now."""
        raise refusal(self.op, what)

    def call_now(self, function: Callable[..., Any], operands: Sequence[Traced], what: str) -> Any:
        """`function` of the operands' arrays, for work whose results have no known shape."""
        raise refusal(self.op, what)


Body = tuple[Scope, Sequence[Traced], Sequence[Traced]]  # with its parameters and its outputs


def closed(*bodies: Body) -> tuple[list[Program], list[Any]]:
    """The program of each scope, and the values that they take from outside, as last inputs."""
    outside: dict[int, Traced] = {}
    all_calls = []
    for scope, parameters, outputs in bodies:
        calls, leaves = scope.needs(outputs)
        own = set(map(id, parameters))
        outside |= {id(leaf): leaf for leaf in leaves if id(leaf) not in own}
        all_calls.append(calls)
    return [
        program_of([*parameters, *outside.values()], calls, outputs)
        for (_, parameters, outputs), calls in zip(bodies, all_calls)
    ], list(outside.values())

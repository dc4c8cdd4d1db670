"""How JAX runs a program: under `jax.jit`, with `lax`'s loops.

Value checks do not call back to Python. The program gives the number of the first that failed, and
rawt's own error is raised afterwards. Inside the user's own `jax.jit` or `vmap` there is no
afterwards, so checks work there as they do for single ops.

The doubts of `hoping.py` travel in the same way.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp

from rawt._backends.jax import control
from rawt._backends.jax.accuracy import plain_divide
from rawt._backends.jax.checks import Failures, noting
from rawt._backends.jax.hoping import AT_LAST_USE, PLAIN, Doubt
from rawt._backends.jax.repeating import is_mapped_under_a_gradient, repetition
from rawt._backends.jax.tracing import is_concrete
from rawt._core.spec import Spec
from rawt._program.form import Line, Program, Type
from rawt._program.primitives import NATIVE, WHILE
from rawt._program.running.engines import replayed
from rawt._program.running.journal import Paired
from rawt._program.running.refs import Ref, Task
from rawt._program.running.replay import Replay
from rawt._program.running.source import located
from rawt._program.running.splitting import after_host
from rawt._program.running.writer import Compiled
from rawt._typing import Array


def _at_line(line: Line) -> None:
    if failures := Failures.current():
        failures.line = line


class _Traced(Replay):
    warns = is_stepwise = False

    @cached_property
    def _varying(self) -> set[str]:
        """The values that depend on a loop's index, which XLA cannot take for constants."""
        return set()

    def parameters(self, program: Program) -> list[Ref]:
        inputs = super().parameters(program)
        self._varying.update(x.code for x in inputs[:1] if len(set(x.type.bounds or ())) > 1)
        return inputs

    def may_fail(self, program: Program) -> bool:
        return program.has_effects

    def is_fused(self, kind: Type) -> bool:
        return False

    def node(self, task: Task) -> list[Ref]:
        if task.operation.line:
            self.source.add(f"{self.source.name(partial(_at_line, task.operation.line))}()")
        made = super().node(task)
        if any(x.code in self._varying for x in task.operands):
            self._varying.update(x.code for x in made)
        return made

    def on_copy(self, task: Task) -> list[Ref]:
        return [self.result(self.array(task.operands[0]), task.types[0])]

    on_row_major_copy = on_copy

    def on_divide(self, task: Task) -> list[Ref] | None:
        """XLA would invert a constant or a broadcast. The barrier against that slows a loop."""
        x, y = task.operands
        if task.types[0].shape or y.code not in self._varying:
            return None
        return [self.result(f"{self.source.name(plain_divide)}({x.code}, {y.code})", task.types[0])]

    def on_index(self, task: Task) -> list[Ref]:
        return [self.result(f"{self.array(task.operands[0])}[{self.key(task)}]", task.types[0])]

    def on_write(self, task: Task) -> list[Ref]:
        x, values = task.operands[0], self.array(task.operands[-1])
        return [self.result(f"{x.code}.at[{self.key(task)}].set({values})", task.types[0])]

    def on_position(self, task: Task) -> list[Ref]:
        return self.call(task)

    def _holding(self, task: Task, run: Callable[..., Any]) -> list[Ref]:
        bodies = [
            control.Body(self.another().function(program), task.operation, self.may_fail(program))
            for program in task.operation.programs
        ]
        return self.called(partial(control.checking, run, bodies), task)

    def on_scan(self, task: Task) -> list[Ref]:
        body = task.operation.option("body")
        index = body.types[0].spec.native if body.reads(0) else None
        return self._holding(task, partial(control.scan, task.operation, index))

    def on_while(self, task: Task) -> list[Ref]:
        most = task.operation.option("max_steps")
        return self._holding(
            task, partial(control.while_loop, len(task.types), most, self.is_stepwise)
        )

    def on_cond(self, task: Task) -> list[Ref]:
        return self._holding(task, control.cond)

    def on_checkpoint(self, task: Task) -> list[Ref]:
        return self._holding(task, partial(control.checkpoint, task.operation.option("is_again")))

    def on_custom(self, task: Task) -> list[Ref]:
        counts = len(task.types), task.operation.option("arguments")
        return self._holding(task, partial(control.with_rule, *counts))


class _Stepwise(_Traced):
    """JAX cannot reverse a custom derivative that has a branch, once `vmap` has been through it."""

    is_stepwise = True


def _hoped(plain: Callable[..., Any], careful: Callable[..., Array], *arguments: Any) -> Array:
    if (hoped := plain(*arguments)) is None:
        return careful(*arguments)
    failures = Failures.current()
    assert failures is not None
    failures.note(hoped[1].any(), Doubt())
    return hoped[0]


class _Hopeful(_Traced):
    @cached_property
    def _unrounded(self) -> dict[str, str]:
        """What went into each `as_rounded`. A plain formula takes that, and spares a copy."""
        return {}

    def on_as_rounded(self, task: Task) -> list[Ref]:
        given, made = self.source.assigned(self.array(task.operands[0])), self.call(task)
        self._unrounded[made[0].code] = given
        return made

    def may_fail(self, program: Program) -> bool:
        return program.has_effects or not program.primitives.isdisjoint(PLAIN)

    def call(self, task: Task) -> list[Ref]:
        operation, name = task.operation, self.source.name
        plain = PLAIN.get(operation.primitive)
        if plain is None or not dict(operation.settings)["native_kernels"]:
            return super().call(task)
        plain = AT_LAST_USE.get(operation.primitive, plain) if task.spent[0] else plain
        hoped = partial(_hoped, partial(plain, self.placing(operation.spec)), self.bound(operation))
        arrays = [self._unrounded.get(x.code) or self.array(x) for x in task.operands]
        code = f"{name(hoped)}({self.arguments(operation, arrays)})"
        (kind,) = task.types
        return [self.result(f"{name(self.placing(kind.spec).cast)}({code})", kind)]


def _unplaced(spec: Spec) -> Spec:
    """Under `jax.jit` an array has no device of its own."""
    return spec.backend.spec(spec.dtype, None)


def _jitted(function: Compiled) -> Compiled:
    return jax.jit(noting(None)(function))  # type: ignore[no-any-return]


def _raising(function: Compiled) -> Compiled:
    """For a call outside JAX's `jit` and `vmap`."""
    errors: list[Any] = []

    @jax.jit  # type: ignore[untyped-decorator]
    def checked(*arrays: Array) -> Any:
        with noting(failures := Failures(errors, jnp.int32(0))):
            outputs = function(*arrays)
        return failures.code, outputs

    def run(*arrays: Array) -> Any:
        code, outputs = checked(*arrays)
        if number := code.item():
            kind, message, line = errors[number - 1]
            raise located(kind(message), line)
        return outputs

    return run


def _careful(program: Program) -> Compiled:
    function = _Traced(_unplaced).function(program)
    plain, has_while = _jitted(function), WHILE in program.primitives
    if not (program.has_effects or has_while):
        return plain
    direct = _raising(function) if program.has_effects else plain
    stepwise = cache(lambda: _jitted(_Stepwise(_unplaced).function(program)))

    def run(*arrays: Array) -> Sequence[Array]:
        if not repetition():
            return direct(*arrays)
        return (stepwise() if has_while and is_mapped_under_a_gradient() else plain)(*arrays)

    return run


def _hopeful(program: Program) -> Compiled:
    """After one doubt the careful program is kept to, so that no later call runs both."""
    hopeful: Compiled | None = _raising(_Hopeful(_unplaced).function(program))
    careful = cache(partial(_careful, program))

    def run(*arrays: Array) -> Sequence[Array]:
        nonlocal hopeful
        if (attempt := hopeful) and all(map(is_concrete, arrays)) and not repetition():
            try:
                return attempt(*arrays)
            except Doubt:
                hopeful = None
        return careful()(*arrays)

    return run


def _compiled(program: Program) -> Compiled:
    run = _careful(program) if program.primitives.isdisjoint(PLAIN) else _hopeful(program)
    inputs = {kind.spec.device for kind in program.types[: program.inputs]}
    devices = [program.types[slot].spec.device for slot in program.outputs]
    if inputs.issuperset(filter(None, devices)):
        return run
    return lambda *arrays: list(map(jax.device_put, run(*arrays), devices))


def engine(program: Program, paired: Paired = (), is_held: bool = False) -> Compiled:
    """A program that calls the user's code, or moves arrays about, runs one op at a time."""
    places = {spec.mask for spec in program.specs}
    if any(spec.backend.name != "jax" for spec in places):
        return after_host(program, engine) or replayed(program, paired)
    if len({spec.device for spec in places} - {None}) > 1:
        return replayed(program, paired)
    if NATIVE not in program.primitives:
        return _compiled(program)
    eagerly, traced = cache(partial(replayed, program)), cache(lambda: _Traced().function(program))
    return lambda *arrays: (traced() if repetition() else eagerly())(*arrays)

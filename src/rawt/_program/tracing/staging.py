"""Recording a function as a program of its own, for a transform to work on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from rawt._core.base import RawTensor, new
from rawt._core.views import rooted
from rawt._core.writing import store
from rawt._program.form import Program, Type
from rawt._program.tracing.backend import traced
from rawt._program.tracing.lifting import InnerScope, TensorScope
from rawt._program.tracing.samples import FirstStep, computed
from rawt._program.tracing.scope import Traced, closed, current, present_modes, refusal
from rawt._program.tracing.tracer import Tracer
from rawt._typing import Array


class Stage(InnerScope):
    """The function runs once for each call of the transform, so it can read what the caller can.

    What does not depend on its parameters is left to the caller's scope.
    """

    is_detached = False  # the library's own autograd will not look into it

    def __init__(self, op: str, derivatives: int = 0, is_mapped: bool = False) -> None:
        super().__init__(op, cast("TensorScope", current()), is_mapped)
        self.is_branch, self.floor = False, self.parent.floor
        self.order += derivatives
        self.can_read = self.parent.runs_once and not is_mapped
        if derivatives > 0:  # which are taken even if the caller has turned autograd off
            self.modes = present_modes()

    @property
    def runs_once(self) -> bool:
        return self.can_read

    def read(self, values: Sequence[Traced], what: str) -> list[Array]:
        """The tensors that are alive keep their values, so that no later read starts over."""
        if not self.can_read:
            is_own = any(value.scope is self for value in values)
            can_ask = not is_own and (self.parent.can_read or self.parent.runs_once)
            return computed(values) if can_ask else super().read(values, what)
        wanted = [*values, *self.live_values()]
        arrays = computed(wanted)
        for value, array in zip(wanted, arrays):
            value.sample = array
        return arrays[: len(values)]

    def parameter(self, t: RawTensor, is_varied: bool = False) -> RawTensor:
        """What stands for a tensor of the caller's, or for one slice of it if it is mapped."""
        outer = t._array
        kind = Type(t.shape[self.repeats :], outer.type.spec)
        value = self.input(kind, FirstStep(outer, 0 if self.repeats else None, self.is_detached))
        value.is_active = kind.is_float and (is_varied or (outer.is_active and self.order > 0))
        return new(value, t._spec, t._access)


class Staged(NamedTuple):
    """A function's program. Its outputs are the results, and then the tensors that it wrote."""

    program: Program
    operands: list[Tracer]  # for the parameters, and then what it takes from outside
    written: list[RawTensor]

    def finished(self, outputs: Sequence[Tracer]) -> list[RawTensor]:
        """Make the writes, and give the results."""
        count = len(outputs) - len(self.written)
        for t, value in zip(self.written, outputs[count:]):
            store(t, value)
        return tensors_of(outputs[:count])


def tensors_of(values: Sequence[Tracer]) -> list[RawTensor]:
    return [new(x, traced(x.type.spec)) for x in values]


def _require_apart(stage: Stage, given: Sequence[RawTensor], written: set[int]) -> None:
    """`written` has places among `given`. Each parameter is a value of its own in the program."""
    owners = [rooted(t, lambda array: traced(array.type.spec))[0] for t in given]
    families = [*map(id, owners), *stage.outside]
    changed = [families[k] for k in written] + [k for k, x in stage.outside.items() if x.is_written]
    if any(families.count(family) > 1 for family in changed):
        raise refusal(
            stage.op,
            "the function writes to a tensor that shares memory with another that it uses; reach "
            "both through one argument, or clone() one",
        )


def staged(
    stage: Stage,
    function: Callable[[list[RawTensor]], Sequence[RawTensor]],
    given: Sequence[RawTensor],
    are_varied: bool = False,
) -> Staged:
    """Record `function`, which takes a parameter for each of `given`."""
    with stage.entered():
        parameters = [stage.parameter(t, are_varied) for t in given]
        inputs: list[Any] = [t._array for t in parameters]
        outputs = [t._array for t in function(parameters)]
        places = [k for k, t in enumerate(parameters) if t._array is not inputs[k]]
        others = list(stage.written().values())
        outputs += [parameters[k]._array for k in places] + [x.proxy._array for x in others]
    if places or others:
        _require_apart(stage, given, set(places))
    (program,), captured = closed((stage, inputs, outputs))
    written = [given[k] for k in places] + [x.outer for x in others]
    return Staged(program, [t._array for t in given] + captured, written)

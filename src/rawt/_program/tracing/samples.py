"""Computing traced values in the midst of a recording, from the arrays of the present call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from rawt._program.graph import Call, program_of, reached
from rawt._program.primitives import NATIVE
from rawt._program.running.engines import compiled
from rawt._program.tracing.scope import Traced, made_current
from rawt._typing import Array

FIXED = "fixed"  # the origin of an input that is the same in every run


class FirstStep(NamedTuple):
    """The origin of a loop's parameter: a value outside the loop, or one row of that."""

    value: Traced
    row: int | None = None
    is_detached: bool = False  # as a library's own autograd hands it to a custom rule


def _is_known(value: Traced) -> bool:
    return value.call is None or value.sample is not None


def _sample(value: Traced) -> Array:
    if value.sample is None:
        outer, row, is_detached = value.origin
        if row is None:
            (value.sample,) = computed([outer])
        elif outer.type.shape[0]:
            value.sample = computed([outer])[0][row, ...]
        else:
            value.sample = value.type.spec.zeros(value.type.shape)
        if is_detached:
            value.sample = value.type.spec.tracing.detach(value.sample)
    return value.sample


def computed(values: Sequence[Traced], effects: Sequence[Call[Any]] = ()) -> list[Array]:
    """Within a loop, the arrays are those of its first step."""
    missing = list({id(value): value for value in values if not _is_known(value)}.values())
    calls, leaves = reached(missing, effects, _is_known)
    found = {}
    if scope := next((x.scope for x in (*values, *leaves) if x.scope and x.scope.is_open), None):
        scope.root.settle((*values, *leaves))
    with made_current(None):
        if calls:
            program = program_of(leaves, calls, missing)
            for inner in program.walk():
                for node in inner.nodes:
                    if node.operation.primitive is NATIVE:
                        node.operation.option("function").rewind()
            found = dict(zip(map(id, missing), compiled(program)(*map(_sample, leaves))))
        arrays = [found[id(value)] if id(value) in found else _sample(value) for value in values]
        return [value.type.spec.memory.adopted(array) for value, array in zip(values, arrays)]


def constants_of(values: Sequence[Traced]) -> list[Array] | None:
    """The arrays, if the values depend on no input."""
    calls, leaves = reached(values, ())
    programs = [inner for call in calls for inner in call.operation.programs]
    calls_user = any(call.operation.primitive is NATIVE for call in calls) or any(
        NATIVE in program.primitives for program in programs
    )
    is_fixed = not calls_user and all(leaf.origin == FIXED for leaf in leaves)
    return computed(values) if is_fixed else None

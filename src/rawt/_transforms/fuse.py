"""`fuse`: record an elementwise function, then run it block by block."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import wraps
from math import prod
from typing import Any, NamedTuple, ParamSpec, TypeVar

from rawt._config import overridden, settings
from rawt._core.base import RawTensor, new
from rawt._core.deferred import Deferred, defer, fusing
from rawt._core.operands import beside, find_tensor, is_host_number, tensor
from rawt._core.spec import Spec
from rawt._core.views import alias
from rawt._core.weak import WeakTensor
from rawt._transforms.nesting import map_nested
from rawt._transforms.portable import precision_of
from rawt._transforms.wrapping import with_own_code
from rawt._typing import Array
from rawt.shapes._basic import block_of, blocks
from rawt.shapes._sizes import exceeds

P = ParamSpec("P")
R = TypeVar("R")


class Step(NamedTuple):
    function: Callable[..., Array]
    arguments: tuple[int, ...]  # slots: the inputs come first, then one for each step
    last_uses: tuple[int, ...]  # slots to drop afterwards, so that their memory is reused


class Program(NamedTuple):
    """Recorded calls in the order to make them. Hashable, so a compiler can cache it."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    checks_values: bool  # under a compiler, the error would not be rawt's own

    def __call__(self, *inputs: Array) -> list[Array]:
        slots = list(inputs)
        for function, arguments, last_uses in self.steps:
            slots.append(function(*[slots[slot] for slot in arguments]))
            for slot in last_uses:
                slots[slot] = None
        return [slots[slot] for slot in self.outputs]


def program_for(outputs: list[Deferred]) -> tuple[Program, list[Array]]:
    """The calls that `outputs` need, and the arrays and numbers that they start from."""
    inputs: dict[int, Array] = {}
    calls: dict[int, Deferred] = {}
    pending: list[tuple[Any, bool]] = [(node, False) for node in reversed(outputs)]
    while pending:  # depth first without recursion, as a chain may be long
        node, arguments_done = pending.pop()
        if type(node) is not Deferred or node.function is None:
            inputs[id(node)] = node.arguments[0] if type(node) is Deferred else node
        elif arguments_done:
            calls[id(node)] = node
        elif id(node) not in calls:
            pending += [(node, True), *((argument, False) for argument in reversed(node.arguments))]
    slots = {key: slot for slot, key in enumerate((*inputs, *calls))}
    results = tuple(slots[id(node)] for node in outputs)
    needed, steps = set(results), []
    for node in reversed(calls.values()):
        arguments = tuple(slots[id(argument)] for argument in node.arguments)
        steps.append(Step(node.function, arguments, tuple(sorted(set(arguments) - needed))))
        needed.update(arguments)
    checks = settings().check_values and any(node.checks_values for node in calls.values())
    return Program(tuple(reversed(steps)), results, checks), list(inputs.values())


def _evaluate(outputs: list[RawTensor]) -> list[Array]:
    """Compute deferred tensors that have one shape and place."""
    program, inputs = program_for([t._array for t in outputs])
    spec, shape = outputs[0]._spec, outputs[0].shape
    tracing, limit = spec.tracing, spec.scheduler.cached_elements(spec)
    arrays = [item for item in inputs if hasattr(item, "shape")]
    if (
        limit is None
        or not exceeds(prod(shape), limit)
        or any(map(tracing.records_history, arrays))
    ):
        return (
            program(*inputs) if program.checks_values else spec.scheduler.run_fused(program, inputs)
        )
    results = [t._spec.empty(shape) for t in outputs]

    def run_block(key: tuple[slice, ...]) -> None:
        parts = [block_of(item, key) if getattr(item, "ndim", 0) else item for item in inputs]
        for result, values in zip(results, program(*parts)):
            result[key] = values

    spec.scheduler.run_all(run_block, list(blocks(shape, limit)))
    return results


def run_fused(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if fusing.get() is not None:  # the outer fused function records this one too
        return function(*args, **kwargs)
    given: list[tuple[RawTensor, RawTensor]] = []  # each placeholder, and what it stands for

    def note_place(value: Any) -> Any:
        if not is_host_number(value) and (t := find_tensor("fuse", value)) is not None:
            places.append(t._spec)
        return value

    def placeholder(value: Any) -> Any:
        t = find_tensor("fuse", beside("fuse", value, places[0]) if places else value)
        if t is None:
            return value
        if type(t) is WeakTensor:  # a number is no placeholder either
            return t
        given.append((defer(Deferred(None, [tensor("fuse", t)._array], t.shape), t._spec), t))
        return given[-1][0]

    places: list[Spec] = []  # for 0-d NumPy arrays, which follow the others
    map_nested(note_place, (args, kwargs))
    args, kwargs = map_nested(placeholder, (args, kwargs))
    made: list[weakref.ref[RawTensor]] = []
    token = fusing.set(made)
    try:
        returned = function(*args, **kwargs)
    finally:
        fusing.reset(token)
    # Whatever still holds a deferred tensor, be it the result or any other object, gets the values.
    groups: dict[Any, list[RawTensor]] = {}
    for reference in made:
        if (t := reference()) is not None:
            groups.setdefault((str(t.shape), t._spec.mask), []).append(t)  # a symbol has no hash
    for group in groups.values():
        for t, array in zip(group, _evaluate(group)):
            _become(t, new(array, t._spec))
    originals = {id(stand_in): t for stand_in, t in given}
    for stand_in, t in given:
        alias(_become(stand_in, t), t)
    return map_nested(lambda x: originals.get(id(x), x), returned)


def _become(deferred: RawTensor, t: RawTensor) -> RawTensor:
    deferred.__class__, deferred._array, deferred._access = RawTensor, t._array, t._access
    return deferred


def fuse(function: Callable[P, R]) -> Callable[P, R]:
    """Run an elementwise function of tensors and scalars in one pass, with the unfused result.

    On the CPU it runs in cache-sized blocks on several threads, with no full-size temporaries.

    Args:
        function: gives a tensor or several. An op in it that is not elementwise, a write, or a
            branch on a tensor's values is a ValueError.

    Returns:
        A function that takes the same arguments.

    >>> @rawt.fuse
    ... def gate(a, b):
    ...     return (a * b + 1).relu()
    >>> gate(rawt.asarray([1, -3]), 2).tolist()
    [3, 0]
    """

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with overridden(precision_of("fuse", (args, kwargs))):
            return run_fused(function, args, kwargs)

    return with_own_code(call)

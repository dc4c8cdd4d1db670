"""Recording a program again, for a whole batch at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._program.batching.rules import RULES, at_front, broadcasting, of_rank
from rawt._program.form import Primitive, Program
from rawt._program.primitives import CHECKPOINT, COND, CUSTOM, NATIVE, SCAN, WHILE
from rawt._program.rewriting import (
    Flags,
    Step,
    Values,
    branched,
    checkpointed,
    chosen,
    cut,
    looped,
    recorded,
    scanned,
    spec_of,
    stacked,
    step_of,
    zeros,
)
from rawt._program.tracing.backend import xp
from rawt._program.tracing.control import holding
from rawt._program.tracing.tracer import Tracer
from rawt._typing import Array

Mapped = tuple[Values, Flags]  # with a flag for each that has a batch axis


def _joined(*flags: Sequence[bool]) -> Flags:
    return tuple(map(any, zip(*flags)))


def _carry_flags(step_flags: Callable[[Flags], Flags], flags: Flags) -> Flags:
    """A carry has a batch axis from the start if any step gives it one."""
    while (grown := _joined(flags, step_flags(flags))) != flags:
        flags = grown
    return flags


def _flags_of_node(operation: Any, flags: Flags, count: int) -> Flags:
    """Which results have a batch axis, if these operands do."""
    primitive = operation.primitive
    if not any(flags) or primitive not in (SCAN, WHILE, COND, CHECKPOINT):
        return (any(flags),) * count
    if primitive is CHECKPOINT:
        return flags_of(operation.option("body"), flags)
    if primitive is COND:
        return _joined([flags[0]] * count, *[flags_of(x, flags[1:]) for x in operation.programs])
    body, is_scan = operation.option("body"), primitive is SCAN
    carries = operation.option("carries") if is_scan else count

    def of_step(carried: Flags) -> Flags:
        return flags_of(body, (False,) * is_scan + carried + flags[carries:])

    carried = _carry_flags(of_step, flags[:carries])
    if not is_scan and flags_of(operation.option("test"), carried + flags[carries:])[0]:
        return (True,) * count
    return carried + of_step(carried)[carries:]


def flags_of(program: Program, flags: Flags) -> Flags:
    """Which outputs have a batch axis, if these inputs do."""
    found = dict(enumerate(flags))
    for operation, operands, results in program.nodes:
        given = tuple([found[slot] for slot in operands])
        found.update(zip(results, _flags_of_node(operation, given, len(results))))
    return tuple([found[slot] for slot in program.outputs])


def _raised(values: Sequence[Tracer], flags: Sequence[bool], wanted: Flags, size: int) -> Values:
    return [at_front(x, flag or not goal, size) for x, flag, goal in zip(values, flags, wanted)]


def _as(program: Program, inputs: Values, flags: Flags, wanted: Flags, size: int) -> Values:
    """The outputs, with a batch axis wherever one is wanted."""
    return _raised(*batched(program, inputs, flags, size), wanted, size)


def _swapped(values: Values, flags: Sequence[bool]) -> Values:
    """A scan's own axis comes before the batch's."""
    return [xp.moveaxis(x, 0, 1) if flag else x for x, flag in zip(values, flags)]


def _scan(step: Step, flags: Flags, wanted: Flags, size: int) -> Values:
    count = step.option("carries")
    carries, xs, others = cut(step.operands, count, step.option("xs"))
    inner = (False, *wanted[:count], *flags[count:])

    def body(i: Tracer, carries: Values, rows: Values, others: Values) -> Values:
        return _as(step.option("body"), [i, *carries, *rows, *others], inner, wanted, size)

    first = _raised(carries, flags, wanted, size)
    results = scanned(body, first, _swapped(xs, flags[count:]), others, step)
    return results[:count] + _swapped(results[count:], wanted[count:])


def _of_members_in(taking: Tracer, values: Values, flags: Flags) -> Values:
    """Members that take no part get the values of one that does.

    So they fail no check, and their unused results put no NaN into a gradient.
    """
    whole = spec_of(taking).indices
    model = whole.cast(xp.argmax(whole.cast(taking), axis=0))
    places = xp.where(taking, whole.arange(taking.shape[0]), model)
    return [spec_of(x).xp.take(x, places, axis=0) if f else x for x, f in zip(values, flags)]


def _selected(taking: Tracer, first: Values, second: Values) -> Values:
    return [spec_of(a).xp.where(of_rank(taking, a.ndim - 1), a, b) for a, b in zip(first, second)]


def _while(step: Step, flags: Flags, wanted: Flags, size: int) -> Values:
    count, test, body = len(wanted), step.option("test"), step.option("body")
    (carries, others), inner = cut(step.operands, count), wanted + flags[count:]
    (is_uneven,), carries = flags_of(test, inner), _raised(carries, flags, wanted, size)

    def asked(carries: Values, others: Values) -> Array:
        return batched(test, carries + others, inner, size)[0][0]

    def even(carries: Values, others: Values) -> Values:
        return _as(body, carries + others, inner, wanted, size)

    def uneven(state: Values, others: Values) -> Values:
        goes_on, *carries = state
        stepped = even(*cut(_of_members_in(goes_on, carries + others, inner), count))
        carries = _selected(goes_on, stepped, carries)
        return [goes_on & asked(carries, others), *carries]

    most = step.option("max_steps")
    if not is_uneven:
        return looped(asked, even, carries, others, most)
    first = [asked(carries, others), *carries]
    return looped(lambda state, _: xp.any(state[0]), uneven, first, others, most)[1:]


def _cond(step: Step, flags: Flags, wanted: Flags, size: int) -> Values:
    (flag, *operands), programs = step.operands, step.operation.programs
    if not flags[0]:
        return branched(flag, lambda k, x: _as(programs[k], x, flags[1:], wanted, size), operands)

    def of_branch(program: Program, taking: Tracer) -> Values:
        def if_any(is_idle: int, given: Values) -> Values:
            if is_idle:
                return [zeros(stacked(size, kind)) for kind in step.types]
            return _as(
                program, _of_members_in(given[0], given[1:], flags[1:]), flags[1:], wanted, size
            )

        return branched(xp.any(taking), if_any, [taking, *operands])

    return _selected(flag, of_branch(programs[0], flag), of_branch(programs[1], ~flag))


def _checkpoint(step: Step, flags: Flags, wanted: Flags, size: int) -> Values:
    body, is_again = step.option("body"), step.option("is_again")
    return checkpointed(lambda *x: _as(body, list(x), flags, wanted, size), step.operands, is_again)


def _custom(step: Step, flags: Flags, wanted: Flags, size: int) -> Values:
    """Each member has its own cotangent for an argument that they share."""
    count = step.option("arguments")
    inner = (True,) * count + flags[count:]
    operands = _raised(step.operands, flags, inner, size)
    forward, backward = step.option("forward"), step.option("backward")
    kept = flags_of(forward, inner)[len(wanted) :]
    later = kept + (True,) * (backward.inputs - len(kept))
    types = [stacked(size, x) if flag else x for x, flag in zip(backward.input_types, later)]
    return holding(
        CUSTOM,
        operands,
        [stacked(size, kind) for kind in step.types],
        forward=recorded(
            lambda *x: _as(forward, list(x), inner, wanted + kept, size), [x.type for x in operands]
        ),
        backward=recorded(
            lambda *x: _as(backward, list(x), later, (True,) * len(backward.outputs), size), types
        ),
        arguments=count,
    )


def _native(step: Step, flags: Flags, wanted: Flags, size: int) -> Values:
    """The user's function takes one member at a time."""

    def body(i: Tracer, carries: Values, rows: Values, others: Values) -> Values:
        sources = iter(others), iter(rows)
        return step.on([next(sources[flag]) for flag in flags]).results()

    shared = [not flag for flag in flags]
    return scanned(body, [], chosen(step.operands, flags), chosen(step.operands, shared), size)


_HOLDERS: dict[Primitive, Callable[[Step, Flags, Flags, int], Values]] = {
    SCAN: _scan,
    WHILE: _while,
    COND: _cond,
    CHECKPOINT: _checkpoint,
    CUSTOM: _custom,
    NATIVE: _native,
}


def _mapped(step: Step, flags: Flags, wanted: Flags, size: int) -> Values:
    if not any(flags):
        return step.results()
    if step.primitive in _HOLDERS:
        return _HOLDERS[step.primitive](step, flags, wanted, size)
    rule = broadcasting if step.primitive.is_elementwise else RULES.get(step.name)
    if rule is not None and (results := rule(step, flags, size)) is not None:
        return results
    member = step.on(
        [
            Tracer(x.type._replace(shape=x.shape[flag:]), None)
            for x, flag in zip(step.operands, flags)
        ]
    )
    return _as(member.definition(), step.operands, flags, wanted, size)


def batched(program: Program, inputs: Sequence[Tracer], flags: Flags, size: int) -> Mapped:
    """The outputs, for inputs of which some have a batch axis of that size."""
    values, found = dict(enumerate(inputs)), dict(enumerate(flags))
    for node in program.nodes:
        given = tuple([found[slot] for slot in node.operands])
        wanted = _flags_of_node(node.operation, given, len(node.results))
        made = _mapped(step_of(program, node, values), given, wanted, size)
        values.update(zip(node.results, made))
        found.update(zip(node.results, wanted))
    return [values[x] for x in program.outputs], tuple([found[x] for x in program.outputs])


def over_batch(program: Program, count: int, size: int) -> tuple[Program, Flags]:
    """With a batch axis on the first `count` inputs; and which outputs then have one."""
    flags = (True,) * count + (False,) * (program.inputs - count)
    types = [stacked(size, x) if flag else x for x, flag in zip(program.input_types, flags)]
    return recorded(lambda *x: batched(program, x, flags, size)[0], types), flags_of(program, flags)

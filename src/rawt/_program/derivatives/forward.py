"""Forward mode. A node's rule is linear in the cotangent, so its transpose carries the tangents."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._errors import TraceError
from rawt._program.derivatives.cotangents import working
from rawt._program.derivatives.dependence import FLAT, passages, varied_carries
from rawt._program.derivatives.reverse import NoDerivative, linearised, split, stand_in
from rawt._program.form import Primitive, Program, Type
from rawt._program.primitives import CHECKPOINT, COND, CUSTOM, SCAN, WHILE
from rawt._program.rewriting import (
    Flags,
    Step,
    Values,
    branched,
    chosen,
    cut,
    looped,
    recorded,
    run,
    scanned,
    spread,
    step_of,
    zeros,
)
from rawt._program.tracing.scope import current
from rawt._program.tracing.tracer import Tracer

Tangents = list[Tracer | None]  # None is 0


def _varied(tangents: Sequence[Tracer | None]) -> Flags:
    return tuple([x is not None for x in tangents])


def filled_in(values: Values, tangents: Tangents, flags: Sequence[bool]) -> Values:
    """The tangents of some values, with zeros for None."""
    pairs = chosen(zip(values, tangents), flags)
    return [zeros(working(x.type)) if tangent is None else tangent for x, tangent in pairs]


def _not_linear() -> TraceError:
    return TraceError(
        f"{current().op}: forward mode can use a custom_vjp rule only if bwd is linear in the "
        "cotangent, and does not hand that to native; use grad or vjp"
    )


def _is_flat_in(program: Program, varied: Flags) -> bool:
    """Whether a step with no slope takes something that depends on those inputs."""
    reached = set(chosen(range(program.inputs), varied))
    for operation, operands, results in program.nodes:
        if not reached.isdisjoint(operands):
            if operation.primitive.name in (*FLAT, "sign") or not all(
                program.types[slot].is_float for slot in results
            ):
                return True
            reached.update(results)
    return False


def _transposed(step: Step, varied: Flags, wanted: Flags) -> tuple[Program, Flags]:
    """A program from the operands and their tangents to the results and some of theirs."""
    passes = split(step.alone(), varied, wanted, range(len(varied)))
    blanks = [working(kind) for kind in chosen(step.types, wanted)]
    first, reached = passes.backward.inputs - len(blanks), list[bool]()
    linear = (False,) * first + (True,) * len(blanks)
    tangent_types = passes.backward.output_types

    def transpose(*given: Tracer) -> Values:
        inputs, tangents = cut(given, len(linear))
        _, back = linearised(passes.backward, inputs, linear, (True,) * len(tangents))
        found = back(tangents)[first:]
        reached.extend(map(bool, found))
        results = [g.array() for g in found if g]
        current().effects.clear()
        return results

    try:
        pushing = recorded(transpose, [*passes.backward.input_types, *tangent_types])
    except NoDerivative:
        raise _not_linear() from None
    is_curved = any(map(pushing.reads, range(first, len(linear))))
    if step.primitive is CUSTOM and (is_curved or _is_flat_in(passes.backward, linear)):
        raise _not_linear()

    def both(*given: Tracer) -> Values:
        operands, tangents = cut(given, len(varied))
        results, kept = cut(run(passes.forward, operands), len(step.types))
        kept += [operands[slot] for slot in passes.reread]
        return results + run(pushing, [*kept, *map(zeros, blanks), *tangents])

    flags = iter(reached)
    program = recorded(both, [*(x.type for x in step.operands), *tangent_types])
    return program, tuple([is_wanted and next(flags) for is_wanted in wanted])


def _scan(step: Step, tangents: Tangents, wanted: Flags) -> tuple[Values, Tangents]:
    count, mapped, varied = step.option("carries"), step.option("xs"), _varied(tangents)
    moving = varied_carries(step.operation, step.types, varied, wanted)
    flags, outputs = cut((*moving, *varied[count:]), count, mapped), (*moving, *wanted[count:])
    groups = cut(step.operands, count, mapped)
    triples = zip(groups, cut(tangents, count, mapped), flags)
    given = [x + filled_in(x, steps, own) for x, steps, own in triples]

    def body(i: Tracer, *groups: Values) -> Values:
        inputs, steps = [i], [None]  # type: tuple[Values, Tangents]
        for group, own in zip(groups, flags):
            inputs += group[: len(own)]
            steps += spread(group[len(own) :], own)
        values, found = pushed(step.option("body"), inputs, steps, outputs)
        of_carries, of_ys = cut(filled_in(values, found, outputs), sum(moving))
        return values[:count] + of_carries + values[count:] + of_ys

    results = scanned(body, given[0], given[1], given[2], step)
    carries, of_carries, ys, of_ys = cut(results, count, sum(moving), len(wanted) - count)
    return carries + ys, spread(of_carries + of_ys, outputs)


def _while(step: Step, tangents: Tangents, wanted: Flags) -> tuple[Values, Tangents]:
    count, varied = len(wanted), _varied(tangents)
    moving = varied_carries(step.operation, step.types, varied, wanted)
    (carries, others), flags = cut(step.operands, count), moving + varied[count:]
    of_carries, of_others = cut(filled_in(step.operands, tangents, flags), sum(moving))

    def test(state: Values, given: Values) -> Tracer:
        return run(step.option("test"), state[:count] + given[: len(others)])[0]

    def body(state: Values, given: Values) -> Values:
        inputs, steps = state[:count] + given[: len(others)], state[count:] + given[len(others) :]
        values, found = pushed(step.option("body"), inputs, spread(steps, flags), moving)
        return values + filled_in(values, found, moving)

    results = looped(test, body, carries + of_carries, others + of_others, step.option("max_steps"))
    return results[:count], spread(results[count:], moving)


def _cond(step: Step, tangents: Tangents, wanted: Flags) -> tuple[Values, Tangents]:
    (flag, *operands), varied = step.operands, _varied(tangents[1:])

    def branch(number: int, given: Values) -> Values:
        inputs, steps = cut(given, len(operands))
        program = step.operation.programs[number]
        values, found = pushed(program, inputs, spread(steps, varied), wanted)
        return values + filled_in(values, found, wanted)

    results = branched(flag, branch, operands + [x for x in tangents if x is not None])
    return results[: len(wanted)], spread(results[len(wanted) :], wanted)


_HOLDERS: dict[Primitive, Callable[[Step, Tangents, Flags], tuple[Values, Tangents]]] = {
    SCAN: _scan,
    WHILE: _while,
    COND: _cond,
    CHECKPOINT: lambda step, *others: pushed(step.option("body"), step.operands, *others),
}


def pushed(
    program: Program, inputs: Sequence[Tracer], tangents: Tangents, wanted: Flags
) -> tuple[Values, Tangents]:
    """The outputs and their tangents."""
    values, steps = dict(enumerate(inputs)), dict(enumerate(tangents))
    known: dict[Any, tuple[Program, Flags]] = {}  # a Python loop repeats its nodes
    for node, varied, results in passages(program, _varied(tangents), wanted):
        step = step_of(program, node, values)
        given = [steps.get(slot) if flag else None for slot, flag in zip(node.operands, varied)]
        found: Tangents = []
        if not any(varied := _varied(given)):
            made = step.results()
        elif step.primitive in _HOLDERS:
            made, found = _HOLDERS[step.primitive](step, given, results)
        elif (smaller := stand_in(step, varied)) is not None:
            made, found = pushed(smaller, step.operands, given, results)
        else:
            kinds: tuple[Type, ...] = tuple([x.type for x in step.operands])
            if (key := (node.operation, kinds, varied, results)) not in known:
                known[key] = _transposed(step, varied, results)
            both, flags = known[key]
            made, rest = cut(
                run(both, step.operands + filled_in(step.operands, given, varied)), len(flags)
            )
            found = spread(rest, flags)
        values.update(zip(node.results, made))
        steps.update(zip(node.results, found))
    return [values[slot] for slot in program.outputs], [steps.get(x) for x in program.outputs]

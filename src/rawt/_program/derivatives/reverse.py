"""Reverse mode: record a program again, and then its nodes' rules from the last to the first."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rawt._errors import TraceError
from rawt._program.derivatives.applying import applied
from rawt._program.derivatives.cotangents import Contribution, Cotangent, working
from rawt._program.derivatives.dependence import passages
from rawt._program.derivatives.rules import REWRITES, rule_of
from rawt._program.form import VIEWS, Primitive, Program
from rawt._program.graph import now, program_of, reached
from rawt._program.primitives import INDEX, NATIVE
from rawt._program.rewriting import Flags, Step, Values, apart, chosen, spread, step_of
from rawt._program.tracing.scope import current
from rawt._program.tracing.tracer import Tracer

Back = Callable[[list[Cotangent]], Sequence[Contribution]]
# For the nodes that hold programs: (step, the operands that vary, the results that are wanted).
HOLDERS: dict[Primitive, Callable[[Step, Flags, Flags], tuple[Values, Back]]] = {}


class NoDerivative(TraceError):
    """A derivative has met `native`."""


def _no_derivative(step: Step, cotangents: list[Cotangent]) -> Sequence[Contribution]:
    assert step.operation.line is not None
    name, (file, number, _) = step.option("function").__name__, step.operation.line
    raise NoDerivative(
        f"{current().op}: rawt cannot differentiate {name}, which is called through native; give "
        f"it a rule with rawt.custom_vjp, or detach() its arguments ({file}, line {number})"
    )


def stand_in(step: Step, varied: Flags) -> Program | None:
    """What to differentiate in the place of a step that has no rule for this call."""
    rule = rule_of(step)
    has_rule = rule is not None and (rule.applies is None or rule.applies(step, varied))
    if has_rule or step.primitive is NATIVE or step.primitive in HOLDERS:
        return None
    return step.definition(REWRITES.get(step.name))


def _forward(step: Step, varied: Flags, wanted: Flags) -> tuple[Values, Back]:
    if (program := stand_in(step, varied)) is not None:
        return linearised(program, step.operands, varied, wanted)
    if step.primitive in HOLDERS:
        return HOLDERS[step.primitive](step, varied, wanted)
    results = step.results()
    if (rule := rule_of(step)) is None:
        return results, partial(_no_derivative, step)
    return results, partial(applied, rule, step, results)


def _through(back: Back, step: Step, cotangents: list[Cotangent]) -> Sequence[Contribution]:
    """If one flag chose all of the results, it chose all of the operands, whatever the node is."""
    gate, *others = [g.gate for g in cotangents if g]
    if gate is None or any(other is not gate for other in others):
        return back(cotangents)
    found = back([Cotangent(g.type, g.share().value if g else None) for g in cotangents])
    return [Cotangent(x.type, one).gated(gate) for x, one in zip(step.operands, found)]


def linearised(
    program: Program, inputs: Sequence[Tracer], varied: Flags, wanted: Flags
) -> tuple[Values, Callable[[Iterable[Contribution]], list[Cotangent]]]:
    """The outputs, and the function from their cotangents to those of the inputs."""
    values, tape = dict(enumerate(inputs)), []
    for node, operands, results in passages(program, varied, wanted):
        step = step_of(program, node, values)
        if any(results):
            made, back = _forward(step, operands, results)
            tape.append((node, step, operands, back))
        else:
            made = step.results()
        values.update(zip(node.results, made))

    @np.errstate(all="ignore")
    def pulled_back(given: Iterable[Contribution]) -> list[Cotangent]:
        totals = list(map(Cotangent, program.types))
        for slot, part in chosen(zip(program.outputs, given), wanted):
            totals[slot].add(part)
        for node, step, operands, back in reversed(tape):
            if any(cotangents := [totals[slot] for slot in node.results]):
                found = _through(back, step, cotangents)
                for slot, part in chosen(zip(node.operands, found), operands):
                    totals[slot].add(part)
        return totals[: program.inputs]

    return [values[slot] for slot in program.outputs], pulled_back


@np.errstate(all="ignore")
def arrays_of(cotangents: Iterable[Cotangent]) -> Values:
    return [g.array() for g in cotangents]


class Passes(NamedTuple):
    """The two halves of a derivative, for when they run apart."""

    forward: Program  # from the inputs to (*outputs, *residuals)
    # From (*residuals, *the inputs in `reread`, *the wanted cotangents, *the totals so far) to
    # the cotangents of the inputs that vary.
    backward: Program
    reread: list[int]


def _is_free(value: Tracer, at_hand: Collection[int]) -> bool:
    """Whether working it out again costs less than keeping it."""
    assert value.call is not None
    operation, operands = value.call.operation, value.call.operands
    if operation.line:
        return False
    if not operands or (value.type.bounds and all(x.type.bounds for x in operands)):
        return not operation.programs
    is_part = operation.primitive is INDEX and id(operands[0]) in at_hand
    return is_part or (operation.storage in VIEWS and value.type.size >= operands[0].type.size)


def split(
    program: Program,
    varied: Flags,
    wanted: Flags,
    at_hand: Collection[int] = (),
    summed: Collection[int] = (),
) -> Passes:
    """The inputs `at_hand` need not be kept. The cotangents of the `summed` are added to totals."""
    with apart() as scope:
        inputs = [scope.input(kind) for kind in program.input_types]
        outputs, back = linearised(program, inputs, varied, wanted)
        effects, middle = scope.effects.copy(), now()
        given = [scope.input(working(kind)) for kind in chosen(program.output_types, wanted)]
        totals = [scope.input(working(program.types[slot])) for slot in summed]
        found = back(spread(given, wanted))
        with np.errstate(all="ignore"):
            for slot, total in zip(summed, totals):
                found[slot].add(total)
        results, slots = arrays_of(chosen(found, varied)), {id(inputs[k]): k for k in at_hand}

        def is_kept(value: Any) -> bool:
            return value.call is None or (value.call.order < middle and not _is_free(value, slots))

        calls, leaves = reached(results, scope.effects[len(effects) :], is_kept)
        reread = sorted(slots[id(x)] for x in leaves if id(x) in slots)
        later = {*slots, *map(id, given + totals)}
        residuals = [x for x in leaves if id(x) not in later]
        forward = program_of(inputs, reached(outputs + residuals, effects)[0], outputs + residuals)
        taken = [*residuals, *(inputs[slot] for slot in reread), *given, *totals]
        types = forward.output_types[len(outputs) :] + [x.type for x in taken[len(residuals) :]]
        return Passes(forward, program_of(taken, calls, results, types), reread)

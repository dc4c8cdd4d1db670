"""Reverse mode through the nodes that hold programs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rawt._core.tracing import closure_error
from rawt._errors import TraceError
from rawt._program.derivatives.cotangents import Contribution, Cotangent, working
from rawt._program.derivatives.dependence import varied_carries
from rawt._program.derivatives.reverse import HOLDERS, Back, arrays_of, linearised, split
from rawt._program.form import Program
from rawt._program.primitives import CHECKPOINT, COND, CUSTOM, SCAN, WHILE
from rawt._program.rewriting import (
    Flags,
    Step,
    Values,
    branched,
    checkpointed,
    chosen,
    cut,
    looped,
    run,
    scanned,
    spec_of,
    spread,
    stacked,
    zeros,
)
from rawt._program.tracing.backend import traced, xp
from rawt._program.tracing.indexing import written
from rawt._program.tracing.scope import current
from rawt._program.tracing.tracer import Tracer, indexed


def _totals(values: Values, varied: Sequence[bool]) -> Values:
    return [zeros(working(x.type)) for x in chosen(values, varied)]


def _scan(step: Step, varied: Flags, wanted: Flags) -> tuple[Values, Back]:
    """The residuals of each step are stacked, and a scan the other way takes them as its rows."""
    count, mapped = step.option("carries"), step.option("xs")
    carries, xs, others = cut(step.operands, count, mapped)
    _, of_xs, of_others = cut(varied, count, mapped)
    moving, inputs = varied_carries(step.operation, step.types, varied, wanted), 1 + len(varied)
    passes = split(
        step.option("body"),
        (False, *moving, *varied[count:]),
        (*moving, *wanted[count:]),
        at_hand=[0, *range(1 + count, inputs)],
        summed=chosen(range(1 + count + mapped, inputs), of_others),
    )
    _, reads_xs, reads_others = cut([k in passes.reread for k in range(1, inputs)], count, mapped)

    def forward(i: Tracer, carries: Values, rows: Values, others: Values) -> Values:
        return run(passes.forward, [i, *carries, *rows, *others])

    results, residuals = cut(scanned(forward, carries, xs, others, step), len(step.types))

    def backward(i: Tracer, state: Values, rows: Values, others: Values) -> Values:
        kept, reread, of_ys = cut(rows, len(residuals), sum(reads_xs))
        of_carries, totals = cut(state, sum(moving))
        given = [*kept, *[i][: 0 in passes.reread], *reread, *others, *of_carries, *of_ys, *totals]
        of_carries, of_rows, totals = cut(run(passes.backward, given), sum(moving), sum(of_xs))
        return of_carries + totals + of_rows

    def back(cotangents: list[Cotangent]) -> Sequence[Contribution]:
        state = arrays_of(chosen(cotangents, moving)) + _totals(others, of_others)
        of_ys = arrays_of(chosen(cotangents[count:], wanted[count:]))
        rows = residuals + chosen(xs, reads_xs) + of_ys
        found = scanned(backward, state, rows, chosen(others, reads_others), step, is_turned=True)
        of_carries, totals, of_rows = cut(found, sum(moving), sum(of_others))
        return spread(of_carries + of_rows + totals, (*moving, *varied[count:]))

    return results, back


def _row(stack: Tracer, i: Tracer) -> tuple[Any, ...]:
    """The key of a step. A library that maps a loop also runs it for those that have finished."""
    whole = spec_of(i)
    i = xp.minimum(xp.maximum(i, whole.constant(0)), whole.constant(stack.shape[0] - 1))
    return (i, *[slice(0, size, 1) for size in stack.shape[1:]])


def _while(step: Step, varied: Flags, wanted: Flags) -> tuple[Values, Back]:
    """As a scan, with room for the residuals of `max_steps` steps."""
    count, most, op = len(step.types), step.option("max_steps"), current().op
    if most is None:
        raise TraceError(
            f"{op}: a reverse-mode derivative needs a bound on the steps of a loop; pass max_steps "
            "to while_loop, or give fori_loop bounds that are ints"
        )
    (carries, others), of_others = cut(step.operands, count), varied[count:]
    moving, later = (
        varied_carries(step.operation, step.types, varied, wanted),
        range(count, len(varied)),
    )
    passes = split(step.option("body"), moving + of_others, moving, later, chosen(later, of_others))
    kinds = [stacked(max(most, 1), kind) for kind in passes.forward.output_types[count:]]
    for kind in kinds:
        kind.spec.require_room(op, kind.shape, "lower max_steps, as room is kept for each step")

    def forward(state: Values, others: Values) -> Values:
        carries, (i,), stacks = cut(state, count, 1)
        carries, kept = cut(run(passes.forward, carries + others), count)
        return [*carries, i + 1, *[written(x, _row(x, i), row) for x, row in zip(stacks, kept)]]

    def goes_on(state: Values, others: Values) -> Tracer:
        return run(step.option("test"), state[:count] + others)[0]

    first = [*carries, traced(step.types[0].spec).indices.zeros(()), *map(zeros, kinds)]
    results, steps, stacks = cut(looped(goes_on, forward, first, others, most), count, 1)

    def backward(state: Values, given: Values) -> Values:
        i, (stacks, others) = state[0] - 1, cut(given, len(kinds))
        kept = [indexed(x, _row(x, i), x.shape[1:]) for x in stacks]
        return [i, *run(passes.backward, kept + others + state[1:])]

    def back(cotangents: list[Cotangent]) -> Sequence[Contribution]:
        state = steps + arrays_of(chosen(cotangents, moving)) + _totals(others, of_others)
        given = stacks + [step.operands[slot] for slot in passes.reread]
        found = looped(lambda state, _: state[0] > 0, backward, state, given, most)
        return spread(found[1:], moving + of_others)

    return results, back


def _cond(step: Step, varied: Flags, wanted: Flags) -> tuple[Values, Back]:
    """Each branch gives its own residuals, and zeros for those of the other."""
    (flag, *operands), count = step.operands, len(step.types)
    both = [split(x, varied[1:], wanted, range(len(operands))) for x in step.operation.programs]
    kinds = [passes.forward.output_types[count:] for passes in both]

    def forward(branch: int, operands: Values) -> Values:
        results, own = cut(run(both[branch].forward, operands), count)
        others = list(map(zeros, kinds[1 - branch]))
        return results + (others + own if branch else own + others)

    results, residuals = cut(branched(flag, forward, operands), count)
    reread = sorted({*both[0].reread, *both[1].reread})

    def backward(branch: int, given: Values) -> Values:
        *kept, inputs, cotangents = cut(given, *map(len, kinds), len(reread))
        own = [inputs[reread.index(slot)] for slot in both[branch].reread]
        return run(both[branch].backward, kept[branch] + own + cotangents)

    def back(cotangents: list[Cotangent]) -> Sequence[Contribution]:
        given = residuals + [operands[slot] for slot in reread]
        found = branched(flag, backward, given + arrays_of(chosen(cotangents, wanted)))
        return spread(found, varied)

    return results, back


def _checkpoint(step: Step, varied: Flags, wanted: Flags) -> tuple[Values, Back]:
    def again(*given: Tracer) -> Values:
        inputs, cotangents = cut(given, len(varied))
        _, back = linearised(step.option("body"), inputs, varied, wanted)
        current().effects.clear()  # they took place the first time
        return arrays_of(chosen(back(spread(cotangents, wanted)), varied))

    def back(cotangents: list[Cotangent]) -> Sequence[Contribution]:
        given = step.operands + arrays_of(chosen(cotangents, wanted))
        return spread(checkpointed(again, given, is_again=True), varied)

    return step.results(), back


def _custom(step: Step, varied: Flags, wanted: Flags) -> tuple[Values, Back]:
    count, backward = step.option("arguments"), step.option("backward")
    if any(varied[count:]):
        raise closure_error(current().op)
    forward: Program = step.option("forward")
    results, residuals = cut(run(forward, step.operands), len(step.types))

    def back(cotangents: list[Cotangent]) -> Sequence[Contribution]:
        pairs = [(x, g) for x, g in zip(results, cotangents) if x.type.is_float]
        found = run(backward, residuals + [spec_of(x).cast(g.array()) for x, g in pairs])
        return spread(found, [x.type.is_float for x in step.operands[:count]])

    return results, back


HOLDERS.update({SCAN: _scan, WHILE: _while, COND: _cond, CHECKPOINT: _checkpoint, CUSTOM: _custom})

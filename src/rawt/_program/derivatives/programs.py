"""Whole derivatives as programs. The first `count` inputs vary; the first outputs are wanted."""

from __future__ import annotations

from functools import partial

import numpy as np

import rawt._program.derivatives.holders  # noqa: F401
from rawt._program.batching.mapping import batched
from rawt._program.batching.rules import at_front
from rawt._program.derivatives.cotangents import widened, working
from rawt._program.derivatives.forward import filled_in, pushed
from rawt._program.derivatives.reverse import arrays_of, linearised, split
from rawt._program.form import Program, Type
from rawt._program.primitives import CUSTOM, WHILE
from rawt._program.rewriting import Flags, Values, chosen, cut, recorded, run, spread
from rawt._program.tracing.backend import traced, xp
from rawt._program.tracing.scope import current
from rawt._program.tracing.tracer import Tracer, copied
from rawt.ops.creation.grids import diagonal_ones


def _first(count: int, total: int) -> Flags:
    return (True,) * count + (False,) * (total - count)


def _floats(program: Program, count: int) -> Flags:
    return tuple([k < count and x.is_float for k, x in enumerate(program.output_types)])


def _finished(x: Tracer, like: Type) -> Tracer:
    """In the dtype of its value, and in memory that can be written."""
    with np.errstate(all="ignore"):
        return copied(traced(like.spec).cast(x))


def with_gradient(program: Program, count: int) -> Program:
    """From the inputs to the outputs, and then the gradients of the first."""

    def both(*inputs: Tracer) -> Values:
        varied, wanted = _first(count, len(inputs)), _first(1, len(program.outputs))
        outputs, back = linearised(program, inputs, varied, wanted)
        found = back([traced(outputs[0].type.spec).working.constant(1)])
        return outputs + list(map(_finished, arrays_of(found[:count]), program.types))

    return recorded(both, program.input_types)


def with_tangents(program: Program, count: int, results: int) -> Program:
    """From the inputs and tangents to the outputs and the tangents of the wanted floats."""
    wanted = _floats(program, results)

    def both(*given: Tracer) -> Values:
        inputs, tangents = cut(given, program.inputs)
        steps = spread(map(widened, tangents), _first(count, len(inputs)))
        outputs, found = pushed(program, inputs, steps, wanted)
        kinds = chosen(program.output_types, wanted)
        return outputs + list(map(_finished, filled_in(outputs, found, wanted), kinds))

    return recorded(both, [*program.input_types, *program.types[:count]])


def in_two_passes(program: Program, count: int, results: int) -> tuple[Program, Program]:
    """The first gives the outputs and residuals. The second takes those and the cotangents."""
    wanted = _floats(program, results)
    forward, backward, _ = split(program, _first(count, program.inputs), wanted)

    def back(*given: Tracer) -> Values:
        residuals, cotangents = cut(given, len(forward.outputs) - len(wanted))
        found = run(backward, [*residuals, *map(widened, cotangents)])
        return list(map(_finished, found, program.types))

    kinds = forward.output_types
    return forward, recorded(back, kinds[len(wanted) :] + chosen(kinds, wanted))


def _for_each_element(linear: Program, others: Values, count: int | None = None) -> Values:
    """The first `count` outputs, stacked, for each last input that has a 1 among zeros."""
    kind = linear.input_types[-1]
    spec, size = traced(kind.spec), kind.size
    for one in (kind, *linear.output_types[:count]):
        one.spec.require_room(current().op, (size or 1, one.size or 1), "use jvp or vjp")
    is_one = size == 1
    basis = xp.reshape(diagonal_ones(spec, size, size, 0), (*[size][is_one:], *kind.shape))
    found, flags = batched(linear, [*others, basis], (False,) * len(others) + (not is_one,), size)
    stacks = [at_front(x, flag, size) for x, flag in zip(found[:count], flags)]
    return stacks + found[len(stacks) :]


def _by_rows(program: Program, inputs: Values, count: int, results: int) -> tuple[Values, Values]:
    blocks: Values = []
    for place in range(results):
        wanted = tuple([k == place for k in range(len(program.outputs))])
        passes = split(program, _first(count, len(inputs)), wanted, range(len(inputs)))
        outputs, kept = cut(run(passes.forward, inputs), len(wanted))
        kept += [inputs[slot] for slot in passes.reread]
        blocks += _for_each_element(passes.backward, kept)
    return outputs, blocks


def _by_columns(
    program: Program, inputs: Values, count: int, results: int
) -> tuple[Values, Values]:
    wanted, columns = _first(results, len(program.outputs)), []

    def along(slot: int, *given: Tracer) -> Values:
        steps = [given[-1] if k == slot else None for k in range(len(inputs))]
        outputs, found = pushed(program, given[:-1], steps, wanted)
        return filled_in(outputs, found, wanted) + outputs

    for slot in range(count):
        types = [*program.input_types, working(program.types[slot])]
        columns.append(_for_each_element(recorded(partial(along, slot), types), inputs, results))
    blocks = [xp.moveaxis(x[k], 0, x[k].ndim - 1) for k in range(results) for x in columns]
    return columns[0][results:], blocks


def _goes_forward(program: Program, inputs: list[Type], outputs: list[Type]) -> bool:
    if any(kind.spec.dtype.kind == "c" for kind in inputs + outputs):
        return any(kind.spec.dtype.kind == "c" for kind in outputs)
    loops = [
        x.operation for one in program.walk() for x in one.nodes if x.operation.primitive is WHILE
    ]
    if any(loop.option("max_steps") is None for loop in loops):
        return True
    is_tall = sum(kind.size for kind in inputs) <= sum(kind.size for kind in outputs)
    return is_tall and CUSTOM not in program.primitives


def with_jacobian(program: Program, count: int, results: int) -> Program:
    """From the inputs to the outputs, and then a block for each wanted output and varied input."""
    sources, targets = list(program.types[:count]), program.output_types[:results]
    is_forward = _goes_forward(program, sources, targets)

    def both(*inputs: Tracer) -> Values:
        way = _by_columns if is_forward else _by_rows
        outputs, blocks = way(program, list(inputs), count, results)
        pairs = [(y, x) for y in targets for x in sources]
        return outputs + [
            _finished(xp.reshape(block, y.shape + x.shape), y if y.spec.dtype.kind == "c" else x)
            for block, (y, x) in zip(blocks, pairs)
        ]

    return recorded(both, program.input_types)

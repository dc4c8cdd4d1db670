"""The value of an expression that depends on its operands alone."""

from __future__ import annotations

from typing import Any

from rawt._compiler.elements import Expr
from rawt._compiler.llvm.code import Code, Value, Variable
from rawt._compiler.llvm.operations import ON_PAIRS, OPERATIONS, cast, constant
from rawt._dtypes import int32


def value_of(code: Code, expr: Expr, operands: list[Value], mask: Value | None) -> Any:
    """`mask` has the lanes that matter."""
    if expr.op == "constant":
        return constant(code, expr.data, expr.dtype)
    if expr.op == "astype":
        return cast(operands[0], expr.dtype)
    if expr.op == "routine":
        return _routine(code, expr.data, operands, mask)
    if expr.dtype.kind == "c" or expr.op in ("real", "imag"):
        return ON_PAIRS[expr.op](*operands)
    return OPERATIONS[operands[-1].dtype.kind][expr.op](*operands)


def _routine(code: Code, routine: Any, operands: list[Value], mask: Value | None) -> Value:
    """A lane that is done keeps its result, while its other carries run on."""
    lanes, count = max(x.lanes for x in operands), len(routine.outputs)
    first = operands[0] & mask if mask and lanes > 1 else operands[0]
    is_open, *carries = (Variable(x.spread(lanes)) for x in (first, *operands[1:count]))
    with code.loop(0, routine.most) as k:
        code.leave_unless((flags := is_open.get()).any())
        given = [cast(k, int32), *(x.get() for x in carries), *operands[count:]]
        values: list[Value] = []
        for expr in routine.exprs:
            own = [values[number] for number in expr.operands]
            is_given = expr.op == "parameter"
            values.append(given[expr.data] if is_given else value_of(code, expr, own, flags))
        is_done, result, *others = (values[number] for number in routine.outputs)
        for carry, value in zip(carries, (flags.choose(result, given[1]), *others)):
            carry.set(value)
        is_open.set(flags & ~is_done)
    return carries[0].get()

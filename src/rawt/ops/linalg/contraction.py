"""einsum, as diagonals, sums and matrix products."""

from __future__ import annotations

from typing import Literal

from rawt._core.base import Operand, RawTensor, new
from rawt._core.promotion import promoted_unrounded
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.blank import blank
from rawt.ops.linalg.products import dots, product
from rawt.shapes._arguments import require_choice
from rawt.shapes._contraction import Action, Step, plan_contraction


def _changed(spec: Spec, action: Action, x: Array, argument: Shape) -> Array:
    xp = spec.xp
    if action == "permute":
        return xp.permute_dims(x, argument)
    if action == "reshape":
        return xp.reshape(x, argument)
    if action == "diagonal":
        return xp.linalg.diagonal(x, offset=0)
    if spec.dtype.kind == "b":
        return xp.any(x, axis=argument)
    return xp.sum(x, axis=argument, dtype=spec.native)


def _joined(spec: Spec, action: Action, left: Array, right: Array) -> Array:
    if action == "matmul":
        return product(spec, left, right)
    if action == "dot":  # `dots` conjugates its first operand
        return dots(spec, spec.xp.conj(left) if spec.dtype.kind == "c" else left, right)
    return (spec.xp.logical_and if spec.dtype.kind == "b" else spec.xp.multiply)(left, right)


def _contracted(spec: Spec, steps: list[Step], arrays: list[Array]) -> Array:
    stack = []
    for action, argument in steps:
        if action == "operand":
            stack.append(spec.cast(arrays[argument[0]]))
        elif action in ("multiply", "dot", "matmul"):
            stack[-2:] = [_joined(spec, action, *stack[-2:])]
        else:
            stack[-1] = _changed(spec, action, stack[-1], argument)
    return stack[0]


def einsum(
    subscripts: str, /, *operands: Operand, optimize: bool | Literal["greedy", "optimal"] = True
) -> RawTensor:
    """Multiply tensors and sum over the letters that the output lacks. Integers keep their dtype.

    Args:
        subscripts: a letter for each axis of each operand, as in "bij,bjk->bik". A letter that
            repeats in one operand takes a diagonal, and "..." stands for axes that broadcast.
            Without "->" the output is the letters that occur once, in alphabetical order.
        operands: a tensor, or a number, for each term.
        optimize: multiply pairs in the cheapest order, or if False from left to right. "greedy" and
            "optimal" mean True.

    Returns:
        A tensor with an axis for each letter of the output.

    >>> a = rawt.asarray([[1, 2], [3, 4]])
    >>> rawt.einsum("ij,kj->ik", a, a).tolist(), rawt.einsum("ii", a).item()
    ([[5, 11], [11, 25]], 5)
    """
    op = "einsum"
    if not isinstance(subscripts, str) or not operands:
        raise ValueError(
            f"{op}: give a string of subscripts and then the tensors, as in "
            "einsum('ij,jk->ik', a, b)"
        )
    require_choice(op, "optimize", optimize, (False, True, "greedy", "optimal"))
    result, given, arrays = promoted_unrounded(op, *operands, numbers=True)
    spec = result.working if result.dtype.kind == "f" else result
    plan = plan_contraction(op, subscripts, tuple([tuple(x.shape) for x in arrays]), bool(optimize))
    if plan.sums_products and (narrow := spec.backend.autocast_spec(spec)) is not spec:
        result, spec = narrow, narrow if given is result else spec
    if plan.is_empty:
        result.require_room(op, plan.shape)
        return blank(result, plan.shape, *arrays)
    for shape in plan.products:
        spec.require_room(op, shape)
    with spec.quiet():
        array = result.memory.adopted(result.cast(_contracted(spec, plan.steps, arrays)))
    return new(result.fresh(array, arrays[0]) if len(arrays) == 1 else array, result)

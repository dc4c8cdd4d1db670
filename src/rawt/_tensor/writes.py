"""In-place twins: methods that compute an op's ordinary result and store it in the tensor."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from rawt._core.base import RawTensor, is_ready, new
from rawt._core.deferred import Deferred, defer
from rawt._core.elementwise import Elementwise, Plan
from rawt._core.kernel import Shortcut
from rawt._core.operands import beside, find_tensor
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._core.writing import assign, require_mutable, storable
from rawt._dtypes import KIND_RANK
from rawt._errors import ShapeError
from rawt._transforms.fuse import program_for
from rawt._typing import Array
from rawt.ops.elementwise.arithmetic import checked_exponent
from rawt.shapes._basic import block_of, blocks_in_order, require_broadcast

P = ParamSpec("P")
Op = Callable[Concatenate[Any, P], RawTensor]
Method = Callable[Concatenate[RawTensor, P], RawTensor]


def _store(op: str, target: RawTensor, result: RawTensor) -> RawTensor:
    if result.shape != target.shape:
        raise ShapeError(
            f"{op}: the result has shape {result.shape} but the tensor keeps {target.shape}; "
            "use the form that returns a new tensor"
        )
    return assign(target, ..., storable(op, result, target._spec))


def _run_whole(
    name: str, op: Any, target: RawTensor, args: tuple[Any, ...], options: dict[str, Any]
) -> RawTensor:
    given = [target, *args, *options.values()]
    tensors = [find_tensor(name, x) for x in given]
    if any(t is not None and t._spec.tracing.records_history(t._array) for t in tensors):
        # Autograd keeps the operands, so they must not be the memory that is about to change.
        given = [x if t is None else t.clone() for x, t in zip(given, tensors)]
    with target._spec.quiet():
        return _store(name, target, _call(op, given, options))


def _call(op: Any, values: list[Any], options: dict[str, Any]) -> RawTensor:
    """Call `op` with `values`, the last of which stand in for those of `options`."""
    count = len(values) - len(options)
    result: RawTensor = op(*values[:count], **dict(zip(options, values[count:])))
    return result


@Shortcut
def in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool:
    """Whether the op's result was stored straight into its first operand. The standard cannot."""
    return False


def _run_natively(name: str, op: Elementwise, target: RawTensor, args: tuple[Any, ...]) -> bool:
    """For one tensor of the target's spec, or else for numbers."""
    spec, array = target._spec, target._array
    if len(args) == 1 and is_ready(other := args[0]) and other._spec is spec:
        plan, args = op.find_plan(spec, spec), (other._array,)
        shape, own = other._array.shape, array.shape
        if len(shape) != len(own) or shape != own:
            require_broadcast(name, shape, own)
    elif plan := op.find_plan(spec, *map(type, args)):
        try:
            args = tuple([read(x) if read else x for x, read in zip(args, plan.readers[1:])])
        except OverflowError:  # the op itself says whether it can use such a number
            return False
    if plan is None or plan.spec is not spec:
        return False
    return (plan.result is spec or plan.result is spec.mask) and in_place(spec, plan, array, *args)


def _run_recorded(
    op: Any, target: RawTensor, args: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    """The op, the cast and the write as one kernel. A result that does not fit is declined."""
    spec = target._spec
    if not spec.scheduler.generates_kernels:
        return False
    result = op(defer(Deferred(None, [target._array], target.shape), spec), *args, **options)
    if result.shape != target.shape or KIND_RANK[result.dtype.kind] > KIND_RANK[spec.dtype.kind]:
        return False
    program, inputs = program_for([result._array])
    assign(target, ..., spec.cast(program(*inputs)[0]))
    return True


def _run_in_blocks(
    name: str, op: Any, target: RawTensor, args: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    """Keep the temporaries of a large elementwise write small."""
    limit = target._spec.scheduler.cached_elements(target._spec)
    if limit is None or target.size <= limit or target._spec.tracing.records_history(target._array):
        return False
    given = (*args, *options.values())
    values = [x if (t := find_tensor(name, x)) is None else t for x in given]
    for item in values:
        if isinstance(item, RawTensor):
            same_place(name, target._spec, item._spec)
            require_broadcast(name, item.shape, target.shape)
            overlaps = item._array is not target._array and target._spec.memory.shares_cells(
                target._array, item._array
            )
            if overlaps or target._spec.tracing.records_history(item._array):
                return False
            if name == "pow_" and target.dtype.kind in "iu":  # no later block may fail
                checked_exponent(name, item._spec, item._array)
            if name == "clip_" and item.dtype.kind == "f" and target.dtype.kind != "f":
                return False  # a later block may hold a fraction
    with target._spec.quiet():
        for key in blocks_in_order(
            target.shape, limit, target._spec.memory.memory_order(target._array)
        ):
            parts = [
                new(block_of(x._array, key), x._spec) if isinstance(x, RawTensor) else x
                for x in values
            ]
            part = new(target._array[key], target._spec)
            _store(name, part, _call(op, [part, *parts], options))
    return True


def twin(op: Op[P], elementwise: Elementwise | None = None) -> Method[P]:
    """The in-place method for `op`, with the object behind it if it is elementwise."""
    name = f"{op.__name__}_"

    @wraps(op)
    def method(self: RawTensor, /, *args: P.args, **options: P.kwargs) -> RawTensor:
        require_mutable(name, self)
        if elementwise is not None and not options and _run_natively(name, elementwise, self, args):
            return self
        given = tuple([beside(name, x, self._spec) for x in args])
        named = {key: beside(name, x, self._spec) for key, x in options.items()}
        if elementwise is not None and (
            _run_recorded(op, self, given, named) or _run_in_blocks(name, op, self, given, named)
        ):
            return self
        return _run_whole(name, op, self, given, named)

    method.__name__ = name
    method.__module__ = "rawt"
    method.__qualname__ = f"RawTensor.{name}"
    # Only the first sentence: what follows may be about a dtype that a twin cannot take on.
    summary = (op.__doc__ or "").partition("\n")[0].partition(". ")[0].rstrip(".")
    method.__doc__ = f"In place, keeping shape and dtype and returning the tensor. {summary}."
    return method

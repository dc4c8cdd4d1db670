"""In-place methods, which compute an op's ordinary result and store it in the tensor."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from rawt._core.base import RawTensor, is_ready, new
from rawt._core.elementwise import Elementwise, Plan
from rawt._core.kernel import Shortcut
from rawt._core.operands import beside, find_tensor
from rawt._core.spec import Spec
from rawt._core.writing import assign, require_mutable, storable
from rawt._errors import ShapeError
from rawt._program.graph import program_of
from rawt._program.running.engines import written_in_place
from rawt._program.tracing.recording import Recording
from rawt._typing import Array
from rawt.shapes._basic import require_broadcast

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


def _is_large(t: RawTensor) -> bool:
    """Below a few blocks, a temporary costs less than recording does."""
    return t._spec.scheduler.block_size(t._spec, t.size // 4, t._array) is not None


def _plan_on_blanks(op: Any, target: RawTensor, args: tuple[Any, ...]) -> bool:
    """A recorded call leaves no plan for `_run_natively`, so make one with empty tensors."""
    spec = target._spec
    are_simple = all(type(x) in (int, float) or (is_ready(x) and x._spec is spec) for x in args)
    if not (are_simple and _is_large(target)):
        return False
    blank = new(spec.empty((0,)), spec)
    op(blank, *[blank if is_ready(x) else x for x in args])
    return True


def _run_recorded(
    name: str, op: Any, target: RawTensor, args: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    """The op, the cast and the write in one pass, with no temporary of the target's size."""
    spec, array = target._spec, target._array
    if not spec.scheduler.generates_kernels and not _is_large(target):
        return False
    with Recording(name, is_kept=False) as recording, recording.entered():
        stand_in = recording.argument(target)
        with spec.quiet():
            _store(name, stand_in, op(stand_in, *args, **options))
        calls, inputs = recording.needs([stand_in._array])
    program = program_of(inputs, calls, [stand_in._array])
    return written_in_place(program, [value.sample for value in inputs], array)


def in_place_method(op: Op[P], elementwise: Elementwise | None = None) -> Method[P]:
    """The in-place method for `op`, with the object behind it if it is elementwise."""
    name = f"{op.__name__}_"

    @wraps(op)
    def method(self: RawTensor, /, *args: P.args, **options: P.kwargs) -> RawTensor:
        t = require_mutable(name, self)
        is_direct = elementwise is not None and not t._spec.is_recorded
        if elementwise is not None and is_direct and not options:
            if _run_natively(name, elementwise, t, args):
                return self
            if _plan_on_blanks(op, t, args) and _run_natively(name, elementwise, t, args):
                return self
        given = tuple([beside(name, x, t._spec) for x in args])
        named = {key: beside(name, x, t._spec) for key, x in options.items()}
        if not (is_direct and _run_recorded(name, op, t, given, named)):
            _run_whole(name, op, t, given, named)
        return self

    method.__name__ = name
    method.__module__ = "rawt"
    method.__qualname__ = f"RawTensor.{name}"
    # Only the first sentence: what follows may be about a dtype that the tensor cannot take on.
    summary = (op.__doc__ or "").partition("\n")[0].partition(". ")[0].rstrip(".")
    method.__doc__ = f"In place, keeping shape and dtype and returning the tensor. {summary}."
    return method

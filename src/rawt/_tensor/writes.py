"""In-place twins: methods that compute an op's ordinary result and store it in the tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from rawt._backends.spec import Spec
from rawt._core.base import Operand, RawTensor, TensorLike, new, view
from rawt._core.elementwise import Elementwise, Plan, split_operands
from rawt._core.kernel import Kernel
from rawt._core.operands import find_tensor, tensor
from rawt._core.promotion import same_place
from rawt._core.writing import assign, require_mutable, storable
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops.elementwise.arithmetic import checked_exponent
from rawt.ops.indexing.slices import slice_at
from rawt.ops.random import sampling
from rawt.shapes._basic import block_of, blocks, require_broadcast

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
    if any(t is not None and t._spec.backend.records_history(t._array) for t in tensors):
        # Autograd keeps the operands, so they must not be the memory that is about to change.
        given = [x if t is None else t.clone() for x, t in zip(given, tensors)]
    return _store(name, target, _call(op, given, options))


def _call(op: Any, values: list[Any], options: dict[str, Any]) -> RawTensor:
    """Call `op` with `values`, the last of which stand in for those of `options`."""
    count = len(values) - len(options)
    result: RawTensor = op(*values[:count], **dict(zip(options, values[count:])))
    return result


@Kernel
def in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool:
    """Whether the op's result was stored straight into its first operand. The standard cannot."""
    return False


def _run_natively(name: str, op: Elementwise, target: RawTensor, args: tuple[Any, ...]) -> bool:
    spec, array, (operands, keys) = target._spec, target._array, split_operands(args)
    plan = op.find_plan(spec, *keys)
    if plan is None or plan.spec is not spec:
        return False
    if plan.result is not spec and plan.result.dtype.kind != "b":
        return False
    for place, key in enumerate(keys):
        if key is spec:
            require_broadcast(name, operands[place].shape, array.shape)
        elif isinstance(key, Spec):
            return False
        elif (read := plan.readers[place + 1]) is not None:
            try:
                operands[place] = read(operands[place])
            except OverflowError:  # the op itself says whether it can use such a number
                return False
    return in_place(spec, plan, array, *operands)


def _run_in_blocks(
    name: str, op: Any, target: RawTensor, args: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    """Keep the temporaries of a large elementwise write small."""
    backend = target._spec.backend
    limit = target._spec.scheduler.block_cells(target._spec)
    if limit is None or target.size <= limit or backend.records_history(target._array):
        return False
    given = (*args, *options.values())
    values = [x if (t := find_tensor(name, x)) is None else t for x in given]
    for item in values:
        if isinstance(item, RawTensor):
            same_place(name, target._spec, item._spec)
            require_broadcast(name, item.shape, target.shape)
            overlaps = item._array is not target._array and backend.shares_cells(
                target._array, item._array
            )
            if overlaps or backend.records_history(item._array):
                return False
            if name == "pow_" and target.dtype.kind in "iu":  # no later block may fail
                checked_exponent(name, item._spec, item._array)
    with target._spec.quiet():
        for key in blocks(target.shape, limit):
            parts = [
                view(x, block_of(x._array, key)) if isinstance(x, RawTensor) else x for x in values
            ]
            part = view(target, target._array[key])
            _store(name, part, _call(op, [part, *parts], options))
    return True


def twin(op: Op[P], elementwise: Elementwise | None = None) -> Method[P]:
    """The in-place method for `op`, with the object behind it if it is elementwise."""
    name = f"{op.__name__}_"
    operands = op.__code__.co_argcount - 1

    @wraps(op)
    def method(self: RawTensor, /, *args: P.args, **options: P.kwargs) -> RawTensor:
        require_mutable(name, self)
        if elementwise is not None and (
            (not options and len(args) == operands and _run_natively(name, elementwise, self, args))
            or _run_in_blocks(name, op, self, args, options)
        ):
            return self
        return _run_whole(name, op, self, args, options)

    method.__name__ = name
    method.__module__ = "rawt"
    method.__qualname__ = f"RawTensor.{name}"
    method.__doc__ = f"`{op.__name__}` in place: keeps shape and dtype, and returns the tensor."
    return method


def _overwrite(op: str, target: RawTensor, source: Operand) -> RawTensor:
    require_mutable(op, target)
    array = storable(op, source, target._spec)
    require_broadcast(op, tuple(array.shape), target.shape)
    return assign(target, ..., array)


def fill_(self: RawTensor, /, value: Operand) -> RawTensor:
    """Set every element to a number or a 0-d tensor, and return the tensor."""
    if getattr(value, "ndim", 0):
        raise ShapeError("fill_: value must be one number; use copy_ for a tensor")
    return _overwrite("fill_", self, value)


def copy_(self: RawTensor, /, source: TensorLike) -> RawTensor:
    """Overwrite the tensor with `source`, which may broadcast, and return it."""
    return _overwrite("copy_", self, tensor("copy_", source))


def add_slice_(self: RawTensor, /, location: Sequence[int], y: TensorLike) -> RawTensor:
    """`add_slice` in place, touching only the block. Returns the tensor."""
    op = "add_slice_"
    require_mutable(op, self)
    addend = tensor(op, y)
    key = slice_at(op, self.shape, location, addend.shape)
    total = storable(op, self[key] + addend, self._spec)
    self[key] = new(total, self._spec)
    return self


def uniform_(
    self: RawTensor, /, low: float = 0.0, high: float = 1.0, *, seed: sampling.Seed = None
) -> RawTensor:
    """Overwrite the tensor with `rawt.random.uniform` values, and return it."""
    require_mutable("uniform_", self)
    return _store("uniform_", self, sampling.uniform(self.shape, low, high, seed=seed, like=self))


def normal_(
    self: RawTensor, /, mean: float = 0.0, std: float = 1.0, *, seed: sampling.Seed = None
) -> RawTensor:
    """Overwrite the tensor with `rawt.random.normal` values, and return it."""
    require_mutable("normal_", self)
    return _store("normal_", self, sampling.normal(self.shape, mean, std, seed=seed, like=self))


def integers_(self: RawTensor, /, low: int, high: int, *, seed: sampling.Seed = None) -> RawTensor:
    """Overwrite the tensor with `rawt.random.integers` values, and return it."""
    require_mutable("integers_", self)
    return _store("integers_", self, sampling.integers(self.shape, low, high, seed=seed, like=self))

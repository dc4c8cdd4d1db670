"""The carry of a loop while its body is recorded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rawt import _dtypes
from rawt._core.base import FROZEN, RawTensor, new
from rawt._core.operands import beside, is_operand, operand_or_scalar
from rawt._core.placement import placement
from rawt._core.promotion import as_constant
from rawt._core.weak import WeakTensor, weakened
from rawt._core.writing import storable, store
from rawt._errors import BackendError, DTypeError, RawtError, ShapeError
from rawt._program import trees
from rawt._program.form import Type
from rawt._program.tracing.lifting import InnerScope, Lifted
from rawt._program.tracing.samples import FirstStep
from rawt._program.tracing.scope import current, refusal
from rawt._program.tracing.tracer import Tracer
from rawt.ops.creation.importing import asarray

_WIDEST = {
    bool: _dtypes.bool_,
    int: _dtypes.int64,
    float: _dtypes.float64,
    complex: _dtypes.complex128,
}
_MOST_CHANGES = 4  # of one number's dtype or shape, after which it is taken never to settle


def type_of(t: RawTensor) -> Type:
    return Type(t.shape, t._spec.backend.real(t._spec))  # type: ignore[attr-defined]


def as_tensor(op: str, name: str, value: object) -> RawTensor:
    """A traced tensor. A number gives a weak one."""
    if not is_operand(value) and _dtypes.as_scalar(value) is None:
        raise refusal(
            op,
            f"{name} is a {type(value).__name__}; use tensors and numbers, in tuples, lists, "
            "dicts or dataclasses",
        )
    place = placement(op, None, None, None, None)
    item = operand_or_scalar(op, beside(op, value, place))
    if isinstance(item, RawTensor):
        return item
    spec = place.to(_WIDEST[type(item)])
    return weakened(new(as_constant(op, spec, item), spec, FROZEN))


def settled(t: RawTensor) -> RawTensor:
    """A weak tensor gets the dtype that `asarray` gives a number."""
    return asarray(t) if type(t) is WeakTensor else t


def leaves_like(op: str, problem: str, structure: trees.Structure, value: Any, name: str) -> Any:
    try:
        return trees.leaves_like(structure, value, name)
    except trees.Mismatch as error:
        raise refusal(op, problem.format(*error.args)) from None


def mismatch(op: str, problem: str, first: RawTensor, second: RawTensor) -> RawtError | None:
    """The error, if the two differ. `problem` ends with a gap for what each of them is."""
    one, other, (start, middle, end) = first._spec, second._spec, problem.rsplit("{}", 2)

    def said(mine: object, theirs: object, remedy: str) -> str:
        return f"{op}: {start}{mine}{middle}{theirs}{end}; {remedy}"

    if first.shape != second.shape:
        remedy = "give it one shape, and write into a tensor that must grow"
        return ShapeError(said(f"of shape {first.shape}", f"of shape {second.shape}", remedy))
    if WeakTensor in (type(first), type(second)):
        return None
    if one.dtype is not other.dtype:
        return DTypeError(said(one.dtype, other.dtype, "cast one with astype"))
    if one.backend is not other.backend or len({one.device, other.device} - {None}) > 1:
        return BackendError(said(f"on {one.place}", f"on {other.place}", "move one"))
    return None


class Carry:
    """A number among its leaves takes the dtype and shape that the body gives it.

    A tensor from outside that the body writes to is carried too. Both are known only once the body
    has been recorded, so it is then recorded again.
    """

    def __init__(self, op: str, init: Any, counter: RawTensor | None = None) -> None:
        """With a `counter`, the carry is a pair of that and `init`."""
        self._op, self._tape = op, current().root.tape
        self._names = trees.paths(trees.flatten(init)[1], "carry")
        if counter is not None:
            init, self._names = (counter, init), ["the index", *self._names]
        leaves, self._structure = trees.flatten(init)
        self._tensors = [as_tensor(op, name, leaf) for name, leaf in zip(self._names, leaves)]
        self._numbers = {k: leaves[k] for k, t in enumerate(self._tensors) if type(t) is WeakTensor}
        self._changes = dict.fromkeys(self._numbers, 0)
        self._models: dict[int, RawTensor] = {}
        self._written: dict[int, Lifted] = {}
        self._draws = self._tape.draws

    def arrays(self) -> list[Tracer]:
        return [t._array for t in (*self._tensors, *(x.outer for x in self._written.values()))]

    def entered(self, scope: InnerScope, access: int) -> tuple[list[Tracer], Any]:
        """The inputs of a scope, and the carry as its function gets it."""
        inputs = [scope.input(Type(*x.type[:2]), FirstStep(x)) for x in self.arrays()]
        scope.carried = dict(zip(self._written, inputs[len(self._tensors) :]))
        tensors = [
            weakened(new(value, t._spec, FROZEN))
            if type(t) is WeakTensor
            else new(value, t._spec, access)
            for value, t in zip(inputs, self._tensors)
        ]
        return inputs, trees.unflatten(self._structure, tensors)

    def left(self, scope: InnerScope, result: Any) -> list[Tracer] | None:
        """The outputs of the body; None if it must be recorded again, after `revise`."""
        op = self._op
        problem = "{} is {} at the start, and the body gives {}; keep its structure"
        leaves = leaves_like(op, problem, self._structure, result, "carry")
        tensors = [as_tensor(op, name, leaf) for name, leaf in zip(self._names, leaves)]
        self._models = {k: tensors[k] for k in self._numbers if self._must_change(k, tensors[k])}
        written = {key: x for key, x in scope.written().items() if key not in self._written}
        self._written |= written
        if self._models or written:
            return None
        for name, first, t in zip(self._names, self._tensors, tensors):
            if error := mismatch(
                op, f"{name} is {{}} at the start and {{}} after a step", first, t
            ):
                raise error
        outputs = [
            storable(op, leaf if type(t) is WeakTensor else t, first._spec)
            if t._spec is not first._spec
            else t._array
            for leaf, t, first in zip(leaves, tensors, self._tensors)
        ]
        return outputs + [
            scope.outside[key].proxy._array if key in scope.outside else scope.carried[key]
            for key in self._written
        ]

    def _must_change(self, place: int, result: RawTensor) -> bool:
        first, rank = self._tensors[place], _dtypes.KIND_RANK
        if type(result) is WeakTensor:
            differs = type(first) is WeakTensor and rank[result.dtype.kind] > rank[first.dtype.kind]
        else:
            differs = type(first) is WeakTensor or type_of(first) != type_of(result)
        return differs and self._changes[place] < _MOST_CHANGES

    def revise(self) -> None:
        self._tape.undo_draws(self._draws)
        for place, model in self._models.items():
            spec = model._spec
            number = storable(f"{self._op}'s {self._names[place]}", self._numbers[place], spec)
            t = new(spec.memory.copy(spec.xp.broadcast_to(number, model.shape)), spec, FROZEN)
            self._tensors[place] = weakened(t) if type(model) is WeakTensor else t
            self._changes[place] += 1

    def finished(self, values: Sequence[Tracer]) -> Any:
        """The carry after the loop. What the body wrote to is stored."""
        for lifted, value in zip(self._written.values(), values[len(self._tensors) :]):
            store(lifted.outer, value)
        tensors = [
            asarray(weakened(new(value, t._spec))) if type(t) is WeakTensor else new(value, t._spec)
            for value, t in zip(values, self._tensors)
        ]
        return trees.unflatten(self._structure, tensors)

"""Elementwise: one object for each elementwise op, which holds its definitions and its plans.

All that an op decides from dtypes and places it decides once, in a plan for those operands.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from rawt import _dtypes
from rawt._config import chosen_float, overridden
from rawt._core.base import RawTensor, is_ready, new
from rawt._core.casts import caster, converted
from rawt._core.composing import (
    Function,
    Reader,
    after_reading,
    checked_call,
    in_one_kernel,
    require_result,
)
from rawt._core.kernel import Pointwise
from rawt._core.operands import in_one_place, operand_or_scalar, tensor
from rawt._core.promotion import as_constant, common_spec, unrounded_spec, widener
from rawt._core.recording import RECORDINGS
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor, settled, stand_in, weakened
from rawt._core.widening import spares_memory, widened_step
from rawt._errors import explaining
from rawt._typing import Array, Scalar

Definition = Callable[..., Array]  # (spec, *arrays), all of the spec's dtype


class Rule(NamedTuple):
    """Which dtypes an op takes and gives."""

    kinds: str
    to_float: bool = False  # integers and bools become floats first
    on_bools: bool = False  # the primitive takes bools as they are
    on_halves: bool = False  # the op rounds nothing, so it takes halves as they are
    result: Literal["same", "bool", "real"] = "same"
    python_floats: bool = False  # every library treats a Python float on the right as rawt does
    checked_kinds: str = ""  # the kinds for which the op reads values to validate them


ANY = Rule("biufc")
NUMERIC = Rule("iufc")
REAL = Rule("biuf", on_halves=True)
REAL_NUMERIC = Rule("iuf")
FLOATING = Rule("biufc", to_float=True)
REAL_FLOATING = Rule("biuf", to_float=True)

_IN_DOUBLE = overridden({"inferred_float": "float64"})  # as Python works with numbers


@dataclass(slots=True)
class Plan:
    """An op prepared for operands of some specs, and numbers of some types."""

    op: Elementwise
    spec: Spec  # that the function takes them in
    result: Spec
    readers: list[Reader | None]
    function: Function
    call: Function  # the readers, then the function
    refusals: tuple[type[Exception], ...]


class Elementwise(Pointwise[Array, *tuple[Any, ...]]):
    """`definitions` maps kinds of dtype to generic definitions, which get halves as float32.

    Other kinds use the primitive of the op's name. An op's parameters are among its operands.
    """

    __slots__ = ("_definitions", "_functions", "_generics", "_plans", "binary", "op", "rule")
    first_is_tensor = False  # as the only operand always is
    unpromoted = 0  # how many leading operands have no say in the dtype

    def __init__(
        self, op: str, rule: Rule, definitions: dict[str, Definition] | None = None, form: str = ""
    ) -> None:
        super().__init__(self._generic, name=f"{op} {form}".strip())
        self.op, self.rule = op, rule
        self._definitions = {
            kind: definition for kinds, definition in (definitions or {}).items() for kind in kinds
        }
        # These are bounded by the number of devices and dtypes: no key holds a shape or a value.
        self._functions: dict[tuple[Spec, Spec], Function] = {}
        self._generics: dict[Spec, Function] = {}
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self.binary = self.as_binary(self.validated)

    # `unary` and `binary` are `apply` with its loop and `is_ready` unrolled. A cached plan means
    # that these dtypes were already checked, and the plan or the library checks the shapes.

    def unary(self, x: Any) -> RawTensor:
        if type(x) is RawTensor and not RECORDINGS:
            array, spec = x._array, x._spec
            plan = self._plans.get((spec,)) or self.find_plan(spec)
            if plan is not None and not (spec.may_change and array.dtype is not spec.native):
                return new(plan.call(array), plan.result)
        return self.validated(x)

    def as_binary(
        self, otherwise: Callable[[Any, Any], RawTensor]
    ) -> Callable[[Any, Any], RawTensor]:
        """The op as a plain function, which leaves operands that have no plan to `otherwise`."""
        planned = self._plans.get

        def binary(x1: Any, x2: Any, /) -> RawTensor:
            first, second = x1, x2
            key1: Any = type(x1)
            key2: Any = type(x2)
            if key1 is RawTensor:
                first, key1 = x1._array, x1._spec
                if key1.may_change and first.dtype is not key1.native:
                    return otherwise(x1, x2)
            if key2 is RawTensor:
                second, key2 = x2._array, x2._spec
                if key2.may_change and second.dtype is not key2.native:
                    return otherwise(x1, x2)
            plan = planned((key1, key2)) or self.find_plan(key1, key2)
            if plan is not None and not RECORDINGS:
                try:
                    return new(plan.call(first, second), plan.result)
                except OverflowError:
                    pass  # from a reader, before any work: some ops can use such a number
                except plan.refusals:
                    with explaining():
                        require_result(self.op, plan.result, (first, second))
                    raise
            return otherwise(x1, x2)

        return binary

    def apply(self, *operands: Any) -> RawTensor:
        arrays, keys = [], []
        for x in operands:
            is_tensor = is_ready(x)
            arrays.append(x._array if is_tensor else x)
            keys.append(x._spec if is_tensor else type(x))
        plan = self._plans.get(tuple(keys)) or self.find_plan(*keys)
        if plan is None:
            return self.validated(*operands)
        try:
            return new(plan.call(*arrays), plan.result)
        except plan.refusals:
            with explaining():
                require_result(self.op, plan.result, arrays)
            raise

    def find_plan(self, *keys: Spec | type) -> Plan | None:
        return self._plans.get(keys) or self._plans.get((*keys, chosen_float()))

    def validated(self, *values: Any) -> RawTensor:
        """The way for a first call, a bare array, a NumPy scalar or a recorded call."""
        op = self.op
        operands = [operand_or_scalar(op, value) for value in in_one_place(op, values)]
        if (self.first_is_tensor or len(values) == 1) and not isinstance(operands[0], RawTensor):
            operands[0] = tensor(op, values[0])
        if WeakTensor in map(type, operands):
            return self._with_weak(operands)
        keys = tuple([x._spec if isinstance(x, RawTensor) else type(x) for x in operands])
        plan = self.find_plan(*keys) or self._planned(operands, keys)
        arrays = [x._array if isinstance(x, RawTensor) else x for x in operands]
        require_result(op, plan.result, arrays)
        return new(plan.call(*arrays), plan.result)

    def _with_weak(self, operands: list[Any]) -> RawTensor:
        """Give each weak operand the dtype that a number would get in its place."""
        stand_ins = list(map(stand_in, operands))
        if self.first_is_tensor and type(first := operands[0]) is WeakTensor:
            return self.validated(settled(self.op, first, first._spec), *operands[1:])
        if not any(isinstance(x, RawTensor) for x in stand_ins):  # numbers give a number
            alone = [settled(self.op, x, x._spec) if type(x) is WeakTensor else x for x in operands]
            with _IN_DOUBLE:
                return weakened(self.validated(*alone))
        promoted = self._promoted(stand_ins)
        spec = self._working(promoted, stand_ins)
        result = self.validated(
            *[self._settled(x, spec) if type(x) is WeakTensor else x for x in operands]
        )
        return result if spec is promoted else converted(self.op, result, self._result(promoted))

    def _settled(self, weak: RawTensor, spec: Spec) -> RawTensor:
        return settled(self.op, weak, spec)

    def _planned(self, operands: list[RawTensor | Scalar], keys: tuple[Any, ...]) -> Plan:
        promoted, specs = self._promoted(operands), [key for key in keys if isinstance(key, Spec)]
        spec, result = self._working(promoted, operands), self._result(promoted)
        backend, function = spec.backend, self._function(spec, result)
        numbers = self._spec_of_numbers(spec)
        readers = [
            self._reader(place, key, spec if isinstance(key, Spec) else numbers)
            for place, key in enumerate(keys)
        ]
        call = after_reading(readers, function)
        if spec.scheduler.generates_kernels and spec.dtype.kind not in self.rule.checked_kinds:
            call = in_one_kernel(self.op, keys, readers, function, numbers, result)
        elif len(specs) > 1 and not backend.refusals:
            call = partial(checked_call, self.op, result, call)
        plan = Plan(self, spec, result, readers, function, call, backend.refusals)
        if backend.has_fixed_dtypes or all(own is promoted for own in specs):
            # A float that no operand supplied is the default one, which is a setting.
            if spec.dtype.kind in "fc" and not any(
                isinstance(own, Spec) and own.dtype.kind in "fc" for own in keys[self.unpromoted :]
            ):
                keys = (*keys, chosen_float())
            self._plans[keys] = plan
        return plan

    # An op whose operands do not all promote together overrides some of these four.

    def _working(self, promoted: Spec, operands: list[RawTensor | Scalar]) -> Spec:
        return promoted if self.rule.on_halves else unrounded_spec(promoted, operands)

    def _spec_of_numbers(self, spec: Spec) -> Spec:
        return spec

    def _promoted(self, operands: list[RawTensor | Scalar]) -> Spec:
        spec = common_spec(self.op, operands)
        _dtypes.require_kind(self.op, spec.dtype, self.rule.kinds)
        return spec.floating if self.rule.to_float else spec

    def _reader(self, place: int, key: Spec | type, spec: Spec) -> Reader | None:
        if isinstance(key, Spec):
            return widener(self.op, key, spec)
        if place and self.rule.python_floats and spec.is_plain and key is not bool:
            return None if key is float else self._as_float
        if key is float and spec.dtype.kind == "f":
            return spec.constant
        return partial(as_constant, self.op, spec)

    def _as_float(self, number: int) -> Any:
        is_small = -(2**29) < number < 2**29
        return float(number) if is_small else _dtypes.fit_scalar(self.op, number, _dtypes.float64)

    def _result(self, spec: Spec) -> Spec:
        if self.rule.result == "same":
            return spec
        return spec.mask if self.rule.result == "bool" else spec.real

    def _function(self, spec: Spec, result: Spec) -> Function:
        """The same object at every call, so that a compiler can cache programs that hold it."""
        if (spec, result) not in self._functions:
            if (own := self._result(spec)) is not result:
                function: Function = partial(_then, self._function(spec, own), caster(own, result))
            elif self._is_primitive(spec):
                function = getattr(spec.xp, self.op)
            else:
                function = spec.scheduler.over_cells(self.prepared, spec, result)
            self._functions.setdefault((spec, result), function)
        return self._functions[spec, result]

    def _is_primitive(self, spec: Spec) -> bool:
        kind = spec.dtype.kind
        is_widened = kind == "b" and not self.rule.on_bools
        return not (is_widened or kind in self._definitions or self in spec.kernels)

    def prepared(self, spec: Spec) -> Function:
        """The op on arrays of `spec`: cast, take the kernel or the definition, and cast back."""
        kind, working, finish = spec.dtype.kind, spec, self._result(spec).cast
        if kind == "b" and not self.rule.on_bools:
            working = spec.to(_dtypes.uint8)
        elif kind == "f" and kind in self._definitions and not self.rule.on_halves:
            working = spec.working
        dispatch = self.__call__

        def call(*arrays: Array) -> Array:
            return finish(dispatch(working, *arrays))

        if working is spec:
            return call

        def widened(*arrays: Any) -> Array:
            if len(arrays) == 1 and self.rule.result == "same" and spares_memory(spec, arrays):
                return widened_step(spec, self, *arrays)
            return call(*[x if type(x) is float else working.cast(x) for x in arrays])

        quietly: Function = spec.quiet()(widened)
        return quietly

    def _generic(self, spec: Spec, *arrays: Array) -> Array:
        function = self._generics.get(spec)
        if function is None:
            definition = self._definitions.get(spec.dtype.kind)
            function = self._generics[spec] = (
                spec.quiet()(partial(definition, spec)) if definition else getattr(spec.xp, self.op)
            )
        return function(*arrays)


def _then(function: Function, finish: Function, *arrays: Array) -> Array:
    return finish(function(*arrays))


class WithParameters(Elementwise):
    """The first operand is a tensor, and the others are its parameters."""

    __slots__ = ()
    first_is_tensor = True

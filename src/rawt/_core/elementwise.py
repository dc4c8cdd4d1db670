"""The machinery under every elementwise op: dtype rules, cached plans and the fast paths."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rawt import _dtypes
from rawt._backends import Spec, quiet
from rawt._core.base import RawTensor, new
from rawt._core.deferred import pointwise
from rawt._core.operands import operand, operand_or_scalar
from rawt._core.promotion import as_array, common_spec
from rawt._typing import Array, Scalar

Definition = Callable[..., Array]  # (spec, *arrays), all of one dtype


class Rule(NamedTuple):
    """Which dtypes an op takes and gives, and its definition where the standard's will not do."""

    kinds: str
    to_float: bool = False  # integers and bools become the default float first
    on_bools: bool = False  # the standard's function takes bools as they are
    result: str = "same"  # or "bool", or "real"
    python_floats: bool = False  # every library treats a Python float on the right as rawt does
    checked_kinds: str = ""  # the kinds for which the op reads values to validate them
    variant: str = ""  # tells apart the plans of an op that has several rules
    definitions: tuple[tuple[str, Definition], ...] = ()

    def defined(self, kinds: str, definition: Definition) -> Rule:
        return self._replace(definitions=(*self.definitions, (kinds, definition)))


ANY = Rule("biufc")
NUMERIC = Rule("iufc")
REAL = Rule("biuf")
REAL_NUMERIC = Rule("iuf")
FLOATING = Rule("biufc", to_float=True)
REAL_FLOATING = Rule("biuf", to_float=True)


class Plan:
    """One op prepared for one spec: a function of bare arrays, and the spec of its result."""

    __slots__ = ("function", "result", "scalar_types")

    def __init__(self, name: str, spec: Spec, rule: Rule) -> None:
        dtype = spec.dtype
        results = {"same": dtype, "bool": _dtypes.bool_, "real": _dtypes.real_twin(dtype)}
        self.result = spec.to(results[rule.result])
        self.scalar_types = (float, int) if rule.python_floats and spec.is_plain else ()
        definition = next((item for kinds, item in rule.definitions if dtype.kind in kinds), None)
        working = dtype
        if dtype.kind == "b" and not rule.on_bools:
            working = _dtypes.uint8
        elif definition and dtype in _dtypes.HALVES:
            working = _dtypes.float32
        self.function: Callable[..., Array]
        if definition is None and working is dtype:
            self.function = getattr(spec.xp, name)
        else:
            evaluate = partial(_evaluate, name, definition, working, self.result.dtype)
            self.function = spec.backend.pointwise(evaluate, spec, self.result)


def _evaluate(
    name: str,
    definition: Definition | None,
    working: _dtypes.DType,
    result: _dtypes.DType,
    spec: Spec,
    *arrays: Array,
) -> Array:
    if working is not spec.dtype:
        spec = spec.to(working)
        arrays = tuple(map(spec.cast, arrays))
    if definition is None:
        return spec.to(result).cast(getattr(spec.xp, name)(*arrays))
    values = spec.kernel(name, *arrays)
    if values is None:
        with quiet():
            return spec.to(result).cast(definition(spec, *arrays))
    return spec.to(result).cast(values)


def unary(name: str, x: Any, rule: Rule) -> RawTensor:
    if type(x) is RawTensor:
        plan = x._spec.plans.get(name)
        if plan is not None:
            return new(plan.function(x._array), plan.result)
    return apply(name, rule, operand(name, x))


def binary(name: str, x1: Any, x2: Any, rule: Rule) -> RawTensor:
    cls = RawTensor
    if type(x1) is cls:
        spec = x1._spec
        plan = spec.plans.get(name)
        if plan is not None:
            try:
                if type(x2) is cls:
                    if x2._spec is spec:
                        return new(plan.function(x1._array, x2._array), plan.result)
                elif type(x2) in plan.scalar_types:
                    return new(plan.function(x1._array, float(x2)), plan.result)
            except Exception:
                pass  # the general path validates, and so raises rawt's error for it
    return apply(name, rule, operand_or_scalar(name, x1), operand_or_scalar(name, x2))


def apply(name: str, rule: Rule, *operands: RawTensor | Scalar) -> RawTensor:
    """The general path: promote, validate, then compute or record."""
    spec = common_spec(name, operands)
    _dtypes.require_kind(name, spec.dtype, rule.kinds)
    if rule.to_float:
        spec = spec.floating
    key = name + rule.variant
    plan = spec.plans.get(key) or spec.plans.setdefault(key, Plan(name, spec, rule))
    if type(operands[-1]) in plan.scalar_types:
        last = _dtypes.fit_scalar(name, operands[-1], spec.dtype)
    else:
        last = as_array(name, operands[-1], spec)
    arrays = [*(as_array(name, item, spec) for item in operands[:-1]), last]
    return pointwise(
        name, plan.function, plan.result, arrays, spec.dtype.kind in rule.checked_kinds
    )

"""A loop of each element, as a function within the generated kernel."""

from __future__ import annotations

from functools import lru_cache
from math import isfinite, isnan
from typing import Any

from rawt._backends.cupy.arrays import expression, stand_in
from rawt._backends.cupy.formulas import C_TYPES
from rawt._backends.cupy.generating import steps_of
from rawt._backends.cupy.launching import program_for, slots
from rawt._core.iterating import Arrays, Step
from rawt._core.spec import Spec
from rawt._dtypes import DType, int32
from rawt._program.form import Type
from rawt._program.graph import reached
from rawt._typing import Array


def _literal(number: Any) -> str:
    if number.dtype.kind in "biu":
        return f"{int(number) % 2**64}ULL"
    if isfinite(number := float(number)):
        return repr(number)
    bits = 0x7FF8 if isnan(number) else 0x7FF0 if number > 0 else 0xFFF0
    return f"__longlong_as_double({bits << 48}ULL)"


@lru_cache(maxsize=256)
def _loop(spec: Spec, step: Step, most: int, dtypes: tuple[DType, ...]) -> str:
    """Its numbers are written into it, as a kernel can take only so many arguments."""
    given = [stand_in(k, Type((), spec.to(dtype))) for k, dtype in enumerate((int32, *dtypes))]
    outputs = step(spec, *given)
    calls, inputs = reached(outputs, ())
    program, kinds = program_for(outputs, calls, inputs), [C_TYPES[x.name] for x in dtypes]
    opening = "".join(
        f"const {C_TYPES[x.element.name]} v{slot} = "
        f"{f'p{x.held}' if type(x.held) is int else _literal(x.held)};\n"
        for slot, x in enumerate(inputs)
    )
    is_done, *carries = program.outputs
    closing = "".join(f"p{k} = v{slot}; " for k, slot in enumerate(carries, 1))
    parameters = ", ".join(f"{kind} p{k}" for k, kind in enumerate(kinds, 1))
    function = (
        f"[](bool on, {parameters}) {{ for (int p0 = 0; on && p0 < {most}; ++p0) {{\n"
        f"{opening}{steps_of(program)}{closing}on = !v{is_done}; }} return p1; }}"
    )
    return f"{function.replace('{', '{{').replace('}', '}}')}({', '.join(slots(0, len(given)))})"


def looped(
    spec: Spec, step: Step, most: int, is_open: Array, carries: Arrays, others: Arrays
) -> Array:
    code = _loop(spec, step, most, tuple([x.element for x in (*carries, *others)]))
    return expression(code, carries[0].element, is_open, *carries, *others)

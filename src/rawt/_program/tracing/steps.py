"""Kernels and the scheduler's jobs, each recorded as one node.

The generic definition is recorded apart, to learn the shapes of the results, whether they are new
arrays, and whether the step can raise.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from rawt._config import of_kernels
from rawt._core.kernel import Kernel, Shortcut
from rawt._core.spec import Spec
from rawt._errors import TraceError
from rawt._program.arguments import Part, Placing, filled
from rawt._program.form import Primitive, Storage, Type
from rawt._program.primitives import kernel_step
from rawt._program.tracing import indexing
from rawt._program.tracing.freezing import Opaque, frozen, frozen_part
from rawt._program.tracing.scope import current, made_current
from rawt._program.tracing.tracer import NEEDS_SHAPE, storage_of
from rawt.ops._shared.indices import checked_positions
from rawt.ops.elementwise.arithmetic import FLOOR_DIVIDE, POW, REMAINDER
from rawt.ops.indexing.assignment import write_cells
from rawt.ops.indexing.reading import read_cells


def _squared(spec: Spec, x: Any, exponent: Any) -> Any:
    return POW.generic(spec, x, exponent) if type(exponent) is float and exponent == 2 else None


# Kernels that some calls can do without. Each function may decline by returning None.
_SIMPLER: dict[Any, Callable[..., Any]] = {
    read_cells: indexing.read_cells,
    write_cells: indexing.write_cells,
    checked_positions: lambda spec, x, *others: (
        None if x.ndim else indexing.position(spec, x, *others)
    ),
    POW: _squared,
    FLOOR_DIVIDE: partial(indexing.divided, "floor_divide"),
    REMAINDER: partial(indexing.divided, "remainder"),
}


class _Outline(NamedTuple):
    result: Part  # with a hole for each array
    types: list[Type]
    are_fresh: bool
    has_effect: bool


@lru_cache(maxsize=2048)
def _outline(
    primitive: Primitive,
    spec: Spec,
    positional: tuple[Part, ...],
    types: tuple[Type, ...],
    traced: Placing,
    *context: object,
) -> _Outline:
    assert primitive.define is not None
    scope = current().root.apart()
    with made_current(scope):
        inputs = [scope.input(kind) for kind in types]
        arguments = [filled(part, inputs, traced) for part in positional]
        outputs: list[Any] = []
        result = frozen_part(primitive.define(traced(spec), *arguments), outputs)
    storages = list(map(storage_of, outputs))
    are_fresh = len({id(value) for value, is_own in storages if is_own}) == len(outputs)
    return _Outline(result, [Type(*x.type[:2]) for x in outputs], are_fresh, bool(scope.effects))


def step(primitive: Primitive, spec: Spec, *args: Any) -> Any:
    assert primitive.define is not None and primitive.bind is not None
    backend: Any = spec.backend
    real, scope, bind = backend.real(spec), current(), primitive.bind
    try:
        (positional, _), operands = frozen(args, {})
    except Opaque:
        return primitive.define(spec, *args)
    types, context = tuple([Type(*x.type[:2]) for x in operands]), of_kernels()
    try:
        outline = _outline(
            primitive, real, positional, types, backend.traced, context, real.tracing.mode()
        )
    except TraceError:  # it needs values, which it may yet get if they are constants
        if not scope.can_read or any(x.is_active for x in operands):
            return primitive.define(spec, *args)
    else:
        storage = primitive.storage
        if storage is Storage.FRESH and not outline.are_fresh:
            storage = Storage.SHARED
        results = scope.add(
            primitive, real, (positional, ()), operands, outline.types, storage, outline.has_effect
        )
        return filled(outline.result, results, backend.traced)

    def run(*arrays: Any) -> Any:
        if primitive.storage is Storage.OVERWRITES:
            arrays = (real.memory.copy_as_laid_out(arrays[0]), *arrays[1:])
        return bind(real)(*[filled(part, arrays) for part in positional])

    return scope.call_now(run, operands, NEEDS_SHAPE)


def kernel_call(kernel: Kernel[Any, *tuple[Any, ...]], spec: Spec, args: tuple[Any, ...]) -> Any:
    if isinstance(kernel, Shortcut):
        return kernel.generic(spec, *args)
    simpler = _SIMPLER.get(kernel)
    result = None if simpler is None else simpler(spec, *args)
    return step(kernel_step(kernel), spec, *args) if result is None else result

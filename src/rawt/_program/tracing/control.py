"""Recording loops and branches, each as one node that holds programs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from rawt import _dtypes
from rawt._core.base import FROZEN, MUTABLE, RawTensor, new
from rawt._core.weak import WeakTensor, weakened
from rawt._core.writing import storable, store
from rawt._errors import ShapeError
from rawt._program.form import Primitive, Program, Type
from rawt._program.primitives import COND, SCAN, WHILE
from rawt._program.tracing.backend import traced
from rawt._program.tracing.carry import Carry, as_tensor, leaves_like, mismatch, settled, type_of
from rawt._program.tracing.freezing import frozen
from rawt._program.tracing.lifting import InnerScope, Lifted, TensorScope, same_kind
from rawt._program.tracing.samples import FirstStep
from rawt._program.tracing.scope import Body, closed, current, refusal
from rawt._program.tracing.tracer import Tracer
from rawt._program.trees import flatten, paths, unflatten
from rawt._typing import Array
from rawt.ops.creation.importing import asarray


def _outer() -> TensorScope:
    return cast("TensorScope", current())


def _added(
    primitive: Primitive,
    operands: Sequence[Tracer],
    types: Sequence[Type],
    bodies: dict[str, Body],
    **options: Any,
) -> list[Tracer]:
    programs, captured = closed(*bodies.values())
    return holding(
        primitive, [*operands, *captured], types, **dict(zip(bodies, programs)) | options
    )


def holding(
    primitive: Primitive, operands: Sequence[Tracer], types: Sequence[Type], **options: Any
) -> list[Tracer]:
    """The results of a node that has programs among its options."""
    programs = [x for x in options.values() if type(x) is Program]
    arguments, values = frozen(operands, options)
    place = next((x.spec for x in (*types, *(x.type for x in values))), None)
    has_effect = any(program.has_effects for program in programs)
    if not (types or has_effect):
        return []
    spec = place or _any_spec(programs)
    return current().add(primitive, spec, arguments, values, types, None, has_effect, has_effect)


def _any_spec(programs: list[Program]) -> Any:
    return next(spec for program in programs for spec in program.specs)


def _flag(op: str, name: str, value: object) -> Tracer:
    t = as_tensor(op, name, value)
    if t.size != 1:
        raise ShapeError(
            f"{op}: {name} has shape {t.shape}, and must be one value; reduce it with any or all, "
            "or choose element by element with rawt.where"
        )
    return cast("Tracer", t.reshape(()).astype(_dtypes.bool_, copy=False)._array)


def scan(
    op: str,
    step: Callable[[RawTensor, Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Sequence[RawTensor],
    indices: range,
    reverse: bool,
) -> tuple[Any, Any]:
    """`step` maps the index, the carry and a row of each of `xs` to the carry and an output."""
    carry, whole = Carry(op, init), as_tensor(op, "the index", 0)._spec
    first = (indices[::-1] if reverse else indices)[0] if indices else indices.start
    for end in (indices.start, indices.stop):
        _dtypes.fit_scalar(op, end, whole.dtype)
    start = whole.constant(first)
    bounds = indices.start, max(indices.stop - 1, indices.start)
    while True:
        scope = InnerScope(op, _outer(), repeats=True)
        with scope.entered():
            index = scope.input(start.type._replace(bounds=bounds), FirstStep(start))
            rows = [
                scope.input(Type(x.shape[1:], type_of(x).spec), FirstStep(x._array, first))
                for x in xs
            ]
            parameters, state = carry.entered(scope, MUTABLE)
            given = [new(row, x._spec, FROZEN) for row, x in zip(rows, xs)]
            state, y = step(weakened(new(index, whole, FROZEN)), state, given)
            leaves, structure = flatten(y)
            names = paths(structure, "the output")
            ys = [settled(as_tensor(op, name, leaf))._array for name, leaf in zip(names, leaves)]
            outputs = carry.left(scope, state)
        if outputs is not None:
            break
        carry.revise()
    stacked = [Type((len(indices), *y.shape), y.type.spec) for y in ys]
    for kind in stacked:
        kind.spec.require_room(op, kind.shape)
    results = _added(
        SCAN,
        [*carry.arrays(), *(x._array for x in xs)],
        [*(x.type for x in parameters), *stacked],
        {"body": (scope, [index, *parameters, *rows], [*outputs, *ys])},
        carries=len(parameters),
        xs=len(xs),
        start=indices.start,
        length=len(indices),
        reverse=reverse,
    )
    tensors = [new(y, traced(y.type.spec)) for y in results[len(parameters) :]]
    return carry.finished(results[: len(parameters)]), unflatten(structure, tensors)


def while_loop(
    op: str, test: Callable[[Any], Any], step: Callable[[Any], Any], carry: Carry, most: int | None
) -> Any:
    while True:
        body = InnerScope(op, _outer(), repeats=True)
        with body.entered():
            parameters, state = carry.entered(body, MUTABLE)
            outputs = carry.left(body, step(state))
        if outputs is not None:
            break
        carry.revise()
    asking = InnerScope(op, _outer(), repeats=True)
    with asking.entered():
        given, state = carry.entered(asking, FROZEN)
        flag = _flag(op, "the result of cond_fun", test(state))
        if asking.written():
            raise refusal(op, "cond_fun writes to a tensor; move the write into body_fun")
    bodies: dict[str, Body] = {"test": (asking, given, [flag]), "body": (body, parameters, outputs)}
    types = [x.type for x in parameters]
    return carry.finished(_added(WHILE, carry.arrays(), types, bodies, max_steps=most))


def _common(op: str, name: str, first: RawTensor, second: RawTensor) -> RawTensor:
    """The one of two branches' results whose dtype and shape the other must have or take."""
    tensors = [t for t in (first, second) if type(t) is not WeakTensor]
    if not tensors:
        return max(first, second, key=lambda t: _dtypes.KIND_RANK[t.dtype.kind])
    problem = f"{name} is {{}} from true_fun and {{}} from false_fun"
    if error := mismatch(op, problem, first, second):
        raise error
    return tensors[0]


def cond(op: str, pred: object, branches: Sequence[Callable[[], Any]]) -> Any:
    flag, scopes = _flag(op, "pred", pred), [InnerScope(op, _outer(), False) for _ in branches]
    written: dict[int, Lifted] = {}
    results: list[list[RawTensor]] = []
    for scope, branch in zip(scopes, branches):
        with scope.entered():
            result = branch()
            if not results:
                structure = flatten(result)[1]
                names = paths(structure, "the result")
            need = "{} is {} from true_fun and {} from false_fun; return the same from both"
            leaves = leaves_like(op, need, structure, result, "the result")
            tensors = [as_tensor(op, name, leaf) for name, leaf in zip(names, leaves)]
            results.append([same_kind(new(t._array, t._spec), t) for t in tensors])  # no views
            written |= scope.written()
    models = [_common(op, name, *pair) for name, *pair in zip(names, *results)]
    bodies: dict[str, Body] = {}
    for name, scope, tensors in zip(("if_true", "if_false"), scopes, results):
        with scope.entered():
            outputs: list[Array] = [
                storable(op, t, model._spec) for t, model in zip(tensors, models)
            ]
            for key, lifted in written.items():
                outputs.append(
                    (scope.outside[key].proxy if key in scope.outside else lifted.outer)._array
                )
        bodies[name] = scope, [], outputs
    values = _added(COND, [flag], [Type(*x.type[:2]) for x in outputs], bodies)
    for lifted, value in zip(written.values(), values[len(models) :]):
        store(lifted.outer, value)
    made = [new(value, model._spec) for value, model in zip(values, models)]
    finished = [asarray(weakened(t)) if type(m) is WeakTensor else t for t, m in zip(made, models)]
    return unflatten(structure, finished)

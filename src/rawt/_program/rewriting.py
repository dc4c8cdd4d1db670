"""What transforms of programs share: recording a program's nodes again, changed or as they are."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from rawt._config import of_kernels, overridden
from rawt._core.spec import Spec
from rawt._program.arguments import filled
from rawt._program.form import Node, Operation, Primitive, Program, Type
from rawt._program.graph import program_of
from rawt._program.primitives import CALL, CHECKPOINT, COND, NATIVE, SCAN, WHILE
from rawt._program.running.inlining import inlined
from rawt._program.tracing.backend import traced
from rawt._program.tracing.control import holding
from rawt._program.tracing.freezing import frozen_part
from rawt._program.tracing.scope import Scope, current, made_current
from rawt._program.tracing.tracer import Tracer
from rawt._typing import Shape

T = TypeVar("T")
Values = list[Tracer]
Flags = tuple[bool, ...]


def spec_of(x: Tracer) -> Spec:
    """The spec that an op would have for `x`."""
    return traced(x.type.spec)


def zeros(kind: Type) -> Tracer:
    made: Tracer = traced(kind.spec).zeros(kind.shape)
    return made


def types_of(values: Iterable[Tracer]) -> list[Type]:
    return [Type(*x.type[:2]) for x in values]


def stacked(count: int, kind: Type) -> Type:
    return Type((count, *kind.shape), kind.spec)


def chosen(items: Iterable[T], flags: Iterable[object]) -> list[T]:
    return [item for item, flag in zip(items, flags) if flag]


def spread(items: Iterable[T], flags: Iterable[object]) -> list[T | None]:
    """Undoes `chosen`, with None in the gaps."""
    remaining = iter(items)
    return [next(remaining) if flag else None for flag in flags]


def cut(items: Sequence[T], *counts: int) -> list[list[T]]:
    """Runs of these lengths, and then the rest."""
    runs, start = [], 0
    for count in counts:
        runs.append(list(items[start : start + count]))
        start += count
    return [*runs, list(items[start:])]


@cache
def _parameters(primitive: Primitive) -> tuple[str, ...]:
    define = primitive.define
    return tuple(inspect.signature(define).parameters)[1:] if define else ()


class Step:
    """An operation, with the traced values that it is now to take."""

    def __init__(self, operation: Operation, operands: Values, types: Sequence[Type]) -> None:
        self.operation, self.operands, self.types = operation, operands, types
        self.primitive, self.name = operation.primitive, operation.primitive.name
        self.option = operation.option

    def on(self, operands: Values, types: Sequence[Type] | None = None) -> Step:
        return Step(self.operation, operands, self.types if types is None else types)

    @cached_property
    def args(self) -> list[Any]:
        return [filled(part, self.operands, traced) for part in self.operation.positional]

    @cached_property
    def kwargs(self) -> dict[str, Any]:
        return {name: filled(part, self.operands, traced) for name, part in self.operation.keywords}

    @cached_property
    def named(self) -> dict[str, Any]:
        """The keyword arguments, or a kernel's arguments by the names of its parameters."""
        return dict(zip(_parameters(self.primitive), self.args)) | self.kwargs

    def with_argument(self, name: str | int, value: Any) -> Step:
        """For an argument that holds no array, by its name or its place."""
        operation, names, part = self.operation, _parameters(self.primitive), frozen_part(value, [])
        if isinstance(name, str) and name not in names:
            keywords = dict(operation.keywords) | {name: part}
            return Step(
                operation._replace(keywords=tuple(keywords.items())), self.operands, self.types
            )
        positional = list(operation.positional)
        positional[names.index(name) if isinstance(name, str) else name] = part
        return Step(operation._replace(positional=tuple(positional)), self.operands, self.types)

    @property
    def axes(self) -> Shape:
        """Those of the first operand that an argument `axis` or `axes` names; by default all."""
        rank, default = self.operands[0].ndim, -1 if self.name in ("sort", "argsort") else None
        axes = self.named.get("axis", self.named.get("axes", default))
        if axes is None:
            return tuple(range(rank))
        return tuple([axis % rank for axis in ((axes,) if isinstance(axes, int) else axes)])

    def results(self) -> Values:
        operation = self.operation
        is_unique = self.primitive is NATIVE or bool(operation.line and operation.programs)
        return current().call(operation, self.operands, self.types, is_unique)

    @contextmanager
    def as_recorded(self) -> Iterator[None]:
        """The settings that the operation was recorded under."""
        operation = self.operation
        with ExitStack() as stack:
            stack.enter_context(overridden(dict(operation.settings)))
            stack.enter_context(np.errstate(**dict(operation.errstate or ())))
            stack.enter_context(operation.spec.tracing.in_mode(operation.mode))
            yield

    def definition(self, define: Callable[..., Any] | None = None) -> Program:
        """The same work in smaller nodes. By default it is the step's own definition."""
        operation, function = self.operation, define or self.primitive.define
        assert function is not None

        def defined(*operands: Tracer) -> Values:
            step, outputs = self.on(list(operands)), []  # type: ignore[var-annotated]
            with self.as_recorded():
                frozen_part(function(traced(operation.spec), *step.args, **step.kwargs), outputs)
                return [traced(kind.spec).cast(x) for kind, x in zip(self.types, outputs)]

        program = recorded(defined, [x.type for x in self.operands])
        nodes = [  # an error is still reported at the user's line
            node._replace(operation=node.operation._replace(line=operation.line))
            if node.operation.line and operation.line
            else node
            for node in program.nodes
        ]
        return Program(program.types, program.inputs, tuple(nodes), program.outputs)

    def alone(self) -> Program:
        types = [x.type for x in self.operands]
        return recorded(lambda *operands: self.on(list(operands)).results(), types)


def step_of(program: Program, node: Node, values: dict[int, Tracer]) -> Step:
    types = [program.types[slot] for slot in node.results]
    return Step(node.operation, [values[slot] for slot in node.operands], types)


def run(program: Program, inputs: Sequence[Tracer]) -> Values:
    """Record the program's nodes in the present scope."""
    values = dict(enumerate(inputs))
    for node in program.nodes:
        values.update(zip(node.results, step_of(program, node, values).results()))
    return [values[slot] for slot in program.outputs]


@contextmanager
def apart(order: int = 0) -> Iterator[Scope]:
    """A scope that takes nothing from the present one, and is differentiated `order` times more."""
    outer = current()
    with outer.root.apart() as scope, made_current(scope):
        scope.op, scope.order, scope.errstate = outer.op, outer.order + order, outer.errstate
        yield scope


def recorded(function: Callable[..., Sequence[Tracer]], types: Iterable[Type]) -> Program:
    """The program of a function that reaches no traced value but its arguments."""
    with apart() as scope:
        inputs = [scope.input(kind) for kind in types]
        outputs = function(*inputs)
        return program_of(inputs, scope.needs(outputs)[0], outputs)


def scanned(
    step: Callable[[Tracer, Values, Values, Values], Values],
    carries: Values,
    xs: Values,
    others: Values,
    like: Step | int,
    is_turned: bool = False,
) -> Values:
    """A scan over the indices of another, or over so many from 0.

    `step` maps the index, the carries, the rows and the others to the next carries and the outputs.
    """
    start, length, reverse = (
        (0, like, False)
        if isinstance(like, int)
        else map(like.option, ("start", "length", "reverse"))
    )
    place = (carries + xs + others)[0].type.spec.indices
    index = place if isinstance(like, int) else like.option("body").types[0].spec

    def body(i: Tracer, *inputs: Tracer) -> Values:
        return step(i + start if start else i, *cut(inputs, len(carries), len(xs)))

    rows = [Type(x.shape[1:], x.type.spec) for x in xs]
    counter = Type((), index, (0, max(length - 1, 0)))
    program = recorded(body, [counter, *types_of(carries), *rows, *(x.type for x in others)])
    ys = [stacked(length, kind) for kind in program.output_types[len(carries) :]]
    for kind in ys:
        kind.spec.require_room(current().op, kind.shape)
    return holding(
        SCAN,
        carries + xs + others,
        types_of(carries) + ys,
        body=program,
        carries=len(carries),
        xs=len(xs),
        start=0,
        length=length,
        reverse=reverse != is_turned,
    )


def looped(
    test: Callable[[Values, Values], Tracer],
    step: Callable[[Values, Values], Values],
    carries: Values,
    others: Values,
    most: int | None,
) -> Values:
    """A `while`. Both functions take the carries and the others."""
    count, types = len(carries), [*types_of(carries), *(x.type for x in others)]
    asking = recorded(lambda *inputs: [test(*cut(inputs, count))], types)
    body = recorded(lambda *inputs: step(*cut(inputs, count)), types)
    return holding(WHILE, carries + others, types[:count], test=asking, body=body, max_steps=most)


def branched(flag: Tracer, branch: Callable[[int, Values], Values], operands: Values) -> Values:
    """A `cond`: `branch(0, operands)` if the flag is true, and else `branch(1, operands)`."""
    types = [x.type for x in operands]
    first, second = (recorded(lambda *x, k=k: branch(k, list(x)), types) for k in range(2))
    return holding(COND, [flag, *operands], first.output_types, if_true=first, if_false=second)


def checkpointed(function: Callable[..., Values], operands: Values, is_again: bool) -> Values:
    body = recorded(function, [x.type for x in operands])
    return holding(CHECKPOINT, operands, body.output_types, body=body, is_again=is_again)


def _transformed(transform: Callable[..., T], order: int, program: Program, *options: Any) -> T:
    with apart(order):
        return transform(inlined(program), *options)


@lru_cache(maxsize=128)
def _remembered(context: Hashable, *arguments: Any) -> Any:
    return _transformed(*arguments)


def transformed(transform: Callable[..., T], order: int, program: Program, *options: Any) -> T:
    """`transform(program, *options)`, which takes derivatives of that `order`.

    What is recorded anew at each call is transformed only once.
    """
    scope = current()
    if scope.root.is_kept or NATIVE in program.primitives:  # it may hold the user's data
        return _transformed(transform, order, program, *options)
    modes = [spec.tracing.mode() for spec in program.specs]
    context = scope.op, scope.order > 0, scope.errstate, of_kernels(), frozenset(modes)
    return _remembered(context, transform, order, program, *options)  # type: ignore[no-any-return]


def called(program: Program, operands: Sequence[Tracer]) -> Values:
    """`run`, as one node, so that the time does not depend on the program."""
    return holding(CALL, operands, program.output_types, body=program)

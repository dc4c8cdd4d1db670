"""`custom_vjp`: give a function a gradient of your own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, Protocol, overload

from rawt._core.base import RawTensor
from rawt._core.recording import recorder
from rawt._program.primitives import CUSTOM
from rawt._program.rewriting import chosen, cut, recorded, run, spread
from rawt._program.tracing.backend import traced
from rawt._program.tracing.control import holding
from rawt._program.tracing.scope import current, refusal
from rawt._program.tracing.staging import Stage, Staged, staged, tensors_of
from rawt._program.tracing.tracer import Tracer
from rawt._program.trees import described, flatten, members
from rawt._transforms.differentiated import matching
from rawt._transforms.once import run_once
from rawt._transforms.portable import Call
from rawt._transforms.results import Anything, Tensors
from rawt._transforms.wrapping import require_functions, with_own_code
from rawt.ops.creation.filling import zeros_like
from rawt.shapes._arguments import as_sizes

_OP = "custom_vjp"
_LIBRARY_ORDER = 2  # how often PyTorch or JAX is taken to differentiate a function at most


class Custom(Protocol):
    """What `custom_vjp` gives a type checker."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Set the rule."""


class _RuleStage(Stage):
    """`fwd` and `bwd` are differentiated once less than their function, which they may call."""

    is_detached = True

    def __init__(self, by_library: int, can_read: bool) -> None:
        super().__init__(_OP, derivatives=-min(current().order, 1))
        self.by_library = max(by_library - (self.order == self.parent.order), 0)
        self.is_last = by_library > 0 == self.by_library  # that the library can follow
        self.can_read &= can_read


def _rule_stage() -> _RuleStage | None:
    scope: Any = current()
    while scope is not None and type(scope) is not _RuleStage:
        scope = scope.parent
    return scope


def _left_to_library(tensors: Sequence[RawTensor]) -> int:
    """How often the tensors' own library may yet differentiate them."""
    if not any(t._spec.backend.target.tracing.takes_gradients for t in tensors):  # type: ignore[attr-defined]
        return 0
    if stage := _rule_stage():
        return stage.by_library
    root = current().root
    given = [lifted.outer for lifted in root.outside.values()]
    return _LIBRARY_ORDER if root.is_kept or any(map(_may_need_gradient, given)) else 0


def _may_need_gradient(t: RawTensor) -> bool:
    return t.dtype.kind in "fc" and t._spec.tracing.may_need_gradient(t._array)


def _pure(stage: Stage, name: str, function: Any, given: Sequence[RawTensor]) -> Staged:
    found = staged(stage, function, given, are_varied=stage.order > 0)
    if found.written:
        raise refusal(_OP, f"{name} writes to a tensor that it did not make; clone() that first")
    return found


def _cotangents(name: str, found: Any, argument: Any, path: str) -> list[Tracer]:
    """What `bwd` gave for the floats of an argument. None stands for zeros."""
    floats = [t for t in Anything(_OP, argument).tensors if t.dtype.kind in "fc"]
    if found is None or not floats:
        return [zeros_like(t)._array for t in floats]
    own, given = members(found), members(argument)
    if given is None:
        return matching(_OP, f"what bwd of {name} gives", found, None, [path], floats)
    keys = given[0] or range(len(given[1]))
    by_key = {} if own is None else dict(zip(own[0] or range(len(own[1])), own[1]))
    if by_key.keys() != set(keys):
        raise TypeError(
            f"{_OP}: bwd of {name} gives {described(flatten(found)[1])} for {path}; it must give "
            f"{described(flatten(argument)[1])}, with a gradient or None for each"
        )
    pairs = zip(keys, given[1])
    return [
        x for key, item in pairs for x in _cotangents(name, by_key[key], item, f"{path}[{key!r}]")
    ]


def _node(first: Staged, second: Staged, results: int, arguments: int, taken: int) -> list[Tracer]:
    """What `bwd` takes from outside, beyond its `taken` parameters, is among the residuals."""
    operands, kinds = first.operands + second.operands[taken:], first.program.output_types

    def forward(*inputs: Tracer) -> list[Tracer]:
        own, later = cut(inputs, len(first.operands))
        return run(first.program, own) + later

    def backward(*inputs: Tracer) -> list[Tracer]:
        kept, outside, cotangents = cut(inputs, len(kinds) - results, len(second.operands) - taken)
        return run(second.program, kept + cotangents + outside)

    program = recorded(forward, [x.type for x in operands])
    later = program.output_types[results:] + [kind for kind in kinds[:results] if kind.is_float]
    halves = {"forward": program, "backward": recorded(backward, later)}
    return holding(CUSTOM, operands, kinds[:results], **halves, arguments=arguments)


class _Rule:
    def __init__(self, f: Callable[..., Any], static: Sequence[int]) -> None:
        self.f, self.static = f, static
        self.name = getattr(f, "__name__", "the function")
        self.halves: tuple[Callable[..., Any], Callable[..., Any]] | None = None

    def define(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        require_functions("defvjp", fwd=fwd, bwd=bwd)
        self.halves = fwd, bwd

    def positional(self, args: Any, kwargs: Any) -> tuple[Any, ...]:
        """Defaults are filled in, as `fwd` takes every argument."""
        bound = inspect.signature(self.f).bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs:
            raise TypeError(f"{_OP}: {self.name} has keyword-only parameters; make them positional")
        return bound.args

    def call(self, args: Any, kwargs: Any) -> Any:
        if self.halves is None:
            raise TypeError(f"{_OP}: {self.name} has no rule yet; call its defvjp(fwd, bwd) first")
        this = Call(_OP, deep=True)
        args = this.wrapped(self.positional(args, kwargs))
        with this.defaults():
            tensors = [x for x in flatten(args)[0] if isinstance(x, RawTensor)]
            if recorder.get() is None and not any(map(_may_need_gradient, tensors)):
                result = self.f(*args)
            else:
                result = run_once(_OP, lambda: self._recorded(args))
        return result if this.place is None else this.unwrapped(result)

    def _recorded(self, args: Sequence[Any]) -> Any:
        static = [place % len(args) for place in self.static]
        places = [place for place in range(len(args)) if place not in static]
        arguments = Anything(_OP, tuple([args[place] for place in places]))
        given = arguments.tensors
        by_library = _left_to_library(given)
        assert self.halves is not None
        (fwd, bwd), ruled, made = self.halves, len(given), list[Any]()
        if not (by_library or any(t._array.is_active for t in given)):
            if not ((stage := _rule_stage()) and stage.is_last):
                return self.f(*args)
            # A rule for no argument, so that one more derivative raises.
            fwd, bwd, ruled = lambda *x: (self.f(*x), None), lambda *_: None, 0

        def forward(parameters: list[RawTensor]) -> list[RawTensor]:
            pair = fwd(
                *(dict(enumerate(args)) | dict(zip(places, arguments.like(parameters)))).values()
            )
            if not (isinstance(pair, tuple | list) and len(pair) == 2):
                raise TypeError(f"{_OP}: fwd of {self.name} must return a pair (result, residuals)")
            made.extend([Tensors(_OP, "the result", pair[0]), Anything(_OP, pair[1])])
            return made[0].tensors + made[1].tensors  # type: ignore[no-any-return]

        first = _pure(_RuleStage(by_library, can_read=True), "fwd", forward, given)
        result, residuals = made
        floats = [kind.is_float for kind in first.program.output_types[: len(result.tensors)]]

        def backward(parameters: list[RawTensor]) -> list[RawTensor]:
            kept, cotangents = cut(parameters, len(residuals.tensors))
            fixed = [args[place] for place in static]
            found = bwd(*fixed, residuals.like(kept), result.like(spread(cotangents, floats)))
            return tensors_of(_cotangents(self.name, found, arguments.like(given), "the arguments"))

        # If `bwd` calls `native`, that is shown the residuals and cotangents of ones.
        ones = [traced(x.spec).full(x.shape, 1) for x in chosen(first.program.output_types, floats)]
        samples = residuals.tensors + tensors_of(ones)
        second = _pure(_RuleStage(by_library, can_read=False), "bwd", backward, samples)
        return result.like(tensors_of(_node(first, second, len(floats), ruled, len(samples))))


def call_with_rule(op: str, rule: _Rule, args: Any, kwargs: Any) -> Any:
    return rule.call(args, kwargs)


@overload
def custom_vjp(f: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> Custom: ...
@overload
def custom_vjp(*, nondiff_argnums: Sequence[int]) -> Callable[[Callable[..., Any]], Custom]: ...
def custom_vjp(f: Callable[..., Any] | None = None, nondiff_argnums: Sequence[int] = ()) -> Any:
    """Give a function your own rule for its gradient, which `backward()` and `jax.grad` follow too.

    Set the rule with the result's `defvjp(fwd, bwd)`. `fwd` takes the function's arguments and
    gives `(result, residuals)`. `bwd(residuals, g)` takes the result's cotangent, and gives a tuple
    with a gradient or None for each argument. `bwd` cannot branch on a tensor.

    Args:
        f: such as a routine called through `native`, or one whose own gradient is unstable.
        nondiff_argnums: the places of arguments that get no gradient. `bwd` takes those first.

    >>> @rawt.custom_vjp
    ... def straight_round(x):
    ...     return rawt.round(x)
    >>> straight_round.defvjp(lambda x: (rawt.round(x), None), lambda _, g: (g,))
    >>> rawt.grad(lambda x: 3 * straight_round(x))(1.2).item()
    3.0
    """
    if f is None:
        return partial(custom_vjp, nondiff_argnums=nondiff_argnums)
    require_functions(_OP, f=f)
    rule = _Rule(f, as_sizes(_OP, "nondiff_argnums", nondiff_argnums))

    @wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return call_with_rule(_OP, rule, args, kwargs)

    call.defvjp = rule.define  # type: ignore[attr-defined]
    return with_own_code(call)

"""Derivatives, with JAX's names and meanings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rawt._core.base import RawTensor
from rawt._core.operands import tensor
from rawt._errors import DTypeError
from rawt._program.derivatives import programs
from rawt._program.rewriting import called
from rawt._program.tracing.staging import tensors_of
from rawt._program.tracing.tracer import Tracer
from rawt._program.trees import flatten, unflatten
from rawt._transforms.differentiated import Argnums, Differentiated, checked_argnums, matching
from rawt._transforms.once import portably, run_once
from rawt._transforms.portable import Call
from rawt._transforms.wrapping import require_functions, standing_for
from rawt.ops.creation.filling import zeros_like


def call_grad(op: str, f: Any, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any) -> Any:
    def record(args: Any, kwargs: Any) -> Any:
        this = Differentiated(op, f, argnums, has_aux, args, kwargs)
        this.require_real_scalar()
        (value,), aux, found = this.run(this.transformed(programs.with_gradient))
        gradient = this.like_arguments(found)
        if op == "grad":
            return (gradient, aux) if has_aux else gradient
        return (value, aux) if has_aux else value, gradient

    return portably(op, record, args, kwargs)


def grad(
    f: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives the gradient of `f`, in the containers and dtypes of its argument.

    Outside `jit`, `f` may branch on values and index by masks. For a complex argument the gradient
    is PyTorch's: a step against it goes downhill.

    Args:
        f: gives one real number. It takes bare arrays or RawTensors, as with `portable`.
        argnums: the place of the argument to differentiate, which holds floats in tuples, lists,
            dicts or dataclasses. With a tuple of places there is a tuple of gradients.
        has_aux: `f` gives a pair `(number, aux)`, and the result is `(gradient, aux)`.

    >>> rawt.grad(lambda x: (x * x).sum())(rawt.asarray([1.0, 3.0])).tolist()
    [2.0, 6.0]
    """
    require_functions("grad", f=f)
    return standing_for(f, call_grad, "grad", checked_argnums("grad", argnums), bool(has_aux))


def value_and_grad(
    f: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives `(value, gradient)`, for little more than the gradient costs.

    Args:
        f, argnums: as for `grad`.
        has_aux: `f` gives a pair `(number, aux)`, and the result is `((number, aux), gradient)`.

    >>> value, gradient = rawt.value_and_grad(lambda x: x * x)(3.0)
    >>> value.item(), gradient.item()
    (9.0, 6.0)
    """
    op = "value_and_grad"
    require_functions(op, f=f)
    return standing_for(f, call_grad, op, checked_argnums(op, argnums), bool(has_aux))


def jvp(
    f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], *, has_aux: bool = False
) -> tuple[Any, ...]:
    """`f(*primals)`, and its derivative in the direction of `tangents`, by forward mode.

    Args:
        f: gives tensors, in any containers. One that is no float has a derivative of zeros.
        primals: a tuple of arguments, which hold floats.
        tangents: a tuple with the same containers, shapes and dtypes.
        has_aux: `f` gives a pair `(result, aux)`, and `aux` is returned third.

    >>> value, slope = rawt.jvp(lambda x: x**3, (2.0,), (1.0,))
    >>> value.item(), slope.item()
    (8.0, 12.0)
    """
    op = "jvp"
    require_functions(op, f=f)
    for name, value in (("primals", primals), ("tangents", tangents)):
        if not isinstance(value, tuple | list):
            raise TypeError(f"{op}: {name} must be a tuple, with an item for each argument of f")

    def record(primals: Any, tangents: Any) -> Any:
        this = Differentiated(op, f, range(len(primals)), has_aux, primals, {})
        names = [name for one in this.arguments for name in one.names]
        steps = matching(op, "tangents", tangents, flatten(primals)[1], names, this.varied)
        program = this.transformed(programs.with_tangents, len(this.kinds))
        results, aux, found = this.run(program, *steps)
        slopes = iter(tensors_of(found))
        moved = [next(slopes) if t.dtype.kind in "fc" else zeros_like(t) for t in results]
        return (this.result.like(results), this.result.like(moved), aux)[: 2 + bool(has_aux)]

    return portably(op, record, tuple(primals), tuple(tangents))  # type: ignore[no-any-return]


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)`, and the function that takes a cotangent of that back, by reverse mode.

    That function takes containers like the result, and gives a tuple with a gradient for each
    argument. It can be called many times, and keeps what it needs of the first pass.

    Args:
        f: gives tensors, in any containers.
        primals: its arguments, which hold floats.
        has_aux: `f` gives a pair `(result, aux)`, and `aux` is returned third.

    >>> value, pull_back = rawt.vjp(lambda x: x * x, rawt.asarray([1.0, 3.0]))
    >>> pull_back(rawt.asarray([1.0, 10.0]))[0].tolist()
    [2.0, 60.0]
    """
    op, outer = "vjp", Call("vjp", deep=True)
    require_functions(op, f=f)
    primals, plan = outer.wrapped(primals), list[Any]()

    def record() -> Any:
        this = Differentiated(op, f, range(len(primals)), has_aux, primals, {})
        forward, backward = this.transformed(programs.in_two_passes, len(this.kinds))
        results, aux, residuals = this.run(forward)
        plan.extend([backward, this.result.structure, this.result.names, this.kinds])
        return this.result.like(results), aux, tensors_of(residuals)

    with outer.defaults():
        result, aux, residuals = run_once(op, record)
    back = partial(pulled_back, outer, flatten(primals)[1], residuals, *plan)
    result, aux = (result, aux) if outer.place is None else outer.unwrapped((result, aux))
    return (result, back, aux)[: 2 + bool(has_aux)]


def pulled_back(
    outer: Call,
    arguments: Any,
    residuals: list[RawTensor],
    backward: Any,
    structure: Any,
    names: list[str],
    kinds: Any,
    cotangent: Any,
) -> Any:
    this = Call("vjp", deep=True)
    cotangent = this.wrapped(cotangent)

    def record() -> Any:
        models = tensors_of([Tracer(kind, None) for kind in kinds])
        given = matching("vjp", "the cotangent", cotangent, structure, names, models)
        kept = [tensor("vjp", t)._array for t in residuals]
        return unflatten(arguments, tensors_of(called(backward, kept + given)))

    with outer.defaults():
        found = run_once("vjp", record)
    return found if this.keeps_wrapped or outer.place is None else outer.unwrapped(found)


def call_jacobian(op: str, f: Any, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any) -> Any:
    def record(args: Any, kwargs: Any) -> Any:
        this = Differentiated(op, f, argnums, has_aux, args, kwargs)
        takes_complex, count = any(t.dtype.kind == "c" for t in this.varied), len(this.varied)
        for name, (_, spec, _) in zip(this.result.names, this.kinds):
            if spec.dtype.kind not in ("f" if takes_complex else "fc"):
                remedy = "split it into real and imaginary parts, or use jvp or vjp"
                raise DTypeError(
                    f"{op}: {name} is {spec.dtype}"
                    + (
                        f", and so is an argument; {remedy}"
                        if spec.dtype.kind == "c"
                        else "; return floats, and the rest with has_aux=True"
                    )
                )
        _, aux, blocks = this.run(this.transformed(programs.with_jacobian, len(this.kinds)))
        rows = [this.like_arguments(blocks[k : k + count]) for k in range(0, len(blocks), count)]
        return (this.result.like(rows), aux) if has_aux else this.result.like(rows)

    return portably(op, record, args, kwargs)


def jacobian(
    f: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives the derivative of each element of the result by each of the argument.

    Its shape is the result's followed by the argument's, and its containers nest likewise. It is
    found by forward mode unless the result has fewer elements than the argument.

    Args:
        f: gives floats, in any containers. The result or the argument may be complex, not both.
        argnums, has_aux: as for `grad`.

    >>> rawt.jacobian(lambda x: x * x[0])(rawt.asarray([2.0, 3.0])).tolist()
    [[4.0, 0.0], [3.0, 2.0]]
    """
    op = "jacobian"
    require_functions(op, f=f)
    return standing_for(f, call_jacobian, op, checked_argnums(op, argnums), bool(has_aux))


def hessian(
    f: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives the second derivatives of `f`: the Jacobian of its Jacobian.

    Args:
        f: takes real floats. If it gives one number, a vector of N gives an (N, N) matrix.
        argnums, has_aux: as for `grad`.

    >>> rawt.hessian(lambda x: x[0] ** 2 * x[1])(rawt.asarray([2.0, 3.0])).tolist()
    [[6.0, 4.0], [4.0, 0.0]]
    """
    op = "hessian"
    require_functions(op, f=f)
    options = op, checked_argnums(op, argnums), bool(has_aux)
    return standing_for(standing_for(f, call_jacobian, *options), call_jacobian, *options)

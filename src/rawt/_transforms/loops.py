"""Loops and branches that are recorded once, with JAX's names and meanings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.weak import weakened
from rawt._errors import ShapeError
from rawt._program.tracing import control
from rawt._program.tracing.carry import Carry, as_tensor, leaves_like, mismatch
from rawt._program.trees import flatten, paths, unflatten
from rawt._transforms.once import portably
from rawt._transforms.wrapping import require_functions
from rawt.ops.manipulation.joining import concat, flip, stack
from rawt.ops.manipulation.reshaping import moveaxis
from rawt.shapes._arguments import as_axis, as_int


def _mapped(op: str, xs: Any, axis: int, lengths: dict[str, int]) -> tuple[list[RawTensor], Any]:
    """The leaves of `xs`, and its structure. Their lengths are added to `lengths`."""
    leaves, structure = flatten(xs)
    tensors = []
    for name, leaf in zip(paths(structure, "xs"), leaves):
        t = as_tensor(op, name, leaf)
        if not t.ndim:
            raise ShapeError(f"{op}: {name} has no axis to go along; pass a tensor with one")
        lengths[name] = t.shape[as_axis(op, axis, t.shape)]
        tensors.append(t)
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} gives {length}" for name, length in lengths.items())
        raise ShapeError(f"{op}: the numbers of steps differ: {listed}; make them equal")
    return tensors, structure


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each row `x` of `xs`, and stack the `y`s.

    `f` is recorded once, so the time to start does not depend on the number of steps.

    Args:
        f: gives the next carry, with the same shapes and dtypes, and an output or None.
        init: the first carry: tensors and numbers, in any containers. It is not changed. A Python
            number takes the dtype and shape that `f` gives it.
        xs: tensors of one length, in any containers, or None.
        length: the number of steps, if there is no `xs`.
        reverse: go from the last row to the first. Each output keeps the place of its row.

    Returns:
        The last carry, and the outputs with the steps along a new first axis.

    >>> total, running = rawt.scan(lambda c, x: (c + x, c + x), 0, rawt.asarray([1, 2, 3]))
    >>> total.item(), running.tolist()
    (6, [1, 3, 6])
    """
    op = "scan"
    require_functions(op, f=f)

    def record(init: Any, xs: Any) -> Any:
        lengths = {} if length is None else {"length": as_int(op, "length", length, 0)}
        tensors, structure = _mapped(op, xs, 0, lengths)
        if not lengths:
            raise ValueError(f"{op}: the number of steps is unknown; pass xs or length")

        def step(index: RawTensor, carry: Any, rows: list[RawTensor]) -> tuple[Any, Any]:
            result = f(carry, unflatten(structure, rows))
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(
                    f"{op}: f must return a pair (carry, y), not {type(result).__name__}; return "
                    "(carry, None) if there is no output"
                )
            return result

        return control.scan(op, step, init, tensors, range(max(lengths.values())), bool(reverse))

    return portably(op, record, init, xs)  # type: ignore[no-any-return]


def _bound(op: str, name: str, value: Any) -> RawTensor:
    t = as_tensor(op, name, value)
    _dtypes.require_kind(op, t.dtype, "iu", name)
    if t.ndim:
        raise ShapeError(f"{op}: {name} has shape {t.shape}; pass an int or a 0-d tensor")
    return weakened(t.astype(t._spec.indices.dtype))


def fori_loop(lower: Any, upper: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    """Run `carry = body(i, carry)` for each `i` from `lower` up to, but not including, `upper`.

    Args:
        lower, upper: ints, or 0-d integer tensors.
        body: is recorded once. Its `i` is a tensor that indexes and promotes as an int does. It may
            write to the carry, as in `carry[i] = x`, at the cost of just those elements.
        init: the first carry, as for `scan`.

    >>> def body(i, squares):
    ...     squares[i] = i * i
    ...     return squares
    >>> rawt.fori_loop(0, 4, body, rawt.zeros(4, dtype=rawt.int32)).tolist()
    [0, 1, 4, 9]
    """
    op = "fori_loop"
    require_functions(op, body=body)

    def record(lower: Any, upper: Any, init: Any) -> Any:
        if not isinstance(lower, RawTensor) and not isinstance(upper, RawTensor):
            steps = range(as_int(op, "lower", lower), as_int(op, "upper", upper))
            return control.scan(op, lambda i, x, _: (body(i, x), None), init, [], steps, False)[0]
        first, end = _bound(op, "lower", lower), _bound(op, "upper", upper)
        carry = Carry(op, init, counter=first)
        return control.while_loop(
            op, lambda x: x[0] < end, lambda x: (x[0] + 1, body(*x)), carry, None
        )[1]

    return portably(op, record, lower, upper, init)


def while_loop(
    cond_fun: Callable[[Any], Any],
    body_fun: Callable[[Any], Any],
    init: Any,
    *,
    max_steps: int | None = None,
) -> Any:
    """Run `carry = body_fun(carry)` for as long as `cond_fun(carry)` is true.

    Args:
        cond_fun: gives one bool.
        body_fun: gives the next carry, with the same shapes and dtypes. Both are recorded once.
        init: the first carry, as for `scan`.
        max_steps: stop after so many steps in any case. A reverse-mode gradient needs it.

    >>> rawt.while_loop(lambda x: x < 100, lambda x: x * 2, rawt.asarray(3)).item()
    192
    """
    op = "while_loop"
    require_functions(op, cond_fun=cond_fun, body_fun=body_fun)
    most = None if max_steps is None else as_int(op, "max_steps", max_steps, 0)
    return portably(
        op, lambda init: control.while_loop(op, cond_fun, body_fun, Carry(op, init), most), init
    )


def cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any
) -> Any:
    """`true_fun(*operands)` if `pred` is true, and otherwise `false_fun(*operands)`.

    Both are recorded. Only the chosen one runs, with its value checks and its writes.

    Args:
        pred: one value. To choose element by element, use `where`.
        true_fun, false_fun: give results of the same structure, shapes and dtypes.
        operands: anything that the two functions take.

    >>> x = rawt.asarray([4.0, 9.0])
    >>> rawt.cond(x.min() >= 0, rawt.sqrt, rawt.zeros_like, x).tolist()
    [2.0, 3.0]
    """
    op = "cond"
    require_functions(op, true_fun=true_fun, false_fun=false_fun)

    def record(pred: Any, *operands: Any) -> Any:
        return control.cond(op, pred, [lambda: true_fun(*operands), lambda: false_fun(*operands)])

    return portably(op, record, pred, *operands)


Leaves = list[RawTensor]


def scanned(combine: Callable[[Leaves, Leaves], Leaves], xs: Leaves) -> Leaves:
    """Along the first axis: combine neighbours, scan those, and fill in the even places."""
    count = len(xs[0])
    if count < 2:
        return xs
    odd = scanned(combine, combine([x[0 : count - 1 : 2] for x in xs], [x[1::2] for x in xs]))
    even = [x[:1] for x in xs]
    if count > 2:
        later = combine([x[: (count - 1) // 2] for x in odd], [x[2::2] for x in xs])
        even = [concat(pair) for pair in zip(even, later)]
    pairs = [stack([a[: count // 2], b], axis=1) for a, b in zip(even, odd)]
    woven = [x.reshape((count // 2 * 2, *x.shape[2:])) for x in pairs]
    return [concat([x, a[-1:]]) for x, a in zip(woven, even)] if count % 2 else woven


def associative_scan(
    f: Callable[[Any, Any], Any], xs: Any, reverse: bool = False, axis: int = 0
) -> Any:
    """The running results of an associative function, in about `2 * log2(n)` whole-tensor calls.

    Args:
        f: combines an earlier and a later part, each like `xs` but shorter, element by element.
        xs: tensors of one length along `axis`, in any containers.
        reverse: run from the end.
        axis: the axis to go along.

    >>> rawt.associative_scan(rawt.maximum, rawt.asarray([2, 1, 5, 3])).tolist()
    [2, 2, 5, 5]
    """
    op = "associative_scan"
    require_functions(op, f=f)

    def record(xs: Any) -> Any:
        tensors, structure = _mapped(op, xs, axis, {})
        if not tensors:
            raise ValueError(f"{op}: xs holds no tensor; pass at least one")

        def combine(earlier: Leaves, later: Leaves) -> Leaves:
            parts = [[moveaxis(x, 0, axis) for x in part] for part in (earlier, later)]
            result = f(*[unflatten(structure, [x.set_mutable(False) for x in p]) for p in parts])
            problem = "{} is {}, and f gives {}; keep its structure"
            leaves, combined = leaves_like(op, problem, structure, result, "xs"), []
            for name, given, leaf in zip(paths(structure, "xs"), parts[0], leaves):
                t = as_tensor(op, name, leaf)
                if error := mismatch(op, f"f takes {name} as {{}} and gives {{}}", given, t):
                    raise error
                combined.append(moveaxis(t, axis, 0))
            return combined

        def turned(x: RawTensor) -> RawTensor:
            return flip(x, axis=0) if reverse else x

        results = scanned(combine, [turned(moveaxis(x, axis, 0)) for x in tensors])
        return unflatten(structure, [moveaxis(turned(x), 0, axis).clone() for x in results])

    return portably(op, record, xs)

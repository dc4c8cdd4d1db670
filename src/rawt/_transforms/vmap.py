"""`vmap`: run a function of one example on a whole batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._program import trees
from rawt._program.batching.mapping import over_batch
from rawt._program.batching.rules import at_front
from rawt._program.rewriting import called, transformed
from rawt._program.tracing.backend import xp
from rawt._program.tracing.carry import as_tensor
from rawt._program.tracing.scope import refusal
from rawt._program.tracing.staging import Stage, staged
from rawt._program.tracing.tracer import copied
from rawt._transforms.once import portably
from rawt._transforms.results import Tensors
from rawt._transforms.wrapping import require_functions, standing_for
from rawt.ops.manipulation.reshaping import moveaxis
from rawt.shapes._arguments import as_int

_OP = "vmap"


def _axes(name: str, axes: Any, value: Any, path: str) -> list[int | None]:
    """One for each leaf of `value`. An int or None stands for all that is in its place."""
    wanted, found = trees.members(axes), trees.members(value)
    if wanted is None:
        return [None if axes is None else as_int(_OP, name, axes)] * len(trees.flatten(value)[0])
    if (
        found is None
        or len(found[1]) != len(wanted[1])
        or {*(found[0] or ())} != {*(wanted[0] or ())}
    ):
        raise ValueError(
            f"{_OP}: {name} has {axes!r} for {path}, which is "
            f"{trees.described(trees.flatten(value)[1])}; give an int, None, or the same containers"
        )
    keys = found[0] or range(len(found[1]))
    by_key = dict(zip(wanted[0] or keys, wanted[1]))
    return [
        axis
        for key, item in zip(keys, found[1])
        for axis in _axes(name, by_key[key], item, f"{path}[{key!r}]")
    ]


def _require_axis(name: str, path: str, axis: int, shape: tuple[int, ...]) -> None:
    if not -len(shape) <= axis < len(shape):
        raise ShapeError(
            f"{_OP}: {name} is {axis} for {path}, which has shape {shape}; name one of its axes, "
            "or None if it is the same for the whole batch"
        )


def _mapped(names: list[str], leaves: list[Any], axes: list[int | None]) -> dict[int, RawTensor]:
    """The mapped leaves by their places, each with its mapped axis first."""
    mapped = {}
    for place, axis in enumerate(axes):
        if axis is not None:
            t = as_tensor(_OP, names[place], leaves[place])
            _require_axis("in_axes", names[place], axis, t.shape)
            mapped[place] = moveaxis(t, axis, 0) if axis else t
    if not mapped:
        raise ValueError(f"{_OP}: no tensor is mapped; give in_axes an int for at least one")
    if len({t.shape[0] for t in mapped.values()}) > 1:
        sizes = ", ".join(f"{names[place]} has {t.shape[0]}" for place, t in mapped.items())
        raise ShapeError(
            f"{_OP}: the mapped axes differ in size: {sizes}; make them equal, or pass None in "
            "in_axes for an argument that is shared"
        )
    return mapped


def _record(f: Any, in_axes: Any, out_axes: Any, args: Any, kwargs: Any) -> Any:
    leaves, structure = trees.flatten((args, kwargs))
    names = trees.paths(trees.flatten(args)[1], "args") + trees.paths(
        trees.flatten(kwargs)[1], "kwargs"
    )
    axes = _axes("in_axes", in_axes, args, "args") + _axes("in_axes", 0, kwargs, "kwargs")
    mapped, results = _mapped(names, leaves, axes), []
    given = list(mapped.values())

    def function(parameters: list[RawTensor]) -> list[RawTensor]:
        members = dict(enumerate(leaves)) | dict(zip(mapped, parameters))
        args, kwargs = trees.unflatten(structure, list(members.values()))
        results.append(Tensors(_OP, "the result", f(*args, **kwargs)))
        return results[0].tensors

    recorded, size = staged(Stage(_OP, is_mapped=True), function, given), given[0].shape[0]
    if not all(any(t is one for one in given) for t in recorded.written):
        raise refusal(
            _OP,
            "the function writes to a tensor that the whole batch shares; map that tensor too, or "
            "return the values",
        )
    program, flags = transformed(over_batch, 0, recorded.program, len(given), size)
    (result,), values = results, called(program, recorded.operands)
    places = _axes("out_axes", out_axes, result.like(result.names), "the result")
    for k, axis in enumerate([*places, *[0] * len(recorded.written)]):
        if axis is not None:
            x = values[k] if flags[k] else copied(at_front(values[k], False, size))
            if axis:
                _require_axis("out_axes", result.names[k], axis, x.shape)
            values[k] = xp.moveaxis(x, 0, axis % x.ndim) if axis else x
        elif flags[k]:
            raise ValueError(
                f"{_OP}: out_axes is None for {result.names[k]}, which depends on a mapped "
                "argument; give it an axis"
            )
    return result.like(recorded.finished(values))


def call_mapped(op: str, f: Any, in_axes: Any, out_axes: Any, args: Any, kwargs: Any) -> Any:
    return portably(op, lambda *given: _record(f, in_axes, out_axes, *given), args, kwargs)


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """The function that gives `f` of each slice of its arguments, stacked, with no loop.

    `f` is recorded once, and each of its ops then takes the whole batch. It cannot branch on a
    mapped tensor; use `cond` or `where`. A random draw in it needs `step=`.

    Args:
        f: takes one slice of each mapped argument, and gives tensors in any containers.
        in_axes: the axis to map, or a tuple with an item for each positional argument: an axis,
            None if the argument is shared, or containers of those. Keyword arguments use axis 0.
        out_axes: where the results get the mapped axis, given likewise.

    >>> rows, weights = rawt.asarray([[1, 2], [3, 4]]), rawt.asarray([10, 1])
    >>> rawt.vmap(rawt.vecdot, in_axes=(0, None))(rows, weights).tolist()
    [12, 34]
    """
    require_functions(_OP, f=f)
    for name, axes in (("in_axes", in_axes), ("out_axes", out_axes)):
        for axis in trees.flatten(axes)[0]:
            as_int(_OP, name, axis)
    return standing_for(f, call_mapped, _OP, in_axes, out_axes)

"""Turning arguments into ints, shapes and axes, with errors that name the op."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from typing import Any

from rawt._errors import ShapeError, TraceError
from rawt._typing import Shape
from rawt.shapes._sizes import is_symbolic_int

MAX_AXES = 64  # NumPy's limit, and so every backend's
_EVERY_AXIS = [tuple(range(rank)) for rank in range(MAX_AXES + 1)]


def as_int(op: str, name: str, value: Any, least: int | None = None) -> int:
    if type(value) is int and (least is None or value >= least):
        return value
    try:
        number = operator.index(value)
    except TraceError:
        raise
    except TypeError:
        raise ValueError(f"{op}: {name} must be an int, not {value!r}") from None
    if least is not None and number < least:
        raise ValueError(f"{op}: {name} must be at least {least}, not {number}")
    return number


def as_size(op: str, name: str, value: Any, least: int | None = None) -> int:
    """As `as_int`, but a compiler's symbol stays one."""
    if is_symbolic_int(value) and (least is None or value >= least):
        return value  # type: ignore[no-any-return]
    return as_int(op, name, value, least)


def is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def as_ints(
    op: str, name: str, value: Any, least: int | None = None, read: Callable[..., int] = as_int
) -> tuple[int, ...]:
    """One int or any sequence of ints, as a tuple."""
    if type(value) is not tuple:
        value = tuple(value) if type(value) is not int and is_sequence(value) else (value,)
    for item in value:
        if type(item) is not int or (least is not None and item < least):
            return tuple([read(op, name, item, least) for item in value])
    return value  # type: ignore[no-any-return]


def as_sizes(op: str, name: str, value: Any, least: int | None = None) -> tuple[int, ...]:
    return as_ints(op, name, value, least, as_size)


def as_shape(op: str, value: Any, name: str = "shape") -> Shape:
    shape = as_ints(op, name, value, None, as_size)
    for size in shape:
        if size < 0:
            raise ShapeError(f"{op}: {name} {shape} has a negative size; sizes must be 0 or more")
    return shape


def as_pairs(op: str, name: str, value: Any, least: int | None = None) -> list[tuple[int, int]]:
    pairs = [as_sizes(op, name, pair, least) for pair in value] if is_sequence(value) else [()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{op}: {name} must be (before, after) pairs like [(1, 2)], not {value!r}")
    return [(before, after) for before, after in pairs]


def as_axis(op: str, value: Any, shape: Shape, added: int = 0) -> int:
    """A non-negative axis of `shape`, or of a result with `added` more axes."""
    axis, rank = value if type(value) is int else as_int(op, "axis", value), len(shape) + added
    if not -rank <= axis < rank:
        remedy = f"use {-rank} to {rank - 1}" if rank else "a 0-d tensor has no axes"
        raise IndexError(f"{op}: axis {axis} is out of range for shape {tuple(shape)}; {remedy}")
    return axis % rank


def as_axes(op: str, value: Any, shape: Shape, added: int = 0) -> tuple[int, ...]:
    """Distinct axes in the order given; None means all."""
    if value is None:
        return _EVERY_AXIS[len(shape)]
    if type(value) is int and -(rank := len(shape) + added) <= value < rank:
        return (value % rank,)
    axes: tuple[int, ...] = ()
    for axis in as_ints(op, "axis", value):
        axes += (as_axis(op, axis, shape, added),)
    if len(set(axes)) != len(axes):
        raise ValueError(f"{op}: axes {value} repeat for shape {tuple(shape)}; name each once")
    return axes


def as_flag(op: str, name: str, value: Any) -> bool:
    """A string or a mask given by mistake would otherwise count as true."""
    if type(value) is not bool and (is_sequence(value) or value not in (0, 1)):
        raise ValueError(f"{op}: {name} must be True or False, not {value!r}")
    return bool(value)


def require_choice(op: str, name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in tuple(choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{op}: {name} must be one of {listed}, not {value!r}")


def require_rank(op: str, shape: Shape, least: int, most: int | None = None) -> None:
    if len(shape) < least or (most is not None and len(shape) > most):
        wanted = f"exactly {least}" if least == most else f"at least {least}"
        raise ShapeError(f"{op}: needs {wanted} axes but got shape {tuple(shape)}; reshape it")


def require_few_axes(op: str, rank: int) -> None:
    if rank > MAX_AXES:
        raise ShapeError(f"{op}: a tensor has at most {MAX_AXES} axes, not {rank}; merge some")

"""What Dynamo reads in place of the ways into rawt. Each twin is first given its name."""

from __future__ import annotations

import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import torch

from rawt._config import overridden
from rawt._core.base import RawTensor
from rawt._dtypes import DType
from rawt._interop.dynamo import node
from rawt._interop.dynamo.support import torch_version
from rawt._transforms.nesting import map_nested, unwrapped
from rawt.ops._shared import results
from rawt.ops.random.generator import Generator

_LITERALS = (bool, int, float, complex, str, torch.dtype, torch.device, torch.Tensor)
# What Dynamo will hand to `node.tagged`. Before 2.12 it fails at an object of a user's class.
_CONSTANTS = (type, ModuleType, np.dtype, *([Generator] if torch_version() >= (2, 12) else []))

is_being_read = torch.compiler.is_dynamo_compiling


def _leave_graph(reason: str) -> None:
    node.break_graph(msg=f"rawt cannot compile {reason}")


def _encoded(value: Any, tensors: list[RawTensor]) -> Any:
    if isinstance(value, RawTensor):
        for place, t in enumerate(tensors):
            if t is value:
                return "same", place
        if not isinstance(value._array, torch.Tensor):
            _leave_graph("a tensor on another backend")
        tensors.append(value)
        return "tensor", value._array, value._access
    if isinstance(value, (tuple, list)):
        return "tuple" if isinstance(value, tuple) else "list", *[
            _encoded(item, tensors) for item in value
        ]
    if isinstance(value, (slice, range)):
        bounds = (value.start, value.stop, value.step)
        return "slice" if isinstance(value, slice) else "range", *[
            _encoded(bound, tensors) for bound in bounds
        ]
    # Only now, as `is` would pin the symbols in a slice.
    if isinstance(value, _LITERALS) or value is None or value is Ellipsis:
        return value
    if isinstance(value, np.ndarray):  # as which Dynamo also sees NumPy's scalars
        if value.ndim:
            _leave_graph("a NumPy array")
        return "number", torch.as_tensor(value)
    if isinstance(value, Generator) and value._traced_depth is not None:
        value._draws += 1
        return "generator", node.in_hex(value._identity), value._draws - 1, value._traced_depth
    if type(value) is DType:
        return "dtype", value.name
    encoded = node.tagged(value) if isinstance(value, _CONSTANTS) else None
    if encoded is None:
        _leave_graph(f"an argument of type {type(value).__name__}")
    return encoded


def _built(outcome: Any, tensors: list[RawTensor], outputs: Any) -> Any:
    tag = outcome[0]
    if tag == "tensor":
        t = object.__new__(RawTensor)
        t._array = _built(outcome[1], tensors, outputs)
        t._spec, t._access = _built(outcome[2], tensors, outputs), outcome[3]
        return t
    if tag == "sequence":
        items = [_built(item, tensors, outputs) for item in outcome[2]]
        if outcome[1] in results.BY_NAME:
            return results.BY_NAME[outcome[1]](*items)
        return items if outcome[1] == "list" else tuple(items)
    if tag == "constant":
        return outcome[1]
    if tag == "object":
        return getattr(node.returned, outcome[1])
    if tag == "block":
        return overridden(dict(outcome[1]))
    return (tensors if tag == "same" else outputs)[outcome[1]]


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    seed = kwargs.get("seed")
    has_changing_step = isinstance(kwargs.get("step"), (RawTensor, torch.Tensor))
    if isinstance(seed, Generator) and seed._traced_depth is None and not has_changing_step:
        _leave_graph(
            "a draw that would repeat, from a Generator made outside; pass step=, a tensor"
        )
    tensors: list[RawTensor] = []
    arguments = _encoded(args, tensors), _encoded(list(kwargs.items()), tensors)
    if not node.settings_key:  # never so, but Dynamo guards only what is used
        return None
    outputs = node.rawt_call(name, node.begin_call(), *arguments)
    status, result, changes = node.outcome_of_call()
    if status == "refused":  # so it runs uncompiled, and raises or reads the values
        _leave_graph(result)
    for place, array, access in changes:
        tensors[place]._array, tensors[place]._access = _built(array, tensors, outputs), access
    return _built(result, tensors, outputs)


def unwrap(name: str, t: RawTensor) -> Any:
    if node.is_mapping():  # only then does it matter who else holds the array
        call(name, t)
    return t._array


def argument(name: str, op: str, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return call("rawt.wrap", value)
    if isinstance(value, RawTensor):
        return value
    if isinstance(value, (*_LITERALS, type, np.dtype)):
        return None
    if value.ndim if isinstance(value, np.ndarray) else hasattr(value, "__array_namespace__"):
        _leave_graph("an array of another library")
    return None


def run_fused(name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """The compiler does the fusing."""
    args, kwargs = map_nested(
        lambda x: x if (t := argument(name, "fuse", x)) is None else t, (args, kwargs)
    )
    return function(*args, **kwargs)


def enter_block(name: str, block: overridden) -> None:
    node.open_block(block._changes)


def leave_block(name: str, block: overridden, *exception: object) -> None:
    node.close_block()


def seed_generator(name: str, generator: Generator, seed: int | None = None) -> None:
    if seed is None:
        return _leave_graph("a Generator with no seed, whose draws would repeat")
    generator._identity, generator._lock, depth = node.seeded(operator.index(seed))
    generator._draws, generator._children, generator._traced_depth = 0, 0, depth


def uncompiled(name: str, /, *args: Any, **kwargs: Any) -> None:
    _leave_graph(f"{name}, which changes state")


def same_dtype(name: str, dtype: DType, other: Any) -> bool:
    """Some versions of Dynamo do not find NumPy's types among the keys of a dict."""
    if type(other) is DType:
        return other is dtype
    may_be_dtype = isinstance(other, (str, type, np.dtype, torch.dtype))
    return may_be_dtype and node.tagged(other) == ("dtype", dtype.name)


def shown(name: str, /, *args: Any) -> None:
    _leave_graph(f"{name}, which reads values")


def as_sizes_only(name: str, function: Any, given: Any, args: Any, kwargs: Any) -> Any:
    """Dynamo asks `__torch_function__` about conversions too, which must give bare tensors."""
    if node.name_of(function) not in ("tensor", "as_tensor", "asarray", "from_dlpack"):
        return None
    for t in given:
        if not isinstance(t._array, torch.Tensor):
            _leave_graph("a tensor on another backend")
    args, kwargs = map_nested(unwrapped, (args, kwargs))
    return [function(*args, **kwargs)]


def needless(name: str, *args: Any) -> None:
    """For what gets around the parsing of arguments in C, which Dynamo does not use."""


def name_of(name: str, function: Any) -> Any:
    return node.name_of(function)


def with_own_code(name: str, wrapper: Any) -> Any:
    return wrapper

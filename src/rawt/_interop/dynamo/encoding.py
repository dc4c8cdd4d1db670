"""Arguments as a graph can hold them, and results built again. Dynamo reads this file."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from types import ModuleType
from typing import Any

import numpy as np
import torch

from rawt._config import overridden
from rawt._core.base import RawTensor
from rawt._dtypes import DType
from rawt._interop.dynamo import node
from rawt._interop.dynamo.support import torch_version
from rawt.ops.random.generator import Generator

LITERALS = (bool, int, float, complex, str, torch.dtype, torch.device, torch.Tensor)
# What Dynamo will hand to `node.tagged`. Before 2.12 it fails at an object of a user's class.
_CONSTANTS = (type, ModuleType, np.dtype, *([Generator] if torch_version() >= (2, 12) else []))


def leave_graph(reason: str) -> None:
    node.break_graph(msg=f"rawt cannot compile {reason}")


class Literal:
    """Marks tuples of literals, which the node gets as they are."""

    def __init__(self, value: Any) -> None:
        self.value = value


def encoded(value: Any, tensors: list[RawTensor], loop: Any = None) -> Any:
    """A `loop` has its own way with tensors, numbers and functions."""
    if loop is not None and (reference := loop.reference(value, tensors)) is not None:
        return reference[0]
    if isinstance(value, RawTensor):
        for place, t in enumerate(tensors):
            if t is value:
                return "same", place
        if not isinstance(value._array, torch.Tensor):
            leave_graph("a tensor on another backend")
        tensors.append(value)
        return "tensor", value._array, value._access
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _container(value, None, value, tensors, loop)
    if isinstance(value, (tuple, list)):
        return "tuple" if isinstance(value, tuple) else "list", *[
            encoded(item, tensors, loop) for item in value
        ]
    if isinstance(value, (slice, range)):
        bounds = (value.start, value.stop, value.step)
        return "slice" if isinstance(value, slice) else "range", *[
            encoded(bound, tensors, loop) for bound in bounds
        ]
    # Only now, as `is` would pin the symbols in a slice.
    if isinstance(value, LITERALS) or value is None or value is Ellipsis:
        return value
    if isinstance(value, np.ndarray):  # as which Dynamo also sees NumPy's scalars
        if value.ndim:
            leave_graph("a NumPy array")
        return "number", torch.as_tensor(value)
    if isinstance(value, Generator) and value._traced_depth is not None:
        value._draws += 1
        return "generator", node.in_hex(value._identity), value._draws - 1, value._traced_depth
    if type(value) is DType:
        return "dtype", value.name
    if type(value) is Literal:
        return "literal", value.value
    if type(value) in (dict, OrderedDict):
        return _container(value, tuple(value), list(value.values()), tensors, loop)
    if not isinstance(value, (type, np.dtype, ModuleType)) and dataclasses.is_dataclass(value):
        names = tuple([field.name for field in dataclasses.fields(value)])
        return _container(value, names, [getattr(value, name) for name in names], tensors, loop)
    tagged = node.tagged(value) if isinstance(value, _CONSTANTS) else None
    if tagged is None:
        leave_graph(f"an argument of type {type(value).__name__}")
    return tagged


def _container(value: Any, keys: Any, items: Any, tensors: list[RawTensor], loop: Any) -> Any:
    return "container", node.kept(type(value)), keys, *[encoded(x, tensors, loop) for x in items]


def _filled(kind: Any, keys: Any, items: list[Any]) -> Any:
    if keys is None:
        return kind(items) if kind is tuple or kind is list else kind(*items)
    if issubclass(kind, dict):
        return kind(zip(keys, items))
    instance = object.__new__(kind)
    for name, item in zip(keys, items):
        object.__setattr__(instance, name, item)
    return instance


def built(outcome: Any, tensors: list[RawTensor], outputs: Any) -> Any:
    """Within a loop's body, `outputs` is a function that makes stand-ins."""
    tag = outcome[0]
    if tag == "stand-in":
        return outputs(*outcome[1:])
    if tag == "tensor":
        t = object.__new__(RawTensor)
        t._array = built(outcome[1], tensors, outputs)
        t._spec, t._access = built(outcome[2], tensors, outputs), outcome[3]
        return t
    if tag == "container":
        items = [built(item, tensors, outputs) for item in outcome[3]]
        return _filled(getattr(node.returned, outcome[1]), outcome[2], items)
    if tag == "constant":
        return outcome[1]
    if tag == "object":
        return getattr(node.returned, outcome[1])
    if tag == "block":
        return overridden(dict(outcome[1]))
    return (tensors if tag == "same" else outputs)[outcome[1]]

"""What Dynamo reads in place of the ways into rawt. Each twin is first given its name."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from rawt._config import overridden
from rawt._core.base import RawTensor
from rawt._dtypes import DType
from rawt._interop.dynamo import node
from rawt._interop.dynamo.encoding import LITERALS, Literal, built, encoded, leave_graph
from rawt._interop.dynamo.logs import READING, Loop
from rawt._transforms.nesting import map_nested, unwrapped
from rawt._transforms.portable import portable
from rawt.ops.random.generator import Generator

is_being_read = torch.compiler.is_dynamo_compiling


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    seed = kwargs.get("seed")
    has_changing_step = isinstance(kwargs.get("step"), (RawTensor, torch.Tensor))
    if isinstance(seed, Generator) and seed._traced_depth is None and not has_changing_step:
        leave_graph("a draw that would repeat, from a Generator made outside; pass step=, a tensor")
    if READING.loop is not None:
        return READING.loop.logged(name, args, kwargs)
    tensors: list[RawTensor] = []
    arguments = encoded(args, tensors), encoded(list(kwargs.items()), tensors)
    if not node.settings_key:  # never so, but Dynamo guards only what is used
        return None
    outputs = node.rawt_call(name, node.begin_call(), *arguments)
    status, result, changes = node.outcome_of_call()
    if status == "refused":  # so it runs uncompiled, and raises or reads the values
        leave_graph(result)
    for place, array, access in changes:
        tensors[place]._array, tensors[place]._access = built(array, tensors, outputs), access
    return built(result, tensors, outputs)


def with_bodies(name: str, /, *args: Any, **kwargs: Any) -> Any:
    if READING.loop is not None:
        return call(name, *args, **kwargs)
    loop = Loop()
    step = loop.step(name, args, kwargs, [])[0]
    return call("loop", Literal(step), tuple(loop.numbers), *loop.captured)


def transformed(name: str, op: str, f: Any, /, *others: Any) -> Any:
    """A body takes its arguments by position, so the keywords become one more."""
    *options, args, kwargs = others
    if op == "vmap" and kwargs:
        options, args = [(options[0], 0), options[1]], (args, kwargs)
        return with_bodies(name, op, lambda args, kwargs: f(*args, **kwargs), *options, args, {})
    return with_bodies(name, op, lambda *args: f(*args, **kwargs), *options, args, {})


def with_closures(name: str, /, *args: Any, **kwargs: Any) -> None:
    leave_graph("vjp or custom_vjp, which keep functions for later")


def jit(name: str, f: Any = None, *, static_argnames: Any = ()) -> Any:
    """The compiler does the recording."""
    return partial(portable, deep=True) if f is None else portable(f, deep=True)


def call_jitted(name: str, cache: Any, args: Any, kwargs: Any) -> Any:
    return cache.unrecorded(*args, **kwargs)


def call_natively(name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    is_being_recorded(name)

    def on_bare(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = map_nested(unwrapped, (args, kwargs), True)
        return map_nested(_wrapped, function(*args, **kwargs), True)

    return portable(on_bare, deep=True)(*args, **kwargs)


def _wrapped(value: Any) -> Any:
    is_numeric = isinstance(value, (torch.Tensor, np.ndarray, int, float, complex))
    return call("rawt.asarray", value) if is_numeric else value


def is_being_recorded(name: str) -> bool:
    if READING.loop is not None:
        leave_graph("native code, or a function of PyTorch's, in a loop's body")
    return False


def unwrap(name: str, t: RawTensor) -> Any:
    if READING.loop is not None:
        return t
    if node.is_mapping():  # only then does it matter who else holds the array
        call(name, t)
    return t._array


def argument(name: str, op: str, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return call("rawt.wrap", value)
    if isinstance(value, RawTensor):
        return value
    if isinstance(value, (*LITERALS, type, np.dtype)):
        return None
    if value.ndim if isinstance(value, np.ndarray) else hasattr(value, "__array_namespace__"):
        leave_graph("an array of another library")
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
        return leave_graph("a Generator with no seed, whose draws would repeat")
    generator._identity, generator._lock, depth = node.seeded(operator.index(seed))
    generator._draws, generator._children, generator._traced_depth = 0, 0, depth


def uncompiled(name: str, /, *args: Any, **kwargs: Any) -> None:
    leave_graph(f"{name}, which changes state")


def same_dtype(name: str, dtype: DType, other: Any) -> bool:
    """Some versions of Dynamo do not find NumPy's types among the keys of a dict."""
    if type(other) is DType:
        return other is dtype
    may_be_dtype = isinstance(other, (str, type, np.dtype, torch.dtype))
    return may_be_dtype and node.tagged(other) == ("dtype", dtype.name)


def shown(name: str, /, *args: Any) -> None:
    leave_graph(f"{name}, which reads values")


def as_sizes_only(name: str, function: Any, given: Any, args: Any, kwargs: Any) -> Any:
    """Dynamo asks `__torch_function__` about conversions too, which must give bare tensors."""
    if node.name_of(function) not in ("tensor", "as_tensor", "asarray", "from_dlpack"):
        return None
    for t in given:
        if not isinstance(t._array, torch.Tensor):
            leave_graph("a tensor on another backend")
    args, kwargs = map_nested(unwrapped, (args, kwargs))
    return [function(*args, **kwargs)]


def needless(name: str, *args: Any) -> None:
    """For what gets around the parsing of arguments in C, which Dynamo does not use."""


def name_of(name: str, function: Any) -> Any:
    return node.name_of(function)


def with_own_code(name: str, wrapper: Any) -> Any:
    return wrapper

"""rawt under `torch.compile`, whose front end, Dynamo, reads Python's bytecode.

Dynamo is kept out of rawt's own code. Each way into rawt has a twin, which Dynamo reads in its
place and which nothing else runs. The twin puts the call in the graph as one node, and the later
stages of the compiler run that node on fake tensors, as `torch.export` runs the op.

This module imports no PyTorch: the first twin that Dynamo reads loads the rest.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from rawt._config import overridden
from rawt._core.base import RawTensor
from rawt._core.libraries import ON_BINDING
from rawt._core.settings import set_defaults
from rawt._core.writing import require_mutable
from rawt._dtypes import DType
from rawt._interop.accommodations import is_iterated_by_bytearray
from rawt._interop.dynamo.corrections import correct_dynamo
from rawt._interop.numpy.ufuncs import array_ufunc
from rawt._interop.torch_functions import (
    adopted,
    as_sizes_only,
    is_being_recorded,
    name_of,
    refuse_length_to_subscript,
    refuse_split_index,
)
from rawt._transforms.checkpoint import call_checkpointed
from rawt._transforms.custom import call_with_rule, custom_vjp
from rawt._transforms.derivatives import call_grad, call_jacobian, jvp, pulled_back, vjp
from rawt._transforms.fuse import run_fused
from rawt._transforms.jit import jit
from rawt._transforms.jit.cache import Cache
from rawt._transforms.loops import associative_scan, cond, fori_loop, scan, while_loop
from rawt._transforms.native import call_natively
from rawt._transforms.portable import argument
from rawt._transforms.suspending import stepped_through
from rawt._transforms.vmap import call_mapped
from rawt._transforms.wrapping import with_own_code
from rawt.ops.random.generator import Generator

ENTRIES: dict[str, Callable[..., Any]] = {}  # every function that has a twin, by name

# These read no values and make no tensor, so Dynamo may as well follow them.
_FOLLOWED = {
    "__init__",
    "__len__",
    "__iter__",
    "shape",
    "ndim",
    "dim",
    "dtype",
    "is_mutable",
    "portable",
    "fuse",
    "native",
    *("checkpoint", "grad", "hessian", "jacobian", "value_and_grad", "vmap"),
}
# Functions whose twins are written out, under these names.
_SPECIAL: dict[str, Any] = {
    "argument": argument,
    "as_sizes_only": as_sizes_only,
    "call_jitted": Cache.call,
    "call_natively": call_natively,
    "is_being_recorded": is_being_recorded,
    "jit": jit,
    "name_of": name_of,
    "enter_block": overridden.__enter__,
    "leave_block": overridden.__exit__,
    "run_fused": run_fused,
    "same_dtype": DType.__eq__,
    "seed_generator": Generator.__init__,
    "unwrap": RawTensor.unwrap,
    "with_own_code": with_own_code,
}


class _Unshared(dict[str, Any]):
    """A function's attributes, of which `functools.wraps` copies none.

    A user's wrapper that inherited the twin would be skipped by the compiler.
    """

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def keys(self) -> Any:
        return ()


def _twin(*args: Any, **kwargs: Any) -> Any:
    """The pattern of all twins. A closure would not do: Dynamo looks for it on the original."""
    from rawt._interop.dynamo import twins

    if not twins.is_being_read():  # Dynamo has handed it to the code after a break in the graph
        return ENTRIES["<name>"](*args, **kwargs)
    return getattr(twins, "<handler>")("<name>", *args, **kwargs)


def _caller(*args: Any, **kwargs: Any) -> Any:
    """The pattern of what `torch.compile(rawt.exp)` compiles."""
    return ENTRIES["<name>"](*args, **kwargs)


def _filled(pattern: Any, title: str, blanks: dict[str, str]) -> FunctionType:
    constants = tuple(blanks.get(value, value) for value in pattern.__code__.co_consts)
    return FunctionType(pattern.__code__.replace(co_consts=constants, co_name=title), globals())


def _give_twin(name: str, function: Any, handler: str = "call") -> None:
    if hasattr(function, "_torchdynamo_inline"):
        return
    ENTRIES[name], blanks = function, {"<handler>": handler, "<name>": name}
    twin = _filled(_twin, function.__name__, blanks)
    function.__dict__ = _Unshared(vars(function), _torchdynamo_inline=twin)
    if handler in ("call", "with_bodies"):
        function._torchdynamo_orig_callable = _filled(_caller, function.__name__, blanks)
        function._torchdynamo_wrapper_id = id(function)


def give_twins(*modules: dict[str, Any]) -> None:
    ON_BINDING["torch"] = correct_dynamo
    for handler, function in _SPECIAL.items():
        _give_twin(handler, function, handler)
    for function in (scan, fori_loop, while_loop, cond, associative_scan, jvp):
        _give_twin(function.__name__, function, "with_bodies")
    for function in (call_grad, call_jacobian, call_mapped, call_checkpointed):
        _give_twin(function.__name__, function, "transformed")
    for function in (call_with_rule, custom_vjp, vjp, pulled_back):
        _give_twin(function.__name__, function, "with_closures")
    for function in (set_defaults, Generator.spawn, stepped_through):
        _give_twin(function.__name__, function, "uncompiled")
    for function in (is_iterated_by_bytearray, refuse_length_to_subscript, refuse_split_index):
        _give_twin(function.__name__, function, "needless")
    _give_twin("repr", RawTensor.__repr__, "shown")
    _give_twin("format", RawTensor.__format__, "shown")
    members = [
        (module["__name__"], name, module[name]) for module in modules for name in module["__all__"]
    ]
    members += [("RawTensor", *member) for member in vars(RawTensor).items()]
    for owner, name, member in members:
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function) and name not in _FOLLOWED:
            _give_twin(f"{owner}.{name}", function)
    for function in (adopted, array_ufunc, require_mutable):
        _give_twin(function.__name__, function)

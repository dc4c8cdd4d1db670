"""Where Dynamo does not treat an object as Python and PyTorch do. Only RawTensors are affected.

No twin need be read before these matter, so they are made as soon as Dynamo and rawt's PyTorch
backend are both loaded. They rest on private parts, so each passes its arguments on as they came,
and one that cannot do its work leaves Dynamo as it is and only stops rawt from being compiled.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._importing import after_import
from rawt._interop.dynamo.support import note, noting_changes, require_support, torch_version
from rawt._interop.torch_functions import write_to_bare

_DYNAMO = "torch._dynamo"
_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and xor or".split()
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
# For each operator, the method of a RawTensor on its left, and that of one on its right.
_METHODS = {
    getattr(operator, f"__{left}__"): (f"__{left}__", f"__{right}__")
    for left, right in (
        *((form + name, f"r{name}") for name in _ARITHMETIC for form in ("", "i")),
        *_MIRRORED.items(),
        *((name, name) for name in ("invert", "neg", "pos", "abs")),
    )
}
_WRITING = {f"__i{name}__" for name in _ARITHMETIC} - {"__imatmul__"}  # as PyTorch has them

_has_met_operators = False  # whether Dynamo still calls what `_correct_operators` replaces


def _is_raw(variable: Any) -> bool:
    """What is still lazy stays so."""
    if variable.is_realized():
        return issubclass(type(vars(variable.unwrap()).get("value")), RawTensor)
    return issubclass(type(variable.peek_value()), RawTensor)


def _members(variables: Any, variable: Any) -> list[Any]:
    is_sequence = issubclass(
        type(variable.unwrap()), variables.TupleVariable | variables.ListVariable
    )
    return list(variable.unwrap().items) if is_sequence else []


def _correct_operators(variables: Any) -> None:
    """It has no rule for `@` or `~`, exchanges the operands of `t @ bare` and `t += bare`, and
    compares a size with a RawTensor as it would with any other object."""
    torch = sys.modules["torch"]
    yielding = (
        torch.Tensor,
        np.ndarray,
        np.generic,
        torch.SymInt,
        torch.SymFloat,
        int,
        float,
        complex,
    )
    builtin = variables.BuiltinVariable
    make_usual, made = builtin._make_handler, builtin.call_function_handler_cache

    def method_call(function: Any, tx: Any, operands: Any, *rest: Any) -> Any:
        own, reflected = _METHODS[function]
        if _is_raw(operands[0]):
            return partial(operands[0].call_method, tx, own, list(operands[1:]), {})
        if not (_is_raw(operands[-1]) and issubclass(kind := operands[0].python_type(), yielding)):
            return None
        if own in _WRITING and issubclass(kind, torch.Tensor):
            write, name = (variables.VariableTracker.build(tx, x) for x in (write_to_bare, own))
            return partial(write.call_function, tx, [name, *operands], {})
        if own in _WRITING and issubclass(kind, np.ndarray):  # or a scalar, which it takes for one
            leave = variables.VariableTracker.build(tx, torch._dynamo.graph_break)
            return partial(leave.call_function, tx, [], {})
        return partial(operands[1].call_method, tx, reflected, [operands[0]], {})

    def handler(function: Any, usual: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        call = None
        with noting_changes():
            call = method_call(function, *args)
        return usual(*args, **kwargs) if call is None else call()

    def make_handler(*args: Any, **kwargs: Any) -> Any:
        global _has_met_operators
        _has_met_operators, usual = True, make_usual(*args, **kwargs)
        with noting_changes():
            function, kinds = args[:2]
            has_object = any(issubclass(k, variables.UserDefinedObjectVariable) for k in kinds)
            if has_object and any(function is known for known in _METHODS):
                return partial(handler, function, usual)
        return usual

    made.clear()
    builtin._make_handler = staticmethod(make_handler)


def _correct_dispatch(variables: Any) -> None:
    """It looks for `__torch_function__` in lists, but not in tuples, as in `bare[:, t]`."""
    usual = variables.torch_function._get_all_args

    def all_arguments(*args: Any, **kwargs: Any) -> Any:
        found = usual(*args, **kwargs)
        with noting_changes():
            if not isinstance(found, list):
                raise TypeError("the arguments of a call are no longer a list")
            return found + [t for value in found for t in _members(variables, value) if _is_raw(t)]
        return found

    variables.torch_function._get_all_args = all_arguments


def _correct_assignment(variables: Any) -> None:
    """From 2.14 it does not look for `__torch_function__` in `bare[key] = value`."""
    usual = variables.TensorVariable.mp_ass_subscript_impl

    def assign(*args: Any, **kwargs: Any) -> Any:
        call = None
        with noting_changes():
            bare, tx, key, value = args
            parts = [] if value is None else [key, value, *_members(variables, key)]
            if any(map(_is_raw, parts)):
                call = partial(bare.call_method, tx, "__setitem__", [key, value], {})
        return usual(*args, **kwargs) if call is None else call()

    variables.TensorVariable.mp_ass_subscript_impl = assign


def _correct_methods(variables: Any) -> None:
    """From 2.12, where the graph breaks at `t.method(x)`, it goes on to call `method(x)`."""
    is_wrapper = torch_version() >= (2, 15)
    kind = variables.WrapperUserMethodVariable if is_wrapper else variables.UserMethodVariable
    usual, attribute = kind.__init__, import_module(f"{_DYNAMO}.source").AttrSource
    names = {
        member._torchdynamo_inline: name
        for name, member in vars(RawTensor).items()
        if hasattr(member, "_torchdynamo_inline")
    }

    def initialise(method: Any, /, *args: Any, **kwargs: Any) -> None:
        usual(method, *args, **kwargs)
        with noting_changes():
            if _is_raw(method.obj) and (name := names.get(method.get_function())):
                method.source = method.obj.source and attribute(method.obj.source, name)

    kind.__init__ = initialise


def _correct() -> None:
    with noting_changes():
        variables = import_module(f"{_DYNAMO}.variables")
        _correct_operators(variables)
        _correct_dispatch(variables)
        if torch_version() >= (2, 12):
            _correct_methods(variables)
        if torch_version() >= (2, 14):
            _correct_assignment(variables)


def require_corrections() -> None:
    """For a twin that Dynamo is reading, by when it has met operators."""
    if not _has_met_operators:
        note("its compiler has changed how it reads operators")
    require_support()


def correct_dynamo() -> None:
    after_import(_DYNAMO, _correct)  # importing it unasked would cost every user seconds

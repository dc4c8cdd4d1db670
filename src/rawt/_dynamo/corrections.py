"""Where Dynamo does not treat an object as Python and PyTorch do. Only RawTensors are affected.

No twin need be read before these matter, so they are made as soon as Dynamo and rawt's PyTorch
backend are both loaded.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from rawt._core.base import RawTensor

_DYNAMO = "torch._dynamo"
_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and xor or".split()
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
# For each operator, the method of a RawTensor on its left, and that of one on its right.
_METHODS = {
    getattr(operator, f"__{left}__"): (f"__{left}__", f"__{right}__")
    for left, right in (
        *((form + name, f"r{name}") for name in _ARITHMETIC for form in ("", "i")),
        *_MIRRORED.items(),
        ("invert", "invert"),
    )
}


def _correct_operators(variables: Any) -> None:
    """It has no rule for `@` or `~`, and exchanges the operands of `t @ bare` and `t += bare`."""
    builtin = variables.BuiltinVariable
    make_usual = builtin._make_handler

    def make_handler(function: Any, kinds: list[type], *flags: Any) -> Any:
        usual = make_usual(function, kinds, *flags)
        if function not in _METHODS:
            return usual
        if issubclass(kinds[0], variables.UserDefinedObjectVariable):
            side = 0
        elif issubclass(kinds[0], variables.TensorVariable) and issubclass(
            kinds[-1], variables.UserDefinedObjectVariable
        ):
            side = 1
        else:
            return usual

        def handler(tx: Any, args: Any, kwargs: Any) -> Any:
            if issubclass(type(args[side].value), RawTensor):
                others = [*args[:side], *args[side + 1 :]]
                return args[side].call_method(tx, _METHODS[function][side], others, {})
            return usual(tx, args, kwargs)

        return handler

    builtin._make_handler = staticmethod(make_handler)
    builtin.call_function_handler_cache.clear()


def _correct_dispatch(variables: Any) -> None:
    """It looks for `__torch_function__` in lists, but not in tuples, as in `bare[:, t]`."""
    usual = variables.torch_function._get_all_args

    def nested(value: Any) -> Iterator[Any]:
        value = value.unwrap()  # what is still lazy stays so
        if issubclass(type(value), variables.TupleVariable):
            for item in value.items:
                content = (
                    vars(item.unwrap()).get("value") if item.is_realized() else item.peek_value()
                )
                if issubclass(type(content), RawTensor):
                    yield item

    def all_arguments(args: Any, kwargs: Any) -> list[Any]:
        found = list(usual(args, kwargs))
        return found + [t for value in found for t in nested(value)]

    variables.torch_function._get_all_args = all_arguments


def _correct() -> None:
    variables = import_module(f"{_DYNAMO}.variables")
    _correct_operators(variables)
    _correct_dispatch(variables)


class _DynamoWatcher:
    """A finder that only waits: importing Dynamo unasked would cost every user seconds."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path, target) if name == _DYNAMO else None
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_correct(module: Any) -> None:
                load(module)
                _correct()

            spec.loader.exec_module = load_and_correct
        return spec  # type: ignore[no-any-return]


def correct_dynamo() -> None:
    if _DYNAMO in sys.modules:
        _correct()
    else:
        sys.meta_path.insert(0, _DynamoWatcher())

"""Python's operators on RawTensors, where Dynamo does not follow Python.

It has no rule for `@` between objects, and it turns `t @ bare` and `t += bare` into calls of
`bare`'s methods with the operands exchanged. No twin is read before that, so Dynamo is corrected
as soon as it and rawt's PyTorch backend are both loaded. Other operands go their usual way.
"""

from __future__ import annotations

import operator
import sys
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
    )
}


def _correct_dynamo() -> None:
    from torch._dynamo import variables

    builtin = variables.BuiltinVariable
    make_usual = builtin._make_handler

    def make_handler(function: Any, kinds: list[type], *others: Any) -> Any:
        usual = make_usual(function, kinds, *others)
        if len(kinds) != 2 or function not in _METHODS:
            return usual
        if issubclass(kinds[0], variables.UserDefinedObjectVariable):
            side = 0
        elif issubclass(kinds[0], variables.TensorVariable) and issubclass(
            kinds[1], variables.UserDefinedObjectVariable
        ):
            side = 1
        else:
            return usual

        def handler(tx: Any, args: Any, kwargs: Any) -> Any:
            if issubclass(type(args[side].value), RawTensor):
                return args[side].call_method(tx, _METHODS[function][side], [args[1 - side]], {})
            return usual(tx, args, kwargs)

        return handler

    builtin._make_handler = staticmethod(make_handler)
    builtin.call_function_handler_cache.clear()


class _DynamoWatcher:
    """A finder that only waits: importing Dynamo unasked would cost every user seconds."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path, target) if name == _DYNAMO else None
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_correct(module: Any) -> None:
                load(module)
                _correct_dynamo()

            spec.loader.exec_module = load_and_correct
        return spec  # type: ignore[no-any-return]


def correct_operators() -> None:
    if _DYNAMO in sys.modules:
        _correct_dynamo()
    else:
        sys.meta_path.insert(0, _DynamoWatcher())

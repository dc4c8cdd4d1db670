"""`__array_ufunc__`: NumPy's ufuncs, with their keywords."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from rawt._core.base import MUTABLE, RawTensor
from rawt._core.operands import is_operand
from rawt._errors import BackendError, DTypeError
from rawt._interop.numpy import ufunc_methods
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    Unsupported,
    as_kind,
    as_operand,
    as_tensor,
    cast,
    gives_doubles,
    only,
    require_out,
    stored,
)
from rawt._interop.numpy.fallback import after_refusal, on_numpy
from rawt._interop.numpy.functions import Translation
from rawt._interop.numpy.ufunc_table import UFUNCS
from rawt.ops.elementwise.choosing import where as select
from rawt.ops.linalg.products import vecdot
from rawt.ops.manipulation.reshaping import broadcast_shapes
from rawt.ops.special.functions import log_expit

# NumPy calls these for `array + t`, which must give what `t + array` does.
_OPERATORS = (np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power)
_KEEP_INTEGERS = {ufunc for ufunc in UFUNCS if any(loop[0] == "i" for loop in ufunc.types)} - {
    np.reciprocal
}
_WHOLE = (RawTensor, int)  # operands that bring no float of rawt's choosing
_KEYWORDS = {"out", "where", "dtype", "casting", "order", "subok"}
_PLAIN_KEYWORDS = {"axis", "keepdims"}
METHODS = {
    name: Translation(f"ufunc.{name}", getattr(ufunc_methods, name))
    for name in ("reduce", "accumulate", "at")
}


def array_ufunc(x: RawTensor, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    op = UFUNCS.get(ufunc)
    if op is None:
        if method == "__call__" and not kwargs and _is_scipys_log_expit(ufunc):
            with IN_DOUBLE:
                return log_expit(*inputs)
        return on_numpy(getattr(ufunc, method), inputs, kwargs)
    try:  # the usual calls go straight to an op
        if method == "__call__":
            if not kwargs:
                if x._spec.is_plain or _needs_no_doubles(x, ufunc, inputs):
                    return op(*inputs)
                with IN_DOUBLE:
                    return op(*inputs)
            if len(kwargs) == 1 == ufunc.nout and x._spec.is_plain and "out" in kwargs:
                (out,) = kwargs["out"]
                if type(out) is RawTensor and out._access == MUTABLE:
                    return _into(out, op(*inputs), ufunc)
        elif method == "outer" and not kwargs and x._spec.is_plain and ufunc.signature is None:
            if type(inputs[0]) is type(inputs[1]) is RawTensor:
                return op(*_outer(*inputs))
        elif method == "reduce" and inputs[0] is x and kwargs.keys() <= _PLAIN_KEYWORDS:
            return ufunc_methods.reduce(ufunc, x, **kwargs)
    except (BackendError, DTypeError, Unsupported):
        pass  # the general way finds what can be done, or raises it again
    return _in_general(x, ufunc, method, inputs, kwargs)


def _is_scipys_log_expit(ufunc: Any) -> bool:
    """The one of `rawt.special` for which SciPy does not ask the namespace, even if told to."""
    scipys = getattr(sys.modules.get("scipy.special"), "log_expit", None)
    return ufunc is scipys and bool(os.environ.get("SCIPY_ARRAY_API"))


def _in_general(x: RawTensor, ufunc: Any, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    function = getattr(ufunc, method)
    if not all(map(_is_ours, inputs[:: 2 if method == "at" else 1])):
        return on_numpy(function, inputs, kwargs, "a call with such an operand")
    if not kwargs and method == "__call__" and _is_operator(ufunc, inputs):
        return UFUNCS[ufunc](*inputs)
    try:
        if method in METHODS:
            named = kwargs | {"out": kwargs["out"][0]} if "out" in kwargs else kwargs
            return METHODS[method].read_and_call(x, (ufunc, *inputs), named)
        only("the method", method, "__call__", "outer")
        with IN_DOUBLE:
            operands = [as_operand(value, x) for value in inputs]
            if method == "outer":
                operands = _outer(*[as_tensor(value, x) for value in operands])
            return _called(x, ufunc, operands, kwargs)
    except (Unsupported, DTypeError) as error:
        refusal = error
    return after_refusal(refusal, function, inputs, kwargs)


def _is_operator(ufunc: Any, inputs: Any) -> bool:
    return ufunc in _OPERATORS and isinstance(inputs[0], np.ndarray | np.generic)


def _needs_no_doubles(x: RawTensor, ufunc: Any, inputs: Any) -> bool:
    if ufunc in _KEEP_INTEGERS and type(inputs[0]) is RawTensor and type(inputs[-1]) in _WHOLE:
        return True
    return gives_doubles(x) or _is_operator(ufunc, inputs)


def _is_ours(value: Any) -> bool:
    """Not a pandas column, say, whose own ufuncs keep its labels."""
    return isinstance(value, list | tuple | range | np.generic) or is_operand(value)


def _outer(a: RawTensor, b: RawTensor) -> list[Any]:
    return [a[(..., *(None,) * b.ndim)], b]


def _in_dtype(x: RawTensor, ufunc: Any, operands: list[Any], dtype: Any, casting: str) -> list[Any]:
    """`dtype` is that of the result, which for most ufuncs is also that of the operands."""
    wanted = x._spec.request(ufunc.__name__, dtype).dtype
    if all(loop.endswith(("?", "O")) for loop in ufunc.types):
        only("dtype", wanted.name, "bool")
        return operands
    code = wanted.dtype.char
    if f"{code * ufunc.nin}->{code * ufunc.nout}" not in ufunc.types:
        raise Unsupported(f"dtype={wanted}")
    return [as_kind(value, x, wanted, casting) for value in operands]


def _called(x: RawTensor, ufunc: Any, operands: list[Any], kwargs: dict[str, Any]) -> Any:
    name, casting = f"numpy.{ufunc.__name__}", kwargs.get("casting", "same_kind")
    op: Callable[..., Any] = UFUNCS[ufunc]
    if ufunc is np.vecdot and kwargs.keys() == {"axis"}:
        return vecdot(*operands, axis=kwargs["axis"])
    if unknown := kwargs.keys() - _KEYWORDS:
        raise Unsupported(f"the keyword {min(unknown)}")
    only("casting", casting, "same_kind", "unsafe")
    only("order", kwargs.get("order", "K"), "K")
    outs = kwargs.get("out", (None,) * ufunc.nout)
    for out in outs:
        if out is not None:
            require_out(name, out)
    if not any(isinstance(value, RawTensor) for value in operands):
        operands[0] = as_tensor(operands[0], x)
    if kwargs.get("dtype") is not None:
        operands = _in_dtype(x, ufunc, operands, kwargs["dtype"], casting)
    mask = None if kwargs.get("where", True) is True else as_tensor(kwargs["where"], x)
    if mask is None:
        found = op(*operands)
    else:  # what is left out must give no warning, no error and no NaN in a gradient
        operands = [select(mask, v, True) if isinstance(v, RawTensor) else v for v in operands]
        with x._spec.quiet():
            found = op(*operands)
    results = [
        result if out is None else _into(out, result, ufunc, mask, casting)
        for result, out in zip(found if ufunc.nout > 1 else [found], outs)
    ]
    return tuple(results) if ufunc.nout > 1 else results[0]


def _into(
    out: RawTensor,
    result: RawTensor,
    ufunc: Any,
    mask: RawTensor | None = None,
    casting: str = "same_kind",
) -> RawTensor:
    if mask is None and result._spec is out._spec and result._array.shape == out._array.shape:
        return out.copy_(result)
    result = cast(result, out.dtype, casting)
    result = result if mask is None else select(mask, result, out)
    if ufunc.signature is None:
        result = result.broadcast_to(broadcast_shapes(result.shape, out.shape))
    return stored(f"numpy.{ufunc.__name__}", out, result)

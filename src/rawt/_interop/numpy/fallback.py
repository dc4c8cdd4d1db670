"""Leaving a call that rawt does not provide to NumPy itself, where that loses nothing."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from rawt._core import host
from rawt._core.base import RawTensor
from rawt._core.writing import require_mutable
from rawt._errors import BackendError, DTypeError, TraceError
from rawt._interop.numpy.arguments import BARE_WRITE
from rawt._interop.numpy.conversion import host_values
from rawt._program.tracing.tracer import FOR_BARE_TARGETS

_REMEDY = "use a function that the reference lists, or call this one through rawt.native"


def _name_of(function: Any) -> str:
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{_name_of(owner)}.{function.__name__}".removesuffix(".__call__")
    is_numpys = getattr(np, function.__name__, None) is function
    module = "numpy" if is_numpys else getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else str(function.__name__)


def _for_numpy(value: Any, *explanation: str) -> Any:
    if isinstance(value, RawTensor):
        array = host_values(value, *explanation)
        # Where writes could not reach the tensor, make them fail rather than vanish.
        return array if value._spec.memory.shares_memory else host.read_only(array)
    if isinstance(value, list | tuple | deque):
        items = [_for_numpy(item, *explanation) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, dict):
        return {key: _for_numpy(item, *explanation) for key, item in value.items()}
    return value


def _arguments(function: Any, args: Any, kwargs: Any, missing: str) -> Any:
    name = _name_of(function)
    # `at` ignores the read-only flag, which guards against every other write by NumPy.
    is_written = name.endswith(".at") and isinstance(args[0], RawTensor)
    if is_written and not require_mutable(name, args[0])._spec.memory.shares_memory:
        raise BackendError(f"{name}: NumPy cannot write to this tensor; use scatter_into_")
    remedy = FOR_BARE_TARGETS if missing == BARE_WRITE else _REMEDY
    return _for_numpy((args, kwargs), name, f"rawt does not provide {missing}", remedy)


def on_numpy(function: Any, args: Any, kwargs: Any, missing: str = "this function") -> Any:
    arrays, options = _arguments(function, args, kwargs, missing)
    result = function(*arrays, **options)
    out, bare = kwargs.get("out"), options.get("out")
    if type(out) is tuple and len(out) == 1:
        out, bare = out[0], bare[0]
    return out if out is not None and result is bare else result


def after_refusal(refusal: Exception, function: Any, args: Any, kwargs: Any) -> Any:
    """For a call that a translation refused. NumPy takes more dtypes, such as strings."""
    if not isinstance(refusal, DTypeError):
        return on_numpy(function, args, kwargs, str(refusal))
    if "as it is set up" in str(refusal):  # the backend lacks a dtype, which the user can mend
        raise refusal
    try:
        return on_numpy(function, args, kwargs)
    except (TypeError, TraceError, ValueError):
        raise refusal from None

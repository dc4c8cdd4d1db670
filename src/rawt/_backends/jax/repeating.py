"""Where JAX makes Python's work count more than once."""

from __future__ import annotations

import weakref
from collections.abc import Hashable

import jax
from jax.extend import core

from rawt._backends.jax.tracing import is_compiling

_top_trace = getattr(core, "find_top_trace", None) or jax.core.find_top_trace
_DIFFERENTIATING = ("JVPTrace", "LinearizeTrace", "JaxprTrace")  # which run the code just once


def repetition() -> Hashable:
    trace = _top_trace(())
    while (kind := type(trace).__name__) in _DIFFERENTIATING:
        trace = trace.parent_trace
    repeats = kind != "EvalTrace" and (kind == "BatchTrace" or is_compiling())
    return weakref.ref(trace) if repeats else None


def is_mapped_under_a_gradient() -> bool:
    kinds, trace = [], _top_trace(())
    while trace is not None:
        kinds.append(type(trace).__name__)
        trace = getattr(trace, "parent_trace", None)
    outside = kinds[kinds.index("BatchTrace") :] if "BatchTrace" in kinds else ()
    return any(kind in _DIFFERENTIATING for kind in outside)

"""RawTensor as a JAX pytree."""

from __future__ import annotations

import threading
from functools import cache
from importlib import import_module
from typing import Any

from rawt import _dtypes
from rawt._core.base import FROZEN, MUTABLE, RawTensor, new
from rawt._core.libraries import backend_named
from rawt._core.operands import find_tensor
from rawt._core.views import OutdatedView
from rawt._core.weak import WeakTensor
from rawt._errors import BackendError

_registering = threading.Lock()


class _NoSpec:
    """The spec of a leaf that is no array of numbers, such as the shape that `eval_shape` gives."""

    may_change = False

    def __init__(self, leaf: Any) -> None:
        self.leaf = leaf

    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and (dtype := _dtypes.find_dtype(getattr(self.leaf, name, None))):
            return dtype
        raise BackendError(
            f"RawTensor: JAX has put {self.leaf!r} in place of the array; read it with unwrap()"
        )


def _flatten(t: RawTensor) -> tuple[tuple[Any], None]:
    """Nothing goes beside the leaf: `scan` compares that, and `tree.map` may change the dtype."""
    return (t.unwrap(),), None


def _unflatten(_: None, leaves: tuple[Any]) -> RawTensor:
    (leaf,) = leaves
    has_numbers = _dtypes.find_dtype(getattr(leaf, "dtype", None)) is not None
    found = find_tensor("unflatten", leaf) if has_numbers else None
    if found is None or found is leaf:
        t = object.__new__(RawTensor)
        t._array, t._spec, t._access = leaf, _NoSpec(leaf), FROZEN  # type: ignore[assignment]
        return t
    # A write on JAX replaces the array, so it harms nobody else who holds that. But a traced leaf
    # may stand for a caller's tensor, which the write would not reach.
    is_own = not found._spec.memory.shares_memory and found._spec.tracing.has_values(leaf)
    return new(leaf, found._spec, MUTABLE if is_own else FROZEN)


@cache
def _register() -> None:
    backend_named("register_jax_pytree", "jax")
    tree_util = import_module("jax.tree_util")
    for kind in (RawTensor, WeakTensor, OutdatedView):
        tree_util.register_pytree_node(kind, _flatten, _unflatten)


def register_jax_pytree() -> None:
    """Make RawTensor a JAX pytree with one leaf, which passes through `jit`, `scan` and `grad`.

    This holds for the whole process, and may be repeated. Until then `jax.tree.map` takes a
    RawTensor for a leaf. One that JAX makes under a trace is immutable, as a write could not
    reach the caller's; `clone()` it first.

    >>> rawt.register_jax_pytree()  # doctest: +SKIP
    >>> jax.jit(rawt.relu)(rawt.asarray([-1, 2], backend="jax")).tolist()  # doctest: +SKIP
    [0, 2]
    """
    with _registering:
        _register()

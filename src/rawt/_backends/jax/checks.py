"""Value checks under JAX's transforms and compiler.

A check is a primitive on one flag, so that each transform can treat it in its own way. `vmap`
joins the flags of its batch, and `jit` calls back to Python only if the flag is set. Where a
program cannot raise, the flag passes through, and spoils the result.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from rawt._backends.jax.tracing import is_concrete
from rawt._typing import Array

# An error's class and message, which can be hashed. None if an earlier check has raised it.
Failure = tuple[type[Exception], str] | None

_check = Primitive("rawt_check")


def _at_once(failed: Array, *, failure: Failure) -> Array:
    if failure is not None and failed:
        raise failure[0](failure[1])
    return jnp.zeros_like(failed)


def _batched(flags: list[Array], axes: list[int], *, failure: Failure) -> tuple[Array, None]:
    return _check.bind(jnp.any(flags[0]), failure=failure), None


def _can_raise(module: Any) -> bool:
    """An exported program cannot call back. If one device stopped, others would wait for ever."""
    axes = module.axis_context
    devices = axes.mesh.size if hasattr(axes, "mesh") else getattr(axes, "num_devices", None)
    return devices == 1 and not module.lowering_parameters.for_export


def _lowered(context: Any, flag: Any, *, failure: Failure) -> Any:
    if not _can_raise(context.module_context):
        return [flag]

    def stop() -> Array:
        answer = jax.ShapeDtypeStruct((), np.bool_)
        return jax.pure_callback(lambda: _at_once(True, failure=failure), answer)

    def checked(failed: Array) -> Array:
        return np.False_ if failure is None else jax.lax.cond(failed, stop, lambda: np.False_)

    return mlir.lower_fun(checked, multiple_results=False)(context, flag)


_check.def_impl(_at_once)
_check.def_abstract_eval(lambda failed, failure: failed)
batching.primitive_batchers[_check] = _batched
mlir.register_lowering(_check, _lowered)


def _far_end(dtype: Any) -> Any:
    """What stands for NaN in another dtype, as in JAX's `take`. As an index it reads NaN."""
    if dtype == np.bool_:
        return np.True_
    return np.array(np.iinfo(dtype).min or np.iinfo(dtype).max, dtype)


def _spoilt_if(failed: Array, array: Array, failure: Failure) -> Array:
    """The result depends on the check, so that the compiler keeps it."""
    failed = _check.bind(failed, failure=failure)
    if is_concrete(failed):
        return array
    if jnp.issubdtype(array.dtype, jnp.floating):  # a product spoils the gradient too
        array = array * jnp.where(failed, jnp.nan, 1).astype(array.dtype)
    is_inexact = jnp.issubdtype(array.dtype, jnp.inexact)
    return jnp.where(failed, jnp.nan if is_inexact else _far_end(array.dtype), array)


def guard(array: Array, bad: Array, error: Exception) -> Array:
    failed = jnp.any(bad)
    if not is_concrete(failed):
        return _spoilt_if(failed, array, (type(error), str(error)))
    if failed:
        raise error
    return array


def spoilt_with(result: Array, checked: Array) -> Array:
    if is_concrete(checked):
        return result
    is_inexact = jnp.issubdtype(checked.dtype, jnp.inexact)
    marks = jnp.isnan(checked) if is_inexact else checked == _far_end(checked.dtype)
    return _spoilt_if(jnp.any(marks), result, None)

"""Value checks under JAX's transforms and compiler.

A check is a primitive on one flag, so that each transform can treat it in its own way. `vmap`
joins the flags of its batch, and `jit` calls back to Python only if the flag is set.

An exported program cannot call back, and one on several devices calls back on one alone, for which
the others then wait. There the flag passes through and turns a float result into NaN. For a result
that has no NaN, one of JAX's own kernels is made to fail.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from rawt._backends.jax.tracing import is_concrete
from rawt._errors import BackendError
from rawt._typing import Array

Failure = tuple[type[Exception], str] | None  # an error's class and message, which can be hashed

# It raises `failure` where it can call back, and is then False. Elsewhere it stops the program with
# `message`. `failure` is None if an earlier check has raised it, and `message` to give the flag.
_check = Primitive("rawt_check")

# For each platform, a kernel that may be exported, with the types of its inputs and its results.
_MATRIX, _WORD = np.ones((1, 1), np.float32), np.ones(1, np.uint32)
_KERNELS: dict[str, tuple[str, list[Any], list[Any]]] = {
    "cpu": ("lapack_spotrf_ffi", [_MATRIX], [_MATRIX, np.int32(0)]),
    "cuda": ("cu_threefry2x32_ffi", [_WORD] * 4, [_WORD] * 2),
}


def _at_once(failed: Array, *, failure: Failure, message: str | None = None) -> Array:
    if failure is not None and failed:
        raise failure[0](failure[1])
    return jnp.zeros_like(failed)


def _batched(flags: list[Array], axes: list[int], **options: Any) -> tuple[Array, None]:
    return _check.bind(jnp.any(flags[0]), **options), None


def _call_back(failure: Failure) -> Array:
    answer = jax.ShapeDtypeStruct((), np.bool_)
    return jax.pure_callback(lambda: _at_once(True, failure=failure), answer)


def _fail_in_kernel(platform: str, message: str) -> Array:
    """When XLA comes to run a kernel, it refuses an attribute that is unknown, and quotes it."""
    name, inputs, outputs = _KERNELS[platform]
    types = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in outputs]
    return jnp.any(jax.ffi.ffi_call(name, types)(*inputs, **{f"[{message}]": np.uint8(0)})[1])


def _lowered(platform: str, context: Any, flag: Any, failure: Failure, message: str | None) -> Any:
    axes = context.module_context.axis_context
    devices = axes.mesh.size if hasattr(axes, "mesh") else getattr(axes, "num_devices", None)
    is_exported = context.module_context.lowering_parameters.for_export
    if devices == 1 and not is_exported:
        stop = failure and partial(_call_back, failure)
    elif message is None:
        return [flag]
    elif platform in _KERNELS:
        stop = partial(_fail_in_kernel, platform, message)
    elif not is_exported:
        stop = partial(_call_back, (ValueError, message))
    else:
        raise BackendError(
            f"jax.export: a program for this platform cannot raise '{message}', and that result "
            "has no NaN; export it under rawt.config(check_values=False)"
        )

    def checked(failed: Array) -> Array:
        return np.False_ if stop is None else jax.lax.cond(failed, stop, lambda: np.False_)

    return mlir.lower_fun(checked, multiple_results=False)(context, flag)


_check.def_impl(_at_once)
_check.def_abstract_eval(lambda failed, **options: failed)
batching.primitive_batchers[_check] = _batched
mlir.register_lowering(_check, partial(_lowered, "other"))
for _platform in _KERNELS:
    mlir.register_lowering(_check, partial(_lowered, _platform), platform=_platform)


def _has_nan(array: Array) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact))


def _mark(array: Array) -> Any:
    """What a failed check leaves: NaN, or for an index the least integer, which no axis has."""
    if _has_nan(array):
        return jnp.nan
    return np.array(0 if array.dtype == np.bool_ else np.iinfo(array.dtype).min, array.dtype)


def _spoilt_if(failed: Array, array: Array, failure: Failure, message: str | None) -> Array:
    """The result depends on the check, so that the compiler keeps it."""
    failed = _check.bind(failed, failure=failure, message=None if _has_nan(array) else message)
    if is_concrete(failed):
        return array
    if jnp.issubdtype(array.dtype, jnp.floating):  # a product spoils the gradient too
        array = array * jnp.where(failed, jnp.nan, 1).astype(array.dtype)
    return jnp.where(failed, _mark(array), array)


class Failures:
    """In one of rawt's programs: `code` is the number of the first check that failed, or 0."""

    def __init__(self, errors: list[Any], code: Array) -> None:
        self.errors, self.code = errors, code
        self.line: Any = None  # of the user's code that is being run

    @staticmethod
    def current() -> Failures | None:
        return _failures.get()

    def note(self, failed: Array, error: Exception) -> None:
        if (entry := (type(error), str(error), self.line)) not in self.errors:
            self.errors.append(entry)
        self.code = jnp.where(failed & (self.code == 0), self.errors.index(entry) + 1, self.code)


_failures: ContextVar[Failures | None] = ContextVar("rawt_jax_failures", default=None)


@contextmanager
def noting(failures: Failures | None) -> Iterator[None]:
    token = _failures.set(failures)
    try:
        yield
    finally:
        _failures.reset(token)


_is_taken: ContextVar[Array | None] = ContextVar("rawt_jax_is_taken", default=None)


@contextmanager
def only_if(flag: Array) -> Iterator[None]:
    """Under `vmap` a branch or a step also runs for members that do not take it."""
    outer = _is_taken.get()
    token = _is_taken.set(flag if outer is None else flag & outer)
    try:
        yield
    finally:
        _is_taken.reset(token)


def guard(array: Array, bad: Array, error: Exception, may_mark: bool = False) -> Array:
    failed, is_taken = jnp.any(bad), _is_taken.get()
    if failures := _failures.get():
        failures.note(failed, error)
        return array
    failed = failed if is_taken is None else failed & is_taken
    if not is_concrete(failed):
        message = str(error)
        return _spoilt_if(failed, array, (type(error), message), None if may_mark else message)
    if failed:
        raise error
    return array


def spoilt_with(result: Array, checked: Array, op: str | None) -> Array:
    if is_concrete(checked) or (op and not _has_nan(checked)) or _failures.get():
        return result  # such a check raises by itself
    marks = jnp.isnan(checked) if _has_nan(checked) else checked == _mark(checked)
    message = op and f"{op}: its input failed a value check; call it eagerly to see which"
    return _spoilt_if(jnp.any(marks), result, None, message)

"""The primitives on GPUArrays: CuPy's functions, repaired where they depart from rawt's rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any

import array_api_compat.cupy
import cupy
import cupyx
import numpy as np

from rawt import _dtypes
from rawt._backends.cupy import doubts, positions, reducing
from rawt._backends.cupy.arrays import (
    GPUArray,
    applied,
    cast,
    expression,
    is_put_off_cast,
    number,
    over,
    stretched,
    where,
)
from rawt._backends.cupy.launching import on_gpu, store
from rawt._config import settings
from rawt._core.linalg_errors import translating
from rawt._core.primitives import ELEMENTWISE, Primitives, primitives
from rawt._core.summing import SAFE_RUN, axes_of, terms
from rawt._errors import BackendError
from rawt._typing import Array, Scalar, Shape


def _on_stored(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of CuPy's, which computes on the current GPU, for GPUArrays."""

    def bare(value: Any) -> Any:
        if type(value) is list:
            return [x.stored() for x in value]
        return value.stored() if type(value) is GPUArray else value

    def call(first: Any, *others: Any, **options: Any) -> Any:
        with on_gpu((first[0] if type(first) is list else first).gpu):
            result = function(bare(first), *map(bare, others), **options)
        return tuple(map(over, result)) if isinstance(result, tuple) else over(result)

    return call


def _all_on_stored(functions: Any) -> Any:
    for name, member in vars(functions).items():
        setattr(functions, name, _on_stored(member) if callable(member) else _all_on_stored(member))
    return functions


def _element(dtype: Any) -> _dtypes.DType:
    return _dtypes.as_dtype("cupy", dtype)


def _full(shape: Shape, value: Scalar, *, dtype: Any, device: int) -> GPUArray:
    return stretched(number(value, _element(dtype), device), shape)


def _empty(shape: Shape, *, dtype: Any, device: int) -> GPUArray:
    with on_gpu(device):
        return over(cupy.empty(shape, dtype))


def _arange(count: int, *, dtype: Any, device: int) -> GPUArray:
    return cast(positions.coordinate(count, 0, device), _element(dtype))


def _broadcast_to(x: GPUArray, shape: Shape) -> GPUArray:
    return x.viewed(cupy.broadcast_to(x.held, shape)) if x.is_stored else stretched(x, shape)


def _permute_dims(x: GPUArray, axes: Shape) -> GPUArray:
    """A cast that is still to be made stays so."""
    if is_put_off_cast(x):
        return expression(x.code, x.element, _permute_dims(x.operands[0], axes))
    return x.viewed(x.stored().transpose(axes))


def _part(name: str, x: GPUArray) -> GPUArray:
    """A view, where there is memory to look into."""
    if not x.is_stored:
        return applied(name, x)
    with on_gpu(x.gpu):
        return over(getattr(x.held, name))


def _stack(arrays: list[GPUArray], *, axis: int = 0) -> GPUArray:
    first = arrays[0]
    if len(arrays) > 8 or all(x.is_stored for x in arrays):
        return _on_stored(cupy.stack)(arrays, axis=axis)  # type: ignore[no-any-return]
    shape = (*first.shape[:axis], len(arrays), *first.shape[axis:])
    result = _empty(shape, dtype=first.dtype, device=first.gpu)
    store(list(cupy.moveaxis(result.held, axis, 0)), arrays)
    return result


def _total(name: str) -> Callable[..., GPUArray]:
    """CuPy may keep a running total, so a long sum is kept in 64 bits."""
    function = _on_stored(getattr(array_api_compat.cupy, name))

    def total(x: GPUArray, *, axis: Any = None, dtype: Any = None, **options: Any) -> GPUArray:
        if dtype is None and x.element.kind not in "fc":
            return function(x, axis=axis, **options)  # type: ignore[no-any-return]
        result = kept = x.element if dtype is None else _element(dtype)
        is_long = terms(x.shape, axes_of(axis, x.ndim)) > SAFE_RUN
        if is_long and result.kind in "fc" and name != "prod":
            kept = _dtypes.complex128 if result.kind == "c" else _dtypes.float64
        is_running = name == "cumulative_sum"
        fused = None if is_running else reducing.total(name, x, kept, result, axis, **options)
        if fused is not None:
            return fused
        return cast(function(x, axis=axis, dtype=kept.dtype, **options), result)

    return total


def _reduction(name: str) -> Callable[..., GPUArray]:
    function = _on_stored(getattr(array_api_compat.cupy, name))

    def reduction(x: GPUArray, *, axis: Any = None, keepdims: bool = False) -> GPUArray:
        dtype = x.element if name in ("max", "min") else _dtypes.bool_
        fused = reducing.total(name, x, dtype, dtype, axis, keepdims)
        return function(x, axis=axis, keepdims=keepdims) if fused is None else fused

    return reduction


def _ordering(name: str) -> Callable[..., GPUArray]:
    """Thrust can sort by the bits, which puts a NaN first if its sign bit is set."""
    function = _on_stored(getattr(array_api_compat.cupy, name))

    def order(x: GPUArray, **options: Any) -> GPUArray:
        if x.element.kind == "f":
            x = where(applied("isnan", x), number(nan, x.element, x.gpu), x)
        return function(x, **options)  # type: ignore[no-any-return]

    return order


def _checked(name: str) -> Callable[..., Array]:
    """CuPy ignores a failed factorisation unless it is asked to wait for the status."""

    def call(*arrays: Array) -> Array:
        is_checked = settings().check_values
        is_later = is_checked and doubts.are_put_off() and not name.startswith("eig")
        with cupyx.errstate(linalg="raise" if is_checked and not is_later else "ignore"):
            result = getattr(array_api_compat.cupy.linalg, name)(*arrays)
        if is_later:
            doubts.has_failed(~applied("isfinite", over(result)))
            if name == "cholesky":
                doubts.has_failed(_is_no_factor(result, arrays[0]))
        return result

    return call


def _is_no_factor(lower: Array, matrix: Array) -> GPUArray:
    """For each row: its pivot is not positive, or it does not give the matrix's diagonal back."""
    pivots, wanted = (over(x.diagonal(0, -2, -1).real) for x in (lower, matrix))
    found = over(cupy.square(cupy.abs(lower)).sum(-1))
    return applied("logical_not", (pivots > 0) & (abs(found - wanted) <= wanted * 1e-3))


def _solve(matrix: Array, right: Array) -> Array:
    batch = np.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
    return _checked("solve")(*(cupy.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, right)))


def _general_eigen(name: str, matrix: Array) -> Any:
    from cupyx.cusolver import check_availability  # importing it loads cuSOLVER

    if not check_availability("geev"):
        raise BackendError(
            f"{name}: this cuSOLVER has no solver for general matrices; install cuSOLVER 11.7 or "
            "later, or move the tensor with to_backend('numpy')"
        )
    return _checked(name)(matrix)


def repaired(library: Any) -> Primitives:
    checked = {"inv": _checked("inv"), "cholesky": _checked("cholesky"), "solve": _solve}
    eigen = {name: partial(_general_eigen, name) for name in ("eig", "eigvals")}
    linalg = translating(library.linalg, np.linalg.LinAlgError, **checked, **eigen)
    generated: dict[str, Any] = {name: partial(applied, name) for name in ELEMENTWISE}
    generated |= {name: partial(_part, name) for name in ("real", "imag")} | {"where": where}
    return primitives(
        _all_on_stored(primitives(library, linalg=linalg)),
        **generated,
        arange=_arange,
        astype=lambda x, dtype: cast(x, _element(dtype)),
        broadcast_to=_broadcast_to,
        empty=_empty,
        full=_full,
        zeros=partial(_full, value=0),
        permute_dims=_permute_dims,
        reshape=positions.reshape,
        stack=_stack,
        take=positions.take,
        take_along_axis=positions.take_along_axis,
        argmax=partial(reducing.position, "max"),
        argmin=partial(reducing.position, "min"),
        argsort=_ordering("argsort"),
        sort=_ordering("sort"),
        **{name: _reduction(name) for name in ("all", "any", "max", "min")},
        **{name: _total(name) for name in ("sum", "prod", "cumulative_sum")},
    )

"""Where CuPy departs from the standard or from rawt's rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import array_api_compat.cupy
import cupy
import cupyx
import numpy as np

from rawt._backends.linalg_errors import translating
from rawt._backends.primitives import Primitives, primitives
from rawt._backends.summing import in_double
from rawt._config import settings
from rawt._typing import Array


def _shift(name: str) -> Callable[[Array, Array], Array]:
    """In CUDA C a count that is negative or not below the width is undefined."""

    def shift(x: Array, count: Array) -> Array:
        function, last = getattr(cupy, name), 8 * x.itemsize - 1
        in_range = (count >= 0) & (count <= last)
        shifted = function(x, cupy.where(in_range, count, count.dtype.type(last)))
        return cupy.where(in_range, shifted, function(shifted, x.dtype.type(1)))

    return shift


def _remainder(x1: Array, x2: Array) -> Array:
    """CuPy subtracts a rounded quotient, which is inexact for large ones and NaN for inf."""
    if x1.dtype.kind != "f":
        return cupy.remainder(x1, x2)
    rest = cupy.fmod(x1, x2)
    return cupy.copysign(cupy.where((rest != 0) & ((rest < 0) != (x2 < 0)), rest + x2, rest), x2)


def _floor_divide(x1: Array, x2: Array) -> Array:
    """CuPy floors the rounded quotient, so that 1 // 0.1 is 10 where the others give 9."""
    if x1.dtype.kind != "f":
        return cupy.floor_divide(x1, x2)
    exact = cupy.copysign(cupy.rint((x1 - _remainder(x1, x2)) / x2), x1 / x2)
    return cupy.where(x2 == 0, x1 / x2, exact)


def _position(name: str) -> Callable[..., Array]:
    """CuPy may point at any NaN; rawt points at the first."""

    def find(x: Array, axis: int) -> Array:
        found = getattr(cupy, name)(x, axis)
        if x.dtype.kind != "f":
            return found
        nans = cupy.isnan(x)
        return cupy.where(cupy.any(nans, axis), cupy.argmax(nans, axis), found)

    return find


def _checked(name: str) -> Callable[..., Array]:
    """CuPy ignores a failed factorisation unless it is asked to wait for the status."""

    def call(*arrays: Array) -> Array:
        with cupyx.errstate(linalg="raise" if settings().check_values else "ignore"):
            return getattr(array_api_compat.cupy.linalg, name)(*arrays)

    return call


def _solve(matrix: Array, right: Array) -> Array:
    batch = np.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
    return _checked("solve")(*(cupy.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, right)))


def repaired(library: Any) -> Primitives:
    checked = {"inv": _checked("inv"), "cholesky": _checked("cholesky"), "solve": _solve}
    return primitives(
        library,
        bitwise_left_shift=_shift("left_shift"),
        bitwise_right_shift=_shift("right_shift"),
        floor_divide=_floor_divide,
        remainder=_remainder,
        argmax=_position("argmax"),
        argmin=_position("argmin"),
        sum=in_double(library, "sum", lambda _: True),
        cumulative_sum=in_double(library, "cumulative_sum", lambda _: True),
        round=cupy.rint,
        sign=lambda x: cupy.where(cupy.isnan(x), x, cupy.sign(x)),
        linalg=translating(library.linalg, np.linalg.LinAlgError, **checked),
    )

"""The shapes and dtypes of each standard primitive's results.

A rule takes the primitive's arguments, with objects that have a `shape` and a `dtype` for arrays.
The op has validated them, so a rule checks nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rawt import _dtypes
from rawt._core.primitives import ELEMENTWISE
from rawt._dtypes import DType, bool_, complex_twin, int64, real_twin
from rawt._typing import Shape
from rawt.shapes._basic import broadcast, reduced, replaced, reshaped

Result = tuple[Shape, DType]
Rule = Callable[..., Result | list[Result]]
Bounds = tuple[int, int]

COMPARISONS = "equal not_equal greater greater_equal less less_equal".split()
_GIVE_BOOLS = [*COMPARISONS, "isfinite", "isinf", "isnan", "signbit"]


def _elementwise(name: str, *operands: Any) -> Result:
    shape, dtype = operands[0].shape, operands[-1].dtype
    for x in operands:
        if x.shape and x.shape != shape:
            shape = broadcast(name, shape, x.shape)
    if name in _GIVE_BOOLS or name.startswith("logical_"):
        return shape, bool_
    return shape, real_twin(dtype) if name in ("abs", "real", "imag") else dtype


def _reduction(
    x: Any, axis: Any = None, dtype: DType | None = None, keepdims: bool = False
) -> Result:
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, tuple | list) else (axis,)
    return reduced(x.shape, [one % x.ndim for one in axes], keepdims), dtype or x.dtype


def _of_totals(x: Any, dtype: DType | None) -> DType:
    return dtype or {"b": int64, "i": int64, "u": _dtypes.uint64}.get(x.dtype.kind, x.dtype)


def _total(x: Any, axis: Any = None, dtype: DType | None = None, keepdims: bool = False) -> Result:
    return _reduction(x, axis, _of_totals(x, dtype), keepdims)


def _concat(arrays: Sequence[Any], axis: int = 0) -> Result:
    length = sum(x.shape[axis] for x in arrays)
    return replaced(arrays[0].shape, axis % arrays[0].ndim, length), arrays[0].dtype


def _stack(arrays: Sequence[Any], axis: int = 0) -> Result:
    shape, axis = arrays[0].shape, axis % (arrays[0].ndim + 1)
    return (*shape[:axis], len(arrays), *shape[axis:]), arrays[0].dtype


def _moveaxis(x: Any, source: int, destination: int) -> Result:
    sizes = list(x.shape)
    sizes.insert(destination % x.ndim, sizes.pop(source))
    return tuple(sizes), x.dtype


def _matmul(left: Any, right: Any) -> Result:
    batch = broadcast("matmul", left.shape[:-2], right.shape[:-2])
    return (*batch, *left.shape[-2:-1], *(right.shape[-1:] if right.ndim > 1 else ())), left.dtype


def _diagonal(x: Any, offset: int) -> Result:
    *batch, rows, columns = x.shape
    length = min(rows + min(offset, 0), columns - max(offset, 0))
    return (*batch, max(length, 0)), x.dtype


def _qr(x: Any, mode: str) -> list[Result]:
    *batch, rows, columns = x.shape
    inner = rows if mode == "complete" else min(rows, columns)
    return [((*batch, rows, inner), x.dtype), ((*batch, inner, columns), x.dtype)]


def _svd(x: Any, full_matrices: bool) -> list[Result]:
    *batch, rows, columns = x.shape
    rank = min(rows, columns)
    return [
        ((*batch, rows, rows if full_matrices else rank), x.dtype),
        ((*batch, rank), real_twin(x.dtype)),
        ((*batch, columns if full_matrices else rank, columns), x.dtype),
    ]


def _fourier(name: str, x: Any, s: Shape, axes: Shape, norm: str) -> Result:
    sizes = list(x.shape)
    for size, axis in zip(s, axes):
        sizes[axis] = size
    if name.startswith(("rfft", "ihfft")):
        sizes[axes[-1]] = s[-1] // 2 + 1
    gives_real = name.startswith(("irfft", "hfft"))
    return tuple(sizes), real_twin(x.dtype) if gives_real else complex_twin(x.dtype)


def _fourier_along(name: str, x: Any, n: int, axis: int, norm: str) -> Result:
    return _fourier(name, x, (n,), (axis,), norm)


def _each(names: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


def _named(prefix: str, names: Sequence[str], rule: Rule) -> dict[str, Rule]:
    return {prefix + name: partial(rule, name) for name in names}


SHAPE_RULES: dict[str, Rule] = {
    **_named("", ELEMENTWISE, _elementwise),
    **_named("fft.", "fft hfft ifft ihfft irfft rfft".split(), _fourier_along),
    **_named("fft.", "fftn ifftn irfftn rfftn".split(), _fourier),
    **_each("all any", partial(_reduction, dtype=bool_)),
    **_each("max min", _reduction),
    **_each("prod sum", _total),
    **_each("argmax argmin", partial(_reduction, dtype=int64)),
    **_each(
        "cumulative_prod cumulative_sum",
        lambda x, axis, dtype=None: (x.shape, _of_totals(x, dtype)),
    ),
    **_each("flip sort linalg.cholesky linalg.inv", lambda x, **_: (x.shape, x.dtype)),
    **_each("empty full zeros", lambda shape, *_, dtype, device: (tuple(shape), dtype)),
    "arange": lambda count, dtype, device: ((count,), dtype),
    "argsort": lambda x, **_: (x.shape, int64),
    "astype": lambda x, dtype: (x.shape, dtype),
    "broadcast_to": lambda x, shape: (tuple(shape), x.dtype),
    "concat": _concat,
    "matmul": _matmul,
    "matrix_transpose": lambda x: _moveaxis(x, -1, -2),
    "moveaxis": _moveaxis,
    "permute_dims": lambda x, axes: (tuple([x.shape[axis] for axis in axes]), x.dtype),
    "reshape": lambda x, shape: (reshaped("reshape", x.shape, shape), x.dtype),
    "searchsorted": lambda ordered, values, side="left": (values.shape, int64),
    "stack": _stack,
    "take": lambda x, indices, axis: (replaced(x.shape, axis % x.ndim, *indices.shape), x.dtype),
    "take_along_axis": lambda x, indices, axis: (indices.shape, x.dtype),
    "linalg.det": lambda x: (x.shape[:-2], x.dtype),
    "linalg.diagonal": _diagonal,
    "linalg.eig": lambda x: [(size, complex_twin(x.dtype)) for size in (x.shape[:-1], x.shape)],
    "linalg.eigh": lambda x: [(x.shape[:-1], real_twin(x.dtype)), (x.shape, x.dtype)],
    "linalg.eigvals": lambda x: (x.shape[:-1], complex_twin(x.dtype)),
    "linalg.eigvalsh": lambda x: (x.shape[:-1], real_twin(x.dtype)),
    "linalg.qr": _qr,
    "linalg.slogdet": lambda x: [(x.shape[:-2], x.dtype), (x.shape[:-2], real_twin(x.dtype))],
    "linalg.solve": _matmul,
    "linalg.svd": _svd,
    "linalg.svdvals": lambda x: _svd(x, False)[1],
}


def _corners(function: Callable[[int, int], int], first: Bounds, second: Bounds) -> Bounds:
    values = [function(a, b) for a in first for b in second]
    return min(values), max(values)


# The range of a 0-d integer, from the ranges of its operands. None if nothing is known.
RANGE_RULES: dict[str, Callable[..., Bounds | None]] = {
    "add": partial(_corners, int.__add__),
    "subtract": partial(_corners, int.__sub__),
    "multiply": partial(_corners, int.__mul__),
    "maximum": partial(_corners, max),
    "minimum": partial(_corners, min),
    "floor_divide": lambda a, b: _corners(int.__floordiv__, a, b) if b[0] > 0 else None,
    "remainder": lambda a, b: (0, b[1] - 1) if b[0] > 0 else None,
    "negative": lambda a: (-a[1], -a[0]),
    "astype": lambda a: a,
}

"""Machine code for large eager calls on NumPy's arrays. Each function may decline with None.

A call is cut into pieces of a few sizes, so that a new size of input compiles nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from rawt._compiler.executable import Executable
from rawt._compiler.expanding import HAS_LLVM, expanded, heeds_errors, weight_of
from rawt._config import of_kernels
from rawt._core.host import host_spec
from rawt._core.spec import Spec
from rawt._dtypes import as_dtype
from rawt._program.form import Type
from rawt._program.rewriting import recorded
from rawt._program.tracing.backend import traced
from rawt._program.tracing.recording import Recording
from rawt._typing import Array, Shape

LEAST_ELEMENTS = 2**16  # below it a call is too short to be worth compiling for
_LEAST_PIECE = 2**14
_PIECES = [2**7, 2**10, 2**13, 2**17, 2**20]


@lru_cache(maxsize=256)
def _executable(
    function: Callable[..., Any],
    spec: Spec,
    kinds: tuple[Any, ...],
    options: tuple[Any, ...],
    settings: object,
) -> Executable | None:
    def outputs(*inputs: Array) -> Sequence[Array]:
        given = iter(inputs)
        result = function(traced(spec), *[kind and next(given) for kind in kinds], *options)
        return result if isinstance(result, tuple | list) else [result]

    types = [Type(shape, host_spec(as_dtype("jit", dtype))) for shape, dtype in filter(None, kinds)]
    with (
        Recording("jit", is_kept=True) as recording,
        recording.entered(),
        np.errstate(all="ignore"),
    ):
        program = recorded(outputs, types)
    return None if weight_of(program) is None else Executable(expanded(program), ())


def code_for(
    function: Callable[..., Any], spec: Spec, kinds: tuple[Any, ...], options: tuple[Any, ...]
) -> Executable | None:
    """For a caller that keeps the code. `kinds` has the shape and the dtype of each array."""
    return _executable(function, spec, kinds, options, of_kernels()) if HAS_LLVM else None


def called(
    function: Callable[..., Any],
    spec: Spec,
    arrays: Sequence[Any],
    *options: Any,
    results: Sequence[Array] = (),
) -> list[Array] | None:
    """`function(spec, *arrays, *options)`, compiled for these shapes. An array may be None."""
    kinds = tuple([None if x is None else (x.shape, x.dtype) for x in arrays])
    if not HAS_LLVM or heeds_errors(np.geterr().items()):
        return None
    code = _executable(function, spec, kinds, options, of_kernels())
    return code.run(*[x for x in arrays if x is not None], results=results) if code else None


def by_rows(
    function: Callable[..., Array],
    spec: Spec,
    rows: Sequence[Array],
    others: Sequence[Any],
    *options: Any,
) -> Array | None:
    """`function(spec, *rows, *others, *options)`, which maps each row to one of the same shape."""
    first = rows[0]
    if not HAS_LLVM or first.size < LEAST_ELEMENTS or not all(x.flags.c_contiguous for x in rows):
        return None
    result, count, start = np.empty(first.shape, spec.native), len(first), 0
    least = max(_LEAST_PIECE * count // first.size, 1)
    while start < count:
        size = 2 ** (max(count - start, least).bit_length() - 1)
        part = slice(start := min(start, count - size), start + size)  # the last may overlap
        given = [*(x[part] for x in rows), *others]
        if called(function, spec, given, *options, results=[result[part]]) is None:
            return None
        start += size
    return result


def pointwise(function: Callable[..., Array], spec: Spec, *operands: Any) -> Array | None:
    """Of arrays of one shape and layout, and then numbers."""
    first = operands[0]
    if first.size < LEAST_ELEMENTS:
        return None
    arrays = [x for x in operands if type(x) is not float]
    order = spec.memory.memory_order(first)
    turned = [x.transpose(order) for x in arrays if x.shape == first.shape]
    if len(turned) < len(arrays) or not all(x.flags.c_contiguous for x in turned):
        return None
    numbers = list(map(spec.constant, operands[len(arrays) :]))
    flat = by_rows(function, spec, [x.reshape(-1) for x in turned], numbers)
    return None if flat is None else flat.reshape(turned[0].shape).transpose(np.argsort(order))


def broadcasting(
    function: Callable[..., Array], spec: Spec, shape: Shape, arrays: Sequence[Array]
) -> Array | None:
    """`pointwise` for a function that is slow to compile, so that a call has pieces of one size."""
    count = prod(shape)
    size = max([n for n in _PIECES if 4 * n <= count], default=_PIECES[0])
    length = max(count, size)

    def flat(x: Array) -> Array:
        if x.size == 1 and count > 1:
            return x.reshape(())
        x = np.ravel(x if x.shape == shape else np.broadcast_to(x, shape))
        return x if count == length else x.take(np.arange(size), mode="clip")

    if not HAS_LLVM:
        return None
    result, flats = np.empty(length, spec.native), list(map(flat, arrays))
    for start in range(0, length, size):
        part = slice(min(start, length - size), start + size)  # the last may overlap
        given = [x[part] if x.ndim else x for x in flats]
        if called(function, spec, given, results=[result[part]]) is None:
            return None
    return (result if count == length else result[:count].copy()).reshape(shape)

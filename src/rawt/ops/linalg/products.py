"""Matrix and vector products. Integers stay exact; halves accumulate in float32."""

from __future__ import annotations

from collections.abc import Sequence
from functools import wraps
from math import prod
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, is_ready, new
from rawt._core.casts import converted
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, tensor
from rawt._core.promotion import promoted_unrounded
from rawt._core.spec import Spec
from rawt._errors import ShapeError, explaining
from rawt._typing import Array, Shape
from rawt.ops._shared.factors import factors, is_autocast
from rawt.shapes._arguments import as_axes, as_axis, as_int, is_sequence, require_rank
from rawt.shapes._basic import blocks, broadcast, reduced, replaced
from rawt.shapes._sizes import exceeds

_NARROW = {*_dtypes.HALVES, _dtypes.int8, _dtypes.uint8}
LEAST_NARROW = 2**15  # elements of a matrix. A smaller one is simply widened
_STRIPS = 8  # of a widened matrix, in the memory of one tile


@Kernel
def widened_product(spec: Spec, left: Array, right: Array) -> Array:
    """Of halves or bools, whose totals are kept in float32."""
    working = spec.to(_dtypes.float32)
    return spec.cast(working.xp.matmul(working.cast(left), working.cast(right)))


def _is_watched(spec: Spec, *arrays: Array) -> bool:
    """Autograd would keep every strip."""
    return any(map(spec.tracing.may_need_gradient, arrays))


@Kernel
def narrow_product(spec: Spec, left: Array, right: Array) -> Array:
    """In the plain floats of `spec` and `left`, with a matrix of halves or of 8-bit integers."""
    budget = spec.scheduler.tile_bytes(spec)
    width = budget and max(budget // (_STRIPS * spec.dtype.itemsize * right.shape[0]), 1)
    if not (width and exceeds(right.shape[1], width)) or _is_watched(spec, left, right):
        return spec.xp.matmul(left, spec.cast(right))
    result = spec.empty((*left.shape[:-1], right.shape[1]))
    for (part,) in blocks(right.shape[1:], width):
        strip = spec.xp.matmul(left, spec.cast(right[:, part]))
        result = spec.memory.write(result, (..., part), strip)
    return result


@Kernel
def narrow_map(spec: Spec, x: Array, weight: Array) -> Array:
    """With the weight as `linear` has it, for a library whose transposes are copies."""
    return narrow_product(spec, x, spec.xp.matrix_transpose(weight))


def _by_narrow_matrix(op: str, *operands: Any) -> RawTensor | None:
    """`matmul` or `linear` with a large matrix that would be widened. None for any other."""
    x, matrix, *bias = (tensor(op, value) for value in in_one_place(op, operands))
    if (
        matrix.dtype not in _NARROW
        or matrix.ndim != 2
        or not exceeds(prod(matrix.shape), LEAST_NARROW)
    ):
        return None
    own, is_linear = matrix._spec, op == "linear"
    depth, width = matrix.shape[:: -1 if is_linear else 1]
    fits = x.shape[-1:] == (depth,) and all(t.shape == (width,) for t in bias)
    if not fits or own.memory.is_lazy or is_autocast(x._spec.floating):
        return None
    result, spec, (left, _, *offsets) = factors(op, x, new(matrix._array[:0, :], own), *bias)
    if spec.dtype.kind != "f" or (
        spec is own and spec.tracing.takes_gradients and spec.shares_memory
    ):
        return None  # PyTorch has products of halves
    working = spec.working
    working.require_room(op, (*x.shape[:-1], width))
    rows = working.cast(left if left.ndim > 1 else left[None, :])
    array = (narrow_map if is_linear else narrow_product)(working, rows, matrix._array)
    array = working.xp.add(array, working.cast(offsets[0])) if bias else array
    return new(result.cast(array if left.ndim > 1 else array[0, :]), result)


def product(spec: Spec, left: Array, right: Array) -> Array:
    """In the dtype of `spec`, whatever autocast asks."""
    if not spec.is_plain and spec.working is not spec:
        return widened_product(spec, left, right)
    return spec.xp.matmul(left, right)


def _product_shape(spec: Spec, left: Array, right: Array) -> Shape:
    first, second = tuple(left.shape), tuple(right.shape)
    if not first or not second or first[-1] != second[-min(len(second), 2)]:
        raise ShapeError(
            f"matmul: shapes {first} and {second} cannot be multiplied; the last size of the "
            "first must equal the next-to-last, or only, size of the second"
        )
    columns = second[-1:] if len(second) > 1 else ()
    shape = (*broadcast("matmul", first[:-2], second[:-2]), *first[-2:-1], *columns)
    spec.require_room("matmul", shape)
    return shape


def _checked_product(result: Spec, spec: Spec, left: Array, right: Array) -> RawTensor:
    shape = _product_shape(spec, left, right)
    if spec.is_plain and spec.backend.multiplies_vectors:
        return new(result.cast(spec.xp.matmul(left, right)), result)
    left = left if left.ndim > 1 else left[None, :]
    right = right if right.ndim > 1 else right[:, None]
    return new(result.cast(spec.xp.reshape(product(spec, left, right), shape)), result)


def matmul(x1: TensorLike, x2: TensorLike, /) -> RawTensor:
    """The matrix product. Leading axes broadcast, and a vector acts as a row or a column."""
    if is_ready(x1) and is_ready(x2) and (spec := x1._spec) is x2._spec and spec.is_plain:
        result, left, right = spec, x1._array, x2._array
    elif (found := _by_narrow_matrix("matmul", x1, x2)) is not None:
        return found
    else:
        result, spec, (left, right) = factors("matmul", x1, x2)
    backend = spec.backend
    if result is not spec or not (backend.refusals and (spec.is_plain or left.ndim * right.ndim)):
        return _checked_product(result, spec, left, right)
    try:
        if not spec.is_plain:
            return new(product(spec, left, right), spec)
        array = backend.autocast_matmul(left, right)
    except backend.refusals:
        with explaining():
            _product_shape(spec, left, right)
        raise
    return new(array, spec if array.dtype is spec.native else backend.autocast_spec(spec))


@wraps(matmul)
def full_matmul(x1: TensorLike, x2: TensorLike, /) -> RawTensor:
    # For `@=` and the steps of other ops, whose results keep their dtype and so their precision.
    result, spec, (left, right) = promoted_unrounded("matmul", x1, x2)
    return _checked_product(result, spec, left, right)


@Kernel
def affine_map(spec: Spec, x: Array, weight: Array, bias: Array | None) -> Array:
    """`x` has two axes or more."""
    if bias is None:
        return product(spec, x, spec.xp.matrix_transpose(weight))
    if spec.dtype.kind == "b":
        return spec.xp.logical_or(affine_map(spec, x, weight, None), bias)
    if (working := spec.working) is not spec:
        return spec.cast(affine_map(working, *map(working.cast, (x, weight, bias))))
    return spec.xp.add(affine_map(spec, x, weight, None), bias)


def linear(x: TensorLike, /, weight: TensorLike, bias: TensorLike | None = None) -> RawTensor:
    """`x @ weight.T + bias`. Integers stay exact, and halves are rounded once, at the end.

    Args:
        x: (..., in).
        weight: (out, in).
        bias: (out,), or None.

    Returns:
        (..., out), in the promoted dtype.

    >>> weight = rawt.asarray([[1, 10], [0, 1], [1, 0]])
    >>> rawt.asarray([1, 2]).linear(weight, rawt.asarray([100, 0, 0])).tolist()
    [121, 2, 1]
    """
    op = "linear"
    if (
        is_ready(x)
        and is_ready(weight)
        and (spec := x._spec) is weight._spec
        and (bias is None or (is_ready(bias) and bias._spec is spec))
        and spec.is_plain
        and spec.backend.autocast_spec(spec) is spec
    ):
        result, rows, matrix = spec, x._array, weight._array
        offsets = None if bias is None else bias._array
    else:
        operands = x, weight, *([] if bias is None else [bias])
        if (found := _by_narrow_matrix(op, *operands)) is not None:
            return found
        result, spec, arrays = factors(op, *operands)
        rows, matrix, offsets = arrays[0], arrays[1], None if bias is None else arrays[2]
    shape, sizes = tuple(rows.shape), tuple(matrix.shape)
    if not shape or len(sizes) != 2 or shape[-1] != sizes[1]:
        raise ShapeError(
            f"{op}: weight {sizes} does not fit input {shape}; give it shape (out, in), where "
            "`in` is the input's last size"
        )
    if offsets is not None and tuple(offsets.shape) != sizes[:1]:
        raise ShapeError(
            f"{op}: bias has shape {tuple(offsets.shape)}; for weight {sizes} give it shape "
            f"{sizes[:1]}"
        )
    spec.require_room(op, (*shape[:-1], sizes[0]))
    if len(shape) == 1:
        array = affine_map(spec, rows[None, :], matrix, offsets)[0, :]
    else:
        array = affine_map(spec, rows, matrix, offsets)
    return new(array if result is spec else result.cast(array), result)


def tensordot(
    x1: TensorLike, x2: TensorLike, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> RawTensor:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over listed axes."""
    op = "tensordot"
    result, spec, (left, right) = factors(op, x1, x2)
    xp, first, second = spec.xp, tuple(left.shape), tuple(right.shape)
    pair: Any = axes
    if not is_sequence(pair):
        count = as_int(op, "axes", pair, 0)
        if count > min(len(first), len(second)):
            raise IndexError(
                f"{op}: axes={count} is more than shapes {first} and {second} have; sum over fewer"
            )
        pair = (range(-count, 0), range(count))
    if len(pair) != 2:
        raise ValueError(f"{op}: axes must be an int or two lists of axes, not {axes!r}")
    summed_left, summed_right = as_axes(op, pair[0], first), as_axes(op, pair[1], second)
    inner = [first[i] for i in summed_left]
    if inner != [second[i] for i in summed_right]:
        raise ShapeError(f"{op}: shapes {first} and {second} must have equal sizes on axes {axes}")
    rows, columns = reduced(first, summed_left, False), reduced(second, summed_right, False)
    spec.require_room(op, rows + columns)
    left = xp.permute_dims(
        left, reduced(tuple(range(len(first))), summed_left, False) + summed_left
    )
    right = xp.permute_dims(
        right, summed_right + reduced(tuple(range(len(second))), summed_right, False)
    )
    left, right = (
        xp.reshape(left, (prod(rows), prod(inner))),
        xp.reshape(right, (prod(inner), prod(columns))),
    )
    return new(result.cast(xp.reshape(product(spec, left, right), rows + columns)), result)


def _vectors(op: str, spec: Spec, arrays: list[Array], axis: int) -> tuple[Array, Array, int]:
    """Both operands with the shared axis last, and that axis counted from the end."""
    left, right = arrays
    first, second = tuple(left.shape), tuple(right.shape)
    longer, shorter = (first, second) if len(first) >= len(second) else (second, first)
    axis = as_axis(op, axis, longer) - len(longer)
    as_axis(op, axis, shorter)
    if first[axis] != second[axis]:
        raise ShapeError(f"{op}: shapes {first} and {second} must have equal sizes on axis {axis}")
    shape = broadcast(op, first, second)
    spec.require_room(op, replaced(shape, len(shape) + axis))
    if axis != -1:
        left, right = (spec.xp.moveaxis(x, x.ndim + axis, x.ndim - 1) for x in (left, right))
    return left, right, axis


@Kernel
def dots(spec: Spec, left: Array, right: Array) -> Array:
    """Along the last axis."""
    left = spec.xp.conj(left) if spec.dtype.kind == "c" else left
    return product(spec, left[..., None, :], right[..., None])[..., 0, 0]


def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """The dot product along an axis, with `x1` conjugated. The other axes broadcast."""
    result, spec, arrays = factors("vecdot", x1, x2)
    left, right, _ = _vectors("vecdot", spec, arrays, axis)
    array = dots(spec, left, right)
    return new(array if result is spec else result.cast(array), result)


def cross(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """The cross product of 3-vectors along an axis. The other axes broadcast."""
    result, spec, arrays = promoted_unrounded("cross", x1, x2)
    left, right, axis = _vectors("cross", spec, arrays, axis)
    _dtypes.require_kind("cross", spec.dtype, "iufc")
    if left.shape[-1] != 3:
        raise ShapeError(f"cross: axis {axis} of shape {tuple(x1.shape)} must have size 3")
    xp, left, right = spec.xp, spec.working.cast(left), spec.working.cast(right)
    parts = [
        xp.subtract(
            xp.multiply(left[..., i], right[..., j]), xp.multiply(left[..., j], right[..., i])
        )
        for i, j in ((1, 2), (2, 0), (0, 1))
    ]
    return new(result.cast(xp.stack(parts, axis=axis % (parts[0].ndim + 1))), result)


def outer(x1: TensorLike, x2: TensorLike, /) -> RawTensor:
    """The matrix of every product of an element of `x1` with one of `x2`, both vectors."""
    result, spec, (left, right) = promoted_unrounded("outer", x1, x2)
    for vector in (left, right):
        require_rank("outer", vector.shape, 1, 1)
    spec.require_room("outer", (left.shape[0], right.shape[0]))
    return converted("outer", new(left[:, None], spec) * new(right, spec), result)

"""Products of vectors, matrices and tensors, and convolution."""

from __future__ import annotations

from string import ascii_letters
from typing import Any

from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import (
    Out,
    Tensors,
    Unsupported,
    as_tensor,
    cast,
    only,
    read_only,
)
from rawt._interop.numpy.functions import provides
from rawt._typing import DTypeLike
from rawt.ops.linalg import contraction, products
from rawt.ops.networks import filtering
from rawt.shapes._basic import with_rank

_LABELS = sorted(ascii_letters)


@provides()
def dot(a: RawTensor, b: RawTensor, out: Out = None) -> RawTensor:
    first, second = a._array.ndim, b._array.ndim
    if not (first and second):
        return a * b
    if first == 1 or second <= 2:
        return products.matmul(a, b)
    return products.tensordot(a, b, axes=([-1], [-2]))


@provides()
def vdot(a: RawTensor, b: RawTensor, /) -> RawTensor:
    return products.vecdot(a.flatten(), b.flatten())


@provides()
def inner(a: RawTensor, b: RawTensor, /) -> RawTensor:
    return products.tensordot(a, b, axes=([-1], [-1])) if a.ndim and b.ndim else a * b


@provides()
def outer(a: RawTensor, b: RawTensor, out: Out = None) -> RawTensor:
    return products.outer(a if a.ndim == 1 else a.flatten(), b if b.ndim == 1 else b.flatten())


@provides()
def tensordot(a: RawTensor, b: RawTensor, axes: Any = 2) -> RawTensor:
    return products.tensordot(a, b, axes=axes)


@provides()
def kron(a: RawTensor, b: RawTensor) -> RawTensor:
    rank = max(a.ndim, b.ndim)
    first, second = (with_rank(t.shape, rank) for t in (a, b))
    outer = a.reshape([n for size in first for n in (size, 1)])
    inner = b.reshape([n for size in second for n in (1, size)])
    return (outer * inner).reshape([m * n for m, n in zip(first, second)])


@provides()
def cross(
    a: RawTensor,
    b: RawTensor,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> RawTensor:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = (t if own == -1 else t.moveaxis(own, -1) for t, own in ((a, axisa), (b, axisb)))
    if 2 in (*a.shape[-1:], *b.shape[-1:]):
        raise Unsupported("vectors of two elements")
    result = products.cross(a, b)
    return result if axisc == -1 else result.moveaxis(-1, axisc)


def _spelt(labels: Any) -> str:
    if not all(label is ... or 0 <= label < len(_LABELS) for label in labels):
        raise ValueError(f"einsum: {labels} has a label out of range; use 0 to 51, or ...")
    return "".join("..." if label is ... else _LABELS[label] for label in labels)


@provides()
def einsum(
    *operands: Any,
    out: Out = None,
    optimize: Any = False,
    dtype: DTypeLike = None,
    casting: str = "safe",
    like: RawTensor,
) -> RawTensor:
    """It always multiplies in the cheapest order, which changes only the rounding."""
    if isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        end = len(operands) // 2 * 2
        subscripts, arrays = ",".join(map(_spelt, operands[1:end:2])), operands[:end:2]
        subscripts += f"->{_spelt(operands[-1])}" if end < len(operands) else ""
    tensors = [cast(as_tensor(x, like), dtype, casting) for x in arrays]
    result = contraction.einsum(subscripts, *tensors)
    terms, arrow, output = subscripts.partition("->")
    is_summed = set(terms.strip()) - set(output) if arrow else result.ndim < tensors[0].ndim
    return read_only(result) if len(tensors) == 1 and not is_summed else result


@provides("linalg.multi_dot")
def multi_dot(arrays: Tensors, *, out: Out = None) -> RawTensor:
    if len(arrays) == 2:
        return dot(arrays[0], arrays[1])
    only("the number of arrays", 2 < len(arrays) < len(_LABELS), True)
    terms = [ascii_letters[i : i + 2] for i in range(len(arrays))]
    terms[0], terms[-1] = terms[0][2 - arrays[0].ndim :], terms[-1][: arrays[-1].ndim]
    inner = [t.shape[0] for t in arrays[1:]]
    if any(t.ndim != 2 for t in arrays[1:-1]) or inner != [t.shape[-1] for t in arrays[:-1]]:
        shapes = [t.shape for t in arrays]
        raise ShapeError(f"multi_dot: shapes {shapes} cannot be multiplied; give matrices that fit")
    return contraction.einsum(f"{','.join(terms)}->{terms[0][:-1]}{terms[-1][1:]}", *arrays)


@provides()
def convolve(a: RawTensor, v: RawTensor, mode: Any = "full") -> RawTensor:
    return filtering.convolve(a, v, mode)


@provides()
def correlate(a: RawTensor, v: RawTensor, mode: Any = "valid") -> RawTensor:
    return filtering.convolution_of("correlate", a, v, mode, True)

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
    guarded,
    only,
    read_only,
)
from rawt._interop.numpy.functions import provides
from rawt._interop.numpy.shapes import at_least
from rawt._typing import DTypeLike
from rawt.ops.linalg import contraction, products
from rawt.shapes._arguments import require_choice, require_rank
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


def _finite(op: str, v: RawTensor) -> RawTensor:
    """An inf or NaN times the padding would spoil results that it does not overlap."""
    error = ValueError(
        f"{op}: the shorter input has an inf or NaN; replace it with np.nan_to_num, or pass "
        "mode='valid'"
    )
    try:
        return guarded(v, ~v.isfinite(), error)
    except ValueError:
        raise Unsupported("an inf or NaN in the shorter input") from None


def _slid(op: str, a: RawTensor, v: RawTensor, mode: Any, is_reversed: bool = False) -> RawTensor:
    """The sums of products with `v` at each place along `a`, which is no shorter."""
    require_choice(op, "mode", mode, ("valid", "same", "full"))
    if not v.size:
        raise ShapeError(f"{op}: an input is empty; give each at least one element")
    spare = len(v) - 1
    halves = (len(v) // 2, spare // 2)
    widths = {"valid": (0, 0), "same": halves, "full": (spare, spare)}[mode]
    if any(widths) and v.dtype.kind in "fc":
        v = _finite(op, v)
    result = a[None].conv1d(v[None, None], padding=[widths])[0]
    return result.flip() if is_reversed else result


def _vectors(op: str, *given: RawTensor) -> list[RawTensor]:
    for t in given:
        require_rank(op, t.shape or (1,), 1, 1)
    return [at_least(1, t) for t in given]


@provides()
def convolve(a: RawTensor, v: RawTensor, mode: Any = "full") -> RawTensor:
    a, v = sorted(_vectors("convolve", a, v), key=len, reverse=True)
    return _slid("convolve", a, v.flip(), mode)


@provides()
def correlate(a: RawTensor, v: RawTensor, mode: Any = "valid") -> RawTensor:
    a, v = _vectors("correlate", a, v)
    v = v.conj() if v.dtype.kind == "c" else v
    return (
        _slid("correlate", a, v, mode) if len(a) >= len(v) else _slid("correlate", v, a, mode, True)
    )

"""Tensors from data that exists: arrays, Python sequences and buffers."""

from __future__ import annotations

from typing import Any, Literal

from rawt import _dtypes
from rawt._core import foreign, host
from rawt._core.base import FROZEN, RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.libraries import backend_of
from rawt._core.operands import find_tensor, operand_or_scalar, tensor, traced_number
from rawt._core.placement import Keywords, creation_spec
from rawt._core.promotion import common_spec
from rawt._core.spec import Spec
from rawt._core.views import alias
from rawt._core.weak import SAMPLES, WeakTensor, as_number_for, settled, stand_in, weakened
from rawt._core.writing import unlocked
from rawt._errors import ShapeError
from rawt._typing import BackendLike, Device, DTypeLike, Ints
from rawt.ops._shared.nested import Contents, contents_of
from rawt.ops.creation.moving import placed
from rawt.ops.elementwise.casting import clone
from rawt.ops.manipulation.joining import stack
from rawt.ops.manipulation.reshaping import permute_dims, reshape
from rawt.shapes._arguments import require_choice, require_rank
from rawt.shapes._basic import reshaped
from rawt.shapes._sizes import is_symbolic

_PYTHON_DATA = (list, tuple, float, int, bool)


class _CopyNeeded(BufferError, ValueError):
    """The standard names both errors for `from_dlpack`."""


def wrap(array: TensorLike, *, mutable: bool = False) -> RawTensor:
    """A tensor over an existing array, without a copy.

    Args:
        array: of any backend, or a RawTensor.
        mutable: let rawt write to it. That is an ImmutableError if its memory is read-only.

    >>> array = np.zeros(2)
    >>> rawt.wrap(array, mutable=True).add_(1).unwrap() is array
    True
    """
    source = tensor("wrap", array)
    result = new(source._array, source._spec, max(source._access, FROZEN))
    if mutable:
        unlocked("wrap", result)
    elif type(source) is WeakTensor:
        return weakened(result)
    return alias(result, source) if source is array or source._spec.is_recorded else result


def _as_writable_as_memory(t: RawTensor) -> RawTensor:
    if not t._spec.memory.is_writable(t._array):
        return t
    return alias(new(t._array, t._spec), t)


def delivered(op: str, t: RawTensor, spec: Spec, copy: bool | None) -> RawTensor:
    """`t` as `spec` says, under the standard's meaning of `copy`."""
    if t._spec is spec:
        return clone(t) if copy else t
    result = t
    if (t._spec.backend, t._spec.device) != (spec.backend, spec.device):
        if spec.to(t.dtype).dtype not in (t.dtype, spec.dtype):
            result = converted(op, t, t._spec.to(spec.dtype))  # the target cannot hold the original
        result = placed(op, result, spec)
    result = converted(op, result, result._spec.to(spec.dtype))
    if copy is None:
        return result
    shared = result is t or (
        result.dtype is t.dtype and host.shares_memory(t._array, t._spec, result._array, spec)
    )
    if not copy and not shared:
        raise (_CopyNeeded if op == "from_dlpack" else ValueError)(
            f"{op}: {t.dtype} on {t._spec.place} cannot become {spec.dtype} on {spec.place} "
            "without a copy; pass copy=None"
        )
    return clone(result) if copy and shared else result


def _stacked(op: str, data: Any, dtype: _dtypes.DType | None) -> RawTensor:
    """Nested sequences that hold arrays. Without a dtype, numbers promote as scalars do."""

    def read(row: Any) -> RawTensor:
        t: Any = (
            _stacked(op, row, dtype)
            if isinstance(row, list | tuple)
            else operand_or_scalar(op, row)
        )
        if dtype is None:
            return t  # type: ignore[no-any-return]
        spec = t._spec.to(dtype)
        return converted(op, as_number_for(op, t, spec), spec)

    rows = [read(row) if contents_of(op, row).has_arrays else None for row in data]
    if all(row is None or type(row) is WeakTensor for row in rows):
        rows = [None if row is None else asarray(row, dtype=dtype) for row in rows]
    model = common_spec(op, [stand_in(row) for row in rows if row is not None])

    def finish(row: RawTensor | None, x: Any) -> RawTensor:
        if row is None:
            return _from_python(op, x, contents_of(op, x), model, model if dtype else None)
        return settled(op, row, model) if type(row) is WeakTensor else row

    tensors = list(map(finish, rows, data))
    if len({t.shape for t in tensors}) > 1:
        raise ShapeError(f"{op}: the nested sequences are ragged; give every row the same shape")
    return stack(tensors)


def _from_python(
    op: str, data: Any, contents: Contents, place: Spec, spec: Spec | None
) -> RawTensor:
    """Numbers in the dtype of `spec`, or else in the one they promote `place`'s dtype to."""
    if spec is None and (contents.dtypes or contents.has_floats):
        spec = place.to(contents.promoted(op, place.dtype))
    values = host.read_python(op, data, spec.dtype if spec else None, place.indices.dtype)
    t = new(values, host.host_spec(_dtypes.as_dtype(op, values.dtype)))
    if spec is None:
        spec = place.to(_dtypes.promote_scalar(place.dtype, SAMPLES[t.dtype.kind]))
        if spec.dtype.kind in "iu" and spec.dtype is not t.dtype:
            host.require_fit(op, values, spec.dtype)
    if spec.dtype is _dtypes.bfloat16:
        return delivered(op, converted(op, t, t._spec.to(_dtypes.float32)), spec, None)
    return new(spec.memory.from_host(converted(op, t, t._spec.to(spec.dtype))._array, spec), spec)


def asarray(
    obj: Any,
    /,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    copy: bool | None = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """A tensor from an array, a buffer, a number or nested sequences.

    An array keeps its dtype and, unless `copy` is True, its memory; the result is as writable
    as the source. Python floats give the default float and ints give int64. In a sequence,
    NumPy scalars and array-likes keep their dtype, as 0-d tensors do.

    >>> rawt.asarray([[1, 2.5]])
    RawTensor([[1. , 2.5]], dtype=float32, backend='numpy')
    """
    if type(obj) is RawTensor and dtype is device is backend is like is None and not copy:
        return obj
    return _imported("asarray", obj, (dtype, device, backend, like), copy)


def _wanted_backend(op: str, backend: BackendLike, like: TensorLike | None) -> BackendLike:
    return tensor(op, like).backend if backend is None and like is not None else backend


def _imported(op: str, obj: Any, keywords: Keywords, copy: bool | None) -> RawTensor:
    dtype, device, backend, like = keywords
    if type(obj) not in _PYTHON_DATA:
        t = traced_number(op, obj) if is_symbolic(obj) else find_tensor(op, obj)
        if type(t) is WeakTensor:
            natural, source = (
                _dtypes.default_of_kind(t.dtype.kind),
                None if is_symbolic(obj) else t._spec,
            )
            spec = creation_spec(op, *keywords, natural, source)
            return clone(converted(op, as_number_for(op, t, spec), spec))
        if t is not None:
            t = t if isinstance(obj, RawTensor) else _as_writable_as_memory(t)
            return delivered(op, t, creation_spec(op, *keywords, t.dtype, t._spec), copy)
        if imported := foreign.from_cuda_interface(op, obj, _wanted_backend(op, backend, like)):
            array, is_read_only = imported
            t = tensor(op, array) if is_read_only else _as_writable_as_memory(tensor(op, array))
            return delivered(op, t, creation_spec(op, *keywords, t.dtype, t._spec), copy)
        if (buffer := host.from_buffer(obj)) is not None:
            t = _as_writable_as_memory(tensor(op, buffer))
            return delivered(op, t, creation_spec(op, *keywords, t.dtype), copy)
    if copy is False:
        raise ValueError(f"{op}: Python data cannot be used without a copy; pass copy=None")
    contents, chosen = contents_of(op, obj), None if dtype is None else _dtypes.as_dtype(op, dtype)
    if chosen is None and like is not None:
        chosen = tensor(op, like).dtype
        if chosen.kind in "biu" and contents.has_floats:
            chosen = None
    if contents.has_arrays:
        return _imported(op, _stacked(op, obj, chosen), keywords, None)
    spec = creation_spec(op, dtype, device, backend, like, _dtypes.bool_)
    spec = spec if chosen or like is None else spec.mask
    return _from_python(op, obj, contents, spec, spec if chosen else None)


def from_dlpack(
    x: Any,
    /,
    *,
    device: Device = None,
    copy: bool | None = None,
    dtype: DTypeLike = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """A tensor over the memory of any DLPack producer, as writable as that memory is."""
    op = "from_dlpack"
    is_array = isinstance(x, RawTensor) or backend_of(op, x) is not None
    source = x if is_array else foreign.from_dlpack(op, x, _wanted_backend(op, backend, like), copy)
    return _imported(op, source, (dtype, device, backend, like), copy)


def from_flat(
    values: Any,
    shape: Ints,
    *,
    order: Literal["C", "F"] = "C",
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """A new tensor filled from a flat sequence.

    Args:
        values: a sequence of numbers, or a vector.
        shape: of the result, with an element for each value. One size may be -1.
        order: "C" fills the last axis fastest, and "F" the first.
        dtype, device, backend, like: the result's dtype and place; by default those of `values`.

    >>> rawt.from_flat([1, 2, 3, 4], (2, 2), order="F").tolist()
    [[1, 3], [2, 4]]
    """
    op = "from_flat"
    require_choice(op, "order", order, ("C", "F"))
    flat = _imported(op, values, (dtype, device, backend, like), None)
    require_rank(op, flat.shape, 1, 1)
    sizes = reshaped(op, flat.shape, shape)
    if order == "C":
        return clone(reshape(flat, sizes))
    return clone(permute_dims(reshape(flat, sizes[::-1]), range(len(sizes))[::-1]))

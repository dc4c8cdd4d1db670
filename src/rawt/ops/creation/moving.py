"""Moving tensors between backends and devices, and out to Python."""

from __future__ import annotations

from typing import Any

from rawt._core import encoding, host
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import tensor, unpack
from rawt._core.placement import placement
from rawt._core.spec import Spec
from rawt._errors import DTypeError, ShapeError
from rawt._typing import BackendLike, Device
from rawt.shapes._index import as_position, plan_index


def placed(op: str, t: RawTensor, place: Spec, stream: Any = None) -> RawTensor:
    """`t` on the backend and device of `place`, sharing its memory where that is safe."""
    (array, source), target = unpack(op, t), place.to(t.dtype)
    if source.backend is target.backend:
        holding = source.backend.device_holding(array, source.device)
        names = set(map(source.backend.device_name, (source.device, holding, target.device)))
        if source.device == target.device or len(names) == 1:
            return t
        moved = source.memory.move(source.to(target.dtype).cast(array), target.device, stream)
        return new(source.memory.copy(moved) if _aliases(source, target) else moved, target)
    moved = host.transfer(op, array, source, target, protect=not t.is_mutable)
    if target.memory.is_writable(moved):
        return new(moved, target)
    if t.is_mutable or not source.memory.shares_memory:
        return new(target.memory.copy(moved), target)
    return new(moved, target, t._access)


def _aliases(source: Spec, target: Spec) -> bool:
    """Whether a move may have left the data where it was, as between two names for the CPU."""
    return (
        source.backend.device_type(source.device)
        == target.backend.device_type(target.device)
        == "cpu"
    )


def to_backend(x: RawTensor, /, backend: BackendLike, device: Device = None) -> RawTensor:
    """The tensor on another backend, sharing memory where that is safe.

    An immutable tensor arrives read-only or as a copy. Gradient history does not cross libraries.

    Args:
        backend: a name such as "torch", or the library's module.
        device: "cpu", "cuda", "cuda:N" or the library's own object. With None, a tensor on a GPU
            stays on it if the other library can use that GPU.

    >>> rawt.asarray([1, 2]).to_backend("torch").unwrap()
    tensor([1, 2])
    """
    return placed("to_backend", x, placement("to_backend", backend, device, None, x._spec))


def to_device(x: RawTensor, device: Device, /, *, stream: Any = None) -> RawTensor:
    """The tensor on another device of its backend; itself if it is there already."""
    if type(device) is type(x.device) and device == x.device:  # on JAX it may be a sharding
        return x
    return placed("to_device", x, placement("to_device", None, device, None, x._spec), stream)


def to_numpy(x: RawTensor, /) -> Any:
    """The values as a NumPy array, copied from the device if need be; read-only if immutable.

    >>> rawt.asarray([1, 2], backend="torch").to_numpy()
    array([1, 2])
    """
    array, spec = unpack("to_numpy", x)
    values = spec.memory.to_host(array)
    return values if x.is_mutable else host.read_only(values)


def tolist(x: RawTensor, /) -> Any:
    """The values as nested lists of Python numbers; one number for a 0-d tensor.

    >>> rawt.eye(2).tolist(), rawt.asarray(3).tolist()
    ([[1.0, 0.0], [0.0, 1.0]], 3)
    """
    return host.values_of(*unpack("tolist", x)).tolist()


def to_bytes(x: RawTensor, /) -> bytes:
    """A copy of the values as row-major, little-endian bytes. `bytes(t)` is the same.

    >>> rawt.asarray([1, 2], dtype=rawt.uint16).tobytes().hex()
    '01000200'
    """
    array, spec = unpack("bytes", x)
    return encoding.encoded(host.values_of(array, spec), spec.dtype).tobytes()


def only_value(op: str, x: RawTensor) -> Any:
    array, spec = unpack(op, x)
    if array.ndim and x.size != 1:
        raise ShapeError(
            f"{op}: a tensor of shape {x.shape} is not one value; index it, or reduce it "
            "with any, all or sum"
        )
    loses_nothing = spec.is_recorded and op in ("bool", "int", "format")
    return spec.memory.item(spec.tracing.detach(array) if loses_nothing else array)


def as_number(op: str, x: RawTensor, kinds: str) -> Any:
    if x._spec.dtype.kind not in kinds or (op == "index" and x.ndim):
        raise DTypeError(
            f"{op}: cannot convert a tensor of {x.dtype} and shape {x.shape}; index or cast it"
        )
    return only_value(op, x)


def item(x: RawTensor, /, *index: Any) -> Any:
    """One element as a Python number.

    Args:
        index: an int for each axis, or one row-major position; none if there is one element.

    >>> rawt.asarray([[1, 2], [3, 4]]).item(1, 0)
    3
    """
    if not index:
        return only_value("item", x)
    array, spec = unpack("item", x)
    if len(index) == 1 and isinstance(index[0], tuple):
        index = index[0]
    elif len(index) == 1 and x.ndim != 1:
        return item(x.flatten(), *index)
    if len(index) != x.ndim:
        raise IndexError(f"item: {len(index)} indices for shape {x.shape}; give one per axis")
    plan = plan_index("item", x.shape, tuple(as_position("item", i) for i in index))
    return host.values_of(array[plan.key], spec).item()


def compute_hash(x: TensorLike, /) -> int:
    """A 64-bit hash of dtype, shape and values: the same on every backend and in every release.

    Args:
        x: any tensor. -0 counts as 0, and all NaNs as one.

    Returns:
        A Python int.

    >>> rawt.asarray([0.0]).compute_hash() == rawt.asarray([-0.0]).compute_hash()
    True
    """
    t = tensor("compute_hash", x)
    array, spec = t._array, t._spec
    return encoding.content_hash(host.values_of(array, spec), spec.dtype)

"""Choosing where a new tensor goes."""

from __future__ import annotations

from typing import TypeAlias

from rawt import _dtypes
from rawt._config import settings
from rawt._core.backend import Backend
from rawt._core.base import TensorLike
from rawt._core.libraries import backend_named
from rawt._core.operands import find_tensor, tensor
from rawt._core.recording import RECORDINGS, recorder
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor
from rawt._dtypes import DType
from rawt._typing import BackendLike, Device, DTypeLike

Keywords: TypeAlias = tuple[DTypeLike, Device, BackendLike, TensorLike | None]  # as users give them


def default_device(op: str, backend: Backend) -> Device:
    """The device in the settings; a backend chosen by other means may lack it and use its own."""
    current = settings()
    if current.device is None:
        return backend.default_device()
    if backend.name == current.backend:
        return backend.device(op, current.device)
    found = backend.find_device(current.device)
    return backend.default_device() if found is None else found


def placement(
    op: str, backend: BackendLike, device: Device, like: TensorLike | None, source: Spec | None
) -> Spec:
    """A spec, whose dtype means nothing, on the backend and device of a new tensor."""
    model = source if like is None else tensor(op, like)._spec
    if backend is None and model is not None:
        record = model.backend
    else:
        record = backend_named(op, settings().backend if backend is None else backend)
    if RECORDINGS and (scope := recorder.get()):
        record = scope.traced(record)
    if device is not None:
        device = record.device(op, device)
    elif model is None:
        device = default_device(op, record)
    elif model.backend.name == record.name:
        device = model.device
    elif model.backend.device_type(model.device) == "cuda":
        # The same GPU, if the other library can use it.
        device = record.find_device(model.backend.device_name(model.device))
        device = record.default_device() if device is None else device
    else:
        device = default_device(op, record)
    return record.spec(_dtypes.bool_, device)


def creation_spec(
    op: str,
    dtype: DTypeLike,
    device: Device,
    backend: BackendLike,
    like: TensorLike | None,
    default: DType,
    source: Spec | None = None,
    are_whole: bool = False,
) -> Spec:
    """The spec that the creation keywords ask for.

    `default` has the kind of the values, unless they `are_whole`, as the zeros of any dtype are.
    Float values never take an integer dtype from `like`.
    """
    if source is not None and backend is None and device is None and like is None:
        place = source
    else:
        place = placement(op, backend, device, like, source)
    if dtype is not None:
        return place.request(op, dtype)
    wanted = default if like is None else tensor(op, like).dtype
    would_truncate = default.kind in "fc" and wanted.kind in "biu" and not are_whole
    return place.to(default if would_truncate else wanted)


def keeping_digits(natural: DType, *given: object) -> DType:
    """`natural`, widened if it is a float that would round a tensor among the `given` numbers."""
    for value in given if natural.kind in "fc" else ():
        t = None if type(value) in _dtypes.SCALAR_KINDS else find_tensor("number", value)
        if t is None or type(t) is WeakTensor or settings().default_float:
            continue
        if t._spec.floating.real.dtype is _dtypes.float64:
            return _dtypes.complex128 if natural.kind == "c" else _dtypes.float64
    return natural

"""Pickles. docs/stored-data.md has the format."""

from __future__ import annotations

import copyreg
import operator
import pickle
import reprlib
from math import prod
from typing import Any, SupportsIndex

from rawt import _dtypes
from rawt._core import encoding, host
from rawt._core.base import MUTABLE, RawTensor
from rawt._core.libraries import backend_named
from rawt._core.operands import tensor, unpack
from rawt._core.recording import recorder
from rawt.ops.creation.importing import asarray
from rawt.shapes._arguments import require_few_axes

PICKLE_VERSION = 1


def _state(x: RawTensor, as_buffer: bool) -> dict[str, Any]:
    """Plain data, so that it outlives library versions."""
    array, spec = unpack("pickle", x)
    state: dict[str, Any] = {"version": PICKLE_VERSION}
    if spec.memory.is_lazy and not spec.is_recorded:
        import cloudpickle  # Dask needs it too: not every graph suits plain pickle

        return state | {"graph": cloudpickle.dumps(array)}
    data = encoding.encoded(host.values_of(array, spec), spec.dtype)
    return state | {
        "backend": x.backend,
        "device": None if x.device_type == "cpu" else spec.backend.device_name(spec.device),
        "dtype": spec.dtype.name,
        "shape": x.shape,
        "data": pickle.PickleBuffer((data if x.is_mutable else host.read_only(data)).data)
        if as_buffer
        else data.tobytes() or bytearray(),  # `torch.load` refuses empty bytes
    }


def get_state(x: RawTensor) -> dict[str, Any]:
    return _state(x, as_buffer=False)


def reduce(x: RawTensor, protocol: SupportsIndex, /) -> str | tuple[Any, ...]:
    """From protocol 5, pickle reads the tensor's own memory."""
    state = _state(x, as_buffer=operator.index(protocol) >= 5)
    return copyreg.__newobj__, (RawTensor,), state  # type: ignore[attr-defined]


def _damaged(problem: str) -> ValueError:
    return ValueError(f"pickle: this tensor's state is damaged: {problem}; restore it from a copy")


def _field(state: dict[str, Any], name: str, *types: type) -> Any:
    if name not in state or type(state[name]) not in types:
        raise _damaged(f"its {name} is {reprlib.repr(state[name]) if name in state else 'missing'}")
    return state[name]


def _stored_tensor(state: dict[str, Any]) -> RawTensor:
    dtype, shape = _dtypes.BY_NAME.get(_field(state, "dtype", str)), _field(state, "shape", tuple)
    backend, device = _field(state, "backend", str), _field(state, "device", str, type(None))
    try:
        data = pickle.PickleBuffer(state.get("data")).raw()  # type: ignore[arg-type]
    except (TypeError, BufferError):
        raise _damaged(f"its data is {reprlib.repr(state.get('data'))}") from None
    if dtype is None:
        raise _damaged(f"its dtype is {state['dtype']!r}")
    if not all(type(size) is int and size >= 0 for size in shape):
        raise _damaged(f"its shape is {shape}")
    if len(data) != prod(shape) * dtype.itemsize:
        raise _damaged(f"{len(data)} bytes of data do not fill shape {shape} with {dtype}")
    require_few_axes("pickle", len(shape))
    if device is None:
        device = backend_named("pickle", backend).default_device()
    # Pickle reads writable data into a bytearray of its own; any other buffer may be shared.
    values = encoding.decode(data, dtype, shape, copy=type(state["data"]) is not bytearray)
    return asarray(values, dtype=dtype, backend=backend, device=device)


def set_state(x: RawTensor, state: dict[str, Any]) -> None:
    if not isinstance(state, dict):
        raise _damaged(f"it is a {type(state).__name__}")
    version = _field(state, "version", int)
    if version > PICKLE_VERSION:
        raise ValueError(f"pickle: tensor format {version} is newer than this rawt; upgrade it")
    if version < 1:
        raise _damaged(f"its version is {version}")
    if "graph" in state:
        t = tensor("pickle", pickle.loads(_field(state, "graph", bytes)))
    else:
        t = _stored_tensor(state)
    x._array, x._spec, x._access = t._array, t._spec, MUTABLE
    if scope := recorder.get():
        scope.note(x)

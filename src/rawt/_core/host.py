"""Work that happens in host memory: reading Python data, and moving between libraries."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._config import settings
from rawt._core.libraries import backend_named
from rawt._core.memory import HostArray
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._errors import DTypeError, ShapeError
from rawt._typing import Array


def host_spec(dtype: DType) -> Spec:
    return backend_named("to_numpy", "numpy").spec(dtype, "cpu")


def is_host_array(value: object) -> bool:
    return isinstance(value, np.ndarray)


def read_only(host: HostArray) -> HostArray:
    view = host.view()
    view.flags.writeable = False
    return view


def values_of(array: Array, spec: Spec) -> HostArray:
    """The values for reading only. bfloat16 comes as float32, so ml_dtypes is not needed."""
    return spec.memory.to_host(
        spec.working.cast(array) if spec.dtype is _dtypes.bfloat16 else array
    )


def read_python(op: str, data: Any, wanted: DType | None, integer: DType) -> HostArray:
    """Nested numbers in a dtype that loses nothing that a cast to `wanted` would keep."""
    try:
        host = np.array(data)
    except ValueError as error:
        raise ShapeError(
            f"{op}: the nested sequences are ragged; give every row the same length"
        ) from error
    wants_integers = wanted is None or wanted.kind in "iu"
    # NumPy keeps huge ints as objects, and reads 2**63 beside a smaller int as a float.
    if host.dtype == object or (
        wants_integers and host.dtype.kind == "f" and np.any(np.abs(host) >= 2.0**63)
    ):
        host = _read_exactly(op, np.array(data, dtype=object), wants_integers)
    if host.dtype != object:
        _dtypes.as_dtype(op, host.dtype)
    target = wanted or integer
    if wants_integers and host.dtype.kind in "iuO" and host.dtype != target.dtype:
        require_fit(op, host, target)
        host = host.astype(target.dtype)
    return host


def _read_exactly(op: str, objects: HostArray, wants_integers: bool) -> HostArray:
    numbers = [_dtypes.as_scalar(item) for item in objects.flat]
    if None in numbers:
        found = type(objects.flat[numbers.index(None)]).__name__
        raise DTypeError(f"{op}: cannot make a tensor from {found}; pass numbers or an array")
    kinds = set(map(type, numbers))
    if wants_integers and kinds <= {bool, int}:
        return objects
    return objects.astype(complex if complex in kinds else float)


def require_fit(op: str, host: HostArray, dtype: DType) -> None:
    if host.size:
        _dtypes.fit_scalar(op, int(host.min()), dtype)
        _dtypes.fit_scalar(op, int(host.max()), dtype)


def from_buffer(value: object) -> HostArray | None:
    """A NumPy view of an object that offers its memory or `__array__`, such as a pandas column."""
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        return np.asarray(value)
    try:
        return np.asarray(memoryview(value))  # type: ignore[arg-type]
    except TypeError:
        return None


def read_pillow(image: Any) -> HostArray:
    """The pixels as grey, grey with alpha, RGB or RGBA, in a dtype whose range is theirs."""
    if image.mode == "I":  # how Pillow opens some 16-bit files
        return np.asarray(np.asarray(image).clip(0, 65535), np.uint16)
    if image.mode == "1":  # its bools may hold 255
        return np.asarray(image.convert("L"))
    if image.mode == "La":
        return np.asarray(image.convert("LA"))
    if image.mode in ("L", "LA", "RGB", "RGBA", "F") or image.mode.startswith("I;16"):
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _require_no_overflow(op: str, given: HostArray, held: HostArray, target: Spec) -> None:
    is_infinite = np.isinf(held)
    if is_infinite.any() and np.isfinite(given[is_infinite]).any():
        raise OverflowError(
            f"{op}: a value does not fit {target.dtype}, and {target.place} has no wider float as "
            "it is set up; scale the values, or cast them with astype to get inf"
        )


def transfer(op: str, array: Array, source: Spec, target: Spec, *, protect: bool) -> Array:
    """`array` on another backend. With `protect`, writes to the result cannot reach it."""
    if source.is_recorded:
        return source.memory.sent(op, array, target)
    types = {spec.backend.device_type(spec.device) for spec in (source, target)}
    if types == {"cuda"} and source.dtype is target.dtype is not _dtypes.bfloat16:
        with source.backend.made_current(source.device):
            if protect or not target.memory.shares_memory:
                array = source.memory.copy(array)  # first, as JAX refuses memory with gaps
            moved = target.memory.from_dlpack(source.memory.exportable(array))
        return target.memory.move(target.memory.adopted(moved), target.device)
    host = source.memory.to_host(array)
    if source.dtype is not target.dtype:
        if source.dtype.kind in "iu":
            require_fit(op, host, target.dtype)
        with np.errstate(all="ignore"):
            host, given = host.astype(target.dtype.dtype), host
        if host.dtype.kind in "fc" and settings().check_values:
            _require_no_overflow(op, given, host, target)
    return target.memory.from_host(read_only(host) if protect else host, target)


def shares_memory(first: Array, first_spec: Spec, second: Array, second_spec: Spec) -> bool:
    """Whether a transfer avoided a copy."""
    specs = (first_spec, second_spec)
    types = {spec.backend.device_type(spec.device) for spec in specs}
    if first_spec.memory.is_lazy or not second_spec.memory.shares_memory or len(types) > 1:
        return False
    if types == {"cuda"}:
        gpus = {spec.backend.device_name(spec.device) for spec in specs}
        starts = {first_spec.memory.address(first), second_spec.memory.address(second)}
        return len(gpus) == 1 and (0 in first.shape or len(starts) == 1)
    is_hidden = not (first_spec.tracing.can_read(first) and second_spec.tracing.can_read(second))
    if types != {"cpu"} or is_hidden:
        return True
    hosts = first_spec.memory.to_host(first), second_spec.memory.to_host(second)
    return hosts[0].size == 0 or np.may_share_memory(*hosts)


def format_values(host: HostArray, precision: int, summarise: bool, edge: int, indent: int) -> str:
    return np.array2string(
        host,
        max_line_width=88,
        precision=precision,
        suppress_small=False,
        separator=", ",
        prefix=" " * indent,
        threshold=0 if summarise else host.size,
        edgeitems=edge,
        floatmode="maxprec",
        sign="-",
    )

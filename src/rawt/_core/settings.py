"""Changing the settings."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._config import Settings, announce_change, overridden
from rawt._core.libraries import backend_named
from rawt._typing import BackendLike, Device, DTypeLike
from rawt.shapes._arguments import as_int


def set_defaults(
    *,
    backend: BackendLike = None,
    device: Device = None,
    default_float: DTypeLike = None,
    native_kernels: bool | None = None,
    check_values: bool | None = None,
    threads: int | None = None,
) -> None:
    """Change settings for the whole process. Those left as None stay as they are.

    Args:
        backend, device: where new tensors go; at first NumPy and the CPU. Naming a backend alone
            resets the device.
        default_float: the dtype of Python floats and of integers that become floats. At first it
            is unset, and precision follows the data. "auto" unsets it again.
        native_kernels: False runs only the ops' generic definitions, and no machine code.
        check_values: False skips the checks that read data, such as for indices out of range.
        threads: the most that rawt itself computes on; at first `OMP_NUM_THREADS`, or else the
            usable cores. It is 1 inside a Dask task.

    >>> rawt.set_defaults(backend="torch")
    >>> rawt.asarray([0.5]).backend
    'torch'
    >>> rawt.set_defaults(backend="numpy")
    """
    options = (backend, device, default_float, native_kernels, check_values, threads)
    for name, value in _changes("set_defaults", *options).items():
        setattr(Settings, name, value)
    announce_change()


def config(
    *,
    backend: BackendLike = None,
    device: Device = None,
    default_float: DTypeLike = None,
    native_kernels: bool | None = None,
    check_values: bool | None = None,
    threads: int | None = None,
) -> overridden:
    """Override settings in this thread or task. Those left as None stay as they are.

    Args:
        backend, device: where new tensors go; at first NumPy and the CPU. Naming a backend alone
            resets the device.
        default_float: the dtype of Python floats and of integers that become floats. At first it
            is unset, and precision follows the data. "auto" unsets it again.
        native_kernels: False runs only the ops' generic definitions, and no machine code.
        check_values: False skips the checks that read data, such as for indices out of range.
        threads: the most that rawt itself computes on; at first `OMP_NUM_THREADS`, or else the
            usable cores. It is 1 inside a Dask task.

    Returns:
        A context manager, which may be entered many times and may decorate a function.

    >>> with rawt.config(default_float=rawt.float64):
    ...     rawt.asarray([0.5]).dtype
    rawt.float64
    """
    options = (backend, device, default_float, native_kernels, check_values, threads)
    return overridden(_changes("config", *options))


def _changes(
    op: str,
    backend: Any,
    device: Any,
    default_float: Any,
    native_kernels: Any,
    check_values: Any,
    threads: Any,
) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if backend is not None:
        record = backend_named(op, backend)
        changes.update(backend=record.name, device=None)
        if device is not None:
            record.device(op, device)
    if device is not None:
        changes["device"] = device
    if isinstance(default_float, str) and default_float == "auto":
        changes["default_float"] = None
    elif default_float is not None:
        dtype = _dtypes.as_dtype(op, default_float)
        _dtypes.require_kind(op, dtype, "f", "default_float")
        changes["default_float"] = dtype.name
    for name, switch in (("native_kernels", native_kernels), ("check_values", check_values)):
        if switch is not None:
            if switch not in (True, False):
                raise ValueError(f"{op}: {name} must be True or False, not {switch!r}")
            changes[name] = bool(switch)
    if threads is not None:
        changes["threads"] = as_int(op, "threads", threads, 1)
    return changes

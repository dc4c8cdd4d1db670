"""Where the settings are stored. `_settings` validates and changes them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Settings:
    """Class attributes are the process's defaults; instance attributes override them."""

    backend: str = "numpy"
    device: Any = None
    default_float: str = "float32"
    native_kernels: bool = True
    check_values: bool = True


_NO_OVERRIDES = Settings()
_current = ContextVar("rawt_settings", default=_NO_OVERRIDES)
settings: Callable[[], Settings] = _current.get


@contextmanager
def overridden(changes: dict[str, Any]) -> Iterator[None]:
    scoped = Settings()
    vars(scoped).update(vars(settings()), **changes)
    token = _current.set(scoped)
    try:
        yield
    finally:
        _current.reset(token)


def snapshot() -> dict[str, Any]:
    """The settings that an op must carry to work it runs later or on another thread."""
    return {
        name: getattr(settings(), name)
        for name in ("default_float", "native_kernels", "check_values")
    }

"""Where the settings are stored. `_core/settings.py` validates and changes them."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def _first_thread_limit() -> int:
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        return int(outermost)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings:
    """Class attributes are the process's defaults; instance attributes override them."""

    backend: str = "numpy"
    device: Any = None
    default_float: str | None = None
    native_kernels: bool = True
    check_values: bool = True
    threads: int = _first_thread_limit()

    # rawt sets these itself: the float of a portable function's arguments, and of a namespace.
    inferred_float: str | None = None
    namespace_float: str | None = None

    # The block that made these overrides, and the settings that its end restores.
    block: overridden | None = None
    outer: Settings


_NO_OVERRIDES = Settings()
_current = ContextVar("rawt_settings", default=_NO_OVERRIDES)
settings: Callable[[], Settings] = _current.get

# Called when `default_float` or `check_values` may have changed, for a library that caches traces.
WATCHERS: list[Callable[[], None]] = []


def announce_change() -> None:
    for watcher in WATCHERS:
        watcher()


def _switch_to(scoped: Settings) -> None:
    earlier = settings()
    _current.set(scoped)
    if WATCHERS and (
        scoped.default_float != earlier.default_float or scoped.check_values != earlier.check_values
    ):
        announce_change()


class overridden:
    """A block, or a decorator, within which some settings are changed.

    It keeps no state of a call, so one object may be entered again, nested, or shared by threads.
    """

    _outermost: Settings | None = None  # what it gives within no other block, made just once

    def __init__(self, changes: dict[str, Any]) -> None:
        self._changes = changes

    def __enter__(self) -> None:
        outer = settings()
        if outer is _NO_OVERRIDES and self._outermost is not None:
            return _switch_to(self._outermost)
        scoped = Settings()
        vars(scoped).update(vars(outer), **self._changes, block=self, outer=outer)
        if outer is _NO_OVERRIDES:
            self._outermost = scoped
        _switch_to(scoped)

    def __exit__(self, *exception: object) -> None:
        scoped = settings()
        while scoped.block not in (self, None):  # a generator may have left a block open
            scoped = scoped.outer
        if scoped.block is self:
            _switch_to(scoped.outer)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            with overridden(self._changes):  # PyTorch's compiler enters only what it saw made
                return function(*args, **kwargs)

        return call


class resumed:
    """Around each step of a generator: its blocks are open while it runs, and only then."""

    def __init__(self, outermost: overridden) -> None:
        self._blocks = [outermost]

    def __enter__(self) -> None:
        self._outer = settings()
        for block in self._blocks:
            block.__enter__()

    def __exit__(self, *exception: object) -> None:
        scoped, self._blocks = settings(), []
        while scoped is not self._outer and scoped.block is not None:
            self._blocks.insert(0, scoped.block)
            scoped = scoped.outer
        _switch_to(self._outer)


def chosen_float() -> str | None:
    """The float for results that have no float operand; None if that is left to their dtypes."""
    current = settings()
    if current.inferred_float == "float64":
        return "float64"
    return current.default_float or current.inferred_float or current.namespace_float


_OF_OPS = ("default_float", "inferred_float", "namespace_float", "native_kernels", "check_values")


def snapshot() -> dict[str, Any]:
    """The settings that an op must carry to work it runs later or on another thread."""
    return {name: getattr(settings(), name) for name in _OF_OPS}


def of_kernels() -> tuple[tuple[str, Any], ...]:
    """The settings on which a kernel or a primitive depends, which a program's node carries."""
    current = settings()
    return ("native_kernels", current.native_kernels), ("check_values", current.check_values)


def all_settings() -> dict[str, Any]:
    """The settings that a user's function must be given to do the same again."""
    return {name: getattr(settings(), name) for name in (*_OF_OPS, "backend", "device", "threads")}

"""Doing something once another library is loaded, without loading it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

# What a callback raises if the library has changed under it. That must not fail the import.
_CHANGES = (ImportError, AttributeError, TypeError, ValueError)


class _Watcher:
    """A finder that leaves the finding to the others, and adds a step to the loading."""

    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self.name, self.callback, self.is_finding = name, callback, False

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self.name or self.is_finding:
            return None
        self.is_finding = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.is_finding = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            load = spec.loader.exec_module

            def load_and_call(module: Any) -> None:
                load(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    self.finish()

            spec.loader.exec_module = load_and_call
        return spec  # type: ignore[no-any-return]

    def finish(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        with suppress(*_CHANGES):
            self.callback()


def after_import(name: str, callback: Callable[[], None]) -> None:
    """Call `callback` now if the module is loaded, and otherwise as soon as it is."""
    watcher = _Watcher(name, callback)
    if name in sys.modules:
        watcher.finish()
    else:
        sys.meta_path.insert(0, watcher)

"""Keeping `jax.jit` from reusing a program that it traced under other settings.

JAX's caches take a context of the user's into their keys. Adding one makes every function compile
again, so that is put off until a setting that changes results has left its default.
"""

from __future__ import annotations

import threading
from typing import Any

import jax

from rawt._config import WATCHERS, Settings, settings

_DEFAULTS = None, True
_contexts: list[Any] = []  # for the process's settings, and for those of a block
_adding = threading.Lock()


def _note_settings() -> None:
    shared, own = ((scope.default_float, scope.check_values) for scope in (Settings, settings()))
    if not _contexts:
        if shared == own == _DEFAULTS:
            return
        with _adding:
            _contexts[:] = _contexts or [jax.make_user_context(), jax.make_user_context()]
    _contexts[0].set_global(shared)
    _contexts[1](None if own == shared else own).__enter__()  # until the next change


def watch_settings() -> None:
    if jax.__version_info__ >= (0, 10):
        WATCHERS.append(_note_settings)
        _note_settings()

"""rawt's own threads, within the setting `threads`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextvars import copy_context
from threading import Thread
from typing import Any

from rawt._config import settings

_TASK_RUNNERS = ("dask.local", "distributed.worker")
_ITEMS_PER_THREAD = 4


def thread_limit() -> int:
    """Dask already keeps every core busy, and marks its tasks in no way but by calling them."""
    frame = sys._getframe().f_back if "dask" in sys.modules else None
    while frame and frame.f_globals.get("__name__") not in _TASK_RUNNERS:
        frame = frame.f_back
    return 1 if frame else settings().threads


def run_shared(task: Callable[[Any], None], items: Sequence[Any]) -> None:
    """Plain threads, because an executor refuses work once the main thread has ended."""
    count = max(min(thread_limit(), len(items) // _ITEMS_PER_THREAD), 1)
    errors: list[Exception] = []

    def run_share(number: int) -> None:
        try:
            for item in items[len(items) * number // count : len(items) * (number + 1) // count]:
                task(item)
        except Exception as error:  # raised again in the caller's thread
            errors.append(error)

    helpers = []
    try:
        for number in range(1, count):
            # The context holds rawt's settings and NumPy's errstate.
            helper = Thread(target=copy_context().run, args=(run_share, number), name="rawt")
            try:
                helper.start()
                helpers.append(helper)
            except RuntimeError:  # Python is shutting down, or the system has no thread to spare
                run_share(number)
        run_share(0)
    finally:
        for helper in helpers:
            helper.join()
    if errors:
        raise errors[0]

"""Noticing that a function changes a bare NumPy array after a recorded op has used it.

Recorded ops run later, and would otherwise see the changed values.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

MOST_KEPT = 2**22  # bytes. Of a larger array only a checksum is kept, so memory does not double


def _checksum(array: Any) -> int:
    access: Any = ["readonly", "contig"]
    parts: Any = np.nditer(array, ["external_loop", "buffered", "grow_inner"], access)
    total = 0
    for part in parts:
        total = zlib.crc32(part.view(np.uint8), total)
    return total


def may_change(array: Any) -> bool:
    """Whether `array` is NumPy's, and it or an array that it is a view of can be written."""
    while isinstance(array, np.ndarray):
        if array.flags.writeable:
            return True
        array = array.base
    return False


class Watched:
    def __init__(self, array: Any) -> None:
        self.is_kept = array.nbytes <= MOST_KEPT
        self._array = array
        self._first = self._contents()

    def _contents(self) -> Any:
        return self._array.tobytes() if self.is_kept else _checksum(self._array)

    def has_changed(self) -> bool:
        return bool(self._contents() != self._first)

    def first_values(self) -> Any:
        return np.frombuffer(self._first, self._array.dtype).reshape(self._array.shape)

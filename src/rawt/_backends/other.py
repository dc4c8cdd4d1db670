"""An Array API library that has no folder of its own, such as array-api-strict."""

from __future__ import annotations

from typing import Any

from rawt._backends.pivots import with_checked_pivots
from rawt._core.backend import Backend
from rawt._core.primitives import Primitives


class OtherBackend(Backend):
    def repair(self, library: Any) -> Primitives:
        xp = super().repair(library)
        return with_checked_pivots(self, xp) if hasattr(library, "linalg") else xp

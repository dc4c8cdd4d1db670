"""PyTorch's symbolic sizes, and the floats that its compiler treats alike."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from rawt._typing import Array
from rawt.shapes._sizes import SYMBOLS, Symbols


def _is_at_most(first: Any, second: Any) -> bool:
    # Slow to import, and loaded already wherever there is a symbol.
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return bool(statically_known_true(first <= second))


def _as_array(dtype: Any, symbol: Any) -> Array:
    return torch.ones((), dtype=dtype, device="cpu") * symbol  # a factory would pin a float


def register() -> None:
    SYMBOLS[torch.SymInt] = Symbols(
        int, _is_at_most, torch.sym_min, partial(_as_array, torch.int64)
    )
    SYMBOLS[torch.SymFloat] = Symbols(
        float, _is_at_most, torch.sym_min, partial(_as_array, torch.float64)
    )

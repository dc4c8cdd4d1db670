"""Where PyTorch makes Python's work count more than once, and the random keys that suit it."""

from __future__ import annotations

from collections.abc import Hashable

import torch
from torch.utils.module_tracker import ModuleTracker

from rawt import _dtypes
from rawt._backends.torch import private
from rawt._backends.torch.reading import has_values, is_compiling
from rawt._core.spec import Spec
from rawt._typing import Array

_PASSES = ModuleTracker()  # never entered, and only asked which pass is running


def _is_captured() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def mapping_depth() -> int:
    """The `vmap`s under way, but for those told to give their whole batch the same draws."""
    if not private.are_transforms_active():
        return 0
    if (count := private.count_repeating_maps()) is not None:
        return count
    try:
        nothing = torch.rand(0, device="cpu")
    except RuntimeError:
        return 1
    while private.is_wrapped(nothing):
        nothing = private.unwrapped_once(nothing)
    return int(nothing.ndim - 1)


def is_recomputing() -> bool:
    """Hooks also run in a backward pass, but record nothing. A checkpoint records again, and does
    so inside an autocast block, even if that is off.
    """
    if not _PASSES.is_bw:
        return False
    torch.autocast_increment_nesting()
    return bool(torch.autocast_decrement_nesting() or torch.is_grad_enabled())


def repetition() -> Hashable:
    recomputation = is_recomputing() and (private.backward_pass(),)
    ways = is_compiling() or _is_captured(), mapping_depth(), recomputation
    return ways if any(ways) else None


def random_key(spec: Spec) -> list[int] | list[Array]:
    """The CPU's generator spares a wait for the GPU, and a checkpoint always rewinds it."""
    device = spec.device if is_compiling() or _is_captured() else "cpu"
    words = torch.randint(-(2**31), 2**31, (4,), dtype=torch.int64, device=device)
    if words.is_cpu and has_values(words):
        return [word % 2**32 for word in words.tolist()]
    return list(spec.to(_dtypes.uint32).cast(words.to(spec.device)).unbind())

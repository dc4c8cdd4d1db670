"""Telling PyTorch how to batch RawTensors in a DataLoader, and how to load them from a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rawt._core.base import RawTensor
from rawt._core.libraries import KNOWN
from rawt._interop.pickling import set_state
from rawt.ops.manipulation.joining import stack


def _collated(batch: Sequence[RawTensor], **_: Any) -> Any:
    """As for NumPy's arrays, the batch is one of PyTorch's own tensors."""
    return stack(batch).to_backend("torch").unwrap()


def register_batches() -> None:
    from torch.utils.data._utils.collate import default_collate_fn_map  # as its docs direct

    default_collate_fn_map[RawTensor] = _collated


class _Untrusted(RawTensor):
    """What `torch.load` builds instead of a RawTensor, as it must not run code from the file."""

    __slots__ = ()

    def __new__(cls) -> _Untrusted:
        return object.__new__(cls)

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict) and ("graph" in state or state.get("backend") not in KNOWN):
            raise ValueError(
                "torch.load: this tensor is lazy or on another library, so loading it runs code; "
                "pass weights_only=False if you trust the file"
            )
        set_state(self, state)
        self.__class__ = RawTensor  # type: ignore[assignment]


def register_files() -> None:
    import torch

    if torch.__version__ >= "2.6":  # before that, it loads any pickle by default
        torch.serialization.add_safe_globals([(_Untrusted, "rawt.RawTensor")])

"""NumPy's and PyTorch's spellings that rawt lacks, each an AttributeError that gives rawt's.

They are descriptors, because a class with `__getattr__` is slower at every attribute.
"""

from __future__ import annotations

from typing import NoReturn

_SPELLINGS = {
    "view": "t.reshape(shape)",
    "unsqueeze": "t.expand_dims(axis)",
    "expand": "t.broadcast_to(shape)",
    "permute": "t.permute_dims(axes)",
    "to": "t.astype(dtype), t.to_device(device) or t.to_backend(name)",
    "cpu": 't.to_device("cpu"), or t.to_numpy()',
    "cuda": 't.to_device("cuda"), or t.to_backend("cupy")',
    "float": "t.astype(rawt.float32)",
    "double": "t.astype(rawt.float64)",
    "half": "t.astype(rawt.float16)",
    "long": "t.astype(rawt.int64)",
    "contiguous": "t.clone(), which gives row-major memory",
    "numpy": "t.to_numpy()",
    "numel": "t.size",
    "clamp": "t.clip(low, high)",
    "topk": "t.top_k(k)",
    "masked_fill": "rawt.where(mask, value, t)",
    "backward": "t.unwrap().backward()",
}


class _Slip:
    def __init__(self, name: str, spelling: str) -> None:
        self.name, self.spelling = name, spelling
        self.__doc__ = f"Not in rawt: use {spelling}."

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(f"RawTensor has no attribute {self.name!r}; use {self.spelling}")


class WithoutSlips:
    __slots__ = ()

    def __dir__(self) -> list[str]:
        own = (name for name in super().__dir__() if name not in _SPELLINGS or hasattr(self, name))
        return list(own)


for _name, _spelling in _SPELLINGS.items():
    setattr(WithoutSlips, _name, _Slip(_name, _spelling))

"""PyTorch: loaded when it is first used."""

from rawt._backends.torch.backend import bind

__all__ = ["bind"]

"""Random tensors that depend on the seed alone: not on backend, device or chunking."""

from rawt.ops.random.sampling import Generator, integers, normal, permutation, uniform

__all__ = ["Generator", "integers", "normal", "permutation", "uniform"]

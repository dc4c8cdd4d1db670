"""Random tensors that depend on the seed alone: not on backend, device or chunking."""

from rawt.ops.random.choosing import categorical, choice
from rawt.ops.random.generator import Generator
from rawt.ops.random.sampling import bernoulli, exponential, integers, normal, permutation, uniform

__all__ = [
    "Generator",
    "bernoulli",
    "categorical",
    "choice",
    "exponential",
    "integers",
    "normal",
    "permutation",
    "uniform",
]

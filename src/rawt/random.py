"""Random tensors that depend on the seed alone: not on backend, device or chunking."""

from rawt.ops.random.choosing import categorical, choice
from rawt.ops.random.continuous import beta, dirichlet, gamma, multivariate_normal, truncated_normal
from rawt.ops.random.counting import binomial, poisson
from rawt.ops.random.generator import Generator
from rawt.ops.random.sampling import bernoulli, exponential, integers, normal, permutation, uniform

__all__ = [
    "Generator",
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "choice",
    "dirichlet",
    "exponential",
    "gamma",
    "integers",
    "multivariate_normal",
    "normal",
    "permutation",
    "poisson",
    "truncated_normal",
    "uniform",
]

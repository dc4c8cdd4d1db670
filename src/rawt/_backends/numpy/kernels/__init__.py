"""NumPy's native kernels, which importing registers. Each returns None to decline."""

# ruff: noqa: F401
from rawt._backends.numpy.kernels import (
    convolution,
    elementwise,
    indexing,
    manipulation,
    ordering,
    products,
    random,
    reductions,
)

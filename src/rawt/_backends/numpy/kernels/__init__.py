"""NumPy's native kernels, which importing registers. Each returns None to decline."""

# ruff: noqa: F401
from rawt._backends.numpy.kernels import (
    activations,
    attending,
    convolution,
    distances,
    elementwise,
    indexing,
    iterating,
    manipulation,
    norms,
    ordering,
    pooling,
    products,
    random,
    reductions,
    resizing,
    solvers,
    special,
    statistics,
    variates,
    warping,
)

"""PyTorch's native kernels, which importing registers. Each returns None to decline."""

# ruff: noqa: F401
from rawt._backends.torch.kernels import (
    activations,
    attending,
    creation,
    elementwise,
    indexing,
    manipulation,
    networks,
    norms,
    ordering,
    products,
    random,
    reductions,
    resampling,
    solvers,
    special,
    statistics,
    widening,
)

"""PyTorch's native kernels, which importing registers. Each returns None to decline."""

# ruff: noqa: F401
from rawt._backends.torch.kernels import (
    creation,
    elementwise,
    indexing,
    manipulation,
    networks,
    ordering,
    products,
    random,
    reductions,
)

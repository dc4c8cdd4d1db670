"""NumPy's functions for tensors. Each family's file translates some of them onto rawt's ops."""

from rawt._interop.numpy import (  # noqa: F401 (importing a family registers it)
    calculus,
    creation,
    elementwise,
    fft,
    indexing,
    joining,
    linalg,
    matrices,
    padding,
    polynomials,
    products,
    queries,
    reductions,
    sets,
    shapes,
    sorting,
    statistics,
    writing,
)

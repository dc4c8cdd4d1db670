"""CuPy's native kernels. Importing a module registers its own."""

from rawt._backends.cupy.kernels import (  # noqa: F401
    cellwise,
    convolution,
    gathering,
    norms,
    pooling,
    scattering,
)

"""NumPy's kernel for products of bools."""

from __future__ import annotations

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg.products import widened_product


@widened_product.register(NumPyBackend)
def _bool_product(spec: Spec, left: Array, right: Array) -> Array | None:
    """Its own stops at the first true term, which beats BLAS where many are."""
    if spec.dtype.kind != "b" or not left.size or not right.size:
        return None
    share = np.count_nonzero(left) / left.size * np.count_nonzero(right) / right.size
    return np.matmul(left, right) if share > 0.1 else None

"""Two places where another library takes a tensor for a NumPy array, and offers no protocol.

Each is known by who called, and only after rawt has refused, so other calls pay nothing.
"""

from __future__ import annotations

import numpy as np

from rawt._backends import host
from rawt._core.base import RawTensor
from rawt._errors import ShapeError, caller
from rawt.ops.creation.moving import only_value


def is_mixed_by_dask(chunk: RawTensor, other: object) -> bool:
    """For a variance, Dask takes NumPy's mean of a chunk and then subtracts it from the chunk."""
    is_on_host = host.is_host_array(other) and chunk.device_type == "cpu"
    return is_on_host and caller().f_globals.get("__name__") == "dask.array.reductions"


def truth(self: RawTensor) -> bool:
    """`np.testing.assert_equal` takes two tensors for scalars. It passes if this answers True."""
    try:
        return bool(only_value("bool", self))
    except ShapeError:
        frame = caller()
        module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if not (module.startswith("numpy.testing.") and function == "assert_equal"):
            raise
    actual, desired = (np.asarray(frame.f_locals[name]) for name in ("actual", "desired"))
    np.testing.assert_array_equal(actual, desired, frame.f_locals["err_msg"])
    return True

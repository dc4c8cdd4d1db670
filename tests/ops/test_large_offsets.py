"""Every op that turns integers into floats, on integers that float32 could not tell apart."""

import numpy as np
import pytest
from cases import each_case
from cases.table import FLOAT_RULES, Data, leaves, map_leaves
from support import as_held, on_backend, values

import rawt

OFFSET = 1_700_000_000
# Adding a constant to their first input changes nothing, so float32 is enough for the result.
UNMOVED = (
    """var std nanvar nanstd layer_norm group_norm softmax log_softmax cross_entropy""".split()
)
# These magnify the rounding of such input, in float64 too, or overflow.
TOO_SENSITIVE = ("linalg.", "pow", "attention", "grid_sample")


def gives_floats(case):
    has_data = any(leaves((case.args, case.options), Data))
    return has_data and "i" in case.kinds and case.gives[0] in FLOAT_RULES


def shifted(case, dtype):
    """The row's arguments, with the offset added to the first."""
    args, options = case.arguments(dtype)
    first = leaves(args, np.ndarray)[0]
    return map_leaves(lambda x: x + OFFSET if x is first else x, (args, options), np.ndarray)


def compare(case, backend, dtype, tolerance):
    args, options = shifted(case, dtype)
    with np.errstate(all="ignore"):
        results = case.call(*on_backend(backend, (args, options)))
    for result, expected in zip(results, case.expected(args, options)):
        size = np.abs(expected[np.isfinite(expected)]).max(initial=0) if np.ndim(expected) else 0
        np.testing.assert_allclose(values(result), expected, tolerance, tolerance * size)


@pytest.mark.rawt_backends("numpy", "torch", "cupy", "torch-cuda")
@each_case(lambda case: gives_floats(case) and not case.op.startswith(TOO_SENSITIVE))
def test_float64_keeps_the_digits(case, backend):
    # Where the offset cancels, the float64 oracle itself has only so many digits left.
    compare(case, backend, "int64", 1e-5 if case.op in UNMOVED else 1e-11)


@pytest.mark.rawt_backends("numpy", "torch", "jax", "cupy")
@each_case(lambda case: case.op in UNMOVED and gives_floats(case))
def test_the_offset_goes_before_float32_rounds(case, backend):
    with rawt.config(default_float=rawt.float32):
        compare(case, backend, as_held(backend, "int64"), 1e-4)

"""`isclose` and `nan_to_num` at the values that they exist for, against NumPy."""

import numpy as np
import pytest
from support import assert_tensor

SPECIAL = np.float32([0, 1e-9, 1, 1 + 1e-6, 1.001, 3e38, -3e38, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize(
    "options", [{}, {"equal_nan": True}, {"rtol": 0.5}, {"rtol": 0, "atol": 0}]
)
def test_isclose_of_every_pair(options, backend):
    with np.errstate(all="ignore"):
        expected = np.isclose(SPECIAL[:, None], SPECIAL, **options)
    t = backend.tensor(SPECIAL)
    assert_tensor(t[:, None].isclose(t, **options), expected, "bool", backend)


def test_isclose_neither_wraps_nor_rounds_integers(backend):
    a, b = (
        backend.tensor(x, "int32") for x in ([2**31 - 1, 2**30 + 1, 100], [-(2**31), 2**30, 103])
    )
    assert a.isclose(b, rtol=0).tolist() == [False] * 3
    assert a.isclose(b, 0, backend.tensor([1, 1, 3], "uint8")).tolist() == [False, True, True]
    assert a.isclose(100.5, 0, 0.5).tolist() == [False, False, True]
    assert a.isclose(2**30, rtol=0).tolist() == [False] * 3
    assert (
        backend.tensor([0.1], "float16" if backend.supports("float16") else "float32")
        .isclose(0.1)
        .all()
    )
    with pytest.raises(ValueError, match="isclose: atol must be 0 or more"):
        a.isclose(b, atol=-1)


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_nan_to_num(dtype, backend, native_kernels):
    if not backend.supports(dtype):
        pytest.skip(f"no {dtype}")
    x = SPECIAL[[0, 2, 7, 8, 9]].astype(dtype)
    if dtype == "complex64":
        x.imag = x.real[::-1]
    assert backend.tensor(x).nan_to_num(nan=np.array(2.0)).dtype == dtype
    for options in ({}, {"nan": 7, "posinf": -1.5, "neginf": np.inf}):
        assert_tensor(
            backend.tensor(x).nan_to_num(**options), np.nan_to_num(x, **options), dtype, backend
        )

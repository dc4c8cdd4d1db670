"""What goes in and out through lists, bytes, DLPack, NumPy's dtype queries and damaged pickles."""

import collections
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
import scipy.special
import torch
from cases.table import DTYPES, numpy_dtype
from support import as_held, assert_tensor

import rawt

SERIES = pd.Series([0.1, 1e300])


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([np.int32(1)] * 2, "int32"),
        ([[np.uint8(1), 2], [3, 4]], "uint8"),
        ((np.float16(1), 0.5), "float16"),
        ([np.int8(1), np.uint8(200)], "int16"),
        ([np.int16(1), 0.5], "float32"),
        ([np.True_, False], "bool"),
        ([np.complex64(1j), 2], "complex64"),
        ([np.float64(0.1), 1], "float64"),
        ([np.uint64(2**31), 1], "uint64"),
        ([SERIES / [1, 1e299], SERIES * 0], "float64"),
        ([pd.Series([1, 2], dtype="int16"), [3, 4]], "int16"),
        ([bytearray(b"ab"), bytearray(b"cd")], "uint8"),
        (collections.deque([np.int32(1), np.int32(2)]), "int32"),
        ([range(2), np.array([5, 6], "int8").data], "int8"),
    ],
)
def test_items_of_a_list_keep_their_dtype(data, dtype, backend):
    if dtype == "float16" and not backend.supports(dtype):
        dtype = "float32"
    expected = np.array(data).astype(as_held(backend, dtype))
    assert_tensor(rawt.asarray(data), expected, dtype, backend)


def test_a_list_of_float64_columns_loses_nothing():
    assert rawt.asarray([SERIES, SERIES]).tolist() == [[0.1, 1e300]] * 2


def test_bytes_are_the_cells_in_row_major_order(backend):
    assert bytes(backend.tensor([1, 2], "int32")) == struct.pack("<2i", 1, 2)
    assert bytes(backend.tensor(3, "uint8")) == b"\3"
    for dtype in filter(backend.supports, DTYPES):
        host = np.arange(6).reshape(2, 3).astype(numpy_dtype(dtype))
        assert bytes(backend.tensor(host).T) == host.T.tobytes()


def test_a_bytearray_holds_the_bytes_too(backend):
    assert bytearray(backend.tensor([1, 2], "uint16")) == struct.pack("<2H", 1, 2)
    for dtype in filter(backend.supports, DTYPES):
        host = np.arange(6).reshape(2, 3).astype(numpy_dtype(dtype))
        t = backend.tensor(host)
        found = list(map(bytearray, [t.T, t[1], t[0, :1], t[:0]]))
        assert found == [host.T.tobytes(), host[1].tobytes(), host[0, :1].tobytes(), b""]


@pytest.mark.parametrize("convert", [bytes, bytearray])
def test_bytearray_may_go_by_another_name(convert):
    assert convert(rawt.asarray([1, 2], dtype=rawt.int16)) == b"\1\0\2\0"


def test_other_loops_beside_a_bytearray_get_the_elements():
    t = rawt.asarray([1, 2], dtype=rawt.uint16)
    with pytest.raises(TypeError, match="index"):
        range(t)
    assert bytearray(list(t)) == bytearray(x for x in t) == b"\1\2"
    assert np.arange(3)[t].tolist() == [int(x) for x in t] == [1, 2]


@pytest.mark.parametrize("name", [name for name in DTYPES if name != "bfloat16"])
def test_a_dtype_answers_as_numpys_does(name):
    ours, theirs = getattr(rawt, name), np.dtype(name)
    for kind in [
        "bool",
        "signed integer",
        "integral",
        "real floating",
        "complex floating",
        "numeric",
    ]:
        assert rawt.isdtype(ours, kind) == np.isdtype(theirs, kind)
        if np.lib.NumpyVersion(np.__version__) < "2.6.0":  # which takes only its own dtypes
            assert np.isdtype(ours, kind) == np.isdtype(theirs, kind)
    for other in (np.float32, np.int64, np.floating, np.unsignedinteger):
        assert np.issubdtype(ours, other) == np.issubdtype(theirs, other)
    assert (ours.type, ours.byteorder) == (theirs.type, theirs.byteorder)
    assert ours in {theirs.type}
    assert (ours in {np.float32, np.float64}) == (name in ("float32", "float64"))
    assert ours == theirs.str
    assert ours != "no dtype"


@pytest.mark.skipif(np.__version__.startswith("2.0."), reason="its from_dlpack has no `copy`")
@pytest.mark.parametrize(
    ("make", "is_shared"),
    [
        (lambda a: rawt.asarray(a), True),
        (lambda a: rawt.asarray(a[::2]), True),
        (lambda a: rawt.asarray(torch.from_numpy(a)), True),
        (lambda a: rawt.asarray(a[::-1]), False),
        (lambda a: rawt.asarray(a.view(a.dtype.newbyteorder())), False),
        (lambda a: rawt.asarray(torch.from_numpy(a).conj()), False),
        (lambda a: rawt.wrap(a), False),
        (lambda a: rawt.asarray(a, backend="jax"), False),
        (lambda a: rawt.asarray(a, backend="dask"), False),
    ],
)
def test_dlpack_shares_or_refuses_when_told_not_to_copy(make, is_shared):
    source = np.arange(4, dtype=np.complex64) * 1j
    t = make(source)
    np.testing.assert_array_equal(np.from_dlpack(t), t.to_numpy())
    if is_shared:
        assert np.shares_memory(np.from_dlpack(t, copy=False), source)
    else:
        with pytest.raises(BufferError, match="copy=None"):
            np.from_dlpack(t, copy=False)


@pytest.mark.parametrize("convert", [np.asarray, np.array, np.poly, np.roots, scipy.special.j0])
def test_leaving_a_gradient_behind_raises(convert):
    t = rawt.wrap(torch.ones(2, requires_grad=True))
    with pytest.raises(rawt.BackendError, match="detach"):
        convert(t)
    expected = convert(np.ones(2, np.float32))
    for plain in (t.detach(), t.to_numpy(), t.to_backend("numpy")):
        np.testing.assert_allclose(np.asarray(convert(plain)), expected, rtol=1e-6)
    with torch.no_grad():
        convert(t)
    assert np.shape(t) == (2,)


def revived(original, change):
    """What a pickle of `original` gives if its state has been changed."""

    class Changed:
        def __reduce__(self):
            return object.__new__, (type(original),), change(original.__getstate__())

    return pickle.loads(pickle.dumps(Changed()))


@pytest.mark.parametrize(
    "change",
    [
        *[{"shape": shape} for shape in [None, (-1,), (3,), (2.0,), 2]],
        *[{"dtype": dtype} for dtype in ["float24", "int8", None]],
        *[{"version": version} for version in [0, -1, "1", None]],
        {"data": b"abc"},
        {"data": None},
        {"backend": None},
        {"graph": None},
    ],
)
def test_a_damaged_tensor_is_refused(change):
    t = rawt.asarray([1.0, 2.0])
    assert revived(t, dict).tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"pickle: .*damaged"):
        revived(t, lambda state: state | change)
    with pytest.raises(ValueError, match=r"pickle: .*damaged"):
        revived(t, lambda state: {k: v for k, v in state.items() if k not in {*change, "data"}})


@pytest.mark.parametrize(("place", "value"), [(0, 0), (0, None), (1, b"short"), (2, -1), (3, 0.5)])
def test_a_damaged_generator_is_refused(place, value):
    with pytest.raises(ValueError, match=r"pickle: .*damaged"):
        revived(rawt.random.Generator(0), lambda s: (*s[:place], value, *s[place + 1 :]))


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="upgrade"):
        revived(rawt.ones(1), lambda state: state | {"version": 2})
    with pytest.raises(ValueError, match="upgrade"):
        revived(rawt.random.Generator(0), lambda state: (2, *state[1:]))

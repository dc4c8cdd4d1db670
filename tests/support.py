"""Helpers that read results without going through the code under test more than they must."""

import numpy as np
from cases.table import DTYPES, Data, kind_of, leaves, map_leaves

import rawt

TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 3e-5, "complex64": 3e-5}
NARROWED = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}
CUPY = ("cupy", "cupy-gpu1")
GPUS = (*CUPY, "torch-cuda", "torch-cuda-gpu1")
SHARED_MEMORY = ("numpy", "torch", *GPUS)


def values(result):
    array = result.to_numpy() if isinstance(result, rawt.RawTensor) else np.asarray(result)
    return array.astype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array


def as_held(backend, dtype):
    """The dtype in which a backend holds a result that rawt chose to be `dtype`."""
    return dtype if backend.supports(dtype) else NARROWED[dtype]


def dtypes_for(backend, thorough, kinds="biufc"):
    """Every dtype, except where compiling or graph building would make the quick run too slow."""
    names = [name for name in DTYPES if backend.supports(name) and kind_of(name) in kinds]
    if thorough or backend.name not in ("jax", "dask"):
        return names
    favourites = ["float64", "int64"] if backend.label == "jax-x64" else ["float32", "int32"]
    return [name for name in favourites if name in names][
        : 2 if backend.name == "dask" else 1
    ] or names[:1]


def on_backend(backend, nested):
    return map_leaves(backend.array, nested, np.ndarray)


def awkward(backend, host):
    """The same values with gaps between cells and the axes in reverse order in memory."""
    spread = backend.array(np.repeat(host.T[..., None], 2, -1))[..., 1]
    if backend.name == "torch":
        return spread.permute(tuple(range(host.ndim))[::-1])
    if backend.name == "numpy":
        spread.flags.writeable = False
    return spread.T


def assert_values(actual, expected, dtype=None):
    """Integers exactly; floats to the rounding of `dtype`, relative to the largest value."""
    got, wanted = values(actual), np.asarray(expected)
    dtype = dtype or (actual.dtype.name if isinstance(actual, rawt.RawTensor) else got.dtype.name)
    assert got.shape == wanted.shape
    if kind_of(dtype) in "biu":
        np.testing.assert_array_equal(got, wanted.astype(got.dtype))
    else:
        tolerance = TOLERANCE.get(dtype, 1e-11)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-30)
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * scale)


def assert_matches_oracle(case, backend, dtype, results, expected):
    assert len(results) == len(expected)
    if "host" in case.traits:
        assert all(type(result) in (bool, int, float) for result in results)
        np.testing.assert_allclose(np.array(results, float), np.array(expected, float), rtol=1e-6)
        return
    dtypes = [as_held(backend, case.result_dtype(i, dtype)) for i in range(len(results))]
    assert [result.dtype.name for result in results] == dtypes
    for result in results:
        assert_consistent(result, backend)
    got = [values(result) for result in results]
    if case.check:
        got, expected = case.check(got), case.check([np.asarray(x) for x in expected])
    for result, wanted, name in zip(got, expected, dtypes):
        coarse = dtype if dtype in ("float16", "bfloat16") and kind_of(name) in "fc" else name
        assert_values(result, wanted, coarse)


def assert_tensor(actual, expected, dtype, backend):
    """Exact values, the dtype, and that the bare array is what the tensor says it is."""
    assert actual.dtype.name == as_held(backend, dtype)
    assert_consistent(actual, backend)
    np.testing.assert_array_equal(
        values(actual), np.asarray(expected, values(actual).dtype), strict=True
    )


def assert_consistent(t, backend):
    assert isinstance(t, rawt.RawTensor)
    assert (t.backend, t.device) == (backend.name, backend.device)
    bare = rawt.wrap(t.unwrap())
    assert (bare.backend, bare.device, bare.dtype) == (t.backend, t.device, t.dtype)
    host = t.to_numpy()
    assert (host.dtype.name, host.shape) == (t.dtype.name, t.shape)


# Their values jump, are not numbers to differentiate, or cross DLPack, which drops history.
NOT_DIFFERENTIABLE = {
    *("nextafter", "empty_like", "zeros_like", "ones_like", "full_like", "from_dlpack"),
    *(
        "detach",
        "histogram",
        "imag",
        "unique_values",
        "unique_counts",
        "unique_inverse",
        "unique_all",
    ),
}


def is_differentiable(case):
    return (
        "f" in case.kinds
        and not case.traits & {"creates", "host"}
        and case.op not in NOT_DIFFERENTIABLE
        and all(0 not in data.shape for data in leaves(case.args, Data))
        and case.options.get("ord") != 0  # a count
        and not (case.op == "linalg.matrix_power" and case.args[1] == 0)  # a constant
        and case.result_dtype(0, "float64") in ("float64", "complex128")
    )


def as_function(case, place):
    """The case as a function of its float inputs, and a point to differentiate it at."""
    hosts = iter(leaves(case.arguments("float64"), np.ndarray))
    template = leaves((case.args, case.options), Data | np.ndarray)
    point = [host for leaf, host in zip(template, hosts) if isinstance(leaf, Data)]

    def function(*inputs):
        remaining = iter(inputs)
        arguments = map_leaves(place, (case.args, case.options), np.ndarray)
        results = case.call(*map_leaves(lambda _: next(remaining), arguments, Data))
        floats = [result for result in results if result.dtype.kind in "fc"]
        return tuple((abs(result) ** 2 if case.check else result).unwrap() for result in floats)

    return function, point


def reads_values(backend):
    """Whether ops can look at values and redo some on the host. Strict stands in for a GPU."""
    return backend.label not in ("strict", *GPUS)

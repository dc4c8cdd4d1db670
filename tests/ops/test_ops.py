"""Every case, on every backend and dtype, with native kernels on and off, against its oracle."""

import numpy as np
import pytest
from cases import each_case
from cases.table import DTYPES, kind_of, leaves, map_leaves
from support import SHARED_MEMORY, assert_matches_oracle, awkward, dtypes_for, on_backend, values

import rawt

pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")


def check(case, backend, dtype, place):
    args, options = case.arguments(dtype)
    results, expected = case.call(*place((args, options))), case.expected(args, options)
    assert_matches_oracle(case, backend, dtype, results, expected)
    return results


# test_lazy_and_compiled_backends_agree has every op on Dask, and test_jit_and_vmap on JAX.
@pytest.mark.sampled(dask=8, jax=8, strict=1)
@each_case()
def test_matches_oracle(case, backend, native_kernels, thorough):
    for dtype in dtypes_for(backend, thorough, case.kinds):
        try:
            check(case, backend, dtype, lambda nested: on_backend(backend, nested))
        except Exception as error:
            error.add_note(f"with dtype {dtype}")
            raise


@each_case(lambda case: case.kinds != "biufc" and "partial" not in case.traits)
def test_other_kinds_are_refused(case, backend):
    for dtype in ("bool", "int8", "uint8", "float32", "complex64"):
        if kind_of(dtype) not in case.kinds:
            with pytest.raises(rawt.DTypeError, match=case.op.split(".")[-1]):
                case.call(*on_backend(backend, case.arguments(dtype)))


@pytest.mark.rawt_backends(*SHARED_MEMORY)
@each_case(lambda case: "creates" not in case.traits)
def test_awkward_inputs_are_read_rightly_and_left_alone(case, backend, native_kernels):
    for dtype in [
        name for name in ("float32", "uint16", "complex64") if kind_of(name) in case.kinds
    ]:
        inputs = []

        def place(host, inputs=inputs):
            inputs.append((host, awkward(backend, host)))
            return inputs[-1][1]

        results = check(case, backend, dtype, lambda x: map_leaves(place, x, np.ndarray))
        for result in leaves(results, rawt.RawTensor):
            assert result.is_mutable == ("view" not in case.traits) or case.op == "imag"
            if result.is_mutable:
                result.fill_(1)
        for host, array in inputs:
            np.testing.assert_array_equal(values(rawt.wrap(array)), host)


@pytest.mark.rawt_backends(*SHARED_MEMORY)
@each_case(lambda case: not case.traits & {"creates", "view", "host"})
def test_results_are_fresh(case, backend, native_kernels):
    dtype = next(name for name in ("float32", *DTYPES) if kind_of(name) in case.kinds)
    hosts = case.arguments(dtype)
    tensors = map_leaves(backend.tensor, hosts, np.ndarray)
    for result in case.call(*tensors):
        result.fill_(1)
    for t, host in zip(leaves(tensors, rawt.RawTensor), leaves(hosts, np.ndarray)):
        np.testing.assert_array_equal(values(t), host)

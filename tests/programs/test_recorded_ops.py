"""Every row of the case table, in each kind of recorded program."""

from contextlib import suppress

import numpy as np
import pytest
from cases import each_case
from cases.table import leaves, map_leaves
from support import SHARED_MEMORY, assert_matches_oracle, assert_values, dtypes_for, on_backend
from tracing import is_static, usual_dtype

import rawt
from rawt._program.arguments import filled
from rawt._program.running.writer import arrays_in

pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")


def dtypes(case, backend, thorough):
    names = dtypes_for(backend, thorough, case.kinds)
    is_quick = backend.name != "numpy" and not thorough
    return [usual_dtype(case)] if is_quick and usual_dtype(case) in names else names


def as_function(case, arguments):
    """A function of the row's arrays. Its other arguments are constants."""

    def call(*tensors):
        remaining = iter(tensors)
        return case.call(*map_leaves(lambda _: next(remaining), arguments, np.ndarray))

    return call


def tensors_of(backend, arguments):
    return [rawt.wrap(x) for x in on_backend(backend, leaves(arguments, np.ndarray))]


def assert_as_eager(case, backend, dtype, results, arguments):
    """Floats among the arguments choose the default float, as they do for `portable`."""
    results = [rawt.wrap(result) for result in results]
    if case.op in ("from_image", "quantile"):
        eager = rawt.portable(as_function(case, arguments))(*tensors_of(backend, arguments))
        assert [t.dtype for t in results] == [t.dtype for t in eager]
        for result, wanted in zip(results, case.expected(*arguments)):
            assert_values(result, wanted, "float32" if result.dtype == "float64" else None)
    else:
        assert_matches_oracle(case, backend, dtype, results, case.expected(*arguments))


@pytest.mark.sampled(dask=20, jax=10, strict=4, numpy=1, torch=1)
@each_case(is_static)
def test_jit(case, backend, thorough):
    """The second call replays the record on other values."""
    for dtype in dtypes(case, backend, thorough):
        jitted = rawt.jit(as_function(case, case.arguments(dtype)))
        for seed in (1, 0):
            arguments = case.arguments(dtype, seed)
            results = jitted(*tensors_of(backend, arguments))
        assert_as_eager(case, backend, dtype, results, arguments)


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.sampled(numpy=2, torch=16)
@each_case(is_static)
def test_machine_code(case, backend, machine_code, thorough):
    for dtype in dtypes(case, backend, thorough)[:: 1 if thorough else 4]:
        arguments = case.arguments(dtype)
        results = rawt.jit(as_function(case, arguments))(*tensors_of(backend, arguments))
        assert_as_eager(case, backend, dtype, results, arguments)


@pytest.mark.sampled(dask=6, jax=6, strict=6)
@each_case(lambda case: is_static(case) and leaves((case.args, case.options), float))
def test_floats_as_inputs(case, backend):
    dtype = usual_dtype(case)
    arguments, jitted = case.arguments(dtype), rawt.jit(case.call)
    others = map_leaves(lambda x: x * 0.75, on_backend(backend, arguments), float)
    with suppress(ValueError):  # not every float may be changed
        jitted(*others)
    results = jitted(*on_backend(backend, arguments))
    assert_as_eager(case, backend, dtype, results, arguments)


@pytest.mark.sampled(dask=12, jax=20, strict=4)
@each_case(is_static)
def test_scan(case, backend, thorough):
    """Each step takes its own inputs."""
    for dtype in dtypes(case, backend, thorough)[:: 1 if thorough else 5]:
        steps = [case.arguments(dtype, seed) for seed in (1, 0)]
        call = as_function(case, steps[0])
        xs = [np.stack(pair) for pair in zip(*[leaves(step, np.ndarray) for step in steps])]
        _, ys = rawt.scan(lambda c, x, f=call: (c, f(*x)), None, tensors_of(backend, xs), length=2)
        assert_as_eager(case, backend, dtype, [y[1] for y in ys], steps[1])


@pytest.mark.sampled(dask=10, jax=24, strict=6, torch=2)
@each_case()
def test_fuse(case, backend):
    """Also the ops that give Python values, or whose shapes depend on values."""
    dtype = usual_dtype(case) if "f" in case.kinds or "i" in case.kinds else None
    dtype = dtype or dtypes_for(backend, True, case.kinds)[0]
    arguments = case.arguments(dtype)
    results = rawt.fuse(case.call)(*on_backend(backend, arguments))
    assert_matches_oracle(case, backend, dtype, results, case.expected(*arguments))


@each_case(lambda case: not is_static(case), once_per_op=True)
def test_jit_refuses_what_needs_values(case):
    arguments = case.arguments(usual_dtype(case))
    with pytest.raises(rawt.TraceError, match=r"cond.*while_loop.*\.py, line \d+"):
        rawt.jit(as_function(case, arguments))(*leaves(arguments, np.ndarray))


@pytest.mark.thorough(on=("dask", "jax", "strict"))
@each_case(is_static)
def test_each_node_gives_what_it_declares(case, backend):
    """Memory is reused on the strength of this. Nor may a node depend on the default float."""
    for dtype in {usual_dtype(case), *dtypes_for(backend, True, case.kinds)[:2]}:
        if dtype not in dtypes_for(backend, True, case.kinds):
            continue
        arguments = case.arguments(dtype)
        tensors = tensors_of(backend, arguments)
        program = rawt.jit(as_function(case, arguments)).program(*tensors)
        slots = dict(enumerate(t._array for t in tensors))
        for operation, operands, results in program.nodes:
            given = [slots[slot] for slot in operands]
            args = [filled(part, given) for part in operation.positional]
            kwargs = {name: filled(part, given) for name, part in operation.keywords}
            with np.errstate(all="ignore"), rawt.config(default_float="float16"):
                arrays = arrays_in(operation.primitive.bind(operation.spec)(*args, **kwargs))
            assert len(arrays) == len(results)
            for slot, array in zip(results, arrays):
                shape, spec, _ = program.types[slot]
                assert tuple(array.shape) == shape, operation.primitive
                assert operation.primitive.is_loose or array.dtype == spec.native
                slots[slot] = spec.memory.adopted(spec.cast(array))
                if (
                    operation.storage.name == "FRESH"
                    and 0 not in shape
                    and backend.label in SHARED_MEMORY
                ):
                    assert spec.memory.is_writable(slots[slot]), operation.primitive
                    assert not any(spec.memory.may_overlap(slots[slot], x) for x in given)

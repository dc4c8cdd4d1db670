"""PyTorch's compiler and transforms, for every op whose result shape is static."""

import numpy as np
import pytest
import torch
from cases import each_case
from cases.table import DTYPES, kind_of
from support import is_differentiable
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils.checkpoint import checkpoint
from tracing import (
    arrays_of,
    as_portable,
    as_wrapping,
    assert_case,
    batched_places,
    is_static,
    least_batch,
    takes_arrays,
    with_batch,
)

import rawt

pytestmark = [pytest.mark.rawt_backends("torch"), pytest.mark.usefixtures("fresh_compiler")]


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arrays):
        return self.function(*arrays)


def has_gradient(case):
    return takes_arrays(case) and is_differentiable(case)


def tensors_of(arrays, requires_grad=False):
    return [
        torch.from_numpy(array).requires_grad_(requires_grad and array.dtype.kind == "f")
        for array in arrays
    ]


def loss(results):
    return sum((abs(result + 0.3) ** 2).sum() for result in results)


def gradients(results, inputs):
    total, floats = loss(results), [x for x in inputs if x.requires_grad]
    total = total + 0 * sum(x.sum() for x in floats)  # a result may not depend on them
    return torch.autograd.grad(total, floats)


def assert_compiles(case, function, **options):
    compiled = torch.compile(function, fullgraph=True, **options)
    for seed, stance in enumerate(["default", "fail_on_recompile"]):
        arrays = arrays_of(case, seed=seed)
        inputs = tensors_of(arrays, has_gradient(case))
        with torch.compiler.set_stance(stance):
            results = compiled(*inputs)
        assert_case(case, results, arrays)
        eager = function(*inputs)
        assert [x.dtype for x in results] == [x.dtype for x in eager]
        if has_gradient(case):  # eager ones are held to finite differences in test_gradients.py
            torch.testing.assert_close(
                gradients(results, inputs), gradients(eager, inputs), rtol=1e-4, atol=1e-4
            )


# In the quick run, compiling traces the kernels, and export and fake tensors the definitions.
@pytest.mark.thorough(native_kernels=False)
@pytest.mark.sampled(12)
@each_case(is_static)
def test_compile(case, backend, native_kernels):
    assert_compiles(case, as_portable(case), backend="aot_eager")


@pytest.mark.thorough(native_kernels=False)
@pytest.mark.sampled(29)
@each_case(is_static)
def test_compile_with_wrap_and_unwrap(case, backend, native_kernels):
    assert_compiles(case, as_wrapping(case), backend="eager")


@pytest.mark.thorough(native_kernels=False)
@pytest.mark.sampled(47)
@each_case(takes_arrays)
def test_compile_with_every_size_free(case, backend, native_kernels):
    assert_compiles(case, as_portable(case), backend="aot_eager", dynamic=True)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:`torch.jit.script_method` is deprecated")
@pytest.mark.filterwarnings("ignore:`torch._prims_common.check` is deprecated")  # Inductor calls it
@pytest.mark.filterwarnings("ignore:Torchinductor does not support code generation for complex")
@each_case(is_static)
def test_compile_with_inductor(case, backend):
    assert_compiles(case, as_portable(case), backend="inductor")


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint64", "bfloat16", "complex64"])
@each_case(takes_arrays)
def test_compile_in_other_dtypes(case, backend, dtype):
    if kind_of(dtype) not in case.kinds:
        pytest.skip(f"{case.op} takes no {dtype}")
    arrays = arrays_of(case, dtype)
    compiled = torch.compile(as_portable(case, dtype), fullgraph=True, backend="aot_eager")
    assert_case(case, compiled(*map(backend.array, arrays)), arrays, dtype)


@each_case(lambda case: not is_static(case))
def test_an_op_that_reads_values_runs_between_graphs(case, backend):
    function, inputs = as_portable(case), tensors_of(arrays_of(case))
    results = torch.compile(function, backend="eager")(*inputs)
    assert_case(case, map(np.asarray, results), arrays_of(case))


@pytest.mark.thorough(native_kernels=True)
@pytest.mark.sampled(9)
@each_case(is_static)
def test_export(case, backend, native_kernels):
    """The batch axis is dynamic wherever the call leaves it free."""
    places = batched_places(case)
    batch = torch.export.Dim("batch", min=max(least_batch(case), 2))
    example, arrays = with_batch(case, 5, places), with_batch(case, 7, places)
    shapes = tuple({0: batch} if place in places else None for place in range(len(arrays)))
    program = torch.export.export(
        Module(as_portable(case)),
        tuple(tensors_of(example)),
        dynamic_shapes=(shapes,) if places else None,
    )
    assert_case(case, program.module()(*tensors_of(arrays)), arrays)


@pytest.mark.parametrize("convert", [as_portable, as_wrapping])
@each_case(takes_arrays)
@pytest.mark.thorough(native_kernels=False, convert=as_wrapping)
def test_vmap(case, backend, native_kernels, convert):
    """Over all the arrays at once, and then over each while the others are shared."""
    samples = [arrays_of(case, seed=seed) for seed in (0, 1)]
    everything = range(len(samples[0]))
    for mapped in {tuple(everything), *((place,) for place in everything)}:
        calls = [
            [sample[i] if i in mapped else samples[0][i] for i in everything] for sample in samples
        ]
        batches = [np.stack(pair) if i in mapped else pair[0] for i, pair in enumerate(zip(*calls))]
        axes = tuple(0 if i in mapped else None for i in everything)
        results = torch.vmap(convert(case), axes)(*tensors_of(batches))
        for number, arrays in enumerate(calls):
            assert_case(case, [result[number] for result in results], arrays)


@each_case(has_gradient)
def test_grad_jacrev_and_checkpoint(case, backend, native_kernels):
    function, arrays = as_portable(case, "float64"), arrays_of(case, "float64")
    inputs = tensors_of(arrays, requires_grad=True)
    places = tuple(place for place, x in enumerate(inputs) if x.requires_grad)
    expected = gradients(function(*inputs), inputs)
    for transform in (torch.func.grad, torch.func.jacrev):
        got = transform(lambda *xs: loss(function(*xs)), places)(*tensors_of(arrays))
        torch.testing.assert_close(got, expected)
    recomputed = checkpoint(function, *inputs, use_reentrant=False)
    torch.testing.assert_close(gradients(recomputed, inputs), expected)


@pytest.mark.thorough(native_kernels=True)
@pytest.mark.sampled(1)
@pytest.mark.parametrize("kind", ["fake", "meta"])
@each_case(is_static)
def test_tensors_without_values(case, backend, native_kernels, kind, thorough):
    names = [name for name in DTYPES if kind_of(name) in case.kinds]
    for dtype in names if thorough else [None]:
        function = as_portable(case, dtype)
        inputs = [backend.array(array) for array in arrays_of(case, dtype)]
        expected = function(*inputs)
        if kind == "fake":
            with FakeTensorMode() as mode:
                results = function(*map(mode.from_tensor, inputs))
        else:
            with rawt.config(device="meta"):
                results = function(*(x.to("meta") for x in inputs))
        assert [(x.shape, x.dtype) for x in results] == [(x.shape, x.dtype) for x in expected]

"""What no simulation shows: two libraries on one card, streams, and more threads than it holds."""

import numpy as np
import pytest
import torch
from cases import each_case
from cases.table import DTYPES, numpy_dtype
from support import GPUS, as_function, assert_values, is_differentiable, values
from tracing import arrays_of, as_portable, assert_case, dtype_under_autocast, takes_arrays

import rawt

pytestmark = pytest.mark.rawt_backends(*GPUS)
on_torch = pytest.mark.rawt_backends("torch-cuda")


@pytest.fixture
def other(backend):
    """The name of the other library, which must find the GPU too."""
    cupy = pytest.importorskip("cupy")
    if not (torch.cuda.is_available() and cupy.cuda.is_available()):
        pytest.skip("it needs both CuPy and PyTorch on a GPU")
    return "torch" if backend.name == "cupy" else "cupy"


def stream_of(name):
    """A context in which a library works on a stream that waits for no other."""
    if name == "torch":
        return torch.cuda.stream(torch.cuda.Stream())
    import cupy

    return cupy.cuda.Stream(non_blocking=True)


def late_ones():
    """Ones, which the GPU takes some milliseconds to work out."""
    t = rawt.full((2048, 2048), 2**-11, dtype="float32")
    for _ in range(20):
        t = t @ t
    return t * 2048


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_other_library_shares_the_memory(dtype, backend, other):
    host = np.array([[1, 0, 1], [0, 1, 1]], numpy_dtype(dtype))
    t = backend.tensor(host)
    for source in (t, t.T, t[:, ::2], t[0, 0], t[:0], t.flip(), rawt.wrap(t)):
        moved = source.to_backend(other)
        assert (moved.backend, moved.dtype) == (other, t.dtype)
        assert (moved.__dlpack_device__(), moved.tolist()) == (
            t.__dlpack_device__(),
            source.tolist(),
        )
    t.to_backend(other)[0, 1] = True
    assert t[0].tolist() == [1, 1, 1]


def test_a_move_waits_for_the_work_on_another_stream(backend, other):
    for _ in range(3):  # the first pass waits anyway, to compile and allocate
        with stream_of(backend.name), stream_of(other):
            t = late_ones()
            assert t.to_backend(other).sum().item() == 2048**2
            t.zero_()


def test_ops_keep_to_the_current_stream(backend):
    at = backend.tensor(np.arange(2048)[::-1].copy())
    for _ in range(3):
        with stream_of(backend.name):
            t = late_ones()
            sums = t.take(at, axis=0).softmax().cumulative_sum(axis=1).sort()[:, -1]
            assert sums.tolist() == [1] * 2048


@pytest.mark.parametrize("reduce", [None, "add", "max", "min", "multiply"])
@pytest.mark.parametrize("dtype", ["int8", "int64", "float64"])
def test_a_million_writes_meet_in_few_cells(reduce, dtype, backend):
    rng = np.random.default_rng(0)
    at = rng.integers(100, size=2**20)
    cells = rng.choice([-1, 1], 2**20) if reduce == "multiply" else rng.integers(-99, 99, 2**20)
    given = np.ones(100, dtype), at, cells.astype(dtype)
    wanted = rawt.scatter_into(*given, reduce=reduce).tolist()
    tensors = list(map(backend.tensor, given))
    for _ in range(5):
        assert rawt.scatter_into(*tensors, reduce=reduce).tolist() == wanted


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(9,), (3, 700), (2, 9000), (300_000,)])
def test_sorts_of_every_size_put_nan_last_and_keep_ties_in_order(shape, dtype, backend):
    pool = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, -np.nan])
    host = np.random.default_rng(0).choice(pool, shape)
    t = backend.tensor(host.astype(numpy_dtype(dtype)))
    np.testing.assert_array_equal(t.argsort().to_numpy(), np.argsort(host, stable=True))
    np.testing.assert_array_equal(values(t.sort()), np.sort(host))


@pytest.mark.thorough
def test_more_elements_than_32_bits_can_count(backend, other):
    size = 2**32 + 6
    if torch.cuda.mem_get_info()[0] < 10 * size:
        pytest.skip("it needs 40 GiB free on the GPU")
    t = rawt.ones(size, dtype="int8")
    t[-2] = 5
    assert (t * 2 + 1)[-3:].tolist() == [3, 11, 3]
    assert (t.max().item(), t.argmax().item()) == (5, size - 2)
    assert t.reshape((2, -1)).argmax(axis=1).tolist() == [0, size // 2 - 2]
    assert rawt.jit(lambda t: (t - 1).max())(t).item() == 4
    assert t.take(rawt.asarray([size - 2, 0])).tolist() == [5, 1]
    assert t.pad([(1, 1)])[-4:].tolist() == [1, 5, 1, 0]
    assert t.flip()[:3].tolist() == [1, 5, 1]


@on_torch
@each_case(is_differentiable)
def test_autograd_gives_what_it_does_on_the_cpu(case, backend, native_kernels):
    def gradients(device):
        function, point = as_function(case, lambda host: torch.from_numpy(host).to(device))
        inputs = [torch.from_numpy(host).to(device).requires_grad_() for host in point]
        total = sum((abs(x + 0.3) ** 2).sum() for x in function(*inputs))
        found = torch.autograd.grad(total + sum(x.sum() for x in inputs), inputs)
        return [x.numpy(force=True) for x in found]

    for got, wanted in zip(gradients(backend.device), gradients("cpu"), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-8, atol=1e-8)


@on_torch
@each_case(lambda case: takes_arrays(case) and "f" in case.kinds)
def test_under_autocast(case, backend, native_kernels):
    for dtype in ("float32", "float16"):
        arrays = arrays_of(case, dtype)
        function, inputs = as_portable(case, dtype), list(map(backend.array, arrays))
        usual = [rawt.wrap(x) for x in function(*inputs)]
        with torch.autocast("cuda", torch.bfloat16):
            results = function(*inputs)
        wanted = [dtype_under_autocast(case, t.dtype.name, "bfloat16") for t in usual]
        assert [rawt.wrap(x).dtype.name for x in results] == wanted
        if wanted == ["bfloat16"]:
            assert_values(rawt.wrap(results[0]), values(usual[0]))
        elif not case.op.startswith("empty"):
            assert_case(case, results, arrays, dtype)


@on_torch
@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore")  # Inductor's advice
def test_inductor_compiles_a_network_and_its_gradient(backend, fresh_compiler):
    @rawt.portable
    def loss(x, weight, labels):
        return x.layer_norm().linear(weight).gelu().cross_entropy(labels).mean()

    rng = np.random.default_rng(0)
    x, weight = (backend.array(rng.normal(size=(n, 32)), "float32") for n in (64, 10))
    given = x, weight.requires_grad_(), backend.array(rng.integers(10, size=64))
    got, wanted = torch.compile(loss, fullgraph=True)(*given), loss(*given)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(y, weight) for y in (got, wanted)))

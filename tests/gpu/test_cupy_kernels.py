"""CuPy's generated and hand-written kernels, where the case table does not reach."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import CUPY, assert_tensor, assert_values, awkward

import rawt

pytestmark = pytest.mark.rawt_backends(*CUPY)


def whole_numbers(*shape, high=9, seed=0):
    return np.random.default_rng(seed).integers(-high, high, shape).astype("f4")


def on_numpy(call, *hosts):
    """The generic definitions, which test_ops.py ties to the oracles."""
    with rawt.config(backend="numpy", native_kernels=False):
        return call(*[rawt.asarray(host, copy=True) for host in hosts])


def assert_same(results, expected):
    for got, wanted in zip(*(r if isinstance(r, tuple) else [r] for r in (results, expected))):
        assert got.dtype is wanted.dtype
        assert_values(got, wanted.to_numpy())


CALLS = {
    "max_pool": lambda x, at: x.max_pool2d(3, 2, 1, dilation=(1, 2), return_indices=True),
    "max_pool in two passes": lambda x, at: x.max_pool2d((3, 50), 2, (1, 9), return_indices=True),
    "avg_pool": lambda x, at: x.avg_pool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
    "avg_pool in two passes": lambda x, at: x.avg_pool2d((4, 40), 3, 2, ceil_mode=True),
    "avg_pool_reverse": lambda x, at: x.avg_pool_reverse2d((9, 120), 3, 2, 1),
    "avg_pool_reverse in two passes": lambda x, at: x.avg_pool_reverse2d(
        (8, 99), (6, 42), 1, 1, count_include_pad=False
    ),
    "conv": lambda x, at: x.conv2d(x[:, :, :2, :3], (1, 2), "same", dilation=(2, 1)),
    "conv_transpose": lambda x, at: x.conv_transpose2d(x[:, :, :2, :3], 2, 1, dilation=(2, 3)),
    "pad": lambda x, at: x.pad([(7, -1), (2, 3)], mode="reflect"),
    "index": lambda x, at: x[::-1, :, at[0, 0, :2, :3] % 5, at[1, 1, 0, :3]],
    "unpool": lambda x, at: x.max_unpool2d(at, (2, 3)),
    **{
        f"scatter {reduce}": lambda x, at, reduce=reduce: x.scatter_into(
            at, x.sign(), reduce=reduce
        )
        for reduce in (None, "add", "multiply", "min", "max")
    },
}


@pytest.mark.parametrize("name", CALLS)
def test_strided_and_reversed_inputs(name, backend):
    x, at = whole_numbers(2, 2, 5, 60), whole_numbers(2, 2, 5, 60, high=3, seed=1).astype("i2")
    x[0, 0, 1, 7:9] = np.nan if "max" in name else 1
    arrays = awkward(backend, x), backend.array(at[..., ::-1])[..., ::-1]
    assert_same(CALLS[name](*map(rawt.wrap, arrays)), on_numpy(CALLS[name], x, at))


@pytest.fixture
def far_apart(backend):
    """Places a host array so that the two halves of its first axis lie over 4 GiB apart."""
    import cupy

    gap = 2**32 + 512
    with backend.device:
        if cupy.cuda.runtime.memGetInfo()[0] < 3 * gap // 2:
            pytest.skip("it needs 6 GiB free on the GPU")
        memory = cupy.cuda.Memory(gap + 2**20)

    def place(host):
        start = cupy.cuda.MemoryPointer(memory, 0)
        array = cupy.ndarray(host.shape, host.dtype, start, (gap, *host.strides[1:]))
        return rawt.wrap(array, mutable=True).copy_(backend.tensor(host))

    return place


@pytest.mark.parametrize("name", [*CALLS, "scatter in place"])
def test_offsets_beyond_32_bits(name, backend, far_apart):
    x, at = whole_numbers(2, 2, 5, 60), whole_numbers(2, 2, 5, 60, high=3, seed=1).astype("i2")
    call = CALLS.get(name, lambda x, at: x.scatter_into_(at, at))
    assert_same(call(far_apart(x), backend.tensor(at)), on_numpy(call, x, at))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64", "complex128"])
def test_the_last_of_many_writes_to_a_cell_wins(dtype, backend):
    """The writes to one cell come from many blocks of threads, in whatever order those run."""
    rng = np.random.default_rng(0)
    at, values = rng.integers(40, size=50_000), rng.integers(100, size=50_000).astype(dtype)
    expected = np.zeros(50, dtype)
    expected[at] = values
    indices, sent, target = backend.tensor(at), backend.tensor(values), rawt.zeros(50, dtype=dtype)
    assert_tensor(sent.scatter(indices, (50,)), expected, dtype, backend)
    target[indices] = sent
    assert_tensor(target, expected, dtype, backend)


def test_a_scatter_in_place_reads_its_own_memory_first(backend):
    t = backend.tensor([3, 2, 1, 0])
    assert t.scatter_into_(t, t[::1] * 1).tolist() == [0, 1, 2, 3]
    assert t.scatter_into_(t.flip(), t).tolist() == [3, 2, 1, 0]


def test_an_unchecked_bad_index_touches_no_other_memory(backend):
    whole = rawt.zeros(12)
    middle, at = whole[4:8], backend.tensor([-9, 5, 2**40, 1])
    with rawt.config(check_values=False):
        middle.scatter_into_(at, 1.0).scatter_into_(at, rawt.ones(4), reduce="add")
        assert middle[at][3].item() == 2
    assert whole.tolist() == [0] * 5 + [2] + [0] * 6


@pytest.mark.parametrize("op", ["conv2d", "conv_transpose2d"])
def test_convolution_in_tiles(op, backend, monkeypatch):
    from rawt._backends.cupy.kernels import convolution

    monkeypatch.setattr(convolution, "GPU_TILE_BYTES", 12_000)
    x, kernel = whole_numbers(2, 4, 19, 23), whole_numbers(4, 2, 3, 3, seed=1)
    options = {"stride": (2, 1), "padding": (4, 1), "groups": 2}
    expected = getattr(F, op)(torch.tensor(x), torch.tensor(kernel), **options)
    assert_values(getattr(rawt, op)(backend.array(x), backend.array(kernel), **options), expected)


def test_a_fused_function_rounds_each_step(backend):
    a, b = np.random.default_rng(0).normal(size=(2, 500)).astype("f4")
    result = rawt.fuse(lambda a, b: a * b + a)(backend.array(a), backend.array(b))
    assert_tensor(result, a * b + a, "float32", backend)


def test_more_operands_and_results_than_a_kernel_can_take(backend):
    rows = np.arange(300, dtype="i4").reshape(150, 2)
    results = rawt.fuse(lambda rows: [sum(rows), *(-row for row in rows)])(
        list(backend.tensor(rows))
    )
    assert [t.tolist() for t in results] == [rows.sum(0).tolist(), *(-rows).tolist()]


def test_overflow_wraps_within_a_fused_function(backend):
    t = backend.tensor([2**31 - 1, 0], "int32")
    assert rawt.fuse(lambda x: x + 1 > x)(t).tolist() == [False, True]


@pytest.mark.parametrize("op", [rawt.sort, rawt.argsort, rawt.unique_values])
def test_no_nan_with_its_sign_bit_set_reaches_the_sort(op, backend, monkeypatch):
    import cupy

    seen = []
    for name in ("sort", "argsort"):
        own = getattr(cupy.ndarray, name)

        def spy(self, *args, own=own, **options):
            seen.append(self.get())
            return own(self, *args, **options)

        monkeypatch.setattr(cupy.ndarray, name, spy, raising=False)
    op(backend.tensor([1, -np.nan, 0], "float32"))
    assert [np.signbit(cells).any() for cells in seen] == [False]


def test_the_current_gpu_is_left_as_it_was(backend):
    import cupy

    before = cupy.cuda.Device()
    result = rawt.random.normal((1, 4, 4), seed=0).max_pool2d(2).var()
    assert (cupy.cuda.Device(), result.device) == (before, backend.device)
    assert type(result.unwrap()) is cupy.ndarray
    assert result.unwrap() is result.unwrap()


def test_eig_says_what_an_old_cusolver_lacks(backend, monkeypatch):
    monkeypatch.setattr("cupyx.cusolver.check_availability", lambda name: False)
    with pytest.raises(rawt.BackendError, match=r"eig: .*cuSOLVER 11\.7"):
        rawt.linalg.eig(rawt.eye(2))

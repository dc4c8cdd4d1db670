"""Laziness, independence from chunking, graph size, and a real cluster."""

import os
import pickle
import signal
import tracemalloc

import big_image
import dask
import dask.array as da
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from cases import each_case
from cases.table import map_leaves
from dask.distributed import Event, as_completed, futures_of
from peaks import numpy_peak
from support import assert_matches_oracle, assert_values, on_backend

import rawt

pytestmark = pytest.mark.rawt_backends("dask")


@pytest.fixture
def computes():
    """A list that grows each time anything is computed."""
    calls = []

    def scheduler(*args, **options):
        calls.append(1)
        return dask.get(*args, **options)

    with dask.config.set(scheduler=scheduler):
        yield calls


@each_case()
def test_only_host_values_and_value_dependent_shapes_compute(case, backend, computes):
    arguments = on_backend(backend, case.arguments("float32" if "f" in case.kinds else "int32"))
    results = case.call(*arguments)
    repr(results)
    if case.traits & {"host", "sized"}:
        assert computes or not results[0].size
    else:
        assert not computes


def test_writes_random_numbers_fusion_and_pickling_stay_lazy(backend, computes):
    t = rawt.random.normal((4, 6), seed=0)
    t[1:, ::-2] = t[:3, :3]
    t[t > 1] = 0
    t[rawt.random.permutation(4, seed=0)] = t
    t.uniform_(seed=1).exp_().add_slice_((0, 0), t[:2, :2]).matmul_(rawt.eye(6))
    t = rawt.fuse(lambda x: (x.astype("int32") ** x.astype("int8")).sigmoid())(t)
    t = pickle.loads(pickle.dumps(t + t.argmax()))
    assert "shape=(4, 6)" in repr(t)
    assert not computes
    assert t.item(0, 0) > 0.5
    assert len(computes) == 1


def test_value_checks_join_the_graph_under_the_callers_settings(backend):
    t, exponent = backend.tensor([2, 3], "int32"), backend.tensor([1, -1], "int32")
    failing = [
        (t[t], IndexError),
        (t**exponent, ValueError),
        (rawt.zeros((2, 2)).inv(), rawt.LinAlgError),
    ]
    with rawt.config(check_values=False):
        unchecked = t**exponent
        for result, error in failing:
            with pytest.raises(error):
                result.unwrap().compute(scheduler="threads")
    assert unchecked.unwrap().compute(scheduler="threads")[0] == 2


@pytest.mark.parametrize("chunks", [1, 2, (3, 5), ((4, 0, 2), (1, 7, 0)), -1])
def test_answers_do_not_depend_on_chunking(chunks):
    rng = np.random.default_rng(0)
    host, indices = rng.integers(0, 3, (6, 8)).astype(np.float32), rng.integers(0, 6, (6, 8))

    @rawt.portable
    def program(x, i):
        return [
            *(x.argmax(), x.argmin(axis=0), x.max(axis=1), x.argsort(axis=0), x.reshape((4, 12))),
            *(x.scatter(i, (6, 8)), x.scatter_into(i, x, reduce="max"), x.gather(i), x[i[0], i[1]]),
            *x[None].max_pool2d(3, 2, 1, return_indices=True),
            x[None].conv2d(x[None, None, :5, :5], 1, 4),
            x[None].conv_transpose2d(x[None, None, :2, :3], 3),
            x[None].avg_pool_reverse2d((1, 11, 15), 3, 2, 1, count_include_pad=False),
            *(rawt.fft.fftn(x), x[:, :6].inv(), x[:, :6].det(), x[::-2].cumulative_sum(axis=1)),
        ]

    lazy = program(da.from_array(host, chunks), da.from_array(indices, (2, 3)))
    for result, expected in zip(dask.compute(*lazy), program(host, indices)):
        assert_values(result, expected)


@pytest.mark.sampled(1)
@pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")
@each_case(lambda case: "creates" not in case.traits)
def test_empty_chunks_change_no_answer(case, backend):
    """A filter leaves them behind."""

    def with_empty_chunks(host):
        cuts = [(0, n) if n < 2 or host.ndim > 3 else (1, 0, n - 1, 0) for n in host.shape]
        return da.from_array(host, tuple(cuts))

    dtype = "float32" if "f" in case.kinds else "int32"
    arguments = case.arguments(dtype)
    results = case.call(*map_leaves(with_empty_chunks, arguments, np.ndarray))
    assert_matches_oracle(case, backend, dtype, results, case.expected(*arguments))


@pytest.mark.parametrize(
    "op",
    [
        lambda x: x.conv2d(rawt.ones((2, 1, 3, 3), like=x), 1, "same"),
        lambda x: x.conv_transpose2d(rawt.ones((1, 2, 3, 3), like=x), 2),
        lambda x: x.max_pool2d(3, 2, 1, return_indices=True).indices,
        lambda x: x.avg_pool_reverse2d(x.shape, 3, 1, 1),
    ],
)
def test_window_graphs_grow_linearly_with_the_chunks(op):
    for side in (8, 32):
        image = da.zeros((1, 64 * side, 64 * side), dtype="float32", chunks=64)
        result = op(rawt.wrap(image)).unwrap()
        assert result.npartitions == side**2
        assert len(result.dask) <= 12 * side**2


def test_arrays_that_rawt_cannot_take():
    x = da.arange(4)
    with pytest.raises(rawt.ShapeError, match="compute_chunk_sizes"):
        rawt.wrap(x[x > 1])
    with pytest.raises(rawt.BackendError, match="MaskedArray"):
        rawt.wrap(da.ma.masked_equal(x, 1))


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_the_cluster_example_survives_losing_a_worker():
    def held_back(chunk, block_id=None):
        """The last row of chunks waits, so the worker is certain to die midway."""
        if block_id[0] == 7:
            Event("worker lost").wait(60)
        return chunk

    image = big_image.noise_image(1024, 128)
    blurred = scipy.ndimage.correlate(image.compute(), big_image.BLUR, mode="constant")
    with dask.config.set(scheduler="distributed"), big_image.connect() as client:
        pending = big_image.blur_and_pool(image.map_blocks(held_back, meta=image._meta))
        pending = client.persist(pending, priority=0)
        futures = futures_of(pending)
        first = next(as_completed(futures, timeout=60))
        (victim,) = client.who_has([first])[first.key]
        assert not all(future.done() for future in futures)
        os.kill(client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)
        Event("worker lost").set()
        result = client.compute(pending).result(timeout=120)
        assert victim not in client.scheduler_info()["workers"]
    assert_values(result, blurred.reshape(128, 8, 128, 8).max(axis=(1, 3)))


def test_masking_grows_linearly_with_the_chunks():
    x = np.sin(np.arange(3000, dtype="f4")).reshape(300, 10)
    t = rawt.wrap(da.from_array(x, chunks=(1, 10)))
    for key in (lambda a: a > 0, lambda a: (a[:, 0] > 0, slice(2, 7))):
        selected = t[key(t)]
        assert len(selected.unwrap().dask) < 10 * 300
        assert_values(selected, x[key(x)])


@pytest.mark.parametrize("seed", range(20))
def test_a_write_reaches_the_right_cells_of_any_chunks(seed):
    random = np.random.default_rng(seed)

    def chunked(host):
        cuts = [np.sort([0, n, *random.integers(0, n + 1, 3)]) for n in host.shape]
        return da.from_array(host, tuple(tuple(np.diff(one).tolist()) for one in cuts))

    x = np.arange(17.0 * 9).reshape(17, 9)
    lazy, expected = chunked(x), x.copy()
    t = rawt.wrap(lazy, mutable=True)
    for _ in range(3):
        starts, steps = random.integers(0, 9, 2).tolist(), random.choice([1, 2, 5, -1, -3], 2)
        key = tuple(slice(start, None, int(step)) for start, step in zip(starts, steps))
        values = random.random([random.choice([1, n, n]) for n in x[key].shape])
        t[key], expected[key] = rawt.wrap(chunked(values)), values
    np.testing.assert_array_equal(t.to_numpy(), expected)
    np.testing.assert_array_equal(lazy.compute(), np.arange(17.0 * 9).reshape(17, 9))


def test_a_write_defines_no_task_twice():
    """With some hash seeds, Dask's optimiser then leaves unused tasks that hold the whole input."""
    x = da.random.default_rng(0).random((300, 4), chunks=(3, 4))
    t = rawt.wrap(x + 1, mutable=True)
    t[1:, :2] = rawt.wrap(x[:-1, 2:] * 2)
    graph = t.unwrap().dask
    assert len(graph) == len(dict(graph)) < 10 * x.npartitions


def test_bincount_and_top_k_never_hold_the_whole_array():
    """Of 16 MiB, in chunks of half of one."""
    t = rawt.wrap(da.arange(2**21, chunks=2**16) % 1000)
    for call, expected in [
        (t.bincount, np.bincount(np.arange(2**21) % 1000)),
        (lambda: t.top_k(3).indices, [999, 1999, 2999]),
    ]:
        tracemalloc.start()
        result = call().to_numpy()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_values(result, expected)
        assert peak < 6 * 2**20


def test_network_ops_keep_the_chunks_of_axes_that_they_do_not_mix():
    host = np.random.default_rng(0).uniform(-1, 1, (4, 6, 8, 10)).astype("f4")

    @rawt.portable
    def program(x):
        return [
            x.attention(x[:, :3], x[:, 3:], causal=True, mask=x[..., :8] > -0.5),
            x.interpolate((13,)),
            x.layer_norm(x[0, 0, 0]),
            x.linear(x[0, 0, :3]),
            x[0].adaptive_avg_pool1d(3),
            x[:, :, :3].grid_sample(x[:, :2, :3, :2]),
        ]

    lazy = program(da.from_array(host, (2, 2, 3, -1)))
    assert [result.numblocks for result in lazy] == [(2, 3, 3, 1)] * 4 + [(3, 3, 1), (2, 3, 1, 1)]
    for result, expected in zip(dask.compute(*lazy), program(host)):
        assert_values(result, expected)


def test_the_one_row_that_a_filter_leaves_broadcasts():
    x = rawt.wrap(da.from_array(np.array([[1.0, 3]]), ((0, 1, 0), (2,))))
    assert x.layer_norm(eps=0).tolist() == [[-1, 1]]
    assert x.batch_norm(x[0], x[0]).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "call",
    [
        *(getattr(rawt, f"nan{name}") for name in "sum mean var std min max".split()),
        lambda t: t.nanstd(0),
        lambda t: t.histogram(5).counts,
        lambda t: t.histogram(5, (t.nanmin(), t.nanmax())).counts,
        lambda t: t.histogram(5, (0, 1), weights=t, density=True).counts,
    ],
)
def test_statistics_hold_few_chunks_at_a_time(call):
    """A histogram has to find its range first, and must not keep the chunks meanwhile."""
    x = da.random.default_rng(0).random((2**10, 2**11), chunks=(2**4, -1))
    tracemalloc.start()
    result = call(rawt.wrap(x)).to_numpy()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert_values(result, call(rawt.wrap(x.compute())).to_numpy())


@pytest.mark.parametrize(
    "op", [lambda t: t.histogram(5)[0], lambda t: t[t < 3], lambda t: (t < 3).nonzero()[0]]
)
def test_an_input_that_changes_between_two_passes_raises(op, native_kernels):
    passes = iter(range(9))
    x = da.arange(4.0).map_blocks(lambda chunk: chunk + next(passes), meta=np.empty(0))
    with pytest.raises(ValueError, match="persist it"):
        op(rawt.wrap(x)).to_numpy()


def sawtooth(count, chunk):
    """Each run of 1,000 elements adds up to 499,500."""
    return rawt.wrap(da.arange(count, chunks=chunk, dtype=np.float64) % 1000)


def _frames_gradient(t):
    return rawt.grad(lambda t: t.sliding_window_view(1000)[::500].square().sum())(t)


# Each with its result for a sawtooth of n elements.
STREAMED = {
    "frames": (lambda t: t.sliding_window_view(1000)[::250].sum(axis=1).min(), lambda n: 499_500),
    "moving maxima": (lambda t: t.sliding_window_view(4).max(axis=1).min(), lambda n: 3),
    "gradient of frames": (lambda t: _frames_gradient(t).max(), lambda n: 4 * 999),
    "short kernel": (lambda t: t.convolve([1.0, 2, 3]).sum(), lambda n: 6 * 499.5 * n),
    "long kernel": (lambda t: t.convolve(np.ones(1000), "valid").min(), lambda n: 499_500),
    "scatter": (
        lambda t: t.scatter(t.astype("int64") % 2, (2,), reduce="add"),
        lambda n: [249.5 * n, 250 * n],
    ),
    "running maxima": (lambda t: t.cumulative_max()[1000:].min(), lambda n: 999),
}


@pytest.mark.parametrize("name", STREAMED)
def test_windows_and_scatters_hold_few_chunks_at_a_time(name):
    call, expected = STREAMED[name]
    t = sawtooth(4_000_000, 50_000)
    lazy = call(t)
    call(sawtooth(100_000, 50_000)).to_numpy()  # what is compiled stays in memory
    result, peak = numpy_peak(lazy.to_numpy)
    assert peak < t.nbytes / 3
    assert_values(result, np.array(expected(t.size), float))


@pytest.mark.thorough
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_windows_and_scatters_fit_twice_the_workers_memory_without_spilling():
    t = sawtooth(540_000_000, 2_000_000)
    with dask.config.set(scheduler="distributed"), big_image.connect() as client:
        workers = client.scheduler_info()["workers"]
        assert t.nbytes >= 2 * sum(worker["memory_limit"] for worker in workers.values())
        for name in ("frames", "short kernel", "long kernel", "scatter"):
            call, expected = STREAMED[name]
            assert_values(call(t), np.array(expected(t.size), float))
        assert client.scheduler_info()["workers"].keys() == workers.keys()
        spills = client.run(lambda dask_worker: dict(dask_worker.data.cumulative_metrics))
    assert not any(key[0] == "disk-write" for metrics in spills.values() for key in metrics)


def test_framing_by_an_index_holds_little_more_than_the_index():
    t = sawtooth(500_000, 50_000)
    index = rawt.arange(0, 499_001, 250, like=t, dtype="int64")[:, None] + np.arange(1000)
    result, peak = numpy_peak(t[index].sum(axis=1).to_numpy)
    assert peak < index.nbytes + 3 * t.nbytes
    assert_values(result, np.full(len(index), 499_500.0))


@pytest.mark.parametrize("chunks", [1, 4, ((4, 0, 13), (2, 0, 1)), -1])
def test_windows_and_running_results_do_not_depend_on_chunking(chunks):
    host = np.random.default_rng(0).integers(-9, 9, (17, 3))
    x, at = rawt.wrap(da.from_array(host.astype(float), chunks)), host % 4
    totals = np.zeros((4, 3))
    np.add.at(totals, (at, np.arange(3)), host)
    for function in [
        lambda x: np.lib.stride_tricks.sliding_window_view(x, (9, 2))[1::3],
        lambda x: np.convolve(x[:, 0], x[:11, 1], "same"),
        lambda x: np.minimum.accumulate(x),
        lambda x: np.logaddexp.accumulate(x),
        lambda x: x[at - 2, 1:],
    ]:
        assert_values(function(x), function(host.astype(float)))
    assert_values(x.scatter(da.from_array(at, 5), (4, 3), reduce="add"), totals)


def test_both_vectors_of_a_convolution_may_have_many_chunks():
    a, v = sawtooth(200_000, 50_000), sawtooth(150_000, 30_000)
    expected = scipy.signal.convolve(a.to_numpy(), v.to_numpy())
    assert_values(a.convolve(v), expected)

"""Programs on Dask: how many tasks they make, and when they compute."""

import math
import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest

import rawt

pytestmark = pytest.mark.rawt_backends("dask")
VALUES = np.random.default_rng(0).normal(size=(40, 30))


@pytest.fixture
def graphs():
    """The number of tasks of each computation."""
    sizes = []

    def scheduler(graph, keys, **options):
        sizes.append(len(graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph))
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=scheduler):
        yield sizes


@pytest.fixture
def small_chunks():
    """`VALUES` then counts as large, and a row of it as small."""
    with dask.config.set({"array.chunk-size": "16KiB"}):
        yield


@pytest.mark.parametrize("transform", [rawt.jit, rawt.fuse])
def test_a_run_is_one_task_for_each_chunk(backend, graphs, transform):
    x, row = da.from_array(VALUES, chunks=(11, 15)), da.from_array(VALUES[0], chunks=15)
    result = rawt.wrap(transform(lambda x, row: ((x * row + 1).tanh() - x).relu())(x, row)).unwrap()
    assert not graphs and result.chunks == x.chunks
    assert len(result.dask) <= 2 * x.npartitions + row.npartitions + 1  # the 1 is for the number
    np.testing.assert_allclose(result, np.maximum(np.tanh(VALUES * VALUES[0] + 1) - VALUES, 0))


def smoothed(xp, x):
    return 0.5 * x + 0.25 * (xp.roll(x, 1, axis=0) + xp.roll(x, -1, axis=1))


def smoothed_often(steps):
    x = VALUES
    for _ in range(steps):
        x = smoothed(np, x)
    return x


def test_a_small_carry_is_one_task(backend, graphs):
    x = da.from_array(VALUES, chunks=20)
    short, long = (rawt.fori_loop(0, n, lambda _, x: smoothed(rawt, x), x) for n in (2, 500))
    assert not graphs and len(long.dask) == len(short.dask) and long.chunks == x.chunks
    np.testing.assert_allclose(long, smoothed_often(500))


@pytest.mark.parametrize("loop", ["while_loop", "fori_loop"])
def test_a_large_carry_is_persisted(backend, graphs, small_chunks, loop):
    x = da.from_array(VALUES, chunks=20)
    if loop == "fori_loop":
        result = rawt.fori_loop(0, 12, lambda _, x: smoothed(rawt, x), x)
    else:
        _, result = rawt.while_loop(
            lambda s: s[0] < 12, lambda s: (s[0] + 1, smoothed(rawt, s[1])), (0, x)
        )
    assert max(graphs[-4:]) <= max(graphs[:4]) and len(graphs) >= 12
    assert len(result.dask) == x.npartitions and result.chunks == x.chunks
    np.testing.assert_allclose(result, smoothed_often(12))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_long_scan_is_a_chain_of_tasks(backend, graphs, small_chunks, reverse):
    xs, order = da.from_array(VALUES, chunks=7), -1 if reverse else 1
    total, totals = rawt.scan(lambda c, x: (c + x, c + x), 0.0, xs, reverse=reverse)
    assert not graphs and 1 < totals.numblocks[0] < len(VALUES)
    np.testing.assert_allclose(totals, VALUES[::order].cumsum(0)[::order])
    np.testing.assert_allclose(total, VALUES.sum(0))


def test_a_carry_of_many_megabytes(backend):
    x = rawt.fori_loop(0, 2, lambda _, x: x + x.mean(), da.ones((1500, 1500), chunks=750))
    assert x.chunksize == (750, 750) and x.max().compute() == 4


def test_a_generator_draws_lazily(backend, graphs):
    draw = rawt.jit(lambda x, generator: x + generator.normal(x.shape, dtype=x.dtype))
    ours, eager = rawt.random.Generator(3), rawt.random.Generator(3)
    results = [draw(da.zeros((5, 3), chunks=2), ours) for _ in range(2)]
    assert not graphs
    for result in results:
        wanted = eager.normal((5, 3), dtype="float64", backend="numpy").to_numpy()
        np.testing.assert_allclose(result.compute(), wanted)
    assert len(graphs) == 2  # no task computes anything itself


def test_another_process_runs_the_tasks(backend):
    x = da.from_array(VALUES, chunks=20)
    result = rawt.jit(lambda x: rawt.fori_loop(0, 3, lambda i, x: x.softmax() * i, x).erf() + x)(x)
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).sum().compute())"
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(result), capture_output=True, check=True
    )
    assert float(done.stdout) == pytest.approx(VALUES.sum() + VALUES.size * math.erf(2 / 30))

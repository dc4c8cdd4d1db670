"""Tall matrices and distances on Dask, chunk by chunk."""

import dask
import dask.array as da
import numpy as np
import pytest
from cases.linear_algebra import cdist
from dask.distributed import Client, LocalCluster
from peaks import numpy_peak
from support import values

import rawt
from rawt.linalg import lstsq, qr, svd, svdvals

pytestmark = pytest.mark.rawt_backends("dask")


def assert_near(found, expected, tolerance=1e-12):
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    ("shape", "chunks", "dtype"),
    [
        ((500, 3), (7, 2), "float64"),
        ((50, 4), ((0, 1, 47, 2), -1), "float32"),
        ((3, 90, 4), (2, 20, -1), "complex128"),
    ],
    ids=str,
)
def test_any_chunks_give_numpys_results(shape, chunks, dtype, backend):
    parts = np.random.default_rng(0).normal(size=(2, *shape))
    a = (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)
    a[..., 1] = a[..., 0]
    b = parts[1, ..., :2].astype(dtype)
    t, tolerance = rawt.wrap(da.from_array(a, chunks)), 100 * np.finfo(dtype).eps
    (q, r), (u, s, vh), wide = (
        map(values, x) for x in (qr(t), *(svd(x, full_matrices=False) for x in (t, t.mT)))
    )
    assert {x.dtype for x in (q, r, u, vh)} == {a.dtype}
    assert (r == np.triu(r)).all()
    for basis, rest in [(q, r), (u, s[..., None] * vh)]:
        assert_near(basis @ rest, a, tolerance)
        assert_near(basis.conj().mT @ basis - np.eye(shape[-1]) + 1, 1, tolerance)
    u, s, vh = wide
    assert_near(u * s[..., None, :] @ vh, a.mT, tolerance)
    for found in (s, values(svdvals(t)), values(svdvals(t.mT))):
        assert_near(found, np.linalg.svdvals(a), tolerance)
    solution, residuals, rank, _ = map(values, lstsq(t, da.from_array(b, 11)))
    assert_near(solution, wanted := np.linalg.pinv(a, 1e-5) @ b, tolerance)
    assert_near(residuals, (np.abs(b - a @ wanted) ** 2).sum(-2), tolerance)
    assert (rank == shape[-1] - 1).all()


def test_nan_is_refused_in_the_matrix_and_spoils_only_its_own_side(backend):
    a, b = np.random.default_rng(0).normal(size=(2, 60, 2))
    b[31, 0] = np.nan
    lazy_a, lazy_b = (da.from_array(x, (10, -1)) for x in (a, b))
    solution = values(lstsq(lazy_a, lazy_b).solution)
    assert np.isnan(solution[:, 0]).all()
    assert_near(solution[:, 1], np.linalg.lstsq(a, b[:, 1])[0])
    for result in (svdvals(lazy_b), lstsq(lazy_b, lazy_a).solution):
        with pytest.raises(rawt.LinAlgError, match="inf or NaN"):
            values(result)


def test_a_matrix_that_changes_between_the_two_passes_raises(backend):
    rng = np.random.default_rng(0)
    x = da.ones((40, 2), chunks=(10, -1)).map_blocks(
        lambda x: rng.normal(size=x.shape), dtype=float
    )
    with pytest.raises(ValueError, match="persist it"):
        values(qr(x).Q)


def summaries(x):
    """For each op, a small result that needs all that it gives; and its value, from `x.T @ x`."""

    def by_qr():
        q, r = qr(x)
        return ((q @ r) ** 2).sum(axis=0)

    def by_svd():
        u, s, vh = svd(x, full_matrices=False)
        return (((u * s) @ vh) ** 2).sum(axis=0)

    def by_lstsq():
        return rawt.concat(lstsq(x[:, 1:], x[:, 0])[:2])

    def fit(gram):
        solution = np.linalg.solve(gram[1:, 1:], gram[0, 1:])
        return [*solution, gram[0, 0] - gram[0, 1:] @ solution]

    return {
        "qr": (by_qr, np.diag),
        "svd": (by_svd, np.diag),
        "svdvals": (lambda: svdvals(x), lambda gram: np.linalg.eigvalsh(gram)[::-1] ** 0.5),
        "lstsq": (by_lstsq, fit),
    }


OPS = ["qr", "svd", "svdvals", "lstsq"]


@pytest.mark.parametrize("op", OPS)
def test_few_chunks_are_held_at_a_time(op, backend):
    x = da.random.default_rng(0).random((2**19, 8), chunks=(2**13, -1))
    call, oracle = summaries(x)[op]
    with dask.config.set(scheduler="synchronous"):
        found, peak = numpy_peak(call().to_numpy)
    assert peak < x.nbytes / 4
    np.testing.assert_allclose(found, oracle((x.T @ x).compute()), rtol=1e-9)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("op", OPS)
def test_a_matrix_larger_than_the_workers_memory(op, backend):
    """Of 1 GiB. The worker has half of that, may not spill to disk, and would be killed."""
    x = da.random.default_rng(0).random((2**24, 8), chunks=(2**16, -1))
    call, oracle = summaries(x)[op]
    wanted = oracle((x.T @ x).compute())
    limits = {f"distributed.worker.memory.{name}": False for name in ("target", "spill", "pause")}
    limits |= {"distributed.scheduler.allowed-failures": 0, "scheduler": "distributed"}
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set(limits),
        LocalCluster(n_workers=1, memory_limit="512MiB", **local) as cluster,
        Client(cluster) as client,
    ):
        workers = set(client.scheduler_info()["workers"])
        found = client.compute(call().unwrap()).result(timeout=300)
        assert set(client.scheduler_info()["workers"]) == workers
    np.testing.assert_allclose(found, wanted, rtol=1e-9)


def test_distances_come_in_chunks_of_the_usual_size(backend):
    a, b = (
        np.random.default_rng(n).normal(size=shape) for n, shape in enumerate([(2, 90, 3), (70, 3)])
    )
    with dask.config.set({"array.chunk-size": "8KiB"}):
        found = rawt.cdist(da.from_array(a, (1, -1, 2)), da.from_array(b, -1))
    assert 8 * np.prod(found.unwrap().chunksize) <= 8 * 2**10
    assert_near(values(found), cdist(a, b))

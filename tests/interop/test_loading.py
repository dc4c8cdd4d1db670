"""Tensors in PyTorch's DataLoader and `torch.load`, and in Dask's `compute` and `persist`."""

import io
import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import torch
import xarray
from support import values
from torch.utils.data import DataLoader

import rawt

HOST = np.arange(12, dtype="float32").reshape(4, 3)


@pytest.mark.rawt_backends("numpy", "torch", "jax")
def test_a_data_loader_batches_tensors(backend):
    t = backend.tensor(HOST)
    assert [batch.tolist() for batch in DataLoader(t, 3)] == [HOST[:3].tolist(), HOST[3:].tolist()]
    rows, labels = next(iter(DataLoader([(row, row[0]) for row in t], 2)))
    assert (type(rows), labels.tolist()) == (torch.Tensor, [0, 3])


def saved(value):
    file = io.BytesIO()
    torch.save(value, file)
    return io.BytesIO(file.getvalue())


@pytest.mark.rawt_backends("numpy", "torch", "jax")
@pytest.mark.parametrize("host", [HOST, HOST[:0], HOST[0, 1], HOST > 3])
def test_torch_loads_a_saved_tensor(backend, host):
    t = torch.load(saved({"weight": backend.tensor(host)}))["weight"]
    assert (type(t), t.backend, t.is_mutable) == (rawt.RawTensor, backend.name, True)
    np.testing.assert_array_equal(values(t), host, strict=True)


def test_torch_loads_in_a_process_that_has_only_imported_rawt(tmp_path):
    torch.save(rawt.ones(2), path := tmp_path / "t.pt")
    script = "import rawt, sys, torch; print(torch.load(sys.argv[1]).tolist())"
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.stdout.strip() == "[1.0, 1.0]", done.stderr


@pytest.mark.rawt_backends("dask", "strict")
def test_torch_runs_no_code_of_a_file_unless_it_is_trusted(backend):
    t = rawt.asarray(HOST, backend=backend.name, device=None if backend.name == "dask" else "cpu")
    with pytest.raises((ValueError, pickle.UnpicklingError), match="weights_only=False"):
        torch.load(saved(t))
    np.testing.assert_array_equal(values(torch.load(saved(t), weights_only=False)), HOST)


def counted():
    reads = []

    def read(chunk):
        reads.append(chunk.size)
        return chunk

    return rawt.wrap(da.from_array(HOST, 2).map_blocks(read, meta=HOST[:0])) * 2, reads


def test_dask_persists_a_tensor():
    t, reads = counted()
    (kept,) = dask.persist(t)
    assert (kept.backend, sum(reads)) == ("dask", HOST.size)
    np.testing.assert_array_equal(values(kept + 1), HOST * 2 + 1)
    assert sum(reads) == HOST.size


def test_dask_computes_tensors_in_one_pass():
    (t, reads), eager = counted(), rawt.ones(1)
    found, total, same = dask.compute({"t": t}, t.sum(), eager)
    assert (found["t"].backend, total.backend, sum(reads)) == ("numpy", "numpy", HOST.size)
    assert (found["t"].tolist(), total.item()) == ((HOST * 2).tolist(), 132)
    assert same is eager


@pytest.mark.parametrize(
    "work",
    [
        lambda d: d.T.weighted(d + 1).mean("t"),
        lambda d: d.shift(t=1),
        lambda d: d.roll(t=1),
        lambda d: d.reindex(t=[1, 9]),
        lambda d: d.interp(t=[0.5]),
        lambda d: d.where(d > 9, drop=True),
        lambda d: xarray.zeros_like(d),
        lambda d: xarray.apply_ufunc(np.sqrt, d),
        lambda d: d.chunk(1) + 1,
    ],
)
def test_xarray_does_not_take_a_tensor_on_dask_for_a_dask_array(work):
    labels = {"dims": ("t", "x"), "coords": {"t": range(len(HOST))}}
    found, expected = (work(xarray.DataArray(x, **labels)) for x in (counted()[0], HOST * 2))
    xarray.testing.assert_allclose(found.as_numpy(), expected)


def test_xarray_leaves_a_tensor_on_dask_lazy():
    t, reads = counted()
    mean = (xarray.DataArray(t) + 1).mean().data
    assert not reads
    assert dask.compute(mean)[0].item() == HOST.mean() * 2 + 1

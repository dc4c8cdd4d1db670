"""Reads and writes with any key, against NumPy's own indexing."""

from itertools import product

import numpy as np
import pytest
from cases.table import map_leaves
from support import assert_tensor

import rawt


def random_entry(rng, sizes):
    """An entry for the next axes, and how many of them it consumes."""
    size, choice = sizes[0], rng.integers(8)
    if choice == 0:
        return [None, True, False, np.array(True)][rng.integers(4)], 0
    if choice == 1:
        rank = rng.integers(1, min(len(sizes), 2) + 1)
        return rng.random(sizes[:rank]) < 0.6, rank
    if choice < 5 or not size:
        start, stop = (None if rng.random() < 0.5 else int(rng.integers(-6, 7)) for _ in range(2))
        return slice(start, stop, int(rng.choice([1, 1, 2, -1, -2]))), 1
    if choice == 5:
        return int(rng.integers(-size, size + (rng.random() < 0.1))), 1
    shape = [(), (1,), (3,), (3,), (2, 1), (2, 3)][rng.integers(6)]
    indices = rng.integers(-size, size, shape).astype(rng.choice(["int8", "int32"]))
    return indices.tolist() if shape and rng.random() < 0.3 else np.asarray(indices), 1


def random_key(rng, shape):
    key, axis, may_skip = [], 0, True
    while axis < len(shape) and (not may_skip or rng.random() < 0.9):
        if may_skip and rng.random() < 0.15:
            entry, used, may_skip = ..., rng.integers(len(shape) - axis + 1), False
        else:
            entry, used = random_entry(rng, shape[axis:])
        key.append(entry)
        axis += used
    return tuple(key)


def check_key(backend, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(
        rng.choice([0, 1, 3, 4, 5], rng.integers(5), p=[0.04, 0.16, 0.3, 0.3, 0.2]).tolist()
    )
    dtype = rng.choice(["float32", "uint16", "int32"])
    host, key = np.arange(np.prod(shape)).reshape(shape).astype(dtype), random_key(rng, shape)
    t, native_key = backend.tensor(host), map_leaves(backend.array, key, np.ndarray)
    try:
        expected = host[key]
    except IndexError:
        with pytest.raises(IndexError):
            t[native_key].to_numpy()
        return
    assert rawt.shapes.index(shape, key) == expected.shape, (shape, key)
    assert_tensor(t[native_key], expected, dtype, backend)
    rank = rng.integers(expected.ndim + 1) if rng.random() < 0.5 else 0
    source = np.asarray(rng.integers(1000, 2000, expected.shape[rank:])).astype(dtype)
    host[key] = source
    t[native_key] = backend.array(source)
    assert_tensor(t, host, dtype, backend)


def test_any_key_reads_and_writes_as_in_numpy(backend, native_kernels, thorough):
    count = {"jax": 15, "dask": 100}.get(backend.name, 600)
    for seed in range(count * (20 if thorough else 1)):
        try:
            check_key(backend, [seed, native_kernels])
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise


def test_picked_axes_land_where_numpy_puts_them(backend, native_kernels):
    """Even an ellipsis that stands for no axis separates two picks, which then come first."""
    rows, mask = np.array([2, 0], np.int32), np.array([True, False, True])
    pairs = [(rows, rows), (rows, mask), (1, rows), (rows, 1)]
    for (first, last), between in product(pairs, [(), (...,), (None,), (slice(None),)]):
        key = (slice(None), first, *between, last)
        shape = (4, 3, 5, 3) if between == (slice(None),) else (4, 3, 3)
        host = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        t, native_key = backend.tensor(host), map_leaves(backend.array, key, np.ndarray)
        assert_tensor(t[native_key], host[key], "float32", backend)
        source = -host[key]
        host[key], t[native_key] = source, backend.array(source)
        assert_tensor(t, host, "float32", backend)


def test_repeated_indices_keep_the_last_write_at_scale(backend, native_kernels):
    indices = np.random.default_rng(0).integers(0, 50, 100_000).astype(np.int32)
    sent, expected = np.arange(100_000, dtype=np.int32), np.zeros(50, np.int32)
    np.maximum.at(expected, indices, sent)
    t = rawt.zeros(50, dtype=rawt.int32)
    t[backend.array(indices)] = backend.array(sent)
    assert_tensor(t, expected, "int32", backend)
    assert_tensor(
        rawt.scatter(backend.array(sent), backend.array(indices), (50,)), expected, "int32", backend
    )


def test_iteration_len_and_containment(backend):
    t = backend.tensor([[1, 2], [3, 4], [5, 6]], "int32")
    assert [row.tolist() for row in t] == [[1, 2], [3, 4], [5, 6]]
    assert (len(t), 4 in t, 7 in t) == (3, True, False)
    assert [10, 20, 30][t[0, 1]] == 30
    with pytest.raises(TypeError, match="0-d"):
        iter(t[0, 0])

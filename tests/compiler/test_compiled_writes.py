"""Writes through index arrays, as machine code, against NumPy's own."""

import numpy as np
import pytest

import rawt

pytestmark = pytest.mark.usefixtures("machine_code")


def key_for(rng, shape):
    """With one index array at least. They broadcast together, and repeat some places."""
    picked = tuple(rng.choice([1, 2, 5, 40], rng.integers(1, 3)))

    def entry(size, kind):
        own = tuple(rng.choice([n, n, 1]) for n in picked)
        return [
            rng.integers(-size, size, own).astype(rng.choice(["int64", "int32"])),
            int(rng.integers(-size, size)),
            slice(None),
            slice(size // 3, None, 2),
            slice(None, None, -1),
        ][kind]

    kinds = rng.integers(0, 5, len(shape))
    kinds[rng.integers(len(shape))] = 0
    key = list(map(entry, shape, kinds))
    if rng.random() < 0.2:
        key.insert(rng.integers(len(key) + 1), None)
    return key


def update(x, values, *key):
    x[key] = values
    x[key] += x[key] * values
    return x


@pytest.mark.parametrize("part", range(4))
def test_random_keys(part, machine_code, thorough):
    count = 500 if thorough else 15
    for seed in range(part * count, (part + 1) * count):
        rng = np.random.default_rng(seed)
        shape = tuple(rng.choice([1, 3, 9, 33], rng.integers(1, 5)))
        dtype = rng.choice(["int8", "int64", "float16", "float32", "complex128"])
        x = rng.integers(0, 3, shape).astype(dtype, order=rng.choice(["C", "F"]))
        key = key_for(rng, shape)
        sizes = [rng.choice([n, n, 1]) for n in x[tuple(key)].shape]
        values = rng.integers(1, 9, sizes[rng.integers(2) :]).astype(dtype)
        got = rawt.jit(lambda x, values, key=key: update(x + 0, values, *key))(x, values)
        np.testing.assert_array_equal(got, update(x, values, *key), f"seed {seed}")
    assert len(machine_code) >= count


def test_a_loop_of_them_is_compiled_whole(machine_code):
    def walk(x, rows, columns):
        return rawt.fori_loop(0, 30, lambda i, x: update(x, i, rows[i], columns), x)

    wanted, rows = np.ones((300, 400), order="F"), np.arange(90).reshape(30, 3) * 7 % 11
    got = rawt.jit(walk)(wanted, rows, columns := np.array([0, -1, 0]))
    for i in range(30):
        update(wanted, i, rows[i], columns)
    np.testing.assert_array_equal(got, wanted)
    assert len(machine_code) == 1
    rows[20, 1] = 300
    with pytest.raises(IndexError, match=r"axis 0 of shape \(300, 400\); use -300 to 299"):
        rawt.jit(walk)(got, rows, columns)
    np.testing.assert_array_equal(got, wanted)


def test_unchecked_indices_write_within_their_axes():
    def scribble(x, at):
        x = x + 0
        x[1:-1, at, at] = 1
        return x

    with rawt.config(check_values=False):
        for at in (2**40, -(2**40), 2**63 - 1, -(2**63)):
            got = rawt.jit(scribble)(np.zeros((9, 20, 30)), np.full(9, at))
            assert got.sum(axis=(1, 2)).tolist() == [0, *[1] * 7, 0]

"""Seeded random programs as machine code, against the same calls made eagerly on NumPy.

Each step is one whose result is defined to the bit, so the two must agree exactly. Sums take small
whole numbers, whose order does not matter. Every input ends at a page that cannot be read.
"""

import ctypes
import mmap
import random
import sys

import numpy as np
import pytest
from cases.table import numpy_dtype
from compiling import as_if

import rawt
from rawt._dtypes import BY_NAME

pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")

DTYPES = [*BY_NAME, "float32", "float32", "float32", "float64", "int32"]
SIZES = [1, 2, 3, 4, 5, 7, 8, 16, 17, 33, 64, 100, 129, 300, 1025, 5000, 40_001]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, 5e-324, 3e38, 65504, 2.0**63, -(2.0**31)]
UNARY = "abs negative square sign ceil floor trunc round sqrt reciprocal relu".split()
UNARY += "isnan isinf isfinite logical_not bitwise_invert".split()
BINARY = "add subtract multiply divide floor_divide remainder maximum minimum equal less".split()
BINARY += "greater_equal not_equal logical_and logical_xor bitwise_and bitwise_or".split()
BINARY += "bitwise_left_shift bitwise_right_shift nextafter add multiply subtract".split()
TOTALS = "sum sum sum max min any all argmax argmin count_nonzero".split()


def fenced(count, dtype, at_end):
    """Memory for so many elements, which begins or ends at a page that cannot be touched."""
    if sys.platform != "linux" or not count:
        return np.empty(count, dtype)
    page, size = mmap.PAGESIZE, count * dtype.itemsize
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in (0, page + room):
        address = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (room - size if at_end else 0)
    return memory[start : start + size].view(dtype)


def array(rng, shape, name):
    """With its axes in any order, and perhaps with gaps, reversed or repeated."""
    draw, dtype = np.random.default_rng(rng.randrange(2**32)), numpy_dtype(name)
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.3 else range(len(shape))
    steps = [rng.choice([1, 1, 1, 1, 1, 1, -1, 2, 3, 11, -2]) for _ in shape]
    steps = steps if np.prod(shape) < 50_000 else [1] * len(shape)
    whole = [max(abs(steps[axis]) * (shape[axis] - 1) + 1, 0) * (shape[axis] > 0) for axis in order]
    x = fenced(int(np.prod(whole)), np.dtype(dtype), rng.random() < 0.7).reshape(whole)
    if name.startswith(("int", "uint")) and rng.random() < 0.3:
        info = np.iinfo(name)
        x[...] = draw.choice(np.array([info.min, info.max, 0, 1, info.max // 3], name), whole)
    else:
        values = draw.integers(-12, 13, whole) / (4 if "float" in name else 1)
        if "float" in name and rng.random() < 0.4:
            values = np.where(draw.random(whole) < 0.05, draw.choice(SPECIAL, whole), values)
        x[...] = values.astype(np.int64) if "int" in name else values
    x = x.transpose(np.argsort(order))[(*[slice(None, None, step) for step in steps], ...)]
    return np.broadcast_to(x[:1], shape) if shape and rng.random() < 0.05 else x


def shape_for(rng):
    while True:
        shape = tuple(rng.choice(SIZES) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])))
        if np.prod(shape) <= rng.choice([300, 5000, 400_000]):
            return (0, *shape[1:]) if shape and rng.random() < 0.02 else shape


def small(x):
    return x.round().clip(-3, 3) if x.dtype.kind == "f" else x


def like(rng, x, pool):
    """Another tensor that broadcasts with it."""
    fits = [y for y in pool if y.ndim <= x.ndim and y.dtype.kind != "c"]
    fits = [y for y in fits if all(n in (1, m) for n, m in zip(y.shape[::-1], x.shape[::-1]))]
    y = rng.choice(fits or [x])
    return y.astype(x.dtype) if rng.random() < 0.7 else y


def part(rng, shape):
    def entry(size):
        start, stop = rng.randint(0, size // 3), size - rng.randint(0, size // 3)
        return rng.choice(
            [slice(None), slice(start, stop), slice(start, stop), slice(start, None, 2), start]
        )

    return tuple(map(entry, shape))


def moved(rng, x, pool):
    axis = rng.randrange(x.ndim)
    size = x.shape[axis]
    match rng.randrange(14):
        case 0:
            return x.permute_dims(tuple(rng.sample(range(x.ndim), x.ndim)))
        case 1 | 2:
            return x[part(rng, x.shape)]
        case 3:
            return x.flip(axis=axis)
        case 4:
            return x.reshape(rng.choice([(-1,), x.shape[::-1], (1, *x.shape), (x.shape[0], -1)]))
        case 5:
            return x.roll(rng.randint(-3, 3), axis=axis)
        case 6:
            return rawt.pad(x, [(rng.randint(0, 2), rng.randint(0, 2)) for _ in x.shape])
        case 7:
            pieces = [like(rng, x, pool).broadcast_to(x.shape) for _ in range(rng.randint(1, 4))]
            return rng.choice([rawt.concat, rawt.stack])([x, *pieces], axis=rng.choice([axis, -1]))
        case 8:
            return x.take(rawt.arange(rng.choice(SIZES[:11])) * 7 % size - size // 2, axis=axis)
        case 9:
            return x.take_along_axis(
                like(rng, x, pool).broadcast_to(x.shape).astype("int64") % size, axis=axis
            )
        case 10:
            y, key = x.clone(), part(rng, x.shape)
            y[key] = like(rng, y[key], [*pool, x[key]]).astype(x.dtype)
            return y
        case 11:
            y, at = x.clone(), rawt.arange(rng.choice(SIZES[:11])) * 7 % size
            key = (*[slice(None)] * axis, at)
            y[key] = like(rng, y[key], [*pool, x[key]]).astype(x.dtype)
            return y
        case 12:
            at = like(rng, x, pool).broadcast_to(x.shape).astype("int64") % size
            reduce = rng.choice([None, "add", "max"])
            return small(x).scatter_into(at, small(x).flip(axis=axis), axis=axis, reduce=reduce) + 0
    return x[..., None] - like(rng, x, pool).reshape((-1,))[: rng.choice([2, 3, 9, 40])]


def totalled(rng, x, pool):
    axes = tuple(rng.sample(range(x.ndim), rng.randint(1, x.ndim)))
    match rng.randrange(7):
        case 0:
            return small(x).cumulative_sum(axis=axes[0])
        case 1:
            y = small(like(rng, x, pool).broadcast_to(x.shape).astype(x.dtype))
            return small(x) @ (y.mT[..., : rng.choice(SIZES[:13])] if y.ndim > 1 else y)
        case 2 if x.size < 50_000:
            return rng.choice([x.sort, x.argsort])(axis=axes[0], descending=rng.random() < 0.3)
    name = rng.choice(TOTALS)
    axis = axes[0] if name.startswith("arg") else axes
    return getattr(rawt, name)(
        small(x) if name == "sum" else x, axis=axis, keepdims=rng.random() < 0.7
    )


def step(rng, pool):
    x = rng.choice(pool[-4:] if rng.random() < 0.7 else pool)
    kind = rng.randrange(10)
    if x.dtype.kind == "c":
        return rng.choice(
            [
                x.real,
                x.imag,
                x + x,
                -x,
                x.conj(),
                x == x.conj(),
                x.isnan(),
                x[None].T if x.ndim == 1 else x,
                x.astype("complex64"),
            ]
        )
    if kind < 5 and x.ndim:
        return (moved if kind < 3 else totalled)(rng, x, pool)
    if kind == 5:
        return x.astype(rng.choice(DTYPES))
    if kind == 6:
        return getattr(rawt, rng.choice(UNARY))(x)
    if kind == 7:
        return rawt.where(like(rng, x, pool) > 0, x, like(rng, x, pool))
    name, y = rng.choice(BINARY), like(rng, x, pool)
    result = getattr(rawt, name)(x, rng.choice([y, y, y, 2, 3]))
    # NumPy's choice between two zeros depends on the processor.
    return result + 0.0 if result.dtype.kind == "f" else result


def program(seed, *inputs):
    rng, pool = random.Random(seed), list(inputs)
    for _ in range(rng.randint(3, 16)):
        try:
            result = step(rng, pool)
        except (rawt.DTypeError, rawt.ShapeError, IndexError, ZeroDivisionError):
            continue
        if result.size <= 1_000_000 and result.ndim <= 6:
            pool.append(result)
    return [pool[-1], *rng.choices(pool[len(inputs) :] or pool, k=2)]


def check(seed):
    rng = random.Random(-seed)
    shape, name = shape_for(rng), rng.choice(DTYPES)
    shapes = [shape, shape, tuple(rng.choice([1, n]) for n in shape), shape[1:]]
    inputs = [
        rawt.wrap(array(rng, x, rng.choice([name, name, rng.choice(DTYPES)]))) for x in shapes
    ]
    before = [t.to_numpy().copy() for t in inputs]
    expected = rawt.portable(program)(seed, *inputs)
    for got, wanted in zip(rawt.jit(program)(seed, *inputs), expected):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"seed {seed}"
        wide = "float64" if got.dtype.kind == "f" else got.dtype
        got, wanted = (t.to_numpy().astype(wide) for t in (got, wanted))
        np.testing.assert_array_equal(got, wanted, f"seed {seed}")
    assert [t.to_numpy().tobytes() for t in inputs] == [x.tobytes() for x in before]


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize(("processor", "count"), [("own", 50), ("avx2", 15), ("sse2", 5)])
def test_random_programs(processor, count, part, machine_code, monkeypatch, thorough):
    as_if(monkeypatch, processor)
    first = (part + 4 * count) * 10**4
    for seed in range(first, first + count * (20 if thorough else 1)):
        check(seed)
    assert len(machine_code) > count / 2
